//! The kernels and variables of linked modules.

use std::fmt;
use std::sync::Arc;

use crate::linked::{Linked, Symbol};
use crate::module::{Definition, Home};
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
            .filter(|name| !self.linked.is_exported(name) && !lower::provides(name))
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
