//! Plain and volatile loads, stores and copies.

use super::backing::little_endian;
use super::locate::{Located, Request};
use super::observe::Stored;
use super::regions::Attempt;
use super::runner::Runner;
use super::strands::Strand;
use super::transfer;
use crate::batch::{Batch, Lane, Lanes, Point};
use crate::checks::undefined::{self, Mark, MarkedBytes};
use crate::code::{Gate, Manner, Place, Pointer, Register, Site, Start};
use crate::{Access, FaultKind, Space, Usage, address, ops};

/// The most bytes that the lanes of a copy move together.
const COPY_BYTES: u64 = 1 << 18;

impl Runner<'_, '_> {
    /// Also notes that the address is used.
    #[inline(always)]
    pub(super) fn request<'s>(
        &mut self,
        place: &Place,
        access: Access,
        strand: &'s Strand,
    ) -> Request<'s> {
        let (&Place { pointer, offset, size, site, .. }, lanes) = (place, &strand.lanes);
        self.require(pointer.address, Usage::Address, strand.at(site), lanes);
        let is_volatile = place.manner == Manner::Volatile;
        Request {
            pointer,
            offset,
            size: size.into(),
            access,
            is_volatile,
            point: strand.at(site),
            lanes,
        }
    }

    #[inline(never)]
    pub(super) fn load(&mut self, result: Register, place: &Place, strand: &Strand) {
        let (request, lanes) = (self.request(place, Access::Read, strand), &strand.lanes);
        if let Some(value) = self.argument_at(&request) {
            self.set_marks(result, lanes, Vec::new());
            return self.group.registers.set(result, lanes, value.into());
        }
        let polled = (place.manner == Manner::Volatile).then(|| self.first_address(&request));
        let (mut undefined, mut strays, mut values) = (Vec::new(), Vec::new(), Vec::new());
        self.locate(
            &request,
            #[inline(always)]
            |this, located| match located {
                Located::All(batch) => {
                    this.read_marks(batch, &mut undefined);
                    if place.manner != Manner::Speculative || this.worker.races.is_none() {
                        this.observe(batch, place.pointer.alignment, Stored::Unknown);
                    }
                    let marks = if undefined.is_empty() {
                        Vec::new()
                    } else {
                        undefined::assemble(&undefined).collect()
                    };
                    this.set_marks(result, lanes, marks);
                    transfer::load(this.ends(&batch.window), batch, result, lanes);
                }
                Located::One(batch, _) => {
                    this.read_marks(batch, &mut undefined);
                    let mut value = [0; 8];
                    this.read(batch, place.pointer.alignment, &mut value, None);
                    values.push(u64::from_le_bytes(value));
                }
                Located::Refused(kind, lane) => {
                    values.push(0);
                    strays.extend(this.hold_back(kind, place, request.point, lane));
                }
                Located::Strayed(kind, lane) => {
                    undefined.retain(|bytes| bytes.lane != lane);
                    strays.extend(this.hold_back(kind, place, request.point, lane));
                }
            },
        );
        if !values.is_empty() {
            strays.extend(undefined::assemble(&undefined));
            strays.sort_by_key(|it| it.0);
            self.set_marks(result, lanes, strays);
            self.group.registers.set_from(result, lanes, &values);
        }
        if let Some(address) = polled {
            self.note_poll(place.site, address, self.group.registers.get(result, lanes.first()));
        }
    }

    /// Shows the race check a speculative load, for the lanes that now need its value for the first time.
    pub(super) fn need(
        &mut self,
        pending: Register,
        place: &Place,
        gate: Option<Gate>,
        strand: &Strand,
    ) {
        let registers = &mut self.group.registers;
        if self.worker.races.is_none() || registers.uniform(pending) == Some(0) {
            return;
        }
        let is_due = |&lane: &Lane| {
            registers.get(pending, lane) != 0
                && gate.is_none_or(|it| (registers.get(it.condition, lane) != 0) == it.when)
        };
        let mut lanes = Lanes::none(self.setup.geometry.lanes());
        strand.lanes.iter().filter(is_due).for_each(|lane| lanes.insert(lane));
        if lanes.is_empty() {
            return;
        }
        registers.set(pending, &lanes, 0.into());
        let strand = strand.branch(strand.block, lanes);
        let request = self.request(place, Access::Read, &strand);
        // The load itself has dealt with an address that is out of bounds.
        self.locate(&request, |this, located| {
            if let Located::All(batch) = located {
                this.observe(batch, place.pointer.alignment, Stored::Unknown);
            }
        });
    }

    /// The mark that stands for the fault of a load until its value is used, or else reports it now.
    #[cold]
    fn hold_back(
        &mut self,
        kind: FaultKind,
        place: &Place,
        point: Point<'_>,
        lane: Lane,
    ) -> Option<(Lane, Mark)> {
        self.group.steps.count += 16;
        let held = match place.manner {
            Manner::Plain | Manner::Speculative => {
                Mark::stray_read(kind, ops::mask(8 * place.size), point, lane)
            }
            _ => Err(kind),
        };
        held.map(|mark| (lane, mark)).map_err(|kind| self.worker.faults.add(kind, point, lane)).ok()
    }

    pub(super) fn first_address(&self, request: &Request<'_>) -> u64 {
        self.group.registers.get(request.pointer.address, request.lanes.first())
    }

    /// The value that all lanes read from a struct that was passed by value and is still as it was.
    #[inline(always)]
    fn argument_at(&mut self, request: &Request<'_>) -> Option<u64> {
        let address =
            self.group.registers.uniform(request.pointer.address)?.wrapping_add(request.offset);
        let index = address::object(address)?;
        let object = self.setup.objects.get(index)?;
        let Start::Argument(position) = object.start else { return None };
        let offset = address.wrapping_sub(address::of_object(Space::Private, index)) as usize;
        let bytes = self.setup.argument_bytes(position)[..object.size as usize]
            .get(offset..)?
            .get(..request.size as usize)?;
        let is_aligned = offset.is_multiple_of(request.pointer.alignment as usize);
        (is_aligned && !self.group.variables.get(index).is_written).then(|| little_endian(bytes))
    }

    #[inline(never)]
    pub(super) fn store(&mut self, value: Register, place: &Place, strand: &Strand) {
        let request = self.request(place, Access::Write, strand);
        self.locate(
            &request,
            #[inline(always)]
            |this, located| {
                let (batch, lane) = match located {
                    Located::All(batch) => (batch, None),
                    Located::One(batch, lane) => (batch, Some(lane)),
                    Located::Refused(kind, lane) | Located::Strayed(kind, lane) => {
                        return this.fault(kind, request.point, lane);
                    }
                };
                let marked = if this.group.marks.has(value) {
                    this.stored_marks(value, place.manner, batch, &strand.lanes, lane)
                } else {
                    Vec::new()
                };
                this.write_marks(batch, &marked);
                this.observe(batch, place.pointer.alignment, Stored::Register(value));
                transfer::store(this.ends(&batch.window), batch, value);
            },
        );
    }

    /// Reports the undefined values that a store uses, and returns the bytes of those that it copies.
    #[cold]
    fn stored_marks(
        &mut self,
        value: Register,
        manner: Manner,
        batch: &Batch<'_>,
        lanes: &Lanes,
        only: Option<Lane>,
    ) -> Vec<MarkedBytes> {
        let single = only.map(|lane| Lanes::single(self.setup.geometry.lanes(), lane));
        // Compilers fill the padding of a vector or a struct with a constant that is undefined.
        let may_be_used = batch.window.space == Space::Global && !self.setup.is_undefined(value);
        let is_copy =
            |mark: &Mark| mark.is_plain_copy() || (manner == Manner::Padded && !mark.is_computed());
        let is_used = |mark: &Mark| mark.is_stray_read() || (may_be_used && !is_copy(mark));
        let copied = self.report_marks(
            value,
            Usage::Store,
            batch.point,
            single.as_ref().unwrap_or(lanes),
            is_used,
        );
        copied.iter().flat_map(|(lane, mark)| mark.bytes(*lane, batch.footprint.size)).collect()
    }

    pub(super) fn copy(
        &mut self,
        [to, from]: [Pointer; 2],
        size: Register,
        point: Point<'_>,
        lanes: &Lanes,
    ) {
        for register in [to.address, from.address, size] {
            self.require(register, Usage::Address, point, lanes);
        }
        let read = |size, lanes| Request {
            pointer: from,
            offset: 0,
            size,
            access: Access::Read,
            is_volatile: false,
            point,
            lanes,
        };
        match self.group.registers.uniform(size) {
            Some(size) if size.saturating_mul(lanes.span().len() as u64) <= COPY_BYTES => {
                self.copy_together(to, &read(size, lanes));
            }
            _ => {
                for lane in lanes.iter() {
                    let (size, alone) = (
                        self.group.registers.get(size, lane),
                        Lanes::single(self.setup.geometry.lanes(), lane),
                    );
                    self.copy_together(to, &Request { lanes: &alone, ..read(size, lanes) });
                }
            }
        }
    }

    /// A lane that may not read copies zeros.
    fn copy_together(&mut self, to: Pointer, read: &Request<'_>) {
        if read.size == 0 {
            return;
        }
        let (mut buffer, mut undefined) = (std::mem::take(&mut self.worker.buffer), Vec::new());
        let (first, length) = (read.lanes.first(), read.size as usize * read.lanes.span().len());
        buffer.clear();
        for request in [*read, Request { pointer: to, access: Access::Write, ..*read }] {
            self.locate(&request, |this, located| match located {
                Located::All(batch) | Located::One(batch, _) => {
                    buffer.resize(length, 0);
                    if batch.access == Access::Read {
                        this.read_marks(batch, &mut undefined);
                        this.read(batch, request.pointer.alignment, &mut buffer, Some(first));
                    } else {
                        this.write(batch, request.pointer.alignment, (&buffer, first), &undefined);
                    }
                }
                Located::Refused(kind, lane) | Located::Strayed(kind, lane) => {
                    this.fault(kind, request.point, lane);
                }
            });
        }
        self.group.steps.count += (read.lanes.len() + buffer.len() / 64) as u64;
        self.worker.buffer = buffer;
    }

    /// Reads each lane's bytes in turn into `buffer`, which starts at the `first` lane, or is for one.
    fn read(&mut self, batch: &Batch<'_>, alignment: u32, buffer: &mut [u8], first: Option<Lane>) {
        self.observe(batch, alignment, Stored::Unknown);
        let (bytes, size) = (self.bytes(&batch.window), batch.footprint.size as usize);
        batch.footprint.each(|lane, offset| {
            bytes.read(offset, &mut buffer[(lane - first.unwrap_or(lane)) * size..][..size]);
        });
    }

    fn write(
        &mut self,
        batch: &Batch<'_>,
        alignment: u32,
        (buffer, first): (&[u8], Lane),
        undefined: &[MarkedBytes],
    ) {
        self.write_marks(batch, undefined);
        self.observe(batch, alignment, Stored::Buffer(buffer, first));
        let (bytes, size) = (self.bytes(&batch.window), batch.footprint.size as usize);
        batch
            .footprint
            .each(|lane, offset| bytes.write(offset, &buffer[(lane - first) * size..][..size]));
    }

    /// Reads or writes one lane's `bytes`, and says whether that was no fault.
    pub(super) fn access_one(
        &mut self,
        attempt: Attempt,
        point: Point<'_>,
        lane: Lane,
        bytes: &mut [u8],
    ) -> bool {
        match self.locate_one(attempt, point, lane) {
            Ok(batch) if attempt.access.writes() => self.write(&batch, 1, (bytes, lane), &[]),
            Ok(batch) => self.read(&batch, 1, bytes, None),
            Err(kind) => {
                self.fault(kind, point, lane);
                return false;
            }
        }
        true
    }

    /// Counts a read that saw the same as the last time, which is what waiting looks like.
    pub(super) fn note_poll(&mut self, site: Site, address: u64, value: u64) {
        if address::space(address) != Space::Private {
            let progress = &mut self.worker.progress;
            let is_idle = progress.saw_again(site, address, value);
            self.group.steps.poll(is_idle, address, progress.changes);
        }
    }
}
