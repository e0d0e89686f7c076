//! The way in for faults, frees and system calls, which come from outside any call of the API.
//!
//! They come from any thread at any time, so each first asks a question that needs no lock. Only a
//! mistake goes further.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{OnceLock, Weak};
use std::time::Duration;
use std::{mem, panic};

use ze_guard::signals::{self, Fault};
use ze_guard::stack::Backtrace;
use ze_guard::{pages, tools};
use ze_report::Frame;
use ze_validate::checker::Checker;
use ze_validate::diagnostics::frames_at;
use ze_validate::rules::Act;
use ze_validate::system::{foreign, threads};

use super::{accesses, claims};
use crate::host_watch::{CLAIMS, HostWatch};
use crate::memory;
use crate::simulator::{Call, Simulator};

/// Someone else holds the lock for this long only to read a large program's debug information.
const PATIENCE: Duration = Duration::from_secs(5);

/// A signal that is about to end the process.
#[derive(Debug)]
pub struct Crash {
    /// Its number.
    pub signal: c_int,
    /// The address of a bad access.
    pub address: Option<usize>,
    /// What that address is, if it is the fake's.
    pub meaning: Option<String>,
    /// The program's own calls, innermost first.
    pub frames: Vec<Frame>,
}

struct Process {
    checker: Weak<Checker<Simulator>>,
    num_callers: usize,
    on_crash: fn(&Crash),
}

static PROCESS: OnceLock<Process> = OnceLock::new();
static FREES_ARE_SEEN: AtomicBool = AtomicBool::new(false);
static HAS_DEFERRED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Whether the thread may hold the instance's lock.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    /// The faults that it had meanwhile, on the arguments of its call.
    static DEFERRED: RefCell<Vec<Fault>> = const { RefCell::new(Vec::new()) };
}

/// Makes `checker` the instance that watches the host, unless there is one.
pub(crate) fn watch(checker: &Checker<Simulator>, on_crash: fn(&Crash)) {
    let num_callers = checker.lock().options.num_callers;
    if PROCESS.set(Process { checker: checker.downgrade(), num_callers, on_crash }).is_ok() {
        checker.lock().driver.host = Some(Box::new(HostWatch::new()));
        let reported = |fault: &Fault| _ = enter(|call| accesses::faulted(call, fault));
        tools::connect(tools::Listener { claims: &CLAIMS, reported, freeing });
        signals::install(signals::Listener { may_own, faulted, crashed });
    }
}

/// Notes whether the calling thread runs the instance's code or the program's. Gives what it did.
#[inline]
pub(crate) fn set_inside(is_inside: bool) -> bool {
    IS_INSIDE.replace(is_inside)
}

/// Runs `body` under the lock, unless the calling thread may hold that already.
fn enter<R>(body: impl FnOnce(&mut Call) -> R) -> Option<R> {
    let checker = PROCESS.get()?.checker.upgrade()?;
    if set_inside(true) {
        return None;
    }
    let locked = || checker.comes_free(PATIENCE).then(|| body(&mut Call::internal(&checker)));
    let contained = || panic::catch_unwind(panic::AssertUnwindSafe(locked));
    let result = signals::keeping_errno(|| threads::without_cancellation(contained));
    set_inside(false);
    result.ok().flatten()
}

fn is_ours(address: usize) -> bool {
    memory::is_in_arena(address) || CLAIMS.overlaps(&(address..address.saturating_add(1)))
}

fn may_own(address: usize) -> bool {
    is_ours(address) || memory::has_left_arena()
}

fn faulted(fault: &Fault) -> bool {
    enter(|call| accesses::faulted(call, fault)).unwrap_or_else(|| {
        let is_new = |all: &RefCell<Vec<Fault>>| {
            all.try_borrow_mut().is_ok_and(|mut all| {
                let is_new = all.last().is_none_or(|last| last.address != fault.address);
                all.push(fault.clone());
                is_new
            })
        };
        HAS_DEFERRED.store(true, Ordering::Relaxed);
        is_ours(fault.address)
            && DEFERRED.try_with(is_new) == Ok(true)
            && memory::open_page(fault.address)
    })
}

/// Judges the faults that the calling thread had inside its call.
#[inline]
pub(super) fn judge_deferred(call: &mut Call) {
    if HAS_DEFERRED.load(Ordering::Relaxed) {
        let faults = DEFERRED.try_with(|all| mem::take(&mut *all.borrow_mut())).unwrap_or_default();
        faults.iter().for_each(|fault| _ = accesses::faulted(call, fault));
    }
}

fn crashed(&signals::Crash { signal, address, ref backtrace }: &signals::Crash) {
    let Some(process) = PROCESS.get() else { return };
    let meaning =
        address.and_then(|address| enter(|call| accesses::describe(call, address))).flatten();
    let frames = frames_at(backtrace.addresses(), process.num_callers);
    (process.on_crash)(&Crash { signal, address, meaning, frames });
}

pub(super) fn frees_are_seen() -> bool {
    FREES_ARE_SEEN.load(Ordering::Relaxed) || tools::tells_of_frees()
}

/// Whether the host is watched in this process.
pub fn is_watching() -> bool {
    PROCESS.get().is_some()
}

/// Whether [`freeing`] is to be called for a free that the program is making.
#[inline]
pub fn wants_frees() -> bool {
    if !FREES_ARE_SEEN.load(Ordering::Relaxed) {
        FREES_ARE_SEEN.store(true, Ordering::Relaxed);
    }
    !CLAIMS.is_empty() && !IS_INSIDE.get()
}

/// The program is about to give `range` back to its allocator or to the system.
pub fn freeing(range: Range<usize>) {
    act(Act::Free, range);
}

/// The program is about to do something with `range` that is no mistake, and that a guard would spoil.
pub fn unguard(range: Range<usize>) {
    if is_claimed(&range) {
        enter(|call| claims::drop_guards(call, &pages::around(range)));
    }
}

/// The program is about to have the system read `range`, or write there.
pub fn passing(range: Range<usize>, is_written: bool) {
    if is_written {
        // Only the first byte is sure to be written, and no guard must keep the rest from it.
        act(Act::Write, range.start..range.end.min(range.start.saturating_add(1)));
        if is_claimed(&range) {
            enter(|call| call.driver.host.as_mut().map(|host| host.watch.lift(range.clone())));
        }
    } else {
        act(Act::Read, range.clone());
    }
    if !range.is_empty() && !IS_INSIDE.get() && is_closed(range.start) {
        let backtrace = Backtrace::here();
        // The system takes no fault, so these stand in for those that a loop would have had.
        let closed = range.step_by(pages::size()).filter(|&address| is_closed(address));
        let fault = |address| Fault { address, is_write: is_written, backtrace: backtrace.clone() };
        enter(|call| closed.map(fault).all(|fault| accesses::faulted(call, &fault)));
    }
}

/// Whether `address` is in memory of the fake's that the host cannot read.
fn is_closed(address: usize) -> bool {
    memory::is_in_arena(address) && !signals::keeping_errno(|| foreign::read(address, &mut [0]))
}

fn is_claimed(range: &Range<usize>) -> bool {
    !CLAIMS.is_empty() && !IS_INSIDE.get() && CLAIMS.overlaps(range)
}

fn act(act: Act, range: Range<usize>) {
    if is_claimed(&range) {
        let site = |call: &mut Call| accesses::site_of(&Backtrace::here())(call);
        enter(|call| accesses::break_claims(call, act, &range, site));
    }
}
