//! The original function inside a listing, and whether that is the function that was sent.
//!
//! Vregs are matched by name, so a listing that went through text compares like one that did not.

use super::{Block, Edge, Function, Inst, Opcode, Operand, SourcePos, Status, VReg};

impl Function {
    /// The function without its allocation.
    pub fn stripped(&self) -> Self {
        let mut original = self.clone();
        for block in &mut original.blocks {
            block.insts.retain(|inst| inst.status != Status::Inserted);
            block.edges.iter_mut().for_each(|edge| edge.code.clear());
        }
        for inst in original.insts_mut() {
            inst.status = Status::Kept;
            inst.roots.clear();
            inst.clauses = inst.clauses.take().map(|clauses| clauses.of_original().into());
            for operand in inst.operands_mut().filter_map(Operand::as_virtual_mut) {
                operand.at = None;
            }
        }
        original
    }

    /// The first place at which this listing, without its allocation, is not `input`, and what
    /// differs there. A listing may narrow the frame's bounds, since that only asks more of it.
    pub(crate) fn difference_from(&self, input: &Self) -> Option<(SourcePos, String)> {
        let pair = Pair { listing: self, input };
        if let Some(part) = pair.header_difference() {
            return Some((self.pos, format!("its {part} differ")));
        }
        let mut blocks = self.blocks.iter().zip(&input.blocks);
        blocks.find_map(|(listed, sent)| pair.block_difference(listed, sent))
    }
}

struct Pair<'a> {
    listing: &'a Function,
    input: &'a Function,
}

fn all_match<T>(listed: &[T], sent: &[T], same: impl Fn(&T, &T) -> bool) -> bool {
    listed.len() == sent.len() && listed.iter().zip(sent).all(|(a, b)| same(a, b))
}

impl Pair<'_> {
    fn header_difference(&self) -> Option<&'static str> {
        let Self { listing, input } = self;
        let frame_within = match (&listing.frame, &input.frame) {
            (_, None) => true,
            (Some(listed), Some(sent)) => sent.start <= listed.start && listed.end <= sent.end,
            (None, Some(_)) => false,
        };
        let params = all_match(&listing.params, &input.params, |a, b| {
            self.same_vreg(a.vreg, b.vreg) && (a.location, a.entry) == (b.location, b.entry)
        });
        let parts = [
            ("name and the input's", listing.name == input.name),
            ("parameters", params),
            ("preserved registers", listing.preserves == input.preserves),
            ("reserved locations", listing.reserved == input.reserved),
            ("stable registers", listing.stable == input.stable),
            ("masks", listing.mask == input.mask),
            ("pressure limits", listing.limits == input.limits),
            (
                "frame rules",
                frame_within && (listing.lowered, listing.pushes) == (input.lowered, input.pushes),
            ),
            ("blocks", listing.blocks.len() == input.blocks.len()),
        ];
        parts.into_iter().find(|(_, same)| !same).map(|(part, _)| part)
    }

    fn block_difference(&self, listed: &Block, sent: &Block) -> Option<(SourcePos, String)> {
        let label = &sent.label;
        let params = all_match(&listed.params, &sent.params, |&a, &b| self.same_vreg(a, b));
        // The text does not show the block that chooses an entry, nor so its label.
        let is_hidden = sent.insts.last().is_some_and(|inst| inst.opcode == Opcode::Enter);
        if !params || listed.label != *label && !is_hidden || listed.procedure != sent.procedure {
            return Some((listed.pos, format!("the head of block `{label}` differs")));
        }
        let original = |inst: &&Inst| inst.status != Status::Inserted;
        let mut remaining = listed.insts.iter().filter(original);
        let end = listed.insts.last().map_or(listed.pos, |inst| inst.pos);
        for (index, expected) in sent.insts.iter().filter(original).enumerate() {
            let found = remaining.next();
            if !found.is_some_and(|found| self.same_inst(found, expected)) {
                let name = expected.opcode.name().escape_debug();
                let what =
                    format!("instruction {index} of `{label}`, `{name}`, is lost or changed");
                return Some((found.map_or(end, |inst| inst.pos), what));
            }
        }
        if let Some(extra) = remaining.next() {
            return Some((extra.pos, format!("`{label}` has an instruction too many")));
        }
        let edges = all_match(&listed.edges, &sent.edges, |a, b| self.same_edge(a, b));
        (!edges).then(|| (end, format!("the successors of `{label}` differ")))
    }

    fn same_edge(&self, listed: &Edge, sent: &Edge) -> bool {
        (listed.to, listed.no_code, &listed.without) == (sent.to, sent.no_code, &sent.without)
            && listed.unwind == sent.unwind
            && self.same_operands(&listed.args, &sent.args)
    }

    fn same_inst(&self, listed: &Inst, sent: &Inst) -> bool {
        listed.opcode == sent.opcode
            && (&listed.clobbers, listed.safepoint) == (&sent.clobbers, sent.safepoint)
            && (listed.clauses.is_none() && sent.clauses.is_none()
                || listed.clauses().of_original() == sent.clauses().of_original())
            && self.same_operands(&listed.results, &sent.results)
            && self.same_operands(&listed.inputs, &sent.inputs)
    }

    fn same_operands(&self, listed: &[Operand], sent: &[Operand]) -> bool {
        all_match(listed, sent, |a, b| match (a, b) {
            (Operand::Virtual(a), Operand::Virtual(b)) => {
                self.same_vreg(a.vreg, b.vreg) && a.bits == b.bits && a.constraints == b.constraints
            }
            _ => a == b,
        })
    }

    fn same_vreg(&self, listed: VReg, sent: VReg) -> bool {
        let (a, b) = (&self.listing[listed], &self.input[sent]);
        let bases = (
            a.derived_from.map(|it| &self.listing[it].name),
            b.derived_from.map(|it| &self.input[it].name),
        );
        // The text does not show a literal's name.
        (a.name == b.name || a.literal.is_some())
            && bases.0 == bases.1
            && (&a.literal, a.class, a.reference, a.pinned, a.flags())
                == (&b.literal, b.class, b.reference, b.pinned, b.flags())
    }
}
