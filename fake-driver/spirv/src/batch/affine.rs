//! Values that are a linear function of the local id.
//!
//! Most indices and addresses are. Arithmetic on them then costs the same for a whole group as for
//! one work-item, and two corners bound all of an instruction's accesses.

use std::ops::Range;

use spirv::Op;

use super::Lane;
use crate::address;
use crate::ops::{self, LINE, Opcode, Operation};

/// A group's lanes, laid out along three axes. These are usually the axes of the local id.
#[derive(Debug)]
pub(crate) struct Grid {
    pub(crate) extent: [usize; 3],
    pub(crate) lanes: usize,
    /// For each axis, every lane's id, padded to whole lines.
    pub(crate) ids: [Vec<u32>; 3],
}

impl Grid {
    pub(crate) fn new(extent: [usize; 3]) -> Self {
        let [x, y, z] = extent;
        let mut ids = [(); 3].map(|()| Vec::with_capacity((x * y * z).next_multiple_of(LINE)));
        for row in 0..y * z {
            ids[0].extend(0..x as u32);
            ids[1].extend(std::iter::repeat_n((row % y) as u32, x));
            ids[2].extend(std::iter::repeat_n((row / y) as u32, x));
        }
        ids.iter_mut().for_each(|ids| ids.resize((x * y * z).next_multiple_of(LINE), 0));
        Self { extent, lanes: x * y * z, ids }
    }

    /// `base` plus a step along each axis.
    #[inline(always)]
    pub(crate) fn affine(&self, base: u64, steps: [u64; 3]) -> Affine {
        let along = |axis: usize| if self.extent[axis] > 1 { steps[axis] } else { 0 };
        Affine { base, steps: [along(0), along(1), along(2)] }
    }

    /// `base + step * lane`.
    #[inline(always)]
    pub(crate) fn linear(&self, base: u64, step: u64) -> Affine {
        let (x, y) = (self.extent[0] as u64, self.extent[1] as u64);
        self.affine(base, [step, step.wrapping_mul(x), step.wrapping_mul(x * y)])
    }

    /// The difference between any lane's value and the next lane's, if there is just one.
    #[inline(always)]
    pub(crate) fn step_of(&self, value: &Affine) -> Option<u64> {
        if self.extent[0] == self.lanes {
            return Some(value.steps[0]);
        }
        let step = value.steps[self.extent.iter().position(|&extent| extent > 1)?];
        (self.linear(value.base, step) == *value).then_some(step)
    }

    #[inline(always)]
    pub(crate) fn at(&self, value: &Affine, lane: Lane) -> u64 {
        if self.extent[0] == self.lanes {
            return value.base.wrapping_add(value.steps[0].wrapping_mul(lane as u64));
        }
        let along = |axis: usize| value.steps[axis].wrapping_mul(self.ids[axis][lane].into());
        value.base.wrapping_add(along(0)).wrapping_add(along(1)).wrapping_add(along(2))
    }

    /// The least and the greatest value, unless the values wrap around.
    #[inline(always)]
    pub(crate) fn bounds(&self, value: &Affine) -> Option<[u64; 2]> {
        let [mut least, mut most] = [value.base; 2];
        for axis in 0..3 {
            let reach =
                value.steps[axis].cast_signed().checked_mul(self.extent[axis] as i64 - 1)?;
            least = least.checked_add_signed(reach.min(0))?;
            most = most.checked_add_signed(reach.max(0))?;
            if self.extent[0] == self.lanes {
                break;
            }
        }
        Some([least, most])
    }

    /// Whether the values of any two lanes are sure to differ by at least `gap`.
    #[inline(always)]
    pub(crate) fn keeps_apart(&self, value: &Affine, gap: u64) -> bool {
        let axis = |axis: usize| {
            (value.steps[axis].cast_signed().unsigned_abs(), self.extent[axis] as u64 - 1)
        };
        if self.extent[0] == self.lanes {
            return axis(0).0 >= gap;
        }
        let mut axes = [axis(0), axis(1), axis(2)];
        axes.sort_unstable();
        // Each step must clear all that the smaller ones cover.
        let clears = |covered: u64, (step, count): (u64, u64)| {
            (count == 0 || step >= covered)
                .then_some(covered.saturating_add(step.saturating_mul(count)))
        };
        axes.into_iter().try_fold(gap, clears).is_some()
    }

