//! Follows address arithmetic, to guess a plain frame offset for each `[base + N]` of a listing.
//!
//! This is constant propagation over the allocated program, in which a value is a number, or the
//! frame's address plus a number. An access is resolved if its base holds the same such address on
//! every path. No proof trusts that: the lowering has the kernel check each guess.

use crate::evaluate::{evaluate, frame_location, immediate};
use crate::graph::{Graph, Worklist};
use crate::reserved::Reserved;
use crate::target::Piece;
use crate::target::span::{Span, SpanSet, Spans};
use crate::validate::check_shape;
use crate::{
    Bits, BlockId, Constant, Function, Inst, Known, Location, Operand, PReg, Place, Site, Status,
    Target,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The byte offset of each access through a register, or an instruction with one that is not known.
pub(crate) fn guess(
    target: &Target,
    listing: &Function,
    graph: &Graph,
    frame_register: PReg,
) -> Result<FxHashMap<(Site, Location), i32>, Site> {
    let (width, reserved) = (target[frame_register].width(), Reserved::new(target, listing));
    let mut analysis =
        Analysis { target, listing, reserved, width, resolved: FxHashMap::default() };
    let (origin, mut entry) =
        (Quantity { from_frame: true, number: Bits::zero(width) }, State::default());
    analysis.write(&mut entry, target.whole(frame_register), Some(origin));
    analysis.run(graph, entry)?;
    Ok(analysis
        .resolved
        .into_iter()
        .filter_map(|(access, it)| Some((access, it.frame_offset()?)))
        .collect())
}

#[derive(Clone, PartialEq)]
struct Quantity {
    /// Whether the frame's address is added to the number.
    from_frame: bool,
    number: Bits,
}

#[derive(Clone, Default)]
struct State {
    /// The registers that hold an address, by their bits, each with its distance from the frame's.
    addresses: Vec<(Spans, Bits)>,
    /// The bits of registers that hold a number.
    numbers: Vec<(Span, Bits)>,
    /// Values of an address's width, by byte offset.
    frame: BTreeMap<i32, Quantity>,
}

impl State {
    /// Keeps what `other` agrees with, and says whether that lost anything.
    fn meet(&mut self, other: &Self) -> bool {
        let size = |it: &Self| it.addresses.len() + it.numbers.len() + it.frame.len();
        let before = size(self);
        self.addresses.retain(|entry| other.addresses.contains(entry));
        self.numbers.retain(|entry| other.numbers.contains(entry));
        self.frame.retain(|offset, value| other.frame.get(offset) == Some(value));
        size(self) < before
    }
}

struct Analysis<'a> {
    target: &'a Target,
    listing: &'a Function,
    reserved: Reserved<'a>,
    /// The width of an address.
    width: u32,
    resolved: FxHashMap<(Site, Location), Location>,
}

