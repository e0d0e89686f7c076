//! Discovery. Each GPU is a driver with one device, since a CUDA context has one device too.

use std::ptr;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute, CUresult};
use level_zero_sys::*;

use crate::abi::{Array, GpuHandle, Out};
use crate::context::Primary;
use crate::error::{self, Error, Failure, Result};

/// The first CUDA with `cuFuncGetParamInfo` and `cuModuleEnumerateFunctions`.
const OLDEST_DRIVER: u32 = 12_040;

pub(crate) struct Gpu {
    pub(crate) device: CUdevice,
    pub(crate) driver_version: u32,
    primary: OnceLock<Result<Primary>>,
}

impl Gpu {
    pub(crate) fn handle<H: GpuHandle>(&'static self) -> H {
        const { assert!(H::OFFSET < size_of::<Self>()) };
        H::from_addr(ptr::from_ref(self).expose_provenance() + H::OFFSET)
    }

    /// Starts the GPU on first use, which takes a good part of a second.
    pub(crate) fn primary(&'static self) -> Result<&'static Primary> {
        self.primary.get_or_init(|| Primary::retain(self)).as_ref().map_err(Failure::clone)
    }

    pub(crate) fn attribute(&self, attribute: CUdevice_attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: CUDA writes one integer.
        unsafe { cuda!(cuDeviceGetAttribute(&mut value, attribute, self.device)) }?;
        Ok(value.cast_unsigned())
    }

    /// The most groups of a launch, in each dimension.
    pub(crate) fn most_groups(&self) -> Result<[u32; 3]> {
        Ok([
            self.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            self.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            self.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ])
    }
}

pub(crate) fn all() -> Result<&'static [Gpu], Error> {
    static GPUS: OnceLock<Result<Vec<Gpu>, Error>> = OnceLock::new();
    GPUS.get_or_init(discover).as_deref().map_err(Error::clone)
}

fn discover() -> Result<Vec<Gpu>, Error> {
    let cannot_start = |failure: Failure| Error::Start(failure.cause.into_owned());
    // SAFETY: NVIDIA's library is made to be loaded at run time.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::NoDriver);
    }

    let mut version = 0;
    // SAFETY: CUDA writes one integer, and allows this call before `cuInit`.
    unsafe { cuda!(cuDriverGetVersion(&mut version)) }.map_err(cannot_start)?;
    let driver_version = version.cast_unsigned();
    if driver_version < OLDEST_DRIVER {
        let (major, minor) = (driver_version / 1000, driver_version % 1000 / 10);
        return Err(Error::OldDriver { major, minor });
    }

    // SAFETY: the call has no conditions.
    match unsafe { sys::cuInit(0) } {
        CUresult::CUDA_ERROR_NO_DEVICE => return Err(Error::NoGpu),
        result => error::check("cuInit", result).map_err(cannot_start)?,
    }
    let mut count = 0;
    // SAFETY: CUDA writes one integer.
    unsafe { cuda!(cuDeviceGetCount(&mut count)) }.map_err(cannot_start)?;
    if count == 0 {
        return Err(Error::NoGpu);
    }
    let open = |ordinal| {
        let mut device = 0;
        // SAFETY: CUDA writes one integer.
        unsafe { cuda!(cuDeviceGet(&mut device, ordinal)) }.map_err(cannot_start)?;
        Ok(Gpu { device, driver_version, primary: OnceLock::new() })
    };
    (0..count).map(open).collect()
}

fn initialized() -> Result<&'static [Gpu]> {
    all().map_err(|error| Failure::new(ZE_RESULT_ERROR_UNINITIALIZED, error.to_string()))
}

pub(crate) fn init(_flags: u32) -> Result {
    initialized().map(drop)
}

pub(crate) fn drivers(count: &mut u32, drivers: Array<ze_driver_handle_t>) -> Result {
    let handles: Vec<_> = initialized()?.iter().map(Gpu::handle).collect();
    // SAFETY: `count` is the array's length.
    unsafe { drivers.answer(count, &handles) }
}

pub(crate) fn init_drivers(
    count: &mut u32,
    out: Array<ze_driver_handle_t>,
    desc: &mut ze_init_driver_type_desc_t,
) -> Result {
    if desc.flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU == 0 {
        *count = 0;
        return Ok(());
    }
    drivers(count, out)
}

pub(crate) fn devices(
    gpu: &'static Gpu,
    count: &mut u32,
    devices: Array<ze_device_handle_t>,
) -> Result {
    // SAFETY: `count` is the array's length.
    unsafe { devices.answer(count, &[gpu.handle()]) }
}

pub(crate) fn sub_devices(
    _: &'static Gpu,
    count: &mut u32,
    _: Array<ze_device_handle_t>,
) -> Result {
    *count = 0;
    Ok(())
}

/// Two GPUs are of two drivers, which share nothing.
pub(crate) fn can_access_peer(
    gpu: &'static Gpu,
    peer: &'static Gpu,
    can: Out<ze_bool_t>,
) -> Result {
    can.write(ptr::eq(gpu, peer).into());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::abi::FromC;

    #[test]
    fn a_driver_and_its_device_have_handles_of_their_own() {
        let gpu: &Gpu =
            Box::leak(Box::new(Gpu { device: 0, driver_version: 0, primary: OnceLock::new() }));
        let (driver, device): (ze_driver_handle_t, ze_device_handle_t) =
            (gpu.handle(), gpu.handle());
        assert_ne!(driver.addr(), device.addr());
        // SAFETY: both are handles of a GPU.
        let found = unsafe { [<&Gpu>::from_c(driver), <&Gpu>::from_c(device)] };
        assert!(found.into_iter().all(|it| ptr::eq(it.unwrap(), gpu)));
    }
}
