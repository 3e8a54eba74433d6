//! Writes a function and its output as a listing, for the tools that take one. It is not judged here.
//!
//! Spill slots lie from byte 0 up, and fixed stack slots well below it.

use crate::Stop;
use crate::machine::{CLASSES, Machine, Misplaced, WIDEST};
use crate::reader::{Item, Reader, has_value};
use crate::story::Story;
use regalloc2::{
    self as ra, Allocation, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, RegClass,
};
use regproof_verify::{
    Block, BlockId, ClassId, Constraints, Edge, Function, Inst, Location, Opcode, Target, VReg,
    VRegInfo, VirtualOperand, parse_target,
};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

pub(crate) fn write<F: ra::Function>(
    reader: &Reader<F>,
    story: Story<F>,
) -> Result<(Arc<Target>, Function), Stop> {
    let Reader { function, machine, .. } = reader;
    let operands =
        (0..function.num_insts()).flat_map(|it| function.inst_operands(ra::Inst::new(it)));
    let limits = operands.filter_map(|operand| match operand.constraint() {
        OperandConstraint::Limit(limit) => Some((operand.class(), limit)),
        _ => None,
    });
    let target = parse_target(&description(machine, &limits.collect())).map_err(Stop::Invalid)?;
    let mut writer = Writer {
        reader,
        story,
        target: &target,
        listing: Function::new("regalloc2"),
        blocks: vec![Function::ENTRY; function.num_blocks()],
        vregs: vec![None; function.num_vregs()],
        registers: [None; PReg::NUM_INDEX],
        opaque: Opcode::named("op"),
    };
    for reg in machine.places {
        let on_stack =
            || Location::frame(-(((reg.index() + 2) * WIDEST) as i32), machine.width(reg.class()));
        let named = || target.register_named(&reg.to_string()).map(|it| target.whole(it));
        writer.registers[reg.index()] =
            if machine.on_stack.contains(reg) { on_stack() } else { named() };
    }
    reader
        .blocks
        .iter()
        .enumerate()
        .for_each(|(ours, it)| writer.blocks[it.index()] = BlockId::new(ours));
    let blocks =
        reader.blocks.iter().map(|&block| writer.block(block)).collect::<Result<_, _>>()?;
    let mut listing = writer.listing;
    let slots = reader.output.num_spillslots.min(ra::SpillSlot::MAX + 1);
    (listing.blocks, listing.frame) = (blocks, Some(0..(slots * machine.slot_bytes) as i32));
    Ok((target, listing))
}

fn class_name(class: RegClass, limit: Option<usize>) -> String {
    let name = ["int", "float", "vector"][class as usize];
    limit.map_or(name.into(), |limit| format!("{name}_below_{limit}"))
}

fn description(machine: &Machine, limits: &BTreeSet<(RegClass, usize)>) -> String {
    let mut text = format!("target regalloc2 {{\nslot_align {WIDEST}\nframe_to_frame\n");
    for class in CLASSES.into_iter().filter(|&class| machine.width(class) > 0) {
        let names = |set: PRegSet, limit: Option<usize>| -> String {
            let within = set
                .into_iter()
                .filter(|it| it.class() == class && limit.is_none_or(|limit| it.hw_enc() < limit));
            within.flat_map(|reg| [" ".to_owned(), reg.to_string()]).collect()
        };
        // A class needs a member, so one without any gets a register that nothing can name.
        let (none, registers) = (
            format!(" no_{}", class_name(class, None)),
            machine.places & machine.on_stack.invert(),
        );
        let _ = writeln!(text, "reg{}{none} : {}", names(registers, None), machine.width(class));
        for limit in limits.iter().filter(|it| it.0 == class).map(|it| Some(it.1)).chain([None]) {
            let members = Some(names(machine.allocatable, limit)).filter(|names| !names.is_empty());
            let _ = writeln!(
                text,
                "class {} ={}",
                class_name(class, limit),
                members.as_ref().unwrap_or(&none)
            );
        }
    }
    text + "}\n"
}

struct Writer<'a, F> {
    reader: &'a Reader<'a, F>,
    story: Story<'a, F>,
    target: &'a Target,
    listing: Function,
    /// The listing's own for each of regalloc2's.
    blocks: Vec<BlockId>,
    vregs: Vec<Option<VReg>>,
    registers: [Option<Location>; PReg::NUM_INDEX],
    opaque: Opcode,
}

