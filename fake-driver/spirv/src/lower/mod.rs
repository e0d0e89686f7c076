//! Turns a kernel, and every function that it may call, into [`Code`].
//!
//! Each job is an `impl` of [`Translator`] in a file of its own. An instruction that cannot be
//! lowered becomes a trap, so it fails only the launches that reach it.

mod allocate;
mod arithmetic;
mod atomics;
mod barriers;
mod builder;
mod calls;
mod composites;
mod control;
mod dialect;
mod groups;
mod images;
mod imports;
mod intel;
mod matrices;
mod memory;
mod opencl;
mod order;
mod promote;
mod recursion;
mod shuffles;
mod speculation;
mod values;
mod votes;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::Op;

use self::builder::Builder;
use self::calls::Signature;
pub(crate) use self::imports::provides;
use self::promote::Promoted;
use self::recursion::{Instance, Recursion};
use crate::code::{Code, Register, Site};
use crate::error::{Problem, Result, malformed};
use crate::linked::{Linked, Symbol};
use crate::module::{Contents, Definition, EntryPoint, Id, Instruction, InstructionSet, Position};

/// The scalars of a value.
type Registers = SmallVec<[Register; 4]>;

#[derive(Clone, Debug)]
struct Value {
    ty: Id,
    registers: Registers,
}

pub(crate) fn kernel(linked: &Linked, module: usize, entry: &EntryPoint) -> Result<Code> {
    let symbol = Symbol { module, id: entry.function };
    let kernel = Instance { symbol, depth: 0 };
    let mut translator = Translator {
        linked,
        builder: Builder::default(),
        recursion: Recursion::find(linked, symbol)?,
        sub_group_size: entry.sub_group_size,
        signatures: FxHashMap::default(),
        pending: Vec::new(),
        variables: FxHashMap::default(),
        function: kernel,
        module: linked.module(module),
        values: FxHashMap::default(),
        casts: FxHashSet::default(),
        combines_teams: false,
        promoted: Promoted::default(),
        position: Position::default(),
    };
    let bindings = translator.bind_parameters(&entry.parameters)?;
    while let Some(function) = translator.pending.pop() {
        translator.function = function;
        translator.module = linked.module(function.symbol.module);
        translator.values = FxHashMap::default();
        translator.casts = FxHashSet::default();
        translator.combines_teams = false;
        translator.lower_function(function == kernel)?;
    }
    let dialect = dialect::of(linked, module, entry, translator.variables.keys().copied());
    let mut code = Code { bindings, dialect, ..translator.builder.finish() };
    speculation::find(&mut code, linked);
    allocate::registers(&mut code);
    allocate::objects(&mut code);
    code.find_atomics();
    Ok(code)
}

struct Translator<'a> {
    linked: &'a Linked,
    builder: Builder,
    recursion: Recursion,
    /// The size of a sub-group, if the kernel demands one.
    sub_group_size: Option<u32>,
    /// Every function that has been called so far.
    signatures: FxHashMap<Instance, Signature>,
    /// Those of them that are still to be lowered.
    pending: Vec<Instance>,
    /// The addresses of the local, private and built-in variables outside functions.
    variables: FxHashMap<Symbol, u64>,

    /// The function being lowered, its module, its values so far and the place in its source.
    function: Instance,
    module: &'a Contents,
    values: FxHashMap<Id, Value>,
    /// Those of its values that are the result of an `OpBitcast`.
    casts: FxHashSet<Id>,
    /// Whether it has got to the compiler's own code that ends an OpenMP reduction over teams.
    combines_teams: bool,
    promoted: Promoted,
    position: Position,
}

/// What became of an instruction that was offered to one of the translator's jobs.
enum Lowered {
    Value(Registers),
    Effect,
    NotMine,
}

impl From<Register> for Lowered {
    fn from(register: Register) -> Self {
        Self::Value(smallvec::smallvec![register])
    }
}

impl Translator<'_> {
    /// Lowers anything in a block but its phis and its terminator.
    fn instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        self.builder.spend(1)?;
        if self.module.is_remark(inst) {
            self.module.track(&mut self.position, inst);
            return Ok(());
        }
        let Some(op) = inst.op() else { return self.matrix_draft(inst) };
        let jobs = [
            Self::hint,
            Self::promoted,
            Self::memory,
            Self::matrix,
            Self::composite,
            Self::call,
            Self::extended,
            Self::atomic,
            Self::synchronize,
            Self::group,
            Self::vote,
            Self::exchange,
            Self::arithmetic,
            Self::image,
        ];
        for job in jobs {
            match job(self, op, inst)? {
                Lowered::Value(registers) => {
                    return self.define(inst.word(0)?, inst.word(1)?, registers);
                }
                Lowered::Effect => return Ok(()),
                Lowered::NotMine => {}
            }
        }
        Err(Problem::Unsupported(inst.name()))
    }

    /// Instructions that change nothing here.
    fn hint(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        Ok(match op {
            Op::ExpectKHR | Op::ArithmeticFenceEXT => {
                Lowered::Value(self.registers(inst.word(2)?)?)
            }
            Op::Nop
            | Op::Phi
            | Op::LoopMerge
            | Op::SelectionMerge
            | Op::LoopControlINTEL
            | Op::LifetimeStop
            | Op::AssumeTrueKHR
            | Op::ControlBarrierArriveINTEL
            | Op::SubgroupBlockPrefetchINTEL
            | Op::RestoreMemoryINTEL => Lowered::Effect,
            _ => Lowered::NotMine,
        })
    }

    fn extended(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        if op != Op::ExtInst {
            return Ok(Lowered::NotMine);
        }
        let (set, number) = (inst.word(2)?, inst.word(3)?);
        match self.module.definition(set)? {
            Definition::Set(InstructionSet::OpenCl) => {
                self.opencl(inst.word(0)?, number, inst.rest(4))
            }
            Definition::Set(InstructionSet::Unknown(name)) => {
                Err(Problem::Unsupported(format!("instruction {number} of {name}")))
            }

            _ => Err(malformed!("%{set} is not an instruction set")),
        }
    }

    fn site(&mut self) -> Site {
        self.builder.site(self.function.symbol.module, self.position)
    }
}
