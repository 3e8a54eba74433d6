//! Lays the values, registers and slots of a step out as variables.
//!
//! Invariant: two slots share a bit exactly if they share a byte: of one variable before the frame
//! is laid out, and of the frame after that.

use crate::go::facts::{Function, Home, Mask, Part, Register, Stage, ValueId};
use crate::go::step::Step;
use regproof_verify::pair::{Builder, Place};
use rustc_hash::FxHashMap;

/// Enough that two comparisons seldom agree in a run.
pub(super) const FLAG_BITS: u32 = 32;

/// The low bits of a register, and the others if there are any.
pub(super) type Halves = (Place, Option<Place>);

pub(super) struct Places {
    pub(super) flags: Place,
    /// The registers that are a home of some value. No other is ever read.
    pub(super) in_use: Mask,
    word: u32,
    general: Mask,
    /// The width of every other register.
    widest: u32,
    stage: Stage,
    registers: [Option<Place>; 64],
    halves: FxHashMap<(u8, u32), Halves>,
    /// By value, index of the part, and width.
    values: FxHashMap<(u32, u32, u32), Place>,
}

impl Places {
    pub(super) fn new(step: Step, pair: &mut Builder) -> Self {
        let (function, stage) = (step.function, step.after.stage);
        let parts = function.types.iter().flat_map(|it| &it.parts);
        let widths = parts.filter_map(|it| if let Part::Bits(it) = it { Some(*it) } else { None });
        let homes = function.values(stage).flat_map(|it| &it.homes);
        let machine = &function.machine;
        Self {
            flags: pair.variable(FLAG_BITS),
            in_use: Mask::of(homes.filter_map(|it| it.register())),
            word: machine.word,
            general: machine.general,
            widest: widths.fold(64, u32::max),
            stage,
            registers: [None; 64],
            halves: FxHashMap::default(),
            values: FxHashMap::default(),
        }
    }

    pub(super) fn register(&mut self, pair: &mut Builder, register: Register) -> Place {
        let width = if self.general.has(register) { self.word } else { self.widest };
        *self.registers[usize::from(register.0)].get_or_insert_with(|| pair.argument(width))
    }

    pub(super) fn halves(&mut self, pair: &mut Builder, register: Register, low: u32) -> Halves {
        let whole = self.register(pair, register);
        let Some(rest) = pair.width(whole).checked_sub(low).filter(|&it| it > 0) else {
            return (whole, None);
        };
        let cut = || (pair.slice(whole, 0, low), Some(pair.slice(whole, low, rest)));
        *self.halves.entry((register.0, low)).or_insert_with(cut)
    }

    /// The `width` bits that a load at `home` reads, or its low bits if it is a register.
    pub(super) fn at(
        &mut self,
        pair: &mut Builder,
        function: &Function,
        home: Home,
        width: u32,
    ) -> Place {
        match home {
            Home::None => pair.variable(width),
            Home::Register(register) => self.halves(pair, register, width).0,
            Home::Slot { variable, offset, .. } => {
                let start = match self.stage {
                    Stage::Emitted => function.variables[variable as usize].offset,
                    _ => i64::from(variable) << 33,
                };
                let address = 8 * (start + i64::from(offset));
                // Seen in a mirror, a big-endian frame has the low bits first.
                let mirrored = -address - i64::from(width);
                pair.memory(if function.machine.is_big_endian { mirrored } else { address }, width)
            }
        }
    }

    /// The variable for a part of a value that has no home yet. Each starts with bits of its own,
    /// so that no read of it is excused as a read of undefined bits.
    pub(super) fn value(
        &mut self,
        pair: &mut Builder,
        id: ValueId,
        part: usize,
        width: u32,
    ) -> Place {
        *self.values.entry((id.0, part as u32, width)).or_insert_with(|| pair.argument(width))
    }
}
