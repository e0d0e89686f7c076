//! The kinds of memory that have [`Bytes`]: the caller's two, a part of either, and our own.

use std::cell::RefCell;

use crate::batch::Rectangle;
use crate::bytes::Bulk;
use crate::{Bytes, Memory, Resolved, SharedMemory};

/// The caller's memory.
#[derive(Clone, Copy)]
pub(crate) enum Global<'a> {
    Exclusive(&'a dyn Exclusive),
    Shared(&'a dyn SharedMemory),
}

impl<'a> Global<'a> {
    pub(super) fn resolve(self, address: u64) -> Option<Resolved<'a>> {
        match self {
            Self::Exclusive(memory) => memory.resolve(address),
            Self::Shared(memory) => memory.resolve(address),
        }
    }
}

/// [`SharedMemory`] for one thread.
pub(crate) trait Exclusive {
    fn resolve(&self, address: u64) -> Option<Resolved<'_>>;
}

impl Exclusive for RefCell<&mut dyn Memory> {
    fn resolve(&self, address: u64) -> Option<Resolved<'_>> {
        let mut memory = self.borrow_mut();
        let mut allocation = memory.resolve(address)?;
        allocation.size = allocation.size.min(memory.bytes(allocation.key).len() as u64);
        Some(Resolved { allocation, bytes: Box::new(Keyed { memory: self, key: allocation.key }) })
    }
}

struct Keyed<'a, 'm> {
    memory: &'a RefCell<&'m mut dyn Memory>,
    key: usize,
}

impl Bytes for Keyed<'_, '_> {
    fn read(&mut self, offset: u64, into: &mut [u8]) {
        Plain(self.memory.borrow_mut().bytes(self.key)).read(offset, into);
    }

    fn write(&mut self, offset: u64, from: &[u8]) {
        Plain(self.memory.borrow_mut().bytes(self.key)).write(offset, from);
    }
}

impl Bulk for Keyed<'_, '_> {
    fn read_rectangle(&mut self, area: &Rectangle, into: &mut [u8]) {
        Plain(self.memory.borrow_mut().bytes(self.key)).read_rectangle(area, into);
    }

    fn write_rectangle(&mut self, area: &Rectangle, from: &[u8]) {
        Plain(self.memory.borrow_mut().bytes(self.key)).write_rectangle(area, from);
    }

    fn gather(&mut self, offsets: &[u64], size: u8, values: &mut [u64]) {
        Plain(self.memory.borrow_mut().bytes(self.key)).gather(offsets, size, values);
    }

    fn scatter(&mut self, offsets: &[u64], size: u8, values: &[u64]) {
        Plain(self.memory.borrow_mut().bytes(self.key)).scatter(offsets, size, values);
    }
}

/// Bytes that nothing else can reach.
#[derive(Default)]
pub(super) struct Plain<T>(pub(super) T);

impl<T: AsMut<[u8]>> Bulk for Plain<T> {}

impl<T: AsMut<[u8]>> Bytes for Plain<T> {
    #[inline(always)]
    fn read(&mut self, offset: u64, into: &mut [u8]) {
        into.copy_from_slice(&self.0.as_mut()[offset as usize..][..into.len()]);
    }

    #[inline(always)]
    fn write(&mut self, offset: u64, from: &[u8]) {
        self.0.as_mut()[offset as usize..][..from.len()].copy_from_slice(from);
    }

    #[inline(always)]
    fn load(&mut self, offset: u64, size: u8) -> u64 {
        let mut value = [0];
        self.gather(&[offset], size, &mut value);
        value[0]
    }

    #[inline(always)]
    fn compare_exchange(&mut self, offset: u64, size: u8, expected: u64, new: u64) -> u64 {
        let old = self.load(offset, size);
        if old == expected {
            self.scatter(&[offset], size, &[new]);
        }
        old
    }
}

/// An allocation from `start` on: one variable of a module's data block.
pub(super) struct Part<'a> {
    pub(super) whole: Box<dyn Bulk + 'a>,
    pub(super) start: u64,
}

impl Bulk for Part<'_> {}

impl Bytes for Part<'_> {
    fn read(&mut self, offset: u64, into: &mut [u8]) {
        self.whole.read(self.start + offset, into);
    }

    fn write(&mut self, offset: u64, from: &[u8]) {
        self.whole.write(self.start + offset, from);
    }

    fn load(&mut self, offset: u64, size: u8) -> u64 {
        self.whole.load(self.start + offset, size)
    }

    fn compare_exchange(&mut self, offset: u64, size: u8, expected: u64, new: u64) -> u64 {
        self.whole.compare_exchange(self.start + offset, size, expected, new)
    }
}

/// The value of up to eight bytes.
pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}
