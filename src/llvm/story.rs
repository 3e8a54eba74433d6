//! Tells a fault in LLVM's own terms: the pass, and the instructions before and after it.

use super::facts::{Access, Convention, Flags, Origin, Reg, Storage};
use super::lower::Task;
use crate::bridge::{Fault, sources_of_value};
use regproof_verify::Judge;
use regproof_verify::pair::{Difference, Mismatch, Side};

/// How many of the masks of a run are shown: the latest.
const MOST_MASKS: usize = 8;

impl Task<'_> {
    pub(super) fn pass_names(&self) -> String {
        self.step.passes.iter().map(|it| &*it.name).collect::<Vec<_>>().join(" and ")
    }

    /// As in "in bb.1, `RET 0`".
    pub(super) fn quote(&self, side: Side, origin: Origin) -> String {
        let quote = |(block, inst)| {
            format!("in {}, `{}`", self.function.label(block), self.function.show(inst))
        };
        self.shown.at(side, origin).map_or("on entry".into(), quote)
    }

    fn line(&self, side: Side, origin: Origin) -> Option<String> {
        let (block, inst) = self.shown.at(side, origin)?;
        let when = if side == Side::Before { "before" } else { "after" };
        Some(format!("    {} {when:>6}: {}", self.function.label(block), self.function.show(inst)))
    }

    pub(super) fn doubt(&self, origin: Option<u32>, reason: &str) -> String {
        let place = origin.map(|it| format!("{}: ", self.quote(Side::After, Origin(it))));
        format!("after {}, {}{reason}", self.pass_names(), place.unwrap_or_default())
    }

    fn told(
        &self,
        judge: Judge,
        rule: &'static str,
        origins: [Option<Origin>; 2],
        cause: &str,
    ) -> Fault {
        let place = self.quote(Side::After, origins[1].unwrap_or(Origin(0)));
        let message = format!("{place}: after {}, {cause}", self.pass_names());
        let lines = [Side::Before, Side::After]
            .into_iter()
            .zip(origins)
            .filter_map(|(side, it)| self.line(side, it?));
        let story = std::iter::once(format!("  The step at fault is {}:", self.pass_names()))
            .chain(lines)
            .collect();
        Fault { judge, rule, message, line: 1, witness: None, story, sign: String::new() }
    }

    pub(super) fn breach(&self, origin: Origin, rule: &'static str, cause: &str) -> Fault {
        let sign = self.sign_of_breach(origin, cause);
        Fault { sign, ..self.told(Judge::Rules, rule, [Some(origin); 2], cause) }
    }

    pub(super) fn fault(&self, difference: &Difference) -> Fault {
        let (before, after) = (difference.before.map(Origin), self.culprit(difference));
        let earlier = before.map(|it| self.quote(Side::Before, it)).unwrap_or_default();
        let (rule, cause) = match &difference.mismatch {
            Mismatch::Input { index, .. } => {
                let watching = Task { watched: Some(after), ..*self }.lower();
                let storage = watching.ok().and_then(|it| *it.watched.get(*index)?);
                let restored = &self.snapshots[1].restored;
                if let Some(Storage::Physical(reg)) = storage
                    && restored.contains(&reg)
                    && !self.reads(after, reg)
                {
                    let name = &self.function.machine[reg].name;
                    let convention = self.function.convention.as_ref();
                    let is_saved = |it: &Convention| {
                        it.callee_saved.iter().any(|&it| self.function.machine.overlap(it, reg))
                    };
                    let cause = match difference.lane.is_some() && !convention.is_some_and(is_saved)
                    {
                        true => format!("${name} has lost what the caller had in it"),
                        false => format!(
                            "${name} is callee-saved, and has lost its value from the entry"
                        ),
                    };
                    return self.with_history(difference, "preserved", &cause);
                }
                let name = storage
                    .map_or("the memory or register that it depends on".into(), |it| {
                        self.function.show_storage(it).to_string()
                    });
                let rule = if storage.is_some_and(|it| self.is_clobbered_early(after, it)) {
                    "early"
                } else {
                    "value"
                };
                (rule, format!("{name} does not hold the value that is read there before"))
            }
            Mismatch::Order => {
                ("effect", "it has changed places with an instruction that it may depend on".into())
            }
            _ => (
                "effect",
                format!("this stands where the code before has another effect, {earlier}"),
            ),
        };
        self.with_history(difference, rule, &cause)
    }

    fn culprit(&self, difference: &Difference) -> Origin {
        let twin = self.twins.at(Side::After, Origin(difference.after));
        twin.map_or(Origin(0), |it| it.1.origin)
    }

    fn reads(&self, origin: Origin, reg: Reg) -> bool {
        let overlaps = |it: &Access| {
            it.is_use() && it.physical().is_some_and(|it| self.function.machine.overlap(it, reg))
        };
        self.shown
            .at(Side::Before, origin)
            .is_some_and(|it| it.1.accesses().any(|it| overlaps(it.1)))
    }

    fn with_history(&self, difference: &Difference, rule: &'static str, cause: &str) -> Fault {
        let (before, after) = (difference.before.map(Origin), self.culprit(difference));
        let mut fault = self.told(Judge::Interpreter, rule, [before, Some(after)], cause);
        fault.sign = self.sign_of(difference);
        fault.story.extend(sources_of_value(difference, |side, it| self.line(side, Origin(it))));
        let label = |origin| {
            self.shown.at(Side::After, origin).map(|(block, _)| self.function.label(block))
        };
        let mut path: Vec<String> = difference
            .path
            .iter()
            .map(|it| Origin(it.0))
            .chain([after])
            .filter_map(label)
            .collect();
        path.dedup();
        fault.story.extend(
            (path.len() > 1)
                .then(|| format!("  The run branches in {}.", path[..path.len() - 1].join(", "))),
        );
        if let Some(lane) = &difference.lane {
            let index = lane.index;
            fault.message += &format!(", in lane {index}");
            fault.story.push(
                "  The last execution masks, each with the first instruction under it:".into(),
            );
            for (origin, mask) in &lane.masks[lane.masks.len().saturating_sub(MOST_MASKS)..] {
                let state = if mask.bit(index) { "on" } else { "off" };
                let place = self.quote(Side::After, Origin(*origin));
                fault.story.push(format!("    {mask}, lane {index} {state}: {place}"));
            }
        }
        fault
    }

    /// The pair as a `.rp` file, with LLVM's instructions as comments.
    pub(super) fn text(&self) -> Option<String> {
        let comment = |side, origin: Option<u32>| {
            let Some(origin) = origin else {
                let when = if side == Side::Before { "before" } else { "after" };
                return Some(format!("{when} LLVM's {}", self.pass_names()));
            };
            let shown =
                |side| Some(self.function.show(self.shown.at(side, Origin(origin))?.1).to_string());
            let (earlier, inst) = (shown(Side::Before), shown(side)?);
            let label = self.function.label(self.shown.at(side, Origin(origin))?.0);
            let earlier = earlier.filter(|it| *it != inst).map(|it| it + "  ==>  ");
            Some(format!("{label}: {}{inst}", earlier.unwrap_or_default()))
        };
        self.lower().ok()?.pair.to_text(&self.function.name, &comment)
    }

    fn is_clobbered_early(&self, origin: Origin, input: Storage) -> bool {
        let machine = &self.function.machine;
        let (Storage::Physical(input), Some((_, inst))) =
            (input, self.shown.at(Side::After, origin))
        else {
            return false;
        };
        let early = inst
            .accesses()
            .filter(|(_, it)| it.flags.contains(Flags::DEF | Flags::EARLY) && it.tied.is_none());
        early
            .filter_map(|(_, it)| it.physical())
            .any(|reg| machine[reg].shape.iter().any(|it| machine[input].shape.contains(it)))
    }
}
