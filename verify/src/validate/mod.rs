//! The input contract, as code.
//!
//! Every judge may assume what [`validate`] checks: ids are in range, operands are of the kind
//! that their place takes, and the graph is well formed. Anything that an allocator can get wrong
//! in a well-formed listing is left to the rules.

mod clauses;
mod dump;
mod entries;
mod inst;
mod mask;
mod shape;

pub(crate) use dump::validate_dump;
pub(crate) use shape::{check_shape, constant_width};

use crate::error::{fail, suggestion};
use crate::limits::MAX_FRAME_OFFSET;
use crate::reserved::Reserved;
use crate::target::span::SpanSet;
use crate::text::is_name;
use crate::{
    Block, BlockId, ClassId, Constraints, Edge, Error, Function, Location, Operand, PReg,
    SourcePos, Status, Target, VReg, VRegInfo,
};
use rustc_hash::FxHashSet;

/// Checks that `function`, with or without an allocation, is well formed for `target`.
pub fn validate(target: &Target, function: &Function) -> Result<(), Error> {
    validate_with(Validator { target, function, is_dump: false }, |_| {})
}

/// Shows each valid block to `visit` while it is in the cache, which a huge function is not.
fn validate_with<'a>(
    validator: Validator<'a>,
    mut visit: impl FnMut(&'a Block),
) -> Result<(), Error> {
    let function = validator.function;
    let mut has_clauses = false;
    validator.vregs()?;
    validator.header()?;
    validator.labels()?;
    let mut written = written_on_entry(function);
    for block in &function.blocks {
        validator.block(block)?;
        note_writes(block, &mut written);
        has_clauses |= block.insts.iter().any(|inst| inst.clauses.is_some());
        visit(block);
    }
    if has_clauses {
        validator.operations_agree()?;
    }
    validator.entries()?;
    validator.mask()?;
    validator.reachability()?;
    validator.writes(written)
}

/// Checks that `listing` is well formed, and that each kept vreg operand has a place.
pub(crate) fn validate_listing(target: &Target, listing: &Function) -> Result<(), Error> {
    let mut unplaced = None;
    validate_with(Validator { target, function: listing, is_dump: false }, |block| {
        let mut kept = block.insts.iter().filter(|inst| inst.status == Status::Kept);
        unplaced = unplaced.or_else(|| {
            kept.find_map(|inst| {
                let operand =
                    inst.operands().filter_map(Operand::as_virtual).find(|it| it.at.is_none());
                Some((inst.pos, operand?.vreg))
            })
        });
    })?;
    if let Some((pos, vreg)) = unplaced {
        let operand = vreg.into();
        let name = listing.display_operand(target, &operand);
        fail!(pos, "{name} has no `@location`, so this function is not allocated");
    }
    Ok(())
}

/// Checks a function that has a whole allocation or none, and says whether it has one.
pub(crate) fn validate_either(target: &Target, function: &Function) -> Result<bool, Error> {
    let allocated = function.insts().any(|(_, inst)| {
        let mut vregs = inst.operands().filter_map(Operand::as_virtual);
        inst.status != Status::Kept || vregs.any(|operand| operand.at.is_some())
    });
    let validator = if allocated { validate_listing } else { validate };
    validator(target, function).map(|()| allocated)
}

/// For each vreg, whether anything gives it a value.
pub(crate) fn written_vregs(function: &Function) -> Vec<bool> {
    let mut written = written_on_entry(function);
    function.blocks.iter().for_each(|block| note_writes(block, &mut written));
    written
}

fn written_on_entry(function: &Function) -> Vec<bool> {
    let mut written: Vec<bool> =
        function.vregs.iter().map(|vreg| vreg.counter || vreg.literal.is_some()).collect();
    function.params.iter().for_each(|param| written[param.vreg.index()] = true);
    written
}

