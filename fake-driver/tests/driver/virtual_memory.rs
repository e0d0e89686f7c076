//! Reserved addresses and the physical memory that is mapped into them.

use std::ptr::null;

use level_zero_sys::*;
use ze_report::{ObjectKind, Rule};

use crate::gpu::*;
use crate::process::Spinner;

type Physical = ze_physical_mem_handle_t;

const PAGE: usize = 64 << 10;
const READ_WRITE: ze_memory_access_attribute_t = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;
const READ_ONLY: ze_memory_access_attribute_t = ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY;

pub(crate) fn reserve(gpu: &Gpu, pages: usize) -> Memory {
    get!(zeVirtualMemReserve(gpu.context, null(), pages * PAGE))
}

pub(crate) fn physical(gpu: &Gpu, pages: usize) -> Physical {
    let mut desc = ze_physical_mem_desc_t { size: pages * PAGE, ..Default::default() };
    get!(zePhysicalMemCreate(gpu.context, gpu.device, &mut desc))
}

fn page(start: Memory, index: usize) -> Memory {
    start.wrapping_byte_add(index * PAGE)
}

fn map(gpu: &Gpu, at: Memory, physical: Physical) {
    ok!(zeVirtualMemMap(gpu.context, at, PAGE, physical, 0, READ_WRITE));
}

fn unmap(gpu: &Gpu, at: Memory) {
    ok!(zeVirtualMemUnmap(gpu.context, at, PAGE));
}

/// A reservation with physical memory of its own at each page.
pub(crate) fn mapped<const PAGES: usize>(gpu: &Gpu) -> (Memory, [Physical; PAGES]) {
    let (start, physicals) = (reserve(gpu, PAGES), [(); PAGES].map(|()| physical(gpu, 1)));
    (0..).zip(physicals).for_each(|(index, physical)| map(gpu, page(start, index), physical));
    (start, physicals)
}

#[test]
fn commands_span_mappings_and_bytes_follow_the_physical_memory() {
    clean(|gpu| {
        let ((start, [_, second]), list, to) = (mapped(gpu), gpu.in_order(), gpu.memory());
        let across = page(start, 1).wrapping_byte_sub(BYTES / 2);
        fill(list, across, NO_EVENT, &[]);
        launch(list, gpu.kernel(c"number", &[across]), 192);
        finish(list);
        unmap(gpu, page(start, 1));
        let elsewhere = reserve(gpu, 1);
        map(gpu, elsewhere, second);
        copy(list, to, elsewhere, NO_EVENT, &[]);
        finish(list);
        assert_eq!([0, 63, 64, 127].map(|index| read::<u32>(to, index)), [128, 191, 7, 7]);
    });
}

#[test]
fn a_recorded_list_uses_what_is_mapped_at_its_submission() {
    twins(Rule::UseAfterDestroy, |gpu, bug| {
        let (start, queue, list) = (reserve(gpu, 1), gpu.queue(), gpu.list());
        fill(list, start, NO_EVENT, &[]);
        for is_mapped in [true, !bug] {
            if is_mapped {
                map(gpu, start, physical(gpu, 1));
            }
            submit(queue, list);
            drain(queue);
            unmap(gpu, start);
        }
    });
}

#[test]
fn only_the_pages_in_use_have_to_stay() {
    for is_kernel in [false, true] {
        let busy = |gpu: &Gpu| {
            let ((start, physicals), list) = (mapped::<2>(gpu), gpu.in_order());
            if is_kernel {
                launch(list, gpu.kernel(c"number", &[start]), WORDS);
            } else {
                fill(list, start, NO_EVENT, &[]);
            }
            (start, physicals, list)
        };
        twins(Rule::FreeInFlight, |gpu, bug| unmap(gpu, page(busy(gpu).0, usize::from(!bug))));
        twins(Rule::DestroyInFlight, |gpu, bug| {
            ok!(zePhysicalMemDestroy(gpu.context, busy(gpu).1[usize::from(!bug)]));
        });
        twins(Rule::FreeInFlight, |gpu, bug| {
            let (start, _, list) = busy(gpu);
            if !bug {
                finish(list);
            }
            ok!(zeVirtualMemFree(gpu.context, start, 2 * PAGE));
        });
    }
}

#[test]
fn a_kernel_uses_the_pages_that_it_runs_into() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let second = page(mapped::<2>(gpu).0, 1);
        let kernel =
            gpu.kernel(c"number", &[second.wrapping_byte_sub(BYTES - usize::from(bug) * 4)]);
        launch(gpu.in_order(), kernel, WORDS);
        unmap(gpu, second);
    });
}

