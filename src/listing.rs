//! Builds a listing from a function, so that an allocator need only say what it decided.
//!
//! Sites are those of the original function throughout: inserting code never moves one.

use regproof_verify::{
    BlockId, DerivedRoot, Function, Inst, Location, Operand, Place, Site, Status,
};
use std::collections::BTreeMap;

/// A function on its way to being a listing.
///
/// Code that is inserted at one point runs in the order of the calls. Each method panics if it is
/// given a site, an edge or an operand that the function does not have.
#[derive(Clone, Debug)]
pub struct Listing {
    function: Function,
    /// By the instruction that it precedes, and whether it belongs to that one or to the one before.
    code: BTreeMap<(BlockId, usize, Owner), Vec<Inst>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Previous,
    Next,
}

impl Listing {
    /// `function`, with nothing placed yet.
    pub fn new(function: &Function) -> Self {
        Self { function: function.clone(), code: BTreeMap::new() }
    }

    /// Puts input `index` of an instruction, which must be a vreg, in a location or a constant.
    #[track_caller]
    pub fn place_input(&mut self, site: Site, index: usize, at: impl Into<Place>) {
        place(&mut self.inst(site).inputs[index], at.into());
    }

    /// Puts result `index` of an instruction, which must be a vreg, in a location.
    #[track_caller]
    pub fn place_result(&mut self, site: Site, index: usize, at: impl Into<Place>) {
        place(&mut self.inst(site).results[index], at.into());
    }

    /// Inserts `inst`, such as [`Inst::inserted_copy`], before an instruction.
    #[track_caller]
    pub fn before(&mut self, site: Site, inst: Inst) {
        self.insert(site.block, site.index, Owner::Next, inst);
    }

    /// Inserts `inst` after an instruction other than a terminator, whose code goes on its edges.
    #[track_caller]
    pub fn after(&mut self, site: Site, inst: Inst) {
        self.insert(site.block, site.index + 1, Owner::Previous, inst);
    }

    /// Inserts `inst` on the way from `block` to its successor number `edge`.
    #[track_caller]
    pub fn on_edge(&mut self, block: BlockId, edge: usize, inst: Inst) {
        self.function[block].edges[edge].code.push(inserted(inst));
    }

    /// Adds `root` to the stack map of a safepoint.
    #[track_caller]
    pub fn root(&mut self, site: Site, root: Location) {
        self.inst(site).roots.push(root);
    }

    /// Adds to the stack map of a safepoint a pointer that moves with the root `base`.
    #[track_caller]
    pub fn derived(&mut self, site: Site, pointer: Location, base: Location) {
        self.inst(site).clauses_mut().derived.push(DerivedRoot::new(pointer, base));
    }

    /// Says that each of the two inputs that commute is at the place that was given for the other.
    #[track_caller]
    pub fn exchange(&mut self, site: Site) {
        self.inst(site).clauses_mut().exchanged = true;
    }

    /// Leaves a pure instruction out of the allocated program. Its operands need no places.
    #[track_caller]
    pub fn remove(&mut self, site: Site) {
        self.inst(site).status = Status::Removed;
    }

    /// The listing.
    pub fn finish(mut self) -> Function {
        for (id, block) in self.function.block_ids().zip(&mut self.function.blocks) {
            for (index, inst) in std::mem::take(&mut block.insts).into_iter().enumerate() {
                let code =
                    [Owner::Previous, Owner::Next].map(|by| self.code.remove(&(id, index, by)));
                block.insts.extend(code.into_iter().flatten().flatten().chain([inst]));
            }
        }
        self.function
    }

    #[track_caller]
    fn inst(&mut self, site: Site) -> &mut Inst {
        &mut self.function[site.block].insts[site.index]
    }

    #[track_caller]
    fn insert(&mut self, block: BlockId, index: usize, owner: Owner, inst: Inst) {
        let within = index < self.function[block].insts.len();
        assert!(within, "code cannot follow a terminator: put it on the edges");
        self.code.entry((block, index, owner)).or_default().push(inserted(inst));
    }
}

fn inserted(mut inst: Inst) -> Inst {
    inst.status = Status::Inserted;
    inst
}

#[track_caller]
fn place(operand: &mut Operand, at: Place) {
    operand.as_virtual_mut().expect("only a vreg operand takes a place").at = Some(at);
}

#[cfg(test)]
mod tests {
    use super::*;
    use regproof_verify::parse;

    #[test]
    fn a_spill_after_one_instruction_precedes_a_reload_before_the_next_whichever_came_first() {
        let text = "target t {\n reg r : 8\n class g = r\n}\nfn f() {\nb:\n %v:g = in\n ret %v\n}";
        let file = parse(text).unwrap();
        let reg = file.target.whole(file.target.register_named("r").unwrap());
        let slot = Location::frame(0, 8).unwrap();
        let [first, second] = [0, 1].map(|index| Site::new(Function::ENTRY, None, index));
        let mut listing = Listing::new(&file.functions[0]);
        listing.before(second, Inst::inserted_copy(reg, slot));
        listing.after(first, Inst::inserted_copy(slot, reg));
        listing.place_result(first, 0, reg);
        listing.place_input(second, 0, reg);
        let expected =
            "fn f() {\nb:\n  %v:g@r = in\n  + [0]:8 = copy r\n  + r = copy [0]:8\n  ret %v@r\n}\n";
        assert_eq!(listing.finish().display(&file.target).to_string(), expected);
    }
}
