//! Lowers a function to the program before, and its output to the program after.
//!
//! Invariant: every allocation and every edit of a reachable block is either in the pair or found
//! wrong. Each instruction is an event of both programs, with its index as its origin. An edit's
//! origin is its index, after those.
//!
//! Each class has a frame of its own, and a write to one spoils the same slots of the others. So a
//! value that is reloaded into a register of another class is lost, which it may be: nothing says
//! how much of a slot that holds.

use crate::Stop;
use crate::constraints::Constraints;
use crate::machine::CLASSES;
use crate::reader::{Item, Reader, has_value};
use crate::story::Story;
use regalloc2::{Allocation, Block, Edit, Function, Inst, OperandKind, PReg, PRegSet, RegClass};
use regproof_verify::pair::{Builder, Label, Operation, Pair, Place, Side};

pub(crate) fn lower<F: Function>(reader: &Reader<F>, story: Story<F>) -> Result<Pair, Stop> {
    let Reader { function, output, machine, .. } = reader;
    let mut pair = Builder::new();
    let insts = function.num_insts() + 2 * function.num_blocks();
    pair.reserve(
        insts + output.edits.len(),
        output.allocs.len() + 2 * (output.edits.len() + function.num_blocks()),
    );
    // Any place serves for a vreg that no reachable block has.
    let unused = pair.variable(1);
    let vregs = reader
        .classes
        .iter()
        .map(|class| class.map_or(unused, |it| pair.variable(machine.width(it))));
    let mut lowering = Lowering {
        vregs: vregs.collect(),
        labels: (0..function.num_blocks()).map(|_| pair.label()).collect(),
        opaque: pair.effect("op"),
        constraints: Constraints::new(machine, output.num_spillslots),
        registers: [None; PReg::NUM_INDEX],
        used: PRegSet::empty(),
        slots: Vec::new(),
        slot_classes: Vec::new(),
        scratch_is_live: false,
        operands: Default::default(),
        lost: Vec::new(),
        pair,
        reader,
        story,
    };
    lowering.survey();
    reader.blocks.iter().try_for_each(|&block| lowering.block(block))?;
    lowering.pair.finish().map_err(Stop::Invalid)
}

struct Lowering<'a, F> {
    reader: &'a Reader<'a, F>,
    story: Story<'a, F>,
    constraints: Constraints<'a>,
    pair: Builder,
    opaque: Operation,
    vregs: Vec<Place>,
    labels: Vec<Label>,
    registers: [Option<Place>; PReg::NUM_INDEX],
    /// The registers that the output names. No other needs to be clobbered.
    used: PRegSet,
    /// By the number that names a slot, and then by class.
    slots: Vec<[Option<Place>; 3]>,
    /// For each slot, a bit for each class that has a value in it somewhere.
    slot_classes: Vec<u8>,
    /// Whether an edit may have left something in a scratch register.
    scratch_is_live: bool,
    /// The results and the inputs of the current instruction, for each program.
    operands: [[Vec<Place>; 2]; 2],
    /// What the current instruction or edit leaves undefined.
    lost: Vec<Place>,
}

