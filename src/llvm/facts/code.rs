//! A function's instructions, and the snapshots of it between passes.

use super::{
    BlockNumber, Class, Convention, InstId, Machine, Mask, Opcode, Origin, Reg, SubIndex, Symbol,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// One function on its way through the pipeline.
#[derive(Clone, Default)]
pub(in crate::llvm) struct Function {
    pub(in crate::llvm) name: String,
    pub(in crate::llvm) machine: Machine,
    pub(super) symbols: Arc<Vec<SymbolFacts>>,
    /// Snapshots share the instructions that a pass leaves as they are.
    pub(in crate::llvm) insts: Vec<Inst>,
    /// Every origin is below this.
    pub(in crate::llvm) origins: usize,
    pub(in crate::llvm) snapshots: Vec<Snapshot>,
    pub(in crate::llvm) steps: Vec<Step>,
    /// Set if the step that makes the frame has run.
    pub(in crate::llvm) convention: Option<Convention>,
    /// False if LLVM failed before its last step.
    pub(in crate::llvm) is_whole: bool,
}

impl Function {
    /// One with the same names, and no code yet.
    pub(in crate::llvm) fn without_code(&self) -> Self {
        let Self { name, machine, symbols, .. } = self;
        let (name, machine, symbols) = (name.clone(), machine.clone(), symbols.clone());
        Self { name, machine, symbols, ..Self::default() }
    }

    pub(in crate::llvm) fn insts_of<'a>(
        &'a self,
        block: &'a Block,
    ) -> impl DoubleEndedIterator<Item = &'a Inst> + ExactSizeIterator + Clone {
        block.insts.iter().map(|&id| &self[id])
    }

    /// The first entry of ARM's constant pool that is this one but for its label, which it prints as
    /// `%const.2 (name(modifier)-(LPC2+4))`.
    pub(in crate::llvm) fn first_with_same_address(&self, entry: Symbol) -> Symbol {
        fn address(it: &SymbolFacts) -> Option<&str> {
            Some(it.text.split_once(' ').filter(|_| it.is_pooled)?.1.rsplit_once("-(LPC")?.0)
        }
        let wanted = address(&self[entry]);
        let first = self.symbols.iter().position(|it| wanted.is_some() && address(it) == wanted);
        first.map_or(entry, |index| Symbol(index as u32))
    }

    /// Each instruction of a snapshot, with its block.
    pub(in crate::llvm) fn code<'a>(
        &'a self,
        snapshot: &'a Snapshot,
    ) -> impl Iterator<Item = (&'a Block, &'a Inst)> {
        snapshot.blocks.iter().flat_map(|block| self.insts_of(block).map(move |it| (block, it)))
    }
}

impl std::ops::Index<InstId> for Function {
    type Output = Inst;
    fn index(&self, id: InstId) -> &Inst {
        &self.insts[id.0 as usize]
    }
}

impl std::ops::Index<Symbol> for Function {
    type Output = SymbolFacts;
    fn index(&self, symbol: Symbol) -> &SymbolFacts {
        &self.symbols[symbol.0 as usize]
    }
}

/// Any operand that is no register, number, block, mask or frame index; or the name of a block.
#[derive(Clone)]
pub(in crate::llvm) struct SymbolFacts {
    pub(in crate::llvm) text: String,
    pub(in crate::llvm) is_pooled: bool,
    /// For an entry of the constant pool whose bits are all alike: 0 or -1, and its width.
    pub(in crate::llvm) filling: Option<(i64, u32)>,
    /// The low bits of an entry that is an integer.
    pub(in crate::llvm) integer: Option<i64>,
    pub(in crate::llvm) jump_table: Option<usize>,
}

/// One pass, or an allocator with its rewriter.
#[derive(Clone)]
pub(in crate::llvm) struct Step {
    /// There is at least one.
    pub(in crate::llvm) passes: Arc<[Pass]>,
    /// The index of the snapshot after it, if it changed the function. The one before precedes that.
    pub(in crate::llvm) after: Option<usize>,
    /// The index of the snapshot that holds when it has ended.
    pub(in crate::llvm) latest: usize,
    /// The accesses that have changed places and cannot overlap, the one that was earlier first.
    pub(in crate::llvm) disjoint: FxHashSet<[Origin; 2]>,
    /// For a new instruction, the pseudo that it seems to stand for.
    pub(in crate::llvm) expanded: FxHashMap<Origin, Origin>,
}

