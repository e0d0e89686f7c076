//! What the driver and its devices say of themselves.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use level_zero_sys::*;
use ze_fake::{Capability, Fake, Profile, Settings};
use ze_report::Rule;

use crate::gpu::*;

/// Asks for the number of items, and then for the items.
macro_rules! list {
    ($function:ident($($argument:expr),*)) => {{
        let mut count = 0;
        ok!($function($($argument,)* &mut count, null_mut()));
        let mut items = vec![Default::default(); count as usize];
        ok!($function($($argument,)* &mut count, items.as_mut_ptr()));
        items
    }};
}

fn text(array: &[c_char]) -> String {
    array.iter().take_while(|&&it| it != 0).map(|&it| it as u8 as char).collect()
}

fn extensions(gpu: &Gpu) -> Vec<String> {
    let listed: Vec<ze_driver_extension_properties_t> =
        list!(zeDriverGetExtensionProperties(gpu.driver));
    listed.iter().map(|extension| text(&extension.name)).collect()
}

fn extension_function(gpu: &Gpu, name: &CStr) -> Option<*mut c_void> {
    let mut address = null_mut();
    let result = ze!(zeDriverGetExtensionFunctionAddress(gpu.driver, name.as_ptr(), &mut address));
    (result == ZE_RESULT_SUCCESS).then_some(address)
}

/// The properties in the form of the records of Intel's driver, up to the extensions.
fn record(gpu: &Gpu) -> String {
    let ze_api_version_t(api) = get!(zeDriverGetApiVersion(gpu.driver));
    let it: ze_device_properties_t = get!(zeDeviceGetProperties(gpu.device));
    let compute: ze_device_compute_properties_t = get!(zeDeviceGetComputeProperties(gpu.device));
    let memory: ze_device_memory_properties_t =
        get!(zeDeviceGetMemoryProperties(gpu.device, &mut 1));
    let access: ze_device_memory_access_properties_t =
        get!(zeDeviceGetMemoryAccessProperties(gpu.device));
    let groups: Vec<ze_command_queue_group_properties_t> =
        list!(zeDeviceGetCommandQueueGroupProperties(gpu.device));
    let mut free = ze_driver_memory_free_ext_properties_t { freePolicies: 9, ..Default::default() };
    let mut driver = ze_driver_properties_t { pNext: (&raw mut free).cast(), ..Default::default() };
    ok!(zeDriverGetProperties(gpu.driver, &mut driver));
    let hex = |value: u32| if value == 0 { "0".to_owned() } else { format!("{value:#x}") };
    let sizes = &compute.subGroupSizes[..compute.numSubGroupSizes as usize];
    let mut lines = vec![
        format!("api {}.{}", api >> 16, api & 0xffff),
        format!(
            "device '{}' id={} flags={} maxMemAllocSize={} hwContexts={} threadsPerEU={} simd={} \
             eus={}x{}x{} timerRes={} tsBits={} kernelTsBits={}",
            text(&it.name).trim_end_matches(" (ze-fake)"),
            hex(it.deviceId),
            hex(it.flags),
            it.maxMemAllocSize,
            it.maxHardwareContexts,
            it.numThreadsPerEU,
            it.physicalEUSimdWidth,
            it.numSlices,
            it.numSubslicesPerSlice,
            it.numEUsPerSubslice,
            it.timerResolution,
            it.timestampValidBits,
            it.kernelTimestampValidBits,
        ),
        format!(
            "compute maxGroup={} slm={} subgroups={}",
            compute.maxTotalGroupSize,
            compute.maxSharedLocalMemory,
            String::from_iter(sizes.iter().map(|size| format!("{size},"))),
        ),
        format!("memory {} {}", text(&memory.name), memory.totalSize),
        format!(
            "access host={} device={} shared={} cross={} system={}",
            hex(access.hostAllocCapabilities),
            hex(access.deviceAllocCapabilities),
            hex(access.sharedSingleDeviceAllocCapabilities),
            hex(access.sharedCrossDeviceAllocCapabilities),
            hex(access.sharedSystemAllocCapabilities),
        ),
    ];
    lines.extend(groups.iter().enumerate().map(|(ordinal, it)| {
        let (flags, queues, fill) = (hex(it.flags), it.numQueues, it.maxMemoryFillPatternSize);
        format!("group {ordinal} flags={flags} queues={queues} maxFill={fill}")
    }));
    lines.push(format!(
        "driverVersion={:#x} freePolicies={}",
        driver.driverVersion, free.freePolicies
    ));
    lines.join("\n") + "\n"
}

