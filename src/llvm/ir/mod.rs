//! Turns a case into LLVM IR that asks as much of a register allocator.
//!
//! The IR has the case's graph, live ranges and constraints, but need not compute what it does.
//! Each vreg gets a phi wherever it is live into a block, which LLVM simplifies.

mod arithmetic;
mod entry;
mod extras;
mod flow;
mod frame;
mod inst;
mod mir;
mod mutation;
mod targets;
mod values;
mod variants;

pub(super) use extras::widen;
pub(super) use mutation::Mutation;

use crate::{Case, Feature, Features, Refusal};
use extras::Extra;
use frame::Outline;
use regproof_verify::{Edge, Function, Target, VReg};
use std::collections::BTreeMap;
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
    /// Set if it is IR whose MIR is to be changed, and compiled in its place.
    pub(super) mutation: Option<Mutation>,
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
    let phis = flow::live_in(function)
        .into_iter()
        .map(|live| live.into_iter().map(|vreg| (vreg, Vec::new())).collect())
        .collect();
    let mut extras = function.blocks.iter().flat_map(|it| &it.insts).filter_map(Extra::of);
    let has_extras = extras.any(|it| it.0 != Extra::Mutate);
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
        ("amdgpu_kernel", String::new())
    } else {
        (this.outline.convention, format!(" personality {} @personality", this.code_pointer()))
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
    let mutation = Mutation::of(function).filter(|_| optimises && !has_extras);
    Ok(Module { extension: "ll", flags: variant.map_or("", |it| it.flags).into(), text, mutation })
}

impl Translation<'_> {
    fn has(&self, extra: Extra) -> bool {
        extra.in_function(self.function).next().is_some()
    }

    fn code_pointer(&self) -> &'static str {
        self.variant.map_or("ptr", |it| it.code_pointer)
    }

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

    fn line(&mut self, line: String) {
        self.code.extend([&line, "\n"]);
    }
}
