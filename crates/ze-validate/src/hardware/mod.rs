//! The checker over a real driver, which is a table of C functions.
//!
//! Such a driver reuses handles and addresses, crashes on a dead handle, and tells nothing of what a
//! kernel touches. So a call that could crash it is not passed on, and where the program leaves the
//! checker's sight, the report says so and no rule guesses.

mod activity;
mod driver;
mod queries;
mod shims;

use std::ops::Deref;
use std::sync::Arc;

use level_zero_sys::Table;

use self::driver::Hardware;
use crate::checker::{Checker, Options};
use crate::layer::{Checked, registry};

/// One checker over a real driver. A call finds its checker by its handles.
#[derive(Debug)]
pub struct Layer(Arc<Checker<Hardware>>);

impl Layer {
    /// # Safety
    ///
    /// `below` implements Level Zero for the rest of the process's life.
    pub unsafe fn over(below: Table, options: Options) -> Self {
        let below = driver::Functions::intern(below);
        Self(registry::add(options, |_| Hardware::new(below)))
    }

    /// The checked functions of every layer.
    pub fn table() -> &'static Table {
        &shims::TABLE
    }

    /// The checked functions that the driver below has, so that a caller can tell which it lacks.
    pub fn functions(&self) -> Table {
        let below = self.0.lock().driver.functions();
        shims::table(|function| below.core.address_of(function).is_some())
    }

    /// Sends this thread's calls that name no object to this layer while `body` runs. After that
    /// they go to the layer that the thread used last.
    pub fn enter<R>(&self, body: impl FnOnce() -> R) -> R {
        registry::enter(&self.0, body)
    }
}

impl Deref for Layer {
    type Target = dyn Checked;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Drop for Layer {
    fn drop(&mut self) {
        registry::remove(&self.0);
    }
}
