//! Recursion, which OpenCL forbids and OpenMP allows.
//!
//! A function on a cycle of calls is lowered once for each depth. Depth grows at each call that
//! goes back to the head of a cycle, so no copy is ever entered twice.

use rustc_hash::FxHashMap;
use spirv::Op;

use super::intel::CALL_THROUGH_POINTER;
use super::order::{self, Step};
use crate::error::{Result, unsupported};
use crate::limits;
use crate::linked::{Linked, Symbol};

/// One copy of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Instance {
    pub(super) symbol: Symbol,
    pub(super) depth: usize,
}

pub(super) struct Recursion {
    /// The functions on cycles, numbered so that only a call to the head of one does not go up.
    ranks: FxHashMap<Symbol, usize>,
    deepest: usize,
}

impl Recursion {
    pub(super) fn find(linked: &Linked, kernel: Symbol) -> Result<Self> {
        let graph = CallGraph::new(linked, kernel);
        let steps = order::order(&graph.callees)?;
        let (mut ranks, mut words) = (FxHashMap::default(), 0);
        // Backwards, a cycle opens at its latch and closes at its head.
        let mut open = Vec::new();
        for (rank, &step) in steps.iter().enumerate().rev() {
            match step {
                Step::Latch(head) => open.push(head),
                Step::Block(node) if !open.is_empty() => {
                    open.pop_if(|head| *head == node);
                    ranks.extend(graph.nodes[node].map(|symbol| (symbol, rank)));
                    words += graph.words[node];
                }
                Step::Block(_) => {}
            }
        }
        Ok(Self { ranks, deepest: (limits::RECURSION_WORDS / words.max(1)).min(limits::RECURSION) })
    }

    /// The copy of `symbol` that `caller` calls.
    pub(super) fn callee(&self, caller: Instance, symbol: Symbol) -> Result<Instance> {
        let depth = match (self.ranks.get(&caller.symbol), self.ranks.get(&symbol)) {
            (Some(from), Some(to)) => caller.depth + usize::from(to <= from),
            _ => 0,
        };
        if depth > self.deepest {
            return Err(unsupported!("recursion more than {} calls deep", self.deepest));
        }
        Ok(Instance { symbol, depth })
    }
}

/// Who may call whom. The kernel is first, and `None` stands for any call through a pointer.
#[derive(Default)]
struct CallGraph {
    nodes: Vec<Option<Symbol>>,
    callees: Vec<Vec<usize>>,
    words: Vec<usize>,
}

impl CallGraph {
    fn new(linked: &Linked, kernel: Symbol) -> Self {
        let mut graph = Self { nodes: vec![Some(kernel)], ..Self::default() };
        let mut numbers = FxHashMap::from_iter([(Some(kernel), 0)]);
        while let Some(&node) = graph.nodes.get(graph.callees.len()) {
            let (callees, words) = match node {
                Some(symbol) => calls_in(linked, symbol),
                None => (linked.function_pointers().map(Some).collect(), 0),
            };
            let number = |callee| {
                *numbers.entry(callee).or_insert_with(|| {
                    graph.nodes.push(callee);
                    graph.nodes.len() - 1
                })
            };
            graph.callees.push(callees.into_iter().map(number).collect());
            graph.words.push(words);
        }
        graph
    }
}

/// What a function calls, and its size.
fn calls_in(linked: &Linked, Symbol { module, id }: Symbol) -> (Vec<Option<Symbol>>, usize) {
    let contents = linked.module(module);
    let blocks = contents.function(id).map_or(&[][..], |function| &function.blocks);
    let calls = blocks
        .iter()
        .flat_map(|block| contents.instructions(block.body.clone()))
        .filter_map(|inst| match inst.op()? {
            Op::FunctionCall => {
                let callee = inst.word(2).ok()?;
                let is_indirect = contents.replaceable_name(callee) == Some(CALL_THROUGH_POINTER);
                Some((!is_indirect).then(|| linked.resolve(Symbol { module, id: callee })))
            }
            Op::FunctionPointerCallINTEL => Some(None),
            _ => None,
        });
    (calls.collect(), blocks.iter().map(|block| block.body.len() + 1).sum())
}
