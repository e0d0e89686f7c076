//! Mistakes that show only through the checker's extension.

#![allow(non_snake_case, reason = "findings are matched to calls by these names")]

use level_zero_sys::annotations::*;
use level_zero_sys::*;
use ze_fake::{Settings, embed};
use ze_report::Rule;

use super::{snapshot, snapshot_with};
use crate::gpu::*;

/// # Safety
///
/// `F` must be the type of the function.
unsafe fn function<F>(name: &str) -> F {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&embed::lookup(name).unwrap()) }
}

fn describe(kernel: Kernel, arguments: &[(u32, usize, u64)]) {
    let argument = |&(kind, size, value)| zex_check_argument_t { kind, size, value };
    let arguments = Vec::from_iter(arguments.iter().map(argument));
    // SAFETY: that is its type, and there are that many arguments.
    let result = unsafe {
        let describe: zex_pfnCheckDescribeArguments_t = function("zexCheckDescribeArguments");
        describe(kernel, arguments.len() as u32, arguments.as_ptr())
    };
    assert_eq!(result, ZE_RESULT_SUCCESS);
}

/// The `size` bytes that start 256 bytes into a new allocation.
fn block(gpu: &Gpu, size: usize) -> Memory {
    let start = gpu.shared(2 * BYTES).wrapping_byte_add(256);
    // SAFETY: that is its type.
    let zexCheckTakeBlock: zex_pfnCheckTakeBlock_t = unsafe { function("zexCheckTakeBlock") };
    // SAFETY: it takes any address.
    let result = unsafe { zexCheckTakeBlock(gpu.context, start, size, 0) };
    assert_eq!(result, ZE_RESULT_SUCCESS);
    start
}

fn returned(gpu: &Gpu, block: Memory) -> Memory {
    // SAFETY: that is its type.
    let zexCheckReturnBlock: zex_pfnCheckReturnBlock_t = unsafe { function("zexCheckReturnBlock") };
    // SAFETY: it takes any address.
    let result = unsafe { zexCheckReturnBlock(gpu.context, block) };
    assert_eq!(result, ZE_RESULT_SUCCESS);
    block
}

/// Has a kernel write 256 bytes at `out`.
fn number(gpu: &Gpu, out: Memory, descriptions: &[(u32, usize, u64)]) {
    let (list, kernel) = (gpu.in_order(), gpu.kernel(c"number", &[out]));
    describe(kernel, descriptions);
    launch(list, kernel, 64);
    finish(list);
}

#[test]
fn argument_type() {
    let launch_with = |gpu: &Gpu, first| {
        let kernel = gpu.kernel(c"every_other", &[gpu.memory()]);
        set_argument(kernel, 1, &0_u64);
        describe(kernel, &[(ZEX_CHECK_ARGUMENT_UNKNOWN, 0, 0), first]);
        launch(gpu.in_order(), kernel, 64);
    };
    snapshot(
        Rule::ArgumentType,
        &[
            ("a float for an integer", &|gpu| launch_with(gpu, (ZEX_CHECK_ARGUMENT_FLOAT, 4, 0))),
            ("an integer that is cut off", &|gpu| {
                launch_with(gpu, (ZEX_CHECK_ARGUMENT_INTEGER, 8, 1 << 32));
            }),
        ],
    );
}

#[test]
fn read_only_write() {
    snapshot(
        Rule::ReadOnlyWrite,
        &[("a kernel writes its input", &|gpu| {
            number(gpu, gpu.memory(), &[(ZEX_CHECK_ARGUMENT_READ_ONLY, 256, 0)]);
        })],
    );
}

#[test]
fn out_of_bounds() {
    snapshot_with(
        Rule::OutOfBounds,
        "out-of-bounds-annotated",
        Settings::default(),
        &[
            ("a kernel leaves its slice", &|gpu| {
                number(gpu, gpu.memory(), &[(ZEX_CHECK_ARGUMENT_READ_WRITE, 252, 0)]);
            }),
            ("a kernel leaves its block", &|gpu| number(gpu, block(gpu, 252), &[])),
            ("a fill leaves its block", &|gpu| fill(gpu.in_order(), block(gpu, 4), NO_EVENT, &[])),
        ],
    );
}

#[test]
fn use_after_destroy() {
    snapshot_with(
        Rule::UseAfterDestroy,
        "use-after-destroy-annotated",
        Settings::default(),
        &[("a kernel uses a block that was given back", &|gpu| {
            number(gpu, returned(gpu, block(gpu, 256)), &[]);
        })],
    );
}

#[test]
fn a_description_holds_for_one_launch_and_is_not_a_call() {
    clean(|gpu| {
        let (list, kernel) = (gpu.in_order(), gpu.kernel(c"number", &[block(gpu, 512)]));
        let calls = gpu.fake.total_calls();
        describe(kernel, &[(ZEX_CHECK_ARGUMENT_READ_WRITE, 256, 0); 3]);
        describe(ze_kernel_handle_t::from_addr(kernel.addr() + 1), &[]);
        assert_eq!(gpu.fake.total_calls(), calls);
        launch(list, kernel, 64);
        launch(list, kernel, 128);
        finish(list);
    });
}
