//! The checks beyond bounds. Each observes what the executor is about to do, keeps its own state
//! and adds to the launch's faults. None changes what a kernel computes.

pub(crate) mod alignment;
pub(crate) mod capabilities;
pub(crate) mod convergence;
pub(crate) mod races;
pub(crate) mod slices;
pub(crate) mod undefined;
