//! Driver calls are `tracing` events. This is a program of its own, because `tracing` remembers for
//! the whole process whether anyone listens.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use rstest::rstest;
use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber, span};
use ze_suite::{Setup, scenarios};
use ze_testing::{Gpu, Target};

thread_local! {
    static FIELDS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    /// The subscriber panics when it has counted this down to zero.
    static FUSE: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Keeps the fields of each thread's events.
struct Recorder;

fn subscribe() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| tracing::subscriber::set_global_default(Recorder).unwrap());
}

impl Subscriber for Recorder {
    fn event(&self, event: &Event<'_>) {
        if FUSE.replace(FUSE.get().and_then(|left| left.checked_sub(1))) == Some(0) {
            panic::resume_unwind(Box::new("on purpose"));
        }
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            FIELDS.with_borrow_mut(|fields| fields.push(format!("{field}={value:?}")));
        });
    }
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn each_call_is_traced_with_its_result() {
    subscribe();
    let gpu = Gpu::builder().target(Target::Fake).build();
    FIELDS.take();
    let _buffer = gpu.host_buffer::<u8>(1);
    assert_eq!(FIELDS.take(), [r#"call="zeMemAllocHost""#, "code=ZE_RESULT_SUCCESS"]);
}

/// The halves of the scenarios are two tests, which run side by side.
#[rstest]
fn a_subscriber_that_panics_at_any_call_harms_nothing(#[values(0, 1)] half: usize) {
    subscribe();
    let [modern, ..] = Setup::drivers();
    let setups = Vec::from_iter(Setup::all().map(|setup| setup.on_fake(modern.clone())));
    for (scenario, setup) in scenarios::ALL.iter().zip(setups.iter().cycle()).skip(half).step_by(2)
    {
        for call in 0.. {
            let rig = setup.rig();
            FUSE.set(Some(call));
            let ran = panic::catch_unwind(AssertUnwindSafe(|| (scenario.run)(&rig)));
            let verdict = rig.verdict();
            let case = format!("{} at call {call}\n{verdict}", scenario.name);
            assert!(verdict.is_clean() && matches!(ran, Ok(Ok(()))), "{case}");
            FIELDS.take();
            if FUSE.take().is_some() {
                break;
            }
        }
    }
}
