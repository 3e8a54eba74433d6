//! What a generated function may contain, and so what an allocator can declare that it handles.
//!
//! With no feature at all, a function is one block in SSA form, on one class, whose operands ask
//! for any register of it. Each feature allows one thing more, and one that is off never occurs.

macro_rules! features {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// One thing that a function may contain.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Feature {
            $($(#[$doc])* $variant,)*
        }

        impl Feature {
            /// Every feature.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name on the command line and in JSON.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

features! {
    /// More than one block, with branches and joins.
    Branches "branches",
    /// Loops, nested ones too.
    Loops "loops",
    /// Loops with more than one way in.
    IrreducibleLoops "irreducible-loops",
    /// An edge back to the entry block.
    EntryLoop "entry-loop",
    /// Edges from a block with several successors to one with several predecessors.
    CriticalEdges "critical-edges",
    /// Terminators with many successors, some of them the same.
    Switches "switches",
    /// Block parameters, with swaps and cycles among their arguments.
    BlockParams "block-params",
    /// Immediates and symbols as block arguments.
    ConstantArgs "constant-args",
    /// Edges that take no code.
    NoCodeEdges "no-code-edges",
    /// Vreg inputs on terminators that have successors.
    BranchInputs "branch-inputs",
    /// Results on terminators.
    BranchResults "branch-results",
    /// Results that exist on some successors only.
    EdgeResults "edge-results",
    /// Vregs that are written more than once, or read where no write dominates.
    NonSsa "non-ssa",
    /// Parameters that arrive in registers.
    Params "params",
    /// Parameters that arrive in a target's preloaded registers.
    Preloads "preloads",
    /// Calls, with many clobbers and, if those are on too, fixed operands.
    Calls "calls",
    /// Parameters and operands fixed to frame bytes, and clobbered frame bytes.
    StackArgs "stack-args",
    /// `tailcall`.
    TailCalls "tail-calls",
    /// Registers that the function must preserve.
    Preserves "preserves",
    /// Far more live values than registers: within one block, over 24 of a class, and half as
    /// many again as it has usable members.
    HighPressure "high-pressure",
    /// Results that nothing reads.
    DeadResults "dead-results",
    /// `undef`.
    Undefined "undefined",
    /// Pure instructions whose results can be computed again.
    Rematerialisable "rematerialisable",
    /// Known opcodes, with the constants that make bits interesting.
    KnownOpcodes "known-opcodes",
    /// `copy` and `swap` between vregs.
    Copies "copies",
    /// Reads and writes of some bits of a vreg.
    PartialOperands "partial-operands",
    /// `$name` for reserved and stable registers.
    ReservedRegisters "reserved-registers",
    /// `$name` for constant registers, and classes that have one as a member.
    ConstantRegisters "constant-registers",
    /// Values in unallocatable registers, such as flags, by `$name` or by a fixed constraint.
    UnallocatableRegisters "unallocatable-registers",
    /// Values that the original keeps in allocatable registers by `$name`.
    NamedRegisters "named-registers",
    /// Up to three classes that share no bits.
    SeveralClasses "several-classes",
    /// Any classes: views, tuples, and classes that share members.
    OverlappingClasses "overlapping-classes",
    /// Classes that cannot be copied straight to the frame, or to each other.
    CopyRules "copy-rules",
    /// Operands fixed to a register.
    Fixed "fixed",
    /// Operands constrained to the first members of their vreg's class.
    ClassPrefix "class-prefix",
    /// Operands constrained to any other class.
    ClassConstraint "class-constraint",
    /// `any`.
    Any "any",
    /// `stack`.
    Stack "stack",
    /// `const`.
    Const "const",
    /// `tied`.
    Tied "tied",
    /// `early`.
    Early "early",
    /// `late`.
    Late "late",
    /// Clobbered registers.
    Clobbers "clobbers",
    /// The same vreg several times in one instruction, under different constraints.
    RepeatedOperands "repeated-operands",
    /// Instructions with hundreds of operands.
    ManyOperands "many-operands",
    /// Registers that one function reserves.
    FunctionReserved "function-reserved",
    /// Frame bytes that one function reserves.
    ReservedFrame "reserved-frame",
    /// Pressure limits on classes.
    PressureLimits "pressure-limits",
    /// Functions that ask for their frame accesses to be lowered.
    Lowered "lowered",
    /// An allocated kernel with instrumentation procedures, and `scratch` vregs.
    Procedures "procedures",
    /// `counter` vregs.
    Counters "counters",
    /// `pinned` vregs.
    Pinned "pinned",
    /// `no_spill` vregs.
    NoSpill "no-spill",
    /// The flags `msg_addr`, `msg_data` and `buffer_addr`.
    PlacementHints "placement-hints",
    /// References, and safepoints whose roots the allocator must list. A reference is defined
    /// wherever it is read, and is never accessed in part.
    Safepoints "safepoints",
    /// More than one entry, each with its own parameter locations.
    Entries "entries",
    /// Exception edges, which take no code and on which no result is written.
    Unwinds "unwinds",
    /// Results that are born in the frame as well: `also`, with `stack`.
    TwoPlaces "two-places",
    /// Inputs that commute.
    Commutative "commutative",
    /// Inputs that must share a place: by `same`, or as in `t ^ t` where `t` may be undefined.
    SamePlace "same-place",
    /// Inputs on whose bits nothing depends.
    IgnoredInputs "ignored-inputs",
    /// Immediates and symbols that need a place as a vreg does.
    Literals "literals",
    /// A frame pointer that the function sets up, and declares stable.
    FramePointer "frame-pointer",
    /// Functions in which inserted code may move the frame register.
    Pushes "pushes",
    /// Targets on which one instruction stores or loads two registers.
    SlotPairs "slot-pairs",
    /// Targets on which inserted arithmetic, or a write of a view, clobbers more than it names.
    ImplicitClobbers "implicit-clobbers",
    /// Pointers into objects, which a stack map must list with their bases.
    DerivedPointers "derived-pointers",
    /// Loads from regions of memory, which may be moved or repeated until those are written.
    MemoryRegions "memory-regions",
    /// Inputs that may be a folded load.
    FoldedLoads "folded-loads",
    /// Kernels with an execution mask, whose lanes diverge in branches and loops.
    Divergence "divergence",
}

impl Feature {
    /// The feature with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|feature| feature.name() == name)
    }
}

/// A set of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features(u128);

impl Features {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// Every feature of release 0.1, which is those up to [`Feature::TwoPlaces`]. The set never
    /// grows, so an allocator that declares it is sent nothing that it was not written for.
    pub fn all() -> Self {
        Feature::ALL.iter().copied().filter(|&feature| feature <= Feature::TwoPlaces).collect()
    }

    /// Every feature of this release. A later release may have more.
    pub fn latest() -> Self {
        Feature::ALL.iter().copied().collect()
    }

    /// Whether `feature` is in the set.
    pub fn has(self, feature: Feature) -> bool {
        self.0 >> feature as u32 & 1 == 1
    }

    /// The set with `feature` in it.
    #[must_use]
    pub fn with(self, feature: Feature) -> Self {
        Self(self.0 | 1 << feature as u32)
    }

    /// The set without `feature`.
    #[must_use]
    pub fn without(self, feature: Feature) -> Self {
        Self(self.0 & !(1 << feature as u32))
    }

    /// The features that are in both sets.
    #[must_use]
    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// Each feature in the set.
    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL.iter().copied().filter(move |&feature| self.has(feature))
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        features.into_iter().fold(Self::NONE, Self::with)
    }
}
