//! Reading, sampling and writing images.
//!
//! As on a GPU, a read outside an image gives the border and a write there is dropped.

use super::regions::Attempt;
use super::runner::Runner;
use super::strands::Strand;
use crate::batch::{Lane, Lanes, Point};
use crate::code::{ImageQuery, Register, Texel};
use crate::{Access, Addressing, Argument, Encoding, FaultKind, Image, Sampler, Usage, ops};

impl Runner<'_, '_> {
    pub(super) fn query_image(
        &mut self,
        result: Register,
        image: Register,
        query: ImageQuery,
        lanes: &Lanes,
    ) {
        let answer = |lane| {
            self.image(image, lane).map_or(0, |(image, _)| match query {
                ImageQuery::Extent(axis) => image.extent[axis],
                ImageQuery::DataType => image.data_type() as u32,
                ImageQuery::Order => image.order() as u32,
            })
        };
        let answers: Vec<u64> = lanes.iter().map(|lane| answer(lane).into()).collect();
        self.set_marks(result, lanes, Vec::new());
        self.group.registers.set_from(result, lanes, &answers);
    }

    pub(super) fn read_image(
        &mut self,
        result: Register,
        texel: &Texel,
        component: usize,
        strand: &Strand,
    ) {
        self.require_coordinates(texel, strand);
        let mut results = Vec::new();
        for lane in strand.lanes.iter() {
            let mut value = 0.0;
            if let Some((image, sampler)) = self.used_image(texel, Access::Read, strand, lane) {
                let [xs, ys, zs] =
                    [0, 1, 2].map(|axis| self.taps(texel, &image, sampler, axis, lane));
                for corner in 0..8 {
                    let taps = [xs[corner & 1], ys[corner >> 1 & 1], zs[corner >> 2]];
                    let weight: f64 = taps.iter().map(|tap| tap.1).product();
                    if weight != 0.0 {
                        let mut pixel = [0; 16];
                        self.pixel(
                            &image,
                            taps.map(|tap| tap.0),
                            Access::Read,
                            (strand.at(texel.site), lane),
                            &mut pixel,
                        );
                        let share = weight * image.decode(u128::from_le_bytes(pixel), component);
                        value = if weight == 1.0 { share } else { value + share };
                    }
                }
            }
            let bits = if texel.component.float {
                ops::encode(value, texel.component.bits)
            } else {
                (value as i64).cast_unsigned()
            };
            results.push(bits & ops::mask(texel.component.bits));
        }
        self.set_marks(result, &strand.lanes, Vec::new());
        self.group.registers.set_from(result, &strand.lanes, &results);
    }

    pub(super) fn write_image(
        &mut self,
        texel: &Texel,
        components: [Register; 4],
        strand: &Strand,
    ) {
        self.require_coordinates(texel, strand);
        let stored = self
            .image(texel.image, strand.lanes.first())
            .map_or([false; 4], |(image, _)| image.stored_components());
        for (component, _) in components.into_iter().zip(stored).filter(|it| it.1) {
            self.require(component, Usage::Store, strand.at(texel.site), &strand.lanes);
        }
        for lane in strand.lanes.iter() {
            let Some((image, sampler)) = self.used_image(texel, Access::Write, strand, lane) else {
                continue;
            };
            let pixel = image.encode(components.map(|register| {
                match self.group.registers.get(register, lane) {
                    bits if texel.component.float => ops::decode(bits, texel.component.bits),
                    bits if image.encoding == Encoding::Signed => {
                        ops::signed(bits, texel.component.bits) as f64
                    }
                    bits => bits as f64,
                }
            }));
            let at = [0, 1, 2].map(|axis| self.taps(texel, &image, sampler, axis, lane)[0].0);
            self.pixel(
                &image,
                at,
                Access::Write,
                (strand.at(texel.site), lane),
                &mut pixel.to_le_bytes(),
            );
        }
    }

    /// An axis that the image lacks may have any coordinate.
    fn require_coordinates(&mut self, texel: &Texel, strand: &Strand) {
        for &coordinate in texel.coordinates.iter().take(texel.dimensions) {
            self.require(coordinate, Usage::Address, strand.at(texel.site), &strand.lanes);
        }
    }

    /// An image's handle is the number of its argument, counted from 1, under any sampler's bits.
    fn image(&self, handle: Register, lane: Lane) -> Option<(Image, Sampler)> {
        let bits = self.group.registers.get(handle, lane);
        match self.setup.launch.arguments.get((bits as u32).checked_sub(1)? as usize)? {
            Argument::Image(image) => Some((*image, Sampler::from_bits(bits >> 32))),
            _ => None,
        }
    }

    fn used_image(
        &mut self,
        texel: &Texel,
        access: Access,
        strand: &Strand,
        lane: Lane,
    ) -> Option<(Image, Sampler)> {
        self.group.steps.count += 4;
        let found = self.image(texel.image, lane);
        if found.is_none() {
            self.fault(
                FaultKind::Unmapped { access, address: 0, size: 1, origin: 0 },
                strand.at(texel.site),
                lane,
            );
        }
        found
    }

    /// Reads or writes the pixel `at`, if it is inside.
    fn pixel(
        &mut self,
        image: &Image,
        at: [i64; 3],
        access: Access,
        (point, lane): (Point<'_>, Lane),
        bytes: &mut [u8; 16],
    ) {
        if let Some(address) = image.locate(at) {
            self.access_one(
                Attempt { access, address, size: image.pixel_size(), origin: image.address },
                point,
                lane,
                bytes,
            );
        }
    }

    /// The two pixels that a coordinate lies between along one axis, each with its weight.
    fn taps(
        &self,
        texel: &Texel,
        image: &Image,
        sampler: Sampler,
        axis: usize,
        lane: Lane,
    ) -> [(i64, f64); 2] {
        let only = |at| [(at, 1.0), (0, 0.0)];
        let (bits, extent) = (
            self.group.registers.get(texel.coordinates[axis], lane),
            i64::from(image.extent[axis]),
        );
        let (mut at, exact) = match texel.coordinate {
            scalar if scalar.float => (ops::decode(bits, scalar.bits), false),
            scalar => (ops::signed(bits, scalar.bits) as f64, true),
        };
        if axis >= texel.dimensions {
            return only((at.round_ties_even() as i64).clamp(0, extent - 1));
        }
        let wrap = |index: f64| match (sampler.addressing, index as i64) {
            (Addressing::Edge, index) => index.clamp(0, extent - 1),
            (Addressing::Repeat, index) => index.rem_euclid(extent),
            (Addressing::Mirror, index) => {
                index.rem_euclid(2 * extent).min(2 * extent - 1 - index.rem_euclid(2 * extent))
            }
            (Addressing::Border, index) => index,
        };
        if sampler.normalized && !exact {
            at = f64::from(at as f32 * extent as f32);
        }
        if exact || !sampler.linear {
            return only(wrap(at.floor()));
        }
        let first = (at - 0.5).floor();
        let share = at - 0.5 - first;
        [(wrap(first), 1.0 - share), (wrap(first + 1.0), share)]
    }
}
