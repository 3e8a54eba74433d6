//! Reads operands, constraints and locations, and keeps the table of a function's vregs.

use super::widths::{WIDTH_LEFT_OUT, with_width};
use super::{Cursor, clauses};
use crate::error::{fail, suggestion};
use crate::limits::{MAX_FRAME_OFFSET, MAX_OPERANDS};
use crate::target::register_list;
use crate::{
    ClassId, Constant, Constraints, Error, FoldedLoad, Location, Operand, Place, SourcePos, Target,
    VReg, VRegInfo, VirtualOperand,
};
use rustc_hash::FxHashMap;

/// The class of a vreg until the text gives it.
const CLASS_NOT_GIVEN: ClassId = ClassId::new(usize::MAX);

const CONSTRAINTS: [&str; 6] = ["any", "stack", "const", "early", "late", "tied"];

pub(super) struct OperandReader<'a, 't> {
    target: &'t Target,
    names: FxHashMap<&'a str, VReg>,
    literals: FxHashMap<(Constant, ClassId), VReg>,
    vregs: Vec<VRegInfo>,
}

impl<'a, 't> OperandReader<'a, 't> {
    pub(super) fn new(target: &'t Target) -> Self {
        Self {
            target,
            names: FxHashMap::default(),
            literals: FxHashMap::default(),
            vregs: Vec::new(),
        }
    }

    pub(super) fn into_vregs(self) -> Result<Vec<VRegInfo>, Error> {
        match self.vregs.iter().find(|vreg| vreg.class == CLASS_NOT_GIVEN) {
            Some(VRegInfo { pos, name, .. }) => {
                let classed = self.vregs.iter().filter(|vreg| vreg.class != CLASS_NOT_GIVEN);
                let near = suggestion(name, classed.map(|vreg| &*vreg.name)).replacen('`', "`%", 1);
                fail!(*pos, "%{name} has no class: give it once, as in `%{name}:CLASS`{near}")
            }
            None => Ok(self.vregs),
        }
    }

    /// `%NAME[:CLASS] [ref]`.
    pub(super) fn vreg(&mut self, cursor: &mut Cursor<'a>) -> Result<VReg, Error> {
        let pos = cursor.pos();
        cursor.expect("%")?;
        let name = cursor.word("a vreg's name")?;
        let vreg = *self.names.entry(name).or_insert_with(|| {
            self.vregs.push(VRegInfo { pos, ..VRegInfo::new(name, CLASS_NOT_GIVEN) });
            VReg::new(self.vregs.len() - 1)
        });
        if cursor.eat(":") {
            let class = cursor.class(self.target)?;
            let known = &mut self.vregs[vreg.index()].class;
            if ![class, CLASS_NOT_GIVEN].contains(known) {
                fail!(pos, "%{name} already has the class `{}`", self.target[*known].name());
            }
            *known = class;
        }
        self.vregs[vreg.index()].reference |= cursor.eat("ref");
        Ok(vreg)
    }

