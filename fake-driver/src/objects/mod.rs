//! Every object that has a create/destroy pair, and the rules of their lifetimes.

mod device;
mod id;
mod leaks;
mod lifetime;
mod lookup;
mod pages;
mod table;
mod topology;

pub(crate) use device::Device;
pub(crate) use id::{INSTANCE_BITS, Id, Key};
pub(crate) use table::{Object, Objects, Tracked};
pub(crate) use topology::Topology;
