//! Reads back what queues, lists, pools and events were created with.

use super::prelude::*;
use super::{Event, List, Pool, Queue};

/// Defines handlers that answer with one value of a live object.
macro_rules! getters {
    ($handle:ty => $kind:ty; $($name:ident -> $value:ty = |$state:pat_param, $key:ident| $answer:expr;)*) => {$(
        pub(crate) fn $name(call: &mut Call, handle: $handle, out: Out<$value>) -> Outcome {
            let $key = call.find::<$kind>(handle)?;
            let $state = &mut **call;
            let answer = $answer;
            out.answer(call, answer)
        }
    )*};
}

getters! { ze_command_queue_handle_t => Queue;
    zeCommandQueueGetOrdinal -> u32 = |state, queue| state[queue].engine.ordinal;
    zeCommandQueueGetIndex -> u32 = |state, queue| state[queue].options.index;
    zeCommandQueueGetFlags -> u32 = |state, queue| state[queue].options.flags;
    zeCommandQueueGetMode -> ze_command_queue_mode_t =
        |state, queue| state[queue].options.mode;
    zeCommandQueueGetPriority -> ze_command_queue_priority_t =
        |state, queue| state[queue].options.priority;
}

getters! { ze_command_list_handle_t => List;
    zeCommandListGetOrdinal -> u32 = |state, list| state[list].engine.ordinal;
    zeCommandListGetFlags -> u32 = |state, list| state[list].flags;
    zeCommandListIsMutableExp -> ze_bool_t = |_, _list| false.into();
    zeCommandListGetDeviceHandle -> ze_device_handle_t =
        |state, list| state.device_handle(state[list].engine.device);
    zeCommandListGetContextHandle -> ze_context_handle_t =
        |state, list| state[list].engine.context.handle();
    zeCommandListImmediateGetIndex -> u32 =
        |state, list| state.immediate_list(list.handle())?.1.index;
    zeCommandListImmediateGetFlags -> u32 =
        |state, list| state.immediate_list(list.handle())?.1.flags;
    zeCommandListImmediateGetMode -> ze_command_queue_mode_t =
        |state, list| state.immediate_list(list.handle())?.1.mode;
    zeCommandListImmediateGetPriority -> ze_command_queue_priority_t =
        |state, list| state.immediate_list(list.handle())?.1.priority;
}

getters! { ze_event_pool_handle_t => Pool;
    zeEventPoolGetFlags -> u32 = |state, pool| state[pool].flags;
    zeEventPoolGetContextHandle -> ze_context_handle_t =
        |state, pool| state.object(pool).context.map_or(Handle::NULL, Id::handle);
}

getters! { ze_event_handle_t => Event;
    zeEventGetSignalScope -> u32 = |state, event| state[event].scopes.0;
    zeEventGetWaitScope -> u32 = |state, event| state[event].scopes.1;
    zeEventGetCounterBasedFlags -> u32 =
        |state, event| state[event].counter_based.unwrap_or(0);
    zeEventGetEventPool -> ze_event_pool_handle_t =
        |state, event| state[event].slot.map_or(Handle::NULL, |(pool, _)| pool.handle());
}

/// Capture cannot be begun, so it is never on.
pub(crate) fn zeCommandListIsGraphCaptureEnabledExt(
    call: &mut Call,
    list: ze_command_list_handle_t,
) -> Outcome {
    call.find::<List>(list)?;
    Err(ZE_RESULT_QUERY_FALSE)
}
