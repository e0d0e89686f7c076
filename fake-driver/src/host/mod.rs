//! Catches the host's own accesses to memory that is the device's for now, or for good.
//!
//! A command *claims* the bytes of the host's that it uses, from when it is ordered until the host
//! has seen it finish. `ze-guard` shields claimed bytes. Device memory and freed memory are closed
//! all the time, and an allocation has a pattern and a read-only page after it.
//!
//! It belongs to the process, so at most one instance does it. Each module imports only those above
//! it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `findings` | From a broken claim to the rules |
//! | `overruns` | The pattern after an allocation |
//! | `claims` | Making claims, and letting commands at claimed bytes |
//! | `sightings` | Ending claims as the host sees commands finish and their writes flushed |
//! | `accesses` | Judging a fault, a free or a system call |
//! | `process` | The way in for those, from outside any call |
//! | `calls` | What the start and the end of a call do |

mod accesses;
mod calls;
pub(crate) mod claims;
mod findings;
pub(crate) mod overruns;
pub(crate) mod process;
pub(crate) mod sightings;

pub(crate) use calls::{begin_call, end_call, settle, wind_down};
