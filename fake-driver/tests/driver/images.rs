//! Images, views and samplers.

use std::ptr::{null, null_mut};

use level_zero_sys::*;
use ze_fake::Profile;
use ze_report::{ObjectKind, Rule};

use crate::gpu::*;

type Image = ze_image_handle_t;

/// [`WORDS`] pixels of one word.
fn desc(type_: ze_image_type_t) -> ze_image_desc_t {
    let format = ze_image_format_t { layout: ZE_IMAGE_FORMAT_LAYOUT_32, ..Default::default() };
    let (width, height, depth, arraylevels) = match type_ {
        ZE_IMAGE_TYPE_1DARRAY => (16, 0, 0, 16),
        ZE_IMAGE_TYPE_2D => (16, 16, 0, 0),
        ZE_IMAGE_TYPE_2DARRAY => (8, 8, 0, 4),
        ZE_IMAGE_TYPE_3D => (8, 8, 4, 0),
        _ => (256, 0, 0, 0),
    };
    ze_image_desc_t { type_, format, width, height, depth, arraylevels, ..Default::default() }
}

fn image(gpu: &Gpu, type_: ze_image_type_t) -> Image {
    get!(zeImageCreate(gpu.context, gpu.device, &desc(type_)))
}

fn region([x, y, z]: [u32; 3], [width, height, depth]: [u32; 3]) -> ze_image_region_t {
    ze_image_region_t { originX: x, originY: y, originZ: z, width, height, depth }
}

/// Makes each pixel its own index.
fn number(gpu: &Gpu, list: List, image: Image) {
    let from = gpu.memory();
    (0..WORDS).for_each(|index| write(from, index, index as u32));
    ok!(zeCommandListAppendImageCopyFromMemory(list, image, from, null(), NO_EVENT, 0, null_mut()));
}

fn download(list: List, to: Memory, image: Image, region: *const ze_image_region_t) -> ze_result_t {
    ze!(zeCommandListAppendImageCopyToMemory(list, to, image, region, NO_EVENT, 0, null_mut()))
}

#[test]
fn every_type_of_image_keeps_its_pixels() {
    for type_ in (0..=ZE_IMAGE_TYPE_BUFFER.0).map(ze_image_type_t) {
        clean(|gpu| {
            let (list, to, images) =
                (gpu.in_order(), gpu.memory(), [(); 2].map(|()| image(gpu, type_)));
            number(gpu, list, images[0]);
            ok!(zeCommandListAppendImageCopy(list, images[1], images[0], NO_EVENT, 0, null_mut()));
            download(list, to, images[1], null());
            finish(list);
            assert!((0..WORDS).all(|index| read::<u32>(to, index) == index as u32), "{type_:?}");
        });
    }
}

#[test]
fn regions_and_pitches_pick_the_right_pixels() {
    clean(|gpu| {
        let (list, to, image) = (gpu.in_order(), gpu.memory(), image(gpu, ZE_IMAGE_TYPE_3D));
        number(gpu, list, image);
        let (corner, inner) = (region([0; 3], [2; 3]), region([1, 2, 2], [2; 3]));
        ok!(zeCommandListAppendImageCopyRegion(
            list,
            image,
            image,
            &corner,
            &inner,
            NO_EVENT,
            0,
            null_mut()
        ));
        ok!(zeCommandListAppendImageCopyToMemoryExt(
            list,
            to,
            image,
            &corner,
            12,
            40,
            NO_EVENT,
            0,
            null_mut()
        ));
        finish(list);
        let words = [0, 1, 2, 3, 4, 10, 14].map(|index| read::<u32>(to, index));
        assert_eq!(words, [145, 146, 0xcdcd_cdcd, 153, 154, 209, 218]);
    });
}

#[test]
fn a_view_shares_the_pixels_and_dies_with_them() {
    twins(Rule::UseAfterDestroy, |gpu, bug| {
        let (list, to, image) = (gpu.in_order(), gpu.memory(), image(gpu, ZE_IMAGE_TYPE_2D));
        let view =
            get!(zeImageViewCreateExt(gpu.context, gpu.device, &desc(ZE_IMAGE_TYPE_1D), image));
        number(gpu, list, image);
        download(list, to, view, &region([200, 0, 0], [1; 3]));
        finish(list);
        assert_eq!(read::<u32>(to, 0), 200);
        ok!(zeImageDestroy(image));
        if bug {
            download(list, to, view, null());
        }
        ok!(zeImageDestroy(view));
    });
}

#[test]
fn an_image_has_to_outlive_its_copies() {
    for rule in [Rule::DestroyInFlight, Rule::FreeInFlight] {
        twins(rule, |gpu, bug| {
            let (list, image) = (gpu.in_order(), image(gpu, ZE_IMAGE_TYPE_2D));
            number(gpu, list, image);
            if !bug {
                finish(list);
            }
            match rule {
                Rule::DestroyInFlight => ok!(zeImageDestroy(image)),
                _ => ok!(zeContextEvictImage(gpu.context, gpu.device, image)),
            }
        });
    }
}

