//! Opaque instructions: operations of any shape, calls, and uses of named registers.

use super::Builder;
use super::operands::Want;
use crate::Feature::*;
use crate::generate::tables::{copies, spills_directly};
use crate::generate::units::RegUnits;
use regproof_verify::{Constant, Known, Opcode, PReg, VReg};

pub(super) fn effect(name: &str) -> Opcode {
    Opcode::Effect(name.into())
}

impl Builder<'_, '_> {
    /// Adds up to `count` inputs, and returns the pool of the first.
    pub(super) fn inputs(&mut self, count: usize) -> Option<usize> {
        let mut first = None;
        for _ in 0..count {
            let Some(vreg) = self.pick() else { break };
            let bits = self.sometimes(PartialOperands, 12).then(|| self.slice(vreg)).flatten();
            if self.input_bits(vreg, bits).is_some() {
                first = first.or(Some(self.value(vreg).pool));
            }
        }
        first
    }

    /// Adds up to `count` results, most of them of the `usual` pool.
    pub(super) fn results(&mut self, count: usize, usual: Option<usize>) {
        for _ in 0..count * self.palette.vreg_pools.min(1) {
            let usual = usual.filter(|_| !self.dice.chance(30));
            let pool = usual.unwrap_or_else(|| self.palette.any_pool(&mut self.dice));
            let partial = self.on.has(NonSsa)
                && !self.draft.new_results_only
                && self.sometimes(PartialOperands, 8);
            match partial.then(|| self.pick_rewritable(pool)).flatten() {
                Some(vreg) => {
                    let bits = self.slice(vreg);
                    self.result_bits(Some(vreg), pool, bits)
                }
                None => self.result(pool),
            };
        }
    }

    /// Sometimes adds a few clobbers, often of the very registers that operands are fixed to.
    pub(super) fn some_clobbers(&mut self) {
        let percent = if self.draft.constrained { 40 } else { 4 };
        if self.palette.vreg_pools == 0 || !self.sometimes(Clobbers, percent) {
            return;
        }
        for _ in 0..self.dice.between(1, 3) {
            let operands = self.draft.inputs.iter().chain(&self.draft.results);
            let mut fixed = operands.filter_map(|operand| {
                let constraints = operand.as_virtual()?.constraints;
                constraints.fixed.filter(|_| !constraints.late)
            });
            let pool = self.palette.any_pool(&mut self.dice);
            let location = fixed.nth(self.dice.below(3)).or_else(|| {
                let reg = self.dice.pick(&self.palette.pools[pool].members)?;
                let partial = self.on.has(OverlappingClasses) && self.dice.chance(15);
                let bits = partial.then(|| self.slice_of_width(self.target[reg].width())).flatten();
                let whole = self.target.whole(reg);
                bits.map_or(Some(whole), |bits| whole.slice(bits))
            });
            location.into_iter().for_each(|location| self.clobber(location));
        }
    }

    pub(super) fn clobber_flags(&mut self, percent: u32) {
        if let Some(flags) = self.convention.flags.filter(|_| self.sometimes(Clobbers, percent)) {
            self.clobber(self.target.whole(flags));
        }
    }

    /// An instruction that cannot fail to be made.
    pub(super) fn plain_operation(&mut self) {
        self.begin();
        let pool = self.inputs(1);
        self.results(1, pool);
        self.emit(effect("op"));
    }

    /// A new value of `pool`.
    pub(super) fn load(&mut self, pool: usize) -> Option<VReg> {
        self.begin();
        self.result_bits(None, pool, None)?;
        let vreg = *self.append(effect("load"), self.style.window).first()?;
        self.scope.push(vreg, 1);
        Some(vreg)
    }

    /// Reads `first`, and a few more values that are outside the top `window` and owed a read.
    pub(super) fn store(&mut self, first: VReg, window: usize) {
        self.begin();
        // A pool is never empty, so the first input always has room.
        let mut next = Some(first);
        while let Some(vreg) = next.filter(|_| self.draft.inputs.len() < 4) {
            next = self.input(vreg).and_then(|()| self.scope.overdue(self.draft.id, window));
        }
        self.append(effect("store"), window);
    }

    pub(super) fn operation(&mut self) -> Option<()> {
        let (inputs, results) =
            (self.dice.one_of([2, 1, 2, 0, 3]), self.dice.one_of([1, 1, 1, 0, 2]));
        self.operation_of(inputs, results, None)
    }

