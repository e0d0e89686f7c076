//! Which uses a set may drop, and which it must keep.

use super::*;
use crate::order::Links;
use crate::order::testing::{Program, signals, waits_for};

/// How many entries are left of the 100 uses that `next` makes.
fn kept(mut next: impl FnMut(&mut Program, u64) -> Use) -> usize {
    let (mut program, mut uses) = (Program::default(), Uses::default());
    for round in 0..100 {
        uses.add(next(&mut program, round), program.order.host());
    }
    uses.entries.len()
}

/// A command that can be seen to finish before the earlier ones of its list.
fn signalling(program: &mut Program, list: u64) -> Arc<Work> {
    let event = program.event();
    program.submit(list, signals(&event))
}

#[test]
fn uses_that_may_end_in_any_order_all_stay() {
    assert_eq!(kept(|program, _| Use::by(&signalling(program, 0))), 100);
    let of_growing_lists = |program: &mut Program, list: u64| {
        (0..list.min(3)).for_each(|_| _ = program.in_order(list));
        Use::by(&program.in_order(list))
    };
    assert_eq!(kept(of_growing_lists), 100);
}

#[test]
fn the_last_of_an_in_order_list_stands_for_the_rest() {
    assert_eq!(kept(|program, _| Use::by(&program.in_order(0))), 1);
    assert!(kept(|program, round| Use::by(&program.in_order(round % 2))) <= EXACT);
}

#[test]
fn the_last_of_a_long_run_with_no_events_stands_for_the_rest() {
    assert!(kept(|program, _| Use::by(&program.unordered(0))) <= EXACT);
}

#[test]
fn a_later_start_stands_for_an_earlier_wait() {
    assert!(kept(|program, _| Use { work: signalling(program, 0), is_wait: true }) <= EXACT);
}

#[test]
fn uses_that_the_host_has_seen_go() {
    let seen = |program: &mut Program, _| {
        let work = signalling(program, 0);
        // It keeps the list busy, so that no use comes after all the earlier ones.
        program.unordered(0);
        program.see(&work);
        Use::by(&work)
    };
    assert!(kept(seen) <= EXACT);
}

#[test]
fn a_use_stands_for_one_that_it_saw_finish_out_of_turn() {
    let mut last = None;
    let chained = |program: &mut Program, round| {
        let event = program.event();
        let waits = last.replace(event.clone()).into_iter().collect();
        program.unordered(round % 2);
        Use::by(&program.submit(round % 2, Links { waits, ..signals(&event) }))
    };
    assert!(kept(chained) <= EXACT);
}

#[test]
fn a_use_stays_if_only_a_later_command_saw_it_finish() {
    let (mut program, mut uses) = (Program::default(), Uses::default());
    let event = program.event();
    program.unordered(0);
    uses.add(Use::by(&program.submit(0, signals(&event))), &Clock::default());
    uses.add(Use::by(&program.unordered(1)), &Clock::default());
    program.submit(1, waits_for(&event));
    uses.prune(&Clock::default());
    assert_eq!(uses.entries.len(), 2);
}

#[test]
fn the_newest_uses_go_once_they_are_known_to_be_over() {
    let (mut program, mut uses) = (Program::default(), Uses::default());
    let works = [0, 1, 2, 3].map(|list| program.unordered(list));
    works[..3].iter().for_each(|work| uses.add(Use::by(work), program.order.host()));
    works[1..3].iter().for_each(|work| program.see(work));
    assert!(Arc::ptr_eq(&uses.latest_unseen(program.order.host()).unwrap().work, &works[0]));
    uses.add(Use::by(&works[3]), program.order.host());
    assert_eq!(uses.entries.len(), 2);

    program.see(&works[3]);
    assert!(!uses.drop_known(program.order.host()));
    assert_eq!(uses.newest().map(|it| it.submitted), Some(works[0].submitted));
    program.see(&works[0]);
    assert!(uses.drop_known(program.order.host()));
}

#[test]
fn a_wait_for_a_use_covers_its_neighbours_only_deep_in_a_run_with_no_events() {
    const ORDERED: u64 = 30;
    let prefix = |depth, last: fn(&mut Program) -> Links| {
        let (mut program, mut uses) = (Program::default(), Uses::default());
        (0..=ORDERED).for_each(|_| _ = program.in_order(0));
        (2..depth).for_each(|_| _ = program.unordered(0));
        let links = last(&mut program);
        let work = program.submit(0, links);
        uses.add(Use::by(&work), program.order.host());
        assert_eq!(uses.targets_since(work.submitted).count(), 0);
        uses.targets_since(0).next().unwrap().prefix
    };
    let deep = EXACT as u64 + 1;
    assert_eq!(prefix(deep - 1, |_| Links::default()), ORDERED);
    assert_eq!(prefix(deep, |_| Links::default()), ORDERED + deep);
    assert_eq!(prefix(deep, |program| signals(&program.event())), ORDERED);
    assert_eq!(prefix(deep, |_| Links { may_be_followed: true, ..Links::default() }), ORDERED);
    assert_eq!(prefix(deep, |_| Links { is_instant: true, ..Links::default() }), ORDERED);
}
