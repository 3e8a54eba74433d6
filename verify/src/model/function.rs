//! A function: its header, vregs, blocks and edges, with or without an allocation.

use super::{
    BlockId, ClassId, Constant, Inst, Location, Opcode, Operand, PReg, SourcePos, VReg,
    VirtualOperand,
};
use crate::Target;
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

/// A machine function. With an allocation in it, it is called a listing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// Where its text starts.
    pub pos: SourcePos,
    /// Its name.
    pub name: String,
    /// The vregs that arrive with a value.
    pub params: Vec<Param>,
    /// The registers that hold their entry values again at `ret` and `tailcall`.
    pub preserves: Vec<PReg>,
    /// Registers and frame bytes that are reserved in this function alone.
    pub reserved: Vec<Location>,
    /// Registers that are stable in this function alone, such as a frame pointer that it sets up.
    pub stable: Vec<PReg>,
    /// Caps on how much of a class the allocation may use.
    pub limits: Vec<Limit>,
    /// The byte offsets that the allocation may use, if they are bounded.
    pub frame: Option<Range<i32>>,
    /// Whether inserted code must reach the frame through a base register.
    pub lowered: bool,
    /// Whether inserted code may move the frame register between two instructions with effects.
    pub pushes: bool,
    /// The execution mask: a vector is read and written only in the lanes whose bits this has set.
    pub mask: Option<PReg>,
    /// Indexed by [`VReg`].
    pub vregs: Vec<VRegInfo>,
    /// Indexed by [`BlockId`]. The first is the entry.
    pub blocks: Vec<Block>,
}

impl Function {
    /// The block at which every run starts.
    pub const ENTRY: BlockId = BlockId::new(0);

    /// A function with no blocks yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            pos: SourcePos::default(),
            name: name.into(),
            params: Vec::new(),
            preserves: Vec::new(),
            reserved: Vec::new(),
            stable: Vec::new(),
            limits: Vec::new(),
            frame: None,
            lowered: false,
            pushes: false,
            mask: None,
            vregs: Vec::new(),
            blocks: Vec::new(),
        }
    }

    /// Adds a vreg named by its number.
    pub fn add_vreg(&mut self, class: ClassId) -> VReg {
        let index = self.vregs.len();
        self.vregs.push(VRegInfo::new(index.to_string(), class));
        VReg::new(index)
    }

    /// Adds an empty block named by its number.
    pub fn add_block(&mut self) -> BlockId {
        let index = self.blocks.len();
        self.blocks.push(Block::new(format!("b{index}")));
        BlockId::new(index)
    }

    /// Whether its first block only chooses among [entries](Opcode::Enter).
    pub fn has_several_entries(&self) -> bool {
        let last = self.blocks.first().and_then(|block| block.insts.last());
        last.is_some_and(|inst| inst.opcode == Opcode::Enter)
    }

    /// The frame register, if inserted code may [move](Self::pushes) it.
    #[inline]
    pub(crate) fn pushed_register(&self, target: &Target) -> Option<Location> {
        target.frame_base().filter(|_| self.pushes).map(|base| target.whole(base.register))
    }

    pub(crate) fn has_safepoints(&self) -> bool {
        self.blocks.iter().flat_map(|block| &block.insts).any(|inst| inst.safepoint)
    }

    /// The parameters that arrive as the function starts or, given a block and the number of an
    /// edge out of it, on that edge.
    pub fn arrivals(&self, edge: Option<(BlockId, usize)>) -> impl Iterator<Item = &Param> {
        let entry = match edge {
            None => (!self.has_several_entries()).then_some(0),
            Some((Self::ENTRY, number)) => self.has_several_entries().then_some(number),
            Some(_) => None,
        };
        let params = if entry.is_some() { &self.params[..] } else { &[] };
        params.iter().filter(move |param| Some(param.entry) == entry)
    }

    /// Every block, in order.
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len()).map(BlockId::new)
    }

    /// Every instruction in the order of the text, the code on edges included.
    pub fn insts(&self) -> impl Iterator<Item = (Site, &Inst)> {
        self.block_ids().zip(&self.blocks).flat_map(|(block, body)| {
            let on_edges = body.edges.iter().enumerate();
            let on_edges = on_edges.map(|(index, edge)| (Some(index), &edge.code));
            let lists = std::iter::once((None, &body.insts)).chain(on_edges);
            lists.flat_map(move |(edge, insts)| {
                let numbered = insts.iter().enumerate();
                numbered.map(move |(index, inst)| (Site { block, edge, index }, inst))
            })
        })
    }

    /// Every instruction, in the order of [`insts`](Self::insts).
    pub fn insts_mut(&mut self) -> impl Iterator<Item = &mut Inst> {
        self.blocks.iter_mut().flat_map(|block| {
            let on_edges = block.edges.iter_mut().flat_map(|edge| &mut edge.code);
            block.insts.iter_mut().chain(on_edges)
        })
    }

    /// The width of all of `vreg`. The function must be valid for `target`.
    #[inline]
    pub fn vreg_width(&self, target: &Target, vreg: VReg) -> u32 {
        target[self[vreg].class].width()
    }

    /// The width of the bits that `operand` names. The function must be valid for `target`.
    #[inline]
    pub fn virtual_width(&self, target: &Target, operand: &VirtualOperand) -> u32 {
        match operand.bits {
            Some(bits) => bits.width(),
            None => self.vreg_width(target, operand.vreg),
        }
    }

    /// The width of `operand`; None for a constant. The function must be valid for `target`.
    #[inline]
    pub fn operand_width(&self, target: &Target, operand: &Operand) -> Option<u32> {
        match operand {
            Operand::Virtual(operand) => Some(self.virtual_width(target, operand)),
            Operand::Physical(reg) => Some(target[*reg].width()),
            Operand::Location(location) => Some(location.width()),
            Operand::Constant(_) => None,
        }
    }
}

