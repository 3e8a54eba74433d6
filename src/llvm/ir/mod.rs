//! Turns a case into LLVM IR that asks as much of a register allocator.
//!
//! The IR has the case's graph, live ranges and constraints, but need not compute what it does.
//! Each vreg gets a phi wherever it is live into a block, which LLVM simplifies.

mod entry;
mod extras;
mod frame;
mod inst;
mod mir;
mod targets;
mod values;
mod variants;

pub(super) use extras::widen;

use crate::{Case, Feature, Features, Refusal};
use extras::Extra;
use frame::Outline;
use regproof_verify::{BlockId, Edge, Function, Opcode, Operand, Target, VReg};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use targets::{DESCRIPTIONS, Description, Type};
use values::IrValue;
use variants::{VARIANTS, Variant};

/// The built-in targets that can be translated.
pub(crate) fn target_names() -> impl Iterator<Item = &'static str> + Clone {
    DESCRIPTIONS.iter().map(|description| description.name)
}

pub(super) fn features() -> Features {
    use Feature::*;
    let flow = [
        Branches,
        Loops,
        IrreducibleLoops,
        EntryLoop,
        CriticalEdges,
        Switches,
        BlockParams,
        ConstantArgs,
        NoCodeEdges,
        BranchInputs,
        BranchResults,
        Unwinds,
    ];
    let values = [
        NonSsa,
        Params,
        Calls,
        HighPressure,
        DeadResults,
        Undefined,
        Rematerialisable,
        KnownOpcodes,
        Copies,
        PartialOperands,
    ];
    let registers = [
        SeveralClasses,
        OverlappingClasses,
        CopyRules,
        Fixed,
        ClassPrefix,
        Tied,
        Early,
        Clobbers,
        RepeatedOperands,
        PressureLimits,
    ];
    flow.into_iter().chain(values).chain(registers).collect()
}

/// A case as llc's input.
pub(super) struct Module {
    /// `ll` or `mir`.
    pub(super) extension: &'static str,
    /// What llc needs beside the level of optimisation.
    pub(super) flags: String,
    pub(super) text: String,
}

struct Translation<'a> {
    /// Set if the case has extras.
    variant: Option<&'static Variant>,
    outline: Outline,
    /// What the first block starts with.
    first_line: String,
    /// How many returns have been written.
    exits: usize,
    description: &'a Description,
    target: &'a Target,
    function: &'a Function,
    /// The code of the block in hand.
    code: String,
    /// How many names have been made.
    names: usize,
    current: BTreeMap<VReg, IrValue>,
    /// For each block, the vregs that get a phi, and what comes in for each.
    phis: Vec<BTreeMap<VReg, Vec<String>>>,
}

/// MIR starts at the coalescer, so without `optimises` a case that asks to be MIR is IR all the same.
pub(super) fn module(Case { target, function }: &Case, optimises: bool) -> Result<Module, Refusal> {
    if let Some(module) = mir::module(function).filter(|_| optimises) {
        return Ok(module);
    }
    let description = DESCRIPTIONS.iter().find(|it| it.name == target.name()).ok_or_else(|| {
        Refusal::unsupported(format!(
            "the targets for LLVM are {}",
            target_names().collect::<Vec<_>>().join(", ")
        ))
    })?;
    let phis = live_in(function)
        .into_iter()
        .map(|live| live.into_iter().map(|vreg| (vreg, Vec::new())).collect())
        .collect();
    let has_extras =
        function.blocks.iter().flat_map(|it| &it.insts).any(|it| Extra::of(it).is_some());
    let variant = match Extra::Variant.in_function(function).next() {
        _ if !has_extras || description.is_kernel => None,
        Some(mut dice) => VARIANTS.get(dice.below(VARIANTS.len())),
        None => VARIANTS.iter().find(|it| it.family == description.name),
    };
    let outline = variant.map(|it| Outline::new(function, it)).unwrap_or_default();
    let (code, current, first_line) = Default::default();
    let mut this = Translation {
        variant,
        outline,
        first_line,
        exits: 0,
        description,
        target,
        function,
        code,
        names: 0,
        current,
        phis,
    };
    let arriving = function.params.iter().map(|param| (param.vreg, this.named(param.vreg, "arg")));
    this.current = arriving.collect();
    let mut params: Vec<String> = this.current.values().map(IrValue::to_string).collect();
    this.enter(&Edge::new(Function::ENTRY, Vec::new()), "start");
    let entering = std::mem::take(&mut this.code);
    let way_in = this.enter_body();
    this.code = entering + &this.first_line;
    params.append(&mut this.outline.parameters);
    let bodies: Vec<String> = function.block_ids().map(|block| this.block(block)).collect();

    let (convention, personality) = if description.is_kernel {
        ("amdgpu_kernel", "")
    } else {
        (this.outline.convention, " personality ptr @personality")
    };
    let mut text = format!(
        "target triple = \"{}\"\n\n@table = external dso_local constant [4096 x i8]\n",
        variant.map_or(description.triple, |it| it.triple)
    );
    text += "declare void @callee()\ndeclare i32 @personality(...)\n";
    if variant.is_some() {
        text +=
            "@sink = external dso_local global [4096 x i8], align 256\ndeclare void @look(ptr)\n";
        text += "declare i32 @setjmp(ptr) returns_twice\ndeclare ptr @llvm.stacksave()\n";
        text += "declare void @llvm.stackrestore(ptr)\n";
    }
    let Outline { declarations, entry, attributes, .. } = &this.outline;
    let (result, params) = (this.outline.result(), params.join(", "));
    let _ = write!(
        text,
        "{declarations}\ndefine {convention} {result} @f({params}) #0{personality} {{\nstart:\n{entry}{way_in}"
    );
    for (block, body) in function.block_ids().zip(bodies) {
        let _ = writeln!(text, "b{}:", block.index());
        for (&vreg, incoming) in &this.phis[block.index()] {
            let IrValue { name, of } = this.named(vreg, &format!("b{}.", block.index()));
            let _ = writeln!(text, "  {name} = phi {of} {}", incoming.join(", "));
        }
        text += &body;
    }
    let features = variant.map_or(description.attributes.into(), |it| {
        format!("\"target-features\"=\"{}\"", it.features)
    });
    let _ = writeln!(text, "}}\n\nattributes #0 = {{ {features}{}{attributes} }}", this.limits());
    Ok(Module { extension: "ll", flags: String::new(), text })
}

