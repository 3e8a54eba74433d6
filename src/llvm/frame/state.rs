//! What is known at one point of the code after: the stack pointer, and where addresses are kept.
//!
//! Invariant: a register or a cell that is not listed holds an unknown value.

use super::Subject;
use super::effect::Extent;
use super::value::{AbstractValue, Bounds, Sum, Symbol};
use crate::llvm::facts::{Machine, Reg};
use crate::llvm::targets::is_zero;
use smallvec::SmallVec;

/// A call sequence whose code has read the stack pointer, to place an argument.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Arguments {
    pub(super) sequence: u32,
    /// How far inserted code has moved the stack pointer since. None if an argument is misplaced.
    pub(super) skew: Option<i64>,
}

#[derive(Clone, PartialEq)]
pub(super) struct State {
    pub(super) sp: AbstractValue,
    pub(super) registers: SmallVec<[(Reg, AbstractValue); 3]>,
    /// What inserted code has stored, where that is an address.
    pub(super) cells: Vec<(Extent, Sum)>,
    /// The word at the stack pointer, where the ABI has a back chain.
    pub(super) chain: AbstractValue,
    /// An aligned address that a branch has found to be below the second, which the stack pointer was.
    pub(super) apart: Option<[Sum; 2]>,
    /// The highest stack pointer since an object was first used. None if none has been.
    pub(super) ceiling: Option<AbstractValue>,
    /// Whether the address of an object has been taken.
    pub(super) has_escaped: bool,
    pub(super) arguments: Option<Arguments>,
}

/// The value of `wanted`, if `held` has `value` and the two start with the same bit.
pub(super) fn as_register(
    subject: &Subject,
    held: Reg,
    value: AbstractValue,
    wanted: Reg,
) -> AbstractValue {
    let [held, wanted] = [held, wanted].map(|it| &subject.machine[it]);
    let is_address = i64::from(held.width) >= 8 * subject.convention.pointer_bytes;
    match value.constant() {
        _ if held.shape.first() != wanted.shape.first() => value.blurred(value),
        _ if wanted.width <= held.width => value.wrapped(wanted.width),
        Some(low) if held.width == 32 && wanted.width == 64 && subject.table.zero_extends => {
            i64::from(low as u32).into()
        }
        None if is_address && wanted.width <= 64 => value,
        _ => value.blurred(value),
    }
}

impl State {
    pub(super) fn on_entry() -> Self {
        let (registers, cells) = Default::default();
        let sp = Symbol::Stack.into();
        Self {
            sp,
            registers,
            cells,
            chain: AbstractValue::Unknown,
            apart: None,
            ceiling: None,
            has_escaped: false,
            arguments: None,
        }
    }

    pub(super) fn read(&self, subject: &Subject, reg: Reg) -> AbstractValue {
        let machine = subject.machine;
        if subject.is_stack_pointer(reg) {
            return as_register(subject, subject.stack_pointer, self.sp, reg);
        }
        match self.registers.iter().find(|it| machine.overlap(it.0, reg)) {
            Some(&(held, value)) => as_register(subject, held, value, reg),
            None if is_zero(machine, &machine[reg].name) => 0.into(),
            None => AbstractValue::Unknown,
        }
    }

    /// Of any register but the stack pointer.
    pub(super) fn write(&mut self, machine: &Machine, reg: Reg, value: AbstractValue) {
        self.registers.retain(|it| !machine.overlap(it.0, reg));
        if value != AbstractValue::Unknown
            && !machine[reg].is_constant
            && !is_zero(machine, &machine[reg].name)
        {
            self.registers.push((reg, value.wrapped(machine[reg].width)));
        }
    }

    pub(super) fn move_stack(&mut self, bounds: &Bounds, sp: AbstractValue) {
        self.sp = sp;
        self.ceiling = self.ceiling.map(|it| higher(bounds, it, sp));
    }

