//! Reads and writes of the program's own memory that fail where a plain access would crash.

use std::{io, ptr};

/// The smallest page of any system.
pub const PAGE: usize = 4096;

/// Whether every page of the range is mapped.
pub fn is_mapped(address: usize, size: usize) -> bool {
    const AT_ONCE: usize = 1024;
    let (page, mut residency) = (system_page(), [0_u8; AT_ONCE]);
    let Some(end) = address.checked_add(size) else { return false };
    (address - address % page..end).step_by(AT_ONCE * page).all(|start| {
        let length = (end - start).min(AT_ONCE * page);
        // SAFETY: it writes a byte for each page, and fails on a hole. Unlike `msync`, it is no
        // access in Valgrind's eyes.
        unsafe { libc::syscall(libc::SYS_mincore, start, length, residency.as_mut_ptr()) == 0 }
    })
}

/// The size of a page on this system.
pub fn system_page() -> usize {
    // SAFETY: it only reads a setting.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).unwrap_or(PAGE)
}

pub fn read(address: usize, bytes: &mut [u8]) -> bool {
    // SAFETY: the destination is our own slice.
    unsafe { copy(bytes.as_mut_ptr(), ptr::with_exposed_provenance(address), bytes.len()) }
}

/// Writes to an address that the program named as the destination of a command.
pub fn write(address: usize, bytes: &[u8]) -> bool {
    // SAFETY: by the specification the program keeps that memory for the device until the command
    // has finished.
    unsafe { copy(ptr::with_exposed_provenance_mut(address), bytes.as_ptr(), bytes.len()) }
}

/// Copies through the kernel, and says whether both ranges were accessible.
///
/// # Safety
///
/// Whatever is mapped at `to` may be overwritten.
pub unsafe fn copy(to: *mut u8, from: *const u8, size: usize) -> bool {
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
