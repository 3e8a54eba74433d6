//! Draws instructions from their signatures, and runs them between code that sets and reads registers.

use super::machines::{Emulated, Root};
use crate::llvm::frame::tables::Numbers;
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand_chacha::ChaCha8Rng;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

/// Where the data of the first case is. Each has a slot for each root, a slot for the mark of a
/// branch that is not taken, and then its window of memory.
pub(super) const DATA: usize = 0x2000_0000;
pub(super) const SLOT: usize = 32;
pub(super) const WINDOW: usize = 2048;
pub(super) const CASE: usize = 2 * WINDOW;

/// An instruction as MIR, and the registers that hold an address or a small number for it.
pub(super) struct Drawn {
    pub(super) text: String,
    pub(super) pointers: Vec<String>,
    pub(super) small: Vec<String>,
    pub(super) inputs: Vec<String>,
}

fn number(word: &str, round: usize, random: &mut ChaCha8Rng) -> Option<i64> {
    let Numbers { mut ranges, step } = Numbers::parse(word)?;
    // A last alternative that only gives a width has numbers that are no encoding.
    if word.rsplit_once('|').is_some_and(|it| it.1.starts_with(['u', 's'])) {
        ranges.pop();
    }
    let drawn = match round {
        0 => *ranges.first()?.start(),
        1 => *ranges.last()?.end(),
        _ => {
            let range = ranges.choose(random)?.clone();
            random.random_range(range)
        }
    };
    Some(drawn - drawn % step)
}

impl Emulated {
    /// None if the machine lacks the instruction. The first two rounds have the extreme immediates.
    pub(super) fn draw(
        &self,
        name: &str,
        signature: &str,
        round: usize,
        random: &mut ChaCha8Rng,
    ) -> Option<Drawn> {
        self.lacks.is_none_or(|lacks| !lacks(name)).then_some(())?;
        let words: Vec<&str> =
            signature.split_whitespace().map(|it| it.trim_matches(['[', ']'])).collect();
        let kind = |word: &str| word.trim_matches(['*', '+', '=']).to_owned();
        let mut operands: Vec<Option<String>> = vec![None; words.len()];
        for (name, members) in &self.kinds {
            let places: Vec<usize> =
                (0..words.len()).filter(|&at| kind(words[at]) == *name).collect();
            let mut chosen = vec![0; places.len()];
            let count = (0..members.len()).choose_multiple_fill(random, &mut chosen);
            chosen.truncate(count);
            chosen.sort_unstable();
            places
                .into_iter()
                .zip(chosen)
                .for_each(|(at, it)| operands[at] = Some(format!("${}", members[it])));
        }
        for (at, word) in words
            .iter()
            .enumerate()
            .filter(|it| !self.kinds.iter().any(|known| known.0 == kind(it.1)))
        {
            operands[at] = match (*word, kind(word).strip_prefix('@')) {
                (_, Some(other)) => operands[other.parse::<usize>().ok()?].clone(),
                ("_", _) => Some("$noreg".into()),
                ("bb", _) => Some("%bb.2".into()),
                _ => number(word, round, random).map(|it| it.to_string()),
            };
        }
        let operands: Vec<String> = operands.into_iter().collect::<Option<_>>()?;
        let marked = |test: &dyn Fn(&str) -> bool| {
            let registers = words.iter().zip(&operands).filter(|it| test(it.0));
            registers.filter_map(|it| Some(it.1.strip_prefix('$')?.to_owned())).collect()
        };
        let leading = words.iter().take_while(|it| it.ends_with('=')).count();
        let rest = words.iter().zip(&operands).skip(leading);
        let rest = rest
            .map(|(word, it)| if word.ends_with('=') { format!("def {it}") } else { it.clone() });
        let implicit = self
            .implicit
            .split_whitespace()
            .map(|it| format!("implicit ${it}, implicit-def ${it}"));
        let results =
            if leading > 0 { operands[..leading].join(", ") + " = " } else { String::new() };
        Some(Drawn {
            text: format!(
                "{results}{name} {}",
                rest.chain(implicit).collect::<Vec<_>>().join(", ")
            ),
            pointers: marked(&|it| it.starts_with('*')),
            small: marked(&|it| it.starts_with('+')),
            inputs: marked(&|it| !it.ends_with('=') && it != "_"),
        })
    }

    fn assembly(&self, at: usize, text: &str) -> String {
        let text = [self.point, "\n", text, "\n"].concat().replace("{at}", &at.to_string());
        text.replace("{hi}", &(at >> 16).to_string()).replace("{lo}", &(at & 0xffff).to_string())
    }

    /// A function for each case. One with a branch has a block that only runs if that is not taken.
    pub(super) fn module(&self, cases: &[Vec<Drawn>]) -> String {
        let mut text = String::new();
        let named: String =
            self.roots.iter().map(|it| format!(", implicit ${}", it.name)).collect();
        let asm =
            |code: &str| format!("    INLINEASM &\"{}\", 1{named}\n", code.replace('\n', "\\0A"));
        for (index, case) in cases.iter().enumerate() {
            let start = DATA + index * CASE;
            let each = |pick: fn(&Root) -> &str| -> String {
                self.roots
                    .iter()
                    .enumerate()
                    .map(|(at, it)| self.assembly(start + at * SLOT, pick(it)))
                    .collect()
            };
            write!(text, "---\nname: case{index}\nbody: |\n  bb.0:\n{}", asm(&each(|it| &it.load)))
                .unwrap();
            case.iter().for_each(|it| writeln!(text, "    {}", it.text).unwrap());
            let mark = self.assembly(start + self.roots.len() * SLOT, &self.roots[0].store);
            let end = each(|it| &it.store) + &format!("{} case{}", self.jump, index + 1);
            write!(text, "  bb.1:\n{}  bb.2:\n{}...\n", asm(&mark), asm(&end)).unwrap();
        }
        text
    }

    /// The data after all cases have run on it.
    pub(super) fn run(&self, module: &str, data: &[u8], folder: &Path) -> Vec<u8> {
        let run = |command: String| {
            let words: Vec<&str> = command.split_whitespace().collect();
            let output = Command::new(words[0])
                .args(&words[1..])
                .current_dir(folder)
                .output()
                .expect(words[0]);
            assert!(
                output.status.success(),
                "{command}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            output.stdout
        };
        let finish = self
            .finish
            .replace("{at}", &DATA.to_string())
            .replace("{size}", &data.len().to_string());
        let last = format!("case{}", data.len() / CASE);
        let ending = format!(
            ".data; .incbin \\22data\\22; .text; .balign 4; .globl {last}; .type {last}, %function; {last}: {finish}"
        );
        for (name, contents) in [("cases.mir", module.as_bytes()), ("data", data)] {
            std::fs::write(folder.join(name), contents).unwrap();
        }
        std::fs::write(
            folder.join("end.ll"),
            format!("module asm \"{}\"", ending.replace("; ", "\\0A")),
        )
        .unwrap();
        run(format!(
            "llc-22 {} -O0 -start-before=postrapseudos -filetype=obj cases.mir",
            self.flags
        ));
        run(format!("llc-22 {} -filetype=obj end.ll", self.flags));
        run(format!("ld.lld-22 -e case0 --section-start=.data={DATA:#x} cases.o end.o -o cases"));
        run(format!("{} ./cases", self.qemu))
    }
}
