//! What one snapshot alone decides: that each operand is where Go's tables let it be.
//!
//! Invariant: in a snapshot that passes, all that an instruction names exists, and has a home of the
//! kind and the size that its code needs.

use super::facts::{
    Block, Function, Home, Index, Mask, Origin, Part, Register, Role, SsaValue, Stage, Traits,
    ValueId, Variable,
};

pub(super) struct Breach {
    pub(super) origin: Origin,
    pub(super) rule: &'static str,
    pub(super) cause: String,
}

/// A rule's short name, and how it is broken.
type Checked<T = ()> = Result<T, (&'static str, String)>;

fn require(holds: bool, rule: &'static str, cause: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err((rule, cause())) }
}

pub(super) fn first_breach(function: &Function, index: &Index) -> Option<Breach> {
    let rules = Rules { function, index, allocatable: function.allocatable(index.stage) };
    let breach = |origin, checked: Checked| {
        checked.err().map(|(rule, cause)| Breach { origin, rule, cause })
    };
    index.blocks.iter().find_map(|block| {
        let within =
            block.values.iter().find_map(|it| breach(Origin::Value(it.id), rules.value(it)));
        within.or_else(|| breach(Origin::End(block.id), rules.end(block)))
    })
}

struct Rules<'a> {
    function: &'a Function,
    index: &'a Index<'a>,
    allocatable: Mask,
}

impl<'a> Rules<'a> {
    fn has_homes(&self) -> bool {
        self.index.stage >= Stage::Allocated
    }

