//! Arithmetic for a strand, by the cheapest way that its operands allow.

use spirv::Op;

use super::registers::{Registers, Width};
use crate::batch::Lanes;
use crate::code::Register;
use crate::ops::{Columns, Opcode, Operation, columns};

/// A vector loop does about so many lanes in the time of one call for a single lane.
const LANES_PER_CALL: usize = 32;

impl Registers<'_> {
    #[inline(always)]
    pub(super) fn compute(
        &mut self,
        result: Register,
        operation: &Operation,
        operands: [Register; 3],
        lanes: &Lanes,
    ) {
        let [a, b, c] = operands;
        match (operation.opcode, self.uniform(a)) {
            (Opcode::Copy, _) => return self.copy(result, a, lanes),
            (Opcode::Core(Op::Select), Some(condition)) => {
                return self.copy(result, if condition == 0 { c } else { b }, lanes);
            }
            (_, Some(a)) if let (Some(b), Some(c)) = (self.uniform(b), self.uniform(c)) => {
                return self.set(result, lanes, operation.apply([a, b, c]).into());
            }
            _ => {}
        }
        if let (Some(a), Some(b), Some(c)) = (self.affine(a), self.affine(b), self.affine(c)) {
            if let Some(value) = self.grid.apply(operation, [a, b, c]) {
                return self.set(result, lanes, value);
            }
            if let Some(division) =
                self.grid.divide(operation, a, b).filter(|_| self.is_free(result, lanes))
            {
                return self.divide(result, division);
            }
        }
        self.compute_each_lane(result, operation, operands, lanes);
    }

    #[inline(never)]
    fn compute_each_lane(
        &mut self,
        result: Register,
        operation: &Operation,
        operands: [Register; 3],
        lanes: &Lanes,
    ) {
        let [a, b, c] = operands;
        let is_dense = lanes.len() > 1 && lanes.span().len() <= LANES_PER_CALL * lanes.len();
        match operation.columns {
            Some(Columns::Narrow(all)) if is_dense => self.map(result, operands, lanes, all),
            Some(Columns::Wide(all)) if is_dense => self.map(result, operands, lanes, all),
            Some(Columns::Narrowing(all)) if is_dense => self.map(result, operands, lanes, all),
            Some(Columns::Widening(all)) if is_dense => self.map(result, operands, lanes, all),
            None if is_dense && operation.opcode == Opcode::Core(Op::Select) => {
                if self.is_narrow(a) && self.is_narrow(b) && self.is_narrow(c) {
                    self.select::<u32>(result, operands, lanes);
                } else {
                    self.select::<u64>(result, operands, lanes);
                }
            }
            _ => self.set_each(result, lanes, |registers, lane| {
                operation.apply([
                    registers.get(a, lane),
                    registers.get(b, lane),
                    registers.get(c, lane),
                ])
            }),
        }
    }

    fn select<T: Width>(&mut self, result: Register, operands: [Register; 3], lanes: &Lanes) {
        self.map::<T, T>(result, operands, lanes, |results, operands| {
            columns::map(
                results,
                operands,
                #[inline(always)]
                |condition, a, b| if condition == 0 { b } else { a },
            );
        });
    }
}
