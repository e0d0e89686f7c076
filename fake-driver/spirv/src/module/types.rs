//! Types and their layout, which is that of OpenCL C.
//!
//! In registers a value is the flat list of its scalars, in the order of their offsets.

use std::ops::Range;

use spirv::{Dim, Op, StorageClass};

use super::{Contents, Definition, Id, Instruction};
use crate::error::{Problem, Result, malformed, unsupported};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scalar {
    /// A `bool` has 1. Pointers and handles have 64.
    pub(crate) bits: u8,
    pub(crate) float: bool,
}

impl Scalar {
    pub(crate) const fn integer(bits: u8) -> Self {
        Self { bits, float: false }
    }

    pub(crate) fn size(self) -> u8 {
        self.bits.div_ceil(8).next_power_of_two()
    }
}

#[derive(Debug)]
pub(crate) struct Type {
    pub(crate) kind: Kind,
    pub(crate) size: u64,
    pub(crate) alignment: u64,
    /// How many scalars a value has. It is 0 exactly when the size is.
    pub(crate) scalars: u64,
    /// How many steps a walk over a value takes, which empty members and nesting add to.
    pub(crate) nodes: u64,
    pub(super) depth: u32,
}

#[derive(Debug)]
pub(crate) enum Kind {
    /// `void`, a function or an opaque struct.
    Sizeless,
    Scalar(Scalar),
    Pointer {
        class: Option<StorageClass>,
        pointee: Id,
    },
    Vector {
        element: Id,
        count: u64,
    },
    Array {
        element: Id,
        count: u64,
    },
    Struct(Vec<Member>),
    /// An image, with or without a sampler. An array has one more coordinate than dimensions.
    Image {
        dimensions: usize,
    },
    Sampler,
    /// An event, queue or pipe.
    Handle,
}

/// A direct part of a composite.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub(crate) ty: Id,
    pub(crate) offset: u64,
    first_scalar: u64,
}

/// A scalar inside a value in memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Leaf {
    pub(crate) offset: u64,
    pub(crate) scalar: Scalar,
}

impl Type {
    fn simple(kind: Kind) -> Self {
        let size = match kind {
            Kind::Sizeless => 0,
            Kind::Scalar(scalar) => scalar.size().into(),
            _ => 8,
        };
        Self { kind, size, alignment: size.max(1), scalars: size.min(1), nodes: 1, depth: 0 }
    }

    /// How many direct parts it has.
    pub(crate) fn members(&self) -> u64 {
        match &self.kind {
            Kind::Vector { count, .. } | Kind::Array { count, .. } => *count,
            Kind::Struct(members) => members.len() as u64,
            _ => 0,
        }
    }

    /// Whether it can stand in for `other`. Compilers declare equal types more than once.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        (self.size, self.scalars, self.nodes, self.depth)
            == (other.size, other.scalars, other.nodes, other.depth)
    }

    /// Whether it is a scalar, a pointer or a handle.
    pub(crate) fn is_simple(&self) -> bool {
        self.depth == 0 && self.size != 0
    }
}

impl Contents {
    pub(crate) fn ty(&self, id: Id) -> Result<&Type> {
        match self.definition(id)? {
            Definition::Type(ty) => Ok(ty),
            _ => Err(malformed!("%{id} is not a type")),
        }
    }

    /// The scalar that `id` is, or is a vector of.
    pub(crate) fn component(&self, id: Id) -> Result<Scalar> {
        match self.ty(id)?.kind {
            Kind::Scalar(scalar) => Ok(scalar),
            Kind::Vector { element, .. } => self.component(element),
            Kind::Pointer { .. } | Kind::Image { .. } | Kind::Sampler | Kind::Handle => {
                Ok(Scalar::integer(64))
            }
            _ => Err(malformed!("%{id} is not a scalar or vector type")),
        }
    }

    pub(crate) fn pointee(&self, id: Id) -> Result<Id> {
        match self.ty(id)?.kind {
            Kind::Pointer { pointee, .. } => Ok(pointee),
            _ => Err(malformed!("%{id} is not a pointer type")),
        }
    }

