//! What the two programs hold, and how an operand of either is read and written.

use super::collector::Heap;
use super::storage::{NamedStorage, Storage};
use super::value::RunValue;
use super::world::{Moment, World, key_of};
use crate::target::Piece;
use crate::target::span::SpanSet;
use crate::{Bits, BlockId, Constant, Function, Location, Operand, Target, VReg, VirtualOperand};

pub(super) struct State<'a> {
    target: &'a Target,
    function: &'a Function,
    world: &'a World,
    on_entry: Storage,
    machine: Storage,
    named: NamedStorage,
    /// The registers that the original names. Writes to others need not be recorded for it.
    named_bits: &'a SpanSet,
    /// None for a vreg that is all undefined.
    vregs: Vec<Option<RunValue>>,
    pub(super) heap: Heap,
    garbage_drawn: u64,
}

impl<'a> State<'a> {
    pub(super) fn on_entry(
        target: &'a Target,
        function: &'a Function,
        named_bits: &'a SpanSet,
        world: &'a World,
    ) -> Self {
        let mut on_entry = Storage::default();
        for (span, bits) in &world.given.on_entry {
            on_entry.write(world, *span, |at| bits.word_at(at));
        }
        if let Some((reg, lane)) =
            function.mask.zip(world.lane).filter(|_| !world.seed.is_multiple_of(4))
        {
            // A lane that is off from the start does nothing.
            let bit = crate::BitRange::new(lane.index, lane.index + 1)
                .and_then(|it| target.whole(reg).slice(it));
            bit.into_iter()
                .flat_map(|it| target.occupied(it))
                .for_each(|it| on_entry.write(world, it, |_| 1));
        }
        let vregs = vec![None; function.vregs.len()];
        let (machine, named) = (on_entry.clone(), NamedStorage::default());
        let mut state = Self {
            target,
            function,
            world,
            on_entry,
            machine,
            named,
            named_bits,
            vregs,
            heap: Heap::default(),
            garbage_drawn: 0,
        };
        for (index, vreg) in function.vregs.iter().enumerate() {
            let zero = vreg.counter.then(|| Constant::from(0));
            let first = vreg.literal.as_deref().or(zero.as_ref());
            state.vregs[index] =
                first.map(|it| state.constant(it, target[vreg.class].width()).into());
        }
        state.take_parameters(None);
        state
    }

    /// Gives their values to the parameters that arrive on `edge`, or at the start.
    pub(super) fn take_parameters(&mut self, edge: Option<(BlockId, usize)>) {
        for param in self.function.arrivals(edge) {
            self.set_vreg(param.vreg, Some(self.read(param.location).into()));
        }
    }

    pub(super) fn constant(&self, constant: &Constant, width: u32) -> Bits {
        match constant {
            Constant::Int(value) => value.to_bits(width),
            Constant::Symbol(name) => self.world.symbol(name, width),
        }
    }

    /// The bits of `location`, if they are one run and none is constant, as nearly all are.
    fn only_span(&self, location: Location) -> Option<crate::Span> {
        // A tuple's units are merged, whatever the order of its parts.
        let is_tuple = location.register().is_some_and(|reg| self.target[reg].spans().len() > 1);
        match *self.target.units_held(location) {
            [span] if !is_tuple && span.len() == location.width() => Some(span),
            _ => None,
        }
    }

    fn read_from(&self, storage: &Storage, location: Location) -> Bits {
        if let Some(span) = self.only_span(location) {
            return storage.read(self.world, span);
        }
        let mut bits = Bits::zero(location.width());
        let mut at = 0;
        for piece in self.target.pieces(location) {
            let part = match piece {
                Piece::Stored(span) => storage.read(self.world, span),
                Piece::Constant(part) => part,
            };
            bits.insert(at, &part);
            at += part.width();
        }
        bits
    }

    pub(super) fn read(&self, location: Location) -> Bits {
        self.read_from(&self.machine, location)
    }

    pub(super) fn read_on_entry(&self, location: Location) -> Bits {
        self.read_from(&self.on_entry, location)
    }

    pub(super) fn write(&mut self, location: Location, bits: &Bits, moment: Moment) {
        let (target, world) = (self.target, self.world);
        for &span in &target.spoiled(location) {
            self.fill_with_garbage(span, moment);
        }
        target.zeroed(location).iter().for_each(|&span| self.machine.write(world, span, |_| 0));
        self.store(location, bits);
    }

    /// Changes the bits of `location`, and no others.
    pub(super) fn store(&mut self, location: Location, bits: &Bits) {
        let (target, world) = (self.target, self.world);
        if let Some(span) = self.only_span(location) {
            return self.machine.write(world, span, |at| bits.word_at(at));
        }
        let mut lo = 0;
        for piece in target.pieces(location) {
            if let Piece::Stored(span) = piece {
                self.machine.write(world, span, |at| bits.word_at(lo + at));
            }
            lo += piece.width();
        }
    }

    pub(super) fn clobber(&mut self, location: Location, moment: Moment) {
        for &span in self.target.units_written(location).iter() {
            self.fill_with_garbage(span, moment);
        }
    }

