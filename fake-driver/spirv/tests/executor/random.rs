//! Random inputs.

use fastrand::Rng;

pub(crate) fn generator() -> Rng {
    Rng::with_seed(ze_seeds::seed())
}

pub(crate) fn rounds(quick: usize) -> usize {
    ze_seeds::scaled(quick as u64) as usize
}

/// Bits that are often at an edge of `width`.
pub(crate) fn bits(random: &mut Rng, width: u32) -> u64 {
    let near = random.i64(-2..=2).cast_unsigned();
    let value = match random.u8(..5) {
        0 => near,
        1 => (1_u64 << (width - 1)).wrapping_add(near),
        2 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..),
    };
    value & u64::MAX >> (64 - width)
}

pub(crate) fn numbers(count: usize, range: std::ops::Range<i32>) -> Vec<i32> {
    let mut random = generator();
    (0..count).map(|_| random.i32(range.clone())).collect()
}
