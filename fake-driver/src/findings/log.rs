//! The findings of one instance, merged and bounded.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use ze_report::{Finding, Rule, Severity};

use super::sites::Sites;
use super::{Draft, Site};
use crate::embed::Observer;
use crate::{Schedule, Settings};

/// Findings of one rule from more places than this are counted with the last.
pub(super) const PLACES_PER_RULE: usize = 1000;

/// The rule, the message without its digits, and the places.
type Identity = (Rule, String, Vec<Site>, Vec<ze_report::Site>);

pub(crate) struct Log {
    pub sites: Sites,
    pub observer: Option<Arc<dyn Observer>>,
    seed: Option<u64>,
    /// Each with its count so far. They are symbolised when someone looks.
    entries: Vec<Draft>,
    known: FxHashMap<Identity, usize>,
    /// How many entries there are of a rule, and the index of the last.
    tally: FxHashMap<(Rule, Severity), (usize, usize)>,
}

impl Log {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            sites: Sites::new(settings.num_callers),
            observer: None,
            seed: if let Schedule::Random(seed) = settings.schedule { Some(seed) } else { None },
            entries: Vec::new(),
            known: FxHashMap::default(),
            tally: FxHashMap::default(),
        }
    }

    /// Forgets the findings, but not the places.
    pub(crate) fn clear(&mut self) {
        self.entries.clear();
        self.known.clear();
        self.tally.clear();
    }

    pub(crate) fn add(&mut self, draft: Draft) {
        let Draft { finding, sites } = &draft;
        let identity = (
            finding.rule,
            finding.message.replace(|letter: char| letter.is_ascii_digit(), ""),
            sites.iter().map(|&(_, site)| site).collect(),
            finding.sites.clone(),
        );
        let (places, last) = self.tally.entry((finding.rule, finding.severity)).or_default();
        let overflow = (*places >= PLACES_PER_RULE).then_some(*last);
        if let Some(index) = self.known.get(&identity).copied().or(overflow) {
            let count = &mut self.entries[index].finding.count;
            *count = count.saturating_add(finding.count);
            self.observer.iter().for_each(|observer| observer.repeated(index, *count));
            return;
        }
        let index = self.entries.len();
        (*places, *last) = (*places + 1, index);
        self.known.insert(identity, index);
        self.observer.iter().for_each(|observer| observer.finding(index, &self.render(&draft)));
        self.entries.push(draft);
    }

    pub(crate) fn findings(&self) -> Vec<Finding> {
        self.entries.iter().map(|draft| self.render(draft)).collect()
    }

    /// The finding with its backtraces, after any places in a kernel that it already has.
    pub(crate) fn render(&self, draft: &Draft) -> Finding {
        let mut finding = draft.finding.clone();
        for &(label, site) in &draft.sites {
            finding = finding.with_site(label, self.sites.frames(site));
        }
        finding.notes.extend(self.seed.map(|seed| format!("the schedule was random, seed {seed}")));
        finding
    }
}
