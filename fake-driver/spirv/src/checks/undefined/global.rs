//! The marks of a region of global memory.
//!
//! A byte is undefined if the launch copied an undefined one there, or if it was unwritten before
//! and the launch has not written it. The launch knows the bytes that it wrote in any case, so a
//! store costs nothing here, and the allocation's [`Unwritten`] is updated once, at the end.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::Arc;

use super::{Cause, Mark, MarkedBytes};
use crate::batch::{AccessSets, Batch, ByteSet, words};
use crate::unwritten::Origins;
use crate::{Access, Origin, Unwritten};

const WRITES: [Access; 2] = [Access::Write, Access::AtomicWrite];

pub(crate) struct RegionMarks {
    before: Arc<Unwritten>,
    /// The region's offset in its allocation. Only a module's variable has one.
    start: u64,
    /// Tells this launch from others that run at the same time.
    launch: usize,
    is_writer: bool,
    /// Every byte before this one was written before the launch.
    prefix: u64,
    /// The undefined bytes that the launch has stored.
    copied: ByteSet,
    origins: Origins,
}

impl RegionMarks {
    pub(crate) fn new(before: Arc<Unwritten>, start: u64, launch: usize) -> Self {
        let prefix = before.0.read().prefix.saturating_sub(start);
        Self {
            before,
            start,
            launch,
            is_writer: false,
            prefix,
            copied: ByteSet::default(),
            origins: Origins::default(),
        }
    }

    #[inline]
    pub(crate) fn read(
        &self,
        batch: &Batch<'_>,
        accessed: &AccessSets,
        found: &mut Vec<MarkedBytes>,
    ) {
        let is_written = batch.end <= self.prefix && self.copied.is_empty();
        if !(is_written || (self.start == 0 && self.is_defined(batch, accessed))) {
            self.read_each_lane(batch, accessed, found);
        }
    }

    fn is_defined(&self, batch: &Batch<'_>, accessed: &AccessSets) -> bool {
        // All threads share that lock, so it is left alone where the launch reads its own stores.
        let (before, mut undefined) = (LazyCell::new(|| self.before.0.read()), 0);
        let [plain, atomic] = WRITES.map(|kind| &accessed[kind as usize]);
        batch.footprint.stripes(|bytes, pattern| {
            let unsure = bytes.start.max(self.prefix)..bytes.end;
            for (index, bits) in words(unsure.clone()).filter(|_| !unsure.is_empty()) {
                let not_ours = bits & pattern & !(plain.word(index) | atomic.word(index));
                if not_ours != 0 {
                    undefined |= not_ours & !before.written.word(index);
                }
            }
        });
        undefined == 0 && (self.copied.is_empty() || !self.copied.meets(&batch.footprint))
    }

    fn read_each_lane(
        &self,
        batch: &Batch<'_>,
        accessed: &AccessSets,
        found: &mut Vec<MarkedBytes>,
    ) {
        let before = self.before.0.read();
        // What a launch beside this one has written is not known, so it may be anything.
        let is_known = before.writers.iter().all(|&writer| writer == self.launch);
        let [plain, atomic] = WRITES.map(|kind| &accessed[kind as usize]);
        let mut latest: Option<(Origin, Mark)> = None;
        batch.footprint.each(|lane, start| {
            let mut add = |run: Range<u64>, origin| {
                latest.take_if(|(known, _)| *known != origin);
                let new = || (origin, Mark::unwritten_byte(origin, batch.point));
                let mark = latest.get_or_insert_with(new).1.clone();
                found.push(MarkedBytes { lane, bytes: run.start - start..run.end - start, mark });
            };
            let bytes = start..start + batch.footprint.size;
            for run in self.copied.runs(bytes.clone(), true) {
                self.origins.divide(run, Origin::Value, &mut add);
            }
            if is_known {
                let not_ours = plain.runs(bytes, false).flat_map(|run| atomic.runs(run, false));
                for run in not_ours {
                    before.runs(self.in_allocation(run), |run, origin| {
                        add(run.start - self.start..run.end - self.start, origin);
                    });
                }
            }
        });
    }

    /// The batch stores defined bytes, but for those that are `marked`.
    #[inline]
    pub(crate) fn write(&mut self, batch: &Batch<'_>, marked: &[MarkedBytes]) {
        if !std::mem::replace(&mut self.is_writer, true) {
            self.before.0.write().writers.push(self.launch);
        }
        if !self.copied.is_empty() {
            batch.footprint.spans(|bytes| self.copied.remove(bytes));
        }
        // A byte of which any bit is defined counts as written.
        for MarkedBytes { lane, bytes, mark } in marked.iter().filter(|it| it.mark.bits == 0xff) {
            if let (Some(start), &Cause::Unwritten(origin)) =
                (batch.footprint.offset_of(*lane), &mark.source.cause)
            {
                let bytes = start + bytes.start..start + bytes.end;
                self.copied.insert(bytes.clone());
                self.origins.set(bytes, origin);
            }
        }
    }

    /// Tells the allocation what the launch did to it.
    pub(crate) fn finish(&self, accessed: &AccessSets) {
        let before = &mut *self.before.0.write();
        for written in WRITES.map(|kind| &accessed[kind as usize]) {
            if self.start == 0 {
                before.write_all(written);
            } else {
                written.ranges(self.start).into_iter().for_each(|run| before.write(run));
            }
        }
        for run in self.copied.runs(0..u64::MAX, true) {
            self.origins.divide(run, Origin::Value, |run, origin| {
                before.unwrite(self.in_allocation(run), origin);
            });
        }
    }

    fn in_allocation(&self, bytes: Range<u64>) -> Range<u64> {
        self.start + bytes.start..self.start + bytes.end
    }
}

impl Drop for RegionMarks {
    fn drop(&mut self) {
        if self.is_writer {
            let writers = &mut self.before.0.write().writers;
            if let Some(index) = writers.iter().position(|&writer| writer == self.launch) {
                writers.swap_remove(index);
            }
        }
    }
}