    /// The result of `operation` in every lane, if that is sure to be affine.
    #[inline(always)]
    pub(crate) fn apply(&self, operation: &Operation, [a, b, c]: [&Affine; 3]) -> Option<Affine> {
        let (from, to) = (operation.shape.from, operation.shape.to);
        let op = match operation.opcode {
            Opcode::Index => return Some(a.plus(&self.signed(b, from)?.times(c.uniform()?))),
            Opcode::Core(op) if !operation.shape.saturated => op,
            _ => return None,
        };
        let count = || b.uniform().filter(|&count| count < from.into());
        let wrapping = match op {
            Op::IAdd => a.plus(b),
            Op::ISub => a.plus(&b.times(u64::MAX)),
            Op::IMul => b.uniform().map(|b| a.times(b)).or_else(|| Some(b.times(a.uniform()?)))?,
            Op::ShiftLeftLogical => a.times(1 << count()?),
            Op::UConvert | Op::ConvertPtrToU => *a,
            // It keeps the pointers into one space, and makes the others null.
            Op::GenericCastToPtrExplicit => {
                let [_, most] = self.bounds(a).filter(|&bounds| address::share_space(bounds))?;
                if operation.apply([most, 0, 0]) == most { *a } else { 0.into() }
            }
            Op::SConvert => self.signed(a, from)?,
            Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
                let count = count()?;
                let low = !(u64::MAX << count);
                self.same_sign(a, from)?;
                let (whole, rest) = a.separate(|step| step & low == 0);
                (self.bounds(&Affine { base: a.base & low, ..rest })?[1] <= low).then_some(())?;
                whole.with(operation.apply([a.base, count, 0]), |step| {
                    (step.cast_signed() >> count).cast_unsigned()
                })
            }
            Op::BitwiseAnd => {
                let low = b.uniform().filter(|&low| low != 0 && low & low.wrapping_add(1) == 0)?;
                return self.truncate(a, low.trailing_ones() as u8);
            }
            Op::BitwiseOr => {
                let fixed = a.varying_bits().trailing_zeros();
                Affine {
                    base: a.base | b.uniform().filter(|low| low.unbounded_shr(fixed) == 0)?,
                    ..*a
                }
            }
            Op::UDiv | Op::UMod | Op::SDiv | Op::SRem => {
                let ([_, most], divisor) = (self.bounds(a)?, b.uniform()?);
                ((most | divisor) >> (from - 1) == 0 && divisor != 0).then_some(())?;
                let (whole, rest) =
                    a.separate(|step| step.cast_signed() % divisor.cast_signed() == 0);
                let rest = Affine { base: a.base % divisor, ..rest };
                (self.bounds(&rest)?[1] < divisor).then_some(())?;
                return Some(match op {
                    Op::UMod | Op::SRem => rest,
                    _ => whole.with(a.base / divisor, |step| {
                        (step.cast_signed() / divisor.cast_signed()).cast_unsigned()
                    }),
                });
            }
            _ if is_comparison(op) => return self.compare(op, operation, a, b),
            _ => return None,
        };
        self.truncate(&wrapping, to)
    }

    /// A comparison that comes out the same at both extremes does so in every lane.
    #[inline(always)]
    fn compare(&self, op: Op, operation: &Operation, a: &Affine, b: &Affine) -> Option<Affine> {
        let bits = operation.shape.from;
        let ([a_least, a_most], [b_least, b_most]) =
            (self.same_sign(a, bits)?, self.same_sign(b, bits)?);
        let result = operation.apply([a_least, b_most, 0]);
        let decided = match op {
            Op::IEqual | Op::INotEqual => a_most < b_least || b_most < a_least,
            _ => result == operation.apply([a_most, b_least, 0]),
        };
        decided.then_some(result.into())
    }

    /// A comparison of a value that rises with the lane and a uniform one, which is true either for
    /// a run of lanes or for all others.
    #[inline(always)]
    pub(crate) fn divide(
        &self,
        operation: &Operation,
        a: &Affine,
        b: &Affine,
    ) -> Option<(Range<Lane>, bool)> {
        let (Opcode::Core(op), bits) = (operation.opcode, operation.shape.from) else {
            return None;
        };
        let (rising, pivot, is_first) = match b.uniform() {
            _ if !is_comparison(op) => return None,
            Some(pivot) => (a, pivot, true),
            None => (b, a.uniform()?, false),
        };
        let (step, [least, most]) = (self.step_of(rising)?, self.same_sign(rising, bits)?);
        if step.cast_signed() <= 0 || !(least..=most).contains(&pivot) {
            return None;
        }
        let below = if step == 1 { pivot - least } else { (pivot - least).div_ceil(step) };
        let above = below + u64::from(least + below * step == pivot);
        let holds =
            |value| operation.apply(if is_first { [value, 1, 0] } else { [1, value, 0] }) != 0;
        let (before, at, after) = (holds(0), holds(1), holds(2));
        Some(match before == after {
            true => (below as Lane..above as Lane, at),
            false => (0..if before == at { above } else { below } as Lane, before),
        })
    }

    /// The bounds, if all lanes agree in their sign bit.
    #[inline(always)]
    fn same_sign(&self, value: &Affine, bits: u8) -> Option<[u64; 2]> {
        self.bounds(value).filter(|[least, most]| (least ^ most) >> (bits - 1) == 0)
    }

    #[inline(always)]
    fn signed(&self, value: &Affine, bits: u8) -> Option<Affine> {
        if bits < 64 {
            self.same_sign(value, bits)?;
        }
        Some(Affine { base: ops::signed(value.base, bits).cast_unsigned(), ..*value })
    }

    #[inline(always)]
    fn truncate(&self, value: &Affine, bits: u8) -> Option<Affine> {
        if bits == 64 {
            return Some(*value);
        }
        let low = value
            .with(value.base & ops::mask(bits), |step| ops::signed(step, bits).cast_unsigned());
        (self.bounds(&low)?[1] <= ops::mask(bits)).then_some(low)
    }
}