impl Step {
    /// The index of the snapshot that holds when it starts.
    pub(in crate::llvm) fn input(&self) -> usize {
        self.after.map_or(self.latest, |it| it - 1)
    }

    pub(in crate::llvm) fn coalesces(&self) -> bool {
        self.passes[0].name.contains("register-coalesc")
    }
}

pub(in crate::llvm) struct Pass {
    /// As `-run-pass` spells it.
    pub(in crate::llvm) name: Arc<str>,
    /// As in "Greedy Register Allocator".
    pub(in crate::llvm) title: String,
}

#[derive(Clone)]
pub(in crate::llvm) struct Snapshot {
    /// The first is the entry.
    pub(in crate::llvm) blocks: Vec<Block>,
    pub(in crate::llvm) frame: Frame,
    pub(in crate::llvm) jump_tables: Vec<Vec<BlockNumber>>,
    pub(in crate::llvm) reserved: Mask,
    pub(in crate::llvm) stack_pointer: Option<Reg>,
    /// The callee-saved registers that the epilogue restores. Empty until there is one.
    pub(in crate::llvm) restored: Vec<Reg>,
}

impl Snapshot {
    /// It has no frame objects yet.
    pub(in crate::llvm) fn with_code(&self, blocks: Vec<Block>) -> Self {
        let (jump_tables, restored) = (self.jump_tables.clone(), self.restored.clone());
        Self { blocks, frame: Frame::default(), jump_tables, restored, ..*self }
    }

    /// Whether the two have the same blocks, with the same instructions and edges.
    pub(in crate::llvm) fn has_code_of(&self, other: &Self) -> bool {
        let code = |it| -> (_, &Vec<_>, &Vec<_>) {
            let it: &Block = it;
            (it.number, &it.insts, &it.successors)
        };
        self.blocks.iter().map(code).eq(other.blocks.iter().map(code))
    }
}

#[derive(Clone, Default)]
pub(in crate::llvm) struct Frame {
    /// The index of the first object. Fixed objects have negative ones.
    pub(super) first: i32,
    pub(in crate::llvm) objects: Vec<FrameObject>,
}

impl Frame {
    pub(in crate::llvm) fn object(&self, index: i32) -> Option<&FrameObject> {
        self.objects.get(usize::try_from(index.checked_sub(self.first)?).ok()?)
    }

    pub(in crate::llvm) fn indices(&self) -> impl Iterator<Item = i32> {
        (self.first..).take(self.objects.len())
    }

    /// The objects at fixed distances from the caller's frame, such as the arguments.
    pub(in crate::llvm) fn fixed_objects(&self) -> impl Iterator<Item = &FrameObject> {
        self.objects.iter().take(self.first.unsigned_abs() as usize)
    }

    /// The index of a new spill slot.
    pub(in crate::llvm) fn add_slot(&mut self, bytes: u64) -> i32 {
        let (is_spill_slot, is_special, alignment, offset) = (true, false, 1, 0);
        self.objects.push(FrameObject { is_spill_slot, is_special, bytes, alignment, offset });
        self.first + self.objects.len() as i32 - 1
    }
}

#[derive(Clone, Copy)]
pub(in crate::llvm) struct FrameObject {
    pub(in crate::llvm) is_spill_slot: bool,
    /// It is not on the ordinary stack, and its size may be in other units.
    pub(in crate::llvm) is_special: bool,
    /// 0 once it is deleted.
    pub(in crate::llvm) bytes: u64,
    pub(in crate::llvm) alignment: i64,
    /// For a fixed object: its distance from where the arguments on the stack start. On a GPU, for any.
    pub(in crate::llvm) offset: i64,
}

