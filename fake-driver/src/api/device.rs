//! What a device says of itself.

use ze_validate::layer::{Feature, objects};

use super::prelude::*;
use crate::topology::Topology;

pub(crate) fn zeDeviceGetProperties(
    call: &mut Call,
    device: DeviceIndex,
    out: Out<ze_device_properties_t>,
) -> Outcome {
    let spec = call.driver.spec();
    let mut properties =
        spec.device(device, Topology::of(&call.driver.settings).parent(device).is_some());
    // The later `stype` asks for the timer's frequency in place of its period.
    if out.input().required(call)?.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 {
        properties.timerResolution = 1_000_000_000 / Spec::TIMER_RESOLUTION;
    }
    let chain = describe(call, out, properties)?;
    if call.driver.is_old_driver() {
        return Ok(());
    }
    chain.update(|ip: &mut ze_device_ip_version_ext_t| ip.ipVersion = spec.ip_version);
    chain.update(|count: &mut ze_eu_count_ext_t| count.numTotalEUs = spec.eu_count());
    chain.update(|memory: &mut ze_device_usablemem_size_ext_properties_t| {
        memory.currUsableMemSize = call.driver.memory.budget().left(device.root);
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
    _: DeviceIndex,
    out: Out<ze_device_compute_properties_t>,
) -> Outcome {
    describe(call, out, call.driver.spec().compute()).map(drop)
}

pub(crate) fn zeDeviceGetModuleProperties(
    call: &mut Call,
    _: DeviceIndex,
    out: Out<ze_device_module_properties_t>,
) -> Outcome {
    let chain = describe(call, out, call.driver.spec().module())?;
    chain.describe(call.driver.spec().float_atomics());
    chain.update(|hints: &mut ze_scheduling_hint_exp_properties_t| {
        hints.schedulingHintFlags = 0b111;
    });
    chain.describe(ze_device_raytracing_ext_properties_t::default());
    Ok(())
}

pub(crate) fn zeDeviceGetMemoryAccessProperties(
    call: &mut Call,
    _: DeviceIndex,
    out: Out<ze_device_memory_access_properties_t>,
) -> Outcome {
    describe(call, out, call.driver.spec().memory_access()).map(drop)
}

pub(crate) fn zeDeviceGetImageProperties(
    call: &mut Call,
    _: DeviceIndex,
    out: Out<ze_device_image_properties_t>,
) -> Outcome {
    describe(call, out, call.driver.spec().images()).map(drop)
}

/// No memory can be exchanged with other APIs.
pub(crate) fn zeDeviceGetExternalMemoryProperties(
    call: &mut Call,
    _: DeviceIndex,
    out: Out<ze_device_external_memory_properties_t>,
) -> Outcome {
    describe(call, out, Default::default()).map(drop)
}

pub(crate) fn zeDevicePciGetPropertiesExt(
    call: &mut Call,
    device: DeviceIndex,
    out: Out<ze_pci_ext_properties_t>,
) -> Outcome {
    describe(call, out, Spec::pci(device)).map(drop)
}

pub(crate) fn zeDeviceGetCommandQueueGroupProperties(
    call: &mut Call,
    _: DeviceIndex,
    count: Out<u32>,
    out: Out<ze_command_queue_group_properties_t>,
) -> Outcome {
    let groups = Vec::from_iter(call.driver.spec().queue_groups());
    describe_each(call, (count, out), &groups, drop)
}

pub(crate) fn zeDeviceGetMemoryProperties(
    call: &mut Call,
    _: DeviceIndex,
    count: Out<u32>,
    out: Out<ze_device_memory_properties_t>,
) -> Outcome {
    let (module, extension) = Spec::memory_module(call.driver.memory.budget().size());
    describe_each(call, (count, out), &[module], |chain| chain.describe(extension))
}

pub(crate) fn zeDeviceGetCacheProperties(
    call: &mut Call,
    _: DeviceIndex,
    count: Out<u32>,
    out: Out<ze_device_cache_properties_t>,
) -> Outcome {
    let (cache, line) = Spec::cache();
    describe_each(call, (count, out), &[cache], |chain| chain.describe(line))
}

pub(crate) fn zeDeviceGetVectorWidthPropertiesExt(
    call: &mut Call,
    _: DeviceIndex,
    count: Out<u32>,
    out: Out<ze_device_vector_width_properties_ext_t>,
) -> Outcome {
    let widths = call.driver.spec().vector_widths();
    describe_each(call, (count, out), &[widths], drop)
}

pub(crate) fn zeDeviceGetP2PProperties(
    call: &mut Call,
    _: DeviceIndex,
    _: DeviceIndex,
    out: Out<ze_device_p2p_properties_t>,
) -> Outcome {
    let flags = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS;
    describe(call, out, ze_device_p2p_properties_t { flags, ..Default::default() }).map(drop)
}

pub(crate) fn zeDeviceCanAccessPeer(
    call: &mut Call,
    _: DeviceIndex,
    _: DeviceIndex,
    out: Out<ze_bool_t>,
) -> Outcome {
    out.answer(call, true.into())
}

/// A lost device fails it before it gets here.
pub(crate) fn zeDeviceGetStatus(_: &mut Call, _: DeviceIndex) -> Outcome {
    Ok(())
}

pub(crate) fn zeContextGetStatus(_: &mut Call, _: ze_context_handle_t) -> Outcome {
    Ok(())
}

pub(crate) fn zeDeviceGetCounterBasedEventMaxValue(
    call: &mut Call,
    _: DeviceIndex,
    out: Out<u64>,
) -> Outcome {
    objects::require(call, Feature::CounterBasedEvents)?;
    out.answer(call, u64::MAX)
}

/// The devices are not joined by a fabric.
pub(crate) fn zeFabricVertexGetExp(
    call: &mut Call,
    _: ze_driver_handle_t,
    count: Out<u32>,
    _vertices: Address,
) -> Outcome {
    count.answer(call, 0)
}
