//! Numbers a function's vregs as the parser would.
//!
//! Allocators break ties by number. Without this, a case that fails in memory could pass once it
//! had been saved and read back.

use regproof_verify::{Function, Operand, VReg, VRegInfo};

/// Puts the vregs in the order in which the text first names them, and drops the rest.
pub(super) fn renumber(function: &mut Function) {
    let old = std::mem::take(&mut function.vregs);
    let mut numbers = vec![None; old.len()];
    let mut ordered = Vec::with_capacity(old.len());
    let mut visit = |vreg: &mut VReg| {
        let index = vreg.index();
        *vreg = *numbers[index].get_or_insert_with(|| {
            ordered.push(old[index].clone());
            VReg::new(ordered.len() - 1)
        });
    };
    let entries = function[Function::ENTRY].edges.iter().map(|edge| edge.to.index());
    let entries: Vec<_> = entries.filter(|_| function.has_several_entries()).collect();
    let of_first = function.params.iter_mut().filter(|param| param.entry == 0);
    of_first.for_each(|param| visit(&mut param.vreg));
    for (index, _) in old.iter().enumerate().filter(|(_, info)| is_declared(info)) {
        visit(&mut VReg::new(index));
    }
    let derived =
        old.iter().enumerate().filter_map(|(index, it)| Some((&it.name, index, it.derived_from?)));
    let mut derived: Vec<_> = derived.collect();
    derived.sort_unstable();
    for (_, index, mut base) in derived {
        visit(&mut VReg::new(index));
        visit(&mut base);
    }
    for (index, block) in function.blocks.iter_mut().enumerate() {
        if let Ok(entry @ 1..) = entries.binary_search(&index) {
            let arriving = function.params.iter_mut().filter(|param| param.entry == entry);
            arriving.for_each(|param| visit(&mut param.vreg));
        }
        block.params.iter_mut().for_each(&mut visit);
        let operands = block.insts.iter_mut().flat_map(|inst| inst.operands_mut());
        let args = block.edges.iter_mut().flat_map(|edge| &mut edge.args);
        for operand in operands.chain(args).filter_map(Operand::as_virtual_mut) {
            visit(&mut operand.vreg);
        }
    }
    for vreg in &mut ordered {
        vreg.derived_from = vreg.derived_from.and_then(|base| numbers[base.index()]);
    }
    function.vregs = ordered;
}

/// Whether it has a `vreg` line.
fn is_declared(info: &VRegInfo) -> bool {
    let hinted = info.msg_addr || info.msg_data || info.buffer_addr;
    hinted || info.counter || info.scratch || info.stays_in_registers()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Generator;

    #[test]
    fn a_renumbered_case_is_read_back_with_the_same_numbers() {
        // The text shows no literal's name, and no allocator goes by a literal's number.
        let names = |f: &Function| {
            let named = f.vregs.iter().filter(|v| v.literal.is_none());
            named.map(|v| v.name.clone()).collect::<Vec<_>>()
        };
        for seed in 0..300 {
            let mut case = Generator::new().features(crate::Features::latest()).seeded(seed);
            renumber(&mut case.function);
            let read = regproof_verify::parse(&case.to_string()).unwrap();
            assert_eq!(names(&read.functions[0]), names(&case.function), "{case}");
        }
    }
}