impl Index<VReg> for Function {
    type Output = VRegInfo;
    #[inline]
    fn index(&self, vreg: VReg) -> &VRegInfo {
        &self.vregs[vreg.index()]
    }
}

impl IndexMut<VReg> for Function {
    #[inline]
    fn index_mut(&mut self, vreg: VReg) -> &mut VRegInfo {
        &mut self.vregs[vreg.index()]
    }
}

impl Index<BlockId> for Function {
    type Output = Block;
    #[inline]
    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}

impl IndexMut<BlockId> for Function {
    #[inline]
    fn index_mut(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block.index()]
    }
}

impl Index<Site> for Function {
    type Output = Inst;
    #[inline]
    fn index(&self, site: Site) -> &Inst {
        match site.edge {
            Some(edge) => &self[site.block].edges[edge].code[site.index],
            None => &self[site.block].insts[site.index],
        }
    }
}

impl IndexMut<Site> for Function {
    #[inline]
    fn index_mut(&mut self, site: Site) -> &mut Inst {
        match site.edge {
            Some(edge) => &mut self[site.block].edges[edge].code[site.index],
            None => &mut self[site.block].insts[site.index],
        }
    }
}

/// Which instruction of a function. Sites sort in the order of the printed text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Site {
    /// Its block.
    pub block: BlockId,
    /// The edge out of that block whose code it is in, if any.
    pub edge: Option<usize>,
    /// Its position in the block, or in the edge's code.
    pub index: usize,
}

impl Site {
    /// Instruction `index` of `block`, or of the code on one of its edges.
    pub fn new(block: BlockId, edge: Option<usize>, index: usize) -> Self {
        Self { block, edge, index }
    }
}

/// A vreg that has a value on entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// The vreg.
    pub vreg: VReg,
    /// Where the value arrives.
    pub location: Location,
    /// In a function with [several entries](Opcode::Enter), the number of the one that has it.
    pub entry: usize,
}

impl Param {
    /// `vreg` arrives in `location`.
    pub fn new(vreg: VReg, location: Location) -> Self {
        Self { vreg, location, entry: 0 }
    }
}

/// A pressure limit. See [`Target::beyond_limit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limit {
    /// The class that is limited.
    pub class: ClassId,
    /// Its members from this hardware index up may not be used.
    pub count: u32,
}

impl Limit {
    /// Only the members of `class` below index `count` may be used.
    pub fn new(class: ClassId, count: u32) -> Self {
        Self { class, count }
    }
}

