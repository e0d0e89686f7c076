//! Random kernels agree with a model that has a flag for each unwritten byte.

use ze_spirv::{FaultKind, Origin, Space};

use crate::random;
use crate::script::{BYTES, Kind, Place, Script, Shape, Step};
use crate::shared::Shared;

/// Runs the steps on `global`, and returns how often an unwritten value decided a branch.
fn model(steps: &[Step], shape: Shape, global: &mut Vec<bool>) -> u64 {
    let mut uses = 0;
    for group in 0..shape.groups {
        // Global and local memory, and then each lane's private memory.
        let mut unwritten = vec![std::mem::take(global)];
        unwritten.resize(2 + shape.lanes() as usize, vec![true; BYTES[1] as usize]);
        for step in steps {
            let find = |place: &Place, lane| {
                let memory = place.space + if place.space == 2 { lane } else { 0 };
                (memory as usize, place.bytes(step.size, shape, group, lane))
            };
            let load = |lane| {
                let (memory, bytes) = find(&step.from, lane);
                (lane, unwritten[memory][bytes].to_vec())
            };
            for (lane, loaded) in step.lanes_in(group, shape).map(load).collect::<Vec<_>>() {
                let (memory, bytes) = find(&step.at, lane);
                match step.kind {
                    Kind::Write => unwritten[memory][bytes].fill(false),
                    Kind::Copy => unwritten[memory][bytes].copy_from_slice(&loaded),
                    _ => uses += u64::from(loaded.contains(&true)),
                }
            }
        }
        *global = unwritten.swap_remove(0);
    }
    uses
}

#[test]
fn unwritten_bytes_are_followed_through_copies_and_launches() {
    let (mut random, script) = (random::generator(), Script::new());
    let mut launches = [0; 2];
    for _ in 0..random::rounds(60) {
        let (mut memory, mut expected) = (Shared::default(), vec![true; BYTES[0] as usize]);
        let global = memory.fresh(expected.len());
        let written = random.usize(..600);
        memory.block(global).unwritten.write(0..written as u64);
        expected[..written].fill(false);
        for _ in 0..3 {
            let shape = Shape::random(&mut random);
            let step = |index| {
                let (kind, size) = if index == 0 {
                    (Kind::Use, 1)
                } else {
                    ([Kind::Write, Kind::Copy][random.usize(..2)], 1 << random.u32(..4))
                };
                let [at, from] = [random.u32(..3), random.u32(..3)]
                    .map(|space| Place::random(&mut random, space, size, shape));
                Step {
                    from: if index == 0 { at } else { from },
                    ..Step::new(kind, size, at).guarded(&mut random, shape)
                }
            };
            let steps: Vec<Step> = (0..8).rev().map(step).collect();
            let faults = script.run(&steps, shape, 1, &mut memory, global).faults;
            let uses = faults.iter().map(|fault| match fault.kind {
                FaultKind::Uninitialized { origin: Origin::Allocation(tag), .. }
                    if tag == global =>
                {
                    fault.count
                }
                FaultKind::Uninitialized {
                    origin: Origin::Variable(Space::Local | Space::Private),
                    ..
                } => fault.count,
                FaultKind::Race { .. } => 0,
                _ => panic!("{fault}"),
            });
            let uses: u64 = uses.sum();
            assert_eq!(uses, model(&steps, shape, &mut expected), "{shape:?} {steps:#?}");
            let runs = memory.block(global).unwritten.within(0..expected.len() as u64);
            let bytes =
                (0..).zip(&expected).filter_map(|(offset, &unwritten)| unwritten.then_some(offset));
            assert!(runs.into_iter().flat_map(|run| run.0).eq(bytes), "{shape:?} {steps:#?}");
            launches[usize::from(uses > 0)] += 1;
        }
    }
    assert!(launches.iter().all(|&count| count > 20), "{launches:?}");
}
