//! What a device says of itself.

use ze_validate::layer::{Feature, require};

use super::prelude::*;
use crate::settings::Capability;
use crate::topology::Topology;
use crate::vendor_types::*;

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
    let flags_if = |capability, flags| if call.driver.settings.has(capability) { flags } else { 0 };
    chain.update(|lists: &mut ze_mutable_command_list_exp_properties_t| {
        lists.mutableCommandListFlags = 0;
        // All that comes before the arguments of graphs.
        let parts = ZE_MUTABLE_COMMAND_EXP_FLAG_GRAPH_ARGUMENTS - 1;
        lists.mutableCommandFlags = flags_if(Capability::MutableLists, parts);
    });
    let graphs = flags_if(Capability::Graphs, ZE_RECORD_REPLAY_GRAPH_EXT_FLAG_IMMUTABLE_GRAPH);
    chain.update(|it: &mut ze_record_replay_graph_ext_properties_t| it.graphFlags = graphs);
    chain.update(|it: &mut ze_record_replay_graph_exp_properties_t| it.graphFlags = graphs);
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
    // No instruction for a dot product is offered.
    chain.describe(ze_intel_device_module_dp_exp_properties_t::default());
    Ok(())
}

pub(crate) fn zeDeviceGetMemoryAccessProperties(
    call: &mut Call,
    _: DeviceIndex,
    out: Out<ze_device_memory_access_properties_t>,
) -> Outcome {
    describe(call, out, memory_access(call)).map(drop)
}

pub(super) fn memory_access(call: &Call) -> ze_device_memory_access_properties_t {
    let mut properties = call.driver.spec().memory_access();
    if call.driver.settings.has(Capability::SharedSystemMemory) {
        properties.sharedSystemAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW
            | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC
            | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT
            | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC;
    }
    properties
}

pub(crate) fn zeDeviceGetImageProperties(
    call: &mut Call,
    _: DeviceIndex,
    out: Out<ze_device_image_properties_t>,
) -> Outcome {
    describe(call, out, call.driver.spec().images()).map(drop)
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
    describe_each(call, (count, out), &groups, |chain| {
        // The units are then 0 too, which says that they are unknown.
        chain.describe(ze_copy_bandwidth_exp_properties_t::default());
    })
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
    describe_each(call, (count, out), &[cache], |chain| {
        chain.describe(line);
        chain.describe(ze_cache_reservation_ext_desc_t::default());
    })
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

/// The parts of one root device always reach each other.
fn reaches(call: &Call, device: DeviceIndex, peer: DeviceIndex) -> bool {
    device.root == peer.root || call.driver.settings.has(Capability::PeerAccess)
}

pub(crate) fn zeDeviceGetP2PProperties(
    call: &mut Call,
    device: DeviceIndex,
    peer: DeviceIndex,
    out: Out<ze_device_p2p_properties_t>,
) -> Outcome {
    let all = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS;
    let flags = if reaches(call, device, peer) { all } else { 0 };
    let chain = describe(call, out, ze_device_p2p_properties_t { flags, ..Default::default() })?;
    chain.describe(ze_device_p2p_bandwidth_exp_properties_t::default());
    Ok(())
}

pub(crate) fn zeDeviceCanAccessPeer(
    call: &mut Call,
    device: DeviceIndex,
    peer: DeviceIndex,
    out: Out<ze_bool_t>,
) -> Outcome {
    out.answer(call, reaches(call, device, peer).into())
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
    require(call, Feature::CounterBasedEvents)?;
    out.answer(call, u64::MAX)
}
