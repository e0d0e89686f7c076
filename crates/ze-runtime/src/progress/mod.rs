//! How far the device has come, and what may be let go of as a result.
//!
//! This lies below queues, memory and events, and knows none of them. A command *retires* when the
//! host has seen it complete, and then lets go of what it owns. A [`QueueState`] holds a queue's commands
//! until then, a [`Ticket`] names one of them, and [`Hazards`] say which of them use an object. Nothing
//! here waits unless it is given a deadline.

mod caches;
mod clock;
mod command;
mod event_pool;
mod hazards;
mod host_events;
mod in_flight;
mod intervals;
mod pool_allocator;
mod queue_state;
mod set;
mod submitter;
mod ticket;

pub(crate) use caches::Caches;
pub(crate) use clock::Clock;
pub use clock::Timing;
pub(crate) use command::{
    Claims, CommandFlags, Held, Hold, IndirectLaunch, LaunchCounter, Source, Wait,
};
pub(crate) use event_pool::{EventPool, Lease};
pub(crate) use hazards::{Access, Hazards, Span};
pub(crate) use host_events::PendingHostEvents;
pub(crate) use queue_state::QueueState;
pub(crate) use set::QueueSet;
pub(crate) use submitter::{Batcher, Submitter};
pub(crate) use ticket::{QueueId, Ticket, Tickets};
