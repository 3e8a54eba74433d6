//! Turns a case into a Go function that asks as much of a register allocator.
//!
//! The function has the case's graph and live ranges, but need not compute what it does. Each vreg
//! is a variable. Go has no inline assembly, so an opaque instruction becomes statements whose
//! machine code has constraints: fixed registers, ties, temporaries, clobbers, and flags that live long.
//! Nor can its registers be limited, so *ballast* makes the pressure: variables that live throughout.
//!
//! Invariant: given the ballast, an instruction's statements depend on that instruction alone, so a
//! case can be reduced.

use crate::{Case, Feature, Features};
use regproof_verify::{Block, Edge, Inst, Known, Opcode, Operand, VReg};
use rustc_hash::FxHasher;
use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::hash::{Hash, Hasher};

const PRELUDE: &str = "package p

import (
	\"math/bits\"
	\"sync/atomic\"
)

var (
	in, out [64]uint64
	bytes   []uint8
	pointer *uint64
	small   [2][5]uint64
	large   [2][200]uint64
	_       = bits.UintSize
	_       atomic.Bool
)
";

/// Statements that work the operand `Y` into the integer `t`, whose type is `T`. `K` is an index
/// of `in` and `out`, and `C` one of the conditions.
const INTEGER_STEPS: [&str; 32] = [
    "t += Y",
    "t -= Y",
    "t *= Y",
    "t ^= Y",
    "t &^= Y",
    "t = Y - t",
    "t <<= uint8(Y & 63)",
    "t >>= uint64(Y)",
    "t /= Y | 1",
    "t %= Y | 1",
    "t = min(t, Y)",
    "t += Y * T(in[K])",
    "C = t < Y",
    "C = in[K] == uint64(Y)",
    "C = uint8(in[K]) > 7; t |= Y",
    "if C { t = Y }",
    "if C { t += Y } else { t = 0 }",
    "if C { out[K] = uint64(Y) }",
    "t = T(bits.RotateLeft64(uint64(t), int(Y)))",
    "t = T(bits.TrailingZeros64(uint64(t))) + Y",
    "{ hi, lo := bits.Mul64(uint64(t), uint64(Y)); t, out[K] = T(lo), hi }",
    "{ q, r := bits.Div64(in[K], uint64(t), uint64(Y)); t = T(q ^ r) }",
    "{ var s uint64; s, carry = bits.Add64(uint64(t), uint64(Y), carry); t = T(s) }",
    "{ var s uint64; s, carry = bits.Sub64(uint64(t), uint64(Y), carry); t = T(s) }",
    "t += T(atomic.AddUint64(&in[K], uint64(Y)))",
    "t += T(atomic.OrUint64(&in[t&63], uint64(Y)))",
    "C = atomic.CompareAndSwapUint64(&in[K], uint64(t), uint64(Y))",
    "t += T(bytes[Y&63])",
    "pointer = &out[Y&63]",
    "small[t&1] = small[Y&1]",
    "large[Y&1] = [200]uint64{}",
    "{ local := small[t&1]; local[t&3] = uint64(Y); t = T(local[Y&3]) }",
];

const FLOAT_STEPS: [&str; 8] = [
    "t += Y",
    "t = Y - t",
    "t *= Y",
    "t /= Y + T(in[K])",
    "t = t*Y + t",
    "t = max(t, Y)",
    "C = t < Y",
    "if C { t = Y }",
];

const CONDITIONS: usize = 3;

/// The types of the ballast, in turn. Go drops many conversions, which leaves phis of mixed widths.
const BALLAST: [&str; 8] =
    ["uint64", "uint32", "int64", "float64", "uint8", "uint64", "int32", "float32"];

pub(super) fn features() -> Features {
    use Feature::*;
    let flow = [Branches, Loops, IrreducibleLoops, EntryLoop, CriticalEdges, Switches];
    let edges = [BlockParams, ConstantArgs, BranchInputs];
    let values = [NonSsa, Params, Calls, HighPressure, DeadResults, Rematerialisable, KnownOpcodes];
    let registers = [Copies, SeveralClasses, OverlappingClasses, Clobbers, RepeatedOperands];
    flow.into_iter().chain(edges).chain(values).chain(registers).collect()
}

fn hash(of: impl Hash) -> usize {
    let mut hasher = FxHasher::default();
    of.hash(&mut hasher);
    (hasher.finish() >> 8) as u32 as usize
}

fn vregs(operands: &[Operand]) -> impl Iterator<Item = VReg> + Clone {
    operands.iter().filter_map(|it| Some(it.as_virtual()?.vreg))
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

struct Translation<'a> {
    case: &'a Case,
    body: String,
    /// The functions that it calls.
    callees: BTreeSet<String>,
    /// How many variables of ballast it has.
    ballast: usize,
}