#[test]
fn each_profile_answers_as_intels_driver_was_recorded_to() {
    for profile in Profile::ALL {
        let path = format!("{}/tests/intel/{profile}.txt", env!("CARGO_MANIFEST_DIR"));
        // The fake has no engine that gathers metrics, which is the flag 8.
        let recorded = std::fs::read_to_string(path).unwrap().replace("flags=0xf ", "flags=0x7 ");
        let (properties, listed) = recorded.split_once("extensions ").unwrap();
        let gpu = Gpu::new(settings().profile(*profile));
        assert_eq!(record(&gpu), properties);
        for name in extensions(&gpu) {
            assert!(listed.contains(&format!("ext {name} 1.")), "{profile} lacks {name}");
        }
        assert_eq!(gpu.rules(), [].into());
    }
}

#[test]
fn a_missing_capability_shows_in_the_version_and_the_extensions() {
    let without = |capabilities: &[Capability]| {
        Gpu::new(capabilities.iter().fold(settings(), |all, &it| all.capability(it, false)))
    };
    let version = |gpu: Gpu| -> ze_api_version_t { get!(zeDriverGetApiVersion(gpu.driver)) };
    assert_eq!(version(without(&[Capability::InOrderLists])), ZE_API_VERSION_1_8);
    assert_eq!(version(without(&[Capability::ListSynchronize])), ZE_API_VERSION_1_5);

    let has = |gpu: &Gpu, part: &str| extensions(gpu).iter().any(|name| name.contains(part));
    let (all, few) = (without(&[]), [Capability::CounterBasedEvents, Capability::DeferredFree]);
    assert!(has(&all, "counter_based") && !has(&without(&few), "counter_based"));
    assert!(extension_function(&all, c"zexCounterBasedEventCreate2").is_some());
    assert!(extension_function(&without(&few), c"zexCounterBasedEventCreate2").is_none());
    assert!(record(&without(&few)).ends_with("freePolicies=1\n"));
    assert!(!has(&without(&[Capability::BlockingFree, Capability::DeferredFree]), "free_policies"));
}

#[test]
fn a_name_that_the_fake_lacks_is_unsupported() {
    let gpu = Gpu::default();
    assert_eq!(extension_function(&gpu, c"zexNothing"), None);
    let finding = gpu.fake.findings().remove(0);
    assert_eq!((finding.rule, finding.is_error()), (Rule::Unsupported, false));
    assert!(finding.message.contains("`zexNothing`"), "{finding}");
}

#[test]
fn the_version_string_has_no_terminator() {
    type Function = unsafe extern "C" fn(ze_driver_handle_t, *mut u8, *mut usize) -> ze_result_t;
    let gpu = Gpu::default();
    let address = extension_function(&gpu, c"zeIntelGetDriverVersionString").unwrap();
    let (mut size, mut buffer) = (0, [b'#'; 12]);
    // SAFETY: that is the function's type, and the buffer is longer than the size that it reports.
    unsafe {
        let function = std::mem::transmute::<*mut c_void, Function>(address);
        function(gpu.driver, null_mut(), &mut size);
        function(gpu.driver, buffer.as_mut_ptr(), &mut size);
    }
    assert_eq!((size, &buffer), (10, b"1.15.39122##"));
    assert_eq!(extension_function(&gpu, c"zeRTASBuilderCreateExt"), None);
}

#[test]
fn nothing_is_found_before_an_init_that_succeeds() {
    let init = |settings: Settings, flags| {
        Fake::new(settings).enter(|| [ze!(zeInit(flags)), ze!(zeDriverGet(&mut 0, null_mut()))])
    };
    assert_eq!(init(settings(), ZE_INIT_FLAG_GPU_ONLY), [ZE_RESULT_SUCCESS; 2]);
    assert_eq!(init(settings(), ZE_INIT_FLAG_VPU_ONLY), [ZE_RESULT_ERROR_UNINITIALIZED; 2]);
    assert_eq!(init(settings().affinity_mask("1"), 0), [ZE_RESULT_ERROR_UNINITIALIZED; 2]);
}

