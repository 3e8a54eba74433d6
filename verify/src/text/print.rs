//! Writes functions and their parts as text.
//!
//! Invariant: for a valid function, reading the text and writing it again gives the same text.

use super::{clauses, continuation_label, is_name};
use crate::{
    BlockId, Constraints, Edge, Function, Inst, Location, Opcode, Operand, Place, Site, Status,
    Target, VReg, VirtualOperand,
};
use std::fmt::{self, Display, Formatter, from_fn};

impl Function {
    /// The function as `.rp` text, to follow [`Target::header`]. Its ids must be in range.
    pub fn display<'a>(&'a self, target: &'a Target) -> impl Display + 'a {
        from_fn(move |f| Printer::new(target, self).function(f))
    }

    /// The line of one instruction, without indentation. Its ids must be in range.
    pub fn display_inst<'a>(&'a self, target: &'a Target, site: Site) -> impl Display + 'a {
        from_fn(move |f| Printer::new(target, self).line(f, site))
    }

    /// One operand of this function as text. Its ids must be in range.
    pub fn display_operand<'a>(
        &'a self,
        target: &'a Target,
        operand: &'a Operand,
    ) -> impl Display + 'a {
        Printer::new(target, self).operand(operand)
    }
}

impl Location {
    /// The location as text. Its registers must be `target`'s.
    pub fn display(self, target: &Target) -> impl Display {
        from_fn(move |f| {
            let (bits, width) = (self.bits(), self.width());
            match (self.register(), self.address()) {
                (Some(reg), _) if target.whole(reg) == self => f.write_str(target[reg].name()),
                (Some(reg), _) => write!(f, "{}[{}:{}]", target[reg].name(), bits.lo(), bits.hi()),
                (_, Some((base, by @ ..0))) => {
                    write!(f, "[{} - {}]:{width}", target[base].name(), -by)
                }
                (_, Some((base, by))) => write!(f, "[{} + {by}]:{width}", target[base].name()),
                _ => write!(f, "[{}]:{width}", self.frame_offset().unwrap_or_default()),
            }
        })
    }
}

/// The items, with commas between.
pub(super) fn commas<I: IntoIterator<Item: Display> + Clone>(items: I) -> impl Display {
    from_fn(move |f| {
        let separators = std::iter::once("").chain(std::iter::repeat(", "));
        separators
            .zip(items.clone())
            .try_for_each(|(separator, item)| write!(f, "{separator}{item}"))
    })
}

/// `LEAD(ITEMS)`, or nothing if there are none.
pub(super) fn group<I: Iterator<Item: Display> + Clone>(
    f: &mut Formatter,
    lead: &str,
    items: I,
) -> fmt::Result {
    match items.clone().next() {
        Some(_) => write!(f, "{lead}({})", commas(items)),
        None => Ok(()),
    }
}

fn name_or_quoted(name: &str, bare: bool) -> impl Display {
    from_fn(move |f| match bare && is_name(name) {
        true => f.write_str(name),
        false => serde_json::Value::from(name).fmt(f),
    })
}

#[derive(Clone, Copy)]
pub(crate) struct Printer<'a> {
    target: &'a Target,
    function: &'a Function,
}

impl<'a> Printer<'a> {
    pub(crate) fn new(target: &'a Target, function: &'a Function) -> Self {
        Self { target, function }
    }

    fn function(self, f: &mut Formatter) -> fmt::Result {
        self.header(f)?;
        self.declarations(f)?;
        let function = self.function;
        let mut ways_in = vec![0; function.blocks.len()];
        for edge in function.blocks.iter().flat_map(|block| &block.edges) {
            ways_in[edge.to.index()] += 1;
        }
        for (site, _) in function.insts().filter(|(_, inst)| inst.opcode != Opcode::Enter) {
            let (id, before) = (site.block, site.block.index().checked_sub(1).map(BlockId::new));
            let needs_no_label = |before: BlockId| {
                self.goes_on(before)
                    && ways_in[id.index()] == 1
                    && !function[id].procedure
                    && *function[id].label == continuation_label(&function[before].label)
            };
            if site.index == 0 && site.edge.is_none() && !before.is_some_and(needs_no_label) {
                self.label(f, id)?;
            }
            writeln!(f, "  {}", from_fn(|f| self.line(f, site)))?;
        }
        writeln!(f, "}}")
    }

    /// Whether `block` ends with an instruction that unwinds, or else simply goes on to the next.
    fn goes_on(self, block: BlockId) -> bool {
        let [next, handler] = &self.function[block].edges[..] else { return false };
        let is_plain = !next.no_code && next.has_all_results() && next.args.is_empty();
        let has_code = !next.code.is_empty() || !handler.code.is_empty();
        handler.unwind && is_plain && !has_code && next.to.index() == block.index() + 1
    }

    /// The parameters of entry number `entry`.
    fn params(self, entry: usize) -> impl Iterator<Item: Display> + Clone {
        let params = self.function.params.iter().filter(move |param| param.entry == entry);
        params.map(move |param| {
            let location = param.location.display(self.target);
            format!("{}({location})", self.with_class(param.vreg))
        })
    }

