//! How much memory each root device has, and how much of it is taken.

use rustc_hash::FxHashMap;

pub(crate) struct Budget {
    size: u64,
    taken: FxHashMap<u32, u64>,
}

impl Budget {
    pub(super) fn new(size: u64) -> Self {
        Self { size, taken: FxHashMap::default() }
    }

    /// The bytes of device and shared memory that each root device has.
    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn set_size(&mut self, size: u64) {
        self.size = size;
    }

    pub(crate) fn left(&self, root: u32) -> u64 {
        self.size.saturating_sub(self.taken(root))
    }

    pub(crate) fn taken(&self, root: u32) -> u64 {
        self.taken.get(&root).copied().unwrap_or(0)
    }

    pub(crate) fn taken_in_all(&self) -> u64 {
        self.taken.values().sum()
    }

    /// Host memory has no `root`, and counts against nothing.
    pub(super) fn take(&mut self, root: Option<u32>, bytes: usize) {
        root.into_iter().for_each(|root| *self.taken.entry(root).or_default() += bytes as u64);
    }

    pub(super) fn give_back(&mut self, root: Option<u32>, bytes: usize) {
        root.into_iter().for_each(|root| *self.taken.entry(root).or_default() -= bytes as u64);
    }
}
