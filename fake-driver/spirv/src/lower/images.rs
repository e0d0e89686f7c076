//! The image instructions of OpenCL, for images of one level and one sample.

use spirv::Op;

use super::{Lowered, Translator};
use crate::code::{ImageQuery, Inst, Register, Texel};
use crate::error::{Result, malformed};
use crate::module::{Id, Instruction, Kind, Scalar};
use crate::ops::{Operation, Shape};

impl Translator<'_> {
    pub(super) fn image(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        Ok(match op {
            Op::SampledImage => {
                let operands = [self.scalar(inst.word(2)?)?, self.scalar(inst.word(3)?)?];
                self.builder
                    .compute(
                        Operation::new(Shape::of(64), |image, sampler, _, _| sampler << 32 | image),
                        &operands,
                    )
                    .into()
            }
            Op::Image => {
                let sampled = self.scalar(inst.word(2)?)?;
                self.builder.convert(Op::UConvert, Shape::converting(64, 32), sampled).into()
            }
            Op::ImageRead | Op::ImageFetch | Op::ImageSampleExplicitLod => {
                let ty = inst.word(0)?;
                let texel = self.texel(inst.word(2)?, inst.word(3)?, self.module.component(ty)?)?;
                let read = |component| {
                    self.builder.produce(|result| Inst::ReadImage {
                        result,
                        texel: Box::new(texel),
                        component,
                    })
                };
                Lowered::Value((0..self.module.scalars(ty)?.min(4)).map(read).collect())
            }
            Op::ImageWrite => {
                let (parts, component) = self.components(inst.word(2)?)?;
                let texel = Box::new(self.texel(inst.word(0)?, inst.word(1)?, component)?);
                let components = self.padded(&parts);
                self.builder.emit(Inst::WriteImage { texel, components });
                Lowered::Effect
            }
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                let axes = 0..self.module.scalars(inst.word(0)?)?.min(3);
                Lowered::Value(
                    axes.map(|axis| self.query(inst, ImageQuery::Extent(axis)))
                        .collect::<Result<_>>()?,
                )
            }
            Op::ImageQueryFormat => self.query(inst, ImageQuery::DataType)?.into(),
            Op::ImageQueryOrder => self.query(inst, ImageQuery::Order)?.into(),
            Op::ImageQueryLevels | Op::ImageQuerySamples => self.builder.constant(1).into(),
            _ => Lowered::NotMine,
        })
    }

    fn query(&mut self, inst: Instruction<'_>, query: ImageQuery) -> Result<Register> {
        let image = self.scalar(inst.word(2)?)?;
        Ok(self.builder.produce(|result| Inst::QueryImage { result, image, query }))
    }

    fn texel(&mut self, image: Id, coordinates: Id, component: Scalar) -> Result<Texel> {
        let ty = self.value(image)?.ty;
        let Kind::Image { dimensions } = self.module.ty(ty)?.kind else {
            return Err(malformed!("%{image} is not an image"));
        };
        let (parts, coordinate) = self.components(coordinates)?;
        let (image, coordinates) = (self.scalar(image)?, self.padded(&parts));
        Ok(Texel { image, coordinates, coordinate, dimensions, component, site: self.site() })
    }

    fn padded<const COUNT: usize>(&mut self, parts: &[Register]) -> [Register; COUNT] {
        std::array::from_fn(|index| {
            parts.get(index).copied().unwrap_or_else(|| self.builder.constant(0))
        })
    }
}
