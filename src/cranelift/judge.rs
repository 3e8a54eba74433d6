//! The verdict on one allocation, in Cranelift's words.

use super::exported::Input;
use super::story;
use super::targets::Isa;
use crate::Case;
use crate::bridge::{Fault, Finding, JudgedFunction, JudgedStep};
use crate::subject::witness_json;
use crate::subject::{Cost, Kind, Symptom};
use regalloc2::{Function, Inst, Output, PReg};
use regproof_regalloc2::Names;
use regproof_verify::{Error, Failure, Judge, Verdict};

/// The pass that is judged, and the one after it, which is not.
pub(crate) const ALLOCATION: &str = "regalloc";
pub(crate) const EMISSION: &str = "emit";

pub(crate) struct Allocated {
    isa: Isa,
    pub(super) input: Input,
    pub(super) output: Output,
    /// Each instruction as Cranelift prints it. Empty until `name_by`.
    vcode: Vec<String>,
    verdict: Result<Verdict, Error>,
}

impl Names for Allocated {
    fn register(&self, reg: PReg) -> Option<String> {
        Some(self.isa.register(reg))
    }

    fn inst(&self, inst: Inst) -> Option<String> {
        self.vcode.get(inst.index()).cloned()
    }
}

impl Allocated {
    pub(super) fn new(isa: Isa, input: Input, output: Output) -> Self {
        let verdict = regproof_regalloc2::check(&input, &input.env, &output);
        Self { isa, input, output, vcode: Vec::new(), verdict }
    }

    pub(super) fn is_proved(&self) -> bool {
        self.verdict.as_ref().is_ok_and(Verdict::is_proved)
    }

    /// Words the verdict anew, with the instructions of the printed `vcode`.
    pub(super) fn name_by(&mut self, vcode: &str) {
        let insts = vcode.lines().filter_map(|line| line.strip_prefix("  Inst ")?.split_once(": "));
        self.vcode =
            insts.map(|(_, text)| Vec::from_iter(text.split_whitespace()).join(" ")).collect();
        let Self { input, output, .. } = &*self;
        self.verdict = regproof_regalloc2::check_with_names(input, &input.env, output, self);
    }

    fn listing(&self) -> Option<Case> {
        crate::regalloc2_listing(&self.input, &self.input.env, &self.output).ok()
    }

    fn finding(&self) -> Finding {
        match &self.verdict {
            Ok(Verdict::Proved(judge)) => Finding::Proved(*judge),
            Ok(Verdict::Wrong(failure)) => Finding::Wrong(Box::new(self.fault(failure))),
            Ok(Verdict::Unknown(reason)) => Finding::Unknown(reason.clone()),
            Ok(other) => Finding::Unknown(other.name().into()),
            Err(error) => {
                Finding::Unknown(format!("outside regalloc2's contract: {}", error.message))
            }
        }
    }

    /// Its line is the one that `check` gives for the listing of `--emit`.
    fn fault(&self, failure: &Failure) -> Fault {
        let Failure { judge, rule, message, .. } = failure.clone();
        let story = story::lines(self, failure);
        let mut fault =
            Fault { judge, rule, message, line: 0, witness: None, story, sign: String::new() };
        if let Some(Ok(file)) = self.listing().map(|it| regproof_verify::parse(&it.to_string()))
            && let [listing] = &file.functions[..]
            && let Ok(Verdict::Wrong(listed)) = regproof_verify::check(&file.target, listing)
        {
            let has_all_blocks = listing.blocks.len() == self.input.num_blocks();
            fault.line = listed.line;
            fault.witness = failure
                .witness
                .as_ref()
                .filter(|_| has_all_blocks)
                .map(|it| witness_json(listing, it));
        }
        fault
    }

    /// With `wants_text`, the allocation has its listing.
    pub(crate) fn judged(&self, name: String, wants_text: bool) -> JudgedFunction {
        let step = |pass: &str, title: &str, finding, text| JudgedStep {
            passes: vec![pass.into()],
            title: title.into(),
            is_round: pass == ALLOCATION,
            finding,
            text,
            contradiction: None,
        };
        let text = wants_text.then(|| self.listing()).flatten().map(|it| it.to_string());
        let gap = "the prologue, the frame's layout and the encoding come after regalloc2's output";
        let steps = vec![
            step(ALLOCATION, "Register allocation", self.finding(), text),
            step(EMISSION, "", Finding::NotJudged(gap.into()), None),
        ];
        JudgedFunction { name, steps }
    }

    /// What a campaign makes of it. The listing is judged too, by other code, and must agree.
    pub(super) fn outcome(&self, evidence: bool) -> Result<(Judge, Cost), Symptom> {
        let listing = self.listing();
        let checked = listing.as_ref().and_then(|it| {
            regproof_verify::cross_check(
                &it.target,
                None,
                &it.function,
                self.output.allocs.len() as u64,
            )
            .ok()
        });
        let contradiction = |how: &str| {
            Symptom::told_by(Kind::Bug, &format!("the judges contradict each other: {how}"))
        };
        if let Some(how) = checked.as_ref().and_then(|it| it.contradiction.as_ref()) {
            return Err(contradiction(how));
        }
        match (self.finding(), listing.zip(checked.map(|it| it.verdict))) {
            (Finding::Proved(_), Some((_, Verdict::Wrong(it)))) => Err(contradiction(&it.message)),
            (Finding::Wrong(it), Some((_, Verdict::Proved(_)))) => Err(contradiction(&it.message)),
            (Finding::Proved(judge), listed) => {
                Ok((judge, listed.map(|it| Cost::of(&it.0.function)).unwrap_or_default()))
            }
            (Finding::Wrong(fault), listed) => {
                let mut symptom = match listed {
                    Some((case, Verdict::Wrong(it))) => {
                        Symptom::of_failure(&case.target, &case.function, &it)
                    }
                    _ => Symptom::new(Kind::Wrong, fault.rule, ""),
                };
                symptom.message = fault.message;
                symptom.evidence = fault.story.into_iter().filter(|_| evidence).collect();
                Err(symptom)
            }
            (Finding::Unknown(reason) | Finding::NotJudged(reason), _) => {
                Err(Symptom::new(Kind::Unknown, "undecided", reason))
            }
            (Finding::Unchanged, _) => Err(contradiction("nothing was allocated")),
        }
    }
}
