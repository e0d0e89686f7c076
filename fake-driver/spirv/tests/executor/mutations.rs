//! Damaged modules are refused or run, and never panic, hang or differ from run to run.

use fastrand::Rng;

use crate::device::{CHECKS, FAULTS, GROUPS, HABITS, IMAGES, LANGUAGE, LIBRARY};
use crate::exercise::exercise;
use crate::random;

fn damage(binary: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut words: Vec<u32> =
        binary.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let starts: Vec<usize> = std::iter::successors(Some(5), |&at| {
        Some(at + (words[at] >> 16) as usize).filter(|&next| next < words.len())
    })
    .collect();
    let bound = words[3];
    for _ in 0..random.usize(1..6) {
        let (start, other) =
            (starts[random.usize(..starts.len())], starts[random.usize(..starts.len())]);
        let at = (start + random.usize(1..6)).min(words.len() - 1);
        // Mostly damage that leaves the lengths alone, and so gets past the first checks.
        match random.u8(..10) {
            0 => words[at] = random::bits(random, 32) as u32,
            1 => words[at] ^= 1 << random.u32(..32),
            2 | 3 => words[start] = words[start] & 0xffff_0000 | words[other] & 0xffff,
            4 => words[start] = words[start].wrapping_add_signed(random.i32(-3..4)),
            _ if starts.binary_search(&at).is_ok() => {}
            5 | 6 => words[at] = random.u32(..bound),
            _ => words[at] = words[at].wrapping_add_signed(random.i32(-8..9)),
        }
    }
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn damaged_modules() {
    let mut random = random::generator();
    let binaries = [CHECKS, FAULTS, GROUPS, HABITS, IMAGES, LANGUAGE, LIBRARY].concat();
    let (mut refused, mut ran) = (0, 0);
    for _ in 0..random::rounds(400) {
        match exercise(&damage(binaries[random.usize(..binaries.len())], &mut random)) {
            Ok(kernels) => ran += kernels,
            Err(_) => refused += 1,
        }
    }
    println!("{refused} modules were refused and {ran} kernels ran");
    assert!(refused > 30 && ran > 300);
}