    fn existing(&self, id: ValueId) -> Checked<&'a SsaValue> {
        self.index.value(id).ok_or_else(|| ("value", format!("v{} is in no block", id.0)))
    }

    fn end(&self, block: &Block) -> Checked {
        for (to, _) in &block.successors {
            require(self.index.block(*to).is_some(), "effect", || format!("b{} is gone", to.0))?;
        }
        for &control in &block.controls {
            let control = self.existing(control)?;
            if self.has_homes() && matches!(self.function.part(control), Part::Bits(_)) {
                self.register(control, 0)?;
            }
        }
        Ok(())
    }

    fn value(&self, value: &'a SsaValue) -> Checked {
        let (function, role) = (self.function, self.function.role(value));
        // A phi makes no code, so nothing depends on its arguments once it has a home.
        if !(self.has_homes() && role == Role::Phi) {
            value.args.iter().try_for_each(|&it| self.existing(it).map(drop))?;
        }
        if !self.has_homes() {
            return Ok(());
        }
        if matches!(role, Role::Spill | Role::Phi) {
            self.has_slot_of_its_kind(value)?;
        }
        if let Some(variable) =
            function.variable_of(self.index, value).filter(|_| self.index.stage == Stage::Emitted)
        {
            self.is_within_frame(&function.variables[variable as usize])?;
        }
        let arg = || self.existing(value.args.first().copied().unwrap_or(ValueId(0)));
        match (role, function.part(value)) {
            (Role::Copy, Part::Bits(width)) => {
                self.holds(self.register(arg()?, 0)?, width)?;
                self.writable(self.register(value, 0)?, width)
            }
            (Role::Reload, Part::Bits(width)) => {
                let size = self.slot(arg()?)?;
                require(width <= 8 * size, "width", || {
                    format!("it loads more than the {size} bytes of its slot")
                })?;
                self.writable(self.register(value, 0)?, width)
            }
            (Role::Spill, Part::Bits(width)) => {
                // A phi may be wider than its argument, and its readers then load all of the slot.
                let size = self.slot(value)?;
                let is_phi =
                    |it: &SsaValue| function.role(it) == Role::Phi && it.homes == value.homes;
                let fits = width == 8 * size
                    || width < 8 * size && !function.values(self.index.stage).any(is_phi);
                require(fits, "width", || {
                    format!("it stores {width} bits in a slot of {}", 8 * size)
                })?;
                self.holds(self.register(arg()?, 0)?, width)
            }
            (Role::Copy | Role::Reload | Role::Spill, Part::Flags) => {
                Err(("illegal-copy", "flags cannot be moved".into()))
            }
            (Role::Instruction | Role::Goroutine | Role::MakeResult, _) => self.instruction(value),
            _ => Ok(()),
        }
    }

    fn register(&self, value: &SsaValue, part: usize) -> Checked<Register> {
        let cause = || ("class", format!("v{} is in no register", value.id.0));
        value.home(part).register().ok_or_else(cause)
    }

    /// The bytes in the slot of `value`.
    fn slot(&self, value: &SsaValue) -> Checked<u32> {
        let Home::Slot { variable, offset, size } = value.home(0) else {
            return Err(("stack", format!("v{} is in no slot", value.id.0)));
        };
        let variable = &self.function.variables[variable as usize];
        let (name, end) = (&variable.name, i64::from(offset) + i64::from(size));
        require(offset >= 0 && end <= variable.size, "frame-size", || {
            format!("its slot is outside the {} bytes of {name}", variable.size)
        })?;
        Ok(size)
    }

    /// The collector scans a slot, and moves what it points to, by the slot's type.
    fn has_slot_of_its_kind(&self, value: &SsaValue) -> Checked {
        let of = self.function.type_of(value);
        let is_in_slot = matches!(value.home(0), Home::Slot { .. });
        require(!is_in_slot || of.has_pointers == value.is_in_pointer_slot, "root", || {
            let kind = if value.is_in_pointer_slot { "a" } else { "no" };
            format!(
                "it puts a {} in a slot that the collector takes to hold {kind} pointer",
                of.name
            )
        })
    }

    fn is_within_frame(&self, variable: &Variable) -> Checked {
        let (start, end) = match variable.is_parameter {
            true => (0, self.function.parameter_bytes),
            false => (-self.function.local_bytes, 0),
        };
        let Variable { name, offset, size, .. } = variable;
        require(*size == 0 || start <= *offset && offset + size <= end, "frame-size", || {
            format!("{name} is at offset {offset}, outside its frame")
        })
    }

    fn name(&self, register: Register) -> &str {
        self.function.machine.name(register)
    }

    fn holds(&self, register: Register, width: u32) -> Checked {
        let machine = &self.function.machine;
        let fits = width <= machine.word || !machine.general.has(register);
        require(fits, "width", || format!("{} cannot hold {width} bits", self.name(register)))
    }

    fn writable(&self, register: Register, width: u32) -> Checked {
        require(self.allocatable.has(register), "reserved", || {
            format!("it writes {}, which is not the allocator's to use", self.name(register))
        })?;
        self.holds(register, width)
    }

    fn within(&self, register: Register, mask: Mask) -> Checked {
        require(mask.has(register), if mask.only().is_some() { "fixed" } else { "class" }, || {
            let allowed: Vec<&str> = mask.iter().map(|it| self.name(it)).collect();
            format!("it has {} where it needs {}", self.name(register), allowed.join(" or "))
        })
    }

    fn instruction(&self, value: &'a SsaValue) -> Checked {
        let (function, mut inputs, mut outputs) = (self.function, Mask(0), Mask(0));
        for (position, arg) in self.index.args(value).enumerate() {
            if let Part::Bits(_) = function.part(arg) {
                let register = self.register(arg, 0)?;
                function
                    .input_mask(value, position)
                    .map_or(Ok(()), |it| self.within(register, it))?;
                inputs = inputs.with(register);
            }
        }
        for (index, &part) in function.type_of(value).parts.iter().enumerate() {
            let (Part::Bits(width), Some(mask)) = (part, function.output_mask(value, index)) else {
                continue;
            };
            let register = self.register(value, index)?;
            let name = self.name(register);
            self.within(register, mask)?;
            if function.role(value) != Role::Goroutine {
                self.writable(register, width)?;
            }
            require(!outputs.has(register), "results-overlap", || {
                format!("both results are in {name}")
            })?;
            let is_early = function.has(value, Traits::RESULT_NOT_IN_ARGS);
            require(!(is_early && inputs.has(register)), "early", || {
                format!("its result must be apart from its arguments, and {name} is both")
            })?;
            outputs = outputs.with(register);
        }
        if function.has(value, Traits::RESULT_IN_ARG0) {
            let first = self.index.args(value).next().map(|it| it.home(0));
            require(first == Some(value.home(0)), "tied", || {
                "its result must be in the register of its first argument".into()
            })?;
        }
        if function.has(value, Traits::NEEDS_TEMPORARY) {
            let temporary = value.temporary.ok_or(("class", "it has no temporary".into()))?;
            self.within(temporary, function.machine.general)?;
            self.writable(temporary, 0)?;
            require(!inputs.has(temporary) && !outputs.has(temporary), "early", || {
                format!("its temporary {} is also an operand", self.name(temporary))
            })?;
        }
        Ok(())
    }
}
