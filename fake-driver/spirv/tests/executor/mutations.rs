//! Damaged modules are refused or run, and never panic, hang or differ from run to run.

use fastrand::Rng;
use ze_spirv::{Argument, Encoding, Image, Kernel, Module, Outcome, Parameter};

use crate::device::{Device, FAULTS, GROUPS, IMAGES, LANGUAGE, LIBRARY, line};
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

fn run(module: &Module, kernel: &Kernel) -> Outcome {
    let mut device = Device::linking(std::slice::from_ref(module));
    let argument = |parameter: &Parameter| match parameter {
        Parameter::Pointer => Argument::Pointer(device.put(&[1_u32; 256])),
        Parameter::Image => {
            Argument::Image(Image::new(device.put(&[1_u32; 8]), [2; 3], [8; 4], Encoding::Signed))
        }
        Parameter::Local => Argument::Local(64),
        _ => Argument::Value([3].into_iter().chain([0; 127]).collect()),
    };
    let launch =
        line(2, 5).step_limit(300).arguments(kernel.parameters().iter().map(argument).collect());
    kernel.run(&launch.data(device.data.clone()), &mut device)
}

#[test]
fn damaged_modules() {
    let mut random = random::generator();
    let binaries = [FAULTS, GROUPS, IMAGES, LANGUAGE, LIBRARY].concat();
    let (mut refused, mut ran) = (0, 0);
    for _ in 0..random::rounds(300) {
        let module =
            match Module::parse(&damage(binaries[random.usize(..binaries.len())], &mut random)) {
                Ok(module) if module.data_size() < 1 << 20 => module,
                Ok(_) => continue,
                Err(log) => {
                    assert!(log.to_string().starts_with("error: "));
                    refused += 1;
                    continue;
                }
            };
        for kernel in ze_spirv::Program::link(std::slice::from_ref(&module)).kernels() {
            if kernel.local_memory_size().max(kernel.private_memory_size()) < 1 << 20 {
                let outcome = run(&module, kernel);
                assert!(
                    outcome.completed || !outcome.faults.is_empty(),
                    "a kernel was skipped in silence"
                );
                assert_eq!(outcome, run(&module, kernel));
                ran += 1;
            }
        }
    }
    assert!(refused > 30 && ran > 300, "{refused} modules were refused and {ran} kernels ran");
}
