//! Finds commands that touch the same bytes with nothing to order them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::memory::Access;
use smallvec::SmallVec;
use ze_report::Rule;

use super::{Clock, Use, Uses, Work};
use crate::findings::{Draft, Log};
use crate::memory::AddressSpace;

/// Past this many segments accesses are checked but not remembered, so that memory stays bounded.
const MOST_SEGMENTS: usize = 1 << 18;

/// A run of bytes with one history: its last write, and the other accesses since.
#[derive(Clone)]
struct Segment {
    end: usize,
    accesses: SmallVec<[(Access, Uses); 1]>,
}

/// The accesses that a command still to run could race with, by their first address.
///
/// Commands run in an order that agrees with happens-before, so it is enough to ask whether the one
/// that runs later knows of the one that ran earlier.
#[derive(Default)]
pub(crate) struct Shadow {
    segments: BTreeMap<usize, Segment>,
    recorded_since_sweep: usize,
}

impl Shadow {
    /// Checks and remembers what `work` touched. Every command still to run knows `floor`.
    pub(super) fn record(
        &mut self,
        work: &Arc<Work>,
        touched: &[(Access, Range<usize>)],
        floor: &Clock,
        space: &AddressSpace,
        log: &mut Log,
    ) {
        let race = touched.iter().find_map(|(access, range)| self.rival(work, *access, range));
        if let Some(race) = race {
            log.add(race.describe(space));
        }
        if self.recorded_since_sweep > 2 * self.segments.len().max(512) {
            self.recorded_since_sweep = 0;
            self.segments.retain(|_, segment| {
                segment.accesses.iter().any(|(_, uses)| uses.unknown_to(floor).next().is_some())
            });
        }
        for (access, range) in touched.iter().filter(|(_, range)| !range.is_empty()) {
            self.recorded_since_sweep += 4;
            if self.segments.len() < MOST_SEGMENTS {
                self.remember(work, *access, range.clone(), floor);
            }
        }
    }

    fn rival(&self, work: &Arc<Work>, access: Access, range: &Range<usize>) -> Option<Race> {
        let clock = work.clock()?;
        let before_end = self.segments.range(..range.end).rev();
        before_end.take_while(|(_, segment)| segment.end > range.start).find_map(
            |(&start, segment)| {
                let mut conflicting =
                    segment.accesses.iter().filter(|(it, _)| it.conflicts_with(access));
                conflicting.find_map(|(earlier, uses)| {
                    let rival = Arc::clone(&uses.unknown_to(clock).next()?.work);
                    let bytes = start.max(range.start)..segment.end.min(range.end);
                    Some(Race { sides: [(rival, *earlier), (Arc::clone(work), access)], bytes })
                })
            },
        )
    }

    fn remember(&mut self, work: &Arc<Work>, access: Access, range: Range<usize>, floor: &Clock) {
        let add = |segment: &mut Segment| {
            let known = segment.accesses.iter().position(|(kind, _)| *kind == access);
            let index = known.unwrap_or_else(|| {
                segment.accesses.push((access, Uses::default()));
                segment.accesses.len() - 1
            });
            segment.accesses[index].1.add(Use::by(work), floor);
        };
        if access == Access::Write {
            self.forget(range.clone());
        } else {
            self.split_at(range.start);
            self.split_at(range.end);
        }
        let mut next = range.start;
        while next < range.end {
            let following = self.segments.range(next..range.end).next().map(|(&start, _)| start);
            let gap = Segment { end: following.unwrap_or(range.end), accesses: SmallVec::new() };
            let segment = self.segments.entry(next).or_insert(gap);
            add(segment);
            next = segment.end;
        }
    }

    /// Drops the history of `range`, which has been overwritten or freed.
    pub(crate) fn forget(&mut self, range: Range<usize>) {
        self.split_at(range.start);
        self.split_at(range.end);
        self.segments.extract_if(range, |_, _| true).for_each(drop);
    }

    fn split_at(&mut self, address: usize) {
        let before = self.segments.range_mut(..address).next_back();
        if let Some((_, segment)) = before.filter(|(_, segment)| segment.end > address) {
            let rest = segment.clone();
            segment.end = address;
            self.segments.insert(address, rest);
        }
    }
}

struct Race {
    sides: [(Arc<Work>, Access); 2],
    bytes: Range<usize>,
}

impl Race {
    fn describe(mut self, space: &AddressSpace) -> Draft {
        // In the order of submission, so that it reads the same under every schedule.
        self.sides.sort_by_key(|(work, _)| work.submitted);
        let [(first, first_verb), (second, second_verb)] = self.sides.map(|(work, access)| {
            let is_read = !access.writes();
            (work, if is_read { "reads" } else { "writes" })
        });
        let message = format!(
            "{} {second_verb} memory that {} {first_verb}, and nothing orders them",
            second.what, first.what
        );
        let draft = Draft::new(Rule::DataRace, message)
            .site("second appended at", second.appended_at)
            .site("first appended at", first.appended_at);
        let Range { start, end } = self.bytes;
        let draft = match space.at(start) {
            Some(region) => {
                let (start, end) = (start - region.base(), end - region.base());
                let note = format!("both touch bytes {start}..{end} of {region}");
                draft.object(region.owner).site("allocated at", region.allocated).note(note)
            }
            None => draft.note(format!("both touch {start:#x}..{end:#x} of the host's own memory")),
        };
        if first.stream == second.stream {
            let note = format!("both are on {}, where commands only start in order", first.stream);
            draft.note(note).help("append a barrier between them, or use an in-order list")
        } else {
            let note = format!("the first is on {}, the second on {}", first.stream, second.stream);
            draft.note(note).help("signal an event from the first, and wait for it in the second")
        }
    }
}
