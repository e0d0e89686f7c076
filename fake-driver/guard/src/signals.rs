//! The handler for faults and crashes, which shares its signals with the program.
//!
//! Our handler takes the place of the program's, with its flags and its mask, and calls it for all
//! that is not ours. While the program reads or sets a handler, ours steps aside, so it sees only
//! its own.
//!
//! A handler that was set behind our back has ours as its predecessor, and may call it. So we then
//! come back under another name, which keeps the chain from closing into a loop.
//!
//! Actions go through `libc::sigaction` itself: the library interposes that symbol, and must read an
//! action without setting one, and hand the program's back bit for bit. `nix` can do neither.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize};
use std::sync::{Once, OnceLock};
use std::{mem, panic, process, ptr};

use nix::sys::signal::{SigSet, Signal, raise};
use nix::unistd::{alarm, pause};
use ze_validate::system::threads;

use crate::pages;
use crate::registers::Registers;
use crate::stack::Backtrace;

const FATAL: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP];

/// A report of a crash may need a lock that the crash has left taken, such as the allocator's.
const SECONDS_FOR_A_CRASH: u32 = 10;

/// An access that the program was denied.
#[derive(Clone, Debug)]
pub struct Fault {
    pub address: usize,
    pub is_write: bool,
    pub backtrace: Backtrace,
}

/// A signal that is about to end the process.
#[derive(Debug)]
pub struct Crash {
    pub signal: c_int,
    /// The address of a bad access.
    pub address: Option<usize>,
    pub backtrace: Backtrace,
}

/// What the handler calls. All but the first run on a large stack, with other signals blocked.
#[derive(Clone, Copy, Debug)]
pub struct Listener {
    /// Whether a fault at an address can be ours. It may neither lock nor allocate.
    pub may_own: fn(usize) -> bool,
    /// Says whether the fault was ours, and the access can be made now.
    pub faulted: fn(&Fault) -> bool,
    pub crashed: fn(&Crash),
}

type Handler = extern "C" fn(c_int, &libc::siginfo_t, *mut c_void);

/// The names of our handler.
const ENTRIES: [Handler; 8] = [
    enter::<0>, enter::<1>, enter::<2>, enter::<3>, enter::<4>, enter::<5>, enter::<6>, enter::<7>,
];

/// The handler that one of ours has taken the place of.
struct Displaced {
    handler: AtomicUsize,
    flags: AtomicI32,
}

struct Chain {
    /// By the index into [`ENTRIES`].
    displaced: [Displaced; ENTRIES.len()],
    used: AtomicUsize,
}

/// By the index into [`FATAL`].
static CHAINS: [Chain; FATAL.len()] = [const {
    let displaced =
        [const { Displaced { handler: AtomicUsize::new(0), flags: AtomicI32::new(0) } }; _];
    Chain { displaced, used: AtomicUsize::new(0) }
}; _];

static LISTENER: OnceLock<Listener> = OnceLock::new();
static ON_FATAL: OnceLock<fn(c_int)> = OnceLock::new();

/// The process that [`CHAINS`] describes, or 0 before they are used. A child of `vfork` shares them,
/// and has its own handlers.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// The signal of the crash that is being reported.
static DYING_OF: AtomicI32 = AtomicI32::new(0);

thread_local! {
    /// Whether a call of `sigaction` is our own, or a part of one that we have stepped aside for.
    static IS_CHANGING: Cell<bool> = const { Cell::new(false) };
    static SEEN_OPENINGS: Cell<u64> = const { Cell::new(0) };
    static IS_REPORTING_CRASH: Cell<bool> = const { Cell::new(false) };
}

pub fn install(listener: Listener) {
    if LISTENER.set(listener).is_ok() {
        take_over_all();
    }
}

/// Has the handler call `tell` with each signal that is not ours, before the program's own handler,
/// which may never return. It needs no [`Listener`]. `tell` may neither lock nor allocate.
pub fn on_fatal(tell: fn(c_int)) {
    if ON_FATAL.set(tell).is_ok() {
        take_over_all();
    }
}

fn take_over_all() {
    static OWNED: Once = Once::new();
    extern "C" fn own_chains() {
        OWNER.store(process::id(), Relaxed);
    }

    OWNED.call_once(|| {
        own_chains();
        // SAFETY: the function is fit for a child of `fork`, and this library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(own_chains)) };
    });
    FATAL.into_iter().for_each(|signal| changing(|| take_over(signal, None)));
}

