//! The checks inside kernels, as far as the driver feeds them: what commands have written, what the
//! device can access, and the settings. `ze-spirv` tests the checks themselves.

use std::ffi::CStr;
use std::ptr::null_mut;

use level_zero_sys::*;
use ze_fake::{KernelChecks, Profile};
use ze_report::Rule;

use crate::gpu::*;

const INSIDE: &[u8] = include_bytes!("../kernels/inside.debug.spv");

pub(crate) fn kernel(gpu: &Gpu, name: &CStr, pointers: &[Memory]) -> Kernel {
    kernel_in(gpu.module(INSIDE), name, pointers)
}

/// Runs `items` work-items to their end.
pub(crate) fn run(gpu: &Gpu, kernel: Kernel, items: usize) {
    let list = gpu.in_order();
    launch(list, kernel, items);
    finish(list);
}

pub(crate) fn device_memory(gpu: &Gpu, size: usize) -> Memory {
    let relaxed = ze_relaxed_allocation_limits_exp_desc_t {
        flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
        ..Default::default()
    };
    let desc =
        ze_device_mem_alloc_desc_t { pNext: (&raw const relaxed).cast(), ..Default::default() };
    get!(zeMemAllocDevice(gpu.context, &desc, size, 0, gpu.device))
}

pub(crate) fn host_memory(gpu: &Gpu) -> Memory {
    get!(zeMemAllocHost(gpu.context, &Default::default(), BYTES, 0))
}

/// Writes past the first 4 GiB of a buffer, through an argument that points `offset` bytes into it.
pub(crate) fn reach_far(gpu: &Gpu, flags: &CStr, offset: usize) {
    const FAR: usize = 1 << 32;
    let (desc, mut module) =
        (ze_module_desc_t { pBuildFlags: flags.as_ptr(), ..module_desc(INSIDE) }, Handle::NULL);
    ok!(zeModuleCreate(gpu.context, gpu.device, &desc, &mut module, null_mut()));
    let kernel = kernel_in(
        module,
        c"number_at",
        &[device_memory(gpu, FAR + BYTES).wrapping_byte_add(offset)],
    );
    set_argument(kernel, 1, &((FAR - offset) / size_of::<u32>()));
    run(gpu, kernel, WORDS);
}

/// Lets `prepare` append commands that are given new device memory, which a kernel then uses whole.
fn increment_after(gpu: &Gpu, prepare: impl FnOnce(List, Memory)) {
    let (list, data) = (gpu.in_order(), device_memory(gpu, BYTES));
    prepare(list, data);
    launch(list, kernel(gpu, c"increment", &[data]), WORDS);
    finish(list);
}

#[test]
fn a_fill_or_a_copy_from_the_host_writes_memory() {
    twins(Rule::UninitializedRead, |gpu, bug| {
        increment_after(gpu, |list, data| {
            fill(list, if bug { gpu.memory() } else { data }, NO_EVENT, &[]);
        });
    });
    twins(Rule::UninitializedRead, |gpu, bug| {
        let width = if bug { 60 } else { 64 };
        increment_after(gpu, |list, data| {
            copy_rows(list, (data, 64), (gpu.memory(), 64), (width, BYTES / 64), NO_EVENT, &[]);
        });
    });
}

#[test]
fn unwritten_bytes_are_followed_through_copies_and_kernels() {
    twins(Rule::UninitializedRead, |gpu, bug| {
        increment_after(gpu, |list, data| {
            let [first, second] = [(); 2].map(|()| device_memory(gpu, BYTES));
            fill(list, data, NO_EVENT, &[]);
            launch(list, kernel(gpu, c"set_even", &[first]), WORDS / 2);
            if !bug {
                launch(list, kernel(gpu, c"set_even", &[first.wrapping_byte_add(4)]), WORDS / 2);
            }
            launch(list, kernel(gpu, c"move", &[second, first]), WORDS);
            copy(list, data, second, NO_EVENT, &[]);
        });
    });
}

