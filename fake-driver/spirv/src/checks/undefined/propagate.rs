//! Which bits of a result are undefined.
//!
//! The rules are exact for moves, masks and selects, since that is how code discards a value.
//! Elsewhere one undefined bit spoils all that it might reach.

use spirv::{Op, OpenclStd100Op as Cl};

use super::{Mark, Path};
use crate::ops::{Opcode, Operation};

/// The mark of the result of `operation`, given its operands and their marks.
pub(crate) fn propagate(
    operation: &Operation,
    values: [u64; 3],
    marks: [Option<&Mark>; 3],
) -> Option<Mark> {
    let undefined = marks.map(|mark| mark.map_or(0, |mark| mark.bits));
    let chosen = match operation.opcode {
        Opcode::Copy => Some(0),
        Opcode::Core(Op::Select) if undefined[0] == 0 => Some(if values[0] == 0 { 2 } else { 1 }),
        Opcode::OpenCl(Cl::select) if undefined[2] == 0 => {
            Some(operation.apply([0, 1, values[2]]) as usize)
        }
        _ => None,
    };
    if let Some(chosen) = chosen {
        return marks[chosen].cloned();
    }
    let (bits, is_move) = undefined_bits(operation, values, undefined);
    let mark = marks.into_iter().flatten().reduce(|a, b| if b.path > a.path { b } else { a })?;
    (bits != 0).then(|| Mark {
        bits,
        path: if is_move { mark.path } else { Path::Computed },
        ..mark.clone()
    })
}

/// Also says whether the operation is one of those that compilers make of a copy of a struct.
fn undefined_bits(operation: &Operation, [a, b, c]: [u64; 3], [x, y, z]: [u64; 3]) -> (u64, bool) {
    let all = operation.shape.mask;
    // A carry can take a bit to any higher one.
    let upward = |bits: u64| (bits | bits.wrapping_neg()) & all;
    let op = match operation.opcode {
        Opcode::Core(op) if !operation.shape.saturated => op,
        Opcode::Regroup => return (operation.apply([x, b, z]), true),
        Opcode::Index => return (upward(x | y), false),
        Opcode::OpenCl(Cl::bitselect) => return (operation.apply([x, y, c]) | z, false),
        _ => return (all, false),
    };
    let bits = match op {
        Op::UConvert | Op::ConvertPtrToU | Op::ConvertUToPtr => return (x & all, true),
        Op::ShiftRightLogical if y == 0 => {
            return (operation.apply([x, b, 0]), b.is_multiple_of(8));
        }
        // Setting a bit field, or joining fields into a word, leaves some of the word as it was.
        Op::BitwiseOr | Op::LogicalOr => {
            let bits = x & y | x & !b | y & !a;
            return (bits, bits != all || x & y == 0);
        }
        Op::BitwiseAnd | Op::LogicalAnd => {
            let bits = x & y | x & b | y & a;
            return (bits, bits != all);
        }
        Op::ShiftLeftLogical if y == 0 => return (operation.apply([x, b, 0]), b.is_multiple_of(8)),
        Op::ShiftRightArithmetic | Op::SConvert if op == Op::SConvert || y == 0 => {
            operation.apply([x, b, 0])
        }
        Op::BitFieldUExtract | Op::BitFieldSExtract if y | z == 0 => operation.apply([x, b, c]),
        Op::BitwiseXor | Op::LogicalNotEqual | Op::Not | Op::LogicalNot => x | y,
        Op::Select => b ^ c | y | z,
        Op::IMul if (a | x == 0) || (b | y == 0) => 0,
        Op::IAdd | Op::ISub | Op::IMul => upward(x | y),
        Op::IEqual | Op::INotEqual => u64::from((a ^ b) & !(x | y) == 0),
        Op::ULessThan | Op::ULessThanEqual | Op::UGreaterThan | Op::UGreaterThanEqual => {
            operation.apply([a & !x, b | y, 0]) ^ operation.apply([a | x, b & !y, 0])
        }
        Op::SLessThan | Op::SLessThanEqual | Op::SGreaterThan | Op::SGreaterThanEqual => {
            let sign = 1 << (operation.shape.from - 1);
            let least = |value: u64, bits: u64| value & !bits | bits & sign;
            let most = |value: u64, bits: u64| value & !bits | bits & !sign;
            operation.apply([least(a, x), most(b, y), 0])
                ^ operation.apply([most(a, x), least(b, y), 0])
        }
        _ => all,
    };
    (bits, false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::{self, Shape};

    #[test]
    fn no_undefined_bit_can_change_a_bit_that_counts_as_defined() {
        let mut random = fastrand::Rng::with_seed(1);
        let codes: Vec<Op> =
            (Op::IAdd as u32..=Op::BitwiseAnd as u32).filter_map(Op::from_u32).collect();
        for _ in 0..50_000 {
            let op = codes[random.usize(..codes.len())];
            let is_logical =
                (Op::LogicalEqual as u32..=Op::LogicalNot as u32).contains(&(op as u32));
            let Some(operation) = ops::core(op, Shape::of(if is_logical { 1 } else { 16 })) else {
                continue;
            };
            let mut bits = || random.u64(..) & random.u64(..) & operation.shape.mask;
            let (values, mut undefined) =
                ([bits(), bits(), bits()], [bits() & bits(), bits() & bits(), bits()]);
            let flipped = undefined.map(|undefined| undefined & bits());
            if op == Op::Select {
                undefined[0] |= 1;
            }
            let other = [0, 1, 2].map(|index| values[index] ^ flipped[index]);
            let changed = operation.apply(values) ^ operation.apply(other);
            assert_eq!(changed & !undefined_bits(&operation, values, undefined).0, 0, "{op:?}");
        }
    }
}
