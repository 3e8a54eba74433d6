//! Mistakes under a GPU's execution mask.

use super::code::{as_load, is_inserted, lists, run_before};
use crate::allocate::run_on_whole_wave;
use regproof_verify::{Function, Inst, Known, Location, Operand, Reach, Target};

fn run_under_mask(inst: &mut Inst) {
    if inst.clauses().reach == Some(Reach::WholeWave) {
        inst.clauses_mut().reach = None;
    }
}

/// Where lanes rejoin, the next vector to be read is split: spilled at the top of the block, which is
/// before its mask is restored, and reloaded after that.
pub(super) fn spill_before_restore(target: &Target, listing: &mut Function) {
    let Some(mask) = listing.mask else { return };
    let places = listing.insts().flat_map(|it| it.1.operands()).filter_map(Operand::location);
    let ends = places.filter_map(|it| Some(it.frame_offset()? + it.width().div_ceil(8) as i32));
    let free = (ends.max().unwrap_or(0).max(0) as u32).next_multiple_of(1024) as i32;
    for insts in lists(listing) {
        let is_restore = |it: &Inst| {
            it.opcode.known() == Some(Known::Or) && it.results == [Operand::Physical(mask)]
        };
        let Some(restore) = insts.iter().position(is_restore) else { continue };
        let mut read =
            insts[restore..].iter().flat_map(|it| &it.inputs).filter_map(Operand::location);
        let Some(vector) = read.find(|&it| target.is_vector(it)) else { continue };
        let Some(slot) = Location::frame(free, vector.width()) else { continue };
        insts.insert(restore + 1, Inst::inserted_copy(vector, slot));
        insts.insert(restore, Inst::inserted_copy(slot, vector));
    }
}

pub(super) fn reload_under_mask(_: &Target, listing: &mut Function) {
    listing.insts_mut().filter(|it| as_load(it).is_some()).for_each(run_under_mask);
}

pub(super) fn feed_whole_wave_under_mask(_: &Target, listing: &mut Function) {
    for insts in lists(listing) {
        for index in 0..insts.len() {
            if !is_inserted(&insts[index]) && insts[index].clauses().reach == Some(Reach::WholeWave)
            {
                let start = run_before(insts, index);
                insts[start..index].iter_mut().for_each(run_under_mask);
            }
        }
    }
}

/// So each write seems to end the life of all that its vreg held.
pub(super) fn overlook_mask(_: &Target, function: &mut Function) {
    function.mask = None;
    function.insts_mut().filter(|it| it.has_clauses()).for_each(|it| it.clauses_mut().reach = None);
}

pub(super) fn move_whole_waves(target: &Target, listing: &mut Function) {
    if listing.mask.is_some() {
        listing
            .insts_mut()
            .filter(|it| is_inserted(it))
            .for_each(|it| run_on_whole_wave(target, it));
    }
}
