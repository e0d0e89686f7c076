//! A software Level Zero driver that tracks every handle.
