//! The device: what orders its commands, and when they run.
//!
//! A command passes three stages, and only the last depends on the schedule:
//!
//! 1. **Submitted.** It joins the lane of its queue or immediate list, and becomes a use of every
//!    object that it names.
//! 2. **Ordered.** As soon as each of its waits has a signal to bind to, it gets a [`Clock`] of all
//!    that happens before it, and its own signal counts as promised. What cannot be ordered is
//!    blocked; a wait for that is a deadlock unless the host does something.
//! 3. **Run.** It moves its bytes, after everything that its clock knows.
//!
//! The host has a clock too, which advances only when a wait or a query succeeds. Every lifetime
//! rule asks that clock, so no verdict depends on what happens to have run.

mod background;
mod bridge;
mod bus;
mod callbacks;
mod clock;
mod command;
mod deadlock;
mod order;
mod races;
mod run;
mod signal;
mod submit;
mod uses;
mod wait;
mod work;

pub(crate) use background::Watchdog;
pub(crate) use bridge::{Bridge, SharedPool};
pub(crate) use bus::Bus;
pub(crate) use callbacks::Callbacks;
use clock::Clock;
pub(crate) use command::{Command, Ordering, What};
pub(crate) use order::{Engine, Stream};
pub(crate) use races::Shadow;
pub(crate) use run::Scheduler;
pub(crate) use signal::{Signal, SignalRef};
pub(crate) use uses::{Target, Use, Uses};
pub(crate) use wait::{FOREVER, Goal};
pub(crate) use work::Work;
