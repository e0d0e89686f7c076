//! Which bytes of a device allocation nothing has written.
//!
//! Once the program's allocator has told of its blocks, each owner of a block starts afresh. That is
//! followed only if no command of an earlier owner is left, since those would run under the new one.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use ze_spirv::Unwritten;
use ze_validate::tracker::{Region, Tracker};

/// It is `None` once there may have been a write that was not followed.
pub(super) struct Writes(Mutex<Option<Parts>>);

/// By its start, the tick at which a part was taken, and its bytes. The whole has no tick.
type Parts = FxHashMap<usize, (Option<u64>, Arc<Unwritten>)>;

impl Writes {
    pub(super) fn followed() -> Self {
        Self(Mutex::new(Some(Parts::default())))
    }

    pub(super) fn not_followed() -> Self {
        Self(Mutex::new(None))
    }

    /// All counts as written from now on, also for a kernel that is running.
    pub(super) fn give_up(&self) {
        let parts = self.0.lock().take().unwrap_or_default();
        parts.values().for_each(|(_, part)| part.write(0..u64::MAX));
    }

    /// The part of `region` that holds the `bytes` of a command, and their offset in it. A part's
    /// tag is its address.
    pub(super) fn part(
        &self,
        tracker: &Tracker,
        region: &Region,
        bytes: Range<usize>,
    ) -> Option<(Arc<Unwritten>, u64)> {
        let (range, taken) =
            match tracker.blocks(region, tracker.tick()).map(|it| it.at(bytes.start)) {
                _ if bytes.is_empty() => return None,
                None => (&region.range, None),
                Some(Some(block)) if bytes.end <= block.range.end => {
                    block.was_idle.then_some((&block.range, Some(block.taken.tick)))?
                }
                Some(_) => {
                    self.give_up();
                    return None;
                }
            };
        let mut parts = self.0.lock();
        let fresh = || (taken, Arc::new(Unwritten::new(range.len() as u64, range.start as u64)));
        let part = parts.as_mut()?.entry(range.start).or_insert_with(fresh);
        if part.0 != taken {
            *part = fresh();
        }
        Some((Arc::clone(&part.1), (bytes.start - range.start) as u64))
    }
}
