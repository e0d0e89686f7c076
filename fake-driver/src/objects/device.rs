//! The driver and its devices, which have handles but no lifetimes.

use level_zero_sys::*;

use super::Id;
use super::id::{DEVICE, DRIVER};
use crate::call::Outcome;
use crate::state::State;

/// A root device, or one of its sub-devices.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Device {
    pub root: u32,
    pub sub: Option<u32>,
}

/// A device's serial number has its root above this many bits for the sub-device.
const SUB_BITS: u32 = 16;

impl State {
    pub(crate) fn driver_handle(&self) -> ze_driver_handle_t {
        Id::new(self.instance, DRIVER, 0).handle()
    }

    pub(crate) fn device_handle<H: Handle>(&self, device: Device) -> H {
        let sub = device.sub.map_or(0, |sub| sub + 1);
        Id::new(self.instance, DEVICE, u64::from(device.root) << SUB_BITS | u64::from(sub)).handle()
    }

    pub(crate) fn driver(&mut self, handle: impl Handle) -> Outcome {
        match self.identify(handle, DRIVER)?.serial() {
            0 => Ok(()),
            _ => Err(self.unknown_handle(DRIVER)),
        }
    }

    pub(crate) fn device(&mut self, handle: impl Handle) -> Outcome<Device> {
        let serial = self.identify(handle, DEVICE)?.serial();
        let (root, sub) = ((serial >> SUB_BITS) as u32, serial as u32 % (1 << SUB_BITS));
        if root < self.settings.devices && sub <= self.settings.sub_devices {
            Ok(Device { root, sub: sub.checked_sub(1) })
        } else {
            Err(self.unknown_handle(DEVICE))
        }
    }
}