impl Translation<'_> {
    fn type_of(&self, vreg: VReg) -> Type {
        let class = &self.target[self.function[vreg].class];
        self.class(class.name(), class.width()).0
    }

    /// The variant, if it is of another family than the case's target.
    fn foreign(&self) -> Option<&'static Variant> {
        self.variant.filter(|it| it.family != self.description.name)
    }

    /// For a class's name and width, the type of its values and its constraint.
    fn class(&self, name: &str, width: u32) -> (Type, &'static str) {
        match ((self.description.class)(name, width), self.foreign()) {
            (own, None) => own,
            ((Type::Integer(_), _), Some(it)) => (Type::Integer(it.word), "r"),
            (_, Some(it)) if it.float.is_empty() => (Type::Integer(it.word), "r"),
            (_, Some(it)) => (Type::Double, it.float),
        }
    }

    /// One of the case's registers as a constraint names it. With extras there may be a frame pointer,
    /// which inline assembly must leave alone.
    fn register(&self, name: &str) -> Option<String> {
        let frame_pointers: &[&str] = match self.description.name {
            "x86_64" => &["rbp", "ebp", "bp", "bpl"],
            "aarch64" => &["x29", "w29", "fp", "x18", "w18"],
            _ => &["x8", "s0", "fp"],
        };
        let is_free = self.variant.is_none() || !frame_pointers.contains(&name);
        targets::register(self.description, name).filter(|_| is_free && self.foreign().is_none())
    }

    fn named(&self, vreg: VReg, prefix: &str) -> IrValue {
        IrValue { name: format!("%{prefix}{}", vreg.index()), of: self.type_of(vreg) }
    }

    /// A kernel's registers are limited as the case's are, but for those that LLVM needs itself.
    fn limits(&self) -> String {
        const SPARE: u32 = 24;
        let limits = self.function.limits.iter().filter(|_| self.description.is_kernel);
        let by_bank: BTreeMap<&str, u32> = limits
            .map(|it| {
                (if self.target[it.class].name().starts_with('v') { "v" } else { "s" }, it.count)
            })
            .collect();
        by_bank
            .iter()
            .map(|(bank, count)| format!(" \"amdgpu-num-{bank}gpr\"=\"{}\"", count + SPARE))
            .collect()
    }

    fn block(&mut self, id: BlockId) -> String {
        let (block, label) = (&self.function[id], format!("b{}", id.index()));
        let live = self.phis[id.index()].keys();
        self.current = live.map(|&vreg| (vreg, self.named(vreg, &format!("{label}.")))).collect();
        let Some((last, body)) = block.insts.split_last() else { return String::new() };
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

    /// A switch on a value that LLVM cannot know. Edges stay critical unless two share a target.
    fn choose(&mut self, edges: &[Edge], from: &str, landings: &[String]) {
        let bank = match self.description.is_kernel {
            true if Extra::Divergent.in_function(self.function).next().is_some() => "v",
            true => "s",
            false => "r",
        };
        let choice =
            self.emit(Type::Integer(32), format!("call i32 asm sideeffect \"\", \"={bank}\"()"));
        let is_shared = |edge: &Edge| edges.iter().filter(|other| other.to == edge.to).count() > 1;
        let mut targets = Vec::new();
        for (edge, landing) in edges.iter().zip(landings) {
            targets.push(if is_shared(edge) { landing.clone() } else { self.enter(edge, from) });
        }
        let cases: String = targets
            .iter()
            .enumerate()
            .skip(1)
            .map(|(case, to)| format!(" i32 {case}, label %{to}"))
            .collect();
        self.line(format!("  switch {choice}, label %{} [{cases} ]", targets[0]));
        for (edge, landing) in edges.iter().zip(landings).filter(|(edge, _)| is_shared(edge)) {
            self.line(format!("{landing}:"));
            self.leave(edge, landing);
        }
    }

    fn leave(&mut self, edge: &Edge, from: &str) {
        let to = self.enter(edge, from);
        self.line(format!("  br label %{to}"));
    }

    /// Gives the phis at the end of `edge` their values, and returns its label.
    fn enter(&mut self, edge: &Edge, from: &str) -> String {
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

    fn line(&mut self, line: String) {
        self.code.extend([&line, "\n"]);
    }
}

/// For each block, the vregs that are live at its start, its parameters among them.
fn live_in(function: &Function) -> Vec<BTreeSet<VReg>> {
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
