//! What judges a test's calls: the fake, or the same rules above a real driver.

use ze_fake::{Fake, Settings, embed};
use ze_runtime::Backend;
use ze_runtime::sys::Table;
use ze_validate::{Checked, Layer, Options};

/// It must outlive everything that is made from its backend.
#[derive(Debug)]
pub(crate) enum Checker {
    Fake(Fake),
    Layer(Layer),
}

impl Checker {
    /// # Safety
    ///
    /// `driver` implements Level Zero for the rest of the process's life.
    pub(crate) unsafe fn over(driver: Table, settings: &Settings) -> Self {
        // The other settings make the fake refuse calls, which a real driver decides for itself.
        let Options { num_callers, deadlock_grace, counts_only_touches, .. } =
            embed::options(settings);
        let options =
            Options { num_callers, deadlock_grace, counts_only_touches, ..Options::default() };
        // SAFETY: the caller's promise.
        Self::Layer(unsafe { Layer::over(driver, options) })
    }

    /// A backend whose calls come here.
    pub(crate) fn backend(&self, name: &str) -> ze_runtime::Result<Backend> {
        // SAFETY: both tables implement Level Zero, for as long as the caller keeps the checker.
        let open = |table| unsafe { Backend::from_table(name, table) };
        match self {
            Self::Fake(fake) => fake.enter(|| open(Fake::table().clone())),
            Self::Layer(layer) => layer.enter(|| open(layer.functions())),
        }
    }

    pub(crate) fn fake(&self) -> Option<&Fake> {
        if let Self::Fake(fake) = self { Some(fake) } else { None }
    }

    pub(crate) fn checked(&self) -> &dyn Checked {
        match self {
            Self::Fake(fake) => embed::checker(fake),
            Self::Layer(layer) => &**layer,
        }
    }
}
