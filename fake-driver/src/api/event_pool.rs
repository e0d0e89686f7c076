//! Event pools, and the events in their slots.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::prelude::*;
use super::{Event, Visibility};

pub(crate) struct Pool {
    pub flags: u32,
    pub count: u32,
    /// The `ze_event_counter_based_flags_t` of its events, if they are counter-based.
    pub counter_based: Option<u32>,
    pub devices: Visibility,
    /// The live events by index. There are more than one only after a finding.
    pub slots: FxHashMap<u32, SmallVec<[Key<Event>; 1]>>,
}

impl Tracked for Pool {
    const KIND: ObjectKind = ObjectKind::EventPool;
}

const TIMESTAMPS: u32 =
    ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;

pub(crate) fn zeEventPoolCreate(
    call: &mut Call,
    context: ze_context_handle_t,
    desc: In<ze_event_pool_desc_t>,
    device_count: u32,
    devices: In<ze_device_handle_t>,
    out: Out<ze_event_pool_handle_t>,
) -> Outcome {
    let context = call.context(context)?;
    let (ze_event_pool_desc_t { flags, count, pNext, .. }, out) =
        (desc.descriptor(call)?, out.required(call)?);
    call.check_range("flags", flags, 0b1111)?;
    if count == 0 {
        call.dubious(ZE_RESULT_ERROR_INVALID_SIZE, "the pool has no slots")?;
    }
    let devices = Visibility::read(call, device_count, devices)?;
    // To a driver without them this is an unknown structure.
    let extension = Chain::of(pNext).find::<ze_event_pool_counter_based_exp_desc_t>();
    let counter_based = extension.filter(|_| call.settings.has(Capability::CounterBasedEvents));
    let counter_based = counter_based.map(|extension| extension.flags);
    let pool = Pool { flags, count, counter_based, devices, slots: FxHashMap::default() };
    out.set(call.create(context, pool)?.handle());
    Ok(())
}

pub(crate) fn zeEventPoolDestroy(call: &mut Call, pool: ze_event_pool_handle_t) -> Outcome {
    call.end_pool(pool, false)
}

impl State {
    /// Destroys a pool of this process, or with `is_close` one that was opened from an IPC handle.
    pub(super) fn end_pool(&mut self, handle: ze_event_pool_handle_t, is_close: bool) -> Outcome {
        let id = self.find_to_destroy::<Pool>(handle)?.id;
        if self.bridge.get(id).is_some_and(|shared| shared.is_opened) != is_close {
            let right = if is_close { "zeEventPoolDestroy" } else { "zeEventPoolCloseIpcHandle" };
            let draft = self.misuse(Rule::InvalidArgument, format!("this pool takes {right}"));
            self.report(self.with_life(draft, id));
        }
        self.destroy::<Pool>(handle)?;
        self.bridge.remove(id);
        Ok(())
    }
}

pub(crate) fn zeEventCreate(
    call: &mut Call,
    pool: ze_event_pool_handle_t,
    desc: In<ze_event_desc_t>,
    out: Out<ze_event_handle_t>,
) -> Outcome {
    let pool = call.find::<Pool>(pool)?;
    let (ze_event_desc_t { index, signal, wait, .. }, out) =
        (desc.descriptor(call)?, out.required(call)?);
    let scopes = call.scopes(signal, wait)?;
    let &Pool { flags, count, counter_based, ref slots, .. } = &call[pool];
    let holder = slots.get(&index).and_then(|events| events.first().copied());
    if index >= count {
        let problem = format!("the index is {index}, in a pool of {count}");
        return Err(call.invalid(ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    let signal = match holder {
        Some(holder) => {
            let draft = call.misuse(Rule::EventSlotInUse, "a live event already has this index");
            let draft = call.with_life(draft, holder.id).object(pool.id);
            let note =
                format!("{} has index {index} of {}; the two share one state", holder.id, pool.id);
            call.report(draft.note(note).help("destroy that event first, or take a free index"));
            call.event_flag(holder).signal.into()
        }
        None => OnceCell::new(),
    };
    let has_timestamps = flags & TIMESTAMPS != 0;
    let event =
        Event { signal, slot: Some((pool.id, index)), scopes, has_timestamps, counter_based };
    let event = call.create(pool, event)?;
    call[pool].slots.entry(index).or_default().push(event);
    out.set(event.handle());
    Ok(())
}

pub(crate) fn zeEventDestroy(call: &mut Call, event: ze_event_handle_t) -> Outcome {
    let destroyed = call.destroy::<Event>(event)?;
    if let Some((pool, index)) = destroyed.body::<Event>().and_then(|event| event.slot)
        && let Some(pool) = call.objects.key::<Pool>(pool)
        && let Some(slot) = call[pool].slots.get_mut(&index)
    {
        slot.retain(|key| event != key.handle());
    }
    Ok(())
}
