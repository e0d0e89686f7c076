//! One pass over a module, which checks its structure and builds its [`Contents`].

use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Decoration, ExecutionModel, MemoryModel, Op, SourceLanguage};

use super::constants::Specialization;
use super::words::{self, Instructions};
use super::{Contents, Decorations, Definition, EntryPoint, Id, Instruction, InstructionSet};
use crate::error::{Problem, Result, malformed, unsupported};

pub(super) fn read(bytes: &[u8], specialization: Specialization<'_>) -> Result<Contents> {
    let words = words::decode(bytes)?;
    let mut reader = Reader {
        module: Contents::default(),
        stream: Instructions::new(&words, words::HEADER_WORDS..words.len()),
        ids: Ids::new(words::id_bound(&words)),
        entry_points: Vec::new(),
        modes: FxHashMap::default(),
        memory_model_end: None,
        words: &words,
    };
    while let Some(inst) = reader.stream.next() {
        reader.instruction(inst, specialization)?;
    }
    let module = reader.finish()?;
    Ok(Contents { words, ..module })
}

struct Reader<'a> {
    module: Contents,
    words: &'a [u32],
    stream: Instructions<'a>,
    ids: Ids,
    entry_points: Vec<Instruction<'a>>,
    /// The execution modes of each entry point.
    modes: FxHashMap<Id, Vec<Instruction<'a>>>,
    memory_model_end: Option<usize>,
}

impl<'a> Reader<'a> {
    fn instruction(
        &mut self,
        inst: Instruction<'a>,
        specialization: Specialization<'_>,
    ) -> Result<()> {
        let Some(op) = inst.op() else {
            self.module.unknown.get_or_insert_with(|| inst.name());
            return Ok(());
        };
        match op {
            Op::MemoryModel => {
                if inst.word(0)? != AddressingModel::Physical64 as u32
                    || inst.word(1)? != MemoryModel::OpenCL as u32
                {
                    return Err(unsupported!(
                        "a module that is not for the Physical64 OpenCL memory model"
                    ));
                }
                self.memory_model_end = Some(inst.end());
            }
            Op::EntryPoint if inst.word(0)? == ExecutionModel::Kernel as u32 => {
                self.entry_points.push(inst);
            }
            Op::EntryPoint => return Err(unsupported!("an entry point that is not a kernel")),
            Op::ExecutionMode | Op::ExecutionModeId => {
                self.modes.entry(inst.word(0)?).or_default().push(inst);
            }
            Op::ExtInstImport => {
                self.define(
                    inst.word(0)?,
                    Ok(Definition::Set(instruction_set(inst.string(1)?.0))),
                )?;
            }
            Op::Source => {
                let language = SourceLanguage::from_u32(inst.word(0)?);
                self.module.is_cpp |=
                    matches!(language, Some(SourceLanguage::OpenCL_CPP | SourceLanguage::SYCL));
            }
            Op::String => self.define(inst.word(0)?, Ok(Definition::Debug(inst.at)))?,
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {
                self.define(inst.word(1)?, Ok(Definition::Debug(inst.at)))?;
            }
            Op::Name => drop(self.module.names.insert(inst.word(0)?, inst.at)),
            Op::Decorate if inst.word(1)? == Decoration::ReferencedIndirectlyINTEL as u32 => {
                self.module.function_pointers.push(inst.word(0)?);
            }
            Op::Decorate => {
                if let Some(decorations) = Decorations::read(inst)? {
                    self.decorate(inst.word(0)?, decorations)?;
                }
            }
            Op::GroupDecorate => {
                let group = Decorations {
                    linkage: None,
                    host_name: None,
                    ..self.module.decorations(inst.word(0)?).clone()
                };
                inst.rest(1).iter().try_for_each(|&id| self.decorate(id, group.clone()))?;
            }
            Op::Variable => {
                // Naming the variable needs the words, which the module does not own yet.
                let name = self
                    .module
                    .names
                    .get(&inst.word(1)?)
                    .map(|&at| Instruction::at(self.words, at).string(1));
                let variable =
                    self.module.read_variable(inst, name.transpose()?.map(|(name, _)| name));
                self.define(inst.word(1)?, variable.map(Definition::Variable))?;
            }
            Op::Function => {
                let function = self.module.read_function(inst, &mut self.stream, &mut self.ids)?;
                self.define(inst.word(1)?, Ok(Definition::Function(function)))?;
            }
            Op::TypeForwardPointer => {
                let placeholder = Definition::Type(self.module.read_type(op, inst)?);
                self.module.definitions.entry(inst.word(0)?).or_insert(placeholder);
            }
            Op::TypeCooperativeMatrixKHR => {
                let ty = self.module.read_matrix_type(inst);
                self.define_type(op, inst.word(0)?, ty.map(Definition::Type))?;
            }
            _ if op.is_type() => {
                let operands = self.stream.joined(inst);
                let ty = self.module.read_type(op, Instruction { operands: &operands, ..inst });
                self.define_type(op, inst.word(0)?, ty.map(Definition::Type))?;
            }
            _ if op.is_constant() || matches!(op, Op::Undef | Op::ConstantFunctionPointerINTEL) => {
                self.constant(op, inst, specialization)?;
            }
            Op::AsmINTEL => self.define(inst.word(1)?, Err(Problem::Unsupported(inst.name())))?,
            _ if carries_no_meaning(op) => {}
            _ if op.is_control_flow() || matches!(op, Op::FunctionParameter | Op::FunctionEnd) => {
                return Err(malformed!(
                    "{} at word {} is outside any function",
                    inst.name(),
                    inst.at
                ));
            }
            _ => drop(self.module.unknown.get_or_insert_with(|| inst.name())),
        }
        Ok(())
    }