impl<F: Function> Lowering<'_, F> {
    fn survey(&mut self) {
        let Reader { function, output, machine, .. } = self.reader;
        let mut note = |at: Allocation, class: RegClass| match (at.as_reg(), at.as_stack()) {
            (Some(reg), _) => self.used.add(reg),
            (_, Some(slot)) if self.constraints.place(at, class).is_ok() => {
                let slots = machine.slots(slot.index(), class);
                self.slot_classes.resize(self.slot_classes.len().max(slots.end as usize), 0);
                slots.for_each(|slot| self.slot_classes[slot as usize] |= 1 << class as u8);
            }
            _ => {}
        };
        let operands =
            (0..function.num_insts()).flat_map(|index| function.inst_operands(Inst::new(index)));
        operands.zip(&output.allocs).for_each(|(operand, &at)| note(at, operand.class()));
        for &(_, Edit::Move { from, to }) in &output.edits {
            if let Some(class) = machine.class_of_move(from, to) {
                note(from, class);
                note(to, class);
            }
        }
        for reg in
            (self.used & machine.places).into_iter().filter(|reg| machine.width(reg.class()) > 0)
        {
            self.registers[reg.index()] = Some(self.pair.argument(machine.width(reg.class())));
        }
    }

    /// `count` slots from `first` on, in the frame of `class`.
    fn bytes(&mut self, class: RegClass, first: isize, count: usize) -> Place {
        let bits = 8 * self.reader.machine.slot_bytes;
        self.pair.memory(((class as i64) << 48) + first as i64 * bits as i64, (count * bits) as u32)
    }

    /// `at` must have passed the constraints.
    #[inline]
    fn place(&mut self, at: Allocation, class: RegClass, is_written: bool) -> Place {
        if let Some(place) = at.as_reg().and_then(|reg| self.registers[reg.index()]) {
            return place;
        }
        let (number, slots) = (at.index(), self.reader.machine.slots(at.index(), class));
        for slot in slots.clone().filter(|_| is_written) {
            let others = self.slot_classes[slot as usize] & !(1 << class as u8);
            for other in CLASSES.into_iter().filter(|&other| others >> other as u8 & 1 == 1) {
                let spoiled = self.bytes(other, slot, 1);
                self.lost.push(spoiled);
            }
        }
        self.slots.resize(self.slots.len().max(number + 1), [None; 3]);
        let place = self.slots[number][class as usize]
            .unwrap_or_else(|| self.bytes(class, slots.start, slots.len()));
        *self.slots[number][class as usize].insert(place)
    }

    #[inline]
    fn lose(&mut self) {
        if !self.lost.is_empty() {
            self.pair.undefine(&self.lost);
            self.lost.clear();
        }
    }

    fn on_both(&mut self, add: impl Fn(&mut Builder)) {
        for side in [Side::Before, Side::After] {
            self.pair.switch_to(side);
            add(&mut self.pair);
        }
    }

    fn block(&mut self, block: Block) -> Result<(), Stop> {
        let (reader, label, opaque) = (self.reader, self.labels[block.index()], self.opaque);
        self.on_both(|pair| pair.start(label));
        self.scratch_is_live = true;
        for item in reader.items(block) {
            match item {
                Item::Move { index, from, to, before } => self
                    .edit(index, from, to)
                    .map_err(|(rule, why)| self.story.of_move(rule, before, from, to, why))?,
                Item::Inst(inst) => self.inst(inst)?,
            }
        }
        let successors = reader.function.block_succs(block);
        if let [only] = *successors {
            self.arguments(block, 0);
            let to = self.labels[only.index()];
            self.on_both(|pair| pair.branch(opaque, &[], &[to]));
            return Ok(());
        }
        let has_own_block = |to: Block| !reader.function.block_params(to).is_empty();
        let goals = successors
            .iter()
            .map(|&to| if has_own_block(to) { self.pair.label() } else { self.labels[to.index()] });
        let goals: Vec<Label> = goals.collect();
        self.on_both(|pair| pair.branch(opaque, &[], &goals));
        for (index, &to) in successors.iter().enumerate().filter(|&(_, &to)| has_own_block(to)) {
            self.on_both(|pair| pair.start(goals[index]));
            self.arguments(block, index);
            let to = self.labels[to.index()];
            self.on_both(|pair| pair.goto(to));
        }
        Ok(())
    }

    fn arguments(&mut self, block: Block, edge: usize) {
        let (function, [params, args]) = (self.reader.function, &mut self.operands[0]);
        let vregs = [
            function.block_params(function.block_succs(block)[edge]),
            function.branch_blockparams(block, function.block_insns(block).last(), edge),
        ];
        for (places, vregs) in [&mut *params, &mut *args].into_iter().zip(vregs) {
            places.clear();
            places.extend(vregs.iter().map(|vreg| self.vregs[vreg.vreg()]));
        }
        if !params.is_empty() {
            self.pair.switch_to(Side::Before);
            self.pair.copy(params, args);
        }
    }

    #[inline]
    fn edit(
        &mut self,
        index: usize,
        from: Allocation,
        to: Allocation,
    ) -> Result<(), (&'static str, String)> {
        let class = self.reader.machine.class_of_move(from, to);
        let class = class.ok_or_else(|| ("frame-to-frame", "has no register".to_owned()))?;
        for at in [to, from] {
            self.constraints
                .place(at, class)
                .map_err(|(rule, why)| (rule, format!("uses {}, {why}", self.story.place(at))))?;
        }
        self.scratch_is_live = true;
        let (to, from) = (self.place(to, class, true), self.place(from, class, false));
        self.pair.origin((self.reader.function.num_insts() + index) as u32);
        self.pair.switch_to(Side::After);
        self.pair.copy(&[to], &[from]);
        self.lose();
        Ok(())
    }

    #[inline]
    fn inst(&mut self, inst: Inst) -> Result<(), Stop> {
        let Reader { function, output, machine, .. } = self.reader;
        let (operands, allocations) = (function.inst_operands(inst), output.inst_allocs(inst));
        let mut clobbers = function.inst_clobbers(inst);
        self.constraints
            .inst(operands, allocations, clobbers)
            .map_err(|(index, misplaced)| self.story.of_operand(inst, index, misplaced))?;
        // Any instruction may use a scratch register.
        if std::mem::take(&mut self.scratch_is_live) {
            clobbers.union_from(machine.scratch);
        }
        self.operands.as_flattened_mut().iter_mut().for_each(Vec::clear);
        for (&operand, &at) in operands.iter().zip(allocations).filter(|&(&it, _)| has_value(it)) {
            let is_result = operand.kind() == OperandKind::Def;
            if let Some(reg) = at.as_reg().filter(|&reg| is_result && machine.scratch.contains(reg))
            {
                clobbers.remove(reg);
                self.scratch_is_live = true;
            }
            let (vreg, place) =
                (self.vregs[operand.vreg().vreg()], self.place(at, operand.class(), is_result));
            self.operands[0][usize::from(!is_result)].push(vreg);
            self.operands[1][usize::from(!is_result)].push(place);
        }
        self.pair.origin(inst.index() as u32);
        for (side, [results, inputs]) in [Side::Before, Side::After].into_iter().zip(&self.operands)
        {
            self.pair.switch_to(side);
            self.pair.event(self.opaque, results, inputs);
        }
        if clobbers != PRegSet::empty() {
            self.lost.extend(
                (clobbers & self.used).into_iter().filter_map(|reg| self.registers[reg.index()]),
            );
        }
        self.lose();
        Ok(())
    }
}
