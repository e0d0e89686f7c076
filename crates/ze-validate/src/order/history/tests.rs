//! The history against a list of every access, and what it costs to keep.

use super::*;
use crate::order::testing::{Program, signals};
use crate::order::{Links, Run, Sequence};

const KINDS: [Access; 4] = [Access::Read, Access::AtomicRead, Access::AtomicWrite, Access::Write];

/// One byte in every two, in too many pieces to be kept as ranges.
fn scattered(start: usize) -> Footprint {
    every_other_byte(start, MOST_PIECES + 1)
}

fn every_other_byte(start: usize, count: usize) -> Footprint {
    Footprint::gather([Run { start, length: 1, stride: 2, count }]).next().unwrap()
}

/// A kind of access, and a footprint that lies in the first 64 bytes.
fn random_access(random: &mut fastrand::Rng) -> (Access, Footprint) {
    let start = 4 * random.usize(..8);
    let footprint = match random.u8(..6) {
        0 => scattered(start + random.usize(..2)),
        1 => every_other_byte(start, 3),
        _ => (start..start + 4 * random.usize(1..4)).into(),
    };
    (KINDS[random.usize(..KINDS.len())], footprint)
}

fn bits(bytes: impl Iterator<Item = usize>) -> u64 {
    bytes.fold(0, |bits, byte| bits | 1 << byte)
}

fn conflict(accesses: [Access; 2]) -> bool {
    use Access::*;
    matches!(accesses, [Write, _] | [_, Write] | [Read, AtomicWrite] | [AtomicWrite, Read])
}

/// Each command asks about several accesses and makes those that do not race, so the list stays exact.
#[test]
fn an_access_has_a_rival_when_a_list_of_all_accesses_has_one() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut program, mut history) = (Program::default(), History::default());
    let (mut submitted, mut made) = (Vec::new(), Vec::<(Arc<Work>, Access, u64)>::new());
    for _ in 0..1500 {
        let event = program.event();
        let sequence = [Sequence::Unordered, Sequence::AfterAll][random.usize(..2)];
        let waits = random.choice(submitted.iter().rev().take(4).cloned()).into_iter().collect();
        let work = program.submit(random.u64(..3), Links { sequence, waits, ..signals(&event) });
        submitted.push(event);
        let clock = work.clock().unwrap();
        let mut accesses = Vec::new();
        for (access, footprint) in [(); 4].map(|()| random_access(&mut random)) {
            let touched = bits(footprint.pieces().flatten());
            let mut rivals = made.iter().filter(|(earlier, kind, bytes)| {
                bytes & touched != 0
                    && conflict([*kind, access])
                    && !earlier.has_finished_for(clock)
            });
            let Some((rival, kind, shared)) = history.rival(clock, access, &footprint) else {
                assert_eq!(rivals.count(), 0, "{access:?} of {footprint:?}");
                accesses.push((access, footprint));
                continue;
            };
            let shared = bits(shared);
            assert!(shared != 0 && shared & !touched == 0);
            assert!(
                rivals.any(|it| Arc::ptr_eq(&it.0, rival) && it.1 == kind && it.2 & shared != 0)
            );
        }
        assert!(history.record(&work, &accesses).is_none());
        made.extend(accesses.iter().map(|it| (work.clone(), it.0, bits(it.1.pieces().flatten()))));
        if random.u8(..20) == 0 {
            program.see(&work);
            history.sweep(program.order.host().clone());
            made.retain(|(earlier, ..)| !earlier.has_finished_for(program.order.host()));
        }
    }
}

#[test]
fn a_reader_that_raced_does_not_vouch_for_the_next() {
    let (mut program, mut history) = (Program::default(), History::default());
    let mut races = |list, access| {
        history.record(&program.in_order(list), &[(access, (0..8).into())]).is_some()
    };
    let found = [races(0, Access::Write), races(1, Access::Read), races(1, Access::Read)];
    assert_eq!(found, [false, true, true]);
}

/// As a kernel does that sets a counter to 0 and then adds to it.
#[test]
fn an_atomic_update_does_not_hide_a_plain_write_of_the_same_command() {
    let (mut program, mut history) = (Program::default(), History::default());
    let both = [Access::Write, Access::AtomicWrite].map(|access| (access, (0..4).into()));
    assert!(history.record(&program.unordered(0), &both).is_none());
    assert!(history.record(&program.unordered(0), &both[1..]).is_some());
}

#[test]
fn a_loop_of_scattered_accesses_is_kept_once_and_still_races() {
    let (mut program, mut history) = (Program::default(), History::default());
    let starts = [0, 100, 200];
    for start in starts.repeat(3) {
        history.record(&program.in_order(0), &[(Access::Write, scattered(start))]);
    }
    assert_eq!(history.len(), 3);
    for start in starts {
        let read = [(Access::Read, (start..start + 1).into())];
        assert!(history.record(&program.in_order(1), &read).is_some());
    }
}

/// Three entries of each kind, by one command.
fn of_each_kind(program: &mut Program) -> (History, Arc<Work>) {
    let (mut history, work) = (History::default(), program.in_order(0));
    for start in [0, 100, 200] {
        let accesses = [
            (Access::Write, (start..start + 4).into()),
            (Access::Read, (start + 4..start + 8).into()),
            (Access::Write, scattered(start + 8)),
        ];
        history.record(&work, &accesses);
    }
    (history, work)
}

#[test]
fn a_sweep_drops_only_what_the_floor_knows() {
    let mut program = Program::default();
    let (mut history, work) = of_each_kind(&mut program);
    history.sweep(program.order.host().clone());
    assert_eq!(history.len(), 9);
    program.see(&work);
    history.sweep(program.order.host().clone());
    assert_eq!((history.len(), history.scattered.len()), (0, 0));
}

#[test]
fn only_the_forgotten_bytes_have_no_rivals() {
    let mut program = Program::default();
    let (mut history, _) = of_each_kind(&mut program);
    history.forget(100..200);
    assert_eq!(history.len(), 6);
    let later = program.in_order(1);
    let has_rival = |byte: usize| {
        history.rival(later.clock().unwrap(), Access::Write, &(byte..byte + 1).into()).is_some()
    };
    assert_eq!([0, 4, 8, 200, 204, 208].map(has_rival), [true; 6]);
    assert_eq!([100, 104, 108].map(has_rival), [false; 3]);
}
