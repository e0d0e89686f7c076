//! The Rust blocks of the manual, which `build.rs` collects.

#![allow(dead_code, reason = "a block that is a program is only compiled")]

include!(concat!(env!("OUT_DIR"), "/manual.rs"));
