//! Plants faults in what each pass gives, on real output of LLVM 22.

use super::facts::{
    Access, Flags, Function, Inst, InstId, Literal, Operand, Snapshot, Step, Storage, Traits,
};
use super::passes::{self, Standing};
use super::targets::{Row, amdgpu};
use super::*;
use crate::bridge::Finding;
use rand::SeedableRng;
use rand::seq::IteratorRandom;
use rand_chacha::ChaCha8Rng;
use std::collections::BTreeMap;

/// A function whose last snapshot is there to be damaged.
struct Victim<'a> {
    function: &'a mut Function,
    random: &'a mut ChaCha8Rng,
}

/// The index of a block, and a position in it.
type Site = (usize, usize);

impl Victim<'_> {
    fn after(&mut self) -> &mut Snapshot {
        self.function.snapshots.last_mut().unwrap()
    }

    fn sites(&self) -> Vec<(Site, Inst)> {
        let blocks = self.function.snapshots.last().unwrap().blocks.iter().enumerate();
        let insts = |(at, block)| {
            self.function
                .insts_of(block)
                .enumerate()
                .map(move |(position, it)| ((at, position), it.clone()))
        };
        blocks.flat_map(insts).collect()
    }

    fn drop_one(&mut self, is_wanted: impl Fn(&Inst) -> bool) -> Option<()> {
        let ((block, position), _) =
            self.sites().into_iter().filter(|it| is_wanted(&it.1)).choose(self.random)?;
        self.after().blocks[block].insts.remove(position);
        Some(())
    }

    /// Replaces one operand with another of the function's that `fits` makes of the two.
    fn redirect(
        &mut self,
        fits: impl Fn(&Function, &Operand, &Operand) -> Option<Operand>,
    ) -> Option<()> {
        let sites = self.sites();
        let operands = || {
            sites.iter().flat_map(|(site, inst)| {
                inst.operands.iter().enumerate().map(move |(at, it)| (*site, inst, at, it))
            })
        };
        let ((block, position), inst, at, old) = operands()
            .filter(|it| it.3.is_explicit() && fits(self.function, it.3, it.3).is_some())
            .choose(self.random)?;
        let mut changed = inst.clone();
        changed.operands[at] = operands()
            .filter_map(|it| fits(self.function, old, it.3))
            .filter(|it| it != old)
            .choose(self.random)?;
        self.after().blocks[block].insts[position] = InstId(self.function.insts.len() as u32);
        self.function.insts.push(changed);
        Some(())
    }

    fn move_past_definition(&mut self) -> Option<()> {
        let lane = |it: &Inst| {
            it.immediate(2).filter(|_| amdgpu::row_of(it) == Some(amdgpu::Row::SpillToLane))
        };
        let feeds = |first: &Inst, second: &Inst| {
            let result = first.access(0).filter(|it| it.is_def()).map(|it| it.storage);
            second
                .accesses()
                .any(|(_, it)| it.is_use() && !it.is(Flags::UNDEF) && Some(it.storage) == result)
                && first.opcode.row != Row::ImplicitDef
                && [first, second].iter().all(|it| it.opcode.row != Row::Kill)
                && !second.is(Traits::TERMINATOR)
                // Each passes the other's lane on, so either order is right.
                && lane(first).zip(lane(second)).is_none_or(|(a, b)| a == b)
        };
        let sites = self.sites();
        let neighbours = sites.array_windows().filter(|[a, b]| a.0.0 == b.0.0 && feeds(&a.1, &b.1));
        let (block, position) = neighbours.choose(self.random)?[0].0;
        self.after().blocks[block].insts.swap(position, position + 1);
        Some(())
    }
}

fn stale_register(function: &Function, old: &Operand, new: &Operand) -> Option<Operand> {
    let (old, new) = (
        old.access().filter(|it| it.is_use() && it.tied.is_none() && !it.is(Flags::UNDEF))?,
        new.access()?,
    );
    let is_alike = match (old.storage, new.storage) {
        (Storage::Physical(a), Storage::Physical(b)) => {
            function.machine[a].width == function.machine[b].width
        }
        (
            Storage::Virtual { class, part, .. },
            Storage::Virtual { class: other, part: same, .. },
        ) => (class, part) == (other, same),
        _ => false,
    };
    is_alike.then_some(Operand::Access(Access { storage: new.storage, ..*old }))
}

