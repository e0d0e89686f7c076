//! Which command runs next, and when it is: plain data, which runs nothing itself.
//!
//! The checker hands over each command once it is ordered. From there it passes three stages:
//!
//! 1. **Ready.** It could run, and is put off, so that a program which reads too early gets old data.
//! 2. **Wanted.** A wait, a poll or the schedule has asked for it, or for something that follows it.
//! 3. **Running.** Only a kernel is seen in this stage, since only a kernel runs without the lock.

mod clock;
mod host_functions;
mod ready;
mod scheduler;
mod wanted;

pub(crate) use clock::DeviceClock;
pub(crate) use host_functions::{HostFunctions, PendingCall};
pub(crate) use ready::{Demand, Job};
pub(crate) use scheduler::Scheduler;
