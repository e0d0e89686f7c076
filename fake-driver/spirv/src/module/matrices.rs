//! Matrices that the work-items of a sub-group hold together, which SYCL calls joint matrices.
//!
//! To one work-item a matrix is an array of its share. The size of a sub-group is not known here, so
//! the array has room for a share of the smallest.

use spirv::Scope;

use super::{Contents, Id, Instruction, Scalar, Type};
use crate::error::{Result, malformed, unsupported};

/// The fewest work-items that share a matrix.
pub(crate) const SMALLEST_SUB_GROUP: u64 = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrix {
    pub(crate) component: Scalar,
    pub(crate) rows: u64,
    pub(crate) columns: u64,
}

impl Matrix {
    pub(crate) fn elements(self) -> u64 {
        self.rows * self.columns
    }
}

impl Contents {
    pub(crate) fn matrix(&self, ty: Id) -> Result<Matrix> {
        self.ty(ty)?;
        self.matrices.get(&ty).copied().ok_or_else(|| malformed!("%{ty} is not a matrix type"))
    }

    pub(crate) fn is_matrix(&self, ty: Id) -> bool {
        self.matrices.contains_key(&ty)
    }

    pub(super) fn read_matrix_type(&mut self, inst: Instruction<'_>) -> Result<Type> {
        let (element, number) = (inst.word(1)?, |index| self.constant_bits(inst.word(index)?));
        if number(2)? != Scope::Subgroup as u64 {
            return Err(unsupported!("a matrix that is not a sub-group's"));
        }
        let (rows, columns) = (number(3)?, number(4)?);
        let is_sound = [rows, columns].iter().all(|size| (1..=1 << 16).contains(size));
        if !is_sound || !self.ty(element)?.is_simple() {
            return Err(malformed!("a matrix has {rows} by {columns} of %{element}"));
        }
        let matrix = Matrix { component: self.component(element)?, rows, columns };
        let ty = self.array(element, matrix.elements().div_ceil(SMALLEST_SUB_GROUP))?;
        self.matrices.insert(inst.word(0)?, matrix);
        Ok(ty)
    }
}
