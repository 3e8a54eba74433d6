//! Whether each vreg operand of a kept instruction is in a place that it may have.

use super::{Broken, Rules, broken};
use crate::{ClassId, Constraints, FoldedLoad, Inst, Location, Operand, Place, VirtualOperand};

impl Rules<'_> {
    pub(super) fn placements(&self, inst: &Inst) -> Result<(), Broken> {
        self.each_operand(inst, |placed, is_result| match &placed.at {
            &Some(Place::Location(location)) => self.located(inst, placed, location, is_result),
            Some(Place::Load(load)) => self.folded(placed, load),
            _ => self.in_place_of_a_register(placed, is_result),
        })
    }

    /// The part of [`placements`](Self::placements) that says what the machine can encode.
    pub(super) fn encodable(&self, inst: &Inst) -> Result<(), Broken> {
        self.each_operand(inst, |placed, _| {
            let Some(location) = placed.location() else { return Ok(()) };
            let pin = self.function[placed.vreg].pinned.map(|pin| self.target.whole(pin));
            let is_at_pin = pin.is_some_and(|pin| self.is_at(placed, location, pin));
            let follows = self.tie(inst, placed, location)?;
            self.constrained(placed, location, is_at_pin || follows)
        })
    }

    /// Judges each vreg operand by itself, and then how they lie to each other.
    #[inline]
    fn each_operand(
        &self,
        inst: &Inst,
        judge: impl Fn(&VirtualOperand, bool) -> Result<(), Broken>,
    ) -> Result<(), Broken> {
        let (mut early, mut late) = (false, false);
        for (operands, is_result) in [(&inst.results, true), (&inst.inputs, false)] {
            for operand in operands {
                let Operand::Virtual(placed) = operand else { continue };
                let about = |(rule, cause)| (rule, format!("`{}` {cause}", self.show(operand)));
                judge(placed, is_result).map_err(about)?;
                (early, late) = (early | placed.constraints.early, late | placed.constraints.late);
            }
        }
        for &(a, b) in &inst.clauses().same {
            let [a, b] = [a, b].map(|index| &inst.inputs[usize::from(index)]);
            let places = a.held_in(self.target).zip(b.held_in(self.target));
            let [first, second] = [a, b].map(|it| it.as_virtual().and_then(|it| it.at.as_ref()));
            if !places.map_or(first == second, |(a, b)| self.same_bits(a, b)) {
                broken!("same", "`{}` must be in the location of `{}`", self.show(b), self.show(a));
            }
        }
        if early {
            self.early_results(inst)?;
        }
        if late { self.late_inputs(inst) } else { Ok(()) }
    }

    fn folded(&self, operand: &VirtualOperand, load: &FoldedLoad) -> Result<(), Broken> {
        if !operand.constraints.memory {
            broken!("memory", "must be in a location: nothing lets it be a load");
        }
        self.inserted_reads(&load.inputs)?;
        self.rematerialises(
            &load.unfolded(),
            Some(self.function.virtual_width(self.target, operand)),
        )
    }

    fn in_place_of_a_register(
        &self,
        operand: &VirtualOperand,
        is_result: bool,
    ) -> Result<(), Broken> {
        let Constraints { fixed, class, stack, constant, .. } = operand.constraints;
        let info = &self.function[operand.vreg];
        let class_allows = self.target[class.unwrap_or(info.class)].takes_immediates()
            && fixed.is_none()
            && !stack
            && info.pinned.is_none();
        if is_result || !(constant || class_allows) {
            broken!("constant", "must be in a location: nothing lets it be a constant");
        }
        Ok(())
    }

    #[inline]
    fn located(
        &self,
        inst: &Inst,
        operand: &VirtualOperand,
        location: Location,
        is_result: bool,
    ) -> Result<(), Broken> {
        let width = self.function.virtual_width(self.target, operand);
        if location.width() != width {
            broken!("width", "has {width} bits, and its location has {}", location.width());
        }
        let reserved = match is_result {
            true => self.reserved.is_written_by(location),
            false => self.reserved.holds(location),
        };
        if reserved {
            broken!("reserved", "is placed in something reserved");
        }
        let info = &self.function[operand.vreg];
        let tied_input = || operand.constraints.tied.map(|index| &inst.inputs[usize::from(index)]);
        if self.is_unallocatable(location, is_result)
            && operand.constraints.fixed.is_none()
            && info.pinned.is_none()
            && !tied_input().is_some_and(|input| self.is_prescribed(input))
        {
            broken!("unallocatable", "is placed in an unallocatable register");
        }
        let follows = self.tie(inst, operand, location)?;
        if let Some(pin) =
            info.pinned.filter(|&pin| !self.is_at(operand, location, self.target.whole(pin)))
        {
            broken!("pinned", "is pinned to `{}`", self.target[pin].name());
        }
        if info.stays_in_registers() && location.is_frame() {
            broken!("no-spill", "may not be in the frame");
        }
        self.constrained(operand, location, follows || info.pinned.is_some())?;
        self.room.allows(location, is_result)
    }

    /// Checks a result's tie, and says whether that takes it to a place that the original names.
    #[inline]
    fn tie(
        &self,
        inst: &Inst,
        operand: &VirtualOperand,
        location: Location,
    ) -> Result<bool, Broken> {
        let Some(index) = operand.constraints.tied else { return Ok(false) };
        let input = &inst.inputs[usize::from(index)];
        let Some(held) = input.held_in(self.target).filter(|&it| self.same_bits(it, location))
        else {
            broken!("tied", "must be in the location of `{}`", self.show(input));
        };
        // Another name for the input's bits may write differently, so it is the allocator's choice.
        let renamed = operand.bits.is_none() && !location.is_frame() && held != location;
        Ok(self.is_prescribed(input) && !renamed)
    }

    /// Whether the original, not the allocator, says where `input` is.
    pub(super) fn is_prescribed(&self, input: &Operand) -> bool {
        let fixed = |input: &VirtualOperand| {
            input.constraints.fixed.is_some() || self.function[input.vreg].pinned.is_some()
        };
        input.as_virtual().is_none_or(fixed)
    }

    fn is_unallocatable(&self, location: Location, is_result: bool) -> bool {
        let Some(reg) = location.register().map(|reg| &self.target[reg]) else { return false };
        let changes = || self.target.unallocatable_bits().overlaps(&self.target.written(location));
        reg.is_unallocatable() || is_result && reg.writes_unallocatable && changes()
    }

    #[inline]
    fn constrained(
        &self,
        operand: &VirtualOperand,
        location: Location,
        prescribed: bool,
    ) -> Result<(), Broken> {
        let Constraints { fixed, class, any, stack, tied, .. } = operand.constraints;
        if let Some(fixed) = fixed.filter(|&fixed| !self.is_at(operand, location, fixed)) {
            broken!("fixed", "must be in `{}`", self.at(fixed));
        }
        if stack && !location.is_frame() {
            broken!("stack", "must be in the frame");
        }
        let own_class_applies = match location.is_frame() {
            _ if any => !location.is_frame(),
            _ if fixed.is_some() || class.is_some() || stack || prescribed => false,
            true => tied.is_none(),
            false => true,
        };
        let own_class = own_class_applies.then_some(self.function[operand.vreg].class);
        match class
            .into_iter()
            .chain(own_class)
            .find(|&class| !self.is_in(operand, location, class))
        {
            Some(class) => {
                broken!("class", "must be in a member of class `{}`", self.target[class].name())
            }
            None => Ok(()),
        }
    }

    fn same_bits(&self, a: Location, b: Location) -> bool {
        // An address that is not known is no evidence either way, and keeps the verdict open.
        let unresolved = a.address().or(b.address()).is_some() && a.is_frame() && b.is_frame();
        a == b || unresolved || self.target.spans(a) == self.target.spans(b)
    }

    /// Whether `location` is `wanted`, or for part of a vreg, that part of it.
    fn is_at(&self, operand: &VirtualOperand, location: Location, wanted: Location) -> bool {
        let holds_the_vreg =
            || wanted.width() == self.function.vreg_width(self.target, operand.vreg);
        let part = operand.bits.filter(|_| holds_the_vreg()).and_then(|bits| wanted.slice(bits));
        // A register counts by its name, since another name for its bits may write differently.
        let whole = location == wanted || (wanted.is_frame() && self.same_bits(wanted, location));
        whole || part.is_some_and(|part| self.same_bits(part, location))
    }

    /// Whether `location` is a member of `class`, or for part of a vreg, that part of a member.
    #[inline]
    fn is_in(&self, operand: &VirtualOperand, location: Location, class: ClassId) -> bool {
        let target = self.target;
        let holds_the_vreg =
            || target[class].width() == self.function.vreg_width(target, operand.vreg);
        match operand.bits.filter(|_| holds_the_vreg()) {
            Some(bits) => target.is_part_of_member(location, bits, class),
            None => target.as_whole(location).is_some_and(|reg| target.is_member(reg, class)),
        }
    }
}