/// Whether the calling thread may be in a handler, which runs with its own signal blocked.
pub fn may_be_in_a_handler() -> bool {
    let Ok(blocked) = SigSet::thread_get_mask() else { return true };
    // SAFETY: it only reads the set. `SigSet` has no way to ask for a real-time signal.
    let is_blocked = |signal| unsafe { libc::sigismember(blocked.as_ref(), signal) } == 1;
    let is_handled =
        |signal| ![libc::SIG_DFL, libc::SIG_IGN].contains(&action_of(signal).sa_sigaction);
    (1..=libc::SIGRTMAX()).any(|signal| is_blocked(signal) && is_handled(signal))
}

/// Takes faults back from a handler that was set without [`step_aside`].
pub fn reclaim() {
    if LISTENER.get().is_some() {
        changing(|| take_over(libc::SIGSEGV, None));
    }
}

/// Runs `change`, a call of the program that reads or sets the handler of `signal`.
pub fn step_aside<R>(signal: c_int, change: impl FnOnce() -> R) -> R {
    let is_shared = OWNER.load(Relaxed) != 0 && !IS_CHANGING.get();
    let Some(chain) = chain_of(signal).filter(|_| is_shared) else { return change() };
    changing(|| {
        let mut action = action_of(signal);
        let entry = entry_of(&action);
        if let Some(Displaced { handler, flags }) = entry.map(|entry| &chain.displaced[entry]) {
            (action.sa_sigaction, action.sa_flags) = (handler.load(Relaxed), flags.load(Relaxed));
            set_action(signal, &action);
        }
        let result = change();
        if OWNER.load(Relaxed) == process::id() {
            keeping_errno(|| take_over(signal, entry));
        }
        result
    })
}

fn changing<R>(body: impl FnOnce() -> R) -> R {
    let was_changing = IS_CHANGING.replace(true);
    let result = body();
    IS_CHANGING.set(was_changing);
    result
}

/// Runs `body`, which the program must not notice.
pub fn keeping_errno<R>(body: impl FnOnce() -> R) -> R {
    // SAFETY: the place is the calling thread's own, and lives as long as it does.
    let errno = unsafe { Cell::from_mut(&mut *libc::__errno_location()) };
    let (saved, result) = (errno.get(), body());
    errno.set(saved);
    result
}

fn chain_of(signal: c_int) -> Option<&'static Chain> {
    FATAL.iter().position(|&it| it == signal).map(|index| &CHAINS[index])
}

fn entry_of(action: &libc::sigaction) -> Option<usize> {
    ENTRIES.iter().position(|&entry| entry as usize == action.sa_sigaction)
}

fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: an action is plain data, which the call only writes.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    }
}

fn set_action(signal: c_int, action: &libc::sigaction) {
    // SAFETY: the handler is the program's or ours, and this library is never unloaded.
    changing(|| unsafe { libc::sigaction(signal, action, ptr::null_mut()) });
}

fn set_handler(signal: c_int, handler: usize) {
    let action = changing(|| action_of(signal));
    set_action(signal, &libc::sigaction { sa_sigaction: handler, sa_flags: 0, ..action });
}

/// Puts our handler in the place of the present one, as `entry` or else under a new name.
fn take_over(signal: c_int, entry: Option<usize>) {
    let (mut action, Some(chain)) = (action_of(signal), chain_of(signal)) else { return };
    // An ignored signal stays ignored across `exec`, and a handled one does not.
    if entry_of(&action).is_some() || action.sa_sigaction == libc::SIG_IGN {
        return;
    }
    let entry = entry.unwrap_or_else(|| chain.used.fetch_add(1, Relaxed) % ENTRIES.len());
    chain.displaced[entry].handler.store(action.sa_sigaction, Relaxed);
    chain.displaced[entry].flags.store(action.sa_flags, Relaxed);
    let stack = if action.sa_sigaction == libc::SIG_DFL { libc::SA_ONSTACK } else { 0 };
    action.sa_flags = action.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO | stack;
    action.sa_sigaction = ENTRIES[entry] as usize;
    set_action(signal, &action);
}

