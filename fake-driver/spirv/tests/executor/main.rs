//! Kernels are run, and their results compared with plain Rust.

mod algebra;
mod assembler;
mod conversions;
mod device;
mod faults;
mod floats;
mod groups;
mod images;
mod instructions;
mod integers;
mod language;
mod library;
mod modules;
mod mutations;
mod random;
