//! The fake, driven through its C functions as a program would drive it.

#[macro_use]
mod gpu;

mod arguments;
mod as_on_intel;
mod control;
mod data;
mod discovery;
mod events;
mod flat;
mod grace;
mod images;
mod inside;
mod ipc;
mod kernels;
mod layered;
mod limits;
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
