//! Says what is wrong in regalloc2's own terms, and with the client's names. No verdict depends on it.

use crate::machine::Misplaced;
use crate::reader::has_value;
use crate::{Names, Stop};
use regalloc2::{Allocation, Block, Edit, Function, Inst, OperandKind, Output};
use regproof_verify::pair::{Difference, Mismatch, Outcome};
use regproof_verify::{BlockId, Failure, Judge, Reading, Site, Witness};

pub(crate) struct Story<'a, F> {
    pub(crate) function: &'a F,
    pub(crate) output: &'a Output,
    pub(crate) names: &'a dyn Names,
}

impl<F> Clone for Story<'_, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Story<'_, F> {}

impl<F: Function> Story<'_, F> {
    pub(crate) fn place(self, at: Allocation) -> String {
        at.as_reg().and_then(|reg| self.names.register(reg)).unwrap_or_else(|| at.to_string())
    }

    fn inst(self, inst: Inst) -> String {
        let text = self.names.inst(inst).map(|text| format!(" (`{text}`)"));
        format!("inst{}{}", inst.index(), text.unwrap_or_default())
    }

    fn block_of(self, inst: Inst) -> Block {
        let mut blocks = (0..self.function.num_blocks()).map(Block::new);
        let has_it = |&block: &Block| self.function.block_insns(block).iter().any(|it| it == inst);
        blocks.find(has_it).unwrap_or(self.function.entry_block())
    }

    /// The failure of `inst`, or of an edit before it.
    fn failure(self, rule: &'static str, inst: Inst, message: &str) -> Box<Failure> {
        let (block, mut failure) = (
            self.block_of(inst),
            Failure::of_rule(rule, format!("{}: {message}", self.inst(inst))),
        );
        let index = inst.index() - self.function.block_insns(block).first().index();
        failure.site = Some(Site::new(BlockId::new(block.index()), None, index));
        failure
    }

    pub(crate) fn of_operand(self, inst: Inst, index: usize, (rule, why): Misplaced) -> Stop {
        let (operand, at) =
            (self.function.inst_operands(inst)[index], self.output.inst_allocs(inst)[index]);
        Stop::Wrong(self.failure(
            rule,
            inst,
            &format!("`{operand}` is in {}, {why}", self.place(at)),
        ))
    }

    pub(crate) fn of_move(
        self,
        rule: &'static str,
        before: Inst,
        from: Allocation,
        to: Allocation,
        why: String,
    ) -> Stop {
        Stop::Wrong(self.failure(
            rule,
            before,
            &format!("the move from {} to {} {why}", self.place(from), self.place(to)),
        ))
    }

    /// The instruction or the edit with this origin.
    fn step(self, origin: u32) -> String {
        let edit = (origin as usize).checked_sub(self.function.num_insts());
        match edit.map(|index| &self.output.edits[index]) {
            Some(&(point, Edit::Move { from, to })) => {
                let (position, inst) =
                    (format!("{:?}", point.pos()).to_lowercase(), point.inst().index());
                format!(
                    "the move from {} to {} {position} inst{inst}",
                    self.place(from),
                    self.place(to)
                )
            }
            None => self.inst(Inst::new(origin as usize)),
        }
    }

    pub(crate) fn of_difference(self, difference: &Difference) -> Box<Failure> {
        const MOST_STEPS: usize = 4;
        let inst = Inst::new(difference.after as usize);
        let Mismatch::Input { index, expected, found, defined, .. } = &difference.mismatch else {
            return self.failure("value", inst, "the allocated code does something else");
        };
        let operands = self.function.inst_operands(inst).iter().zip(self.output.inst_allocs(inst));
        let input =
            operands.filter(|(it, _)| it.kind() == OperandKind::Use && has_value(**it)).nth(*index);
        let input = input
            .map(|(operand, &at)| format!("%{}@{}", operand.vreg(), self.place(at)))
            .unwrap_or_default();
        let history = &difference.history[1];
        let steps = history.iter().rev().take(MOST_STEPS).map(|&origin| self.step(origin));
        let source = match steps.collect::<Vec<_>>().join(", from ") {
            none if none.is_empty() => "nothing has written that place".to_owned(),
            steps => format!("it has that from {steps}"),
        };
        let mut failure = self.failure(
            "value",
            inst,
            &format!("`{input}` holds {found}, but in the original it is {expected}; {source}"),
        );

        let edges: Vec<usize> = difference.path.iter().map(|&(_, edge)| edge).collect();
        let mut path = vec![self.function.entry_block()];
        edges
            .iter()
            .for_each(|&edge| path.push(self.function.block_succs(path[path.len() - 1])[edge]));
        let path = path.iter().map(|block| BlockId::new(block.index())).collect();
        let witness = Witness::new(
            path,
            edges,
            Reading::Input(*index),
            [expected, found, defined].map(Clone::clone),
        );
        (failure.judge, failure.witness) = (Judge::Interpreter, Some(witness));
        failure
    }

    pub(crate) fn of_doubt(self, outcome: &Outcome) -> String {
        match outcome {
            Outcome::Unknown { origin: Some(origin), reason, .. } => {
                format!("{}: {reason}", self.step(*origin))
            }
            Outcome::Unknown { reason, .. } => reason.clone(),
            other => format!("{other:?}"),
        }
    }
}
