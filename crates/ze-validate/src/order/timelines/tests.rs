//! What commands and the host come to know.

use super::*;
use crate::order::SignalState;
use crate::order::testing::{Program, signals, waits_for};

fn knows_end(later: &Work, earlier: &Work) -> bool {
    earlier.has_finished_for(later.clock().unwrap())
}

#[test]
fn a_regular_in_order_list_follows_a_prefix_unless_other_work_came_first() {
    let links = || Links { sequence: Sequence::AfterPrevious, ..Links::default() };
    let mut program = Program::default();
    assert_eq!([(); 3].map(|()| program.submit(0, links()).after), [0, 1, 2]);

    let [other, first] = [(); 2].map(|()| program.unordered(1));
    let second = program.submit(1, links());
    assert!(knows_end(&second, &first) && !knows_end(&second, &other));
}

#[test]
fn an_instant_command_extends_the_finished_prefix_and_skips_nothing() {
    let mut program = Program::default();
    let instant = || Links { is_instant: true, ..Links::default() };
    program.submit(0, instant());
    let slow = program.unordered(0);
    let last = program.submit(0, instant());
    assert_eq!(last.clock().unwrap().of(slow.timeline).finished, 1);
}

#[test]
fn an_end_that_is_seen_out_of_turn_is_known_to_its_observer_alone() {
    let mut program = Program::default();
    let event = program.event();
    program.unordered(0);
    let signaller = program.submit(0, signals(&event));
    let (after_signaller, waiter) = (program.unordered(0), program.submit(1, waits_for(&event)));
    assert!(knows_end(&waiter, &signaller) && !knows_end(&after_signaller, &signaller));

    program.see(&after_signaller);
    assert!(!signaller.has_finished_for(program.order.host()));

    let [first, second, third] = [(); 3].map(|()| program.unordered(2));
    program.see(&second);
    assert!(knows_end(&program.unordered(3), &second) && !knows_end(&third, &second));
    program.see(&first);
    assert_eq!(program.order.host().of(first.timeline).finished, 1);
}

#[test]
fn a_counter_based_event_of_a_blocked_command_blocks_its_waiters() {
    let mut program = Program::default();
    let gate = program.event();
    let counter = Signal { state: SignalState::new(true, true), ..program.event() };
    let signaller = program.submit(0, Links { signal: Some(counter.clone()), ..waits_for(&gate) });
    let waiter = program.submit(1, waits_for(&counter));
    assert_eq!(waiter.rank(), None);
    let goal = Goal::Signal(counter.clone());
    assert_eq!(program.order.resolve(&goal).unwrap_err(), Trigger::of(&counter));

    let opener = program.submit(2, signals(&gate));
    assert_eq!([&opener, &signaller, &waiter].map(|it| it.rank()), [1, 2, 3].map(Some));
    assert!(knows_end(&waiter, &signaller) && program.order.resolve(&goal).is_ok());
}

#[test]
fn the_oldest_blocked_command_keeps_what_the_host_knew_then() {
    let mut program = Program::default();
    let (gate, early, late) = (program.event(), program.unordered(0), program.unordered(1));
    assert!(program.order.oldest_blocked().is_none());
    program.see(&early);
    let oldest = program.submit(2, waits_for(&gate));
    program.see(&late);
    program.submit(3, waits_for(&gate));
    let (tick, host) = program.order.oldest_blocked().unwrap();
    assert_eq!(tick, oldest.submitted);
    assert!(early.has_finished_for(host) && !late.has_finished_for(host));
}

#[test]
fn only_news_counts_as_a_sighting_and_a_seen_timeline_is_reused() {
    let mut program = Program::default();
    for list in 0..5 {
        let work = program.unordered(list);
        program.see(&work);
        program.see(&work);
    }
    // The host has a timeline too.
    assert_eq!((program.order.sightings(), program.order.width()), (5, 2));
}
