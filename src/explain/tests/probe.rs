//! Asks the interpreter what places and vregs hold at each step of a path.
//!
//! It shares nothing with the trace. Before each instruction it inserts code that brings each of
//! them through a register of its own to an instruction that `run` reports.

use regproof_verify::{
    BitRange, Bits, Constant, Edge, Function, Inst, Integer, Known, Location, Opcode, Operand,
    RunOptions, Status, Target, VReg, Witness, parse_target, run,
};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Probe {
    Place(Location),
    Vreg(VReg),
}

/// What each probe finds once each step has run. None for a vreg that is undefined.
pub(super) type Readings = Vec<Vec<Option<Vec<bool>>>>;

pub(super) struct Probed {
    target: Arc<Target>,
    listing: Function,
    path: Vec<usize>,
    /// Each probe's width.
    widths: Vec<u32>,
}

const REPORT: &str = "probe";

impl Probed {
    pub(super) fn new(
        target: &Target,
        listing: &Function,
        witness: &Witness,
        probes: &[Probe],
    ) -> Self {
        let width = |probe: &Probe| match *probe {
            Probe::Place(location) => location.width(),
            Probe::Vreg(vreg) => listing.vreg_width(target, vreg),
        };
        let widths: Vec<u32> = probes.iter().map(width).collect();
        let widest = widths.iter().copied().fold(1, u32::max);
        let description = target.description();
        let lines = description.lines().filter(|it| !it.trim().starts_with("slot_align"));
        let lines: Vec<_> = lines.filter(|it| it.trim() != "}").collect();
        let text = format!("{}\nreg {REPORT} : {widest}\n}}\n", lines.join("\n"));
        let target = parse_target(&text).unwrap();
        let reg = target.register_named(REPORT).unwrap();
        let on_register = |status, opcode: Known, inputs: Vec<Operand>| {
            let mut inst = Inst::new(opcode, vec![Operand::Physical(reg)], inputs);
            inst.status = status;
            inst
        };
        let forget = || on_register(Status::Removed, Known::Undef, vec![]);
        let code = probes.iter().flat_map(|probe| match *probe {
            Probe::Vreg(vreg) => vec![on_register(Status::Removed, Known::Zext, vec![vreg.into()])],
            Probe::Place(location) => {
                let low = Location::in_register(reg, BitRange::new(0, location.width()).unwrap());
                // Where the original has undefined bits, a kept instruction takes those it finds.
                let inputs = vec![Operand::Physical(reg), Constant::from(0).into()];
                let report = on_register(Status::Kept, Known::Or, inputs);
                vec![forget(), Inst::inserted_copy(low.unwrap(), location), report]
            }
        });
        let code: Vec<Inst> = code.collect();

        let mut probed = listing.clone();
        (probed.lowered, probed.frame, probed.limits) = (false, None, Vec::new());
        let with_probes = |insts: &[Inst]| -> Vec<Inst> {
            let before = |inst: &Inst| if inst.opcode == Opcode::Enter { &[][..] } else { &code };
            insts.iter().flat_map(|inst| before(inst).iter().chain([inst])).cloned().collect()
        };
        for id in listing.block_ids() {
            probed[id].insts = with_probes(&listing[id].insts);
            // An edge takes inserted code alone, so its code gets a block.
            for (number, edge) in listing[id].edges.iter().enumerate() {
                if !edge.code.is_empty() {
                    let (split, params) = (probed.add_block(), &listing[edge.to].params);
                    probed[split].label = format!("split{}", split.index()).into();
                    probed[split].params.clone_from(params);
                    probed[split].insts = with_probes(&edge.code);
                    probed[split].insts.push(Inst::new(Opcode::named("jump"), vec![], vec![]));
                    let args = params.iter().map(|&it| it.into()).collect();
                    probed[split].edges.push(Edge::new(edge.to, args));
                    probed[id].edges[number].to = split;
                    probed[id].edges[number].code.clear();
                }
            }
        }
        let path = witness.path.iter().zip(&witness.edges).flat_map(|(&block, &edge)| {
            std::iter::once(edge).chain((!listing[block].edges[edge].code.is_empty()).then_some(0))
        });
        Self { target, listing: probed, path: path.collect(), widths }
    }

    /// One run, with arguments that fill their bits.
    pub(super) fn read(&self, seed: u64, steps: usize) -> Result<Readings, regproof_verify::Error> {
        let mut options = RunOptions::default();
        let entry = self.listing.has_several_entries().then(|| (Function::ENTRY, self.path[0]));
        let mut random = quickcheck::Gen::from_size_and_seed(256, seed);
        let mut byte = || <u8 as quickcheck::Arbitrary>::arbitrary(&mut random);
        let mut word = |_| u64::from_le_bytes([(); 8].map(|()| byte()));
        let argument = |width| Integer::unsigned(&Bits::from_words(width, &mut word));
        options.arguments =
            self.listing.arrivals(entry).map(|it| it.location.width()).map(argument).collect();
        (options.seed, options.max_steps) = (seed, (steps + 1) * (2 * self.widths.len() + 2));
        options.path.clone_from(&self.path);
        let reg = Operand::Physical(self.target.register_named(REPORT).unwrap());
        let events = run(&self.target, &self.listing, &options)?.events;
        let reports = events.into_iter().filter_map(|event| {
            let inst = &self.listing[event.site];
            match inst.opcode.known().filter(|_| inst.results.first() == Some(&reg))? {
                Known::Zext => Some(event.inputs[0].clone()),
                Known::Or => Some(event.results[0].clone()),
                _ => None,
            }
        });
        let bits = |(report, &width): (Option<Bits>, &u32)| {
            report.map(|bits| (0..width).map(|index| bits.bit(index)).collect())
        };
        let reports: Vec<_> = reports.zip(self.widths.iter().cycle()).map(bits).collect();
        Ok(reports.chunks_exact(self.widths.len()).map(<[_]>::to_vec).collect())
    }
}
