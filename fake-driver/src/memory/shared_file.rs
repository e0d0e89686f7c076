//! Memory that several mappings, and several processes, can share.

use std::ffi::{CStr, c_char};
use std::fs::{self, File, OpenOptions};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::{io, process};

use parking_lot::Mutex;

/// What a file holds. That is also its name, so a bare descriptor says what it is.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Contents {
    DeviceMemory,
    HostMemory,
    EventPool,
}

impl Contents {
    const ALL: [Self; 3] = [Self::DeviceMemory, Self::HostMemory, Self::EventPool];

    fn file_name(self) -> &'static CStr {
        match self {
            Self::DeviceMemory => c"ze-fake-device-memory",
            Self::HostMemory => c"ze-fake-host-memory",
            Self::EventPool => c"ze-fake-event-pool",
        }
    }

    /// What the file behind a link in `/proc` holds. `None` if it is not one of ours.
    fn behind(link: &str) -> Option<Self> {
        let target = fs::read_link(link).ok()?;
        let name = target.to_str()?.strip_prefix("/memfd:")?.trim_end_matches(" (deleted)");
        Self::ALL.into_iter().find(|it| it.file_name().to_bytes() == name.as_bytes())
    }
}

/// The bytes of an IPC handle.
pub(crate) type IpcBytes = [c_char; 64];

/// How another process finds a file.
///
/// Programs pass Intel's handles in two ways: they copy the bytes, or they take the first four for
/// a descriptor and send that over a socket. Both work with these.
#[derive(Clone, Copy, Default)]
pub(crate) struct IpcHandle {
    /// A descriptor that the program may replace or close.
    pub descriptor: RawFd,
    /// The exporter and its own descriptor; 0 if the program made the handle from a descriptor.
    exporter: (u32, RawFd),
    inode: u64,
    /// The offset and the size of the bytes that it stands for. A size of 0 stands for all.
    part: (u64, u64),
}

impl IpcHandle {
    pub(crate) fn of_descriptor(descriptor: RawFd) -> Self {
        Self { descriptor, ..Self::default() }
    }

    pub(crate) fn from_bytes(bytes: IpcBytes) -> Self {
        let word =
            |index: usize| u32::from_ne_bytes([0, 1, 2, 3].map(|at| bytes[index * 4 + at] as u8));
        let long = |index: usize| u64::from(word(index)) | u64::from(word(index + 1)) << 32;
        let (descriptor, exporter) = (word(0) as RawFd, (word(1), word(2) as RawFd));
        Self { descriptor, exporter, inode: long(3), part: (long(5), long(7)) }
    }

    /// The same handle, for only these bytes of its file.
    pub(crate) fn for_part(self, part: Range<usize>) -> Self {
        Self { part: (part.start as u64, part.len() as u64), ..self }
    }

    /// The bytes of `file` that it stands for. `None` if the file lacks them.
    pub(crate) fn part_of(self, file: &SharedFile) -> Option<Range<usize>> {
        let (offset, size) = (self.part.0 as usize, self.part.1 as usize);
        let part = if size == 0 { 0..file.size } else { offset..offset.checked_add(size)? };
        (part.end <= file.size).then_some(part)
    }

    pub(crate) fn to_bytes(self) -> IpcBytes {
        let Self { descriptor, exporter: (process, own), inode, part: (offset, size) } = self;
        let longs = [inode, offset, size].map(|long| [long as u32, (long >> 32) as u32]);
        let words = [descriptor as u32, process, own as u32].into_iter();
        let mut bytes = words.chain(longs.into_iter().flatten()).flat_map(u32::to_ne_bytes);
        std::array::from_fn(|_| bytes.next().unwrap_or(0) as c_char)
    }
}

/// An anonymous file that cannot shrink, so that no mapping of it can fault.
pub(crate) struct SharedFile {
    file: File,
    pub contents: Contents,
    pub size: usize,
    inode: u64,
    /// The descriptor that handles carry. It is not `file`'s, because programs close it.
    lent: Mutex<Option<RawFd>>,
}

/// An empty file in memory, which can grow and cannot shrink.
pub(super) fn anonymous_file(name: &CStr) -> io::Result<File> {
    let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(name.as_ptr(), flags) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it changes only our own file.
    unsafe { libc::fcntl(descriptor, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) };
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

fn link_to(descriptor: RawFd) -> String {
    format!("/proc/self/fd/{descriptor}")
}

impl SharedFile {
    /// A file of `size` zeroes.
    pub(crate) fn new(contents: Contents, size: usize) -> io::Result<Self> {
        let file = anonymous_file(contents.file_name())?;
        file.set_len(size as u64)?;
        Self::wrap(file, contents)
    }

    fn wrap(file: File, contents: Contents) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let (size, inode) = (metadata.len() as usize, metadata.ino());
        Ok(Self { file, contents, size, inode, lent: Mutex::new(None) })
    }

    /// The file that a handle names. `None` if it is gone, or never was.
    pub(crate) fn open(handle: IpcHandle) -> Option<Self> {
        let (exporter, own) = handle.exporter;
        let links = [link_to(handle.descriptor), format!("/proc/{exporter}/fd/{own}")];
        links.into_iter().find_map(|link| {
            let contents = Contents::behind(&link)?;
            let file = OpenOptions::new().read(true).write(true).open(link).ok()?;
            Self::wrap(file, contents).ok().filter(|it| exporter == 0 || it.inode == handle.inode)
        })
    }

    /// Adds zeroes, if it has fewer than `size` bytes.
    pub(crate) fn grow(&mut self, size: usize) -> io::Result<()> {
        if size > self.size {
            self.file.set_len(size as u64)?;
            self.size = size;
        }
        Ok(())
    }

    pub(crate) fn ipc_handle(&self) -> io::Result<IpcHandle> {
        let mut lent = self.lent.lock();
        let descriptor = match lent.filter(|&descriptor| self.is_behind(descriptor)) {
            Some(descriptor) => descriptor,
            None => *lent.insert(self.file.try_clone()?.into_raw_fd()),
        };
        Ok(IpcHandle {
            descriptor,
            exporter: (process::id(), self.descriptor()),
            inode: self.inode,
            ..IpcHandle::default()
        })
    }

    fn is_behind(&self, descriptor: RawFd) -> bool {
        let link = link_to(descriptor);
        Contents::behind(&link).is_some()
            && fs::metadata(link).is_ok_and(|it| it.ino() == self.inode)
    }

    /// Tells every process that has the file that its exporter has freed the memory. The sign is a
    /// seal that changes nothing, since the file never grows.
    pub(super) fn disown(&self) {
        // SAFETY: it changes only our own file.
        unsafe { libc::fcntl(self.descriptor(), libc::F_ADD_SEALS, libc::F_SEAL_GROW) };
    }

    pub(super) fn is_disowned(&self) -> bool {
        // SAFETY: it only reads.
        let seals = unsafe { libc::fcntl(self.descriptor(), libc::F_GET_SEALS) };
        seals > 0 && seals & libc::F_SEAL_GROW != 0
    }

    pub(super) fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub(crate) fn read(&self, offset: usize, bytes: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(bytes, offset as u64)
    }

    pub(crate) fn write(&self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, offset as u64)
    }
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        let lent = self.lent.get_mut().take();
        if let Some(descriptor) = lent.filter(|&descriptor| self.is_behind(descriptor)) {
            // SAFETY: it is the copy that `ipc_handle` made, and the program has not closed it.
            unsafe { libc::close(descriptor) };
        }
    }
}
