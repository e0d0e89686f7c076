//! Reads and writes of the program's own memory that fail where a plain access would crash.

use std::{io, ptr};

/// The smallest page of any system.
pub(crate) const PAGE: usize = 4096;

/// Whether every page of the range is mapped.
pub(crate) fn is_mapped(address: usize, size: usize) -> bool {
    let start = address - address % system_page();
    let Some(end) = address.checked_add(size) else { return false };
    // SAFETY: an asynchronous sync changes nothing, and fails on a hole.
    unsafe { libc::syscall(libc::SYS_msync, start, end - start, libc::MS_ASYNC) == 0 }
}

pub(super) fn system_page() -> usize {
    // SAFETY: it only reads a setting.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).unwrap_or(PAGE)
}

pub(crate) fn read(address: usize, bytes: &mut [u8]) -> bool {
    // SAFETY: the destination is our own slice.
    unsafe { copy(bytes.as_mut_ptr(), ptr::with_exposed_provenance(address), bytes.len()) }
}

/// Writes to an address that the program named as the destination of a command.
pub(crate) fn write(address: usize, bytes: &[u8]) -> bool {
    // SAFETY: by the specification the program keeps that memory for the device until the command
    // has finished.
    unsafe { copy(ptr::with_exposed_provenance_mut(address), bytes.as_ptr(), bytes.len()) }
}

/// Copies through the kernel, and says whether both ranges were accessible.
///
/// # Safety
///
/// Whatever is mapped at `to` may be overwritten.
pub(crate) unsafe fn copy(to: *mut u8, from: *const u8, size: usize) -> bool {
    let local = libc::iovec { iov_base: to.cast(), iov_len: size };
    let remote = libc::iovec { iov_base: from.cast_mut().cast(), iov_len: size };
    // SAFETY: the kernel checks both ranges, and the caller gives up the destination.
    let copied = unsafe { libc::process_vm_readv(libc::gettid(), &local, 1, &remote, 1, 0) };
    let error = io::Error::last_os_error().raw_os_error();
    if copied >= 0 || !matches!(error, Some(libc::ENOSYS | libc::EPERM)) {
        return usize::try_from(copied) == Ok(size);
    }
    // Some sandboxes forbid the call.
    let is_accessible = is_mapped(to.addr(), size) && is_mapped(from.addr(), size);
    if is_accessible {
        // SAFETY: both ranges are mapped.
        unsafe { ptr::copy(from, to, size) };
    }
    is_accessible
}
