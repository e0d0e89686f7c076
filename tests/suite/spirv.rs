//! What only SPIR-V modules have.

use rstest::rstest;
use ze_runtime::{Code, Launch, Priority, Result};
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

#[rstest]
fn a_global_variable_is_a_buffer_that_keeps_its_module(gpu: Gpu) -> Result<()> {
    gpu.require(Need::Spirv);
    // SAFETY: clang built the code.
    let module = unsafe { gpu.module(Code::spirv(EXTRAS).flags("-ze-take-global-address")) }?;
    let (first, second, count) = (gpu.queue()?, gpu.queue()?, module.kernel("count")?);
    let (mut tally, again) = (module.global::<u32>("tally")?, module.global::<u32>("tally")?);
    assert!(module.global::<u32>("tilly").unwrap_err().to_string().contains("`tilly`"));
    assert!(module.global::<[u8; 3]>("tally").unwrap_err().to_string().contains("the 8 bytes"));
    assert!(first.copy(&again, &mut tally).unwrap_err().to_string().contains("overlap"));
    assert_eq!(tally.device().as_ref(), Some(gpu.device()));

    first.write(&[1], tally.slice_mut(..1)?)?;
    // SAFETY: each of the two work-items changes its own element of the variable.
    unsafe { second.launch(Launch::new(&count, 2).writes(&mut tally)) }?;
    drop((module, count, tally));
    gpu.require(Need::Execution);
    assert_eq!(first.read(&again)?, [11, 16]);
    Ok(())
}

#[rstest]
fn a_global_variable_cannot_be_given_away(gpu: Gpu) -> Result<()> {
    gpu.require(Need::Spirv);
    // SAFETY: clang built the code.
    let module = unsafe { gpu.module(Code::spirv(EXTRAS).flags("-ze-take-global-address")) }?;
    let tally = module.global::<u32>("tally")?;
    drop(module);
    // SAFETY: it is refused.
    let refusal = unsafe { tally.into_native() }.unwrap_err();
    assert!(refusal.to_string().contains("a graph or a module also holds"), "{refusal}");
    Ok(())
}

#[rstest]
#[case::a_prime([50_257, 1], [256, 1, 50_432, 1])]
#[case::few([5, 1], [8, 1, 8, 1])]
#[case::a_plane([100, 37], [16, 16, 112, 48])]
#[case::a_strip([1001, 3], [64, 4, 1024, 4])]
fn a_covering_launch_has_whole_groups(
    gpu: Gpu,
    #[case] items: [usize; 2],
    #[case] group_and_launch: [u32; 4],
) -> Result<()> {
    gpu.require(Need::Spirv);
    // SAFETY: clang built the code.
    let geometry = unsafe { gpu.module(Code::spirv(EXTRAS)) }?.kernel("geometry")?;
    let (queue, mut out) =
        (gpu.queue_builder().priority(Priority::High).build()?, gpu.host_buffer::<u32>(4)?);
    // SAFETY: the argument matches, and has room for four words.
    unsafe { queue.launch(Launch::covering(&geometry, items).arg(&mut out)) }?;
    gpu.require(Need::Execution);
    assert_eq!(out.read()?, group_and_launch);
    Ok(())
}
