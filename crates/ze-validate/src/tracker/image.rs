//! Images and samplers. An image's pixels count as packed in rows, and its rows in slices.

use level_zero_sys::*;

use super::regions::Device;
use super::rows::Rows;
use crate::names::Id;

#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// `None` for a layout with several planes, whose bytes are not followed.
    pub shape: Option<Shape>,
    pub device: Device,
    /// The address of its pixels, which the program is never told.
    pub base: usize,
    /// For a view, the image whose pixels those are.
    pub viewed: Option<Id>,
}

#[derive(Clone, Copy, Debug)]
pub struct Sampler {
    pub device: Device,
    pub address_mode: ze_sampler_address_mode_t,
    pub filter_mode: ze_sampler_filter_mode_t,
    pub is_normalized: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub kind: ze_image_type_t,
    pub format: ze_image_format_t,
    /// Bytes for each pixel.
    pub pixel: usize,
    /// In pixels. The layers of an array lie along the first axis that it has to spare.
    pub extent: [usize; 3],
}

impl Shape {
    /// `None` for the layouts that have several planes.
    pub fn pixel_size(layout: ze_image_format_layout_t) -> Option<usize> {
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

    fn axes(self) -> usize {
        match self.kind {
            ZE_IMAGE_TYPE_2DARRAY | ZE_IMAGE_TYPE_3D => 3,
            ZE_IMAGE_TYPE_1DARRAY | ZE_IMAGE_TYPE_2D => 2,
            _ => 1,
        }
    }

    pub fn row_pitch(self) -> usize {
        self.pixel * self.extent[0]
    }

    pub fn slice_pitch(self) -> usize {
        self.row_pitch() * self.extent[1]
    }

    pub fn size(self) -> usize {
        self.slice_pitch() * self.extent[2]
    }

    /// The bytes of `region`, or of all, in an image at `base`. `None` if it does not lie inside.
    pub(crate) fn rows(self, base: usize, region: Option<ze_image_region_t>) -> Option<Rows> {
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
