//! The outcome of a launch does not depend on its threads.

use std::sync::Mutex;
use std::thread::{self, ThreadId};

use ze_spirv::Argument::Pointer;
use ze_spirv::{Checks, FaultKind, Module, Program, Resolved, SharedMemory};

use crate::device::{ALGEBRA, line, value};
use crate::random;
use crate::script::{Kind, Place, Script, Shape, Step};
use crate::shared::Shared;

const SHAPE: Shape = Shape { groups: 160, extent: [64, 4], sub_group: 16 };
const ITEMS: u32 = 160 * 256;

/// Each work-item's own element of one of several arrays.
fn own(array: u32) -> Place {
    Place { space: 0, first: array * ITEMS, strides: [1, 64, 256], modulus: 3 * ITEMS }
}

#[test]
fn a_late_mistake_gives_the_same_faults_and_memory_on_any_number_of_threads() {
    let (mut random, script) = (random::generator(), Script::new());
    let update = [
        Step { from: own(0), ..Step::new(Kind::Copy, 4, own(1)) },
        Step::new(Kind::Write, 4, own(0)),
    ];
    let shifted = |array| Place { first: array * ITEMS + 3 * ITEMS - 700, ..own(array) };
    let late_steps = [
        (Step::new(Kind::Read, 4, own(1)), 0),
        (Step::new(Kind::Write, 4, shifted(0)), 1),
        (Step { from: shifted(1), ..Step::new(Kind::Copy, 4, own(2)) }, 1),
        (Step::new(Kind::Use, 4, own(2)), 1),
        (Step { from: own(2), ..Step::new(Kind::Copy, 4, own(1)) }, 0),
        (Step::new(Kind::AtomicUpdate, 4, own(0)), 0),
    ];
    for (late, faults) in late_steps.iter().cycle().take(random::rounds(late_steps.len())) {
        let first = random.u32(20..SHAPE.groups);
        let steps = [&update[..], &[Step { groups: first..first + 2, ..late.clone() }]].concat();
        let [alone, together] = [1, 3].map(|threads| {
            let mut memory = Shared::default();
            let global = memory.put(&(0..3 * ITEMS).collect::<Vec<_>>());
            let fresh = ze_spirv::Unwritten::new(12 * u64::from(ITEMS), 7);
            fresh.write(0..4 * u64::from(ITEMS));
            memory.block(global).unwritten = fresh.into();
            let outcome = script.run(&steps, SHAPE, threads, &mut memory, global);
            (outcome, memory.block(global).unwritten.within(0..u64::MAX), memory.get::<u32>(global))
        });
        assert_eq!(alone.0.faults.len().min(1), *faults, "{late:?}: {:#?}", alone.0.faults);
        assert!(
            !alone.0.faults.iter().any(|it| matches!(it.kind, FaultKind::Race { other: None, .. }))
        );
        assert_eq!((&alone.0, &alone.1), (&together.0, &together.1), "{late:?}");
        assert!(alone.2 == together.2, "{late:?}");
    }
}

/// Notes who asks. The caller waits at its first question of a round, so that others get a share.
struct Watched(Shared, Mutex<Vec<ThreadId>>);

impl SharedMemory for Watched {
    fn resolve(&self, address: u64) -> Option<Resolved<'_>> {
        let asked = {
            let mut askers = self.1.lock().unwrap();
            askers.push(thread::current().id());
            askers.len()
        };
        // The first two questions are group 0's.
        while asked == 3 && self.1.lock().unwrap().len() == 3 {
            thread::yield_now();
        }
        self.0.resolve(address)
    }
}

#[test]
fn independent_groups_run_on_several_threads() {
    let (mut memory, count) = (Shared::default(), 1 << 20);
    let [x, y] = [3.0_f32, 4.0].map(|fill| memory.put(&vec![fill; count]));
    let mut memory = Watched(memory, Mutex::default());
    let program = Program::link(&[Module::parse(ALGEBRA[1]).unwrap()]);
    let launch =
        line(count as u32 / 256, 256).arguments(vec![value(2.0_f32), Pointer(x), Pointer(y)]);
    let outcome = program
        .kernel("saxpy")
        .unwrap()
        .run_shared(&launch.checks(Checks::All).threads(2), &memory);
    assert_eq!(outcome.faults, []);
    assert!(memory.0.get::<f32>(y) == vec![10.0; count]);
    assert!(memory.1.into_inner().unwrap().iter().any(|&asker| asker != thread::current().id()));
}
