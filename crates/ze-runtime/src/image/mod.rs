//! Images and samplers.

mod pixel;
mod transfer;

use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use level_zero_sys::*;

use pixel::format_of;
pub use pixel::{Normalized, Pixel};

use crate::memory::{DroppedImage, Heap};
use crate::progress::{Access, Hazards};
use crate::queue::{Object, Use};
use crate::raw::{RawContext, RawImage, RawSampler};
use crate::{Context, Device, Error, ErrorKind, Extent, Result};

/// Pixels in one to three dimensions, in the device's own layout.
///
/// Its uses are ordered and it is kept alive just as a [`Buffer`](crate::Buffer) is.
#[derive(Debug)]
pub struct Image<P> {
    shared: Arc<OnDevice<RawImage>>,
    hazards: Arc<Hazards>,
    heap: Arc<Heap>,
    size: [usize; 3],
    pixel: PhantomData<P>,
}

/// How a kernel reads an image.
#[derive(Clone, Debug)]
pub struct Sampler(Arc<OnDevice<RawSampler>>);

/// What commands hold of an image or a sampler.
#[derive(Debug)]
struct OnDevice<R> {
    raw: R,
    device: Device,
}

/// What a [`Sampler`] reads outside the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Addressing {
    /// The kernel never reads there.
    None,
    /// The image repeats.
    Repeat,
    /// The image repeats, mirrored each time.
    Mirror,
    /// The nearest pixel of the edge.
    ClampToEdge,
    /// The border colour, which is zero.
    ClampToBorder,
}

/// What a [`Sampler`] reads between pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest pixel.
    Nearest,
    /// A blend of the pixels around.
    Linear,
}

/// What a [`Sampler`] takes as a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Coordinates {
    /// Counted in pixels.
    Pixels,
    /// From 0 to 1 across the image.
    Normalized,
}

impl Context {
    /// An image that kernels may read and write. Its pixels are unspecified.
    #[track_caller]
    pub fn image<P: Pixel>(&self, size: impl Into<Extent>) -> Result<Image<P>> {
        self.check_images()?;
        let (Extent { sizes, dimensions }, limits) = (size.into(), &self.device().facts().image);
        let (type_, most) = match dimensions {
            1 => (ZE_IMAGE_TYPE_1D, limits.maxImageDims1D),
            2 => (ZE_IMAGE_TYPE_2D, limits.maxImageDims2D),
            _ => (ZE_IMAGE_TYPE_3D, limits.maxImageDims3D),
        };
        if !sizes.iter().all(|size| (1..=most as usize).contains(size)) {
            let sizes = &sizes[..dimensions];
            return Err(Error::misuse(format_args!(
                "each side of this image must have 1 to {most} pixels, not {sizes:?}"
            )));
        }
        let descriptor = ze_image_desc_t {
            flags: ZE_IMAGE_FLAG_KERNEL_WRITE,
            type_,
            format: format_of::<P>(),
            width: sizes[0] as u64,
            height: sizes[1] as u32,
            depth: sizes[2] as u32,
            ..Default::default()
        };
        let (device, origin) = (self.device().native(), Location::caller());
        let create = || RawImage::create(&self.shared.raw, device, descriptor, origin);
        let raw = self.shared.heap.with_room(self.may_block, create)?;
        Ok(Image {
            shared: Arc::new(OnDevice { raw, device: self.device().clone() }),
            hazards: Arc::default(),
            heap: Arc::clone(&self.shared.heap),
            size: sizes,
            pixel: PhantomData,
        })
    }

    /// A sampler.
    #[track_caller]
    pub fn sampler(
        &self,
        addressing: Addressing,
        filter: Filter,
        coordinates: Coordinates,
    ) -> Result<Sampler> {
        self.check_images()?;
        let (mut edge, mut border) =
            (ZE_SAMPLER_ADDRESS_MODE_CLAMP, ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER);
        if self.device().driver().api_version() < (1, 3) {
            // Intel's drivers of that time gave each mode the other's meaning.
            (edge, border) = (border, edge);
        }
        let descriptor = ze_sampler_desc_t {
            addressMode: match addressing {
                Addressing::None => ZE_SAMPLER_ADDRESS_MODE_NONE,
                Addressing::Repeat => ZE_SAMPLER_ADDRESS_MODE_REPEAT,
                Addressing::Mirror => ZE_SAMPLER_ADDRESS_MODE_MIRROR,
                Addressing::ClampToEdge => edge,
                Addressing::ClampToBorder => border,
            },
            filterMode: match filter {
                Filter::Nearest => ZE_SAMPLER_FILTER_MODE_NEAREST,
                Filter::Linear => ZE_SAMPLER_FILTER_MODE_LINEAR,
            },
            isNormalized: (coordinates == Coordinates::Normalized).into(),
            ..Default::default()
        };
        RawSampler::create(&self.shared.raw, self.device().native(), descriptor, Location::caller())
            .map(|raw| Sampler(Arc::new(OnDevice { raw, device: self.device().clone() })))
    }

    fn check_images(&self) -> Result<()> {
        self.shared.check_open()?;
        if self.device().has_images() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Unsupported, format_args!("{} has no images", self.device())))
    }
}

impl<P: Pixel> Image<P> {
    /// Its width, height and depth. A dimension that it lacks is 1.
    pub fn size(&self) -> [usize; 3] {
        self.size
    }

    /// The number of its pixels.
    pub fn pixel_count(&self) -> usize {
        self.size.iter().product()
    }

    /// The native handle, which is valid while the image lives.
    pub fn native(&self) -> ze_image_handle_t {
        self.shared.raw.handle()
    }

    /// For [`Access::Write`], the image must be borrowed mutably.
    pub(crate) fn as_uses(&self, access: Access) -> [Use<'_>; 2] {
        [Use::Object(&self.shared), Use::Order(&self.hazards, access)]
    }
}

impl<P> Drop for Image<P> {
    fn drop(&mut self) {
        let (object, hazards) = (Arc::downgrade(&self.shared) as _, Arc::downgrade(&self.hazards));
        self.heap.expect_release(DroppedImage { object, hazards });
    }
}

impl Sampler {
    /// The native handle, which is valid while the sampler lives.
    pub fn native(&self) -> ze_sampler_handle_t {
        self.0.raw.handle()
    }

    pub(crate) fn as_use(&self) -> Use<'_> {
        Use::Object(&self.0)
    }
}

impl Object for Arc<OnDevice<RawImage>> {
    fn home(&self) -> (&Arc<RawContext>, &Device, &'static str) {
        (self.raw.context(), &self.device, "an image")
    }
}

impl Object for Arc<OnDevice<RawSampler>> {
    fn home(&self) -> (&Arc<RawContext>, &Device, &'static str) {
        (self.raw.context(), &self.device, "a sampler")
    }
}