impl Analysis<'_> {
    fn run(&mut self, graph: &Graph, entry: State) -> Result<(), Site> {
        let mut states: FxHashMap<BlockId, State> =
            [(Function::ENTRY, entry)].into_iter().collect();
        let mut worklist = Worklist::forward(graph);
        while let Some(id) = worklist.pop() {
            let (block, mut state) = (&self.listing[id], states[&id].clone());
            let last = block.insts.len() - 1;
            (0..last).try_for_each(|index| self.step(&mut state, Site::new(id, None, index)))?;
            let results = self.read_and_clobber(&mut state, Site::new(id, None, last))?;
            for (number, edge) in block.edges.iter().enumerate() {
                let mut state = state.clone();
                for (index, (at, value)) in results.iter().enumerate().filter(|_| !edge.unwind) {
                    self.write(&mut state, *at, value.clone().filter(|_| edge.has_result(index)));
                }
                for index in 0..edge.code.len() {
                    self.step(&mut state, Site::new(id, Some(number), index))?;
                }
                if states.get_mut(&edge.to).is_none_or(|known| known.meet(&state)) {
                    states.entry(edge.to).or_insert(state);
                    worklist.push(edge.to);
                }
            }
        }
        Ok(())
    }

    fn step(&mut self, state: &mut State, site: Site) -> Result<(), Site> {
        let results = self.read_and_clobber(state, site)?;
        results.into_iter().for_each(|(location, value)| self.write(state, location, value));
        Ok(())
    }

    /// Does all that an instruction does before it writes its results, and returns those.
    fn read_and_clobber(
        &mut self,
        state: &mut State,
        site: Site,
    ) -> Result<Vec<(Location, Option<Quantity>)>, Site> {
        let inst = &self.listing[site];
        if inst.status == Status::Removed {
            return Ok(Vec::new());
        }
        for location in inst.accesses() {
            if let Some((base, displacement)) = location.address() {
                let base = self.read(state, self.target.whole(base)).filter(|base| base.from_frame);
                let plain = base
                    .and_then(|base| frame_location(&base.number, displacement, location.width()));
                self.resolved.insert((site, location), plain.ok_or(site)?);
            }
        }
        let computes =
            inst.opcode.known().is_some() && check_shape(self.target, self.listing, inst).is_ok();
        let results = inst.results.iter().enumerate().filter_map(|(index, result)| {
            Some((
                self.place(site, result)?,
                computes.then(|| self.result(state, site, inst, index)).flatten(),
            ))
        });
        let results = results.collect();
        for lost in inst.clobbers.iter().copied().chain(inst.stack_map()) {
            self.write(state, self.resolved.get(&(site, lost)).copied().unwrap_or(lost), None);
        }
        Ok(results)
    }

    fn place(&self, site: Site, operand: &Operand) -> Option<Location> {
        let location = operand.held_in(self.target)?;
        Some(self.resolved.get(&(site, location)).copied().unwrap_or(location))
    }

    fn result(&self, state: &State, site: Site, inst: &Inst, index: usize) -> Option<Quantity> {
        let known = inst.opcode.known()?;
        if let Some(partner) = inst.partner(index) {
            return self.input(state, site, inst, partner);
        }
        let inputs = (0..inst.inputs.len()).map(|index| self.input(state, site, inst, index));
        let (from_frame, numbers): (Vec<bool>, Vec<Bits>) = inputs
            .map(|input| input.map(|value| (value.from_frame, value.number)))
            .collect::<Option<_>>()?;
        let from_frame = match (known, &from_frame[..]) {
            (Known::Add, [true, false] | [false, true]) | (Known::Sub, [true, false]) => true,
            (Known::Sub, [true, true]) => false,
            _ if from_frame.contains(&true) => return None,
            _ => false,
        };
        let width = self.listing.operand_width(self.target, &inst.results[index])?;
        evaluate(known, &numbers, width).map(|number| Quantity { from_frame, number })
    }

    fn input(&self, state: &State, site: Site, inst: &Inst, index: usize) -> Option<Quantity> {
        let Self { target, listing, .. } = self;
        let operand = &inst.inputs[index];
        let width = listing.operand_width(target, operand);
        let number = match (operand, operand.as_virtual().and_then(|operand| operand.at.as_ref())) {
            (Operand::Constant(Constant::Int(value)), _) => {
                immediate(target, listing, inst, index, value)?
            }
            (_, Some(Place::Constant(Constant::Int(value)))) => value.to_bits(width?),
            _ => {
                return self.read(
                    state,
                    self.place(site, operand).filter(|at| Some(at.width()) == width)?,
                );
            }
        };
        Some(Quantity { from_frame: false, number })
    }

    fn read(&self, state: &State, location: Location) -> Option<Quantity> {
        if self.reserved.is_volatile(location) {
            return None;
        }
        if let Some(offset) = location.frame_offset() {
            return state.frame.get(&offset).filter(|_| location.width() == self.width).cloned();
        }
        let spans = self.target.spans(location);
        if let Some((_, distance)) = state.addresses.iter().find(|(held, _)| *held == spans) {
            return Some(Quantity { from_frame: true, number: distance.clone() });
        }
        let (mut number, mut lo, mut known) = (Bits::zero(location.width()), 0, 0);
        for piece in self.target.pieces(location) {
            let parts = match &piece {
                Piece::Constant(bits) => vec![(0, bits.clone())],
                Piece::Stored(span) => {
                    let parts = state.numbers.iter().filter_map(|(held, bits)| {
                        let common = held.intersection(*span)?;
                        Some((
                            (common.start - span.start) as u32,
                            bits.extract((common.start - held.start) as u32, common.len()),
                        ))
                    });
                    parts.collect()
                }
            };
            for (at, bits) in parts {
                number.insert(lo + at, &bits);
                known += bits.width();
            }
            lo += piece.width();
        }
        (known == location.width()).then_some(Quantity { from_frame: false, number })
    }

    fn write(&self, state: &mut State, location: Location, value: Option<Quantity>) {
        let value = value.filter(|value| value.number.width() == location.width());
        if let Some(offset) = location.frame_offset() {
            let bytes = |width: u32| width.div_ceil(8) as i32;
            let touched = offset - bytes(self.width) + 1..offset + bytes(location.width());
            state.frame.extract_if(touched, |_, _| true).for_each(drop);
            state.frame.extend(
                value.filter(|_| location.width() == self.width).map(|value| (offset, value)),
            );
            return;
        }
        let written: SpanSet = self.target.written(location).into_iter().collect();
        state.addresses.retain(|(held, _)| !written.overlaps(held));
        for (held, bits) in
            state.numbers.extract_if(.., |(held, _)| written.overlaps(&[*held])).collect::<Vec<_>>()
        {
            let rests = written.removed_from(&[held]).into_iter();
            state.numbers.extend(
                rests.map(|it| (it, bits.extract((it.start - held.start) as u32, it.len()))),
            );
        }
        let Some(Quantity { from_frame, number }) = value.filter(|_| !location.is_frame()) else {
            return;
        };
        state
            .numbers
            .extend(self.target.zeroed(location).iter().map(|&it| (it, Bits::zero(it.len()))));
        let (pieces, mut lo) = (self.target.pieces(location), 0);
        if from_frame {
            let stores_all = pieces.iter().all(|piece| matches!(piece, Piece::Stored(_)));
            return state
                .addresses
                .extend(stores_all.then(|| (self.target.spans(location), number)));
        }
        for piece in pieces {
            if let Piece::Stored(span) = piece {
                state.numbers.push((span, number.extract(lo, span.len())));
            }
            lo += piece.width();
        }
    }
}
