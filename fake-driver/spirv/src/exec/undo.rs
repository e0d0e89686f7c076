//! What memory held before a round of groups was tried, so that it can be put back.
//!
//! The first thread that is about to store to a chunk of a region copies that chunk to its log. Any
//! other that comes meanwhile waits for it. So each chunk is saved once, as it was when the round began,
//! and every later store costs only a look at a flag that no longer changes.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::column::CACHE_LINE;
use super::regions::Regions;
use super::updates::Updates;
use crate::batch::{Batch, ByteSet, Window};
use crate::bytes::Bulk;

const CHUNK_BYTES: u64 = 1 << 12;
/// Flags are made in tables of this many, so that those of a huge region cost nothing until it is written.
const TABLE_CHUNKS: usize = 1 << 10;
/// The threads take no more groups once one has used its part of so many bytes.
const ROUND_BYTES: usize = 1 << 26;
/// A thread gives up once the groups that it has taken make its log this large.
const LOG_BYTES: usize = 1 << 26;
/// The most that is kept for the next launch. It leaves room for logs that went past their part.
const SPARE_BYTES: usize = 2 * ROUND_BYTES;

/// For each of a run of chunks, whether it has been saved.
type Table = [Once; TABLE_CHUNKS];

/// What the threads of a round share.
pub(super) struct Round {
    /// Each thread's part of the bytes that the logs should take.
    log_bytes: usize,
    /// By the address of a region, and their number in it.
    tables: Mutex<FxHashMap<(u64, usize), Arc<Table>>>,
    has_failed: AtomicBool,
}

impl Round {
    /// Saving more than `worthwhile_bytes` would cost more than the threads can gain.
    pub(super) fn new(threads: u64, worthwhile_bytes: u64) -> Self {
        Self {
            log_bytes: (worthwhile_bytes.min(ROUND_BYTES as u64) / threads) as usize,
            tables: Mutex::default(),
            has_failed: AtomicBool::new(false),
        }
    }

    pub(super) fn fail(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
    }

    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    #[cold]
    fn table(&self, region: u64, number: usize) -> Arc<Table> {
        let new = || Arc::new([const { Once::new() }; TABLE_CHUNKS]);
        Arc::clone(self.tables.lock().entry((region, number)).or_insert_with(new))
    }
}

/// One thread's part in a round.
pub(super) struct Undo<'a> {
    round: &'a Round,
    pub(super) log: Log,
    /// The round's tables that it has met, by its own index of their region and by their number.
    tables: Vec<Vec<Option<Arc<Table>>>>,
}

#[derive(Default)]
pub(super) struct Log {
    chunks: Vec<Chunk>,
    /// It keeps its length from one round to the next, and is in use up to `used`.
    bytes: Vec<u8>,
    used: usize,
    /// These have not been made, and so need no undoing.
    pub(super) updates: Updates,
}

/// Some bytes of a region that have been saved.
struct Chunk {
    /// The address of the region.
    base: u64,
    offsets: Range<u64>,
    /// Where they start in the log.
    position: usize,
}

impl<'a> Undo<'a> {
    pub(super) fn new(round: &'a Round, log: Log) -> Self {
        Self { round, log, tables: Vec::new() }
    }

    /// Sees to it that the chunks to which a batch is about to store have been saved.
    pub(super) fn save(&mut self, batch: &Batch<'_>, memory: &mut dyn Bulk) {
        let (Self { round, log, tables }, window) = (self, &batch.window);
        if tables.len() <= window.index {
            tables.resize(window.index + 1, Vec::new());
        }
        let tables = &mut tables[window.index];
        let needed = batch.end.div_ceil(CHUNK_BYTES * TABLE_CHUNKS as u64) as usize;
        if tables.len() < needed {
            tables.resize(needed, None);
        }
        batch.footprint.stripes(
            #[inline(always)]
            |bytes, _| {
                for chunk in bytes.start / CHUNK_BYTES..bytes.end.div_ceil(CHUNK_BYTES) {
                    let number = chunk as usize / TABLE_CHUNKS;
                    let table =
                        tables[number].get_or_insert_with(|| round.table(window.base, number));
                    // Forced, or a panic about poison would hide that of the thread before.
                    table[chunk as usize % TABLE_CHUNKS]
                        .call_once_force(|_| log.save(window, chunk, memory));
                }
            },
        );
    }

    pub(super) fn is_full(&self) -> bool {
        self.log.size() > self.round.log_bytes
    }

    #[inline]
    pub(super) fn should_stop(&self) -> bool {
        self.round.has_failed() || self.log.size() > LOG_BYTES
    }
}

impl Log {
    /// Whether they are small enough to be kept for another launch.
    pub(super) fn can_be_kept(logs: &[Self]) -> bool {
        logs.iter().map(|log| log.bytes.len() + log.updates.size()).sum::<usize>() <= SPARE_BYTES
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.used + self.updates.size()
    }

    pub(super) fn clear(&mut self) {
        self.chunks.clear();
        self.updates.clear();
        self.used = 0;
    }

    fn save(&mut self, window: &Window, chunk: u64, memory: &mut dyn Bulk) {
        let offsets = chunk * CHUNK_BYTES..window.size.min((chunk + 1) * CHUNK_BYTES);
        // On AMD's Zen 3 a copy is several times slower to a few bytes past the same place in a page,
        // which is where `malloc` puts a large buffer.
        let start = self.bytes.as_ptr().addr();
        let position = (start + self.used).next_multiple_of(CACHE_LINE) - start;
        let end = position + (offsets.end - offsets.start) as usize;
        if self.bytes.len() < end {
            self.bytes.resize(end, 0);
        }
        memory.read(offsets.start, &mut self.bytes[position..end]);
        self.chunks.push(Chunk { base: window.base, offsets, position });
        self.used = end;
    }

    /// Puts back those bytes of its chunks that any thread has `written`. The rest of a chunk is
    /// left alone, since the host or another launch may have changed it.
    pub(super) fn roll_back(&self, written: &FxHashMap<u64, ByteSet>, regions: &mut Regions<'_>) {
        for Chunk { base, offsets, position } in &self.chunks {
            let saved = &self.bytes[*position..];
            let (Some(written), Some(index)) = (written.get(base), regions.find(*base)) else {
                continue;
            };
            for run in written.runs(offsets.clone(), true) {
                let [start, end] = [run.start, run.end].map(|it| (it - offsets.start) as usize);
                regions.list[index].bytes.write(run.start, &saved[start..end]);
            }
        }
    }
}
