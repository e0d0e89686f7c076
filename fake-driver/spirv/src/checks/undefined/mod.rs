//! Values that a kernel has no right to rely on, followed until it does.
//!
//! They come from memory that nothing wrote, from `OpUndef`, from a lane that took no part in a
//! shuffle, and from a read just past the end of memory. Having one is no mistake: compilers and
//! libraries read ahead, copy padding and discard what they do not need. So each carries a [`Mark`]
//! of its undefined bits through arithmetic and memory, and a fault comes only when it is used.

mod global;
mod propagate;
mod registers;
mod variables;

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub(crate) use self::global::RegionMarks;
pub(crate) use self::propagate::propagate;
pub(crate) use self::registers::RegisterMarks;
pub(crate) use self::variables::VariableMarks;
use crate::batch::{Footprint, Lane, Point};
use crate::code::{Site, Target};
use crate::fault_log::FaultLog;
use crate::{FaultKind, Origin, Space, Usage};

/// How far past the end of an allocation a read may go and still be a mere look ahead.
const LOOK_AHEAD: u64 = 4096;

/// The undefined part of one lane's value, or of a byte of memory.
#[derive(Clone)]
pub(crate) struct Mark {
    /// Never 0.
    pub(crate) bits: u64,
    source: Rc<Source>,
    path: Path,
}

/// What has become of a value since its source.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Path {
    /// It was loaded and has only been moved since, so storing it is a plain copy.
    Copied,
    /// It has only been moved, and was never in memory.
    Moved,
    Computed,
}

struct Source {
    cause: Cause,
    /// Where it entered a register.
    point: Option<(Site, Vec<Target>)>,
    /// The first use that was reported. Later ones elsewhere would only repeat it.
    used_at: Cell<Option<Site>>,
}

enum Cause {
    Unwritten(Origin),
    AbsentLane {
        exists: bool,
    },
    /// With the fault that is held back, and the lane that read.
    StrayRead(FaultKind, Lane),
}

/// Bytes of one lane's access that have the same mark. `bytes` counts from the start of the access.
#[derive(Clone)]
pub(crate) struct MarkedBytes {
    pub(crate) lane: Lane,
    pub(crate) bytes: Range<u64>,
    pub(crate) mark: Mark,
}

impl Mark {
    fn new(bits: u64, cause: Cause, point: Option<Point<'_>>, path: Path) -> Self {
        let point = point.map(|point| (point.site, point.calls.to_vec()));
        Self { bits, source: Rc::new(Source { cause, point, used_at: Cell::new(None) }), path }
    }

    pub(crate) fn undefined(bits: u64) -> Self {
        Self::new(bits, Cause::Unwritten(Origin::Value), None, Path::Moved)
    }

    pub(crate) fn absent_lane(exists: bool, point: Point<'_>) -> Self {
        Self::new(u64::MAX, Cause::AbsentLane { exists }, Some(point), Path::Computed)
    }

    fn unwritten_byte(origin: Origin, point: Point<'_>) -> Self {
        Self::new(0xff, Cause::Unwritten(origin), Some(point), Path::Copied)
    }

    /// The mark of a plain load with this fault, or the fault if it may not be held back.
    ///
    /// dpnp reads past local memory for every small mask, and oneMKL past global memory in its matrix
    /// product. Both discard the value, which does no harm on a GPU.
    pub(crate) fn stray_read(
        kind: FaultKind,
        bits: u64,
        point: Point<'_>,
        lane: Lane,
    ) -> Result<Self, FaultKind> {
        match kind {
            FaultKind::OutOfBounds { space: Space::Local, .. } | FaultKind::LeftSlice { .. } => {}
            FaultKind::OutOfBounds { space: Space::Global, address, base, extent, .. }
                if address.wrapping_sub(base) < extent + LOOK_AHEAD => {}
            _ => return Err(kind),
        }
        Ok(Self::new(bits, Cause::StrayRead(kind, lane), Some(point), Path::Computed))
    }

