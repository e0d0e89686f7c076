//! What only SPIR-V modules have.

use rstest::rstest;
use ze_runtime::{Code, Launch, Result};
use ze_testing::{Gpu, Need, gpu};

const EXTRAS: &[u8] = include_bytes!("../kernels/extras.spv");

#[rstest]
fn a_specialisation_constant_replaces_its_default(gpu: Gpu) -> Result<()> {
    gpu.require(Need::Spirv);
    // SAFETY: clang built the code, and the constant has 32 bits.
    let module = unsafe { gpu.module(Code::spirv(EXTRAS).constant(2, 5_u32).constant(2, 7_u32)) }?;
    let mut out = gpu.host_buffer::<u32>(2)?;
    // SAFETY: the argument matches, and has room for both words.
    unsafe { gpu.queue()?.launch(Launch::new(&module.kernel("constants")?, 1).arg(&mut out)) }?;
    gpu.require(Need::Execution);
    assert_eq!(out.read()?, [10, 7]);
    Ok(())
}

#[rstest]
fn a_launch_has_three_dimensions_a_struct_and_the_required_group_size(gpu: Gpu) -> Result<()> {
    gpu.require(Need::Spirv);
    // SAFETY: clang built the code.
    let number = unsafe { gpu.module(Code::spirv(EXTRAS)) }?.kernel("number")?;
    assert_eq!(number.required_group_size(), Some([2, 3, 1]));
    let (queue, mut out) = (gpu.queue()?, gpu.host_buffer::<u32>(4 * 6 * 2)?);
    for group in [Some([2, 2]), None] {
        let launch = Launch::new(&number, [4, 6, 2]).arg(&mut out).value([10_u32, 1]);
        // SAFETY: the arguments match, and each work-item writes its own word.
        let launched = unsafe { queue.launch(group.into_iter().fold(launch, Launch::group_size)) };
        assert_eq!(
            launched.is_err_and(|it| it.to_string().contains("requires groups")),
            group.is_some()
        );
    }
    gpu.require(Need::Execution);
    assert_eq!(out.read()?, Vec::from_iter((0..48).map(|index| 10 * index + 1)));
    Ok(())
}
