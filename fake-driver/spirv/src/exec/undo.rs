//! What groups that are being tried have overwritten, so that it can be put back.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::regions::Regions;
use super::updates::Updates;
use crate::batch::Batch;
use crate::batch::Rectangle;
use crate::bytes::Bulk;

/// The threads take no more groups once their logs have so many bytes together.
const ROUND_BYTES: usize = 1 << 25;
/// A thread gives up once the groups that it has taken make its log this large.
const LOG_BYTES: usize = 1 << 26;

/// What the threads of a round share. What changes has a cache line of its own.
pub(super) struct Round {
    /// Each thread's part of [`ROUND_BYTES`].
    log_bytes: usize,
    /// Numbers the stores of all threads.
    tickets: Padded<AtomicU64>,
    failed: Padded<AtomicBool>,
}

#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

impl Round {
    pub(super) fn new(threads: usize) -> Self {
        Self {
            log_bytes: ROUND_BYTES / threads,
            tickets: Padded::default(),
            failed: Padded::default(),
        }
    }

    pub(super) fn fail(&self) {
        self.failed.0.store(true, Ordering::Relaxed);
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failed.0.load(Ordering::Relaxed)
    }
}

pub(super) struct Undo<'a> {
    pub(super) round: &'a Round,
    pub(super) log: Log,
}

#[derive(Default)]
pub(super) struct Log {
    stores: Vec<Store>,
    /// The rectangles that were saved, and all their bytes up to `used`.
    areas: Vec<Rectangle>,
    bytes: Vec<u8>,
    used: usize,
    /// The offset and value of each scalar that was saved by a gather.
    offsets: Vec<u64>,
    values: Vec<u64>,
    /// These have not been made, and so need no undoing.
    pub(super) updates: Updates,
}

/// One batch. Its part of each list starts here, and ends where that of the next starts.
struct Store {
    ticket: u64,
    region: u64,
    size: u8,
    areas: usize,
    bytes: usize,
    scalars: usize,
}

impl Undo<'_> {
    /// Takes a ticket after reading and before the store. So of all who store to a byte, the one
    /// with the lowest ticket has saved what it held at the start.
    pub(super) fn save(&mut self, batch: &Batch<'_>, memory: &mut dyn Bulk) {
        let (log, size) = (&mut self.log, batch.footprint.size);
        let (areas, bytes, scalars) = (log.areas.len(), log.used, log.offsets.len());
        let mut save = |area: Rectangle| {
            let end = log.used + (area.width * area.height) as usize;
            if log.bytes.len() < end {
                log.bytes.resize(end + (1 << 16), 0);
            }
            memory.read_rectangle(&area, &mut log.bytes[log.used..end]);
            log.areas.push(area);
            log.used = end;
        };
        match batch.footprint.area() {
            Some(area) => save(area),
            None if size.is_power_of_two() && size <= 8 => {
                batch.footprint.each(|_, offset| log.offsets.push(offset));
            }
            None => batch
                .footprint
                .each(|_, offset| save(Rectangle { offset, width: size, pitch: 0, height: 1 })),
        }
        if log.offsets.len() > scalars {
            log.values.resize(log.offsets.len(), 0);
            memory.gather(&log.offsets[scalars..], size as u8, &mut log.values[scalars..]);
        }
        let ticket = self.round.tickets.0.fetch_add(1, Ordering::AcqRel);
        log.stores.push(Store {
            ticket,
            region: batch.window.base,
            size: size as u8,
            areas,
            bytes,
            scalars,
        });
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
    #[inline]
    fn size(&self) -> usize {
        size_of_val(&self.stores[..])
            + self.used
            + self.updates.size()
            + size_of_val(&self.areas[..])
            + 2 * size_of_val(&self.offsets[..])
    }

    pub(super) fn clear(&mut self) {
        self.stores.clear();
        self.areas.clear();
        self.offsets.clear();
        self.values.clear();
        self.updates.clear();
        self.used = 0;
    }

    fn undo_last(&mut self, regions: &mut Regions<'_>) {
        let Some(store) = self.stores.pop() else { return };
        if let Some(index) = regions.find(store.region) {
            let (memory, mut start) = (&mut regions.list[index].bytes, store.bytes);
            for area in &self.areas[store.areas..] {
                memory.write_rectangle(area, &self.bytes[start..]);
                start += (area.width * area.height) as usize;
            }
            memory.scatter(
                &self.offsets[store.scalars..],
                store.size,
                &self.values[store.scalars..],
            );
        }
        self.areas.truncate(store.areas);
        self.offsets.truncate(store.scalars);
        self.values.truncate(store.scalars);
    }
}

/// Undoes the stores of a round, the latest first.
pub(super) fn roll_back(logs: &mut [Log], regions: &mut Regions<'_>) {
    let latest = |log: &&mut Log| log.stores.last().map(|store| store.ticket);
    while let Some(log) = logs.iter_mut().max_by_key(latest).filter(|log| !log.stores.is_empty()) {
        log.undo_last(regions);
    }
}
