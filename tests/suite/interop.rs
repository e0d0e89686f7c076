//! Each kind of object goes both ways, as borrowed and as owned. The fixture would report a handle
//! that is destroyed twice, or not at all.

use level_zero_sys::*;
use rstest::rstest;
use ze_runtime::interop::{NativeEvent, NativeQueue, Ownership};
use ze_runtime::{
    Context, DeviceBuffer, ErrorKind, FreePolicy, HostBuffer, Launch, ObjectKind, QueueMode, Result,
};
use ze_suite::native::Native;
use ze_suite::{Setup, create, ze};
use ze_testing::{Gpu, Need, gpu};

use Ownership::{Borrowed, Owned};

#[rstest]
fn a_context_comes_in(gpu: Gpu, #[values(Borrowed, Owned)] ownership: Ownership) -> Result<()> {
    let native = Native::of(&gpu);
    let handle =
        create!(native, zeContextCreate(gpu.device().driver().native(), &Default::default()));
    // SAFETY: the context is of this driver, and outlives its wrapper.
    let context = unsafe { Context::builder(gpu.device()).import(handle, ownership) }?;
    assert_eq!(context.native(), handle);
    context.queue()?.upload(&[1_u8])?;
    context.close()?;
    assert_eq!(gpu.ledger().balance().calls("zeContextDestroy"), u64::from(ownership == Owned));
    if ownership == Borrowed {
        ze!(native, zeContextDestroy(handle));
    }
    Ok(())
}

#[rstest]
fn a_context_goes_out(gpu: Gpu) -> Result<()> {
    let context = Context::new(gpu.device())?;
    context.queue()?.upload(&[1_u8])?;
    let handle = context.into_native()?;
    assert_eq!(gpu.ledger().balance().live(ObjectKind::Context), 1);
    ze!(Native::of(&gpu), zeContextDestroy(handle));
    Ok(())
}

fn destroy(native: Native<'_>, queue: NativeQueue) {
    match queue {
        NativeQueue::Immediate(list) => ze!(native, zeCommandListDestroy(list)),
        NativeQueue::Batched(queue) => ze!(native, zeCommandQueueDestroy(queue)),
        other => panic!("{other:?} is new to this test"),
    }
}

#[rstest]
fn a_queue_comes_in(
    gpu: Gpu,
    #[values(QueueMode::Immediate, QueueMode::Batched)] mode: QueueMode,
    #[values(Borrowed, Owned)] ownership: Ownership,
) -> Result<()> {
    let native = Native::of(&gpu);
    let handle = match mode {
        QueueMode::Batched => NativeQueue::Batched(native.queue()),
        _ => NativeQueue::Immediate(native.immediate_list()),
    };
    // SAFETY: it is asynchronous, of this context's first engine, and used by nothing else.
    let queue = unsafe { gpu.queue_builder().import(handle, ownership) }?;
    assert_eq!(queue.native()?, handle);
    let words = queue.read(&queue.upload(&[1_u32, 2])?)?;
    queue.finish()?;
    drop(queue);
    if ownership == Borrowed {
        destroy(native, handle);
    }
    gpu.require(Need::Execution);
    assert_eq!(words, [1, 2]);
    Ok(())
}

#[rstest]
fn an_imported_list_finishes_its_native_work_first(gpu: Gpu) -> Result<()> {
    gpu.require(Need::Execution);
    let (native, buffer) = (Native::of(&gpu), gpu.device_buffer::<u8>(4)?);
    let (list, to, seven) =
        (native.immediate_list(), buffer.native().cast(), [7_u8].as_ptr().cast());
    ze!(
        native,
        zeCommandListAppendMemoryFill(list, to, seven, 1, 4, Handle::NULL, 0, std::ptr::null_mut())
    );
    // SAFETY: it is asynchronous, of this context's first engine, and used by nothing else.
    let queue = unsafe { gpu.queue_builder().import(NativeQueue::Immediate(list), Owned) }?;
    assert_eq!(queue.read(&buffer)?, [7; 4]);
    Ok(())
}

#[rstest]
fn a_queue_goes_out(
    gpu: Gpu,
    #[values(QueueMode::Immediate, QueueMode::Batched)] mode: QueueMode,
) -> Result<()> {
    let queue = gpu.queue_builder().mode(mode).build()?;
    let last = queue.barrier()?;
    // SAFETY: the context outlives the handle.
    destroy(Native::of(&gpu), unsafe { queue.into_native() }?);
    assert!(last.is_complete()?);
    Ok(())
}

#[rstest]
fn an_event_comes_in(gpu: Gpu, #[values(Borrowed, Owned)] ownership: Ownership) -> Result<()> {
    let (native, queue) = (Native::of(&gpu), gpu.queue()?);
    let pool = native.pool(1);
    let handle = native.event(pool, 0);
    // SAFETY: it is a host-visible event of this context, and only the host signals it.
    let event = unsafe { gpu.import_event(NativeEvent::with_pool(handle, pool), ownership) }?;
    let held = queue.wait_for([&event])?;
    assert!(!event.is_complete()? && !held.is_complete()?);
    drop(event);
    ze!(native, zeEventHostSignal(handle));
    queue.finish()?;
    if ownership == Borrowed {
        // It has not been reset.
        ze!(native, zeEventQueryStatus(handle));
        ze!(native, zeEventDestroy(handle));
        ze!(native, zeEventPoolDestroy(pool));
    }
    Ok(())
}

