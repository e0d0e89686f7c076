//! What objects, commands and places are called, inside the checker and in findings.

use std::fmt;
use std::sync::Arc;

use ze_report::ObjectKind;

/// Names one object for ever, whatever its handle: a kind, and a serial number that is not reused.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Id(u64);

impl Id {
    /// The low bits of [`Self::bits`], which hold the serial number. The kind is above them.
    pub const SERIAL_BITS: u32 = 36;

    #[inline]
    pub fn new(kind: ObjectKind, serial: u64) -> Self {
        Self((kind as u64) << Self::SERIAL_BITS | serial)
    }

    /// `None` if `bits` name no kind.
    #[inline]
    pub fn from_bits(bits: u64) -> Option<Self> {
        (bits >> Self::SERIAL_BITS < ObjectKind::ALL.len() as u64).then_some(Self(bits))
    }

    #[inline]
    pub fn bits(self) -> u64 {
        self.0
    }

    /// The place of its kind in [`ObjectKind::ALL`].
    #[inline]
    pub(crate) fn kind_index(self) -> usize {
        (self.0 >> Self::SERIAL_BITS) as usize
    }

    #[inline]
    pub fn kind(self) -> ObjectKind {
        ObjectKind::ALL[self.kind_index()]
    }

    #[inline]
    pub fn serial(self) -> u64 {
        self.0 & ((1 << Self::SERIAL_BITS) - 1)
    }

    pub fn noun(self) -> &'static str {
        noun(self.kind())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} #{}", self.noun(), self.serial())
    }
}

/// A place in the program, with the function of the API that it called.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Site(pub(crate) u32);

impl Site {
    /// In a finding, wherever the current call was made. Most calls never need their backtrace.
    pub const THIS_CALL: Self = Self(u32::MAX);
}

/// What a command is called in findings and timelines.
#[derive(Clone, Debug)]
pub enum What {
    /// With its article, as in "a copy".
    Plain(&'static str),
    Kernel(Arc<str>),
}

impl fmt::Display for What {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(name) => f.write_str(name),
            Self::Kernel(name) => write!(f, "kernel `{}`", kernel_name(name)),
        }
    }
}

/// Where one submission of one command came from.
#[derive(Clone, Debug)]
pub struct Origin {
    pub what: What,
    /// The queue or immediate list.
    pub stream: Id,
    pub appended_at: Site,
    pub submitted_at: Site,
}

/// What an object of this kind is called in a sentence.
pub fn noun(kind: ObjectKind) -> &'static str {
    match kind {
        ObjectKind::EventPool => "event pool",
        ObjectKind::CommandList => "command list",
        ObjectKind::BuildLog => "build log",
        ObjectKind::Memory => "allocation",
        ObjectKind::VirtualMemory => "virtual memory range",
        ObjectKind::PhysicalMemory => "physical memory object",
        ObjectKind::IpcMemory => "IPC mapping",
        ObjectKind::ImportedMemory => "imported range",
        ObjectKind::ExecutableGraph => "executable graph",
        other => other.name(),
    }
}

/// `noun` with its indefinite article.
pub fn a(noun: &str) -> String {
    let article = if noun.starts_with(['a', 'e', 'i', 'o', 'I']) { "an" } else { "a" };
    format!("{article} {noun}")
}

/// A kernel's name as its source spells it. SYCL names a kernel after a type, at any length.
pub fn kernel_name(symbol: &str) -> String {
    const LONGEST: usize = 100;
    let name = crate::system::with_large_stack(|| addr2line::demangle_auto(symbol.into(), None));
    let name = ze_report::short_name(name.trim_start_matches("typeinfo name for "));
    match name.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name,
    }
}

/// A size, in the largest unit that divides it.
#[derive(Debug)]
pub struct Bytes(pub usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
        let fits = |(shift, _): &(u32, _)| self.0 != 0 && self.0.trailing_zeros() >= *shift;
        let (shift, unit) = units.into_iter().find(fits).unwrap_or((0, "B"));
        write!(f, "{} {unit}", self.0 >> shift)
    }
}
