//! The benchmarks that run on every backend.
