//! Lowers a function to the program before, and its output to the program after.
//!
//! Invariant: every allocation and every edit that runs in a reachable block is either in the pair or found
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
use regalloc2::{Allocation, Block, Function, Inst, OperandKind, PReg, PRegSet, RegClass};
use regproof_verify::pair::{Builder, Label, Operation, Pair, Place, Side};

pub(crate) fn lower<F: Function>(reader: &Reader<F>, story: Story<F>) -> Result<Pair, Stop> {
    let mut lowering = Lowering::new(reader, story, Vec::new())?;
    // Which slots are shared is known only once they have all been seen, and is rare.
    if lowering.slot_classes.iter().any(|classes| classes.count_ones() > 1) {
        lowering = Lowering::new(reader, story, lowering.slot_classes)?;
    }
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
    /// By the index of a register, and then by the number that names a slot and by class.
    places: Vec<Option<Place>>,
    /// By first slot, and then by class.
    units: Vec<[Option<Place>; 3]>,
    is_shared: bool,
    /// For each slot, a bit for each class that has a value in it somewhere.
    slot_classes: Vec<u8>,
    /// Whether an edit may have left something in a scratch register.
    scratch_is_live: bool,
    /// The results and the inputs of the current instruction, for each program.
    operands: [Vec<Place>; 2],
    /// Serves where no place is needed.
    unused: Place,
    /// What the current instruction or edit leaves undefined.
    lost: Vec<Place>,
    goals: Vec<Label>,
}

impl<'a, F: Function> Lowering<'a, F> {
    fn new(
        reader: &'a Reader<F>,
        story: Story<'a, F>,
        slot_classes: Vec<u8>,
    ) -> Result<Self, Stop> {
        let Reader { function, output, machine, .. } = reader;
        let mut pair = Builder::new();
        let insts = function.num_insts() + 3 * function.num_blocks();
        let operands = output.allocs.len() + 2 * (output.edits.len() + function.num_insts());
        pair.reserve(insts + output.edits.len(), operands);
        let unused = pair.variable(1);
        let vregs = reader
            .classes
            .iter()
            .map(|class| class.map_or(unused, |it| pair.variable(machine.width(it))));
        let mut lowering = Self {
            vregs: vregs.collect(),
            labels: (0..function.num_blocks()).map(|_| pair.label()).collect(),
            opaque: pair.effect("op"),
            constraints: Constraints::new(machine, output.num_spillslots),
            places: vec![None; PReg::NUM_INDEX],
            units: Vec::new(),
            is_shared: !slot_classes.is_empty(),
            slot_classes,
            scratch_is_live: false,
            operands: Default::default(),
            lost: Vec::new(),
            goals: Vec::new(),
            unused,
            pair,
            reader,
            story,
        };
        reader.blocks.iter().try_for_each(|&block| lowering.block(block))?;
        Ok(lowering)
    }

    /// The variable that has `slot` in the frame of `class`. Slots are aligned, so two values either
    /// have all of a variable or none.
    fn unit(&mut self, class: RegClass, slot: usize) -> Place {
        let machine = &self.reader.machine;
        let size = 1 << machine.slots(0, class).len().trailing_zeros();
        self.units.resize(self.units.len().max(slot + 1), [None; 3]);
        let unit = &mut self.units[slot - slot % size][class as usize];
        *unit.get_or_insert_with(|| self.pair.argument((8 * machine.slot_bytes * size) as u32))
    }

    /// `at` must have passed the constraints.
    #[inline(always)]
    fn place(&mut self, at: Allocation, class: RegClass) -> Place {
        let index = if at.is_reg() {
            at.index()
        } else {
            PReg::NUM_INDEX + 3 * at.index() + class as usize
        };
        self.places
            .get(index)
            .copied()
            .flatten()
            .unwrap_or_else(|| self.new_place(at, class, index))
    }

    #[cold]
    fn new_place(&mut self, at: Allocation, class: RegClass, index: usize) -> Place {
        let place = if at.is_reg() {
            self.pair.argument(self.reader.machine.width(class))
        } else {
            let slots = self.reader.machine.slots(at.index(), class);
            self.slot_classes.resize(self.slot_classes.len().max(slots.end as usize), 0);
            slots.clone().for_each(|slot| self.slot_classes[slot as usize] |= 1 << class as u8);
            let mut units: Vec<Place> = slots.map(|slot| self.unit(class, slot as usize)).collect();
            units.dedup();
            self.pair.concat(&units)
        };
        self.places.resize(self.places.len().max(index + 1), None);
        *self.places[index].insert(place)
    }

