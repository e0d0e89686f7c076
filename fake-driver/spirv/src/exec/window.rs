//! The loops that move one scalar for each lane, within one allocation or variable.

use super::Lane;
use super::touched::ByteSet;

/// An allocation or variable that may be accessed.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) base: u64,
    pub(super) size: u64,
    /// Where it starts in its backing, and how far apart the lanes' copies are.
    pub(super) start: usize,
    pub(super) stride: usize,
    pub(super) backing: Backing,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Backing {
    Private,
    Local,
    Region(usize),
}

/// A window opened for one instruction.
pub(super) struct View<'v> {
    pub(super) window: Window,
    pub(super) bytes: &'v mut [u8],
    pub(super) touched: Option<&'v mut ByteSet>,
}

/// The scalar that each lane is after. The first lane's is known to be in the window.
#[derive(Clone, Copy)]
pub(super) struct Scalars<'s> {
    pub(super) lanes: &'s [Lane],
    pub(super) addresses: &'s [u64],
    pub(super) offset: u64,
    pub(super) size: u8,
}

impl<'v> View<'v> {
    /// One lane's bytes, which are known to be in the window.
    pub(super) fn one(self, lane: Lane, address: u64, size: u64) -> Option<&'v mut [u8]> {
        let Window { base, start, stride, .. } = self.window;
        let (offset, size) = ((address - base) as usize, size as usize);
        if let Some(touched) = self.touched {
            touched.insert(offset..offset + size);
        }
        self.bytes.get_mut(start + stride * usize::from(lane) + offset..)?.get_mut(..size)
    }

    /// Loads for each lane up to the first that leaves the window, and says how many that were.
    pub(super) fn gather(self, scalars: Scalars<'_>, results: &mut [u64]) -> usize {
        match scalars.size {
            1 => self.each(scalars, |lane, cell| results[lane] = u8::from_le_bytes(*cell) as u64),
            2 => self.each(scalars, |lane, cell| results[lane] = u16::from_le_bytes(*cell) as u64),
            4 => self.each(scalars, |lane, cell| results[lane] = u32::from_le_bytes(*cell) as u64),
            _ => self.each(scalars, |lane, cell| results[lane] = u64::from_le_bytes(*cell)),
        }
    }

    /// Like [`gather`](Self::gather), for a store.
    pub(super) fn scatter(self, scalars: Scalars<'_>, values: &[u64]) -> usize {
        match scalars.size {
            1 => self.each(scalars, |lane, cell| *cell = [values[lane] as u8]),
            2 => self.each(scalars, |lane, cell| *cell = (values[lane] as u16).to_le_bytes()),
            4 => self.each(scalars, |lane, cell| *cell = (values[lane] as u32).to_le_bytes()),
            _ => self.each(scalars, |lane, cell| *cell = values[lane].to_le_bytes()),
        }
    }

    #[inline(always)]
    fn each<const SIZE: usize>(
        self,
        scalars: Scalars<'_>,
        mut access: impl FnMut(usize, &mut [u8; SIZE]),
    ) -> usize {
        let (Scalars { lanes, addresses, .. }, Window { start, stride, .. }) =
            (scalars, self.window);
        let (bias, last) =
            (scalars.offset.wrapping_sub(self.window.base), self.window.size - SIZE as u64);
        let mut done = 0;
        while done < lanes.len() {
            let lane = lanes[done] as usize;
            let offset = addresses[lane].wrapping_add(bias);
            if offset > last {
                break;
            }
            let Some(cell) =
                self.bytes[start + stride * lane + offset as usize..].first_chunk_mut()
            else {
                break;
            };
            access(lane, cell);
            done += 1;
        }
        if let Some(touched) = self.touched {
            record(touched, Scalars { lanes: &lanes[..done], offset: bias, ..scalars });
        }
        done
    }
}

/// Neighbouring lanes mostly touch the same or neighbouring bytes, which are inserted as one run.
fn record(touched: &mut ByteSet, Scalars { lanes, addresses, offset, size }: Scalars<'_>) {
    let (size, mut run) = (size as usize, 0..0);
    for &lane in lanes {
        let at = addresses[lane as usize].wrapping_add(offset) as usize;
        if at == run.end {
            run.end += size;
        } else if at < run.start || at + size > run.end {
            touched.insert(std::mem::replace(&mut run, at..at + size));
        }
    }
    touched.insert(run);
}

/// The value of up to eight bytes.
pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}
