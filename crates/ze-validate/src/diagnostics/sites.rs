//! Backtraces, captured as bare addresses and stored once each.

use std::mem;

use rustc_hash::FxHashMap;
use ze_report::Frame;

use super::symbols::{self, Location};
use crate::names::Site;
use crate::system::unwind::{StackMark, Unwinder};

/// Room for the frames that are hidden later: those of the runtime and the standard library.
const HIDDEN_FRAMES: usize = 32;
/// Calls from more places than this get no backtrace, so that memory stays flat.
pub(super) const MOST_STACKS: usize = 1 << 17;

pub(super) struct Sites {
    depth: usize,
    unwinder: Unwinder<Site>,
    stacks: Stacks,
    /// The site with no frames of each function.
    bare: Vec<Option<Site>>,
}

#[derive(Default)]
struct Stacks {
    /// By the function and the return addresses.
    known: FxHashMap<(usize, Vec<usize>), Site>,
    /// By [`Site`].
    located: Vec<Box<[Location]>>,
    /// Filled when an address is first seen, since its library may be unloaded before the report.
    locations: FxHashMap<usize, Option<Location>>,
    has_overflowed: bool,
}

impl Sites {
    pub(super) fn new(depth: usize) -> Self {
        Self { depth, unwinder: Unwinder::new(), stacks: Stacks::default(), bare: Vec::new() }
    }

    /// Where the calling thread is, inside its call of `function`. With no `mark` it has no frames.
    #[inline]
    pub(super) fn identify(&mut self, function: usize, mark: Option<StackMark>) -> Site {
        let mut intern = |addresses| self.stacks.intern(function, addresses);
        if let Some(mark) = mark.filter(|_| self.depth > 0) {
            let limit = self.depth.saturating_add(HIDDEN_FRAMES);
            return self.unwinder.identify(function, mark, limit, intern);
        }
        if self.bare.len() <= function {
            self.bare.resize(function + 1, None);
        }
        *self.bare[function].get_or_insert_with(|| intern(Vec::new()))
    }

    /// The place with these return addresses, in no function of the API.
    pub(super) fn at(&mut self, addresses: &[usize]) -> Site {
        self.stacks.intern(usize::MAX, addresses.to_vec())
    }

    /// Whether a stack has found no room since the last call.
    #[inline]
    pub(super) fn take_overflow(&mut self) -> bool {
        mem::take(&mut self.stacks.has_overflowed)
    }

    /// The program's own frames at `site`, innermost first.
    pub(super) fn frames(&self, site: Site) -> Vec<Frame> {
        symbols::lock().frames(&self.stacks.located[site.0 as usize], self.depth)
    }
}

impl Stacks {
    fn intern(&mut self, function: usize, addresses: Vec<usize>) -> Site {
        let mut key = (function, addresses);
        if self.located.len() >= MOST_STACKS && !self.known.contains_key(&key) {
            self.has_overflowed = true;
            key.1.clear();
        }
        *self.known.entry(key).or_insert_with_key(|(_, addresses)| {
            let locate = |&address: &usize| {
                self.locations.entry(address).or_insert_with(|| Location::of_call(address)).clone()
            };
            self.located.push(addresses.iter().filter_map(locate).collect());
            Site(self.located.len() as u32 - 1)
        })
    }
}
