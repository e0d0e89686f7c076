//! Moves scalars between a register and memory: as a rectangle where they make one, and
//! otherwise by a gather or a scatter.

use super::column;
use super::registers::{Registers, Width};
use crate::Space;
use crate::batch::{Batch, Footprint, Lanes, Pattern, Rectangle};
use crate::bytes::Bulk;
use crate::code::Register;

/// Room for the offsets and values of a gather or a scatter.
#[derive(Default)]
pub(super) struct Scratch {
    offsets: Vec<u64>,
    values: Vec<u64>,
}

impl Scratch {
    /// Room for `count` values of `size` bytes, side by side.
    fn packed(&mut self, count: usize, size: u64) -> &mut [u8] {
        self.values.resize(self.values.len().max(count), 0);
        &mut bytemuck::cast_slice_mut(&mut self.values)[..count * size as usize]
    }
}

/// Both ends of a transfer.
pub(super) struct Ends<'e, 'a> {
    pub(super) bytes: &'e mut dyn Bulk,
    pub(super) registers: &'e mut Registers<'a>,
    pub(super) scratch: &'e mut Scratch,
}

/// The offset of every lane, in order.
#[inline]
fn offsets<'s>(footprint: &Footprint<'s>, room: &'s mut Vec<u64>) -> &'s [u64] {
    if let Pattern::Listed { offsets, .. } = footprint.pattern {
        return offsets;
    }
    room.clear();
    footprint.rows(|row| room.extend((0..row.count).map(|index| row.at(index))));
    room
}

/// The batch has all of `lanes`.
#[inline(always)]
pub(super) fn load(
    Ends { bytes, registers, scratch }: Ends<'_, '_>,
    batch: &Batch<'_>,
    result: Register,
    lanes: &Lanes,
) {
    let footprint = &batch.footprint;
    match (footprint.size, footprint.plane()) {
        (size, Some((offset, [0, 0], _) | (offset, _, [1, 1]))) => {
            let mut value = [0];
            bytes.gather(&[offset], size as u8, &mut value);
            registers.set(result, lanes, value[0].into());
        }
        (4, Some(_)) => registers.produce::<u32>(result, lanes, |all| {
            load_plane(bytes, footprint, &mut all[lanes.span()], scratch);
        }),
        (8, Some(_)) => registers.produce::<u64>(result, lanes, |all| {
            load_plane(bytes, footprint, &mut all[lanes.span()], scratch);
        }),
        (size @ (1 | 2), _) if let Some(area) = footprint.packed() => {
            registers.produce::<u32>(result, lanes, |all| {
                let packed = scratch.packed(lanes.len(), size);
                bytes.read_rectangle(&area, packed);
                match size {
                    1 => column::convert(&mut all[lanes.span()], packed),
                    _ => column::convert(
                        &mut all[lanes.span()],
                        bytemuck::cast_slice::<u8, u16>(packed),
                    ),
                }
            });
        }
        (size, _) => {
            let values = gather(bytes, footprint, scratch);
            match size {
                _ if !lanes.is_run() => registers.set_from(result, lanes, values),
                8 => registers
                    .produce::<u64>(result, lanes, |all| all[lanes.span()].copy_from_slice(values)),
                _ => registers.produce::<u32>(result, lanes, |all| {
                    column::convert(&mut all[lanes.span()], values);
                }),
            }
        }
    }
    // Compilers keep pointers and sizes in private memory, and all that comes of them should be affine.
    if batch.window.space == Space::Private {
        registers.simplify(result, lanes);
    }
}

#[inline(always)]
fn load_plane<T: Width>(
    bytes: &mut dyn Bulk,
    footprint: &Footprint<'_>,
    values: &mut [T],
    scratch: &mut Scratch,
) {
    if let Some(area) = footprint.packed() {
        return bytes.read_rectangle(&area, bytemuck::cast_slice_mut(values));
    }
    match footprint.plane() {
        // Each row is one value.
        Some((offset, [0, pitch], [_, height])) => {
            scratch.values.resize(height as usize, 0);
            let firsts =
                &mut bytemuck::cast_slice_mut::<u64, T>(&mut scratch.values)[..height as usize];
            bytes.read_rectangle(
                &Rectangle { offset, width: footprint.size, pitch, height },
                bytemuck::cast_slice_mut(firsts),
            );
            column::spread(values, firsts);
        }
        _ => column::convert(values, gather(bytes, footprint, scratch)),
    }
}

#[inline(never)]
fn gather<'s>(
    bytes: &mut dyn Bulk,
    footprint: &Footprint<'_>,
    scratch: &'s mut Scratch,
) -> &'s [u64] {
    let offsets = offsets(footprint, &mut scratch.offsets);
    scratch.values.resize(offsets.len(), 0);
    bytes.gather(offsets, footprint.size as u8, &mut scratch.values);
    &scratch.values
}

/// Where lanes store to the same place, the last one's value stays.
#[inline(always)]
pub(super) fn store(
    Ends { bytes, registers, scratch }: Ends<'_, '_>,
    batch: &Batch<'_>,
    value: Register,
) {
    let footprint = &batch.footprint;
    match (footprint.size, &footprint.pattern, footprint.packed()) {
        (size, &Pattern::Regular { first, end, .. }, Some(area))
            if end - first == 1 || (area.width, area.pitch) == (size, 0) =>
        {
            bytes.scatter(&[area.offset], size as u8, &[registers.get(value, end - 1)]);
        }
        (4, &Pattern::Regular { first, end, .. }, Some(area)) => {
            bytes.write_rectangle(
                &area,
                bytemuck::cast_slice(&registers.column::<u32>(value)[first..end]),
            );
        }
        (8, &Pattern::Regular { first, end, .. }, Some(area)) => {
            bytes.write_rectangle(
                &area,
                bytemuck::cast_slice(&registers.column::<u64>(value)[first..end]),
            );
        }
        (size, &Pattern::Regular { first, end, .. }, Some(area)) => {
            let (values, packed) =
                (&registers.column::<u32>(value)[first..end], scratch.packed(end - first, size));
            match size {
                1 => column::convert(packed, values),
                _ => column::convert(bytemuck::cast_slice_mut::<u8, u16>(packed), values),
            }
            bytes.write_rectangle(&area, packed);
        }
        _ => scatter(bytes, footprint, registers.column(value), scratch),
    }
}

#[inline(never)]
fn scatter(bytes: &mut dyn Bulk, footprint: &Footprint<'_>, column: &[u64], scratch: &mut Scratch) {
    let values = match footprint.pattern {
        Pattern::Regular { first, end, .. } => &column[first..end],
        Pattern::Listed { lanes: &[first, .., last], offsets }
            if last - first + 1 == offsets.len() =>
        {
            &column[first..=last]
        }
        Pattern::Listed { lanes, .. } => {
            scratch.values.clear();
            scratch.values.extend(lanes.iter().map(|&lane| column[lane]));
            &scratch.values
        }
    };
    bytes.scatter(offsets(footprint, &mut scratch.offsets), footprint.size as u8, values);
}
