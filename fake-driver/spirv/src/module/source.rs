//! Source positions, from `OpLine` and from the debug instruction sets.

use spirv::{NonsemanticShaderDebuginfo100Op as Debug, Op};

use super::{Contents, Definition, Id, Instruction, InstructionSet};
use crate::{Frame, limits};

/// What is known about the source of the instruction being read. Ids are 0 where nothing is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Position {
    function: Id,
    file: Id,
    line: u32,
    scope: Id,
    inlined_at: Id,
}

impl Position {
    pub(crate) fn in_function(function: Id) -> Self {
        Self { function, ..Self::default() }
    }
}

/// A debug instruction, with the operands after its number.
struct Note<'a> {
    op: Debug,
    set: &'a InstructionSet,
    operands: &'a [u32],
}

impl Note<'_> {
    fn get(&self, index: usize) -> u32 {
        self.operands.get(index).copied().unwrap_or(0)
    }
}

impl Contents {
    /// Whether `inst` only describes the program.
    pub(crate) fn is_remark(&self, inst: Instruction<'_>) -> bool {
        match (inst.op(), inst.operands) {
            (Some(Op::Line | Op::NoLine | Op::ExtInstWithForwardRefsKHR), _) => true,
            (Some(Op::ExtInst), [_, _, set, ..]) => matches!(
                self.definitions.get(set),
                Some(Definition::Set(
                    InstructionSet::Debug
                        | InstructionSet::ShaderDebug { .. }
                        | InstructionSet::NonSemantic
                ))
            ),
            _ => false,
        }
    }

    /// Updates `position` if `inst` is about the source.
    pub(crate) fn track(&self, position: &mut Position, inst: Instruction<'_>) {
        match (inst.op(), inst.operands) {
            (Some(Op::Line), &[file, line, ..]) => (position.file, position.line) = (file, line),
            (Some(Op::NoLine), _) => position.line = 0,
            (Some(Op::ExtInst), _) => match self.as_note(inst) {
                Some(note @ Note { op: Debug::DebugLine, .. }) => {
                    (position.file, position.line) = (note.get(0), self.number(&note, 1));
                }
                Some(note @ Note { op: Debug::DebugScope | Debug::DebugNoScope, .. }) => {
                    (position.scope, position.inlined_at) = (note.get(0), note.get(1));
                }
                Some(Note { op: Debug::DebugNoLine, .. }) => position.line = 0,
                _ => {}
            },
            _ => {}
        }
    }

    /// The frames at `position`, innermost first: more than one where calls were inlined.
    pub(crate) fn frames(&self, position: Position) -> Vec<Frame> {
        let mut frames = vec![self.frame(position.scope, Some(position.file), position.line)];
        let mut call = position.inlined_at;
        while let Some(note @ Note { op: Debug::DebugInlinedAt, .. }) = self.note(call)
            && frames.len() < limits::NESTING as usize
        {
            let scope =
                if *note.set == (InstructionSet::ShaderDebug { columns: true }) { 2 } else { 1 };
            frames.push(self.frame(note.get(scope), None, self.number(&note, 0)));
            call = note.get(scope + 1);
        }
        if let Some(outermost @ Frame { function: None, .. }) = frames.last_mut() {
            outermost.function = self.name(position.function);
        }
        frames
    }

    /// The file defaults to that of the scope.
    fn frame(&self, mut scope: Id, mut file: Option<Id>, line: u32) -> Frame {
        let mut function = None;
        for _ in 0..limits::NESTING {
            let Some(note) = self.note(scope) else { break };
            let (source, parent) = match note.op {
                Debug::DebugLexicalBlock => (note.get(0), note.get(3)),
                Debug::DebugLexicalBlockDiscriminator => (note.get(0), note.get(2)),
                Debug::DebugFunction => {
                    function = self.text(note.get(0));
                    (note.get(2), 0)
                }
                _ => break,
            };
            file.get_or_insert(source);
            scope = parent;
        }
        let file = file.filter(|_| line != 0).and_then(|file| match self.note(file) {
            Some(note @ Note { op: Debug::DebugSource, .. }) => self.text(note.get(0)),
            _ => self.text(file),
        });
        Frame { function, file, line: (line != 0).then_some(line) }
    }

    fn debug_instruction(&self, id: Id) -> Option<Instruction<'_>> {
        match self.definitions.get(&id)? {
            Definition::Debug(at) => Some(self.instruction(*at)),
            _ => None,
        }
    }

    fn text(&self, id: Id) -> Option<String> {
        let inst = self.debug_instruction(id).filter(|inst| inst.op() == Some(Op::String))?;
        Some(inst.string(1).ok()?.0).filter(|text| !text.is_empty())
    }

    fn note(&self, id: Id) -> Option<Note<'_>> {
        self.as_note(self.debug_instruction(id).filter(|inst| inst.op() != Some(Op::String))?)
    }

    fn as_note<'a>(&'a self, inst: Instruction<'a>) -> Option<Note<'a>> {
        let &[_, _, set, op, ref operands @ ..] = inst.operands else { return None };
        match self.definitions.get(&set)? {
            Definition::Set(set @ (InstructionSet::Debug | InstructionSet::ShaderDebug { .. })) => {
                Some(Note { op: Debug::from_u32(op)?, set, operands })
            }
            _ => None,
        }
    }

    fn number(&self, note: &Note<'_>, index: usize) -> u32 {
        match note.set {
            InstructionSet::Debug => note.get(index),
            _ => self.constant_bits(note.get(index)).unwrap_or(0) as u32,
        }
    }
}
