//! A case as JSON, so that the child needs no parser for `.rp` text.
//!
//! What only a feature brings is left out while it is absent: a child need not know of it.

use crate::Case;
use regproof_verify::{
    Block, ClassId, Constant, Edge, Function, Inst, Known, Location, Operand, PReg, Reach, Span,
    Target, VRegInfo, VirtualOperand,
};
use serde_json::{Map, Value, json};

/// The line that the child is sent. Unless `describe_target`, it has been sent this target before.
pub(crate) fn request(case: &Case, describe_target: bool) -> Value {
    let writer = Writer { target: &case.target, function: &case.function };
    let target =
        if describe_target { writer.target() } else { json!({"name": case.target.name()}) };
    object([("target", target), ("function", writer.function())], [])
}

/// An object with all of `always`, and with those of `if_present` that are not null, false or empty.
fn object<const A: usize, const B: usize>(
    always: [(&str, Value); A],
    if_present: [(&str, Value); B],
) -> Value {
    let is_present = |(_, value): &(&str, Value)| match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    };
    always.into_iter().chain(if_present.into_iter().filter(is_present)).collect()
}

fn constant(constant: &Constant) -> Value {
    match (constant.as_int().map(|int| int.to_i64().ok_or(int)), constant) {
        (Some(Ok(small)), _) => json!({"int": small}),
        (_, Constant::Symbol(name)) => json!({"symbol": **name}),
        _ => json!({"int": constant.to_string()}),
    }
}

#[derive(Clone, Copy)]
struct Writer<'a> {
    target: &'a Target,
    function: &'a Function,
}