#[test]
fn unwritten_bytes_are_followed_through_a_modules_variable() {
    twins(Rule::UninitializedRead, |gpu, bug| {
        let (module, unwritten) = (gpu.module(INSIDE), device_memory(gpu, BYTES));
        let add = kernel_in(module, c"add_kept", &[gpu.memory()]);
        run(gpu, add, 64);
        run(gpu, kernel_in(module, c"keep", &[unwritten]), 64);
        if !bug {
            run(gpu, kernel_in(module, c"keep", &[gpu.memory()]), 64);
        }
        run(gpu, add, 64);
    });
}

#[test]
fn a_modules_variable_may_hold_padding() {
    twins(Rule::UninitializedRead, |gpu, bug| {
        let module = gpu.module(INSIDE);
        let from = if bug { device_memory(gpu, BYTES) } else { gpu.memory() };
        run(gpu, kernel_in(module, c"keep_padded", &[from]), 64);
        run(gpu, kernel_in(module, c"add_padded", &[gpu.memory()]), 64);
    });
}

#[test]
fn memory_that_the_host_or_another_process_may_have_written_counts_as_written() {
    clean(|gpu| {
        run(gpu, kernel(gpu, c"increment", &[gpu.memory()]), WORDS);
        run(gpu, kernel(gpu, c"increment", &[host_memory(gpu)]), WORDS);
        increment_after(gpu, |_, data| {
            let _: ze_ipc_mem_handle_t = get!(zeMemGetIpcHandle(gpu.context, data));
        });
    });
}

#[test]
fn the_readers_of_a_launch_that_was_cut_short_get_no_blame() {
    breaks(&[Rule::InvalidArgument], &settings(), |gpu| {
        increment_after(gpu, |list, data| launch(list, kernel(gpu, c"stop", &[data]), WORDS));
    });
}

#[test]
fn atomics_on_host_memory_need_the_capability() {
    for (profile, rules) in [(Profile::Pvc, &[Rule::UnsupportedAccess][..]), (Profile::Bmg, &[])] {
        breaks(rules, &settings().profile(profile), |gpu| {
            run(gpu, kernel(gpu, c"count", &[host_memory(gpu)]), 64);
        });
    }
    breaks(&[], &settings().profile(Profile::Pvc), |gpu| {
        run(gpu, kernel(gpu, c"count", &[gpu.memory()]), 64);
    });
}

#[test]
fn an_offset_past_four_gibibytes_needs_the_build_option_on_some_devices() {
    let (dg2, option) =
        (settings().profile(Profile::Dg2), c"-g -ze-opt-greater-than-4GB-buffer-required");
    breaks(&[Rule::InvalidArgument], &dg2, |gpu| reach_far(gpu, c"-g", 0));
    breaks(&[], &dg2, |gpu| reach_far(gpu, option, 0));
    breaks(&[], &dg2, |gpu| reach_far(gpu, c"", BYTES));
    breaks(&[], &settings().profile(Profile::Pvc), |gpu| reach_far(gpu, c"", 0));
}

#[test]
fn another_size_of_sub_group_shows_what_a_kernel_assumes() {
    for (size, rules) in [(8, &[Rule::BarrierDivergence][..]), (16, &[]), (32, &[])] {
        breaks(rules, &settings().sub_group_size(size), |gpu| {
            let (kernel, mut properties) =
                (kernel(gpu, c"other_half", &[gpu.memory()]), Default::default());
            ok!(zeKernelGetProperties(kernel, &mut properties));
            assert_eq!(properties.maxSubgroupSize, size);
            run(gpu, kernel, 64);
        });
    }
}

#[test]
fn bounds_alone_leave_out_the_other_checks() {
    let all = [Rule::OutOfBounds, Rule::KernelRace, Rule::UninitializedRead];
    for (checks, rules) in [(KernelChecks::All, &all[..]), (KernelChecks::Bounds, &all[..1])] {
        breaks(rules, &settings().kernel_checks(checks), |gpu| {
            run(gpu, kernel(gpu, c"shift", &[device_memory(gpu, BYTES)]), WORDS);
        });
    }
}
