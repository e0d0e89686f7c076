//! The outcome of a launch does not depend on its threads.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Condvar, Mutex};
use std::thread::{self, ThreadId};

use ze_spirv::Argument::Pointer;
use ze_spirv::{
    Access, Checks, FaultKind, Launch, Module, Outcome, Program, Resolved, SharedMemory,
};

use crate::device::{ALGEBRA, CHECKS, line, value};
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

/// Even work-items store to their own elements, all over the array. Late in the launch, some read
/// those of other groups. Returns the outcome and the memory, on one thread and on three.
fn scatter_to_even_elements(
    read_ahead: bool,
    on_access: fn(Access, Range<u64>),
) -> [(Outcome, Vec<u32>); 2] {
    let far = Place { strides: [320, 320 * 64, 4], modulus: 4 * ITEMS, ..own(0) };
    let steps = [
        Step { skip: 1, ..Step::new(Kind::Write, 4, far) },
        Step {
            groups: 150..151,
            skip: 1,
            ..Step::new(Kind::Read, 4, Place { strides: [4, 256, 0], ..far })
        },
    ];
    [1, 3].map(|threads| {
        let mut memory = Shared::default();
        let global = memory.put(&(0..4 * ITEMS).collect::<Vec<_>>());
        let block = memory.block(global);
        (block.allocation, block.on_access) = (block.allocation.read_ahead(read_ahead), on_access);
        (Script::new().run(&steps, SHAPE, threads, &mut memory, global), memory.get(global))
    })
}

fn is_even_element(bytes: &Range<u64>) -> bool {
    bytes.start.is_multiple_of(8) && bytes.end == bytes.start + 4
}

/// The host may be writing to the others.
#[test]
fn undoing_a_round_writes_only_the_bytes_that_it_wrote() {
    let [alone, together] = scatter_to_even_elements(true, |access, bytes| {
        assert!(access == Access::Read || is_even_element(&bytes), "{bytes:?}");
    });
    assert!(matches!(alone.0.faults[0].kind, FaultKind::Race { .. }));
    assert!(alone == together);
}

#[test]
fn without_read_ahead_only_what_the_kernel_names_is_read() {
    let [alone, together] =
        scatter_to_even_elements(false, |_, bytes| assert!(is_even_element(&bytes), "{bytes:?}"));
    assert!(alone == together);
}

/// Calls `on_other` when a second thread asks. The first waits for that in a round, so that there is one.
struct Watched {
    memory: Shared,
    caller: ThreadId,
    /// Whether a round has begun, and whether another thread has asked.
    seen: Mutex<(bool, bool)>,
    asked: Condvar,
    on_other: fn(),
}

impl Watched {
    fn new(memory: Shared, on_other: fn()) -> Self {
        let (caller, seen) = (thread::current().id(), Mutex::default());
        Self { memory, caller, seen, asked: Condvar::new(), on_other }
    }

    fn had_another_thread(&self) -> bool {
        self.seen.lock().unwrap().1
    }
}

impl SharedMemory for Watched {
    fn resolve(&self, address: u64) -> Option<Resolved<'_>> {
        if thread::current().id() == self.caller {
            let is_alone = |&mut (has_begun, has_asked): &mut (bool, bool)| has_begun && !has_asked;
            drop(self.asked.wait_while(self.seen.lock().unwrap(), is_alone));
        } else {
            self.seen.lock().unwrap().1 = true;
            self.asked.notify_all();
            (self.on_other)();
        }
        self.memory.resolve(address)
    }

    fn start_threads(&self, start: &mut dyn FnMut()) {
        self.seen.lock().unwrap().0 = true;
        start();
    }
}

fn run(binary: &[u8], kernel: &str, launch: Launch, memory: &dyn SharedMemory) -> Outcome {
    let program = Program::link(&[Module::parse(binary).unwrap()]);
    program.kernel(kernel).unwrap().run_shared(&launch.checks(Checks::All), memory)
}

const FLOATS: usize = 1 << 20;

/// Gives the memory and the result of a saxpy on two threads.
fn saxpy(on_other: fn()) -> (Watched, thread::Result<Outcome>, u64) {
    let mut memory = Shared::default();
    let [x, y] = [3.0_f32, 4.0].map(|fill| memory.put(&vec![fill; FLOATS]));
    let memory = Watched::new(memory, on_other);
    let launch =
        line(FLOATS as u32 / 256, 256).arguments(vec![value(2.0_f32), Pointer(x), Pointer(y)]);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        run(ALGEBRA[1], "saxpy", launch.threads(2), &memory)
    }));
    (memory, outcome, y)
}

#[test]
fn independent_groups_run_on_several_threads() {
    let (mut watched, outcome, y) = saxpy(|| {});
    assert_eq!(outcome.unwrap().faults, []);
    assert!(watched.memory.get::<f32>(y) == vec![10.0; FLOATS]);
    assert!(watched.had_another_thread());
}

#[test]
fn a_panic_on_another_thread_reaches_the_caller() {
    let (_, outcome, _) = saxpy(|| panic!("on purpose"));
    assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"on purpose"));
}

#[test]
fn atomics_whose_results_are_unused_run_on_several_threads_and_keep_their_order() {
    // All but the first look at the bytes late in the launch, each in another way.
    for look in 0..4 {
        let [alone, together] = [1, 2].map(|threads| {
            let mut memory = Shared::default();
            let data = memory.put(&[0_u32; 1024]);
            let mut watched = Watched::new(memory, || {});
            let launch = line(1024, 256).arguments(vec![Pointer(data), Pointer(0), value(look)]);
            let outcome = run(CHECKS[0], "tally", launch.threads(threads), &watched);
            assert_eq!(watched.had_another_thread(), threads == 2);
            (outcome, watched.memory.get::<u32>(data))
        });
        assert_eq!(alone.0.faults, []);
        assert_eq!(alone, together);
    }
}
