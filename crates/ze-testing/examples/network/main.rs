//! Trains a small network, as the backend of a machine-learning framework would.
//!
//! It trains three times: on the CPU, launch by launch on the device, and by replaying a graph of
//! one step. All three must reach the same loss.

mod device;
mod host;
mod model;

use anyhow::{Result, ensure};
use clap::Parser;
use ze_runtime::Context;
use ze_testing::{Gpu, Target};

use crate::device::{Kernels, OnQueue};
use crate::host::Host;
use crate::model::{Backend, Network};

/// Trains a small network on a device, and checks it against the CPU.
#[derive(Parser)]
struct Options {
    /// How many steps of gradient descent to take
    #[arg(long, default_value = "200")]
    steps: usize,
    /// What to run on: fake, system, or cuda with the feature `cuda`
    #[arg(long, default_value = "fake")]
    backend: Target,
}

fn main() -> Result<()> {
    let Options { steps, backend } = Options::parse();
    let gpu = Gpu::builder().target(backend).context(|it| it.reuse_memory(true)).try_build()?;
    let (before, after) = (train(&Host, 0)?, compare(&gpu, steps)?);
    println!("{steps} steps on {} took the loss from {before:.4} to {after:.4}", gpu.device());
    println!("The tensors took {} bytes at most", gpu.statistics().peak_bytes);
    let verdict = gpu.verdict();
    ensure!(verdict.is_clean(), "the run was not clean\n{verdict}");
    Ok(())
}

/// The loss after so many steps, if the device and the CPU agree on it.
fn compare(context: &Context, steps: usize) -> Result<f32> {
    let (kernels, queue) = (Kernels::new(context)?, context.queue()?);
    let device = OnQueue { kernels: &kernels, queue: &queue };
    let expected = train(&Host, steps)?;
    for (how, loss) in [("launches", train(&device, steps)?), ("a graph", replay(&device, steps)?)]
    {
        // A device rounds differently, since it fuses multiplications and additions.
        ensure!(
            (loss / expected - 1.0).abs() < 0.01,
            "{how} gave a loss of {loss}, not {expected}"
        );
    }
    Ok(expected)
}

fn train(backend: &impl Backend, steps: usize) -> Result<f32> {
    let mut network = Network::new(backend)?;
    (0..steps).try_for_each(|_| network.step(backend))?;
    network.loss(backend)
}

fn replay(device: &OnQueue, steps: usize) -> Result<f32> {
    let mut network = Network::new(device)?;
    let step = device.record(&mut network)?;
    for _ in 0..steps {
        device.queue.replay(&step)?;
    }
    network.loss(device)
}

#[rstest::rstest]
fn the_device_learns_what_the_cpu_does(#[values(false, true)] reuse: bool) -> Result<()> {
    let gpu = Gpu::builder().context(|it| it.reuse_memory(reuse)).build();
    gpu.require(ze_testing::Need::Execution);
    assert!(compare(&gpu, 10)? < 0.9 * train(&Host, 0)?);
    Ok(())
}
