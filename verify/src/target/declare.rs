//! Reads the statements of a target description that declare registers and classes.
//!
//! A register or class is declared before it is used. What depends on the whole description, such
//! as which registers overlap a reserved one, waits for [`Builder::finish`].

use super::names::{check_length, expand, register_list};
use super::span::{self, Span, SpanSet, Spans};
use super::storage::Root;
use super::{Class, Register, Target};
use crate::error::fail;
use crate::limits::{MAX_CLASSES, MAX_REGISTERS, MAX_WIDTH};
use crate::text::Cursor;
use crate::{BitRange, Bits, ClassId, Error, Integer, Location, PReg, SourcePos};
use std::sync::Arc;

/// A bound on class members, tuple parts and listed registers together, which bounds the memory
/// that a short description can ask for.
const MAX_MENTIONS: usize = 1 << 21;

/// What a write of a whole view does to the rest of its parent.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rest {
    Kept,
    Zeroed,
    Clobbered,
}

/// A target whose description is still being read.
#[derive(Default)]
pub(crate) struct Builder {
    pub(super) target: Target,
    pub(super) class_positions: Vec<SourcePos>,
    pub(super) reserved: Vec<PReg>,
    pub(super) stable: Vec<PReg>,
    pub(super) unallocatable: Vec<PReg>,
    pub(super) constants: Vec<(SourcePos, PReg, Bits)>,
    pub(super) bank_members: Vec<(SourcePos, Vec<PReg>)>,
    pub(super) frame_base_pos: SourcePos,
    mentions: usize,
}

impl Builder {
    pub(crate) fn new(name: &str) -> Self {
        let mut builder = Self::default();
        builder.target.name = name.to_owned();
        builder
    }

    /// Reads one line of the description.
    pub(crate) fn statement(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let pos = cursor.pos();
        match cursor.word("a statement of the target, or `}`")? {
            "reg" => self.registers(cursor)?,
            "class" => self.class(cursor)?,
            "lanes" => self.lanes(cursor)?,
            "alias" => self.aliases(cursor)?,
            keyword => self.property(keyword, pos, cursor)?,
        }
        cursor.expect_end()?;
        self.target.statements.push(cursor.statement().to_owned());
        Ok(())
    }

    pub(super) fn mention(&mut self, count: usize, pos: SourcePos) -> Result<(), Error> {
        self.mentions += count;
        if self.mentions > MAX_MENTIONS {
            fail!(pos, "the target is past the limit of {MAX_MENTIONS} mentions of registers");
        }
        Ok(())
    }

    /// Reads declared registers, up to the end, punctuation or `stop`.
    pub(super) fn list_until(
        &mut self,
        cursor: &mut Cursor,
        stop: &str,
    ) -> Result<Vec<PReg>, Error> {
        let mut list = Vec::new();
        loop {
            register_list(&self.target, cursor, &mut list)?;
            cursor.eat(",");
            let is_stop = |word| word == stop && self.target.register_named(word).is_none();
            if cursor.peek_word().is_none_or(is_stop) {
                self.mention(list.len(), cursor.pos())?;
                return Ok(list);
            }
        }
    }

    pub(super) fn list(&mut self, cursor: &mut Cursor) -> Result<Vec<PReg>, Error> {
        self.list_until(cursor, "")
    }

    fn new_names(cursor: &mut Cursor, stop: &str) -> Result<Vec<(SourcePos, String)>, Error> {
        let mut names = Vec::new();
        loop {
            let pos = cursor.pos();
            let expanded = expand(cursor.word("a register's name")?, pos)?;
            names.extend(expanded.into_iter().map(|name| (pos, name)));
            if names.len() > MAX_REGISTERS {
                fail!(pos, "the list is past the limit of {MAX_REGISTERS} registers");
            }
            cursor.eat(",");
            if cursor.peek_word().is_none_or(|word| word == stop) {
                return Ok(names);
            }
        }
    }

    fn width(cursor: &mut Cursor) -> Result<u32, Error> {
        cursor.number("a width in bits", 1..=MAX_WIDTH)
    }