/// A package `p` with the function `F`.
pub(super) fn file(case: &Case) -> String {
    let function = &case.function;
    let registers = if case.target.name() == "x86_64" { 14 } else { 26 };
    let ballast = [registers, 3 * registers / 2, 3 * registers / 4, 0][function.params.len() % 4];
    let mut this = Translation { case, body: String::new(), callees: BTreeSet::new(), ballast };
    this.declarations();
    for id in function.block_ids() {
        let _ = writeln!(this.body, "b{}:", id.index());
        this.block(&function[id]);
    }
    let params = function.params.iter().zip(0..);
    let params = joined(params.map(|(it, n)| format!("a{n} {}", this.type_of(it.vreg))));
    let (body, callees) = (this.body, String::from_iter(this.callees));
    format!("{PRELUDE}\nfunc F({params}) (r0 uint64, r1 float64) {{\n{body}}}\n{callees}")
}

impl Translation<'_> {
    /// They all come first, since no `goto` may jump over one.
    fn declarations(&mut self) {
        let function = &self.case.function;
        let conditions = joined((0..CONDITIONS).map(|it| format!("c{it}")));
        self.line("var carry uint64; _ = carry".into());
        self.line(format!("var conditions struct{{ {conditions} bool }}; _ = conditions"));
        let mut named: BTreeSet<VReg> = function.params.iter().map(|it| it.vreg).collect();
        for block in &function.blocks {
            named.extend(&block.params);
            named.extend(block.edges.iter().flat_map(|it| vregs(&it.args)));
            named.extend(
                block.insts.iter().flat_map(|it| vregs(&it.inputs).chain(vregs(&it.results))),
            );
        }
        for vreg in named {
            self.line(format!("var v{0} {1}; _ = v{0}", vreg.index(), self.type_of(vreg)));
        }
        for (param, n) in function.params.iter().zip(0..) {
            self.line(format!("v{} = a{n}", param.vreg.index()));
        }
        for (n, of) in (0..self.ballast).zip(BALLAST.iter().cycle()) {
            self.line(format!("w{n} := {of}(in[{n}]); _ = w{n}"));
        }
        self.line("goto b0".into());
    }

    /// Passes values round a few variables of the ballast, so that edges have moves in cycles.
    fn rotate_ballast(&mut self, salt: usize) {
        if self.ballast > 0 {
            let ring: Vec<usize> =
                (0..2 + salt % 4).map(|it| (salt / 4 + 2 * it) % self.ballast).collect();
            let next = ring.iter().zip(ring.iter().cycle().skip(1));
            let values = next.map(|(to, from)| format!("{}(w{from})", BALLAST[to % BALLAST.len()]));
            self.line(format!(
                "{} = {}",
                joined(ring.iter().map(|it| format!("w{it}"))),
                joined(values)
            ));
        }
    }

    fn line(&mut self, line: String) {
        let _ = writeln!(self.body, "\t{line}");
    }

    /// Go keeps narrow values in whole registers, so some of the wide vregs are made narrow.
    fn type_of(&self, vreg: VReg) -> &'static str {
        let class = &self.case.target[self.case.function[vreg].class];
        let is_integer = class.name().starts_with("gpr");
        let narrow = ["uint8", "int8", "uint16", "int16", "uint32", "int32"];
        match (is_integer, class.width(), vreg.index()) {
            (false, ..=32, _) => "float32",
            (false, ..) => "float64",
            (true, ..=8, index) => narrow[index % 2],
            (true, ..=16, index) => narrow[2 + index % 2],
            (true, ..=32, index) => narrow[4 + index % 2],
            (true, _, index) if index % 5 == 4 => narrow[index % 6],
            (true, _, index) => ["uint64", "int64"][index % 2],
        }
    }

    /// A constant is one that every type has.
    fn read(&self, operand: &Operand, of: &str) -> String {
        match (operand.as_virtual(), operand.as_constant()) {
            (Some(it), _) => format!("{of}(v{})", it.vreg.index()),
            (_, constant) => format!("{of}({})", hash(constant).rem_euclid(160).saturating_sub(40)),
        }
    }

    fn assign(&mut self, to: impl Iterator<Item = VReg> + Clone, from: &[Operand]) {
        let values = joined(to.clone().zip(from).map(|(to, it)| self.read(it, self.type_of(to))));
        if !values.is_empty() {
            self.line(format!("{} = {values}", joined(to.map(|it| format!("v{}", it.index())))));
        }
    }

    fn block(&mut self, block: &Block) {
        block.insts.iter().for_each(|inst| self.inst(inst));
        let inputs = block.insts.last().map_or(&[][..], |it| &it.inputs);
        let salt = hash(block.edges.iter().map(|it| it.to.index()).collect::<Vec<_>>());
        let first = |of| {
            vregs(inputs)
                .next()
                .map_or(format!("{of}(in[{}])", salt % 64), |it| format!("{of}(v{})", it.index()))
        };
        let (integer, float) = (first("uint64"), first("float64"));
        let Some((last, others)) = block.edges.split_last() else {
            let ballast: String = (0..self.ballast).map(|it| format!(" - uint64(w{it})")).collect();
            return self.line(format!("return {integer} + carry{ballast}, {float}"));
        };
        self.rotate_ballast(salt);
        match others {
            [] => {}
            [only] => {
                let condition = format!("conditions.c{}", salt % CONDITIONS);
                self.line(format!("if {condition} != ({integer} > in[{}]) {{", salt % 64));
                self.leave(only);
                self.line("}".into());
            }
            _ => {
                self.line(format!("switch {integer} + in[{}] {{", salt % 64));
                for (edge, case) in others.iter().zip(0..) {
                    // Eight cases or more become a table of jumps.
                    self.line(format!("case {}, {}:", case, case + others.len()));
                    self.leave(edge);
                }
                self.line("}".into());
            }
        }
        self.leave(last);
    }

    fn leave(&mut self, edge: &Edge) {
        self.assign(self.case.function[edge.to].params.iter().copied(), &edge.args);
        self.line(format!("goto b{}", edge.to.index()));
    }

    fn inst(&mut self, inst: &Inst) {
        let results = vregs(&inst.results);
        let salt = hash((
            inst.opcode.name(),
            vregs(&inst.inputs).chain(results.clone()).collect::<Vec<_>>(),
        ));
        match &inst.opcode {
            Opcode::Known(Known::Copy | Known::Imm) => self.assign(results, &inst.inputs),
            Opcode::Known(Known::Swap) => {
                self.assign(results, &inst.inputs.iter().rev().cloned().collect::<Vec<_>>())
            }
            opcode if opcode.name() == "call" => self.call(inst),
            _ if inst.results.is_empty() && inst.inputs.is_empty() => {}
            opcode => {
                let has_effect = !matches!(opcode, Opcode::Known(_) | Opcode::Pure(_));
                self.compute(inst, has_effect, salt)
            }
        }
    }

    fn call(&mut self, inst: &Inst) {
        let [inputs, results] = [&inst.inputs, &inst.results].map(|it| vregs(it));
        let [names, types] = [false, true].map(|is_type| {
            [inputs.clone(), results.clone()].map(|list| {
                joined(list.map(|it| match is_type {
                    true => format!("_ {}", self.type_of(it)),
                    false => format!("v{}", it.index()),
                }))
            })
        });
        let (name, equals) =
            (format!("call{:x}", hash(&types)), if names[1].is_empty() { "" } else { " = " });
        self.callees.insert(format!(
            "\n//go:noinline\nfunc {name}({}) ({}) {{ return }}\n",
            types[0], types[1]
        ));
        self.line(format!("{}{equals}{name}({})", names[1], names[0]));
    }

    /// Works every input, and one more, into a value from which the results and the effect come.
    fn compute(&mut self, inst: &Inst, has_effect: bool, salt: usize) {
        let typed = vregs(&inst.results).chain(vregs(&inst.inputs)).next();
        let of = typed.map_or("uint64", |it| self.type_of(it));
        let steps: &[&str] = if of.starts_with("float") { &FLOAT_STEPS } else { &INTEGER_STEPS };
        let mut inputs = inst.inputs.iter().map(|it| self.read(it, of));
        let first = inputs.next().unwrap_or(format!("{of}(in[{}])", salt % 64));
        let mut statements = vec![format!("t := {first}")];
        let more = salt
            .checked_rem(self.ballast)
            .map_or(format!("in[{}]", salt % 61), |it| format!("w{it}"));
        for (input, position) in inputs.chain([format!("{of}({more})")]).zip(0usize..) {
            let salt = hash((salt, position));
            let step = steps[salt % steps.len()].replace("T(", &format!("{of}("));
            let step = step.replace("[K]", &format!("[{}]", salt / 64 % 64));
            let step = step.replace("C ", &format!("conditions.c{} ", salt / 4096 % CONDITIONS));
            statements.push(step.replace('Y', &input));
        }
        for (result, position) in vregs(&inst.results).zip(0usize..) {
            let of = self.type_of(result);
            let more = (position > 0).then(|| format!(" + {of}(in[{}])", (salt + position) % 64));
            statements.push(format!("v{} = {of}(t){}", result.index(), more.unwrap_or_default()));
        }
        statements.push(if has_effect {
            format!("out[{}] += uint64(t)", salt % 64)
        } else {
            "_ = t".into()
        });
        self.line(format!("{{ {} }}", statements.join("; ")));
    }
}
