//! How a wrong listing came to lose a value.
//!
//! Nearly all wrong code breaks the one rule `value`, so the rule says little about which bug it is.
//! This follows the value along the witness's path, a whole location at a time. It only sorts
//! failures, so it may be rough: no verdict and no story depends on it.

use regproof_verify::{
    Edge, Failure, Function, Inst, Known, Location, Operand, Reading, Site, Status, Target, VReg,
    Witness, with_frame_offsets,
};
use serde::{Deserialize, Serialize};

/// So many references at most are followed to find the one that a root is for.
const REFERENCES: usize = 32;

/// What became of a value between its definition and the read that misses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Fate {
    ResultNeverStored,
    ParameterNeverStored,
    SlotOverwritten,
    WrongSlot,
    NeverLoaded,
    OverwrittenByResult,
    OverwrittenByMove,
    Clobbered,
    Collected,
    Rematerialised,
    /// Some of its bits arrive, or it is no value that this can follow.
    Other,
}

impl Fate {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ResultNeverStored => "a result is reloaded but never stored",
            Self::ParameterNeverStored => "a parameter is reloaded but never stored",
            Self::SlotOverwritten => "a slot is overwritten",
            Self::WrongSlot => "a slot is read that the value never reached",
            Self::NeverLoaded => "a register is read that the value never reached",
            Self::OverwrittenByResult => "a result overwrites a register",
            Self::OverwrittenByMove => "inserted code overwrites a register",
            Self::Clobbered => "a register is clobbered",
            Self::Collected => "the collector moves a value",
            Self::Rematerialised => "a value is rematerialised wrongly",
            Self::Other => "a value is lost",
        }
    }

    /// Whether code is missing, as opposed to being there and doing harm.
    pub(crate) fn is_omission(self) -> bool {
        self.if_telling().is_some() || self == Self::NeverLoaded
    }

    /// Whether the harm that this fate names may also show as `other`.
    pub(crate) fn is_akin_to(self, other: Self) -> bool {
        let is_in_register = |it| {
            matches!(it, Self::OverwrittenByResult | Self::OverwrittenByMove | Self::Clobbered)
        };
        self == other || other == Self::Other || is_in_register(self) && is_in_register(other)
    }

    /// Itself, if it is the mistake. The others also depend on what happens to lie nearby, and so
    /// change as a case is reduced.
    pub(crate) fn if_telling(self) -> Option<Self> {
        matches!(self, Self::ResultNeverStored | Self::ParameterNeverStored).then_some(self)
    }
}

/// A value's fate, and what else can be said of it without reducing the case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Loss {
    pub(crate) fate: Fate,
    /// It is a stack map that misses the value.
    pub(crate) is_of_root: bool,
    /// The answers to some questions about its definition, its way and its reader. A failure with an
    /// answer that none has had before is worth a closer look.
    pub(crate) traits: [u8; 8],
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Inst(&'a Inst),
    /// Its block's parameters get their values here, after its code.
    Edge(&'a Edge),
}

/// Where a value begins.
#[derive(Default)]
struct Birth<'a> {
    /// The number of steps up to and with its definition.
    after: usize,
    places: Vec<Location>,
    /// The instruction and the number of its result; None for a value that arrives.
    result: Option<(&'a Inst, usize)>,
    is_parameter: bool,
    is_reference: bool,
    /// How often it is passed on as a block argument.
    passes: usize,
}

impl Loss {
    /// None if no run shows `failure`.
    pub(crate) fn of(target: &Target, listing: &Function, failure: &Failure) -> Option<Self> {
        let (witness, site) = failure.witness.as_ref().zip(failure.site)?;
        let plain = with_frame_offsets(target, listing);
        let listing = plain.as_deref().unwrap_or(listing);
        let (steps, reader) = (steps_to(listing, witness, site), &listing[site]);
        let (reading, followed) = match witness.reading {
            Reading::Input(index) | Reading::LateInput(index) => {
                let operand = reader.inputs.get(index).and_then(Operand::as_virtual);
                let followed =
                    operand.and_then(|it| birth(listing, &steps, it.vreg).zip(it.location()));
                (index.min(3), followed)
            }
            Reading::Preserved(reg) => {
                let place = target.whole(reg);
                (4, Some((Birth { places: vec![place], ..Birth::default() }, place)))
            }
            // A stack map does not say which reference a root is for.
            Reading::Root(root) => {
                let references =
                    (0..listing.vregs.len()).map(VReg::new).filter(|&it| listing[it].reference);
                let mut births =
                    references.filter_map(|it| birth(listing, &steps, it)).take(REFERENCES);
                let is_unstored =
                    |it: &Birth| fate(target, listing, it, &steps, root).if_telling().is_some();
                (5, births.find(is_unstored).map(|birth| (birth, root)))
            }
            _ => (6, None),
        };
        let fate = followed
            .as_ref()
            .map_or(Fate::Other, |(birth, read)| fate(target, listing, birth, &steps, *read));
        let birth = followed.map(|(birth, _)| birth).unwrap_or_default();
        let result = birth.result.and_then(|(inst, index)| inst.results[index].as_virtual());
        let edges = steps[birth.after..].iter().filter(|it| matches!(it, Step::Edge(_)));
        let traits = [
            fate as usize,
            reading,
            usize::from(site.index + 1 == listing[site.block].insts.len()),
            birth.result.map_or(0, |(_, index)| 1 + index.min(2)),
            birth.result.map_or(0, |(inst, _)| usize::from(inst.opcode.is_pure())),
            result.map_or(0, |it| usize::from(it.constraints.tied.is_some())),
            usize::from(birth.is_reference),
            if birth.passes > 0 { 1 + birth.passes.min(2) } else { edges.take(1).count() },
        ];
        let is_of_root = matches!(witness.reading, Reading::Root(_));
        Some(Self { fate, is_of_root, traits: traits.map(|answer| answer as u8) })
    }
}

/// All that runs before the instruction at `site`.
fn steps_to<'a>(listing: &'a Function, witness: &Witness, site: Site) -> Vec<Step<'a>> {
    let mut steps = Vec::new();
    for (&block, &taken) in witness.path.iter().zip(&witness.edges) {
        let edge = &listing[block].edges[taken];
        steps.extend(listing[block].insts.iter().chain(&edge.code).map(Step::Inst));
        steps.push(Step::Edge(edge));
    }
    let block = &listing[site.block];
    let (whole, last) = match site.edge {
        Some(edge) => (&block.insts[..], &block.edges[edge].code),
        None => (&[][..], &block.insts),
    };
    steps.extend(whole.iter().chain(&last[..site.index]).map(Step::Inst));
    steps
}

