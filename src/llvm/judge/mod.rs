//! Judges each step of a function: by the rules, and then as a pair.

mod earlier;

use super::facts::{Function, Inst, Snapshot, Step, Traits};
use super::frame::{self, Plain};
use super::lower::{Lowered, Pinning, Task, Unsupported};
use super::passes::{self, Liberties, Standing};
use super::rules::{self, Breach};
use super::targets::Row;
use super::twins::Twins;
use crate::bridge::{Finding, JudgedFunction, JudgedStep, Wanted};
use regproof_verify::Judge;
use regproof_verify::pair::{Mismatch, Outcome, Side};
use rustc_hash::FxHashSet;

/// How many runs are held against a proof, where that is wanted.
const SURVEYED_RUNS: usize = 4;

/// The fields of the same names in a judged step.
#[derive(Default)]
struct Evidence {
    text: Option<String>,
    contradiction: Option<String>,
}

/// One way of lowering a step, and what came of it.
struct Attempt<'a> {
    task: Task<'a>,
    lowered: Lowered<'a>,
    outcome: Outcome,
}

impl Function {
    pub(super) fn judge(&self, wanted: Wanted) -> JudgedFunction {
        let mut steps: Vec<_> =
            self.steps.iter().map(|step| self.judge_step(step, wanted)).collect();
        share_blame_with_shrink_wrapping(&mut steps);
        JudgedFunction { name: self.name.clone(), steps }
    }

    pub(super) fn judge_step(&self, step: &Step, wanted: Wanted) -> JudgedStep {
        let (standing, liberties) = passes::of_step(&step.passes);
        let mut judged = JudgedStep {
            passes: step.passes.iter().map(|it| it.name.clone()).collect(),
            title: String::new(),
            is_round: liberties.contains(Liberties::ASSIGNS),
            finding: Finding::Unchanged,
            text: None,
            contradiction: None,
        };
        judged.finding = match (step.after, standing) {
            // A frame that is missing is a fault too.
            (_, Standing::Framing) => {
                let result = self.judge_frame(step, wanted);
                Evidence { text: judged.text, contradiction: judged.contradiction } = result.1;
                result.0
            }
            (None, _) => return judged,
            (Some(after), _)
                if self.snapshots[after - 1].has_code_of(&self.snapshots[after])
                    && &*step.passes[0].name == "shrink-wrap" =>
            {
                Finding::Proved(Judge::Checker)
            }
            (Some(after), Standing::Expanding) if frame::has_table(&self.machine) => {
                let snapshots = [after - 1, after].map(|it| &self.snapshots[it]);
                let shown = &Twins::new(self, snapshots);
                let result = judge_plain(
                    frame::with_pseudos(self, snapshots, shown, step),
                    step,
                    shown,
                    wanted,
                );
                Evidence { text: judged.text, contradiction: judged.contradiction } = result.1;
                result.0
            }
            (Some(after), _) => {
                let result = self.judge_values(step, after, wanted);
                Evidence { text: judged.text, contradiction: judged.contradiction } = result.1;
                result.0
            }
        };
        if matches!(judged.finding, Finding::Wrong(_) | Finding::Unknown(_)) {
            judged.title = step.passes.iter().map(|it| &*it.title).collect::<Vec<_>>().join(", ");
        }
        judged
    }

    fn judge_frame(&self, step: &Step, wanted: Wanted) -> (Finding, Evidence) {
        let saves_nothing = self.convention.as_ref().is_some_and(|it| it.callee_saved.is_empty());
        if step.after.is_none() && saves_nothing && !frame::has_table(&self.machine) {
            return (Finding::Unchanged, Evidence::default());
        }
        let first = step.after.map_or(step.latest, |it| it - 1);
        let snapshots = [first, step.latest].map(|it| &self.snapshots[it]);
        let shown = &Twins::new(self, snapshots);
        judge_plain(frame::without_frame(self, snapshots, shown), step, shown, wanted)
    }
}

