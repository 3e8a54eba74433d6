//! Right and wrong outputs, made here and by regalloc2.

use arbitrary::Unstructured;
use rand::{RngCore, SeedableRng};
use regalloc2::fuzzing::func;
use regalloc2::{
    Algorithm, Allocation, Block, Edit, Function, Inst, InstRange, MachineEnv, Operand,
    OperandConstraint, OperandKind, OperandPos, Output, PReg, PRegSet, ProgPoint, RegClass,
    RegallocOptions, SpillSlot, VReg,
};
use regproof_regalloc2::{Error, Names, Verdict, check, check_with_names, listing};

const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

/// A chain of blocks with an allocation, from lines such as `def v0i reg = p0i, clobber p1i`,
/// `move p0i stack2` and `jump`, which starts the next block. The last instruction returns.
#[derive(Default)]
struct Chain {
    insts: Vec<(Vec<Operand>, PRegSet)>,
    /// The first instruction of each block but the entry.
    starts: Vec<usize>,
    blocks: Vec<Block>,
    names_last_slot: bool,
    output: Output,
}

/// The number and the class in `p3f` or `v0i`.
fn numbered(word: &str) -> (usize, RegClass) {
    let (number, class) = word[1..].split_at(word.len() - 2);
    (number.parse().unwrap(), CLASSES["ifv".find(class).unwrap()])
}

fn preg(word: &str) -> PReg {
    let (number, class) = numbered(word);
    PReg::new(number, class)
}

fn allocation(word: &str) -> Allocation {
    match word.strip_prefix("stack") {
        Some(slot) => Allocation::stack(SpillSlot::new(slot.parse().unwrap())),
        None if word == "none" => Allocation::none(),
        None => Allocation::reg(preg(word)),
    }
}

fn operand(kind: &str, vreg: &str, constraint: &str) -> Operand {
    let constraint = match constraint.split_once(':') {
        Some(("reuse", index)) => OperandConstraint::Reuse(index.parse().unwrap()),
        Some((_, limit)) => OperandConstraint::Limit(limit.parse().unwrap()),
        None if constraint == "reg" => OperandConstraint::Reg,
        None if constraint == "any" => OperandConstraint::Any,
        None if constraint == "stack" => OperandConstraint::Stack,
        None => OperandConstraint::FixedReg(preg(constraint)),
    };
    let position =
        if matches!(kind, "def" | "late-use") { OperandPos::Late } else { OperandPos::Early };
    let kind = if kind.ends_with("def") { OperandKind::Def } else { OperandKind::Use };
    let (number, class) = numbered(vreg);
    Operand::new(VReg::new(number, class), constraint, kind, position)
}

impl Chain {
    fn new(lines: &str) -> Self {
        let mut chain = Self::default();
        chain.output.num_spillslots = 6;
        lines.split(';').for_each(|line| chain.add(line));
        chain.blocks = (0..=chain.starts.len()).map(Block::new).collect();
        chain
    }

    fn add(&mut self, line: &str) {
        let (mut operands, mut clobbers) = (Vec::new(), PRegSet::empty());
        let (next, first) = (Inst::new(self.insts.len()), self.output.allocs.len());
        for part in line.split(',') {
            match part.split_whitespace().collect::<Vec<_>>()[..] {
                [word @ ("move" | "move-after"), from, to] => {
                    let at = ProgPoint::before(next);
                    let (from, to) = (allocation(from), allocation(to));
                    let at = if word == "move" { at } else { at.prev() };
                    return self.output.edits.push((at, Edit::Move { from, to }));
                }
                ["jump"] => self.starts.push(next.index() + 1),
                ["clobber", reg] => clobbers.add(preg(reg)),
                ["named", reg, "=", at] => {
                    operands.push(Operand::fixed_nonallocatable(preg(reg)));
                    self.output.allocs.push(allocation(at));
                }
                [kind, vreg, constraint, "=", at] => {
                    operands.push(operand(kind, vreg, constraint));
                    self.output.allocs.push(allocation(at));
                }
                _ => assert_eq!(part.trim(), "op"),
            }
        }
        self.output.inst_alloc_offsets.push(first as u32);
        self.insts.push((operands, clobbers));
    }

    fn verdict(&self) -> Result<Verdict, Error> {
        check(self, &env(), &self.output)
    }

    /// `proved`, or the rule that is broken.
    fn outcome(&self) -> &'static str {
        let verdict = self.verdict().unwrap();
        verdict.failure().map_or(verdict.name(), |failure| failure.rule)
    }
}

