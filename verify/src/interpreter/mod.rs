//! The interpreter: runs the original and the allocated program side by side on concrete values.
//!
//! It reads the listing itself, and shares nothing with the lowering, the search or the
//! kernel. It is the only source of a witness, so a `wrong` value is one that was really seen.
//!
//! Where there is a mask, a run follows one lane of the wave, and a path is run in several.

mod collector;
mod frame;
mod lanes;
mod opaque;
mod pair;
mod partial;
mod results;
mod run;
mod search;
mod state;
mod storage;
mod value;
mod world;

pub(crate) use pair::{Course, PairSearch};
pub(crate) use run::{Branch, run};
pub use run::{Ending, Event, Run, RunOptions};
pub(crate) use search::{Route, Search};
#[cfg(test)]
pub(crate) use world::mix;
pub(crate) use world::{Followed, Given, Moment, Style, World};

use crate::evaluate::immediate;
use crate::pair::Lane;
use crate::reserved::Reserved;
use crate::target::span::SpanSet;
use crate::validate::constant_width;
use crate::{
    Bits, BlockId, Failure, Function, Inst, Judge, Known, Location, Operand, Place, Reading, Site,
    Status, Target, VReg, Witness,
};
use collector::References;
use lanes::Activity;
use opaque::{Application, Memory};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use state::State;
use value::{Choices, RunValue};
use world::key_of;

type Values = SmallVec<[RunValue; 2]>;

/// A function that is ready to be run many times. If it is allocated, it has passed the rules.
pub(crate) struct Interpreter<'a> {
    target: &'a Target,
    function: &'a Function,
    allocated: bool,
    reserved: Reserved<'a>,
    named_bits: SpanSet,
    scratch: Vec<VReg>,
    references: Option<References<'a>>,
    /// Where each access through a register has gone. It must be the same place on every run.
    addresses: FxHashMap<(Site, Location), Bits>,
}

/// Decides where a run goes, and watches it.
trait Driver {
    /// The successor of `block` to take, or None to stop. `condition` is the terminator's first input.
    fn choose(&mut self, block: BlockId, condition: Option<&Bits>) -> Option<usize>;

    /// Told of each instruction of the original as it runs.
    fn observe(&mut self, _site: Site, _inputs: &[RunValue], _results: &[RunValue]) {}
}

impl<'a> Interpreter<'a> {
    pub(crate) fn new(target: &'a Target, function: &'a Function, allocated: bool) -> Self {
        let inputs = function.insts().flat_map(|(_, inst)| &inst.inputs);
        let named = inputs.filter_map(|input| match *input {
            Operand::Physical(reg) => Some(target[reg].occupied()),
            _ => None,
        });
        let unnamed = [function.pushed_register(target), function.mask.map(|it| target.whole(it))];
        let unnamed = unnamed.into_iter().flatten().flat_map(|at| target.occupied(at));
        Self {
            target,
            function,
            allocated,
            reserved: Reserved::new(target, function),
            named_bits: named.flatten().copied().chain(unnamed).collect(),
            scratch: (0..function.vregs.len())
                .map(VReg::new)
                .filter(|&vreg| function[vreg].scratch)
                .collect(),
            references: References::of(target, function),
            addresses: FxHashMap::default(),
        }
    }

    fn lanes(&self) -> Option<u32> {
        self.function.mask.map(|reg| self.target[reg].width())
    }

    /// Runs until the function ends, `driver` stops it, or the programs differ.
    fn execute(&mut self, world: &World, driver: &mut dyn Driver) -> Result<(), Box<Failure>> {
        let Self {
            target,
            function,
            allocated,
            ref reserved,
            ref named_bits,
            ref scratch,
            ref references,
            ref mut addresses,
        } = *self;
        let mut execution = Execution {
            target,
            function,
            allocated,
            reserved,
            references: references.as_ref(),
            addresses,
            world,
            state: State::on_entry(target, function, named_bits, world),
            choices: Choices::default(),
            applied: FxHashMap::default(),
            memory: Memory::default(),
            path: Vec::new(),
            edges: Vec::new(),
            masks: Vec::new(),
        };
        let mut next = Some(Function::ENTRY);
        while let Some(block) = next {
            if function[block].procedure {
                scratch.iter().for_each(|&vreg| execution.state.set_vreg(vreg, None));
            }
            next = execution.block(block, driver)?;
        }
        Ok(())
    }
}

/// What an instruction is about to write.
struct Outcome {
    original: Values,
    /// Each result's location and bits; no bits if they are garbage.
    allocated: SmallVec<[(Location, Option<Bits>); 2]>,
    condition: Option<Bits>,
    activity: Activity,
}

