//! Exporting and importing memory as file descriptors.
//!
//! A descriptor of the fake's is a file in memory, which any process on the fake can import. It is no
//! DMA-BUF to another API.

use super::ipc::{file_behind, handle_for, map_file};
use super::prelude::*;
use crate::memory::{Contents, Exposure, IpcHandle, Origin, Place, SharedFile};

const TYPES: u32 = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF | ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD;

pub(crate) fn zeDeviceGetExternalMemoryProperties(
    call: &mut Call,
    _: DeviceIndex,
    out: Out<ze_device_external_memory_properties_t>,
) -> Outcome {
    let for_images = if call.driver.spec().has_images { TYPES } else { 0 };
    let properties = ze_device_external_memory_properties_t {
        memoryAllocationImportTypes: TYPES,
        memoryAllocationExportTypes: TYPES,
        imageImportTypes: for_images,
        imageExportTypes: for_images,
        ..Default::default()
    };
    describe(call, out, properties).map(drop)
}

fn check_types(call: &mut Call, flags: u32) -> Outcome {
    if flags & !TYPES == 0 {
        return Ok(());
    }
    let feature = format!("external memory of the types {flags:#x}");
    Err(lacks(call, &feature, ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION))
}

/// Refuses a descriptor that asks for an export which will not be possible.
pub(super) fn check_export(call: &mut Call, chain: Chain) -> Outcome {
    check_types(call, chain.find::<ze_external_memory_export_desc_t>().map_or(0, |it| it.flags))
}

/// Exports the memory at `address`, if the chain of a query asks for that.
pub(super) fn export(call: &mut Call, chain: Chain, address: usize) -> Outcome {
    let Some(request) = chain.find::<ze_external_memory_export_fd_t>() else { return Ok(()) };
    check_types(call, request.flags)?;
    let file = file_behind(call, address)?;
    let fd = handle_for(call, &file)?.descriptor;
    chain.describe(ze_external_memory_export_fd_t { fd, ..request });
    Ok(())
}

/// The file that `import` names, which has to hold `size` bytes.
pub(super) fn import_file(
    call: &mut Call,
    import: ze_external_memory_import_fd_t,
    size: usize,
) -> Outcome<SharedFile> {
    check_types(call, import.flags)?;
    let file = SharedFile::open(IpcHandle::of_descriptor(import.fd));
    let Some(mut file) = file.filter(|file| file.contents != Contents::EventPool) else {
        let problem = format!("descriptor {} is not one that the fake has exported", import.fd);
        let finding = call.misuse(Rule::Unsupported, problem);
        let finding = finding.note("it is closed, or comes from another API");
        return Err(call.refuse(finding, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE));
    };
    // A device exports whole pages.
    if size > file.size.next_multiple_of(Spec::PAGE_SIZE) {
        let problem = format!("{size} bytes are imported, of {}", file.size);
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    file.grow(size).map(|()| file).map_err(|error| lacks_resources(call, &error))
}

/// The address of a new block with the memory that `import` names.
pub(crate) fn import_block(
    call: &mut Call,
    kind: (Place, Exposure),
    import: ze_external_memory_import_fd_t,
    size: usize,
) -> Outcome<usize> {
    let file = import_file(call, import, size)?;
    let whole = 0..file.size;
    map_file(call, (file, whole), kind, Origin::Descriptor)
}
