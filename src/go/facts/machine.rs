//! Go's registers and opcodes, as its own tables describe them.

/// Its bit in a [`Mask`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register(pub(crate) u8);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mask(pub(crate) u64);

impl Mask {
    pub(crate) fn of(registers: impl IntoIterator<Item = Register>) -> Self {
        Self(registers.into_iter().fold(0, |bits, it| bits | 1 << it.0))
    }

    pub(crate) fn has(self, register: Register) -> bool {
        self.0 >> register.0 & 1 == 1
    }

    pub(crate) fn with(self, register: Register) -> Self {
        Self(self.0 | 1 << register.0)
    }

    pub(crate) fn without(self, others: impl IntoIterator<Item = Register>) -> Self {
        Self(self.0 & !Self::of(others).0)
    }

    pub(crate) fn only(self) -> Option<Register> {
        self.0.is_power_of_two().then(|| Register(self.0.trailing_zeros() as u8))
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Register> {
        let rests = std::iter::successors(Some(self.0), |bits| Some(bits & bits.wrapping_sub(1)));
        rests.take_while(|&bits| bits != 0).map(|bits| Register(bits.trailing_zeros() as u8))
    }
}

bitflags::bitflags! {
    /// The properties in `opcodeTable`, in the exporter's order.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Traits: u32 {
        const GENERIC = 1;
        const REMATERIALISABLE = 1 << 1;
        const COMMUTATIVE = 1 << 2;
        const RESULT_IN_ARG0 = 1 << 3;
        const RESULT_NOT_IN_ARGS = 1 << 4;
        const CLOBBERS_FLAGS = 1 << 5;
        const NEEDS_TEMPORARY = 1 << 6;
        const CALL = 1 << 7;
        const TAIL_CALL = 1 << 8;
        const FIXED_REGISTER = 1 << 9;
        const CLOBBERS_ARG0 = 1 << 10;
        const CLOBBERS_ARG1 = 1 << 11;
        const READS_SYMBOL = 1 << 12;
        const WRITES_SYMBOL = 1 << 13;
        const TAKES_ADDRESS = 1 << 14;
    }
}

/// What an opcode means beyond its row of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The row says it all.
    Instruction,
    Phi,
    Copy,
    Reload,
    Spill,
    /// The part of a tuple with this index, or else with its `AuxInt`. It makes no code.
    Select(Option<usize>),
    /// What some bytes of a parameter hold on entry.
    StackArgument,
    /// What one of the ABI's registers holds on entry.
    IntegerArgument,
    FloatArgument,
    /// What the register of the context holds on entry.
    ClosurePointer,
    /// What a register holds throughout: `SP`, `SB`, or one that is zero.
    Fixed,
    /// What `g` holds now.
    Goroutine,
    /// The results, which the `Ret` that it controls reads.
    MakeResult,
    KeepAlive,
    /// It starts a new life of a variable in memory.
    VarDef,
    VarLive,
    /// Junk in a dead register or a dead word of the frame, by `-clobberdeadreg` and `-clobberdead`.
    ClobberRegister,
    ClobberWord,
}

impl Role {
    pub(super) fn of(name: &str, traits: Traits) -> Self {
        match (name, traits.contains(Traits::GENERIC)) {
            ("Phi", true) => Self::Phi,
            ("Copy", true) => Self::Copy,
            ("LoadReg", true) => Self::Reload,
            ("StoreReg", true) => Self::Spill,
            ("Select0", true) => Self::Select(Some(0)),
            ("Select1", true) => Self::Select(Some(1)),
            ("SelectN", true) => Self::Select(None),
            ("Arg", true) => Self::StackArgument,
            ("ArgIntReg", true) => Self::IntegerArgument,
            ("ArgFloatReg", true) => Self::FloatArgument,
            ("LoweredGetClosurePtr", false) => Self::ClosurePointer,
            ("SP" | "SB", true) => Self::Fixed,
            ("GetG", true) => Self::Goroutine,
            ("MakeResult", true) => Self::MakeResult,
            ("KeepAlive", true) => Self::KeepAlive,
            ("VarDef", true) => Self::VarDef,
            ("VarLive", true) => Self::VarLive,
            ("ClobberReg", true) => Self::ClobberRegister,
            ("Clobber", true) => Self::ClobberWord,
            _ if traits.contains(Traits::FIXED_REGISTER) => Self::Fixed,
            _ => Self::Instruction,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Opcode {
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) traits: Traits,
    /// The registers that each argument may be in, by its index.
    pub(crate) inputs: Vec<(usize, Mask)>,
    /// Likewise for each part of the result.
    pub(crate) outputs: Vec<(usize, Mask)>,
    pub(crate) clobbers: Mask,
}

#[derive(Debug)]
pub(crate) struct Machine {
    /// As `GOARCH` has it.
    pub(crate) architecture: String,
    /// The width of a general register.
    pub(crate) word: u32,
    pub(crate) registers: Vec<String>,
    pub(crate) general: Mask,
    pub(crate) float: Mask,
    pub(crate) special: Mask,
    pub(crate) integer_arguments: Vec<Register>,
    pub(crate) float_arguments: Vec<Register>,
    /// None unless frame pointers are kept.
    pub(crate) frame_pointer: Option<Register>,
    pub(crate) link: Option<Register>,
    pub(crate) links_dynamically: bool,
    pub(crate) optimises: bool,
    pub(crate) is_big_endian: bool,
    pub(crate) opcodes: Vec<Opcode>,
}

impl Machine {
    pub(crate) fn name(&self, register: Register) -> &str {
        self.registers.get(usize::from(register.0)).map_or("?", String::as_str)
    }

    pub(crate) fn named(&self, name: &str) -> Option<Register> {
        self.registers.iter().position(|it| it == name).map(|it| Register(it as u8))
    }

    pub(crate) fn is_x86(&self) -> bool {
        matches!(&*self.architecture, "amd64" | "386")
    }

    /// The registers that a function may write. A leaf does not save its return address.
    pub(crate) fn allocatable(&self, is_leaf: bool) -> Mask {
        // The linker's code for a global of another module needs one.
        let of_linker = match &*self.architecture {
            "amd64" => Some("R15"),
            "arm" => Some("R9"),
            "s390x" => Some("R11"),
            _ => None,
        };
        let names = ["SP", "SB", "g", "ZERO"].into_iter();
        let names = names.chain(of_linker.filter(|_| self.links_dynamically));
        Mask(self.general.0 | self.float.0 | self.special.0)
            .without(names.filter_map(|it| self.named(it)))
            .without(self.frame_pointer)
            .without(self.link.filter(|_| is_leaf))
    }
}
