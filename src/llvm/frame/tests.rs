//! Plants faults in the frames and the expansions that LLVM 22 makes, on each target with a table.

use crate::bridge::Finding;
use crate::llvm::facts::{
    Access, Flags, Function, Inst, InstId, Literal, Operand, Origin, Step, Storage, Traits,
};
use crate::llvm::tests::toolchain;
use crate::llvm::{Exporter, Input, Wanted};
use std::collections::{BTreeMap, BTreeSet};

const TARGETS: [&str; 8] = [
    "x86_64-linux",
    "i386-linux",
    "aarch64-linux",
    "riscv64-linux",
    "armv7-linux-gnueabihf",
    "thumbv7-linux-gnueabihf",
    "powerpc64le-linux",
    "s390x-linux",
];

fn functions(text: &str, flags: &str) -> Option<Vec<Function>> {
    let (flags, mut all): (Vec<_>, _) = (flags.split(' ').map(Into::into).collect(), Vec::new());
    let mut exporter =
        Exporter::start(&toolchain()?, &flags, std::process::Stdio::inherit()).unwrap();
    let keep = |function| {
        all.push(function);
        Ok(())
    };
    exporter.export(Input::Text(text.as_bytes()), keep).unwrap();
    Some(all)
}

/// A step of a function, whose output is there to be damaged.
#[derive(Clone)]
struct Victim {
    function: Function,
    step: Step,
}

/// The index of a block, and a position in it.
type Site = (usize, usize);

impl Victim {
    fn new(function: &Function, pass: &str) -> Self {
        let step = function.steps.iter().find(|it| &*it.passes[0].name == pass).unwrap().clone();
        Self { function: function.clone(), step }
    }

    fn code(&self) -> Vec<(Site, &Inst)> {
        let blocks = self.function.snapshots[self.step.latest].blocks.iter().enumerate();
        blocks
            .flat_map(|(at, block)| {
                self.function
                    .insts_of(block)
                    .enumerate()
                    .map(move |(position, it)| ((at, position), it))
            })
            .collect()
    }

    fn was(&self, inst: &Inst) -> Option<&Inst> {
        let before = &self.function.snapshots[self.step.latest - 1];
        self.function.code(before).map(|it| it.1).find(|it| it.origin == inst.origin)
    }

    fn block(&mut self, index: usize) -> &mut Vec<InstId> {
        &mut self.function.snapshots[self.step.latest].blocks[index].insts
    }

    fn without(&self, (block, position): Site) -> Self {
        let mut victim = self.clone();
        victim.block(block).remove(position);
        victim
    }

    fn with(mut self, (block, position): Site, inst: Inst) -> Self {
        let id = InstId(self.function.insts.len() as u32);
        self.function.origins = self.function.origins.max(inst.origin.0 as usize + 1);
        self.function.insts.push(inst);
        self.block(block).insert(position, id);
        self
    }

    fn changed(&self, site: Site, inst: &Inst, at: usize, operand: Operand) -> Self {
        let mut inst = inst.clone();
        inst.operands[at] = operand;
        self.without(site).with(site, inst)
    }

    fn moves_stack(&self, inst: &Inst) -> bool {
        let sp = self.function.snapshots[self.step.latest].stack_pointer.unwrap();
        inst.defined().any(|it| self.function.machine.overlap(it, sp))
    }

    fn verdict(&self) -> String {
        let judged =
            self.function.judge_step(&self.step, Wanted { texts: false, cross_check: true });
        assert_eq!(judged.contradiction, None);
        match judged.finding {
            Finding::Wrong(fault) => format!("wrong: {}", fault.rule),
            Finding::Proved(_) | Finding::Unchanged => "proved".into(),
            Finding::Unknown(cause) | Finding::NotJudged(cause) => cause,
        }
    }
}

fn missing_save(victim: &Victim) -> Vec<Victim> {
    let saves = victim
        .code()
        .into_iter()
        .filter(|it| it.1.is(Traits::STORES) && victim.was(it.1).is_none());
    saves.map(|it| victim.without(it.0)).collect()
}

