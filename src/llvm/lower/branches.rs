//! A conditional branch that the target can analyse. A condition and its opposite get one form.

use super::Lowering;
use super::flow::Graph;
use super::operands::Writes;
use super::operation::Key;
use crate::llvm::facts::{Access, Block, BlockNumber, Branch, Flags, Inst, Literal, Traits};
use crate::llvm::passes::Liberties;
use crate::llvm::targets::{View, aarch64};
use regproof_verify::pair::{Place, Side};
use smallvec::SmallVec;

impl<'a> Lowering<'a> {
    /// The branch of the current block, with where it goes if it is taken and if it is not.
    pub(super) fn analysed_branch(
        &self,
        next: Option<BlockNumber>,
    ) -> Option<(&'a Branch, [BlockNumber; 2])> {
        let branch = self.block.branch.as_ref()?;
        let ways = [branch.taken, branch.otherwise.or(next)?];
        let is_analysed = |(block, _): (&Block, _)| block.branch.is_some();
        let first = self.branches().next().filter(|it| !self.branches_on_mask(it))?;
        let is_shared = self.task.twins.of(self.side, first).is_none_or(is_analysed);
        (is_shared && ways.iter().all(|to| self.block.successors.contains(to)))
            .then_some((branch, ways))
    }

    pub(super) fn branches(&self) -> impl Iterator<Item = &'a Inst> + Clone + use<'a> {
        self.function
            .insts_of(self.block)
            .filter(|it| it.traits.contains(Traits::BRANCH | Traits::TERMINATOR))
    }

    pub(super) fn conditional_branch(
        &mut self,
        graph: &mut Graph<'a>,
        branch: &Branch,
        mut ways: [BlockNumber; 2],
    ) {
        let Some(first) = self.branches().next() else { return };
        // A branch that stands for several merged ones would mislead the search by its origin.
        let is_merged = self.may(Liberties::RESHAPES) && self.side == Side::After;
        self.pair
            .origin(if is_merged { self.task.twins.alias(first.origin) } else { first.origin }.0);
        // Any other pass keeps the branch, and may make its input the zero register.
        if self.may(Liberties::LEARNS)
            && let Some(is_taken) = aarch64::decided_branch(self.machine, first)
        {
            let label = self.edge(graph, ways[usize::from(!is_taken)], Vec::new());
            return self.pair.goto(label);
        }
        let mut known = match self.may(Liberties::LEARNS) {
            true => self.known_on_edges(first),
            false => Default::default(),
        };
        let mut condition: &[Literal] = &branch.condition;
        let zero_test = self.zero_test(first);
        let is_reversed = match zero_test {
            Some((_, on_zero)) => {
                condition = &[];
                !on_zero
            }
            None if !branch.opposite.is_empty() && branch.opposite < branch.condition => {
                condition = &branch.opposite;
                true
            }
            None => false,
        };
        if is_reversed {
            ways.reverse();
            known.reverse();
        }
        // x86 tests for "unordered or not equal" with two branches on the same flags.
        let view = View::of(first);
        let counts = |it: &&Access| it.is(Flags::DESCRIBED);
        let reads: SmallVec<[&Access; 2]> = match zero_test {
            Some((tested, _)) => [tested][..].into(),
            None => {
                view.accesses().map(|it| it.1).filter(counts).filter(|it| it.is_use()).collect()
            }
        };
        let mut inputs: SmallVec<[Place; 2]> = SmallVec::new();
        let is_reserved =
            |it: &Access| it.physical().is_some_and(|reg| self.places.register(reg).is_reserved);
        let is_result = |it: &&Access| {
            it.is_def()
                && !(it.is(Flags::IMPLICIT)
                    && is_reserved(it)
                    && !reads.iter().any(|read| read.storage == it.storage))
        };
        let written: SmallVec<[&Access; 1]> =
            view.accesses().map(|it| it.1).filter(counts).filter(is_result).collect();
        for (index, read) in reads.into_iter().enumerate() {
            let spans = self.input(&view, read, self.operand_width(read));
            let spans = if written.is_empty() { spans } else { self.saved(&spans) };
            inputs.push(self.place(&spans));
            self.watch(first, read.storage, index);
        }
        // A branch may count down, as PowerPC's `bdnz` does.
        for result in written {
            let mut writes = Writes::default();
            let spans = self.write(&view, result, self.operand_width(result), &mut writes);
            let (counted, result) = (
                self.operation_of(Key::condition(condition, 1), "count", false),
                self.place(&spans),
            );
            self.pair.apply(counted, &[result], &inputs);
            self.finish(writes);
        }
        let operation = self.operation_of(Key::condition(condition, 0), "branch", false);
        let [taken, otherwise] = known;
        let labels = [self.edge(graph, ways[0], taken), self.edge(graph, ways[1], otherwise)];
        self.pair.branch(operation, &inputs, &labels);
    }
}
