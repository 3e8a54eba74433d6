//! Plants faults in the facts that the real compiler gives for `tests/go/pressure.go`.

use super::direct::Direct;
use super::facts::{
    Function, Home, Index, Mask, Part, Role, SsaValue, Stage, Traits, ValueId, records,
};
use super::{Build, Toolchain};
use crate::bridge::{Finding, JudgedFunction, Wanted};
use rand::SeedableRng;
use rand::seq::IteratorRandom;
use rand_chacha::ChaCha8Rng;
use std::sync::LazyLock;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/go/pressure.go");
const CHECKED: Wanted = Wanted { texts: false, cross_check: true };

/// None without Go, which CI must have.
static TOOLCHAIN: LazyLock<Option<Toolchain>> = LazyLock::new(|| match Toolchain::new(None) {
    Err(error)
        if std::env::var_os("CI").is_none() && format!("{error}").contains("on the PATH") =>
    {
        eprintln!("skipped: {error}");
        None
    }
    toolchain => Some(toolchain.unwrap()),
});

/// The functions for amd64, and then for arm64.
static FUNCTIONS: LazyLock<Option<Vec<Function>>> = LazyLock::new(|| {
    let compiler = Direct::new(TOOLCHAIN.clone()?).unwrap();
    let text = std::fs::read_to_string(SOURCE).unwrap();
    let facts = ["amd64", "arm64"].map(|it| compiler.compile(&text, it).unwrap().stdout);
    Some(facts.iter().flat_map(|it| records(it).unwrap()).map(|it| it.read().unwrap()).collect())
});

/// A function whose snapshot of one stage is there to be damaged.
struct Victim<'a> {
    sound: &'a Function,
    index: &'a Index<'a>,
    damaged: Function,
    random: &'a mut ChaCha8Rng,
}

impl<'a> Victim<'a> {
    fn pick(
        &mut self,
        is_wanted: impl Fn(&Function, &'a SsaValue) -> bool,
    ) -> Option<&'a SsaValue> {
        let sound = self.sound;
        sound.values(self.index.stage).filter(|it| is_wanted(sound, it)).choose(self.random)
    }

    fn with_role(&mut self, role: Role) -> Option<&'a SsaValue> {
        self.pick(|function, it| {
            function.role(it) == role && matches!(function.part(it), Part::Bits(_))
        })
    }

    /// One that the step has added.
    fn new_value(
        &mut self,
        is_wanted: impl Fn(&Function, &SsaValue) -> bool,
    ) -> Option<&'a SsaValue> {
        let earlier =
            if self.index.stage == Stage::Flagged { Stage::Scheduled } else { Stage::Flagged };
        let before = Index::new(self.sound, earlier);
        self.pick(|function, it| before.value(it.id).is_none() && is_wanted(function, it))
    }

    fn values(&mut self) -> impl Iterator<Item = &mut SsaValue> {
        self.damaged.snapshots[self.index.stage as usize].iter_mut().flat_map(|it| &mut it.values)
    }

    fn change(&mut self, value: &SsaValue, change: impl FnOnce(&mut SsaValue)) -> Option<()> {
        let changed = self.values().find(|it| it.id == value.id)?;
        change(changed);
        (changed != value).then_some(())
    }

    /// Takes `value` out, and has its readers read `heir`.
    fn remove(&mut self, value: &SsaValue, heir: ValueId) -> Option<()> {
        for block in &mut self.damaged.snapshots[self.index.stage as usize] {
            block.values.retain(|it| it.id != value.id);
            let args =
                block.values.iter_mut().flat_map(|it| &mut it.args).chain(&mut block.controls);
            args.filter(|it| **it == value.id).for_each(|it| *it = heir);
        }
        Some(())
    }

    fn rehouse(&mut self, value: &SsaValue, part: usize, among: Mask) -> Option<()> {
        let register = among.without(value.home(part).register()).iter().choose(self.random)?;
        self.change(value, |it| it.homes[part] = Home::Register(register))
    }

    fn first_arg(&self, value: &'a SsaValue) -> Option<&'a SsaValue> {
        self.index.args(value).next()
    }

    fn raise_aux_int(&mut self, value: &SsaValue) -> Option<()> {
        let mut form = self.sound.form(value).clone();
        form.aux_int += 8;
        self.damaged.forms.push(form);
        let last = self.damaged.forms.len() as u32 - 1;
        self.change(value, |it| it.form = last)
    }

    /// Gives two variables that `variable_of` names one offset.
    fn overlap(&mut self, variable_of: fn(&Function, &SsaValue) -> Option<u32>) -> Option<()> {
        let values = self.index.blocks.iter().flat_map(|it| &it.values);
        let named = values.filter_map(|it| variable_of(self.sound, it));
        let locals = named.filter(|&it| !self.sound.variables[it as usize].is_parameter);
        let (a, b) = (locals.clone().choose(self.random)?, locals.choose(self.random)?);
        let [to, from] = [a, b].map(|it| &self.sound.variables[it as usize]);
        self.damaged.variables[a as usize].offset = from.offset;
        (to.offset != from.offset && to.size == from.size).then_some(())
    }
}

