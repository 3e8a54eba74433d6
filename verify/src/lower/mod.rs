//! Lowers a listing that has passed the rules to a pair: its original, and the allocated program.
//!
//! Invariant: the pair is right only if the listing meets the format's requirements on values,
//! preserved registers, addresses and roots. Both programs get the listing's graph. A kept
//! instruction is an event of both, so its inputs must agree; any other is silent, and of one alone.
//! An instruction's origin is its position among [`Function::insts`].

mod collector;
mod dumps;
mod inst;
mod lanes;
mod machine;
mod opaque;
mod uniform;

pub(crate) use dumps::{lower_dumps, written_stable_registers};

use crate::pair::{Builder, Label, Operation, Pair, Place, Side, Variable};
use crate::reserved::Reserved;
use crate::{
    Bits, BlockId, Constant, Error, Function, Opcode, Operand, PReg, Site, Span, Target, VReg,
};
use collector::Collector;
use dumps::Dump;
use inst::{Places, Waiting};
use machine::Machine;
use opaque::Regions;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const BOTH: &[Side] = &[Side::Before, Side::After];

/// What a pair is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Prove,
    /// To show each result, and the first input of each terminator. They are called references of
    /// an epoch that is a constant: their index among [`Lowered::shown`].
    Show {
        is_allocated: bool,
    },
}

pub(crate) struct Lowered {
    pub(crate) pair: Pair,
    pub(crate) vregs: Vec<Place>,
    /// The registers with storage of their own.
    registers: FxHashMap<PReg, Place>,
    /// Each instruction with which of its results is shown, or None for its first input.
    pub(crate) shown: Vec<(Site, Option<usize>)>,
}

impl Lowered {
    /// The variables that are registers or frame bits, with those bits.
    pub(crate) fn machine_variables(
        &self,
        target: &Target,
    ) -> impl Iterator<Item = (Variable, Span)> {
        let registers = self
            .registers
            .iter()
            .filter_map(|(&reg, it)| Some((it.as_variable()?, target[reg].spans()[0])));
        let frame = |address| Span::frame(0, 0).start().wrapping_add_signed(address);
        registers.chain(self.pair.addresses.iter().map(move |&(it, address)| {
            (it, Span::new(frame(address), self.pair.variable_width(it)))
        }))
    }
}

/// `resolved` is `listing` with a guess at the offset of each frame access through a register. The
/// pair asserts each guess.
pub(crate) fn lower(
    target: &Target,
    listing: &Function,
    resolved: &Function,
    purpose: Purpose,
) -> Result<Lowered, Error> {
    let mut machine = Machine::new(target);
    let regions = Regions::of(&[listing], &mut machine.pair);
    let mut lowering = Lowering::new(machine, listing, resolved, purpose, regions);
    lowering.function(listing.preserves.iter().copied(), &mut 0);
    let Lowering { machine: Machine { pair, registers, .. }, vregs, shown, .. } = lowering;
    let pair = pair.finish().map_err(|error| Error::new(listing.pos, error.message))?;
    Ok(Lowered { pair, vregs, registers, shown })
}

struct Lowering<'a> {
    target: &'a Target,
    as_written: &'a Function,
    listing: &'a Function,
    purpose: Purpose,
    /// If the function is no listing, but one of two dumps.
    dump: Option<Dump<'a>>,
    reserved: Reserved<'a>,
    machine: Machine<'a>,
    vregs: Vec<Place>,
    scratch: Vec<VReg>,
    labels: Vec<Label>,
    /// Whether the original reads a register by name. If not, it need not lose any.
    names_registers: bool,
    /// The effect of the events that stand for no opcode.
    bookkeeping: Operation,
    collector: Option<Collector>,
    regions: Option<Regions<'a>>,
    /// Where the original keeps what each preserved register held on entry.
    preserved: Vec<(PReg, Place)>,
    /// Where the allocated program keeps what the frame register held on entry, if that is needed.
    frame_address: Option<Place>,
    operations: FxHashMap<&'a Opcode, Operation>,
    /// By their number within an instruction, and their width.
    temporaries: FxHashMap<(usize, u32), Place>,
    shown: Vec<(Site, Option<usize>)>,
}