fn judge_plain(
    plain: Result<Plain, Unsupported>,
    step: &Step,
    shown: &Twins,
    wanted: Wanted,
) -> (Finding, Evidence) {
    let not_judged = |cause| (Finding::NotJudged(cause), Evidence::default());
    let Plain { function, breach, doubt, gap, unjudged } = match plain {
        Ok(plain) => plain,
        Err(Unsupported(cause)) => return not_judged(cause),
    };
    let snapshots = [0, 1].map(|it| &function.snapshots[it]);
    let twins = &Twins::new(&function, snapshots);
    let task = Task { shown, ..Task::new(&function, step, snapshots, twins, Liberties::empty()) };
    match (task.judge(Standing::Understood, breach, wanted), doubt, gap) {
        ((Finding::Wrong(_) | Finding::Unknown(_), _), Some(doubt), _) => not_judged(doubt),
        ((Finding::Proved(_) | Finding::Unknown(_), _), ..) if let Some(cause) = unjudged => {
            not_judged(cause)
        }
        ((Finding::Proved(_), _), _, Some(gap)) => {
            (Finding::Unknown(format!("after {}, {gap}", task.pass_names())), Evidence::default())
        }
        (result, ..) => result,
    }
}

/// Shrink-wrapping only says where the prologue goes, so the frame's verdict is its own too.
fn share_blame_with_shrink_wrapping(steps: &mut [JudgedStep]) {
    let position = |name| steps.iter().position(|it| &*it.passes[0] == name);
    let frame = position("prologepilog");
    let Some(wrap) =
        position("shrink-wrap").filter(|&it| matches!(steps[it].finding, Finding::Proved(_)))
    else {
        return;
    };
    match frame.map(|it| &mut steps[it].finding) {
        Some(Finding::Wrong(fault)) => {
            fault
                .story
                .push("  The prologue and the epilogue are where shrink-wrap has put them.".into());
        }
        Some(Finding::NotJudged(_)) | None => {
            steps[wrap].finding =
                Finding::NotJudged("the frame that it places is not judged".into());
        }
        Some(_) => {}
    }
}

impl<'a> Task<'a> {
    fn new(
        function: &'a Function,
        step: &'a Step,
        snapshots: [&'a Snapshot; 2],
        twins: &'a Twins<'a>,
        liberties: Liberties,
    ) -> Self {
        let (pinning, watched, breached) = (Pinning::Kept, None, None);
        Self {
            function,
            step,
            snapshots,
            twins,
            shown: twins,
            liberties,
            pinning,
            watched,
            breached,
        }
    }

    /// `breach` is one that has been found already.
    fn judge(
        self,
        standing: Standing,
        breach: Option<Breach>,
        wanted: Wanted,
    ) -> (Finding, Evidence) {
        let mut evidence = Evidence::default();
        (self.find(standing, breach, wanted, &mut evidence), evidence)
    }

    fn find(
        self,
        standing: Standing,
        breach: Option<Breach>,
        wanted: Wanted,
        evidence: &mut Evidence,
    ) -> Finding {
        // An allocator is never passed over, since its verdict is the one that matters most.
        let undecided = |cause: String| match self.liberties.contains(Liberties::SPILLS) {
            true => Finding::Unknown(format!("after {}, {cause}", self.pass_names())),
            false => Finding::NotJudged(cause),
        };
        let novelty = |inst: &Inst| {
            format!("{} is new, and is given no meaning", self.quote(Side::After, inst.origin))
        };
        if let Some(inst) = self.new_opaque_opcode().filter(|_| standing == Standing::Foreign) {
            return Finding::NotJudged(novelty(inst));
        }
        let broken = |Breach { origin, rule, cause }| match standing {
            Standing::Understood => Finding::Wrong(self.breach(origin, rule, &cause).into()),
            _ => Finding::NotJudged(format!("{}: {cause}", self.quote(Side::After, origin))),
        };
        let breach = breach.or_else(|| rules::first_breach(self));
        let Attempt { mut task, lowered: Lowered { pair, novel, beyond_slot, .. }, outcome } =
            match self.attempts() {
                Ok(attempt) => attempt,
                Err(Unsupported(cause)) => return breach.map_or_else(|| undecided(cause), broken),
            };
        let breach = breach.or(beyond_slot.map(Breach::beyond_slot));
        task.breached = breach.as_ref().map(|it| it.origin);
        let mut finding = match (&outcome, breach, novel) {
            (_, Some(breach), _) => broken(breach),
            (Outcome::Proved(judge), ..) => {
                let difference =
                    wanted.cross_check.then(|| pair.survey(0, SURVEYED_RUNS)).flatten();
                evidence.contradiction = difference.map(|it| task.fault(&it).message);
                Finding::Proved(*judge)
            }
            (_, _, Some(novel)) => undecided(novelty(novel)),
            _ if standing == Standing::Foreign => {
                Finding::NotJudged("it relies on more than is known of the instructions".into())
            }
            (Outcome::Wrong(difference), ..) if let Some(reason) = task.excuse(difference) => {
                Finding::Unknown(self.doubt(Some(difference.after), reason))
            }
            (Outcome::Wrong(difference), ..) => Finding::Wrong(task.fault(difference).into()),
            (Outcome::Unknown { origin, reason, .. }, ..) => {
                Finding::Unknown(self.doubt(*origin, reason))
            }
            _ => Finding::Unknown(self.doubt(None, "the judges could not decide")),
        };
        // The pair of a step that has no meaning would be called wrong.
        let has_meaning = matches!(finding, Finding::Proved(_) | Finding::Wrong(_))
            || novel.is_none() && matches!(finding, Finding::Unknown(_));
        if let Finding::Wrong(fault) = &mut finding {
            evidence.text = task.text();
            evidence.text.iter().for_each(|text| fault.locate_in(text));
        } else if wanted.texts && has_meaning {
            evidence.text = task.text();
        }
        finding
    }

    /// An instruction that shows, without a pair, that the pass knows more of its target than we do.
    fn new_opaque_opcode(&self) -> Option<&'a Inst> {
        let operations = |side: usize| {
            self.function
                .code(self.snapshots[side])
                .map(|(_, it)| (it, it.opcode.operation.number()))
        };
        let familiar: FxHashSet<u32> = operations(0).map(|it| it.1).collect();
        let has_forms = |it: &Inst| {
            self.function.machine.commutes(&it.opcode)
                && self.twins.in_any_form(Side::After, it).is_some()
        };
        let is_opaque = |it: &Inst| {
            it.opcode.row == Row::Opaque
                && !it.is(Traits::MOVE | Traits::BRANCH | Traits::HAS_FRAME_INDEX)
                && !has_forms(it)
        };
        operations(1).find(|(it, name)| !familiar.contains(name) && is_opaque(it)).map(|it| it.0)
    }

