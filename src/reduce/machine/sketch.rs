//! A target as plain data that can be edited, with what one function needs of it.
//!
//! Registers and classes keep the target's numbers, and are only marked as dropped. The properties
//! of storage are those of whole registers, so a target that reserves or zeroes half of one is read
//! inexactly. That gives one more candidate, which the predicate judges like any other.

use super::relocate::{self, TargetUse};
use crate::Case;
use regproof_verify::{
    BankId, Bits, ClassId, FrameBase, Function, Location, PReg, Span, Target, VRegInfo,
    parse_target,
};
use std::ops::Range;
use std::sync::Arc;

pub(in crate::reduce) struct Sketch {
    pub(super) original: Arc<Target>,
    pub(super) name: String,
    pub(super) built_in: bool,
    pub(super) registers: Vec<Register>,
    pub(super) classes: Vec<Class>,
    pub(super) banks: Vec<BankId>,
    pub(super) preloads: Vec<(String, PReg)>,
    /// For `msg_addr`, then for `msg_data`.
    pub(super) hints: [Vec<PReg>; 2],
    pub(super) slot_align: Option<u32>,
    pub(super) frame_to_frame: bool,
    pub(super) frame_base: Option<FrameBase>,
}

pub(super) struct Register {
    pub(super) name: String,
    pub(super) width: u32,
    pub(super) shape: Shape,
    pub(super) role: Role,
    pub(super) constant: Option<Bits>,
    pub(super) bank: Option<BankId>,
    pub(super) index: Option<u32>,
    /// The function names it.
    pub(super) named: bool,
    /// The function has an operand in it, or in a register that it is part of.
    pub(super) needed: bool,
    /// The function reserves it, or puts it beyond a limit.
    pub(super) barred: bool,
    /// It is a member of a class that the function uses, or part of one.
    pub(super) in_class_in_use: bool,
    pub(super) dropped: bool,
}

pub(super) enum Shape {
    Own,
    LanesOf(PReg),
    /// Bits of registers that have storage of their own, lowest first.
    Parts {
        parts: Vec<(PReg, Range<u64>)>,
        zeroing: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Ordinary,
    Constant,
    Reserved,
    Stable,
    Unallocatable,
}

pub(super) struct Class {
    pub(super) name: String,
    pub(super) members: Vec<PReg>,
    pub(super) takes_immediates: bool,
    /// The function names it.
    pub(super) needed: bool,
    pub(super) dropped: bool,
}

impl Register {
    pub(super) fn has_storage(&self) -> bool {
        !matches!(self.shape, Shape::Parts { .. })
    }

    /// The registers that it is made of; none if it has storage of its own.
    pub(super) fn roots(&self) -> impl Iterator<Item = PReg> {
        let parts = match &self.shape {
            Shape::Parts { parts, .. } => &parts[..],
            _ => &[],
        };
        parts.iter().map(|(root, _)| *root)
    }

    /// Whether it can hold a value, and the function could do without it.
    pub(super) fn is_spare(&self) -> bool {
        self.role == Role::Ordinary && !self.needed && !self.barred
    }
}

impl Sketch {
    pub(in crate::reduce) fn of(Case { target, function }: &Case) -> Self {
        let hinted = |set: fn(&mut VRegInfo)| {
            let mut vreg = VRegInfo::new("", ClassId::new(0));
            set(&mut vreg);
            target.hinted_registers(&vreg).collect()
        };
        let classes = target.classes().map(|class| Class {
            name: target[class].name().into(),
            members: target[class].members().to_vec(),
            takes_immediates: target[class].takes_immediates(),
            needed: false,
            dropped: false,
        });
        let mut sketch = Self {
            original: target.clone(),
            name: target.name().into(),
            built_in: !target.header().contains('{'),
            registers: registers(target),
            classes: classes.collect(),
            banks: target.banks().collect(),
            preloads: target.preloads().map(|(name, reg)| (name.into(), reg)).collect(),
            hints: [hinted(|vreg| vreg.msg_addr = true), hinted(|vreg| vreg.msg_data = true)],
            slot_align: Some(target.slot_alignment(1 << 30)).filter(|&bytes| bytes > 1),
            frame_to_frame: target.frame_to_frame(),
            frame_base: target.frame_base().cloned(),
        };
        sketch.note_uses(function);
        sketch
    }

