//! The software Level Zero driver as `libze_loader.so.1`.
//!
//! One file serves both as a loader and as a driver under Intel's loader. It holds no checking
//! logic: it exports `ze-fake`, reads the environment, and delivers the findings. Nothing runs
//! before the first call, since `ze-check` preloads it into every process of a tree.

#![allow(non_snake_case, reason = "the names are those of the C API")]

mod checkpoints;
mod environment;
mod exit;
mod exports;
mod journal;
mod loader_api;
mod output;
mod process;
mod tables;