impl Function for Chain {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }
    fn entry_block(&self) -> Block {
        Block::new(0)
    }
    fn block_insns(&self, block: Block) -> InstRange {
        let first = block.index().checked_sub(1).map_or(0, |before| self.starts[before]);
        let end = self.starts.get(block.index()).copied().unwrap_or(self.insts.len());
        InstRange::new(Inst::new(first), Inst::new(end))
    }
    fn block_succs(&self, block: Block) -> &[Block] {
        self.blocks.get(block.index() + 1..block.index() + 2).unwrap_or_default()
    }
    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index().saturating_sub(1)..block.index()]
    }
    fn block_params(&self, _: Block) -> &[VReg] {
        &[]
    }
    fn is_ret(&self, inst: Inst) -> bool {
        inst.index() + 1 == self.insts.len()
    }
    fn is_branch(&self, inst: Inst) -> bool {
        self.starts.contains(&(inst.index() + 1))
    }
    fn branch_blockparams(&self, _: Block, _: Inst, _: usize) -> &[VReg] {
        &[]
    }
    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.insts[inst.index()].0
    }
    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.insts[inst.index()].1
    }
    fn num_vregs(&self) -> usize {
        4
    }
    fn spillslot_size(&self, class: RegClass) -> usize {
        let mut operands = self.insts.iter().flat_map(|inst| &inst.0);
        assert!(operands.any(|it| it.class() == class), "a client may not know of {class:?}");
        if class == RegClass::Vector { 2 } else { 1 }
    }
    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.names_last_slot
    }
}

/// In each class 0 to 3 are allocatable, 4 is the scratch register, and 5 and 6 are on the stack.
fn env() -> MachineEnv {
    let regs = |numbers: [usize; 2]| {
        CLASSES.map(|class| numbers.map(|it| PReg::new(it, class)).into_iter().collect())
    };
    MachineEnv {
        preferred_regs_by_class: regs([0, 1]),
        non_preferred_regs_by_class: regs([2, 3]),
        scratch_by_class: CLASSES.map(|class| Some(PReg::new(4, class))),
        fixed_stack_slots: regs([5, 6]).into_iter().flat_map(|set: PRegSet| set).collect(),
    }
}

/// A program with holes, then what makes it right, what makes it wrong, and the rule that breaks.
type Pair = (&'static str, &'static str, &'static str, &'static str);

const SPILLED_VECTORS: &str = "def v0v any = stack0; def v1v any = @; use v0v any = stack0";
const THROUGH: &str =
    "def v1f reg = p0f; def v0i reg = p0i; move p0i @; move @ p1i; use v0i reg = p1i";
const OVER_A_LIVE_VALUE: &str =
    "def v0i reg = p0i; move p0i p1i; move p0i stack0; clobber p2i; move @ p0i; use v0i reg = p0i";

#[rustfmt::skip]
const UNSEEN_BY_THEIR_CHECKER: &[Pair] = &[
    ("def v0i reg = @; use v0i reg = @", "p3i", "p9i", "class"),
    ("def v0i any = @; use v0i any = @", "p3i", "p4i", "class"),
    ("def v1f reg = p1f; def v0i reg = @; use v0i reg = @", "p0i", "p0f", "class"),
    (THROUGH, "p4i", "p1f", "class"),
    (THROUGH, "stack1", "p9i", "class"),
    (THROUGH, "p2i", "p5i", "frame-size"),
    ("def v1f reg = p0f; def v0i any = stack0; move stack0 @; move @ stack1; use v0i any = stack1", "p1i", "p1f", "value"),
    ("def v1v reg = p0v; def v0i any = stack0; move stack0 @; move @ stack0; use v0i any = stack0", "p1i", "p1v", "value"),
    ("def v0i limit:2 = @; op", "p1i", "stack0", "class"),
    (SPILLED_VECTORS, "stack2", "stack1", "alignment"),
    (SPILLED_VECTORS, "stack4", "stack6", "frame-size"),
    ("def v0v any = stack0; def v1i any = @; use v0v any = stack0", "stack2", "stack1", "value"),
    ("def v0i reg = p0i; early-def v1i reg = p1i, use v0i reg = p0i; move p0i @; early-def v2i reg = p2i, use v0i reg = @", "p3i", "p2i", "early"),
    ("early-def v0i reg = p0i, def v1i reg = @; use v1i reg = @", "p1i", "p0i", "results-overlap"),
    ("def v0i reg = @, def v1i reg = p0i; use v1i reg = p0i", "p1i", "p0i", "results-overlap"),
    ("def v0i reg = @, clobber p0i; op", "p1i", "p0i", "results-overlap"),
    ("def v0i reg = p0i; def v1i reg = p1i; use v0i reg = p0i, def v2i reuse:0 = p0i, late-use v1i reg = @", "p1i", "p2i", "value"),
    ("def v0i reg = p0i; move p0i p1i; use v0i reg = p0i, def v1i reuse:0 = p0i, late-use v0i reg = @", "p1i", "p0i", "late"),
    ("def v0i reg = p0i; use v0i reg = p0i, def v1i reuse:0 = p0i, def v2i p2i = @", "p2i", "p3i", "fixed"),
    (OVER_A_LIVE_VALUE, "stack0", "stack1", "value"),
    (OVER_A_LIVE_VALUE, "p1i", "p2i", "value"),
    ("def v0i reg = p0i; move p0i @; op; move @ p1i; use v0i reg = p1i", "p2i", "p4i", "value"),
    ("def v0i reg = p0i; jump; @ p0i p1i; use v0i reg = p1i", "move", "move-after", "value"),
];

