//! The extras as IR: what gives a function a frame, and a convention to keep.

use super::Translation;
use super::extras::{Dice, Extra};
use super::variants::{ATTRIBUTES, Variant};
use regproof_verify::Function;

/// The sizes round which an offset stops fitting an instruction, or a frame needs probes.
const SIZES: [usize; 16] =
    [1, 4, 8, 24, 100, 250, 500, 1020, 2030, 4090, 8200, 32760, 40000, 66000, 530000, 17000000];
const ALIGNMENTS: [usize; 10] = [1, 4, 4, 8, 8, 16, 16, 32, 128, 8192];
/// They put an argument in a register that a prologue may take for free.
const OWN_REGISTERS: &str = "nest inreg swiftself";

/// What the extras have made of the function as a whole.
#[derive(Default)]
pub(super) struct Outline {
    pub(super) convention: &'static str,
    pub(super) attributes: String,
    pub(super) parameters: Vec<String>,
    /// Empty for `void`.
    result: String,
    /// The code of the entry block, but for its terminator.
    pub(super) entry: String,
    pub(super) declarations: String,
    /// Values that the entry has, with their types.
    pub(super) values: Vec<String>,
}

impl Outline {
    pub(super) fn new(function: &Function, variant: &Variant) -> Self {
        let first = |extra: Extra| extra.in_function(function).next();
        // Only such a convention lets a tail call have more arguments on the stack than its caller.
        let guarantees = first(Extra::TailCall).is_some_and(|mut it| it.chance(40))
            && variant.conventions.contains(" tailcc");
        let convention = match first(Extra::Convention) {
            Some(mut dice) => dice.member(variant.conventions, ' '),
            None if guarantees => "tailcc",
            None => "",
        };
        let mut this = Self { convention, ..Self::default() };
        for mut dice in Extra::Attribute.in_function(function) {
            let list = dice.pick(&[ATTRIBUTES, variant.attributes]);
            this.attributes.extend([" ", dice.member(list, ' ')]);
        }
        if let Some(dice) = &mut first(Extra::Signature) {
            for index in 0..dice.pick(&[1, 2, 3, 7, 9, 12, 20]) {
                this.values.push(format!("{} %extra{index}", scalar(variant, convention, dice)));
            }
            this.parameters = this.values.clone();
            if dice.chance(35) {
                let attribute = dice.member(OWN_REGISTERS, ' ');
                this.parameters.push(format!("ptr {attribute} %special"));
                this.entry += "  store volatile ptr %special, ptr @sink\n";
            }
            if dice.chance(25) {
                this.parameters.push(format!("{} %copied", by_value(dice)));
                this.entry += "  call void @look(ptr %copied)\n";
            }
            if convention.is_empty() && dice.chance(25) {
                this.parameters.push("...".into());
                this.entry += "  call void @llvm.va_start(ptr @sink)\n";
                this.declarations += "declare void @llvm.va_start(ptr)\n";
            }
            this.result =
                if dice.chance(70) { scalar(variant, convention, dice) } else { String::new() };
        }
        this
    }

    pub(super) fn result(&self) -> &str {
        if self.result.is_empty() { "void" } else { &self.result }
    }
}

fn scalar(variant: &Variant, convention: &str, dice: &mut Dice) -> String {
    match dice.below(8) {
        0 => "double".into(),
        1 => "i32".into(),
        // Instruction selection corrupts its heap if this convention has to split a pair.
        2 if convention != "intel_ocl_bicc" => format!("i{}", 2 * variant.word),
        _ => format!("i{}", variant.word),
    }
}

/// Near one of `sizes`, and small enough for several to fit the address space.
fn size(variant: &Variant, sizes: &[usize], dice: &mut Dice) -> usize {
    dice.pick(sizes).min(1 << (variant.word.min(32) - 5)) + dice.pick(&[0, 0, 4, 8, 12])
}

/// The type of an argument that the caller copies to the stack.
fn by_value(dice: &mut Dice) -> String {
    format!("ptr byval([{} x i8]) align {}", dice.pick(&[4, 12, 24, 72, 5000]), dice.pick(&[4, 8]))
}

