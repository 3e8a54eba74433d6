//! Runs the instruction of each row under qemu, on random states, and holds the row against it.

mod harness;
mod machines;

use super::Table;
use crate::llvm::facts::{Flags, Function, Inst, Machine, Reg};
use crate::llvm::frame::effect::{Effect, Execution, Extent};
use crate::llvm::frame::value::{AbstractValue, Sum, Symbol};
use crate::llvm::tests::toolchain;
use crate::llvm::{Exporter, Input};
use harness::{CASE, DATA, Drawn, SLOT, WINDOW};
use machines::Emulated;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::collections::{BTreeMap, BTreeSet};

const ROUNDS: usize = 4;

/// One run of one instruction. A branch on flags has a comparison before it.
struct Case<'a> {
    emulated: &'a Emulated,
    function: &'a Function,
    machine: &'a Machine,
    roots: Vec<Reg>,
    /// Where its data is.
    address: usize,
    /// What the rows see in each root that they see an address in.
    symbolic: BTreeMap<usize, Sum>,
    stack: i64,
}

impl Case<'_> {
    /// Where the low bits of a number of `size` bytes are, the lowest first.
    fn number_at(&self, offset: usize, size: usize) -> impl Iterator<Item = usize> + use<> {
        let is_big = self.machine.big_endian;
        (0..8 * size).map(move |bit| {
            8 * (offset + if is_big { size - 1 - bit / 8 } else { bit / 8 }) + bit % 8
        })
    }

    fn root_at(&self, root: usize) -> Vec<usize> {
        let bits = self.emulated.roots[root].bits;
        self.number_at(root * SLOT, bits.div_ceil(8)).take(bits).collect()
    }

    /// Where the bits of a register are. The last part of a root has all that its real length adds.
    fn register_at(&self, reg: Reg) -> Vec<usize> {
        let of_atom = |atom| {
            let shapes = self.roots.iter().map(|&it| &self.machine[it].shape).enumerate();
            let (root, shape, at) = shapes
                .filter_map(|(root, shape)| {
                    Some((root, shape, shape.iter().position(|it| it == atom)?))
                })
                .next()?;
            let width = |atoms: &[_]| crate::llvm::facts::width_of(atoms) as usize;
            let length = if at + 1 == shape.len() { usize::MAX } else { width(&shape[at..=at]) };
            Some(self.root_at(root).into_iter().skip(width(&shape[..at])).take(length))
        };
        self.machine[reg].shape.iter().filter_map(of_atom).flatten().collect()
    }

    fn evaluated(&self, value: AbstractValue) -> Option<i64> {
        Some(value.exact()?.at(self.stack, self.emulated.vscale))
    }

    fn extent_at(&self, extent: Extent) -> Vec<usize> {
        let address = self.evaluated(extent.address).expect("an address is known");
        let offset = (address as usize).wrapping_sub(self.address);
        assert!((WINDOW..CASE).contains(&offset), "an access lies outside the window");
        self.number_at(offset, self.evaluated(extent.size.into()).unwrap() as usize).collect()
    }

    fn effects(&self, inst: &Inst, data: &[u8]) -> Vec<Effect> {
        let read = |reg: Reg| {
            let root = self.roots.iter().position(|&it| self.machine.overlap(it, reg));
            let value = match root.and_then(|it| self.symbolic.get(&it)) {
                Some(&sum) => AbstractValue::from(sum),
                None => number(&bits(data, &self.register_at(reg))).into(),
            };
            value.wrapped(self.machine[reg].width)
        };
        let mut execution = Execution::new(self.function, inst, self.roots[0], &read);
        let row = Table::of(self.machine).and_then(|it| it.row(inst)).unwrap();
        assert!(row.fits(inst));
        (row.meaning)(&mut execution);
        execution.finish().expect("the row describes its own signature").to_vec()
    }

    /// Makes the addresses lead into the window. In every other round, a plain input is an address too.
    fn prepare(
        &mut self,
        drawn: &[Drawn],
        code: &[&Inst],
        round: usize,
        data: &mut [u8],
        random: &mut ChaCha8Rng,
    ) {
        let root = |name: &String| {
            self.machine
                .named(name)
                .and_then(|reg| self.roots.iter().position(|&it| self.machine.overlap(it, reg)))
        };
        let first = &drawn[0];
        let is_general = |&it: &usize| {
            self.emulated.roots[it].bits == self.emulated.roots[0].bits
                && self.machine[self.roots[it]].width <= 64
        };
        let plain = first.inputs.first().filter(|_| round % 2 == 1 && first.pointers.is_empty());
        let frame_pointers = ["ebp".into(), "rbp".into()];
        let pointers = frame_pointers
            .iter()
            .chain(&first.pointers)
            .chain(plain)
            .filter_map(root)
            .filter(is_general);
        let symbolic = [0]
            .into_iter()
            .chain(pointers)
            .map(|it| (it, Sum::of(Symbol::Stack).moved(Sum::fixed(64 * it as i64))));
        let (symbolic, small): (BTreeMap<_, _>, Vec<_>) =
            (symbolic.collect(), first.small.iter().filter_map(root).collect());
        let compared: Vec<usize> = first
            .inputs
            .iter()
            .filter_map(root)
            .filter(|_| {
                round == 2 && code.iter().any(|it| it.is(crate::llvm::facts::Traits::BRANCH))
            })
            .collect();
        self.symbolic = symbolic;
        for root in small {
            set(data, &self.root_at(root), 16 * random.random_range(0..8));
        }
        compared.into_iter().for_each(|root| set(data, &self.root_at(root), 77));
        // A predicate that governs an access has all its lanes on.
        let governs = |it: &&String| {
            it.starts_with('p') && first.inputs[0] != **it
                || it.starts_with('p') && first.text.starts_with("$z")
        };
        first
            .inputs
            .iter()
            .filter(governs)
            .filter_map(root)
            .for_each(|root| set(data, &self.root_at(root), -1));
        self.stack = 0;
        let extent = self.effects(code[0], data).iter().find_map(Effect::extent);
        self.stack = match extent.and_then(|it| self.evaluated(it.address)) {
            Some(offset) => ((self.address + WINDOW + WINDOW / 2) as i64).wrapping_sub(offset),
            None => random.random_range(1 << 20..1 << 30),
        };
        for (&root, &sum) in &self.symbolic {
            set(data, &self.root_at(root), sum.at(self.stack, 0));
        }
    }

    /// Whether the run says anything of the row, beside that it changes nothing else.
    fn check(&self, code: &[&Inst], [before, after]: [&[u8]; 2]) -> Result<bool, String> {
        let (mut changed, mut is_telling, mut are_equal) = (BTreeSet::new(), false, None);
        let mark: Vec<usize> = self.number_at(self.roots.len() * SLOT, SLOT).collect();
        for effect in code.iter().flat_map(|it| self.effects(it, before)) {
            let moves = |to: Vec<usize>, from: Vec<usize>| {
                let length = to.len().min(from.len());
                length > 0 && bits(after, &to[..length]) == bits(before, &from[..length])
            };
            let holds = match effect {
                Effect::Set(reg, value) => self.evaluated(value).map(|value| {
                    let found = bits(after, &self.register_at(reg));
                    found
                        .iter()
                        .take(64)
                        .enumerate()
                        .all(|(at, &bit)| bit == (value >> at & 1 == 1))
                }),
                Effect::Copy(to, from) => Some(moves(self.register_at(to), self.register_at(from))),
                Effect::Deposit { to, from, at } => {
                    Some(moves(self.register_at(to).split_off(at as usize), self.register_at(from)))
                }
                Effect::Extract { to, from, at } => {
                    Some(moves(self.register_at(to), self.register_at(from).split_off(at as usize)))
                }
                Effect::Load(reg, extent) => {
                    Some(moves(self.register_at(reg), self.extent_at(extent)))
                }
                Effect::Store(Some(reg), extent) => {
                    Some(moves(self.extent_at(extent), self.register_at(reg)))
                }
                // Its first and last bytes are written, unless by chance with what they had.
                Effect::Store(None, extent) => {
                    let all = self.extent_at(extent);
                    Some(
                        all.chunks(16)
                            .step_by((all.len() / 16 - 1).max(1))
                            .all(|it| bits(before, it) != bits(after, it)),
                    )
                }
                // A vector's first element is at the address. Any other read would fault if it were far off.
                Effect::Read(extent) => Some(
                    match code[0].defined().next().filter(|&it| self.machine[it].width > 128) {
                        Some(vector) => {
                            moves(self.register_at(vector)[..8].to_vec(), self.extent_at(extent))
                        }
                        None => true,
                    },
                ),
                Effect::Compare(a, b) => {
                    are_equal = Some(self.evaluated(a) == self.evaluated(b));
                    Some(true)
                }
                Effect::Branch(_, if_equal) => {
                    let is_taken = bits(before, &mark) == bits(after, &mark);
                    Some(if_equal.is_none_or(|if_equal| are_equal == Some(is_taken == if_equal)))
                }
                Effect::Count(count) => {
                    let is_taken = bits(before, &mark) == bits(after, &mark);
                    let left =
                        number(&bits(after, &self.register_at(code[0].defined().nth(1).unwrap())));
                    self.evaluated(count)
                        .map(|it| is_taken == (it != 1) && left as i32 == (it - 1) as i32)
                }
                Effect::Aligned(address, alignment) => {
                    self.evaluated(address).map(|it| it % alignment == 0)
                }
                Effect::Misfit | Effect::Keyed(_) | Effect::Destroys(_) => Some(false),
            };
            if holds == Some(false) {
                return Err(format!("{effect:?} does not hold"));
            }
            is_telling |= holds.is_some();
            changed.extend(
                effect
                    .extent()
                    .filter(|_| matches!(effect, Effect::Store(..)))
                    .into_iter()
                    .flat_map(|it| self.extent_at(it)),
            );
            changed.extend(effect.result().into_iter().flat_map(|it| self.written_with(it)));
        }
        let results = code
            .iter()
            .flat_map(|it| it.accesses())
            .filter(|it| it.1.flags.contains(Flags::DEF | Flags::DESCRIBED));
        let results = results
            .filter_map(|it| it.1.physical())
            .filter(|&it| !self.machine.overlap(it, self.roots[0]));
        changed.extend(results.flat_map(|it| self.written_with(it)));
        let watched =
            (0..self.roots.len()).flat_map(|it| self.root_at(it)).chain(8 * WINDOW..8 * CASE);
        match watched
            .filter(|&at| (before[at / 8] ^ after[at / 8]) >> (at % 8) & 1 == 1)
            .find(|it| !changed.contains(it))
        {
            Some(at) => Err(format!("it also changes byte {} of the case", at / 8)),
            None => Ok(is_telling),
        }
    }

    /// A write of a part may change all of its root.
    fn written_with(&self, reg: Reg) -> Vec<usize> {
        let roots = (0..self.roots.len()).filter(|&it| self.machine.overlap(self.roots[it], reg));
        roots.flat_map(|it| self.root_at(it)).collect()
    }
}

