//! The test suite that runs on every backend.
