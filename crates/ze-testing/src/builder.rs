//! Choosing what a test runs on.

use std::time::Duration;
use std::{env, fmt};

use ze_fake::Settings;
use ze_runtime::{Context, ContextBuilder};

use crate::{Gpu, OpenError, Target};

/// The settings of a [`Gpu`], from [`Gpu::builder`].
///
/// ```
/// use ze_runtime::FreePolicy;
/// use ze_testing::{Gpu, Schedule, Settings};
///
/// let gpu = Gpu::builder()
///     .settings(Settings::default().schedule(Schedule::Random(7)))
///     .context(|context| context.free_policy(FreePolicy::Blocking))
///     .build();
/// assert!(gpu.device_buffer::<f32>(1024).is_ok());
/// ```
#[must_use]
pub struct GpuBuilder<'a> {
    target: Option<Target>,
    settings: Settings,
    is_checked: bool,
    configure: Box<dyn FnOnce(ContextBuilder) -> ContextBuilder + 'a>,
}

impl<'a> GpuBuilder<'a> {
    pub(crate) fn new() -> Self {
        let configure = Box::new(|context| context);
        Self { target: None, settings: Settings::default(), is_checked: true, configure }
    }

    /// Picks the backend, whatever `ZE_TEST_BACKEND` says.
    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Sets how the fake behaves. Other backends take only `num_callers`, `deadlock_grace` and
    /// `indirect_access`, for their checks.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Calls a real driver directly, so that a benchmark does not time the checks. Only the runtime's
    /// own ledger then judges the run. The fake checks in any case.
    pub fn unchecked(self) -> Self {
        Self { is_checked: false, ..self }
    }

    /// Changes the context's settings.
    ///
    /// On the fake, two differ from the runtime's defaults. Memory is not reused, so that a kernel
    /// which follows a stale pointer is always caught; and waits are not
    /// sliced, so that a deadlock is. `ZE_TEST_REUSE_MEMORY=1` turns reuse back on.
    pub fn context(self, configure: impl FnOnce(ContextBuilder) -> ContextBuilder + 'a) -> Self {
        let earlier = self.configure;
        Self { configure: Box::new(|context| configure(earlier(context))), ..self }
    }

    /// Opens the backend and makes the context.
    ///
    /// # Panics
    ///
    /// If that fails: a test never passes because its backend is missing.
    #[track_caller]
    pub fn build(self) -> Gpu {
        match self.try_build() {
            Ok(gpu) => gpu,
            Err(failure) => panic!("{failure}"),
        }
    }

    /// Like [`build`](Self::build), for programs that are not tests.
    ///
    /// # Errors
    ///
    /// If the backend is unknown or missing, has no device, or refuses the context.
    #[track_caller]
    pub fn try_build(self) -> Result<Gpu, OpenError> {
        let target = self.target.map_or_else(Target::from_env, Ok)?;
        let (backend, checker) = target.open(self.settings, self.is_checked)?;
        let mut context = Context::builder(&backend.default_device().map_err(target.failed())?);
        if target == Target::Fake {
            context = context.reuse_memory(reuses_memory()?).wait_slice(Duration::MAX);
        }
        let context = (self.configure)(context).build().map_err(target.failed())?;
        Ok(Gpu { context: Some(context), backend, checker, target })
    }
}

fn reuses_memory() -> Result<bool, OpenError> {
    match env::var_os("ZE_TEST_REUSE_MEMORY").unwrap_or_default().to_string_lossy().trim() {
        "" | "0" => Ok(false),
        "1" => Ok(true),
        other => {
            Err(Target::Fake.failed()(format!("ZE_TEST_REUSE_MEMORY is `{other}`, not 0 or 1")))
        }
    }
}

impl fmt::Debug for GpuBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("GpuBuilder");
        builder
            .field("target", &self.target)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
