//! Blurs a picture on two queues, and checks the result against plain Rust.
//!
//! One queue blurs each frame along its rows, and the other down its columns. The runtime orders
//! them by the buffers that they share, so the first is free to start on the next frame.

use anyhow::{Result, ensure};
use clap::Parser;
use ze_runtime::{Code, Context, DeviceBuffer, Kernel, Launch, Queue};
use ze_testing::{Gpu, Target};

const WIDTH: usize = 64;
const HEIGHT: usize = 24;
const RADIUS: i32 = 2;
const FRAMES: usize = 8;
const ALONG_ROWS: [i32; 2] = [1, 0];
const DOWN_COLUMNS: [i32; 2] = [0, 1];

/// Blurs a few frames on two queues, and prints the last.
#[derive(Parser)]
struct Options {
    /// What to run on: fake or system
    #[arg(long, default_value = "fake")]
    backend: Target,
}

fn main() -> Result<()> {
    let gpu = Gpu::builder().target(Options::parse().backend).try_build()?;
    let frames = Vec::from_iter((0..FRAMES).map(ring));
    let blurred = blur_on_device(&gpu, &frames)?;

    for (frame, blurred) in frames.iter().zip(&blurred) {
        let expected = pass_on_host(&pass_on_host(frame, ALONG_ROWS), DOWN_COLUMNS);
        ensure!(*blurred == expected, "the device and the host disagree");
    }
    let shade = |&pixel: &u8| char::from(b" .:-=+*#"[usize::from(pixel / 32)]);
    for row in blurred[FRAMES - 1].chunks(WIDTH) {
        println!("{}", String::from_iter(row.iter().map(shade)).trim_end());
    }
    Ok(())
}

fn blur_on_device(context: &Context, frames: &[Vec<u8>]) -> ze_runtime::Result<Vec<Vec<u8>>> {
    // SAFETY: clang built the module from the source beside it.
    let blur =
        unsafe { context.module(Code::spirv(include_bytes!("kernels.spv"))) }?.kernel("blur")?;
    let (rows, columns) = (context.queue()?, context.queue()?);
    let mut results = Vec::new();
    for frame in frames {
        let half_done = pass(&rows, &blur, &rows.upload(frame)?, ALONG_ROWS)?;
        results.push(pass(&columns, &blur, &half_done, DOWN_COLUMNS)?);
    }
    results.iter().map(|result| columns.read(result)).collect()
}

fn pass(
    queue: &Queue,
    blur: &Kernel,
    from: &DeviceBuffer<u8>,
    [dx, dy]: [i32; 2],
) -> ze_runtime::Result<DeviceBuffer<u8>> {
    assert_eq!(from.len(), WIDTH * HEIGHT);
    let mut to = queue.context().device_buffer(from.len())?;
    let launch =
        Launch::new(blur, [WIDTH, HEIGHT]).arg(from).arg(&mut to).arg(dx).arg(dy).arg(RADIUS);
    // SAFETY: the arguments match, and both buffers have a pixel for each work-item.
    unsafe { queue.launch(launch) }?;
    Ok(to)
}

fn pass_on_host(from: &[u8], [dx, dy]: [i32; 2]) -> Vec<u8> {
    let clamp =
        |at: usize, step: i32, size: usize| at.saturating_add_signed(step as isize).min(size - 1);
    let blurred = |index: usize| {
        let neighbour = |step| {
            clamp(index / WIDTH, step * dy, HEIGHT) * WIDTH + clamp(index % WIDTH, step * dx, WIDTH)
        };
        let sum: i32 = (-RADIUS..=RADIUS).map(|step| i32::from(from[neighbour(step)])).sum();
        ((sum + RADIUS) / (2 * RADIUS + 1)) as u8
    };
    (0..from.len()).map(blurred).collect()
}

/// A white ring that grows from frame to frame.
fn ring(frame: usize) -> Vec<u8> {
    let pixel = |index: usize| {
        let (x, y) =
            ((index % WIDTH).abs_diff(WIDTH / 2) / 2, (index / WIDTH).abs_diff(HEIGHT / 2));
        if (x * x + y * y).isqrt().abs_diff(frame + 1) <= 1 { u8::MAX } else { 0 }
    };
    (0..WIDTH * HEIGHT).map(pixel).collect()
}
