//! What a move is made of. The types are generic in where bits are stored, so that moves can be
//! planned before slots have offsets.

use crate::Refusal;
use regproof_verify::{BitRange, ClassId, Constant, Known, Location, Opcode, Operand, PReg};

/// Where the bits of a finished move are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Store {
    Register(PReg),
    Frame,
}

/// Some consecutive bits of a store. Unlike a [`Location`], it may start within a frame byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Loc<S = Store> {
    pub(crate) store: S,
    pub(crate) start: i64,
    pub(crate) width: u32,
}

impl<S> Loc<S> {
    /// `width` of its bits, from `lo` up.
    pub(crate) fn slice(self, lo: u32, width: u32) -> Self {
        Self { start: self.start + i64::from(lo), width, ..self }
    }
}

impl<S: From<Store>> From<Location> for Loc<S> {
    fn from(location: Location) -> Self {
        let (store, start) = match location.register() {
            Some(reg) => (Store::Register(reg), location.bits().lo().into()),
            None => (Store::Frame, 8 * i64::from(location.frame_offset().unwrap_or(0))),
        };
        Self { store: store.into(), start, width: location.width() }
    }
}

impl Loc {
    pub(crate) fn register(self) -> Option<PReg> {
        match self.store {
            Store::Register(reg) => Some(reg),
            Store::Frame => None,
        }
    }

    /// The same bits as a location, if an operand can name them.
    #[inline]
    pub(crate) fn as_location(self) -> Option<Location> {
        match self.store {
            Store::Register(reg) => {
                let lo = u32::try_from(self.start).ok()?;
                Location::in_register(reg, BitRange::new(lo, lo + self.width)?)
            }
            Store::Frame if self.start % 8 != 0 => None,
            Store::Frame => Location::frame(i32::try_from(self.start / 8).ok()?, self.width),
        }
    }

    #[inline]
    pub(crate) fn location(self) -> Result<Location, Refusal> {
        self.as_location().ok_or_else(|| Refusal::new("an operand cannot name some frame bits"))
    }
}

/// A pure instruction with one result, of which a move takes the bits from `lo` up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Computation {
    pub(crate) opcode: Opcode,
    /// A vreg among them stands for the move's source.
    pub(crate) inputs: Vec<Operand>,
    pub(crate) width: u32,
    pub(crate) lo: u32,
    /// Where it can be computed, if not in its destination.
    pub(crate) class: ClassId,
}

/// One part of a parallel move. One whose ends are the same only says that those bits are live.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Move<S = Store> {
    pub(crate) to: Loc<S>,
    pub(crate) from: Option<Loc<S>>,
    /// What makes the new bits, if they are not a plain copy.
    pub(crate) computation: Option<Box<Computation>>,
}

impl<S: Copy + PartialEq> Move<S> {
    pub(crate) fn copy(to: Loc<S>, from: Loc<S>) -> Self {
        Self { to, from: Some(from), computation: None }
    }

    /// Sets `to` to `constant`, which is a value of `class`.
    pub(crate) fn constant(to: Loc<S>, constant: Constant, class: ClassId) -> Self {
        let (opcode, inputs) = (Known::Imm.into(), vec![constant.into()]);
        let computation = Computation { opcode, inputs, width: to.width, lo: 0, class };
        Self { to, from: None, computation: Some(Box::new(computation)) }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.from == Some(self.to) && self.computation.is_none()
    }

    /// The same move between other locations.
    pub(crate) fn map<T>(self, place: impl Fn(Loc<S>) -> Loc<T>) -> Move<T> {
        Move { to: place(self.to), from: self.from.map(place), computation: self.computation }
    }
}
