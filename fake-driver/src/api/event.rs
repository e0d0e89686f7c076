//! Events as the host sees them: signals, resets, waits and timestamps.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use super::prelude::*;
use super::{List, Pool};
use crate::engine::{Goal, Signal, SignalRef};
use crate::profile::Spec;

pub(crate) struct Event {
    /// Made when it is first needed, so that a spare event costs little.
    pub signal: OnceCell<Arc<Signal>>,
    /// Its pool and its index there.
    pub slot: Option<(Id, u32)>,
    /// Its `ze_event_scope_flags_t` for a signal and for a wait.
    pub scopes: (u32, u32),
    pub has_timestamps: bool,
    /// Its `ze_event_counter_based_flags_t`, if it is counter-based.
    pub counter_based: Option<u32>,
}

impl Tracked for Event {
    const KIND: ObjectKind = ObjectKind::Event;
}

impl State {
    pub(super) fn scopes(&mut self, signal: u32, wait: u32) -> Outcome<(u32, u32)> {
        self.check_range("signal", signal, 0b111)?;
        self.check_range("wait", wait, 0b111)?;
        Ok((signal, wait))
    }

    pub(crate) fn event_flag(&self, event: Key<Event>) -> SignalRef {
        let Event { signal, counter_based, .. } = &self[event];
        let make = || {
            if counter_based.is_some() { Signal::counter_based() } else { Signal::ordinary(false) }
        };
        let signal = Arc::clone(signal.get_or_init(make));
        SignalRef { id: event.id, created: self.object(event).created, signal }
    }

    /// An event that a command of `list` names.
    pub(super) fn event_for(
        &mut self,
        list: Key<List>,
        handle: ze_event_handle_t,
    ) -> Outcome<SignalRef> {
        let (event, engine) = (self.find::<Event>(handle)?, self[list].engine);
        self.check_context(event.id, engine.context);
        let pool = self[event].slot.and_then(|(pool, _)| self.objects.key::<Pool>(pool));
        let is_visible = pool.is_none_or(|pool| self[pool].devices.includes(engine.device));
        if !is_visible && self[event].counter_based.is_none() {
            self.report_wrong_device(event.id);
        }
        Ok(self.event_flag(event))
    }

    /// An event that the host is about to signal or reset.
    fn ordinary_event(&mut self, handle: ze_event_handle_t) -> Outcome<SignalRef> {
        let event = self.find::<Event>(handle)?;
        if self[event].counter_based.is_some() {
            let problem = "the host cannot signal or reset a counter-based event";
            return Err(self.invalid(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, problem));
        }
        Ok(self.event_flag(event))
    }

    /// Reports an event that was made without timestamps. Intel's driver answers or hangs.
    pub(super) fn check_timestamps(&mut self, event: Key<Event>) {
        if !self[event].has_timestamps {
            let draft = self.misuse(Rule::InvalidArgument, "the event has no timestamps");
            self.report(self.with_life(draft, event.id).help("make it with a timestamp flag"));
        }
    }
}

/// The kernel timestamps for something that ran between two times in nanoseconds.
pub(crate) fn timestamps(spec: &Spec, times: Option<Range<u64>>) -> ze_kernel_timestamp_result_t {
    let ticks = |time: u64| {
        (time / Spec::TIMER_RESOLUTION) & (u64::MAX >> (64 - spec.kernel_timestamp_bits))
    };
    let Range { start, end } = times.unwrap_or_default();
    let data = ze_kernel_timestamp_data_t { kernelStart: ticks(start), kernelEnd: ticks(end) };
    ze_kernel_timestamp_result_t { global: data, context: data }
}

pub(crate) fn zeEventCounterBasedCreate(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_event_counter_based_desc_t>,
    out: Out<ze_event_handle_t>,
) -> Outcome {
    let desc = desc.descriptor(call)?;
    create_counter_based(call, context, device, &desc, out)
}

/// Intel's descriptor has the core one's layout and flags, under another `stype`.
pub(crate) fn zexCounterBasedEventCreate2(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_event_counter_based_desc_t>,
    out: Out<ze_event_handle_t>,
) -> Outcome {
    let desc = desc.optional().unwrap_or_default();
    create_counter_based(call, context, device, &desc, out)
}

fn create_counter_based(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: &ze_event_counter_based_desc_t,
    out: Out<ze_event_handle_t>,
) -> Outcome {
    const TIMESTAMPS: u32 =
        ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP;
    call.require(Capability::CounterBasedEvents)?;
    let context = call.context(context)?;
    call.device_in(context, device)?;
    let out = out.required(call)?;
    call.check_range("flags", desc.flags, 0b111_1111)?;
    let (chain, external) = (Chain::of(desc.pNext), "events with external storage");
    chain.refuse::<ze_event_counter_based_external_sync_allocation_desc_t>(call, external)?;
    chain.refuse::<ze_event_counter_based_external_aggregate_storage_desc_t>(call, external)?;
    let event = Event {
        signal: OnceCell::new(),
        slot: None,
        scopes: call.scopes(desc.signal, desc.wait)?,
        has_timestamps: desc.flags & TIMESTAMPS != 0,
        counter_based: Some(desc.flags),
    };
    out.set(call.create(context, event)?.handle());
    Ok(())
}

pub(crate) fn zeEventHostSignal(call: &mut Call, event: ze_event_handle_t) -> Outcome {
    call.ordinary_event(event).map(|flag| call.signal_from_host(&flag))
}

pub(crate) fn zeEventHostReset(call: &mut Call, event: ze_event_handle_t) -> Outcome {
    call.ordinary_event(event).map(|flag| call.reset_from_host(&flag))
}

pub(crate) fn zeEventHostSynchronize(
    call: &mut Call,
    event: ze_event_handle_t,
    timeout: u64,
) -> Outcome {
    let event = call.find::<Event>(event)?;
    call.wait_on(event.id, &Goal::of(&call.event_flag(event)), timeout)
}

pub(crate) fn zeEventQueryStatus(call: &mut Call, event: ze_event_handle_t) -> Outcome {
    zeEventHostSynchronize(call, event, 0)
}

pub(crate) fn zeEventQueryKernelTimestamp(
    call: &mut Call,
    event: ze_event_handle_t,
    out: Out<ze_kernel_timestamp_result_t>,
) -> Outcome {
    let (event, out) = (call.find::<Event>(event)?, out.required(call)?);
    call.check_timestamps(event);
    let flag = call.event_flag(event);
    call.wait(&Goal::of(&flag), 0)?;
    out.set(timestamps(call.spec(), flag.signal.times()));
    Ok(())
}
