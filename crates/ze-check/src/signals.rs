//! Takes signals synchronously, so that they reach the program and the command outlives it.
//!
//! A signal is a plain number here, and taking and sending one are raw calls, because real-time
//! signals are passed on too, and `nix` cannot name those.

use std::ffi::c_int;
use std::mem::{self, MaybeUninit};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{io, ptr};

use nix::sys::prctl;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, signal};
use nix::sys::time::TimeSpec;
use nix::unistd::Pid;

/// The signals that ask a program to end.
const ENDING: [Signal; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGTERM];
/// Job control, which must stop this process too. It goes to the whole group.
const JOB_CONTROL: [Signal; 4] = [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT];
/// What this process's own instructions and writes raise.
const OWN_FAULTS: [Signal; 6] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPIPE, SIGXFSZ];
/// A terminal sends these to its whole foreground group. A hang-up goes to the session's leader alone.
const FROM_TERMINAL: [Signal; 3] = [SIGINT, SIGQUIT, SIGWINCH];

/// Holds signals back until [`Signals::relay`] takes them. The process must have one thread.
pub(crate) struct Signals {
    held: SigSet,
    inherited: SigSet,
}

impl Signals {
    pub(crate) fn hold() -> io::Result<Self> {
        let mut held = SigSet::all();
        JOB_CONTROL.into_iter().chain(OWN_FAULTS).for_each(|signal| held.remove(signal));
        let signals = Self { held, inherited: held.thread_swap_mask(SigmaskHow::SIG_BLOCK)? };
        // With `SIGCHLD` ignored, as a parent can leave it, exit statuses would be lost.
        // SAFETY: The default runs no code of ours.
        unsafe { signal(SIGCHLD, SigHandler::SigDfl) }?;
        Ok(signals)
    }

    /// Gives `command` the mask that this process started with, and passes on a `SIGKILL`.
    pub(crate) fn restore_in(&self, command: &mut Command) {
        let inherited = self.inherited;
        let restore = move || {
            die_with_parent();
            Ok(inherited.thread_set_mask()?)
        };
        // SAFETY: Both calls are async-signal-safe, as everything between fork and exec must be.
        unsafe { command.pre_exec(restore) };
    }

    /// Waits for one signal, which may only say that a child has ended, and passes it on to
    /// `children`. Gives it if it asks this process to end.
    pub(crate) fn relay(
        &self,
        timeout: Duration,
        children: impl IntoIterator<Item = Pid>,
    ) -> Option<c_int> {
        let info = self.next(timeout).filter(|info| info.si_signo != SIGCHLD as c_int)?;
        let number = info.si_signo;
        let is_among = |signals: &[Signal]| signals.iter().any(|&it| it as c_int == number);
        if info.si_code != libc::SI_KERNEL || !is_among(&FROM_TERMINAL) {
            children.into_iter().for_each(|child| send(child, number));
        }
        // One that this process was told to ignore, as `nohup` does, is only passed on.
        (is_among(&ENDING) && !is_ignored(number)).then_some(number)
    }

    fn next(&self, timeout: Duration) -> Option<libc::siginfo_t> {
        let timeout = TimeSpec::from(timeout.min(Duration::from_secs(i32::MAX as u64)));
        let mut info = MaybeUninit::uninit();
        // SAFETY: The pointers are valid, and `info` is read only after the call has filled it.
        unsafe {
            (libc::sigtimedwait(self.held.as_ref(), info.as_mut_ptr(), timeout.as_ref()) > 0)
                .then(|| info.assume_init())
        }
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // What came after the program's end was meant for the program.
        while self.next(Duration::ZERO).is_some() {}
        _ = self.inherited.thread_set_mask();
    }
}

fn is_ignored(number: c_int) -> bool {
    // SAFETY: The action is plain data, which the call only writes. `nix` can only replace one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(number, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Has this process killed when its parent ends.
pub(crate) fn die_with_parent() {
    _ = prctl::set_pdeathsig(SIGKILL);
}

/// Sends a signal to a child that has not been reaped, whose id therefore still names it.
pub(crate) fn send(child: Pid, number: c_int) {
    // SAFETY: The call touches no memory.
    unsafe { libc::kill(child.as_raw(), number) };
}

/// What the C library calls a signal, such as "Segmentation fault".
pub(crate) fn describe(number: c_int) -> String {
    // SAFETY: glibc returns a string for any number, and no other thread can overwrite it.
    unsafe { std::ffi::CStr::from_ptr(libc::strsignal(number)) }.to_string_lossy().into_owned()
}