    /// Such a value counts as used wherever it is stored or reduced.
    pub(crate) fn is_stray_read(&self) -> bool {
        matches!(self.source.cause, Cause::StrayRead(..))
    }

    pub(crate) fn is_unwritten_memory(&self) -> bool {
        matches!(self.source.cause, Cause::Unwritten(origin) if origin != Origin::Value)
    }

    /// Whether storing it to global memory is no use of it.
    pub(crate) fn is_plain_copy(&self) -> bool {
        self.path == Path::Copied
    }

    pub(crate) fn is_computed(&self) -> bool {
        self.path == Path::Computed
    }

    /// The same, as a value that may be stored like any that was loaded.
    pub(crate) fn as_copy(&self) -> Self {
        Self {
            path: if self.path == Path::Moved { Path::Copied } else { self.path },
            ..self.clone()
        }
    }

    /// `lane` uses the value at `point`.
    pub(crate) fn report(
        &self,
        usage: Usage,
        point: Point<'_>,
        lane: Lane,
        faults: &mut FaultLog<'_>,
    ) {
        let Source { cause, point: entered, used_at } = &*self.source;
        let entered = entered.as_ref().map(|(site, calls)| Point { site: *site, calls });
        let first_use = used_at.get();
        if usage != Usage::Argument {
            used_at.set(first_use.or(entered.map(|_| point.site)));
        }
        let kind = |read_at| match *cause {
            Cause::Unwritten(origin) => FaultKind::Uninitialized { usage, origin, read_at },
            Cause::AbsentLane { exists } => FaultKind::AbsentLane { usage, exists, read_at },
            Cause::StrayRead(ref kind, _) => kind.clone(),
        };
        if let (&Cause::StrayRead(_, reader), Some(read)) = (cause, entered) {
            if first_use.is_none() {
                faults.add(kind(Vec::new()), read, reader);
            }
        } else if first_use.is_none_or(|site| site == point.site)
            && !faults.count_again(&kind(Vec::new()), point, 1)
        {
            let read_at = entered.map(|it| faults.frames(it)).unwrap_or_default();
            faults.add(kind(read_at), point, lane);
        }
    }

    /// The marks of its first `size` bytes.
    pub(crate) fn bytes(&self, lane: Lane, size: u64) -> impl Iterator<Item = MarkedBytes> {
        let (bits_of, mut next) = (|byte: u64| self.bits >> (8 * byte) & 0xff, 0);
        std::iter::from_fn(move || {
            let start = (next..size).find(|&byte| bits_of(byte) != 0)?;
            next = (start..size).find(|&byte| bits_of(byte) != bits_of(start)).unwrap_or(size);
            Some(MarkedBytes {
                lane,
                bytes: start..next,
                mark: Self { bits: bits_of(start), ..self.as_copy() },
            })
        })
    }
}

/// Those of the `marked` bytes of a store that no later lane stores over.
#[cold]
pub(crate) fn lasting(store: &Footprint<'_>, marked: &[MarkedBytes]) -> Vec<MarkedBytes> {
    if store.is_exclusive() {
        return marked.to_vec();
    }
    let mut last = FxHashMap::default();
    store.each(|lane, offset| _ = last.insert(offset, lane));
    let is_last =
        |it: &&MarkedBytes| store.offset_of(it.lane).is_some_and(|offset| last[&offset] == it.lane);
    marked.iter().filter(is_last).cloned().collect()
}

/// The marks of the scalars that were loaded from these bytes, which are in order of lane.
pub(crate) fn assemble(bytes: &[MarkedBytes]) -> impl Iterator<Item = (Lane, Mark)> {
    bytes.chunk_by(|a, b| a.lane == b.lane).filter_map(|parts| {
        let bits = parts
            .iter()
            .flat_map(|part| part.bytes.clone().map(|byte| part.mark.bits << (8 * byte)));
        let farthest = parts.iter().max_by_key(|part| part.mark.path)?;
        Some((
            farthest.lane,
            Mark { bits: bits.fold(0, |all, bits| all | bits), ..farthest.mark.clone() },
        ))
    })
}
