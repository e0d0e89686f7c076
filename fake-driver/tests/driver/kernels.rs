//! Modules, launches and the rules about what kernels do.

use std::ffi::CStr;
use std::ptr::{from_ref, null, null_mut};

use level_zero_sys::*;
use ze_fake::Schedule;
use ze_report::Rule;

use crate::gpu::*;

const IMPORTS: &[u8] = include_bytes!("../kernels/imports.spv");
const EXPORTS: &[u8] = include_bytes!("../kernels/exports.spv");
const SHARED: u32 = ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
const ONE_GROUP: ze_group_count_t =
    ze_group_count_t { groupCountX: 1, groupCountY: 1, groupCountZ: 1 };

fn run(gpu: &Gpu, kernel: Kernel, items: usize) {
    let list = gpu.in_order();
    launch(list, kernel, items);
    finish(list);
}

/// A kernel that numbers `target`, which no argument names.
fn number_through(gpu: &Gpu, target: Memory, indirect: u32) -> Kernel {
    let table = gpu.memory();
    write(table, 0, target);
    let kernel = gpu.kernel(c"number_through", &[table]);
    ok!(zeKernelSetIndirectAccess(kernel, indirect));
    kernel
}

#[test]
fn an_append_copies_the_kernels_settings() {
    clean(|gpu| {
        let (list, memory) = (gpu.in_order(), [gpu.memory(), gpu.memory()]);
        let kernel = gpu.kernel(c"number", &memory[..1]);
        launch(list, kernel, WORDS);
        set_argument(kernel, 0, &memory[1]);
        ok!(zeKernelSetGlobalOffsetExp(kernel, 192, 0, 0));
        launch(list, kernel, 64);
        finish(list);
        assert_eq!(memory.map(|it| [read(it, 191), last(it)]), [[191, 255], [0xcdcd_cdcd, 255]]);
    });
}

#[test]
fn out_of_bounds_in_global_and_local_memory() {
    twins(Rule::OutOfBounds, |gpu, bug| {
        run(gpu, gpu.kernel(c"number", &[gpu.shared(BYTES - usize::from(bug))]), WORDS);
    });
    twins(Rule::OutOfBounds, |gpu, bug| {
        let kernel = gpu.kernel(c"reverse", &[gpu.memory()]);
        ok!(zeKernelSetArgumentValue(kernel, 1, if bug { 128 } else { 256 }, null()));
        run(gpu, kernel, WORDS);
    });
}

#[test]
fn a_wild_null_or_heap_pointer_is_out_of_bounds() {
    let mut heap = vec![0_u32; WORDS];
    for pointer in
        [null_mut(), std::ptr::without_provenance_mut(usize::MAX - 8), heap.as_mut_ptr().cast()]
    {
        breaks(&[Rule::OutOfBounds], &settings(), |gpu| {
            run(gpu, gpu.kernel(c"number", &[pointer]), 64);
        });
    }
    assert_eq!(heap, [0; WORDS]);
}

#[test]
fn a_finding_has_the_kernel_the_work_item_and_the_line() {
    let gpu = Gpu::default();
    run(&gpu, gpu.kernel(c"number", &[gpu.memory()]), WORDS + 64);
    let finding = gpu.fake.findings().remove(0);
    let (fault, place) = finding.message.split_once(", in ").expect(&finding.message);
    assert_eq!(fault, "4-byte write at offset 1024 of 1024 bytes of global memory");
    assert_eq!(place, "kernel `number`, work-item (256, 0, 0), ./checks.cl:5");
    assert_eq!(finding.sites[0].frames[0].line, Some(5));
}

#[test]
fn use_after_free_through_an_argument_or_a_stored_pointer() {
    for is_argument in [false, true] {
        twins(Rule::UseAfterDestroy, |gpu, bug| {
            let target = gpu.memory();
            let kernel = if is_argument {
                gpu.kernel(c"number", &[target])
            } else {
                number_through(gpu, target, SHARED)
            };
            gpu.free(if bug { target } else { gpu.memory() });
            run(gpu, kernel, WORDS);
        });
    }
}

