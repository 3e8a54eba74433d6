//! Picks the features of one case.
//!
//! A case with only some features has more of each, so rare combinations meet far sooner than
//! they would if every case had everything.

use super::dice::Dice;
use crate::Feature::{self, *};
use crate::Features;

/// Each feature with one that it cannot occur without. What a feature needs is settled above it.
const NEEDS: [(Feature, Feature); 37] = [
    (Loops, Branches),
    (IrreducibleLoops, Loops),
    (EntryLoop, Loops),
    (CriticalEdges, Branches),
    (Switches, Branches),
    (BlockParams, Branches),
    (ConstantArgs, BlockParams),
    (NoCodeEdges, Branches),
    (BranchInputs, Branches),
    (BranchResults, Branches),
    (EdgeResults, BranchResults),
    (Preloads, Params),
    (Calls, Clobbers),
    (OverlappingClasses, SeveralClasses),
    (ManyOperands, HighPressure),
    (Procedures, Branches),
    (Procedures, NamedRegisters),
    (NoSpill, Clobbers),
    (Entries, Branches),
    (Unwinds, Branches),
    (SamePlace, RepeatedOperands),
    (FramePointer, FunctionReserved),
    (FramePointer, ReservedRegisters),
    (FramePointer, KnownOpcodes),
    (Pushes, Lowered),
    (DerivedPointers, Safepoints),
    (MemoryRegions, Rematerialisable),
    (FoldedLoads, MemoryRegions),
    (Divergence, Branches),
    (Divergence, CriticalEdges),
    (Divergence, NonSsa),
    (Divergence, DeadResults),
    (Divergence, KnownOpcodes),
    (Divergence, Copies),
    (Divergence, ReservedRegisters),
    (Divergence, SeveralClasses),
    (Divergence, CopyRules),
];

/// A warning for each of the `declared` features that can never occur, for want of another.
pub(crate) fn idle_features(declared: Features) -> impl Iterator<Item = String> {
    let unmet =
        NEEDS.into_iter().filter(move |&(it, needed)| declared.has(it) && !declared.has(needed));
    unmet.map(|(it, needed)| {
        format!("`{}` never occurs, since it needs `{}` too", it.name(), needed.name())
    })
}

/// Whether `allowed` has `feature`, and all that it needs.
pub(super) fn may_occur(feature: Feature, allowed: Features) -> bool {
    allowed.has(feature) && NEEDS.iter().all(|&(it, needed)| it != feature || allowed.has(needed))
}

/// A subset of `allowed`. A target that is `instrumented` gets procedures more often.
pub(super) fn choose(dice: &mut Dice, allowed: Features, instrumented: bool) -> Features {
    let usual = dice.one_of([30, 50, 65, 85]);
    let percent = |feature| match feature {
        Branches | Loops | Clobbers | Params | KnownOpcodes | SeveralClasses => 85,
        IrreducibleLoops | Calls | BlockParams | Fixed | Rematerialisable | CriticalEdges => {
            usual.max(70)
        }
        Procedures if instrumented => 80,
        Counters | Pinned | NoSpill | PlacementHints if instrumented => 40,
        FunctionReserved | PressureLimits | HighPressure | Lowered => 40,
        Procedures | Counters | Pinned | NoSpill | PlacementHints | EntryLoop => 12,
        Safepoints | Unwinds => 35,
        Entries | TwoPlaces => 22,
        ManyOperands => 8,
        Commutative | SamePlace | IgnoredInputs | Literals | MemoryRegions => 35,
        FramePointer | Pushes | DerivedPointers | FoldedLoads => 70,
        _ => usual,
    };
    // Each of the first release's features takes its byte, so that disallowing one leaves the
    // others as they were. A later one takes none from an allocator that does not know it.
    let known = Feature::ALL.iter().copied().filter(|&it| it <= TwoPlaces || allowed.has(it));
    // A divergent kernel is made in another way.
    let drawn =
        known.filter(|&it| it != Divergence).filter(|&feature| dice.chance(percent(feature)));
    let mut on = drawn.collect::<Features>().intersection(allowed);
    for (feature, needed) in NEEDS {
        if !on.has(needed) {
            on = on.without(feature);
        }
    }
    // Code that zeroes a counter, or takes one entry's parameters, would run again with the block.
    if on.has(Counters) || on.has(Entries) { on.without(EntryLoop) } else { on }
}
