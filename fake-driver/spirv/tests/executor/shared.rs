//! Memory for several threads, which knows its unwritten bytes.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use ze_spirv::{Access, Allocation, Bytes, Resolved, SharedMemory, Unwritten};

use crate::device::SPACING;

#[derive(Default)]
pub(crate) struct Shared(Vec<Block>);

pub(crate) struct Block {
    bytes: Mutex<Vec<u8>>,
    /// Counts the bytes stored. A round that is undone adds to them.
    pub(crate) stored: AtomicUsize,
    pub(crate) unwritten: Arc<Unwritten>,
    pub(crate) allocation: Allocation,
    /// Sees each read and write of its bytes.
    pub(crate) on_access: fn(Access, Range<u64>),
}

impl Shared {
    /// An allocation that nothing has written. Its tag is its address.
    pub(crate) fn fresh(&mut self, size: usize) -> u64 {
        let base = (self.0.len() as u64 + 1) * SPACING;
        self.0.push(Block {
            bytes: Mutex::new(vec![0; size]),
            stored: AtomicUsize::new(0),
            unwritten: Arc::new(Unwritten::new(size as u64, base)),
            allocation: Allocation::new(self.0.len(), base, size as u64),
            on_access: |_, _| {},
        });
        base
    }

    pub(crate) fn put<T: Pod>(&mut self, values: &[T]) -> u64 {
        let base = self.fresh(size_of_val(values));
        let block = self.block(base);
        block.bytes = Mutex::new(bytemuck::cast_slice(values).to_vec());
        block.unwritten.write(0..size_of_val(values) as u64);
        base
    }

    pub(crate) fn block(&mut self, base: u64) -> &mut Block {
        &mut self.0[(base / SPACING) as usize - 1]
    }

    pub(crate) fn get<T: Pod>(&mut self, base: u64) -> Vec<T> {
        let bytes = self.block(base).bytes.get_mut().unwrap();
        bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }
}

impl SharedMemory for Shared {
    fn resolve(&self, address: u64) -> Option<Resolved<'_>> {
        let block = self.0.get(((address / SPACING) as usize).checked_sub(1)?)?;
        let is_inside = address % SPACING < block.bytes.lock().unwrap().len() as u64;
        is_inside.then(|| Resolved::new(block.allocation, block))
    }
}

impl Bytes for &Block {
    fn read(&mut self, offset: u64, into: &mut [u8]) {
        (self.on_access)(Access::Read, offset..offset + into.len() as u64);
        into.copy_from_slice(&self.bytes.lock().unwrap()[offset as usize..][..into.len()]);
    }

    fn write(&mut self, offset: u64, from: &[u8]) {
        (self.on_access)(Access::Write, offset..offset + from.len() as u64);
        self.stored.fetch_add(from.len(), Ordering::Relaxed);
        self.bytes.lock().unwrap()[offset as usize..][..from.len()].copy_from_slice(from);
    }

    fn unwritten(&self) -> Option<Arc<Unwritten>> {
        Some(Arc::clone(&self.unwritten))
    }
}