fn is_instruction(function: &Function, value: &SsaValue) -> bool {
    function.role(value) == Role::Instruction
}

fn is_plain_result(function: &Function, value: &SsaValue) -> bool {
    is_instruction(function, value)
        && function.part(value) != Part::Placeless
        && value.home(0).register().is_some()
        && !function.has(value, Traits::RESULT_IN_ARG0)
}

/// A fault: its name, the pass to blame, the snapshot that it damages, the rule that finds it, the
/// least share in a hundred that must be found, and how to plant it. Below 100, some do no harm.
type Fault =
    (&'static str, &'static str, Stage, &'static str, usize, fn(&mut Victim) -> Option<()>);

const FAULTS: [Fault; 24] = [
    ("flags not recomputed", "flagalloc", Stage::Flagged, "value", 80, |v| {
        let copy = v.new_value(|function, it| function.part(it) == Part::Flags)?;
        let other = v.pick(|function, it| function.part(it) == Part::Flags && it.id != copy.id)?;
        v.remove(copy, other.id)
    }),
    ("flags of exchanged arguments", "flagalloc", Stage::Flagged, "value", 80, |v| {
        let copy =
            v.new_value(|function, it| function.part(it) == Part::Flags && it.args.len() == 2)?;
        v.change(copy, |it| it.args.swap(0, 1))
    }),
    ("split load from elsewhere", "flagalloc", Stage::Flagged, "effect", 100, |v| {
        let load = v.new_value(|function, it| function.opcode(it).name.contains("load"))?;
        v.raise_aux_int(load)
    }),
    ("reload left out", "regalloc", Stage::Allocated, "", 90, |v| {
        let reload = v.with_role(Role::Reload)?;
        let spilled =
            v.first_arg(v.first_arg(reload)?).filter(|it| it.home(0).register().is_some())?;
        v.remove(reload, spilled.id)
    }),
    ("spill of another register", "regalloc", Stage::Allocated, "value", 80, |v| {
        let spill = v.with_role(Role::Spill)?;
        let home = v.first_arg(spill)?.home(0);
        let other = v.pick(|_, it| {
            it.of == spill.of && it.home(0).register().is_some() && it.home(0) != home
        })?;
        v.change(spill, |it| it.args[0] = other.id)
    }),
    ("move on an edge left out", "regalloc", Stage::Allocated, "value", 80, |v| {
        let is_read = |function: &Function, value: &SsaValue| {
            let mut readers =
                function.values(Stage::Allocated).filter(|it| function.role(it) != Role::Phi);
            let mut controls =
                function.snapshots[Stage::Allocated as usize].iter().flat_map(|it| &it.controls);
            readers.any(|it| it.args.contains(&value.id)) || controls.any(|&it| it == value.id)
        };
        let copy = v.new_value(|function, it| !is_read(function, it))?;
        v.remove(copy, copy.id)
    }),
    ("slot shared while live", "regalloc", Stage::Allocated, "value", 60, |v| {
        let (spill, other) = (v.with_role(Role::Spill)?, v.with_role(Role::Spill)?);
        v.change(spill, |it| it.homes = other.homes.clone()).filter(|()| spill.of == other.of)
    }),
    ("result in a register that is taken", "regalloc", Stage::Allocated, "", 50, |v| {
        let value = v.pick(is_plain_result)?;
        let allowed = v.sound.output_mask(value, 0)?.0 & v.sound.allocatable(Stage::Allocated).0;
        v.rehouse(value, 0, Mask(allowed))
    }),
    ("copy too narrow", "regalloc", Stage::Allocated, "value", 80, |v| {
        let copy = v.with_role(Role::Copy).filter(|it| v.sound.part(it) == Part::Bits(64))?;
        let narrow = v.pick(|function, it| function.part(it) == Part::Bits(32))?;
        v.change(copy, |it| it.of = narrow.of)
    }),
    ("spill too narrow", "regalloc", Stage::Allocated, "", 90, |v| {
        let spill = v.with_role(Role::Spill).filter(|it| v.sound.part(it) == Part::Bits(64))?;
        let narrow = v.pick(|function, it| function.part(it) == Part::Bits(32))?;
        v.change(spill, |it| it.of = narrow.of)
    }),
    ("subtraction commuted", "regalloc", Stage::Allocated, "value", 90, |v| {
        let value = v.pick(|function, it| function.opcode(it).name == "SUB")?;
        v.change(value, |it| it.args.swap(0, 1))
    }),
    ("another constant rematerialised", "regalloc", Stage::Allocated, "value", 90, |v| {
        let constant = v.new_value(|function, it| function.has(it, Traits::REMATERIALISABLE))?;
        v.raise_aux_int(constant)
    }),
    ("store left out", "regalloc", Stage::Allocated, "effect", 100, |v| {
        let store = v.pick(|function, it| function.opcode(it).name.contains("store"))?;
        v.remove(store, *store.args.last()?)
    }),
    ("tie broken", "regalloc", Stage::Allocated, "tied", 100, |v| {
        let value =
            v.pick(|function, it| function.has(it, Traits::RESULT_IN_ARG0) && it.homes.len() == 1)?;
        let allowed = v.sound.output_mask(value, 0)?.0 & v.sound.allocatable(Stage::Allocated).0;
        v.rehouse(value, 0, Mask(allowed))
    }),
    ("result outside its mask", "regalloc", Stage::Allocated, "", 100, |v| {
        let value = v.pick(is_plain_result)?;
        let allowed = v.sound.output_mask(value, 0)?;
        v.rehouse(value, 0, v.sound.allocatable(Stage::Allocated).without(allowed.iter()))
    }),
    ("reload into a reserved register", "regalloc", Stage::Allocated, "reserved", 100, |v| {
        let (reload, machine) = (v.with_role(Role::Reload)?, &v.sound.machine);
        v.rehouse(reload, 0, Mask::of(machine.named("g").into_iter().chain(machine.frame_pointer)))
    }),
    ("early result in an argument", "regalloc", Stage::Allocated, "early", 100, |v| {
        let value = v.pick(|function, it| function.has(it, Traits::RESULT_NOT_IN_ARGS))?;
        let allowed = v.sound.output_mask(value, 0)?;
        let taken = v.first_arg(value)?.home(0).register().filter(|&it| allowed.has(it));
        v.rehouse(value, 0, Mask::of(taken))
    }),
    ("temporary in an argument", "regalloc", Stage::Allocated, "early", 100, |v| {
        let value = v.pick(|_, it| it.temporary.is_some())?;
        let taken = v.first_arg(value)?.home(0).register();
        v.change(value, |it| it.temporary = taken)
    }),
    ("zero made by XOR over live flags", "trim", Stage::Emitted, "value", 100, |v| {
        let is_marked = |function: &Function, it: &SsaValue| {
            let form = function.form(it);
            function.opcode(it).name.ends_with("const") && form.aux_int == 0 && !form.aux.is_empty()
        };
        let zero = v.pick(is_marked)?;
        v.damaged.forms[zero.form as usize].aux.clear();
        Some(())
    }),
    ("two slots at one offset", "trim", Stage::Emitted, "value", 60, |v| {
        v.overlap(
            |_, it| {
                if let Home::Slot { variable, .. } = it.home(0) { Some(variable) } else { None }
            },
        )
    }),
    ("slot outside the frame", "trim", Stage::Emitted, "frame-size", 100, |v| {
        let Home::Slot { variable, .. } = v.with_role(Role::Spill)?.home(0) else { return None };
        let variable = &mut v.damaged.variables[variable as usize];
        variable.offset = 0;
        (!variable.is_parameter).then_some(())
    }),
    ("slot among the arguments of calls", "trim", Stage::Emitted, "frame-size", 100, |v| {
        let Home::Slot { variable, .. } = v.with_role(Role::Spill)?.home(0) else { return None };
        let variable = &v.damaged.variables[variable as usize];
        v.damaged.local_bytes = -variable.offset - 1;
        (!variable.is_parameter).then_some(())
    }),
    ("pointer in an integer's slot", "regalloc", Stage::Allocated, "root", 100, |v| {
        let id =
            v.pick(|function, it| function.role(it) == Role::Spill && it.is_in_pointer_slot)?.id;
        let blocks = v.damaged.snapshots[Stage::Allocated as usize].iter_mut();
        blocks.flat_map(|it| &mut it.values).find(|it| it.id == id)?.is_in_pointer_slot = false;
        Some(())
    }),
    ("live arrays merged", "mergelocals", Stage::Emitted, "value", 30, |v| {
        v.overlap(|function, it| function.form(it).variable)
    }),
];

/// Up to `count` functions with the fault, as they are judged.
fn planted(functions: &[Function], fault: &Fault, count: usize) -> Vec<JudgedFunction> {
    let &(_, _, stage, _, _, plant) = fault;
    let random = &mut ChaCha8Rng::seed_from_u64(0);
    let attempts = functions.iter().cycle().take(100 * count).filter_map(|sound| {
        let index = &Index::new(sound, stage);
        let mut victim = Victim { sound, index, damaged: sound.clone(), random };
        plant(&mut victim).map(|()| victim.damaged.judge(CHECKED, &[]))
    });
    attempts.take(count).collect()
}

#[test]
fn the_real_allocation_is_proved() {
    for function in FUNCTIONS.iter().flatten() {
        let judged = function.judge(CHECKED, &[]);
        assert!(judged.outcome(false).is_ok(), "{}", function.name);
        let merges = matches!(judged.steps[3].finding, Finding::Proved(_));
        assert_eq!(merges, function.name.ends_with("Locals"), "{}", function.name);
    }
}

#[test]
fn planted_faults_are_found_in_their_pass() {
    const PLANTED: usize = 40;
    let Some(functions) = &*FUNCTIONS else { return };
    let mut missed = Vec::new();
    for fault @ &(name, pass, _, rule, share, _) in &FAULTS {
        let (all, mut found) = (planted(functions, fault, PLANTED), 0);
        for judged in &all {
            // One that is proved must be harmless, so the interpreter must find nothing either.
            assert!(judged.steps.iter().all(|it| it.contradiction.is_none()), "{name}");
            if let Some(step) = judged.decisive()
                && let Finding::Wrong(fault) = &step.finding
            {
                found += usize::from(&*step.passes[0] == pass && ["", fault.rule].contains(&rule));
            }
        }
        let proved = all.iter().filter(|it| it.decisive().is_none()).count();
        println!("{name}: {found} found and {proved} proved, of {}", all.len());
        if all.len() < PLANTED || 100 * found < share * PLANTED {
            missed.push(name);
        }
    }
    assert_eq!(missed, [""; 0]);
}

#[test]
fn a_fault_is_told_in_values_of_go_with_their_source() {
    let Some(functions) = &*FUNCTIONS else { return };
    let exchanged = FAULTS.iter().find(|it| it.0 == "subtraction commuted").unwrap();
    let judged = planted(functions, exchanged, 1).remove(0);
    let Finding::Wrong(fault) = &judged.decisive().unwrap().finding else { panic!() };
    assert!(
        fault.message.starts_with(&format!("at case.go:{}, in b", fault.line)),
        "{}",
        fault.message
    );
    assert!(fault.message.contains(" = SUB <") && fault.message.contains(" does not hold v"));
    let source = std::fs::read_to_string(SOURCE).unwrap();
    assert!(source.lines().nth(fault.line as usize - 1).unwrap().contains('-'));
    assert!(
        fault.story.contains(&"  The value before the pass comes from:".into()),
        "{:?}",
        fault.story
    );
    let witness = fault.witness.as_ref().unwrap();
    let [path, edges] = ["path", "edges"].map(|it| witness[it].as_array().unwrap());
    assert_eq!((path.len(), &path[0]), (edges.len() + 1, &"b1".into()));
    assert!(fault.message.contains(&format!("in {}, ", path[edges.len()].as_str().unwrap())));
}

#[test]
fn a_variable_that_is_both_a_slot_and_in_memory_is_not_proved() {
    let Some(functions) = &*FUNCTIONS else { return };
    let mut function = functions.iter().find(|it| it.name.ends_with("Locals")).unwrap().clone();
    let in_memory = function.forms.iter().filter_map(|it| it.variable);
    let array = in_memory.max_by_key(|&it| function.variables[it as usize].size).unwrap();
    let homes =
        function.snapshots[Stage::Allocated as usize].iter_mut().flat_map(|it| &mut it.values);
    let mut slots =
        homes.flat_map(|it| &mut it.homes).filter(|it| matches!(it, Home::Slot { size: 8, .. }));
    *slots.next().unwrap() = Home::Slot { variable: array, offset: 0, size: 8 };
    assert!(function.judge(CHECKED, &[]).decisive().is_some_and(|it| it.is_round));
}

#[test]
fn facts_that_are_cut_short_or_damaged_are_never_a_panic() {
    let Some(toolchain) = TOOLCHAIN.clone() else { return };
    let text =
        "package p\nfunc F(a, b int, f func() int) int { if a < b { a = f() }; return a - b }";
    let facts = Direct::new(toolchain).unwrap().compile(text, "amd64").unwrap().stdout;
    for (at, flipped) in (0..facts.len()).flat_map(|it| [(it, 1), (it, 0x42)]) {
        assert!(records(&facts[..at]).is_err());
        let mut damaged = facts.clone();
        damaged[at] ^= flipped;
        let functions = records(&damaged).into_iter().flatten().filter_map(|it| it.read().ok());
        functions.for_each(|it| drop(it.judge(Wanted::default(), &[])));
    }
}

#[test]
fn the_build_cache_hides_nothing_and_keeps_the_flags_of_the_user() {
    let Some(toolchain) = &*TOOLCHAIN else { return };
    let packages = [SOURCE.into()];
    let optimised = |flags: &[&str]| {
        let (flags, mut all) = (flags.iter().map(|&it| it.into()).collect::<Vec<_>>(), Vec::new());
        let note =
            |record: super::facts::Record| record.read().map(|it| all.push(it.machine.optimises));
        assert!(Build::new(&packages, &flags).unwrap().export(toolchain, note).unwrap());
        assert!(all.len() >= 9 && all.iter().all(|&it| it == all[0]), "{all:?}");
        all[0]
    };
    assert!(optimised(&[]) && optimised(&[]) && optimised(&["-gcflags=math/bits=-N"]));
    assert!(!optimised(&["-gcflags", "-N -l"]) && !optimised(&["--gcflags=all=-N"]));
    assert!(optimised(&["-gcflags=all=-N", "-gcflags="]));
}
