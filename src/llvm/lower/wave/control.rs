//! The instructions that save, narrow and restore the execution mask, and those that branch on it.
//!
//! A pseudo of structured control flow means what `si-lower-control-flow` should make of it. So
//! `SI_END_CF` and the first half of `SI_ELSE` take effect at the start of their block.

use super::super::Lowering;
use super::super::flow::Graph;
use super::super::operands::Writes;
use crate::llvm::facts::{Access, Flags, Inst, Literal};
use crate::llvm::targets::amdgpu::{self, Bitwise, Row};
use crate::llvm::targets::{self, View};
use regproof_verify::Known;
use regproof_verify::pair::Place;

impl<'a> Lowering<'a> {
    /// Where `inst` is kept, both programs go on with one term for the result.
    fn compute(&mut self, inst: &Inst, known: Known, result: Place, inputs: &[Place]) {
        match self.shares_masks(inst) {
            true => self.pair.event(self.pair.known(known), &[result], inputs),
            false => self.pair.apply(self.pair.known(known), &[result], inputs),
        }
    }

    fn combine(
        &mut self,
        inst: &Inst,
        how: Bitwise,
        result: Place,
        [first, mut second]: [Place; 2],
    ) {
        if how.inverts {
            let complement = self.scratch(self.pair.width(second));
            self.compute(inst, Known::Not, complement, &[second]);
            second = complement;
        }
        self.compute(inst, how.known, result, &[first, second]);
    }

    /// None, with nothing added, unless `inst` computes a mask.
    pub(super) fn control(&mut self, inst: &'a Inst, exec: Place) -> Option<()> {
        let Some(row) = amdgpu::row_of(inst) else { return self.reload_mask(inst, exec) };
        let mut operand = |at| self.mask_operand(inst, at);
        let tested = match row {
            Row::Bitwise(Bitwise { known: Known::Not, .. }) => {
                let (result, input) = (operand(0)?, operand(1)?);
                self.compute(inst, Known::Not, result, &[input]);
                Some(result)
            }
            Row::Bitwise(how) => {
                let (result, inputs) = (operand(0)?, [operand(1)?, operand(2)?]);
                self.combine(inst, how, result, inputs);
                Some(result)
            }
            Row::SaveExec(how) => {
                let (saved, input) = (operand(0)?, operand(1)?);
                let old = self.scratch_copy(exec);
                match self.fills_mask(inst) {
                    Some(true) => self.pair.copy(&[exec], &[input]),
                    _ if how.inverts => self.combine(inst, how, exec, [input, old]),
                    _ => self.combine(inst, how, exec, [old, input]),
                }
                self.pair.copy(&[saved], &[old]);
                Some(exec)
            }
            Row::If => {
                let (others, condition) = (operand(0)?, operand(1)?);
                let old = self.scratch_copy(exec);
                self.compute(inst, Known::And, exec, &[old, condition]);
                self.compute(inst, Known::Xor, others, &[exec, old]);
                None
            }
            Row::Else => {
                let (done, entered) = (operand(0)?, self.wave.entered?);
                self.compute(inst, Known::And, done, &[exec, entered]);
                self.compute(inst, Known::Xor, exec, &[exec, done]);
                None
            }
            Row::IfBreak => {
                let (left, condition, earlier) = (operand(0)?, operand(1)?, operand(2)?);
                let leaving = self.scratch(self.pair.width(exec));
                self.compute(inst, Known::And, leaving, &[exec, condition]);
                self.compute(inst, Known::Or, left, &[leaving, earlier]);
                None
            }
            Row::Loop => {
                let left = operand(0)?;
                self.combine(
                    inst,
                    Bitwise { known: Known::And, inverts: true },
                    exec,
                    [exec, left],
                );
                None
            }
            Row::EndControlFlow => {
                let saved = operand(0)?;
                if !self.restores_at_start(self.position, inst) {
                    self.compute(inst, Known::Or, exec, &[exec, saved]);
                }
                None
            }
            Row::BranchOnExec(_) => None,
            _ => return None,
        };
        self.other_results(inst, tested);
        Some(())
    }

    /// A move to the mask, where scalars are spilled to lanes. What comes from a row that is partly
    /// undefined counts as that too, until both programs go on with one term for it.
    fn reload_mask(&mut self, inst: &'a Inst, exec: Place) -> Option<()> {
        let is_move = matches!(inst.opcode.row, targets::Row::Move(..) | targets::Row::Copy);
        let is_plain = inst.accesses().count() == 2 && inst.access(1).is_some();
        let moves_mask = is_move && is_plain && amdgpu::writes_exec(self.machine, inst);
        (moves_mask && self.has_rows() && self.is_kept(inst) && self.shares_masks(inst))
            .then_some(())?;
        let (_, input) = (self.mask_operand(inst, 0)?, self.mask_operand(inst, 1)?);
        self.compute(inst, Known::And, exec, &[input, input]);
        Some(())
    }

