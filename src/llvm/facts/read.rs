//! Reads the records that `../exporter/` writes.

use super::*;
use crate::llvm::targets;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The width of a register that is in no class.
const SOME_WIDTH: u32 = 32;
const ABSENT: u32 = u32::MAX;

/// What a record completes.
pub(in crate::llvm) enum Message {
    Function,
    /// The end of a file, and whether LLVM compiled it without an error.
    Done(bool),
}

#[derive(Default)]
pub(in crate::llvm) struct Reader {
    machine: Machine,
    opcodes: FxHashMap<u32, Arc<Opcode>>,
    names: FxHashMap<String, Name>,
    /// By the words that name them.
    passes: FxHashMap<Vec<u8>, Arc<[Pass]>>,
    function: Function,
}

/// What is left of a record.
pub(super) struct Words<'a>(&'a [[u8; 4]]);

impl<'a> Words<'a> {
    fn take(&mut self, count: usize) -> Option<Self> {
        self.0.split_off(..count).map(Self)
    }

    pub(super) fn word(&mut self) -> Option<u32> {
        self.0.split_off_first().map(|&word| u32::from_ne_bytes(word))
    }

    fn optional(&mut self) -> Option<Option<u32>> {
        self.word().map(|word| (word != ABSENT).then_some(word))
    }

    fn position(&mut self) -> Option<Option<usize>> {
        Some(self.optional()?.map(|index| index as usize))
    }

    fn flag(&mut self) -> Option<bool> {
        Some(self.word()? != 0)
    }

    pub(super) fn wide(&mut self) -> Option<i64> {
        Some(i64::from(self.word()?) | i64::from(self.word()?) << 32)
    }

    /// A count, and then as many items.
    pub(super) fn many<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let count = self.word()? as usize;
        let mut items = Vec::with_capacity(count.min(self.0.len()));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Some(items)
    }

    pub(super) fn list<T>(&mut self, make: impl Fn(u32) -> T) -> Option<Vec<T>> {
        self.many(|words| words.word().map(&make))
    }

    fn text(&mut self) -> Option<String> {
        let length = self.word()? as usize;
        let bytes = self.take(length.div_ceil(4))?.0.as_flattened();
        Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
    }
}

impl Reader {
    /// Reads the record with this tag. None if it is malformed.
    pub(in crate::llvm) fn record(&mut self, tag: u32, bytes: &[u8]) -> Option<Option<Message>> {
        let words = &mut Words(bytes.as_chunks().0);
        // The order is that of `Tag` in ../exporter/wire.h.
        match tag {
            0 => self.machine(words)?,
            1 => {
                let (index, offset, _width) = (words.word()?, words.optional()?, words.word()?);
                let facts = Index { name: words.text()?, offset };
                Arc::make_mut(&mut self.machine.indices).insert(SubIndex(index), facts);
            }
            2 => self.register(words)?,
            3 => {
                let (class, width, name) = (Class(words.word()?), words.word()?, words.text()?);
                *entry(&mut self.machine.classes, class.0) = RegisterClass { name, width };
            }
            4 => self.part(words)?,
            5 => Arc::make_mut(&mut self.machine.masks).push(words.list(|word| word)?),
            6 => {
                let (number, address, bytes) = (words.word()?, words.position()?, words.word()?);
                let target_flags = words.wide()? as u64;
                self.opcode(number, &words.text()?, address, bytes, target_flags);
            }
            7 => self.form(words)?,
            8 => self.function = Function { name: words.text()?, ..Function::default() },
            9 => Arc::make_mut(&mut self.function.symbols).push(symbol(words)?),
            10 => self.inst(words)?,
            11 => self.function.snapshots.push(snapshot(words)?),
            12 => self.step(words)?,
            13 => {
                self.function.is_whole = true;
                return Some(Some(Message::Function));
            }
            14 => return Some(Some(Message::Done(words.flag()?))),
            15 => self.function.convention = Some(convention::convention(words)?),
            _ => return None,
        }
        Some(None)
    }

    /// The function with the steps that have been read so far.
    pub(in crate::llvm) fn take_function(&mut self) -> Function {
        Function { machine: self.machine.clone(), ..std::mem::take(&mut self.function) }
    }

    fn machine(&mut self, words: &mut Words) -> Option<()> {
        let (big_endian, lanes, has_flat_scratch) =
            (!words.flag()?, words.optional()?, words.flag()?);
        let name: Arc<str> = words.text()?.into();
        let architecture = match &*name {
            "i386" | "x86_64" => Architecture::X86,
            "s390x" => Architecture::SystemZ,
            "amdgcn" => Architecture::AmdGpu,
            name if name.starts_with("aarch64") => Architecture::AArch64,
            name if name.starts_with("riscv") => Architecture::RiscV,
            _ => Architecture::Other,
        };
        self.machine = Machine {
            name,
            architecture,
            big_endian,
            lanes,
            has_flat_scratch,
            ..Machine::default()
        };
        self.opcodes.clear();
        self.opcode(ABSENT, "IMPLICIT_DEF", None, 0, 0);
        Some(())
    }

