//! The verdict on two dumps of one function, in terms of their lines.

use super::{Trial, offsets};
use crate::graph::Graph;
use crate::interpreter::PairSearch;
use crate::lower::{lower_dumps, written_stable_registers};
use crate::pair::{Difference, Lane, Mismatch, Pair};
use crate::rules::Demands;
use crate::validate::validate_dump;
use crate::{
    Bits, Error, Failure, Function, Judge, Operand, Reading, Site, Target, Verdict, Witness,
};
use std::fmt::Display;

/// One function as it is before a pass and after it. Neither says anything of the other.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dumps {
    /// What may happen.
    pub before: Function,
    /// What is judged.
    pub after: Function,
}

/// The verdict on two dumps. A failure's site, line and path are those of the dump after.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The verdict.
    pub verdict: Verdict,
    /// If a run shows a failure, the instruction that the dump before has come to, if any.
    pub before: Option<Site>,
    /// For the dump before and the one after: the instructions that made the bits at fault and then
    /// copied them, the latest last.
    pub history: [Vec<Site>; 2],
}

impl From<Verdict> for Comparison {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, before: None, history: Default::default() }
    }
}

impl Dumps {
    /// The two as they are. Their operands are vregs without places, registers and frame bytes.
    pub fn new(before: Function, after: Function) -> Self {
        Self { before, after }
    }

    /// Both as `.rp` text, to follow [`Target::header`]. Their ids must be in range.
    pub fn display<'a>(&'a self, target: &'a Target) -> impl Display + 'a {
        std::fmt::from_fn(|f| {
            write!(
                f,
                "before {}\nafter {}",
                self.before.display(target),
                self.after.display(target)
            )
        })
    }

    /// Checks that both are well formed.
    pub fn validate(&self, target: &Target) -> Result<(), Error> {
        validate_dump(target, &self.before).and_then(|()| validate_dump(target, &self.after))?;
        match self.before.mask == self.after.mask {
            true => Ok(()),
            false => Err(Error::new(self.after.pos, "the two dumps must have the same `mask`")),
        }
    }

    /// Says whether the dump after does only what the dump before may do. The error is for one that
    /// is malformed.
    pub fn check(&self, target: &Target) -> Result<Comparison, Error> {
        self.judge(target, |pair, told| {
            match Trial::default().decide(pair, &mut PairSearch::new(pair, 0)) {
                Ok(Ok(proved)) => Verdict::Proved(proved.judge()).into(),
                Ok(Err(doubt)) => {
                    let at = doubt.origin().map(|origin| told.describe(origin));
                    Verdict::Unknown(
                        doubt.reason(&at.unwrap_or_default(), "assertions, addresses and roots"),
                    )
                    .into()
                }
                Err(difference) => told.comparison(&difference),
            }
        })
    }

    /// Runs both on a few paths and values that `seed` chooses, and proves nothing: the verdict is
    /// `wrong` or `unknown`. A `wrong` of dumps that [`check`](Self::check) proves is a bug in regproof.
    pub fn survey(&self, target: &Target, seed: u64, runs: usize) -> Result<Comparison, Error> {
        self.judge(target, |pair, told| match pair.survey(seed, runs) {
            Some(difference) => told.comparison(&difference),
            None => Verdict::Unknown("the runs show no difference".into()).into(),
        })
    }

    fn judge(
        &self,
        target: &Target,
        rest: impl FnOnce(&Pair, &Telling) -> Comparison,
    ) -> Result<Comparison, Error> {
        let dumps = [&self.before, &self.after];
        self.validate(target)?;
        let told = Telling {
            target,
            dumps,
            sites: dumps.map(|it| it.insts().map(|(site, _)| site).collect()),
        };
        let [before, after] = match dumps
            .map(|dump| offsets::resolve(target, dump, &Graph::new(dump)))
        {
            [Ok(before), Ok(after)] => [before, after],
            [before, after] => {
                let unknown = before.err().map(|it| (0, it)).or(after.err().map(|it| (1, it)));
                let at = unknown.map(|(side, site)| told.line(side, site)).unwrap_or_default();
                return Ok(Verdict::Unknown(format!("cannot follow the address in {at}")).into());
            }
        };
        let demands = Demands::of(target, &before);
        for (site, inst) in after.insts() {
            if let Err((rule, cause)) = demands.check(inst) {
                let message =
                    format!("unlike `{}` before, {cause}", inst.opcode.name().escape_debug());
                let failure = Failure {
                    site: Some(site),
                    line: inst.pos.line,
                    ..*Failure::of_rule(rule, message)
                };
                return Ok(Verdict::Wrong(Box::new(failure)).into());
            }
        }
        Ok(rest(&lower_dumps(target, dumps, [&before, &after], &demands)?, &told))
    }
}

struct Telling<'a> {
    target: &'a Target,
    dumps: [&'a Function; 2],
    sites: [Vec<Site>; 2],
}

