//! A function in Go's SSA form, at each stage from `flagalloc` on.

use super::{Machine, Mask, Opcode, Register, Role, Traits};
use smallvec::SmallVec;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ValueId(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BlockId(pub(crate) u32);

/// What an instruction of a pair stands for: a value, or the end of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Value(ValueId),
    End(BlockId),
}

impl From<Origin> for u32 {
    fn from(origin: Origin) -> Self {
        match origin {
            Origin::Value(id) => 2 * id.0,
            Origin::End(id) => 2 * id.0 + 1,
        }
    }
}

impl From<u32> for Origin {
    fn from(number: u32) -> Self {
        match number % 2 {
            0 => Self::Value(ValueId(number / 2)),
            _ => Self::End(BlockId(number / 2)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    /// Among the function's files.
    pub(crate) file: u32,
    /// Zero if there is none.
    pub(crate) line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    None,
    Register(Register),
    /// `size` bytes of one of the function's variables.
    Slot {
        variable: u32,
        offset: i32,
        size: u32,
    },
}

impl Home {
    pub(crate) fn register(self) -> Option<Register> {
        if let Self::Register(register) = self { Some(register) } else { None }
    }
}

/// All of a value that says what it computes.
#[derive(Clone, Debug)]
pub(crate) struct Form {
    /// Among the machine's opcodes.
    pub(crate) opcode: usize,
    pub(crate) aux_int: i64,
    pub(crate) aux: String,
    /// The variable that `aux` is, if it is one.
    pub(crate) variable: Option<u32>,
    /// Of a call: the registers that the ABI gives its arguments and its results.
    pub(crate) arguments: Vec<Register>,
    pub(crate) results: Vec<Register>,
}

/// A form, as far as it says what is computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Meaning<'a> {
    pub(crate) opcode: &'a str,
    pub(crate) aux_int: i64,
    pub(crate) aux: &'a str,
    /// Two variables may have one name.
    pub(crate) variable: Option<u32>,
}

/// A type, or one part of a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// Memory, or nothing.
    Placeless,
    Flags,
    Bits(u32),
}

#[derive(Clone, Debug)]
pub(crate) struct Type {
    pub(crate) name: String,
    pub(crate) is_tuple: bool,
    pub(crate) has_pointers: bool,
    pub(crate) parts: SmallVec<[Part; 2]>,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub(crate) name: String,
    /// If so it is in the caller's frame, from offset 0 up. The others are below 0.
    pub(crate) is_parameter: bool,
    pub(crate) offset: i64,
    pub(crate) size: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SsaValue {
    pub(crate) id: ValueId,
    /// Among the function's forms, and its types.
    pub(crate) form: u32,
    pub(crate) of: u32,
    pub(crate) position: Position,
    pub(crate) args: SmallVec<[ValueId; 4]>,
    /// One for each part of its type, or fewer.
    pub(crate) homes: SmallVec<[Home; 1]>,
    /// Whether its home is a slot that the collector takes to hold a pointer.
    pub(crate) is_in_pointer_slot: bool,
    pub(crate) temporary: Option<Register>,
}

impl SsaValue {
    pub(crate) fn home(&self, part: usize) -> Home {
        self.homes.get(part).copied().unwrap_or(Home::None)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub(crate) id: BlockId,
    /// Among the function's kinds of block.
    pub(crate) kind: u32,
    pub(crate) position: Position,
    pub(crate) controls: SmallVec<[ValueId; 2]>,
    /// Each with the index of the argument that its phis take on this edge.
    pub(crate) successors: SmallVec<[(BlockId, u32); 2]>,
    pub(crate) values: Vec<SsaValue>,
}

impl Block {
    /// Where it goes, if it has nothing to decide.
    pub(crate) fn only_successor(&self) -> Option<BlockId> {
        match (&self.controls[..], &self.successors[..]) {
            ([], &[(only, _)]) => Some(only),
            _ => None,
        }
    }
}

/// The entry comes first.
pub(crate) type Snapshot = Vec<Block>;

/// When a snapshot is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// Before `flagalloc`. Flags are values like any other.
    Scheduled,
    /// Before `regalloc`. Flags are in their one register.
    Flagged,
    /// After `regalloc`. Each value has a home, and each variable has storage of its own.
    Allocated,
    /// As it becomes machine code. Each variable has an offset in the frame.
    Emitted,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub(crate) machine: Arc<Machine>,
    pub(crate) name: String,
    pub(crate) file: String,
    pub(crate) line: u32,
    /// The bytes of its frame that are for its variables. Below them are the arguments of its calls.
    pub(crate) local_bytes: i64,
    /// Those of its caller's frame that are for its parameters.
    pub(crate) parameter_bytes: i64,
    /// The registers that the ABI gives its results.
    pub(crate) results: Vec<Register>,
    pub(crate) forms: Vec<Form>,
    pub(crate) types: Vec<Type>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) files: Vec<String>,
    /// Each with its `AuxInt` and its `Aux`.
    pub(crate) kinds: Vec<String>,
    /// By stage.
    pub(crate) snapshots: [Snapshot; 4],
}

impl Function {
    pub(crate) fn form(&self, value: &SsaValue) -> &Form {
        &self.forms[value.form as usize]
    }

