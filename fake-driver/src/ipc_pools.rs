//! The files through which processes share the events of a pool.
//!
//! A file counts the signals and resets of each slot, so a count is odd while the event is signalled.

use std::ops::Range;
use std::sync::Arc;
use std::{io, mem};

use rustc_hash::FxHashMap;

use crate::memory::{Contents, SharedFile};

/// The file starts with the pool's flags.
const HEADER: usize = size_of::<u32>();

/// A slot in the file: its count, and when the work that last signalled it began and ended.
type Record = [[u8; size_of::<u64>()]; 3];

pub(crate) struct IpcPool {
    pub file: Arc<SharedFile>,
    pub flags: u32,
    /// The count of each slot as this process last read or wrote it.
    counts: FxHashMap<u32, u64>,
}

/// What comparing an event with its slot has shown.
pub(crate) enum Exchange {
    Same,
    /// The event had changed, and the file now says so.
    Published,
    Reset,
    /// Another process has signalled it, by work that ran at these times.
    Signalled(Range<u64>),
}

impl IpcPool {
    pub(crate) fn export(flags: u32, slots: u32) -> io::Result<Self> {
        let size = HEADER + slots as usize * size_of::<Record>();
        let file = SharedFile::new(Contents::EventPool, size)?;
        file.write(0, &flags.to_ne_bytes())?;
        Ok(Self { file: Arc::new(file), flags, counts: FxHashMap::default() })
    }

    pub(crate) fn open(file: SharedFile) -> io::Result<Self> {
        let mut flags = [0; HEADER];
        file.read(0, &mut flags)?;
        let flags = u32::from_ne_bytes(flags);
        Ok(Self { file: Arc::new(file), flags, counts: FxHashMap::default() })
    }

    pub(crate) fn slots(&self) -> u32 {
        ((self.file.size - HEADER) / size_of::<Record>()) as u32
    }

    /// Compares a slot with its event here, which is `signalled` at these times or not at all.
    pub(crate) fn exchange(
        &mut self,
        slot: u32,
        signalled: Option<Range<u64>>,
    ) -> io::Result<Exchange> {
        let (offset, mut record) =
            (HEADER + slot as usize * size_of::<Record>(), Record::default());
        self.file.read(offset, record.as_flattened_mut())?;
        let [theirs, start, end] = record.map(u64::from_ne_bytes);
        let (ours, is_signalled) = (self.counts.entry(slot).or_default(), signalled.is_some());
        if is_signalled == (*ours % 2 == 1) {
            return Ok(match mem::replace(ours, theirs) {
                count if count == theirs => Exchange::Same,
                _ if theirs % 2 == 1 => Exchange::Signalled(start..end),
                _ => Exchange::Reset,
            });
        }
        // What happened here came after all that the file holds.
        *ours = theirs.wrapping_add(if is_signalled == (theirs % 2 == 1) { 2 } else { 1 });
        let times = signalled.unwrap_or_default();
        let record = [*ours, times.start, times.end].map(u64::to_ne_bytes);
        // The count goes last, so that whoever reads it finds its times.
        self.file.write(offset + record[0].len(), record[1..].as_flattened())?;
        self.file.write(offset, &record[0])?;
        Ok(Exchange::Published)
    }
}
