//! The executor against Oclgrind, on one core and from the same sources.
//!
//! `cargo bench -p ze-spirv` needs Debian's `oclgrind`. Our time includes reading and lowering the
//! module. Oclgrind's is less that of a launch of one group, which takes out its compiler.

use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use ze_spirv::{Allocation, Argument, Launch, Memory, Module, Program};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels/algebra");
const ROUNDS: usize = 3;

struct Case {
    kernel: &'static str,
    groups: [u32; 3],
    group_size: [u32; 3],
    /// Floats in each buffer.
    length: usize,
    arguments: &'static [Input],
    /// What every float of the last buffer is afterwards.
    result: f32,
}

enum Input {
    Float(f32),
    Uint(u32),
    /// A buffer full of this.
    Buffer(f32),
}

const CASES: [Case; 2] = [
    Case {
        kernel: "saxpy",
        groups: [4096, 1, 1],
        group_size: [256, 1, 1],
        length: 1 << 20,
        arguments: &[Input::Float(2.0), Input::Buffer(3.0), Input::Buffer(4.0)],
        result: 10.0,
    },
    Case {
        kernel: "matmul",
        groups: [8, 8, 1],
        group_size: [16, 16, 1],
        length: 128 * 128,
        arguments: &[Input::Buffer(2.0), Input::Buffer(3.0), Input::Buffer(0.0), Input::Uint(128)],
        result: 768.0,
    },
];

/// Buffer `n` is at address `(n + 1) << 32`.
struct Buffers(Vec<Vec<f32>>);

impl Memory for Buffers {
    fn resolve(&mut self, address: u64) -> Option<Allocation> {
        let key = ((address >> 32) as usize).checked_sub(1)?;
        Some(Allocation::new(key, address >> 32 << 32, 4 * self.0.get(key)?.len() as u64))
    }

    fn bytes(&mut self, key: usize) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0[key])
    }
}

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn ours(case: &Case) -> Result<Duration> {
    let binary = std::fs::read(format!("{KERNELS}.spv"))?;
    let mut memory = Buffers(Vec::new());
    let arguments = case.arguments.iter().map(|input| match *input {
        Input::Float(value) => Argument::Value(value.to_le_bytes().into()),
        Input::Uint(value) => Argument::Value(value.to_le_bytes().into()),
        Input::Buffer(value) => {
            memory.0.push(vec![value; case.length]);
            Argument::Pointer((memory.0.len() as u64) << 32)
        }
    });
    let launch = Launch::new(case.groups, case.group_size).arguments(arguments.collect());

    let start = Instant::now();
    let program = Program::link(&[Module::parse(&binary)?]);
    let outcome = program.kernel(case.kernel).ok_or("no such kernel")?.run(&launch, &mut memory);
    let time = start.elapsed();

    assert_eq!(outcome.faults, []);
    assert!(
        memory.0.last() == Some(&vec![case.result; case.length]),
        "{} gave wrong values",
        case.kernel
    );
    Ok(time)
}

fn oclgrind(case: &Case, groups: [u32; 3]) -> Result<Duration> {
    let [x, y, z] = case.group_size;
    let mut script = format!("{KERNELS}.cl\n{}\n", case.kernel);
    script += &format!("{} {} {}\n{x} {y} {z}\n", groups[0] * x, groups[1] * y, groups[2] * z);
    for input in case.arguments {
        script += &match input {
            Input::Float(value) => format!("<size=4 float> {value}\n"),
            Input::Uint(value) => format!("<size=4 uint> {value}\n"),
            Input::Buffer(value) => format!("<size={} float fill={value}>\n", 4 * case.length),
        };
    }
    let file = format!("{}/{}.sim", env!("CARGO_TARGET_TMPDIR"), case.kernel);
    std::fs::write(&file, script)?;

    let start = Instant::now();
    let output =
        Command::new("oclgrind-kernel").args(["--num-threads", "1", &file]).output().map_err(
            |error| format!("cannot start oclgrind-kernel, from Debian's oclgrind: {error}"),
        )?;
    if !output.status.success() || !output.stderr.is_empty() {
        return Err(
            format!("oclgrind-kernel failed: {}", String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    Ok(start.elapsed())
}

fn best(measure: impl Fn() -> Result<Duration>) -> Result<Duration> {
    (0..ROUNDS).try_fold(Duration::MAX, |best, _| Ok(best.min(measure()?)))
}

fn compare() -> Result<()> {
    println!("{:<8} {:>10} {:>10} {:>7}", "kernel", "ze-spirv", "Oclgrind", "ratio");
    for case in &CASES {
        let ours = best(|| ours(case))?;
        let theirs =
            best(|| oclgrind(case, case.groups))?.saturating_sub(best(|| oclgrind(case, [1; 3]))?);
        println!(
            "{:<8} {ours:>10.1?} {theirs:>10.2?} {:>6.0}x",
            case.kernel,
            theirs.div_duration_f64(ours)
        );
    }
    Ok(())
}

fn main() -> ExitCode {
    // `cargo test --all-targets` runs this too, without the flag.
    if std::env::args().any(|argument| argument == "--bench")
        && let Err(error) = compare()
    {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
