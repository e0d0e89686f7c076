//! Handles: integers that pack an instance, a kind and a serial number, and are never dereferenced.

use level_zero_sys::*;
use ze_sensors::catalog::{Family, Sensor};
use ze_validate::checker::Outcome;
use ze_validate::layer::Identity;
use ze_validate::layer::registry::NUMBER_BITS;
use ze_validate::names::Id;

/// The bits below the instance's number: a tag, and under it a serial number.
const NAME_BITS: u32 = u64::BITS - 2 - NUMBER_BITS;
/// The top two bits. No pointer has them, so a handle is told from an address.
const MARK: u64 = 0b01;

/// The last three tags. The first are the kinds of object.
const DRIVER: u64 = (1 << (NAME_BITS - Id::SERIAL_BITS)) - 1;
const DEVICE: u64 = DRIVER - 1;
const SENSOR: u64 = DEVICE - 1;
/// A device's serial number has its root above this many bits for the sub-device.
const SUB_BITS: u32 = 16;

/// A root device, or one of its sub-devices.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct DeviceIndex {
    pub root: u32,
    pub sub: Option<u32>,
}

impl DeviceIndex {
    /// The device that `handle` names, if it is a device's. Null gives the first.
    pub(crate) fn of(handle: usize) -> Self {
        let serial = name(handle) % (1 << Id::SERIAL_BITS);
        let (root, sub) = ((serial >> SUB_BITS) as u32, serial as u32 % (1 << SUB_BITS));
        Self { root, sub: sub.checked_sub(1) }
    }

    pub(crate) fn whole(self) -> Self {
        Self { sub: None, ..self }
    }
}

/// The handles of one instance.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Handles {
    pub instance: u32,
}

impl Handles {
    /// Those that `handle` is among. `None` if no instance can have made it.
    #[inline]
    pub(crate) fn of(handle: usize) -> Option<Self> {
        let high = handle as u64 >> NAME_BITS;
        (high >> NUMBER_BITS == MARK).then_some(Self { instance: high as u32 % (1 << NUMBER_BITS) })
    }

    #[inline]
    fn encode(self, name: u64) -> usize {
        ((MARK << NUMBER_BITS | u64::from(self.instance)) << NAME_BITS | name) as usize
    }

    #[inline]
    pub(crate) fn address(self, id: Id) -> usize {
        self.encode(id.bits())
    }

    pub(crate) fn object<H: Handle>(self, id: Id) -> H {
        H::from_addr(self.address(id))
    }

    pub(crate) fn driver(self) -> ze_driver_handle_t {
        Handle::from_addr(self.encode(DRIVER << Id::SERIAL_BITS))
    }

    pub(crate) fn device(self, DeviceIndex { root, sub }: DeviceIndex) -> ze_device_handle_t {
        let serial = u64::from(root) << SUB_BITS | u64::from(sub.map_or(0, |sub| sub + 1));
        Handle::from_addr(self.encode(DEVICE << Id::SERIAL_BITS | serial))
    }

    /// Its serial number has a byte each for the member, the family and the root device.
    pub(crate) fn sensor<H: Handle>(self, root: u32, Sensor { family, member }: Sensor) -> H {
        let serial = u32::from_le_bytes([member as u8, family as u8, root as u8, 0]);
        H::from_addr(self.encode(SENSOR << Id::SERIAL_BITS | u64::from(serial)))
    }

    /// The arguments for which [`Self::sensor`] gives `handle`.
    pub(crate) fn sensor_of(self, handle: usize) -> Option<(u32, Sensor)> {
        let [member, family, root, ..] = handle.to_le_bytes().map(u32::from);
        let sensor = Sensor { family: *Family::ALL.get(family as usize)?, member };
        let made: ze_device_handle_t = self.sensor(root, sensor);
        (made.addr() == handle).then_some((root, sensor))
    }

    /// The device's handle, with a bit that no root's number reaches.
    pub(crate) fn vertex(self, device: DeviceIndex) -> ze_fabric_vertex_handle_t {
        Handle::from_addr(self.device(device).addr() | 1 << (Id::SERIAL_BITS - 1))
    }

    #[inline]
    pub(crate) fn identify(self, handle: usize) -> Identity {
        match name(handle) >> Id::SERIAL_BITS {
            _ if Self::of(handle) != Some(self) => Identity::Foreign,
            DRIVER => Identity::Driver,
            DEVICE => Identity::Device,
            SENSOR => self
                .sensor_of(handle)
                .map_or(Identity::Foreign, |(_, it)| Identity::Part(noun(it.family))),
            _ => Id::from_bits(name(handle)).map_or(Identity::Foreign, Identity::Object),
        }
    }
}

#[inline]
fn name(handle: usize) -> u64 {
    handle as u64 % (1 << NAME_BITS)
}

/// What the API calls a sensor of `family`.
pub(crate) fn noun(family: Family) -> &'static str {
    match family {
        Family::Memory => "memory module",
        Family::Power => "power domain",
        Family::Frequency => "frequency domain",
        Family::Temperature => "temperature sensor",
        Family::Engine => "engine group",
        Family::Errors => "error set",
        other => other.name(),
    }
}

/// The object that `handle` names, once the checker has accepted it.
pub(crate) fn id_of(handle: impl Handle) -> Outcome<Id> {
    Id::from_bits(name(handle.addr())).ok_or(ZE_RESULT_ERROR_INVALID_NULL_HANDLE)
}
