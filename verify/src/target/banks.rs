//! Register banks, and which copies between them and the frame are legal.
//!
//! A set of banks is a mask, in which the frame has the top bit. A register in no bank can be
//! copied to and from anything.

use super::Target;
use crate::limits::MAX_BANKS;
use crate::{BankId, ClassId, Location, PReg};
use std::sync::Arc;

/// The frame's position in a mask of banks.
pub(super) const FRAME: usize = MAX_BANKS;

/// Registers of one kind, such as a GPU's scalar registers.
#[derive(Clone, Debug)]
pub struct Bank {
    pub(super) name: Arc<str>,
    pub(super) vector: bool,
}

impl Bank {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its registers hold a value for each thread.
    pub fn is_vector(&self) -> bool {
        self.vector
    }
}

fn positions(mask: u32) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)));
    rest.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

impl Target {
    /// The banks that `reg` shares a bit with.
    pub fn banks_of(&self, reg: PReg) -> impl Iterator<Item = BankId> + use<> {
        positions(self[reg].banks).map(BankId::new)
    }

    /// Whether any member of `class` is in a vector bank.
    pub fn has_vector_registers(&self, class: ClassId) -> bool {
        positions(self[class].banks).any(|bank| self.banks[bank].vector)
    }

    /// Whether no member of `class` is in a vector bank.
    pub fn is_scalar(&self, class: ClassId) -> bool {
        !self.has_vector_registers(class)
    }

    /// The largest class of the same width whose members are all in vector banks.
    pub fn equivalent_vector_class(&self, class: ClassId) -> Option<ClassId> {
        let in_vector_bank = |&reg: &PReg| self.banks_of(reg).any(|bank| self[bank].vector);
        let candidates = self.classes().filter(|&other| {
            self[other].width() == self[class].width()
                && self[other].members().iter().all(in_vector_bank)
        });
        candidates.min_by_key(|&other| std::cmp::Reverse(self[other].members().len()))
    }

    /// Whether the copy rules let one instruction move bits from `from` to `to`. Whether it may
    /// touch the frame twice is another matter: see [`frame_to_frame`](Self::frame_to_frame).
    #[inline]
    pub fn can_copy(&self, from: Location, to: Location) -> bool {
        self.can_copy_banks(self.bank_mask(from), self.bank_mask(to))
    }

    #[inline]
    pub(crate) fn bank_mask(&self, location: Location) -> u32 {
        location.register().map_or(1 << FRAME, |reg| self[reg].banks)
    }

    #[inline]
    pub(crate) fn can_copy_banks(&self, from: u32, to: u32) -> bool {
        positions(from).all(|bank| self.no_copy[bank] & to == 0)
    }

    /// Whether a chain of legal copies leads from `from` to `to`, through any of `stops`.
    pub(super) fn has_route(&self, from: u32, to: u32, stops: &[u32]) -> bool {
        let mut unvisited = stops.to_vec();
        let mut reached = vec![from];
        while let Some(here) = reached.pop() {
            if self.can_copy_banks(here, to) {
                return true;
            }
            reached.extend(unvisited.extract_if(.., |&mut stop| self.can_copy_banks(here, stop)));
        }
        false
    }
}
