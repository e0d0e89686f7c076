//! The marks of a local variable, or of every lane's copy of a private one.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Mark, MarkedBytes};
use crate::Origin;
use crate::batch::Batch;

#[derive(Default)]
pub(crate) struct VariableMarks {
    /// The undefined bits of each byte. It is empty while a variable that starts defined still is.
    bits: Vec<u8>,
    /// No byte before this one has any.
    defined: usize,
    /// Where undefined bits came from, for the bytes that they were stored to.
    stored: FxHashMap<u64, Mark>,
}

impl VariableMarks {
    pub(crate) fn reset(&mut self, undefined_bytes: usize) {
        self.bits.clear();
        self.bits.resize(undefined_bytes, 0xff);
        self.defined = 0;
        self.stored.clear();
    }

    /// Makes some bytes as if nothing had written them.
    pub(crate) fn forget(&mut self, bytes: Range<usize>) {
        self.defined = self.defined.min(bytes.start);
        if !self.stored.is_empty() {
            bytes.clone().for_each(|offset| drop(self.stored.remove(&(offset as u64))));
        }
        self.bits[bytes].fill(0xff);
    }

    #[inline]
    pub(crate) fn read(&mut self, batch: &Batch<'_>, found: &mut Vec<MarkedBytes>) {
        if self.is_defined_up_to(batch.end as usize) {
            return;
        }
        let mut any = 0;
        batch.footprint.spans(
            #[inline(always)]
            |bytes| {
                any |= union(&self.bits[bytes.start as usize..bytes.end as usize]);
            },
        );
        if any != 0 {
            self.read_each_lane(batch, found);
        }
    }

    /// Whether that is plain to see. Looking moves the known prefix on.
    #[inline]
    fn is_defined_up_to(&mut self, end: usize) -> bool {
        let end = end.min(self.bits.len());
        if self.defined < end {
            let rest = self.bits[self.defined..].as_chunks::<8>().0;
            self.defined += 8 * rest.iter().take_while(|&&bits| bits == [0; 8]).count();
        }
        self.defined >= end
    }

    fn read_each_lane(&self, batch: &Batch<'_>, found: &mut Vec<MarkedBytes>) {
        let unwritten = Mark::unwritten_byte(Origin::Variable(batch.window.space), batch.point);
        batch.footprint.each(|lane, start| {
            let mut extends = false;
            for byte in 0..batch.footprint.size {
                let bits = self.bits[(start + byte) as usize].into();
                let stored = (bits != 0).then(|| self.stored.get(&(start + byte)));
                match (stored, found.last_mut()) {
                    (None, _) => {}
                    (Some(None), Some(last)) if extends => last.bytes.end += 1,
                    (Some(stored), _) => {
                        let mark = Mark { bits, ..stored.unwrap_or(&unwritten).clone() };
                        found.push(MarkedBytes { lane, bytes: byte..byte + 1, mark });
                    }
                }
                extends = matches!(stored, Some(None));
            }
        });
    }

    /// The batch stores defined bytes, but for those that are `marked`. The variable has `size` bytes.
    #[inline]
    pub(crate) fn write(&mut self, batch: &Batch<'_>, marked: &[MarkedBytes], size: usize) {
        if !self.is_defined_up_to(batch.end as usize) {
            batch.footprint.spans(
                #[inline(always)]
                |bytes| clear(&mut self.bits[bytes.start as usize..bytes.end as usize]),
            );
        }
        for MarkedBytes { lane, bytes, mark } in marked {
            let Some(start) = batch.footprint.offset_of(*lane) else { continue };
            self.bits.resize(size, 0);
            self.defined = self.defined.min((start + bytes.start) as usize);
            for offset in start + bytes.start..start + bytes.end {
                self.bits[offset as usize] = mark.bits as u8;
                self.stored.insert(offset, mark.clone());
            }
        }
    }
}

// In a private variable each lane's bytes are a span of their own, mostly one word. A loop or a call
// for each would cost more than the rest of the access.

/// Is 0 only if all of `bits` are.
#[inline(always)]
fn union(bits: &[u8]) -> u32 {
    match bits.try_into() {
        Ok(word) => u32::from_ne_bytes(word),
        Err(_) => bits.iter().fold(0, |any, bits| any | bits).into(),
    }
}

#[inline(always)]
fn clear(bits: &mut [u8]) {
    match bits.as_mut_array() {
        Some(word) => *word = [0; 4],
        None => bits.fill(0),
    }
}
