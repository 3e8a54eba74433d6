//! Writes the step that makes an AMDGPU frame as two programs without one.
//!
//! Each lane has a frame of its own, so a spill is a copy under the mask, to a slot for its address.
//! The program before restores at each return what the caller counts on: the callee-saved registers,
//! and the inactive lanes of every vector register. The kernel proves that the program after does.
//!
//! Invariant: where LLVM says that an object lies is a claim. Each access is held to it, and the
//! objects and slots are held to lie apart, and below the stack pointer at each call. What a kernel's
//! prologue writes to reserved registers, to set up its scratch memory, is taken on trust.

mod addresses;
mod after;
mod broadcasts;
mod carries;

use super::Plain;
use super::program::Program;
use crate::llvm::facts::{
    Attributes, Block, Convention, Flags, Function, Inst, Literal, Machine, Opcode, Operand,
    Origin, Reg, Snapshot, Storage, Traits,
};
use crate::llvm::lower::Unsupported;
use crate::llvm::rules::Breach;
use crate::llvm::targets::{Row, amdgpu, operand};
use crate::llvm::twins::Twins;
use addresses::Address;
use regproof_verify::pair::Side;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const WORD: i64 = 4;
/// Above the index of any real object. The frame's own address is this symbol, plus its offset.
const FRAME_SYMBOL: i32 = 1 << 30;

struct Rewriter<'a> {
    function: &'a Function,
    machine: &'a Machine,
    before: &'a Snapshot,
    after: &'a Snapshot,
    twins: &'a Twins<'a>,
    convention: &'a Convention,
    program: Program,
    /// It is called by the hardware, so its frame starts at address 0.
    is_entry: bool,
    /// Each instruction that only computes from an object's address, which the frame's code may do in
    /// any way, with whether its carry is read.
    computed: FxHashMap<Origin, bool>,
    /// By its offset, each word that frame code spills to, and the first instruction that does.
    slots: BTreeMap<i64, (Storage, Origin)>,
    broadcasts: broadcasts::Broadcasts,
    /// Where the stack pointer is while the function's own code runs, and a call or an access there.
    top: Option<(Address, Origin)>,
    breach: Option<Breach>,
    doubt: Option<String>,
}

pub(super) fn without_frame<'a>(
    function: &'a Function,
    [before, after]: [&'a Snapshot; 2],
    twins: &'a Twins<'a>,
) -> Result<Plain, Unsupported> {
    let unsupported = |cause: &str| Unsupported(cause.into());
    let convention = function
        .convention
        .as_ref()
        .ok_or_else(|| unsupported("LLVM has not described the frame"))?;
    let is_entry = convention
        .calling
        .is_gpu_entry()
        .ok_or_else(|| unsupported("its calling convention has no meaning"))?;
    // MIR may say so of a function with any convention. Only an entry has no register for its frame.
    let is_entry = is_entry || convention.frame_register == Reg(0);
    if convention.has(Attributes::HAS_DYNAMIC_OBJECTS | Attributes::TAKES_FRAME_ADDRESS) {
        return Err(unsupported(
            "a frame of varying size, or whose address is taken, has no meaning on a GPU",
        ));
    }
    let (machine, program) = (&function.machine, Program::new(function, before));
    let (slots, broadcasts, top, breach, doubt) = Default::default();
    let mut rewriter = Rewriter {
        function,
        machine,
        before,
        after,
        twins,
        convention,
        program,
        is_entry,
        computed: carries::computed_addresses(function, before),
        slots,
        broadcasts,
        top,
        breach,
        doubt,
    };
    let preserved = rewriter.preserved();
    let mut blocks = [rewriter.before(&preserved)?, rewriter.after()?];
    rewriter.check_layout();
    let Rewriter { mut program, mut breach, doubt, .. } = rewriter;
    // What the frame's other code means makes no operand fit.
    let doubt = doubt.filter(|_| breach.as_ref().is_none_or(|it| it.rule != "class"));
    if let Some((breach, entry)) = breach.as_mut().zip(blocks[1].first_mut()) {
        breach.origin = program.stand_for(Side::After, breach.origin);
        program.nothing();
        entry.insts.splice(..0, program.block.drain(..));
    }
    let restored: Vec<Reg> = preserved.into_keys().collect();
    let vectors =
        [before, after].into_iter().flat_map(|it| function.code(it)).flat_map(|it| it.1.defined());
    let mut ordinary: Vec<Reg> =
        vectors.filter(|&it| amdgpu::is_vector(machine, Storage::Physical(it))).collect();
    ordinary.extend(&restored);
    ordinary.sort_unstable();
    ordinary.dedup();
    let reserved = program.function.machine.mask_without(after.reserved, &ordinary);
    let snapshots =
        blocks.map(|it| Snapshot { reserved, restored: restored.clone(), ..before.with_code(it) });
    Ok(Plain { function: program.finish(snapshots), breach, doubt, gap: None, unjudged: None })
}