#[derive(Clone)]
pub(in crate::llvm) struct Block {
    pub(in crate::llvm) number: BlockNumber,
    pub(super) name: Option<Symbol>,
    pub(in crate::llvm) is_asm_target: bool,
    /// Set for a landing pad.
    pub(in crate::llvm) unwinder: Option<Unwinder>,
    pub(in crate::llvm) successors: Vec<BlockNumber>,
    pub(in crate::llvm) insts: Vec<InstId>,
    /// Set if it ends in a conditional branch that the target can analyse.
    pub(in crate::llvm) branch: Option<Branch>,
}

impl Block {
    pub(in crate::llvm) fn with_code(&self, insts: Vec<InstId>) -> Self {
        let (unwinder, branch) = (self.unwinder.clone(), self.branch.clone());
        Self { unwinder, branch, successors: self.successors.clone(), insts, ..*self }
    }
}

#[derive(Clone)]
pub(in crate::llvm) struct Unwinder {
    pub(in crate::llvm) preserved: Option<Mask>,
    pub(in crate::llvm) results: Vec<Reg>,
}

#[derive(Clone)]
pub(in crate::llvm) struct Branch {
    pub(in crate::llvm) taken: BlockNumber,
    /// None if it falls through.
    pub(in crate::llvm) otherwise: Option<BlockNumber>,
    /// Without its registers, which are those that the branch instructions read.
    pub(in crate::llvm) condition: Vec<Literal>,
    /// Empty if the target cannot reverse the condition.
    pub(in crate::llvm) opposite: Vec<Literal>,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(in crate::llvm) struct Traits: u32 {
        const LOADS = 1;
        const STORES = 1 << 1;
        const SIDE_EFFECTS = 1 << 2;
        const CALL = 1 << 3;
        const TERMINATOR = 1 << 4;
        const BARRIER = 1 << 5;
        const INDIRECT_BRANCH = 1 << 6;
        const BRANCH = 1 << 7;
        const RETURN = 1 << 8;
        const LABEL = 1 << 9;
        /// It may raise a floating-point exception.
        const RAISES = 1 << 10;
        /// What it loads never changes.
        const INVARIANT = 1 << 11;
        /// Its access is volatile or atomic, or LLVM knows nothing of it.
        const ORDERED = 1 << 12;
        /// It is in one bundle with the instruction before it.
        const BUNDLED = 1 << 13;
        const RETURNS_TWICE = 1 << 14;
        const BITCAST = 1 << 15;
        const MOVE = 1 << 16;
        const PREDICATED = 1 << 17;
        /// The reader sets these three from the operands, since most instructions have none such.
        const CLOBBERS_EARLY = 1 << 29;
        const HAS_FRAME_INDEX = 1 << 30;
        const HAS_IMPLICIT_VREG = 1 << 31;
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(in crate::llvm) struct Flags: u16 {
        const DEF = 1;
        const IMPLICIT = 1 << 1;
        const UNDEF = 1 << 2;
        /// No verdict trusts it, or `KILL`, to say that a value is not read.
        const DEAD = 1 << 3;
        const KILL = 1 << 4;
        const EARLY = 1 << 5;
        const RENAMABLE = 1 << 6;
        /// It reads what an earlier instruction of its bundle wrote.
        const INTERNAL = 1 << 7;
        /// The opcode or the inline assembly has it, so no pass added it for the sake of liveness.
        const DESCRIBED = 1 << 8;
        /// It is not of the class that the instruction asks for.
        const MISFIT = 1 << 9;
        /// It stands for a sub-register index, as in REG_SEQUENCE, and is neither read nor written.
        const LANE = 1 << 10;
        /// A result that only the folded form of an instruction has. The lowering sets it.
        const CLOBBER = 1 << 11;
    }
}

#[derive(Clone, Debug)]
pub(in crate::llvm) struct Inst {
    pub(in crate::llvm) origin: Origin,
    pub(in crate::llvm) opcode: Arc<Opcode>,
    pub(in crate::llvm) traits: Traits,
    /// The index of the register, if the target calls this a spill or a reload.
    pub(in crate::llvm) spilled: Option<usize>,
    pub(in crate::llvm) operands: Vec<Operand>,
}

impl Inst {
    /// Each operand that has storage, with its index.
    pub(in crate::llvm) fn accesses(&self) -> impl Iterator<Item = (usize, &Access)> + Clone {
        self.operands.iter().enumerate().filter_map(|(index, it)| Some((index, it.access()?)))
    }