#[rustfmt::skip]
const OTHERS: &[Pair] = &[
    ("def v0i limit:2 = @; op", "p1i", "p2i", "class"),
    ("def v0i p5i = p5i; move p5i p0i; use v0i reg = @", "p0i", "p5i", "class"),
    ("def v0i p5i = p5i; move p5i p0i; use v0i stack = @", "p5i", "p0i", "stack"),
    ("def v0i p5i = p5i; move p5i @; use v0i any = @", "p0i", "stack0", "frame-to-frame"),
    ("def v0i p5i = p5i; clobber @; use v0i any = p5i", "p6i", "p5i", "value"),
    ("def v0i any = stack0; move stack0 @; use v0i any = @", "stack0", "stack1", "frame-to-frame"),
    ("def v0i p9i = p9i; move p9i @; use v0i reg = @", "p0i", "none", "class"),
    ("named p9i = @; op", "p9i", "p8i", "fixed"),
    ("def v0i reg = p0i; named p9i = p9i, def v1i reuse:2 = @, use v0i reg = p0i", "p0i", "p1i", "tied"),
    ("def v0i any = @; use v0i any = @, def v1i reuse:0 = @", "p0i", "stack0", "class"),
    ("def v0i reg = @; late-use v0i reg = @, clobber p0i", "p1i", "p0i", "late"),
    // An edit that follows a terminator never runs, and fastalloc repeats it in the successors.
    ("def v0i reg = p0i; jump; move-after p0i p1i; move p0i @; use v0i reg = p1i", "p1i", "p2i", "value"),
    // Two classes may take turns in a slot.
    ("def v0i any = stack0; def v1f any = stack0; use @ any = stack0", "v1f", "v0i", "value"),
];

#[test]
fn each_wrong_output_is_rejected_and_its_right_twin_is_proved() {
    for &(program, right, wrong, rule) in UNSEEN_BY_THEIR_CHECKER.iter().chain(OTHERS) {
        for (filling, expected) in [(right, "proved"), (wrong, rule)] {
            let lines = program.replace('@', filling);
            assert_eq!(Chain::new(&lines).outcome(), expected, "{lines}");
        }
    }
}

#[test]
fn a_wide_slot_may_be_named_by_its_last_part() {
    for (slot, expected) in [(0, "frame-size"), (1, "proved"), (2, "alignment"), (5, "proved")] {
        let lines = format!("def v0v any = stack{slot}; use v0v any = stack{slot}");
        assert_eq!(Chain { names_last_slot: true, ..Chain::new(&lines) }.outcome(), expected);
    }
}

#[test]
fn a_failure_names_the_instruction_and_its_listing_fails_alike() {
    let chain = Chain::new("def v0i reg = p0i; jump; move p0i p2i; op; use v0i reg = p1i");
    let verdict = chain.verdict().unwrap();
    let failure = verdict.failure().unwrap();
    assert!(failure.message.starts_with("inst3: `%v0@p1i` holds"), "{}", failure.message);
    assert_eq!(failure.site.map(|site| (site.block.index(), site.index)), Some((1, 1)));
    let (target, written) = listing(&chain, &env(), &chain.output).unwrap();
    let text = format!("{}{}", target.header(), written.display(&target));
    let file = regproof_verify::parse(&text).unwrap();
    let again = regproof_verify::check(&file.target, &file.functions[0]).unwrap();
    assert_eq!(again.failure().unwrap().rule, "value");
}

