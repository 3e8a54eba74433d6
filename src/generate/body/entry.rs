//! What exists before the first instruction: blocks, their parameters, the function's own
//! parameters and its counters.
//!
//! Of several entries, each has the common parameters, in places of its own, and perhaps more.

use super::Builder;
use crate::Feature::*;
use crate::generate::convention::Link;
use crate::generate::dice::rotated;
use crate::generate::units::RegUnits;
use regproof_verify::{Constant, Inst, Known, Location, Operand, PReg, Param, VReg};

impl Builder<'_, '_> {
    pub(super) fn blocks_and_entry(&mut self) {
        self.function.blocks.reserve(self.nodes.len());
        for _ in self.nodes {
            self.function.add_block();
        }
        if self.palette.vreg_pools == 0 {
            return;
        }
        self.parameters();
        self.common_params = self.function.params.len();
        self.counters();
        let most = if self.on.has(HighPressure) { 6 } else { 3 };
        let first = if self.on.has(Entries) { 1 + self.nodes[0].successors.len() } else { 1 };
        for node in self.nodes[first..].iter().filter(|node| !node.splits_edge) {
            let procedure = self.sometimes(Procedures, 55);
            self.function[node.block].procedure = procedure;
            let in_kernel = self.on.has(Procedures) && !procedure;
            if in_kernel
                || !self.sometimes(BlockParams, if node.predecessors > 1 { 75 } else { 12 })
            {
                continue;
            }
            let mut pool = self.palette.any_pool(&mut self.dice);
            for _ in 0..self.dice.between(1, most) {
                let param = self.new_vreg(pool);
                self.function[node.block].params.push(param);
                if self.dice.chance(25) {
                    pool = self.palette.any_pool(&mut self.dice);
                }
            }
        }
    }

    fn parameters(&mut self) {
        let (target, palette) = (self.target, self.palette);
        let shares_registers = !self.on.has(EntryLoop) && self.dice.chance(15);
        let mut taken = match shares_registers {
            true => RegUnits::default(),
            false => self.convention.busy_on_entry.clone(),
        };
        if let Some(Link::Value(reg, pool)) = self.convention.link {
            let vreg = self.new_vreg(pool);
            self.function.params.push(Param::new(vreg, target.whole(reg)));
            self.scope.set_return_address(vreg);
            taken.insert(target[reg].written());
        }
        let preloads: Vec<PReg> = target.preloads().map(|(_, reg)| reg).collect();
        for &reg in preloads.iter().take(if self.on.has(Preloads) { 5 } else { 0 }) {
            let mut pools = palette.pools[..palette.vreg_pools].iter();
            if let Some(pool) = pools.position(|pool| target.is_member(reg, pool.class))
                && self.tables.is_allocatable(reg)
                && !palette.blocked.overlaps(target[reg].written())
                && self.dice.chance(75)
                && taken.claim(target[reg].written())
            {
                self.parameter(pool, target.whole(reg));
            }
        }
        for row in 0..self.dice.between(1, 4) as u32 {
            let pool = palette.any_pool(&mut self.dice);
            if let Some(location) = self.arrival(pool, row, &mut taken) {
                self.parameter(pool, location);
            }
        }
    }

    /// Which of several entries `node` is.
    pub(super) fn entry_number(&self, node: usize) -> Option<usize> {
        let count = if self.on.has(Entries) { self.nodes[0].successors.len() } else { 0 };
        node.checked_sub(1).filter(|&number| number < count)
    }

