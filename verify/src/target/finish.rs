//! Works out what follows from a whole target description, and refuses one that contradicts itself.

use super::banks::FRAME;
use super::span::{Span, SpanSet, Spans};
use super::{Builder, Piece, Target};
use crate::error::fail;
use crate::{Bits, Error, PReg};
use std::sync::atomic::{AtomicU64, Ordering};

impl Builder {
    pub(crate) fn finish(mut self) -> Result<Target, Error> {
        self.place_constants()?;
        self.derive_footprints();
        self.spread_reservations();
        self.spread_hardware_indices();
        self.assign_banks()?;
        self.check_spill_routes()?;
        if let Some(base) = &self.target.frame_base {
            let reg = &self.target[base.register];
            if !reg.is_stable() || reg.has_constant_bits {
                fail!(self.frame_base_pos, "the frame register `{}` must be `stable`", reg.name);
            }
        }
        static NEXT_IDENTITY: AtomicU64 = AtomicU64::new(1);
        self.target.identity = NEXT_IDENTITY.fetch_add(1, Ordering::Relaxed);
        Ok(self.target)
    }

    fn bits_of_all(&self, regs: &[PReg]) -> SpanSet {
        regs.iter().flat_map(|&reg| self.target[reg].occupied()).copied().collect()
    }

    /// Lays the constants out by address. Two may share bits if they agree on them.
    fn place_constants(&mut self) -> Result<(), Error> {
        let mut parts = Vec::new();
        for (pos, reg, value) in &self.constants {
            let mut lo = 0;
            for &span in &self.target[*reg].spans {
                parts.push((span, value.extract(lo, span.len()), *pos));
                lo += span.len();
            }
        }
        parts.sort_by_key(|&(span, ..)| span.start);
        let mut placed: Vec<(Span, Bits)> = Vec::new();
        let mut latest = Default::default();
        for (span, value, pos) in parts {
            match placed.last_mut().filter(|(last, _)| last.overlaps(span)) {
                Some((last, held)) => {
                    latest = pos.max(latest);
                    let at = (span.start - last.start) as u32;
                    let common = (last.end.min(span.end) - span.start) as u32;
                    if held.extract(at, common) != value.extract(0, common) {
                        fail!(latest, "this gives bits of a constant register a second value");
                    }
                    last.end = last.end.max(span.end);
                    *held = held.zext(last.len());
                    held.insert(at, &value);
                }
                None => {
                    latest = pos;
                    placed.push((span, value));
                }
            }
        }
        self.target.constant_bits = placed.iter().map(|&(span, _)| span).collect();
        self.target.constants = placed;
        Ok(())
    }

    fn derive_footprints(&mut self) {
        let target = &mut self.target;
        for id in target.registers() {
            let spoiled = target.spoiled_by(&target[id].spans);
            let (constant_bits, reg) = (&target.constant_bits, &mut target.registers[id.index()]);
            reg.has_constant_bits = constant_bits.overlaps(&reg.spans);
            reg.occupied = constant_bits.removed_from(&reg.spans).into_iter().collect();
            reg.zeroed = constant_bits.removed_from(&reg.zeroed);
            reg.clobbered = constant_bits.removed_from(&reg.clobbered);
            reg.spoiled = spoiled;
            let spoiled: Spans = constant_bits.removed_from(&reg.spoiled);
            reg.written = reg
                .occupied()
                .iter()
                .chain(&reg.zeroed)
                .chain(&reg.clobbered)
                .chain(&spoiled)
                .copied()
                .collect();
            if reg.occupied().is_empty() {
                target.registers[id.index()].constant = Some(constant_value(target, id));
            }
        }
    }

    fn spread_reservations(&mut self) {
        let stable = self.bits_of_all(&self.stable);
        let declared = self.bits_of_all(&self.reserved);
        let unallocatable = self.bits_of_all(&self.unallocatable);
        let volatile: SpanSet = stable.removed_from(declared.spans()).into_iter().collect();
        let reserved: SpanSet = stable.spans().iter().chain(declared.spans()).copied().collect();
        for reg in &mut self.target.registers {
            reg.volatile = volatile.overlaps(reg.occupied());
            reg.reserved = reserved.overlaps(reg.occupied());
            reg.unallocatable = unallocatable.overlaps(reg.occupied());
            reg.writes_reserved = reserved.overlaps(reg.written());
            reg.writes_unallocatable = unallocatable.overlaps(reg.written());
        }
        // A constant overlaps nothing, not even itself, but it can still be named.
        for reg in self.reserved.iter().chain(&self.stable) {
            self.target.registers[reg.index()].reserved = true;
        }
        for reg in &self.unallocatable {
            self.target.registers[reg.index()].unallocatable = true;
        }
        self.target.reserved_bits = reserved;
        self.target.unallocatable_bits = unallocatable;
    }

    fn spread_hardware_indices(&mut self) {
        let target = &mut self.target;
        for id in target.registers() {
            let root = target.roots[target.root_index(target[id].spans[0])].users[0];
            let index = target[id].hardware_index.or(target[root].hardware_index);
            target.registers[id.index()].hardware_index = index;
        }
    }

    fn assign_banks(&mut self) -> Result<(), Error> {
        for (bank, (pos, members)) in self.bank_members.iter().enumerate() {
            if let Some(&twice) = members.iter().find(|&&reg| self.target[reg].banks != 0) {
                fail!(*pos, "`{}` is in two banks", self.target[twice].name);
            }
            let bits: SpanSet =
                members.iter().flat_map(|&reg| &self.target[reg].spans).copied().collect();
            for reg in &mut self.target.registers {
                reg.banks |= u32::from(bits.overlaps(&reg.spans)) << bank;
            }
        }
        let Target { classes, registers, .. } = &mut self.target;
        for class in classes {
            class.banks =
                class.members.iter().fold(0, |mask, reg| mask | registers[reg.index()].banks);
        }
        Ok(())
    }

    fn check_spill_routes(&self) -> Result<(), Error> {
        let target = &self.target;
        let masks = |regs: &mut dyn Iterator<Item = PReg>| {
            let writable =
                regs.filter(|&reg| !target[reg].reserved && !target[reg].has_constant_bits);
            let mut masks: Vec<u32> = writable.map(|reg| target[reg].banks).collect();
            masks.sort_unstable();
            masks.dedup();
            masks
        };
        // A register in several banks can do nothing that its parts cannot.
        let mut stops = masks(&mut target.registers());
        stops.retain(|mask| mask.count_ones() <= 1);
        for (class, &pos) in target.classes.iter().zip(&self.class_positions) {
            for banks in masks(&mut class.members.iter().copied()) {
                let frame = 1 << FRAME;
                if !target.has_route(banks, frame, &stops)
                    || !target.has_route(frame, banks, &stops)
                {
                    let name = class.name();
                    fail!(
                        pos,
                        "there is no way to spill class `{name}`: no legal copies lead to the frame and back"
                    );
                }
            }
        }
        Ok(())
    }
}

fn constant_value(target: &Target, reg: PReg) -> Bits {
    let mut value = Bits::zero(target[reg].width());
    let mut lo = 0;
    for piece in target.pieces(target.whole(reg)) {
        if let Piece::Constant(part) = piece {
            value.insert(lo, &part);
            lo += part.width();
        }
    }
    value
}