fn note_writes(block: &Block, written: &mut [bool]) {
    block.params.iter().for_each(|vreg| written[vreg.index()] = true);
    let original = block.insts.iter().filter(|inst| inst.status != Status::Inserted);
    let results = original.flat_map(|inst| &inst.results).filter_map(Operand::as_virtual);
    results.for_each(|result| written[result.vreg.index()] = true);
}

#[derive(Clone, Copy)]
struct Validator<'a> {
    target: &'a Target,
    function: &'a Function,
    /// Whether it is one of a pair, in which any instruction may have bare locations.
    is_dump: bool,
}

impl Validator<'_> {
    fn register(self, reg: PReg, pos: SourcePos) -> Result<(), Error> {
        if reg.index() >= self.target.registers().len() {
            fail!(pos, "the target has no register number {}", reg.index());
        }
        Ok(())
    }

    fn class(self, class: ClassId, pos: SourcePos) -> Result<(), Error> {
        if class.index() >= self.target.classes().len() {
            fail!(pos, "the target has no class number {}", class.index());
        }
        Ok(())
    }

    fn vreg(self, vreg: VReg, pos: SourcePos) -> Result<(), Error> {
        if vreg.index() >= self.function.vregs.len() {
            fail!(pos, "the function has no vreg number {}", vreg.index());
        }
        Ok(())
    }

    /// A location that the original names, which is never an access through a base register.
    fn plain_location(self, location: Location, pos: SourcePos) -> Result<(), Error> {
        if location.address().is_some() {
            fail!(pos, "only an allocated operand can reach the frame through a register");
        }
        if let Some(reg) = location.register() {
            self.register(reg, pos)?;
            self.target.bits_of(reg, Some(location.bits()), pos)?;
        }
        Ok(())
    }

    fn vregs(self) -> Result<(), Error> {
        let mut names =
            FxHashSet::with_capacity_and_hasher(self.function.vregs.len(), Default::default());
        for vreg in &self.function.vregs {
            if !is_name(&vreg.name) || vreg.literal.is_none() && !names.insert(&*vreg.name) {
                fail!(vreg.pos, "the vreg name {:?} is malformed, or is used twice", vreg.name);
            }
            self.class(vreg.class, vreg.pos)?;
            if let Some(reg) = vreg.pinned {
                self.register(reg, vreg.pos)?;
                if self.target[reg].width() != self.target[vreg.class].width() {
                    fail!(vreg.pos, "%{} is pinned to a register of another width", vreg.name);
                }
            }
            let has_flags = || {
                vreg.is_relocated() || vreg.pinned.is_some() || vreg.flags().iter().any(|it| it.1)
            };
            if vreg.literal.is_some() && has_flags() {
                fail!(vreg.pos, "%{} is a literal, and so has no flags", vreg.name);
            }
        }
        let mut vregs = self.function.vregs.iter();
        vregs.try_for_each(|vreg| vreg.derived_from.map_or(Ok(()), |base| self.derived(vreg, base)))
    }

    fn derived(self, vreg: &VRegInfo, base: VReg) -> Result<(), Error> {
        let (pos, name) = (vreg.pos, &vreg.name);
        self.vreg(base, pos)?;
        let base = &self.function[base];
        if vreg.reference {
            fail!(pos, "%{name} cannot be both `ref` and `derived`");
        }
        if !base.reference || self.target[base.class].width() != self.target[vreg.class].width() {
            fail!(pos, "%{name} is derived from %{}, which is not a `ref` of its width", base.name);
        }
        Ok(())
    }

    fn header(self) -> Result<(), Error> {
        let Self { target, function, .. } = self;
        let pos = function.pos;
        self.parameters(function.params.iter().map(|param| (param.vreg, param.entry)), pos)?;
        for param in &function.params {
            self.plain_location(param.location, pos)?;
            let (info, width) = (&function[param.vreg], function.vreg_width(target, param.vreg));
            if param.location.width() != width {
                let place = param.location.display(target);
                fail!(pos, "parameter %{} has {width} bits, and `{place}` has not", info.name);
            }
            if info.counter {
                fail!(pos, "%{} cannot be both a parameter and a counter", info.name);
            }
        }
        function.reserved.iter().try_for_each(|&location| self.plain_location(location, pos))?;
        let reserved: SpanSet =
            function.reserved.iter().flat_map(|&place| target.occupied(place)).collect();
        for &reg in &function.preserves {
            self.register(reg, pos)?;
            if target[reg].is_reserved() || reserved.overlaps(target[reg].occupied()) {
                fail!(pos, "`{}` is reserved, so it cannot be in `preserves`", target[reg].name());
            }
        }
        for &reg in &function.stable {
            self.register(reg, pos)?;
            let is_volatile = target[reg].is_reserved() && !target[reg].is_stable();
            if is_volatile || reserved.overlaps(target[reg].occupied()) {
                fail!(pos, "`{}` is reserved, so it cannot be in `stable`", target[reg].name());
            }
        }
        function.limits.iter().try_for_each(|limit| self.class(limit.class, pos))?;
        if let Some(frame) = &function.frame
            && ![-MAX_FRAME_OFFSET, frame.start, frame.end, MAX_FRAME_OFFSET].is_sorted()
        {
            fail!(pos, "the frame's bounds run backwards, or are past the limits");
        }
        if function.lowered && target.frame_base().is_none() {
            fail!(pos, "a `lowered` function needs a target with a `frame_base`");
        }
        if function.pushes && target.frame_base().is_none() {
            fail!(pos, "a function that `pushes` needs a target with a `frame_base`");
        }
        Ok(())
    }

    /// Each vreg comes with the number of its list.
    fn parameters(
        self,
        vregs: impl Iterator<Item = (VReg, usize)>,
        pos: SourcePos,
    ) -> Result<(), Error> {
        let mut seen = FxHashSet::default();
        for (vreg, list) in vregs {
            self.vreg(vreg, pos)?;
            if let Some(constant) = &self.function[vreg].literal {
                fail!(pos, "{constant} cannot be a parameter");
            }
            if !seen.insert((vreg, list)) {
                fail!(pos, "%{} is a parameter twice", self.function[vreg].name);
            }
        }
        Ok(())
    }

    fn labels(self) -> Result<(), Error> {
        let Some(entry) = self.function.blocks.first() else {
            fail!(self.function.pos, "the function has no blocks");
        };
        if !entry.params.is_empty() {
            fail!(
                entry.pos,
                "the entry block cannot have parameters: the function's own go after its name"
            );
        }
        let mut labels = FxHashSet::default();
        for block in &self.function.blocks {
            if !is_name(&block.label) || !labels.insert(&*block.label) {
                fail!(block.pos, "the label {:?} is malformed, or is used twice", block.label);
            }
            self.parameters(block.params.iter().map(|&vreg| (vreg, 0)), block.pos)?;
        }
        Ok(())
    }

    fn block(self, block: &Block) -> Result<(), Error> {
        let Some((last, body)) = block.insts.split_last() else {
            fail!(block.pos, "block `{}` is empty: it needs a terminator", block.label);
        };
        block.insts.iter().try_for_each(|inst| self.inst(inst))?;
        if let Some(exit) = body.iter().position(|inst| inst.opcode.is_exit()) {
            let name = body[exit].opcode.name();
            fail!(block.insts[exit + 1].pos, "nothing may follow `{name}` in its block");
        }
        match (last.opcode.is_exit(), block.edges.is_empty()) {
            (true, false) => fail!(last.pos, "`{}` has no successors", last.opcode.name()),
            (false, true) => fail!(
                last.pos,
                "block `{}` must end with successors, `ret`, `tailcall` or `trap`",
                block.label
            ),
            _ if last.status != Status::Kept => fail!(last.pos, "a terminator is never `+` or `-`"),
            _ => {}
        }
        self.unwinding(block)?;
        for edge in &block.edges {
            self.arguments(edge, last.pos)?;
            let mut second_places =
                (last.first_results().len()..).zip(last.repeated_results().flatten());
            if second_places.any(|(again, first)| edge.has_result(again) != edge.has_result(first))
            {
                fail!(last.pos, "`without` must name both places of a result, or neither");
            }
            if let Some(index) =
                edge.without.iter().find(|&&index| usize::from(index) >= last.results.len())
            {
                fail!(
                    last.pos,
                    "`without({index})` names a result that the terminator does not have"
                );
            }
            let lost = edge.without.iter().map(|&index| &last.results[usize::from(index)]);
            let is_reserved = |it: &Operand| matches!(*it, Operand::Physical(reg) if Reserved::new(self.target, self.function).holds(self.target.whole(reg)));
            if lost.clone().any(is_reserved) {
                fail!(last.pos, "`without` names a reserved register, which nothing could restore");
            }
            for inst in &edge.code {
                if inst.status != Status::Inserted || inst.opcode.is_exit() {
                    fail!(
                        inst.pos,
                        "only inserted code, `+ edge`, can be on an edge, and no terminator"
                    );
                }
                self.inst(inst)?;
            }
        }
        Ok(())
    }

    fn arguments(self, edge: &Edge, pos: SourcePos) -> Result<(), Error> {
        let Self { target, function, .. } = self;
        let Some(Block { label, params, .. }) = function.blocks.get(edge.to.index()) else {
            fail!(pos, "the function has no block number {}", edge.to.index());
        };
        if edge.args.len() != params.len() {
            fail!(
                pos,
                "`{label}` takes {} arguments, and is given {}",
                params.len(),
                edge.args.len()
            );
        }
        for (arg, &param) in edge.args.iter().zip(params) {
            match arg {
                Operand::Constant(_) => {}
                Operand::Virtual(arg)
                    if arg.at.is_none() && arg.constraints == Constraints::default() =>
                {
                    self.virtual_bits(arg, pos)?;
                    if function.virtual_width(target, arg) != function.vreg_width(target, param) {
                        let (arg, param) = (&function[arg.vreg].name, &function[param].name);
                        fail!(
                            pos,
                            "argument %{arg} and parameter %{param} of `{label}` differ in width"
                        );
                    }
                }
                _ => fail!(
                    pos,
                    "a block argument is a vreg or an immediate, with no constraint and no location"
                ),
            }
        }
        Ok(())
    }

    fn reachability(self) -> Result<(), Error> {
        let function = self.function;
        let mut reached = vec![false; function.blocks.len()];
        let mut pending: Vec<BlockId> = vec![Function::ENTRY];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reached[block.index()], true) {
                pending.extend(function[block].edges.iter().map(|edge| edge.to));
            }
        }
        match function.blocks.iter().zip(reached).find(|(_, reached)| !reached) {
            Some((block, _)) => fail!(block.pos, "no path reaches block `{}`", block.label),
            None => Ok(()),
        }
    }

    /// A vreg of a function built in memory may be left over, unwritten, if nothing reads it.
    fn writes(self, written: Vec<bool>) -> Result<(), Error> {
        let function = self.function;
        if written.iter().all(|&written| written) {
            return Ok(());
        }
        let mut named: Vec<bool> = function.vregs.iter().map(|vreg| vreg.pos.line != 0).collect();
        for block in &function.blocks {
            let inputs = block.insts.iter().flat_map(|inst| &inst.inputs);
            let reads = inputs.chain(block.edges.iter().flat_map(|edge| &edge.args));
            reads.filter_map(Operand::as_virtual).for_each(|read| named[read.vreg.index()] = true);
        }
        match (0..named.len()).find(|&index| named[index] && !written[index]) {
            Some(index) => {
                let VRegInfo { pos, name, .. } = &function.vregs[index];
                let others = function.vregs.iter().zip(written).filter(|(_, written)| *written);
                let near = suggestion(name, others.map(|(vreg, _)| &*vreg.name));
                fail!(*pos, "nothing writes %{name}{}", near.replacen('`', "`%", 1))
            }
            None => Ok(()),
        }
    }
}
