//! Random graphs of blocks, most of them irreducible, against an interpreter of one work-item.

use spirv::Op;

use crate::assembler::Type::{Bool, Int};
use crate::assembler::{Assembler, Id};
use crate::random;

/// Takes `(a, b, fuel)` to `(b, step(a, b), fuel - 1)`, and picks a way on by two bits of the result.
struct Block {
    step: usize,
    /// The first is the default.
    ways: Vec<usize>,
}

type Step = (Op, fn(u64, u64) -> u64);

const STEPS: [Step; 4] = [
    (Op::IAdd, u64::wrapping_add),
    (Op::ISub, u64::wrapping_sub),
    (Op::BitwiseXor, |a, b| a ^ b),
    (Op::BitwiseOr, |a, b| a | b),
];

fn interpret(blocks: &[Block], [mut a, mut b, fuel]: [u64; 3]) -> u64 {
    let mut block = &blocks[0];
    for _ in 0..fuel {
        (a, b) = (b, STEPS[block.step].1(a, b));
        block = &blocks[*block.ways.get(b as usize % 4).unwrap_or(&block.ways[0])];
    }
    b
}

/// The ids of a block: two labels, then the state on the way in and on the way out.
struct Names {
    head: Id,
    tail: Id,
    entering: [Id; 3],
    leaving: [Id; 3],
}

fn assemble(blocks: &[Block]) -> Assembler {
    let mut kernel = Assembler::new();
    let (ulong, bool) = (kernel.ty(Int(64)), kernel.ty(Bool));
    let [zero, one, three] = [0, 1, 3].map(|value| kernel.constant(64, value));
    let inputs = [0, 1, 2].map(|cell| kernel.load(cell, ulong));
    let [start, end] = [kernel.id(), kernel.id()];
    let name = |_| {
        let [head, tail, a, b, fuel, next, rest] = [(); 7].map(|()| kernel.id());
        Names { head, tail, entering: [a, b, fuel], leaving: [b, next, rest] }
    };
    let names: Vec<Names> = blocks.iter().map(name).collect();
    kernel.effect(Op::Branch, &[start]);
    kernel.effect(Op::Label, &[start]);
    kernel.effect(Op::Branch, &[names[0].head]);

    for (index, (block, own)) in blocks.iter().zip(&names).enumerate() {
        kernel.effect(Op::Label, &[own.head]);
        let before = blocks.iter().zip(&names).filter(|(block, _)| block.ways.contains(&index));
        let sources = before
            .map(|(_, names)| (names.leaving, names.tail))
            .chain((index == 0).then_some((inputs, start)));
        for (slot, phi) in own.entering.into_iter().enumerate() {
            let pairs = sources.clone().flat_map(|(state, label)| [state[slot], label]);
            kernel.effect(Op::Phi, &[ulong, phi].into_iter().chain(pairs).collect::<Vec<_>>());
        }
        let ([a, b, fuel], [_, next, rest]) = (own.entering, own.leaving);
        let spent = kernel.compute(Op::IEqual, bool, &[fuel, zero]);
        kernel.effect(Op::BranchConditional, &[spent, end, own.tail]);

        kernel.effect(Op::Label, &[own.tail]);
        kernel.effect(STEPS[block.step].0, &[ulong, next, a, b]);
        kernel.effect(Op::ISub, &[ulong, rest, fuel, one]);
        let mut operands =
            vec![kernel.compute(Op::BitwiseAnd, ulong, &[next, three]), names[block.ways[0]].head];
        operands.extend((0..).zip(&block.ways).flat_map(|(case, &to)| [case, 0, names[to].head]));
        kernel.effect(Op::Switch, &operands);
    }

    kernel.effect(Op::Label, &[end]);
    let results: Vec<Id> = names.iter().flat_map(|names| [names.entering[1], names.head]).collect();
    let result = kernel.compute(Op::Phi, ulong, &results);
    // All have met again, wherever they have been.
    let group = kernel.constant(32, spirv::Scope::Workgroup as u64);
    kernel.effect(Op::ControlBarrier, &[group, group, zero]);
    kernel.give(ulong, result);
    kernel
}

#[test]
fn every_work_item_takes_its_own_way() {
    let mut random = random::generator();
    for _ in 0..random::rounds(150) {
        let count = random.usize(1..10);
        let block = |_| Block {
            step: random.usize(..STEPS.len()),
            ways: (0..random.usize(1..=4)).map(|_| random.usize(..count)).collect(),
        };
        let blocks: Vec<Block> = (0..count).map(block).collect();
        let inputs: Vec<[u64; 3]> = (0..random.usize(1..40))
            .map(|_| [random.u64(..), random.u64(..), random.u64(..20)])
            .collect();
        let expected: Vec<u64> = inputs.iter().map(|&input| interpret(&blocks, input)).collect();
        assert_eq!(assemble(&blocks).evaluate(&inputs), expected);
    }
}
