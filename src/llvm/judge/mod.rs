//! Judges each step of a function: by the rules, and then as a pair.

mod arguments;
mod attempts;
mod dropped;
mod earlier;
mod later;
mod luck;
mod together;

use super::facts::{Function, Inst, Snapshot, Step, Traits};
use super::frame::{self, Plain};
use super::lower::{Lowered, Pinning, Task, Unsupported};
use super::passes::{self, Liberties, Standing};
use super::rules::{self, Breach};
use super::targets::Row;
use super::twins::Twins;
use crate::bridge::{Finding, JudgedFunction, JudgedStep, Wanted};
use attempts::Attempt;
use later::Loss;
use regproof_verify::Judge;
use regproof_verify::pair::{Outcome, Side};
use rustc_hash::FxHashSet;

#[derive(Default)]
struct Evidence {
    /// These two are the fields of a judged step.
    text: Option<String>,
    contradiction: Option<String>,
    /// Set if a value differs, and no rule is broken.
    loss: Option<Loss>,
}

/// What is known of a pair that is proved.
#[derive(Clone)]
struct Proof {
    judge: Judge,
    /// The field of a judged step.
    contradiction: Option<String>,
}

impl Proof {
    fn found(self) -> (Finding, Evidence) {
        let Self { judge, contradiction } = self;
        (Finding::Proved(judge), Evidence { contradiction, ..Evidence::default() })
    }
}

impl Function {
    pub(super) fn judge(&self, wanted: Wanted) -> JudgedFunction {
        let mut steps = self.judge_steps(0, wanted, later::MOST_MARKS);
        share_blame_with_shrink_wrapping(&mut steps);
        if let Some(first) = steps.first_mut().filter(|it| !matches!(it.finding, Finding::Wrong(_)))
            && let Some(doubt) = self.doubt_of_arguments()
        {
            *first = self.steps[0].judged((Finding::Unknown(doubt), Evidence::default()));
        }
        JudgedFunction { name: self.name.clone(), steps }
    }

    /// The steps before `first` are left out. Up to `spare_marks` marks of undefined registers may be
    /// taken out, if they lose values.
    fn judge_steps(&self, first: usize, wanted: Wanted, spare_marks: usize) -> Vec<JudgedStep> {
        let steps = &self.steps[first..];
        let mut frame =
            steps.iter().find(|it| is_frame(it)).map(|it| self.judge_step_alone(it, wanted));
        let has_frame = frame
            .as_ref()
            .is_some_and(|it| matches!(it.0.finding, Finding::Proved(_) | Finding::Wrong(_)));
        let proofs = self.prove_in_groups(steps, has_frame, wanted);
        let judge = |(step, proof): (&Step, Option<Proof>)| match proof {
            Some(proof) => (step.judged(proof.found()), None),
            None if let Some(frame) = frame.take_if(|_| is_frame(step)) => frame,
            None => self.judge_step_alone(step, wanted),
        };
        let (mut steps, losses): (Vec<_>, Vec<_>) = steps.iter().zip(proofs).map(judge).unzip();
        self.follow_losses(&mut steps, &losses, wanted, spare_marks);
        steps
    }

    #[cfg(test)]
    pub(super) fn judge_step(&self, step: &Step, wanted: Wanted) -> JudgedStep {
        self.judge_step_alone(step, wanted).0
    }

    /// With no regard to the steps that follow it.
    fn judge_step_alone(&self, step: &Step, wanted: Wanted) -> (JudgedStep, Option<Loss>) {
        let standing = passes::of_step(&step.passes).0;
        let without_loss = |(finding, it)| (finding, Evidence { loss: None, ..it });
        let (finding, evidence) = match (step.after, standing) {
            // A frame that is missing is a fault too.
            (_, Standing::Framing) => without_loss(self.judge_frame(step, wanted)),
            (None, _) => (Finding::Unchanged, Evidence::default()),
            (Some(after), _)
                if &*step.passes[0].name == "shrink-wrap"
                    && self.snapshots[after - 1].has_code_of(&self.snapshots[after]) =>
            {
                (Finding::Proved(Judge::Checker), Evidence::default())
            }
            (Some(after), Standing::Expanding) if frame::has_table(&self.machine) => {
                let snapshots = [after - 1, after].map(|it| &self.snapshots[it]);
                let shown = &Twins::new(self, snapshots);
                let plain = frame::with_pseudos(self, snapshots, shown, step);
                let (finding, evidence) = judge_plain(plain, step, shown, wanted);
                let loss = evidence.loss.filter(|it| matches!(it, Loss::Dropped(_)));
                (finding, Evidence { loss, ..evidence })
            }
            (Some(after), _) => self.judge_values(step, after, wanted),
        };
        let loss = evidence.loss;
        (step.judged((finding, evidence)), loss)
    }

    fn judge_frame(&self, step: &Step, wanted: Wanted) -> (Finding, Evidence) {
        let saves_nothing = self.convention.as_ref().is_some_and(|it| it.callee_saved.is_empty());
        if step.after.is_none() && saves_nothing && !frame::has_table(&self.machine) {
            return (Finding::Unchanged, Evidence::default());
        }
        let snapshots = [step.input(), step.latest].map(|it| &self.snapshots[it]);
        let shown = &Twins::new(self, snapshots);
        let plain = frame::without_frame(self, snapshots, shown);
        let (mut finding, evidence) = judge_plain(plain, step, shown, wanted);
        if let (Finding::Wrong(fault), Some(convention)) = (&mut finding, &self.convention) {
            convention.complete_sign(&mut fault.sign);
        }
        (finding, evidence)
    }
}

fn is_frame(step: &Step) -> bool {
    passes::of_step(&step.passes).0 == Standing::Framing
}

impl Step {
    fn judged(&self, (finding, evidence): (Finding, Evidence)) -> JudgedStep {
        let Evidence { text, contradiction, .. } = evidence;
        let title = match finding {
            Finding::Wrong(_) | Finding::Unknown(_) => {
                self.passes.iter().map(|it| &*it.title).collect::<Vec<_>>().join(", ")
            }
            _ => String::new(),
        };
        let passes = self.passes.iter().map(|it| it.name.clone()).collect();
        let is_round = passes::of_step(&self.passes).1.contains(Liberties::ASSIGNS);
        JudgedStep { passes, title, is_round, finding, text, contradiction }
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
            reserved: snapshots[1].reserved,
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
        if let (Outcome::Wrong(difference), None, None) = (&outcome, &breach, novel) {
            evidence.loss = task.loss(difference).filter(|_| standing == Standing::Understood);
        }
        let mut finding = match (&outcome, breach, novel) {
            (_, Some(breach), _) => broken(breach),
            (Outcome::Proved(judge), ..) => {
                evidence.contradiction = task.contradiction(&pair, wanted);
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
}
