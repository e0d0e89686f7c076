//! Why there is no table, and why a call fails.

use std::borrow::Cow;

use cudarc::driver::sys::CUresult;
use level_zero_sys::*;

/// Why [`table`](crate::table) has nothing to run on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// NVIDIA's driver library cannot be loaded.
    #[error("NVIDIA's driver (libcuda.so.1) is not installed")]
    NoDriver,
    /// The driver lacks functions that this crate calls.
    #[error("NVIDIA's driver supports CUDA {major}.{minor}, but 12.4 or later is needed")]
    #[non_exhaustive]
    OldDriver {
        /// The major CUDA version of the driver.
        major: u32,
        /// The minor CUDA version of the driver.
        minor: u32,
    },
    /// The driver works, and finds no GPU.
    #[error("NVIDIA's driver finds no GPU")]
    NoGpu,
    /// The driver refused to start, for this reason.
    #[error("NVIDIA's driver cannot start: {0}")]
    Start(String),
}

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// Any outcome of a call but success.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    pub(crate) code: ze_result_t,
    /// What `zeDriverGetLastErrorDescription` will say.
    pub(crate) cause: Cow<'static, str>,
}

impl Failure {
    pub(crate) const NOT_READY: Self =
        Self { code: ZE_RESULT_NOT_READY, cause: Cow::Borrowed("the work is not complete") };

    #[cold]
    pub(crate) fn new(code: ze_result_t, cause: impl Into<Cow<'static, str>>) -> Self {
        Self { code, cause: cause.into() }
    }
}

/// Fails with `code` unless `condition` holds.
macro_rules! ensure {
    ($condition:expr, $code:expr, $($cause:tt)+) => {
        if !$condition {
            return Err($crate::error::Failure::new($code, format!($($cause)+)));
        }
    };
}

/// Calls a function of CUDA's driver API, and names it in the failure.
macro_rules! cuda {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::error::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}

#[inline]
pub(crate) fn check(function: &'static str, result: CUresult) -> Result {
    if result == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failure(function, result)) }
}

#[cold]
fn failure(function: &'static str, result: CUresult) -> Failure {
    match result {
        CUresult::CUDA_ERROR_NOT_READY => Failure::NOT_READY,
        _ => Failure::new(translate(result), format!("{function} returned {result:?}")),
    }
}

fn translate(result: CUresult) -> ze_result_t {
    use CUresult::*;
    match result {
        CUDA_ERROR_OUT_OF_MEMORY => ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
        CUDA_ERROR_INVALID_VALUE | CUDA_ERROR_INVALID_HANDLE => ZE_RESULT_ERROR_INVALID_ARGUMENT,
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES => ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
        CUDA_ERROR_NOT_SUPPORTED => ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        CUDA_ERROR_NOT_INITIALIZED | CUDA_ERROR_DEINITIALIZED => ZE_RESULT_ERROR_UNINITIALIZED,
        CUDA_ERROR_INVALID_IMAGE | CUDA_ERROR_NO_BINARY_FOR_GPU => {
            ZE_RESULT_ERROR_INVALID_NATIVE_BINARY
        }
        CUDA_ERROR_INVALID_PTX | CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            ZE_RESULT_ERROR_MODULE_BUILD_FAILURE
        }
        // After these, CUDA refuses all further work in the process.
        CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUDA_ERROR_INVALID_PC
        | CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_LAUNCH_TIMEOUT
        | CUDA_ERROR_ASSERT
        | CUDA_ERROR_ECC_UNCORRECTABLE => ZE_RESULT_ERROR_DEVICE_LOST,
        _ => ZE_RESULT_ERROR_UNKNOWN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_fault_loses_the_device_and_names_the_call() {
        let failure = check("cuStreamQuery", CUresult::CUDA_ERROR_ILLEGAL_ADDRESS).unwrap_err();
        assert_eq!(failure.code, ZE_RESULT_ERROR_DEVICE_LOST);
        assert_eq!(failure.cause, "cuStreamQuery returned CUDA_ERROR_ILLEGAL_ADDRESS");
    }
}
