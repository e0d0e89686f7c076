//! The binary form: a header, then instructions that each start with their length and opcode.

use std::ops::Range;

use spirv::Op;

use crate::error::{Result, malformed, unsupported};
use crate::limits;

pub(super) const HEADER_WORDS: usize = 5;

/// The words of a binary, once its header and the lengths of its instructions are known to be sound.
pub(super) fn decode(bytes: &[u8]) -> Result<Vec<u32>> {
    if bytes.len() > limits::MODULE_BYTES {
        return Err(unsupported!("a module of more than {} bytes", limits::MODULE_BYTES));
    }
    let (chunks, rest) = bytes.as_chunks();
    let word = match chunks.first().map(|&first| u32::from_le_bytes(first)) {
        Some(spirv::MAGIC_NUMBER) => u32::from_le_bytes,
        Some(magic) if magic.swap_bytes() == spirv::MAGIC_NUMBER => u32::from_be_bytes,
        _ => {
            return Err(malformed!(
                "it does not start with the magic number {:#010x}",
                spirv::MAGIC_NUMBER
            ));
        }
    };
    if chunks.len() < HEADER_WORDS || !rest.is_empty() {
        return Err(malformed!("it is cut short at {} bytes", bytes.len()));
    }
    let words: Vec<u32> = chunks.iter().map(|&chunk| word(chunk)).collect();
    let [_, major, minor, _] = words[1].to_be_bytes();
    if major != 1 || minor > 6 {
        return Err(unsupported!("version {major}.{minor}"));
    }
    if id_bound(&words) > limits::IDS {
        return Err(unsupported!("a module with more than {} ids", limits::IDS));
    }
    let mut at = HEADER_WORDS;
    while let Some(first) = words.get(at) {
        match (first >> 16) as usize {
            0 => return Err(malformed!("the instruction at word {at} has length 0")),
            length if length > words.len() - at => {
                return Err(malformed!("it is cut short inside the instruction at word {at}"));
            }
            length => at += length,
        }
    }
    Ok(words)
}

pub(super) fn id_bound(words: &[u32]) -> u32 {
    words[3]
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction<'a> {
    /// The index of its first word in the module.
    pub(crate) at: usize,
    pub(crate) opcode: u32,
    pub(crate) operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    pub(super) fn at(words: &'a [u32], at: usize) -> Self {
        let length = (words[at] >> 16) as usize;
        Self { at, opcode: words[at] & 0xffff, operands: &words[at + 1..at + length] }
    }

    pub(crate) fn op(&self) -> Option<Op> {
        Op::from_u32(self.opcode)
    }

    pub(crate) fn name(&self) -> String {
        self.op().map_or_else(|| format!("opcode {}", self.opcode), |op| format!("Op{op:?}"))
    }

    /// The index of the word after it.
    pub(crate) fn end(&self) -> usize {
        self.at + 1 + self.operands.len()
    }

    pub(crate) fn word(&self, index: usize) -> Result<u32> {
        self.operands
            .get(index)
            .copied()
            .ok_or_else(|| malformed!("{} has too few operands", self.name()))
    }

    /// The operands from `index` on, if any.
    pub(crate) fn rest(&self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// The string at `index`, and the index of the operand after it.
    pub(crate) fn string(&self, index: usize) -> Result<(String, usize)> {
        let bytes = self.rest(index).iter().flat_map(|word| word.to_le_bytes());
        let text: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        let next = index + text.len() / 4 + 1;
        if next > self.operands.len() {
            return Err(malformed!("a string in {} has no end", self.name()));
        }
        Ok((String::from_utf8_lossy(&text).into_owned(), next))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Instructions<'a> {
    words: &'a [u32],
    range: Range<usize>,
}

impl<'a> Instructions<'a> {
    pub(super) fn new(words: &'a [u32], range: Range<usize>) -> Self {
        Self { words, range }
    }

    /// The operands of `first`, followed by those of the instructions that continue it.
    pub(super) fn joined(&mut self, first: Instruction<'_>) -> Vec<u32> {
        let mut operands = first.operands.to_vec();
        while let Some(next) = self.clone().next()
            && let Some(
                Op::TypeStructContinuedINTEL
                | Op::ConstantCompositeContinuedINTEL
                | Op::SpecConstantCompositeContinuedINTEL,
            ) = next.op()
        {
            operands.extend(next.operands);
            self.next();
        }
        operands
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Instruction<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.range.is_empty() {
            return None;
        }
        let instruction = Instruction::at(self.words, self.range.start);
        self.range.start = instruction.end();
        Some(instruction)
    }
}
