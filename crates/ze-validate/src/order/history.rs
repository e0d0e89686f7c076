//! Finds commands that touch the same bytes with nothing to order them.
//!
//! Commands are recorded in an order that agrees with happens-before. So it is enough to ask whether
//! the one that is recorded later knows the end of the one that was recorded earlier.
//!
//! Each byte has its last write and the other accesses since, as ranges. An access of many pieces,
//! such as one field of every structure in an array, is kept whole instead, beside its timeline.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::clock::{Clock, TimelineId};
use super::footprint::{Access, Footprint};
use super::uses::{Use, Uses};
use super::work::Work;
use crate::intervals::{Intervals, overlap};

/// An access of more pieces than this is kept whole.
const MOST_PIECES: usize = 16;
/// The kinds of access that several commands may make at once, as they index `History::shared`.
const SHARED: [Access; 3] = [Access::Read, Access::AtomicRead, Access::AtomicWrite];

/// Two commands that nothing orders, the one that was recorded first on the left.
#[derive(Debug)]
pub(crate) struct Race {
    pub sides: [(Arc<Work>, Access); 2],
    /// Some of the bytes that both touch.
    pub bytes: Range<usize>,
}

/// The commands that have accessed a range in one way since its last write.
#[derive(Clone, Debug, Default)]
struct Sharers {
    uses: Uses,
    /// Whether the newest of them is known to come after the writes there.
    follows_writes: bool,
}

#[derive(Debug)]
struct Scattered {
    work: Arc<Work>,
    access: Access,
    footprint: Footprint,
}

/// The accesses that a command that is still to be recorded could race with.
#[derive(Debug, Default)]
pub(crate) struct History {
    writes: Intervals<Arc<Work>>,
    shared: [Intervals<Sharers>; 3],
    /// By timeline, in the order of their positions.
    scattered: BTreeMap<TimelineId, Vec<Scattered>>,
    /// The runs in their footprints.
    scattered_runs: usize,
    /// Every command that is still to be recorded knows this.
    floor: Clock,
}

impl History {
    /// The ranges and runs that it holds.
    pub(crate) fn len(&self) -> usize {
        self.writes.len()
            + self.shared.iter().map(Intervals::len).sum::<usize>()
            + self.scattered_runs
    }

    /// Checks and remembers what `work`, which is ordered, touches.
    pub(crate) fn record(
        &mut self,
        work: &Arc<Work>,
        accesses: &[(Access, Footprint)],
    ) -> Option<Race> {
        let clock = work.clock()?;
        let race = accesses.iter().find_map(|(access, footprint)| {
            let (rival, earlier, bytes) = self.rival(clock, *access, footprint)?;
            Some(Race { sides: [(Arc::clone(rival), earlier), (Arc::clone(work), *access)], bytes })
        });
        // Writes go last, and so replace the command's other accesses to their bytes. Those would
        // vouch for the write to whoever knows only that the command has started.
        let writes = accesses.iter().filter(|it| it.0 == Access::Write);
        for (access, footprint) in accesses.iter().filter(|it| it.0 != Access::Write).chain(writes)
        {
            if footprint.pieces().nth(MOST_PIECES).is_some() {
                self.keep_whole(work, *access, footprint);
                continue;
            }
            for piece in footprint.pieces() {
                match access {
                    Access::Write => self.overwrite(work, piece),
                    _ => self.share(work, *access, piece, race.is_none()),
                }
            }
        }
        race
    }