    /// Notes what a write of `at` does to the frames of the other classes.
    #[inline(always)]
    fn spoil(&mut self, at: Allocation, class: RegClass) {
        if self.is_shared && at.is_stack() {
            for slot in self.reader.machine.slots(at.index(), class).map(|slot| slot as usize) {
                let others = self.slot_classes[slot] & !(1 << class as u8);
                for other in CLASSES.into_iter().filter(|&other| others >> other as u8 & 1 == 1) {
                    let spoiled = self.unit(other, slot);
                    self.lost.push(spoiled);
                }
            }
        }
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
        self.parameters(block, None);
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
            self.parameters(only, Some((block, 0)));
            let to = self.labels[only.index()];
            self.on_both(|pair| pair.branch(opaque, &[], &[to]));
            return Ok(());
        }
        let has_own_block = |to: Block| !reader.function.block_params(to).is_empty();
        let goals = successors
            .iter()
            .map(|&to| if has_own_block(to) { self.pair.label() } else { self.labels[to.index()] });
        self.goals.clear();
        self.goals.extend(goals);
        let goals = std::mem::take(&mut self.goals);
        self.on_both(|pair| pair.branch(opaque, &[], &goals));
        for (index, &to) in successors.iter().enumerate().filter(|&(_, &to)| has_own_block(to)) {
            self.on_both(|pair| pair.start(goals[index]));
            self.parameters(to, Some((block, index)));
            let to = self.labels[to.index()];
            self.on_both(|pair| pair.goto(to));
        }
        self.goals = goals;
        Ok(())
    }

    /// Passes the arguments of an edge into `block`, or without one gives them to its parameters.
    fn parameters(&mut self, block: Block, edge: Option<(Block, usize)>) {
        let (Reader { function, machine, .. }, [carriers, vregs]) =
            (self.reader, &mut self.operands);
        let params = function.block_params(block);
        if params.is_empty() {
            return;
        }
        let args = edge.map(|(from, edge)| {
            function.branch_blockparams(from, function.block_insns(from).last(), edge)
        });
        vregs.clear();
        vregs.extend(args.unwrap_or(params).iter().map(|vreg| self.vregs[vreg.vreg()]));
        carriers.clear();
        carriers.extend(
            params
                .iter()
                .enumerate()
                .map(|(index, it)| self.pair.edge_variable(index, machine.width(it.class()))),
        );
        self.pair.switch_to(Side::Before);
        if edge.is_some() {
            self.pair.copy(carriers, vregs)
        } else {
            self.pair.copy(vregs, carriers)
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
        self.spoil(to, class);
        let (to, from) = (self.place(to, class), self.place(from, class));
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
        let is_unusual = self.is_shared || machine.fixed & machine.scratch != PRegSet::empty();
        // Results fill the lists from the front and inputs from the middle, without a branch.
        let (middle, mut ends) = (operands.len(), [0, operands.len()]);
        for places in &mut self.operands {
            places.resize(places.len().max(2 * middle), self.unused);
        }
        for (&operand, &at) in operands.iter().zip(allocations).filter(|&(&it, _)| has_value(it)) {
            let is_result = operand.kind() == OperandKind::Def;
            if is_unusual && is_result {
                self.spoil(at, operand.class());
                if let Some(reg) = at.as_reg().filter(|&reg| machine.scratch.contains(reg)) {
                    clobbers.remove(reg);
                    self.scratch_is_live = true;
                }
            }
            let (vreg, place) =
                (self.vregs[operand.vreg().vreg()], self.place(at, operand.class()));
            let end = &mut ends[usize::from(!is_result)];
            (self.operands[0][*end], self.operands[1][*end]) = (vreg, place);
            *end += 1;
        }
        self.pair.origin(inst.index() as u32);
        for (side, places) in [Side::Before, Side::After].into_iter().zip(&self.operands) {
            self.pair.switch_to(side);
            self.pair.event(self.opaque, &places[..ends[0]], &places[middle..ends[1]]);
        }
        if clobbers != PRegSet::empty() {
            for reg in
                (clobbers & machine.places).into_iter().filter(|it| machine.width(it.class()) > 0)
            {
                let place = self.place(Allocation::reg(reg), reg.class());
                self.lost.push(place);
            }
        }
        self.lose();
        Ok(())
    }
}