#[test]
fn by_touch_a_free_is_an_error_only_if_the_kernel_touches_the_memory() {
    for schedule in [Schedule::Lazy, Schedule::Eager] {
        for is_touched in [false, true] {
            let gpu = Gpu::new(
                settings().schedule(schedule).indirect_access(ze_fake::IndirectAccess::Touched),
            );
            let (list, target, other) = (gpu.in_order(), gpu.memory(), gpu.memory());
            launch(list, number_through(&gpu, target, SHARED), WORDS);
            gpu.free(if is_touched { target } else { other });
            finish(list);
            assert_eq!(gpu.rules(), [Rule::FreeInFlight].into());
            assert_eq!(gpu.fake.findings().iter().any(|it| it.is_error()), is_touched);
        }
    }
}

#[test]
fn a_kernel_keeps_memory_whose_free_was_deferred() {
    clean(|gpu| {
        let (list, target) = (gpu.in_order(), gpu.memory());
        launch(list, number_through(gpu, target, SHARED), WORDS);
        assert_eq!(
            gpu.free_with(ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE, target),
            ZE_RESULT_SUCCESS
        );
        finish(list);
        assert_eq!(last(target), 0xdddd_dddd);
    });
}

#[test]
fn an_indirect_kernel_uses_the_declared_kinds_that_existed_at_its_submission() {
    for (flags, is_allocated_later) in
        [(ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE, false), (SHARED, true)]
    {
        twins(Rule::FreeInFlight, |gpu, bug| {
            let (list, kernel) = (gpu.list(), gpu.kernel(c"idle", &[]));
            ok!(zeKernelSetIndirectAccess(kernel, if bug { SHARED } else { flags }));
            launch(list, kernel, 64);
            let before = gpu.memory();
            submit(gpu.queue(), list);
            gpu.free(if is_allocated_later && !bug { gpu.memory() } else { before });
        });
    }
}

#[test]
fn not_resident_unless_declared_or_made_so() {
    twins(Rule::NotResident, |gpu, bug| {
        let flags = if bug { ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST } else { SHARED };
        run(gpu, number_through(gpu, gpu.memory(), flags), WORDS);
    });
    twins(Rule::NotResident, |gpu, bug| {
        let target = gpu.memory();
        ok!(zeContextMakeMemoryResident(gpu.context, gpu.device, target, BYTES));
        if bug {
            ok!(zeContextEvictMemory(gpu.context, gpu.device, target, BYTES));
        }
        run(gpu, number_through(gpu, target, 0), WORDS);
        assert_eq!(last(target), 255);
    });
}

#[test]
fn resident_memory_is_in_flight_if_a_kernel_touches_it() {
    for is_evicted in [false, true] {
        twins(Rule::FreeInFlight, |gpu, bug| {
            let (list, memory) = (gpu.in_order(), [gpu.memory(), gpu.memory()]);
            for resident in memory {
                ok!(zeContextMakeMemoryResident(gpu.context, gpu.device, resident, BYTES));
            }
            launch(list, number_through(gpu, memory[1], 0), WORDS);
            let victim = memory[usize::from(bug)];
            if is_evicted {
                ok!(zeContextEvictMemory(gpu.context, gpu.device, victim, BYTES));
            } else {
                gpu.free(victim);
            }
            finish(list);
        });
    }
}

#[test]
fn kernels_race_only_on_the_bytes_that_they_touch() {
    twins(Rule::DataRace, |gpu, bug| {
        let kernel = gpu.kernel(c"every_other", &[gpu.memory()]);
        ok!(zeKernelSetIndirectAccess(kernel, SHARED));
        for first in [0, u32::from(!bug)] {
            set_argument(kernel, 1, &first);
            launch(gpu.in_order(), kernel, WORDS / 2);
        }
    });
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    twins(Rule::DataRace, |gpu, bug| {
        let total = gpu.memory();
        write(total, 0, 0_u32);
        launch(gpu.in_order(), gpu.kernel(c"count", &[total]), 64);
        launch(gpu.in_order(), gpu.kernel(if bug { c"number" } else { c"count" }, &[total]), 64);
        ok!(zeDeviceSynchronize(gpu.device));
        assert!(bug || read::<u32>(total, 0) == 128);
    });
}