    pub(crate) fn member(&self, id: Id, index: u64) -> Result<Member> {
        match &self.ty(id)?.kind {
            &(Kind::Vector { element, count } | Kind::Array { element, count })
                if index < count =>
            {
                let ty = self.ty(element)?;
                Ok(Member {
                    ty: element,
                    offset: index * ty.size,
                    first_scalar: index * ty.scalars,
                })
            }
            Kind::Struct(members) if index < members.len() as u64 => Ok(members[index as usize]),
            _ => Err(malformed!("type %{id} has no member {index}")),
        }
    }

    /// Which scalars of a value make up the part that `path` leads to.
    pub(crate) fn part(&self, mut id: Id, path: &[u32]) -> Result<Range<usize>> {
        let mut first = 0;
        for &index in path {
            let member = self.member(id, index.into())?;
            first += member.first_scalar as usize;
            id = member.ty;
        }
        Ok(first..first + self.scalars(id)?)
    }

    /// How many registers a value takes.
    pub(crate) fn scalars(&self, id: Id) -> Result<usize> {
        match self.ty(id)? {
            ty if ty.nodes <= limits::VALUE_PARTS => Ok(ty.scalars as usize),
            ty => Err(unsupported!("a value of {} parts outside memory", ty.nodes)),
        }
    }

    pub(crate) fn leaves(&self, id: Id) -> Result<Vec<Leaf>> {
        let mut leaves = Vec::with_capacity(self.scalars(id)?);
        self.collect_leaves(id, 0, &mut leaves)?;
        Ok(leaves)
    }

    fn collect_leaves(&self, id: Id, offset: u64, leaves: &mut Vec<Leaf>) -> Result<()> {
        let ty = self.ty(id)?;
        if ty.is_simple() {
            leaves.push(Leaf { offset, scalar: self.component(id)? });
        } else if ty.scalars != 0 {
            for index in 0..ty.members() {
                let member = self.member(id, index)?;
                self.collect_leaves(member.ty, offset + member.offset, leaves)?;
            }
        }
        Ok(())
    }

    /// Walks an access chain from a pointer to `pointee`.
    ///
    /// Returns the bytes that the constant indices add, and each other index with its stride.
    pub(crate) fn chain(
        &self,
        op: Op,
        pointee: Id,
        indices: &[Id],
    ) -> Result<(u64, Vec<(Id, u64)>)> {
        let mut steps_over_pointee = matches!(op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain);
        let (mut ty, mut offset, mut scaled) = (pointee, 0_u64, Vec::new());
        for &index in indices {
            let known = self.signed_constant(index);
            if !std::mem::take(&mut steps_over_pointee) {
                if let Kind::Vector { element, .. } | Kind::Array { element, .. } =
                    self.ty(ty)?.kind
                {
                    ty = element;
                } else {
                    let member = self.member(ty, known?.cast_unsigned())?;
                    (ty, offset) = (member.ty, offset.wrapping_add(member.offset));
                    continue;
                }
            }
            let stride = self.ty(ty)?.size;
            match known {
                Ok(known) => {
                    offset = offset.wrapping_add(stride.wrapping_mul(known.cast_unsigned()));
                }
                Err(_) => scaled.push((index, stride)),
            }
        }
        Ok((offset, scaled))
    }