impl<'a> Lowering<'a> {
    fn new(
        mut machine: Machine<'a>,
        as_written: &'a Function,
        listing: &'a Function,
        purpose: Purpose,
        regions: Option<Regions<'a>>,
    ) -> Self {
        let collector =
            (purpose == Purpose::Prove).then(|| Collector::of(listing, &mut machine)).flatten();
        let (target, pair, vregs) =
            (machine.target, &mut machine.pair, (0..listing.vregs.len()).map(VReg::new));
        let mut inputs = listing.blocks.iter().flat_map(|it| &it.insts).flat_map(|it| &it.inputs);
        Self {
            target,
            as_written,
            listing,
            purpose,
            dump: None,
            reserved: Reserved::new(target, listing),
            vregs: vregs
                .clone()
                .map(|vreg| pair.variable(listing.vreg_width(target, vreg)))
                .collect(),
            scratch: vregs.filter(|&vreg| listing[vreg].scratch).collect(),
            labels: listing.blocks.iter().map(|_| pair.label()).collect(),
            names_registers: listing.pushes
                || listing.mask.is_some()
                || inputs.any(|it| matches!(it, Operand::Physical(_))),
            bookkeeping: pair.effect("bookkeeping"),
            collector,
            regions,
            machine,
            preserved: Vec::new(),
            frame_address: None,
            operations: FxHashMap::default(),
            temporaries: FxHashMap::default(),
            shown: Vec::new(),
        }
    }

    /// `origin` is that of the first instruction, and becomes the one after the last.
    fn function(&mut self, preserves: impl Iterator<Item = PReg>, origin: &mut u32) {
        self.machine.pair.origin(*origin);
        self.prologue(preserves);
        self.listing.block_ids().for_each(|block| self.block(block, origin));
    }

    /// A dump is lowered as an original, and all of it goes to its own program.
    fn on(&mut self, side: Side) -> &mut Builder {
        self.machine.pair.switch_to(self.dump.map_or(side, |dump| dump.side));
        &mut self.machine.pair
    }

    fn on_both(&mut self, add: impl Fn(&mut Builder)) {
        BOTH[..if self.dump.is_some() { 1 } else { 2 }].iter().for_each(|&side| add(self.on(side)));
    }

    /// A new variable of the program on `side`, with what `place` holds now.
    fn set_aside(&mut self, side: Side, place: Place) -> Place {
        let pair = self.on(side);
        let kept = pair.variable(pair.width(place));
        pair.copy(&[kept], &[place]);
        kept
    }

    fn prologue(&mut self, preserves: impl Iterator<Item = PReg>) {
        let Self { target, listing, .. } = *self;
        self.name_immovable_constants();
        self.note_stores_of_the_caller();
        self.parameters(None);
        for vreg in (0..listing.vregs.len()).map(VReg::new).filter(|&vreg| listing[vreg].counter) {
            let (place, pair) = (self.vregs[vreg.index()], self.on(Side::Before));
            let zero = pair.constant(&Bits::zero(pair.width(place)));
            pair.copy(&[place], &[zero]);
        }
        for reg in preserves {
            let place = self.machine.place(target.whole(reg));
            let kept = self.set_aside(Side::Before, place);
            self.preserved.push((reg, kept));
        }
        if let Some(frame) = target.frame_base().filter(|_| !std::ptr::eq(listing, self.as_written))
        {
            let place = self.machine.place(target.whole(frame.register));
            self.frame_address = Some(self.set_aside(Side::After, place));
        }
    }

    /// Gives their values to the parameters that arrive on `edge`, or at the start. Nothing has run
    /// by then, so the original's copy of the machine is as the allocated program has it.
    fn parameters(&mut self, edge: Option<(BlockId, usize)>) {
        for param in self.listing.arrivals(edge) {
            let is_scalar = self.target.is_scalar(self.listing[param.vreg].class);
            // It is for the dump before to say where the caller has left a scalar.
            let is_loaded = is_scalar
                && edge.is_none()
                && self.has_uniform_bytes(Side::Before, &param.location);
            let from = match is_loaded {
                true => self.uniform_bytes(param.location),
                false => self.machine.place(param.location),
            };
            let to = self.vregs[param.vreg.index()];
            self.on(Side::Before).copy(&[to], &[from]);
            self.note_reference(param.vreg);
            if !is_loaded {
                self.note_store(Side::After, param.location, is_scalar);
            }
        }
    }

