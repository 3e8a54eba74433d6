//! Writes a flat pair as two dumps, for people and for the commands that take a file.
//!
//! Each variable is a vreg, and an argument arrives in frame bytes of its own. An operand that is
//! not some bits of one variable goes through a temporary. In a pair with blends every vreg is a
//! vector, and only a blend runs under the mask. No verdict depends on this text.

use crate::limits::{MAX_CLAUSE_ENTRIES, MAX_WIDTH};
use crate::pair::{Kind, Meaning, Operation, Pair, Piece, Place, Point, Program, Side, Source};
use crate::{Constant, Known};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

impl Pair {
    /// The text of a file with both programs as [dumps](crate::Dumps) of the function `name`. Each
    /// line that `comment` has words for, by its program and origin, ends with them; the header has
    /// no origin. None if the pair has references, which dumps say in another way.
    pub fn to_text(
        &self,
        name: &str,
        comment: &dyn Fn(Side, Option<u32>) -> Option<String>,
    ) -> Option<String> {
        let (mut widths, mut dumps) = (BTreeSet::new(), String::new());
        let origins = [Side::Before, Side::After].map(|side| {
            events(self.program(side))
                .map(|it| self.program(side).origin(it))
                .collect::<FxHashSet<u32>>()
        });
        let named = &origins[0] & &origins[1];
        for (side, word) in [(Side::Before, "before"), (Side::After, "after")] {
            let (text, variables) = (String::new(), BTreeMap::new());
            let mut writer = Writer {
                pair: self,
                side,
                named: &named,
                widths: &mut widths,
                text,
                variables,
                temporaries: 0,
                remark: String::new(),
            };
            writer.body(comment)?;
            let (mut params, mut undefined) = (Vec::new(), String::new());
            for (index, (declaration, is_argument)) in writer.variables {
                match is_argument {
                    true => params
                        .push(format!("{declaration}([{}])", index * (MAX_WIDTH as usize / 8))),
                    false => {
                        undefined += &format!("  {declaration} = undef{}\n", self.whole_wave())
                    }
                }
            }
            let (name, remark) = (Constant::Symbol(name.into()), remark(comment(side, None)));
            let _ = write!(
                dumps,
                "\n{word} fn {name}({}){} {{{remark}\nentry:\n{undefined}{}}}\n",
                params.join(", "),
                self.lanes.map_or("", |_| " mask(exec)"),
                writer.text
            );
        }
        let classes: String = widths
            .iter()
            .flat_map(|it| [format!("  reg r{it} : {it}\n"), format!("  class w{it} = r{it}\n")])
            .collect();
        let mask = self.lanes.map(|count| {
            let vectors: String = widths.iter().map(|it| format!(" r{it}")).collect();
            format!("  reg exec : {count}\n  bank lanes vector ={vectors}\n")
        });
        Some(format!(
            "target pair {{\n  reg unused : 1\n{classes}{}}}\n{dumps}",
            mask.unwrap_or_default()
        ))
    }

    fn whole_wave(&self) -> &'static str {
        self.lanes.map_or("", |_| " lanes(all)")
    }
}

fn events(program: &Program) -> impl Iterator<Item = Point> {
    (0..program.len()).filter(|&point| matches!(program.kind(point), Kind::Event(_)))
}

fn remark(comment: Option<String>) -> String {
    comment.map_or(String::new(), |words| format!("  ; {}", words.replace(char::is_control, " ")))
}

struct Writer<'a> {
    pair: &'a Pair,
    side: Side,
    /// The origins of the events that both programs have.
    named: &'a FxHashSet<u32>,
    widths: &'a mut BTreeSet<u32>,
    text: String,
    /// By index: each with its class, and whether it is an argument.
    variables: BTreeMap<usize, (String, bool)>,
    temporaries: usize,
    /// The comment for the lines of the current instruction.
    remark: String,
}

