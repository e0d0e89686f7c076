//! The outcome of a launch does not depend on its threads.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use fastrand::Rng;
use ze_spirv::Argument::Pointer;
use ze_spirv::{
    Checks, Fault, FaultKind, Launch, Module, Outcome, Program, Resolved, SharedMemory, Unwritten,
};

use crate::device::{ALGEBRA, CHECKS, line, value};
use crate::random;
use crate::script::{Kind, Place, Script, Shape, Step};
use crate::shared::Shared;
use crate::watched::Watched;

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
            let fresh = Unwritten::new(12 * u64::from(ITEMS), 7);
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

/// Large groups, since an instruction that is the same for all lanes makes many steps at little cost.
const WIDE: Shape = Shape { groups: 12, extent: [32, 32], sub_group: 16 };
/// The work-items of each such group that access memory.
const LANES: u32 = 128;
const ARRAYS: u32 = 3;

/// Each work-item's own element of an array, in one of these layouts.
const LAYOUTS: [[u32; 3]; 3] = [[1, 32, LANES], [4, 1, LANES], [WIDE.groups, 32 * WIDE.groups, 1]];

/// If it `is_wild`, it may meet other work-items or order them, but not in the first group.
fn random_step(random: &mut Rng, size: u32, strides: [u32; 3], is_wild: bool) -> Step {
    use Kind::{AcquireRelease, AtomicRead, AtomicUpdate, Barrier, Copy, Read, Use, Write};
    let array = WIDE.groups * LANES;
    let mut place = || {
        let (first, modulus) = (random.u32(..ARRAYS) * array, ARRAYS * array);
        let own = Place { space: 0, first, strides, modulus };
        match random.u8(..if is_wild { 10 } else { 6 }) {
            0 => Place { space: 1, first: 0, strides: [1, 32, 0], modulus: LANES },
            1..6 => own,
            6 => Place { first: random.u32(..modulus), ..own },
            7 => Place { strides: [strides[0], strides[1], 0], ..own },
            8 => Place { modulus: random.u32(1..modulus), ..own },
            _ => Place { first: first + modulus / 2, modulus: 2 * modulus, ..own },
        }
    };
    let (at, from) = (place(), place());
    let kinds =
        [Copy, Copy, Write, Write, Read, Barrier, AtomicUpdate, Use, AtomicRead, AcquireRelease];
    let kind = kinds[random.usize(..if is_wild { kinds.len() } else { 7 })];
    let first = if is_wild { random.u32(1..WIDE.groups) } else { 0 };
    let step = Step {
        flags: random.u32(..4),
        groups: first..if is_wild { random.u32(first + 1..=WIDE.groups) } else { WIDE.groups },
        lanes: 0..LANES,
        skip: [0, 0, 1, 6][random.usize(..4)],
        from,
        ..Step::new(kind, size, at)
    };
    match kind {
        Barrier => Step { lanes: 0..u32::MAX, skip: 0, ..step },
        AtomicUpdate if !is_wild => {
            let counters = Place { space: 0, first: 0, strides: [1, 0, 0], modulus: 16 };
            Step { size: 4, at: counters, ..step }
        }
        AtomicUpdate | AtomicRead | AcquireRelease => Step { size: 4, ..step },
        _ => step,
    }
}

#[test]
fn random_kernels_have_the_same_outcome_on_any_number_of_threads() {
    let (mut random, script) = (random::generator(), Script::new());
    let (mut has_stood, mut was_undone) = (false, false);
    for _ in 0..random::rounds(16) {
        let (size, layout) = (1 << random.u32(..4), LAYOUTS[random.usize(..LAYOUTS.len())]);
        let (tame, wild) = (random.usize(2..6), random.usize(..3));
        let mut steps = Vec::from_iter(
            (0..tame + wild).map(|index| random_step(&mut random, size, layout, index >= tame)),
        );
        random.shuffle(&mut steps);
        let checks = if random.u8(..4) == 0 { Checks::Bounds } else { Checks::All };
        let bytes = Vec::from_iter((0..ARRAYS * WIDE.groups * LANES * size).map(|_| random.u8(..)));
        let written = bytes.len() as u64 - [0, 0, 100][random.usize(..3)];
        let mut stored_alone = None;
        let [alone, together] = [1, random.usize(2..5)].map(|threads| {
            let mut memory = Shared::default();
            let global = memory.put(&bytes);
            memory.block(global).unwritten = Unwritten::new(bytes.len() as u64, 7).into();
            memory.block(global).unwritten.write(0..written);
            let launch = Script::launch(&Script::padded(&steps, 80), WIDE, &mut memory, global);
            let mut watched = Watched::new(memory, || {});
            let outcome = script.0.run_shared(&launch.checks(checks).threads(threads), &watched);
            let stored = *watched.memory.block(global).stored.get_mut();
            let stored_alone = *stored_alone.get_or_insert(stored);
            has_stood |= watched.had_another_thread() && stored > 0 && stored == stored_alone;
            was_undone |= stored > stored_alone;
            let unwritten = watched.memory.block(global).unwritten.within(0..u64::MAX);
            ((outcome, unwritten), watched.memory.get::<u8>(global))
        });
        assert_eq!(alone.0, together.0, "{steps:#?}");
        assert!(alone.1 == together.1, "{steps:#?}");
    }
    assert!(has_stood && was_undone);
}