    pub(super) fn read_type(&self, op: Op, inst: Instruction<'_>) -> Result<Type> {
        let kind = match op {
            Op::TypeVoid | Op::TypeFunction | Op::TypeOpaque => Kind::Sizeless,
            Op::TypeBool => Kind::Scalar(Scalar::integer(1)),
            Op::TypeInt => match inst.word(1)? {
                0 => return Err(malformed!("an integer has no bits")),
                bits @ ..=64 => Kind::Scalar(Scalar::integer(bits as u8)),
                bits => return Err(unsupported!("OpTypeInt of {bits} bits")),
            },
            Op::TypeFloat => match (inst.word(1)?, inst.rest(2)) {
                (bits @ (16 | 32 | 64), []) => {
                    Kind::Scalar(Scalar { bits: bits as u8, float: true })
                }
                (bits, _) => {
                    return Err(unsupported!("OpTypeFloat of {bits} bits in this encoding"));
                }
            },
            Op::TypePointer => Kind::Pointer {
                class: StorageClass::from_u32(inst.word(1)?),
                pointee: inst.word(2)?,
            },
            Op::TypeForwardPointer => {
                Kind::Pointer { class: StorageClass::from_u32(inst.word(1)?), pointee: 0 }
            }
            Op::TypeImage => match Dim::from_u32(inst.word(2)?) {
                Some(Dim::Dim3D) => Kind::Image { dimensions: 3 },
                Some(Dim::Dim2D) => Kind::Image { dimensions: 2 },
                _ => Kind::Image { dimensions: 1 },
            },
            Op::TypeSampledImage => match self.ty(inst.word(1)?)?.kind {
                Kind::Image { dimensions } => Kind::Image { dimensions },
                _ => return Err(malformed!("a sampled image has no image")),
            },
            Op::TypeSampler => Kind::Sampler,
            Op::TypeEvent
            | Op::TypeDeviceEvent
            | Op::TypeReserveId
            | Op::TypeQueue
            | Op::TypePipe => Kind::Handle,
            Op::TypeVector => return self.vector(inst.word(1)?, inst.word(2)?.into()),
            Op::TypeArray => return self.array(inst.word(1)?, self.constant_bits(inst.word(2)?)?),
            Op::TypeRuntimeArray => return self.array(inst.word(1)?, 0),
            Op::TypeStruct => {
                return self.structure(inst.rest(1), self.decorations(inst.word(0)?).packed);
            }
            _ => return Err(Problem::Unsupported(inst.name())),
        };
        Ok(Type::simple(kind))
    }

    fn vector(&self, element: Id, count: u64) -> Result<Type> {
        let ty = self.ty(element)?;
        if !ty.is_simple() || count == 0 {
            return Err(malformed!("a vector must have one or more scalars"));
        }
        let size = ty.size * count.next_power_of_two();
        within_limits(Type {
            kind: Kind::Vector { element, count },
            size,
            alignment: size,
            scalars: count,
            nodes: count + 1,
            depth: 1,
        })
    }

    pub(super) fn array(&self, element: Id, count: u64) -> Result<Type> {
        let ty = self.ty(element)?;
        within_limits(Type {
            kind: Kind::Array { element, count },
            size: ty.size.saturating_mul(count),
            alignment: ty.alignment,
            scalars: ty.scalars.saturating_mul(count),
            nodes: if ty.size == 0 { 1 } else { ty.nodes.saturating_mul(count).saturating_add(1) },
            depth: ty.depth + 1,
        })
    }

    fn structure(&self, ids: &[Id], packed: bool) -> Result<Type> {
        if ids.len() as u64 > limits::VALUE_PARTS {
            return Err(unsupported!("a struct of {} members", ids.len()));
        }
        let (mut size, mut alignment, mut scalars, mut depth) = (0_u64, 1, 0, 1);
        let mut nodes = 1_u64;
        let mut members = Vec::with_capacity(ids.len());
        for &id in ids {
            let ty = self.ty(id)?;
            let needed = if packed { 1 } else { ty.alignment };
            let offset = size.next_multiple_of(needed);
            members.push(Member { ty: id, offset, first_scalar: scalars });
            size = offset + ty.size;
            alignment = alignment.max(needed);
            scalars += ty.scalars;
            nodes = nodes.saturating_add(if ty.size == 0 { 1 } else { ty.nodes });
            depth = depth.max(ty.depth + 1);
        }
        let size = size.next_multiple_of(alignment);
        within_limits(Type { kind: Kind::Struct(members), size, alignment, scalars, nodes, depth })
    }
}

fn within_limits(ty: Type) -> Result<Type> {
    if ty.depth > limits::NESTING {
        Err(malformed!("types nest more than {} deep", limits::NESTING))
    } else if ty.size > limits::TYPE_BYTES {
        Err(malformed!("a type is larger than {} bytes", limits::TYPE_BYTES))
    } else {
        Ok(ty)
    }
}
