//! The heap's policy, against a mock driver and mock queues.

use std::panic::Location;
use std::sync::Arc;

use level_zero_sys::*;
use mockall::Sequence;
use mockall::predicate::{always, eq, function};

use super::*;
use crate::ErrorKind;
use crate::memory::cache::tests::HOST;

type TestHeap = Heap<MockSupplier, MockProgress>;

/// A heap whose queues have nothing to retire when polled.
fn heap(limit: usize) -> TestHeap {
    let mut heap = Heap::new(MockSupplier::new(), MockProgress::new(), limit);
    heap.progress.expect_poll().returning(|| Ok(()));
    heap.supplier.expect_allocate_spare().return_const(None);
    heap
}

fn out_of_memory() -> Error {
    Error::driver(Function::zeMemAllocHost, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, None)
}

fn allocate(heap: &TestHeap, size: usize) -> Result<u32> {
    let origin = Location::caller();
    let request = Request { place: HOST, size, rounded: Some(size), may_block: true, origin };
    heap.allocate(&request).map(|block| block.raw)
}

/// As if a buffer had been made and dropped.
fn drop_block(heap: &TestHeap, raw: u32, size: usize) {
    heap.adopt(size);
    heap.recycle(Block::new(raw, size, Some(HOST)));
}

#[test]
fn a_warm_pair_calls_nobody() {
    let heap = Heap::new(MockSupplier::new(), MockProgress::new(), 100);
    drop_block(&heap, 7, 100);
    assert_eq!(allocate(&heap, 100).unwrap(), 7);
    let expected = MemoryStatistics {
        bytes_in_use: 100,
        peak_bytes: 100,
        cache_hits: 1,
        ..Default::default()
    };
    assert_eq!(heap.account(), expected);
}

#[test]
fn a_block_dropped_under_a_launch_is_reused_only_after_it() {
    let mut heap = heap(1000);
    heap.supplier.expect_allocate().once().returning(|_| Ok(8));
    let epoch = heap.enter_epoch();
    drop_block(&heap, 7, 100);
    assert_eq!(allocate(&heap, 100).unwrap(), 8);
    assert_eq!((heap.account().bytes_pending, heap.account().cache_misses), (100, 1));
    heap.leave_epoch(epoch);
    assert_eq!(allocate(&heap, 100).unwrap(), 7);
}

#[test]
fn it_waits_for_pending_blocks_only_past_the_limit_and_when_it_may() {
    for (limit, may_wait, waits) in [(200, true, 0), (199, true, 1), (199, false, 0), (99, true, 1)]
    {
        let mut heap = heap(limit);
        heap.supplier.expect_may_wait().return_const(may_wait);
        heap.supplier.expect_allocate().once().returning(|_| Ok(8));
        heap.progress.expect_retire_some().times(waits).returning(|_| Ok(false));
        heap.enter_epoch();
        drop_block(&heap, 7, 100);
        assert_eq!(allocate(&heap, 100).unwrap(), 8);
    }
}

#[test]
fn a_miss_makes_room_under_the_limit() {
    let mut heap = heap(700);
    drop_block(&heap, 1, 300);
    drop_block(&heap, 2, 400);
    heap.supplier.expect_may_wait().return_const(true);
    let with_deadline = function(Option::is_some);
    heap.supplier.expect_release().with(eq(1), with_deadline).once().return_const(None);
    heap.supplier.expect_allocate().once().returning(|_| Ok(3));
    assert_eq!(allocate(&heap, 256).unwrap(), 3);
    assert_eq!(heap.account().bytes_cached, 400);
}

#[test]
fn a_hit_gives_back_surplus_without_waiting_and_keeps_what_is_refused() {
    let mut heap = heap(100);
    drop_block(&heap, 1, 300);
    drop_block(&heap, 2, 400);
    heap.supplier.expect_release().with(eq(1), eq(None)).once().return_const(Some(1));
    assert_eq!(allocate(&heap, 400).unwrap(), 2);
    let statistics = heap.account();
    assert_eq!((statistics.bytes_cached, statistics.bytes_pending), (300, 0));
}