    /// An instruction that may need every register, or more.
    pub(super) fn wide_operation(&mut self) -> Option<()> {
        let most = if self.on.has(HighPressure) { self.dice.one_of([3, 3, 10]) } else { 3 };
        let (inputs, results) = (self.dice.between(0, 7), self.dice.between(0, most));
        let theme = self.dice.one_of([None, None, Some(Want::ClassOrFrame), Some(Want::Register)]);
        self.operation_of(inputs, results, theme)
    }

    pub(super) fn load_several(&mut self) -> Option<()> {
        let results = self.dice.between(2, 4);
        self.operation_of(0, results, None)
    }

    fn operation_of(&mut self, inputs: usize, results: usize, theme: Option<Want>) -> Option<()> {
        self.begin();
        (self.draft.theme, self.draft.homes) = (theme, true);
        let pool = self.inputs(inputs);
        self.results(results, pool);
        self.some_clobbers();
        self.emit(effect(if self.draft.inputs.is_empty() { "load" } else { "op" }))
    }

    /// An instruction with hundreds of inputs, and perhaps one with hundreds of results before it.
    pub(super) fn crowded_operation(&mut self) {
        let themes = [Want::ClassOrFrame, Want::Frame];
        let theme = self.dice.rotation(&themes).find(|&want| self.can_want(want));
        let count = self.dice.between(250, 310);
        if !self.on.has(RepeatedOperands) || self.scope.height() == 0 || self.dice.chance(20) {
            self.operation_of(1, count, theme);
        }
        self.begin();
        self.draft.theme = theme;
        for index in 0..count {
            // Operands that are not in the frame come last, where a narrow index would lose them.
            if index + 6 == count {
                self.draft.theme = None;
            }
            self.draft.frame_only = index + 6 < count && theme.is_some();
            if self.inputs(1).is_none() {
                self.draft.inputs.push(Constant::from(index as i64).into());
            }
        }
        self.results(2, None);
        self.emit(effect("statepoint"));
    }

    pub(super) fn call(&mut self) -> Option<()> {
        self.begin();
        let results = self.dice.one_of([1, 0, 1, 2]);
        self.call_operands(true, results);
        self.emit(effect("call"))
    }

    /// Adds a callee, and arguments in registers and slots.
    pub(super) fn arguments(&mut self) {
        if !self.dice.chance(15) || self.inputs(1).is_none() {
            let callee = self.dice.one_of(["g", "h", "memcpy"]);
            self.draft.inputs.push(Constant::Symbol(callee.into()).into());
        }
        for _ in 0..self.dice.between(0, 4) {
            let on_stack = self.sometimes(StackArgs, 30);
            self.draft.theme = Some(if on_stack { Want::Slot } else { Want::Register });
            self.inputs(1);
        }
    }

    pub(super) fn call_operands(&mut self, arguments: bool, results: usize) {
        if arguments {
            self.arguments();
        }
        self.draft.theme = Some(Want::Register);
        self.results(results, None);
        for &reg in &self.convention.caller_saved {
            self.clobber(self.target.whole(reg));
        }
        self.clobber_flags(100);
        if self.palette.vreg_pools > 0 && self.sometimes(StackArgs, 30) {
            self.next_slot(0).into_iter().for_each(|slot| self.clobber(slot));
        }
    }

    /// Clobbers every register that a witness uses. An allocator that keeps a `no_spill` vreg in
    /// any register that nothing clobbers then leaves every witness standing.
    pub(super) fn fence_pools(&mut self) {
        if self.palette.homes.iter().all(|home| home.pinned.is_some()) {
            return;
        }
        self.begin();
        let (target, palette, mut fenced) = (self.target, self.palette, RegUnits::default());
        let regs =
            palette.helpers.iter().chain(palette.pools.iter().flat_map(|pool| &pool.members));
        let regs = regs
            .filter(|&&reg| self.tables.is_allocatable(reg) && fenced.grow(target[reg].written()));
        self.draft.clobbers = regs.map(|&reg| target.whole(reg)).collect();
        self.emit(effect("fence"));
    }

    fn pure_or_effect(&mut self, name: &str) -> Opcode {
        if self.sometimes(Rematerialisable, 70) { Opcode::Pure(name.into()) } else { effect(name) }
    }

