//! What a target says of the instructions that an allocator inserts: `pairs` and `clobbers`.

use super::{Builder, Target};
use crate::error::fail;
use crate::limits::MAX_FRAME_OFFSET;
use crate::text::Cursor;
use crate::{ClassId, Error, Known, Location, Opcode, PReg};
use std::ops::Range;

impl Builder {
    /// `pairs CLASS reach [LO:HI]`.
    pub(super) fn pairs(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let pos = cursor.pos();
        let class = cursor.class(&self.target)?;
        let name = self.target[class].name();
        if !self.target[class].width().is_multiple_of(8) {
            fail!(pos, "the members of `{name}` are not whole bytes, so two cannot be neighbours");
        }
        if self.target.pairs.iter().any(|&(earlier, _)| earlier == class) {
            fail!(pos, "`pairs {name}` is given twice");
        }
        let reach = Self::reach(cursor)?;
        self.target.pairs.push((class, reach));
        Ok(())
    }

    /// `reach [LO:HI]`.
    pub(super) fn reach(cursor: &mut Cursor) -> Result<Range<i32>, Error> {
        cursor.expect("reach")?;
        cursor.expect("[")?;
        let low = cursor.number("the lowest displacement", -MAX_FRAME_OFFSET..=0)?;
        cursor.expect(":")?;
        let end = cursor.number("the end of the displacements", 1..=MAX_FRAME_OFFSET)?;
        cursor.expect("]").map(|()| low..end)
    }

    /// `clobbers REGS on OPCODES [in frame]`.
    pub(super) fn implicit_clobbers(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let regs = self.list_until(cursor, "on")?;
        cursor.expect("on")?;
        let mut opcodes = Vec::new();
        while opcodes.is_empty() || cursor.peek_word().is_some_and(|word| word != "in") {
            let (pos, name) = (cursor.pos(), cursor.word("a known opcode")?);
            let Some(known) = Opcode::named(name).known() else {
                fail!(
                    pos,
                    "`{name}` is not a known opcode; an opaque one has its original's clobbers"
                );
            };
            opcodes.push(known);
            self.mention(regs.len(), pos)?;
            cursor.eat(",");
        }
        let in_frame = cursor.eat("in");
        if in_frame {
            cursor.expect("frame")?;
        }
        let entries = opcodes.into_iter().map(|known| (known, in_frame, regs.clone()));
        self.target.implicit_clobbers.extend(entries);
        Ok(())
    }
}

impl Target {
    /// The registers that inserted code with this opcode clobbers, whether or not it says so.
    /// `in_frame` says whether any of its operands is in the frame.
    pub fn implicit_clobbers(&self, known: Known, in_frame: bool) -> impl Iterator<Item = PReg> {
        let entries = self.implicit_clobbers.iter();
        let entries = entries.filter(move |entry| entry.0 == known && (in_frame || !entry.1));
        entries.flat_map(|(.., regs)| regs).copied()
    }

    /// Whether it has a `clobbers` statement or a `clobbering` view.
    pub fn has_implicit_clobbers(&self) -> bool {
        !self.implicit_clobbers.is_empty() || self.has_clobbering_views
    }

    /// The classes of which one access moves two members, each with its reach in members.
    pub fn pairs(&self) -> impl ExactSizeIterator<Item = (ClassId, Range<i32>)> {
        self.pairs.iter().cloned()
    }

    /// Whether one access can store these two registers to these two slots, or load them. The
    /// slots are both plain offsets, or both through a register.
    pub fn can_pair(&self, registers: [Location; 2], slots: [Location; 2]) -> bool {
        let address = |slot: Location| match slot.address() {
            Some((base, displacement)) => Some((Some(base), displacement)),
            None => Some((None, slot.frame_offset()?)),
        };
        let [Some((base, first)), Some((other_base, second))] = slots.map(address) else {
            return false;
        };
        self.pairs.iter().any(|(class, reach)| {
            let (width, low) = (self[*class].width(), first.min(second));
            let bytes = (width / 8) as i32;
            let is_member =
                |&at: &Location| self.as_whole(at).is_some_and(|it| self.is_member(it, *class));
            registers.iter().all(is_member)
                && slots.iter().all(|slot| slot.width() == width)
                && (base, (first - second).abs()) == (other_base, bytes)
                && (base.is_none() || low % bytes == 0 && reach.contains(&(low / bytes)))
        })
    }
}
