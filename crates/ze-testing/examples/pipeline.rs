//! Streams a file through two queues in 2,000 pieces, and checks that it comes back.
//!
//! One queue uploads each piece and scrambles it with a kernel. The other unscrambles it and copies
//! it back. Buffers and events are dropped while their commands are in flight, and nothing waits
//! until the end.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};
use clap::Parser;
use ze_runtime::{Code, Context, HostBuffer, Launch, QueueMode};
use ze_testing::{Gpu, Target};

const PIECES: usize = 2000;
const KEY: u32 = 0x9e37_79b9;

/// Streams a file through two queues, and checks that it comes back.
#[derive(Parser)]
struct Options {
    /// The file [default: this program]
    file: Option<PathBuf>,
    /// What to run on: fake or system
    #[arg(long, default_value = "fake")]
    backend: Target,
}

fn main() -> Result<()> {
    let Options { file, backend } = Options::parse();
    let file = file.map_or_else(env::current_exe, Ok)?;
    let bytes = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let gpu = Gpu::builder().target(backend).context(|it| it.reuse_memory(true)).try_build()?;

    let mut words = vec![0; bytes.len().div_ceil(4)];
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(&bytes);
    let (scrambled, restored) = stream(&gpu, &words)?;
    let expected = words.iter().map(|word| word.wrapping_add(KEY));
    ensure!(scrambled.read()?.iter().copied().eq(expected), "the kernel gave wrong values");
    ensure!(restored.read()? == words, "the bytes came back changed");
    println!(
        "{} bytes came back equal, in {PIECES} pieces through {}\n",
        bytes.len(),
        gpu.device()
    );
    drop((scrambled, restored));

    let verdict = gpu.verdict();
    print!("{}", verdict.report.balance);
    ensure!(verdict.is_clean(), "the run was not clean\n{verdict}");
    Ok(())
}

/// The words as the first queue left them, and as the second did.
fn stream(context: &Context, words: &[u32]) -> Result<(HostBuffer<u32>, HostBuffer<u32>)> {
    // SAFETY: clang built the module from the source beside it.
    let module = unsafe { context.module(Code::spirv(include_bytes!("kernels.spv"))) }?;
    let add = module.kernel("add")?;
    let inbound = context.queue()?;
    let outbound = context.queue_builder().mode(QueueMode::Batched).build()?;
    let mut scrambled = context.host_buffer(words.len())?;
    let mut restored = context.host_buffer(words.len())?;

    for index in 0..PIECES {
        let range = words.len() * index / PIECES..words.len() * (index + 1) / PIECES;
        let mut piece = inbound.upload(&words[range.clone()])?;
        // SAFETY: the arguments match, and each work-item changes its own word.
        unsafe { inbound.launch(Launch::new(&add, range.len()).arg(&mut piece).arg(KEY)) }?;

        // The runtime makes this queue wait for the other's use of `piece`.
        outbound.copy(&piece, scrambled.slice_mut(range.clone())?)?;
        let undo = Launch::new(&add, range.len()).arg(&mut piece).arg(KEY.wrapping_neg());
        // SAFETY: as above.
        unsafe { outbound.launch(undo) }?;
        outbound.copy(&piece, restored.slice_mut(range)?)?;
    }
    Ok((scrambled, restored))
}
