//! Reads the file that the exporter writes for a package. Each method mirrors one of the exporter's.

use super::code::Type;
use super::{
    Block, BlockId, Form, Function, Home, Machine, Mask, Opcode, Part, Position, Register, Role,
    SsaValue, Traits, ValueId, Variable,
};
use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use std::sync::Arc;

const MALFORMED: &str = "the exporter's output is malformed";
/// No ID is as great. It bounds the tables that are indexed by them.
const IDS: usize = 1 << 26;

/// A function that has yet to be read, which any thread can do.
pub(crate) struct Record {
    package: Arc<Package>,
    bytes: Vec<u8>,
}

struct Package {
    machine: Arc<Machine>,
    /// For Go's number of an opcode, its index in the machine.
    opcodes: FxHashMap<u64, usize>,
}

/// The functions of a package, in the order of their sources.
pub(crate) fn records(bytes: &[u8]) -> Result<Vec<Record>> {
    let mut wire = Wire(bytes);
    let mut read = || {
        let count = wire.bits()?;
        if count == 0 {
            return Some(Vec::new());
        }
        let package = Arc::new(wire.package()?);
        (0..count)
            .map(|_| Some(Record { package: package.clone(), bytes: wire.bytes()?.into() }))
            .collect()
    };
    read().filter(|_| wire.0.is_empty()).context(MALFORMED)
}

impl Record {
    pub(crate) fn read(&self) -> Result<Function> {
        let mut wire = Wire(&self.bytes);
        wire.function(&self.package).filter(|_| wire.0.is_empty()).context(MALFORMED)
    }
}

struct Wire<'a>(&'a [u8]);