/// What a function says about one vreg.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VRegInfo {
    /// Where the text first names it.
    pub pos: SourcePos,
    /// Its name, without `%`.
    pub name: Arc<str>,
    /// Its class, which gives its width.
    pub class: ClassId,
    /// It is a reference, whose object the collector may move at a [safepoint](Inst::safepoint).
    pub reference: bool,
    /// It points into the object of that reference, and moves as far as that does.
    pub derived_from: Option<VReg>,
    /// It is an immediate or a symbol that takes a place as a vreg does, and nothing writes it. The
    /// text shows this constant in place of its name.
    pub literal: Option<Box<Constant>>,
    /// It is zero on entry.
    pub counter: bool,
    /// It becomes undefined at the start of each [procedure](Block::procedure).
    pub scratch: bool,
    /// Its value is never kept in the frame.
    pub no_spill: bool,
    /// Every operand of it is in this register, and it is never kept in the frame.
    pub pinned: Option<PReg>,
    /// A hint that it holds the address part of a message.
    pub msg_addr: bool,
    /// A hint that it holds the data part of a message.
    pub msg_data: bool,
    /// Accepted, and without effect.
    pub buffer_addr: bool,
}

impl VRegInfo {
    /// A vreg with no flags.
    pub fn new(name: impl Into<Arc<str>>, class: ClassId) -> Self {
        Self {
            pos: SourcePos::default(),
            name: name.into(),
            class,
            reference: false,
            derived_from: None,
            literal: None,
            counter: false,
            scratch: false,
            no_spill: false,
            pinned: None,
            msg_addr: false,
            msg_data: false,
            buffer_addr: false,
        }
    }

    /// Whether a collection may change its value.
    pub fn is_relocated(&self) -> bool {
        self.reference || self.derived_from.is_some()
    }

    /// Whether its value must stay out of the frame.
    pub fn stays_in_registers(&self) -> bool {
        self.no_spill || self.pinned.is_some()
    }

    /// Each flag, by its name in a listing.
    pub(crate) fn flags(&self) -> [(&'static str, bool); 6] {
        [
            ("counter", self.counter),
            ("scratch", self.scratch),
            ("no_spill", self.no_spill),
            ("msg_addr", self.msg_addr),
            ("msg_data", self.msg_data),
            ("buffer_addr", self.buffer_addr),
        ]
    }
}

/// A basic block.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Block {
    /// Where its label is.
    pub pos: SourcePos,
    /// Its label.
    pub label: Arc<str>,
    /// The vregs that each edge into it assigns.
    pub params: Vec<VReg>,
    /// Whether an instrumentation procedure starts here, which ends every `scratch` vreg's value.
    pub procedure: bool,
    /// Its instructions. The last is its terminator.
    pub insts: Vec<Inst>,
    /// The terminator's successors.
    pub edges: Vec<Edge>,
}

impl Block {
    /// An empty block.
    pub fn new(label: impl Into<Arc<str>>) -> Self {
        Self {
            pos: SourcePos::default(),
            label: label.into(),
            params: Vec::new(),
            procedure: false,
            insts: Vec::new(),
            edges: Vec::new(),
        }
    }
}

/// The way from a terminator to one of its successors.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Edge {
    /// The successor.
    pub to: BlockId,
    /// A vreg or a constant for each of its parameters, all assigned at once.
    pub args: Vec<Operand>,
    /// Whether the edge cannot be split, and so takes no inserted code.
    pub no_code: bool,
    /// The terminator's results, by index, that do not exist on this edge. Such a vreg keeps its
    /// earlier value, and the result's location holds anything.
    pub without: Vec<u16>,
    /// Whether it is an exception's: it is taken after the terminator's clobbers and before its
    /// results, which are not written at all. It is the last edge, and is [`no_code`](Self::no_code).
    pub unwind: bool,
    /// Inserted code that runs on this edge only.
    pub code: Vec<Inst>,
}

impl Edge {
    /// An ordinary edge.
    pub fn new(to: BlockId, args: Vec<Operand>) -> Self {
        Self { to, args, no_code: false, without: Vec::new(), unwind: false, code: Vec::new() }
    }

    /// An exception edge.
    pub fn unwinding(to: BlockId, args: Vec<Operand>) -> Self {
        Self { no_code: true, unwind: true, ..Self::new(to, args) }
    }

    /// Whether every result of the terminator is written on this edge.
    pub fn has_all_results(&self) -> bool {
        !self.unwind && self.without.is_empty()
    }

    /// Whether the terminator's result `index` is written on this edge.
    pub fn has_result(&self, index: usize) -> bool {
        !self.unwind && !self.without.iter().any(|&lost| usize::from(lost) == index)
    }
}