    fn constant(
        &mut self,
        op: Op,
        inst: Instruction<'_>,
        specialization: Specialization<'_>,
    ) -> Result<()> {
        if op == Op::ConstantFunctionPointerINTEL {
            self.module.function_pointers.push(inst.word(2)?);
        }
        let (ty, operands) = (inst.word(0)?, self.stream.joined(inst));
        let value = self.module.read_constant(
            op,
            Instruction { operands: &operands, ..inst },
            specialization,
        );
        self.define(inst.word(1)?, value.map(|value| Definition::Constant { ty, value }))
    }

    fn decorate(&mut self, id: Id, decorations: Decorations) -> Result<()> {
        let known = self.module.decorations.entry(id).or_insert(Decorations::NONE);
        if decorations.linkage.is_some() && known.linkage.is_none() {
            self.ids.require(id)?;
            self.module.linked.push(id);
        }
        known.add(decorations);
        Ok(())
    }

    /// Only a pointer may take the place of a forward declaration, so no layout changes afterwards.
    fn define_type(&mut self, op: Op, id: Id, definition: Result<Definition>) -> Result<()> {
        if op == Op::TypePointer && !self.ids.is_defined(id) {
            self.module.definitions.remove(&id);
        }
        self.define(id, definition)
    }

    /// What is merely unsupported is kept, to fail only the kernels that use it.
    fn define(&mut self, id: Id, definition: Result<Definition>) -> Result<()> {
        self.ids.define(id)?;
        let definition = match definition {
            Ok(definition) => definition,
            Err(Problem::Unsupported(what)) => Definition::Unsupported(what.into()),
            Err(Problem::Malformed(why)) => {
                return Err(malformed!("in the definition of %{id}: {why}"));
            }
        };
        match self.module.definitions.insert(id, definition) {
            None => Ok(()),
            Some(_) => {
                Err(malformed!("%{id} is declared as a pointer and defined as something else"))
            }
        }
    }

    fn finish(mut self) -> Result<Contents> {
        if self.memory_model_end.is_none_or(|end| end == self.words.len()) {
            return Err(malformed!(
                "it has no OpMemoryModel or nothing after it; it may be cut short"
            ));
        }
        // One function may go by many names.
        let mut known: FxHashMap<Id, EntryPoint> = FxHashMap::default();
        for inst in self.entry_points {
            let (function, name) = (inst.word(1)?, inst.string(2)?.0);
            let entry = match known.remove(&function) {
                Some(entry) => EntryPoint { name, ..entry },
                None => self.module.read_entry_point(
                    function,
                    name,
                    &self.modes.remove(&function).unwrap_or_default(),
                )?,
            };
            known.insert(function, entry.clone());
            self.module.entry_points.push(entry);
        }
        match self.ids.first_missing() {
            Some(id) if self.module.unknown.is_none() => {
                Err(malformed!("%{id} is used and never defined; the module may be cut short"))
            }
            _ => Ok(self.module),
        }
    }
}

fn instruction_set(name: String) -> InstructionSet {
    match name.as_str() {
        "OpenCL.std" => InstructionSet::OpenCl,
        "OpenCL.DebugInfo.100" | "SPIRV.debug" | "DebugInfo" => InstructionSet::Debug,
        "NonSemantic.Shader.DebugInfo.100" => InstructionSet::ShaderDebug { columns: false },
        "NonSemantic.Shader.DebugInfo.200" => InstructionSet::ShaderDebug { columns: true },
        _ if name.starts_with("NonSemantic.") => InstructionSet::NonSemantic,
        _ => InstructionSet::Unknown(name),
    }
}

fn carries_no_meaning(op: Op) -> bool {
    op.is_debug()
        || op.is_annotation()
        || matches!(
            op,
            Op::Nop
                | Op::Capability
                | Op::Extension
                | Op::AliasDomainDeclINTEL
                | Op::AliasScopeDeclINTEL
                | Op::AliasScopeListDeclINTEL
                | Op::AsmTargetINTEL
        )
}

/// Which ids are defined and which are used, one bit each.
pub(super) struct Ids {
    bound: Id,
    defined: Vec<u64>,
    used: Vec<u64>,
}

impl Ids {
    fn new(bound: Id) -> Self {
        let length = bound.div_ceil(64) as usize;
        Self { bound, defined: vec![0; length], used: vec![0; length] }
    }

    pub(super) fn define(&mut self, id: Id) -> Result<()> {
        if self.is_defined(id) {
            return Err(malformed!("%{id} is defined twice"));
        }
        let (word, bit) = self.locate(id)?;
        self.defined[word] |= bit;
        Ok(())
    }

    pub(super) fn require(&mut self, id: Id) -> Result<()> {
        let (word, bit) = self.locate(id)?;
        self.used[word] |= bit;
        Ok(())
    }

    fn is_defined(&self, id: Id) -> bool {
        self.locate(id).is_ok_and(|(word, bit)| self.defined[word] & bit != 0)
    }

    fn locate(&self, id: Id) -> Result<(usize, u64)> {
        if id == 0 || id >= self.bound {
            return Err(malformed!("%{id} is outside the module's {} ids", self.bound));
        }
        Ok((id as usize / 64, 1 << (id % 64)))
    }

    fn first_missing(&self) -> Option<Id> {
        let missing = self.used.iter().zip(&self.defined).map(|(used, defined)| used & !defined);
        (0..)
            .zip(missing)
            .find(|&(_, bits)| bits != 0)
            .map(|(word, bits): (Id, u64)| word * 64 + bits.trailing_zeros())
    }
}