#[test]
fn a_story_is_told_in_the_clients_names() {
    struct X86;
    impl Names for X86 {
        fn register(&self, reg: PReg) -> Option<String> {
            ["rax", "rcx", "rdx"].get(reg.hw_enc()).map(|name| name.to_string())
        }
        fn inst(&self, inst: Inst) -> Option<String> {
            Some(["load", "rdtsc", "store"][inst.index()].into())
        }
    }
    let chain = Chain::new("def v0i reg = p0i; def v1i reg = p2i; move p2i p1i; use v0i reg = p1i");
    let verdict = check_with_names(&chain, &env(), &chain.output, &X86).unwrap();
    let message = &verdict.failure().unwrap().message;
    assert!(message.starts_with("inst2 (`store`): `%v0@rcx` holds"), "{message}");
    let source = "from the move from rdx to rcx before inst2, from inst1 (`rdtsc`)";
    assert!(message.ends_with(source), "{message}");
}

#[test]
fn a_malformed_output_is_wrong() {
    let damages: [fn(&mut Output); 5] = [
        |output| output.allocs.clear(),
        |output| output.inst_alloc_offsets[1] = 7,
        |output| output.inst_alloc_offsets.truncate(1),
        |output| output.edits.reverse(),
        |output| output.edits[1].0 = ProgPoint::invalid(),
    ];
    for damage in damages {
        let mut chain = Chain::new("def v0i reg = p0i; move p0i p1i; op; move p0i p2i; op");
        assert_eq!(chain.outcome(), "proved");
        damage(&mut chain.output);
        assert_eq!(chain.outcome(), "other-function");
    }
}

#[test]
fn input_outside_the_contract_is_an_error() {
    let cases = [
        ("def v0i p0i = p0i, clobber p0i", "fixed to a clobber"),
        ("def v0i reuse:3 = p0i", "no early use"),
        ("def v0i reg = p0i; use v0f reg = p0f", "two classes"),
        ("def v9i reg = p0i", "num_vregs"),
        ("use v0i reg = p0i", "nothing writes"),
    ];
    for (lines, cause) in cases {
        let message = Chain::new(lines).verdict().unwrap_err().message;
        assert!(message.contains(cause), "{lines}: {message}");
    }
}

fn generated() -> impl Iterator<Item = func::Func> {
    let options = func::Options {
        reused_inputs: true,
        fixed_regs: true,
        fixed_nonallocatable: true,
        clobbers: true,
        callsite_ish_constraints: true,
        cold_blocks: true,
        num_blocks: 1..=20,
        ..func::Options::DEFAULT
    };
    let mut bytes = vec![0; 1 << 14];
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let functions = std::iter::repeat_with(move || {
        random.fill_bytes(&mut bytes);
        func::Func::arbitrary_with_options(&mut Unstructured::new(&bytes), &options)
    });
    functions.flatten()
}

#[test]
fn the_outputs_for_their_own_generators_functions_are_proved() {
    let env = func::machine_env();
    for function in generated().take(200) {
        for algorithm in [Algorithm::Ion, Algorithm::Fastalloc] {
            let options = RegallocOptions { algorithm, ..RegallocOptions::default() };
            let output = regalloc2::run(&function, &env, &options).unwrap();
            let verdict = check(&function, &env, &output).unwrap();
            assert!(verdict.is_proved(), "{algorithm:?}: {verdict:?}\n{function:?}");
        }
    }
}

/// The listing has other rules, another lowering and another interpreter.
#[test]
fn a_damaged_output_gets_the_verdict_of_its_listing() {
    let (env, mut random) = (func::machine_env(), rand_chacha::ChaCha8Rng::seed_from_u64(1));
    let mut below = |bound: usize| random.next_u32() as usize % bound.max(1);
    let mut rules = std::collections::BTreeSet::new();
    for function in generated().take(100) {
        let right = regalloc2::run(&function, &env, &RegallocOptions::default()).unwrap();
        for _ in 0..20 {
            let mut output = right.clone();
            let (edit, [one, other]) =
                (below(output.edits.len()), [(); 2].map(|()| below(output.allocs.len())));
            match (below(4), output.edits.get_mut(edit), right.allocs.get(other)) {
                (0, Some(_), _) => drop(output.edits.remove(edit)),
                (1, Some((_, Edit::Move { to, .. })), Some(&at)) => *to = at,
                (_, _, Some(&at)) => output.allocs[one] = at,
                _ => continue,
            }
            let verdict = check(&function, &env, &output).unwrap();
            let of_listing = listing(&function, &env, &output)
                .map(|(target, it)| regproof_verify::check(&target, &it).unwrap());
            assert_eq!(
                verdict.name(),
                of_listing.as_ref().map_or("wrong", Verdict::name),
                "{verdict:?}, {of_listing:?}"
            );
            rules.insert(verdict.failure().map_or(verdict.name(), |failure| failure.rule));
        }
    }
    assert!(
        ["proved", "value", "class", "fixed", "tied", "results-overlap"]
            .iter()
            .all(|it| rules.contains(it)),
        "{rules:?}"
    );
}
