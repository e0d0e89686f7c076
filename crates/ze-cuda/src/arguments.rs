//! A kernel's arguments, packed as CUDA takes them.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};

use level_zero_sys::*;

use crate::error::{Failure, Result};
use crate::work::Bytes;

/// Enough for every scalar and for CUDA's vector types.
const LOCAL_ALIGNMENT: u32 = 16;

/// The specification has the caller order its uses of a kernel, so these need no lock.
pub(crate) struct Arguments {
    parameters: Vec<Parameter>,
    bytes: Vec<AtomicU8>,
}

struct Parameter {
    place: Range<usize>,
    /// How much local memory it stands for, if any.
    local_bytes: AtomicU32,
}

impl Arguments {
    /// `places` says where each parameter lies in the packed bytes.
    pub(crate) fn new(places: Vec<Range<usize>>) -> Self {
        let size = places.last().map_or(0, |last| last.end);
        let parameter = |place| Parameter { place, local_bytes: AtomicU32::new(0) };
        Self {
            parameters: places.into_iter().map(parameter).collect(),
            bytes: (0..size).map(|_| AtomicU8::new(0)).collect(),
        }
    }

    pub(crate) fn count(&self) -> u32 {
        self.parameters.len() as u32
    }

    /// With no value, a 32-bit parameter gets `size` bytes of local memory and a pointer gets null.
    pub(crate) fn set(&self, index: u32, size: usize, value: Option<&[u8]>) -> Result {
        let parameter = self.parameters.get(index as usize).ok_or_else(|| {
            let cause = format!("the kernel has no parameter {index}");
            Failure::new(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX, cause)
        })?;
        let bytes = &self.bytes[parameter.place.clone()];
        let local_bytes = match (value, u32::try_from(size)) {
            (None, Ok(size)) if bytes.len() == size_of::<u32>() => size,
            (None, _) if bytes.len() == size => {
                bytes.iter().for_each(|byte| byte.store(0, Relaxed));
                0
            }
            (Some(value), _) if bytes.len() == size => {
                bytes.iter().zip(value).for_each(|(byte, &new)| byte.store(new, Relaxed));
                0
            }
            _ => {
                let cause = format!("parameter {index} has {} bytes, not {size}", bytes.len());
                return Err(Failure::new(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, cause));
            }
        };
        parameter.local_bytes.store(local_bytes, Relaxed);
        Ok(())
    }

    /// The packed parameters, and how much local memory they need.
    pub(crate) fn pack(&self) -> (Bytes, u32) {
        let mut bytes: Bytes = self.bytes.iter().map(|byte| byte.load(Relaxed)).collect();
        let mut used = 0_u32;
        for Parameter { place, local_bytes } in &self.parameters {
            let size @ 1.. = local_bytes.load(Relaxed) else { continue };
            // A total that saturates is far more than any GPU has, so the launch is refused.
            let offset = used.checked_next_multiple_of(LOCAL_ALIGNMENT).unwrap_or(u32::MAX);
            bytes[place.clone()].copy_from_slice(&offset.to_ne_bytes());
            used = offset.saturating_add(size);
        }
        (bytes, used)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_arguments_become_aligned_offsets() {
        let arguments = Arguments::new(vec![0..4, 4..8, 8..16]);
        arguments.set(0, 20, None).unwrap();
        arguments.set(1, 8, None).unwrap();
        arguments.set(2, 8, Some(&[7; 8])).unwrap();
        let (bytes, local_bytes) = arguments.pack();
        assert_eq!(bytes[..], [[0; 4], 32_u32.to_ne_bytes(), [7; 4], [7; 4]].concat());
        assert_eq!(local_bytes, 40);
    }

    #[test]
    fn no_value_for_a_pointer_is_null() {
        let arguments = Arguments::new(vec![0..8, 8..12]);
        arguments.set(0, 8, Some(&[7; 8])).unwrap();
        arguments.set(0, 8, None).unwrap();
        assert_eq!(arguments.pack(), (Bytes::from_elem(0, 12), 0));
    }

    #[test]
    fn a_wrong_index_or_size_is_refused() {
        let arguments = Arguments::new(vec![0..8, 8..12]);
        let refusal = |index, size, value| arguments.set(index, size, value).unwrap_err().code;
        assert_eq!(refusal(2, 4, Some(&[0; 4])), ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
        assert_eq!(refusal(0, 4, Some(&[0; 4])), ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
        assert_eq!(refusal(0, 64, None), ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
    }
}
