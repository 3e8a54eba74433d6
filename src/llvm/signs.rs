//! What tells one cause of wrong code from another that breaks the same rule in the same pass.
//!
//! Invariant: a sign has no register, number or victim in it, since those differ between cases of one cause.

use super::facts::{Convention, Inst, Origin, Traits};
use super::lower::Task;
use super::passes::{self, Standing};
use super::targets::Row;
use regproof_verify::pair::{Difference, Mismatch, Side};

/// The words in which a place in the frame is told.
const OF_ADDRESSES: [&str; 3] = ["entry", "aligned", "vscale"];

const RESTORE: &str = "restore";

impl Convention {
    /// Each has its own list of what is restored. The function of a frame's pair does not know it.
    pub(super) fn complete_sign(&self, sign: &mut String) {
        if sign.ends_with(RESTORE) {
            *sign += &format!(" in {}", self.calling);
        }
    }
}

impl Task<'_> {
    /// Targets that share their frame code and their registers are one.
    fn family(&self) -> &str {
        match &*self.function.machine.name {
            "riscv32" | "riscv64" => "riscv",
            "powerpc64le" => "powerpc64",
            "thumb" => "arm",
            other => other,
        }
    }

    pub(super) fn sign_of_breach(&self, origin: Origin, cause: &str) -> String {
        let is_telling = |word: &&str| {
            word.chars().all(char::is_alphabetic) && !OF_ADDRESSES.contains(word) && word.len() > 2
        };
        let is_tail_call = self
            .shown
            .at(Side::After, origin)
            .is_some_and(|it| it.1.traits.contains(Traits::CALL | Traits::RETURN));
        let words = cause.split([' ', ',']).filter(is_telling).take(2);
        let words = words.chain(is_tail_call.then_some("tail call"));
        Vec::from_iter([self.family()].into_iter().chain(words)).join(" ")
    }

    /// In a frame, what counts is the new instruction that gives the wrong value. A register is restored
    /// over a live value where the convention says so, whichever instruction does it.
    fn sign_in_frame(&self, last_new: Option<&Inst>) -> String {
        let (target, saved) = (self.family(), &self.snapshots[1].restored);
        let restores = |it: &Inst| {
            let is_saved = |reg| saved.iter().any(|&it| self.function.machine.overlap(it, reg));
            it.is(Traits::LOADS) && it.defined().any(is_saved)
        };
        match last_new {
            Some(last) if restores(last) => format!("{target} {RESTORE}"),
            Some(last) => format!("{target} {}", last.opcode.name),
            None => target.into(),
        }
    }

    /// An asm goto's edge is a cause on any target, as is a second return, and as is a fault of a pass that
    /// asks the target nothing. Elsewhere it counts whether the value is undefined.
    pub(super) fn sign_of(&self, difference: &Difference) -> String {
        let placed = |side: Side, origin| Some(self.shown.at(side, Origin(origin))?.1);
        let history = |side: Side| {
            difference.history[side as usize].iter().filter_map(move |&it| placed(side, it))
        };
        let gives_nothing = |it: &Inst| it.opcode.row == Row::ImplicitDef || it.has_undef_input();
        let is_new = |it: &&Inst| self.shown.of(Side::After, it).is_none();
        let code = || self.function.code(self.snapshots[0]).map(|it| it.1);
        let target = self.family();
        match passes::of_step(&self.step.passes).0 {
            Standing::Framing => self.sign_in_frame(history(Side::After).rfind(is_new)),
            Standing::Expanding => target.into(),
            _ if !matches!(difference.mismatch, Mismatch::Input { .. }) => target.into(),
            _ if history(Side::Before).any(|it| it.opcode.row == Row::AsmGoto) => "asm goto".into(),
            _ if history(Side::After).any(|it| it.spilled.is_some())
                && code().any(|it| it.opcode.row == Row::SetJump) =>
            {
                "second return".into()
            }
            _ if &*self.step.passes[0].name == "phi-node-elimination" => "any target".into(),
            _ if history(Side::After).next().is_none_or(gives_nothing) => {
                match self.step.coalesces() {
                    true => "undefined".into(),
                    false => format!("{target} undefined"),
                }
            }
            _ => target.into(),
        }
    }
}