#[test]
fn changing_pages_waits_for_no_kernel_that_cannot_reach_them() {
    let gpu = Gpu::new(settings().kernel_steps(1_000_000));
    let ((start, [_, second]), spinner) = (mapped(&gpu), Spinner::submit(&gpu));
    ok!(zeVirtualMemSetAccessAttribute(gpu.context, start, PAGE, READ_ONLY));
    unmap(&gpu, start);
    ok!(zePhysicalMemDestroy(gpu.context, second));
    ok!(zeVirtualMemFree(gpu.context, start, 2 * PAGE));
    spinner.let_go();
    wait(spinner.done);
    assert_eq!(gpu.rules(), [].into());
}

#[test]
fn pages_have_to_be_mapped_and_writable() {
    twins(Rule::OutOfBounds, |gpu, bug| {
        let start = reserve(gpu, 2);
        map(gpu, start, physical(gpu, 1));
        fill(
            gpu.in_order(),
            start.wrapping_byte_add(PAGE - BYTES + 4 * usize::from(bug)),
            NO_EVENT,
            &[],
        );
    });
    twins(Rule::OutOfBounds, |gpu, bug| {
        let (start, mut alike) = (reserve(gpu, 3), 0);
        ok!(zeVirtualMemMap(gpu.context, start, 3 * PAGE, physical(gpu, 3), 0, READ_WRITE));
        ok!(zeVirtualMemSetAccessAttribute(gpu.context, page(start, 2), PAGE, READ_ONLY));
        let mut access = READ_ONLY;
        ok!(zeVirtualMemGetAccessAttribute(gpu.context, start, 3 * PAGE, &mut access, &mut alike));
        assert_eq!((access, alike), (READ_WRITE, 2 * PAGE));
        let (to, from) = if bug { (2, 1) } else { (1, 2) };
        copy(gpu.in_order(), page(start, to), page(start, from), NO_EVENT, &[]);
    });
}

#[test]
fn a_reservation_is_freed_once_whole_and_last() {
    let free = |gpu: &Gpu, start, pages| ze!(zeVirtualMemFree(gpu.context, start, pages * PAGE));
    twins(Rule::InvalidFree, |gpu, bug| {
        assert_eq!(free(gpu, reserve(gpu, 2), 2 - usize::from(bug)) == ZE_RESULT_SUCCESS, !bug);
    });
    twins(Rule::InvalidFree, |gpu, bug| {
        ze!(zeMemFree(gpu.context, if bug { mapped::<1>(gpu).0 } else { gpu.memory() }));
    });
    twins(Rule::DoubleDestroy, |gpu, bug| {
        let start = mapped::<1>(gpu).0;
        free(gpu, start, 1);
        free(gpu, if bug { start } else { reserve(gpu, 1) }, 1);
    });
    twins(Rule::UseAfterDestroy, |gpu, bug| {
        let starts = [mapped::<1>(gpu).0, mapped::<1>(gpu).0];
        free(gpu, starts[0], 1);
        fill(gpu.in_order(), starts[usize::from(!bug)], NO_EVENT, &[]);
    });
}

#[test]
fn a_mapping_has_to_fit() {
    for (at, size, offset) in
        [(0, PAGE, 0), (1, 100, 0), (1, PAGE, PAGE), (2, PAGE, 0), (1, PAGE, 8)]
    {
        let gpu = Gpu::default();
        let (start, physical) = (reserve(&gpu, 2), physical(&gpu, 1));
        map(&gpu, start, physical);
        let result =
            ze!(zeVirtualMemMap(gpu.context, page(start, at), size, physical, offset, READ_WRITE));
        assert_ne!(result, ZE_RESULT_SUCCESS);
        assert_eq!(gpu.rules(), [Rule::InvalidArgument].into());
    }
}

#[test]
fn physical_memory_counts_against_the_budget_and_both_can_leak() {
    let gpu = Gpu::default();
    let (_, [first, _]) = mapped(&gpu);
    ok!(zePhysicalMemDestroy(gpu.context, first));
    assert_eq!(gpu.fake.device_bytes(), PAGE as u64);
    let leaks = Vec::from_iter(gpu.fake.finish().findings.iter().filter_map(|leak| leak.kind));
    assert_eq!(leaks, [ObjectKind::Context, ObjectKind::VirtualMemory, ObjectKind::PhysicalMemory]);
}