impl<F: ra::Function> Writer<'_, F> {
    fn class(&self, class: RegClass, limit: Option<usize>) -> Option<ClassId> {
        self.target.class_named(&class_name(class, limit))
    }

    fn vreg(&mut self, vreg: ra::VReg) -> VReg {
        let ours = self.vregs[vreg.vreg()].unwrap_or_else(|| {
            let class =
                self.class(vreg.class(), None).expect("the target has each class that is in use");
            self.listing.vregs.push(VRegInfo::new(vreg.to_string(), class));
            VReg::new(self.listing.vregs.len() - 1)
        });
        *self.vregs[vreg.vreg()].insert(ours)
    }

    fn location(&self, at: Allocation, class: RegClass) -> Result<Location, Misplaced> {
        let machine = &self.reader.machine;
        machine.has_place(at, class)?;
        let offset = || {
            i32::try_from(machine.slots(at.index(), class).start * machine.slot_bytes as isize).ok()
        };
        let location = match at.as_reg() {
            Some(reg) => self.registers[reg.index()],
            None => offset().and_then(|offset| Location::frame(offset, machine.width(class))),
        };
        location.ok_or(("frame-size", "which is past every frame"))
    }

    fn block(&mut self, block: ra::Block) -> Result<Block, Stop> {
        let (reader, function) = (self.reader, self.reader.function);
        let mut ours = Block::new(format!("block{}", block.index()));
        ours.params.extend(function.block_params(block).iter().map(|&param| self.vreg(param)));
        for item in reader.items(block) {
            ours.insts.push(match item {
                Item::Inst(inst) => self.inst(inst)?,
                Item::Move { from, to, before, .. } => {
                    let wrong = |rule, why| self.story.of_move(rule, before, from, to, why);
                    let class = reader
                        .machine
                        .class_of_move(from, to)
                        .ok_or_else(|| wrong("frame-to-frame", "has no register".into()))?;
                    let end = |at| {
                        self.location(at, class)
                            .map_err(|(rule, why)| wrong(rule, format!("uses {at}, {why}")))
                    };
                    Inst::inserted_copy(end(to)?, end(from)?)
                }
            });
        }
        for (index, &successor) in function.block_succs(block).iter().enumerate() {
            let args =
                function.branch_blockparams(block, function.block_insns(block).last(), index);
            let args = args.iter().map(|&arg| self.vreg(arg).into()).collect();
            ours.edges.push(Edge::new(self.blocks[successor.index()], args));
        }
        if let Some(last) = ours.insts.last_mut().filter(|_| ours.edges.is_empty()) {
            last.opcode = Opcode::Ret;
        }
        Ok(ours)
    }

    fn inst(&mut self, inst: ra::Inst) -> Result<Inst, Stop> {
        let Reader { function, output, machine, .. } = self.reader;
        let (operands, clobbers) = (function.inst_operands(inst), function.inst_clobbers(inst));
        let mut ours = Inst::new(self.opaque.clone(), Vec::new(), Vec::new());
        for (index, (&operand, &at)) in operands.iter().zip(output.inst_allocs(inst)).enumerate() {
            let (story, is_result) = (self.story, operand.kind() == OperandKind::Def);
            // A listing has no words for these two.
            match operand.as_fixed_nonallocatable() {
                Some(reg) if at == Allocation::reg(reg) => continue,
                Some(_) => {
                    return Err(story.of_operand(inst, index, ("fixed", "which is another place")));
                }
                None if is_result && at.as_reg().is_some_and(|reg| clobbers.contains(reg)) => {
                    return Err(story.of_operand(
                        inst,
                        index,
                        ("results-overlap", "which is clobbered"),
                    ));
                }
                None => {}
            }
            let mut placed = VirtualOperand::new(self.vreg(operand.vreg()));
            placed.at = Some(
                self.location(at, operand.class())
                    .map_err(|it| story.of_operand(inst, index, it))?
                    .into(),
            );
            placed.constraints = self.constraints(operand, operands);
            if is_result { &mut ours.results } else { &mut ours.inputs }.push(placed.into());
        }
        ours.clobbers = (clobbers | machine.scratch)
            .into_iter()
            .filter_map(|reg| self.registers[reg.index()])
            .collect();
        Ok(ours)
    }

    fn constraints(&self, operand: ra::Operand, operands: &[ra::Operand]) -> Constraints {
        let (is_result, mut constraints) =
            (operand.kind() == OperandKind::Def, Constraints::default());
        constraints.early = is_result && operand.pos() == OperandPos::Early;
        constraints.late = !is_result && operand.pos() == OperandPos::Late;
        match operand.constraint() {
            OperandConstraint::Reg => {}
            OperandConstraint::Any => constraints.any = true,
            OperandConstraint::Stack => constraints.stack = true,
            OperandConstraint::Limit(limit) => {
                constraints.class = self.class(operand.class(), Some(limit))
            }
            OperandConstraint::FixedReg(reg) => constraints.fixed = self.registers[reg.index()],
            OperandConstraint::Reuse(index) => {
                let earlier = operands[..index]
                    .iter()
                    .filter(|&&it| it.kind() == OperandKind::Use && has_value(it));
                constraints.tied = Some(earlier.count() as u16);
                if !matches!(operands[index].constraint(), OperandConstraint::FixedReg(_)) {
                    constraints.class = self.class(operand.class(), None);
                }
            }
        }
        constraints
    }
}
