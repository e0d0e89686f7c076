//! Seeded randomness. `ZE_TEST_SEED` changes the seed and `ZE_TEST_SCALE` multiplies the rounds.

use fastrand::Rng;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name)
        .ok()
        .map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// Prints its seed, which the harness shows if the test fails.
pub(crate) fn generator() -> Rng {
    let seed = setting("ZE_TEST_SEED").unwrap_or(1);
    println!("ZE_TEST_SEED={seed}");
    Rng::with_seed(seed)
}

pub(crate) fn rounds(quick: usize) -> usize {
    quick * setting("ZE_TEST_SCALE").unwrap_or(1) as usize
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
