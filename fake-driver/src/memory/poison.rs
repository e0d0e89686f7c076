//! What new and freed memory reads as.
//!
//! Writing poison into a new allocation would make all of it resident. So its pages are a private
//! mapping of one file of poison, and cost nothing until the program writes to them.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::{Mutex, PoisonError};

use super::shared_file::anonymous_file;

/// Reads as a huge integer, and as a large negative float.
pub(super) const NEW: u8 = 0xcd;
pub(super) const FREED: u8 = 0xdd;

/// The file grows in steps of this size.
const STEP: usize = 64 << 10;

struct Template {
    /// Never closed: by then the program may have given the descriptor another meaning.
    file: ManuallyDrop<File>,
    identity: (u64, u64),
    size: usize,
}

/// Locked only under an instance's lock, so no `fork` finds it held.
static TEMPLATE: Mutex<Option<Template>> = Mutex::new(None);

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

fn largest_file() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it writes only `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    limit.rlim_cur
}

/// A file that starts with at least `size` bytes of [`NEW`], in whole pages.
pub(super) fn template(size: usize) -> io::Result<RawFd> {
    let mut known = TEMPLATE.lock().unwrap_or_else(PoisonError::into_inner);
    // A daemon closes every descriptor that it does not know.
    let template = match known.take().filter(|it| identity(&it.file).ok() == Some(it.identity)) {
        Some(template) => known.insert(template),
        None => {
            let file = anonymous_file(c"ze-fake-poison")?;
            let identity = identity(&file)?;
            known.insert(Template { file: ManuallyDrop::new(file), identity, size: 0 })
        }
    };
    while template.size < size {
        // To pass the limit would end the program with a signal.
        if (template.size + STEP) as u64 > largest_file() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        template.file.write_all_at(&vec![NEW; STEP], template.size as u64)?;
        template.size += STEP;
    }
    Ok(template.file.as_raw_fd())
}
