//! The fake, driven through its C functions as a program would drive it.

#[macro_use]
mod gpu;

mod answers;
mod arguments;
mod as_on_intel;
mod capabilities;
mod control;
mod data;
mod discovery;
mod events;
mod extensions;
mod flat;
mod grace;
mod graphs;
mod images;
mod inside;
mod ipc;
mod kernels;
mod layered;
mod limits;
mod mutable_lists;
mod on_hardware;
mod oracle;
mod ordering;
mod places;
mod process;
mod random;
mod reports;
mod results;
mod rules;
mod sysman;
mod threads;
mod virtual_memory;
mod wording;
mod workers;