struct Execution<'a> {
    target: &'a Target,
    function: &'a Function,
    allocated: bool,
    reserved: &'a Reserved<'a>,
    references: Option<&'a References<'a>>,
    addresses: &'a mut FxHashMap<(Site, Location), Bits>,
    world: &'a World,
    state: State<'a>,
    choices: Choices,
    /// What each pure opaque operation has given, so that it gives the same again.
    applied: FxHashMap<Application<'a>, Bits>,
    memory: Memory<'a>,
    path: Vec<BlockId>,
    edges: Vec<usize>,
    /// If there is a mask, what each instruction so far has found in it.
    masks: Vec<(Site, Bits)>,
}

impl<'a> Execution<'a> {
    fn block(
        &mut self,
        id: BlockId,
        driver: &mut dyn Driver,
    ) -> Result<Option<BlockId>, Box<Failure>> {
        let block = &self.function[id];
        self.path.push(id);
        let last = block.insts.len() - 1;
        for index in 0..last {
            self.inst(Site::new(id, None, index), driver)?;
        }
        let terminator = Site::new(id, None, last);
        let outcome = self.read_and_compute(terminator, driver)?;
        let choice = driver.choose(id, outcome.condition.as_ref());
        let Some((number, edge)) =
            choice.and_then(|number| Some((number, block.edges.get(number)?)))
        else {
            return Ok(None);
        };
        if !edge.unwind {
            self.write(terminator, outcome, |index| edge.has_result(index));
        } else {
            // An early result is written while the instruction runs, and so before it throws.
            let results = self.function[terminator].results.iter().zip(outcome.allocated);
            for (_, (location, _)) in results.filter(|(result, _)| result.constraints().early) {
                self.state.clobber(location, self.moment(terminator));
            }
        }
        self.state.take_parameters(Some((id, number)));
        self.edges.push(number);
        for index in 0..edge.code.len() {
            self.inst(Site::new(id, Some(number), index), driver)?;
        }
        let params = &self.function[edge.to].params;
        let args = edge.args.iter().zip(params).map(|(arg, &param)| match arg {
            Operand::Constant(constant) => {
                self.state.constant(constant, self.function.vreg_width(self.target, param)).into()
            }
            _ => self.state.read_original(arg),
        });
        for (&param, value) in params.iter().zip(args.collect::<Values>()) {
            match self.is_active_in_original() {
                _ if self.target.is_scalar(self.function[param].class) => {
                    self.state.set_vreg(param, Some(value))
                }
                Some(false) => {}
                is_active => self.state.set_vreg(param, is_active.map(|_| value)),
            }
        }
        Ok(Some(edge.to))
    }

    fn inst(&mut self, site: Site, driver: &mut dyn Driver) -> Result<(), Box<Failure>> {
        if self.inserted_copy(site)? {
            return Ok(());
        }
        let outcome = self.read_and_compute(site, driver)?;
        self.write(site, outcome, |_| true);
        Ok(())
    }

    /// Runs the instruction at `site` if it is a bare move, spill or reload, as half of a listing
    /// is. Says whether it was.
    fn inserted_copy(&mut self, site: Site) -> Result<bool, Box<Failure>> {
        let inst = &self.function[site];
        let ([result @ Operand::Location(_)], [input @ Operand::Location(_)]) =
            (&inst.results[..], &inst.inputs[..])
        else {
            return Ok(false);
        };
        let is_bare = self.sides(inst) == (false, true)
            && inst.opcode.known() == Some(Known::Copy)
            && inst.clobbers.is_empty()
            && !inst.has_clauses()
            && self.function.mask.is_none();
        if is_bare {
            let bits = self.read_allocated(site, input)?;
            if let Some(location) = self.locate(site, result)? {
                self.write_inserted(location, &bits, self.moment(site));
            }
        }
        Ok(is_bare)
    }

    /// Inserted code that raises the frame register gives up the bytes that it passes.
    fn write_inserted(&mut self, location: Location, bits: &Bits, moment: Moment) {
        if let Some(popped) = self.popped(location, bits) {
            self.state.clobber(popped, moment);
        }
        self.state.write(location, bits, moment);
    }

    /// Whether the original, and whether the allocated program, has `inst`.
    fn sides(&self, inst: &Inst) -> (bool, bool) {
        (inst.status != Status::Inserted, self.allocated && inst.status != Status::Removed)
    }

    fn moment(&self, site: Site) -> Moment {
        (self.path.len() - 1, site)
    }

