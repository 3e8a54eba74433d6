//! Parallel moves against simultaneous assignment, on a simulated machine.

use super::{Loc, Move, Mover, Store};
use crate::Stats;
use crate::allocate::frame::Frame;
use crate::allocate::machine::{Machine, run, runs};
use quickcheck::{Gen, QuickCheck};
use regproof_verify::{Function, Inst, Known, Location, Operand, Target, parse_target};
use rustc_hash::FxHashMap;

/// Views, zeroing views, tuples, a bank that spills through another, and one that spills through
/// lanes; and so few registers that often none is free.
const CRAMPED: &str = "target cramped {
  reg r0..r2 p0 p1 s0 s1 v0 v1 : 16
  reg lo0..lo2 = r0..r2[0:8] zeroing
  reg hi0..hi2 = r0..r2[8:16]
  reg r01 = r0 r1
  reg r21 = r2 r1
  reg mixed = p0 r2
  lanes l0 l1 of v0 v1 : 64
  class gpr = r0..r2
  class pred = p0 p1
  class scalar = s0 s1
  class vector = v0 v1
  bank general = r0..r2
  bank predicate = p0 p1
  bank scalar = s0 s1
  bank vector vector = v0 v1
  bank lanes = l0 l1
  no_copy predicate -> predicate scalar vector lanes frame
  no_copy scalar -> general predicate frame
  no_copy general vector frame -> scalar
  no_copy vector lanes frame -> predicate
  slot_align 4
}";

/// The frame bytes that the moves themselves use.
const OWN_BYTES: u8 = 12;

/// For each bit that has been written, the bit that it started as; None if it is lost.
struct Bits<'a> {
    target: &'a Target,
    origins: FxHashMap<u64, Option<u64>>,
}

impl Bits<'_> {
    fn addresses(&self, loc: Loc) -> Vec<u64> {
        match loc.store {
            Store::Register(_) => {
                runs(self.target, loc.location().unwrap()).into_iter().flatten().collect()
            }
            Store::Frame => {
                (0..loc.width).map(|bit| (1 << 50) + loc.start as u64 + u64::from(bit)).collect()
            }
        }
    }

    fn read(&self, loc: Loc) -> Vec<Option<u64>> {
        let origin = |address| self.origins.get(&address).copied().unwrap_or(Some(address));
        self.addresses(loc).into_iter().map(origin).collect()
    }

    /// The bits that a write of `loc` changes.
    fn changed(&self, loc: Loc) -> Vec<u64> {
        let machine = Machine::of(self.target);
        match loc.as_location().filter(|at| !at.is_frame()) {
            Some(at) if self.target.as_whole(at).is_some() => {
                self.target[at.register().unwrap()].written().iter().flat_map(run).collect()
            }
            Some(at) => machine.written_runs(self.target, at).into_iter().flatten().collect(),
            None => self.addresses(loc),
        }
    }

    fn execute(&mut self, inst: &Inst) {
        let places =
            |side: &[Operand]| side.iter().map(|at| at.location().unwrap()).collect::<Vec<_>>();
        let (results, mut inputs) = (places(&inst.results), places(&inst.inputs));
        match inst.opcode.known() {
            Some(Known::Swap) => inputs.reverse(),
            opcode => assert_eq!(opcode, Some(Known::Copy)),
        }
        let values: Vec<_> = inputs.iter().map(|&from| self.read(from.into())).collect();
        for ((to, from), value) in results.into_iter().zip(inputs).zip(values) {
            let is_aligned = |at: Location| {
                at.frame_offset()
                    .is_none_or(|byte| byte % self.target.slot_alignment(at.width()) as i32 == 0)
            };
            assert!(self.target.can_copy(from, to) && !(from.is_frame() && to.is_frame()));
            assert!(is_aligned(from) && is_aligned(to) && from.width() == to.width());
            self.origins.extend(self.changed(to.into()).into_iter().map(|address| (address, None)));
            self.origins.extend(self.addresses(to.into()).into_iter().zip(value));
        }
    }
}

/// A location of `width` bits, mostly a whole register.
fn loc(target: &Target, choice: u8, width: u32) -> Loc {
    let of_width = |widths: std::ops::Range<u32>| -> Vec<_> {
        target.registers().filter(|&reg| widths.contains(&target[reg].width())).collect()
    };
    let regs = of_width(if width < 8 { 8..33 } else { width..width + 1 });
    let index = u32::from(choice / 4);
    match choice % 4 {
        0 if width < 8 => Loc { store: Store::Frame, start: index.into(), width },
        0 => Loc { store: Store::Frame, start: (index % 8 * 8).into(), width },
        _ => {
            let whole = Loc::from(target.whole(regs[index as usize % regs.len()]));
            whole.slice(index % (whole.width - width + 1), width)
        }
    }
}

fn equals_simultaneous_assignment(choices: Vec<(u8, u8, u8)>) {
    let target = &parse_target(CRAMPED).unwrap();
    let mut bits = Bits { target, origins: FxHashMap::default() };
    let (mut moves, mut written) = (Vec::new(), Vec::new());
    for (to, from, shape) in choices {
        let width = [16, 16, 16, 16, 8, 8, 32, 5][usize::from(shape % 8)];
        let to = loc(target, to, width);
        let from = if shape < 32 { to } else { loc(target, from, width) };
        if bits.changed(to).iter().all(|address| !written.contains(address)) {
            written.extend(bits.changed(to));
            moves.push(Move::copy(to, from));
        }
    }
    let expected: Vec<_> = moves.iter().map(|step| bits.read(step.from.unwrap())).collect();

    let (machine, mut stats, mut code) = (Machine::of(target), Stats::default(), Vec::new());
    let own = std::iter::once(0..OWN_BYTES.into()).collect();
    let frame = Frame::spill_area(target, &Function::new("f"), own);
    let mut mover = Mover::new(target, &machine, machine.no_units(), frame, &mut stats);
    mover.parallel(moves.clone(), machine.no_units().words(), &mut code).unwrap();

    code.iter().for_each(|inst| bits.execute(inst));
    let found: Vec<_> = moves.iter().map(|step| bits.read(step.to)).collect();
    assert_eq!(found, expected, "{moves:?}");
}

#[test]
fn a_parallel_move_equals_simultaneous_assignment() {
    let property: fn(Vec<(u8, u8, u8)>) = equals_simultaneous_assignment;
    QuickCheck::new().rng(Gen::from_size_and_seed(40, 1)).tests(2000).quickcheck(property);
}
