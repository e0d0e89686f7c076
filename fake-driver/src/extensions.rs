//! The extensions that both Intel's driver and the fake have.

use crate::profile::DriverVersion::{self, V22_43, V26_27};
use crate::settings::{Capability, Settings};

pub(crate) struct Extension {
    pub name: &'static str,
    pub version: u32,
    /// Those that `zeDriverGetExtensionFunctionAddress` finds only if it is listed.
    functions: &'static [&'static str],
    since: DriverVersion,
    /// If there are any, the driver has to have one of them.
    capabilities: &'static [Capability],
}

impl Extension {
    const fn new(name: &'static str, since: DriverVersion) -> Self {
        Self { name, version: 0x1_0000, functions: &[], since, capabilities: &[] }
    }

    const fn with(self, functions: &'static [&'static str]) -> Self {
        Self { functions, ..self }
    }

    /// An extension that stands for capabilities, whatever the release.
    const fn offering(name: &'static str, capabilities: &'static [Capability]) -> Self {
        Self { capabilities, ..Self::new(name, V22_43) }
    }
}

const FREE_POLICIES: &[Capability] = &[Capability::BlockingFree, Capability::DeferredFree];
const GRAPHS: &[Capability] = &[Capability::Graphs];
const MUTABLE_LISTS: Extension =
    Extension::offering("ZE_experimental_mutable_command_list", &[Capability::MutableLists])
        .with(&["zeCommandListGetNextCommandIdExp", "zeCommandListGetNextCommandIdWithKernelsExp"]);
const COUNTERS: &[Capability] = &[Capability::CounterBasedEvents];

#[rustfmt::skip]
const ALL: &[Extension] = &[
    Extension::new("ZE_extension_float_atomics", V22_43),
    Extension::new("ZE_extension_device_memory_properties", V22_43),
    Extension::new("ZE_extension_memory_compression_hints", V22_43),
    Extension::new("ZE_extension_pci_properties", V22_43).with(&["zeDevicePciGetPropertiesExt"]),
    Extension::new("ZE_experimental_global_offset", V22_43).with(&["zeKernelSetGlobalOffsetExp"]),
    Extension::new("ZE_experimental_module_program", V22_43),
    Extension::new("ZE_experimental_power_saving_hint", V22_43),
    Extension::new("ZE_experimental_relaxed_allocation_limits", V22_43),
    Extension::new("ZE_experimental_scheduling_hints", V22_43).with(&["zeKernelSchedulingHintExp"]),
    Extension::new("ZE_extension_kernel_binary_exp", V26_27).with(&["zeKernelGetBinaryExp"]),
    Extension::new("ZE_extension_kernel_max_group_size_properties", V26_27),
    Extension::new("ZE_extension_linkage_inspection", V26_27).with(&["zeModuleInspectLinkageExt"]),
    Extension::new("ZE_extension_device_cache_line_size", V26_27),
    Extension::new("ZE_extension_device_ip_version", V26_27),
    Extension::new("ZE_extension_device_usablemem_size_properties", V26_27),
    Extension::new("ZE_extension_device_vector_sizes", V26_27)
        .with(&["zeDeviceGetVectorWidthPropertiesExt"]),
    Extension::new("ZE_extension_eu_count", V26_27),
    Extension::new("ZE_extension_event_query_kernel_timestamps", V26_27)
        .with(&["zeEventQueryKernelTimestampsExt"]),
    Extension::new("ZE_experimental_event_query_timestamps", V26_27)
        .with(&["zeEventQueryTimestampsExp"]),
    Extension::new("ZE_experimental_immediate_command_list_append", V26_27)
        .with(&["zeCommandListImmediateAppendCommandListsExp"]),
    Extension::new("ZE_extension_image_copy", V26_27).with(&[
        "zeCommandListAppendImageCopyToMemoryExt",
        "zeCommandListAppendImageCopyFromMemoryExt",
    ]),
    Extension::new("ZE_extension_image_view", V26_27).with(&["zeImageViewCreateExt"]),
    Extension::new("ZE_extension_image_query_alloc_properties", V26_27)
        .with(&["zeImageGetAllocPropertiesExt"]),
    Extension::new("ZE_experimental_image_memory_properties", V26_27)
        .with(&["zeImageGetMemoryPropertiesExp"]),
    Extension::new("ZE_intel_get_driver_version_string", V26_27)
        .with(&["zeIntelGetDriverVersionString"]),
    Extension::new("ZE_experimental_fabric", V26_27),
    Extension::new("ZEX_driver_import_host_pointer", V26_27),
    Extension::new("ZEX_extension_memory_free_callback", V26_27),
    Extension::new("ZEX_mem_ipc_handles", V26_27),
    Extension { version: 0x1_0001, ..MUTABLE_LISTS },
    Extension::offering("ZE_extension_record_replay_graph", GRAPHS).with(&["zeGraphCreateExt"]),
    Extension::offering("ZE_experimental_record_replay_graph", GRAPHS).with(&["zeGraphCreateExp"]),
    Extension::offering("ZE_extension_memory_free_policies", FREE_POLICIES).with(&["zeMemFreeExt"]),
    Extension::offering("ZE_experimental_event_pool_counter_based", COUNTERS),
    Extension::offering("ZEX_counter_based_event", COUNTERS).with(&["zexCounterBasedEventCreate2"]),
];

/// The extensions that a driver with these settings lists.
pub(crate) fn extensions(settings: &Settings) -> impl Iterator<Item = &'static Extension> {
    ALL.iter().filter(|Extension { since, capabilities, .. }| {
        *since <= settings.profile.spec().driver
            && (capabilities.is_empty() || capabilities.iter().any(|&it| settings.has(it)))
    })
}

/// Whether `function` comes with an extension that a driver with these settings does not list.
pub(crate) fn withholds(settings: &Settings, function: &str) -> bool {
    let has = |extension: &Extension| extension.functions.contains(&function);
    ALL.iter().any(has) && !extensions(settings).any(has)
}