    /// New garbage, of the kind that `undef` writes.
    pub(super) fn garbage_for(&mut self, location: Location, moment: Moment) -> Bits {
        for span in self.target.occupied(location) {
            self.fill_with_garbage(span, moment);
        }
        self.read(location)
    }

    pub(super) fn fill_with_garbage(&mut self, span: crate::Span, moment: Moment) {
        let (world, drawn) = (self.world, &mut self.garbage_drawn);
        self.machine.write(world, span, |_| {
            *drawn += 1;
            world.word(key_of(("garbage", *drawn)))
        });
        for (given, bits) in world.given.garbage.get(&moment).into_iter().flatten() {
            if let Some(common) = given.intersection(span) {
                let lo = (common.start - given.start) as u32;
                self.machine.write(world, common, |at| bits.word_at(lo + at));
            }
        }
    }

    /// The original's value of a vreg operand or a `$` register; of anything else, no bits.
    pub(super) fn read_original(&mut self, operand: &Operand) -> RunValue {
        match operand {
            Operand::Virtual(operand) => match (&self.vregs[operand.vreg.index()], operand.bits) {
                (Some(value), None) => value.clone(),
                (Some(value), Some(bits)) => value.extract(bits.lo(), bits.width()),
                (None, _) => RunValue::undefined(self.function.virtual_width(self.target, operand)),
            },
            Operand::Physical(reg) => {
                if let Some(span) = self.only_span(self.target.whole(*reg)) {
                    return self.named.read(self.world, &self.on_entry, span);
                }
                let mut value = RunValue::undefined(self.target[*reg].width());
                let mut at = 0;
                for piece in self.target.pieces(self.target.whole(*reg)) {
                    let part = match piece {
                        Piece::Stored(span) => self.named.read(self.world, &self.on_entry, span),
                        Piece::Constant(bits) => bits.into(),
                    };
                    value.insert(at, &part);
                    at += part.width();
                }
                value
            }
            _ => RunValue::undefined(0),
        }
    }

    pub(super) fn set_vreg(&mut self, vreg: VReg, value: Option<RunValue>) {
        if let Some(value) = value.as_ref().filter(|_| self.function[vreg].reference) {
            self.heap.add(value);
        }
        self.vregs[vreg.index()] = value;
    }

    pub(super) fn write_original(&mut self, operand: &Operand, value: RunValue) {
        match *operand {
            Operand::Virtual(VirtualOperand { vreg, bits: None, .. }) => {
                self.set_vreg(vreg, Some(value))
            }
            Operand::Virtual(VirtualOperand { vreg, bits: Some(bits), .. }) => {
                let width = self.function.vreg_width(self.target, vreg);
                let mut whole =
                    self.vregs[vreg.index()].take().unwrap_or_else(|| RunValue::undefined(width));
                whole.insert(bits.lo(), &value);
                self.set_vreg(vreg, Some(whole));
            }
            Operand::Physical(reg) => {
                let (target, location) = (self.target, self.target.whole(reg));
                let mut write = |span, value: &RunValue| {
                    self.named.write(self.world, &self.on_entry, span, value)
                };
                target
                    .spoiled(location)
                    .into_iter()
                    .for_each(|span| write(span, &RunValue::undefined(span.len())));
                target
                    .zeroed(location)
                    .iter()
                    .for_each(|&span| write(span, &Bits::zero(span.len()).into()));
                let mut lo = 0;
                for piece in target.pieces(location) {
                    if let Piece::Stored(span) = piece {
                        write(span, &value.extract(lo, span.len()));
                    }
                    lo += piece.width();
                }
            }
            _ => {}
        }
    }

    pub(super) fn clobber_original(&mut self, location: Location) {
        self.target.units_written(location).iter().for_each(|&span| self.lose_original(span));
    }

    pub(super) fn lose_original(&mut self, span: crate::Span) {
        if self.named_bits.overlaps(&[span]) {
            self.named.write(self.world, &self.on_entry, span, &RunValue::undefined(span.len()));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::Graph;
    use crate::interpreter::{Search, Style, World};
    use crate::{Bits, Function, Site, Span, parse};

    #[test]
    fn given_garbage_is_left_at_its_moment_and_in_its_bits() {
        let text = "target x86_64
            fn f(%a:xmm([8])) {
            entry:
              call clobbers([8]:128)
              ret %a(any)@[8]
            }";
        let file = parse(text).unwrap();
        let (listing, mut world) = (&file.functions[0], World::new(0, Style::Uniform));
        let garbage = Bits::from_words(192, |index| 10 + index as u64);
        let moment = (0, Site::new(Function::ENTRY, None, 0));
        world.given.garbage.insert(moment, vec![(Span::frame(0, 192), garbage.clone())]);
        let graph = Graph::new(listing);
        let failure = Search::new(&file.target, listing, &graph, 0).replay(&world, &[]);
        assert_eq!(failure.unwrap_err().witness.unwrap().found, garbage.extract(64, 128));
    }
}
