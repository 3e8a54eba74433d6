//! The contract of one instruction: which kinds of operand and constraint may stand where.

use super::{Validator, check_shape};
use crate::error::fail;
use crate::limits::{MAX_CLOBBER_WIDTH, MAX_OPERANDS, MAX_SECOND_PLACES, MAX_WIDTH};
use crate::{
    Constraints, Error, Inst, Known, Location, Opcode, Operand, Place, SourcePos, Status,
    VirtualOperand,
};
use smallvec::SmallVec;

impl Validator<'_> {
    pub(super) fn inst(self, inst: &Inst) -> Result<(), Error> {
        if self.is_dump {
            return self.any_inst(inst).and_then(|()| self.inst_of_a_dump(inst));
        }
        if self.is_plain(inst) {
            debug_assert!(self.any_inst(inst).is_ok());
            return Ok(());
        }
        self.any_inst(inst)
    }

    /// Passes, in one look at each operand, the moves and the opaque instructions that most of a listing is.
    fn is_plain(self, inst: &Inst) -> bool {
        const FEW: usize = 32;
        let is_place = |at: Location| match at.register() {
            Some(reg) => {
                reg.index() < self.target.registers().len() && self.target.whole(reg) == at
            }
            None => at.address().is_none() && at.width() <= MAX_WIDTH,
        };
        let is_whole = |it: &VirtualOperand| {
            let Constraints { fixed, class, also, memory, .. } = it.constraints;
            self.function.vregs.get(it.vreg.index()).is_some_and(|vreg| vreg.literal.is_none())
                && it.bits.is_none()
                && class.is_none_or(|class| class.index() < self.target.classes().len())
                && !also
                && !memory
                && !matches!(it.at, Some(Place::Load(_)))
                && fixed.is_none_or(is_place)
                && it.location().is_none_or(is_place)
        };
        let is_input = |it: &Operand| {
            it.as_virtual().is_some_and(|it| {
                is_whole(it) && !it.constraints.early && it.constraints.tied.is_none()
            })
        };
        let is_result = |(index, result): (usize, &Operand)| {
            result.as_virtual().is_some_and(|it| {
                is_whole(it)
                    && !it.constraints.late
                    && !it.constraints.constant
                    && it
                        .constraints
                        .tied
                        .is_none_or(|input| usize::from(input) < inst.inputs.len())
                    && inst.results[..index]
                        .iter()
                        .filter_map(Operand::as_virtual)
                        .all(|other| other.vreg != it.vreg)
            })
        };
        let has_plain_operands = match (inst.status, &inst.results[..], &inst.inputs[..]) {
            (Status::Inserted, &[Operand::Location(to)], &[Operand::Location(from)]) => {
                is_place(to) && is_place(from)
            }
            (Status::Kept, results, inputs) => {
                inst.opcode.known().is_none()
                    && results.len() <= FEW
                    && inputs.len() <= MAX_OPERANDS
                    && inputs.iter().all(is_input)
                    && results.iter().enumerate().all(is_result)
            }
            _ => false,
        };
        has_plain_operands
            && inst.clauses.is_none()
            && !inst.safepoint
            && inst.roots.is_empty()
            && inst.clobbers.len() <= MAX_OPERANDS
            && inst.clobbers.iter().all(|&at| is_place(at))
    }

    fn any_inst(self, inst: &Inst) -> Result<(), Error> {
        let pos = inst.pos;
        let lengths = [
            inst.results.len(),
            inst.inputs.len(),
            inst.clobbers.len(),
            inst.roots.len() + inst.clauses().derived.len(),
        ];
        if lengths.into_iter().any(|length| length > MAX_OPERANDS) {
            fail!(pos, "the instruction is past the limit of {MAX_OPERANDS} operands");
        }
        inst.operands().try_for_each(|operand| self.operand(inst, operand))?;
        for &clobber in &inst.clobbers {
            self.plain_location(clobber, pos)?;
            if clobber.width() > MAX_CLOBBER_WIDTH {
                fail!(pos, "a clobber is past the limit of {MAX_CLOBBER_WIDTH} bits");
            }
        }
        inst.results.iter().try_for_each(|result| self.result(inst, result))?;
        for input in inst.inputs.iter().filter_map(Operand::as_virtual) {
            if input.constraints.early || input.constraints.also || input.constraints.tied.is_some()
            {
                fail!(
                    pos,
                    "`also`, `early` and `tied` are for results, and %{} is an input",
                    self.function[input.vreg].name
                );
            }
        }
        inst.inputs.iter().try_for_each(|input| self.memory_operand(input, pos))?;
        self.clauses(inst)?;
        self.second_places(inst)?;
        self.distinct_results(inst)?;
        self.safepoint(inst)?;
        match inst.status {
            // A bad shape there is the allocator's mistake, so it is a verdict and not an error.
            Status::Inserted => Ok(()),
            _ => check_shape(self.target, self.function, inst)
                .map_err(|cause| Error::new(pos, cause)),
        }
    }

    fn operand(self, inst: &Inst, operand: &Operand) -> Result<(), Error> {
        let pos = inst.pos;
        match (operand, inst.status) {
            (Operand::Constant(_), _) => Ok(()),
            (Operand::Location(location), status) if status == Status::Inserted || self.is_dump => {
                self.allocated_location(*location, pos)
            }
            (_, Status::Inserted) => {
                fail!(pos, "inserted code names locations bare, without `%` or `$`")
            }
            (Operand::Location(_), _) => {
                fail!(
                    pos,
                    "only inserted code, after `+`, has bare locations; the original names a register as `$name`"
                )
            }
            (Operand::Physical(reg), _) => self.register(*reg, pos),
            (Operand::Virtual(operand), status) => {
                self.virtual_bits(operand, pos)?;
                if status == Status::Removed && operand.at.is_some() {
                    fail!(pos, "an operand of a removed instruction has no `@location`");
                }
                let constraints = operand.constraints;
                constraints.fixed.map_or(Ok(()), |fixed| self.plain_location(fixed, pos))?;
                constraints.class.map_or(Ok(()), |class| self.class(class, pos))?;
                operand.location().map_or(Ok(()), |location| self.allocated_location(location, pos))
            }
        }
    }

    pub(super) fn virtual_bits(
        self,
        operand: &VirtualOperand,
        pos: SourcePos,
    ) -> Result<(), Error> {
        self.vreg(operand.vreg, pos)?;
        let width = self.function.vreg_width(self.target, operand.vreg);
        if let Some(bits) = operand.bits.filter(|bits| bits.hi() > width) {
            let name = &self.function[operand.vreg].name;
            fail!(
                pos,
                "the bits [{}:{}] lie outside %{name}, which has {width}",
                bits.lo(),
                bits.hi()
            );
        }
        Ok(())
    }

    pub(super) fn allocated_location(
        self,
        location: Location,
        pos: SourcePos,
    ) -> Result<(), Error> {
        if location.width() > MAX_WIDTH {
            fail!(pos, "an operand is past the limit of {MAX_WIDTH} bits");
        }
        match location.address() {
            Some(_) if self.target.frame_base().is_none() => {
                fail!(pos, "a frame access through a register needs a target with a `frame_base`")
            }
            Some((base, _)) => self.register(base, pos),
            None => self.plain_location(location, pos),
        }
    }

    fn result(self, inst: &Inst, result: &Operand) -> Result<(), Error> {
        let pos = inst.pos;
        let result = match result {
            Operand::Constant(constant) => fail!(pos, "{constant} cannot be a result"),
            Operand::Virtual(result) => result,
            _ => return Ok(()),
        };
        let name = &self.function[result.vreg].name;
        if let Some(constant) = &self.function[result.vreg].literal {
            fail!(pos, "{constant} cannot be a result");
        }
        if result.constraints.memory || matches!(result.at, Some(Place::Load(_))) {
            fail!(pos, "`memory` and folded loads are for inputs, and %{name} is a result");
        }
        if result.constraints.late || result.constraints.constant {
            fail!(pos, "`late` and `const` are for inputs, and %{name} is a result");
        }
        match result.constraints.tied.map(|index| (index, inst.inputs.get(usize::from(index)))) {
            Some((index, None)) => {
                fail!(pos, "%{name} is tied to input {index}, and there is no such input")
            }
            Some((index, Some(Operand::Constant(_)))) => {
                fail!(
                    pos,
                    "%{name} is tied to input {index}, which is a constant and has no location"
                )
            }
            _ => Ok(()),
        }
    }

    fn safepoint(self, inst: &Inst) -> Result<(), Error> {
        if inst.safepoint && !matches!(inst.opcode, Opcode::Effect(_)) {
            fail!(inst.pos, "only an opaque instruction with effects can be a safepoint");
        }
        let derived = inst.clauses().derived.iter().flat_map(|root| [root.pointer, root.base]);
        let mut roots = inst.roots.iter().copied().chain(derived).peekable();
        if !inst.safepoint && roots.peek().is_some() {
            fail!(inst.pos, "only a safepoint has roots");
        }
        roots.try_for_each(|root| match root.address() {
            Some(_) => fail!(inst.pos, "a root in the frame is a plain offset, as in `[16]`"),
            None => self.allocated_location(root, inst.pos),
        })
    }

    fn second_places(self, inst: &Inst) -> Result<(), Error> {
        let first = inst.first_results();
        let misplaced = first.iter().filter_map(Operand::as_virtual).any(|it| it.constraints.also);
        if misplaced || inst.results.len() - first.len() > MAX_SECOND_PLACES {
            fail!(inst.pos, "results with `also` come last, and are at most {MAX_SECOND_PLACES}");
        }
        if inst.repeated_results().any(|first| first.is_none()) {
            fail!(inst.pos, "a result with `also` repeats the vreg and bits of an earlier one");
        }
        let moves_only =
            matches!(inst.opcode.known(), Some(Known::Copy | Known::Swap | Known::Undef));
        if moves_only && first.len() < inst.results.len() {
            fail!(inst.pos, "`{}` has no result with `also`", inst.opcode.name());
        }
        Ok(())
    }

    fn distinct_results(self, inst: &Inst) -> Result<(), Error> {
        if inst.results.len() < 2 {
            return Ok(());
        }
        let results = inst.first_results().iter().filter_map(Operand::as_virtual);
        let mut ranges: SmallVec<[_; 8]> = results
            .map(|result| {
                (result.vreg, result.bits.map_or((0, MAX_WIDTH), |bits| (bits.lo(), bits.hi())))
            })
            .collect();
        ranges.sort_unstable();
        match ranges.array_windows().find(|[(a, (_, hi)), (b, (lo, _))]| a == b && lo < hi) {
            Some([(vreg, _), _]) => {
                fail!(inst.pos, "two results write the same bits of %{}", self.function[*vreg].name)
            }
            None => Ok(()),
        }
    }
}