    fn register(&mut self, words: &mut Words) -> Option<()> {
        let (reg, allocatable_width, other_width) =
            (Reg(words.word()?), words.word()?, words.word()?);
        let (width_as_part, is_constant, name) = (words.optional()?, words.flag()?, words.text()?);
        let (parts, units) = (words.list(|word| word)?, words.list(|word| word)?);
        let parts: Vec<_> =
            parts.as_chunks().0.iter().map(|&[at, it]| (SubIndex(at), Reg(it))).collect();
        let class_width = if allocatable_width > 0 { allocatable_width } else { other_width };
        let is_scalable = self.machine.architecture == Architecture::AArch64
            && name.strip_prefix('z').is_some_and(|number| number.parse::<u8>().is_ok());
        let width = match (class_width, width_as_part) {
            // An SVE register is longer than the NEON register in it, by an amount that is not known.
            _ if is_scalable => 2 * class_width,
            _ if !parts.is_empty() => class_width,
            (0, as_part) => as_part.unwrap_or(SOME_WIDTH),
            (_, as_part) => class_width.min(as_part.unwrap_or(u32::MAX)),
        };
        let (mut shape, is_tuple) = self.machine.join(&parts);
        if let Some(width @ 1..) = width.max(1).checked_sub(width_of(&shape)) {
            let is_filler = !shape.is_empty() || allocatable_width == 0;
            shape.push(Atom { owner: reg, width, is_filler });
        }
        let (width, is_extension) = (width_of(&shape), !is_tuple && !parts.is_empty());
        let register =
            Register { name, width, class_width, is_constant, is_extension, shape, parts, units };
        *entry(&mut self.machine.registers, reg.0) = Some(register.into());
        Some(())
    }

    fn part(&mut self, words: &mut Words) -> Option<()> {
        let (class, index, member) =
            (Class(words.word()?), SubIndex(words.word()?), Reg(words.word()?));
        let (machine, mut allowed) = (&mut self.machine, words.list(Reg)?);
        allowed.sort_unstable();
        allowed.dedup();
        let whole = machine.width_in(Some(class), member);
        let example =
            machine[member].parts.iter().find(|it| it.0 == index).map_or(member, |it| it.1);
        if let Some(runs) = machine.runs(example, member, whole) {
            let part = Part { runs, whole, example, allowed };
            Arc::make_mut(&mut machine.parts).insert((class, index), part.into());
        }
        Some(())
    }

    fn opcode(
        &mut self,
        number: u32,
        name: &str,
        address: Option<usize>,
        bytes: u32,
        target_flags: u64,
    ) {
        // An LEA has the operands of an address, and touches no memory.
        let address = address.filter(|_| !name.starts_with("LEA"));
        let described = targets::describe(self.machine.architecture, name, address.is_some());
        let [operation, unfolded] = [described.operation, described.unfolded].map(|text| {
            let number = self.names.len() as u32;
            let new = |text: &String| Name { number, text: text.as_str().into() };
            self.names.entry(text).or_insert_with_key(new).clone()
        });
        let (name, row, access_width) =
            (name.into(), described.row, (bytes > 0).then(|| 8 * bytes));
        let opcode = Opcode { name, operation, unfolded, row, address, access_width, target_flags };
        self.opcodes.insert(number, opcode.into());
    }

    fn form(&mut self, words: &mut Words) -> Option<()> {
        let from = self.opcodes.get(&words.word()?)?.operation.clone();
        let immediates = words.many(|words| Some((words.word()?, words.wide()?)))?;
        let operation = self.opcodes.get(&words.word()?)?.operation.clone();
        let mut symmetric = words.list(|at| at as usize)?;
        symmetric.sort_unstable();
        let operands = words.many(|words| match words.position()? {
            Some(index) => Some(FormOperand::Taken(index)),
            None => words.wide().map(FormOperand::Immediate),
        })?;
        let forms = Arc::make_mut(&mut self.machine.forms).entry(from).or_default();
        forms.entry(immediates.into()).or_insert(Form { operation, operands, symmetric }.into());
        Some(())
    }

    fn inst(&mut self, words: &mut Words) -> Option<()> {
        let (origin, opcode) = (Origin(words.word()?), self.opcodes.get(&words.word()?)?.clone());
        let (mut traits, spilled) = (Traits::from_bits(words.word()?)?, words.position()?);
        let mut operands = Vec::with_capacity(words.0.len() / 4);
        while !words.0.is_empty() {
            let operand = operand(words)?;
            traits |= match operand {
                Operand::Literal(Literal::Frame(_)) => Traits::HAS_FRAME_INDEX,
                Operand::Access(it) if it.is(Flags::IMPLICIT) && it.vreg().is_some() => {
                    Traits::HAS_IMPLICIT_VREG
                }
                _ => Traits::empty(),
            };
            if operand.access().is_some_and(|it| it.is(Flags::EARLY)) {
                traits |= Traits::CLOBBERS_EARLY;
            }
            operands.push(operand);
        }
        self.function.origins = self.function.origins.max(origin.0 as usize + 1);
        self.function.insts.push(Inst { origin, opcode, traits, spilled, operands });
        Some(())
    }