    fn header(self, f: &mut Formatter) -> fmt::Result {
        let Self { target, function } = self;
        write!(f, "fn {}({})", name_or_quoted(&function.name, true), commas(self.params(0)))?;
        self.locations(f, " preserves", function.preserves.iter().map(|&reg| target.whole(reg)))?;
        self.locations(f, " reserved", function.reserved.iter().copied())?;
        self.locations(f, " stable", function.stable.iter().map(|&reg| target.whole(reg)))?;
        self.locations(f, " mask", function.mask.iter().map(|&reg| target.whole(reg)))?;
        let limits = function.limits.iter();
        group(
            f,
            " limit",
            limits.map(|limit| format!("{} {}", target[limit.class].name(), limit.count)),
        )?;
        if let Some(frame) = &function.frame {
            write!(f, " frame[{}:{}]", frame.start, frame.end)?;
        }
        f.write_str(if function.lowered { " lowered" } else { "" })?;
        writeln!(f, "{} {{", if function.pushes { " pushes" } else { "" })
    }

    fn declarations(self, f: &mut Formatter) -> fmt::Result {
        let mut written = crate::validate::written_vregs(self.function);
        let vregs = (0..written.len()).map(VReg::new).filter(|vreg| written[vreg.index()]);
        let mut derived: Vec<_> =
            vregs.filter_map(|vreg| Some((vreg, self.function[vreg].derived_from?))).collect();
        // The order in which the parser numbers them, so that a second printing gives the same text.
        let arriving = self.function.params.iter().filter(|param| param.entry == 0);
        for index in arriving.map(|param| param.vreg.index()).chain(0..written.len()) {
            if !std::mem::take(&mut written[index]) {
                continue;
            }
            let info = &self.function.vregs[index];
            let set = info.flags().into_iter().filter(|&(_, set)| set);
            let pinned = info.pinned.map(|reg| format!(" pinned({})", self.target[reg].name()));
            let flags: String = set.map(|(name, _)| format!(" {name}")).chain(pinned).collect();
            if !flags.is_empty() {
                writeln!(f, "  vreg {}{flags}", self.with_class(VReg::new(index)))?;
            }
        }
        // These name two vregs each, and so come last and in an order that no numbering changes.
        derived.sort_by_key(|&(vreg, _)| &self.function[vreg].name);
        derived.into_iter().try_for_each(|(vreg, base)| {
            writeln!(f, "  vreg {} derived(%{})", self.with_class(vreg), self.function[base].name)
        })
    }

    fn label(self, f: &mut Formatter, id: BlockId) -> fmt::Result {
        let (block, start) = (&self.function[id], &self.function[Function::ENTRY]);
        let entry = start.edges.binary_search_by_key(&id, |edge| edge.to).ok();
        let entry = entry.filter(|&entry| entry > 0 && self.function.has_several_entries());
        f.write_str(if entry.is_some() { "entry " } else { "" })?;
        write!(f, "{}{}", if block.procedure { "procedure " } else { "" }, block.label)?;
        entry.into_iter().try_for_each(|entry| group(f, "", self.params(entry)))?;
        group(f, "", block.params.iter().map(|&vreg| self.with_class(vreg)))?;
        writeln!(f, ":")
    }

    fn line(self, f: &mut Formatter, site: Site) -> fmt::Result {
        let (block, inst) = (&self.function[site.block], &self.function[site]);
        f.write_str(match inst.status {
            Status::Kept => "",
            Status::Inserted => "+ ",
            Status::Removed => "- ",
        })?;
        if let Some(edge) = site.edge {
            write!(f, "edge {edge}: ")?;
        }
        self.operation(f, inst)?;
        if site.edge.is_none() && site.index + 1 == block.insts.len() && !block.edges.is_empty() {
            if let Some(handler) = block.edges.last().filter(|edge| edge.unwind) {
                write!(f, " unwinds({})", self.successor(handler))?;
            }
            if !self.goes_on(site.block) {
                let edges = block.edges.iter().filter(|edge| !edge.unwind);
                write!(f, " -> {}", commas(edges.map(|edge| self.edge(edge))))?;
            }
        }
        Ok(())
    }

    fn operation(self, f: &mut Formatter, inst: &'a Inst) -> fmt::Result {
        if !inst.results.is_empty() {
            let results = inst.results.iter().map(|result| self.operand_as(result, true));
            write!(f, "{} = ", commas(results))?;
        }
        match &inst.opcode {
            Opcode::Effect(name) | Opcode::Pure(name) => {
                let misleads = match &**name {
                    "pure" | "edge" => true,
                    "safepoint" => !inst.safepoint,
                    name => Opcode::built_in(name).is_some(),
                };
                let bare = !misleads;
                let pure = if inst.opcode.is_pure() { "pure " } else { "" };
                write!(f, "{pure}{}", name_or_quoted(name, bare))?;
            }
            opcode => f.write_str(opcode.name())?,
        }
        if !inst.inputs.is_empty() {
            write!(f, " {}", commas(inst.inputs.iter().map(|input| self.operand(input))))?;
        }
        clauses::print(f, inst.clauses())?;
        self.locations(f, " clobbers", inst.clobbers.iter().copied())?;
        let is_implied = !inst.roots.is_empty() || inst.opcode.name() == "safepoint";
        f.write_str(if inst.safepoint && !is_implied { " safepoint" } else { "" })?;
        self.locations(f, " roots", inst.roots.iter().copied())?;
        clauses::print_derived(f, self.target, &inst.clauses().derived)
    }

