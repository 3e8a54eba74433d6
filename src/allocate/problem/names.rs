//! The registers and frame bytes that the original itself names, from one look at each operand.

use crate::allocate::frame::bytes_of;
use crate::allocate::machine::{Machine, UnitSet};
use regproof_verify::{Function, Location, Operand, PReg, Target};
use std::ops::Range;

pub(crate) struct Names {
    /// Those that it writes as `$r`, in order.
    pub(super) registers: Vec<PReg>,
    /// What it names so, fixes, clobbers or takes a parameter in.
    pub(crate) units: UnitSet,
    /// The frame bytes that it names, in no order, each time that it does.
    pub(crate) bytes: Vec<Range<i64>>,
}

impl Names {
    pub(super) fn new(target: &Target, machine: &Machine, function: &Function) -> Self {
        let (mut registers, mut units) = (Vec::new(), machine.no_units());
        let mut bytes: Vec<_> = function.reserved.iter().copied().filter_map(bytes_of).collect();
        let mut add = |location: Location| match bytes_of(location) {
            Some(own) => bytes.push(own),
            None => units.insert(&machine.written_units(target, location)),
        };
        function.params.iter().for_each(|param| add(param.location));
        for inst in function.blocks.iter().flat_map(|block| &block.insts) {
            for operand in [&inst.results, &inst.inputs].into_iter().flatten() {
                match *operand {
                    Operand::Virtual(ref it) => it.constraints.fixed.into_iter().for_each(&mut add),
                    Operand::Physical(reg) => {
                        registers.push(reg);
                        add(target.whole(reg));
                    }
                    _ => {}
                }
            }
            inst.clobbers.iter().copied().for_each(&mut add);
        }
        registers.sort_unstable();
        registers.dedup();
        Self { registers, units, bytes }
    }

    /// Whether any operand is a `$r`.
    pub(crate) fn has_registers(&self) -> bool {
        !self.registers.is_empty()
    }
}
