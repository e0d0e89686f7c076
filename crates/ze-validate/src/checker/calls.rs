//! Counts calls, and picks those that are to fail.

use level_zero_sys::{Function, ze_result_t};
use ze_report::Balance;

use super::entry::{Class, Entry};

/// A failure of some later calls. A call that it hits does nothing else.
#[derive(Clone, Debug)]
pub struct Injection {
    pub calls: Selection,
    /// How many of those calls still succeed first.
    pub spared: u64,
    /// How many fail after that.
    pub times: u64,
    pub result: ze_result_t,
    /// Whether the device is lost at that call, which then answers as on a lost device.
    pub loses_device: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Selection {
    All,
    /// All but the destroys and frees that an error path itself needs.
    Fallible,
    Only(Function),
    /// One function outside the core API.
    Named(&'static str),
}

impl Injection {
    /// Counts a call, and says whether it is hit.
    fn hits(&mut self, entry: &Entry) -> bool {
        let is_chosen = match self.calls {
            Selection::All => true,
            Selection::Fallible => entry.class != Class::CleanUp,
            Selection::Only(function) => entry.function == Some(function),
            Selection::Named(name) => entry.name == name,
        };
        let is_hit = is_chosen && self.spared == 0 && self.times > 0;
        self.spared = self.spared.saturating_sub(is_chosen.into());
        self.times -= u64::from(is_hit);
        is_hit
    }
}

#[derive(Debug)]
struct Record {
    name: &'static str,
    /// Failed ones included.
    calls: u64,
    /// The objects that it has made or destroyed.
    in_balance: u64,
}

#[derive(Debug)]
pub struct Calls {
    /// The core functions by their numbers, then any others as they are first named.
    records: Vec<Record>,
    fallible: u64,
    injections: Vec<Injection>,
    injected: u64,
}

impl Default for Calls {
    fn default() -> Self {
        let record =
            |function: &Function| Record { name: function.name(), calls: 0, in_balance: 0 };
        let records = Function::ALL.iter().map(record).collect();
        Self { records, fallible: 0, injections: Vec::new(), injected: 0 }
    }
}

impl Calls {
    /// The number of a function outside the core API.
    pub(crate) fn number_of(&mut self, name: &'static str) -> usize {
        let known = self.records[Function::ALL.len()..].iter().position(|it| it.name == name);
        known.map(|index| Function::ALL.len() + index).unwrap_or_else(|| {
            self.records.push(Record { name, calls: 0, in_balance: 0 });
            self.records.len() - 1
        })
    }

    /// Counts a call of the function with this `number`, and gives the failures that hit it.
    #[inline]
    pub(crate) fn count(&mut self, number: usize, entry: &Entry) -> Vec<Injection> {
        self.records[number].calls += 1;
        self.fallible += u64::from(entry.class != Class::CleanUp);
        if self.injections.is_empty() { Vec::new() } else { self.hits(entry) }
    }

    #[cold]
    fn hits(&mut self, entry: &Entry) -> Vec<Injection> {
        let hits = self.injections.iter_mut().filter_map(|it| it.hits(entry).then(|| it.clone()));
        let hits = Vec::from_iter(hits);
        self.injected += hits.len() as u64;
        hits
    }

    /// Counts an object that the function with this `number` has made or destroyed.
    #[inline]
    pub(crate) fn count_in_balance(&mut self, number: usize) {
        self.records[number].in_balance += 1;
    }

    pub(crate) fn balance(&self) -> Balance {
        let mut balance = Balance::default();
        let counted = self.records.iter().filter(|record| record.in_balance > 0);
        counted.for_each(|record| balance.add(record.name, record.in_balance));
        balance
    }

    pub fn of(&self, function: Function) -> u64 {
        self.records[function as usize].calls
    }

    pub(crate) fn total(&self) -> u64 {
        self.records.iter().map(|record| record.calls).sum()
    }

    pub(crate) fn fallible(&self) -> u64 {
        self.fallible
    }

    pub(crate) fn injected(&self) -> u64 {
        self.injected
    }

    pub(crate) fn inject(&mut self, injection: Injection) {
        self.injections.push(injection);
    }

    pub fn clear_injections(&mut self) {
        self.injections.clear();
    }
}