/// Another part of the same vreg, or the register that is the neighbour of one in a tuple.
fn wrong_lane(function: &Function, old: &Operand, new: &Operand) -> Option<Operand> {
    let (machine, old, new) = (
        &function.machine,
        old.access().filter(|it| it.is_use() && it.tied.is_none())?,
        new.access()?,
    );
    let storage = match (old.storage, new.storage) {
        (
            Storage::Virtual { number, class: Some(class), part },
            Storage::Virtual { part: other, .. },
        ) => {
            let width = |part| Some(machine[machine.part(class, part)?.example].width);
            (part.0 != 0 && width(part)? == width(other)?).then_some(Storage::Virtual {
                number,
                class: Some(class),
                part: other,
            })?
        }
        (Storage::Physical(a), Storage::Physical(b))
            if a.0.abs_diff(b.0) <= 1 && machine[a].width == machine[b].width =>
        {
            new.storage
        }
        _ => return None,
    };
    Some(Operand::Access(Access { storage, ..*old }))
}

fn wrong_slot(function: &Function, old: &Operand, new: &Operand) -> Option<Operand> {
    let bytes = |it: &Operand| match it.literal()? {
        Literal::Frame(index) => function
            .snapshots
            .last()?
            .frame
            .object(index)
            .filter(|it| it.is_spill_slot)
            .map(|it| it.bytes),
        _ => None,
    };
    (bytes(old)? == bytes(new)?).then_some(*new)
}

type Fault = fn(&mut Victim) -> Option<()>;

const FAULTS: [(&str, Fault); 6] = [
    ("dropped copy", |it| it.drop_one(|inst| inst.opcode.row == Row::Copy)),
    ("dropped store", |it| it.drop_one(|inst| inst.is(Traits::STORES))),
    ("wrong lane", |it| it.redirect(wrong_lane)),
    ("move past a definition", |it| it.move_past_definition()),
    ("stale register", |it| it.redirect(stale_register)),
    ("wrong slot", |it| it.redirect(wrong_slot)),
];

/// The finding for a step with a fault in its output, which is the `latest` snapshot.
fn planted(
    function: &Function,
    step: &Step,
    latest: usize,
    fault: impl FnOnce(&mut Victim) -> Option<()>,
    random: &mut ChaCha8Rng,
) -> Option<&'static str> {
    let mut function = function.clone();
    function.snapshots = [step.after.map_or(latest, |it| it - 1), latest]
        .map(|it| function.snapshots[it].clone())
        .into();
    function.steps.clear();
    let right = function.snapshots[1].clone();
    fault(&mut Victim { function: &mut function, random })?;
    let judged = function.judge_step(
        &Step { after: Some(1), latest: 1, ..step.clone() },
        Wanted { texts: false, cross_check: true },
    );
    assert_eq!(judged.contradiction, None);
    Some(match judged.finding {
        Finding::Wrong(fault) => {
            assert!(fault.message.contains(&*step.passes[0].name), "{}", fault.message);
            "wrong"
        }
        // Some faults do no harm, as when the other register holds the same value.
        Finding::Proved(_) => {
            let mut pairs = function.code(&right).zip(function.code(&function.snapshots[1]));
            if let Some((old, new)) = pairs.find(|(old, new)| !std::ptr::eq(old.1, new.1)) {
                let [old, new] = [old.1, new.1].map(|it| function.show(it));
                println!("proved after {}: `{new}` for `{old}`", step.passes[0].name);
            }
            "proved"
        }
        _ => "undecided",
    })
}

pub(super) fn toolchain() -> Option<Toolchain> {
    match Toolchain::new(Some("llvm-config-22".as_ref())) {
        Err(error) if std::env::var_os("CI").is_none() => eprintln!("skipped: {error}"),
        toolchain => return Some(toolchain.unwrap()),
    }
    None
}

