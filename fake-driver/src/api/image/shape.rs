//! The size and the layout of an image. Its pixels are packed in rows, and its rows in slices.

use crate::api::Rows;
use crate::api::prelude::*;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub kind: ze_image_type_t,
    pub format: ze_image_format_t,
    /// Bytes for each pixel.
    pub pixel: usize,
    /// In pixels. The layers of an array lie along the first axis that it has to spare.
    pub extent: [usize; 3],
}

/// `None` for the layouts that have several planes.
fn pixel_size(layout: ze_image_format_layout_t) -> Option<usize> {
    Some(match layout.name()?.strip_prefix("ZE_IMAGE_FORMAT_LAYOUT_")? {
        "8" | "Y8" | "P8" | "IA44" | "AI44" | "400P" => 1,
        "16" | "8_8" | "5_6_5" | "5_5_5_1" | "4_4_4_4" | "Y16" | "A8P8" => 2,
        "YUYV" | "VYUY" | "YVYU" | "UYVY" | "YUY2" => 2,
        "8_8_8" => 3,
        "32" | "16_16" | "8_8_8_8" | "10_10_10_2" | "11_11_10" => 4,
        "AYUV" | "Y410" | "Y210" | "Y216" => 4,
        "16_16_16" => 6,
        "32_32" | "16_16_16_16" | "Y416" => 8,
        "32_32_32" => 12,
        "32_32_32_32" => 16,
        _ => return None,
    })
}

impl Shape {
    /// Checks a descriptor against the device's limits.
    pub(super) fn read(state: &mut State, desc: In<ze_image_desc_t>) -> Outcome<Self> {
        let desc = desc.descriptor(state)?;
        state.require_images()?;
        let chain = Chain::of(desc.pNext);
        chain.refuse::<ze_external_memory_import_fd_t>(state, "imported memory")?;
        chain
            .refuse::<ze_image_pitched_exp_desc_t>(state, "images in the program's allocations")?;
        state.check_range("flags", desc.flags, 0b11)?;
        state.check_range("format.type", desc.format.type_.0, ZE_IMAGE_FORMAT_TYPE_FLOAT.0)?;
        let pixel = Self::read_layout(state, desc.format.layout)?;
        let limits = state.spec().images();
        let [line, plane, volume, layers] = [
            limits.maxImageDims1D,
            limits.maxImageDims2D,
            limits.maxImageDims3D,
            limits.maxImageArraySlices,
        ]
        .map(u64::from);
        let [height, depth, levels] =
            [desc.height, desc.depth, desc.arraylevels.max(1)].map(u64::from);
        let (extent, most) = match desc.type_ {
            ZE_IMAGE_TYPE_BUFFER => ([desc.width, 1, 1], [limits.maxImageBufferSize, 1, 1]),
            ZE_IMAGE_TYPE_1D => ([desc.width, 1, 1], [line, 1, 1]),
            ZE_IMAGE_TYPE_1DARRAY => ([desc.width, levels, 1], [line, layers, 1]),
            ZE_IMAGE_TYPE_2D => ([desc.width, height, 1], [plane, plane, 1]),
            ZE_IMAGE_TYPE_2DARRAY => ([desc.width, height, levels], [plane, plane, layers]),
            ZE_IMAGE_TYPE_3D => ([desc.width, height, depth], [volume; 3]),
            other => {
                let problem = format!("`type` is {other:?}");
                return Err(state.invalid(ZE_RESULT_ERROR_INVALID_ENUMERATION, problem));
            }
        };
        if extent.iter().zip(most).any(|(size, most)| !(1..=most).contains(size)) {
            let problem = format!("the image has {extent:?} pixels, not from 1 up to {most:?}");
            return Err(state.invalid(ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
        }
        Ok(Self {
            kind: desc.type_,
            format: desc.format,
            pixel,
            extent: extent.map(|size| size as usize),
        })
    }

    fn read_layout(state: &mut State, layout: ze_image_format_layout_t) -> Outcome<usize> {
        const REFUSED: ze_result_t = ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT;
        pixel_size(layout).ok_or_else(|| match layout.name() {
            Some(name) => {
                let draft = state.misuse(Rule::Unsupported, format!("the fake has no {name}"));
                state.refuse(draft, REFUSED)
            }
            None => state.invalid(REFUSED, format!("`format.layout` is {}", layout.0)),
        })
    }

    fn axes(self) -> usize {
        match self.kind {
            ZE_IMAGE_TYPE_2DARRAY | ZE_IMAGE_TYPE_3D => 3,
            ZE_IMAGE_TYPE_1DARRAY | ZE_IMAGE_TYPE_2D => 2,
            _ => 1,
        }
    }

    pub(crate) fn row_pitch(self) -> usize {
        self.pixel * self.extent[0]
    }

    pub(crate) fn slice_pitch(self) -> usize {
        self.row_pitch() * self.extent[1]
    }

    pub(crate) fn size(self) -> usize {
        self.slice_pitch() * self.extent[2]
    }

    /// The bytes of `region`, or of all, in an image at `base`. `None` if it does not lie inside.
    pub(super) fn rows(self, base: usize, region: Option<ze_image_region_t>) -> Option<Rows> {
        let ([x, y, z], size) = region.map_or(([0; 3], self.extent), |it| {
            // Along an axis that the image lacks, a size is often left at 0 and an origin is ignored.
            let mut origin = [it.originX, it.originY, it.originZ];
            origin[self.axes()..].fill(0);
            let size = [it.width, it.height.max(1), it.depth.max(1)];
            (origin.map(|it| it as usize), size.map(|it| it as usize))
        });
        let (pitch, slice_pitch) = (self.row_pitch(), self.slice_pitch());
        let is_inside = (0..3).all(|axis| [x, y, z][axis] + size[axis] <= self.extent[axis]);
        is_inside.then(|| Rows {
            start: base + x * self.pixel + y * pitch + z * slice_pitch,
            width: size[0] * self.pixel,
            height: size[1],
            depth: size[2],
            pitch,
            slice_pitch,
        })
    }
}
