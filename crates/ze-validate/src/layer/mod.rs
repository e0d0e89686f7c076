//! What each function of the API checks and records, over any [`Driver`].
//!
//! A handler reads its arguments, shows the rules what it is about to do, passes the call on, and
//! records the result. Work is the exception: a submission or a signal is recorded first, since
//! another thread may see it finish before the call has returned.
//!
//! Each module imports only those above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `driver` | What the layer asks of the driver below |
//! | `abi` | Pointers, descriptors and chains, read without trusting them |
//! | `handles`, `objects`, `regions` | From a handle to an object; creating and destroying; memory |
//! | `losses` | A lost device, and steps that the checker could not follow |
//! | `ordering`, `provisional`, `stalls`, `waits`, `submit` | Commands on their way to the device, and what the host learns |
//! | `host` | The host's own accesses, as a simulator tells of them |
//! | `handlers` | One function for each function of the API that has more to check than `parameters` |
//! | `dispatch`, `registry`, `checked` | From a C function to its checker and handler; the verdict |

#[allow(unsafe_code, reason = "the edge to C")]
pub mod abi;
mod checked;
pub mod dispatch;
mod driver;
pub mod handlers;
pub mod handles;
pub mod host;
pub mod losses;
mod objects;
pub mod ordering;
mod parameters;
pub mod provisional;
pub mod regions;
#[allow(unsafe_code, reason = "it holds locks across `fork`")]
pub mod registry;
pub mod stalls;
mod submit;
pub mod waits;

pub use checked::Checked;
pub use driver::{Deadline, Driver, Ended, Feature, Identity, ImageLimits, Limits, require};
pub use parameters::{Parameter, probe, unmodelled};
