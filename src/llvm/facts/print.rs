//! Instructions and blocks as LLVM's machine IR spells them.

use super::{Access, Block, Flags, Function, Inst, Literal, Operand, Storage, SubIndex};
use std::fmt::{self, Display, Formatter};

impl Function {
    /// As in `bb.3.for.body`, with `_` for what a label may not have.
    pub(in crate::llvm) fn label(&self, block: &Block) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '_' };
        let name: String =
            block.name.iter().flat_map(|&it| self[it].text.chars()).map(plain).collect();
        format!("bb.{}{}{name}", block.number.0, if name.is_empty() { "" } else { "." })
    }

    /// As in `$eax` or `%3.sub_32bit`.
    pub(in crate::llvm) fn show_storage(&self, storage: Storage) -> impl Display {
        fmt::from_fn(move |f| match storage {
            Storage::Physical(reg) => write!(f, "${}", self.machine[reg].name),
            Storage::Virtual { number, part: SubIndex::WHOLE, .. } => write!(f, "%{number}"),
            Storage::Virtual { number, part, .. } => {
                write!(f, "%{number}.{}", self.machine.index_name(part))
            }
            Storage::Slot { index, .. } => write!(f, "%stack.{index}"),
            Storage::Loaded => f.write_str("what it loads"),
        })
    }

    pub(in crate::llvm) fn show<'a>(&'a self, inst: &'a Inst) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            let is_result = |it: &&Operand| {
                it.access().is_some_and(|it| it.is_def() && !it.is(Flags::IMPLICIT))
            };
            let (results, rest) =
                inst.operands.split_at(inst.operands.iter().take_while(is_result).count());
            for (index, result) in results.iter().enumerate() {
                self.operand(f, result, true)?;
                f.write_str(if index + 1 < results.len() { ", " } else { " = " })?;
            }
            f.write_str(&inst.opcode.name)?;
            rest.iter().enumerate().try_for_each(|(index, operand)| {
                f.write_str(if index == 0 { " " } else { ", " })?;
                self.operand(f, operand, false)
            })
        })
    }

    fn operand(&self, f: &mut Formatter, operand: &Operand, leads: bool) -> fmt::Result {
        match *operand {
            Operand::Access(Access { storage: Storage::Virtual { part, .. }, flags, .. })
                if flags.contains(Flags::LANE) =>
            {
                write!(f, "%subreg.{}", self.machine.index_name(part))
            }
            Operand::Access(access) => self.access(f, access, leads),
            Operand::Literal(Literal::NoRegister) => f.write_str("$noreg"),
            Operand::Literal(Literal::Immediate(value)) => write!(f, "{value}"),
            Operand::Literal(Literal::Block(block)) => write!(f, "%bb.{}", block.0),
            Operand::Literal(Literal::Frame(index @ 0..)) => write!(f, "%stack.{index}"),
            Operand::Literal(Literal::Frame(index)) => write!(f, "%fixed-stack[{index}]"),
            Operand::Literal(Literal::Mask(_)) => f.write_str("<regmask>"),
            Operand::Literal(Literal::Symbol(symbol)) => f.write_str(&self[symbol].text),
        }
    }

    fn access(&self, f: &mut Formatter, access: Access, leads: bool) -> fmt::Result {
        f.write_str(match (access.is(Flags::IMPLICIT), access.is_def()) {
            (true, true) => "implicit-def ",
            (true, false) => "implicit ",
            (false, true) if !leads => "def ",
            _ => "",
        })?;
        let words = [
            (Flags::INTERNAL, "internal "),
            (Flags::DEAD, "dead "),
            (Flags::KILL, "killed "),
            (Flags::UNDEF, "undef "),
            (Flags::EARLY, "early-clobber "),
            (Flags::RENAMABLE, "renamable "),
        ];
        for (_, word) in words.into_iter().filter(|(flag, _)| access.flags.contains(*flag)) {
            f.write_str(word)?;
        }
        self.show_storage(access.storage).fmt(f)?;
        match access.storage {
            Storage::Virtual { class: Some(class), .. } if leads => {
                write!(f, ":{}", self.machine[class].name.to_lowercase())
            }
            _ => Ok(()),
        }
    }
}
