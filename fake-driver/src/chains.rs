//! Which structures of a `pNext` chain each function heeds.
//!
//! A driver passes over those that it does not know. So does the fake, but a program that sends one
//! of the specification's would then get another result than on a GPU, and is told so.

use level_zero_sys::*;
use ze_report::Rule;
use ze_validate::checker::Outcome;

use crate::simulator::Call;

type Stype = ze_structure_type_t;

/// The start of a function's name, with the structures that it acts on, fills in, or may take for
/// hints, since they change nothing that a program can see.
#[rustfmt::skip]
const HEEDED: &[(&str, &[Stype])] = &[
    ("zeDriverGetProperties", &[
        ze_driver_memory_free_ext_properties_t::STYPE,
        ze_driver_ddi_handles_ext_properties_t::STYPE,
    ]),
    ("zeDeviceGetProperties", &[
        ze_device_ip_version_ext_t::STYPE,
        ze_eu_count_ext_t::STYPE,
        ze_device_usablemem_size_ext_properties_t::STYPE,
        ze_event_query_kernel_timestamps_ext_properties_t::STYPE,
        ze_device_readonly_memory_ext_properties_t::STYPE,
        ze_device_event_properties_t::STYPE,
        ze_mutable_command_list_exp_properties_t::STYPE,
        ze_record_replay_graph_ext_properties_t::STYPE,
    ]),
    ("zeDeviceGetModuleProperties", &[
        ze_float_atomic_ext_properties_t::STYPE,
        ze_scheduling_hint_exp_properties_t::STYPE,
        ze_device_raytracing_ext_properties_t::STYPE,
    ]),
    ("zeDeviceGetMemoryProperties", &[ze_device_memory_ext_properties_t::STYPE]),
    ("zeDeviceGetCacheProperties", &[
        ze_device_cache_line_size_ext_t::STYPE,
        ze_cache_reservation_ext_desc_t::STYPE,
    ]),
    ("zeDeviceGetP2PProperties", &[ze_device_p2p_bandwidth_exp_properties_t::STYPE]),
    ("zeDeviceGetCommandQueueGroupProperties", &[ze_copy_bandwidth_exp_properties_t::STYPE]),
    ("zeContextCreate", &[ze_context_power_saving_hint_exp_desc_t::STYPE]),
    ("zeCommandListCreate", &[ze_mutable_command_list_exp_desc_t::STYPE]),
    ("zeCommandListUpdateMutableCommandsExp", &[
        ze_mutable_kernel_argument_exp_desc_t::STYPE,
        ze_mutable_group_count_exp_desc_t::STYPE,
        ze_mutable_group_size_exp_desc_t::STYPE,
        ze_mutable_global_offset_exp_desc_t::STYPE,
    ]),
    // The groups of any launch can wait for each other.
    ("zeCommandListAppendLaunchKernelWith", &[
        ze_command_list_append_launch_kernel_param_cooperative_desc_t::STYPE,
    ]),
    ("zeEventPoolCreate", &[ze_event_pool_counter_based_exp_desc_t::STYPE]),
    ("zeEventC", &[ze_event_sync_mode_desc_t::STYPE]),
    ("zexCounterBasedEventCreate2", &[ze_event_sync_mode_desc_t::STYPE]),
    ("zeMemAlloc", &[
        ze_relaxed_allocation_limits_exp_desc_t::STYPE,
        ze_relaxed_allocation_limits_ext_desc_t::STYPE,
        ze_memory_compression_hints_ext_desc_t::STYPE,
        ze_external_memory_export_desc_t::STYPE,
        ze_external_memory_import_fd_t::STYPE,
    ]),
    ("zeMemGetAllocProperties", &[ze_external_memory_export_fd_t::STYPE]),
    ("zeMemGetIpcHandleWithProperties", &[ze_ipc_mem_handle_type_ext_desc_t::STYPE]),
    ("zePhysicalMemCreate", &[
        ze_external_memory_export_desc_t::STYPE,
        ze_external_memory_import_fd_t::STYPE,
    ]),
    ("zePhysicalMemGetProperties", &[ze_external_memory_export_fd_t::STYPE]),
    ("zeImageCreate", &[
        ze_memory_compression_hints_ext_desc_t::STYPE,
        ze_external_memory_export_desc_t::STYPE,
        ze_external_memory_import_fd_t::STYPE,
        ze_srgb_ext_desc_t::STYPE,
    ]),
    ("zeImageViewCreate", &[ze_srgb_ext_desc_t::STYPE]),
    ("zeImageGetProperties", &[ze_image_format_support_ext_properties_t::STYPE]),
    ("zeImageGetAllocPropertiesExt", &[ze_external_memory_export_fd_t::STYPE]),
    ("zeModuleCreate", &[ze_module_program_exp_desc_t::STYPE]),
    ("zeKernelGetProperties", &[
        ze_kernel_preferred_group_size_properties_t::STYPE,
        ze_kernel_max_group_size_properties_ext_t::STYPE,
    ]),
    ("zeGraphDumpContents", &[ze_record_replay_graph_ext_dump_desc_t::STYPE]),
];

/// The features that the fake lacks, with the structures that ask for them. To pass over one would
/// make an object of another meaning, so the call fails.
#[rustfmt::skip]
const REFUSED: &[(&str, &[Stype])] = &[
    ("events with external storage", &[
        ze_event_counter_based_external_sync_allocation_desc_t::STYPE,
        ze_event_counter_based_external_aggregate_storage_desc_t::STYPE,
        // The same two, as Intel's own extension numbers them.
        ze_structure_type_t(0x3_001d),
        ze_structure_type_t(0x3_0027),
    ]),
    ("allocations in the program's memory", &[ze_external_memmap_sysmem_ext_desc_t::STYPE]),
    ("Windows handles", &[
        ze_external_memory_import_win32_handle_t::STYPE,
        ze_external_memory_export_win32_handle_t::STYPE,
    ]),
    ("images in the program's allocations", &[
        ze_image_pitched_exp_desc_t::STYPE,
        ze_custom_pitch_exp_desc_t::STYPE,
    ]),
    ("bindless images", &[ze_image_bindless_exp_desc_t::STYPE]),
    ("arguments of graphs", &[ze_mutable_graph_argument_exp_desc_t::STYPE]),
];

pub(crate) fn accept(call: &mut Call, stype: Stype) -> Outcome {
    let function = call.entry().name;
    let heeds =
        |(start, known): &(&str, &[Stype])| function.starts_with(start) && known.contains(&stype);
    // System management numbers its structures by itself.
    if function.starts_with("zes") || HEEDED.iter().any(heeds) {
        return Ok(());
    }
    if let Some((feature, _)) = REFUSED.iter().find(|(_, asking)| asking.contains(&stype)) {
        let finding = call.misuse(Rule::Unsupported, format!("the fake has no {feature}"));
        return Err(call.refuse(finding, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE));
    }
    if let Some(name) = stype.name() {
        let finding = call.misuse(Rule::Unsupported, format!("the fake ignores {name} here"));
        call.note(finding.note("the structure is neither read nor filled in"));
    }
    Ok(())
}