    /// Does all that an instruction does before it writes its results.
    fn read_and_compute(
        &mut self,
        site: Site,
        driver: &mut dyn Driver,
    ) -> Result<Outcome, Box<Failure>> {
        let inst = &self.function[site];
        let (in_original, in_allocated) = self.sides(inst);
        let (mut original, mut allocated) = (Values::new(), Values::new());
        let activity = self.activity(site)?;
        let writes_lane = activity.allocated
            || !inst.results.iter().any(|it| self.function.is_masked(self.target, inst, it));
        // Whether the original makes a scalar of what the allocated program need not have in this lane.
        let mut goes_alone = false;
        for (index, input) in inst.inputs.iter().enumerate() {
            let shared = self.shared_input(site, index);
            let mut found = match &shared {
                _ if !in_allocated => None,
                Some(shared) => Some(shared.clone()),
                None => Some(self.read_allocated(site, input)?),
            };
            let is_masked = self.function.is_masked(self.target, inst, input);
            if is_masked && !activity.allocated && self.function.reads_mask(self.target, inst) {
                found = found.map(|it| Bits::zero(it.width()));
            }
            if in_original {
                let mut expected =
                    shared.map_or_else(|| self.state.read_original(input), RunValue::from);
                let is_unread = is_masked && activity.original != Some(true);
                let is_alone = is_unread && self.function.reads_as_scalar(self.target, inst, input);
                goes_alone |= is_alone;
                if is_unread && !is_alone {
                    expected = self.unread(inst, expected.width(), activity);
                }
                original.push(self.compare_input(
                    site,
                    index,
                    expected,
                    found.as_ref().filter(|_| !is_alone),
                    allocated.first().filter(|_| writes_lane),
                )?);
            }
            if let Some(found) = found {
                allocated.push(found.into());
            }
        }
        if in_allocated && inst.opcode.returns() {
            self.check_preserved(site)?;
        }
        if in_allocated && !inst.opcode.is_pure() {
            self.check_balance(site)?;
        }
        self.memory.note_writes(inst);

        let condition = if in_allocated { allocated.first() } else { original.first() }
            .map(|value| value.bits.clone());
        let carries = inst
            .opcode
            .known()
            .is_some_and(|known| known.carries_undefined() || known == Known::Undef);
        let machine_results =
            if in_allocated { self.results(site, &allocated) } else { Values::new() };
        let mut outcome =
            Outcome { original: Values::new(), allocated: SmallVec::new(), condition, activity };
        for (result, value) in inst.results.iter().zip(&machine_results) {
            if let Some(location) = self.locate(site, result)? {
                outcome
                    .allocated
                    .push((location, value.open.is_zero().then(|| value.bits.clone())));
            }
        }
        if in_original {
            outcome.original = if in_allocated && !carries && !goes_alone {
                machine_results
            } else {
                self.results(site, &original)
            };
            driver.observe(site, &original, &outcome.original);
        }
        for &clobber in &inst.clobbers {
            let is_vector = self.target.is_vector(clobber);
            let spares =
                (is_vector && activity.original == Some(false), is_vector && !activity.allocated);
            self.write_in_other_lanes(
                clobber,
                site,
                (in_original && spares.0, in_allocated && spares.1),
            );
            if in_original && !spares.0 {
                self.state.clobber_original(clobber);
            }
            if in_allocated && !spares.1 {
                self.state.clobber(clobber, self.moment(site));
            }
        }
        if inst.safepoint {
            self.collect(site)?;
        }
        Ok(outcome)
    }

    /// The original's value of input `index`, given what the allocated program has `found` there
    /// and as its `first` input.
    fn compare_input(
        &mut self,
        site: Site,
        index: usize,
        mut expected: RunValue,
        found: Option<&Bits>,
        first: Option<&RunValue>,
    ) -> Result<RunValue, Box<Failure>> {
        let inst = &self.function[site];
        if inst.clauses().is_ignored(index) {
            return Ok(RunValue::undefined(expected.width()));
        }
        self.choices.settle(&mut expected, found);
        let Some(found) = found else { return Ok(expected) };
        let (wanted, source, rule) = match first.filter(|_| inst.cancels_itself()) {
            _ if differs(&expected, found) => (&expected, "in the original", "value"),
            Some(first) if differs(first, found) => {
                (first, "at the read that it must cancel", "same")
            }
            _ => return Ok(expected),
        };
        let what = format!("`{}`", self.function.display_operand(self.target, &inst.inputs[index]));
        let failure = self.difference(site, Reading::Input(index), &what, source, wanted, found);
        Err(Box::new(Failure { rule, ..*failure }))
    }