#[inline(always)]
fn is_comparison(op: Op) -> bool {
    (Op::IEqual as u32..=Op::SLessThanEqual as u32).contains(&(op as u32))
}

/// `base + steps · local id`, in wrapping arithmetic. An axis of one work-item has no step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Affine {
    pub(crate) base: u64,
    pub(crate) steps: [u64; 3],
}

impl From<u64> for Affine {
    #[inline(always)]
    fn from(base: u64) -> Self {
        Self { base, steps: [0; 3] }
    }
}

impl Affine {
    /// The value, if it is the same in every lane.
    #[inline(always)]
    pub(crate) fn uniform(&self) -> Option<u64> {
        (self.varying_bits() == 0).then_some(self.base)
    }

    /// Lanes agree in the bits below the lowest of these.
    #[inline(always)]
    pub(crate) fn varying_bits(&self) -> u64 {
        self.steps[0] | self.steps[1] | self.steps[2]
    }

    #[inline(always)]
    pub(crate) fn plus(&self, other: &Self) -> Self {
        let along = |axis: usize| self.steps[axis].wrapping_add(other.steps[axis]);
        Self { base: self.base.wrapping_add(other.base), steps: [along(0), along(1), along(2)] }
    }

    #[inline(always)]
    pub(crate) fn displaced(&self, by: u64) -> Self {
        Self { base: self.base.wrapping_add(by), ..*self }
    }

    #[inline(always)]
    fn times(&self, factor: u64) -> Self {
        self.with(self.base.wrapping_mul(factor), |step| step.wrapping_mul(factor))
    }

    /// The steps that are `chosen`, and the others, each with a base of 0.
    #[inline(always)]
    fn separate(&self, chosen: impl Fn(u64) -> bool) -> (Self, Self) {
        let taken = self.with(0, |step| if step != 0 && chosen(step) { step } else { 0 });
        (taken, Self { base: 0, ..self.plus(&taken.times(u64::MAX)) })
    }

    /// Another base, and each step changed.
    #[inline(always)]
    fn with(&self, base: u64, change: impl Fn(u64) -> u64) -> Self {
        Self { base, steps: [change(self.steps[0]), change(self.steps[1]), change(self.steps[2])] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::Shape;

    #[test]
    fn an_affine_result_is_right_in_every_lane() {
        let mut random = fastrand::Rng::with_seed(1);
        let binary = (Op::IAdd as u32..=Op::BitwiseAnd as u32).filter_map(Op::from_u32);
        let codes: Vec<Op> = binary.chain([Op::UConvert, Op::SConvert]).collect();
        let mut decided = 0;
        for _ in 0..100_000 {
            let grid = Grid::new([random.usize(1..6), random.usize(1..3), random.usize(1..3)]);
            let [from, to] = [(); 2].map(|()| 8 << random.u8(..4));
            let mut operand = || {
                let mut near =
                    |most: i64| random.i64(-most..=most).cast_unsigned() << random.u32(..3);
                let (base, steps) = (near(20), [near(3), near(9), near(1)]);
                let base = base.wrapping_add(u64::from(random.bool()) << (from - 1));
                let steps = if random.bool() { steps } else { [0; 3] };
                grid.truncate(&grid.affine(base, steps), from)
            };
            let (Some(a), Some(b)) = (operand(), operand()) else { continue };
            let operation = match codes.get(random.usize(..=codes.len())) {
                Some(&op @ (Op::UConvert | Op::SConvert)) => {
                    ops::core(op, Shape::converting(from, to))
                }
                Some(&op) => ops::core(op, Shape::of(from)),
                None => Some(Operation::index(from)),
            };
            let Some(operation) = operation else { continue };
            if grid.keeps_apart(&a, 3) {
                let differ = |i, j| grid.at(&a, i).abs_diff(grid.at(&a, j)) >= 3;
                assert!((0..grid.lanes).all(|i| (0..i).all(|j| differ(i, j))), "{a:?}");
            }
            if let Some((run, inside)) = grid.divide(&operation, &a, &b) {
                for lane in 0..grid.lanes {
                    let expected = operation.apply([grid.at(&a, lane), grid.at(&b, lane), 0]);
                    assert_eq!(
                        run.contains(&lane) == inside,
                        expected != 0,
                        "{operation:?} of {a:?} and {b:?}"
                    );
                }
            }
            let Some(result) = grid.apply(&operation, [&a, &b, &12.into()]) else { continue };
            decided += 1;
            for lane in 0..grid.lanes {
                let expected = operation.apply([grid.at(&a, lane), grid.at(&b, lane), 12]);
                assert_eq!(grid.at(&result, lane), expected, "{operation:?} of {a:?} and {b:?}");
            }
        }
        assert!(decided > 5000, "{decided}");
    }
}