    fn step(&mut self, words: &mut Words) -> Option<()> {
        let latest = self.function.snapshots.len().checked_sub(1)?;
        let after = words.flag()?.then_some(latest);
        let disjoint = words.list(Origin)?.as_chunks().0.iter().copied().collect();
        let expanded = words.list(Origin)?.as_chunks().0.iter().map(|&[a, b]| (a, b)).collect();
        let key = words.0.as_flattened();
        if !self.passes.contains_key(key) {
            let passes =
                words.many(|it| Some(Pass { name: it.text()?.into(), title: it.text()? }))?;
            self.passes.insert(key.into(), passes.into());
        }
        // A step with no pass only brings the snapshot up to date.
        let passes = Some(self.passes[key].clone()).filter(|it| !it.is_empty());
        self.function.steps.extend(passes.map(|passes| Step {
            passes,
            after,
            latest,
            disjoint,
            expanded,
        }));
        Some(())
    }
}

fn entry<T: Clone + Default>(table: &mut Arc<Vec<T>>, index: u32) -> &mut T {
    let (table, index) = (Arc::make_mut(table), index as usize);
    table.resize(table.len().max(index + 1), T::default());
    &mut table[index]
}

fn symbol(words: &mut Words) -> Option<SymbolFacts> {
    let (is_pooled, zeros, ones) = (words.flag()?, words.word()?, words.word()?);
    let filling = [(0, 8 * zeros), (-1, 8 * ones)].into_iter().find(|it| it.1 > 0);
    let (jump_table, integer) = (words.position()?, words.flag()?.then_some(words.wide()?));
    Some(SymbolFacts { is_pooled, filling, integer, jump_table, text: words.text()? })
}

/// The order of the kinds is that of `Kind` in ../exporter/instructions.h.
fn operand(words: &mut Words) -> Option<Operand> {
    let (head, value, asked) = (words.word()?, words.wide()?, words.optional()?.map(Class));
    let (low, high) = (value as u32, (value >> 32) as u32);
    let storage = match head & 15 {
        0 => return Some(Operand::Literal(Literal::NoRegister)),
        1 => Storage::Physical(Reg(low)),
        2 => {
            let (class, part) = ((high >> 16).checked_sub(1).map(Class), SubIndex(high & 0xffff));
            Storage::Virtual { number: low, class, part }
        }
        3 => return Some(Operand::Literal(Literal::Immediate(value))),
        4 => return Some(Operand::Literal(Literal::Block(BlockNumber(low)))),
        5 => return Some(Operand::Literal(Literal::Mask(Mask(low)))),
        6 => return Some(Operand::Literal(Literal::Frame(low as i32))),
        7 => return Some(Operand::Literal(Literal::Symbol(Symbol(low)))),
        _ => return None,
    };
    let (flags, tied) = (Flags::from_bits(head as u16 >> 4)?, ((head >> 16) as u16).checked_sub(1));
    Some(Operand::Access(Access { storage, flags, tied, asked }))
}

fn snapshot(words: &mut Words) -> Option<Snapshot> {
    let first = words.word()? as i32;
    let objects = words.many(|words| {
        let (kind, bytes) = (words.word()?, words.wide()? as u64);
        Some(FrameObject {
            is_spill_slot: kind & 1 != 0,
            is_special: kind & 2 != 0,
            bytes,
            alignment: 1 << (kind >> 2).min(62),
            offset: words.wide()?,
        })
    })?;
    let _is_shrink_wrapped = words.word()?;
    let jump_tables = words.many(|words| words.list(BlockNumber))?;
    let mut blocks = words.many(block)?;
    for block in &mut blocks {
        block.branch = if words.flag()? { Some(branch(words)?) } else { None };
    }
    let (reserved, stack_pointer) =
        (Mask(words.word()?), Some(Reg(words.word()?)).filter(|it| it.0 != 0));
    let (frame, restored) = (Frame { first, objects }, words.list(Reg)?);
    Some(Snapshot { blocks, frame, jump_tables, reserved, stack_pointer, restored })
}

fn block(words: &mut Words) -> Option<Block> {
    let (number, name) = (BlockNumber(words.word()?), words.optional()?.map(Symbol));
    let is_asm_target = words.flag()?;
    let unwinder = match words.flag()? {
        true => {
            Some(Unwinder { preserved: words.optional()?.map(Mask), results: words.list(Reg)? })
        }
        false => None,
    };
    let (successors, insts) = (words.list(BlockNumber)?, words.list(InstId)?);
    Some(Block { number, name, is_asm_target, unwinder, successors, insts, branch: None })
}

fn branch(words: &mut Words) -> Option<Branch> {
    let (taken, otherwise) = (BlockNumber(words.word()?), words.optional()?.map(BlockNumber));
    let mut literals = || words.many(|words| operand(words)?.literal());
    Some(Branch { taken, otherwise, condition: literals()?, opposite: literals()? })
}
