//! Where the code after has each frame object. LLVM's own record of that is not asked.
//!
//! Invariant: this is a guess, by the majority of an object's uses. The rules hold each access
//! against it, and the pair each address.

use super::Subject;
use super::effect::Extent;
use super::flow::{Kind, Trace};
use super::value::{AbstractValue, Sum, Symbol};
use crate::llvm::facts::{Attributes, Inst};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeMap;

pub(super) struct Object<'a> {
    pub(super) index: i32,
    pub(super) extent: Extent,
    pub(super) alignment: i64,
    /// An instruction that shows where it is.
    pub(super) shown_by: &'a Inst,
}

/// A start, how many accesses and how many addresses show it, and the first of those.
type Vote<'a> = (Sum, [usize; 2], &'a Inst);

pub(super) struct Layout<'a> {
    starts: FxHashMap<i32, Sum>,
    /// Those that are used, and that lie in the function's own frame.
    pub(super) objects: Vec<Object<'a>>,
}

impl<'a> Layout<'a> {
    pub(super) fn new(subject: &Subject<'a>, trace: &Trace<'a>) -> Self {
        let (frame, block) = (&subject.before.frame, &subject.convention.local_block);
        // The members of the local block are reached from each other's addresses.
        let offsets: FxHashMap<i32, i64> = block.iter().copied().collect();
        let leader = |index| match offsets.get(&index) {
            Some(offset) => (block[0].0, Sum::fixed(block[0].1.wrapping_sub(*offset))),
            None => (index, Sum::default()),
        };
        let mut votes: BTreeMap<i32, SmallVec<[Vote; 1]>> = BTreeMap::new();
        let mut demanding = Vec::new();
        for event in trace.events() {
            let Kind::Object { index, start, is_access, .. } = event.kind else { continue };
            let is_aligned_move =
                || ["MOVAP", "MOVDQA"].iter().any(|it| event.inst.opcode.name.contains(it));
            demanding.extend(
                (!subject.convention.has(Attributes::CAN_REALIGN) && is_aligned_move())
                    .then_some(index),
            );
            let start =
                if index < 0 { fixed_start(subject, index) } else { start.static_address() };
            let (leader, distance) = leader(index);
            let Some(start) = start.map(|it| it.moved(distance)) else { continue };
            let votes = votes.entry(leader).or_default();
            let at = votes.iter().position(|it| it.0 == start).unwrap_or_else(|| {
                votes.push((start, [0; 2], event.inst));
                votes.len() - 1
            });
            votes[at].1[usize::from(!is_access)] += 1;
        }
        let mut this = Self { starts: FxHashMap::default(), objects: Vec::new() };
        for (index, votes) in votes {
            let Some(&(start, _, shown_by)) = votes.iter().rev().max_by_key(|it| it.1) else {
                continue;
            };
            let members = block.iter().map(|it| it.0).filter(|_| offsets.contains_key(&index));
            for index in members.chain((!offsets.contains_key(&index)).then_some(index)) {
                let (start, Some(object)) =
                    (start.moved(leader(index).1.back()), frame.object(index))
                else {
                    continue;
                };
                this.starts.insert(index, start);
                let size =
                    if object.is_special { Sum::scalable } else { Sum::fixed }(object.bytes as i64);
                if object.bytes > 0 && (index >= 0 || start.bytes < 0) {
                    // Where the stack cannot be realigned, a spill is to use an access that does not mind.
                    let is_lenient = object.is_spill_slot
                        && !subject.convention.has(Attributes::CAN_REALIGN)
                        && !demanding.contains(&index);
                    let alignment = object.alignment.min(if is_lenient {
                        subject.convention.stack_alignment
                    } else {
                        i64::MAX
                    });
                    let extent = Extent { address: start.into(), size };
                    this.objects.push(Object { index, extent, alignment, shown_by });
                }
            }
        }
        this
    }

    pub(super) fn start(&self, index: i32) -> Option<Sum> {
        self.starts.get(&index).copied()
    }

    /// An address of the code before, in terms of the code after if its object has been found.
    pub(super) fn resolved(&self, subject: &Subject, address: Sum) -> Sum {
        let Some(Symbol::Object(index)) = address.base() else { return address };
        self.start(index)
            .or_else(|| fixed_start(subject, index))
            .map_or(address, |it| it.moved(address))
    }
}

fn fixed_start(subject: &Subject, index: i32) -> Option<Sum> {
    let object = subject.before.frame.object(index).filter(|_| index < 0)?;
    (AbstractValue::from(Symbol::Stack) + subject.abi.first_argument + object.offset).exact()
}