    /// `reg NAMES : WIDTH`, `reg NAMES = REGS[LO:HI] zeroing`, or `reg NAME = PARTS`.
    fn registers(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let names = Self::new_names(cursor, "")?;
        if cursor.eat(":") {
            let width = Self::width(cursor)?;
            return names
                .iter()
                .try_for_each(|(pos, name)| self.add_root(*pos, name, width).map(drop));
        }
        if !cursor.eat("=") {
            return Err(cursor.expected("`:` and a width, or `=` and other registers"));
        }
        let parts_pos = cursor.pos();
        let mut parts: Vec<Location> = Vec::new();
        let mut rest = Rest::Kept;
        while parts.is_empty() || !cursor.at_end() && rest == Rest::Kept {
            let mut regs = Vec::new();
            register_list(&self.target, cursor, &mut regs)?;
            self.mention(regs.len(), parts_pos)?;
            let pos = cursor.pos();
            let bits = cursor.bit_range()?;
            for reg in regs {
                parts.push(self.target.bits_of(reg, bits, pos)?);
            }
            cursor.eat(",");
            if cursor.eat("zeroing") {
                rest = Rest::Zeroed;
            } else if self.target.register_named("clobbering").is_none() && cursor.eat("clobbering")
            {
                (rest, self.target.has_clobbering_views) = (Rest::Clobbered, true);
            }
        }
        match &names[..] {
            [(pos, name)] => self.add_composite(*pos, name, &parts, rest).map(drop),
            _ if names.len() != parts.len() => {
                fail!(
                    parts_pos,
                    "{} views need as many registers, not {}",
                    names.len(),
                    parts.len()
                )
            }
            _ => names.iter().zip(parts).try_for_each(|((pos, name), part)| {
                self.add_composite(*pos, name, &[part], rest).map(drop)
            }),
        }
    }

    /// `alias NAMES = REGS`.
    fn aliases(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let names = Self::new_names(cursor, "")?;
        cursor.expect("=")?;
        let list_pos = cursor.pos();
        let regs = self.list(cursor)?;
        if names.len() != regs.len() {
            fail!(list_pos, "{} names need as many registers, not {}", names.len(), regs.len());
        }
        let mut pairs = names.iter().zip(regs);
        pairs.try_for_each(|((pos, name), reg)| self.add_name(*pos, name, reg).map(drop))
    }

    /// `lanes NAMES of REGS : WIDTH`.
    fn lanes(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let names = Self::new_names(cursor, "of")?;
        cursor.expect("of")?;
        let list_pos = cursor.pos();
        let vectors = self.list(cursor)?;
        cursor.expect(":")?;
        let width = Self::width(cursor)?;
        if names.len() != vectors.len() {
            fail!(list_pos, "{} names need as many registers, not {}", names.len(), vectors.len());
        }
        for ((pos, name), vector) in names.iter().zip(vectors) {
            let lanes = self.add_root(*pos, name, width)?;
            let target = &mut self.target;
            let (vector_span, lanes_span) = (target[vector].spans[0], target[lanes].spans[0]);
            let (vector_root, lanes_root) =
                (target.root_index(vector_span), target.root_index(lanes_span));
            if target.roots[vector_root].users[0] != vector
                || target.roots[vector_root].spoils.is_some()
            {
                let vector = target[vector].name();
                fail!(list_pos, "`{vector}` must have storage of its own, and no lanes yet");
            }
            target.roots[vector_root].spoils = Some(lanes_span);
            target.roots[lanes_root].spoils = Some(vector_span);
            target.registers[vector.index()].lanes = Some(lanes);
        }
        Ok(())
    }

