//! From ids to registers: earlier results, constants and the addresses of variables.

use spirv::BuiltIn;

use super::{Registers, Translator, Value};
use crate::code::{Preset, Register, Start};
use crate::error::{Result, malformed, unsupported};
use crate::linked::Symbol;
use crate::module::{Constant, Definition, Home, Id, Scalar};
use crate::{Space, address, geometry};

impl Translator<'_> {
    pub(super) fn define(&mut self, ty: Id, id: Id, registers: Registers) -> Result<()> {
        if registers.len() != self.module.scalars(ty)? {
            return Err(malformed!("the operands of %{id} do not fit its type"));
        }
        self.builder.spend(self.module.ty(ty)?.nodes as usize / 4)?;
        self.values.insert(id, Value { ty, registers });
        Ok(())
    }

    pub(super) fn value(&mut self, id: Id) -> Result<Value> {
        let value = match self.values.get(&id) {
            Some(value) => value.clone(),
            None => {
                let mut value =
                    Value { ty: self.module.constant(id)?.0, registers: Registers::new() };
                self.flatten(id, &mut value.registers)?;
                self.values.insert(id, value.clone());
                value
            }
        };
        self.builder.spend(self.module.ty(value.ty)?.nodes as usize / 4)?;
        Ok(value)
    }

    pub(super) fn registers(&mut self, id: Id) -> Result<Registers> {
        Ok(self.value(id)?.registers)
    }

    pub(super) fn scalar(&mut self, id: Id) -> Result<Register> {
        match self.registers(id)?[..] {
            [register] => Ok(register),
            _ => Err(malformed!("%{id} is not a scalar")),
        }
    }

    /// The components of a scalar or vector, of which there is at least one, and their type.
    pub(super) fn components(&mut self, id: Id) -> Result<(Registers, Scalar)> {
        let value = self.value(id)?;
        Ok((value.registers, self.module.component(value.ty)?))
    }

    /// A scalar and its width.
    pub(super) fn integer(&mut self, id: Id) -> Result<(Register, u8)> {
        Ok((self.scalar(id)?, self.components(id)?.1.bits))
    }

    /// The value of an operand that has to be known before the kernel runs.
    pub(super) fn known(&mut self, id: Id, what: &str) -> Result<u64> {
        let register = self.scalar(id)?;
        self.builder.known(register).ok_or_else(|| unsupported!("{what} that is not a constant"))
    }

    pub(super) fn zeros(&mut self, ty: Id) -> Result<Registers> {
        Ok(Registers::from_elem(self.builder.constant(0), self.module.scalars(ty)?))
    }

    pub(super) fn undefined(&mut self, ty: Id) -> Result<Registers> {
        let leaves = self.module.leaves(ty)?;
        Ok(leaves.iter().map(|leaf| self.builder.undefined(leaf.scalar.bits)).collect())
    }

    fn flatten(&mut self, id: Id, registers: &mut Registers) -> Result<()> {
        self.builder.spend(1)?;
        let (ty, constant) = self.module.constant(id)?;
        if self.module.scalars(ty)? == 0 {
            return Ok(());
        }
        match constant {
            Constant::Zero => registers.extend(self.zeros(ty)?),
            Constant::Undefined => registers.extend(self.undefined(ty)?),
            Constant::Bits(bits) => registers.push(self.builder.constant(bits)),
            Constant::Address { of, offset } => registers.push(self.address(of, offset)?),
            Constant::Composite(members) => {
                members.iter().try_for_each(|&member| self.flatten(member, registers))?;
            }
        }
        Ok(())
    }

    /// `offset` bytes past a function or a variable outside functions.
    fn address(&mut self, id: Id, offset: u64) -> Result<Register> {
        let symbol = self.linked.resolve(Symbol { module: self.function.symbol.module, id });
        let owner = self.linked.module(symbol.module);
        let variable = match owner.definition(symbol.id)? {
            Definition::Variable(variable) => variable,
            Definition::Function(_) => {
                return Ok(self.builder.constant(address::of_function(symbol.module, symbol.id)));
            }
            _ => return Err(malformed!("%{id} has no address")),
        };
        let start = match variable.initializer.map(|value| owner.constant(value)) {
            None | Some(Ok((_, Constant::Undefined))) => Start::Undefined,
            Some(_) => Start::Zero,
        };
        let (space, start) = match variable.home {
            Home::Data { offset: base } => {
                return Ok(self.builder.preset(Preset::Data {
                    module: symbol.module,
                    offset: base.wrapping_add(offset),
                }));
            }
            Home::Import => {
                return Err(unsupported!(
                    "a use of `{}`, which no module defines",
                    owner.name(symbol.id).unwrap_or_default()
                ));
            }
            Home::BuiltIn(which) => {
                let component_size = owner.component(owner.pointee(variable.pointer)?)?.size();
                (Space::Private, Start::BuiltIn { which: supported(which)?, component_size })
            }
            _ if variable
                .initializer
                .is_some_and(|value| owner.constant_bits(value).ok() != Some(0)) =>
            {
                return Err(unsupported!(
                    "a local or private OpVariable outside functions with an initial value"
                ));
            }
            Home::Local => (Space::Local, start),
            Home::Private => (Space::Private, start),
        };
        let base = match self.variables.get(&symbol) {
            Some(&base) => base,
            None => self.builder.object(space, variable.size, start)?,
        };
        self.variables.insert(symbol, base);
        Ok(self.builder.constant(base.wrapping_add(offset)))
    }
}

fn supported(which: BuiltIn) -> Result<BuiltIn> {
    if geometry::has_built_in(which) {
        Ok(which)
    } else {
        Err(unsupported!("the built-in {which:?}"))
    }
}
