//! The findings of one checker, each once with its count.

use std::collections::hash_map::Entry;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use level_zero_sys::ze_result_t;
use rustc_hash::{FxHashMap, FxHashSet};
use ze_report::{Finding, Frame, Rule, Severity};

use super::builder::FindingBuilder;
use super::sites::{MOST_STACKS, Sites};
use crate::names::Site;
use crate::system::{self, unwind::StackMark};

/// Is told of things as they happen, under the checker's lock: it must not call the checker.
///
/// It carries over into a child process, whose findings are numbered from 0 again.
pub trait Observer: Send + Sync {
    /// A finding was made for the first time.
    fn finding(&self, index: usize, finding: &Finding);

    /// The finding with this index has now been made `count` times.
    fn repeated(&self, index: usize, count: u64);

    /// An injected fault hit a call of `function`.
    fn injected(&self, _function: &str, _frames: &[Frame]) {}

    /// Whether the finding with this index, which it has been told of, will not count.
    fn excuses(&self, _index: usize) -> bool {
        false
    }

    /// A call of `function` failed, for the first time in this way and from this place.
    fn refused(&self, _function: &str, _result: ze_result_t, _cause: Option<&str>, _: &[Frame]) {}

    /// Whether [`Self::stalled`] is to be called.
    fn wants_stalls(&self) -> bool {
        false
    }

    /// The wait with this `serial` number lasts, and is this finding if the run is cut short. If it
    /// goes on, it is told of again within `validity`.
    fn stalled(&self, _serial: u64, _finding: &Finding, _validity: Duration) {}

    /// That wait has ended.
    fn resumed(&self, _serial: u64) {}

    /// Whether [`Self::span`] is to be called.
    fn wants_spans(&self) -> bool {
        false
    }

    /// A command ran on the queue or list that `track` names, or a thread waited on track `host`.
    fn span(&self, _track: &str, _name: &str, _time: Range<Instant>) {}
}

/// The rule, the severity, the message without its digits, and the places.
type Identity = (Rule, Severity, String, Vec<Site>, Vec<ze_report::Site>);

/// It has no limit of its own. Its size follows the places in the program, not the length of a run.
pub struct Log {
    sites: Sites,
    observer: Option<Arc<dyn Observer>>,
    /// Goes under every finding.
    note: Option<String>,
    /// Each with its count so far. They are symbolised when someone looks.
    entries: Vec<FindingBuilder>,
    known: FxHashMap<Identity, usize>,
    /// The failures that the observer has been told of, with their causes less the digits.
    refusals: FxHashSet<(Site, ze_result_t, Option<String>)>,
}

impl Log {
    /// Backtraces get up to `depth` frames.
    pub(crate) fn new(depth: usize, note: Option<String>) -> Self {
        let (entries, known, refusals) = Default::default();
        Self { sites: Sites::new(depth), observer: None, note, entries, known, refusals }
    }

    pub(crate) fn observe(&mut self, observer: Arc<dyn Observer>) {
        self.observer = Some(observer);
    }

    #[inline]
    pub(crate) fn observer(&self) -> Option<&dyn Observer> {
        self.observer.as_deref()
    }

    /// The observer, if it wants to hear when things ran.
    #[inline]
    pub fn timeline(&self) -> Option<&dyn Observer> {
        self.observer().filter(|observer| observer.wants_spans())
    }

    /// Where the calling thread is, inside its call of `function`. With no `mark` it has no frames.
    #[inline]
    pub(crate) fn site(&mut self, function: usize, mark: Option<StackMark>) -> Site {
        let site = self.sites.identify(function, mark);
        if self.sites.take_overflow() {
            self.report_lost_backtraces();
        }
        site
    }

    /// The place with these return addresses, in no function of the API.
    pub(crate) fn site_at(&mut self, addresses: &[usize]) -> Site {
        self.sites.at(addresses)
    }

    #[cold]
    fn report_lost_backtraces(&mut self) {
        let message = format!("the program calls from over {MOST_STACKS} distinct stacks");
        let note = "findings from further places have no backtraces, and count as one";
        self.add(FindingBuilder::new(Rule::Incomplete, message).note(note));
    }

