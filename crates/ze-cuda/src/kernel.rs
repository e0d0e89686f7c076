//! Kernels: a CUDA function with the settings that Level Zero keeps between launches.

use std::cell::UnsafeCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfunction;
use cudarc::driver::sys::CUfunction_attribute::{self, *};
use level_zero_sys::*;

use crate::abi::{self, Array, Object, Out};
use crate::arguments::Arguments;
use crate::context::Primary;
use crate::error::{Failure, Result};
use crate::module::Module;
use crate::work::{Bytes, Launch};

pub(crate) struct Kernel {
    primary: &'static Primary,
    name: CString,
    function: CUfunction,
    /// The most items of a group, in all and in each dimension.
    most_items: u32,
    largest_group: [u32; 3],
    most_groups: [u32; 3],
    /// The local memory that is left for arguments.
    most_local_bytes: u32,
    parameters: u32,
    /// The specification has the caller order the calls that set and launch a kernel.
    settings: UnsafeCell<Settings>,
    /// Only remembered: a CUDA kernel can reach every allocation anyway.
    indirect_access: AtomicU32,
}

struct Settings {
    arguments: Arguments,
    group_size: [u32; 3],
}

impl Kernel {
    #[inline]
    pub(crate) fn launch(&self, groups: [u32; 3]) -> Result<Launch> {
        let Self { name, function, most_groups, most_local_bytes, .. } = self;
        ensure!(
            groups.iter().zip(most_groups).all(|(count, most)| count <= most),
            ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
            "{name:?} was given {groups:?} groups, and the most are {most_groups:?}"
        );
        // SAFETY: nothing sets the kernel while it is launched.
        let &Settings { ref arguments, group_size } = unsafe { &*self.settings.get() };
        let (parameters, local_bytes) = arguments.packed();
        ensure!(
            local_bytes <= *most_local_bytes,
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
            "{name:?} was given {local_bytes} bytes of local memory, and the most is {most_local_bytes}"
        );
        let parameters = Bytes::from_slice(parameters);
        Ok(Launch { function: *function, groups, group_size, local_bytes, parameters })
    }
}

fn attribute(function: CUfunction, attribute: CUfunction_attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the function's module is loaded, and CUDA writes one integer.
    unsafe { cuda!(cuFuncGetAttribute(&mut value, attribute, function)) }?;
    Ok(value.cast_unsigned())
}

fn parameter_places(function: CUfunction) -> Result<Vec<Range<usize>>> {
    let mut places = Vec::new();
    loop {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the function's module is loaded, and CUDA writes two integers.
        match unsafe { cuda!(cuFuncGetParamInfo(function, places.len(), &mut offset, &mut size)) } {
            Ok(()) => places.push(offset..offset + size),
            // CUDA has no call for the count, and refuses the first index past it.
            Err(Failure { code: ZE_RESULT_ERROR_INVALID_ARGUMENT, .. }) => return Ok(places),
            Err(failure) => return Err(failure),
        }
    }
}

pub(crate) fn create(
    module: &Module,
    desc: &ze_kernel_desc_t,
    out: Out<ze_kernel_handle_t>,
) -> Result {
    if desc.pKernelName.is_null() {
        return Err(abi::null_pointer());
    }
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(desc.pKernelName) }.to_owned();
    let function = module.function(&name)?;
    let primary = module.primary;
    primary.enter()?;
    let arguments = Arguments::new(parameter_places(function)?);
    let kernel = Kernel {
        primary,
        name,
        function,
        most_items: attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        largest_group: [
            primary.gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            primary.gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            primary.gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ],
        most_groups: primary.gpu.most_groups()?,
        most_local_bytes: attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?,
        parameters: arguments.count(),
        settings: UnsafeCell::new(Settings { arguments, group_size: [1; 3] }),
        indirect_access: AtomicU32::new(0),
    };
    out.write(kernel.into_handle());
    Ok(())
}