#[test]
fn devices_form_the_tree_that_the_mask_leaves() {
    let gpu = Gpu::new(settings().devices(3).sub_devices(3).affinity_mask("0.1,2.0,2.2"));
    let [alone, root] = list!(zeDeviceGet(gpu.driver))[..] else { panic!("two are listed") };
    let subs: Vec<ze_device_handle_t> = list!(zeDeviceGetSubDevices(root));
    let parent = |device| -> ze_device_handle_t { get!(zeDeviceGetRootDevice(device)) };
    assert_eq!([alone, root, subs[1]].map(parent), [Handle::NULL, Handle::NULL, root]);

    let properties = |device| -> ze_device_properties_t { get!(zeDeviceGetProperties(device)) };
    let all = [alone, root, subs[0], subs[1]].map(properties);
    let ids =
        all.map(|it| (it.flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE != 0).then_some(it.subdeviceId));
    assert_eq!(ids, [None, None, Some(0), Some(2)]);
    assert_eq!(std::collections::BTreeSet::from(all.map(|it| it.uuid.id)).len(), 4);
}

#[test]
fn a_chain_is_filled_in_and_keeps_its_links() {
    let gpu = Gpu::new(settings().memory_budget(10_000));
    gpu.memory();
    let mut usable = ze_device_usablemem_size_ext_properties_t::default();
    let mut unknown = ze_base_properties_t {
        stype: ze_structure_type_t(0x3001b),
        pNext: (&raw mut usable).cast(),
    };
    let mut ip =
        ze_device_ip_version_ext_t { pNext: (&raw mut unknown).cast(), ..Default::default() };
    let (stype, next) = (ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2, (&raw mut ip).cast());
    let mut properties = ze_device_properties_t { stype, pNext: next, ..Default::default() };
    ok!(zeDeviceGetProperties(gpu.device, &mut properties));
    assert_eq!((properties.stype, properties.pNext), (stype, next));
    assert_eq!(properties.timerResolution, 1_000_000_000 / 83);
    assert_eq!((ip.ipVersion, usable.currUsableMemSize), (0x0500_4000, 10_000 - BYTES as u64));
    assert_eq!(gpu.rules(), [].into());
}

#[test]
fn uninitialised_properties_are_only_a_warning() {
    let gpu = Gpu::new(settings().parameter_validation(true));
    let (stype, garbage) =
        (ze_structure_type_t(0xdead), std::ptr::without_provenance_mut(0xdead_0000));
    let mut properties =
        ze_device_compute_properties_t { stype, pNext: garbage, ..Default::default() };
    ok!(zeDeviceGetComputeProperties(gpu.device, &mut properties));
    assert_eq!((properties.maxTotalGroupSize, gpu.rules()), (1024, [Rule::WrongStype].into()));
}

#[test]
fn objects_tell_what_they_were_made_with() {
    let gpu = Gpu::default();
    let (list, pool) = (gpu.in_order(), gpu.pool(1));
    assert_eq!(get!(zeCommandListImmediateGetFlags(list)), ZE_COMMAND_QUEUE_FLAG_IN_ORDER);
    assert_eq!(get!(zeCommandListGetDeviceHandle(list)), gpu.device);
    assert_eq!(get!(zeEventGetEventPool(event_in(pool, 0))), pool);
    assert_eq!(get!(zeEventPoolGetContextHandle(pool)), gpu.context);
    assert_eq!(
        ze!(zeCommandListImmediateGetIndex(gpu.list(), &mut 0)),
        ZE_RESULT_ERROR_INVALID_ARGUMENT
    );
}

#[test]
fn a_commands_times_lie_between_readings_of_both_clocks() {
    let gpu = Gpu::default();
    let now = || {
        let mut on_host = 0;
        let on_device: u64 = get!(zeDeviceGetGlobalTimestamps(gpu.device, &mut on_host));
        (on_host, on_device)
    };
    let (event, before) = (gpu.event(), now());
    fill(gpu.in_order(), gpu.memory(), event, &[]);
    wait(event);
    let (mut ticks, mut times) = Default::default();
    let mut results = ze_event_query_kernel_timestamps_results_ext_properties_t {
        pKernelTimestampsBuffer: &mut ticks,
        pSynchronizedTimestampsBuffer: &mut times,
        ..Default::default()
    };
    ok!(zeEventQueryKernelTimestampsExt(event, gpu.device, &mut 1, &mut results));
    let (after, ticks, times) = (now(), ticks.global, times.global);
    assert!([before.0, times.kernelStart, times.kernelEnd, after.0].is_sorted_by(|a, b| a < b));
    assert!([before.1, ticks.kernelStart, ticks.kernelEnd, after.1].is_sorted_by(|a, b| a < b));
}
