//! Functions by name, Intel's extensions, external memory, atomic attributes and the fabric.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering};

use level_zero_sys::*;
use ze_report::{ObjectKind, Rule};

use crate::gpu::*;

type Import = extern "C" fn(ze_driver_handle_t, Memory, usize) -> ze_result_t;
type Release = extern "C" fn(ze_driver_handle_t, Memory) -> ze_result_t;

#[test]
fn a_function_has_an_address_by_name_exactly_if_it_is_implemented() {
    let gpu = Gpu::default();
    let has = |name: &str| {
        let name = CString::new(name).unwrap();
        ze!(zeDriverGetExtensionFunctionAddress(gpu.driver, name.as_ptr(), &mut null_mut()))
            == ZE_RESULT_SUCCESS
    };
    assert!(
        ["zeCommandListAppendHostFunction", "zeEventGetSignalScope", "zeInit"].into_iter().all(has)
    );
    assert!(gpu.rules().is_empty());
    assert!(
        !["zeRTASBuilderCreateExp", "zeImageGetDeviceOffsetExp", "zeNothing"].into_iter().any(has)
    );
    assert_eq!(gpu.rules(), [Rule::Unsupported].into());
}

#[test]
fn a_kernel_reaches_an_import_until_it_is_released() {
    twins(Rule::DestroyInFlight, |gpu, is_bug| {
        let import: Import = by_name(gpu, c"zexDriverImportExternalPointer");
        let release: Release = by_name(gpu, c"zexDriverReleaseImportedPointer");
        let (mut heap, list) = (vec![0_u32; 2 * WORDS], gpu.in_order());
        let start = heap.as_mut_ptr().cast();
        assert_eq!(import(gpu.driver, start, 2 * BYTES), ZE_RESULT_SUCCESS);
        assert_eq!(gpu.fake.live(ObjectKind::ImportedMemory), 1);
        launch(list, gpu.kernel(c"number", &[start]), WORDS);
        finish(list);
        fill(list, start.wrapping_byte_add(BYTES), NO_EVENT, &[]);
        if !is_bug {
            finish(list);
        }
        assert_eq!(release(gpu.driver, start), ZE_RESULT_SUCCESS);
        finish(list);
        assert_eq!(heap[WORDS - 1..=WORDS], [255, 7]);
    });
}

#[test]
fn imports_neither_overlap_nor_end_twice() {
    breaks(&[Rule::InvalidArgument, Rule::InvalidFree], &settings(), |gpu| {
        let import: Import = by_name(gpu, c"zexDriverImportExternalPointer");
        let release: Release = by_name(gpu, c"zexDriverReleaseImportedPointer");
        let mut heap = [0_u8; 64];
        let start: Memory = heap.as_mut_ptr().cast();
        let results = [32, 16, 64].map(|size| import(gpu.driver, start, size));
        assert_eq!(
            results,
            [ZE_RESULT_SUCCESS, ZE_RESULT_SUCCESS, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE]
        );
        let results = [(); 2].map(|()| release(gpu.driver, start));
        assert_eq!(results, [ZE_RESULT_SUCCESS, ZE_RESULT_ERROR_INVALID_ARGUMENT]);
    });
}

#[test]
fn a_free_calls_back_while_the_memory_is_still_there() {
    #[repr(C)]
    struct Desc(u32, *const c_void, extern "C" fn(Memory), Memory);
    static SEEN: AtomicU32 = AtomicU32::new(0);
    extern "C" fn look(memory: Memory) {
        SEEN.fetch_add(read(memory, 0), Ordering::Relaxed);
    }

    let gpu = Gpu::default();
    let register: extern "C" fn(ze_context_handle_t, &Desc, Memory) -> ze_result_t =
        by_name(&gpu, c"zexMemFreeRegisterCallbackExt");
    let memory = gpu.memory();
    write(memory, 0, 42_u32);
    assert_eq!(
        register(gpu.context, &Desc(0x3_0030, null_mut(), look, memory), memory),
        ZE_RESULT_SUCCESS
    );
    gpu.free(gpu.memory());
    assert_eq!(SEEN.load(Ordering::Relaxed), 0);
    gpu.free(memory);
    assert_eq!(SEEN.load(Ordering::Relaxed), 42);
    assert!(gpu.rules().is_empty());
}

