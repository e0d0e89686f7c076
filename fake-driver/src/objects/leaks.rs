//! The objects that are still alive: as a balance, and grouped by the place that made them.

use std::collections::BTreeMap;

use ze_report::{Balance, Finding, Report, Rule};

use super::Id;
use crate::findings::{Bytes, Draft, a};
use crate::memory::Allocation;
use crate::state::State;

/// The objects of one kind from one place.
struct Group {
    /// The oldest of them, with its tick first.
    oldest: (u64, Id),
    count: u64,
    bytes: usize,
}

impl State {
    pub(crate) fn balance(&self) -> Balance {
        let mut balance = Balance::default();
        self.functions.iter().for_each(|function| balance.add(function.name, function.in_balance));
        balance
    }
    /// A `leak` for the live objects that were made after `tick`, oldest first.
    pub(crate) fn alive_since(&self, tick: u64) -> Vec<Finding> {
        let mut groups = BTreeMap::new();
        for (id, object) in self.objects.iter() {
            if object.born <= tick || self.default_context == Some(id) {
                continue;
            }
            let empty = Group { oldest: (object.born, id), count: 0, bytes: 0 };
            let group = groups.entry((id.kind(), object.created)).or_insert(empty);
            group.oldest = group.oldest.min((object.born, id));
            group.count += 1;
            group.bytes += object.body::<Allocation>().map_or(0, |memory| memory.size);
        }
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|group| group.oldest);
        // Stacks that differ only in hidden frames become one entry here.
        let mut report = Report::default();
        groups.iter().for_each(|group| report.add(self.log.render(&self.leak(group))));
        report.findings
    }

    fn leak(&self, group: &Group) -> Draft {
        let (_, id) = group.oldest;
        let draft = match self.objects.get(id).and_then(|object| object.body::<Allocation>()) {
            Some(memory) => {
                let message =
                    format!("{} of {} memory was never freed", Bytes(memory.size), memory.kind);
                let draft = Draft::new(Rule::Leak, message).help("free it on every path");
                match group.count {
                    1 => draft,
                    count => draft.note(format!("these {count} hold {}", Bytes(group.bytes))),
                }
            }
            None => Draft::new(Rule::Leak, format!("{} was never destroyed", a(id.noun())))
                .help("destroy it on every path"),
        };
        self.with_life(draft, id).times(group.count)
    }
}
