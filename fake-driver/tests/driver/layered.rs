//! The checker for real drivers, with the fake below it in the place of one.
//!
//! The layer sees nothing of the fake but its C functions. The fake's own findings then tell what
//! the layer has passed on.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Deref;
use std::thread::{Scope, ScopedJoinHandle};

use level_zero_sys::*;
use ze_fake::{Fake, Settings};
use ze_report::Rule;
use ze_validate::{Layer, Options};

use crate::gpu::*;

thread_local! {
    static IS_LAYERED: Cell<bool> = const { Cell::new(false) };
}

/// The functions that this thread's calls go to.
pub(crate) fn table() -> &'static Table {
    if IS_LAYERED.get() { Layer::table() } else { Fake::table() }
}

/// Starts a thread whose calls go to layers.
pub(crate) fn spawn<'scope, R: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    body: impl FnOnce() -> R + Send + 'scope,
) -> ScopedJoinHandle<'scope, R> {
    scope.spawn(|| {
        IS_LAYERED.set(true);
        body()
    })
}

/// While it lives, its thread's calls go to layers.
pub(crate) struct Layered {
    pub layer: Layer,
    gpu: Gpu,
    was_layered: bool,
}

impl Layered {
    /// `below` has the fake's functions, or some of the test's own in their place.
    pub(crate) fn with(settings: Settings, below: Table, options: Options) -> Self {
        let was_layered = IS_LAYERED.replace(false);
        let mut gpu = Gpu::new(settings);
        // SAFETY: the fake's functions are always there, and check every handle.
        let layer = unsafe { Layer::over(below, options) };
        IS_LAYERED.set(true);
        gpu.context = layer.enter(|| get!(zeContextCreate(gpu.driver, &Default::default())));
        Self { layer, gpu, was_layered }
    }

    /// The rules that the layer has seen broken, but for `leak`.
    pub(crate) fn found(&self) -> Vec<Rule> {
        Vec::from_iter(BTreeSet::from_iter(self.layer.findings().iter().map(|it| it.rule)))
    }

    /// Nothing has reached the driver that could crash a real one.
    #[track_caller]
    pub(crate) fn assert_unharmed(&self) {
        let harmless = [Rule::DataRace, Rule::SignalWithoutReset];
        assert!(self.gpu.rules().iter().all(|it| harmless.contains(it)), "{}", self.fake.finish());
    }
}

impl Deref for Layered {
    type Target = Gpu;

    fn deref(&self) -> &Gpu {
        &self.gpu
    }
}

impl Drop for Layered {
    fn drop(&mut self) {
        IS_LAYERED.set(self.was_layered);
    }
}