    /// The condition code says whether `tested` has a lane, or is lost. So is the rest of a wider
    /// register that the instruction names.
    pub(super) fn other_results(&mut self, inst: &Inst, tested: Option<Place>) {
        let (view, mut writes) = (View::of(inst), Writes::default());
        for (_, result) in
            inst.accesses().filter(|it| it.1.is_def() && !amdgpu::is_exec(self.machine, it.1))
        {
            let (bits, is_flag) = (self.operand_width(result), result.is(Flags::DESCRIBED));
            match tested {
                _ if !result.is(Flags::IMPLICIT) => {
                    _ = self.write(&view, result, bits, &mut writes)
                }
                Some(tested) if is_flag => {
                    let spans = self.write(&view, result, bits, &mut writes);
                    let (flag, any) = (self.place(&spans), self.pair.pure("any lane"));
                    self.pair.apply(any, &[flag], &[tested]);
                }
                _ => self.clobber(&view, result, &mut writes),
            }
        }
        self.finish(writes);
    }

    /// Whether the `SI_END_CF` at `position` can be moved up, since its block does not make its input.
    fn restores_at_start(&self, position: usize, inst: &Inst) -> bool {
        let saved = inst.access(0).map(|it| (it.vreg(), it.physical()));
        let makes = |it: &Access| it.is_def() && Some((it.vreg(), it.physical())) == saved;
        let mut earlier = self.function.insts_of(self.block).take(position);
        earlier.all(|it| it.opcode.row == targets::Row::Phi || !it.accesses().any(|it| makes(it.1)))
    }

    /// What the pseudos of the current block do at its start.
    pub(super) fn restore_mask(&mut self, exec: Place) {
        for (position, inst) in self.function.insts_of(self.block).enumerate().rev() {
            let at = match amdgpu::row_of(inst) {
                Some(Row::EndControlFlow) if self.restores_at_start(position, inst) => 0,
                Some(Row::Else) => 1,
                _ => continue,
            };
            let Some(saved) = self.mask_operand(inst, at) else { continue };
            self.pair.origin(inst.origin.0);
            if at == 1 {
                let new = || self.pair.variable(self.pair.width(exec));
                let entered = *self.wave.entered.get_or_insert_with(new);
                self.pair.copy(&[entered], &[exec]);
            }
            self.compute(inst, Known::Or, exec, &[exec, saved]);
        }
    }

    /// If `inst` writes the mask, whether that is sure to have every lane then.
    pub(super) fn fills_mask(&self, inst: &Inst) -> Option<bool> {
        amdgpu::writes_exec(self.machine, inst).then_some(())?;
        let sets = matches!(inst.opcode.row, targets::Row::Move(..))
            || amdgpu::row_of(inst)
                == Some(Row::SaveExec(Bitwise { known: Known::Or, inverts: false }));
        let is_whole = inst.access(0).map(|it| self.operand_width(it)) == self.machine.lanes;
        Some(sets && is_whole && inst.immediate(1) == Some(-1))
    }

    /// If `inst` writes the mask, how many lanes that is sure to have then, if they are the lowest.
    pub(super) fn lowest_lanes(&self, inst: &Inst) -> Option<Option<u32>> {
        amdgpu::writes_exec(self.machine, inst).then_some(())?;
        let is_whole = inst.access(0).map(|it| self.operand_width(it)) == self.machine.lanes;
        let sets = is_whole && matches!(inst.opcode.row, targets::Row::Move(..));
        let lanes = inst
            .immediate(1)
            .filter(|&it| sets && (1..1 << 31).contains(&it) && it & (it + 1) == 0);
        Some(lanes.map(i64::count_ones))
    }

    /// Whether `inst` is a branch on the mask, with a meaning of its own here.
    pub(in crate::llvm::lower) fn branches_on_mask(&self, inst: &Inst) -> bool {
        self.has_blends()
            && matches!(
                amdgpu::row_of(inst),
                Some(Row::If | Row::Else | Row::Loop | Row::BranchOnExec(_))
            )
    }

    /// Adds such a branch, and goes on in the block that follows if it is not taken.
    pub(in crate::llvm::lower) fn branch_on_mask(
        &mut self,
        graph: &mut Graph<'a>,
        inst: &'a Inst,
    ) -> Option<()> {
        if let Some(rest) = self.wave.ahead.checked_sub(1) {
            self.wave.ahead = rest;
            return Some(());
        }
        let exec = self.wave.exec.filter(|_| self.branches_on_mask(inst))?;
        let target = inst
            .literals()
            .find_map(|it| if let Literal::Block(to) = it { Some(to) } else { None });
        let target = target.filter(|it| self.block.successors.contains(it))?;
        self.instruction(inst, None);
        // The copies that PHI elimination puts behind a pseudo come before its branch.
        let is_copy = |it: &&Inst| matches!(it.opcode.row, targets::Row::Move(..));
        let rest = self.function.insts_of(self.block).skip(self.position + 1);
        for copy in rest
            .take_while(is_copy)
            .filter(|_| matches!(amdgpu::row_of(inst), Some(Row::If | Row::Else)))
        {
            self.instruction(copy, None);
            self.wave.ahead += 1;
        }
        self.pair.origin(inst.origin.0);
        let on_none = !matches!(amdgpu::row_of(inst), Some(Row::Loop | Row::BranchOnExec(false)));
        let (taken, rest) = (self.taken_edge(graph, target), self.pair.label());
        let test = self.pair.pure("no lane");
        self.pair.branch(test, &[exec], &if on_none { [taken, rest] } else { [rest, taken] });
        self.pair.start(rest);
        if !on_none {
            self.leave_waterfall(graph.block(target), exec);
        }
        Some(())
    }
}
