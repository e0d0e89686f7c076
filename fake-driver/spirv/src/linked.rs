//! Modules joined by the names that they export and import.

use rustc_hash::FxHashMap;

use crate::Module;
use crate::module::{Contents, Id};

/// A function or variable of one of the linked modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Symbol {
    pub(crate) module: usize,
    pub(crate) id: Id,
}

pub(crate) struct Linked {
    pub(crate) modules: Vec<Module>,
    exports: FxHashMap<String, Symbol>,
}

impl Linked {
    pub(crate) fn new(modules: &[Module]) -> Self {
        let mut exports = FxHashMap::default();
        // A lone module has nobody to export to.
        for (module, contents) in modules.iter().enumerate().filter(|_| modules.len() > 1) {
            for (id, name) in contents.contents().exports() {
                exports.entry(name.to_owned()).or_insert(Symbol { module, id });
            }
        }
        Self { modules: modules.to_vec(), exports }
    }

    pub(crate) fn module(&self, index: usize) -> &Contents {
        self.modules[index].contents()
    }

    pub(crate) fn is_exported(&self, name: &str) -> bool {
        self.exports.contains_key(name)
    }

    /// The functions that a call through a pointer may reach.
    pub(crate) fn function_pointers(&self) -> impl Iterator<Item = Symbol> {
        (0..self.modules.len()).flat_map(move |module| {
            self.module(module).callable().map(move |id| self.resolve(Symbol { module, id }))
        })
    }

    /// The definition that `symbol` stands for: itself, unless another module's takes its place.
    pub(crate) fn resolve(&self, symbol: Symbol) -> Symbol {
        let name = self.module(symbol.module).replaceable_name(symbol.id);
        name.and_then(|name| self.exports.get(name)).copied().unwrap_or(symbol)
    }
}