    /// Says where the common parameters arrive at `entry`, and gives it some of its own.
    pub(super) fn own_parameters(&mut self, entry: usize) {
        let (target, mut taken) = (self.target, self.convention.busy_on_entry.clone());
        let common = self.function.params[..self.common_params].to_vec();
        let regs = common.iter().filter_map(|param| param.location.register());
        regs.for_each(|reg| taken.insert(target[reg].written()));
        let mut rows = 4..;
        for param in common.into_iter().filter(|_| entry > 0) {
            let may_move = self.scope.return_address != Some(param.vreg) && self.dice.chance(75);
            let pool = self.value(param.vreg).pool;
            let moved = rows
                .next()
                .filter(|_| may_move)
                .and_then(|row| self.arrival(pool, row, &mut taken));
            self.arrives(param.vreg, moved.unwrap_or(param.location), entry);
        }
        for row in rows.take(self.dice.below(4) * self.palette.vreg_pools.min(1)) {
            let pool = self.palette.any_pool(&mut self.dice);
            if let Some(location) = self.arrival(pool, row, &mut taken) {
                let vreg = self.new_vreg(pool);
                self.arrives(vreg, location, entry);
                self.define(vreg);
            }
        }
    }

    fn arrives(&mut self, vreg: VReg, location: Location, entry: usize) {
        let mut param = Param::new(vreg, location);
        param.entry = entry;
        let at = self.function.params.partition_point(|other| other.entry <= entry);
        self.function.params.insert(at, param);
    }

    /// A place for a parameter of `pool`: the slot in `row`, or a register that is not `taken`.
    fn arrival(&mut self, pool: usize, row: u32, taken: &mut RegUnits) -> Option<Location> {
        let (target, own) = (self.target, &self.palette.pools[pool]);
        if self.sometimes(StackArgs, 35) {
            return self.frame.slot(row, pool, own.width).filter(|_| own.direct);
        }
        self.on.has(Params).then_some(())?;
        let start = if self.dice.chance(25) { self.dice.below(own.members.len()) } else { 0 };
        let is_preloaded = |reg| target.preloads().any(|(_, preload)| preload == reg);
        rotated(&own.members, start)
            .find(|&reg| !is_preloaded(reg) && taken.claim(target[reg].written()))
            .map(|reg| target.whole(reg))
    }

    fn parameter(&mut self, pool: usize, location: Location) {
        let vreg = self.new_vreg(pool);
        self.function.params.push(Param::new(vreg, location));
        self.define(vreg);
    }

    /// Makes a register that the finished function reserves its frame pointer.
    pub(super) fn frame_pointer(&mut self) -> Option<()> {
        let (target, function) = (self.target, &mut self.function);
        let base = target.frame_base().filter(|_| self.on.has(FramePointer))?;
        let may_serve = |&reg: &PReg| {
            let overlaps = |at: &&Location| target.overwrites(target.whole(reg), **at);
            target.is_member(reg, base.address_class)
                && self.tables.is_allocatable(reg)
                && target[reg].written() == target[reg].occupied()
                && function.reserved.iter().filter(overlaps).count() == 1
        };
        let pointer =
            function.reserved.iter().filter_map(|&at| target.as_whole(at)).find(may_serve)?;
        function.reserved.retain(|&at| at != target.whole(pointer));
        function.stable.push(pointer);
        let bias = Constant::from(self.dice.one_of([16, -16, 64, 0]));
        let inputs = vec![Operand::Physical(base.register), bias.into()];
        let set_up = Inst::new(Known::Add, vec![Operand::Physical(pointer)], inputs);
        let entries = match function.has_several_entries() {
            true => 1..=self.nodes[0].successors.len(),
            false => 0..=0,
        };
        self.nodes[entries]
            .iter()
            .for_each(|node| function[node.block].insts.insert(0, set_up.clone()));
        Some(())
    }

    fn counters(&mut self) {
        if !self.on.has(Counters) {
            return;
        }
        for _ in 0..self.dice.between(1, 2) {
            let pool = self.palette.any_pool(&mut self.dice);
            let vreg = self.new_vreg(pool);
            self.function[vreg].counter = true;
            // Its zero then lasts only until the first procedure, so later reads are undefined.
            let may_end = self.on.has(NonSsa) && self.on.has(Undefined);
            self.function[vreg].scratch = may_end && self.sometimes(Procedures, 25);
            self.give_home(vreg);
            self.scope.counters.push(vreg);
            self.define(vreg);
        }
    }
}
