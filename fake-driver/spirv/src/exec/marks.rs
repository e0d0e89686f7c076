//! Keeps the marks of undefined values in step with the registers.
//!
//! A result's marks are set before its value, while its operands are still there.

use super::runner::Runner;
use crate::Usage;
use crate::batch::{Lane, Lanes, Point};
use crate::checks::undefined::{Mark, propagate};
use crate::code::Register;
use crate::ops::{self, Opcode, Operation};

impl Runner<'_, '_> {
    /// The value of `register` is put to use.
    #[inline(always)]
    pub(super) fn require(
        &mut self,
        register: Register,
        usage: Usage,
        point: Point<'_>,
        lanes: &Lanes,
    ) {
        if self.group.marks.has(register) {
            self.report_marks(register, usage, point, lanes, |_| true);
        }
    }

    /// A number of `bits` bits is passed to a function.
    pub(super) fn pass(&mut self, register: Register, bits: u8, point: Point<'_>, lanes: &Lanes) {
        if self.group.marks.has(register) {
            let is_used = |mark: &Mark| mark.is_unwritten_memory() && mark.bits == ops::mask(bits);
            self.report_marks(register, Usage::Argument, point, lanes, is_used);
        }
    }

    /// Reports the marks that are `used`, and returns the others.
    #[cold]
    pub(super) fn report_marks(
        &mut self,
        register: Register,
        usage: Usage,
        point: Point<'_>,
        lanes: &Lanes,
        used: impl Fn(&Mark) -> bool,
    ) -> Vec<(Lane, Mark)> {
        let (marks, mut others) = (&self.group.marks, Vec::new());
        for lane in marks.among(&[register], lanes).iter() {
            match marks.get(register, lane) {
                Some(mark) if used(mark) => {
                    self.group.steps.count += 1;
                    mark.report(usage, point, lane, &mut self.worker.faults);
                }
                mark => others.extend(mark.map(|mark| (lane, mark.clone()))),
            }
        }
        others
    }

    /// `lanes` are about to write `result`, of which these are undefined.
    #[inline(always)]
    pub(super) fn set_marks(&mut self, result: Register, lanes: &Lanes, marks: Vec<(Lane, Mark)>) {
        if marks.is_empty() && !self.group.marks.has(result) {
        } else if self.group.registers.is_free(result, lanes) {
            self.group.marks.set(result, marks);
        } else {
            self.group.marks.set_for(result, lanes, self.setup.geometry.lanes(), marks);
        }
    }

    #[inline]
    pub(super) fn follow_marks(
        &mut self,
        result: Register,
        operation: &Operation,
        operands: [Register; 3],
        lanes: &Lanes,
    ) {
        let (marks, [a, b, c]) = (&self.group.marks, operands);
        if marks.has(a) | marks.has(b) | marks.has(c) {
            self.propagate_marks(result, operation, operands, lanes);
        } else {
            self.set_marks(result, lanes, Vec::new());
        }
    }

    fn propagate_marks(
        &mut self,
        result: Register,
        operation: &Operation,
        operands: [Register; 3],
        lanes: &Lanes,
    ) {
        let (marks, registers) = (&self.group.marks, &self.group.registers);
        if operation.opcode == Opcode::Copy
            && registers.is_free(result, lanes)
            && let Some(mark) = marks.common(operands[0]).cloned()
        {
            return self.group.marks.set_all(result, mark);
        }
        let of_result = |lane| {
            let values = operands.map(|operand| registers.get(operand, lane));
            Some((
                lane,
                propagate(operation, values, operands.map(|operand| marks.get(operand, lane)))?,
            ))
        };
        let new = marks.among(&operands, lanes).iter().filter_map(of_result).collect();
        self.set_marks(result, lanes, new);
    }
}
