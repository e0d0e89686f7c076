//! One checker: the lock around all that it knows, and a call's hold on that lock.
//!
//! The lock is the standard library's, which keeps no list of threads and so survives `fork`. A call
//! gives it up while it sleeps, while a kernel runs, and while it is inside a real driver.

pub(crate) mod busy;
mod call;
mod calls;
mod entry;
mod options;
mod sleepers;
mod stalls;
mod state;

pub use call::{Below, Call, Outcome};
pub use calls::{Calls, Injection, Selection};
pub use entry::{Class, Entry};
pub use options::Options;
pub use sleepers::{Alarm, Sleepers};
pub(crate) use stalls::Waiter;
pub use state::{Checker, State};
