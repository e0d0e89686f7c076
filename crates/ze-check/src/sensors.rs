//! The script of `--sensors`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use ze_report::protocol::Request;
use ze_sensors::Sensors;

/// The bytes of the file, once they are known to be a script for the devices of `request`.
pub(crate) fn read(path: &Path, request: &Request) -> Result<Vec<u8>> {
    let bytes =
        fs::read(path).with_context(|| format!("cannot read the sensors in {}", path.display()))?;
    Sensors::from_bytes(path, &bytes)?.check_devices(request.devices.unwrap_or(1))?;
    Ok(bytes)
}
