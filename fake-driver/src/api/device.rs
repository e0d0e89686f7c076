//! What a device says of itself.

use super::prelude::*;
use crate::objects::Topology;
use crate::profile::Spec;

impl State {
    /// The bytes of a device's memory that are not taken.
    pub(super) fn free_memory(&self, device: Device) -> u64 {
        self.memory_budget().saturating_sub(self.space.charged(device.root))
    }
}

/// Answers with properties that the profile alone decides.
fn from_spec<T: Structure>(
    call: &mut Call,
    device: ze_device_handle_t,
    out: Out<T>,
    properties: fn(&Spec) -> T,
) -> Outcome<Chain> {
    call.device(device)?;
    let properties = properties(call.spec());
    out.describe(call, properties)
}

pub(crate) fn zeDeviceGetProperties(
    call: &mut Call,
    device: ze_device_handle_t,
    out: Out<ze_device_properties_t>,
) -> Outcome {
    let (device, spec) = (call.device(device)?, call.spec());
    let mut properties = spec.device(device, Topology::of(&call.settings).parent(device).is_some());
    // The later `stype` asks for the timer's frequency in place of its period.
    if out.input().required(call)?.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 {
        properties.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
        properties.timerResolution = 1_000_000_000 / Spec::TIMER_RESOLUTION;
    }
    let chain = out.describe(call, properties)?;
    if call.is_old_driver() {
        return Ok(());
    }
    chain.update(|ip: &mut ze_device_ip_version_ext_t| ip.ipVersion = spec.ip_version);
    chain.update(|count: &mut ze_eu_count_ext_t| count.numTotalEUs = spec.eu_count());
    chain.update(|memory: &mut ze_device_usablemem_size_ext_properties_t| {
        memory.currUsableMemSize = call.free_memory(device);
    });
    chain.update(|queries: &mut ze_event_query_kernel_timestamps_ext_properties_t| {
        queries.flags = ZE_EVENT_QUERY_KERNEL_TIMESTAMPS_EXT_FLAG_KERNEL
            | ZE_EVENT_QUERY_KERNEL_TIMESTAMPS_EXT_FLAG_SYNCHRONIZED;
    });
    chain.update(|pages: &mut ze_device_readonly_memory_ext_properties_t| {
        pages.readonlyCapability = ZE_DEVICE_READONLY_MEMORY_CAPABILITY_ENFORCED;
    });
    // Counter-based events have no external storage here, and are not shared.
    chain.describe(ze_device_event_properties_t::default());
    Ok(())
}

pub(crate) fn zeDeviceGetComputeProperties(
    call: &mut Call,
    device: ze_device_handle_t,
    out: Out<ze_device_compute_properties_t>,
) -> Outcome {
    from_spec(call, device, out, Spec::compute).map(drop)
}

pub(crate) fn zeDeviceGetModuleProperties(
    call: &mut Call,
    device: ze_device_handle_t,
    out: Out<ze_device_module_properties_t>,
) -> Outcome {
    let chain = from_spec(call, device, out, Spec::module)?;
    chain.describe(call.spec().float_atomics());
    chain.update(|hints: &mut ze_scheduling_hint_exp_properties_t| {
        hints.schedulingHintFlags = 0b111;
    });
    chain.describe(ze_device_raytracing_ext_properties_t::default());
    Ok(())
}

pub(crate) fn zeDeviceGetMemoryAccessProperties(
    call: &mut Call,
    device: ze_device_handle_t,
    out: Out<ze_device_memory_access_properties_t>,
) -> Outcome {
    from_spec(call, device, out, Spec::memory_access).map(drop)
}

pub(crate) fn zeDeviceGetImageProperties(
    call: &mut Call,
    device: ze_device_handle_t,
    out: Out<ze_device_image_properties_t>,
) -> Outcome {
    from_spec(call, device, out, Spec::images).map(drop)
}

/// No memory can be exchanged with other APIs.
pub(crate) fn zeDeviceGetExternalMemoryProperties(
    call: &mut Call,
    device: ze_device_handle_t,
    out: Out<ze_device_external_memory_properties_t>,
) -> Outcome {
    from_spec(call, device, out, |_| Default::default()).map(drop)
}

pub(crate) fn zeDevicePciGetPropertiesExt(
    call: &mut Call,
    device: ze_device_handle_t,
    out: Out<ze_pci_ext_properties_t>,
) -> Outcome {
    let device = call.device(device)?;
    out.describe(call, Spec::pci(device)).map(drop)
}

pub(crate) fn zeDeviceGetCommandQueueGroupProperties(
    call: &mut Call,
    device: ze_device_handle_t,
    count: Out<u32>,
    out: Out<ze_command_queue_group_properties_t>,
) -> Outcome {
    call.device(device)?;
    let groups = Vec::from_iter(call.spec().queue_groups());
    out.describe_each(call, count, &groups, drop)
}

pub(crate) fn zeDeviceGetMemoryProperties(
    call: &mut Call,
    device: ze_device_handle_t,
    count: Out<u32>,
    out: Out<ze_device_memory_properties_t>,
) -> Outcome {
    call.device(device)?;
    let (module, extension) = Spec::memory_module(call.memory_budget());
    out.describe_each(call, count, &[module], |chain| chain.describe(extension))
}

pub(crate) fn zeDeviceGetCacheProperties(
    call: &mut Call,
    device: ze_device_handle_t,
    count: Out<u32>,
    out: Out<ze_device_cache_properties_t>,
) -> Outcome {
    call.device(device)?;
    let (cache, line) = Spec::cache();
    out.describe_each(call, count, &[cache], |chain| chain.describe(line))
}

pub(crate) fn zeDeviceGetVectorWidthPropertiesExt(
    call: &mut Call,
    device: ze_device_handle_t,
    count: Out<u32>,
    out: Out<ze_device_vector_width_properties_ext_t>,
) -> Outcome {
    call.device(device)?;
    let widths = call.spec().vector_widths();
    out.describe_each(call, count, &[widths], drop)
}

pub(crate) fn zeDeviceGetP2PProperties(
    call: &mut Call,
    device: ze_device_handle_t,
    peer: ze_device_handle_t,
    out: Out<ze_device_p2p_properties_t>,
) -> Outcome {
    call.device(peer)?;
    let flags = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS;
    call.device(device)?;
    out.describe(call, ze_device_p2p_properties_t { flags, ..Default::default() }).map(drop)
}

pub(crate) fn zeDeviceCanAccessPeer(
    call: &mut Call,
    device: ze_device_handle_t,
    peer: ze_device_handle_t,
    out: Out<ze_bool_t>,
) -> Outcome {
    call.device(device)?;
    call.device(peer)?;
    out.answer(call, true.into())
}

/// A lost device fails it before it gets here.
pub(crate) fn zeDeviceGetStatus(call: &mut Call, device: ze_device_handle_t) -> Outcome {
    call.device(device).map(drop)
}

pub(crate) fn zeDeviceGetCounterBasedEventMaxValue(
    call: &mut Call,
    device: ze_device_handle_t,
    out: Out<u64>,
) -> Outcome {
    call.require(Capability::CounterBasedEvents)?;
    call.device(device)?;
    out.answer(call, u64::MAX)
}

/// The devices are not joined by a fabric.
pub(crate) fn zeFabricVertexGetExp(
    call: &mut Call,
    driver: ze_driver_handle_t,
    count: Out<u32>,
    _vertices: Address,
) -> Outcome {
    call.driver(driver)?;
    count.answer(call, 0)
}