impl Translation<'_> {
    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("%t{}", self.names)
    }

    pub(super) fn in_entry(&mut self, line: String) {
        self.outline.entry.extend(["  ", &line, "\n"]);
    }

    /// Some value of this type: one that is live if there is any, or else a new one.
    fn any(&mut self, of: &str, dice: &mut Dice) -> String {
        let current = self.current.values().map(ToString::to_string);
        let fitting = self.outline.values.iter().cloned().chain(current);
        let fitting: Vec<String> = fitting
            .filter(|it| it.strip_prefix(of).is_some_and(|it| it.starts_with(" %")))
            .collect();
        if !fitting.is_empty() && dice.chance(85) {
            return fitting[dice.below(fitting.len())].clone();
        }
        let name = self.fresh();
        self.line(format!("  {name} = load volatile {of}, ptr @sink"));
        format!("{of} {name}")
    }

    /// Declares a function, and gives the text of a call of it.
    fn call(
        &mut self,
        variant: &Variant,
        (convention, result): (&str, &str),
        dice: &mut Dice,
    ) -> String {
        let (mut types, mut arguments) = (Vec::new(), Vec::new());
        for _ in 0..dice.pick(&[0, 1, 2, 4, 6, 8, 9, 11, 14, 24]) {
            types.push(scalar(variant, convention, dice));
            arguments.push(self.any(&types[types.len() - 1], dice));
        }
        if dice.chance(15) {
            types.push(by_value(dice));
            arguments.push(format!("{} @sink", types[types.len() - 1]));
        }
        let mut callee = self.fresh().replace("%t", "@callee");
        self.outline.declarations +=
            &format!("declare {convention} {result} {callee}({})\n", types.join(", "));
        if dice.chance(25) {
            callee = self.fresh();
            self.line(format!("  {callee} = load volatile {}, ptr @sink", self.code_pointer()));
        }
        format!("call {convention} {result} {callee}({})", arguments.join(", "))
    }

    pub(super) fn exit(&mut self) {
        let Some(variant) = self.variant else { return self.line("  ret void".into()) };
        let (convention, result) = (self.outline.convention, self.outline.result().to_owned());
        let tail = Extra::TailCall.in_function(self.function).next();
        let is_tail = tail.is_some();
        let mut dice = tail.or_else(|| Extra::Signature.in_function(self.function).next());
        // Each exit has its own arguments.
        dice.iter_mut().for_each(|dice| (0..self.exits).for_each(|_| _ = dice.below(2)));
        self.exits += 1;
        match (&mut dice, &*result) {
            (Some(dice), _) if is_tail => {
                let (call, name) = (self.call(variant, (convention, &result), dice), self.fresh());
                self.line(match &*result {
                    "void" => format!("  tail {call}\n  ret void"),
                    _ => format!("  {name} = tail {call}\n  ret {result} {name}"),
                });
            }
            (Some(dice), of) if of != "void" => {
                let value = self.any(of, dice);
                self.line(format!("  ret {value}"));
            }
            _ => self.line("  ret void".into()),
        }
    }

    pub(super) fn extra(&mut self, extra: Extra, dice: &mut Dice) {
        let Some(variant) = self.variant else { return };
        let (word, name) = (format!("i{}", variant.word), self.fresh());
        match extra {
            Extra::Object => self.object(variant, name, dice),
            Extra::Alloca => {
                let (size, alignment) = (self.any(&word, dice), dice.pick(&ALIGNMENTS));
                let restores = dice.chance(40);
                if restores {
                    self.line(format!("  {name}.saved = call ptr @llvm.stacksave()"));
                }
                self.line(format!("  {name}.size = and {size}, 65535"));
                self.line(format!("  {name} = alloca i8, {word} {name}.size, align {alignment}\n  call void @look(ptr {name})"));
                if restores {
                    self.line(format!("  call void @llvm.stackrestore(ptr {name}.saved)"));
                }
            }
            Extra::Call => {
                let convention = if dice.chance(50) { dice.member(variant.conventions, ' ') } else { "" };
                let call = self.call(variant, (convention, &word), dice);
                self.line(format!("  {name} = {call}\n  store volatile {word} {name}, ptr @sink"));
            }
            Extra::Clobber => self.clobber(variant, dice.pick(&[20, 60, 90, 100, 100]), dice),
            Extra::Carry => self.carry(variant, name, dice),
            Extra::Compute => self.compute(variant, name, dice),
            Extra::Inspect if variant.has_frame_address() => {
                let what = dice.pick(&["frameaddress.p0", "returnaddress"]);
                let declaration = format!("declare ptr @llvm.{what}(i32)\n");
                if !self.outline.declarations.contains(&declaration) {
                    self.outline.declarations += &declaration;
                }
                self.line(format!("  {name} = call ptr @llvm.{what}(i32 0)\n  store volatile ptr {name}, ptr @sink"));
            }
            Extra::SetJump => self.line(format!("  {name} = call i32 @setjmp(ptr @sink) returns_twice\n  store volatile i32 {name}, ptr @sink")),
            _ => {}
        }
    }

    fn clobber(&mut self, variant: &Variant, percent: u32, dice: &mut Dice) {
        let all = variant.general.split(' ').chain(variant.others.split(' '));
        let clobbers: Vec<String> =
            all.filter(|_| dice.chance(percent)).map(|it| format!("~{{{it}}}")).collect();
        self.line(format!("  call void asm sideeffect \"\", \"{}\"()", clobbers.join(",")));
    }

    /// It may have to be reloaded, from a slot that no offset reaches, while scratch registers are taken.
    fn carry(&mut self, variant: &Variant, name: String, dice: &mut Dice) {
        let (of, word) = (dice.member(variant.wide, ','), variant.word);
        self.in_entry(format!("{name} = load volatile {of}, ptr @sink, align 16"));
        if dice.chance(30) {
            let size = size(variant, &SIZES[SIZES.len() - 5..], dice);
            self.in_entry(format!("{name}.far = alloca [{size} x i8]"));
            self.line(format!("  call void asm sideeffect \"\", \"r\"(ptr {name}.far)"));
        }
        if dice.chance(50) {
            self.clobber(variant, 100, dice);
        }
        let taken = variant.general.split(' ').nth(dice.below(2)).unwrap_or_default();
        self.line(format!("  {name}.other = call i{word} asm sideeffect \"\", \"={{{taken}}}\"()"));
        // Through a pair of registers, where the target has a constraint for one.
        let (constraint, pair) = match (of, variant.triple) {
            ("i128", "s390x-unknown-linux-gnu") => (",r", format!(", {of} {name}")),
            _ => {
                self.line(format!("  store volatile {of} {name}, ptr @sink, align 16"));
                Default::default()
            }
        };
        self.line(format!(
            "  call void asm sideeffect \"\", \"{{{taken}}}{constraint}\"(i{word} {name}.other{pair})"
        ));
    }

    fn object(&mut self, variant: &Variant, name: String, dice: &mut Dice) {
        let (size, alignment) = (size(variant, &SIZES, dice), dice.pick(&ALIGNMENTS));
        let of = if dice.chance(25) {
            dice.member(variant.wide, ',').to_owned()
        } else {
            scalar(variant, "", dice)
        };
        let is_scalable = of.contains("vscale");
        let (object, alignment) = match is_scalable {
            true => (of.clone(), 16),
            false => {
                (format!("[{} x i8]", size + if of.starts_with('<') { 256 } else { 16 }), alignment)
            }
        };
        self.in_entry(format!("{name} = alloca {object}, align {alignment}"));
        let offset =
            if is_scalable { 0 } else { dice.pick(&[0, size, size & !15, (size / 2) & !7]) };
        let aligned = alignment.min(1 << offset.trailing_zeros().min(4));
        self.line(format!("  {name}.at = getelementptr i8, ptr {name}, i32 {offset}"));
        for round in 0..1 + dice.below(3) {
            let line = match dice.below(3) {
                0 => format!("  call void @look(ptr {name}.at)"),
                1 => format!(
                    "  store volatile {}, ptr {name}.at, align {aligned}",
                    self.any(&of, dice)
                ),
                _ => format!(
                    "  {name}.{round} = load volatile {of}, ptr {name}.at, align {aligned}\n  store volatile {of} {name}.{round}, ptr @sink, align 16"
                ),
            };
            self.line(line);
        }
    }
}
