//! The end of the entry block: a way out before the body, and what is live where a shrink-wrapped
//! prologue may come to be.

use super::Translation;
use super::extras::{Dice, Extra};
use super::targets::Type;
use super::variants::Variant;

const MOST_PINNED: usize = 6;

impl Translation<'_> {
    /// The terminator of the entry block, and the way out if there is one. That leaves a value in a
    /// fixed register, and the flags, live into the body.
    pub(super) fn enter_body(&mut self) -> String {
        let first = |extra: Extra| extra.in_function(self.function).next();
        let (pinned, resumes) = (first(Extra::Pinned), first(Extra::BuiltinSetJump).is_some());
        let Some((variant, dice)) = &mut self.variant.zip(first(Extra::EarlyExit)) else {
            return "  br label %b0\n".into();
        };
        let (word, register) = (Type::Integer(variant.word), dice.member(variant.general, ' '));
        self.in_entry(format!("%early = call {word} asm sideeffect \"\", \"={{{register}}}\"()"));
        let reads = pinned.map(|mut dice| self.pin(variant, &mut dice)).unwrap_or_default();
        if resumes && variant.has_builtin_setjmp() {
            self.outline.declarations += "declare i32 @llvm.eh.sjlj.setjmp(ptr)\n";
            self.in_entry("%again = call i32 @llvm.eh.sjlj.setjmp(ptr @sink)".into());
            // Every path counts, so either return must be able to go either way.
            self.in_entry("%awaited = load volatile i32, ptr @sink".into());
            self.in_entry("%leaves = icmp eq i32 %again, %awaited".into());
            self.line(format!("  store volatile {word} %early, ptr @sink"));
        } else {
            self.in_entry(format!("%leaves = icmp eq {word} %early, 5"));
            self.outline.values.extend(std::iter::repeat_n(format!("{word} %early"), 3));
        }
        self.exit();
        let exit = std::mem::take(&mut self.code);
        if dice.chance(30) {
            self.first_line = format!(
                "  %less = icmp slt {word} %early, 5\n  %chosen = select i1 %less, {word} %early, {word} 9\n  store volatile {word} %chosen, ptr @sink\n"
            );
        }
        self.first_line += &reads;
        format!("  br i1 %leaves, label %leave, label %b0\nleave:\n{exit}")
    }

    /// Puts values in some neighbouring registers, and gives the line that reads them there. The first
    /// registers are the likeliest, since a prologue takes its scratch registers from those.
    fn pin(&mut self, variant: &Variant, dice: &mut Dice) -> String {
        let all: Vec<&str> = variant.general.split(' ').collect();
        let start = dice.below(all.len()) * usize::from(dice.chance(50));
        let count = 1 + dice.below(MOST_PINNED.min(all.len() / 2));
        let (word, mut inputs) = (Type::Integer(variant.word), Vec::new());
        for register in all.iter().skip(start).take(count) {
            let name = format!("%pinned.{register}");
            self.in_entry(format!(
                "{name} = call {word} asm sideeffect \"\", \"={{{register}}}\"()"
            ));
            inputs.push((format!("{{{register}}}"), format!("{word} {name}")));
        }
        let (constraints, values): (Vec<String>, Vec<String>) = inputs.into_iter().unzip();
        let (constraints, values) = (constraints.join(","), values.join(", "));
        format!("  call void asm sideeffect \"\", \"{constraints}\"({values})\n")
    }
}
