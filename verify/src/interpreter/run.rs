//! One run of a function by its real branches, with a record of what it does.

use super::value::RunValue;
use super::world::mix;
use super::{Driver, Interpreter, Style, World};
use crate::error::fail;
use crate::target::Piece;
use crate::{
    Bits, BlockId, Error, Failure, Function, Inst, Integer, Opcode, Operand, Site, Target,
};

/// How to run a function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunOptions {
    /// Decides every value and every choice that nothing else does.
    pub seed: u64,
    /// The first parameters' values, in order.
    pub arguments: Vec<Integer>,
    /// The successors to take at the first terminators, whatever they test.
    pub path: Vec<usize>,
    /// The run stops at the first terminator after this many instructions.
    pub max_steps: usize,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { seed: 0, arguments: Vec::new(), path: Vec::new(), max_steps: 10_000 }
    }
}

/// What a run did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// Each instruction of the original that ran.
    pub events: Vec<Event>,
    /// Why it ended.
    pub ending: Ending,
}

/// One run of an instruction of the original. A value is None if it is an opaque instruction's
/// constant, or if none of its bits is defined.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// The instruction.
    pub site: Site,
    /// What it read.
    pub inputs: Vec<Option<Bits>>,
    /// What it gave.
    pub results: Vec<Option<Bits>>,
}

/// Why a run ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Ending {
    /// It left the function.
    Exited,
    /// It used up its steps.
    OutOfSteps,
    /// The allocated program and the original differed.
    Differed(Box<Failure>),
}

/// A terminator whose first input decides where it goes.
#[derive(Clone, Copy)]
pub(crate) enum Branch {
    /// `br`: the first successor unless the input is zero, and then the second.
    IfNonZero,
    /// `switch`: the successor with that number, or the last.
    Switch,
}

impl Branch {
    pub(crate) fn of(inst: &Inst) -> Option<Self> {
        match &inst.opcode {
            Opcode::Effect(name) if &**name == "br" => Some(Self::IfNonZero),
            Opcode::Effect(name) if &**name == "switch" => Some(Self::Switch),
            _ => None,
        }
    }

    /// The value that a branch tests, if that is an immediate.
    pub(crate) fn immediate(condition: &Operand) -> Option<Bits> {
        let value = condition.as_constant()?.as_int()?;
        Some(Bits::from_u64(64, value.to_i64().map_or(u64::MAX, i64::cast_unsigned)))
    }
}

struct RealBranches<'a> {
    function: &'a Function,
    options: &'a RunOptions,
    terminators: usize,
    events: Vec<Event>,
    ending: Ending,
    bad_choice: Option<(Site, usize)>,
}

impl Driver for RealBranches<'_> {
    fn choose(&mut self, id: BlockId, condition: Option<&Bits>) -> Option<usize> {
        let block = &self.function[id];
        let (last, site) =
            (block.edges.len().checked_sub(1)?, Site::new(id, None, block.insts.len() - 1));
        if self.events.len() >= self.options.max_steps {
            self.ending = Ending::OutOfSteps;
            return None;
        }
        self.terminators += 1;
        if let Some(&given) = self.options.path.get(self.terminators - 1) {
            self.bad_choice = (given > last).then_some((site, given));
            return Some(given);
        }
        let immediate = self.function[site].inputs.first().and_then(Branch::immediate);
        let condition = immediate.as_ref().or(condition).filter(|bits| bits.width() > 0);
        Some(match Branch::of(&self.function[site]).zip(condition) {
            Some((Branch::IfNonZero, value)) => usize::from(value.is_zero()).min(last),
            None if self.function[site].opcode == Opcode::Enter => 0,
            Some((Branch::Switch, value)) => value.saturate(last as u32) as usize,
            None => {
                (mix(mix(self.options.seed) ^ self.terminators as u64) % (last as u64 + 1)) as usize
            }
        })
    }

    fn observe(&mut self, site: Site, inputs: &[RunValue], results: &[RunValue]) {
        let shown = |value: &RunValue| (!value.open.not().is_zero()).then(|| value.bits.clone());
        self.events.push(Event {
            site,
            inputs: inputs.iter().map(shown).collect(),
            results: results.iter().map(shown).collect(),
        });
    }
}

/// `function` is valid, and if it is `allocated` it has passed the rules.
pub(crate) fn run(
    target: &Target,
    function: &Function,
    allocated: bool,
    options: &RunOptions,
) -> Result<Run, Error> {
    // The first choice of a function with several entries is the entry: the usual one unless given.
    let entry = function.has_several_entries().then(|| options.path.first().copied().unwrap_or(0));
    let params = || function.arrivals(entry.map(|number| (Function::ENTRY, number)));
    let (given, taken) = (options.arguments.len(), params().count());
    if given > taken {
        fail!(
            function.pos,
            "`{}` has {taken} parameters, and is given {given} arguments",
            function.name.escape_debug()
        );
    }
    let mut world = World::new(options.seed, Style::Small);
    for (param, argument) in params().zip(&options.arguments) {
        let bits = argument.to_bits(param.location.width());
        let mut lo = 0;
        for piece in target.pieces(param.location) {
            if let Piece::Stored(span) = piece {
                world.given.on_entry.push((span, bits.extract(lo, span.len())));
            }
            lo += piece.width();
        }
    }
    let mut driver = RealBranches {
        function,
        options,
        terminators: 0,
        events: Vec::new(),
        ending: Ending::Exited,
        bad_choice: None,
    };
    let outcome = Interpreter::new(target, function, allocated).execute(&world, &mut driver);
    if let Some((site, edge)) = driver.bad_choice {
        fail!(function[site].pos, "the path asks for successor {edge}, and there is none");
    }
    Ok(Run {
        events: driver.events,
        ending: outcome.map_or_else(Ending::Differed, |()| driver.ending),
    })
}