    pub(crate) fn opcode(&self, value: &SsaValue) -> &Opcode {
        &self.machine.opcodes[self.form(value).opcode]
    }

    pub(crate) fn role(&self, value: &SsaValue) -> Role {
        self.opcode(value).role
    }

    pub(crate) fn has(&self, value: &SsaValue, traits: Traits) -> bool {
        self.opcode(value).traits.contains(traits)
    }

    pub(crate) fn type_of(&self, value: &SsaValue) -> &Type {
        &self.types[value.of as usize]
    }

    /// What a reader of `value` gets. A tuple is read through its selectors alone.
    pub(crate) fn part(&self, value: &SsaValue) -> Part {
        match self.type_of(value) {
            Type { is_tuple: false, parts, .. } => {
                parts.first().copied().unwrap_or(Part::Placeless)
            }
            _ => Part::Placeless,
        }
    }

    /// The registers that argument `index` may be in. None if the tables do not speak of it.
    pub(crate) fn input_mask(&self, value: &SsaValue, index: usize) -> Option<Mask> {
        let opcode = self.opcode(value);
        let of_abi = match opcode.role {
            Role::MakeResult => &self.results,
            _ => &self.form(value).arguments,
        };
        self.mask(opcode, &opcode.inputs, of_abi, index)
    }

    /// The registers that this part of the result may be in. None if it is given none.
    pub(crate) fn output_mask(&self, value: &SsaValue, part: usize) -> Option<Mask> {
        let opcode = self.opcode(value);
        match opcode.role {
            Role::Goroutine => Some(Mask::of(self.machine.named("g"))),
            _ => self.mask(opcode, &opcode.outputs, &self.form(value).results, part),
        }
    }

    /// The operands of the ABI follow those of the table.
    fn mask(
        &self,
        opcode: &Opcode,
        listed: &[(usize, Mask)],
        of_abi: &[Register],
        index: usize,
    ) -> Option<Mask> {
        if opcode.traits.contains(Traits::GENERIC) && opcode.name == "Convert" {
            return (index == 0).then_some(self.machine.general);
        }
        let in_table = listed.iter().find(|it| it.0 == index).map(|it| it.1);
        let in_abi = || Some(Mask::of([*of_abi.get(index.checked_sub(listed.len())?)?]));
        in_table.or_else(in_abi).filter(|it| it.0 != 0)
    }

    /// The register whose contents on entry `value` stands for.
    pub(crate) fn entry_register(&self, value: &SsaValue) -> Option<Register> {
        let (machine, opcode) = (&self.machine, self.opcode(value));
        let of_abi = |bank: &[Register]| bank.get(self.form(value).aux_int as usize).copied();
        match opcode.role {
            Role::IntegerArgument => of_abi(&machine.integer_arguments),
            Role::FloatArgument => of_abi(&machine.float_arguments),
            Role::ClosurePointer | Role::Fixed => {
                self.output_mask(value, 0).map_or_else(|| machine.named(&opcode.name), Mask::only)
            }
            _ => None,
        }
    }

