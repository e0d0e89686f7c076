//! Which command happens before which, and what the host has seen. It is pure data: it knows no
//! handle, finding or driver.
//!
//! A command passes two stages here, and neither depends on when the device runs it:
//!
//! 1. **Submitted.** It joins the timeline of its queue or immediate list.
//! 2. **Ordered.** As soon as each of its waits has a signal to bind to, it gets a [`Clock`] of all
//!    that happens before it, and its own signal counts as promised. Until then it is blocked.
//!
//! The host has a clock too, which advances only when a wait or a query succeeds. Every lifetime
//! rule asks that clock, so no verdict depends on what happens to have run.

mod blockage;
mod clock;
mod footprint;
mod history;
mod signal;
#[cfg(test)]
mod testing;
mod timelines;
mod uses;
mod work;

pub(crate) use blockage::{Blockage, Cause, Link};
pub use clock::{Clock, TimelineId};
pub use footprint::{Access, Footprint, Run};
pub(crate) use history::{History, Race};
pub use signal::{Goal, Hazard, Signal, SignalState};
pub use timelines::{Links, Order, Ordered, Sequence, Targets, Trigger};
pub use uses::{Target, Use, Uses};
pub use work::Work;