impl Writer<'_> {
    fn target(self) -> Value {
        let target = self.target;
        let registers = target.registers().map(|reg| (target[reg].name(), self.register(reg)));
        let classes = target.classes().map(|class| (target[class].name(), self.class(class)));
        let frame_base = target.frame_base().map(|base| {
            json!({
                "register": target[base.register].name(),
                "reach": [base.displacements.start(), base.displacements.end() + 1],
                "via": target[base.address_class].name(),
            })
        });
        object(
            [
                ("name", target.name().into()),
                ("registers", registers.collect()),
                ("classes", classes.collect()),
                ("text", target.description().into()),
            ],
            [
                ("frame_to_frame", target.frame_to_frame().into()),
                ("frame_base", frame_base.into()),
                ("no_copy", self.illegal_copies()),
                (
                    "pairs",
                    target
                        .pairs()
                        .map(|(class, reach)| {
                            (target[class].name(), json!([reach.start, reach.end]))
                        })
                        .collect(),
                ),
                ("clobbers", self.implicit_clobbers(false)),
                ("clobbers_in_frame", self.implicit_clobbers(true)),
            ],
        )
    }

    fn register(self, reg: PReg) -> Value {
        let register = &self.target[reg];
        let spans = |spans: &[Span]| spans.iter().map(|it| json!([it.start(), it.end()])).collect();
        let banks = self.target.banks_of(reg).map(|bank| self.target[bank].name());
        object(
            [
                ("width", register.width().into()),
                ("holds", spans(register.occupied())),
                ("writes", spans(register.written())),
            ],
            [
                ("reserved", register.is_reserved().into()),
                ("stable", register.is_stable().into()),
                ("unallocatable", register.is_unallocatable().into()),
                ("constant", register.constant().map(ToString::to_string).into()),
                ("index", register.hardware_index().into()),
                ("banks", banks.collect()),
                ("lanes", register.lanes().map(|lanes| self.target[lanes].name()).into()),
            ],
        )
    }

    fn class(self, id: ClassId) -> Value {
        let (target, class) = (self.target, &self.target[id]);

        let name = |reg: &PReg| target[*reg].name();
        object(
            [
                ("width", class.width().into()),
                ("slot_align", target.slot_alignment(class.width()).into()),
                ("members", class.members().iter().map(name).collect()),
                ("allocatable", target.allocatable(id).map(|reg| name(&reg)).collect()),
            ],
            [("immediates", class.takes_immediates().into())],
        )
    }

    /// For each known opcode that clobbers anything unasked, those registers.
    fn implicit_clobbers(self, in_frame: bool) -> Value {
        let target = self.target;
        let of_opcode = |&known: &Known| {
            let regs: Vec<_> =
                target.implicit_clobbers(known, in_frame).map(|it| target[it].name()).collect();
            (!regs.is_empty()).then(|| (known.name(), regs))
        };
        Known::ALL.iter().filter_map(of_opcode).collect()
    }

    /// Each pair of banks, the frame among them, between which no instruction copies.
    fn illegal_copies(self) -> Value {
        let target = self.target;
        let samples = target.banks().filter_map(|bank| {
            let sample = target.registers().find(|&reg| target.banks_of(reg).eq([bank]))?;
            Some((target[bank].name(), target.whole(sample)))
        });
        let banks: Vec<_> = samples.chain(Location::frame(0, 8).map(|it| ("frame", it))).collect();
        let pairs = banks.iter().flat_map(|from| banks.iter().map(move |to| (from, to)));
        let illegal = pairs.filter(|(from, to)| !target.can_copy(from.1, to.1));
        illegal.map(|(from, to)| json!([from.0, to.0])).collect()
    }

    fn function(self) -> Value {
        let Self { target, function } = self;
        let params = function.params.iter().map(|it| {
            object(
                [("vreg", it.vreg.index().into()), ("at", self.location(it.location))],
                [("entry", function.has_several_entries().then_some(it.entry).into())],
            )
        });
        let limits =
            function.limits.iter().map(|it| (target[it.class].name().into(), it.count.into()));
        object(
            [
                ("name", function.name.as_str().into()),
                ("vregs", function.vregs.iter().map(|vreg| self.vreg(vreg)).collect()),
                ("params", params.collect()),
                ("blocks", function.blocks.iter().map(|block| self.block(block)).collect()),
                ("text", function.display(target).to_string().into()),
            ],
            [
                ("preserves", function.preserves.iter().map(|&reg| target[reg].name()).collect()),
                ("reserved", self.locations(&function.reserved)),
                ("limits", limits.collect::<Map<_, _>>().into()),
                ("frame", function.frame.as_ref().map(|it| json!([it.start, it.end])).into()),
                ("lowered", function.lowered.into()),
                ("stable", function.stable.iter().map(|&reg| target[reg].name()).collect()),
                ("pushes", function.pushes.into()),
                ("mask", function.mask.map(|reg| target[reg].name()).into()),
            ],
        )
    }

    fn vreg(self, vreg: &VRegInfo) -> Value {
        object(
            [("name", (*vreg.name).into()), ("class", self.target[vreg.class].name().into())],
            [
                ("ref", vreg.reference.into()),
                ("derived", vreg.derived_from.map(|base| base.index()).into()),
                ("literal", vreg.literal.as_deref().map(constant).into()),
                ("counter", vreg.counter.into()),
                ("scratch", vreg.scratch.into()),
                ("no_spill", vreg.no_spill.into()),
                ("pinned", vreg.pinned.map(|reg| self.target[reg].name()).into()),
                (
                    "hints",
                    self.target.hinted_registers(vreg).map(|reg| self.target[reg].name()).collect(),
                ),
            ],
        )
    }

    fn block(self, block: &Block) -> Value {
        object(
            [
                ("label", (*block.label).into()),
                ("params", block.params.iter().map(|vreg| vreg.index()).collect()),
                ("insts", block.insts.iter().map(|inst| self.inst(inst)).collect()),
                ("edges", block.edges.iter().map(|edge| self.edge(edge)).collect()),
            ],
            [("procedure", block.procedure.into())],
        )
    }

    fn edge(self, edge: &Edge) -> Value {
        object(
            [("to", edge.to.index().into()), ("args", self.operands(&edge.args))],
            [
                ("no_code", edge.no_code.into()),
                ("without", edge.without.clone().into()),
                ("unwind", edge.unwind.into()),
            ],
        )
    }

    fn inst(self, inst: &Inst) -> Value {
        let opaque = inst.opcode.known().is_none() && !inst.opcode.is_exit();
        let clauses = inst.clauses();
        let mut fields = object(
            [
                ("op", inst.opcode.name().into()),
                ("results", self.operands(&inst.results)),
                ("inputs", self.operands(&inst.inputs)),
            ],
            [
                ("opaque", opaque.into()),
                ("pure", inst.opcode.is_pure().into()),
                ("clobbers", self.locations(&inst.clobbers)),
                ("safepoint", inst.safepoint.into()),
                ("commutes", json!(clauses.commutes)),
                ("same", json!(clauses.same)),
                ("ignores", json!(clauses.ignores)),
                ("reads", clauses.reads.iter().map(|region| &**region).collect()),
            ],
        );
        match clauses.reach {
            Some(Reach::Lane(lane)) => fields["lanes"] = lane.into(),
            Some(_) => fields["lanes"] = "all".into(),
            None => {}
        }
        // Here an empty list says something.
        if let Some(regions) = &clauses.writes {
            fields["writes"] = regions.iter().map(|region| &**region).collect();
        }
        fields
    }

    fn operands(self, operands: &[Operand]) -> Value {
        let operand = |operand: &Operand| match operand {
            Operand::Virtual(operand) => self.virtual_operand(operand),
            Operand::Physical(reg) => json!({"physical": self.target[*reg].name()}),
            other => other.as_constant().map(constant).into(),
        };
        operands.iter().map(operand).collect()
    }

    fn virtual_operand(self, operand: &VirtualOperand) -> Value {
        let asked = operand.constraints;
        object(
            [("vreg", operand.vreg.index().into())],
            [
                ("bits", operand.bits.map(|bits| json!([bits.lo(), bits.hi()])).into()),
                ("fixed", asked.fixed.map(|location| self.location(location)).into()),
                ("class", asked.class.map(|class| self.target[class].name()).into()),
                ("any", asked.any.into()),
                ("stack", asked.stack.into()),
                ("const", asked.constant.into()),
                ("memory", asked.memory.into()),
                ("tied", asked.tied.into()),
                ("early", asked.early.into()),
                ("late", asked.late.into()),
                ("also", asked.also.into()),
            ],
        )
    }

    fn locations(self, locations: &[Location]) -> Value {
        locations.iter().map(|&location| self.location(location)).collect()
    }

    /// A function that has no allocation yet has no access through a base register.
    fn location(self, location: Location) -> Value {
        let bits = location.bits();
        match location.register() {
            Some(reg) if self.target.whole(reg) == location => self.target[reg].name().into(),
            Some(reg) => json!({"reg": self.target[reg].name(), "bits": [bits.lo(), bits.hi()]}),
            None => json!({"frame": location.frame_offset(), "width": location.width()}),
        }
    }
}