impl<'a> Wire<'a> {
    #[inline]
    fn bits(&mut self) -> Option<u64> {
        let mut bits = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            bits |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(bits);
            }
        }
        None
    }

    #[inline]
    fn below(&mut self, limit: usize) -> Option<u32> {
        u32::try_from(self.bits()?).ok().filter(|&it| (it as usize) < limit)
    }

    fn number(&mut self) -> Option<u32> {
        self.below(usize::MAX)
    }

    fn signed(&mut self) -> Option<i64> {
        self.bits().map(|it| (it >> 1) as i64 ^ -((it & 1) as i64))
    }

    fn flags<const N: usize>(&mut self) -> Option<[bool; N]> {
        self.bits().map(|bits| std::array::from_fn(|index| bits >> index & 1 == 1))
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.number()? as usize;
        self.0.split_off(..len)
    }

    fn text(&mut self) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes()?).into())
    }

    #[inline]
    fn list<T, List: Default + Extend<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<List> {
        let mut list = List::default();
        for _ in 0..self.bits()? {
            list.extend([item(self)?]);
        }
        Some(list)
    }

    fn register(&mut self) -> Option<Register> {
        self.below(64).map(|it| Register(it as u8))
    }

    fn optional_register(&mut self) -> Option<Option<Register>> {
        self.below(65).map(|it| Some(Register(it.checked_sub(1)? as u8)))
    }

    fn mask(&mut self) -> Option<Mask> {
        self.bits().map(Mask)
    }

    fn package(&mut self) -> Option<Package> {
        let (architecture, word, registers) =
            (self.text()?, 8 * self.below(9)?, self.list(Self::text)?);
        let (general, float, special) = (self.mask()?, self.mask()?, self.mask()?);
        let (integer_arguments, float_arguments) =
            (self.list(Self::register)?, self.list(Self::register)?);
        let (frame_pointer, link) = (self.optional_register()?, self.optional_register()?);
        let [keeps_frame_pointer, links_dynamically, optimises, is_big_endian] = self.flags()?;
        let (numbers, opcodes): (Vec<u64>, _) = self.list(|it| it.bits().zip(it.opcode()))?;
        let machine = Machine {
            architecture,
            word,
            registers,
            general,
            float,
            special,
            integer_arguments,
            float_arguments,
            frame_pointer: frame_pointer.filter(|_| keeps_frame_pointer),
            link,
            links_dynamically,
            optimises,
            is_big_endian,
            opcodes,
        };
        (machine.registers.len() <= 64).then(|| Package {
            machine: machine.into(),
            opcodes: numbers.into_iter().zip(0..).collect(),
        })
    }

    fn opcode(&mut self) -> Option<Opcode> {
        let (name, traits) = (self.text()?, Traits::from_bits(self.number()?)?);
        let mut operands = || self.list(|it| Some((it.number()? as usize, it.mask()?)));
        let (inputs, outputs, role) = (operands()?, operands()?, Role::of(&name, traits));
        Some(Opcode { name, role, traits, inputs, outputs, clobbers: self.mask()? })
    }

    /// The ABI numbers the float registers after the others.
    fn parameters(&mut self, machine: &Machine) -> Option<Vec<Register>> {
        let all = machine.integer_arguments.iter().chain(&machine.float_arguments);
        self.list(|it| all.clone().nth(it.number()? as usize).copied())
    }

    fn function(&mut self, package: &Package) -> Option<Function> {
        let mut function = Function {
            machine: package.machine.clone(),
            name: self.text()?,
            file: self.text()?,
            line: self.number()?,
            local_bytes: self.signed()?.max(0),
            parameter_bytes: self.signed()?,
            results: self.parameters(&package.machine)?,
            forms: self.list(|it| it.form(package))?,
            types: self.list(Self::type_)?,
            variables: self.list(Self::variable)?,
            files: self.list(Self::text)?,
            kinds: self.list(Self::text)?,
            snapshots: Default::default(),
        };
        let mut named = function.forms.iter().filter_map(|it| it.variable);
        named.all(|it| (it as usize) < function.variables.len()).then_some(())?;
        for stage in 0..function.snapshots.len() {
            function.snapshots[stage] = self.list(|it| it.block(&function))?;
        }
        Some(function)
    }

    fn form(&mut self, package: &Package) -> Option<Form> {
        Some(Form {
            opcode: *package.opcodes.get(&self.bits()?)?,
            aux_int: self.signed()?,
            aux: self.text()?,
            variable: self.number()?.checked_sub(1),
            arguments: self.parameters(&package.machine)?,
            results: self.parameters(&package.machine)?,
        })
    }

    fn type_(&mut self) -> Option<Type> {
        let (name, [is_tuple, has_pointers]) = (self.text()?, self.flags()?);
        let part = |wire: &mut Self| {
            Some(match wire.number()? {
                0 | 2 => Part::Placeless,
                1 => Part::Flags,
                size => Part::Bits((size - 2).checked_mul(8)?),
            })
        };
        Some(Type { name, is_tuple, has_pointers, parts: self.list(part)? })
    }

    fn variable(&mut self) -> Option<Variable> {
        let (name, [is_parameter]) = (self.text()?, self.flags()?);
        let offset = i32::try_from(self.signed()?).ok()?.into();
        Some(Variable { name, is_parameter, offset, size: self.number()?.into() })
    }

    fn reference(&mut self) -> Option<ValueId> {
        self.below(IDS).map(ValueId)
    }

    fn position(&mut self, function: &Function) -> Option<Position> {
        Some(Position { file: self.below(function.files.len())?, line: self.number()? })
    }

    fn block(&mut self, function: &Function) -> Option<Block> {
        Some(Block {
            id: BlockId(self.below(IDS)?),
            kind: self.below(function.kinds.len())?,
            position: self.position(function)?,
            controls: self.list(Self::reference)?,
            successors: self.list(|it| Some((BlockId(it.below(IDS)?), it.number()?)))?,
            values: self.list(|it| it.value(function))?,
        })
    }

    fn value(&mut self, function: &Function) -> Option<SsaValue> {
        Some(SsaValue {
            id: self.reference()?,
            form: self.below(function.forms.len())?,
            of: self.below(function.types.len())?,
            position: self.position(function)?,
            args: self.list(Self::reference)?,
            homes: self.list(|it| it.home(function))?,
            is_in_pointer_slot: self.flags::<1>()?[0],
            temporary: self.home(function)?.register(),
        })
    }

    fn home(&mut self, function: &Function) -> Option<Home> {
        Some(match self.below(2 + 64)? {
            0 => Home::None,
            1 => Home::Slot {
                variable: self.below(function.variables.len())?,
                offset: self.signed()?.try_into().ok()?,
                size: self.below(1 << 28)?,
            },
            number => Home::Register(Register(number as u8 - 2)),
        })
    }
}
