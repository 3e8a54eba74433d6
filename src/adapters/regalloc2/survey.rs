//! What a function asks of the machine: its classes, and the places that it names.
//!
//! regalloc2 has three classes that share nothing, and can narrow each to its first registers.
//! So the classes in use must form at most three chains, each class within the one before it.

use super::choices::Choices;
use crate::Refusal;
use regproof_verify::{
    ClassId, Function, Inst, Location, Operand, PReg, Target, VReg, VirtualOperand,
};
use rustc_hash::FxHashSet;
use std::cmp::Reverse;

/// The classes that become one class of regalloc2's, and the places named for their values.
pub(super) struct Family {
    /// The widest first; each is within the one before.
    pub(super) chain: Vec<ClassId>,
    /// The registers that a parameter or a constraint names.
    pub(super) fixed_registers: Vec<PReg>,
    /// The frame locations that a parameter or a constraint names.
    pub(super) fixed_slots: Vec<Location>,
    /// The most results of one instruction that are tied to an input on the stack.
    pub(super) stack_ties: usize,
}

/// All that must be known of a function before its registers can be numbered.
pub(super) struct Survey {
    pub(super) families: Vec<Family>,
    /// The registers that the original reads or writes as `$name`.
    pub(super) named: Vec<PReg>,
    /// Every frame location that is fixed, clobbered or reserved.
    pub(super) frame: Vec<Location>,
}

impl Survey {
    pub(super) fn of(
        target: &Target,
        function: &Function,
        choices: Choices,
    ) -> Result<Self, Refusal> {
        if function.lowered {
            unsupported!("a `lowered` function");
        }
        if function.mask.is_some() {
            unsupported!("a function with a `mask`");
        }
        refuse_what_jits_have(function)?;
        let has_literals = function.vregs.iter().any(|vreg| vreg.literal.is_some());
        let shares_places = function.insts().any(|(_, inst)| !inst.clauses().same.is_empty());
        if has_literals || shares_places || !function.stable.is_empty() {
            unsupported!("a literal, `same` or `stable`");
        }
        let families = families(target, classes_in_use(function)?)?;
        let frame = function.reserved.iter().copied().filter(|place| place.is_frame()).collect();
        let mut survey = Self { families, named: Vec::new(), frame };
        let mut seen = FxHashSet::default();
        let params = function.params.iter().map(|param| (param.vreg, param.location));
        let operands = function.insts().flat_map(|(_, inst)| virtual_operands(inst));
        let fixed = operands.filter_map(|operand| Some((operand.vreg, operand.constraints.fixed?)));
        for (vreg, location) in params.chain(fixed) {
            let class = function[vreg].class;
            if seen.insert((class, location)) {
                survey.note_fixed(target, class, location)?;
            }
        }
        function.insts().for_each(|(_, inst)| survey.note_inst(function, inst, choices));
        survey.named.sort_unstable();
        survey.named.dedup();
        Ok(survey)
    }

    fn family_of(&self, class: ClassId) -> Option<usize> {
        self.families.iter().position(|family| family.chain.contains(&class))
    }

    fn note_fixed(
        &mut self,
        target: &Target,
        class: ClassId,
        location: Location,
    ) -> Result<(), Refusal> {
        let Some(family) = self.family_of(class).map(|index| &mut self.families[index]) else {
            return Ok(());
        };
        match target.as_whole(location) {
            Some(reg) if target.is_member(reg, family.chain[0]) => family.fixed_registers.push(reg),
            None if location.is_frame() && location.width() == target[class].width() => {
                self.frame.push(location);
                family.fixed_slots.push(location);
            }
            _ => unsupported!(
                "a value of class `{}` in `{}`, which is no member of it",
                target[class].name(),
                location.display(target)
            ),
        }
        Ok(())
    }

