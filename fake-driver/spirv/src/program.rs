//! Modules joined by the names that they export and import.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::module::{Contents, Definition, Home, Id};
use crate::{Kernel, Module, address, lower};

/// One or more linked [`Module`]s, and their kernels. Clones are cheap.
#[derive(Clone)]
pub struct Program {
    linked: Arc<Linked>,
    kernels: Arc<[Kernel]>,
}

impl Program {
    /// Resolves each import to the first module that exports its name.
    ///
    /// An import that stays [unresolved](Self::unresolved) fails only the launches that reach it.
    pub fn link(modules: &[Module]) -> Self {
        let linked = Arc::new(Linked::new(modules));
        let mut kernels = Vec::new();
        for (index, module) in modules.iter().enumerate() {
            let entries = 0..module.contents().entry_points.len();
            kernels.extend(entries.map(|entry| Kernel::new(Arc::clone(&linked), index, entry)));
        }
        Self { linked, kernels: kernels.into() }
    }

    /// The kernels of all the modules, in order.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The first kernel called `name`.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name() == name)
    }

    /// The value of a pointer to the function called `name`, if a kernel can call it through one.
    pub fn function_pointer(&self, name: &str) -> Option<u64> {
        let is_named =
            |it: &Symbol| self.linked.module(it.module).name(it.id).as_deref() == Some(name);
        let Symbol { module, id } = self.linked.function_pointers().find(is_named)?;
        Some(address::of_function(module, id))
    }

    /// The imports that neither a module nor the executor defines, in alphabetical order.
    pub fn unresolved(&self) -> Vec<&str> {
        let mut names: Vec<&str> = (self.linked.modules.iter())
            .flat_map(Module::imports)
            .filter(|name| !self.linked.exports.contains_key(*name) && !lower::provides(name))
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Writes the initial values of the variables of the `module`th module into its data `block`.
    ///
    /// `data` has the address of every module's block, since a variable may point to another.
    ///
    /// # Panics
    ///
    /// If there is no such module, or `block` is shorter than its [`Module::data_size`].
    pub fn initialize(&self, module: usize, data: &[u64], block: &mut [u8]) {
        self.linked.module(module).initialize(block, &|id| {
            let symbol = self.linked.resolve(Symbol { module, id });
            match self.linked.module(symbol.module).definition(symbol.id) {
                Ok(Definition::Function(_)) => address::of_function(symbol.module, symbol.id),
                Ok(Definition::Variable(variable)) => {
                    match (variable.home, data.get(symbol.module)) {
                        (Home::Data { offset }, Some(base)) => base.wrapping_add(offset),
                        _ => 0,
                    }
                }
                _ => 0,
            }
        });
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("kernels", &self.kernels).finish_non_exhaustive()
    }
}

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
    fn new(modules: &[Module]) -> Self {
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
