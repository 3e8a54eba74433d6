//! One run of both programs of a pair.
//!
//! Invariant: wherever the program before has any freedom, it is used to agree with the program
//! after, or else the run is given up. So a difference is always a real one.

use super::Course;
use super::machine::Machine;
use crate::Bits;
use crate::interpreter::differs;
use crate::interpreter::value::RunValue;
use crate::interpreter::world::{World, key_of, mix};
use crate::pair::{
    Difference, Instruction, Kind, Lane, Mismatch, Operation, Pair, Point, Side, Source,
};
use rustc_hash::FxHashMap;

/// An event or a branch of the program after.
struct Observed {
    point: Point,
    /// Its number among the instructions that have run.
    moment: usize,
    inputs: Vec<Bits>,
    results: Vec<RunValue>,
    successor: usize,
    /// The instruction of the program before that has repeated it.
    partner: Option<Point>,
}

struct Comparison<'a> {
    pair: &'a Pair,
    world: &'a World,
    before: Machine<'a>,
    after: Machine<'a>,
    observed: Vec<Observed>,
    /// All before this position have their partners, or are silent branches that were passed.
    next: usize,
    /// Where each pure branch has gone on these inputs, or None if it has gone several ways.
    decisions: FxHashMap<(Operation, Vec<Bits>), Option<usize>>,
    /// The latest event that was taken out of turn, though an earlier one would have agreed too.
    guessed: Option<usize>,
    /// Whether the program before has used some freedom in a way that may not be its best.
    is_unsure: bool,
    /// One past the last event that has a partner.
    matched: usize,
    /// Each root with its moment, epoch and bits.
    roots: Vec<(usize, Bits, Bits)>,
    /// A branch at which the programs read different bits, if no event has agreed since.
    divergence: Option<Box<Difference>>,
}

/// Adds the number of instructions that it runs to `spent`.
pub(super) fn compare(
    pair: &Pair,
    world: &World,
    course: Course,
    onward: usize,
    spent: &mut usize,
) -> Result<(), Box<Difference>> {
    let [before, after] = [Side::Before, Side::After].map(|side| Machine::new(pair, side, world));
    let (observed, decisions, roots) = Default::default();
    let mut run = Comparison {
        pair,
        world,
        before,
        after,
        observed,
        next: 0,
        decisions,
        roots,
        divergence: None,
        guessed: None,
        is_unsure: false,
        matched: 0,
    };
    let assertion = run.run_after(course, onward);
    let outcome = run.run_before(course.branches[0]);
    *spent += run.before.trace.len() + run.after.trace.len() + pair.variables().len() / 16;
    if run.before.has_open_mask {
        return assertion;
    }
    if outcome? {
        run.check_roots()?;
    }
    assertion
}

fn could_agree(values: &[RunValue], inputs: &[Bits]) -> bool {
    let agree = |(ours, theirs): (&RunValue, &Bits)| {
        ours.width() == theirs.width() && !differs(ours, theirs)
    };
    values.len() == inputs.len() && values.iter().zip(inputs).all(agree)
}

