//! Takes signals synchronously, so that they reach the program and the command outlives it.

use std::ffi::c_int;
use std::mem::{self, MaybeUninit};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{io, ptr};

/// The signals that ask a program to end.
const ENDING: [c_int; 5] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGABRT, libc::SIGTERM];
/// Job control, which must stop this process too. It goes to the whole group.
const JOB_CONTROL: [c_int; 4] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGCONT];
/// What this process's own instructions and writes raise.
const OWN_FAULTS: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGPIPE, libc::SIGXFSZ];

/// Holds signals back until [`Signals::next`] takes them. The process must have one thread.
pub(crate) struct Signals {
    held: libc::sigset_t,
    inherited: libc::sigset_t,
}

pub(crate) struct Signal {
    pub(crate) number: c_int,
    /// A terminal signals its whole foreground group, so the program has this one already.
    pub(crate) from_terminal: bool,
}

impl Signal {
    /// One that this process was told to ignore, as `nohup` does, is only passed on.
    pub(crate) fn asks_to_end(&self) -> bool {
        // SAFETY: The action is plain data, which the call only writes.
        let handler = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(self.number, ptr::null(), &mut action);
            action.sa_sigaction
        };
        ENDING.contains(&self.number) && handler != libc::SIG_IGN
    }
}

impl Signals {
    pub(crate) fn hold() -> Self {
        // SAFETY: A signal set is plain data, and the calls only read and write these two.
        unsafe {
            let mut signals: Self = mem::zeroed();
            libc::sigfillset(&mut signals.held);
            for number in JOB_CONTROL.into_iter().chain(OWN_FAULTS) {
                libc::sigdelset(&mut signals.held, number);
            }
            libc::sigprocmask(libc::SIG_BLOCK, &signals.held, &mut signals.inherited);
            // With `SIGCHLD` ignored, as a parent can leave it, exit statuses would be lost.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            signals
        }
    }

    /// Gives `command` the mask that this process started with, and passes on a `SIGKILL`.
    pub(crate) fn restore_in(&self, command: &mut Command) {
        let inherited = self.inherited;
        // SAFETY: Both calls are async-signal-safe, as everything between fork and exec must be.
        unsafe {
            command.pre_exec(move || {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::sigprocmask(libc::SIG_SETMASK, &inherited, ptr::null_mut());
                io::Result::Ok(())
            });
        }
    }

    /// The next signal, unless `timeout` passes first.
    pub(crate) fn next(&self, timeout: Duration) -> Option<Signal> {
        let timeout = libc::timespec {
            tv_sec: timeout.as_secs().min(i32::MAX as u64) as _,
            tv_nsec: timeout.subsec_nanos().into(),
        };
        let mut info = MaybeUninit::uninit();
        // SAFETY: The pointers are valid, and `info` is read only after the call has filled it.
        let info = unsafe {
            (libc::sigtimedwait(&self.held, info.as_mut_ptr(), &timeout) > 0)
                .then(|| info.assume_init())?
        };
        // A hang-up goes to the session's leader alone.
        let from_terminal = info.si_code == libc::SI_KERNEL
            && matches!(info.si_signo, libc::SIGINT | libc::SIGQUIT | libc::SIGWINCH);
        Some(Signal { number: info.si_signo, from_terminal })
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // What came after the program's end was meant for the program.
        while self.next(Duration::ZERO).is_some() {}
        // SAFETY: The call only reads the set.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.inherited, ptr::null_mut()) };
    }
}

/// Sends a signal to a child that has not been reaped, whose id therefore still names it.
pub(crate) fn send(child: libc::pid_t, number: c_int) {
    // SAFETY: The call touches no memory.
    unsafe { libc::kill(child, number) };
}

/// What the C library calls a signal, such as "Segmentation fault".
pub(crate) fn describe(number: c_int) -> String {
    // SAFETY: glibc returns a string for any number, and no other thread can overwrite it.
    unsafe { std::ffi::CStr::from_ptr(libc::strsignal(number)) }.to_string_lossy().into_owned()
}
