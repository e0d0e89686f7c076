//! The ranges of the program's own memory that it has had the driver import.
//!
//! They stay the program's, so they are no regions. Fills and kernels can reach them.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::names::Id;

/// What `zexDriverImportExternalPointer` made.
#[derive(Debug)]
pub struct Import;

/// Each by its start, with its end. No two overlap.
#[derive(Debug, Default)]
pub struct Imports(BTreeMap<usize, (Id, usize)>);

impl Imports {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn at(&self, address: usize) -> Option<(Id, Range<usize>)> {
        self.overlapping(address..address.checked_add(1)?)
    }

    /// The last that reaches into `range`.
    #[inline]
    pub(crate) fn overlapping(&self, range: Range<usize>) -> Option<(Id, Range<usize>)> {
        let (&start, &(id, end)) = self.0.range(..range.end).next_back()?;
        (end > range.start).then_some((id, start..end))
    }

    pub(crate) fn insert(&mut self, id: Id, range: Range<usize>) {
        self.0.insert(range.start, (id, range.end));
    }

    pub(crate) fn remove(&mut self, start: usize) {
        self.0.remove(&start);
    }
}