#[rstest]
fn an_event_goes_out(
    gpu: Gpu,
    #[values(QueueMode::Immediate, QueueMode::Batched)] mode: QueueMode,
) -> Result<()> {
    let (native, queue) = (Native::of(&gpu), gpu.queue_builder().mode(mode).build()?);
    // Each export must send the batch, or these waits would never end.
    let lent = queue.barrier()?;
    ze!(native, zeEventHostSynchronize(lent.native()?, u64::MAX));
    // SAFETY: the context outlives the handles.
    let NativeEvent { event, pool, .. } = unsafe { queue.export_event() }?;
    ze!(native, zeEventHostSynchronize(event, u64::MAX));
    ze!(native, zeEventDestroy(event));
    ze!(native, zeEventPoolDestroy(pool));
    queue.finish()
}

#[rstest]
fn memory_comes_in(
    #[values(FreePolicy::Deferred, FreePolicy::Blocking)] policy: FreePolicy,
    #[values(Borrowed, Owned)] ownership: Ownership,
) -> Result<()> {
    let rig = Setup::new(QueueMode::Immediate, policy).rig();
    let (native, queue) = (Native::of(&rig), rig.queue()?);
    let pointer = native.device_memory(256);
    // SAFETY: the memory is of this context, and freed only after the queue has finished.
    let mut buffer: DeviceBuffer<u32> =
        unsafe { rig.import_buffer(pointer.cast(), 64, ownership) }?;
    assert_eq!(rig.statistics().bytes_in_use, if ownership == Owned { 256 } else { 0 });
    queue.fill(&mut buffer, 1)?;
    drop(buffer);
    queue.finish()?;
    assert_eq!(
        (rig.statistics().bytes_cached, rig.ledger().balance().live(ObjectKind::Memory)),
        (0, 0)
    );
    if ownership == Borrowed {
        ze!(native, zeMemFree(native.context, pointer));
    }
    Ok(())
}

#[rstest]
fn memory_that_does_not_match_is_refused(gpu: Gpu) -> Result<()> {
    let (lender, mut on_stack) = (gpu.host_buffer::<u32>(64)?, [0_u32; 4]);
    let (start, inside) = (lender.native(), lender.native().wrapping_add(1));
    let import = |pointer, len, ownership| -> Result<HostBuffer<u32>> {
        // SAFETY: the memory outlives the buffers, and none of them is used.
        unsafe { gpu.import_buffer(pointer, len, ownership) }
    };
    assert_eq!(import(inside, 63, Borrowed)?.len(), 63);
    for (result, words) in [
        (import(std::ptr::null_mut(), 0, Borrowed), "null"),
        (import(start.wrapping_byte_add(1), 1, Borrowed), "not aligned"),
        (import(on_stack.as_mut_ptr(), 4, Borrowed), "no allocation"),
        (import(inside, 1 << 30, Borrowed), "pass the end"),
        (import(inside, 1, Owned), "only the start"),
        (import(gpu.device_buffer::<u32>(1)?.native(), 1, Borrowed), "Device memory, not Host"),
    ] {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::Misuse && error.to_string().contains(words), "{error}");
    }
    Ok(())
}

#[rstest]
fn memory_goes_out(gpu: Gpu) -> Result<()> {
    let (native, queue) = (Native::of(&gpu), gpu.queue_builder().mode(QueueMode::Batched).build()?);
    let mut buffer = gpu.device_buffer::<u8>(256)?;
    queue.fill(&mut buffer, 1)?;
    // SAFETY: the context outlives the memory.
    let pointer = unsafe { buffer.into_native() }?;
    ze!(native, zeMemFree(native.context, pointer.cast()));
    let statistics = gpu.statistics();
    assert_eq!(statistics.bytes_in_use + statistics.bytes_pending + statistics.bytes_cached, 0);
    Ok(())
}

#[rstest]
fn modules_and_kernels_go_out_and_come_in(
    #[values(Borrowed, Owned)] ownership: Ownership,
) -> Result<()> {
    let rig = Setup::new(QueueMode::Immediate, FreePolicy::Deferred).rig();
    let (native, queue, built) = (Native::of(&rig), rig.queue()?, rig.module()?);
    // SAFETY: the context outlives the module, and the module the kernel.
    let (kernel_handle, module_handle) =
        unsafe { (built.kernel("empty")?.into_native(), built.into_native()) };
    // SAFETY: both are of this context, and destroyed only after the queue has finished.
    let kernel = unsafe {
        rig.import_module(module_handle, ownership)?.import_kernel(kernel_handle, ownership)
    }?;
    assert_eq!((kernel.name(), kernel.native()), ("empty", kernel_handle));
    // SAFETY: the kernel does nothing.
    unsafe { queue.launch(Launch::new(&kernel, 1)) }?;
    drop(kernel);
    queue.finish()?;
    if ownership == Borrowed {
        ze!(native, zeKernelDestroy(kernel_handle));
        ze!(native, zeModuleDestroy(module_handle));
    }
    drop(queue);
    let verdict = rig.verdict();
    assert!(
        verdict.is_clean() && !verdict.report.balance.to_string().contains("LEAK"),
        "{verdict}"
    );
    Ok(())
}
