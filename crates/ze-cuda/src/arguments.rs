//! A kernel's arguments, packed as CUDA takes them.

use std::ops::Range;

use level_zero_sys::*;

use crate::error::{Failure, Result};

/// Enough for every scalar and for CUDA's vector types.
const LOCAL_ALIGNMENT: u32 = 16;

pub(crate) struct Arguments {
    parameters: Vec<Parameter>,
    bytes: Vec<u8>,
    /// Of all parameters together.
    local_bytes: u32,
}

struct Parameter {
    place: Range<usize>,
    /// How much local memory it stands for, if any.
    local_bytes: u32,
}

impl Arguments {
    /// `places` says where each parameter lies in the packed bytes.
    pub(crate) fn new(places: Vec<Range<usize>>) -> Self {
        let bytes = vec![0; places.last().map_or(0, |last| last.end)];
        let parameters = places.into_iter().map(|place| Parameter { place, local_bytes: 0 });
        Self { parameters: parameters.collect(), bytes, local_bytes: 0 }
    }

    pub(crate) fn count(&self) -> u32 {
        self.parameters.len() as u32
    }

    /// With no value, a 32-bit parameter gets `size` bytes of local memory and a pointer gets null.
    #[inline]
    pub(crate) fn set(&mut self, index: u32, size: usize, value: Option<&[u8]>) -> Result {
        let parameter = self.parameters.get_mut(index as usize).ok_or_else(|| {
            let cause = format!("the kernel has no parameter {index}");
            Failure::new(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX, cause)
        })?;
        let bytes = &mut self.bytes[parameter.place.clone()];
        let local_bytes = match (value, u32::try_from(size)) {
            (Some(value), _) if bytes.len() == size => {
                bytes.copy_from_slice(value);
                0
            }
            (None, Ok(size)) if bytes.len() == size_of::<u32>() => size,
            (None, _) if bytes.len() == size => {
                bytes.fill(0);
                0
            }
            _ => {
                let cause = format!("parameter {index} has {} bytes, not {size}", bytes.len());
                return Err(Failure::new(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, cause));
            }
        };
        if parameter.local_bytes != local_bytes {
            parameter.local_bytes = local_bytes;
            self.lay_out_local_memory();
        }
        Ok(())
    }

    /// The packed parameters, and how much local memory they need.
    #[inline]
    pub(crate) fn packed(&self) -> (&[u8], u32) {
        (&self.bytes, self.local_bytes)
    }

    fn lay_out_local_memory(&mut self) {
        self.local_bytes = 0;
        for Parameter { place, local_bytes } in
            self.parameters.iter().filter(|it| it.local_bytes > 0)
        {
            // A total that saturates is far more than any GPU has, so the launch is refused.
            let offset =
                self.local_bytes.checked_next_multiple_of(LOCAL_ALIGNMENT).unwrap_or(u32::MAX);
            self.bytes[place.clone()].copy_from_slice(&offset.to_ne_bytes());
            self.local_bytes = offset.saturating_add(*local_bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_arguments_become_aligned_offsets() {
        let mut arguments = Arguments::new(vec![0..4, 4..8, 8..16]);
        arguments.set(0, 20, None).unwrap();
        arguments.set(1, 8, None).unwrap();
        arguments.set(2, 8, Some(&[7; 8])).unwrap();
        let (bytes, local_bytes) = arguments.packed();
        assert_eq!(bytes[..], [[0; 4], 32_u32.to_ne_bytes(), [7; 4], [7; 4]].concat());
        assert_eq!(local_bytes, 40);
    }

    #[test]
    fn no_value_for_a_pointer_is_null() {
        let mut arguments = Arguments::new(vec![0..8, 8..12]);
        arguments.set(0, 8, Some(&[7; 8])).unwrap();
        arguments.set(0, 8, None).unwrap();
        assert_eq!(arguments.packed(), (&[0; 12][..], 0));
    }

    #[test]
    fn a_wrong_index_or_size_is_refused() {
        let mut arguments = Arguments::new(vec![0..8, 8..12]);
        let mut refusal = |index, size, value| arguments.set(index, size, value).unwrap_err().code;
        assert_eq!(refusal(2, 4, Some(&[0; 4])), ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
        assert_eq!(refusal(0, 4, Some(&[0; 4])), ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
        assert_eq!(refusal(0, 64, None), ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
    }
}