    fn block(&mut self, id: BlockId, origin: &mut u32) {
        let (block, label) = (&self.listing[id], self.labels[id.index()]);
        self.machine.pair.origin(*origin);
        self.on_both(|pair| pair.start(label));
        if self.dump.is_none() {
            self.share_epoch();
        }
        let params: Places = block.params.iter().map(|param| self.vregs[param.index()]).collect();
        if !params.is_empty() {
            let arguments = self.edge_variables(id);
            for ((&param, &place), &argument) in block.params.iter().zip(&params).zip(&arguments) {
                let is_vector = !self.target.is_scalar(self.listing[param].class);
                if let Some(mask) = self.mask().filter(|_| is_vector) {
                    self.on(Side::Before).blend(argument, mask, argument, place);
                }
            }
            self.on(Side::Before).copy(&params, &arguments);
        }
        block.params.iter().for_each(|&param| self.note_reference(param));
        if block.procedure {
            let lost: Places = self.scratch.iter().map(|vreg| self.vregs[vreg.index()]).collect();
            self.on(Side::Before).undefine(&lost);
        }
        let results_vary = block.edges.iter().any(|edge| !edge.has_all_results());
        let (last, mut waiting) = (block.insts.len() - 1, None);
        for index in 0..=last {
            self.machine.pair.origin(*origin);
            *origin += 1;
            waiting = self.inst(Site::new(id, None, index), results_vary && index == last);
        }
        let terminator = *origin - 1;
        let has_early_results = block.insts[last].results.iter().any(|it| it.constraints().early);
        let has_own_block = |number: usize| {
            let edge = &block.edges[number];
            let has_results = waiting.is_some() && (!edge.unwind || has_early_results);
            let has_arrivals = self.listing.arrivals(Some((id, number))).next().is_some();
            block.edges.len() > 1
                && (has_results || has_arrivals || !edge.code.is_empty() || !edge.args.is_empty())
        };
        let own: SmallVec<[bool; 8]> = (0..block.edges.len()).map(has_own_block).collect();
        let goals = block.edges.iter().zip(&own).map(|(edge, &own)| match own {
            true => self.machine.pair.label(),
            false => self.labels[edge.to.index()],
        });
        let (goals, operation): (SmallVec<[Label; 4]>, _) = (goals.collect(), self.bookkeeping);
        if goals.len() == 1 {
            self.edge(id, 0, waiting.as_ref(), terminator, origin);
        }
        match self.dump {
            Some(_) => self.branch_of_a_dump(Site::new(id, None, last), &goals),
            None => self.on_both(|pair| pair.branch(operation, &[], &goals)),
        }
        for number in (0..goals.len()).filter(|&number| own[number]) {
            self.on_both(|pair| pair.start(goals[number]));
            self.edge(id, number, waiting.as_ref(), terminator, origin);
            let to = self.labels[block.edges[number].to.index()];
            self.on_both(|pair| pair.goto(to));
        }
    }

    fn edge(
        &mut self,
        from: BlockId,
        number: usize,
        waiting: Option<&Waiting>,
        terminator: u32,
        origin: &mut u32,
    ) {
        let (block, edge) = (&self.listing[from], &self.listing[from].edges[number]);
        let last = Site::new(from, None, block.insts.len() - 1);
        if edge.unwind {
            // An early result is written while the instruction runs, and so before it throws.
            let early = self.listing[last].results.iter().filter(|it| it.constraints().early);
            for location in early.filter_map(Operand::location) {
                let lost = self.machine.clobbered(&[location]);
                self.on(Side::After).undefine(&[lost]);
            }
        } else if let Some(waiting) = waiting {
            self.write_results(last, waiting, |it| edge.has_result(it));
        }
        self.parameters(Some((from, number)));
        for index in 0..edge.code.len() {
            self.machine.pair.origin(*origin);
            *origin += 1;
            self.inst(Site::new(from, Some(number), index), false);
        }
        self.machine.pair.origin(terminator);
        let to = self.edge_variables(edge.to);
        let args = edge.args.iter().zip(&to).filter_map(|(arg, &to)| match arg {
            Operand::Constant(constant) => {
                Some(self.constant(constant, self.machine.pair.width(to)))
            }
            _ => self.operand(Side::Before, arg),
        });
        let args: Places = args.collect();
        if !to.is_empty() {
            self.on(Side::Before).copy(&to, &args);
        }
    }

    fn edge_variables(&mut self, to: BlockId) -> Places {
        // What is shown is named after the variables that have phis.
        if self.purpose != Purpose::Prove {
            return self.listing[to].params.iter().map(|param| self.vregs[param.index()]).collect();
        }
        let widths =
            self.listing[to].params.iter().map(|&it| self.listing.vreg_width(self.target, it));
        widths
            .enumerate()
            .map(|(index, width)| self.machine.pair.edge_variable(index, width))
            .collect()
    }

    fn constant(&mut self, constant: &Constant, width: u32) -> Place {
        match constant {
            Constant::Int(value) => self.machine.pair.constant(&value.to_bits(width)),
            Constant::Symbol(name) => self.machine.pair.symbol(name, width),
        }
    }

    fn show(&mut self, side: Side, site: Site, result: Option<usize>, place: Place) {
        let index = Bits::from_u64(64, self.shown.len() as u64);
        self.shown.push((site, result));
        let index = self.machine.pair.constant(&index);
        self.on(side).reference(index, place);
    }
}