    /// An earlier access that conflicts with this one, and whose end `clock` does not know.
    fn rival<'a>(
        &'a self,
        clock: &'a Clock,
        access: Access,
        footprint: &Footprint,
    ) -> Option<(&'a Arc<Work>, Access, Range<usize>)> {
        let bounds = footprint.bounds();
        let written = self.unknown_write(clock, access, footprint);
        let shared = || {
            let mut kinds = SHARED.into_iter().filter(|kind| kind.conflicts_with(access));
            kinds.find_map(|kind| {
                self.shared[kind as usize].overlapping(bounds.clone()).find_map(|(range, it)| {
                    let bytes = footprint.first_in(&range)?;
                    Some((&it.uses.unknown_to(clock).next()?.work, kind, bytes))
                })
            })
        };
        let scattered = || {
            let unknown = self.scattered.iter().flat_map(|(&timeline, entries)| {
                let finished = clock.of(timeline).finished;
                entries.iter().rev().take_while(move |it| it.work.position > finished)
            });
            unknown
                .filter(|it| it.access.conflicts_with(access))
                .filter(|it| overlap(&it.footprint.bounds(), &bounds).is_some())
                .filter(|it| !it.work.has_finished_for(clock))
                .find_map(|it| Some((&it.work, it.access, it.footprint.first_shared(footprint)?)))
        };
        written.map(|(work, bytes)| (work, Access::Write, bytes)).or_else(shared).or_else(scattered)
    }

    /// A write that `clock` does not know.
    ///
    /// A command knows all that an earlier reader knew, if it starts after that one. So it skips
    /// such a reader's bytes, and reading a buffer again costs only what was written meanwhile.
    fn unknown_write(
        &self,
        clock: &Clock,
        access: Access,
        footprint: &Footprint,
    ) -> Option<(&Arc<Work>, Range<usize>)> {
        let search = |range: Range<usize>| {
            let writes = self.writes.overlapping(range.clone()).filter(|_| !range.is_empty());
            let mut unknown = writes.filter(|(_, work)| !work.has_finished_for(clock));
            unknown.find_map(|(written, work)| Some((work, footprint.first_in(&written)?)))
        };
        let mut rest = footprint.bounds();
        let sharers = self.shared.get(access as usize).map(|it| it.overlapping(rest.clone()));
        for (range, sharers) in sharers.into_iter().flatten() {
            if sharers.follows_writes
                && sharers.uses.newest().is_some_and(|it| it.has_started_for(clock))
            {
                if let Some(found) = search(range.end..rest.end) {
                    return Some(found);
                }
                rest.end = range.start;
            }
        }
        search(rest)
    }

    fn overwrite(&mut self, work: &Arc<Work>, range: Range<usize>) {
        self.shared.iter_mut().for_each(|sharers| sharers.remove(range.clone()));
        self.writes.set(range, Arc::clone(work));
    }

    /// Adds a sharer. It stands for those that it comes after, so ranges that had only such merge.
    fn share(&mut self, work: &Arc<Work>, access: Access, range: Range<usize>, is_clean: bool) {
        let Some(clock) = work.clock() else { return };
        let ranges = &mut self.shared[access as usize];
        let joined = |sharers: &mut Sharers| {
            sharers.uses.add(Use::by(work), &self.floor);
            sharers.follows_writes = is_clean;
        };
        if let Some(sharers) = ranges.get_mut(&range) {
            sharers.uses.drop_known(clock);
            return joined(sharers);
        }
        let mut earlier = Vec::from_iter(ranges.take(range.clone()));
        earlier.retain_mut(|(_, sharers)| !sharers.uses.drop_known(clock));
        for (range, mut sharers) in [(range, Sharers::default())].into_iter().chain(earlier) {
            joined(&mut sharers);
            ranges.set(range, sharers);
        }
    }

    fn keep_whole(&mut self, work: &Arc<Work>, access: Access, footprint: &Footprint) {
        /// How far back to look for the same access, which a loop makes again and again.
        const RECENT: usize = 32;
        let entries = self.scattered.entry(work.timeline).or_default();
        let is_replaced = |it: &Scattered| {
            (it.access, &it.footprint) == (access, footprint)
                && work.clock().is_some_and(|clock| it.work.has_finished_for(clock))
        };
        match entries.iter().rev().take(RECENT).position(is_replaced) {
            Some(from_end) => drop(entries.remove(entries.len() - 1 - from_end)),
            None => self.scattered_runs += footprint.runs(),
        }
        let at = entries.partition_point(|it| it.work.position <= work.position);
        entries
            .insert(at, Scattered { work: Arc::clone(work), access, footprint: footprint.clone() });
    }

    /// Drops what `floor` knows. Every command that is still to be recorded has to know it too.
    pub(crate) fn sweep(&mut self, floor: Clock) {
        self.writes.retain(|work| !work.has_finished_for(&floor));
        for ranges in &mut self.shared {
            ranges.retain(|sharers| sharers.uses.unknown_to(&floor).next().is_some());
        }
        self.retain_scattered(|it| !it.work.has_finished_for(&floor));
        self.floor = floor;
    }

    /// Drops the history of `range`, whose contents have ended.
    pub(crate) fn forget(&mut self, range: Range<usize>) {
        self.writes.remove(range.clone());
        self.shared.iter_mut().for_each(|sharers| sharers.remove(range.clone()));
        self.retain_scattered(|it| it.footprint.first_in(&range).is_none());
    }

    fn retain_scattered(&mut self, keeps: impl Fn(&Scattered) -> bool) {
        self.scattered.retain(|_, entries| {
            let dropped = entries.extract_if(.., |it| !keeps(it));
            self.scattered_runs -= dropped.map(|it| it.footprint.runs()).sum::<usize>();
            !entries.is_empty()
        });
    }
}

#[cfg(test)]
mod tests;
