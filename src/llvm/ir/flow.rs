//! A case's blocks and edges as IR.
//!
//! Invariant: each edge that is written gives every phi of its target one input.

use super::Translation;
use super::extras::{Dice, Extra};
use super::targets::Type;
use super::values::IrValue;
use regproof_verify::{BlockId, Edge, Function, Opcode, Operand, VReg};
use std::collections::BTreeSet;

impl Translation<'_> {
    pub(super) fn block(&mut self, id: BlockId) -> String {
        let (block, label) = (&self.function[id], format!("b{}", id.index()));
        let live = self.phis[id.index()].keys();
        self.current = live.map(|&vreg| (vreg, self.named(vreg, &format!("{label}.")))).collect();
        let Some((last, body)) = block.insts.split_last() else { return String::new() };
        let spin = body.iter().filter_map(Extra::of).find(|it| it.0 == Extra::Spin);
        let label = match spin.filter(|_| self.variant.is_some()) {
            Some((_, mut dice)) => self.spin(id, &mut dice),
            None => label,
        };
        body.iter().for_each(|inst| self.inst(inst));
        let landings: Vec<String> =
            (0..block.edges.len()).map(|edge| format!("{label}.e{edge}")).collect();
        let is_cpu = !self.description.is_kernel;
        let throws = is_cpu && block.edges.last().is_some_and(|edge| edge.unwind);
        if is_cpu && !throws && block.edges.iter().any(|edge| edge.no_code) {
            let results = self.assembly(last, Some(&landings));
            for (edge, landing) in block.edges.iter().zip(&landings) {
                self.line(format!("{landing}:"));
                let before = self.current.clone();
                self.take_results(last, &results);
                self.leave(edge, landing);
                self.current = before;
            }
            return std::mem::take(&mut self.code);
        }
        let (mut edges, mut from) = (&block.edges[..], label.clone());
        if let Some((unwind, rest)) = edges.split_last().filter(|_| throws) {
            (edges, from) = (rest, format!("{label}.returned"));
            self.line(format!(
                "  invoke void @callee() to label %{from} unwind label %{label}.pad\n{label}.pad:"
            ));
            self.line(format!("  %{label}.thrown = landingpad {{ ptr, i32 }} cleanup"));
            self.leave(unwind, &format!("{label}.pad"));
            self.line(format!("{from}:"));
        }
        self.inst(last);
        match edges {
            [] if last.opcode == Opcode::Trap => self.line("  unreachable".into()),
            [] => self.exit(),
            [only] => self.leave(only, &from),
            _ => self.choose(edges, &from, &landings),
        }
        std::mem::take(&mut self.code)
    }

    /// An edge from the start of a block to itself, on which each phi keeps its value, takes another's, or
    /// becomes undefined. Gives the label of the rest of the block.
    fn spin(&mut self, id: BlockId, dice: &mut Dice) -> String {
        let label = format!("b{}", id.index());
        for (vreg, own) in &self.current {
            let alike: Vec<&str> =
                self.current.values().filter(|it| it.of == own.of).map(|it| &*it.name).collect();
            let other = dice.pick(&alike);
            let input = format!("[ {}, %{label} ]", dice.pick(&["undef", &own.name, other]));
            self.phis[id.index()].entry(*vreg).or_default().push(input);
        }
        let choice = self.choice();
        self.line(format!(
            "  switch {choice}, label %{label}.on [ {} 1, label %{label} ]",
            choice.of
        ));
        self.line(format!("{label}.on:"));
        label + ".on"
    }

    /// A value that LLVM cannot know.
    fn choice(&mut self) -> IrValue {
        let bank = match self.description.is_kernel {
            true if self.has(Extra::Divergent) => "v",
            true => "s",
            false => "r",
        };
        let of = Type::Integer(self.variant.map_or(32, |it| it.word.min(32)));
        self.emit(of, format!("call {of} asm sideeffect \"\", \"={bank}\"()"))
    }

    /// Edges stay critical unless two share a target.
    fn choose(&mut self, edges: &[Edge], from: &str, landings: &[String]) {
        let choice = self.comparison(edges.len()).unwrap_or_else(|| self.choice());
        let is_shared = |edge: &Edge| edges.iter().filter(|other| other.to == edge.to).count() > 1;
        let mut targets = Vec::new();
        for (edge, landing) in edges.iter().zip(landings) {
            targets.push(if is_shared(edge) { landing.clone() } else { self.enter(edge, from) });
        }
        let cases: String = targets
            .iter()
            .enumerate()
            .skip(1)
            .map(|(case, to)| format!(" {} {case}, label %{to}", choice.of))
            .collect();
        self.line(match choice.of {
            Type::Integer(1) => {
                format!("  br {choice}, label %{}, label %{}", targets[1], targets[0])
            }
            _ => format!("  switch {choice}, label %{} [{cases} ]", targets[0]),
        });
        for (edge, landing) in edges.iter().zip(landings).filter(|(edge, _)| is_shared(edge)) {
            self.line(format!("{landing}:"));
            self.leave(edge, landing);
        }
    }

    fn leave(&mut self, edge: &Edge, from: &str) {
        let to = self.enter(edge, from);
        self.line(match self.variant.is_some() && self.has(Extra::AsmGoto) {
            true => format!(
                "  callbr void asm sideeffect \"\", \"!i\"() to label %{from}.falls [label %{to}]\n{from}.falls:\n  unreachable"
            ),
            false => format!("  br label %{to}"),
        });
    }

    /// Gives the phis at the end of `edge` their values, and returns its label.
    pub(super) fn enter(&mut self, edge: &Edge, from: &str) -> String {
        let vregs: Vec<VReg> = self.phis[edge.to.index()].keys().copied().collect();
        for vreg in vregs {
            let position = self.function[edge.to].params.iter().position(|&param| param == vreg);
            let operand = position.map_or(vreg.into(), |position| edge.args[position].clone());
            let value = self.read_as(&operand, self.type_of(vreg));
            self.phis[edge.to.index()]
                .entry(vreg)
                .or_default()
                .push(format!("[ {}, %{from} ]", value.name));
        }
        format!("b{}", edge.to.index())
    }
}

/// For each block, the vregs that are live at its start, its parameters among them.
pub(super) fn live_in(function: &Function) -> Vec<BTreeSet<VReg>> {
    let mut live_in = vec![BTreeSet::new(); function.blocks.len()];
    let vregs = |operands: &'_ [Operand]| -> Vec<_> {
        operands.iter().filter_map(Operand::as_virtual).map(|it| (it.vreg, it.bits)).collect()
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, block) in function.blocks.iter().enumerate().rev() {
            let mut live = BTreeSet::new();
            for edge in &block.edges {
                let passed_on = live_in[edge.to.index()]
                    .iter()
                    .filter(|it| !function[edge.to].params.contains(it));
                live.extend(passed_on.copied().chain(vregs(&edge.args).into_iter().map(|it| it.0)));
            }
            for (position, inst) in block.insts.iter().enumerate().rev() {
                let may_be_skipped =
                    position + 1 == block.insts.len() && block.edges.iter().any(|edge| edge.unwind);
                for (vreg, _) in
                    vregs(&inst.results).into_iter().filter(|it| it.1.is_none() && !may_be_skipped)
                {
                    live.remove(&vreg);
                }
                live.extend(vregs(&inst.inputs).into_iter().map(|it| it.0));
            }
            changed |= live != live_in[index];
            live_in[index] = live;
        }
    }
    live_in
}