extern "C" fn enter<const ENTRY: usize>(signal: c_int, info: &libc::siginfo_t, state: *mut c_void) {
    if IS_REPORTING_CRASH.get() {
        die(signal);
    }
    let Some(chain) = chain_of(signal) else { return };
    let is_access = info.si_code > 0 && matches!(signal, libc::SIGSEGV | libc::SIGBUS);
    // SAFETY: the kernel gives an address with each signal of a bad access.
    let address = is_access.then(|| unsafe { info.si_addr() }.addr());
    // SAFETY: it is the state that the kernel gave the handler, or null from one that chains.
    let registers = unsafe { Registers::new(state) };
    if let Some(address) = address.filter(|_| signal == libc::SIGSEGV && !registers.is_fetch())
        && let Some(listener) = LISTENER.get()
        && keeping_errno(|| absorb(listener, address, registers))
    {
        return;
    }
    ON_FATAL.get().inspect(|tell| keeping_errno(|| tell(signal)));
    let Displaced { handler, flags } = &chain.displaced[ENTRY];
    let (next, flags) = (handler.load(Relaxed), flags.load(Relaxed));
    if next == libc::SIG_DFL {
        return crash(signal, info, address, registers);
    }
    if flags & libc::SA_RESETHAND != 0 {
        handler.store(libc::SIG_DFL, Relaxed);
    }
    // SAFETY: the program gave this function for the signal. One that takes only the number
    // ignores the other registers, as when the kernel calls it.
    unsafe { mem::transmute::<usize, Handler>(next)(signal, info, state) };
}

/// Says whether to try the access again.
fn absorb(listener: &Listener, address: usize, registers: Registers) -> bool {
    let ask = || {
        let (is_write, backtrace) = (registers.is_write(address), Backtrace::interrupted());
        (listener.faulted)(&Fault { address, is_write, backtrace })
    };
    // Another thread may have lifted the guard since, and forgotten that there was one.
    ((listener.may_own)(address) && undisturbed(ask) == Some(true))
        || SEEN_OPENINGS.replace(pages::openings()) != pages::openings()
}

/// Runs `body` away from the handler's stack, which may be tiny. `None` if it panics.
fn undisturbed<R>(body: impl FnOnce() -> R) -> Option<R> {
    let body = || panic::catch_unwind(panic::AssertUnwindSafe(body)).ok();
    threads::with_signals_blocked(|| stacker::grow(8 << 20, || without_signal_stack(body)))
}

/// The kernel no longer knows that the stack for signals is in use, and would start afresh on it.
fn without_signal_stack<R>(body: impl FnOnce() -> R) -> R {
    let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    let mut own = none;
    // SAFETY: the thread is on another stack.
    unsafe { libc::sigaltstack(&none, &mut own) };
    let result = body();
    // SAFETY: it is the stack that the thread had.
    unsafe { libc::sigaltstack(&own, ptr::null_mut()) };
    result
}

fn crash(signal: c_int, info: &libc::siginfo_t, address: Option<usize>, registers: Registers) {
    while DYING_OF.compare_exchange(0, signal, Relaxed, Relaxed).is_err() {
        // The thread that crashed first ends the process.
        pause();
    }
    IS_REPORTING_CRASH.set(true);
    if let Some(listener) = LISTENER.get() {
        set_handler(libc::SIGALRM, die as *const () as usize);
        undisturbed(|| {
            _ = SigSet::from(Signal::SIGALRM).thread_unblock();
            alarm::set(SECONDS_FOR_A_CRASH);
            let backtrace = match address.is_some() && registers.is_fetch() {
                true => registers.as_of_last_call(Backtrace::interrupted),
                false => Backtrace::interrupted(),
            };
            (listener.crashed)(&Crash { signal, address, backtrace });
        });
    }
    set_handler(signal, libc::SIG_DFL);
    // A faulting instruction runs again, which leaves a core file that points at it. A breakpoint
    // and a `kill` do not.
    if info.si_code <= 0 || signal == libc::SIGTRAP {
        die(signal);
    }
}

/// Ends the process by the signal of its crash.
extern "C" fn die(_: c_int) {
    let signal = DYING_OF.load(Relaxed);
    set_handler(signal, libc::SIG_DFL);
    if let Ok(signal) = Signal::try_from(signal) {
        _ = SigSet::from(signal).thread_unblock().and_then(|()| raise(signal));
    }
}
