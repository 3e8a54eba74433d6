//! Reads the statements of one function.
//!
//! A label or a vreg's class may be used before the line that gives it, so those, and the frame
//! widths that depend on them, are settled at the closing brace.

use super::clauses;
use super::operand::OperandReader;
use super::widths::fill_in_widths;
use super::{Cursor, continuation_label};
use crate::error::{fail, suggestion};
use crate::limits::{MAX_FRAME_OFFSET, MAX_OPERANDS};
use crate::target::register_list;
use crate::{
    Block, BlockId, Edge, Error, Function, Inst, Limit, Opcode, Operand, Param, SourcePos, Status,
    Target,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// Where a successor is named, and how; None for the block that follows.
type Label<'a> = (SourcePos, Option<&'a str>);

pub(super) struct FunctionReader<'a, 't> {
    target: &'t Target,
    function: Function,
    operands: OperandReader<'a, 't>,
    labels: FxHashMap<&'a str, BlockId>,
    /// The label of each edge read so far, in order.
    successors: Vec<Label<'a>>,
    opcode_names: FxHashSet<Arc<str>>,
    /// The blocks that are entries: the first, and those marked so.
    entries: Vec<BlockId>,
    /// The blocks without a label, each of which goes on after an instruction that may unwind.
    continuations: Vec<BlockId>,
}

impl<'a, 't> FunctionReader<'a, 't> {
    /// Reads the line `fn NAME(PARAMS) … {`.
    pub(super) fn open(target: &'t Target, cursor: &mut Cursor<'a>) -> Result<Self, Error> {
        let pos = cursor.pos();
        cursor.expect("fn")?;
        let name = match cursor.quoted()? {
            Some(name) => name,
            None => cursor.word("the function's name")?.to_owned(),
        };
        let mut reader = Self {
            target,
            function: Function { pos, ..Function::new(name) },
            operands: OperandReader::new(target),
            labels: FxHashMap::default(),
            successors: Vec::new(),
            opcode_names: FxHashSet::default(),
            entries: vec![Function::ENTRY],
            continuations: Vec::new(),
        };
        cursor.parenthesised(|cursor| reader.param(cursor))?;
        while !cursor.eat("{") {
            reader.attribute(cursor)?;
        }
        cursor.expect_end().map(|()| reader)
    }