    /// The first attempt that gives a proof, or else the one that best shows what is wrong.
    fn attempts(self) -> Result<Attempt<'a>, Unsupported> {
        let pinnings: &[Pinning] = match self.liberties {
            // A mask that both sides compute for themselves is seldom seen to be the same.
            it if it.contains(Liberties::RESHAPES) && self.function.machine.lanes.is_some() => {
                &[Pinning::All, Pinning::None]
            }
            it if it.contains(Liberties::RESHAPES) => &[Pinning::None, Pinning::All],
            it if it.contains(Liberties::COMMUTES) => {
                &[Pinning::Kept, Pinning::KeptInOrder, Pinning::None]
            }
            _ => &[Pinning::Kept, Pinning::None],
        };
        let mut failed: Vec<Attempt> = Vec::new();
        for &pinning in pinnings {
            let task = Task { pinning, ..self };
            let lowered = task.lower()?;
            let attempt = Attempt { task, outcome: lowered.pair.check(), lowered };
            if matches!(attempt.outcome, Outcome::Proved(_)) {
                return Ok(attempt);
            }
            failed.push(attempt);
        }
        let shown = failed.iter().position(Attempt::shows_a_fault);
        let freest = failed.iter().position(|it| it.task.pinning == Pinning::None);
        Ok(failed.swap_remove(shown.or(freest).unwrap_or(0)))
    }
}

impl Attempt<'_> {
    /// A pure instruction that is pinned, and has moved or commuted, differs for that reason alone.
    fn shows_a_fault(&self) -> bool {
        let Outcome::Wrong(difference) = &self.outcome else { return false };
        let is_value = matches!(difference.mismatch, Mismatch::Input { .. });
        match self.task.pinning {
            Pinning::None => true,
            Pinning::All => false,
            Pinning::KeptInOrder => is_value,
            Pinning::Kept => is_value && !self.task.liberties.contains(Liberties::COMMUTES),
        }
    }
}
