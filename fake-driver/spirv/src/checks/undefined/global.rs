//! The marks of a region of global memory.
//!
//! A byte is undefined if the launch copied an undefined one there, or if it was unwritten before
//! and the launch has not written it. The launch knows the bytes that it wrote in any case, so a
//! store costs nothing here, and the allocation's [`Unwritten`] is updated once, at the end.

use std::ops::Range;
use std::sync::Arc;

use super::{Cause, Mark, MarkedBytes};
use crate::batch::{AccessSets, Batch};
use crate::unwritten::Runs;
use crate::{Access, Origin, Unwritten};

pub(crate) struct RegionMarks {
    before: Arc<Unwritten>,
    /// Tells this launch from others that run at the same time.
    launch: usize,
    is_writer: bool,
    /// Bytes that were found to be written before.
    written: Range<u64>,
    copied: Runs,
}

impl RegionMarks {
    pub(crate) fn new(before: Arc<Unwritten>, launch: usize) -> Self {
        Self { before, launch, is_writer: false, written: 0..0, copied: Runs::default() }
    }

    #[inline]
    pub(crate) fn read(
        &mut self,
        batch: &Batch<'_>,
        accessed: &AccessSets,
        found: &mut Vec<MarkedBytes>,
    ) {
        let is_written = self.written.start == 0 && batch.end <= self.written.end;
        let is_known_defined = is_written && self.copied.is_empty();
        if !is_known_defined && !self.is_defined(batch, accessed) {
            self.read_each_lane(batch, accessed, found);
        }
    }

    /// It may say no of bytes that are.
    fn is_defined(&mut self, batch: &Batch<'_>, accessed: &AccessSets) -> bool {
        let (mut all, mut before) = (self.copied.is_empty(), None);
        let covers = |outer: &Range<u64>, inner: &Range<u64>| {
            outer.start <= inner.start && inner.end <= outer.end
        };
        batch.footprint.spans(|bytes| {
            if all
                && !covers(&self.written, &bytes)
                && !accessed[Access::Write as usize].contains(bytes.clone())
            {
                self.written =
                    before.get_or_insert_with(|| self.before.lock()).runs.gap_at(bytes.start);
                all = covers(&self.written, &bytes);
            }
        });
        all
    }

    fn read_each_lane(
        &self,
        batch: &Batch<'_>,
        accessed: &AccessSets,
        found: &mut Vec<MarkedBytes>,
    ) {
        let before = self.before.lock();
        // What a launch beside this one has written is not known, so it may be anything.
        let is_known = before.writers.iter().all(|&writer| writer == self.launch);
        let is_ours = |offset: u64| {
            let sets = [Access::Write, Access::AtomicWrite].map(|kind| &accessed[kind as usize]);
            sets.iter().any(|set| set.word(offset / 64) >> (offset % 64) & 1 != 0)
        };
        let mut latest: Option<(Origin, Mark)> = None;
        batch.footprint.each(|lane, start| {
            let mut add = |run: Range<u64>, origin| {
                latest.take_if(|(known, _)| *known != origin);
                let mark = &latest
                    .get_or_insert_with(|| (origin, Mark::unwritten_byte(origin, batch.point)))
                    .1;
                found.push(MarkedBytes {
                    lane,
                    bytes: run.start - start..run.end - start,
                    mark: mark.clone(),
                });
            };
            let bytes = start..start + batch.footprint.size;
            self.copied.within(bytes.clone()).for_each(|(run, origin)| add(run, origin));
            for (mut run, origin) in before.runs.within(bytes).filter(|_| is_known) {
                while let Some(first) = run.find(|&offset| !is_ours(offset)) {
                    let end = run.end;
                    add(first..run.find(|&offset| is_ours(offset)).unwrap_or(end), origin);
                }
            }
        });
    }

    /// The batch stores defined bytes, but for those that are `marked`.
    #[inline]
    pub(crate) fn write(&mut self, batch: &Batch<'_>, marked: &[MarkedBytes]) {
        if !std::mem::replace(&mut self.is_writer, true) {
            self.before.lock().writers.push(self.launch);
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
                self.copied.remove(bytes.clone());
                self.copied.insert(bytes, origin);
            }
        }
    }

    /// Tells the allocation what the launch did to it, and says whether it had room for all of that.
    pub(crate) fn finish(&self, accessed: &AccessSets) -> bool {
        if [Access::Write, Access::AtomicWrite]
            .iter()
            .all(|&kind| accessed[kind as usize].is_empty())
        {
            return true;
        }
        let runs = &mut self.before.lock().runs;
        let was_full = runs.is_full();
        for kind in [Access::Write, Access::AtomicWrite] {
            if !runs.is_empty() {
                accessed[kind as usize].ranges(0).into_iter().for_each(|bytes| runs.remove(bytes));
            }
        }
        self.copied.within(0..u64::MAX).for_each(|(bytes, origin)| runs.insert(bytes, origin));
        was_full || !runs.is_full()
    }
}

impl Drop for RegionMarks {
    fn drop(&mut self) {
        if self.is_writer {
            let writers = &mut self.before.lock().writers;
            if let Some(index) = writers.iter().position(|&writer| writer == self.launch) {
                writers.swap_remove(index);
            }
        }
    }
}
