//! Variables outside functions, and the block of global memory that holds them.

use spirv::{BuiltIn, LinkageType, StorageClass};

use super::{Constant, Contents, Definition, Id, Instruction, Module};
use crate::error::{Result, malformed, unsupported};
use crate::limits;

/// Unused bytes after each variable, so that its end is not the start of the next.
const GAP: u64 = 64;

/// A named variable in a module's [data block](Module::data_size).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Global {
    /// Its name.
    pub name: String,
    /// Where it starts in the block.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
}

#[derive(Debug)]
pub(crate) struct Variable {
    /// The type of its address.
    pub(crate) pointer: Id,
    pub(crate) size: u64,
    pub(crate) home: Home,
    pub(crate) initializer: Option<Id>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Home {
    Data {
        offset: u64,
    },
    Local,
    Private,
    BuiltIn(BuiltIn),
    /// Another module.
    Import,
}

/// A variable's place in the data block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    id: Id,
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) writable: bool,
}

impl Contents {
    /// The last variable that starts at or before `offset` in the data block.
    pub(crate) fn extent_at(&self, offset: u64) -> Option<&Extent> {
        self.extents[..self.extents.partition_point(|extent| extent.offset <= offset)].last()
    }

    pub(super) fn read_variable(
        &mut self,
        inst: Instruction<'_>,
        debug_name: Option<String>,
    ) -> Result<Variable> {
        let (pointer, id, class) = (inst.word(0)?, inst.word(1)?, inst.word(2)?);
        let ty = self.ty(self.pointee(pointer)?)?;
        let initializer = inst.word(3).ok();
        if let Some(initializer) = initializer
            && !self.ty(self.constant(initializer)?.0)?.is_like(ty)
        {
            return Err(malformed!("the initial value of %{id} has the wrong type"));
        }
        let listed = matches!(
            initializer.map(|value| self.constant(value)),
            Some(Ok((_, Constant::Composite(_))))
        );
        let parts = self.data_parts.saturating_add(if listed { ty.nodes } else { 0 });
        if parts > limits::DATA_PARTS {
            return Err(malformed!(
                "its variables list more than {} initial values",
                limits::DATA_PARTS
            ));
        }
        let decorations = self.decorations(id);
        let (size, alignment) =
            (ty.size, ty.alignment.max(decorations.alignment.unwrap_or(1).into()));
        // The decoration decides, since icpx declares built-ins as CrossWorkgroup.
        let home = match (decorations.built_in, StorageClass::from_u32(class)) {
            (Some(number), _) => Home::BuiltIn(
                BuiltIn::from_u32(number).ok_or_else(|| unsupported!("built-in {number}"))?,
            ),
            (_, Some(StorageClass::Workgroup)) => Home::Local,
            _ if matches!(decorations.linkage, Some((_, LinkageType::Import))) => Home::Import,
            (_, Some(StorageClass::Function | StorageClass::Private)) => Home::Private,
            (_, Some(StorageClass::UniformConstant)) => self.place(id, size, alignment, false)?,
            // icx leaves some of OpenMP's strings generic.
            (_, Some(StorageClass::CrossWorkgroup | StorageClass::Generic)) => {
                self.place(id, size, alignment, true)?
            }
            _ => return Err(unsupported!("OpVariable in storage class {class}")),
        };
        if let Home::Data { offset } = home {
            let decorations = self.decorations(id);
            let name =
                decorations.linkage.as_ref().map(|(name, _)| name.to_string()).or(debug_name);
            let host_name = decorations
                .host_name
                .as_deref()
                .map(str::to_owned)
                .filter(|host| Some(host) != name.as_ref());
            self.globals.extend(name.into_iter().chain(host_name).map(|name| Global {
                name,
                offset,
                size,
            }));
        }
        self.data_parts = parts;
        Ok(Variable { pointer, size, home, initializer })
    }

    fn place(&mut self, id: Id, size: u64, alignment: u64, writable: bool) -> Result<Home> {
        let offset = self.data_size.next_multiple_of(alignment.min(Module::DATA_ALIGNMENT));
        self.data_size = offset + size + GAP;
        if self.data_size > limits::DATA_BYTES {
            return Err(malformed!("its variables take more than {} bytes", limits::DATA_BYTES));
        }
        self.extents.push(Extent { id, offset, size, writable });
        Ok(Home::Data { offset })
    }

    /// Fills the data block. `address` gives that of a variable or function.
    pub(crate) fn initialize(&self, block: &mut [u8], address: &dyn Fn(Id) -> u64) {
        block[..self.data_size as usize].fill(0);
        for extent in &self.extents {
            if let Ok(Definition::Variable(Variable { initializer: Some(value), .. })) =
                self.definition(extent.id)
            {
                let written = self.write(*value, &mut block[extent.offset as usize..], address);
                debug_assert!(written.is_ok(), "the reader has checked every constant");
            }
        }
    }

    fn write(&self, constant: Id, bytes: &mut [u8], address: &dyn Fn(Id) -> u64) -> Result<()> {
        let (ty, value) = self.constant(constant)?;
        let size = self.ty(ty)?.size as usize;
        let bits = match value {
            Constant::Bits(bits) => bits,
            Constant::Address { of, offset } => address(of).wrapping_add(offset),
            Constant::Composite(members) if size != 0 => {
                return (0..).zip(&*members).try_for_each(|(index, &member)| {
                    self.write(
                        member,
                        &mut bytes[self.member(ty, index)?.offset as usize..],
                        address,
                    )
                });
            }
            Constant::Zero | Constant::Undefined | Constant::Composite(_) => return Ok(()),
        };
        bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        Ok(())
    }
}
