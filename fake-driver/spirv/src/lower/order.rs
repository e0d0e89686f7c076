//! Orders the blocks of a function so that work-items that part meet again as early as they can.
//!
//! The strongly connected components of the graph come in topological order. Each is a loop: its
//! head, then the rest of it ordered in the same way, then a latch that every jump back to the
//! head goes through. That needs no merge instructions and also holds for irreducible graphs.

use crate::error::{Result, unsupported};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Block(usize),
    /// The end of the loop with this head.
    Latch(usize),
}

/// Orders the blocks that block 0 reaches. A block comes after all that dominate it.
pub(super) fn order(successors: &[Vec<usize>]) -> Result<Vec<Step>> {
    let blocks = reverse_postorder(successors);
    let mut predecessors = vec![Vec::new(); successors.len()];
    for &block in &blocks {
        successors[block].iter().for_each(|&next| predecessors[next].push(block));
    }
    let mut sorter = Sorter {
        predecessors,
        free: vec![false; successors.len()],
        rank: vec![0; successors.len()],
        steps: Vec::new(),
    };
    blocks.iter().enumerate().for_each(|(rank, &block)| sorter.rank[block] = rank);
    sorter.sort(&blocks, 0)?;
    Ok(sorter.steps)
}

fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut seen = vec![false; successors.len()];
    let mut finished = Vec::new();
    let mut path = vec![(0, successors[0].iter().rev())];
    seen[0] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&&next| !seen[next]) {
            Some(&next) => {
                seen[next] = true;
                path.push((next, successors[next].iter().rev()));
            }
            None => {
                finished.push(*block);
                path.pop();
            }
        }
    }
    finished.reverse();
    finished
}

struct Sorter {
    predecessors: Vec<Vec<usize>>,
    /// The blocks of the current region that are in no component yet.
    free: Vec<bool>,
    /// The place of each block in reverse postorder.
    rank: Vec<usize>,
    steps: Vec<Step>,
}

impl Sorter {
    /// `region` is in reverse postorder, so this is the second half of Kosaraju's algorithm.
    fn sort(&mut self, region: &[usize], depth: u32) -> Result<()> {
        if depth > limits::NESTING {
            return Err(unsupported!("loops nested more than {} deep", limits::NESTING));
        }
        region.iter().for_each(|&block| self.free[block] = true);
        for &head in region {
            if !std::mem::take(&mut self.free[head]) {
                continue;
            }
            let mut rest = self.claim_reaching(head);
            self.steps.push(Step::Block(head));
            if !rest.is_empty() || self.predecessors[head].contains(&head) {
                rest.sort_unstable_by_key(|&block| self.rank[block]);
                self.sort(&rest, depth + 1)?;
                self.steps.push(Step::Latch(head));
            }
        }
        Ok(())
    }

    /// Takes the free blocks from which `head` can be reached.
    fn claim_reaching(&mut self, head: usize) -> Vec<usize> {
        let (mut claimed, mut open) = (Vec::new(), vec![head]);
        while let Some(block) = open.pop() {
            for &before in &self.predecessors[block] {
                if std::mem::take(&mut self.free[before]) {
                    claimed.push(before);
                    open.push(before);
                }
            }
        }
        claimed
    }
}

#[cfg(test)]
mod tests {
    use super::Step::{Block, Latch};
    use super::*;

    #[test]
    fn the_way_out_of_a_loop_comes_after_its_whole_body() {
        let graph = [vec![1], vec![2, 3], vec![], vec![1]];
        assert_eq!(order(&graph).unwrap(), [Block(0), Block(1), Block(3), Latch(1), Block(2)]);
    }

    #[test]
    fn a_loop_with_two_ways_in_has_one_head() {
        let graph = [vec![1, 2], vec![2, 3], vec![1], vec![]];
        assert_eq!(order(&graph).unwrap(), [Block(0), Block(2), Block(1), Latch(2), Block(3)]);
    }

    #[test]
    fn in_any_graph_an_edge_goes_forward_or_to_the_head_of_an_open_loop() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let count = random.usize(1..14);
            let graph: Vec<Vec<usize>> = (0..count)
                .map(|_| (0..random.usize(0..4)).map(|_| random.usize(..count)).collect())
                .collect();
            let steps = order(&graph).unwrap();
            let place = |step| steps.iter().position(|&other| other == step);
            for (from, at) in (0..count).filter_map(|block| Some((block, place(Block(block))?))) {
                for &to in &graph[from] {
                    assert!(
                        place(Block(to)).max(place(Latch(to))) > Some(at),
                        "{graph:?} as {steps:?}"
                    );
                }
            }
        }
    }
}
