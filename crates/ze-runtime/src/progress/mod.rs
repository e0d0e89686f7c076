//! How far the device has come, and what may be let go of as a result.
//!
//! This lies below queues, memory and events, and knows none of them. A [`Track`] holds a queue's
//! commands until they retire, a [`Ticket`] names one of them, and [`Hazards`] say which of them use
//! an object. Nothing here waits unless it is given a deadline.

mod backlog;
mod clock;
mod command;
mod engine;
mod event_pool;
mod event_supply;
mod gates;
mod hazards;
mod intervals;
mod set;
mod ticket;
mod track;

pub(crate) use clock::Clock;
pub use clock::Timing;
pub(crate) use command::{Claims, Held, Hold, IndirectLaunch, LaunchCounter, Source, Traits, Wait};
pub(crate) use engine::{Batcher, Engine};
pub(crate) use event_pool::{EventPool, Lease};
pub(crate) use gates::Gates;
pub(crate) use hazards::{Access, Hazards, Span};
pub(crate) use set::QueueSet;
pub(crate) use ticket::{QueueId, Ticket, Tickets};
pub(crate) use track::Track;
