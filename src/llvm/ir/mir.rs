//! Writes a case's graph as MIR that moves the lanes of a few tuples about. It starts at the coalescer,
//! which no IR reaches with so many copies of parts, and then meets copy propagation.
//!
//! Invariant: every vreg is defined on entry, and a physical register lives within one extra. So LLVM's
//! verifier accepts it.

use super::Module;
use super::extras::{Dice, Extra};
use regproof_verify::Function;

const TUPLES: usize = 4;

/// In these texts `#` stands for a value, or for the number of a lane.
struct Dialect {
    flags: &'static str,
    /// What instruction selection would have said of the function, for the target's own use.
    info: &'static str,
    /// Each class, with its number of lanes, a load of it and a store.
    classes: &'static [(&'static str, usize, &'static str, &'static str)],
    lane: &'static str,
    /// The class of one lane, a load of it, a store, and what gives it a constant.
    single: [&'static str; 4],
    /// The class of a pointer, and the register in which it arrives.
    pointer: [&'static str; 2],
    /// What gives the pointer a new value, so that no two loads are sure to give the same.
    advance: &'static str,
    /// A physical lane, and its low part with a store of that.
    physical: [&'static str; 3],
    /// The numbers of the physical lanes. The one after each is free too.
    numbers: [usize; 4],
    call: &'static str,
    /// A conditional branch on `%choice`, a jump, and a return.
    exits: [&'static str; 3],
    /// What gives `%choice` a value.
    choice: &'static str,
    /// Whether its values are vectors under an execution mask.
    is_masked: bool,
}

const AARCH64: Dialect = Dialect {
    flags: "-mtriple=aarch64",
    info: "",
    classes: &[
        ("qq", 2, "LD1Twov2d %p", "ST1Twov2d #, %p"),
        ("qqq", 3, "LD1Threev2d %p", "ST1Threev2d #, %p"),
        ("qqqq", 4, "LD1Fourv2d %p", "ST1Fourv2d #, %p"),
    ],
    lane: "qsub#",
    single: ["fpr128", "LDRQui %p, 1", "STRQui #, %p, 2", "MOVIv2d_ns 255"],
    pointer: ["gpr64common", "$x0"],
    advance: "%p = LDRXui %p, 9",
    physical: ["$q#", "$d#", "STRDui #, %p, 3"],
    numbers: [2, 8, 9, 17],
    call: "ADJCALLSTACKDOWN 0, 0, implicit-def dead $sp, implicit $sp\n    BL &pause, csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp, implicit-def $sp\n    ADJCALLSTACKUP 0, 0, implicit-def dead $sp, implicit $sp",
    exits: ["CBZX %choice, #", "B #", "RET_ReallyLR"],
    choice: "%choice:gpr64 = LDRXui %p, 0",
    is_masked: false,
};

const AMDGPU: Dialect = Dialect {
    flags: "-mtriple=amdgcn -mcpu=gfx900",
    info: "machineFunctionInfo: { isEntryFunction: true, scratchRSrcReg: $sgpr96_sgpr97_sgpr98_sgpr99, stackPtrOffsetReg: $sgpr32, argumentInfo: { privateSegmentWaveByteOffset: { reg: $sgpr3 } } }\n",
    classes: &[
        ("sgpr_64", 2, "S_MOV_B64 7", "S_NOP 0, implicit #"),
        ("sgpr_128", 4, "S_LOAD_DWORDX4_IMM %p, 0, 0", "S_NOP 0, implicit #"),
    ],
    lane: "sub#",
    single: ["sgpr_32", "S_LOAD_DWORD_IMM %p, 4, 0", "S_NOP 0, implicit #", "S_MOV_B32 33"],
    pointer: ["sgpr_64", "$sgpr4_sgpr5"],
    advance: "%p = S_LOAD_DWORDX2_IMM %p, 32, 0",
    physical: ["$sgpr#", "$sgpr#", "S_NOP 0, implicit #"],
    numbers: [6, 8, 9, 16],
    call: "S_NOP 0, implicit-def dead $sgpr8_sgpr9_sgpr10_sgpr11",
    exits: ["S_CBRANCH_SCC1 #, implicit $scc", "S_BRANCH #", "S_ENDPGM 0"],
    choice: "%choice:sgpr_32 = S_LOAD_DWORD_IMM %p, 8, 0\n    S_CMP_EQ_U32 %choice, 0, implicit-def $scc",
    is_masked: false,
};

const DIALECTS: [Dialect; 5] = [
    AARCH64,
    Dialect { flags: "-mtriple=aarch64 -enable-subreg-liveness", ..AARCH64 },
    Dialect {
        flags: "-mtriple=riscv64 -mattr=+v,+m",
        classes: &[
            ("vrm2", 2, "VL2RE8_V %p", "VS2R_V #, %p"),
            ("vrm4", 4, "VL4RE8_V %p", "VS4R_V #, %p"),
        ],
        lane: "sub_vrm1_#",
        single: ["vr", "VL1RE8_V %p", "VS1R_V #, %p", "VL1RE8_V %p"],
        pointer: ["gpr", "$x10"],
        advance: "%p = LD %p, 8",
        physical: ["$v#", "$v#", "VS1R_V #, %p"],
        call: "ADJCALLSTACKDOWN 0, 0, implicit-def dead $x2, implicit $x2\n    PseudoCALL target-flags(riscv-call) &pause, csr_ilp32_lp64, implicit-def dead $x1, implicit-def $x2\n    ADJCALLSTACKUP 0, 0, implicit-def dead $x2, implicit $x2",
        exits: ["BEQ %choice, $x0, #", "PseudoBR #", "PseudoRET"],
        choice: "%choice:gpr = LD %p, 0",
        ..AARCH64
    },
    AMDGPU,
    Dialect {
        flags: "-mtriple=amdgcn -mcpu=gfx900 -stress-regalloc=12",
        classes: &[
            ("vreg_64", 2, "GLOBAL_LOAD_DWORDX2 %p, 0, 0, implicit $exec", "S_NOP 0, implicit #"),
            ("vreg_96", 3, "GLOBAL_LOAD_DWORDX3 %p, 0, 0, implicit $exec", "S_NOP 0, implicit #"),
        ],
        single: [
            "vgpr_32",
            "GLOBAL_LOAD_DWORD %p, 4, 0, implicit $exec",
            "S_NOP 0, implicit #",
            "V_MOV_B32_e32 33, implicit $exec",
        ],
        pointer: ["vreg_64", "$vgpr0_vgpr1"],
        advance: "%p = GLOBAL_LOAD_DWORDX2 %p, 32, 0, implicit $exec",
        physical: ["$vgpr#", "$vgpr#", "S_NOP 0, implicit #"],
        call: "S_NOP 0, implicit-def dead $vgpr0_vgpr1_vgpr2_vgpr3_vgpr4_vgpr5_vgpr6_vgpr7, implicit-def dead $vgpr8_vgpr9_vgpr10_vgpr11",
        choice: "S_NOP 0, implicit-def $scc",
        is_masked: true,
        ..AMDGPU
    },
];

struct Writer {
    dialect: &'static Dialect,
    class: (&'static str, usize, &'static str, &'static str),
    text: String,
    temporaries: usize,
    /// The highest number that a block has.
    blocks: usize,
}

/// None unless the case asks to be MIR.
pub(super) fn module(function: &Function) -> Option<Module> {
    let dice = &mut Extra::Mir.in_function(function).next()?;
    let dialect = &DIALECTS[dice.below(DIALECTS.len())];
    let (class, blocks) = (dice.pick(dialect.classes), function.blocks.len());
    let mut writer = Writer { dialect, class, text: String::new(), temporaries: 0, blocks };
    let ([pointer, arrives], [branch, jump, exit]) = (dialect.pointer, dialect.exits);
    writer.line(format!("liveins: {arrives}\n    %p:{pointer} = COPY {arrives}"));
    for tuple in 0..TUPLES {
        let (class, _, load, _) = writer.class;
        writer.line(match dice.chance(70) {
            true => format!("%t{tuple}:{class} = {load}\n    {}", dialect.advance),
            false => format!("%t{tuple}:{class} = IMPLICIT_DEF"),
        });
    }
    // A block with more than two ways is a chain of blocks with two.
    for (index, block) in function.blocks.iter().enumerate() {
        writer.text += &format!("  bb.{}:\n", index + 1);
        block
            .insts
            .iter()
            .filter_map(Extra::of)
            .filter(|it| it.0 == Extra::Lanes)
            .for_each(|mut it| writer.lanes(&mut it.1));
        let mut ways: Vec<usize> = block.edges.iter().map(|it| it.to.index() + 1).collect();
        ways.sort_unstable();
        ways.dedup();
        let Some((last, others)) = ways.split_last() else {
            writer.line(exit.into());
            continue;
        };
        for way in others {
            let next = writer.new_block();
            writer.line(format!(
                "{}\n    {}\n  bb.{next}:",
                dialect.choice,
                branch.replace('#', &format!("%bb.{way}"))
            ));
        }
        writer.line(jump.replace('#', &format!("%bb.{last}")));
    }
    let head = "---\nname: f\ntracksRegLiveness: true\nframeInfo: { adjustsStack: true, hasCalls: true }\n";
    let text = [head, dialect.info, "body: |\n  bb.0:\n", &writer.text, "...\n"].concat();
    Some(Module { extension: "mir", flags: dialect.flags.into(), text, mutation: None })
}

impl Writer {
    fn line(&mut self, line: String) {
        self.text.extend(["    ", &line, "\n"]);
    }

    fn new_block(&mut self) -> usize {
        self.blocks += 1;
        self.blocks
    }

    /// Operations that only the lanes in which `tested` is zero take part in.
    fn under_mask(&mut self, tested: &str, dice: &mut Dice) {
        let [inner, join] = [(); 2].map(|()| self.new_block());
        let lines = [
            format!("%all{join}:sreg_64 = COPY $exec"),
            format!("%zero{join}:sreg_64 = V_CMP_EQ_U32_e64 0, {tested}, implicit $exec"),
            format!(
                "%some{join}:sreg_64 = S_AND_B64 %all{join}, %zero{join}, implicit-def dead $scc"
            ),
            format!("$exec = S_MOV_B64_term %some{join}"),
            format!("S_CBRANCH_EXECZ %bb.{join}, implicit $exec\n  bb.{inner}:"),
        ];
        lines.into_iter().for_each(|it| self.line(it));
        (0..=dice.below(3)).for_each(|_| self.lanes(dice));
        self.text += &format!("  bb.{join}:\n");
        // The allocator of scalars may rematerialise one here, before the mask is restored.
        let is_early = dice.chance(30);
        if is_early {
            self.line(format!("%early{join}:sgpr_32 = S_MOV_B32 12"));
        }
        self.line(format!("$exec = S_OR_B64 $exec, %all{join}, implicit-def dead $scc"));
        if is_early {
            self.line(format!("{}, implicit %early{join}", self.dialect.call));
        }
    }

    fn lanes(&mut self, dice: &mut Dice) {
        let (
            Dialect { single: [single, load, store, constant], physical, call, lane, .. },
            (_, count, load_all, store_all),
        ) = (self.dialect, self.class);
        let [to, from] = [(); 2].map(|()| format!("%t{}", dice.below(TUPLES)));
        let part = |tuple: &str, index: usize| {
            format!("{tuple}.{}", lane.replace('#', &index.to_string()))
        };
        let [written, read] = [&to, &from].map(|it| part(it, dice.below(count)));
        if self.dialect.is_masked && dice.chance(20) {
            return self.under_mask(&read, dice);
        }
        self.temporaries += 1;
        let (temporary, number) =
            (format!("%s{}", self.temporaries), dice.pick(&self.dialect.numbers));
        let named = |name: &str, number: usize| name.replace('#', &number.to_string());
        let lines = match dice.below(17) {
            0 => format!("{}\n    {to} = {load_all}", self.dialect.advance),
            1 => format!("{written} = {}", dice.pick(&[load, constant])),
            2 | 3 => format!("{written} = IMPLICIT_DEF"),
            4 => format!("{written} = COPY {read}"),
            5 => format!("{to} = COPY {from}"),
            6..=8 if to != from => {
                let mut order: Vec<usize> = (0..count).collect();
                order.swap(dice.below(count), dice.below(count));
                let copy = |(at, &source): (usize, &usize)| {
                    format!(
                        "{}{} = COPY {}",
                        if at == 0 { "undef " } else { "" },
                        part(&to, at),
                        part(&from, source)
                    )
                };
                order.iter().enumerate().map(copy).collect::<Vec<_>>().join("\n    ")
            }
            9 => format!(
                "{temporary}:{single} = COPY {read}\n    {read} = COPY {written}\n    {written} = COPY {temporary}"
            ),
            10 => store.replace('#', &read),
            11 => (*call).into(),
            12 => {
                let ([whole, low], store_low) =
                    ([0, 1].map(|it| named(physical[it], number)), physical[2]);
                // A call keeps the low halves of some of AArch64's registers.
                match whole != low && matches!(number, 8 | 9) {
                    true => format!(
                        "{whole} = COPY {read}\n    {temporary}:fpr64 = COPY {from}.dsub\n    {low} = COPY {temporary}\n    {call}\n    {}",
                        store_low.replace('#', &low)
                    ),
                    false => format!(
                        "{whole} = COPY {read}\n    {written} = COPY {whole}\n    {}",
                        store_low.replace('#', &low)
                    ),
                }
            }
            // The neighbour is live, and the rest of the tuple would fall on it.
            13 => {
                let [own, next] = [number, number + 1].map(|it| named(physical[0], it));
                let [store_own, store_next] = [&own, &next].map(|it| store.replace('#', it));
                format!(
                    "{next} = {constant}\n    {own} = COPY {read}\n    {store_own}\n    {store_next}"
                )
            }
            _ => store_all.replace('#', &from),
        };
        self.line(lines);
    }
}
