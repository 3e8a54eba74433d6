//! Changes the MIR that LLVM has made of a case, just before the coalescer, in ways that no IR asks for.
//!
//! Invariant: a change reads only vregs that its own block has defined or read before, and copies within
//! one class. So LLVM's verifier accepts the result.

use super::extras::{Dice, Extra};
use regproof_verify::Function;
use std::collections::BTreeMap;

pub(in crate::llvm) struct Mutation(Vec<Dice>);

/// A line before which code may stand, and the vregs that have a value there.
type Site<'a> = (usize, Vec<&'a str>);

/// Each numbered vreg of an instruction, with what comes before it and after it.
fn vregs(line: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    line.match_indices('%').filter_map(move |(at, _)| {
        let end = at + 1 + line[at + 1..].bytes().take_while(u8::is_ascii_digit).count();
        (end > at + 1).then(|| (&line[..at], &line[at..end], &line[end..]))
    })
}

/// Code may stand before any copy, until its block has passed an edge that no terminator takes.
fn sites(body: &str) -> Vec<Site<'_>> {
    let (mut sites, mut known, mut has_forked) = (Vec::new(), Vec::new(), false);
    for (number, line) in body.lines().enumerate() {
        has_forked |= line.contains("INLINEASM_BR") || line.contains("EH_LABEL");
        if line.starts_with("  bb.") {
            (known, has_forked) = Default::default();
        } else if line.contains("= COPY ") && !known.is_empty() && !has_forked {
            sites.push((number, known.clone()));
        }
        let has_value = |it: &(&str, &str, &str)| !it.0.ends_with("undef ");
        known.extend(vregs(line).filter(has_value).map(|it| it.1));
    }
    sites
}

impl Mutation {
    pub(super) fn of(function: &Function) -> Option<Self> {
        Some(Self(Extra::Mutate.in_function(function).collect())).filter(|it| !it.0.is_empty())
    }

    /// `mir` is what llc prints of one function.
    pub(in crate::llvm) fn apply(self, mir: &str) -> String {
        let Some((head, body)) = mir.split_once("\nbody:") else { return mir.into() };
        // A change may read a vreg after what was its last use.
        let body = body
            .replace("killed %", "%")
            .replace("dead %", "%")
            .replace("dead early-clobber %", "early-clobber %");
        let class = |(_, vreg, rest): (&str, _, &'_ str)| {
            let name = rest.strip_prefix(':')?.split([' ', ',', '(', '\n']).next()?;
            Some((vreg, name.to_owned()))
        };
        let classes: BTreeMap<&str, String> = vregs(&body).filter_map(class).collect();
        let (sites, mut lines) = (sites(&body), Vec::from_iter(body.lines().map(str::to_owned)));
        for (number, mut dice) in self.0.into_iter().enumerate() {
            let Some((line, known)) = sites.get(dice.below(sites.len())) else { break };
            let one = dice.pick(known);
            let Some(class) = classes.get(one) else { continue };
            let alike = known.iter().copied().filter(|it| classes.get(it) == Some(class));
            let (other, own) = (dice.pick(&Vec::from_iter(alike)), format!("%m{number}"));
            let code = match dice.below(5) {
                0 => format!("{one} = IMPLICIT_DEF"),
                1 => format!("{one} = COPY {other}"),
                2 => format!("{own}:{class} = COPY {one}\n    {one} = COPY {own}"),
                _ => format!(
                    "{own}:{class} = COPY {one}\n    {one} = COPY {other}\n    {other} = COPY {own}"
                ),
            };
            lines[*line].insert_str(0, &format!("    {code}\n"));
        }
        format!("{head}\nbody:{}\n", lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIR: &str = "name: f
body: |
  bb.0:
    %0:gpr = COPY $x10
    %1:gpr = ADD killed %0, undef %7:gpr
    %2:fpr = FMV %1
    %3:gpr = COPY %1
    INLINEASM_BR %bb.1
    %4:gpr = COPY %3
  bb.1:
    %5:gpr = COPY %3
";

    #[test]
    fn a_change_stands_where_its_vregs_have_values_and_keeps_to_a_class() {
        let mut codes = std::collections::BTreeSet::new();
        for seed in 0..100 {
            let changed = Mutation(vec![Dice::new(seed)]).apply(MIR);
            let (head, rest) = changed.split_once("FMV %1\n").unwrap();
            let (code, tail) = rest.split_once("    %3:gpr = COPY %1\n").unwrap();
            assert!(
                MIR.replace("killed ", "").starts_with(head) && MIR.ends_with(tail),
                "{changed}"
            );
            let is_mixed = code.contains("%2") && (code.contains("%0") || code.contains("%1"));
            assert!(!code.is_empty() && !code.contains("%7") && !is_mixed, "{changed}");
            codes.insert(code.to_owned());
        }
        assert!(codes.len() > 10, "{codes:?}");
    }
}