#[test]
fn barrier_divergence() {
    twins(Rule::BarrierDivergence, |gpu, bug| {
        let kernel = gpu.kernel(c"meet", &[gpu.memory()]);
        set_argument(kernel, 1, &(64 - u32::from(bug)));
        run(gpu, kernel, 64);
    });
}

#[test]
fn endless_kernel() {
    for (rules, flag) in [(&[Rule::EndlessKernel][..], 1_u32), (&[], 0)] {
        breaks(rules, &settings().kernel_steps(1000), |gpu| {
            let memory = gpu.memory();
            write(memory, 0, flag);
            run(gpu, gpu.kernel(c"wait_for_zero", &[memory]), 64);
        });
    }
    breaks(&[Rule::EndlessKernel], &settings(), |gpu| {
        let groups =
            ze_group_count_t { groupCountX: u32::MAX, groupCountY: u32::MAX, groupCountZ: 1 };
        let kernel = gpu.kernel(c"idle", &[]);
        ok!(zeCommandListAppendLaunchKernel(
            gpu.in_order(),
            kernel,
            &groups,
            NO_EVENT,
            0,
            null_mut()
        ));
    });
}

#[test]
fn what_a_kernel_needs_and_the_fake_lacks_is_an_error_once_it_is_reached() {
    twins(Rule::Unsupported, |gpu, bug| {
        let kernel = gpu.kernel(c"exotic", &[]);
        set_argument(kernel, 0, &u32::from(bug));
        run(gpu, kernel, 64);
        let is_named =
            |it: &ze_report::Finding| it.is_error() && it.message.contains("another_compiler");
        assert!(gpu.fake.findings().iter().all(is_named));
    });
}

#[test]
fn an_argument_that_is_short_or_missing_is_invalid() {
    twins(Rule::InvalidArgument, |gpu, bug| {
        let kernel = gpu.kernel(c"exotic", &[]);
        if bug { set_argument(kernel, 0, &0_u16) } else { set_argument(kernel, 0, &0_u32) }
    });
    twins(Rule::InvalidArgument, |gpu, bug| {
        run(gpu, gpu.kernel(if bug { c"exotic" } else { c"idle" }, &[]), 64);
    });
}

#[test]
fn a_launch_can_bring_its_arguments() {
    clean(|gpu| {
        let (list, data, kernel) = (gpu.in_order(), gpu.memory(), gpu.kernel(c"reverse", &[]));
        write(data, 0, [1_u32, 2, 3, 4]);
        let size = ze_group_size_t { groupSizeX: 4, groupSizeY: 1, groupSizeZ: 1 };
        let mut arguments =
            [from_ref(&data).cast_mut().cast(), from_ref(&16_usize).cast_mut().cast()];
        let (arguments, none) = (arguments.as_mut_ptr(), null_mut());
        ok!(zeCommandListAppendLaunchKernelWithArguments(
            list,
            kernel,
            ONE_GROUP,
            size,
            arguments,
            null(),
            NO_EVENT,
            0,
            none
        ));
        finish(list);
        assert_eq!(read::<[u32; 4]>(data, 0), [4, 3, 2, 1]);
    });
}