#[test]
fn a_vreg_outside_its_class_and_a_load_that_is_folded_too_wide_are_wrong() {
    let Some(toolchain) = toolchain() else { return };
    let flags = ["-x=mir", "-mtriple=x86_64", "-run-pass=greedy,virtregrewriter"].map(Into::into);
    let mut exporter = Exporter::start(&toolchain, &flags, std::process::Stdio::inherit()).unwrap();
    let (text, mut functions) = (include_bytes!("../../tests/llvm/constraints.mir"), Vec::new());
    exporter
        .export(Input::Text(text), |it| {
            functions.push(it);
            Ok(())
        })
        .unwrap();
    let right = &functions[0];
    let find = |text: &str| {
        right.insts.iter().rposition(|it| right.show(it).to_string().contains(text)).unwrap()
    };
    let rule = |function: &Function| match &function.judge(Wanted::default()).steps[0].finding {
        Finding::Wrong(fault) => fault.rule,
        Finding::Proved(_) => "none",
        _ => "undecided",
    };
    assert_eq!(rule(right), "none");

    let mut function = right.clone();
    function.insts[find("= COPY $ah")].operands[0] = right.insts[find(", $sil")].operands[5];
    assert_eq!(rule(&function), "class");

    let mut function = right.clone();
    find("ADDPSrm");
    function.insts[find("vr128 = MOVAPSrm")].opcode = right.insts[find("MOVSSrm")].opcode.clone();
    assert_eq!(rule(&function), "value");
}

#[test]
fn no_pass_may_drop_a_part_of_the_epilogue_on_a_gpu() {
    let Some(toolchain) = toolchain() else { return };
    let flags = ["-mtriple=amdgcn", "-mcpu=gfx900"].map(Into::into);
    let mut exporter = Exporter::start(&toolchain, &flags, std::process::Stdio::null()).unwrap();
    let (random, mut dropped) = (&mut ChaCha8Rng::seed_from_u64(1), Vec::new());
    let plant = |function: Function| {
        let step = function.steps.iter().find(|it| &*it.passes[0].name == "machine-latecleanup");
        let step = step.unwrap();
        // The return address, a callee-saved scalar, the frame pointer, and the lanes that held them.
        for name in ["sgpr30", "sgpr36", "sgpr33", "vgpr63"] {
            let reg = function.machine.named(name).unwrap();
            let code = function.code(&function.snapshots[step.latest]).map(|it| it.1);
            let last = code.filter(|it| it.defined().any(|it| it == reg)).last().unwrap().origin;
            let fault = |it: &mut Victim| it.drop_one(|inst| inst.origin == last);
            dropped.push(planted(&function, step, step.latest, fault, random));
        }
        Ok(())
    };
    exporter.export(Input::Text(include_bytes!("../../tests/llvm/faults.ll")), plant).unwrap();
    assert_eq!(dropped, [Some("wrong"); 4]);
}

#[test]
fn each_fault_is_caught_in_the_output_of_each_pass() {
    const TRIES: usize = 2;
    let Some(toolchain) = toolchain() else { return };
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let mut counts: BTreeMap<(String, &str), BTreeMap<&str, usize>> = BTreeMap::new();
    for flags in [
        "-mtriple=x86_64",
        "-mtriple=aarch64",
        "-mtriple=aarch64 -O0",
        "-mtriple=amdgcn -mcpu=gfx900",
    ] {
        let flags: Vec<_> = flags.split(' ').map(Into::into).collect();
        let mut exporter =
            Exporter::start(&toolchain, &flags, std::process::Stdio::null()).unwrap();
        let plant = |function: Function| {
            let mut latest = 0;
            for step in &function.steps {
                latest = step.after.unwrap_or(latest);
                let is_understood = passes::of_step(&step.passes).0 == Standing::Understood;
                for &(name, fault) in
                    FAULTS.iter().cycle().take(TRIES * FAULTS.len()).filter(|_| is_understood)
                {
                    if let Some(finding) = planted(&function, step, latest, fault, random) {
                        let of_fault =
                            counts.entry((step.passes[0].name.to_string(), name)).or_default();
                        *of_fault.entry(finding).or_default() += 1;
                    }
                }
            }
            Ok(())
        };
        exporter.export(Input::Text(include_bytes!("../../tests/llvm/faults.ll")), plant).unwrap();
    }
    counts.iter().for_each(|(key, findings)| println!("{key:?} {findings:?}"));
    let total = |finding| counts.values().filter_map(|it| it.get(finding)).sum::<usize>();
    println!(
        "{} wrong, {} proved, {} undecided",
        total("wrong"),
        total("proved"),
        total("undecided")
    );
    assert!(counts.len() >= 80 && total("wrong") > 4 * (total("proved") + total("undecided")));
    assert_eq!(counts.iter().find(|(_, findings)| !findings.contains_key("wrong")), None);
}