impl Writer<'_> {
    fn line(&mut self, line: impl std::fmt::Display) {
        self.bare_line(format_args!("{line}{}", self.pair.whole_wave()));
    }

    fn bare_line(&mut self, line: impl std::fmt::Display) {
        let _ = writeln!(self.text, "  {line}{}", self.remark);
    }

    fn body(&mut self, comment: &dyn Fn(Side, Option<u32>) -> Option<String>) -> Option<()> {
        let program = self.pair.program(self.side);
        let (mut blocks, mut pending) = (BTreeMap::new(), vec![0]);
        while let Some(start) = pending.pop() {
            let end = (start..).find(|&point| program.kind(point).is_terminator())?;
            pending.extend(
                blocks
                    .insert(start, end)
                    .is_none()
                    .then(|| program.successors(end))
                    .into_iter()
                    .flatten(),
            );
        }
        self.pair.lanes.into_iter().for_each(|_| self.bare_line("exec = imm -1"));
        for (start, end) in blocks {
            self.text.extend((start > 0).then(|| format!("b{start}:\n")));
            let touched = self.regions(start..end);
            for point in start..=end {
                self.remark = remark(comment(self.side, Some(program.origin(point))));
                self.inst(point, touched.get(&point))?;
            }
        }
        Some(())
    }

    /// For each event of a block before, regions that it shares with just those that it depends on.
    fn regions(&self, block: std::ops::Range<Point>) -> FxHashMap<Point, String> {
        let program = self.pair.program(self.side);
        let is_asked = self.side == Side::Before && self.pair.independence.is_some();
        let events: Vec<Point> =
            block.filter(|&it| is_asked && matches!(program.kind(it), Kind::Event(_))).collect();
        let mut regions: Vec<Vec<String>> = vec![Vec::new(); events.len()];
        for (later, &second) in events.iter().enumerate() {
            for (earlier, &first) in events[..later].iter().enumerate() {
                if !self.pair.are_independent(first, second) {
                    [earlier, later]
                        .into_iter()
                        .for_each(|it| regions[it].push(format!("d{first}_{second}")));
                }
            }
        }
        let listed =
            events.into_iter().zip(regions).filter(|(_, own)| own.len() <= MAX_CLAUSE_ENTRIES);
        listed.map(|(point, own)| (point, format!(" touches({})", own.join(", ")))).collect()
    }

    fn temporary(&mut self, width: u32) -> String {
        self.widths.insert(width);
        self.temporaries += 1;
        format!("%t{}:w{width}", self.temporaries)
    }

    /// The operand for the bits that `piece` has, without its repeats.
    fn bits(&mut self, piece: Piece) -> String {
        let (pair, lo, len) = (self.pair, piece.lo, if piece.repeated { 1 } else { piece.len });
        let (whole, width) = match piece.source {
            Source::Variable(variable) => {
                let (index, width) = (variable.index(), pair.variable_width(variable));
                self.widths.insert(width);
                self.variables
                    .entry(index)
                    .or_insert_with(|| (format!("%v{index}:w{width}"), pair.is_argument(variable)));
                (format!("%v{index}"), width)
            }
            Source::Constant(index) => self
                .immediate(&pair.constants[index as usize], pair.constants[index as usize].width()),
            Source::Symbol(index) => {
                self.immediate(&Constant::Symbol(pair.symbols[index as usize].clone()), lo + len)
            }
            Source::Memory(_) => unreachable!("a finished pair has no uncut memory"),
        };
        if len == width { whole } else { format!("{whole}[{lo}:{}]", lo + len) }
    }

    fn immediate(&mut self, value: &dyn std::fmt::Display, width: u32) -> (String, u32) {
        let temporary = self.temporary(width);
        self.line(format_args!("{temporary} = imm {value}"));
        (temporary, width)
    }

    /// The one piece of `place`, if that is some bits of a variable.
    fn only_piece(&self, place: Place) -> Option<Piece> {
        let mut pieces = self.pair.pieces(place);
        pieces.next().filter(|it| {
            pieces.next().is_none() && !it.repeated && matches!(it.source, Source::Variable(_))
        })
    }

    fn input(&mut self, place: Place) -> String {
        let pieces: Vec<Piece> = self.pair.pieces(place).collect();
        if let [only @ Piece { repeated: false, .. }] = pieces[..] {
            return self.bits(only);
        }
        let (temporary, mut at) = (self.temporary(self.pair.width(place)), 0);
        for piece in pieces {
            let (bits, opcode) = (self.bits(piece), if piece.repeated { "sext" } else { "copy" });
            self.line(format_args!("{temporary}[{at}:{}] = {opcode} {bits}", at + piece.len));
            at += piece.len;
        }
        temporary
    }

    /// Writes `RESULTS = operation`.
    fn assign(&mut self, places: &[Place], operation: &str) {
        let direct =
            places.first().and_then(|&it| self.only_piece(it)).filter(|_| places.len() == 1);
        let results: Vec<String> = match direct {
            Some(piece) => vec![self.bits(piece)],
            None => places.iter().map(|&place| self.temporary(self.pair.width(place))).collect(),
        };
        self.line(format_args!(
            "{}{}{operation}",
            results.join(", "),
            if places.is_empty() { "" } else { " = " }
        ));
        for (&place, temporary) in places.iter().zip(&results).filter(|_| direct.is_none()) {
            let mut at = 0;
            for piece in self.pair.pieces(place) {
                if let Source::Variable(_) = piece.source {
                    let bits = self.bits(piece);
                    self.line(format_args!("{bits} = copy {temporary}[{at}:{}]", at + piece.len));
                }
                at += piece.len;
            }
        }
    }

    fn computation(&self, operation: Operation, inputs: &str) -> String {
        match self.pair.meaning(operation) {
            Meaning::Known(Known::Copy) => format!("or {inputs}, 0"),
            Meaning::Known(known) => format!("{} {inputs}", known.name()),
            Meaning::Pure { name, commutes, .. } => {
                let commutes =
                    commutes.filter(|(a, b)| a != b).map(|(a, b)| format!(" commutes({a}, {b})"));
                format!(
                    "pure {} {inputs}{}",
                    Constant::Symbol(name.clone()),
                    commutes.unwrap_or_default()
                )
            }
            Meaning::Effect(_) => format!("{} {inputs}", self.effect(operation, None)),
        }
    }

    /// A name that none of the format's own opcodes has. With an origin, it says which event it is.
    fn effect(&self, operation: Operation, origin: Option<u32>) -> Constant {
        let name = match self.pair.meaning(operation) {
            Meaning::Known(known) => known.name(),
            Meaning::Pure { name, .. } | Meaning::Effect(name) => name,
        };
        let number =
            origin.filter(|it| self.pair.independence.is_some() && self.named.contains(it));
        Constant::Symbol(
            format!("{name}!{}", number.map(|it| it.to_string()).unwrap_or_default()).into(),
        )
    }

    fn inst(&mut self, point: Point, touched: Option<&String>) -> Option<()> {
        let (pair, program) = (self.pair, self.pair.program(self.side));
        let inst = program.at(point);
        let operands: Vec<String> = inst.inputs.iter().map(|&place| self.input(place)).collect();
        let inputs = operands.join(", ");
        let labels =
            || program.successors(point).map(|to| format!("b{to}")).collect::<Vec<_>>().join(", ");
        match inst.kind {
            Kind::Copy | Kind::Apply(_) if inst.results.is_empty() => {}
            Kind::Copy => self.assign(inst.results, &format!("copy {inputs}")),
            Kind::Apply(operation) => {
                self.assign(inst.results, &self.computation(operation, &inputs))
            }
            Kind::Event(operation) => {
                let event = format!(
                    "{} {inputs}{}",
                    self.effect(operation, Some(program.origin(point))),
                    touched.map_or("", String::as_str)
                );
                self.assign(if pair.is_effect(operation) { inst.results } else { &[] }, &event);
                if !pair.is_effect(operation) && !inst.results.is_empty() {
                    self.assign(inst.results, &self.computation(operation, &inputs));
                }
            }
            Kind::Undefine => {
                for piece in inst
                    .results
                    .iter()
                    .flat_map(|&it| pair.pieces(it))
                    .filter(|it| matches!(it.source, Source::Variable(_)))
                {
                    let bits = self.bits(piece);
                    self.line(format_args!("{bits} = undef"));
                }
            }
            Kind::Blend => {
                let blended = self.temporary(pair.width(inst.results[0]));
                self.line(format_args!("{blended} = copy {}", operands[2]));
                self.line(format_args!("exec = copy {}", operands[0]));
                self.bare_line(format_args!("{blended} = copy {}", operands[1]));
                self.bare_line("exec = imm -1");
                self.assign(inst.results, &format!("copy {blended}"));
            }
            Kind::Assert => self.bare_line(format_args!("assert {inputs}")),
            Kind::Goto => self.bare_line(format_args!("jump -> {}", labels())),
            Kind::Branch(operation) if labels().is_empty() => {
                self.line(self.computation(operation, &inputs));
                self.line("trap");
            }
            Kind::Branch(operation) => {
                let branch = self.computation(operation, &inputs) + pair.whole_wave();
                self.bare_line(format_args!("{branch} -> {}", labels()))
            }
            Kind::Relocate | Kind::Reference | Kind::Root => return None,
        }
        Some(())
    }
}
