//! Does several things at once, each in a fork of this process.
//!
//! Threads would not do. Only a process can adopt the orphans of a tree, and so tell one run's
//! processes from another's.

use std::ffi::c_int;
use std::io::{self, PipeReader};
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::signals::{self, Signals};

/// Each worker has a key `K`, and gives a result `R` that is short enough to fit a pipe.
pub(crate) struct Workers<'a, K, R> {
    signals: &'a Signals,
    running: Vec<(Pid, K, PipeReader)>,
    interrupted: Option<c_int>,
    result: PhantomData<R>,
}

impl<'a, K, R: Serialize + DeserializeOwned> Workers<'a, K, R> {
    pub(crate) fn new(signals: &'a Signals) -> Self {
        Self { signals, running: Vec::new(), interrupted: None, result: PhantomData }
    }

    pub(crate) fn running(&self) -> usize {
        self.running.len()
    }

    /// The signal, if one has asked this process to end. The workers have got it too.
    pub(crate) fn interrupted(&self) -> Option<c_int> {
        self.interrupted
    }

    pub(crate) fn start(&mut self, key: K, work: impl FnOnce() -> R) -> Result<()> {
        let (reader, writer) = io::pipe()?;
        // SAFETY: This process has one thread, so the child may do whatever it could.
        match unsafe { fork() }.context("cannot start a worker")? {
            ForkResult::Child => {
                signals::die_with_parent();
                _ = panic::catch_unwind(AssertUnwindSafe(|| {
                    serde_json::to_writer(writer, &work())
                }));
                // SAFETY: It runs no destructor, and those would remove the parent's folders.
                unsafe { libc::_exit(0) }
            }
            ForkResult::Parent { child } => {
                self.running.push((child, key, reader));
                Ok(())
            }
        }
    }

    /// Waits for a worker to end. `None` if none is running.
    pub(crate) fn next(&mut self) -> Result<Option<(K, R)>> {
        while !self.running.is_empty() {
            let has_ended = |&(pid, ..): &(Pid, K, PipeReader)| {
                waitpid(pid, Some(WaitPidFlag::WNOHANG)) != Ok(WaitStatus::StillAlive)
            };
            if let Some(at) = self.running.iter().position(has_ended) {
                let (_, key, reader) = self.running.swap_remove(at);
                return Ok(Some((
                    key,
                    serde_json::from_reader(reader).context("a worker has died")?,
                )));
            }
            let workers = self.running.iter().map(|&(pid, ..)| pid);
            self.interrupted = self.signals.relay(Duration::MAX, workers).or(self.interrupted);
        }
        Ok(None)
    }
}