    /// `class NAME = REGS`, `class NAME : WIDTH in REGS`, or `class NAME : COUNT of REGS align N`.
    fn class(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let pos = cursor.pos();
        let name = cursor.word("a class's name")?;
        if self.target.class_named(name).is_some() {
            fail!(pos, "class `{name}` is declared twice");
        }
        if self.target.classes.len() == MAX_CLASSES {
            fail!(pos, "the target is past the limit of {MAX_CLASSES} classes");
        }
        let members = if cursor.eat(":") {
            let size = cursor.number("a width or a count", 1..=MAX_WIDTH)?;
            if cursor.eat("in") {
                self.views(cursor, name, size)?
            } else if cursor.eat("of") {
                self.tuples(cursor, size as usize)?
            } else {
                return Err(cursor.expected("`in` or `of`"));
            }
        } else {
            cursor.expect("=")?;
            self.list(cursor)?
        };
        let Some(width) = members.first().map(|&first| self.target[first].width()) else {
            fail!(pos, "class `{name}` has no members");
        };
        let id = ClassId::new(self.target.classes.len());
        for &member in &members {
            let reg = &mut self.target.registers[member.index()];
            let (member, other) = (&reg.name, reg.width());
            if other != width {
                fail!(pos, "class `{name}` mixes widths: `{member}` has {other} bits, not {width}");
            }
            if reg.classes.last() == Some(&id) {
                fail!(pos, "class `{name}` has `{member}` twice");
            }
            reg.classes.push(id);
        }
        let name: Arc<str> = name.into();
        self.target.class_names.insert(name.clone(), id);
        self.target.classes.push(Class { name, width, members, takes_immediates: false, banks: 0 });
        self.class_positions.push(pos);
        Ok(())
    }

    /// Cuts each listed register into views `REG.CLASS0`, `REG.CLASS1` and so on.
    fn views(&mut self, cursor: &mut Cursor, class: &str, width: u32) -> Result<Vec<PReg>, Error> {
        let pos = cursor.pos();
        let mut views = Vec::new();
        for reg in self.list(cursor)? {
            for index in 0..self.target[reg].width() / width {
                let bits = BitRange::new(index * width, (index + 1) * width);
                let name = format!("{}.{class}{index}", self.target[reg].name());
                let part = self.target.bits_of(reg, bits, pos)?;
                views.push(self.add_composite(pos, &name, &[part], Rest::Kept)?);
            }
        }
        Ok(views)
    }

    /// Makes a tuple `FIRST_LAST` of each `count` neighbours in a list, at each multiple of the
    /// alignment. Another class may have made the same tuple already.
    fn tuples(&mut self, cursor: &mut Cursor, count: usize) -> Result<Vec<PReg>, Error> {
        let pos = cursor.pos();
        let regs = self.list_until(cursor, "align")?;
        let step = match cursor.eat("align") {
            true => cursor.number("an alignment", 1..=MAX_REGISTERS)?,
            false => 1,
        };
        let mut tuples = Vec::new();
        for parts in regs.windows(count).step_by(step) {
            let target = &self.target;
            let name = format!("{}_{}", target[parts[0]].name(), target[parts[count - 1]].name());
            let parts: Vec<_> = parts.iter().map(|&part| target.whole(part)).collect();
            let same = |&made: &PReg| target[made].spans == self.joined(&parts);
            tuples.push(match target.register_named(&name).filter(same) {
                Some(made) => made,
                None => self.add_composite(pos, &name, &parts, Rest::Kept)?,
            });
            self.mention(count, pos)?;
        }
        Ok(tuples)
    }

    fn joined(&self, parts: &[Location]) -> Spans {
        let mut spans = Spans::new();
        for span in parts.iter().flat_map(|&part| self.target.spans(part)) {
            span::append(&mut spans, span);
        }
        spans
    }

    fn add_root(&mut self, pos: SourcePos, name: &str, width: u32) -> Result<PReg, Error> {
        let start =
            self.target.roots.last().map_or(0, |last| (last.span.end + 1).next_multiple_of(64));
        let span = Span::new(start, width);
        self.target.roots.push(Root { span, spoils: None, users: Vec::new() });
        self.add(pos, name, Spans::from_slice(&[span]), Default::default())
    }