#[test]
fn a_copy_stays_inside_the_image_and_the_memory() {
    twins(Rule::OutOfBounds, |gpu, bug| {
        let edge = region([8, 8 + u32::from(bug), 1], [8, 8, 0]);
        let result = download(gpu.in_order(), gpu.memory(), image(gpu, ZE_IMAGE_TYPE_2D), &edge);
        assert_eq!(result, ZE_RESULT_SUCCESS);
    });
    twins(Rule::OutOfBounds, |gpu, bug| {
        let to = gpu.shared(BYTES - usize::from(bug));
        download(gpu.in_order(), to, image(gpu, ZE_IMAGE_TYPE_2D), null());
    });
}

#[test]
fn copies_race_only_on_the_same_pixels() {
    twins(Rule::DataRace, |gpu, bug| {
        let (image, from) = (image(gpu, ZE_IMAGE_TYPE_2D), gpu.memory());
        for x in [0, 8 - u32::from(bug)] {
            let (list, half) = (gpu.in_order(), region([x, 0, 0], [8, 16, 1]));
            ok!(zeCommandListAppendImageCopyFromMemory(
                list,
                image,
                from,
                &half,
                NO_EVENT,
                0,
                null_mut()
            ));
        }
    });
}

#[test]
fn an_image_keeps_within_the_devices_limits() {
    for (wrong, right) in [(0, 1), (16385, 16384)] {
        twins(Rule::InvalidArgument, |gpu, bug| {
            let height = if bug { wrong } else { right };
            let desc = ze_image_desc_t { height, width: 1, ..desc(ZE_IMAGE_TYPE_2D) };
            let result = ze!(zeImageCreate(gpu.context, gpu.device, &desc, &mut Image::default()));
            assert_eq!(result == ZE_RESULT_SUCCESS, !bug);
        });
    }
}

#[test]
fn images_and_samplers_are_tracked_where_the_device_has_them() {
    let create = |profile| {
        let gpu = Gpu::new(settings().profile(profile));
        ze!(zeImageCreate(gpu.context, gpu.device, &desc(ZE_IMAGE_TYPE_1D), &mut Image::default()));
        ze!(zeSamplerCreate(gpu.context, gpu.device, &Default::default(), &mut Default::default()));
        Vec::from_iter(gpu.fake.finish().findings.iter().filter_map(|leak| leak.kind))
    };
    assert_eq!(create(Profile::Dg2), [ObjectKind::Context, ObjectKind::Image, ObjectKind::Sampler]);
    assert_eq!(create(Profile::Pvc), [ObjectKind::Context]);
}

#[test]
fn a_kernel_samples_an_image() {
    clean(|gpu| {
        let format = ze_image_format_t {
            layout: ZE_IMAGE_FORMAT_LAYOUT_16_16,
            type_: ZE_IMAGE_FORMAT_TYPE_UNORM,
            x: ZE_IMAGE_FORMAT_SWIZZLE_G,
            y: ZE_IMAGE_FORMAT_SWIZZLE_R,
            z: ZE_IMAGE_FORMAT_SWIZZLE_1,
            w: ZE_IMAGE_FORMAT_SWIZZLE_0,
        };
        let picture = ze_image_desc_t { format, ..desc(ZE_IMAGE_TYPE_2D) };
        let image: Image = get!(zeImageCreate(gpu.context, gpu.device, &picture));
        let repeating = ze_sampler_desc_t {
            addressMode: ZE_SAMPLER_ADDRESS_MODE_REPEAT,
            filterMode: ZE_SAMPLER_FILTER_MODE_LINEAR,
            isNormalized: 1,
            ..Default::default()
        };
        let sampler: ze_sampler_handle_t =
            get!(zeSamplerCreate(gpu.context, gpu.device, &repeating));
        let (list, points, out) = (gpu.in_order(), gpu.memory(), gpu.memory());
        (0..64).for_each(|index| write(points, index, [1.0_f32, 1.0 / 32.0]));

        let kernel = kernel_in(
            gpu.module(include_bytes!("../../spirv/tests/kernels/images.spv")),
            c"sample",
            &[],
        );
        set_argument(kernel, 0, &image);
        set_argument(kernel, 1, &sampler);
        set_argument(kernel, 2, &points);
        set_argument(kernel, 3, &out);
        number(gpu, list, image);
        launch(list, kernel, 64);
        finish(list);
        // Half way between the two ends of the first row.
        assert_eq!(read::<[f32; 4]>(out, 0), [0.0, 7.5 / 65535.0, 1.0, 0.0]);
    });
}
