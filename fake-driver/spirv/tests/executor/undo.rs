//! What a round reads so that it can be undone, and what undoing it writes.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};

use spirv::{Op, StorageClass};
use ze_spirv::Argument::Pointer;
use ze_spirv::{
    Access, Allocation, Bytes, FaultKind, Module, Outcome, Program, Resolved, SharedMemory,
};

use crate::assembler::{Assembler, Type};
use crate::device::line;
use crate::script::{Kind, Place, Script, Shape, Step};
use crate::shared::Shared;
use crate::watched::Watched;

const SHAPE: Shape = Shape { groups: 12, extent: [32, 32], sub_group: 16 };
const LANES: u32 = 64;
/// A chunk for each group, so that each thread has its own to save.
const ELEMENTS: u32 = 1024 * SHAPE.groups;

/// Work-items move their own even elements, and overwrite them. In the last group they also read
/// those of the first. Returns the outcome and the memory.
fn store_to_even_elements(
    threads: usize,
    read_ahead: bool,
    on_access: fn(Access, Range<u64>),
) -> (Outcome, Vec<u32>) {
    let own = Place { space: 0, first: 0, strides: [4, 128, 1024], modulus: ELEMENTS };
    let step = |kind, at| Step { lanes: 0..LANES, from: own, ..Step::new(kind, 4, at) };
    let steps = [
        step(Kind::Copy, Place { first: 2, ..own }),
        step(Kind::Write, own),
        Step { groups: 11..12, ..step(Kind::Read, Place { strides: [4, 128, 0], ..own }) },
    ];

    let mut memory = Shared::default();
    let global = memory.put(&Vec::from_iter(0..ELEMENTS));
    let block = memory.block(global);
    (block.allocation, block.on_access) = (block.allocation.read_ahead(read_ahead), on_access);
    let launch =
        Script::launch(&Script::padded(&steps, 64), SHAPE, &mut memory, global).threads(threads);
    let mut watched = Watched::new(memory, || {});
    let outcome = Script::new().0.run_shared(&launch, &watched);
    assert_eq!(watched.had_another_thread(), threads > 1);
    (outcome, watched.memory.get(global))
}

fn is_even_element(bytes: &Range<u64>) -> bool {
    bytes.start.is_multiple_of(8) && bytes.end == bytes.start + 4
}

/// The host may be writing to the others.
#[test]
fn undoing_a_round_writes_only_the_bytes_that_it_wrote() {
    let [alone, together] = [1, 3].map(|threads| {
        store_to_even_elements(threads, true, |access, bytes| {
            assert!(access == Access::Read || is_even_element(&bytes), "{bytes:?}");
        })
    });
    assert!(matches!(alone.0.faults[0].kind, FaultKind::Race { .. }));
    assert!(alone == together);
}

#[test]
fn without_read_ahead_only_what_the_kernel_names_is_read() {
    let [alone, together] = [1, 3].map(|threads| {
        store_to_even_elements(threads, false, |_, bytes| {
            assert!(is_even_element(&bytes), "{bytes:?}");
        })
    });
    assert!(alone == together);
}

#[test]
fn a_panic_while_a_chunk_is_saved_reaches_the_caller_as_it_was() {
    let result = panic::catch_unwind(AssertUnwindSafe(|| {
        store_to_even_elements(2, true, |_, bytes| assert!(is_even_element(&bytes), "on purpose"))
    }));
    assert_eq!(result.unwrap_err().downcast_ref(), Some(&"on purpose"));
}

/// A huge allocation that keeps nothing, and counts the bytes that are read.
#[derive(Default)]
struct Void(AtomicU64);

impl Void {
    const BASE: u64 = 1 << 40;
}

impl SharedMemory for Void {
    fn resolve(&self, address: u64) -> Option<Resolved<'_>> {
        let allocation = Allocation::new(0, Self::BASE, Self::BASE);
        (address / Self::BASE == 1).then(|| Resolved::new(allocation, self))
    }
}

impl Bytes for &Void {
    fn read(&mut self, _: u64, into: &mut [u8]) {
        self.0.fetch_add(into.len() as u64, Ordering::Relaxed);
    }

    fn write(&mut self, _: u64, _: &[u8]) {}
}

#[test]
fn stores_that_are_far_apart_soon_end_the_rounds() {
    const GROUPS: u32 = 32;
    const LANES: u32 = 1024;
    /// From a work-item's cells to its page.
    const SCALE: u64 = 4096 / 32;
    let mut kernel = Assembler::new();
    let ulong = kernel.ty(Type::Int(64));
    let pointer = kernel.pointer(StorageClass::CrossWorkgroup, ulong);
    let (cell, scale) = (kernel.cell(0, ulong), kernel.constant(64, SCALE));
    let cell = kernel.compute(Op::ConvertPtrToU, ulong, &[cell]);
    let page = kernel.compute(Op::IMul, ulong, &[cell, scale]);
    let value = (0..220).fold(page, |sum, _| kernel.compute(Op::IAdd, ulong, &[sum, page]));
    let page = kernel.compute(Op::ConvertUToPtr, pointer, &[page]);
    kernel.effect(Op::Store, &[page, value]);

    let program = Program::link(&[Module::parse(&kernel.finish()).unwrap()]);
    let launch = line(GROUPS, LANES).arguments(vec![Pointer(Void::BASE / SCALE)]).threads(2);
    let watched = Watched::new(Void::default(), || {});
    let outcome = program.kernel("main").unwrap().run_shared(&launch, &watched);
    assert_eq!(outcome.faults, []);
    assert_eq!(outcome.touched[0].ranges.len() as u32, GROUPS * LANES);
    assert!(watched.had_another_thread());
    let saved_pages = watched.memory.0.into_inner() / 4096;
    assert!(saved_pages < u64::from(GROUPS * LANES / 2), "{saved_pages}");
}