/// The offset is the first immediate that the step has changed.
fn wrong_offset(victim: &Victim) -> Vec<Victim> {
    let damage = |(site, inst): (Site, &Inst)| {
        let was = victim
            .was(inst)
            .filter(|it| it.is(Traits::HAS_FRAME_INDEX) && it.is(Traits::LOADS | Traits::STORES))?;
        let at = (0..inst.operands.len())
            .find(|&at| inst.immediate(at).is_some() && inst.immediate(at) != was.immediate(at))?;
        Some(victim.changed(
            site,
            inst,
            at,
            Operand::Literal(Literal::Immediate(inst.immediate(at)? + 4)),
        ))
    };
    victim.code().into_iter().filter_map(damage).collect()
}

/// The frame was laid out for less than the objects have.
fn overlap(victim: &Victim) -> Vec<Victim> {
    let mut victim = victim.clone();
    let frame = &mut victim.function.snapshots[victim.step.latest - 1].frame;
    frame
        .objects
        .iter_mut()
        .filter(|it| it.bytes == 16 && it.offset == 0)
        .for_each(|it| it.bytes += 4);
    vec![victim]
}

fn unbalanced(victim: &Victim) -> Vec<Victim> {
    let moves = victim.code().into_iter().filter(|it| {
        it.0.0 > 0
            && victim.moves_stack(it.1)
            && victim.was(it.1).is_none()
            && !it.1.is(Traits::RETURN)
    });
    moves.map(|it| victim.without(it.0)).collect()
}

/// Just before a call, an address is put in the register of each of its arguments.
fn live_scratch(victim: &Victim) -> Vec<Victim> {
    let (code, machine) = (victim.code(), &victim.function.machine);
    let is_address = |it: &Inst| {
        !it.is(Traits::LOADS | Traits::STORES)
            && victim.was(it).is_some_and(|it| it.is(Traits::HAS_FRAME_INDEX))
    };
    let is_new_sum = |it: &Inst| {
        victim.was(it).is_none() && it.opcode.name.contains("ADD") && !victim.moves_stack(it)
    };
    let Some(&(_, sum)) = code.iter().find(|it| is_address(it.1) || is_new_sum(it.1)) else {
        return Vec::new();
    };
    let (site, call) = *code.iter().rfind(|it| it.1.is(Traits::CALL)).unwrap();
    let reserved = victim.function.snapshots[victim.step.latest].reserved;
    let arguments = call.accesses().filter(|it| it.1.is_use()).filter_map(|it| it.1.physical());
    let damage = |reg| {
        let mut inst = Inst { origin: Origin(victim.function.origins as u32), ..sum.clone() };
        inst.operands[0] = Operand::Access(Access::plain(Storage::Physical(reg), Flags::DEF));
        victim.clone().with(site, inst)
    };
    arguments.filter(|&it| !machine.is_in_mask(it, reserved)).map(damage).collect()
}

/// The epilogue of a block moves above the last instruction that reads a saved register.
fn early_restore(victim: &Victim) -> Vec<Victim> {
    let (code, machine) = (victim.code(), &victim.function.machine);
    let damage = |&(site, restore): &(Site, &Inst)| {
        (restore.is(Traits::LOADS) && !restore.is(Traits::RETURN) && victim.was(restore).is_none())
            .then_some(())?;
        let reads = |it: &Inst| {
            it.accesses()
                .filter(|it| it.1.is_use() && !it.1.is(Flags::IMPLICIT))
                .filter_map(|it| it.1.physical())
                .any(|it| restore.defined().any(|reg| machine.overlap(it, reg)))
        };
        let earlier = code.iter().filter(|it| it.0.0 == site.0 && it.0.1 < site.1);
        let (last_use, _) = earlier.rev().find(|it| victim.was(it.1).is_some() && reads(it.1))?;
        Some(victim.without(site).with(*last_use, restore.clone()))
    };
    code.iter().filter_map(damage).collect()
}