pub(crate) fn name(kernel: &Kernel, size: &mut usize, out: Array<c_char>) -> Result {
    // SAFETY: `size` is the array's length.
    unsafe { out.answer_text(size, &kernel.name) }
}

pub(crate) fn properties(kernel: &Kernel, properties: &mut ze_kernel_properties_t) -> Result {
    kernel.primary.enter()?;
    let warp = kernel.primary.gpu.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
    *properties = ze_kernel_properties_t {
        pNext: properties.pNext,
        numKernelArgs: kernel.parameters,
        maxSubgroupSize: warp,
        maxNumSubgroups: kernel.most_items / warp,
        localMemSize: attribute(kernel.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
        privateMemSize: attribute(kernel.function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
        ..Default::default()
    };
    Ok(())
}

#[inline]
pub(crate) fn set_argument(
    kernel: &Kernel,
    index: u32,
    size: usize,
    value: *const c_void,
) -> Result {
    // SAFETY: a value that is not null has `size` bytes.
    let value = (!value.is_null()).then(|| unsafe { slice::from_raw_parts(value.cast(), size) });
    // SAFETY: nothing else sets or launches the kernel meanwhile.
    unsafe { &mut *kernel.settings.get() }.arguments.set(index, size, value)
}

pub(crate) fn set_group_size(kernel: &Kernel, x: u32, y: u32, z: u32) -> Result {
    let size = [x, y, z];
    ensure!(
        size.iter().zip(kernel.largest_group).all(|(side, most)| (1..=most).contains(side))
            && x * y * z <= kernel.most_items,
        ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
        "a group of {size:?} does not fit {:?} and {} items in all",
        kernel.largest_group,
        kernel.most_items
    );
    // SAFETY: nothing else sets or launches the kernel meanwhile.
    unsafe { &mut *kernel.settings.get() }.group_size = size;
    Ok(())
}

pub(crate) fn suggest_group_size(
    kernel: &Kernel,
    x: u32,
    y: u32,
    z: u32,
    group_x: Out<u32>,
    group_y: Out<u32>,
    group_z: Out<u32>,
) -> Result {
    /// Large enough to hide latency, and small enough to spread over the multiprocessors.
    const PREFERRED_ITEMS: u32 = 256;

    let global = [x, y, z];
    ensure!(
        !global.contains(&0),
        ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
        "{global:?} is empty"
    );
    let size = dividing_group(global, kernel.largest_group, kernel.most_items.min(PREFERRED_ITEMS));
    for (out, side) in [group_x, group_y, group_z].into_iter().zip(size) {
        out.write(side);
    }
    Ok(())
}

/// A group of at most `items` that divides `global`, as wide as it can be in the first dimensions.
fn dividing_group(global: [u32; 3], largest: [u32; 3], mut items: u32) -> [u32; 3] {
    std::array::from_fn(|axis| {
        let mut sides = 1..=items.min(largest[axis]);
        let side = sides.rfind(|&side| global[axis].is_multiple_of(side)).unwrap_or(1);
        items /= side;
        side
    })
}

pub(crate) fn set_indirect_access(kernel: &Kernel, flags: u32) -> Result {
    kernel.indirect_access.store(flags, Relaxed);
    Ok(())
}

pub(crate) fn indirect_access(kernel: &Kernel, flags: Out<u32>) -> Result {
    flags.write(kernel.indirect_access.load(Relaxed));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::dividing_group;

    #[test]
    fn a_suggested_group_divides_the_range_and_keeps_the_limits() {
        let suggest = |global| dividing_group(global, [1024, 1024, 64], 256);
        assert_eq!(suggest([1000, 1, 1]), [250, 1, 1]);
        assert_eq!(suggest([257, 1, 1]), [1, 1, 1]);
        assert_eq!(suggest([16, 48, 4]), [16, 16, 1]);
        assert_eq!(suggest([1, 1, 1024]), [1, 1, 64]);
    }
}