    /// What tells the operation of `form` from every other.
    pub(crate) fn meaning<'a>(&'a self, form: &'a Form) -> Meaning<'a> {
        let opcode = &self.machine.opcodes[form.opcode].name;
        let aux = if self.may_be_marked(form) { "" } else { &form.aux };
        Meaning { opcode, aux_int: form.aux_int, aux, variable: form.variable }
    }

    /// Just before its code is made, such a constant gets an `Aux` if the flags are live.
    fn may_be_marked(&self, form: &Form) -> bool {
        matches!(&*self.machine.opcodes[form.opcode].name, "MOVLconst" | "MOVQconst" | "MOVDconst")
    }

    /// On x86, a zero that lacks that mark becomes an `XOR`.
    pub(crate) fn clobbers_flags(&self, value: &SsaValue, stage: Stage) -> bool {
        let form = self.form(value);
        let is_bare_zero = || form.aux_int == 0 && form.aux.is_empty() && self.may_be_marked(form);
        self.has(value, Traits::CLOBBERS_FLAGS)
            || stage == Stage::Emitted && is_bare_zero() && self.machine.is_x86()
    }

    /// The variable that `value` itself loads from, stores to or takes the address of.
    pub(crate) fn variable_of<'a>(&self, index: &Index<'a>, value: &'a SsaValue) -> Option<u32> {
        let in_slot = |it: &SsaValue| match it.home(0) {
            Home::Slot { variable, .. } => Some(variable),
            _ => None,
        };
        let uses = Traits::READS_SYMBOL | Traits::WRITES_SYMBOL | Traits::TAKES_ADDRESS;
        match self.role(value) {
            Role::Spill => in_slot(value),
            Role::Reload => in_slot(index.args(value).next()?),
            Role::Instruction if self.opcode(value).traits.intersects(uses) => {
                self.form(value).variable
            }
            _ => None,
        }
    }

    /// The registers that `stage` may write.
    pub(crate) fn allocatable(&self, stage: Stage) -> Mask {
        let calls = |it| self.has(it, Traits::CALL) && !self.has(it, Traits::TAIL_CALL);
        self.machine.allocatable(!self.values(stage).any(calls))
    }

    pub(crate) fn values(&self, stage: Stage) -> impl Iterator<Item = &SsaValue> {
        self.snapshots[stage as usize].iter().flat_map(|block| &block.values)
    }
}

/// A snapshot, with its values and blocks by their IDs.
pub(crate) struct Index<'a> {
    pub(crate) stage: Stage,
    pub(crate) blocks: &'a [Block],
    values: Vec<Option<(&'a Block, &'a SsaValue)>>,
    by_id: Vec<Option<&'a Block>>,
}

impl<'a> Index<'a> {
    pub(crate) fn new(function: &'a Function, stage: Stage) -> Self {
        let blocks = &function.snapshots[stage as usize];
        let count = |last: Option<u32>| last.map_or(0, |it| it as usize + 1);
        let mut values = vec![None; count(function.values(stage).map(|it| it.id.0).max())];
        let mut by_id = vec![None; count(blocks.iter().map(|it| it.id.0).max())];
        for block in blocks {
            by_id[block.id.0 as usize] = Some(block);
            block.values.iter().for_each(|it| values[it.id.0 as usize] = Some((block, it)));
        }
        Self { stage, blocks, values, by_id }
    }

    /// One more than the greatest ID of a value.
    pub(crate) fn value_count(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn value(&self, id: ValueId) -> Option<&'a SsaValue> {
        Some(self.values.get(id.0 as usize)?.as_ref()?.1)
    }

    pub(crate) fn block(&self, id: BlockId) -> Option<&'a Block> {
        *self.by_id.get(id.0 as usize)?
    }

    /// The block of `origin`, and its value unless it is that block's end.
    pub(crate) fn find(&self, origin: Origin) -> Option<(&'a Block, Option<&'a SsaValue>)> {
        match origin {
            Origin::Value(id) => self.values.get(id.0 as usize)?.map(|it| (it.0, Some(it.1))),
            Origin::End(id) => Some((self.block(id)?, None)),
        }
    }

    pub(crate) fn args(&self, value: &'a SsaValue) -> impl Iterator<Item = &'a SsaValue> {
        value.args.iter().filter_map(|&it| self.value(it))
    }
}