fn import(gpu: &Gpu, fd: i32, out: &mut Memory) -> ze_result_t {
    let flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF;
    let mut import = ze_external_memory_import_fd_t { flags, fd, ..Default::default() };
    let desc = ze_device_mem_alloc_desc_t { pNext: next(&mut import), ..Default::default() };
    ze!(zeMemAllocDevice(gpu.context, &desc, BYTES, 0, gpu.device, out))
}

#[test]
fn an_exported_descriptor_imports_the_same_memory() {
    clean(|gpu| {
        let (list, to, flags) =
            (gpu.in_order(), gpu.memory(), ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF);
        let mut wish = ze_external_memory_export_desc_t { flags, ..Default::default() };
        let desc = ze_device_mem_alloc_desc_t { pNext: next(&mut wish), ..Default::default() };
        let memory: Memory = get!(zeMemAllocDevice(gpu.context, &desc, BYTES, 0, gpu.device));
        let mut export = ze_external_memory_export_fd_t { flags, fd: -1, ..Default::default() };
        let mut properties =
            ze_memory_allocation_properties_t { pNext: next(&mut export), ..Default::default() };
        ok!(zeMemGetAllocProperties(gpu.context, memory, &mut properties, null_mut()));
        let mut imported = null_mut();
        assert_eq!(import(gpu, export.fd, &mut imported), ZE_RESULT_SUCCESS);
        fill(list, memory, NO_EVENT, &[]);
        copy(list, to, imported, NO_EVENT, &[]);
        finish(list);
        assert_eq!(last(to), 7);
        // Neither side counts as unwritten, since the other may have written it.
        for memory in [memory, imported] {
            launch(list, gpu.kernel(c"count", &[memory]), 64);
        }
        finish(list);

        let mut import =
            ze_external_memory_import_fd_t { flags, fd: export.fd, ..Default::default() };
        let (chain, size) = (next(&mut import), 64 << 10);
        let mut whole_page = ze_physical_mem_desc_t { pNext: chain, size, ..Default::default() };
        ok!(zePhysicalMemCreate(gpu.context, gpu.device, &mut whole_page, &mut Default::default()));
    });
    breaks(&[Rule::Unsupported], &settings(), |gpu| {
        assert_eq!(import(gpu, -1, &mut null_mut()), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    });
}

fn set_atomics(gpu: &Gpu, memory: Memory, flags: u32) -> ze_result_t {
    ze!(zeMemSetAtomicAccessAttributeExp(gpu.context, gpu.device, memory, BYTES, flags))
}

#[test]
fn an_atomic_attribute_is_kept_if_the_device_has_it_and_is_idle() {
    twins(Rule::InvalidArgument, |gpu, is_bug| {
        let (list, memory, flags) =
            (gpu.in_order(), gpu.memory(), ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_DEVICE_ATOMICS);
        let refused = set_atomics(gpu, memory, ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_SYSTEM_ATOMICS);
        assert_eq!(refused, ZE_RESULT_ERROR_INVALID_ARGUMENT);
        fill(list, memory, NO_EVENT, &[]);
        if !is_bug {
            finish(list);
        }
        assert_eq!(set_atomics(gpu, memory, flags), ZE_RESULT_SUCCESS);
        let kept: u32 =
            get!(zeMemGetAtomicAccessAttributeExp(gpu.context, gpu.device, memory, BYTES));
        assert_eq!(kept, flags);
        finish(list);
    });
}

#[test]
fn an_atomic_attribute_of_system_memory_changes_only_for_its_range() {
    let settings = settings().capability(ze_fake::Capability::SharedSystemMemory, true);
    let outer = ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_DEVICE_ATOMICS;
    let inner = ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_NO_ATOMICS;
    breaks(&[], &settings, |gpu| {
        let heap = [0_u8; 4];
        let at = |offset: usize| heap[offset..].as_ptr().cast();
        ok!(zeMemSetAtomicAccessAttributeExp(gpu.context, gpu.device, at(0), 3, outer));
        ok!(zeMemSetAtomicAccessAttributeExp(gpu.context, gpu.device, at(1), 1, inner));
        let kept: [u32; 4] = std::array::from_fn(|offset| {
            get!(zeMemGetAtomicAccessAttributeExp(gpu.context, gpu.device, at(offset), 1))
        });
        assert_eq!(kept, [outer, inner, outer, 0]);
    });
}

#[test]
fn a_kernel_keeps_to_the_atomic_attribute() {
    twins(Rule::UnsupportedAccess, |gpu, is_bug| {
        let (list, memory) = (gpu.in_order(), gpu.memory());
        write(memory, 0, 0_u32);
        let flags = match is_bug {
            true => ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_NO_DEVICE_ATOMICS,
            false => ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_NO_HOST_ATOMICS,
        };
        assert_eq!(set_atomics(gpu, memory, flags), ZE_RESULT_SUCCESS);
        launch(list, gpu.kernel(c"count", &[memory]), 64);
        finish(list);
    });
}

#[test]
fn a_kernel_calls_a_function_that_the_host_has_looked_up() {
    clean(|gpu| {
        let (list, module, out) = (gpu.in_order(), gpu.module(FEATURES), gpu.memory());
        let function = get!(zeModuleGetFunctionPointer(module, c"write_nine".as_ptr()));
        let absent =
            ze!(zeModuleGetFunctionPointer(module, c"write_ten".as_ptr(), &mut null_mut()));
        assert_eq!(absent, ZE_RESULT_ERROR_INVALID_FUNCTION_NAME);
        launch(list, kernel_in(module, c"call", &[function, out]), WORDS);
        finish(list);
        assert_eq!(last(out), 9);
    });
}

#[test]
fn lsc_loads_and_stores_count_in_elements_and_are_checked() {
    twins(Rule::OutOfBounds, |gpu, is_bug| {
        let words = if is_bug { 128 } else { 130 };
        let (list, from, to) = (gpu.in_order(), gpu.shared(4 * words), gpu.memory());
        (0..words).for_each(|at| write(from, at, 256 + at as u32));
        launch(list, kernel_in(gpu.module(FEATURES), c"uncached", &[from, to]), 64);
        finish(list);
        assert_eq!([2, 3].map(|at| read::<u8>(to, at)), [2 + 3, 4 + 5]);
    });
}

#[test]
fn each_device_is_a_vertex_of_the_fabric() {
    let gpu = Gpu::new(settings().devices(2).sub_devices(3));
    let (mut count, mut vertices) = (4, [Handle::NULL; 4]);
    ok!(zeFabricVertexGetExp(gpu.driver, &mut count, vertices.as_mut_ptr()));
    let (mut subs, mut edges) = (0, 0);
    ok!(zeFabricVertexGetSubVerticesExp(vertices[1], &mut subs, null_mut()));
    ok!(zeFabricEdgeGetExp(vertices[0], vertices[1], &mut edges, null_mut()));
    assert_eq!([count, subs, edges], [2, 3, 0]);
    assert_eq!(gpu.device, get!(zeFabricVertexGetDeviceExp(vertices[0])));
    ze!(zeFabricVertexGetSubVerticesExp(
        ze_fabric_vertex_handle_t(gpu.device.0),
        &mut subs,
        null_mut()
    ));
    assert_eq!(gpu.rules(), [Rule::InvalidArgument].into());
}
