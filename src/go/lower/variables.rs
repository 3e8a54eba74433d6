//! The variables that share bytes of the frame, as `mergelocals` lets large ones do.
//!
//! The contents of each are one unknown value, which every access reads and a write replaces. The
//! program after is the program before, except that a write spoils each variable that it overlaps.
//! An instruction accesses a variable if it names it, or has memory and an argument that was
//! computed from its address.

use super::{Lowering, PlaceList};
use crate::go::facts::{Function, Index, Origin, Part, Role, SsaValue, Traits};
use crate::go::step::Step;
use regproof_verify::Error;
use regproof_verify::pair::{Pair, Side};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
struct Access {
    variable: u32,
    reads: bool,
    writes: bool,
}

pub(in crate::go) struct Sharing<'a> {
    function: &'a Function,
    index: &'a Index<'a>,
    /// For each variable that overlaps others, those others.
    overlaps: BTreeMap<u32, Vec<u32>>,
    /// For the ID of a value, those of these variables that it may point into.
    pointers: FxHashMap<u32, SmallVec<[u32; 2]>>,
}

/// A variable that has spill slots, and that other instructions reach too, unless nothing writes it.
/// Go's tables do not say which bytes those touch, and the pair of an allocation has only the slots.
pub(in crate::go) fn also_in_memory<'a>(
    function: &'a Function,
    index: &Index<'a>,
) -> Option<&'a str> {
    let mut uses = vec![[false; 3]; function.variables.len()];
    for value in function.values(index.stage) {
        let Some(variable) = function.variable_of(index, value) else { continue };
        let (role, [is_slot, is_in_memory, is_written]) =
            (function.role(value), &mut uses[variable as usize]);
        *is_slot |= role != Role::Instruction;
        *is_in_memory |= role == Role::Instruction;
        let writes = Traits::WRITES_SYMBOL | Traits::TAKES_ADDRESS;
        *is_written |= role == Role::Spill || function.opcode(value).traits.intersects(writes);
    }
    uses.iter().position(|it| *it == [true; 3]).map(|it| &*function.variables[it].name)
}

impl<'a> Sharing<'a> {
    /// None if no two variables that the code uses share a byte.
    pub(in crate::go) fn of(function: &'a Function, index: &'a Index<'a>) -> Option<Self> {
        let (overlaps, pointers) = Default::default();
        let mut this = Self { function, index, overlaps, pointers };
        let mut used: Vec<u32> =
            function.values(index.stage).filter_map(|it| this.named(it)).collect();
        let bytes = |it: u32| {
            let variable = &function.variables[it as usize];
            variable.offset..variable.offset + variable.size
        };
        used.retain(|&it| !bytes(it).is_empty());
        used.sort_unstable_by_key(|&it| (bytes(it).start, it));
        used.dedup();
        for (position, &low) in used.iter().enumerate() {
            let later = used[position + 1..].iter();
            for &high in later.take_while(|&&it| bytes(it).start < bytes(low).end) {
                this.overlaps.entry(low).or_default().push(high);
                this.overlaps.entry(high).or_default().push(low);
            }
        }
        if this.overlaps.is_empty() {
            return None;
        }
        while this.follow_addresses() {}
        Some(this)
    }

    fn named(&self, value: &'a SsaValue) -> Option<u32> {
        self.function.variable_of(self.index, value)
    }

    fn has_memory(&self, value: &'a SsaValue) -> bool {
        self.function.role(value) == Role::Instruction
            && self.index.args(value).any(|it| self.function.part(it) == Part::Placeless)
    }

    fn pointed_into(&self, value: &SsaValue) -> impl Iterator<Item = u32> {
        value.args.iter().filter_map(|it| self.pointers.get(&it.0)).flatten().copied()
    }

    /// One round of finding the pointers. Says whether it found more.
    fn follow_addresses(&mut self) -> bool {
        let (function, mut has_grown) = (self.function, false);
        for value in function.values(self.index.stage) {
            let has_bits =
                function.type_of(value).parts.iter().any(|it| matches!(it, Part::Bits(_)));
            let own = self.named(value).filter(|_| function.has(value, Traits::TAKES_ADDRESS));
            let passes_on = has_bits && !self.has_memory(value);
            let passed = self.pointed_into(value).filter(|_| passes_on);
            let all = own.filter(|it| self.overlaps.contains_key(it)).into_iter().chain(passed);
            for variable in all.collect::<SmallVec<[u32; 2]>>() {
                let known = self.pointers.entry(value.id.0).or_default();
                if !known.contains(&variable) {
                    known.push(variable);
                    has_grown = true;
                }
            }
        }
        has_grown
    }

    fn accesses(&self, value: &'a SsaValue) -> Vec<Access> {
        let function = self.function;
        let direct = self.named(value).filter(|it| self.overlaps.contains_key(it));
        let direct =
            direct.filter(|_| !function.has(value, Traits::TAKES_ADDRESS)).map(|variable| {
                let is_spill = function.role(value) == Role::Spill;
                let all = Part::Bits((8 * function.variables[variable as usize].size) as u32);
                let writes = is_spill || function.has(value, Traits::WRITES_SYMBOL);
                Access { variable, reads: !is_spill || function.part(value) != all, writes }
            });
        // Only what gives a new memory can write.
        let writes = function.type_of(value).parts.contains(&Part::Placeless);
        let indirect = self.pointed_into(value).filter(|_| self.has_memory(value));
        let indirect = indirect.map(|variable| Access { variable, reads: true, writes });
        direct.into_iter().chain(indirect).collect()
    }

    /// The name of the variable that is input `input` of the event for `value`.
    pub(in crate::go) fn read_by(&self, value: &'a SsaValue, input: usize) -> Option<&'a str> {
        let access = self.accesses(value).into_iter().filter(|it| it.reads).nth(input)?;
        Some(&self.function.variables[access.variable as usize].name)
    }

    pub(in crate::go) fn lower(&self, step: Step<'a>) -> Result<Pair, Error> {
        let mut lowering = Lowering::new(step);
        let contents: BTreeMap<_, _> =
            self.overlaps.keys().map(|&it| (it, lowering.pair.argument(64))).collect();
        let access = lowering.pair.effect("access");
        for side in [Side::Before, Side::After] {
            lowering.pair.switch_to(side);
            for block in self.index.blocks {
                let label = lowering.label(block.id);
                lowering.pair.start(label);
                for value in &block.values {
                    lowering.mark(Origin::Value(value.id));
                    let (pair, accesses) = (&mut lowering.pair, self.accesses(value));
                    if self.function.role(value) == Role::VarDef && side == Side::Before {
                        let renewed = self.function.form(value).variable;
                        renewed
                            .and_then(|it| contents.get(&it))
                            .inspect(|&&it| pair.undefine(&[it]));
                    }
                    if accesses.is_empty() {
                        continue;
                    }
                    let read =
                        accesses.iter().filter(|it| it.reads).map(|it| contents[&it.variable]);
                    let written = accesses.iter().filter(|it| it.writes).map(|it| it.variable);
                    let results: PlaceList = written.clone().map(|it| contents[&it]).collect();
                    pair.event(access, &results, &read.collect::<PlaceList>());
                    if side == Side::After && !results.is_empty() {
                        let spoiled = written.flat_map(|it| &self.overlaps[&it]);
                        pair.undefine(&spoiled.map(|it| contents[it]).collect::<PlaceList>());
                    }
                }
                let labels = lowering.successors(block);
                lowering.end(block, &[], &labels);
            }
        }
        lowering.pair.finish()
    }
}