    pub(super) fn pure_operation(&mut self) -> Option<()> {
        self.begin();
        self.draft.homes = true;
        let count = self.dice.one_of([0, 1, 0, 1, 2]);
        let pool = self.inputs(count);
        let constant = self.constant(16);
        self.draft.inputs.push(constant.into());
        let results = self.dice.one_of([1, 1, 1, 1, 1, 2]);
        self.results(results, pool);
        self.clobber_flags(50);
        self.some_clobbers();
        let name = self.dice.one_of(["lea", "mix"]);
        self.emit(Opcode::Pure(name.into()))
    }

    /// Whether a `copy` between `reg` and any member of `pool` would be well formed and legal.
    fn copies_with(&self, reg: PReg, pool: usize, into_pool: bool) -> bool {
        let pool = &self.palette.pools[pool];
        let (regs, samples) = (&[reg][..], &self.tables.facts(pool.class).samples[..]);
        let (from, to) = if into_pool { (regs, samples) } else { (samples, regs) };
        self.on.has(Copies)
            && self.target[reg].width() == pool.width
            && copies(self.target, from, to)
    }

    /// `%v = copy $reg` if that is legal, or something opaque.
    fn read_register(&mut self, reg: PReg) -> Option<()> {
        self.begin();
        self.draft.homes = true;
        self.named_input(reg)?;
        let pool = (0..self.palette.vreg_pools).find(|&pool| self.copies_with(reg, pool, true));
        if let Some(pool) = pool.filter(|_| self.dice.chance(65)) {
            (self.draft.own_class_only, self.draft.no_frame) =
                (true, !spills_directly(self.target, reg));
            self.result(pool)?;
            return self.emit(Known::Copy);
        }
        let count = self.dice.one_of([0, 0, 1]);
        let pool = self.inputs(count);
        let offset = self.dice.one_of([8, 16, -24]);
        self.draft.inputs.push(Constant::from(offset).into());
        self.results(1, pool);
        let opcode = self.pure_or_effect("lea");
        self.emit(opcode)
    }

    /// `$reg = copy %v` if that is legal, or something opaque.
    fn write_register(&mut self, reg: PReg) -> Option<()> {
        self.begin();
        let copied = self.dice.chance(50).then(|| {
            self.pick_where(|this, vreg| this.copies_with(reg, this.value(vreg).pool, false))
        });
        let opcode = if let Some(vreg) = copied.flatten() {
            (self.draft.own_class_only, self.draft.no_frame) =
                (true, !spills_directly(self.target, reg));
            self.input(vreg)?;
            Known::Copy.into()
        } else if self.sometimes(KnownOpcodes, 30) {
            self.named_input(reg)?;
            self.draft.inputs.push(Constant::from(1).into());
            self.dice.one_of([Known::Sub, Known::Add]).into()
        } else {
            let count = self.dice.between(1, 2);
            self.inputs(count);
            self.pure_or_effect("set")
        };
        self.named_result(reg)?;
        self.emit(opcode)
    }

    pub(super) fn read_reserved(&mut self) -> Option<()> {
        let reg = self.dice.pick(&self.convention.readable)?;
        self.read_register(reg)
    }

    pub(super) fn write_reserved(&mut self) -> Option<()> {
        let reg = self.dice.pick(&self.convention.writable)?;
        self.write_register(reg)
    }

    /// Reads `reg` if its value is awaited, and otherwise mostly gives it one that is.
    fn read_or_write(&mut self, reg: PReg) -> Option<()> {
        if self.awaited.contains(&reg) || self.dice.chance(15) {
            return self.read_register(reg);
        }
        self.write_register(reg)?;
        self.awaited.push(reg);
        Some(())
    }

    pub(super) fn use_named(&mut self) -> Option<()> {
        let reg = self.dice.pick(&self.convention.named)?;
        // A procedure looks at the kernel's values, and leaves them as they are.
        if self.on.has(Procedures) { self.read_register(reg) } else { self.read_or_write(reg) }
    }

    pub(super) fn use_flags(&mut self) -> Option<()> {
        self.read_or_write(self.convention.flags?)
    }

    /// An instruction of a kernel that is already allocated.
    pub(super) fn kernel_operation(&mut self) -> Option<()> {
        self.begin();
        let named = &self.convention.named;
        for _ in 0..self.dice.between(1, 3) {
            let reg = self.dice.pick(named)?;
            self.named_input(reg);
        }
        if self.dice.chance(15) {
            return self.emit(effect("send"));
        }
        let reg = self.dice.pick(named)?;
        self.named_result(reg)?;
        let opcode = self.pure_or_effect("mad");
        self.emit(opcode)
    }
}
