//! The kernels of `images.cl`.

use ze_spirv::Argument::{self, Pointer};
use ze_spirv::{Access, Addressing, Channel, Encoding, FaultKind, Image, Launch, Sampler};

use crate::device::{IMAGES, devices, line, only_fault, value};

#[test]
fn samplers_address_and_filter() {
    let nearest = Sampler::new;
    let cases = [
        (nearest(Addressing::Border), [2.9, 1.0], 60.0),
        (nearest(Addressing::Border), [-0.1, 0.0], 0.0),
        (nearest(Addressing::Edge), [9.0, -4.0], 30.0),
        (nearest(Addressing::Repeat).normalized(true), [1.4, -0.25], 50.0),
        (nearest(Addressing::Mirror).normalized(true), [1.1, -0.25], 30.0),
        (nearest(Addressing::Edge).linear(true), [0.75, 1.0], 27.5),
        (nearest(Addressing::Border).linear(true), [0.0, 0.5], 5.0),
        (nearest(Addressing::Repeat).linear(true).normalized(true), [0.0, 0.25], 20.0),
    ];
    for mut device in devices(IMAGES) {
        let pixels = device.put(&[[10_f32, 20.0, 30.0], [40.0, 50.0, 60.0]]);
        let image = Argument::Image(Image::new(pixels, [3, 2, 1], [32, 0, 0, 0], Encoding::Float));
        for (sampler, at, expected) in cases {
            let (point, out) = (device.put::<f32>(&at), device.zeros::<f32>(4));
            device.run(
                "sample",
                line(1, 1),
                &[image.clone(), Argument::Sampler(sampler), Pointer(point), Pointer(out)],
            );
            assert_eq!(device.get::<f32>(out), [expected, 0.0, 0.0, 1.0], "{sampler:?} at {at:?}");
        }
    }
}

#[test]
fn pixels_are_converted_between_formats() {
    for mut device in devices(IMAGES) {
        let (from, to) =
            (device.put(&[[9_u8; 4], [255, 0, 51, 255], [0, 255, 255, 0]]), device.zeros::<u16>(3));
        let bgra = Image::new(from, [3, 1, 1], [8; 4], Encoding::UnsignedNormalized).swizzle([
            Channel::B,
            Channel::G,
            Channel::R,
            Channel::A,
        ]);
        let packed = Image::new(to, [3, 1, 1], [5, 6, 5, 0], Encoding::UnsignedNormalized);
        // The fourth work-item is outside both images.
        let outcome = device.run("shift_left", line(1, 4), &[bgra, packed].map(Argument::Image));
        assert_eq!(device.get::<u16>(to), [31 << 11 | 6, 63 << 5 | 31, 63 << 5 | 31]);
        let touched: Vec<_> = outcome
            .touched
            .iter()
            .flat_map(|touched| touched.ranges.iter().map(|range| (touched.access, range.clone())))
            .collect();
        assert_eq!(touched, [(Access::Read, from + 4..from + 12), (Access::Write, to..to + 6)]);
    }
}

#[test]
fn integers_saturate_and_images_answer_queries() {
    for mut device in devices(IMAGES) {
        let (from, to, facts) = (
            device.put(&[1_i16, -2, 63, 64, -64, -900]),
            device.zeros::<i8>(6),
            device.zeros::<i32>(4),
        );
        let [from, image] = [(from, 16), (to, 8)].map(|(at, bits)| {
            Argument::Image(Image::new(at, [2, 1, 3], [bits, 0, 0, 0], Encoding::Signed))
        });
        device.run(
            "layers_to_volume",
            Launch::new([1; 3], [2, 1, 3]),
            &[from, image, Pointer(facts)],
        );
        assert_eq!(device.get::<i8>(to), [2, -4, 126, 127, -128, -128]);
        assert_eq!(device.get::<i32>(facts), [2, 3, 1, 1]);
    }
}

#[test]
fn an_image_that_is_null_or_makes_no_sense_is_a_fault() {
    for mut device in devices(IMAGES) {
        let pixels = device.zeros::<u32>(1);
        let [good, bad] = [32, 24].map(|bits| {
            Argument::Image(Image::new(pixels, [1; 3], [bits, 0, 0, 0], Encoding::Float))
        });
        let outcome = device.launch("shift_left", line(1, 1), &[good.clone(), value(0_u64)]);
        assert!(matches!(only_fault(&outcome), FaultKind::Unmapped { access: Access::Write, .. }));
        assert!(matches!(
            only_fault(&device.launch("shift_left", line(1, 1), &[good, bad])),
            FaultKind::InvalidLaunch { .. }
        ));
    }
}
