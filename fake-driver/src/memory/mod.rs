//! The address space: allocations, their backing, and the program's own memory beside them.

mod block;
mod doomed;
pub(crate) mod foreign;
mod lifetime;
mod operand;
mod pages;
mod reach;
mod region;
mod shared_file;
mod space;
mod window;

pub(crate) use block::Block;
pub(crate) use doomed::DoomedRegions;
pub(crate) use lifetime::{Allocation, Release};
pub(crate) use pages::{Mapping, Physical, Reservation};
pub(crate) use reach::Reach;
pub(crate) use region::{MemoryKind, Protection, Region};
pub(crate) use shared_file::{Contents, SharedFile, Ticket, TicketBytes};
pub(crate) use space::AddressSpace;
pub(crate) use window::was_freed;
pub(crate) use ze_spirv::Access;