/// Where the value that `vreg` has after `steps` began. None if it is a constant or a counter.
fn birth<'a>(listing: &Function, steps: &[Step<'a>], mut vreg: VReg) -> Option<Birth<'a>> {
    let mut birth = Birth { is_reference: listing[vreg].reference, ..Birth::default() };
    for (number, &step) in steps.iter().enumerate().rev() {
        match step {
            Step::Edge(edge) => {
                if let Some(index) = listing[edge.to].params.iter().position(|&it| it == vreg) {
                    vreg = edge.args.get(index)?.as_virtual()?.vreg;
                    birth.passes += 1;
                }
            }
            Step::Inst(inst) => {
                let defines = |it: &Operand| it.as_virtual().is_some_and(|it| it.vreg == vreg);
                let Some(index) = inst.results.iter().position(defines) else { continue };
                // A copy that is left out gives another name to the same value.
                if inst.status == Status::Removed && inst.opcode.known() == Some(Known::Copy) {
                    vreg = inst.inputs.first()?.as_virtual()?.vreg;
                    continue;
                }
                birth.places = inst
                    .results
                    .iter()
                    .filter(|it| defines(it))
                    .filter_map(Operand::location)
                    .collect();
                return Some(Birth { after: number + 1, result: Some((inst, index)), ..birth });
            }
        }
    }
    let arrivals = listing.params.iter().filter(|param| param.vreg == vreg);
    birth.places = arrivals.map(|param| param.location).collect();
    (!birth.places.is_empty()).then_some(Birth { is_parameter: true, ..birth })
}

