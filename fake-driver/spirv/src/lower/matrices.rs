//! Loading, storing and multiplying the matrices of a sub-group.
//!
//! The elements are dealt to its work-items row by row, as cards are. With as many columns as
//! work-items each so holds one column, as on Intel's GPUs. A last round that runs out starts again
//! at the first element.

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Op, OpenclStd100Op as Cl};

use super::memory::packed;
use super::{Lowered, Registers, Translator};
use crate::code::{Exit, Inst, Manner, Register, Team};
use crate::error::{Problem, Result, malformed, unsupported};
use crate::module::{Id, Instruction, Matrix, SMALLEST_SUB_GROUP, Scalar};
use crate::ops::Shape;

/// The size of a sub-group in a kernel that demands none.
const USUAL_SUB_GROUP: u32 = 16;

/// Instructions of `SPV_INTEL_joint_matrix`, which is a draft.
const GET_ELEMENT_COORDINATES: u32 = 6440;
const PREFETCH: u32 = 6449;

/// Layouts in memory, besides that of rows. In the packed one each 32 bits hold a piece of a column.
const COLUMN_MAJOR: u64 = 1;
const PACKED: u64 = 2;

/// The flags of a multiplication.
const A_SIGNED: u32 = 0x1;
const B_SIGNED: u32 = 0x2;
const C_SIGNED: u32 = 0x4;
const SATURATES: u32 = 0x10;
const FACTORS_TF32: u32 = 0x20;
const FACTORS_BFLOAT: u32 = 0x40;
const C_BFLOAT: u32 = 0x80;
const RESULT_BFLOAT: u32 = 0x100;

/// One factor of a product, and the elements of it that have been brought to where they are needed.
struct Factor {
    share: Registers,
    /// By the number of the element that each work-item got.
    fetched: FxHashMap<Vec<u64>, Register>,
}