    fn write(&mut self, site: Site, outcome: Outcome, exists: impl Fn(usize) -> bool) {
        let (inst, moment) = (&self.function[site], self.moment(site));

        for (index, value) in
            outcome.original.into_iter().enumerate().filter(|&(index, _)| exists(index))
        {
            let result = &inst.results[index];
            match outcome.activity.original {
                Some(false) if self.is_masked_in_original(inst, result) => {
                    if let &Operand::Physical(reg) = result {
                        self.write_in_other_lanes(self.target.whole(reg), site, (true, false));
                    }
                }
                None if self.is_masked_in_original(inst, result) => {
                    self.state.write_original(result, RunValue::undefined(value.width()))
                }
                _ => self.state.write_original(result, value),
            }
        }
        for (index, (location, bits)) in outcome.allocated.into_iter().enumerate() {
            if !outcome.activity.allocated
                && self.function.is_masked(self.target, inst, &inst.results[index])
            {
                self.write_in_other_lanes(location, site, (false, true));
            } else if exists(index) {
                let bits = bits.unwrap_or_else(|| self.state.garbage_for(location, moment));
                match inst.status {
                    Status::Inserted => self.write_inserted(location, &bits, moment),
                    _ => self.state.write(location, &bits, moment),
                }
            } else {
                self.state.clobber(location, moment);
            }
        }
    }

    /// An input that is the same in both programs by its nature. An opaque instruction's constant
    /// has no width, and so no bits.
    fn shared_input(&self, site: Site, index: usize) -> Option<Bits> {
        let Self { target, function, .. } = *self;
        let inst = &function[site];
        match &inst.inputs[index] {
            Operand::Constant(constant) => {
                let as_immediate = constant
                    .as_int()
                    .and_then(|value| immediate(target, function, inst, index, value));
                let width = || constant_width(target, function, inst, index).unwrap_or(0);
                Some(as_immediate.unwrap_or_else(|| self.state.constant(constant, width())))
            }
            &Operand::Physical(reg) if self.reserved.is_volatile(target.whole(reg)) => {
                let read = (self.moment(site), index);
                Some(
                    self.world
                        .given
                        .volatile
                        .get(&read)
                        .cloned()
                        .unwrap_or_else(|| self.world.draw(key_of(read), target[reg].width())),
                )
            }
            _ => None,
        }
    }

    fn read_allocated(&mut self, site: Site, operand: &'a Operand) -> Result<Bits, Box<Failure>> {
        let width = self.function.operand_width(self.target, operand).unwrap_or(0);
        Ok(match operand.as_virtual().and_then(|it| Some((it, it.at.as_ref()?))) {
            Some((_, Place::Constant(constant))) => self.state.constant(constant, width),
            Some((of, Place::Load(load))) => self.folded_load(load, of, width),
            _ => self
                .locate(site, operand)?
                .map_or_else(|| Bits::zero(width), |location| self.state.read(location)),
        })
    }

    fn check_preserved(&self, site: Site) -> Result<(), Box<Failure>> {
        for &reg in &self.function.preserves {
            let whole = self.target.whole(reg);
            let (expected, found) = (self.state.read_on_entry(whole), self.state.read(whole));
            if expected != found {
                let what = format!("the preserved register `{}`", self.target[reg].name());
                return Err(self.difference(
                    site,
                    Reading::Preserved(reg),
                    &what,
                    "on entry",
                    &expected.into(),
                    &found,
                ));
            }
        }
        Ok(())
    }

    fn difference(
        &self,
        site: Site,
        reading: Reading,
        what: &str,
        source: &str,
        expected: &RunValue,
        found: &Bits,
    ) -> Box<Failure> {
        let defined = expected.open.not();
        let (expected, found) =
            (expected.bits.zip(&defined, |bits, mask| bits & mask), found.clone());
        let partly =
            if defined.not().is_zero() { String::new() } else { format!(" in the bits {defined}") };
        let index = self.function.mask.map(|_| self.world.lane.map_or(0, |it| it.index));
        let lane = index.map(|index| Lane { index, masks: self.masks.clone() });
        let whose = index.map(|it| format!(", in lane {it}")).unwrap_or_default();
        let message = format!("{what} holds {found}, but {source} it is {expected}{partly}{whose}");
        let edges = self.edges[..self.path.len() - 1].to_vec();
        let witness = Some(Witness {
            path: self.path.clone(),
            edges,
            reading,
            expected,
            found,
            defined,
            lane,
        });
        let rule = match reading {
            Reading::Input(_) | Reading::LateInput(_) => "value",
            Reading::Preserved(_) => "preserved",
            Reading::Base(_) => "address",
            Reading::Root(_) => "root",
            Reading::Mask(_) => "mask",
            Reading::FrameRegister(_) => "unbalanced",
        };
        Box::new(Failure {
            judge: Judge::Interpreter,
            rule,
            site: Some(site),
            line: self.function[site].pos.line,
            message,
            witness,
        })
    }
}

fn differs(expected: &RunValue, found: &Bits) -> bool {
    expected.bits != *found
        && !expected
            .bits
            .zip(found, |a, b| a ^ b)
            .zip(&expected.open, |bits, open| bits & !open)
            .is_zero()
}
