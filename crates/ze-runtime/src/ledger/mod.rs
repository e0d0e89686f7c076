//! The account of every driver object that the runtime created and destroyed.

mod printing;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::Location;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use parking_lot::Mutex;
use ze_report::{Balance, Finding, Frame, ObjectKind, Report, Rule};

/// The line of the user's code that asked for an object.
pub(crate) type Origin = &'static Location<'static>;

/// The create and destroy calls made through one [`Backend`](crate::Backend).
///
/// It keeps no driver object alive, so it can be read after everything else is gone. With
/// `ZE_DEBUG=4` its table goes to standard error once the backend and all its objects are dropped,
/// or else when the process exits.
#[derive(Clone, Debug)]
pub struct Ledger(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared(Mutex<Accounts>);

#[derive(Debug, Default)]
struct Accounts {
    balance: Balance,
    live: BTreeMap<u64, Entry>,
    next_serial: u64,
    prints_at_teardown: bool,
}

/// The ledger's line for one live object.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    serial: u64,
    kind: ObjectKind,
    /// For a part of an allocation, that allocation's serial.
    within: Option<u64>,
    origin: Arc<AtomicPtr<Location<'static>>>,
}

impl Ledger {
    pub(crate) fn new() -> Self {
        let shared = Arc::default();
        printing::arrange(&shared);
        Self(shared)
    }

    /// The counts of successful calls, which print as the `ZE_DEBUG=4` table.
    pub fn balance(&self) -> Balance {
        self.0.0.lock().balance.clone()
    }

    /// A `leak` finding for each object that is alive now, newest first, with the line that asked
    /// for it. Cached objects count too, so close the contexts first.
    pub fn leaks(&self) -> Report {
        let mut report = Report::default();
        let live = &self.0.0.lock().live;
        // An allocation that is shared out leaks for the sake of its parts, which are what to mend.
        let shared_out = BTreeSet::from_iter(live.values().filter_map(|entry| entry.within));
        for entry in live.values().rev().filter(|entry| !shared_out.contains(&entry.serial)) {
            report.add(entry.as_leak());
        }
        report
    }

    pub(crate) fn created(&self, kind: ObjectKind, call: &str, origin: Origin) -> Entry {
        self.open(kind, None, origin, |balance| balance.add(call, 1))
    }

    pub(crate) fn imported(&self, kind: ObjectKind, origin: Origin) -> Entry {
        self.open(kind, None, origin, |balance| balance.add_imported(kind, 1))
    }

    pub(crate) fn destroyed(&self, entry: &Entry, call: &str) {
        self.settle(entry, |balance| balance.add(call, 1));
    }

    pub(crate) fn exported(&self, entry: &Entry) {
        self.settle(entry, |balance| balance.add_exported(entry.kind, 1));
    }

    /// A part of the allocation `whole`. It can leak, but no call counts for it.
    pub(crate) fn shared_out(&self, whole: Option<u64>, origin: Origin) -> Entry {
        self.open(ObjectKind::Memory, whole, origin, |_| {})
    }

    pub(crate) fn taken_back(&self, part: &Entry) {
        self.settle(part, |_| {});
    }

    fn open(
        &self,
        kind: ObjectKind,
        within: Option<u64>,
        origin: Origin,
        count: impl FnOnce(&mut Balance),
    ) -> Entry {
        let mut accounts = self.0.0.lock();
        count(&mut accounts.balance);
        accounts.next_serial += 1;
        let origin = Arc::new(AtomicPtr::new(ptr::from_ref(origin).cast_mut()));
        let entry = Entry { serial: accounts.next_serial, kind, within, origin };
        accounts.live.insert(entry.serial, entry.clone());
        entry
    }

    fn settle(&self, entry: &Entry, count: impl FnOnce(&mut Balance)) {
        let mut accounts = self.0.0.lock();
        count(&mut accounts.balance);
        accounts.live.remove(&entry.serial);
    }
}

impl Entry {
    /// Older objects have lower numbers.
    pub(crate) fn serial(&self) -> u64 {
        self.serial
    }

    /// A cached object has a new user, whose line a leak should name.
    #[inline]
    pub(crate) fn reissue(&self, origin: Origin) {
        let origin = ptr::from_ref(origin).cast_mut();
        // It is mostly the same line again, and the entries of several threads may share a cache line.
        if self.origin.load(Ordering::Relaxed) != origin {
            self.origin.store(origin, Ordering::Relaxed);
        }
    }

    fn as_leak(&self) -> Finding {
        // SAFETY: only `&'static Location`s are ever stored.
        let origin = unsafe { &*self.origin.load(Ordering::Relaxed) };
        let frame = Frame::default().with_source(origin.file(), origin.line());
        let (what, fate) = match self.kind {
            ObjectKind::Memory => ("a buffer's memory".to_owned(), "freed"),
            ObjectKind::Event | ObjectKind::EventPool | ObjectKind::Image => {
                (format!("an {}", self.kind), "destroyed")
            }
            kind => (format!("a {kind}"), "destroyed"),
        };
        Finding::new(Rule::Leak, format!("{} was never {fate}", what.replace('-', " ")))
            .with_kind(self.kind)
            .with_site("created at", [frame])
    }
}