    fn add_composite(
        &mut self,
        pos: SourcePos,
        name: &str,
        parts: &[Location],
        rest: Rest,
    ) -> Result<PReg, Error> {
        let width: u64 = parts.iter().map(|part| u64::from(part.width())).sum();
        if width > MAX_WIDTH.into() {
            fail!(pos, "`{name}` has {width} bits, past the limit of {MAX_WIDTH}");
        }
        let target = &self.target;
        let spans = self.joined(parts);
        let own: SpanSet = spans.iter().copied().collect();
        if own.spans().iter().map(|span| u64::from(span.len())).sum::<u64>() != width {
            fail!(pos, "the parts of `{name}` overlap");
        }
        // A view has bits of its own and nothing else; a tuple writes its parts as they write.
        let whole = parts.iter().filter(|_| parts.len() > 1).filter_map(|&it| target.as_whole(it));
        let mut zeroed: Vec<Span> =
            whole.clone().flat_map(|reg| &target[reg].zeroed).copied().collect();
        let mut clobbered: Vec<Span> =
            whole.flat_map(|reg| &target[reg].clobbered).copied().collect();
        if [&zeroed[..], &clobbered, &target.spoiled_by(&spans)].iter().any(|it| own.overlaps(it)) {
            fail!(pos, "a write of one part of `{name}` destroys another");
        }
        // A view that does not keep the rest writes all of its parent, and so all that that writes.
        let parents = parts.iter().filter(|_| rest != Rest::Kept).filter_map(|it| it.register());
        for parent in parents.map(|reg| &target[reg]) {
            zeroed.extend(&parent.zeroed);
            clobbered.extend(&parent.clobbered);
            if rest == Rest::Zeroed { &mut zeroed } else { &mut clobbered }.extend(&parent.spans);
        }
        let [zeroed, clobbered] = [zeroed, clobbered].map(SpanSet::from_iter);
        let zeroed = clobbered.removed_from(zeroed.spans());
        self.add(pos, name, spans, [&zeroed, clobbered.spans()].map(|it| own.removed_from(it)))
    }

    fn add(
        &mut self,
        pos: SourcePos,
        name: &str,
        spans: Spans,
        [zeroed, clobbered]: [Spans; 2],
    ) -> Result<PReg, Error> {
        self.mention(spans.len() + zeroed.len() + clobbered.len(), pos)?;
        let id = PReg::new(self.target.registers.len());
        let bits = BitRange::new(0, spans.iter().map(|span| span.len()).sum());
        let location = bits.and_then(|bits| Location::in_register(id, bits));
        let Some(location) = location.filter(|_| id.index() < MAX_REGISTERS) else {
            fail!(pos, "the target is past the limit of {MAX_REGISTERS} registers");
        };
        let name = self.add_name(pos, name, id)?;
        for &span in &spans {
            let root = self.target.root_index(span);
            let users = &mut self.target.roots[root].users;
            if users.last() != Some(&id) {
                users.push(id);
            }
        }
        self.target.registers.push(Register {
            name,
            location,
            spans,
            zeroed,
            spoiled: Spans::new(),
            clobbered,
            occupied: SpanSet::default(),
            written: SpanSet::default(),
            has_constant_bits: false,
            constant: None,
            reserved: false,
            volatile: false,
            unallocatable: false,
            writes_reserved: false,
            writes_unallocatable: false,
            hardware_index: None,
            lanes: None,
            classes: Default::default(),
            banks: 0,
        });
        Ok(id)
    }

    pub(super) fn add_name(
        &mut self,
        pos: SourcePos,
        name: &str,
        reg: PReg,
    ) -> Result<Arc<str>, Error> {
        check_length(name, pos)?;
        if Integer::parse(name).is_some() {
            fail!(pos, "a register named `{name}` would read as an immediate");
        }
        let name: Arc<str> = name.into();
        if self.target.register_names.insert(name.clone(), reg).is_some() {
            fail!(pos, "register `{name}` is declared twice");
        }
        Ok(name)
    }
}

impl Target {
    /// The location of some bits of `reg`, or of all of it.
    pub(crate) fn bits_of(
        &self,
        reg: PReg,
        bits: Option<BitRange>,
        pos: SourcePos,
    ) -> Result<Location, Error> {
        let whole = self.whole(reg);
        bits.map_or(Some(whole), |bits| whole.slice(bits)).ok_or_else(|| {
            let (name, width) = (self[reg].name(), whole.width());
            Error::new(pos, format!("these bits lie outside `{name}`, which has {width}"))
        })
    }
}
