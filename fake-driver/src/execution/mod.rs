//! The device: it runs what the scheduler wants.
//!
//! Copies and fills run under the instance's lock, on whichever thread asks for them. A kernel runs
//! without it: on the thread that waits for it with no limit, and otherwise on a worker. Each module
//! imports only those above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `command_memory`, `operations` | What one command does |
//! | `frees`, `imports` | Keeping freed memory for the commands that still use it; memory that another process has freed |
//! | `run` | Running one command, and all that follows from its end |
//! | `threads`, `workers` | The instance's own threads; those that run kernels |
//! | `progress` | Running commands until something has finished, or for a short while |
//! | `early` | Running a kernel at its submission, to learn which bytes of the host's it uses |
//! | `host_functions`, `ipc_events`, `watchdog` | What goes on while the program makes no call |
//! | `background`, `waits` | Keeping those going; the host's waits and polls |

mod background;
mod command_memory;
mod early;
pub(crate) mod frees;
#[allow(unsafe_code, reason = "it calls the program's functions")]
mod host_functions;
mod imports;
pub(crate) mod ipc_events;
mod operations;
pub(crate) mod progress;
mod run;
mod threads;
mod waits;
mod watchdog;
mod workers;

pub(crate) use background::{idle_threads, is_busy, lose, resume, serve};
pub(crate) use waits::wait;