#[test]
fn out_of_memory_trims_and_fails_if_nothing_is_pending() {
    let mut heap = heap(1000);
    drop_block(&heap, 1, 300);
    heap.supplier.expect_launches().returning(Vec::new);
    heap.progress.expect_last_commands().returning(Vec::new);
    heap.supplier.expect_drain().return_const(false);
    let mut order = Sequence::new();
    let refuse = |heap: &mut TestHeap, order: &mut Sequence| {
        let refusal = heap.supplier.expect_allocate().once().in_sequence(order);
        refusal.returning(|_| Err(out_of_memory()));
    };
    refuse(&mut heap, &mut order);
    heap.supplier.expect_release().once().in_sequence(&mut order).return_const(None);
    refuse(&mut heap, &mut order);
    assert_eq!(allocate(&heap, 500).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(heap.account(), MemoryStatistics { peak_bytes: 300, ..Default::default() });
}

#[test]
fn another_failure_is_not_retried() {
    let mut heap = heap(1000);
    heap.supplier.expect_allocate().once().returning(|_| Err(Error::misuse("no")));
    assert_eq!(allocate(&heap, 500).unwrap_err().kind(), ErrorKind::Misuse);
    let created = heap.with_room(true, || Err::<(), _>(Error::misuse("no")));
    assert_eq!(created.unwrap_err().kind(), ErrorKind::Misuse);
}

#[test]
fn a_closed_heap_keeps_nothing_and_gives_nothing() {
    let mut heap = heap(1000);
    drop_block(&heap, 1, 300);
    heap.supplier.expect_release().with(eq(1), always()).once().return_const(None);
    heap.close(None);
    heap.supplier.expect_release().with(eq(2), eq(None)).once().return_const(Some(2));
    heap.supplier.expect_park().with(eq(2)).once().return_const(());
    drop_block(&heap, 2, 300);
    assert_eq!(allocate(&heap, 300).unwrap_err().kind(), ErrorKind::Closed);
}

#[test]
fn surplus_is_what_is_unwanted_or_idle_beyond_the_limit() {
    let mut heap = heap(300);
    heap.adopt(1000);
    drop_block(&heap, 1, 300);
    heap.release_surplus();

    heap.supplier.expect_release().with(eq(2), function(Option::is_some)).once().return_const(None);
    assert_eq!(allocate(&heap, 300).unwrap(), 1);
    heap.recycle(Block::new(2, 300, None));
    heap.release_surplus_and_wait();
    assert_eq!((heap.account().bytes_in_use, heap.account().bytes_cached), (1000, 0));
}

#[test]
fn an_exported_block_leaves_the_accounts() {
    let heap = heap(0);
    heap.adopt(500);
    heap.disown(300);
    let expected = MemoryStatistics { bytes_in_use: 200, peak_bytes: 500, ..Default::default() };
    assert_eq!(heap.account(), expected);
}

#[test]
fn a_hit_gives_back_an_unwanted_block_under_the_limit_too() {
    let mut heap = heap(1000);
    drop_block(&heap, 1, 300);
    heap.adopt(300);
    heap.recycle(Block::new(2, 300, None));
    heap.supplier.expect_release().with(eq(2), eq(None)).once().return_const(None);
    assert_eq!(allocate(&heap, 300).unwrap(), 1);
}

#[test]
fn spare_room_is_taken_with_no_poll_however_much_is_in_use() {
    let mut heap = Heap::new(MockSupplier::new(), MockProgress::new(), 1000);
    heap.adopt(5000);
    heap.supplier.expect_allocate_spare().once().return_const(Some(3));
    assert_eq!(allocate(&heap, 100).unwrap(), 3);
}

#[test]
fn a_drop_closes_the_epoch_to_later_launches() {
    let heap = heap(1000);
    let epoch = heap.enter_epoch();
    assert!(heap.is_open(epoch));
    drop_block(&heap, 1, 100);
    assert!(!heap.is_open(epoch));
}

#[test]
fn an_image_is_awaited_only_while_commands_alone_hold_it() {
    let heap = heap(0);
    let drop_image = |object: &Arc<()>, hazards| {
        heap.expect_release(DroppedImage { object: Arc::downgrade(object) as _, hazards });
    };
    let (of_a_command, of_a_graph, graph) = (Arc::new(()), Arc::new(()), Arc::default());
    drop_image(&Arc::new(()), Weak::new());
    drop_image(&of_a_command, Weak::new());
    drop_image(&of_a_graph, Arc::downgrade(&graph));
    assert_eq!((heap.expects_memory(), heap.state.lock().images.len()), (true, 2));
    drop(of_a_command);
    assert!(!heap.expects_memory());
}