impl Telling<'_> {
    /// The dump and the instruction with this origin.
    fn site(&self, origin: u32) -> (usize, Site) {
        match (origin as usize).checked_sub(self.sites[0].len()) {
            Some(index) => (1, self.sites[1][index]),
            None => (0, self.sites[0][origin as usize]),
        }
    }

    fn line(&self, side: usize, site: Site) -> String {
        let (text, name) =
            (self.dumps[side].display_inst(self.target, site), ["before", "after"][side]);
        match self.dumps[side][site].pos.line {
            0 => format!("`{text}`"),
            line => format!("`{text}` on line {line} of the dump {name}"),
        }
    }

    fn describe(&self, origin: u32) -> String {
        let (side, site) = self.site(origin);
        self.line(side, site)
    }

    /// The rule, what is read, and the message.
    fn wording(&self, difference: &Difference, site: Site) -> (&'static str, usize, String) {
        let (target, after, inst) = (self.target, self.dumps[1], &self.dumps[1][site]);
        let theirs = difference.before.map(|origin| self.describe(origin)).unwrap_or_default();
        let (rule, message) = match &difference.mismatch {
            Mismatch::Input { index, expected, found, defined } => {
                let partly = if defined.not().is_zero() {
                    String::new()
                } else {
                    format!(" in the bits {defined}")
                };
                let holds = |what: &dyn Display| {
                    format!("{what} holds {found}, but before it is {expected}{partly}")
                };
                let has_bits = |(index, it): &(usize, &Operand)| {
                    it.as_constant().is_none() && !inst.clauses().is_ignored(*index)
                };
                let mut inputs = inst.inputs.iter().enumerate().filter(has_bits);
                let beyond = index.saturating_sub(inputs.clone().count());
                match (inputs.nth(*index), written_stable_registers(target, self.dumps).get(beyond))
                {
                    _ if inst.opcode.is_pure() && !inst.results.is_empty() => {
                        ("value", holds(&"the reserved result"))
                    }
                    (Some((index, input)), _) => {
                        return (
                            "value",
                            index,
                            holds(&format_args!("`{}`", after.display_operand(target, input))),
                        );
                    }
                    (None, Some(stable)) => (
                        "value",
                        holds(&format_args!("the stable register `{}`", stable.display(target))),
                    ),
                    (None, None) if after.mask.is_some() && found.width() > 1 => {
                        ("mask", holds(&"the mask"))
                    }
                    (None, None) => (
                        "fixed",
                        format!("this lacks a fixed place, a tie or a clobber of {theirs}"),
                    ),
                }
            }
            Mismatch::Event => ("effect", format!("the next effect should be {theirs}")),
            Mismatch::Order => {
                ("order", format!("this has passed an effect that comes before {theirs}"))
            }
            Mismatch::Root(bits) => {
                ("root", format!("a root holds {bits}, which is no reference and not null"))
            }
            Mismatch::Assertion { expected, found } => match () {
                () if inst.accesses().any(|at| at.address().is_some()) => (
                    "address",
                    format!("a base holds {found} here, and {expected} on another path"),
                ),
                () if inst.is_assertion() => ("assert", format!("{expected} is not {found}")),
                () => (
                    "preserved",
                    format!("a preserved register holds {found}, but on entry it is {expected}"),
                ),
            },
        };
        (rule, 0, message)
    }

    fn comparison(&self, difference: &Difference) -> Comparison {
        let (after, site) = (self.dumps[1], self.site(difference.after).1);
        let (rule, input, message) = self.wording(difference, site);
        // The pair's path has only the branches that have a choice.
        let (mut path, mut edges, mut choices) =
            (vec![Function::ENTRY], Vec::new(), difference.path.iter().peekable());
        while let Some(&block) =
            path.last().filter(|&&block| block != site.block || choices.peek().is_some())
        {
            let edge =
                if after[block].edges.len() == 1 { Some(0) } else { choices.next().map(|it| it.1) };
            let Some(edge) =
                edge.filter(|_| path.len() <= (difference.path.len() + 1) * after.blocks.len())
            else {
                break;
            };
            path.push(after[block].edges[edge].to);
            edges.push(edge);
        }
        let bits = match &difference.mismatch {
            Mismatch::Input { expected, found, defined, .. } => {
                [expected, found, defined].map(Bits::clone)
            }
            Mismatch::Assertion { expected, found } => {
                [expected.clone(), found.clone(), Bits::ones(found.width())]
            }
            Mismatch::Root(found) => {
                [Bits::zero(found.width()), found.clone(), Bits::ones(found.width())]
            }
            Mismatch::Event | Mismatch::Order => [0; 3].map(Bits::zero),
        };
        let lane = difference.lane.as_ref().map(|Lane { index, masks }| {
            let masks = masks.iter().map(|(origin, mask)| (self.site(*origin).1, mask.clone()));
            Lane { index: *index, masks: masks.collect() }
        });
        let message = message
            + &lane.as_ref().map(|it| format!(", in lane {}", it.index)).unwrap_or_default();
        let witness = Witness { lane, ..Witness::new(path, edges, Reading::Input(input), bits) };
        let (line, witness) = (after[site].pos.line, Some(witness));
        let failure =
            Failure { judge: Judge::Interpreter, rule, site: Some(site), line, message, witness };
        Comparison {
            verdict: Verdict::Wrong(Box::new(failure)),
            before: difference.before.map(|origin| self.site(origin).1),
            history: difference
                .history
                .each_ref()
                .map(|origins| origins.iter().map(|&it| self.site(it).1).collect()),
        }
    }
}