    /// The physical registers that it writes.
    pub(in crate::llvm) fn defined(&self) -> impl Iterator<Item = Reg> + Clone {
        self.accesses().filter(|it| it.1.is_def()).filter_map(|it| it.1.physical())
    }

    pub(in crate::llvm) fn has_undef_input(&self) -> bool {
        self.accesses().any(|(_, it)| it.is_use() && it.is(Flags::UNDEF))
    }

    pub(in crate::llvm) fn access(&self, index: usize) -> Option<&Access> {
        self.operands.get(index)?.access()
    }

    pub(in crate::llvm) fn literal(&self, index: usize) -> Option<Literal> {
        self.operands.get(index)?.literal()
    }

    pub(in crate::llvm) fn literals(&self) -> impl Iterator<Item = Literal> + Clone {
        self.operands.iter().filter_map(Operand::literal)
    }

    pub(in crate::llvm) fn immediate(&self, index: usize) -> Option<i64> {
        match self.literal(index)? {
            Literal::Immediate(value) => Some(value),
            _ => None,
        }
    }

    pub(in crate::llvm) fn is(&self, any: Traits) -> bool {
        self.traits.intersects(any)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::llvm) enum Operand {
    Access(Access),
    Literal(Literal),
}

impl Operand {
    pub(in crate::llvm) fn access(&self) -> Option<&Access> {
        match self {
            Self::Access(access) => Some(access),
            Self::Literal(_) => None,
        }
    }

    pub(in crate::llvm) fn literal(&self) -> Option<Literal> {
        match self {
            Self::Access(_) => None,
            Self::Literal(literal) => Some(*literal),
        }
    }

    pub(in crate::llvm) fn without(&self, flags: Flags) -> Self {
        self.access().map_or(*self, |it| Self::Access(Access { flags: it.flags - flags, ..*it }))
    }

    pub(in crate::llvm) fn is_explicit(&self) -> bool {
        self.access().is_none_or(|it| !it.is(Flags::IMPLICIT))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::llvm) enum Literal {
    NoRegister,
    Immediate(i64),
    Block(BlockNumber),
    /// What a call preserves.
    Mask(Mask),
    Frame(i32),
    Symbol(Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::llvm) struct Access {
    pub(in crate::llvm) storage: Storage,
    pub(in crate::llvm) flags: Flags,
    pub(in crate::llvm) tied: Option<u16>,
    /// The class that the instruction asks for.
    pub(in crate::llvm) asked: Option<Class>,
}

impl Access {
    pub(in crate::llvm) fn plain(storage: Storage, flags: Flags) -> Self {
        Self { storage, flags: flags | Flags::DESCRIBED, tied: None, asked: None }
    }

    pub(in crate::llvm) fn is(&self, any: Flags) -> bool {
        self.flags.intersects(any)
    }

    pub(in crate::llvm) fn is_def(&self) -> bool {
        self.is(Flags::DEF)
    }

    pub(in crate::llvm) fn is_use(&self) -> bool {
        !self.is(Flags::DEF | Flags::LANE)
    }

    pub(in crate::llvm) fn physical(&self) -> Option<Reg> {
        match self.storage {
            Storage::Physical(reg) => Some(reg),
            _ => None,
        }
    }

    pub(in crate::llvm) fn vreg(&self) -> Option<u32> {
        match self.storage {
            Storage::Virtual { number, .. } => Some(number),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::llvm) enum Storage {
    Physical(Reg),
    /// The class is None for a vreg that instruction selection has not finished with.
    Virtual {
        number: u32,
        class: Option<Class>,
        part: SubIndex,
    },
    /// Bits of a spill slot, from an offset in bits. The lowering makes this of an address.
    Slot {
        index: i32,
        offset: u32,
        width: u32,
    },
    /// What the lowering has just loaded, for an instruction into which a load is folded.
    Loaded,
}
