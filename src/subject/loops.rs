//! How deep in loops each block and edge is, for weighting spill code.
//!
//! The allocators have loop analyses of their own; this one is apart so that it favours none. It is
//! Havlak's: a loop is a header with the descendants, in a depth-first search, that lead back to it.

use regproof_verify::{BlockId, Function};

/// The loops of a function. Blocks are numbered in preorder, and a loop is named by its header.
pub(crate) struct Loops {
    /// By block.
    preorder: Vec<usize>,
    /// The innermost loop around each block, other than the one that it heads.
    outer: Vec<Option<usize>>,
    is_header: Vec<bool>,
    depth: Vec<u32>,
}

impl Loops {
    /// `function` must be valid, so that every block is reached.
    pub(crate) fn of(function: &Function) -> Self {
        let edges = function
            .blocks
            .iter()
            .map(|block| block.edges.iter().map(|edge| edge.to.index()).collect());
        Self::of_graph(&edges.collect::<Vec<_>>())
    }

    /// From the successors of each block. The first is the entry, and every block is reached.
    pub(crate) fn of_graph(successors: &[Vec<usize>]) -> Self {
        let (preorder, end) = search(successors);
        let count = end.len();
        let mut sources = vec![Vec::new(); count];
        for (targets, &from) in successors.iter().zip(&preorder) {
            targets.iter().for_each(|&to| sources[preorder[to]].push(from));
        }
        let (mut outer, mut is_header) = (vec![None; count], vec![false; count]);
        let mut merged: Vec<usize> = (0..count).collect();
        for header in (0..count).rev() {
            let below = |block: &usize| (header..end[header]).contains(block);
            let mut pending: Vec<usize> = sources[header].extract_if(.., |b| below(b)).collect();
            is_header[header] = !pending.is_empty();
            while let Some(block) = pending.pop() {
                let block = representative(&mut merged, block);
                if !below(&block) {
                    // A second way in: to the loops further out, it leads to this one's header.
                    sources[header].push(block);
                } else if block != header {
                    (merged[block], outer[block]) = (header, Some(header));
                    pending.append(&mut sources[block]);
                }
            }
        }
        let mut depth = vec![0; count];
        for block in 0..count {
            depth[block] = outer[block].map_or(0, |h| depth[h]) + u32::from(is_header[block]);
        }
        Self { preorder, outer, is_header, depth }
    }

    pub(crate) fn block_depth(&self, block: BlockId) -> u32 {
        self.depth[self.preorder[block.index()]]
    }

    /// The number of loops that hold both ends of an edge.
    pub(crate) fn edge_depth(&self, from: BlockId, to: BlockId) -> u32 {
        let innermost = |block: BlockId| {
            let block = self.preorder[block.index()];
            if self.is_header[block] { Some(block) } else { self.outer[block] }
        };
        let (mut a, mut b) = (innermost(from), innermost(to));
        while let (Some(x), Some(y)) = (a, b) {
            if x == y {
                return self.depth[x];
            }
            // An outer loop's header comes first in preorder.
            (a, b) = (Some(x.min(y)), self.outer[x.max(y)]);
        }
        0
    }
}

/// Each block's number in preorder, and for each number the one after its last descendant's.
fn search(successors: &[Vec<usize>]) -> (Vec<usize>, Vec<usize>) {
    const UNSEEN: usize = usize::MAX;
    let mut preorder = vec![UNSEEN; successors.len()];
    let mut end = vec![0; successors.len()];
    let mut stack = vec![(0, successors[0].iter())];
    preorder[0] = 0;
    let mut seen = 1;
    while let Some((block, edges)) = stack.last_mut() {
        if let Some(&to) = edges.find(|&&to| preorder[to] == UNSEEN) {
            preorder[to] = seen;
            seen += 1;
            stack.push((to, successors[to].iter()));
        } else {
            end[preorder[*block]] = seen;
            stack.pop();
        }
    }
    (preorder, end)
}

/// The header of the outermost loop found so far that holds `block`, or else `block`.
fn representative(merged: &mut [usize], mut block: usize) -> usize {
    while merged[block] != block {
        merged[block] = merged[merged[block]];
        block = merged[block];
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loops(successors: &[&str]) -> Loops {
        let blocks = successors.iter().enumerate().map(|(index, to)| match *to {
            "" => format!("b{index}:\n ret\n"),
            to => format!("b{index}:\n go -> {to}\n"),
        });
        let text = format!("target x86_64\nfn f() {{\n{}}}\n", blocks.collect::<String>());
        Loops::of(&regproof_verify::parse(&text).unwrap().functions[0])
    }

    fn depths(loops: &Loops) -> Vec<u32> {
        (0..loops.depth.len()).map(|block| loops.block_depth(BlockId::new(block))).collect()
    }

    #[test]
    fn an_edge_between_two_inner_loops_is_in_the_outer_one_alone() {
        let loops = loops(&["b1", "b2", "b2, b3", "b3, b4", "b1, b5", ""]);
        assert_eq!(depths(&loops), [0, 1, 2, 2, 1, 0]);
        let edge = |from, to| loops.edge_depth(BlockId::new(from), BlockId::new(to));
        assert_eq!([edge(0, 1), edge(2, 2), edge(2, 3), edge(4, 1), edge(4, 5)], [0, 2, 1, 1, 0]);
    }

    #[test]
    fn the_second_way_into_an_irreducible_loop_is_in_the_loop_around_it() {
        let loops = loops(&["b1, b3", "b2", "b1, b4", "b2", "b0, b5", ""]);
        assert_eq!(depths(&loops), [1, 2, 2, 1, 1, 0]);
    }
}