#[test]
fn each_fault_is_caught_in_a_frame_on_each_target() {
    type Fault = fn(&Victim) -> Vec<Victim>;
    const FAULTS: [(&str, Fault); 6] = [
        ("missing save", missing_save),
        ("wrong offset", wrong_offset),
        ("overlap", overlap),
        ("unbalanced", unbalanced),
        ("live scratch", live_scratch),
        ("early restore", early_restore),
    ];
    let mut caught: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for target in TARGETS {
        let Some(all) =
            functions(include_str!("../../../tests/llvm/frames.ll"), &format!("-mtriple={target}"))
        else {
            return;
        };
        let victim = Victim::new(&all[0], "prologepilog");
        assert_eq!(victim.verdict(), "proved");
        for (name, fault) in FAULTS {
            for (index, damaged) in fault(&victim).iter().enumerate() {
                let verdict = damaged.verdict();
                assert!(verdict.starts_with("wrong"), "{name} {index} on {target}: {verdict}");
                caught.entry(name).or_default().insert(target);
            }
        }
    }
    // Not each target has a place for each: i386 passes nothing in registers, and ARM returns by its restore.
    assert!(FAULTS.iter().all(|it| caught.get(it.0).is_some_and(|it| it.len() >= 5)), "{caught:?}");
}

#[test]
fn each_kind_of_frame_is_proved_on_each_target() {
    let frames = TARGETS.map(|it| (include_str!("../../../tests/llvm/frames.ll"), it));
    let scalable = ["aarch64 -mattr=+sve", "riscv64 -mattr=+m,+v"]
        .map(|it| (include_str!("../../../tests/llvm/scalable-frame.ll"), it));
    let others = ["thumbv6m-eabi", "powerpc-linux", "riscv32"].map(|it| (frames[0].0, it));
    let mut failures = Vec::new();
    for (text, target) in frames.into_iter().chain(scalable).chain(others) {
        for level in ["-O0", "-O2"] {
            let Some(all) = functions(text, &format!("{level} -mtriple={target}")) else { return };
            assert_eq!(all.len(), text.matches("\ndefine").count());
            for (function, pass) in
                all.iter().flat_map(|it| [(it, "prologepilog"), (it, "postrapseudos")])
            {
                let verdict = Victim::new(function, pass).verdict();
                failures.extend(
                    (verdict != "proved")
                        .then(|| format!("{} {level} {target}: {verdict}", function.name)),
                );
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn an_expansion_in_the_wrong_order_with_a_wrong_constant_or_without_its_mask_is_wrong() {
    let Some(all) = functions(
        include_str!("../../../tests/llvm/expansions.mir"),
        "-x=mir -mtriple=aarch64 -run-pass=postrapseudos,aarch64-expand-pseudo",
    ) else {
        return;
    };
    let find = |victim: &Victim, name: &str| {
        assert_eq!(victim.verdict(), "proved");
        let (site, inst) =
            victim.code().into_iter().find(|it| it.1.opcode.name.starts_with(name)).unwrap();
        (site, inst.clone())
    };

    let constant = Victim::new(&all[0], "aarch64-expand-pseudo");
    let (site, part) = find(&constant, "MOVK");
    assert_eq!(
        constant.changed(site, &part, 2, Operand::Literal(Literal::Immediate(7))).verdict(),
        "wrong: value"
    );

    let pair = Victim::new(&all[1], "postrapseudos");
    let ((block, position), first) = find(&pair, "ORRv16i8");
    assert_eq!(
        pair.without((block, position)).with((block, position + 1), first).verdict(),
        "wrong: value"
    );

    let call = Victim::new(&all[2], "aarch64-expand-pseudo");
    let (site, mut real) = find(&call, "BL");
    real.operands.retain(|it| !matches!(it.literal(), Some(Literal::Mask(_))));
    assert_eq!(call.without(site).with(site, real).verdict(), "wrong: clobbers");
}
