//! A safe runtime for oneAPI Level Zero.