fn bits(data: &[u8], places: &[usize]) -> Vec<bool> {
    places.iter().map(|at| data[at / 8] >> (at % 8) & 1 == 1).collect()
}

fn number(bits: &[bool]) -> i64 {
    bits.iter().take(64).rev().fold(0, |number, &bit| number << 1 | i64::from(bit))
}

fn set(data: &mut [u8], places: &[usize], value: i64) {
    for (bit, at) in places.iter().enumerate() {
        data[at / 8] =
            data[at / 8] & !(1 << (at % 8)) | ((value >> bit.min(63) & 1) as u8) << (at % 8);
    }
}

/// Runs the rows that the machine has, and takes them out of `rows`.
fn run_on(emulated: &Emulated, table: &Table, rows: &mut BTreeSet<&str>) -> Option<Vec<String>> {
    let (toolchain, random) = (toolchain()?, &mut ChaCha8Rng::seed_from_u64(1));
    let (mut names, mut cases) = (Vec::new(), Vec::new());
    rows.retain(|&name| {
        let mut draw = |name: &str, round| {
            emulated.draw(name, &table.rows.0.get(name)?.signature, round, random)
        };
        let Some(drawn) = (0..ROUNDS).map(|round| draw(name, round)).collect::<Option<Vec<_>>>()
        else {
            return true;
        };
        for (round, drawn) in drawn.into_iter().enumerate() {
            let tests_flags = drawn.text.contains("%bb.2") && drawn.inputs.is_empty();
            cases.push(
                draw(emulated.compare, round)
                    .filter(|_| tests_flags)
                    .into_iter()
                    .chain([drawn])
                    .collect(),
            );
        }
        names.push(name.to_owned());
        false
    });
    let (module, mut functions) = (emulated.module(&cases), Vec::new());
    let flags: Vec<_> = emulated
        .flags
        .split(' ')
        .chain(["-x=mir", "-run-pass=postrapseudos"])
        .map(Into::into)
        .collect();
    let mut exporter = Exporter::start(&toolchain, &flags, std::process::Stdio::inherit()).unwrap();
    exporter
        .export(Input::Text(module.as_bytes()), |it| {
            functions.push(it);
            Ok(())
        })
        .unwrap();
    assert_eq!(functions.len(), cases.len(), "LLVM refuses an instruction with {}", emulated.flags);

    let mut before: Vec<u8> = (0..cases.len() * CASE).map(|_| random.random()).collect();
    let mut prepared = Vec::new();
    for (index, (function, data)) in functions.iter().zip(before.chunks_mut(CASE)).enumerate() {
        let machine = &function.machine;
        let roots = emulated.roots.iter().map(|it| machine.named(&it.name).unwrap()).collect();
        let (address, symbolic) = (DATA + index * CASE, BTreeMap::new());
        let mut case = Case { emulated, function, machine, roots, address, symbolic, stack: 0 };
        let code: Vec<&Inst> =
            function.insts_of(&function.snapshots[0].blocks[0]).skip(1).collect();
        case.prepare(&cases[index], &code, index % ROUNDS, data, random);
        prepared.push((case, code));
    }
    let after = emulated.run(&module, &before, tempfile::tempdir().unwrap().path());
    assert_eq!(after.len(), before.len());

    let mut failures = Vec::new();
    let mut runs = prepared.iter().zip(before.chunks(CASE).zip(after.chunks(CASE)));
    for name in names {
        let (mut is_told, mut is_inert) = (false, true);
        for ((case, code), (before, after)) in runs.by_ref().take(ROUNDS) {
            is_inert &= case.effects(code[code.len() - 1], before).is_empty();
            match case.check(code, [before, after]) {
                Ok(is_telling) => is_told |= is_telling,
                Err(cause) => {
                    failures.push(format!("{}: {cause}", case.function.show(code[code.len() - 1])))
                }
            }
        }
        failures
            .extend((!is_told && !is_inert).then(|| format!("{name}: no run says anything of it")));
    }
    Some(failures)
}