    /// Applies `mark` to `reg` and to the registers that it is made of.
    fn mark(&mut self, reg: PReg, mark: fn(&mut Register)) {
        let all: Vec<PReg> = self.registers[reg.index()].roots().chain([reg]).collect();
        all.into_iter().for_each(|reg| mark(&mut self.registers[reg.index()]));
    }

    fn note_uses(&mut self, function: &Function) {
        let target = self.original.clone();
        let base = target.frame_base().filter(|_| function.lowered || function.pushes);
        let of_base =
            base.map(|it| [TargetUse::Needed(it.register), TargetUse::Class(it.address_class)]);
        for mention in relocate::mentions(function).into_iter().chain(of_base.into_iter().flatten())
        {
            match mention {
                TargetUse::Class(class) => self.classes[class.index()].needed = true,
                TargetUse::Listed(reg) => self.registers[reg.index()].named = true,
                TargetUse::Needed(reg) => {
                    self.registers[reg.index()].named = true;
                    self.mark(reg, |reg| reg.needed = true);
                }
            }
        }
        let reserved = function.reserved.iter().copied().filter_map(Location::register);
        let limited = function.limits.iter().flat_map(|&limit| target.beyond_limit(limit));
        reserved.chain(limited).for_each(|reg| self.registers[reg.index()].barred = true);
        for class in target.classes() {
            if self.classes[class.index()].needed {
                for &reg in target[class].members() {
                    self.mark(reg, |reg| reg.in_class_in_use = true);
                }
            }
        }
    }

    /// The target that is left, to which `function` is moved. None if there is no such target, or
    /// if it lacks something that the function needs.
    pub(in crate::reduce) fn build(mut self, function: &mut Function) -> Option<Arc<Target>> {
        for index in 0..self.registers.len() {
            let lost_part = self.registers[index].roots().any(|root| !self.keeps(root));
            self.registers[index].dropped |= lost_part;
        }
        for class in &mut self.classes {
            class.members.retain(|reg| !self.registers[reg.index()].dropped);
            class.dropped |= class.members.is_empty();
        }
        let target = parse_target(&self.description()).ok()?;
        relocate::relocate(&self, &target, function).map(|()| target)
    }

    pub(super) fn keeps(&self, reg: PReg) -> bool {
        !self.registers[reg.index()].dropped
    }
}

fn registers(target: &Target) -> Vec<Register> {
    // Storage is handed out in the order of declaration, so this is sorted.
    let mut roots: Vec<(PReg, Span)> = Vec::new();
    let mut vector_of = vec![None; target.registers().len()];
    let registers = target.registers().map(|id| {
        let reg = &target[id];
        reg.lanes().inspect(|lanes| vector_of[lanes.index()] = Some(id));
        let first = reg.spans()[0];
        let shape = if roots.last().is_none_or(|(_, last)| last.end() <= first.start()) {
            roots.push((id, first));
            vector_of[id.index()].map_or(Shape::Own, Shape::LanesOf)
        } else {
            parts_of(reg, &roots)
        };
        let role = match () {
            () if reg.constant().is_some() => Role::Constant,
            () if reg.is_stable() => Role::Stable,
            () if reg.is_reserved() => Role::Reserved,
            () if reg.is_unallocatable() => Role::Unallocatable,
            () => Role::Ordinary,
        };
        Register {
            name: reg.name().into(),
            width: reg.width(),
            shape,
            role,
            constant: reg.constant().cloned(),
            bank: target.banks_of(id).next(),
            index: reg.hardware_index(),
            named: false,
            needed: false,
            barred: false,
            in_class_in_use: false,
            dropped: false,
        }
    });
    registers.collect()
}

fn parts_of(reg: &regproof_verify::Register, roots: &[(PReg, Span)]) -> Shape {
    let (mut parts, mut zeroing) = (Vec::new(), false);
    for &span in reg.spans() {
        let (root, whole) = roots[roots.partition_point(|(_, root)| root.end() <= span.start())];
        parts.push((root, span.start() - whole.start()..span.end() - whole.start()));
        let within = |spans: &[Span]| -> u64 {
            spans.iter().filter(|it| it.overlaps(whole)).map(|it| it.end() - it.start()).sum()
        };
        zeroing |= within(reg.written()) > within(reg.occupied());
    }
    Shape::Parts { parts, zeroing }
}
