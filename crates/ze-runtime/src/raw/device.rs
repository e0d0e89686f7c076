//! The questions about a device that discovery cannot answer once and for all.

use level_zero_sys::*;

use super::Caller;
use crate::Result;

/// The driver must list the extension for usable memory.
pub(crate) fn free_memory(caller: &Caller, device: ze_device_handle_t) -> Result<u64> {
    let mut usable = ze_device_usablemem_size_ext_properties_t::default();
    let mut properties =
        ze_device_properties_t { pNext: (&raw mut usable).cast(), ..Default::default() };
    // SAFETY: the driver gave the handle, and both structures have their `stype`s.
    unsafe { call!(caller, zeDeviceGetProperties(device, &mut properties)) }.check()?;
    Ok(usable.currUsableMemSize)
}

/// Whether `device` can use the memory of `peer`, which must be of the same driver.
pub(crate) fn can_access(
    caller: &Caller,
    device: ze_device_handle_t,
    peer: ze_device_handle_t,
) -> Result<bool> {
    let mut can = 0;
    // SAFETY: the driver gave both handles.
    unsafe { call!(caller, zeDeviceCanAccessPeer(device, peer, &mut can)) }.check()?;
    Ok(can != 0)
}
