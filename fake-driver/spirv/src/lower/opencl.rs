//! OpenCL.std. What works on each component by itself is in `ops`; here is the rest.

use spirv::{FPRoundingMode, Op, OpenclStd100Op as Cl};

use super::memory::packed;
use super::{Lowered, Registers, Translator};
use crate::code::{Format, Inst, Manner, Message, Register};
use crate::error::{Result, malformed, unsupported};
use crate::module::{Id, Scalar};
use crate::ops::{self, Opcode, Operation, Shape, decode, encode};

const HALF: Scalar = Scalar { bits: 16, float: true };

impl Translator<'_> {
    pub(super) fn opencl(&mut self, ty: Id, number: u32, operands: &[Id]) -> Result<Lowered> {
        let op = Cl::from_u32(number)
            .ok_or_else(|| unsupported!("instruction {number} of OpenCL.std"))?;
        Ok(Lowered::Value(match (op, operands) {
            (Cl::prefetch, _) => return Ok(Lowered::Effect),
            (Cl::printf, &[format, ref arguments @ ..]) => {
                let format = Format::InMemory(self.scalar(format)?);
                let message = self.message(format, arguments)?;
                return Ok(self.builder.produce(|result| Inst::Print { result, message }).into());
            }
            (
                Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn,
                &[index, pointer, ..],
            ) => self.load_vector(op, ty, index, pointer)?,
            (
                Cl::vstoren
                | Cl::vstore_half
                | Cl::vstore_half_r
                | Cl::vstore_halfn
                | Cl::vstore_halfn_r
                | Cl::vstorea_halfn
                | Cl::vstorea_halfn_r,
                &[data, index, pointer, ref rounding @ ..],
            ) => {
                self.store_vector(
                    op,
                    data,
                    [index, pointer],
                    rounding.first().copied().and_then(FPRoundingMode::from_u32),
                )?;
                return Ok(Lowered::Effect);
            }
            (Cl::shuffle | Cl::shuffle2, &[ref sources @ .., mask]) => {
                let (sources, mask) = (self.concatenate(sources)?, self.registers(mask)?);
                let count = self.builder.constant(sources.len() as u64);
                let pick = |index| {
                    let index = self.builder.core(Op::UMod, 64, &[index, count]);
                    self.builder.choose(&sources, index)
                };
                mask.into_iter().map(pick).collect::<Result<_>>()?
            }
            (Cl::select, &[_, _, condition]) => {
                let (conditions, scalar) = self.components(condition)?;
                let one: ops::One = match conditions.len() {
                    1 => |a, b, condition, _| if condition == 0 { a } else { b },
                    _ => |a, b, condition, shape| {
                        if ops::signed(condition, shape.from) < 0 { b } else { a }
                    },
                };
                self.each(
                    Some(Operation::named(Opcode::OpenCl(op), Shape::of(scalar.bits), one)),
                    operands,
                )?
            }
            (
                Cl::cross
                | Cl::length
                | Cl::fast_length
                | Cl::distance
                | Cl::fast_distance
                | Cl::normalize
                | Cl::fast_normalize,
                _,
            ) => self.geometry(op, self.module.component(ty)?.bits, operands)?,
            (
                Cl::fract | Cl::modf | Cl::sincos | Cl::frexp | Cl::lgamma_r | Cl::remquo,
                &[first, .., pointer],
            ) => {
                let (inputs, shape) = (&operands[..operands.len() - 1], self.shape(ty, first)?);
                let second =
                    if matches!(op, Cl::fract | Cl::modf | Cl::sincos) { shape.to } else { 32 };
                let values = self
                    .each(ops::second_result(op, Shape::converting(shape.from, second)), inputs)?;
                let address = self.scalar(pointer)?;
                self.store(
                    address,
                    &packed(Scalar::integer(second), values.len()),
                    &values,
                    Manner::Plain,
                    1,
                )?;
                self.each(ops::opencl(op, shape), inputs)?
            }
            (_, &[first, ..]) => {
                let shape = self.shape(ty, first)?;
                self.each(ops::opencl(op, shape), operands)?
            }
            _ => return Err(malformed!("{op:?} has no operands")),
        }))
    }

    pub(super) fn message(&mut self, format: Format, arguments: &[Id]) -> Result<Box<Message>> {
        let arguments = arguments
            .iter()
            .map(|&id| self.components(id).map(|(parts, scalar)| (scalar, parts.to_vec())));
        Ok(Box::new(Message {
            format,
            arguments: arguments.collect::<Result<_>>()?,
            site: self.site(),
        }))
    }

    /// The address of the vector at `index`. The aligned forms keep three halves in the room of four.
    fn vector_address(
        &mut self,
        op: Cl,
        [index, pointer]: [Id; 2],
        stored: Scalar,
        count: usize,
    ) -> Result<Register> {
        let room = if is_aligned(op) { count.next_power_of_two() } else { count };
        let (pointer, index) = (self.scalar(pointer)?, self.scalar(index)?);
        Ok(self.builder.index(pointer, index, 64, room as u64 * u64::from(stored.size())))
    }

    fn load_vector(&mut self, op: Cl, ty: Id, index: Id, pointer: Id) -> Result<Registers> {
        let (scalar, count) = (self.module.component(ty)?, self.module.scalars(ty)?);
        let stored = if op == Cl::vloadn { scalar } else { HALF };
        let address = self.vector_address(op, [index, pointer], stored, count)?;
        let loaded = self.load(
            address,
            &packed(stored, count),
            Manner::Plain,
            vector_alignment(op, stored, count),
        );
        Ok(self.resize_floats(loaded, Shape::converting(stored.bits, scalar.bits)))
    }

    fn store_vector(
        &mut self,
        op: Cl,
        data: Id,
        at: [Id; 2],
        rounding: Option<FPRoundingMode>,
    ) -> Result<()> {
        let (parts, scalar) = self.components(data)?;
        let stored = if op == Cl::vstoren { scalar } else { HALF };
        let address = self.vector_address(op, at, stored, parts.len())?;
        let mut shape = Shape::converting(scalar.bits, stored.bits);
        shape.rounding = rounding;
        let parts = self.resize_floats(parts, shape);
        self.store(
            address,
            &packed(stored, parts.len()),
            &parts,
            Manner::Plain,
            vector_alignment(op, stored, parts.len()),
        )
    }

    fn resize_floats(&mut self, parts: Registers, shape: Shape) -> Registers {
        parts.into_iter().map(|part| self.builder.convert(Op::FConvert, shape, part)).collect()
    }

    /// Works in doubles, so that nothing overflows or cancels on the way.
    fn geometry(&mut self, op: Cl, bits: u8, operands: &[Id]) -> Result<Registers> {
        let mut vectors = Vec::new();
        for &id in operands {
            let parts = self.components(id)?.0;
            vectors.push(self.resize_floats(parts, Shape::converting(bits, 64)));
        }
        let result = match (op, &vectors[..]) {
            (Cl::length | Cl::fast_length, [vector]) => {
                Registers::from_elem(self.length(vector), 1)
            }
            (Cl::distance | Cl::fast_distance, [from, to]) => {
                let way: Registers = from
                    .iter()
                    .zip(to)
                    .map(|(&a, &b)| self.builder.core(Op::FSub, 64, &[a, b]))
                    .collect();
                Registers::from_elem(self.length(&way), 1)
            }
            (Cl::normalize | Cl::fast_normalize, [vector]) => {
                // The first division keeps the length finite, and gives infinities their direction.
                let largest = vector.iter().fold(vector[0], |largest, &part| {
                    self.builder.opencl(Cl::maxmag, 64, &[largest, part])
                });
                let scaled = self.divide(vector, largest);
                let length = self.length(&scaled);
                self.divide(&scaled, length)
            }
            (Cl::cross, [a, b]) if a.len() == b.len() && matches!(a.len(), 3 | 4) => {
                let mut product = Registers::from_elem(self.builder.constant(0), a.len());
                for (axis, (i, j)) in [(1, 2), (2, 0), (0, 1)].into_iter().enumerate() {
                    let terms = [(i, j), (j, i)]
                        .map(|(i, j)| self.builder.core(Op::FMul, 64, &[a[i], b[j]]));
                    product[axis] = self.builder.core(Op::FSub, 64, &terms);
                }
                product
            }
            _ => return Err(malformed!("the operands of {op:?} do not fit it")),
        };
        Ok(self.resize_floats(result, Shape::converting(64, bits)))
    }

    fn length(&mut self, vector: &[Register]) -> Register {
        let zero = self.builder.constant(0);
        vector
            .iter()
            .fold(zero, |length, &part| self.builder.opencl(Cl::hypot, 64, &[length, part]))
    }

    /// Divides by the size of `divisor`, where zero by zero is zero and infinity by infinity is one.
    fn divide(&mut self, vector: &[Register], divisor: Register) -> Registers {
        let quotient: ops::One =
            |part, divisor, _, _| match (decode(part, 64), decode(divisor, 64).abs()) {
                (_, 0.0) => part,
                (part, size) if part.abs() == size => encode(part.signum(), 64),
                (part, size) => encode(part / size, 64),
            };
        vector
            .iter()
            .map(|&part| {
                self.builder.compute(Operation::new(Shape::of(64), quotient), &[part, divisor])
            })
            .collect()
    }
}

fn is_aligned(op: Cl) -> bool {
    matches!(op, Cl::vloada_halfn | Cl::vstorea_halfn | Cl::vstorea_halfn_r)
}

fn vector_alignment(op: Cl, stored: Scalar, count: usize) -> u32 {
    u32::from(stored.size()) * if is_aligned(op) { count.next_power_of_two() as u32 } else { 1 }
}
