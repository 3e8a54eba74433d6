//! The value that each vreg has at a point, and reads and writes of some of its bits.

use super::Translation;
use super::targets::Type;
use regproof_verify::{BitRange, Constant, Operand, VirtualOperand};
use std::fmt;

#[derive(Clone)]
pub(super) struct IrValue {
    pub(super) name: String,
    pub(super) of: Type,
}

impl fmt::Display for IrValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.of, self.name)
    }
}

fn shuffle(lanes: impl ExactSizeIterator<Item = u32>) -> String {
    let count = lanes.len();
    format!(
        "<{count} x i32> <{}>",
        lanes.map(|lane| format!("i32 {lane}")).collect::<Vec<_>>().join(", ")
    )
}

/// The lanes that `bits` are of a value of this type, if they are whole ones.
fn lanes(of: Type, bits: BitRange) -> Option<std::ops::Range<u32>> {
    let is_aligned = bits.lo().is_multiple_of(32)
        && bits.width().is_multiple_of(32)
        && bits.width().is_power_of_two();
    (matches!(of, Type::Vector(_)) && is_aligned && bits.hi() <= of.width())
        .then(|| bits.lo() / 32..bits.hi() / 32)
}

impl Translation<'_> {
    pub(super) fn emit(&mut self, of: Type, operation: String) -> IrValue {
        self.names += 1;
        let name = format!("%t{}", self.names);
        self.line(format!("  {name} = {operation}"));
        IrValue { name, of }
    }

    pub(super) fn convert(&mut self, value: IrValue, to: Type) -> IrValue {
        let (from, wide) = (value.of, Type::Integer(to.width()));
        match from {
            _ if from == to => value,
            _ if value.name == "undef" => IrValue { of: to, ..value },
            _ if from.width() == to.width() => self.emit(to, format!("bitcast {value} to {to}")),
            Type::Integer(width) => {
                let how = if width < to.width() { "zext" } else { "trunc" };
                let resized = self.emit(wide, format!("{how} {value} to {wide}"));
                self.convert(resized, to)
            }
            _ => {
                let bits = self.convert(value, Type::Integer(from.width()));
                self.convert(bits, to)
            }
        }
    }

    /// Something that an allocator may make again: a number, an address, or a load from the pool.
    pub(super) fn constant(&mut self, constant: &Constant, of: Type) -> IrValue {
        let Some(number) = constant.as_int() else {
            let offset = constant.to_string().len();
            let name =
                format!("ptrtoint (ptr getelementptr (i8, ptr @table, i64 {offset}) to i64)");
            return self.convert(IrValue { name, of: Type::Integer(64) }, of);
        };
        let number = number.to_i64().unwrap_or(-1);
        let name = match of {
            Type::Integer(width) => {
                (number << (64 - width.min(64)) >> (64 - width.min(64))).to_string()
            }
            Type::Float | Type::Double => format!("{}.0", number as i16),
            Type::Vector(lanes) => {
                format!("<{}>", vec![format!("i32 {}", number as i32); lanes as usize].join(", "))
            }
        };
        IrValue { name, of }
    }

    pub(super) fn read_as(&mut self, operand: &Operand, of: Type) -> IrValue {
        let value = match operand {
            Operand::Virtual(operand) => self.read(operand),
            Operand::Constant(constant) => self.constant(constant, of),
            _ => IrValue { name: "undef".into(), of },
        };
        self.convert(value, of)
    }

    fn whole(&self, operand: &VirtualOperand) -> IrValue {
        let undefined = || IrValue { name: "undef".into(), of: self.type_of(operand.vreg) };
        self.current.get(&operand.vreg).cloned().unwrap_or_else(undefined)
    }

    /// The type in which `operand` is read or written. Bits that are no sub-register are widened.
    pub(super) fn operand_type(&self, operand: &VirtualOperand) -> Type {
        let whole = self.type_of(operand.vreg);
        match operand.bits {
            Some(bits)
                if lanes(whole, bits).is_some()
                    && (self.description.is_kernel || bits.width() >= 128) =>
            {
                Type::of_lanes(bits.width())
            }
            Some(bits)
                if whole == Type::Integer(64)
                    && bits.width() == 32
                    && self.description.name != "riscv64"
                    && self.foreign().is_none() =>
            {
                Type::Integer(32)
            }
            _ => whole,
        }
    }

    fn read(&mut self, operand: &VirtualOperand) -> IrValue {
        let whole = self.whole(operand);
        let Some(bits) = operand.bits else { return whole };
        match (lanes(whole.of, bits), whole.of) {
            (Some(lanes), _) if lanes.len() == 1 => {
                self.emit(Type::Integer(32), format!("extractelement {whole}, i32 {}", lanes.start))
            }
            (Some(lanes), of) => self.emit(
                Type::of_lanes(bits.width()),
                format!("shufflevector {whole}, {of} undef, {}", shuffle(lanes)),
            ),
            (None, Type::Integer(width)) if bits.hi() <= width => {
                let shifted = self.emit(whole.of, format!("lshr {whole}, {}", bits.lo()));
                self.convert(shifted, Type::Integer(bits.width()))
            }
            _ => whole,
        }
    }

    pub(super) fn write(&mut self, operand: &Operand, value: IrValue) {
        let Some(operand) = operand.as_virtual() else { return };
        let old = self.whole(operand);
        let new = match (operand.bits.and_then(|bits| lanes(old.of, bits)), operand.bits, old.of) {
            (Some(lanes), ..) => {
                let part = self.convert(value, Type::of_lanes(32 * lanes.len() as u32));
                lanes.clone().fold(old, |vector, lane| {
                    let element = match lanes.len() {
                        1 => part.clone(),
                        _ => self.emit(
                            Type::Integer(32),
                            format!("extractelement {part}, i32 {}", lane - lanes.start),
                        ),
                    };
                    self.emit(vector.of, format!("insertelement {vector}, {element}, i32 {lane}"))
                })
            }
            (None, Some(bits), of @ Type::Integer(width @ ..=64)) if bits.hi() <= width => {
                let part = self.convert(value, Type::Integer(bits.width()));
                let part = self.convert(part, of);
                let part = self.emit(of, format!("shl {part}, {}", bits.lo()));
                let mask = self
                    .constant(&(!(u64::MAX >> (64 - bits.width()) << bits.lo()) as i64).into(), of);
                let kept = self.emit(of, format!("and {old}, {}", mask.name));
                self.emit(of, format!("or {kept}, {}", part.name))
            }
            _ => self.convert(value, old.of),
        };
        self.current.insert(operand.vreg, new);
    }
}
