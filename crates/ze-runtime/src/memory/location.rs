//! Where a [`Buffer`](crate::Buffer) lives.

use crate::raw::MemoryKind;

pub(crate) mod sealed {
    #[doc(hidden)]
    pub trait Sealed {
        const KIND: super::MemoryKind;
    }
}

/// One of [`OnDevice`], [`OnHost`] and [`Shared`].
pub trait Location: sealed::Sealed + Send + Sync + 'static {}

/// A location whose memory the host can read and write.
pub trait HostVisible: Location {}

/// The device's own memory.
#[derive(Debug)]
pub enum OnDevice {}

/// Host memory that every device can reach.
#[derive(Debug)]
pub enum OnHost {}

/// Memory that migrates between the host and the device.
#[derive(Debug)]
pub enum Shared {}

impl sealed::Sealed for OnDevice {
    const KIND: MemoryKind = MemoryKind::Device;
}
impl sealed::Sealed for OnHost {
    const KIND: MemoryKind = MemoryKind::Host;
}
impl sealed::Sealed for Shared {
    const KIND: MemoryKind = MemoryKind::Shared;
}
impl Location for OnDevice {}
impl Location for OnHost {}
impl Location for Shared {}
impl HostVisible for OnHost {}
impl HostVisible for Shared {}
