//! What can go wrong, in words that name the cause.

use std::fmt;
use std::sync::Arc;

use level_zero_sys::*;

/// The result of a call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. It prints as a sentence with the driver call, its code and the cause.
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Arc<Cause>);

/// The broad class of an [`Error`], for code that reacts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no loader, no driver or no device.
    Unavailable,
    /// The caller asked for something wrong. The driver was not called, and nothing changed.
    Misuse,
    /// The device or its driver cannot do this.
    Unsupported,
    /// Host or device memory ran out, even after the caches were emptied.
    OutOfMemory,
    /// A module did not build; see [`Error::build_log`].
    Build,
    /// The device was lost. The context is now poisoned.
    DeviceLost,
    /// An earlier failure left the device's progress unknown, so the context refuses all work.
    Poisoned,
    /// The context was closed.
    Closed,
    /// Any other failure of a driver call.
    Driver,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("{1}")]
    Plain(ErrorKind, String),
    #[error("{call} failed with {code:?}{}", explanation(*.code, .message.as_deref()))]
    Driver { call: Function, code: ze_result_t, message: Option<String> },
    #[error("{failure}\n{log}")]
    Build { failure: Error, log: String },
    #[error("{failure}: {detail}")]
    Detailed { failure: Error, detail: String },
    #[error("the context is poisoned by an earlier failure: {0}")]
    Poisoned(Error),
}

impl Error {
    /// The broad class of the failure.
    pub fn kind(&self) -> ErrorKind {
        match &*self.0 {
            Cause::Plain(kind, _) => *kind,
            Cause::Driver { code, .. } => classify(*code),
            Cause::Build { failure, .. } | Cause::Detailed { failure, .. } => failure.kind(),
            Cause::Poisoned(_) => ErrorKind::Poisoned,
        }
    }

    /// The driver call that failed, if one did.
    pub fn call(&self) -> Option<Function> {
        self.driver_failure().map(|(call, _)| call)
    }

    /// What that call returned.
    pub fn code(&self) -> Option<ze_result_t> {
        self.driver_failure().map(|(_, code)| code)
    }

    /// What the compiler said, if a module did not build.
    pub fn build_log(&self) -> Option<&str> {
        match &*self.0 {
            Cause::Build { log, .. } => Some(log),
            _ => None,
        }
    }

    fn driver_failure(&self) -> Option<(Function, ze_result_t)> {
        match &*self.0 {
            Cause::Plain(..) => None,
            Cause::Driver { call, code, .. } => Some((*call, *code)),
            Cause::Build { failure, .. }
            | Cause::Detailed { failure, .. }
            | Cause::Poisoned(failure) => failure.driver_failure(),
        }
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Arc::new(Cause::Plain(kind, message.to_string())))
    }

    #[cold]
    pub(crate) fn misuse(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Misuse, message)
    }

    #[cold]
    pub(crate) fn closed() -> Self {
        Self::new(ErrorKind::Closed, "the context has been closed")
    }

    pub(crate) fn recorded_event() -> Self {
        Self::misuse("a recorded command has no completion of its own; use the event of a replay")
    }

    pub(crate) fn driver(call: Function, code: ze_result_t, message: Option<String>) -> Self {
        Self(Arc::new(Cause::Driver { call, code, message }))
    }

    pub(crate) fn with_build_log(self, log: String) -> Self {
        Self(Arc::new(Cause::Build { failure: self, log }))
    }

    pub(crate) fn with_detail(self, detail: String) -> Self {
        Self(Arc::new(Cause::Detailed { failure: self, detail }))
    }

    #[cold]
    pub(crate) fn poisoned_by(failure: Self) -> Self {
        Self(Arc::new(Cause::Poisoned(failure)))
    }
}

/// The same as `Display`, because that is what `unwrap` and a failing `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn classify(code: ze_result_t) -> ErrorKind {
    match code {
        ZE_RESULT_ERROR_UNINITIALIZED => ErrorKind::Unavailable,
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY | ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => {
            ErrorKind::OutOfMemory
        }
        ZE_RESULT_ERROR_DEVICE_LOST | ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => {
            ErrorKind::DeviceLost
        }
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE
        | ZE_RESULT_ERROR_MODULE_LINK_FAILURE
        | ZE_RESULT_ERROR_INVALID_NATIVE_BINARY => ErrorKind::Build,
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
        | ZE_RESULT_ERROR_UNSUPPORTED_VERSION
        | ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION
        | ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT => ErrorKind::Unsupported,
        _ => ErrorKind::Driver,
    }
}

fn explanation(code: ze_result_t, message: Option<&str>) -> String {
    let meaning = match classify(code) {
        ErrorKind::Unavailable => ": the loader found no driver with a device",
        ErrorKind::OutOfMemory => ": there is not enough free memory",
        ErrorKind::DeviceLost => ": the device hung, was reset or was removed",
        ErrorKind::Build => ": the code does not build for this device",
        ErrorKind::Unsupported => ": the driver cannot do this",
        _ => "",
    };
    match message {
        Some(message) => format!("{meaning} (the driver's last message: {message})"),
        None => meaning.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_failure_names_the_call_the_code_and_the_cause() {
        let message = Some("bank 0 is full".to_owned());
        let error = Error::driver(
            Function::zeMemAllocDevice,
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            message,
        );
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert_eq!(
            error.to_string(),
            "zeMemAllocDevice failed with ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY: there is not \
             enough free memory (the driver's last message: bank 0 is full)"
        );
    }

    #[test]
    fn poison_keeps_the_first_failure() {
        let lost = Error::driver(Function::zeEventQueryStatus, ZE_RESULT_ERROR_DEVICE_LOST, None);
        let error = Error::poisoned_by(lost);
        assert_eq!(error.kind(), ErrorKind::Poisoned);
        assert_eq!(error.call(), Some(Function::zeEventQueryStatus));
        assert_eq!(error.code(), Some(ZE_RESULT_ERROR_DEVICE_LOST));
    }
}