impl Translator<'_> {
    pub(super) fn matrix(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        Ok(Lowered::Value(match op {
            Op::CompositeConstruct if self.module.is_matrix(inst.word(0)?) => {
                let value = self.scalar(inst.word(2)?)?;
                Registers::from_elem(value, self.module.scalars(inst.word(0)?)?)
            }
            Op::CooperativeMatrixLengthKHR => {
                // Intel's compiler passes a matrix, where the extension has its type.
                let operand = inst.word(2)?;
                let ty =
                    if self.module.is_matrix(operand) { operand } else { self.value(operand)?.ty };
                let length = self.share(self.module.matrix(ty)?);
                return Ok(self.builder.constant(length).into());
            }
            Op::CooperativeMatrixLoadKHR => {
                let matrix @ Matrix { component, .. } = self.module.matrix(inst.word(0)?)?;
                let addresses = self.addresses(matrix, inst.word(2)?, inst.rest(3))?;
                let (leaves, size) = (packed(component, 1), component.size().into());
                let load = |address| self.load(address, &leaves, Manner::Plain, size);
                let share = addresses.into_iter().flat_map(load).collect();
                self.with_room(inst.word(0)?, share)?
            }
            Op::CooperativeMatrixStoreKHR => {
                let value = self.value(inst.word(1)?)?;
                let matrix @ Matrix { component, .. } = self.module.matrix(value.ty)?;
                let addresses = self.addresses(matrix, inst.word(0)?, inst.rest(2))?;
                let (leaves, size) = (packed(component, 1), component.size().into());
                for (address, element) in addresses.into_iter().zip(value.registers) {
                    self.store(address, &leaves, &[element], Manner::Plain, size)?;
                }
                return Ok(Lowered::Effect);
            }
            Op::CooperativeMatrixMulAddKHR => {
                let share = self.multiply(inst)?;
                self.with_room(inst.word(0)?, share)?
            }
            _ => return Ok(Lowered::NotMine),
        }))
    }

    /// Lowers an instruction that SPIR-V's registry does not know.
    pub(super) fn matrix_draft(&mut self, inst: Instruction<'_>) -> Result<()> {
        match inst.opcode {
            PREFETCH => Ok(()),
            GET_ELEMENT_COORDINATES => {
                let matrix = self.module.matrix(self.value(inst.word(2)?)?.ty)?;
                let round = self.scalar(inst.word(3)?)?;
                let coordinates = self.coordinates(matrix, round);
                self.define(inst.word(0)?, inst.word(1)?, coordinates[..].into())
            }
            _ => Err(Problem::Unsupported(inst.name())),
        }
    }

    fn holders(&self) -> u64 {
        u64::from(self.sub_group_size.unwrap_or(USUAL_SUB_GROUP)).max(SMALLEST_SUB_GROUP)
    }

    /// How many elements each work-item holds.
    fn share(&self, matrix: Matrix) -> u64 {
        matrix.elements().div_ceil(self.holders())
    }

    /// `share`, with room for that of a smaller sub-group.
    fn with_room(&mut self, ty: Id, mut share: Registers) -> Result<Registers> {
        share.resize(self.module.scalars(ty)?, self.builder.constant(0));
        Ok(share)
    }

    /// Demands that a whole sub-group is here, of the size that the elements were dealt to.
    fn convene(&mut self) -> Result<()> {
        let size = self.builder.built_in(BuiltIn::SubgroupSize, 0);
        let condition = self.builder.equals(size, self.holders());
        let (then, otherwise, site) = (self.builder.label(), self.builder.label(), self.site());
        self.builder.end(Exit::Branch { condition, then, otherwise, site });
        self.builder.place(otherwise);
        self.abort(&format!("a matrix needs a full sub-group of {}", self.holders()));
        self.builder.place(then);
        self.converge();
        self.builder.spend(0)
    }

    /// `value` and a constant under a core instruction, on 64 bits.
    fn with(&mut self, op: Op, value: Register, constant: u64) -> Register {
        let constant = self.builder.constant(constant);
        self.builder.core(op, 64, &[value, constant])
    }

    /// The row and the column of the element that a work-item gets in a `round`.
    fn coordinates(&mut self, matrix: Matrix, round: Register) -> [Register; 2] {
        let own = self.builder.built_in(BuiltIn::SubgroupLocalInvocationId, 0);
        let first = self.with(Op::IMul, round, self.holders());
        let element = self.builder.core(Op::IAdd, 64, &[first, own]);
        let element = self.with(Op::UMod, element, matrix.elements());
        [Op::UDiv, Op::UMod].map(|op| self.with(op, element, matrix.columns))
    }

    /// Where each element of a share is. The `operands` are the layout and the stride. That counts
    /// elements whatever `pointer` points to, since Intel's compiler often makes it a `char *`.
    fn addresses(&mut self, matrix: Matrix, pointer: Id, operands: &[Id]) -> Result<Registers> {
        let &[layout, stride, ..] = operands else {
            return Err(unsupported!("a matrix in memory with no stride"));
        };
        self.convene()?;
        // Its elements are not those that each work-item would pick, so the sub-group acts as one.
        self.order_group_function(spirv::Scope::Subgroup);
        let base = self.scalar(pointer)?;
        let (layout, stride) = (self.scalar(layout)?, self.scalar(stride)?);
        let [by_columns, is_packed] =
            [COLUMN_MAJOR, PACKED].map(|it| self.builder.equals(layout, it));
        let size = u64::from(matrix.component.size());
        let [one, packing] = [1, (4 / size).max(1)].map(|it| self.builder.constant(it));
        let packing = self.builder.select(is_packed, packing, one);
        let mut addresses = Registers::new();
        for round in 0..self.share(matrix) {
            self.builder.spend(1)?;
            let round = self.builder.constant(round);
            let [row, column] = self.coordinates(matrix, round);
            let major = self.builder.select(by_columns, column, row);
            let minor = self.builder.select(by_columns, row, column);
            let [line, piece] =
                [Op::UDiv, Op::UMod].map(|op| self.builder.core(op, 64, &[major, packing]));
            let line = self.builder.core(Op::IMul, 64, &[line, stride]);
            let minor = self.builder.core(Op::IMul, 64, &[minor, packing]);
            let minor = self.builder.core(Op::IAdd, 64, &[minor, piece]);
            let element = self.builder.core(Op::IAdd, 64, &[line, minor]);
            addresses.push(self.builder.index(base, element, 64, size));
        }
        Ok(addresses)
    }

    /// The share of the matrix `id`, in the type `sum` that products are added in.
    fn widened(
        &mut self,
        id: Id,
        sum: Scalar,
        is_signed: bool,
        is_bfloat: bool,
    ) -> Result<(Matrix, Registers)> {
        let value = self.value(id)?;
        let matrix = self.module.matrix(value.ty)?;
        let op = match (matrix.component.float, sum.float) {
            (false, true) if is_bfloat && matrix.component.bits == 16 => Op::ConvertBF16ToFINTEL,
            (true, true) => Op::FConvert,
            (false, false) if is_signed => Op::SConvert,
            (false, false) => Op::UConvert,
            _ => return Err(malformed!("a product of matrices mixes integers and floats")),
        };
        let shape = Shape::converting(matrix.component.bits, sum.bits);
        let share = value.registers.into_iter().take(self.share(matrix) as usize);
        Ok((matrix, share.map(|element| self.builder.convert(op, shape, element)).collect()))
    }

    /// Brings each work-item the element of `factor` that has its number in `numbers`. `number`
    /// computes the same as the kernel runs.
    fn fetch(
        &mut self,
        factor: &mut Factor,
        numbers: Vec<u64>,
        number: impl FnOnce(&mut Self) -> Register,
    ) -> Register {
        if let Some(&known) = factor.fetched.get(&numbers) {
            return known;
        }
        let (holders, site) = (self.holders(), self.site());
        let is_uniform = numbers.iter().all(|&it| it == numbers[0]);
        let number = if is_uniform { self.builder.constant(numbers[0]) } else { number(self) };
        let [round, index] = [Op::UDiv, Op::UMod].map(|op| self.with(op, number, holders));
        let rounds = std::collections::BTreeSet::from_iter(numbers.iter().map(|it| it / holders));
        let mut chosen = None;
        for candidate in rounds {
            let (value, team) = (factor.share[candidate as usize], Team::SubGroup);
            let shuffle = |result| Inst::Shuffle { result, value, index, team, wraps: false, site };
            let element = self.builder.produce(shuffle);
            chosen = Some(chosen.map_or(element, |otherwise| {
                let is_here = self.builder.equals(round, candidate);
                self.builder.select(is_here, element, otherwise)
            }));
        }
        *factor.fetched.entry(numbers).or_insert(chosen.expect("a sub-group has work-items"))
    }

    /// A work-item's share of `A * B + C`.
    fn multiply(&mut self, inst: Instruction<'_>) -> Result<Registers> {
        let flags = inst.word(5).unwrap_or(0);
        let has = |flag| flags & flag != 0;
        if has(SATURATES) {
            return Err(unsupported!("a product of matrices that saturates"));
        }
        let result = self.module.matrix(inst.word(0)?)?;
        let float = result.component.float || has(RESULT_BFLOAT);
        let sum = Scalar { bits: result.component.bits.max(32), float };
        self.convene()?;
        let (a, left) = self.widened(inst.word(2)?, sum, has(A_SIGNED), has(FACTORS_BFLOAT))?;
        let (b, right) = self.widened(inst.word(3)?, sum, has(B_SIGNED), has(FACTORS_BFLOAT))?;
        let (c, mut totals) = self.widened(inst.word(4)?, sum, has(C_SIGNED), has(C_BFLOAT))?;
        let Matrix { rows, columns, .. } = result;
        if [a.rows, a.columns, b.columns, c.rows, c.columns]
            != [rows, b.rows, columns, rows, columns]
        {
            return Err(malformed!("the sizes of the matrices of a product do not fit"));
        }
        // TF32 has the range of a float, and 13 bits less of its fraction.
        let kept = if has(FACTORS_TF32) { 0xffff_e000 } else { u64::MAX };
        let [mut left, mut right] = [left, right].map(|share| Factor {
            share: share.into_iter().map(|it| self.with(Op::BitwiseAnd, it, kept)).collect(),
            fetched: FxHashMap::default(),
        });
        let holders = self.holders();
        for (round, total) in (0..).zip(&mut totals) {
            let own = || (0..holders).map(|holder| (round * holders + holder) % result.elements());
            let round = self.builder.constant(round);
            let [row, column] = self.coordinates(result, round);
            let row_start = self.with(Op::IMul, row, a.columns);
            for step in 0..a.columns {
                self.builder.spend(holders as usize / 8)?;
                let in_a = own().map(|it| it / columns * a.columns + step).collect();
                let in_b = own().map(|it| step * columns + it % columns).collect();
                let x = self.fetch(&mut left, in_a, |it| it.with(Op::IAdd, row_start, step));
                let y =
                    self.fetch(&mut right, in_b, |it| it.with(Op::IAdd, column, step * columns));
                *total = if float {
                    self.builder.opencl(Cl::fma, sum.bits, &[x, y, *total])
                } else {
                    let product = self.builder.core(Op::IMul, sum.bits, &[x, y]);
                    self.builder.core(Op::IAdd, sum.bits, &[product, *total])
                };
            }
        }
        let op = match result.component.float {
            true => Op::FConvert,
            false if float => Op::ConvertFToBF16INTEL,
            false => Op::UConvert,
        };
        let shape = Shape::converting(sum.bits, result.component.bits);
        Ok(totals.into_iter().map(|total| self.builder.convert(op, shape, total)).collect())
    }
}