/// Each work-item stores to a page of its own, so the logs fill up long before the last group, which
/// then runs on the caller's thread. Returns the faults, which are the same on one thread.
fn after_a_round_that_stood(script: &Script, more: &[Step]) -> Vec<Fault> {
    let steps = Script::padded(&[&[Step::new(Kind::Write, 4, PAGES)], more].concat(), 40);
    let [alone, together] = [1, 2].map(|threads| {
        let mut memory = Shared::default();
        let global = memory.fresh(4 * PAGES.modulus as usize);
        let launch = Script::launch(&steps, WIDE, &mut memory, global);
        let mut watched = Watched::new(memory, || {});
        let outcome = script.0.run_shared(&launch.threads(threads), &watched);
        assert_eq!(watched.had_another_thread(), threads == 2);
        let stored = watched.memory.block(global).stored.get_mut();
        assert_eq!(*stored, 4 * (WIDE.groups * WIDE.lanes()) as usize, "a round was undone");
        outcome
    });
    assert_eq!(alone.faults, together.faults);
    assert!(alone == together);
    alone.faults
}

const PAGES: Place =
    Place { space: 0, first: 0, strides: [1 << 10, 1 << 15, 1 << 20], modulus: WIDE.groups << 20 };

fn in_group(group: u32, lanes: Range<u32>, kind: Kind, at: Place) -> Step {
    Step { groups: group..group + 1, lanes, ..Step::new(kind, 4, at) }
}

#[test]
fn a_race_names_its_other_side_in_a_round_that_stood() {
    let of_group_2 = Place { first: 2 << 20, strides: [1 << 10, 0, 0], ..PAGES };
    let read = in_group(WIDE.groups - 1, 5..6, Kind::Read, of_group_2);
    let faults = after_a_round_that_stood(&Script::new(), &[read]);
    let FaultKind::Race { other: Some(other), .. } = &faults[0].kind else { panic!("{faults:?}") };
    assert_eq!(other.work_item, [2 * 32 + 5, 0, 0]);
}

/// Once an OpenMP kernel has taken a lock, the lanes of a sub-group are trusted to run in step.
#[test]
fn a_lock_in_a_round_that_stood_counts_for_later_groups() {
    let script = Script::named("__omp_offloading_script");
    let local = Place { space: 1, first: 0, strides: [0; 3], modulus: 1 };
    let steps = [
        in_group(WIDE.groups - 1, 0..2, Kind::Write, local),
        in_group(2, 0..1, Kind::Write, local),
        in_group(2, 0..1, Kind::Acquire, local),
    ];
    let faults = after_a_round_that_stood(&script, &steps[..2]);
    assert!(matches!(faults[0].kind, FaultKind::Race { within_sub_group: true, .. }));
    assert_eq!(after_a_round_that_stood(&script, &steps), []);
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

/// Ends a launch after it has asked so often, as a time limit would, and keeps what it was told.
struct Impatient {
    memory: Shared,
    questions_left: AtomicI64,
    told: Mutex<Vec<Fault>>,
}

impl SharedMemory for Impatient {
    fn resolve(&self, address: u64) -> Option<Resolved<'_>> {
        self.memory.resolve(address)
    }

    fn is_cancelled(&self) -> bool {
        self.questions_left.fetch_sub(1, Relaxed) <= 0
    }

    fn wants_faults(&self) -> bool {
        self.questions_left.load(Relaxed) > 0
    }

    fn faults_so_far(&self, faults: &[Fault]) {
        *self.told.lock().unwrap() = faults.to_vec();
    }
}

#[test]
fn a_group_that_never_ends_tells_of_its_fault_on_any_number_of_threads() {
    for threads in [1, 2] {
        let mut memory = Shared::default();
        let data = memory.put(&[0_u32; 1024]);
        let memory = Impatient { memory, questions_left: 5000.into(), told: Mutex::default() };
        let launch = line(1024, 256).arguments(vec![Pointer(data), Pointer(0), value(2)]);
        let launch = launch.step_limit(u64::MAX).threads(threads);
        assert!(!run(CHECKS[0], "stray_and_stay", launch, &memory).completed);
        let told = memory.told.into_inner().unwrap();
        assert!(
            matches!(told[..], [Fault { kind: FaultKind::OutOfBounds { .. }, .. }]),
            "{threads}: {told:?}"
        );
    }
}