/// `not_run` names the rows that no machine here can run by themselves.
fn agrees(name: &str, table: Table, not_run: &str) {
    let is_there = |tool: &str| std::process::Command::new(tool).arg("--version").output().is_ok();
    if !["ld.lld-22", "qemu-aarch64"].into_iter().all(is_there) && std::env::var_os("CI").is_none()
    {
        return eprintln!("skipped: lld-22 or qemu-user is missing");
    }
    let mut rows: BTreeSet<&str> = table.rows.0.keys().map(String::as_str).collect();
    let count = rows.len();
    for emulated in machines::of(name) {
        let Some(failures) = run_on(&emulated, &table, &mut rows) else { return };
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }
    println!("{name}: {} of {count} rows were run", count - rows.len());
    assert_eq!(
        rows.into_iter().collect::<Vec<_>>().join(" "),
        not_run.split_whitespace().collect::<Vec<_>>().join(" ")
    );
}

#[test]
fn x86_agrees_with_qemu() {
    agrees(
        "x86",
        super::x86::table(),
        "BTR64ri8 BTS64ri8 CALL64pcrel32 CALL64r CALLpcrel32 KMOVDkr KMOVDrk KMOVQkm KMOVQkr KMOVQmk KMOVQrk
         KMOVWkm KMOVWkr KMOVWmk KMOVWrk KXORQkk KXORQrr KXORWkk KXORWrr LD_F0 PLEA32r PLEA64r POP2
         POP2P POPF32 POPF64 POPP64r PUSH2 PUSH2P PUSHP64r PUSHi32 ST_FPrr VMOVAPSZ128mr VMOVAPSZ128rm VMOVAPSZ256mr
         VMOVAPSZ256rm VMOVAPSZmr VMOVAPSZrm VMOVUPSZ128mr VMOVUPSZ128rm VMOVUPSZ256mr
         VMOVUPSZ256rm VMOVUPSZmr VMOVUPSZrm VPXORDZ128rr VPXORDZ256rr VPXORDZrr",
    );
}

