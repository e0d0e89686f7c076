//! Command lists. Every list runs in order, which is one of the orders that any list allows.

use level_zero_sys::*;
use parking_lot::Mutex;

use crate::abi::{Object, Out};
use crate::context::{Context, Primary};
use crate::error::{Failure, Result};
use crate::event::Event;
use crate::gpu::Gpu;
use crate::recording::{Command, Recording};
use crate::stream::{Stream, Submission};
use crate::work::Work;

pub(crate) struct List {
    pub(crate) primary: &'static Primary,
    mode: Mode,
}

enum Mode {
    Immediate(Stream),
    Regular(Mutex<Recording>),
}

impl List {
    #[inline]
    pub(crate) fn push(&self, waits: &[&Event], work: Work, signal: Option<&Event>) -> Result {
        match &self.mode {
            Mode::Immediate(stream) => {
                stream.submit(|it| it.command(waits.iter().copied(), &work, signal))
            }
            Mode::Regular(recording) => {
                let command = self.to_command(waits, work, signal)?;
                recording.lock().push(command)
            }
        }
    }

    fn to_command(&self, waits: &[&Event], work: Work, signal: Option<&Event>) -> Result<Command> {
        let is_node = match work {
            // CUDA stages the program's own memory on the calling thread.
            Work::Copy { to, from, .. } => {
                self.primary.reaches(to)? && self.primary.reaches(from)?
            }
            Work::Nothing | Work::Launch(_) => true,
        };
        let (waits, signal) = (waits.iter().map(|&&event| event).collect(), signal.copied());
        Ok(Command { waits, work, signal, is_node })
    }

    pub(crate) fn stream(&self) -> Result<&Stream> {
        match &self.mode {
            Mode::Immediate(stream) => Ok(stream),
            Mode::Regular(_) => {
                Err(Failure::new(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is not immediate"))
            }
        }
    }

    fn recording(&self) -> Result<&Mutex<Recording>> {
        match &self.mode {
            Mode::Regular(recording) => Ok(recording),
            Mode::Immediate(_) => {
                Err(Failure::new(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is immediate"))
            }
        }
    }
}

/// Readies all the lists for [`replay`], so that a bad one is refused before any has run.
pub(crate) fn prepare(lists: &[&List]) -> Result {
    ensure!(!lists.is_empty(), ZE_RESULT_ERROR_INVALID_SIZE, "there is no list to execute");
    lists.iter().try_for_each(|list| list.recording()?.lock().prepare(list.primary))
}

pub(crate) fn replay(lists: &[&List], submission: &mut Submission) -> Result {
    lists.iter().try_for_each(|list| list.recording()?.lock().replay(submission))
}

pub(crate) fn create(
    &Context { primary }: &Context,
    _: &'static Gpu,
    _: &ze_command_list_desc_t,
    list: Out<ze_command_list_handle_t>,
) -> Result {
    list.write(List { primary, mode: Mode::Regular(Mutex::default()) }.into_handle());
    Ok(())
}

pub(crate) fn create_immediate(
    &Context { primary }: &Context,
    _: &'static Gpu,
    desc: &ze_command_queue_desc_t,
    list: Out<ze_command_list_handle_t>,
) -> Result {
    list.write(List { primary, mode: Mode::Immediate(Stream::new(primary, desc)?) }.into_handle());
    Ok(())
}

pub(crate) fn is_immediate(list: &List, answer: Out<ze_bool_t>) -> Result {
    answer.write(matches!(list.mode, Mode::Immediate(_)).into());
    Ok(())
}

pub(crate) fn close(list: &List) -> Result {
    if let Mode::Regular(recording) = &list.mode {
        recording.lock().close();
    }
    Ok(())
}

pub(crate) fn reset(list: &List) -> Result {
    if let Mode::Regular(recording) = &list.mode {
        *recording.lock() = Recording::default();
    }
    Ok(())
}

pub(crate) fn synchronize(list: &List, timeout: u64) -> Result {
    list.stream()?.synchronize(timeout)
}
