//! An `rstest` fixture that gives a test a [`Context`], and fails the test on any leak or lifetime
//! bug. By default it runs on the fake driver, so it needs no GPU. On a real driver the same
//! rules run above that driver.
//!
//! ```
//! use rstest::rstest;
//! use ze_testing::{Gpu, gpu};
//!
//! #[rstest]
//! fn bytes_come_back(gpu: Gpu) -> ze_runtime::Result<()> {
//!     let queue = gpu.queue()?;
//!     let buffer = queue.upload(&[1_u32, 2, 3])?;
//!     assert_eq!(queue.read(&buffer)?, [1, 2, 3]);
//!     Ok(())
//! }
//! ```
//!
//! | Variable | Meaning |
//! |---|---|
//! | `ZE_TEST_BACKEND` | The [`Target`]: `fake`, `system`, `intel-sim` or `cuda` |
//! | `ZE_TEST_LOADER` | For `system` and `intel-sim`, the loader to use in place of the installed one |
//! | `ZE_TEST_REUSE_MEMORY` | With `1`, the fake too gets the allocator that a program has |

mod builder;
mod checker;
#[cfg(target_os = "linux")]
mod environment;
mod guard;
mod intel_sim;
mod target;
mod verdict;

pub use builder::GpuBuilder;
pub use guard::{Gpu, Need};
pub use target::{OpenError, Target};
pub use verdict::Verdict;
pub use ze_fake::{Capability, Checkpoint, Fake, Fault, KernelChecks, Profile, Schedule, Settings};
pub use ze_report::{Finding, ObjectKind, Report, Rule};
use ze_runtime::Context;
pub use ze_runtime::sys::Function;

#[allow(missing_docs, reason = "rstest adds a type of the same name")]
mod fixture {
    /// A [`Gpu`](crate::Gpu) with the default settings, on the backend that `ZE_TEST_BACKEND` names.
    #[rstest::fixture]
    pub fn gpu() -> crate::Gpu {
        crate::Gpu::builder().build()
    }
}

pub use fixture::*;

/// Runs `test` as the fixture would, where there is no `rstest`: in a doc test, say.
///
/// ```
/// ze_testing::run(|context| context.queue()?.barrier()?.wait());
/// ```
///
/// # Panics
///
/// If `test` returns an error, leaks or breaks a rule.
#[track_caller]
pub fn run(test: impl FnOnce(&Context) -> ze_runtime::Result<()>) {
    let gpu = Gpu::builder().build();
    if let Err(failure) = test(&gpu) {
        panic!("{failure}");
    }
}