    fn successor(self, edge: &'a Edge) -> impl Display {
        from_fn(move |f| {
            f.write_str(&self.function[edge.to].label)?;
            group(f, "", edge.args.iter().map(|arg| self.operand(arg)))
        })
    }

    fn edge(self, edge: &'a Edge) -> impl Display {
        from_fn(move |f| {
            self.successor(edge).fmt(f)?;
            f.write_str(if edge.no_code { " no_code" } else { "" })?;
            group(f, " without", edge.without.iter())
        })
    }

    /// A list of locations, in which three or more registers numbered in a row become a range.
    fn locations(
        self,
        f: &mut Formatter,
        lead: &str,
        locations: impl Iterator<Item = Location>,
    ) -> fmt::Result {
        let names: Vec<String> =
            locations.map(|location| location.display(self.target).to_string()).collect();
        let follows = |a: &String, b: &String| {
            let prefix = a.trim_end_matches(|c: char| c.is_ascii_digit());
            let number =
                a[prefix.len()..].parse::<u32>().ok().filter(|n| *a == format!("{prefix}{n}"));
            is_name(a) && number.is_some_and(|n| *b == format!("{prefix}{}", u64::from(n) + 1))
        };
        let runs = names.chunk_by(follows).map(|run| match run {
            [first, _, .., last] => format!("{first}..{last}"),
            short => short.join(", "),
        });
        group(f, lead, runs.collect::<Vec<_>>().iter())
    }

    fn with_class(self, vreg: VReg) -> impl Display {
        let info = &self.function[vreg];
        let mark = if info.reference { " ref" } else { "" };
        from_fn(move |f| write!(f, "%{}:{}{mark}", info.name, self.target[info.class].name()))
    }

    pub(crate) fn operand(self, operand: &'a Operand) -> impl Display {
        self.operand_as(operand, false)
    }

    fn operand_as(self, operand: &'a Operand, with_class: bool) -> impl Display {
        from_fn(move |f| match operand {
            Operand::Virtual(operand) => self.virtual_operand(f, operand, with_class),
            Operand::Physical(reg) => write!(f, "${}", self.target[*reg].name()),
            Operand::Constant(constant) => constant.fmt(f),
            Operand::Location(location) => location.display(self.target).fmt(f),
        })
    }

    fn virtual_operand(
        self,
        f: &mut Formatter,
        operand: &VirtualOperand,
        with_class: bool,
    ) -> fmt::Result {
        let info = &self.function[operand.vreg];
        match &info.literal {
            Some(constant) => write!(f, "{constant}:{}", self.target[info.class].name())?,
            None if with_class => self.with_class(operand.vreg).fmt(f)?,
            None => write!(f, "%{}", info.name)?,
        }
        if let Some(bits) = operand.bits {
            write!(f, "[{}:{}]", bits.lo(), bits.hi())?;
        }
        if operand.constraints != Constraints::default() {
            group(f, "", self.constraints(operand.constraints).iter())?;
        }
        match &operand.at {
            Some(Place::Location(location)) => write!(f, "@{}", location.display(self.target)),
            Some(Place::Constant(constant)) => write!(f, "@{constant}"),
            Some(Place::Load(load)) => {
                write!(f, "@{{{}", name_or_quoted(&load.opcode, &*load.opcode != "pure"))?;
                for (index, input) in load.inputs.iter().enumerate() {
                    write!(f, "{} {}", if index == 0 { "" } else { "," }, self.operand(input))?;
                }
                write!(f, " reads({})}}", commas(&load.reads))
            }
            None => Ok(()),
        }
    }

    fn constraints(self, constraints: Constraints) -> Vec<String> {
        let Constraints { fixed, class, any, stack, constant, tied, early, late, also, memory } =
            constraints;
        let flags = [
            ("any", any),
            ("stack", stack),
            ("const", constant),
            ("memory", memory),
            ("early", early),
            ("late", late),
            ("also", also),
        ];
        let fixed = fixed.map(|location| location.display(self.target).to_string());
        let class = class.map(|class| self.target[class].name().to_owned());
        let tied = tied.map(|input| format!("tied {input}"));
        let flags = flags.into_iter().filter(|&(_, set)| set).map(|(name, _)| name.to_owned());
        fixed.into_iter().chain(class).chain(tied).chain(flags).collect()
    }
}