impl Address {
    fn symbol(self) -> Option<i32> {
        let symbol = FRAME_SYMBOL.checked_add(self.offset.try_into().ok()?)?;
        (self.frames == 1 && symbol > FRAME_SYMBOL / 2).then_some(symbol)
    }

    /// Whether [`Rewriter::set_address`] has a term for it.
    fn has_a_name(self) -> bool {
        self.index.is_some() || self.frames == 0 || self.symbol().is_some()
    }
}

impl Rewriter<'_> {
    fn unsupported(&self, inst: &Inst, remark: &str) -> Unsupported {
        Unsupported(format!("`{}` {remark}", self.function.show(inst)))
    }

    fn breaks(&mut self, origin: Origin, rule: &'static str, cause: String) {
        self.breach.get_or_insert(Breach { origin, rule, cause });
    }

    fn is_vector(&self, reg: Reg) -> bool {
        amdgpu::is_vector(self.machine, Storage::Physical(reg))
    }

    /// The 32-bit registers that `reg` is made of.
    fn words(&self, reg: Reg) -> Vec<Reg> {
        match self.machine[reg].width / 32 {
            1 => vec![reg],
            count => (0..count)
                .filter_map(|it| self.machine.sub_register(reg, &format!("sub{it}")))
                .collect(),
        }
    }

    /// The registers that may change and must not, each with whether that holds of its active lanes too.
    fn preserved(&self) -> BTreeMap<Reg, bool> {
        let (machine, code) = (self.machine, || self.function.code(self.after).map(|it| it.1));
        if self.is_entry {
            return BTreeMap::new();
        }
        let written: BTreeSet<Reg> = code().flat_map(Inst::defined).collect();
        let mut at_risk: BTreeSet<Reg> =
            written.into_iter().flat_map(|it| self.words(it)).collect();
        let calls = code().filter(|it| !it.is(Traits::RETURN)).flat_map(Inst::literals);
        let masks: BTreeSet<_> = calls
            .filter_map(|it| if let Literal::Mask(mask) = it { Some(mask) } else { None })
            .collect();
        let saved: BTreeSet<Reg> =
            self.convention.callee_saved.iter().flat_map(|&it| self.words(it)).collect();
        let is_lost = |&reg: &Reg| {
            !machine.is_in_mask(reg, self.after.reserved)
                && masks.iter().any(|&it| !machine.preserves(it, reg))
        };
        at_risk.extend(saved.iter().copied().filter(is_lost));
        // The return address, the frame pointer, and the base pointer if there is one.
        let is_saved = |reg: Reg| {
            saved.contains(&reg)
                || matches!(&*machine[reg].name, "sgpr30" | "sgpr31" | "sgpr33")
                || &*machine[reg].name == "sgpr34" && machine.is_in_mask(reg, self.after.reserved)
        };
        let kept = at_risk
            .into_iter()
            .filter(|&it| machine[it].name != "sgpr32" && (is_saved(it) || self.is_vector(it)));
        kept.map(|it| (it, is_saved(it))).collect()
    }

    fn invent(&mut self, name: &str, row: Row, origin: Origin, operands: Vec<Operand>) {
        let opcode = Opcode::invented(name, row);
        self.program.add(Inst { origin, opcode, traits: Traits::empty(), spilled: None, operands });
    }

    fn copy_whole_wave(&mut self, origin: Origin, to: Storage, from: Storage) {
        self.invent(
            "WWM_COPY",
            Row::Copy,
            origin,
            vec![operand(to, Flags::DEF), operand(from, Flags::empty())],
        );
    }

    /// Gives `to` an address, which is the same term in both programs however it is computed.
    fn set_address(&mut self, origin: Origin, to: Reg, address: Address) {
        let (name, to) =
            (if self.is_vector(to) { "V_ADD_FRAME" } else { "S_ADD_FRAME" }, Storage::Physical(to));
        match (address, address.symbol()) {
            (Address { frames: 0, offset: 0, index: Some(index) }, _) => {
                self.program.copy(to, index)
            }
            (Address { frames, offset, index: Some(index) }, _) => {
                let numbers = [frames, offset].map(|it| Operand::Literal(Literal::Immediate(it)));
                let places = [operand(to, Flags::DEF), operand(index, Flags::empty())];
                self.invent(name, Row::Opaque, origin, [places, numbers].concat());
            }
            (Address { frames: 0, offset, .. }, _) => {
                self.program.set(to, Literal::Immediate(offset))
            }
            (_, Some(symbol)) => self.program.set(to, Literal::Frame(symbol)),
            _ => self.program.undefine(to),
        }
    }

    fn before(&mut self, preserved: &BTreeMap<Reg, bool>) -> Result<Vec<Block>, Unsupported> {
        let entry = self.program.stand_for(Side::Before, Origin(0));
        let shadows: Vec<Storage> = preserved.keys().map(|_| self.program.slot(32)).collect();
        for (&reg, &shadow) in preserved.keys().zip(&shadows) {
            self.copy_whole_wave(entry, shadow, Storage::Physical(reg));
        }
        let (function, mut blocks) = (self.function, Vec::new());
        for block in &self.before.blocks {
            for inst in function.insts_of(block) {
                let origin = self.program.stand_for(Side::Before, inst.origin);
                for ((&reg, &is_saved), &shadow) in
                    preserved.iter().zip(&shadows).filter(|_| amdgpu::returns(inst))
                {
                    self.restore(origin, inst, (reg, is_saved), shadow);
                }
                self.inst_before(origin, inst)?;
            }
            blocks.push(block.with_code(std::mem::take(&mut self.program.block)));
        }
        Ok(blocks)
    }

    /// Gives `reg` what the caller must find in it after `exit`.
    fn restore(
        &mut self,
        origin: Origin,
        exit: &Inst,
        (reg, is_saved): (Reg, bool),
        shadow: Storage,
    ) {
        let mut read = exit
            .accesses()
            .filter(|it| it.1.is_use() && !it.1.is(Flags::UNDEF))
            .filter_map(|it| it.1.physical());
        let (is_result, place) =
            (read.any(|it| self.machine.overlap(it, reg)), Storage::Physical(reg));
        if is_result {
            self.program.copy(shadow, place);
        }
        self.copy_whole_wave(origin, place, shadow);
        if !is_result && !is_saved {
            self.program.undefine(place);
        }
    }

    fn inst_before(&mut self, origin: Origin, inst: &Inst) -> Result<(), Unsupported> {
        if inst.opcode.name.starts_with("ADJCALLSTACK") {
            let lost =
                inst.defined().filter(|&it| !self.machine.is_in_mask(it, self.before.reserved));
            lost.collect::<Vec<_>>()
                .into_iter()
                .for_each(|it| self.program.undefine(Storage::Physical(it)));
        } else if inst.defined().any(|it| self.machine[it].name == "sgpr32") {
            return Err(self.unsupported(inst, "moves the stack pointer itself"));
        } else if self.spills_to_an_object(inst) {
            return Err(self.unsupported(inst, "has an object of the program's for its slot"));
        } else if self.computed.contains_key(&inst.origin) {
            // An undefined address would let the program after give any.
            if !self.result(inst, &Default::default()).is_some_and(Address::has_a_name) {
                return Err(
                    self.unsupported(inst, "computes an address in a way that has no meaning")
                );
            }
            self.compute(origin, inst, &mut Default::default());
            self.clear_carry(inst);
        } else {
            self.program.keep(inst);
        }
        Ok(())
    }

    /// Only MIR that is written by hand does.
    fn spills_to_an_object(&self, inst: &Inst) -> bool {
        let is_object = |literal| matches!(literal, Literal::Frame(index) if self.before.frame.object(index).is_some_and(|it| !it.is_spill_slot));
        inst.opcode.name.starts_with("SI_SPILL_") && inst.literals().any(is_object)
    }

    fn check_layout(&mut self) {
        let objects = self.before.frame.indices().filter_map(|index| {
            let object =
                self.before.frame.object(index).filter(|it| it.bytes > 0 && !it.is_spill_slot)?;
            let start = self.after.frame.object(index)?.offset;
            Some((start..start + object.bytes as i64, index, object.alignment))
        });
        let first = self.after.blocks.first().and_then(|it| self.function.insts_of(it).next());
        let first = first.map_or(Origin(0), |it| it.origin);
        let (mut taken, mut causes) =
            (Vec::<(Range<i64>, bool, String, Origin)>::new(), Vec::new());
        for (bytes, index, alignment) in objects {
            let name = format!("the object {index}");
            causes.extend(
                (bytes.start % alignment != 0)
                    .then(|| (first, "alignment", format!("{name} is not aligned"))),
            );
            taken.push((bytes, index < 0, name, first));
        }
        taken.extend(
            self.slots
                .iter()
                .map(|(&at, slot)| (at..at + WORD, false, format!("the slot at {at}"), slot.1)),
        );
        taken.sort_by_key(|it| it.0.start);
        let top = self.top.and_then(|(top, origin)| Some((self.in_lane(top)?, origin)));
        let mut furthest: Option<&(Range<i64>, bool, String, Origin)> = None;
        for own @ (bytes, is_fixed, name, origin) in &taken {
            // The arguments of a tail call lie over the function's own.
            let other = furthest.filter(|it| it.0.end > bytes.start && !(it.1 && *is_fixed));
            causes
                .extend(other.map(|it| {
                    (*origin.max(&it.3), "overlap", format!("{name} overlaps {}", it.2))
                }));
            causes.extend(
                (bytes.start < 0)
                    .then(|| (*origin, "frame-size", format!("{name} is in the caller's frame"))),
            );
            let call = top.filter(|it| bytes.end > it.0 && !is_fixed);
            causes.extend(
                call.map(|it| (it.1, "frame-size", format!("{name} is above the stack pointer"))),
            );
            furthest = furthest.filter(|it| it.0.end > bytes.end).or(Some(own));
        }
        let shift = |&(index, at): &(i32, i64)| {
            Some(self.after.frame.object(index).filter(|it| it.bytes > 0)?.offset - at)
        };
        let shifts: BTreeSet<i64> = self.convention.local_block.iter().filter_map(shift).collect();
        causes.extend(
            (shifts.len() > 1)
                .then(|| (first, "address", "objects that share a base have moved apart".into())),
        );
        causes.into_iter().for_each(|(origin, rule, cause)| self.breaks(origin, rule, cause));
    }
}
