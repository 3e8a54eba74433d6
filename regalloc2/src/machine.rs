//! Where a `MachineEnv` lets the values of one function be.
//!
//! Only the classes that the function has values of exist: a client need not know the slot size of
//! any other, and Cranelift panics when it is asked.

use crate::{Stop, invalid};
use regalloc2::{Allocation, Function, MachineEnv, PReg, PRegSet, RegClass};
use regproof_verify::limits::MAX_WIDTH;
use std::ops::Range;

pub(crate) const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];
/// The bytes of the widest value.
pub(crate) const WIDEST: usize = MAX_WIDTH as usize / 8;
/// The bytes in a slot, unless that makes a class too wide.
const SLOT_BYTES: usize = 8;

/// A rule's short name, and what is wrong with a place.
pub(crate) type Misplaced = (&'static str, &'static str);

pub(crate) struct Machine {
    /// The slots that a value of each class takes; 0 if the function has none.
    sizes: [usize; 3],
    pub(crate) slot_bytes: usize,
    names_last_slot: bool,
    pub(crate) allocatable: PRegSet,
    pub(crate) scratch: PRegSet,
    /// The fixed stack slots.
    pub(crate) on_stack: PRegSet,
    /// What some constraint names.
    pub(crate) fixed: PRegSet,
    /// The registers and fixed stack slots that may hold a value.
    pub(crate) places: PRegSet,
}

impl Machine {
    pub(crate) fn new(
        function: &impl Function,
        env: &MachineEnv,
        in_use: [bool; 3],
        fixed: PRegSet,
    ) -> Result<Self, Stop> {
        let sizes =
            CLASSES.map(|class| in_use[class as usize].then(|| function.spillslot_size(class)));
        if let Some(size) = sizes.iter().flatten().find(|size| !(1..=WIDEST).contains(size)) {
            return Err(invalid(format!("a class takes {size} slots, and not 1 to {WIDEST}")));
        }
        let sizes = sizes.map(|size| size.unwrap_or(0));
        let slot_bytes =
            if sizes.iter().all(|size| size * SLOT_BYTES <= WIDEST) { SLOT_BYTES } else { 1 };
        let allocatable = PRegSet::from(env);
        let scratch: PRegSet = env.scratch_by_class.into_iter().flatten().collect();
        let on_stack: PRegSet = env.fixed_stack_slots.iter().copied().collect();
        let twice = allocatable & scratch | on_stack & (allocatable | scratch);
        if let Some(reg) = twice.into_iter().next() {
            let roles = "allocatable, scratch and a fixed stack slot";
            return Err(invalid(format!("the environment makes {reg} two of {roles}")));
        }
        let (places, names_last_slot) = (
            allocatable | scratch | fixed | on_stack,
            function.multi_spillslot_named_by_last_slot(),
        );
        Ok(Self {
            sizes,
            slot_bytes,
            names_last_slot,
            allocatable,
            scratch,
            on_stack,
            fixed,
            places,
        })
    }

    /// The bits in a value of `class`; 0 if the function has none.
    #[inline]
    pub(crate) fn width(&self, class: RegClass) -> u32 {
        (self.sizes[class as usize] * self.slot_bytes * 8) as u32
    }

    /// The register that `at` is, unless it is on the stack.
    #[inline]
    pub(crate) fn register(&self, at: Allocation) -> Option<PReg> {
        at.as_reg().filter(|&reg| !self.on_stack.contains(reg))
    }

    /// The slots that a value of `class` takes when it is in the one with this number.
    #[inline]
    pub(crate) fn slots(&self, number: usize, class: RegClass) -> Range<isize> {
        let count = self.sizes[class as usize].max(1) as isize;
        let first = number as isize - if self.names_last_slot { count - 1 } else { 0 };
        first..first + count
    }

    /// Whether `at` is any place at all for a value of `class`.
    #[inline]
    pub(crate) fn has_place(&self, at: Allocation, class: RegClass) -> Result<(), Misplaced> {
        match at.as_reg() {
            Some(reg) if reg.class() != class => Err(("class", "which is of another class")),
            Some(reg) if !self.places.contains(reg) || self.width(class) == 0 => {
                Err(("class", "which no value may be in"))
            }
            None if at.is_none() => Err(("class", "which is no place")),
            _ => Ok(()),
        }
    }

    /// The class of the value that an edit moves: that of a register among its ends.
    #[inline]
    pub(crate) fn class_of_move(&self, from: Allocation, to: Allocation) -> Option<RegClass> {
        self.register(from).or(self.register(to)).map(PReg::class)
    }
}
