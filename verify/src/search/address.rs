//! Follows address arithmetic, to turn each `[base + N]` of a listing into a plain frame offset.
//!
//! This is constant propagation over the allocated program, in which a value is a number, or the
//! frame's address plus a number. An access is resolved only if its base holds the same such
//! address on every path, so the other judges can work on plain offsets.

use crate::evaluate::{evaluate, frame_location, immediate};
use crate::graph::{Graph, Worklist};
use crate::reserved::Reserved;
use crate::validate::check_shape;
use crate::{
    Bits, BlockId, Constant, Function, Inst, Known, Location, Operand, Place, Site, Status, Target,
};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// `listing` with a plain offset for each frame access through a register. None if it is not valid,
/// or an address is not known.
pub fn with_frame_offsets<'a>(target: &Target, listing: &'a Function) -> Option<Cow<'a, Function>> {
    crate::validate(target, listing).ok()?;
    resolve(target, listing, &Graph::new(listing)).ok()
}

/// `listing` with plain offsets, or an instruction whose address is not known.
pub(crate) fn resolve<'a>(
    target: &Target,
    listing: &'a Function,
    graph: &Graph,
) -> Result<Cow<'a, Function>, Site> {
    let is_based = |operand: &Operand| operand.location().is_some_and(|at| at.address().is_some());
    let frame_base = target
        .frame_base()
        .filter(|_| listing.insts().any(|(_, inst)| inst.operands().any(is_based)));
    let Some(frame_base) = frame_base else {
        return Ok(Cow::Borrowed(listing));
    };
    let width = target[frame_base.register].width();
    let reserved = Reserved::new(target, listing);
    let mut analysis =
        Analysis { target, listing, reserved, width, resolved: FxHashMap::default() };
    let origin = Value { from_frame: true, number: Bits::zero(width) };
    let entry = State {
        registers: vec![(target.whole(frame_base.register), origin)],
        frame: BTreeMap::new(),
    };
    analysis.run(graph, entry)?;

    let mut plain = listing.clone();
    for ((site, _), inst) in listing.insts().zip(plain.insts_mut()) {
        for location in inst.operands_mut().filter_map(Operand::location_mut) {
            if location.address().is_some() {
                *location = *analysis.resolved.get(&(site, *location)).ok_or(site)?;
            }
        }
    }
    Ok(Cow::Owned(plain))
}

#[derive(Clone, PartialEq)]
struct Value {
    /// Whether the frame's address is added to the number.
    from_frame: bool,
    number: Bits,
}

#[derive(Clone)]
struct State {
    registers: Vec<(Location, Value)>,
    /// Values of an address's width, by byte offset.
    frame: BTreeMap<i32, Value>,
}

impl State {
    /// Keeps what `other` agrees with, and says whether that lost anything.
    fn meet(&mut self, other: &Self) -> bool {
        let before = self.registers.len() + self.frame.len();
        self.registers.retain(|entry| other.registers.contains(entry));
        self.frame.retain(|offset, value| other.frame.get(offset) == Some(value));
        self.registers.len() + self.frame.len() < before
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
            let results_exist = block.edges.iter().all(|edge| edge.has_all_results());
            for index in 0..block.insts.len() {
                let trusted = results_exist || index + 1 < block.insts.len();
                self.step(&mut state, Site::new(id, None, index), trusted)?;
            }
            for (number, edge) in block.edges.iter().enumerate() {
                let mut state = state.clone();
                for index in 0..edge.code.len() {
                    self.step(&mut state, Site::new(id, Some(number), index), true)?;
                }
                if states.get_mut(&edge.to).is_none_or(|known| known.meet(&state)) {
                    states.entry(edge.to).or_insert(state);
                    worklist.push(edge.to);
                }
            }
        }
        Ok(())
    }

    fn step(&mut self, state: &mut State, site: Site, results_exist: bool) -> Result<(), Site> {
        let inst = &self.listing[site];
        if inst.status == Status::Removed {
            return Ok(());
        }
        for location in inst.operands().filter_map(Operand::location) {
            if let Some((base, displacement)) = location.address() {
                let base = self.read(state, self.target.whole(base)).filter(|base| base.from_frame);
                let plain = base
                    .and_then(|base| frame_location(&base.number, displacement, location.width()));
                self.resolved.insert((site, location), plain.ok_or(site)?);
            }
        }
        let computes = results_exist && check_shape(self.target, self.listing, inst).is_ok();
        let values = (0..inst.results.len())
            .map(|index| computes.then(|| self.result(state, site, inst, index))?);
        let values: Vec<Option<Value>> = values.collect();
        inst.clobbers.iter().chain(&inst.roots).for_each(|&lost| self.write(state, lost, None));
        for (result, value) in inst.results.iter().zip(values) {
            if let Some(location) = self.place(site, result) {
                self.write(state, location, value);
            }
        }
        Ok(())
    }

    fn place(&self, site: Site, operand: &Operand) -> Option<Location> {
        let location = operand.held_in(self.target)?;
        Some(self.resolved.get(&(site, location)).copied().unwrap_or(location))
    }

    fn result(&self, state: &State, site: Site, inst: &Inst, index: usize) -> Option<Value> {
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
            _ if from_frame.contains(&true) => return None,
            _ => false,
        };
        let width = self.listing.operand_width(self.target, &inst.results[index])?;
        evaluate(known, &numbers, width).map(|number| Value { from_frame, number })
    }

    fn input(&self, state: &State, site: Site, inst: &Inst, index: usize) -> Option<Value> {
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
        Some(Value { from_frame: false, number })
    }

    fn read(&self, state: &State, location: Location) -> Option<Value> {
        if self.reserved.is_volatile(location) {
            return None;
        }
        if let Some(offset) = location.frame_offset() {
            return state.frame.get(&offset).filter(|_| location.width() == self.width).cloned();
        }
        if let Some(number) =
            self.target.as_whole(location).and_then(|reg| self.target[reg].constant())
        {
            return Some(Value { from_frame: false, number: number.clone() });
        }
        let spans = self.target.spans(location);
        let entry = state.registers.iter().find(|(held, _)| self.target.spans(*held) == spans);
        entry.map(|(_, value)| value.clone())
    }

    fn write(&self, state: &mut State, location: Location, value: Option<Value>) {
        let value = value.filter(|value| value.number.width() == location.width());
        if let Some(offset) = location.frame_offset() {
            let bytes = |width: u32| width.div_ceil(8) as i32;
            let touched = offset - bytes(self.width) + 1..offset + bytes(location.width());
            state.frame.extract_if(touched, |_, _| true).for_each(drop);
            state.frame.extend(
                value.filter(|_| location.width() == self.width).map(|value| (offset, value)),
            );
        } else {
            state.registers.retain(|&(held, _)| !self.target.overwrites(location, held));
            let stores_all =
                location.register().is_some_and(|reg| !self.target[reg].has_constant_bits());
            state.registers.extend(value.filter(|_| stores_all).map(|value| (location, value)));
        }
    }
}
