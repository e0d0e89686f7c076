//! Images and samplers.

use rstest::rstest;
use ze_runtime::{Addressing, Coordinates, ErrorKind, Extent, Filter, ObjectKind, Result};
use ze_testing::{Gpu, Need, gpu};

#[rstest]
#[case(24.into(), [24, 1, 1])]
#[case([6, 4].into(), [6, 4, 1])]
#[case([3, 4, 2].into(), [3, 4, 2])]
fn pixels_come_back_from_an_image_dropped_in_flight(
    gpu: Gpu,
    #[case] extent: Extent,
    #[case] size: [usize; 3],
) -> Result<()> {
    gpu.require(Need::Images);
    let (first, second) = (gpu.queue()?, gpu.queue()?);
    let pixels = Vec::from_iter((0..24_u8).map(|index| [index, 1, 2, 3]));
    let (mut image, mut out) = (gpu.image(extent)?, gpu.host_buffer(24)?);
    assert_eq!(image.size(), size);
    first.copy_to_image(&first.upload(&pixels)?, &mut image)?;
    second.copy_from_image(&image, &mut out)?;
    drop(image);
    let out = out.read()?;
    gpu.require(Need::Execution);
    assert_eq!(out, pixels);
    Ok(())
}

#[rstest]
fn images_and_samplers_are_in_the_ledger(gpu: Gpu) -> Result<()> {
    gpu.require(Need::Images);
    let live = |kind| gpu.ledger().balance().live(kind);
    let image = gpu.image::<f32>([8, 8])?;
    let sampler = gpu.sampler(Addressing::ClampToEdge, Filter::Linear, Coordinates::Normalized)?;
    assert_eq!((live(ObjectKind::Image), live(ObjectKind::Sampler)), (1, 1));
    drop((image, sampler));
    assert_eq!((live(ObjectKind::Image), live(ObjectKind::Sampler)), (0, 0));
    Ok(())
}

#[rstest]
fn an_image_must_have_pixels_and_match_its_copy(gpu: Gpu) -> Result<()> {
    gpu.require(Need::Images);
    assert_eq!(gpu.image::<u8>([4, 0]).unwrap_err().kind(), ErrorKind::Misuse);
    assert_eq!(gpu.image::<u8>([usize::MAX, 1]).unwrap_err().kind(), ErrorKind::Misuse);
    let (queue, mut image, mut short) =
        (gpu.queue()?, gpu.image::<u8>([4, 4])?, gpu.device_buffer(15)?);
    assert_eq!(queue.copy_to_image(&short, &mut image).unwrap_err().kind(), ErrorKind::Misuse);
    assert_eq!(queue.copy_from_image(&image, &mut short).unwrap_err().kind(), ErrorKind::Misuse);
    Ok(())
}
