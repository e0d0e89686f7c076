//! Reads back what queues, lists, pools and events were created with.

use ze_validate::layer::handlers::immediate_list;
use ze_validate::tracker::{Event, Kernel, List, Module, Pool, Queue};

use super::prelude::*;

/// Defines functions that answer with one value of a live object.
macro_rules! getters {
    ($handle:ty => $kind:ty; $($name:ident -> $value:ty = |$call:pat_param, $it:pat_param| $answer:expr;)*) => {$(
        pub(crate) fn $name(call: &mut Call, handle: $handle, out: Out<$value>) -> Outcome {
            let ($call, $it) = (&*call, tracked::<$kind>(call, handle)?);
            let answer = $answer;
            out.answer(call, answer)
        }
    )*};
}

getters! { ze_command_queue_handle_t => Queue;
    zeCommandQueueGetOrdinal -> u32 = |_, queue| queue.placement.ordinal;
    zeCommandQueueGetIndex -> u32 = |_, queue| queue.options.index;
    zeCommandQueueGetFlags -> u32 = |_, queue| queue.options.flags;
    zeCommandQueueGetMode -> ze_command_queue_mode_t = |_, queue| queue.options.mode;
    zeCommandQueueGetPriority -> ze_command_queue_priority_t = |_, queue| queue.options.priority;
}

getters! { ze_command_list_handle_t => List;
    zeCommandListGetOrdinal -> u32 = |_, list| list.placement.ordinal;
    zeCommandListGetFlags -> u32 = |_, list| list.flags;
    zeCommandListIsImmediate -> ze_bool_t = |_, list| list.immediate.is_some().into();
    zeCommandListIsMutableExp -> ze_bool_t = |_, list| list.mutable.is_some().into();
    zeCommandListGetDeviceHandle -> ze_device_handle_t =
        |_, list| Handle::from_addr(list.placement.device.handle);
    zeCommandListGetContextHandle -> ze_context_handle_t =
        |call, list| call.driver.handles.object(list.placement.context);
}

getters! { ze_event_pool_handle_t => Pool;
    zeEventPoolGetFlags -> u32 = |_, pool| pool.flags;
}

getters! { ze_event_handle_t => Event;
    zeEventGetSignalScope -> u32 = |_, event| event.scopes.0;
    zeEventGetWaitScope -> u32 = |_, event| event.scopes.1;
    zeEventGetCounterBasedFlags -> u32 = |_, event| event.counter_based.unwrap_or(0);
    zeEventGetEventPool -> ze_event_pool_handle_t =
        |call, event| event.slot.map_or(Handle::NULL, |(pool, _)| call.driver.handles.object(pool));
}

getters! { ze_module_handle_t => Module;
    zeModuleGetDeviceHandleExt -> ze_device_handle_t =
        |_, module| Handle::from_addr(module.device.handle);
}

getters! { ze_kernel_handle_t => Kernel;
    zeKernelGetIndirectAccess -> u32 = |_, kernel| kernel.indirect;
}

/// The same for the queue descriptor of an immediate list.
macro_rules! immediate_getters {
    ($($name:ident -> $value:ty = $field:ident;)*) => {$(
        pub(crate) fn $name(call: &mut Call, list: ze_command_list_handle_t, out: Out<$value>) -> Outcome {
            let (_, options) = immediate_list(call, list)?;
            out.answer(call, options.$field)
        }
    )*};
}

immediate_getters! {
    zeCommandListImmediateGetIndex -> u32 = index;
    zeCommandListImmediateGetFlags -> u32 = flags;
    zeCommandListImmediateGetMode -> ze_command_queue_mode_t = mode;
    zeCommandListImmediateGetPriority -> ze_command_queue_priority_t = priority;
}

pub(crate) fn zeEventPoolGetContextHandle(
    call: &mut Call,
    pool: ze_event_pool_handle_t,
    out: Out<ze_context_handle_t>,
) -> Outcome {
    let context =
        call.tracker.objects.get(id_of(pool)?).and_then(|pool| pool.context).ok_or(GONE)?;
    out.answer(call, call.driver.handles.object(context))
}

pub(crate) fn zeKernelGetModuleHandleExt(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    out: Out<ze_module_handle_t>,
) -> Outcome {
    let module = call.tracker.objects.get(id_of(kernel)?).and_then(|it| it.parent).ok_or(GONE)?;
    out.answer(call, call.driver.handles.object(module))
}