/// What `steps` do to the value of `birth`, as the one who then reads it from `read` sees it.
fn fate(
    target: &Target,
    listing: &Function,
    birth: &Birth,
    steps: &[Step],
    read: Location,
) -> Fate {
    let (before, after) = steps.split_at(birth.after);
    let insts = after.iter().filter_map(|step| match step {
        Step::Inst(inst) if inst.status != Status::Removed => Some(*inst),
        _ => None,
    });
    let (mut holders, mut was_copied) = (birth.places.clone(), false);
    // Each place that ceased to hold it, with the number of the instruction and the reason.
    let mut losses: Vec<(usize, Location, Fate)> = Vec::new();
    for (number, inst) in insts.clone().enumerate() {
        let holds = |place: Location| holders.iter().any(|&it| target.overwrites(place, it));
        let gained = moves(inst).filter(|&(_, from)| holds(from)).map(|(to, _)| to);
        let gained: Vec<Location> = gained.collect();
        holders.retain(|&place| {
            let is_moved = inst.safepoint && birth.is_reference != inst.roots.contains(&place);
            let fate = overwriting(target, inst, place).or(is_moved.then_some(Fate::Collected));
            losses.extend(fate.map(|fate| (number, place, fate)));
            fate.is_none()
        });
        was_copied |= !gained.is_empty();
        holders.extend(gained);
    }
    // Back from the read, through the copies that brought something else there.
    let (mut place, mut fate, mut through_slot) = (read, None, read.is_frame());
    for (number, inst) in insts.collect::<Vec<_>>().into_iter().enumerate().rev() {
        let here = &losses[losses.partition_point(|it| it.0 < number)..];
        let mut here = here.iter().take_while(|it| it.0 == number);
        if let Some(&(_, lost, how)) = here.find(|it| target.overwrites(it.1, place)) {
            let is_slot = lost.is_frame() && how != Fate::Collected;
            if is_slot || how != Fate::OverwrittenByMove {
                return if is_slot { Fate::SlotOverwritten } else { how };
            }
            fate = Some(how);
        }
        match moves(inst).find(|&(to, _)| target.overwrites(to, place)) {
            Some((_, from)) => (place, through_slot) = (from, through_slot || from.is_frame()),
            None if overwriting(target, inst, place).is_none() => {}
            None if inst.status == Status::Inserted && !place.is_frame() && !through_slot => {
                return Fate::Rematerialised;
            }
            None => break,
        }
    }
    // A slot that holds another value was meant for that one, and its load does the harm.
    let fills = |step: &Step| match step {
        Step::Inst(inst) => {
            overwriting(target, inst, place).is_some() && inst.opcode.known() != Some(Known::Imm)
        }
        Step::Edge(_) => false,
    };
    let is_vacant = place.is_frame()
        && !before.iter().chain(after).any(fills)
        && !listing.params.iter().any(|param| target.overwrites(param.location, place));
    let is_unstored = is_vacant && !was_copied && birth.places.iter().all(|it| !it.is_frame());
    match birth.result {
        _ if holders.iter().any(|&it| target.overwrites(it, read)) => Fate::Other,
        Some(_) if is_unstored => Fate::ResultNeverStored,
        None if is_unstored && birth.is_parameter => Fate::ParameterNeverStored,
        _ if through_slot => Fate::WrongSlot,
        _ => fate.unwrap_or(Fate::NeverLoaded),
    }
}

/// The destinations and sources of an inserted copy or swap.
fn moves(inst: &Inst) -> impl Iterator<Item = (Location, Location)> {
    let is_move = matches!(inst.opcode.known(), Some(Known::Copy | Known::Swap));
    let pairs = inst.results.iter().zip(inst.inputs.iter().rev());
    let pairs = pairs.filter(move |_| is_move && inst.status == Status::Inserted);
    pairs.filter_map(|(to, from)| to.location().zip(from.location()))
}

/// How `inst` writes `place`, if it does.
fn overwriting(target: &Target, inst: &Inst, place: Location) -> Option<Fate> {
    let written = |operand: &Operand| match operand {
        Operand::Physical(reg) => Some(target.whole(*reg)),
        _ => operand.location(),
    };
    let hits = |written: Location| target.overwrites(written, place);
    match inst.results.iter().filter_map(written).any(hits) {
        true if inst.status == Status::Inserted => Some(Fate::OverwrittenByMove),
        true => Some(Fate::OverwrittenByResult),
        false => inst.clobbers.iter().copied().any(hits).then_some(Fate::Clobbered),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_lose_a_value_has_its_own_fate() {
        let (store, reload) = ("+ [0] = copy a0\n", "+ a1 = copy [0]\nret %p@a1");
        let cases = [
            ("%r:gpr@a2 = op\n+ a1 = copy [0]\nret %r@a1".into(), Fate::ResultNeverStored),
            (reload.into(), Fate::ParameterNeverStored),
            (format!("{store}+ [0] = copy a3\n{reload}"), Fate::SlotOverwritten),
            (format!("{store}j -> b(%p)\nb(%q:gpr):\n+ a0 = copy [8]\nret %q@a0"), Fate::WrongSlot),
            (format!("{store}ret %p@a1"), Fate::NeverLoaded),
            ("%r:gpr@a0 = op\nret %p@a0".into(), Fate::OverwrittenByResult),
            ("+ a0 = copy a1\nret %p@a0".into(), Fate::OverwrittenByMove),
            ("op clobbers(a0)\nret %p@a0".into(), Fate::Clobbered),
            ("%r:gpr@a2 = imm 1\n+ a1 = imm 2\nret %r@a1".into(), Fate::Rematerialised),
        ];
        for (body, fate) in cases {
            let text = format!("target riscv64\nfn f(%p:gpr(a0)) {{\nentry:\n{body}\n}}");
            let file = regproof_verify::parse(&text).unwrap();
            let (target, listing) = (&file.target, &file.functions[0]);
            let verdict = regproof_verify::check(target, listing).unwrap();
            let loss = Loss::of(target, listing, verdict.failure().unwrap()).unwrap();
            assert_eq!(loss.fate, fate, "{body}");
        }
    }
}
