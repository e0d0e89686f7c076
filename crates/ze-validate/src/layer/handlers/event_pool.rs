//! Event pools, and the events in their slots.

use std::cell::OnceCell;

use super::prelude::*;
use crate::tracker::{Event, Pool, Visibility};

const TIMESTAMPS: u32 =
    ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;

pub fn zeEventPoolCreate(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    desc: In<ze_event_pool_desc_t>,
    device_count: u32,
    devices: In<ze_device_handle_t>,
    out: Out<ze_event_pool_handle_t>,
) -> Outcome {
    let context = handles::context(call, context)?;
    let (ze_event_pool_desc_t { flags, count, pNext, .. }, out) =
        (descriptor(call, desc)?, out.required(call)?);
    check_range(call, "flags", flags, 0b1111)?;
    ensure(call, count > 0, ZE_RESULT_ERROR_INVALID_SIZE, || "the pool has no slots")?;
    if count == 0 {
        // Intel's driver aborts on some GPUs.
        call.contain();
    }
    let devices = handles::visibility(call, device_count, devices)?;
    // To a driver without them this is an unknown structure.
    let extension = Chain::of(pNext).find::<ze_event_pool_counter_based_exp_desc_t>();
    let counter_based = extension.filter(|_| call.driver.has(Feature::CounterBasedEvents));
    let counter_based = counter_based.map(|extension| extension.flags);
    let pool =
        Pool { flags, count, counter_based, devices, is_opened: false, slots: Default::default() };
    objects::create(call, out, Some(context), pool).map(drop)
}

/// Ends a pool of this process, or with `is_close` one that was opened from an IPC handle.
fn end_pool<D: Driver>(
    call: &mut Call<D>,
    handle: ze_event_pool_handle_t,
    is_close: bool,
) -> Outcome {
    let id = handles::identify(call, handle.addr(), ObjectKind::EventPool)?;
    if let Some(pool) = call.tracker.objects.key(id) {
        call.judge(Step::EndPool { pool, is_close })?;
    }
    objects::destroy::<Pool, D>(call, handle).map(drop)
}

pub fn zeEventPoolDestroy(call: &mut Call<impl Driver>, pool: ze_event_pool_handle_t) -> Outcome {
    end_pool(call, pool, false)
}

pub fn zeEventPoolCloseIpcHandle(
    call: &mut Call<impl Driver>,
    pool: ze_event_pool_handle_t,
) -> Outcome {
    end_pool(call, pool, true)
}

/// Passes on a call that shares events with another process, whose signals only a simulator relays.
fn share<D: Driver>(call: &mut Call<D>) -> Outcome {
    call.forward()?;
    if !D::REPORTS_RUNS {
        losses::lose_track(call, "events are shared with another process");
    }
    Ok(())
}

pub fn zeEventPoolGetIpcHandle<D: Driver>(
    call: &mut Call<D>,
    pool: ze_event_pool_handle_t,
    out: Out<ze_ipc_event_pool_handle_t>,
) -> Outcome {
    let (pool, _) = (handles::find::<Pool, D>(call, pool)?, out.required(call)?);
    let Pool { flags, counter_based, .. } = call.tracker.objects[pool];
    if flags & ZE_EVENT_POOL_FLAG_IPC == 0 || counter_based.is_some() {
        let problem = "the pool lacks ZE_EVENT_POOL_FLAG_IPC, or is counter-based";
        return Err(reject(call, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, problem));
    }
    share(call)
}

pub fn zeEventPoolOpenIpcHandle(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    _handle: ze_ipc_event_pool_handle_t,
    out: Out<ze_event_pool_handle_t>,
) -> Outcome {
    let (context, out) = (handles::context(call, context)?, out.required(call)?);
    objects::check_cap(call, ObjectKind::EventPool)?;
    share(call)?;
    let id = call.tracker.objects.next_id(ObjectKind::EventPool);
    let (flags, count) = call.driver.opened_pool(id).unwrap_or((TIMESTAMPS, u32::MAX));
    let (devices, slots) = (Visibility::default(), Default::default());
    let pool = Pool { flags, count, counter_based: None, devices, is_opened: true, slots };
    objects::adopt(call, out, Some(context), pool);
    Ok(())
}

#[inline]
pub(super) fn scopes(call: &mut Call<impl Driver>, signal: u32, wait: u32) -> Outcome<(u32, u32)> {
    check_range(call, "signal", signal, 0b111)?;
    check_range(call, "wait", wait, 0b111)?;
    Ok((signal, wait))
}

pub fn zeEventCreate<D: Driver>(
    call: &mut Call<D>,
    pool: ze_event_pool_handle_t,
    desc: In<ze_event_desc_t>,
    out: Out<ze_event_handle_t>,
) -> Outcome {
    let pool = handles::find::<Pool, D>(call, pool)?;
    let (ze_event_desc_t { index, signal, wait, .. }, out) =
        (descriptor(call, desc)?, out.required(call)?);
    let scopes = scopes(call, signal, wait)?;
    let Pool { flags, count, counter_based, .. } = call.tracker.objects[pool];
    if index >= count {
        let problem = format!("the index is {index}, in a pool of {count}");
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    call.judge(Step::CreateEvent { pool, index })?;
    let tracker = &call.tracker;
    let holder = tracker.objects[pool].holder(index).and_then(|id| tracker.objects.key(id));
    let state =
        holder.map_or_else(OnceCell::new, |holder| tracker.event_signal(holder).state.into());
    let has_timestamps = flags & TIMESTAMPS != 0;
    let event =
        Event { state, slot: Some((pool.id, index)), scopes, has_timestamps, counter_based };
    let event = objects::create(call, out, Some(pool.id), event)?;
    if let Some(pool) = call.tracker.objects.body_mut::<Pool>(pool.id) {
        pool.slots.entry(index).or_default().push(event.id);
    }
    Ok(())
}

pub fn zeEventDestroy<D: Driver>(call: &mut Call<D>, event: ze_event_handle_t) -> Outcome {
    let id = objects::judge_destroy::<Event, D>(call, event)?.id;
    call.forward()?;
    if let Some((pool, index)) =
        objects::remove(call, id)?.body::<Event>().and_then(|event| event.slot)
        && let Some(pool) = call.tracker.objects.body_mut::<Pool>(pool)
        && let Some(slot) = pool.slots.get_mut(&index)
    {
        slot.retain(|holder| *holder != id);
    }
    Ok(())
}