    fn note_inst(&mut self, function: &Function, inst: &Inst, choices: Choices) {
        self.frame.extend(inst.clobbers.iter().filter(|place| place.is_frame()));
        self.named.extend(inst.operands().filter_map(|operand| match operand {
            Operand::Physical(reg) => Some(*reg),
            _ => None,
        }));
        let mut ties = [0; 3];
        for result in inst.results.iter().filter_map(Operand::as_virtual) {
            let tied = result.constraints.tied.map(usize::from);
            if let Some(input) = tied.and_then(|index| inst.inputs[index].as_virtual())
                && is_stack_tie(result, input, choices)
                && let Some(index) = self.family_of(function[input.vreg].class)
            {
                ties[index] += 1;
                let family = &mut self.families[index];
                family.stack_ties = family.stack_ties.max(ties[index]);
            }
        }
    }
}

/// Whether `result` and the `input` that it is tied to are to be on the stack.
pub(super) fn is_stack_tie(
    result: &VirtualOperand,
    input: &VirtualOperand,
    choices: Choices,
) -> bool {
    let both = [result.constraints, input.constraints];
    let may_be = input.constraints.any && both.iter().all(|it| it.class.is_none());
    both.iter().all(|it| it.fixed.is_none())
        && (both.iter().any(|it| it.stack) || may_be && choices.ties_on_stack())
}

fn virtual_operands(inst: &Inst) -> impl Iterator<Item = &VirtualOperand> {
    inst.operands().filter_map(Operand::as_virtual)
}

/// The classes of the vregs that occur and of the constraints on them, each once.
fn classes_in_use(function: &Function) -> Result<Vec<ClassId>, Refusal> {
    let mut classes = Vec::new();
    let mut occurs = vec![false; function.vregs.len()];
    let mut note = |vreg: VReg| occurs[vreg.index()] = true;
    function.params.iter().for_each(|param| note(param.vreg));
    for block in &function.blocks {
        block.params.iter().copied().for_each(&mut note);
        let args = block.edges.iter().flat_map(|edge| &edge.args).filter_map(Operand::as_virtual);
        for operand in block.insts.iter().flat_map(virtual_operands).chain(args) {
            if operand.bits.is_some() {
                unsupported!("an operand that is some bits of a vreg");
            }
            note(operand.vreg);
            classes.extend(operand.constraints.class);
        }
    }
    for (vreg, _) in function.vregs.iter().zip(occurs).filter(|(_, occurs)| *occurs) {
        if vreg.counter || vreg.scratch || vreg.stays_in_registers() {
            unsupported!("a `counter`, `scratch`, `pinned` or `no_spill` vreg");
        }
        classes.push(vreg.class);
    }
    classes.sort_unstable();
    classes.dedup();
    Ok(classes)
}

fn families(target: &Target, mut classes: Vec<ClassId>) -> Result<Vec<Family>, Refusal> {
    classes.sort_by_key(|&class| Reverse(target[class].members().len()));
    let mut families: Vec<Family> = Vec::new();
    for class in classes {
        let members = target[class].members();
        let within = |outer: &ClassId| members.iter().all(|&reg| target.is_member(reg, *outer));
        let meets = |outer: ClassId| members.iter().any(|&reg| target.is_member(reg, outer));
        match families.iter_mut().find(|family| meets(family.chain[0])) {
            Some(family) if family.chain.iter().all(within) => family.chain.push(class),
            Some(_) => unsupported!(
                "class `{}`, which shares only some members with another",
                target[class].name()
            ),
            None => families.push(Family {
                chain: vec![class],
                fixed_registers: Vec::new(),
                fixed_slots: Vec::new(),
                stack_ties: 0,
            }),
        }
    }
    if families.len() > 3 {
        unsupported!("more than three classes");
    }
    Ok(families)
}

fn refuse_what_jits_have(function: &Function) -> Result<(), Refusal> {
    if function.has_several_entries() {
        unsupported!("several entries");
    }
    if function.blocks.iter().flat_map(|block| &block.edges).any(|edge| edge.unwind) {
        unsupported!("an exception edge");
    }
    for (_, inst) in function.insts() {
        if inst.safepoint {
            unsupported!("a safepoint");
        }
        if virtual_operands(inst).any(|operand| operand.constraints.also) {
            unsupported!("a result in two places");
        }
    }
    Ok(())
}