    pub(crate) fn frames(&self, site: Site) -> Vec<Frame> {
        system::with_large_stack(|| self.sites.frames(site))
    }

    /// Forgets the findings, but not the places.
    pub(crate) fn clear(&mut self) {
        self.entries.clear();
        self.known.clear();
        self.refusals.clear();
    }

    /// Gives the index of the finding.
    pub(crate) fn add(&mut self, new: FindingBuilder) -> usize {
        let FindingBuilder { finding, sites } = &new;
        let identity = (
            finding.rule,
            finding.severity,
            without_digits(&finding.message),
            sites.iter().map(|&(_, site)| site).collect(),
            finding.sites.clone(),
        );
        let index = *self.known.entry(identity).or_insert(self.entries.len());
        if let Some(known) = self.entries.get_mut(index) {
            let count = &mut known.finding.count;
            *count = count.saturating_add(finding.count);
            self.observer.iter().for_each(|observer| observer.repeated(index, *count));
            return index;
        }
        if let Some(observer) = self.observer() {
            system::with_large_stack(|| observer.finding(index, &self.render(&new)));
        }
        self.entries.push(new);
        index
    }

    pub(crate) fn is_excused(&self, index: usize) -> bool {
        self.observer().is_some_and(|observer| observer.excuses(index))
    }

    /// Tells the observer of a call that has failed at `site`.
    pub(crate) fn add_refusal(
        &mut self,
        function: &str,
        site: Site,
        result: ze_result_t,
        cause: Option<&str>,
    ) {
        if self.refusals.insert((site, result, cause.map(without_digits)))
            && let Some(observer) = self.observer()
        {
            system::with_large_stack(|| {
                observer.refused(function, result, cause, &self.frames(site));
            });
        }
    }

    /// Every finding so far, in the order in which each was first made.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        self.entries.iter().map(|entry| self.render(entry)).collect()
    }

    /// The finding with its backtraces, after any places in a kernel that it already has.
    pub(crate) fn render(&self, builder: &FindingBuilder) -> Finding {
        let mut finding = builder.finding.clone();
        for &(label, site) in &builder.sites {
            finding = finding.with_site(label, self.frames(site));
        }
        finding.notes.extend(self.note.clone());
        finding
    }

    /// Counts as one the findings that read the same: their stacks differ only in hidden frames.
    pub(crate) fn merge(findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
        let (mut merged, mut known) = (Vec::<Finding>::new(), FxHashMap::<_, usize>::default());
        for it in findings {
            match known.entry((it.rule, it.severity, it.kind, it.message.clone(), it.sites.clone()))
            {
                Entry::Occupied(index) => {
                    let count = &mut merged[*index.get()].count;
                    *count = count.saturating_add(it.count);
                }
                Entry::Vacant(index) => {
                    index.insert(merged.len());
                    merged.push(it);
                }
            }
        }
        merged
    }
}

/// Sizes and addresses would make each repeat of a mistake a new one. The digits of a `name` stay,
/// or a suppression for one kernel would also hide another.
fn without_digits(text: &str) -> String {
    let mut is_name = false;
    let is_kept = |&letter: &char| {
        is_name ^= letter == '`';
        is_name || !letter.is_ascii_digit()
    };
    text.chars().filter(is_kept).collect()
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Log").field("entries", &self.entries).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(findings: impl IntoIterator<Item = FindingBuilder>) -> Vec<u64> {
        let mut log = Log::new(0, None);
        findings.into_iter().for_each(|finding| _ = log.add(finding));
        log.findings().iter().map(|finding| finding.count).collect()
    }

    #[test]
    fn an_error_is_no_repeat_of_a_warning() {
        let finding = || FindingBuilder::new(Rule::ArgumentType, "the same words");
        assert_eq!(counts([finding().warning(), finding().error(), finding().warning()]), [2, 1]);
    }

    #[test]
    fn digits_count_only_in_names() {
        let messages = ["4 B under `step1`", "4 B under `step2`", "16 B under `step1`"];
        assert_eq!(counts(messages.map(|it| FindingBuilder::new(Rule::FreeInFlight, it))), [2, 1]);
    }
}