    fn param(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Error> {
        let vreg = self.operands.vreg(cursor)?;
        if !cursor.eat("(") {
            return Err(cursor.expected("the place where the parameter arrives, as in `(r0)`"));
        }
        let location = self.operands.location(cursor)?;
        let entry = self.entries.len() - 1;
        self.function.params.push(Param { entry, ..Param::new(vreg, location) });
        cursor.expect(")")
    }

    fn attribute(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Error> {
        let Self { target, function, operands, .. } = self;
        if cursor.eat("preserves") {
            cursor.place_list(|cursor| register_list(target, cursor, &mut function.preserves))
        } else if cursor.eat("reserved") {
            operands.locations(cursor, &mut function.reserved)
        } else if cursor.eat("stable") {
            cursor.place_list(|cursor| register_list(target, cursor, &mut function.stable))
        } else if cursor.eat("limit") {
            cursor.parenthesised(|cursor| {
                let class = cursor.class(target)?;
                let count = cursor.number("a number of registers", 0..=u32::MAX)?;
                function.limits.push(Limit::new(class, count));
                Ok(())
            })
        } else if function.frame.is_none() && cursor.eat("frame") {
            cursor.expect("[")?;
            let start = cursor.number("a frame offset", -MAX_FRAME_OFFSET..=MAX_FRAME_OFFSET)?;
            cursor.expect(":")?;
            let end = cursor.number("the frame's end", start..=MAX_FRAME_OFFSET)?;
            function.frame = Some(start..end);
            cursor.expect("]")
        } else if cursor.eat("lowered") {
            function.lowered = true;
            Ok(())
        } else if cursor.eat("pushes") {
            function.pushes = true;
            Ok(())
        } else if function.mask.is_none() && cursor.eat("mask") {
            cursor.expect("(")?;
            function.mask = Some(cursor.register(target)?);
            cursor.expect(")")
        } else {
            let attributes =
                "`preserves`, `reserved`, `stable`, `limit`, `frame`, `lowered`, `pushes`, `mask`";
            Err(cursor.expected(&format!("{attributes} or `{{`")))
        }
    }

    /// Reads one line of the body.
    pub(super) fn statement(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Error> {
        if cursor.ends_with(":") && cursor.peek_word().is_some() {
            self.block(cursor)?;
        } else if self.function.blocks.is_empty() && cursor.eat("vreg") {
            self.operands.declaration(cursor)?;
        } else {
            self.instruction(cursor)?;
        }
        cursor.expect_end()
    }

    fn block(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Error> {
        let pos = cursor.pos();
        let is_entry = cursor.sees_name(1) && cursor.eat("entry");
        let procedure = cursor.sees_name(1) && cursor.eat("procedure");
        let label = cursor.word("a label")?;
        // A label straight after an instruction that may unwind names the block that goes on.
        let blocks = &mut self.function.blocks;
        let is_unused = |id: &mut BlockId| blocks[id.index()].insts.is_empty();
        if self.continuations.pop_if(is_unused).is_some() {
            blocks.pop();
        }
        let id = BlockId::new(blocks.len());
        if self.labels.insert(label, id).is_some() {
            fail!(pos, "block `{label}` is defined twice");
        }
        let mut block = Block { pos, procedure, ..Block::new(label) };
        if is_entry && id != Function::ENTRY {
            self.entries.push(id);
        }
        if is_entry && cursor.sees(0, "(") {
            cursor.parenthesised(|cursor| self.param(cursor))?;
        } else if cursor.sees(0, "(") {
            cursor.parenthesised(|cursor| {
                self.operands.vreg(cursor).map(|vreg| block.params.push(vreg))
            })?;
        }
        self.function.blocks.push(block);
        cursor.expect(":")
    }

    fn instruction(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Error> {
        let pos = cursor.pos();
        let status = match () {
            () if cursor.eat("+") => Status::Inserted,
            () if cursor.eat("-") => Status::Removed,
            () => Status::Kept,
        };
        let mut on_edge = None;
        if cursor.sees(2, ":") && cursor.eat("edge") {
            on_edge = Some(cursor.number("a successor's number", 0..=u32::MAX)? as usize);
            cursor.expect(":")?;
        }
        let mut inst = self.operation(cursor, pos, status)?;
        let handler = self.clauses(cursor, &mut inst)?;
        if status == Status::Removed {
            // A compiler may print where the two sides of a coalesced copy are. It binds nothing.
            let vregs = inst.operands_mut().filter_map(Operand::as_virtual_mut);
            vregs.for_each(|operand| operand.at = None);
            inst.clauses.iter_mut().for_each(|clauses| clauses.exchanged = false);
        }
        let mut edges = Vec::new();
        if cursor.eat("->") {
            while edges.is_empty() || cursor.eat(",") {
                edges.push(self.edge(cursor)?);
            }
        }
        let goes_on = handler.is_some() && edges.is_empty() && !inst.opcode.is_exit();
        if goes_on {
            self.successors.push((pos, None));
            edges.push(Edge::new(BlockId::new(self.function.blocks.len()), Vec::new()));
        }
        if let Some((label, edge)) = handler {
            if status != Status::Kept {
                fail!(pos, "an instruction that may unwind is never `+` or `-`");
            }
            self.successors.push(label);
            edges.push(edge);
        }
        let Some(block) = self.function.blocks.last_mut() else {
            fail!(pos, "expected a block's label, such as `entry:`, before the first instruction");
        };
        let count = block.edges.len();
        match on_edge.map(|index| (index, block.edges.get_mut(index))) {
            Some(_) if !edges.is_empty() => fail!(pos, "a terminator is never `+` or `-`"),
            Some((_, Some(edge))) => edge.code.push(inst),
            Some((index, None)) => {
                fail!(pos, "there is no edge {index}: the line before has {count} successors")
            }
            None if count > 0 => fail!(pos, "only `+ edge` lines may follow a terminator"),
            None => {
                block.insts.push(inst);
                block.edges = edges;
            }
        }
        if goes_on {
            self.continuations.push(BlockId::new(self.function.blocks.len()));
            self.function.blocks.push(Block { pos, ..Block::new("") });
        }
        Ok(())
    }

    /// `clobbers(…)`, `safepoint`, `roots(…)`, the rarer ones and `unwinds(…)`, in any order.
    /// Returns the last.
    fn clauses(
        &mut self,
        cursor: &mut Cursor<'a>,
        inst: &mut Inst,
    ) -> Result<Option<(Label<'a>, Edge)>, Error> {
        let mut handler = None;
        loop {
            if cursor.eat("clobbers") {
                self.operands.locations(cursor, &mut inst.clobbers)?;
            } else if cursor.eat("safepoint") {
                inst.safepoint = true;
            } else if cursor.eat("roots") {
                inst.safepoint = true;
                self.operands.roots(cursor, &mut inst.roots)?;
            } else if handler.is_none() && cursor.eat("unwinds") {
                cursor.expect("(")?;
                let (label, args) = self.successor(cursor)?;
                handler = Some((label, Edge::unwinding(Function::ENTRY, args)));
                cursor.expect(")")?;
            } else if !clauses::read(&self.operands, cursor, inst)? {
                return Ok(handler);
            }
        }
    }

    /// `[RESULTS =] [pure] OPCODE [INPUTS]`.
    fn operation(
        &mut self,
        cursor: &mut Cursor<'a>,
        pos: SourcePos,
        status: Status,
    ) -> Result<Inst, Error> {
        let mut results = Vec::new();
        if cursor.contains("=") {
            results = self.operand_list(cursor)?;
            cursor.expect("=")?;
        }
        let safepoint = status == Status::Kept && cursor.sees(0, "safepoint");
        let opcode = self.opcode(cursor)?;
        // Only inserted code has operands that are bare words.
        let at_clause =
            clauses::is_next(cursor) || status != Status::Inserted && cursor.sees(0, "safepoint");
        let inputs = match cursor.at_end() || cursor.sees(0, "->") || at_clause {
            true => Vec::new(),
            false => self.operand_list(cursor)?,
        };
        Ok(Inst { pos, status, safepoint, ..Inst::new(opcode, results, inputs) })
    }

    fn operand_list(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>, Error> {
        let mut list = Vec::new();
        while list.is_empty() || cursor.eat(",") {
            if list.len() == MAX_OPERANDS {
                fail!(cursor.pos(), "the list is past the limit of {MAX_OPERANDS} operands");
            }
            list.push(self.operands.operand(cursor)?);
        }
        list.shrink_to_fit();
        Ok(list)
    }

    fn opcode(&mut self, cursor: &mut Cursor<'a>) -> Result<Opcode, Error> {
        let pure = cursor.eat("pure");
        let quoted = cursor.quoted()?;
        let name = match &quoted {
            Some(name) => name,
            None => cursor.word("an opcode")?,
        };
        if let Some(opcode) = Opcode::built_in(name).filter(|_| quoted.is_none()) {
            return Ok(opcode);
        }
        let name = self.opcode_names.get(name).cloned().unwrap_or_else(|| name.into());
        self.opcode_names.insert(name.clone());
        Ok(if pure { Opcode::Pure(name) } else { Opcode::Effect(name) })
    }

    /// `LABEL[(ARGS)]`.
    fn successor(&mut self, cursor: &mut Cursor<'a>) -> Result<(Label<'a>, Vec<Operand>), Error> {
        let label = (cursor.pos(), Some(cursor.word("a successor's label")?));
        let mut args = Vec::new();
        if cursor.sees(0, "(") {
            cursor
                .parenthesised(|cursor| self.operands.operand(cursor).map(|arg| args.push(arg)))?;
        }
        Ok((label, args))
    }

    /// `LABEL[(ARGS)] [no_code] [without(RESULTS)]`.
    fn edge(&mut self, cursor: &mut Cursor<'a>) -> Result<Edge, Error> {
        let (label, args) = self.successor(cursor)?;
        self.successors.push(label);
        let mut edge = Edge::new(Function::ENTRY, args);
        loop {
            if cursor.eat("no_code") {
                edge.no_code = true;
            } else if cursor.eat("without") {
                cursor.parenthesised(|cursor| {
                    cursor
                        .number("a result's number", 0..=u16::MAX)
                        .map(|index| edge.without.push(index))
                })?;
            } else {
                return Ok(edge);
            }
        }
    }

    pub(super) fn finish(mut self) -> Result<Function, Error> {
        let edges = self.function.blocks.iter_mut().flat_map(|block| &mut block.edges);
        for (edge, &(pos, label)) in edges.zip(&self.successors) {
            let Some(label) = label else { continue };
            match self.labels.get(label) {
                Some(&block) => edge.to = block,
                None => {
                    let near = suggestion(label, self.labels.keys().copied());
                    fail!(pos, "unknown block `{label}`{near}")
                }
            }
        }
        let mut taken: FxHashSet<Arc<str>> = FxHashSet::default();
        let mut unique = |mut label: String| {
            while self.labels.contains_key(&*label) || !taken.insert(label.as_str().into()) {
                label.push('_');
            }
            label
        };
        for id in self.continuations {
            let before = &self.function.blocks[id.index() - 1].label;
            self.function[id].label = unique(continuation_label(before)).into();
        }
        if self.entries.len() > 1 {
            join_entries(&mut self.function, &self.entries, unique("entries".into()));
        }
        self.function.vregs = self.operands.into_vregs()?;
        fill_in_widths(self.target, &mut self.function)?;
        Ok(self.function)
    }
}

/// Puts a block before all others that chooses among `entries`.
fn join_entries(function: &mut Function, entries: &[BlockId], label: String) {
    let (pos, enter) = (function.pos, Inst::new(Opcode::Enter, Vec::new(), Vec::new()));
    let edges = entries.iter().map(|&to| Edge { no_code: true, ..Edge::new(to, Vec::new()) });
    let insts = vec![Inst { pos, ..enter }];
    function.blocks.insert(0, Block { pos, insts, edges: edges.collect(), ..Block::new(label) });
    for edge in function.blocks.iter_mut().flat_map(|block| &mut block.edges) {
        edge.to = BlockId::new(edge.to.index() + 1);
    }
}
