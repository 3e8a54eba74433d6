//! Reads the statements of a target description that say something about declared registers.

use super::banks::FRAME;
use super::{Bank, Builder, FrameBase};
use crate::error::fail;
use crate::limits::MAX_BANKS;
use crate::text::Cursor;
use crate::{Error, SourcePos};

impl Builder {
    /// Reads the rest of the statement that starts with `keyword`.
    pub(super) fn property(
        &mut self,
        keyword: &str,
        pos: SourcePos,
        cursor: &mut Cursor,
    ) -> Result<(), Error> {
        match keyword {
            "reserved" | "stable" | "unallocatable" => {
                let regs = self.list(cursor)?;
                match keyword {
                    "reserved" => self.reserved.extend(regs),
                    "stable" => self.stable.extend(regs),
                    _ => self.unallocatable.extend(regs),
                }
            }
            "constant" => self.constant(cursor)?,
            "frame_to_frame" => self.target.frame_to_frame = true,
            "slot_align" => self.slot_align(cursor)?,
            "frame_base" => self.frame_base(cursor)?,
            "pairs" => self.pairs(cursor)?,
            "clobbers" => self.implicit_clobbers(cursor)?,
            "bank" => self.bank(cursor)?,
            "no_copy" => self.no_copy(cursor)?,
            "index" => self.hardware_indices(cursor)?,
            "immediates" => self.immediates(cursor)?,
            "preload" => self.preload(cursor)?,
            "hint" => self.hint(cursor)?,
            _ => fail!(pos, "`{keyword}` is not a statement of a target"),
        }
        Ok(())
    }

    /// `constant REGS = VALUE`.
    fn constant(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let regs = self.list(cursor)?;
        cursor.expect("=")?;
        let pos = cursor.pos();
        let value = cursor.integer("the register's value")?;
        for reg in regs {
            let (name, width) = (self.target[reg].name(), self.target[reg].width());
            if !value.fits(width) {
                fail!(pos, "{value} is too wide for `{name}`, which has {width} bits");
            }
            self.constants.push((pos, reg, value.to_bits(width)));
        }
        Ok(())
    }

    /// `slot_align BYTES`.
    fn slot_align(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let pos = cursor.pos();
        let bytes: u32 = cursor.number("an alignment in bytes", 1..=4096)?;
        if !bytes.is_power_of_two() {
            fail!(pos, "the alignment {bytes} is not a power of two");
        }
        if self.target.max_slot_align.replace(bytes).is_some() {
            fail!(pos, "`slot_align` is given twice");
        }
        Ok(())
    }

    /// `frame_base REG reach [LO:HI] via CLASS`.
    fn frame_base(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let pos = cursor.pos();
        let register = cursor.register(&self.target)?;
        let reach = Self::reach(cursor)?;
        cursor.expect("via")?;
        let address_class = cursor.class(&self.target)?;
        if self.target[address_class].width() != self.target[register].width() {
            fail!(pos, "the frame register and the class of addresses differ in width");
        }
        let base =
            FrameBase { register, displacements: reach.start..=reach.end - 1, address_class };
        if self.target.frame_base.replace(base).is_some() {
            fail!(pos, "`frame_base` is given twice");
        }
        self.frame_base_pos = pos;
        Ok(())
    }

    /// `bank NAME = REGS`, or `bank NAME vector = REGS`.
    fn bank(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let pos = cursor.pos();
        let name = cursor.word("a bank's name")?;
        if self.bank_position(name).is_some() {
            fail!(pos, "the name `{name}` is taken");
        }
        if self.target.banks.len() == MAX_BANKS {
            fail!(pos, "the target is past the limit of {MAX_BANKS} banks");
        }
        let vector = cursor.eat("vector");
        cursor.expect("=")?;
        let members = self.list(cursor)?;
        self.target.banks.push(Bank { name: name.into(), vector });
        self.bank_members.push((pos, members));
        Ok(())
    }

    fn bank_position(&self, name: &str) -> Option<usize> {
        match name {
            "frame" => Some(FRAME),
            _ => self.target.banks.iter().position(|bank| bank.name() == name),
        }
    }

    /// `no_copy BANKS -> BANKS`, where `frame` counts as a bank.
    fn no_copy(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let from = self.bank_mask(cursor)?;
        cursor.expect("->")?;
        let to = self.bank_mask(cursor)?;
        for (bank, forbidden) in self.target.no_copy.iter_mut().enumerate() {
            if from >> bank & 1 == 1 {
                *forbidden |= to;
            }
        }
        Ok(())
    }

    fn bank_mask(&self, cursor: &mut Cursor) -> Result<u32, Error> {
        let mut mask = 0;
        while mask == 0 || cursor.peek_word().is_some() {
            let pos = cursor.pos();
            let name = cursor.word("a bank, or `frame`")?;
            let Some(bank) = self.bank_position(name) else {
                fail!(pos, "unknown bank `{name}`");
            };
            mask |= 1 << bank;
            cursor.eat(",");
        }
        Ok(mask)
    }

    /// `index REGS = FIRST`.
    fn hardware_indices(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let pos = cursor.pos();
        let regs = self.list(cursor)?;
        cursor.expect("=")?;
        let first = cursor.number("the first hardware index", 0..=1_u32 << 24)?;
        for (index, reg) in (first..).zip(regs) {
            let reg = &mut self.target.registers[reg.index()];
            if reg.hardware_index.replace(index).is_some() {
                fail!(pos, "`{}` is given two hardware indices", reg.name);
            }
        }
        Ok(())
    }

    /// `immediates CLASSES`.
    fn immediates(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        loop {
            let class = cursor.class(&self.target)?;
            self.target.classes[class.index()].takes_immediates = true;
            cursor.eat(",");
            if cursor.at_end() {
                return Ok(());
            }
        }
    }

    /// `preload NAME = REG`.
    fn preload(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let pos = cursor.pos();
        let name = cursor.word("the preloaded value's name")?;
        cursor.expect("=")?;
        let reg = cursor.register(&self.target)?;
        let name = self.add_name(pos, name, reg)?;
        self.target.preloads.push((name, reg));
        Ok(())
    }

    /// `hint msg_addr = REGS`, or `hint msg_data = REGS`.
    fn hint(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let for_address = cursor.eat("msg_addr");
        if !for_address && !cursor.eat("msg_data") {
            return Err(cursor.expected("`msg_addr` or `msg_data`"));
        }
        cursor.expect("=")?;
        let regs = self.list(cursor)?;
        match for_address {
            true => self.target.msg_addr_hint.extend(regs),
            false => self.target.msg_data_hint.extend(regs),
        }
        Ok(())
    }
}
