//! A group's registers: for each, a column with one value per lane.

use super::Lane;
use crate::code::Register;
use crate::ops::Operation;

pub(super) struct Registers {
    values: Vec<u64>,
    lanes: usize,
}

impl Registers {
    pub(super) fn new(count: usize, lanes: usize) -> Self {
        Self { values: vec![0; count * lanes], lanes }
    }

    #[inline]
    pub(super) fn column(&self, register: Register) -> &[u64] {
        &self.values[register as usize * self.lanes..][..self.lanes]
    }

    #[inline]
    pub(super) fn column_mut(&mut self, register: Register) -> &mut [u64] {
        &mut self.values[register as usize * self.lanes..][..self.lanes]
    }

    /// The columns of two different registers.
    #[inline]
    pub(super) fn written_and_read(
        &mut self,
        written: Register,
        read: Register,
    ) -> (&mut [u64], &[u64]) {
        let ranges = [written, read]
            .map(|register| register as usize * self.lanes..(register as usize + 1) * self.lanes);
        let [written, read] =
            self.values.get_disjoint_mut(ranges).expect("no instruction reads its result");
        (written, read)
    }

    #[inline(always)]
    pub(super) fn get(&self, register: Register, lane: Lane) -> u64 {
        self.values[register as usize * self.lanes + lane as usize]
    }

    #[inline(always)]
    pub(super) fn set(&mut self, register: Register, lane: Lane, value: u64) {
        self.values[register as usize * self.lanes + lane as usize] = value;
    }

    /// `lanes` is in order and not empty.
    #[inline]
    pub(super) fn compute(
        &mut self,
        result: Register,
        operation: &Operation,
        [a, b, c]: [Register; 3],
        lanes: &[Lane],
    ) {
        let (first, count) = (lanes[0] as usize, lanes.len());
        if count < 4 || lanes[count - 1] as usize - first >= count {
            for &lane in lanes {
                self.set(
                    result,
                    lane,
                    operation.apply([self.get(a, lane), self.get(b, lane), self.get(c, lane)]),
                );
            }
            return;
        }
        let start = result as usize * self.lanes + first;
        let (before, rest) = self.values.split_at_mut(start);
        let (results, after) = rest.split_at_mut(count);
        let operand = |register: Register| match register as usize * self.lanes + first {
            at if at < start => &before[at..at + count],
            at => &after[at - start - count..at - start],
        };
        operation.apply_to_all(results, [operand(a), operand(b), operand(c)]);
    }
}