impl Comparison<'_> {
    fn after_at(&self, position: usize) -> Instruction<'_> {
        self.pair.program(Side::After).at(self.observed[position].point)
    }

    fn is_silent(&self, kind: Kind) -> bool {
        matches!(kind, Kind::Branch(operation) if !self.pair.is_effect(operation))
    }

    fn draw(&self, key: impl std::hash::Hash, bound: usize) -> usize {
        (mix(self.world.seed ^ key_of(key)) % bound.max(1) as u64) as usize
    }

    /// Says whether the masks among the results of an effect have the lane. Most other lanes go with
    /// it, or the masks deep in a nest would all be alike, and so would the branches on them.
    fn steer(&self, results: &mut [RunValue], has_lane: bool) {
        let Some(lane) = self.world.lane else { return };
        for result in results.iter_mut().filter(|it| it.width() == lane.count) {
            let key = self.world.seed ^ key_of(self.after.trace.len());
            let sparse =
                |word: usize| (0..4).fold(!0, |all, it| all & mix(key ^ key_of((word, it))));
            let mut others = Bits::from_words(lane.count, sparse);
            others.set_field(lane.index, 1, 0);
            *result = if has_lane { others.not() } else { others }.into();
        }
    }

    fn run_after(&mut self, course: Course, onward: usize) -> Result<(), Box<Difference>> {
        /// Conditions that are narrower than this are often equal by chance, and every path counts.
        const TELLING_WIDTH: u32 = 16;
        let (program, path) = (self.pair.program(Side::After), course.branches[1]);
        let (mut point, mut branches, mut since_branch) = (0, 0, 0);
        while branches <= path.len() + onward {
            let ((inst, values), moment) = (self.after.fetch(point), self.after.trace.len() - 1);
            let inputs = || values.iter().map(|value| value.bits.clone()).collect::<Vec<_>>();
            let (mut successor, mut results) = (0, Vec::new());
            match (inst.kind, &values[..]) {
                (Kind::Event(operation), _) => {
                    results = self.after.results(operation, inst.results, &values);
                    let steered = course.steering.binary_search_by_key(&point, |it| it.0);
                    if let Some(at) = steered.ok().filter(|_| self.pair.is_effect(operation)) {
                        self.steer(&mut results, course.steering[at].1);
                    }
                    self.after.write(inst.results, &results);
                }
                (Kind::Branch(operation), _) => {
                    let ways = program.successors(point).len();
                    successor = path
                        .get(branches)
                        .copied()
                        .filter(|&it| it < ways)
                        .unwrap_or(self.draw(moment, ways));
                    if self.is_silent(inst.kind) {
                        let decided =
                            self.decisions.entry((operation, inputs())).or_insert(Some(successor));
                        // So are masks deep in a nest, and a run that left its path there would be lost.
                        let is_telling = values.iter().map(RunValue::width).sum::<u32>()
                            >= TELLING_WIDTH
                            && (self.pair.lanes.is_none() || branches >= path.len());
                        successor =
                            decided.filter(|&it| is_telling && it < ways).unwrap_or(successor);
                        *decided = decided.filter(|&it| it == successor);
                    }
                    (branches, since_branch) = (branches + 1, 0);
                }
                (Kind::Assert, [expected, found]) if expected.bits != found.bits => {
                    let (expected, found) = (expected.bits.clone(), found.bits.clone());
                    let bit = expected.zip(&found, |a, b| a ^ b).trailing_zeros();
                    let history = [Vec::new(), self.after.history(inst.inputs[1], bit, moment)];
                    return Err(self.difference(
                        Mismatch::Assertion { expected, found },
                        None,
                        moment,
                        history,
                    ));
                }
                (Kind::Root, [epoch, value]) => {
                    self.roots.push((moment, epoch.bits.clone(), value.bits.clone()))
                }
                _ => self.after.run_silently(inst, &values),
            }
            if matches!(inst.kind, Kind::Event(_) | Kind::Branch(_)) {
                self.observed.push(Observed {
                    point,
                    moment,
                    inputs: inputs(),
                    results,
                    successor,
                    partner: None,
                });
            }
            let next = if inst.kind.is_terminator() {
                program.successors(point).nth(successor)
            } else {
                Some(point + 1)
            };
            // A loop without a branch is left at the end of a block, whose events may be in any order.
            let is_endless = since_branch > 2 * program.len() && inst.kind.is_terminator();
            let Some(next) = next.filter(|_| !is_endless) else { break };
            (point, since_branch) = (next, since_branch + 1);
        }
        Ok(())
    }

    /// Says whether the program before has repeated all that the program after did.
    fn run_before(&mut self, path: &[usize]) -> Result<bool, Box<Difference>> {
        let program = self.pair.program(Side::Before);
        let (mut point, mut branches, mut idle) = (0, 0, 0);
        let last_event =
            (0..self.observed.len()).rfind(|&it| !self.is_silent(self.after_at(it).kind));
        while last_event.is_some_and(|last| self.next <= last) {
            let ((inst, mut values), progress) = (self.before.fetch(point), self.next);
            let successor = match inst.kind {
                Kind::Branch(operation) if self.is_silent(inst.kind) => {
                    let successor = self.branch(point, operation, &mut values, path.get(branches));
                    let Some(successor) = successor else { return Ok(false) };
                    successor
                }
                Kind::Event(_) | Kind::Branch(_) => match self.event(point, inst, &mut values) {
                    Err(_) if self.is_unsure || self.guessed >= Some(self.next) => {
                        return Ok(false);
                    }
                    outcome => outcome?,
                },
                _ => {
                    self.before.run_silently(inst, &values);
                    0
                }
            };
            branches += usize::from(matches!(inst.kind, Kind::Branch(_)));
            idle = if self.next == progress { idle + 1 } else { 0 };
            let next = if inst.kind.is_terminator() {
                program.successors(point).nth(successor)
            } else {
                Some(point + 1)
            };
            match next {
                Some(next) if idle <= 4 * program.len() => point = next,
                _ => return Ok(next.is_none()),
            }
        }
        Ok(self
            .roots
            .last()
            .is_none_or(|root| last_event.is_some_and(|it| root.0 < self.observed[it].moment)))
    }

    fn is_alike(&self, point: Point, position: usize) -> bool {
        let (before, after) = (self.pair.program(Side::Before), self.pair.program(Side::After));
        let ways = || {
            before.successors(point).len() == after.successors(self.observed[position].point).len()
        };
        self.pair.are_alike(before.at(point), self.after_at(position))
            && (!before.kind(point).is_terminator() || ways())
    }

    /// Makes the choices that `values` still have, so as to agree with the inputs at `position`.
    fn agree(
        &mut self,
        point: Point,
        values: &mut [RunValue],
        position: usize,
    ) -> Result<(), Box<Difference>> {
        let Observed { moment, ref inputs, .. } = self.observed[position];
        values
            .iter_mut()
            .zip(inputs)
            .for_each(|(ours, theirs)| self.before.choices.settle(ours, Some(theirs)));
        let Some(index) =
            values.iter().zip(inputs).position(|(ours, theirs)| differs(ours, theirs))
        else {
            return Ok(());
        };
        let (defined, found) = (values[index].open.not(), inputs[index].clone());
        let expected = values[index].bits.zip(&defined, |bits, mask| bits & mask);
        let bit =
            expected.zip(&found, |a, b| a ^ b).zip(&defined, |a, mask| a & mask).trailing_zeros();
        let history = [
            self.before.history(
                self.pair.program(Side::Before).at(point).inputs[index],
                bit,
                self.before.trace.len() - 1,
            ),
            self.after.history(self.after_at(position).inputs[index], bit, moment),
        ];
        Err(self.difference(
            Mismatch::Input { index, expected, found, defined },
            Some(point),
            moment,
            history,
        ))
    }

    /// The successor that a silent branch of the program before takes. None if it has a choice, of
    /// which the better way is not known.
    fn branch(
        &mut self,
        point: Point,
        operation: Operation,
        values: &mut [RunValue],
        hint: Option<&usize>,
    ) -> Option<usize> {
        let (before, after) = (self.pair.program(Side::Before), self.pair.program(Side::After));
        let ways = before.successors(point).len();
        let ahead = (self.next..self.observed.len())
            .take_while(|&it| self.is_silent(self.after_at(it).kind));
        let alike: Vec<usize> = ahead.filter(|&it| self.is_alike(point, it)).take(16).collect();
        let agreeing = alike.iter().filter(|&&it| could_agree(values, &self.observed[it].inputs));
        let agreeing: Vec<usize> = agreeing.copied().collect();
        let same = agreeing
            .iter()
            .find(|&&it| after.origin(self.observed[it].point) == before.origin(point));
        if let Some(&position) = same.or(agreeing.first()) {
            // Among several, it must not matter which is this one's partner.
            let Observed { ref inputs, successor, .. } = self.observed[position];
            let is_decided = || {
                self.decisions[&(operation, inputs.clone())].is_some()
                    && values.iter().all(|it| it.open.is_zero())
            };
            let is_clear = same.is_some() || agreeing.len() == 1 || is_decided();
            self.is_unsure |= same.is_none() && values.iter().any(|it| !it.chosen.is_empty());
            self.next = position + 1;
            return (is_clear && self.agree(point, values, position).is_ok()).then_some(successor);
        }
        let inputs = (operation, values.iter().map(|value| value.bits.clone()).collect::<Vec<_>>());
        if values.iter().any(|value| !value.open.is_zero()) {
            let could_repeat = |(other, inputs): &(Operation, Vec<Bits>)| {
                *other == operation && could_agree(values, inputs)
            };
            if values.iter().all(|it| it.open.not().is_zero())
                || self.decisions.keys().any(could_repeat)
            {
                return None;
            }
        } else if let Some(&decided) = self.decisions.get(&inputs) {
            return decided.filter(|&decided| decided < ways);
        }
        // On bits that the program after never tested, the branch may go any way.
        let successor = match alike.first() {
            Some(&position) => {
                let divergence = self.agree(point, values, position).err();
                self.divergence = self.divergence.take().or(divergence);
                (self.observed[position].successor + 1 + self.draw(point, ways - 1)) % ways
            }
            None => hint
                .copied()
                .filter(|&it| it < ways)
                .unwrap_or(self.draw(self.before.trace.len(), ways)),
        };
        self.decisions.insert(inputs, Some(successor));
        Some(successor)
    }

    /// Repeats an event of the program after, and returns the successor that it took.
    fn event(
        &mut self,
        point: Point,
        inst: Instruction,
        values: &mut [RunValue],
    ) -> Result<usize, Box<Difference>> {
        let outcome = self.partner(point, values);
        let position =
            outcome.map_err(|difference| self.divergence.take().unwrap_or(difference))?;
        self.divergence = None;
        self.observed[position].partner = Some(point);
        self.before.write(inst.results, &self.observed[position].results);
        while self.observed.get(self.next).is_some_and(|it| it.partner.is_some()) {
            self.next += 1;
        }
        Ok(self.observed[position].successor)
    }

    fn partner(&mut self, point: Point, values: &mut [RunValue]) -> Result<usize, Box<Difference>> {
        let (before, after) = (self.pair.program(Side::Before), self.pair.program(Side::After));
        while self.is_silent(self.after_at(self.next).kind) {
            self.next += 1;
        }
        let (first, origin) = (self.next, before.origin(point));
        let is_shuffled = |&it: &usize| {
            self.pair.independence.is_some() && !self.after_at(it - 1).kind.is_terminator()
        };
        let window = || {
            std::iter::once(first).chain((first + 1..self.observed.len()).take_while(is_shuffled))
        };
        let candidates = || {
            window().filter(|&it| self.observed[it].partner.is_none() && self.is_alike(point, it))
        };
        let is_same = |&it: &usize| after.origin(self.observed[it].point) == origin;
        let agreeing = || candidates().filter(|&it| could_agree(values, &self.observed[it].inputs));
        // An event that the program before has elsewhere is not this one gone wrong.
        let is_new = |&it: &usize| {
            !(0..before.len())
                .any(|other| before.origin(other) == after.origin(self.observed[it].point))
        };
        let position = agreeing().find(is_same).or_else(|| agreeing().next());
        let guessed = position.filter(|_| position != agreeing().next());
        // Twins differ in their results alone, and only their origins could tell them apart.
        let is_named = position.is_some_and(|it| is_same(&it)) && guessed.is_none();
        let is_unsure =
            !is_named && !before.at(point).results.is_empty() && agreeing().nth(1).is_some();
        let position = position
            .or_else(|| candidates().find(is_same))
            .or_else(|| candidates().next().filter(is_new));
        let at_first = |mismatch| {
            self.difference(mismatch, Some(point), self.observed[first].moment, Default::default())
        };
        let position = position.ok_or_else(|| at_first(Mismatch::Event))?;
        let passed = (position + 1..self.matched).filter_map(|it| self.observed[it].partner);
        if passed.into_iter().any(|earlier| !self.pair.are_independent(earlier, point)) {
            return Err(self.difference(
                Mismatch::Order,
                Some(point),
                self.observed[position].moment,
                Default::default(),
            ));
        }
        (self.guessed, self.matched) = (self.guessed.max(guessed), self.matched.max(position + 1));
        self.is_unsure |= is_unsure;
        self.agree(point, values, position).map(|()| position)
    }

    fn check_roots(&self) -> Result<(), Box<Difference>> {
        for (moment, epoch, bits) in self.roots.iter().filter(|_| !self.before.has_open_reference) {
            let reference = (epoch.clone(), bits.clone());
            if !self.after.stays(bits)
                && ![&self.before, &self.after].iter().any(|it| it.references.contains(&reference))
            {
                let place = self.pair.program(Side::After).at(self.after.trace[*moment]).inputs[1];
                let history = [Vec::new(), self.after.history(place, 0, *moment)];
                return Err(self.difference(Mismatch::Root(bits.clone()), None, *moment, history));
            }
        }
        Ok(())
    }

    fn difference(
        &self,
        mismatch: Mismatch,
        before: Option<Point>,
        moment: usize,
        history: [Vec<u32>; 2],
    ) -> Box<Difference> {
        let after = self.pair.program(Side::After);
        let branches = self
            .observed
            .iter()
            .filter(|it| it.moment < moment && after.kind(it.point).is_terminator());
        let lane = self.world.lane.map(|lane| {
            // A constant says which lanes one instruction reaches, and is no mask of the run.
            let varies = |at: usize| {
                let mask = after.at(self.after.trace[at]).inputs[0];
                self.pair.pieces(mask).any(|it| matches!(it.source, Source::Variable(_)))
            };
            let earlier = self.after.masks.iter().filter(|it| it.0 <= moment && varies(it.0));
            let mut masks: Vec<(u32, Bits)> = earlier
                .map(|(at, mask)| (after.origin(self.after.trace[*at]), mask.clone()))
                .collect();
            masks.dedup_by(|later, earlier| later.1 == earlier.1);
            Lane { index: lane.index, masks }
        });
        Box::new(Difference {
            lane,
            mismatch,
            before: before.map(|point| self.pair.program(Side::Before).origin(point)),
            after: after.origin(self.after.trace[moment]),
            path: branches.map(|it| (after.origin(it.point), it.successor)).collect(),
            history,
        })
    }
}
