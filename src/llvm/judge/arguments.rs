//! Looks for the one fault of the passes before the first step that their output alone shows.
//!
//! Instruction selection sets a call's registers just before it. If one has no value there, the steps
//! would be proved to keep that nothing.
//!
//! Invariant: this makes a function `unknown`, and never `proved` or `wrong`.

use crate::llvm::facts::{Access, Block, Flags, Function, Inst, Reg, Traits};

impl Function {
    /// Why no proof of the steps says that the calls get their arguments.
    pub(super) fn doubt_of_arguments(&self) -> Option<String> {
        let first =
            self.steps.first().filter(|it| &*it.passes[0].name == "phi-node-elimination")?;
        let input = &self.snapshots[first.input()];
        let is_free = |&reg: &Reg| {
            !self.machine.is_in_mask(reg, input.reserved) && !self.machine[reg].is_constant
        };
        let is_argument = |it: &&Access| {
            it.is_use() && it.is(Flags::IMPLICIT) && !it.is(Flags::UNDEF | Flags::DESCRIBED)
        };
        // The entry has the function's own arguments, and a landing pad those of the unwinder.
        let mut blocks = input.blocks.iter().skip(1).filter(|it| it.unwinder.is_none());
        blocks.find_map(|block| {
            let mut calls = self.insts_of(block).enumerate().filter(|it| it.1.is(Traits::CALL));
            calls.find_map(|(position, call)| {
                let arguments = call.accesses().map(|it| it.1).filter(is_argument);
                let mut arguments = arguments.filter_map(Access::physical).filter(is_free);
                let unset = arguments.find(|&it| !self.is_set(&input.blocks, block, position, it))?;
                Some(format!(
                    "before phi-node-elimination, in {}, `{}` reads ${}, which nothing has set; an earlier pass may be at fault",
                    self.label(block),
                    self.show(call),
                    self.machine[unset].name
                ))
            })
        })
    }

    /// A pseudo may have split the block, so one just before it counts too.
    fn is_set(&self, all: &[Block], block: &Block, position: usize, reg: Reg) -> bool {
        let sets = |it: &Inst| it.defined().any(|it| self.machine.overlap(it, reg));
        let mut earlier = all.iter().filter(|it| it.successors.contains(&block.number));
        self.insts_of(block).take(position).any(sets)
            || earlier.any(|it| self.insts_of(it).any(sets))
    }
}
