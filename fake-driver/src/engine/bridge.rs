//! Keeps the events of pools that are shared with other processes in step with them.
//!
//! A shared file counts the signals and resets of each slot, so a count is odd while the event is
//! signalled. Another process may be waiting for work that this one never waits for. So that work
//! runs as soon as it can, and counts as seen: the other process may say that it is done.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use std::{io, mem};

use rustc_hash::FxHashMap;

use super::wait::Patience;
use super::{Goal, SignalRef};
use crate::api::Pool;
use crate::call::Call;
use crate::memory::{Contents, SharedFile};
use crate::objects::Id;
use crate::state::State;

/// How often the files are read while the program makes no call.
const PERIOD: Duration = Duration::from_millis(1);
/// The file starts with the pool's flags.
const HEADER: usize = size_of::<u32>();

/// A slot in the file: its count, and when the work that last signalled it began and ended.
type Record = [[u8; size_of::<u64>()]; 3];

pub(crate) struct SharedPool {
    pub file: Arc<SharedFile>,
    /// Whether another process made it.
    pub is_opened: bool,
    /// The count of each slot as this process last read or wrote it.
    counts: FxHashMap<u32, u64>,
}

impl SharedPool {
    pub(crate) fn export(flags: u32, slots: u32) -> io::Result<Self> {
        let file =
            SharedFile::new(Contents::EventPool, HEADER + slots as usize * size_of::<Record>())?;
        file.write(0, &flags.to_ne_bytes())?;
        Ok(Self { file: Arc::new(file), is_opened: false, counts: FxHashMap::default() })
    }

    /// The pool in `file`, with its flags and its number of slots.
    pub(crate) fn open(file: SharedFile) -> io::Result<(Self, u32, u32)> {
        let mut flags = [0; HEADER];
        file.read(0, &mut flags)?;
        let slots = ((file.size - HEADER) / size_of::<Record>()) as u32;
        let pool = Self { file: Arc::new(file), is_opened: true, counts: FxHashMap::default() };
        Ok((pool, u32::from_ne_bytes(flags), slots))
    }
}

#[derive(Default)]
pub(crate) struct Bridge {
    pools: BTreeMap<Id, SharedPool>,
    has_thread: bool,
}

impl Bridge {
    pub(crate) fn get(&self, pool: Id) -> Option<&SharedPool> {
        self.pools.get(&pool)
    }

    pub(crate) fn add(&mut self, pool: Id, shared: SharedPool) {
        self.pools.insert(pool, shared);
    }

    pub(crate) fn remove(&mut self, pool: Id) {
        self.pools.remove(&pool);
    }
}

impl State {
    /// Takes in what other processes did to shared events, and publishes what this one did.
    pub(crate) fn exchange_events(&mut self) {
        if self.bridge.pools.is_empty() {
            return;
        }
        let mut pools = mem::take(&mut self.bridge.pools);
        // A signal that one event takes in may release the work that signals any other.
        let mut is_settled = false;
        while !mem::replace(&mut is_settled, true) {
            for (&id, shared) in &mut pools {
                for (slot, flag) in self.flags_of(id) {
                    is_settled &= !self.exchange(shared, slot, &flag).unwrap_or(false);
                }
            }
        }
        self.bridge.pools = pools;
    }

    fn flags_of(&self, pool: Id) -> Vec<(u32, SignalRef)> {
        let slots = self.objects.key::<Pool>(pool).into_iter().flat_map(|pool| &self[pool].slots);
        slots
            .filter_map(|(&slot, events)| Some((slot, self.event_flag(*events.first()?))))
            .collect()
    }

    /// Says whether the event changed here or in the file.
    fn exchange(
        &mut self,
        shared: &mut SharedPool,
        slot: u32,
        flag: &SignalRef,
    ) -> io::Result<bool> {
        let (offset, mut record) =
            (HEADER + slot as usize * size_of::<Record>(), Record::default());
        shared.file.read(offset, record.as_flattened_mut())?;
        let [theirs, start, end] = record.map(u64::from_ne_bytes);
        let ours = shared.counts.entry(slot).or_default();
        let is_signalled = self.pursue(&Goal::of(flag), Patience::Wait);
        if is_signalled != (*ours % 2 == 1) {
            // What happened here came after all that the file holds.
            *ours = theirs.wrapping_add(if is_signalled == (theirs % 2 == 1) { 2 } else { 1 });
            let times = flag.signal.times().unwrap_or_default();
            let record = [*ours, times.start, times.end].map(u64::to_ne_bytes);
            // The count goes last, so that whoever reads it finds its times.
            shared.file.write(offset + record[0].len(), record[1..].as_flattened())?;
            shared.file.write(offset, &record[0])?;
        } else if mem::replace(ours, theirs) != theirs {
            flag.signal.clear();
            if theirs % 2 == 1 {
                self.signal_with_times(flag, start..end);
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

impl Call<'_> {
    /// Exchanges events, and starts the thread that does so between calls if one is needed.
    pub(crate) fn serve_bridge(&mut self) {
        self.exchange_events();
        if self.bridge.pools.is_empty() || self.bridge.has_thread {
            return;
        }
        self.bridge.has_thread = self.repeat(PERIOD, |state| {
            state.exchange_events();
            state.bridge.has_thread = !state.bridge.pools.is_empty();
            state.bridge.has_thread
        });
    }
}