    /// What follows `vreg`: `%NAME[:CLASS] FLAGS`.
    pub(super) fn declaration(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Error> {
        let vreg = self.vreg(cursor)?;
        while !cursor.at_end() {
            let (pos, info) = (cursor.pos(), &mut self.vregs[vreg.index()]);
            match cursor.word("a flag, such as `counter`")? {
                "ref" => info.reference = true,
                "counter" => info.counter = true,
                "scratch" => info.scratch = true,
                "no_spill" => info.no_spill = true,
                "msg_addr" => info.msg_addr = true,
                "msg_data" => info.msg_data = true,
                "buffer_addr" => info.buffer_addr = true,
                "pinned" => {
                    cursor.expect("(")?;
                    set_once(&mut info.pinned, cursor.register(self.target)?, pos)?;
                    cursor.expect(")")?;
                }
                "derived" => {
                    cursor.expect("(")?;
                    let base = self.vreg(cursor)?;
                    set_once(&mut self.vregs[vreg.index()].derived_from, base, pos)?;
                    cursor.expect(")")?;
                }
                other => fail!(pos, "`{other}` is not a flag of a vreg"),
            }
            cursor.eat(",");
        }
        Ok(())
    }

    pub(super) fn operand(&mut self, cursor: &mut Cursor<'a>) -> Result<Operand, Error> {
        if cursor.eat("$") {
            let reg = cursor.register(self.target)?;
            if cursor.sees(0, "@") {
                fail!(cursor.pos(), "a `$` register is its own location, and has no `@`");
            }
            return Ok(Operand::Physical(reg));
        }
        let pos = cursor.pos();
        let vreg = match cursor.sees(0, "%") {
            true => self.vreg(cursor)?,
            false => match self.location_or_constant(cursor, "an operand")? {
                Operand::Constant(constant) if cursor.eat(":") => {
                    self.literal(constant, cursor.class(self.target)?, pos)
                }
                Operand::Constant(constant) if cursor.sees(0, "@") => {
                    fail!(
                        pos,
                        "a constant needs a class to have a location, as in `{constant}:CLASS@…`"
                    )
                }
                bare => return Ok(bare),
            },
        };
        let mut operand = VirtualOperand::new(vreg);
        operand.bits = cursor.bit_range()?;
        if cursor.sees(0, "(") {
            cursor.parenthesised(|cursor| self.constraint(cursor, &mut operand.constraints))?;
        }
        if cursor.eat("@") {
            operand.at = Some(self.place(cursor)?);
        }
        Ok(operand.into())
    }

    fn literal(&mut self, constant: Constant, class: ClassId, pos: SourcePos) -> VReg {
        *self.literals.entry((constant, class)).or_insert_with_key(|(constant, _)| {
            let (index, literal) = (self.vregs.len(), Some(constant.clone().into()));
            self.vregs.push(VRegInfo {
                pos,
                literal,
                ..VRegInfo::new(format!("literal.{index}"), class)
            });
            VReg::new(index)
        })
    }

    /// What follows `@`.
    fn place(&self, cursor: &mut Cursor<'a>) -> Result<Place, Error> {
        if cursor.eat("{") {
            return self.folded_load(cursor).map(Place::from);
        }
        self.location_or_constant(cursor, "a location")
    }

    /// `[pure] OPCODE [INPUTS] reads(REGIONS) }`.
    fn folded_load(&self, cursor: &mut Cursor<'a>) -> Result<FoldedLoad, Error> {
        cursor.eat("pure");
        let opcode = match cursor.quoted()? {
            Some(name) => name.into(),
            None => cursor.word("the opcode of a load")?.into(),
        };
        let mut load = FoldedLoad::new(opcode, Vec::new(), Vec::new());
        let has_inputs = !clauses::is_next(cursor) && !cursor.sees(0, "}");
        while has_inputs && (load.inputs.is_empty() || cursor.eat(",")) {
            load.inputs.push(self.location_or_constant(cursor, "a register or a constant")?);
        }
        cursor.expect("reads")?;
        clauses::regions(cursor, &mut load.reads)?;
        cursor.expect("}").map(|()| load)
    }

    fn location_or_constant<T: From<Location> + From<Constant>>(
        &self,
        cursor: &mut Cursor<'a>,
        what: &str,
    ) -> Result<T, Error> {
        if let Some(symbol) = cursor.quoted()? {
            return Ok(Constant::Symbol(symbol.into()).into());
        }
        let is_location = cursor.peek_word().map_or(cursor.sees(0, "["), |word| {
            !word.starts_with(|c: char| c.is_ascii_digit())
                || self.target.register_named(word).is_some()
        });
        match is_location {
            true => self.location(cursor).map(T::from),
            false => cursor.integer(what).map(|value| Constant::Int(value).into()),
        }
    }

    fn constraint(
        &self,
        cursor: &mut Cursor<'a>,
        constraints: &mut Constraints,
    ) -> Result<(), Error> {
        let pos = cursor.pos();
        let word = cursor.peek_word().unwrap_or_default();
        let (reg, class) = (self.target.register_named(word), self.target.class_named(word));
        // A class of one register often has that register's name.
        let class = class.filter(|&class| self.target[class].members() != reg.as_slice());
        let keyword = CONSTRAINTS.contains(&word);
        if u8::from(reg.is_some()) + u8::from(class.is_some()) + u8::from(keyword) > 1 {
            fail!(pos, "`{word}` is ambiguous as a constraint: rename the register or class");
        }
        if reg.is_some() || cursor.sees(0, "[") {
            return set_once(&mut constraints.fixed, self.location(cursor)?, pos);
        }
        match (cursor.word("a constraint")?, class) {
            (_, Some(class)) => set_once(&mut constraints.class, class, pos)?,
            ("any", _) => constraints.any = true,
            ("stack", _) => constraints.stack = true,
            ("const", _) => constraints.constant = true,
            ("early", _) => constraints.early = true,
            ("late", _) => constraints.late = true,
            ("also", _) => constraints.also = true,
            ("memory", _) => constraints.memory = true,
            ("tied", _) => set_once(
                &mut constraints.tied,
                cursor.number("an input's number", 0..=u16::MAX)?,
                pos,
            )?,
            _ => {
                let names = self.target.register_names().chain(self.target.class_names());
                let near = suggestion(word, names.chain(CONSTRAINTS));
                fail!(pos, "`{word}` is not a constraint, a register or a class{near}")
            }
        }
        Ok(())
    }

    /// `REG`, `REG[LO:HI]`, `[OFFSET]:WIDTH` or `[BASE + DISPLACEMENT]:WIDTH`.
    pub(super) fn location(&self, cursor: &mut Cursor<'a>) -> Result<Location, Error> {
        let pos = cursor.pos();
        if !cursor.eat("[") {
            let reg = cursor.register(self.target)?;
            return self.target.bits_of(reg, cursor.bit_range()?, pos);
        }
        let base =
            match cursor.peek_word().filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()))
            {
                Some(_) => Some(cursor.register(self.target)?),
                None => None,
            };
        let has_offset = base.is_none() || cursor.eat("+") || cursor.sees(0, "-");
        let offset = match has_offset {
            true => cursor.number("a frame offset", -MAX_FRAME_OFFSET..=MAX_FRAME_OFFSET - 1)?,
            false => 0,
        };
        cursor.expect("]")?;
        let width = match cursor.eat(":") {
            true => cursor.number("a width in bits", 1..=WIDTH_LEFT_OUT - 1)?,
            false => WIDTH_LEFT_OUT,
        };
        let location = match base {
            Some(base) => Location::based(base, offset, width),
            None => Location::frame(offset, width),
        };
        location.ok_or_else(|| Error::new(pos, "this frame location is past the limits"))
    }

    /// `(LOCATIONS)`, with ranges of registers, and a width on each frame location.
    pub(super) fn locations(
        &self,
        cursor: &mut Cursor<'a>,
        list: &mut Vec<Location>,
    ) -> Result<(), Error> {
        self.list(cursor, list, |location, pos| with_width(location, None, pos))
    }

    /// As [`locations`](Self::locations), but a width may wait for the end of the function.
    pub(super) fn roots(
        &self,
        cursor: &mut Cursor<'a>,
        list: &mut Vec<Location>,
    ) -> Result<(), Error> {
        self.list(cursor, list, |location, _| Ok(location))
    }

    fn list(
        &self,
        cursor: &mut Cursor<'a>,
        list: &mut Vec<Location>,
        finish: impl Fn(Location, SourcePos) -> Result<Location, Error>,
    ) -> Result<(), Error> {
        let mut regs = Vec::new();
        cursor.place_list(|cursor| {
            let pos = cursor.pos();
            // `r0[0:8]` is some bits of a register; `r0 [0]:8` is two locations.
            if cursor.sees(0, "[") || (cursor.sees(1, "[") && cursor.sees(3, ":")) {
                list.push(finish(self.location(cursor)?, pos)?);
            } else {
                register_list(self.target, cursor, &mut regs)?;
                list.extend(regs.drain(..).map(|reg| self.target.whole(reg)));
            }
            if list.len() > MAX_OPERANDS {
                fail!(pos, "the list is past the limit of {MAX_OPERANDS} locations");
            }
            Ok(())
        })
    }
}

fn set_once<T: PartialEq>(slot: &mut Option<T>, value: T, pos: SourcePos) -> Result<(), Error> {
    if slot.as_ref().is_some_and(|earlier| *earlier != value) {
        fail!(pos, "this conflicts with an earlier one of the same kind");
    }
    *slot = Some(value);
    Ok(())
}
