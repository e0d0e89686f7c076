//! Finds where an instruction's accesses fall, and checks their bounds.
//!
//! The first lane's address is looked up. Usually all the others fall in the same allocation or
//! variable, and make one batch. If any does not, each lane is looked up by itself.

use super::column;
use super::regions::Attempt;
use super::runner::Runner;
use crate::batch::{Affine, Batch, Footprint, Lane, Lanes, Pattern, Point, Window};
use crate::checks::slices;
use crate::code::Pointer;
use crate::{Access, FaultKind, Space, address};

/// An instruction's wish to access `size` bytes at `offset` from each lane's pointer.
#[derive(Clone, Copy)]
pub(super) struct Request<'s> {
    pub(super) pointer: Pointer,
    pub(super) offset: u64,
    pub(super) size: u64,
    pub(super) access: Access,
    pub(super) is_volatile: bool,
    pub(super) point: Point<'s>,
    pub(super) lanes: &'s Lanes,
}

/// What came of looking up some of a request's lanes.
pub(super) enum Located<'b> {
    All(&'b Batch<'b>),
    One(&'b Batch<'b>, Lane),
    Refused(FaultKind, Lane),
    /// The lane has just made its access, which its slice does not allow.
    Strayed(FaultKind, Lane),
}

impl<'a> Runner<'_, 'a> {
    #[inline(always)]
    pub(super) fn locate(
        &mut self,
        request: &Request<'_>,
        mut visit: impl FnMut(&mut Self, Located<'_>),
    ) {
        let first = self.attempt(request, request.lanes.first());
        if let Ok(window) = self.window(first, request.point, request.lanes.first())
            && self.shares_origin(request, &window)
        {
            let mut lists = None;
            let found = match self.regular(request, &window) {
                None => {
                    let (lanes, offsets) = lists.insert(std::mem::take(&mut self.worker.lists));
                    self.listed(request, &window, lanes, offsets)
                }
                found => found,
            };
            let (Request { access, is_volatile, point, size, .. }, grid) =
                (*request, &self.setup.geometry.grid);
            let mut is_done = false;
            if let Some((pattern, end)) = found {
                let footprint = Footprint { size, pattern, grid };
                let batch = Batch { access, is_volatile, point, window, footprint, end };
                is_done = self.slice_fault(request, &batch).is_none();
                if is_done {
                    visit(self, Located::All(&batch));
                }
            }
            if let Some(lists) = lists {
                self.worker.lists = lists;
            }
            if is_done {
                return;
            }
        }
        self.locate_each_lane(request, &mut visit);
    }

    #[cold]
    fn locate_each_lane(
        &mut self,
        request: &Request<'_>,
        visit: &mut dyn FnMut(&mut Self, Located<'_>),
    ) {
        for lane in request.lanes.iter() {
            match self.locate_one(self.attempt(request, lane), request.point, lane) {
                Ok(batch) => {
                    let batch = Batch { is_volatile: request.is_volatile, ..batch };
                    let fault = self.slice_fault(request, &batch);
                    visit(self, Located::One(&batch, lane));
                    if let Some(kind) = fault {
                        visit(self, Located::Strayed(kind, lane));
                    }
                }
                Err(kind) => visit(self, Located::Refused(kind, lane)),
            }
        }
    }

    #[inline(always)]
    fn slice_fault(&self, request: &Request<'_>, batch: &Batch<'_>) -> Option<FaultKind> {
        let all = &self.setup.launch.slices;
        let origin = |lane| self.group.registers.get(request.pointer.origin, lane);
        if all.is_empty() { None } else { slices::check(all, batch, origin) }
    }

    pub(super) fn locate_one<'b>(
        &mut self,
        attempt: Attempt,
        point: Point<'b>,
        lane: Lane,
    ) -> Result<Batch<'b>, FaultKind>
    where
        'a: 'b,
    {
        let window = self.window(attempt, point, lane)?;
        let offset = attempt.address - window.base + lane as u64 * window.lane_stride();
        let footprint = Footprint {
            size: attempt.size,
            pattern: Pattern::single(lane, offset),
            grid: &self.setup.geometry.grid,
        };
        Ok(Batch {
            access: attempt.access,
            is_volatile: false,
            point,
            window,
            footprint,
            end: offset + attempt.size,
        })
    }

    #[inline(always)]
    fn attempt(&self, request: &Request<'_>, lane: Lane) -> Attempt {
        let (registers, Request { pointer, access, size, .. }) = (&self.group.registers, *request);
        let address = registers.get(pointer.address, lane).wrapping_add(request.offset);
        Attempt { access, address, size, origin: registers.get(pointer.origin, lane) }
    }

    /// Where an access may be made.
    #[inline(always)]
    fn window(
        &mut self,
        attempt: Attempt,
        point: Point<'_>,
        lane: Lane,
    ) -> Result<Window, FaultKind> {
        let Attempt { access, address, size, .. } = attempt;
        if let Some(index) = address::object(address)
            && let Some(object) = self.setup.objects.get(index)
        {
            let (space, base, extent) =
                (object.space, address::of_object(object.space, index), object.size);
            if extent.checked_sub(size).is_none_or(|last| address.wrapping_sub(base) > last) {
                return Err(FaultKind::OutOfBounds { access, address, size, space, base, extent });
            }
            self.group.variables.open(index, self.setup, self.group.id);
            return Ok(Window { space, index, base, size: extent });
        }
        let index = self.worker.regions.check(attempt, point.site)?;
        let region = &mut self.worker.regions.list[index];
        let window = Window { space: Space::Global, index, base: region.base, size: region.size };
        if !std::mem::replace(&mut region.allocation.resident, true) {
            self.fault(FaultKind::NotResident { access, address, base: window.base }, point, lane);
        }
        Ok(window)
    }

    /// Whether every lane's pointer has as good a claim to the window as the first lane's.
    #[inline(always)]
    fn shares_origin(&mut self, request: &Request<'_>, window: &Window) -> bool {
        let (Pointer { address, origin, .. }, lanes) = (request.pointer, request.lanes);
        let registers = &mut self.group.registers;
        if window.space != Space::Global || origin == address || registers.uniform(origin).is_some()
        {
            true
        } else if lanes.is_run() {
            column::farthest(&registers.column(origin)[lanes.span()], window.base) <= window.size
        } else {
            lanes
                .iter()
                .all(|lane| registers.get(origin, lane).wrapping_sub(window.base) <= window.size)
        }
    }

    /// The pattern and the end of accesses that two corners show to be in bounds.
    #[inline(always)]
    fn regular(&self, request: &Request<'_>, window: &Window) -> Option<(Pattern<'static>, u64)> {
        let (grid, lanes) = (&self.setup.geometry.grid, request.lanes);
        let addresses =
            self.group.registers.affine(request.pointer.address).filter(|_| lanes.is_run())?;
        let offsets = addresses.displaced(request.offset.wrapping_sub(window.base));
        let greatest = match grid.step_of(&offsets) {
            Some(step) if step.cast_signed().unsigned_abs() > window.size => return None,
            Some(step) => {
                let at = |lane: Lane| offsets.base.wrapping_add(step.wrapping_mul(lane as u64));
                at(lanes.first()).max(at(lanes.span().end - 1))
            }
            None => grid.bounds(&offsets)?[1],
        };
        (greatest <= window.size - request.size)
            .then(|| self.in_own_copies(offsets, greatest, request, window))
    }

    #[inline(always)]
    fn in_own_copies(
        &self,
        mut offsets: Affine,
        greatest: u64,
        request: &Request<'_>,
        window: &Window,
    ) -> (Pattern<'static>, u64) {
        let (span, stride) = (request.lanes.span(), window.lane_stride());
        if stride != 0 {
            offsets = offsets.plus(&self.setup.geometry.grid.linear(0, stride));
        }
        let end = greatest + (span.end as u64 - 1) * stride + request.size;
        (Pattern::Regular { offsets, first: span.start, end: span.end }, end)
    }

    /// The same by looking at every lane. Addresses that turn out evenly spaced are still regular.
    fn listed<'l>(
        &mut self,
        request: &Request<'_>,
        window: &Window,
        lanes: &'l mut Vec<Lane>,
        offsets: &'l mut Vec<u64>,
    ) -> Option<(Pattern<'l>, u64)> {
        let (span, stride) = (request.lanes.span(), window.lane_stride());
        offsets.clear();
        self.group.registers.list(request.pointer.address, request.lanes, offsets);
        let (greatest, is_even) =
            column::displace(offsets, request.offset.wrapping_sub(window.base));
        if greatest > window.size - request.size {
            return None;
        }
        lanes.clear();
        if !request.lanes.is_run() {
            lanes.extend(request.lanes.iter());
        } else if is_even {
            let step = offsets.get(1).map_or(0, |second| second.wrapping_sub(offsets[0]));
            let base = offsets[0].wrapping_sub(step.wrapping_mul(span.start as u64));
            return Some(self.in_own_copies(
                self.setup.geometry.grid.linear(base, step),
                greatest,
                request,
                window,
            ));
        } else {
            lanes.extend(span.clone());
        }
        if stride != 0 {
            offsets
                .iter_mut()
                .zip(&*lanes)
                .for_each(|(offset, &lane)| *offset += lane as u64 * stride);
        }
        Some((
            Pattern::Listed { lanes, offsets },
            greatest + (span.end as u64 - 1) * stride + request.size,
        ))
    }
}
