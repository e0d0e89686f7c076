//! Driver calls are `tracing` events. This is a program of its own, because `tracing` remembers for
//! the whole process whether anyone listens.

use std::sync::{Arc, Mutex};

use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber, span};
use ze_testing::{Gpu, Target};

/// Keeps the fields of every event.
struct Recorder(Arc<Mutex<Vec<String>>>);

impl Subscriber for Recorder {
    fn event(&self, event: &Event<'_>) {
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            self.0.lock().unwrap().push(format!("{field}={value:?}"));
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
    let fields = Arc::default();
    tracing::subscriber::set_global_default(Recorder(Arc::clone(&fields))).unwrap();
    let gpu = Gpu::builder().target(Target::Fake).build();
    fields.lock().unwrap().clear();
    let _buffer = gpu.host_buffer::<u8>(1);
    let traced = fields.lock().unwrap().clone();
    assert_eq!(traced, [r#"call="zeMemAllocHost""#, "code=ZE_RESULT_SUCCESS"]);
}