#[test]
fn indirect_launches_read_their_counts_when_they_run() {
    clean(|gpu| {
        let (list, counts, total) = (gpu.in_order(), gpu.memory(), gpu.memory());
        let (mut kernels, none) = ([gpu.kernel(c"count", &[total]); 3], null_mut());
        let two = from_ref(&2);
        write(total, 0, 0_u32);
        ok!(zeCommandListAppendMemoryFill(list, counts, two.cast(), 4, BYTES, NO_EVENT, 0, none));
        ok!(zeCommandListAppendLaunchKernelIndirect(
            list,
            kernels[0],
            counts.cast(),
            NO_EVENT,
            0,
            none
        ));
        let kernels = kernels.as_mut_ptr();
        ok!(zeCommandListAppendLaunchMultipleKernelsIndirect(
            list,
            3,
            kernels,
            two,
            counts.cast(),
            NO_EVENT,
            0,
            none
        ));
        ok!(zeCommandListAppendLaunchCooperativeKernel(
            list,
            read(kernels.cast(), 0),
            &ONE_GROUP,
            NO_EVENT,
            0,
            none
        ));
        finish(list);
        assert_eq!(read::<u32>(total, 0), 64 * (8 + 2 * 8 + 1));
    });
}

/// Builds a module, and gives the result, the handle and the log.
fn build(gpu: &Gpu, desc: &ze_module_desc_t) -> (ze_result_t, ze_module_handle_t, String) {
    let (mut module, mut log) = Default::default();
    (
        ze!(zeModuleCreate(gpu.context, gpu.device, desc, &mut module, &mut log)),
        module,
        take_log(log),
    )
}

fn take_log(log: ze_module_build_log_handle_t) -> String {
    let mut size = 0;
    ok!(zeModuleBuildLogGetString(log, &mut size, null_mut()));
    let mut text = vec![1_u8; size];
    ok!(zeModuleBuildLogGetString(log, &mut size, text.as_mut_ptr().cast()));
    ok!(zeModuleBuildLogDestroy(log));
    CStr::from_bytes_with_nul(&text).unwrap().to_string_lossy().into_owned()
}

/// The last word that a kernel of `module` writes.
fn result_of(gpu: &Gpu, module: ze_module_handle_t, name: &CStr) -> u32 {
    let out = gpu.memory();
    run(gpu, kernel_in(module, name, &[out]), WORDS);
    last(out)
}

