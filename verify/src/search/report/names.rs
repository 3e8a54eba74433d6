//! Describes a value in runs of bits, each named by where a reader first meets it.

use crate::kernel::{Head, Layout, NodeId, Slice};
use crate::lower::Lowered;
use crate::pair::{Side, Variable};
use crate::search::defaults::stand_in;
use crate::search::induction::Induction;
use crate::transfer::Bit;
use crate::{Bits, Constant, Function, Integer, Operand, Site, Span, Target};
use rustc_hash::FxHashMap;

/// A bit as a reader knows it: a constant, undefined, or some bit of something with a name.
#[derive(Clone, PartialEq)]
enum Shown {
    Constant(bool),
    Undefined,
    Own,
    Of(String, u32),
}

/// What a variable of the pair is in the listing.
#[derive(Clone, Copy)]
enum Home {
    Virtual(usize),
    Machine(Span),
}

pub(super) struct Namer<'a, 'p> {
    target: &'a Target,
    function: &'a Function,
    layout: &'a Layout,
    label: &'a dyn Fn(NodeId) -> &'a str,
    induction: Induction<'a, 'p>,
    homes: FxHashMap<Variable, Home>,
    /// For each computed bit, the first result that had it, and where in that.
    holders: FxHashMap<Slice, (Site, usize, u32)>,
}

impl<'a, 'p> Namer<'a, 'p> {
    pub(super) fn new(
        target: &'a Target,
        function: &'a Function,
        lowered: &Lowered,
        layout: &'a Layout,
        label: &'a dyn Fn(NodeId) -> &'a str,
        induction: Induction<'a, 'p>,
    ) -> Self {
        let vregs = lowered
            .vregs
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((it.as_variable()?, Home::Virtual(index))));
        let stored = lowered
            .machine_variables(target)
            .map(|(variable, span)| (variable, Home::Machine(span)));
        let homes = vregs.chain(stored).collect();
        Self { target, function, layout, label, induction, homes, holders: FxHashMap::default() }
    }

    pub(super) fn describe(&mut self, site: Site, result: usize, value: Slice) -> String {
        let value = self.induction.rewriter.value(value, None);
        // Each bit, and whether it may be undefined instead.
        let mut shown: Vec<(Shown, bool)> = Vec::new();
        for part in self.induction.rewriter.terms().parts(value) {
            let is_weak = self.induction.rewriter.terms().is_weak(part) && !part.is_undefined();
            let otherwise = is_weak.then(|| stand_in(&mut self.induction, part)).flatten();
            let part = otherwise.map_or(part, |it| self.induction.rewriter.value(it, None));
            for bit in self.induction.rewriter.terms().spell(part) {
                shown.push((self.show(bit, (site, result, shown.len() as u32)), is_weak));
            }
        }
        let (mut runs, mut lo) = (Vec::new(), 0);
        while let Some((first, is_weak)) = shown.get(lo) {
            let run = |step: u32| {
                let continues =
                    |&(distance, (next, weak)): &(u32, &(Shown, bool))| match (first, next) {
                        _ if weak != is_weak => false,
                        (Shown::Of(a, from), Shown::Of(b, to)) => {
                            a == b && from + step * distance == *to
                        }
                        (Shown::Constant(_), Shown::Constant(_)) => true,
                        _ => first == next,
                    };
                (0..).zip(&shown[lo..]).take_while(continues).count()
            };
            let (len, repeated) = (run(1).max(run(0)), run(0) > run(1));
            let value = match first {
                Shown::Undefined => "undefined".to_owned(),
                Shown::Own => "?".to_owned(),
                Shown::Of(name, from) if repeated => {
                    format!("copies of {name}[{from}:{}]", from + 1)
                }
                Shown::Of(name, from) => format!("{name}[{from}:{}]", from + len as u32),
                Shown::Constant(_) => {
                    let is_set = |index| shown[lo + index as usize].0 == Shown::Constant(true);
                    Integer::unsigned(&Bits::from_fn(len as u32, is_set)).to_string()
                }
            };
            let weak = if *is_weak { " or undefined" } else { "" };
            runs.push(format!("[{lo}:{}] = {value}{weak}", lo + len));
            lo += len;
        }
        runs.join(", ")
    }

    fn show(&mut self, bit: Bit, here: (Site, usize, u32)) -> Shown {
        let Some(value) = Slice::of_bit(bit) else { return Shown::Constant(bit == Bit::ONE) };
        let (execution, position) = (&*self.induction.rewriter.execution, value.lo());
        match (execution.terms().head(value), execution.terms().scope(value).join()) {
            (Head::Undefined | Head::Garbage(_), _) => return Shown::Undefined,
            (Head::Choice(_), _) => return Shown::Own,
            (Head::Symbol(index), _) => {
                return Shown::Of(
                    Constant::Symbol(execution.pair().symbols[index as usize].clone()).to_string(),
                    position,
                );
            }
            (Head::Entry(variable), _) => return self.on_entry(variable, position),
            (Head::Phi(index), Some(join)) => {
                let slot = self.layout.phis_of(join)[index as usize];
                if let Some((place, position)) = self.place(slot.variable(), slot.side(), position)
                {
                    return Shown::Of(format!("({place} at {})", (self.label)(join)), position);
                }
            }
            _ => {}
        }
        match *self.holders.entry(value).or_insert(here) {
            holder if holder == here => Shown::Own,
            (site, result, position) => match &self.function[site].results[result] {
                Operand::Virtual(result) => Shown::Of(
                    format!("%{}", self.function[result.vreg].name),
                    result.bits.map_or(0, |bits| bits.lo()) + position,
                ),
                other => Shown::Of(
                    self.function.display_operand(self.target, other).to_string(),
                    position,
                ),
            },
        }
    }

    fn on_entry(&self, variable: Variable, position: u32) -> Shown {
        let Some(&Home::Machine(span)) = self.homes.get(&variable) else { return Shown::Own };
        let param = self.function.params.iter().find_map(|param| {
            let within = position_in(
                &self.target.spans(param.location),
                span.start() + u64::from(position),
            )?;
            Some(Shown::Of(format!("%{}", self.function[param.vreg].name), within))
        });
        let place = self.place(variable, Side::After, position);
        param
            .or(place.map(|(place, position)| Shown::Of(format!("({place} on entry)"), position)))
            .unwrap_or(Shown::Own)
    }

    /// The vreg, register or frame byte that has bit `position` of a variable, and where in that.
    fn place(&self, variable: Variable, side: Side, position: u32) -> Option<(String, u32)> {
        Some(match *self.homes.get(&variable)? {
            Home::Virtual(vreg) => (format!("%{}", self.function.vregs[vreg].name), position),
            Home::Machine(span) if let Some((offset, lo)) = span.frame_position() => {
                (format!("[{offset}]"), lo + position)
            }
            Home::Machine(span) => {
                let sigil = if side == Side::Before { "$" } else { "" };
                (
                    format!("{sigil}{}", self.target[self.target.root_register(span)].name()),
                    position,
                )
            }
        })
    }
}

/// Which bit, of the value that `spans` hold, is at `address`.
fn position_in(spans: &[Span], address: u64) -> Option<u32> {
    let index = spans.iter().position(|span| (span.start()..span.end()).contains(&address))?;
    Some(
        spans[..index].iter().map(|span| span.len()).sum::<u32>()
            + (address - spans[index].start()) as u32,
    )
}
