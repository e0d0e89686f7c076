//! The value that a test holds, and whose end judges the test.

use std::ops::Deref;
use std::{mem, thread};

use ze_fake::Fake;
use ze_runtime::{Backend, Context};

use crate::checker::Checker;
use crate::{GpuBuilder, Target, Verdict};

/// A [`Context`] under watch. It dereferences to one.
///
/// # Panics
///
/// When it is dropped, it closes the context and panics if anything has leaked or broken a rule.
/// That is how it fails a test; [`verdict`](Self::verdict) gives it instead. In a thread that
/// is panicking already, it only prints.
///
/// Whatever is alive at that moment has leaked. So make it a parameter, the first variable or the
/// last field: those are dropped last.
#[derive(Debug)]
pub struct Gpu {
    /// Only `judge` takes it.
    pub(crate) context: Option<Context>,
    pub(crate) backend: Backend,
    pub(crate) checker: Option<Checker>,
    pub(crate) target: Target,
}

/// Something that a test needs and not every backend has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Need {
    /// Commands really run.
    Execution,
    /// Modules are built from SPIR-V.
    Spirv,
    /// There are images and samplers.
    Images,
    /// Kernels can use `f64`.
    F64,
}

impl Gpu {
    /// The settings of a new one, for a test that the fixture's defaults do not suit.
    pub fn builder<'a>() -> GpuBuilder<'a> {
        GpuBuilder::new()
    }

    /// Which backend this is.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The backend, for its other devices and its native functions. Further contexts that are made
    /// on it are watched too. On a real driver, whose handle all tests share, make them on a thread
    /// that has used this `Gpu` last, or another test may be charged with them.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The fake, to inject faults, hold the device or read counts.
    ///
    /// # Panics
    ///
    /// On any other backend, as [`require`](Self::require) does.
    #[track_caller]
    pub fn fake(&self) -> &Fake {
        match self.checker.as_ref().and_then(Checker::fake) {
            Some(fake) => fake,
            None => self.cannot_run("is not the fake"),
        }
    }

    /// Ends the test unless the backend meets `need`.
    ///
    /// # Panics
    ///
    /// With a message that starts with `cannot run on this backend: `. The test does not pass, and
    /// `cargo xtask hw-test` lists it apart from those that failed.
    #[track_caller]
    pub fn require(&self, need: Need) {
        let (is_met, lack) = match need {
            Need::Execution => (self.target != Target::IntelSim, "executes no commands"),
            Need::Spirv => (self.device().has_spirv(), "builds no SPIR-V"),
            Need::Images => (self.device().has_images(), "has no images"),
            Need::F64 => (self.device().has_f64(), "has no `f64`"),
        };
        if !is_met {
            self.cannot_run(lack);
        }
    }

    /// Closes the context and gives the verdict, without failing the test.
    #[must_use = "dropping the `Gpu` is what fails a test"]
    pub fn verdict(mut self) -> Verdict {
        self.judge().expect("only `verdict` and `drop` judge, and either ends the `Gpu`")
    }

    #[track_caller]
    fn cannot_run(&self, lack: &str) -> ! {
        panic!("cannot run on this backend: `{}` {lack}", self.target)
    }

    fn judge(&mut self) -> Option<Verdict> {
        let context = self.context.take()?;
        self.checker.iter().filter_map(Checker::fake).for_each(Fake::release);
        let closed = context.close();
        let ledger = self.backend.ledger();
        let verdict = Verdict::new(closed, &ledger, self.checker.as_ref().map(Checker::checked));
        if !ledger.balance().is_balanced() {
            // A leaked buffer may be in use yet, or be dropped later.
            mem::forget(self.checker.take());
        }
        Some(verdict)
    }
}

impl Deref for Gpu {
    type Target = Context;

    #[inline]
    fn deref(&self) -> &Context {
        self.context.as_ref().expect("a `Gpu` has its context until it ends")
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let Some(verdict) = self.judge() else { return };
        if verdict.is_clean() || thread::panicking() {
            // Warnings; or the findings that may explain why the test is failing.
            eprint!("{verdict}");
        } else {
            panic!(
                "GPU resources were misused, or still alive when the `Gpu` was dropped\n\n{verdict}"
            );
        }
    }
}
