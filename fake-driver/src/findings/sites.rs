//! Backtraces, captured as bare addresses and stored once each.

use rustc_hash::FxHashMap;
use ze_report::Frame;

use super::symbols::{self, Location};
use crate::abi::unwind;

/// Room for the frames that are hidden later: ours, and those of the runtime above us.
const HIDDEN_FRAMES: usize = 32;
/// Calls from more places than this get no backtrace, so that memory stays flat.
const MOST_STACKS: usize = 1 << 17;

/// A place in the program, with the function of the API that it called.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Site(u32);

pub(crate) struct Sites {
    depth: usize,
    /// By the address of the function's name, followed by the return addresses.
    known: FxHashMap<Box<[usize]>, Site>,
    stacks: Vec<Box<[Location]>>,
    /// Filled when an address is first seen, since its library may be unloaded before the report.
    locations: FxHashMap<usize, Option<Location>>,
    scratch: Vec<usize>,
}

impl Sites {
    pub(super) fn new(depth: usize) -> Self {
        let (known, locations) = Default::default();
        Self { depth, known, stacks: Vec::new(), locations, scratch: Vec::new() }
    }

    /// Where the calling thread is, inside its call of `function`.
    pub(crate) fn here(&mut self, function: &'static str) -> Site {
        self.scratch.clear();
        self.scratch.push(function.as_ptr().addr());
        if self.depth > 0 {
            unwind::capture(&mut self.scratch, self.depth.saturating_add(HIDDEN_FRAMES));
        }
        if self.stacks.len() >= MOST_STACKS && !self.known.contains_key(&*self.scratch) {
            self.scratch.truncate(1);
        }
        if let Some(&site) = self.known.get(&*self.scratch) {
            return site;
        }
        let locate = |&address: &usize| {
            self.locations.entry(address).or_insert_with(|| Location::of_call(address)).clone()
        };
        let site = Site(self.stacks.len() as u32);
        self.stacks.push(self.scratch[1..].iter().filter_map(locate).collect());
        self.known.insert(self.scratch.as_slice().into(), site);
        site
    }

    /// The program's own frames at `site`, innermost first.
    pub(crate) fn frames(&self, site: Site) -> Vec<Frame> {
        symbols::lock().frames(&self.stacks[site.0 as usize], self.depth)
    }
}
