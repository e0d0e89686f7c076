//! Makes one mistake, and shows the finding.

use ze_testing::{Gpu, Target};

fn main() -> ze_runtime::Result<()> {
    let gpu = Gpu::builder().target(Target::Fake).build();

    let buffer = gpu.device_buffer::<f32>(1024)?;
    std::mem::forget(buffer);

    print!("{}", gpu.verdict());
    Ok(())
}
