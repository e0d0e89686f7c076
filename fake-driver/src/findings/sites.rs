//! Backtraces, captured as bare addresses and stored once each.

use rustc_hash::FxHashMap;
use ze_report::Frame;

use super::symbols::{self, Location};
use crate::abi::unwind::{StackMark, Unwinder};
use crate::functions::FunctionId;

/// Room for the frames that are hidden later: those of the runtime and the standard library.
const HIDDEN_FRAMES: usize = 32;
/// Calls from more places than this get no backtrace, so that memory stays flat.
const MOST_STACKS: usize = 1 << 17;

/// A place in the program, with the function of the API that it called.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Site(u32);

pub(crate) struct Sites {
    depth: usize,
    unwinder: Unwinder<Site>,

    stacks: Stacks,
}

#[derive(Default)]
struct Stacks {
    /// By the function and the return addresses.
    known: FxHashMap<(FunctionId, Vec<usize>), Site>,
    /// By [`Site`].
    located: Vec<Box<[Location]>>,
    /// Filled when an address is first seen, since its library may be unloaded before the report.
    locations: FxHashMap<usize, Option<Location>>,
}

impl Sites {
    pub(super) fn new(depth: usize) -> Self {
        Self { depth, unwinder: Unwinder::new(), stacks: Stacks::default() }
    }

    /// Where the calling thread is, inside its call of `function`.
    pub(crate) fn of_stack(&mut self, function: FunctionId, mark: StackMark) -> Site {
        let intern = |addresses| self.stacks.intern(function, addresses);
        self.unwinder.identify(
            function.into(),
            mark,
            self.depth.saturating_add(HIDDEN_FRAMES),
            intern,
        )
    }

    /// A site with no frames.
    pub(crate) fn bare(&mut self, function: FunctionId) -> Site {
        self.stacks.intern(function, Vec::new())
    }

    /// The program's own frames at `site`, innermost first.
    pub(crate) fn frames(&self, site: Site) -> Vec<Frame> {
        symbols::lock().frames(&self.stacks.located[site.0 as usize], self.depth)
    }
}

impl Stacks {
    fn intern(&mut self, function: FunctionId, addresses: Vec<usize>) -> Site {
        let mut key = (function, addresses);
        if self.located.len() >= MOST_STACKS && !self.known.contains_key(&key) {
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
