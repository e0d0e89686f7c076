//! What an instance remembers of each function that has been called.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use crate::findings::Site;

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct FunctionId(usize);

#[derive(Default)]
pub(crate) struct Record {
    pub name: &'static str,
    /// Failed ones included.
    pub calls: u64,
    /// The objects that it has made or destroyed.
    pub in_balance: u64,
    /// Its one site while backtraces are off.
    pub bare_site: Option<Site>,
}

/// A name that is stored twice in the program has two records.
#[derive(Default)]
pub(crate) struct Functions {
    /// By the address and the length of the name, which are quicker to hash than its text.
    ids: FxHashMap<(usize, usize), FunctionId>,
    records: Vec<Record>,
}

impl Functions {
    #[inline]
    pub(crate) fn id(&mut self, name: &'static str) -> FunctionId {
        let key = (name.as_ptr().addr(), name.len());
        self.ids.get(&key).copied().unwrap_or_else(|| {
            self.records.push(Record { name, ..Record::default() });
            *self.ids.entry(key).or_insert(FunctionId(self.records.len() - 1))
        })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Record> {
        self.records.iter()
    }
}

impl From<FunctionId> for usize {
    fn from(id: FunctionId) -> Self {
        id.0
    }
}

impl Index<FunctionId> for Functions {
    type Output = Record;

    fn index(&self, id: FunctionId) -> &Record {
        &self.records[id.0]
    }
}

impl IndexMut<FunctionId> for Functions {
    fn index_mut(&mut self, id: FunctionId) -> &mut Record {
        &mut self.records[id.0]
    }
}