    pub(super) fn touch(&mut self) {
        self.ceiling.get_or_insert(self.sp);
    }

    pub(super) fn forget_cells_below(&mut self, bounds: &Bounds, limit: AbstractValue) {
        self.cells.retain(|it| bounds.is_at_most(limit, it.0.address));
    }

    /// After an alloca, the same symbol stands for another address.
    pub(super) fn forget_dynamic(&mut self) {
        let is_stale = |value: AbstractValue| value.has(|it| it == Symbol::Dynamic);
        self.registers.retain(|it| !is_stale(it.1));
        self.cells.retain(|it| !is_stale(it.0.address) && !is_stale(it.1.into()));
    }

    /// Keeps what `other` has too. True if that is less than it had.
    pub(super) fn join(&mut self, bounds: &Bounds, other: &Self, follows_pointers: bool) -> bool {
        if self == other {
            return false;
        }
        let old = self.clone();
        self.sp = joined_stack(bounds, self.sp, other.sp);
        self.cells.retain(|it| other.cells.contains(it));
        self.apart.take_if(|it| Some(*it) != other.apart);
        if self.chain != other.chain {
            self.chain = AbstractValue::Unknown;
        }
        for entry in self.registers.iter_mut().filter(|it| !other.registers.contains(it)) {
            entry.1 =
                if follows_pointers { entry.1.blurred(entry.1) } else { AbstractValue::Unknown };
        }
        self.registers.retain(|it| it.1 != AbstractValue::Unknown);
        for &(reg, _) in
            other.registers.iter().filter(|it| follows_pointers && it.1.may_be_in_frame())
        {
            if self.registers.iter().all(|it| it.0 != reg) {
                self.registers.push((reg, AbstractValue::Derived));
            }
        }
        self.ceiling = match (self.ceiling, other.ceiling) {
            (Some(a), Some(b)) => Some(higher(bounds, a, b)),
            (a, b) => a.or(b),
        };
        self.has_escaped |= other.has_escaped;
        self.arguments = match (self.arguments, other.arguments) {
            (Some(a), Some(b)) if a != b => Some(Arguments { skew: None, ..a }),
            (a, b) => a.or(b),
        };
        *self != old
    }
}

fn higher(bounds: &Bounds, a: AbstractValue, b: AbstractValue) -> AbstractValue {
    let top =
        a.top().zip(b.top()).and_then(|(a, b)| if a == b { Some(a) } else { bounds.higher(a, b) });
    top.map_or(AbstractValue::Derived, AbstractValue::Exact)
}

fn joined_stack(bounds: &Bounds, old: AbstractValue, new: AbstractValue) -> AbstractValue {
    // A path without an alloca has the stack pointer that one of no bytes would give.
    let covers = |dynamic: AbstractValue, fixed: AbstractValue| {
        let Some(sum) = dynamic.exact().filter(|it| it.base() == Some(Symbol::Dynamic)) else {
            return false;
        };
        let start = fixed - sum.offset();
        fixed.static_address().is_some()
            && bounds.floor.is_some_and(|floor| bounds.is_at_most(start, floor.into()))
            && bounds.alignment(start) >= bounds.stack_alignment
    };
    let stride = |it| if let AbstractValue::AtMost(_, stride) = it { stride } else { 0 };
    let lowered = || {
        let (a, b) = (old.top()?, new.top()?);
        let top = bounds.higher(a, b)?;
        let distance = a.minus(b).and_then(|it| it.constant()).map_or(1, i64::unsigned_abs);
        // A loop that raises it would go on for ever.
        let has_risen = stride(old) > 0 && top != a;
        (!has_risen)
            .then(|| AbstractValue::AtMost(top, gcd(gcd(stride(old), stride(new)), distance)))
    };
    match () {
        () if old == new || covers(old, new) => old,
        () if covers(new, old) => new,
        () => lowered().unwrap_or(AbstractValue::Derived),
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
