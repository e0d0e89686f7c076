//! Kernels are run, and their results compared with plain Rust.

mod algebra;
mod assembler;
mod checks;
mod conversions;
mod device;
mod exercise;
mod faults;
mod floats;
mod graphs;
mod groups;
mod habits;
mod images;
mod instructions;
mod integers;
mod language;
mod library;
mod matrices;
mod modules;
mod mutations;
mod races;
mod random;
mod script;
mod shared;
mod threads;
mod unwritten;
