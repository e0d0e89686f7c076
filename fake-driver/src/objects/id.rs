//! Handles: integers that pack an instance, a kind and a serial number, and are never dereferenced.

use std::fmt;
use std::marker::PhantomData;

use level_zero_sys::Handle;
use ze_report::ObjectKind;

use crate::findings::noun;

const SERIAL_BITS: u32 = 36;
const TAG_BITS: u32 = 5;
pub(crate) const INSTANCE_BITS: u32 = 21;
/// The top two bits. No pointer has them, so a handle is told from an address.
const MARK: u64 = 0b01;

/// How many tags there are. The first are those of [`ObjectKind`].
pub(super) const TAGS: usize = 1 << TAG_BITS;
pub(super) const DRIVER: usize = TAGS - 1;
pub(super) const DEVICE: usize = TAGS - 2;

/// Names one object for ever: serial numbers are not reused.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Id(u64);

impl Id {
    pub(super) fn new(instance: u32, tag: usize, serial: u64) -> Self {
        let high = (MARK << INSTANCE_BITS | u64::from(instance)) << TAG_BITS | tag as u64;
        Self(high << SERIAL_BITS | serial)
    }

    /// `None` if no instance can have made this handle.
    pub(crate) fn decode(handle: usize) -> Option<Self> {
        (handle as u64 >> (u64::BITS - 2) == MARK).then_some(Self(handle as u64))
    }

    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    pub(crate) fn handle<H: Handle>(self) -> H {
        H::from_addr(self.0 as usize)
    }

    pub(crate) fn instance(self) -> u32 {
        (self.0 >> (SERIAL_BITS + TAG_BITS)) as u32 & ((1 << INSTANCE_BITS) - 1)
    }

    pub(super) fn tag(self) -> usize {
        (self.0 >> SERIAL_BITS) as usize % TAGS
    }

    /// `None` for a driver or a device.
    pub(crate) fn kind(self) -> Option<ObjectKind> {
        ObjectKind::ALL.get(self.tag()).copied()
    }

    pub(crate) fn serial(self) -> u64 {
        self.0 & ((1 << SERIAL_BITS) - 1)
    }

    pub(crate) fn noun(self) -> &'static str {
        tag_noun(self.tag())
    }
}

pub(super) fn tag_noun(tag: usize) -> &'static str {
    match tag {
        DRIVER => "driver",
        DEVICE => "device",
        _ => ObjectKind::ALL.get(tag).map_or("object", |&kind| noun(kind)),
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} #{}", self.noun(), self.serial())
    }
}

/// An object of type `T` that was alive when it was looked up. It indexes the state.
pub(crate) struct Key<T> {
    pub id: Id,
    kind: PhantomData<fn() -> T>,
}

impl<T> Key<T> {
    pub(super) fn new(id: Id) -> Self {
        Self { id, kind: PhantomData }
    }

    pub(crate) fn handle<H: Handle>(self) -> H {
        self.id.handle()
    }
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Key<T> {}

impl<T> From<Key<T>> for Id {
    fn from(key: Key<T>) -> Self {
        key.id
    }
}