#[test]
fn a_failed_build_has_a_log_and_is_no_finding() {
    let gpu = Gpu::default();
    let (result, _, log) = build(&gpu, &module_desc(&KERNELS[..102]));
    assert_eq!(result, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
    assert!(log.starts_with("error: malformed SPIR-V"), "{log}");
    let desc = ze_kernel_desc_t { pKernelName: c"absent".as_ptr(), ..Default::default() };
    let result = ze!(zeKernelCreate(gpu.module(KERNELS), &desc, &mut Default::default()));
    assert_eq!((result, gpu.fake.findings()), (ZE_RESULT_ERROR_INVALID_KERNEL_NAME, vec![]));
}

#[test]
fn a_gpus_native_code_is_unsupported() {
    let gpu = Gpu::default();
    let native = ze_module_desc_t { format: ZE_MODULE_FORMAT_NATIVE, ..module_desc(b"\x7fELF") };
    assert_eq!(build(&gpu, &native).0, ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
    assert_eq!(gpu.rules(), [Rule::Unsupported].into());
}

#[test]
fn constants_survive_the_native_binary_and_globals_can_be_written() {
    let gpu = Gpu::default();
    assert_eq!(result_of(&gpu, gpu.module(KERNELS), c"scale"), 15);
    let mut value = from_ref(&100).cast();
    let constants =
        ze_module_constants_t { numConstants: 1, pConstantIds: &3, pConstantValues: &mut value };
    let (_, special, _) =
        build(&gpu, &ze_module_desc_t { pConstants: &constants, ..module_desc(KERNELS) });
    assert_eq!(result_of(&gpu, special, c"scale"), 105);

    let mut size = 0;
    ok!(zeModuleGetNativeBinary(special, &mut size, null_mut()));
    let mut binary = vec![0; size];
    ok!(zeModuleGetNativeBinary(special, &mut size, binary.as_mut_ptr()));
    let (_, native, _) =
        build(&gpu, &ze_module_desc_t { format: ZE_MODULE_FORMAT_NATIVE, ..module_desc(&binary) });
    let global = get!(zeModuleGetGlobalPointer(native, c"offset".as_ptr(), &mut size));
    let list = gpu.in_order();
    ok!(zeCommandListAppendMemoryCopy(
        list,
        global,
        from_ref(&9).cast(),
        size,
        NO_EVENT,
        0,
        null_mut()
    ));
    finish(list);
    assert_eq!([native, special].map(|it| result_of(&gpu, it, c"scale")), [109, 105]);
    assert_eq!(gpu.fake.findings(), []);
}

#[test]
fn modules_link_at_their_build_or_later() {
    let gpu = Gpu::default();
    let (sizes, mut inputs) =
        ([IMPORTS.len(), EXPORTS.len()], [IMPORTS.as_ptr(), EXPORTS.as_ptr()]);
    let (sizes, inputs) = (sizes.as_ptr(), inputs.as_mut_ptr());
    let program = ze_module_program_exp_desc_t {
        count: 2,
        inputSizes: sizes,
        pInputModules: inputs,
        ..Default::default()
    };
    let (_, whole, _) =
        build(&gpu, &ze_module_desc_t { pNext: from_ref(&program).cast(), ..Default::default() });
    assert_eq!(result_of(&gpu, whole, c"tripled"), 765);

    let mut modules = [gpu.module(IMPORTS), gpu.module(EXPORTS)];
    let flags = |module| -> ze_module_properties_t { get!(zeModuleGetProperties(module)) };
    assert_eq!(modules.map(|it| flags(it).flags), [ZE_MODULE_PROPERTY_FLAG_IMPORTS, 0]);
    let desc = ze_kernel_desc_t { pKernelName: c"tripled".as_ptr(), ..Default::default() };
    let early = ze!(zeKernelCreate(modules[0], &desc, &mut Default::default()));
    assert_eq!(early, ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED);
    let mut log = Handle::NULL;
    assert_eq!(
        ze!(zeModuleDynamicLink(1, modules.as_mut_ptr(), &mut log)),
        ZE_RESULT_ERROR_MODULE_LINK_FAILURE
    );
    assert_eq!(take_log(log), "error: unresolved symbol `triple`\n");
    let mut all = ze_linkage_inspection_ext_desc_t { flags: 0b111, ..Default::default() };
    let log = take_log(get!(zeModuleInspectLinkageExt(&mut all, 2, modules.as_mut_ptr())));
    assert!(
        log.starts_with("module #2 imports triple\n")
            && log.ends_with("module #3 exports triple\n"),
        "{log}"
    );
    ok!(zeModuleDynamicLink(2, modules.as_mut_ptr(), null_mut()));
    assert_eq!((flags(modules[0]).flags, result_of(&gpu, modules[0], c"tripled")), (0, 765));
    assert_eq!(gpu.fake.findings(), []);
}

#[test]
fn a_kernel_describes_itself() {
    let gpu = Gpu::default();
    let module = gpu.module(IMPORTS);
    let name = get!(zeModuleGetKernelNames(module, &mut 8));
    // SAFETY: the name lives as long as the module.
    assert_eq!(unsafe { CStr::from_ptr(name) }, c"tripled");

    let kernel = gpu.kernel(c"reverse", &[]);
    let properties: ze_kernel_properties_t = get!(zeKernelGetProperties(kernel));
    assert_eq!((properties.numKernelArgs, properties.maxSubgroupSize), (2, 16));
    let mut short = [1_u8; 4];
    ok!(zeKernelGetName(kernel, &mut 4, short.as_mut_ptr().cast()));
    assert_eq!(&short, b"rev\0");
    let (mut x, mut y) = (0, 0);
    let z: u32 = get!(zeKernelSuggestGroupSize(kernel, 7 * 1021, 100, 3, &mut x, &mut y));
    assert_eq!([x, y, z], [7, 25, 1]);
}
