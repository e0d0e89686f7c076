//! Parameters, calls and returns.

use spirv::Op;

use super::recursion::Instance;
use super::{Lowered, Registers, Translator, Value, dialect, imports};
use crate::code::{Binding, Exit, Inst, Start, Target};
use crate::error::Result;
use crate::linked::Symbol;
use crate::module::{Function, Id, Instruction, Kind};
use crate::{Parameter, Space, address};

/// How to call a function.
#[derive(Clone)]
pub(super) struct Signature {
    entry: Target,
    /// The scalars of all its parameters, in order.
    parameters: Registers,
    results: Registers,
}

impl Translator<'_> {
    /// Starts on the kernel, and says where a launch puts its arguments.
    pub(super) fn bind_parameters(&mut self, kinds: &[Parameter]) -> Result<Vec<Binding>> {
        let (mut parameters, mut bindings) = (Registers::new(), Vec::new());
        for (&(ty, _), &kind) in
            self.module.function(self.function.symbol.id)?.parameters.iter().zip(kinds)
        {
            let leaves = self.module.leaves(ty)?;
            self.builder.spend(leaves.len())?;
            let mut registers: Registers = leaves.iter().map(|_| self.builder.register()).collect();
            bindings.push(match kind {
                Parameter::Local => Binding::Local(registers[0]),
                Parameter::Value { .. } if let Ok(pointee) = self.module.pointee(ty) => {
                    let copy = self.builder.object(
                        Space::Private,
                        self.module.ty(pointee)?.size,
                        Start::Argument(bindings.len()),
                    )?;
                    registers[0] = self.builder.constant(copy);
                    Binding::Private
                }
                _ => Binding::Registers(registers.iter().copied().zip(leaves).collect()),
            });
            parameters.extend(registers);
        }
        let signature =
            Signature { entry: self.builder.label(), parameters, results: Registers::new() };
        self.signatures.insert(self.function, signature);
        self.pending.push(self.function);
        Ok(bindings)
    }

    fn signature(&mut self, instance: Instance) -> Result<Signature> {
        if let Some(signature) = self.signatures.get(&instance) {
            return Ok(signature.clone());
        }
        let module = self.linked.module(instance.symbol.module);
        let function = module.function(instance.symbol.id)?;
        let mut parameters = Registers::new();
        for &(ty, _) in &function.parameters {
            parameters.extend(self.builder.variable(module, ty)?);
        }
        let results = self.builder.variable(module, function.result)?;
        let signature = Signature { entry: self.builder.label(), parameters, results };
        self.signatures.insert(instance, signature.clone());
        self.pending.push(instance);
        Ok(signature)
    }

    /// Defines the parameters. A launch has already copied those that a kernel takes by value.
    pub(super) fn enter(&mut self, function: &Function, is_kernel: bool) -> Result<()> {
        let signature = self.signature(self.function)?;
        self.builder.place(signature.entry);
        let mut passed = signature.parameters.into_iter();
        for &(ty, id) in &function.parameters {
            let mut registers: Registers = passed.by_ref().take(self.module.scalars(ty)?).collect();
            if self.module.decorations(id).by_value && !is_kernel {
                let size = self.module.ty(self.module.pointee(ty)?)?.size;
                let copy = self.private_variable(size)?;
                let size = self.builder.constant(size);
                self.copy(copy, registers[0], size, [1; 2]);
                registers[0] = copy;
            }
            self.define(ty, id, registers)?;
        }
        Ok(())
    }

    pub(super) fn return_value(&mut self, id: Id) -> Result<()> {
        let (signature, value) = (self.signature(self.function)?, self.registers(id)?);
        self.builder.assign(&signature.results, &value)?;
        self.builder.end(Exit::Return);
        Ok(())
    }

    pub(super) fn call(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        if !matches!(op, Op::FunctionCall | Op::FunctionPointerCallINTEL) {
            return Ok(Lowered::NotMine);
        }
        let (ty, callee) = (inst.word(0)?, inst.word(2)?);
        let mut arguments = Registers::new();
        for &id in inst.rest(3) {
            arguments.extend(self.registers(id)?);
        }
        let results = self.builder.variable(self.module, ty)?;
        if op == Op::FunctionPointerCallINTEL {
            self.call_through(callee, &arguments, &results)?;
            return Ok(Lowered::Value(results));
        }
        let symbol =
            self.linked.resolve(Symbol { module: self.function.symbol.module, id: callee });
        let owner = self.linked.module(symbol.module);
        let name = owner.name(symbol.id).unwrap_or_default();
        self.combines_teams |= name == dialect::TEAM_REDUCTION;
        if self.module.is_cpp && is_the_programs_own(&name) {
            self.pass(inst.rest(3), symbol)?;
        }
        match &owner.function(symbol.id)?.blocks[..] {
            blocks if blocks.is_empty() || name == imports::ASSERTION_FAILED => {
                return self.import(&name, ty, inst.rest(3));
            }
            [only]
                if only.body.is_empty()
                    && owner.instruction(only.body.end).op() == Some(Op::Return) => {}
            _ => self.call_directly(symbol, &arguments, &results)?,
        }
        Ok(Lowered::Value(results))
    }

    /// C++ lets no number be passed that is undefined, unless it is an unsigned byte.
    fn pass(&mut self, arguments: &[Id], callee: Symbol) -> Result<()> {
        let owner = self.linked.module(callee.module);
        for (&id, &(_, parameter)) in arguments.iter().zip(&owner.function(callee.id)?.parameters) {
            let Value { ty, registers } = self.value(id)?;
            if let (&Kind::Scalar(scalar), &[value]) = (&self.module.ty(ty)?.kind, &registers[..])
                && (scalar.bits > 8 || owner.decorations(parameter).signed)
            {
                let site = self.site();
                self.builder.emit(Inst::Pass { value, bits: scalar.bits, site });
            }
        }
        Ok(())
    }

    fn call_directly(
        &mut self,
        symbol: Symbol,
        arguments: &Registers,
        results: &Registers,
    ) -> Result<()> {
        let signature = self.signature(self.recursion.callee(self.function, symbol)?)?;
        self.builder.assign(&signature.parameters, arguments)?;
        let site = self.site();
        self.builder.end(Exit::Call { function: signature.entry, site });
        self.builder.assign(results, &signature.results)
    }

    /// A switch over the functions whose address is taken and that fit the call.
    pub(super) fn call_through(
        &mut self,
        pointer: Id,
        arguments: &Registers,
        results: &Registers,
    ) -> Result<()> {
        let selector = self.scalar(pointer)?;
        let mut callees = std::collections::BTreeMap::new();
        for symbol in self.linked.function_pointers() {
            self.builder.spend(1)?;
            if self.shape_of(symbol).ok().flatten() == Some((arguments.len(), results.len())) {
                callees.insert(
                    address::of_function(symbol.module, symbol.id),
                    (symbol, self.builder.label()),
                );
            }
        }
        let (default, after) = (self.builder.label(), self.builder.label());
        let cases = callees.iter().map(|(&address, &(_, label))| (address, label)).collect();
        let site = self.site();
        self.builder.end(Exit::Switch { selector, cases, default, site });
        for (symbol, label) in callees.into_values() {
            self.builder.place(label);
            match self.call_directly(symbol, arguments, results) {
                Ok(()) => self.builder.end(Exit::Jump(after)),
                Err(problem) => self.trap(problem)?,
            }
        }
        self.builder.place(default);
        self.abort("called through a pointer that names no function of this type");
        self.builder.place(after);
        Ok(())
    }

    /// How many scalars a function takes and gives, if it has a body.
    fn shape_of(&self, symbol: Symbol) -> Result<Option<(usize, usize)>> {
        let module = self.linked.module(symbol.module);
        let function = module.function(symbol.id)?;
        let taken =
            function.parameters.iter().map(|&(ty, _)| module.scalars(ty)).sum::<Result<usize>>()?;
        Ok((!function.blocks.is_empty()).then_some((taken, module.scalars(function.result)?)))
    }
}

/// Whether a mangled name is outside SYCL and the standard library, and is not reserved. Some of
/// their functions are meant to get undefined values, as a broadcast does from all but one work-item.
fn is_the_programs_own(name: &str) -> bool {
    let Some(name) = name.strip_prefix("_Z") else { return false };
    let name = name.trim_start_matches(['N', 'K', 'L', 'Z']);
    let identifier = name.trim_start_matches(|it: char| it.is_ascii_digit());
    !(name.starts_with("St") || name.starts_with("4sycl") || identifier.starts_with("__"))
}