#[test]
fn aarch64_agrees_with_qemu() {
    agrees(
        "aarch64",
        super::aarch64::table(),
        "AUTIASP AUTIBSP BL EMITBKEY EMITMTETAGGED PACIASP PACIBSP PAUTH_EPILOGUE PAUTH_PROLOGUE
         StoreSwiftAsyncContext",
    );
}

#[test]
fn riscv_agrees_with_qemu() {
    agrees("riscv", super::riscv::table(), "CM_POP CM_PUSH PseudoCALLReg PseudoTAIL");
}

#[test]
fn arm_agrees_with_qemu() {
    agrees(
        "arm",
        super::arm::table(),
        "LDMIA_RET LDRcp MVE_VORR VMRS_FPSCR_NZCVQC VMRS_P0 VMSR_FPSCR_NZCVQC VMSR_P0 t2AUT t2BTI t2LDMIA_RET t2LDRpci t2PAC t2PACBTI
         tADDframe tBL tBX tLDRpci tMOVi32imm tPOP_RET",
    );
}

#[test]
fn powerpc_agrees_with_qemu() {
    agrees(
        "powerpc",
        super::powerpc::table(),
        "HASHCHK HASHCHK8 HASHST HASHST8 TAILB TAILB8 TAILBA TAILBA8 TAILBCTR TAILBCTR8",
    );
}

#[test]
fn systemz_agrees_with_qemu() {
    agrees("systemz", super::systemz::table(), "");
}
