//! The sparse set of Briggs and Torczon: it is cleared and listed in time proportional to its size.

use super::problem::LiveValue;

/// What a [`SparseSet`] holds.
pub(crate) trait Keyed: Copy {
    fn key(&self) -> LiveValue;
}

impl Keyed for LiveValue {
    fn key(&self) -> LiveValue {
        *self
    }
}

/// At most one member for each value, in no order.
pub(crate) struct SparseSet<T> {
    members: Vec<T>,
    /// By value: where its member is, if it has one.
    places: Vec<u32>,
}

impl<T: Keyed> SparseSet<T> {
    pub(crate) fn new(values: usize) -> Self {
        Self { members: Vec::with_capacity(values.min(128)), places: vec![0; values] }
    }

    pub(crate) fn members(&self) -> &[T] {
        &self.members
    }

    #[inline]
    pub(crate) fn get(&self, value: LiveValue) -> Option<&T> {
        self.members.get(self.places[value.index()] as usize).filter(|it| it.key() == value)
    }

    #[inline]
    pub(crate) fn contains(&self, value: LiveValue) -> bool {
        self.get(value).is_some()
    }

    /// Does nothing if its value has a member already.
    #[inline]
    pub(crate) fn insert(&mut self, member: T) {
        if !self.contains(member.key()) {
            self.places[member.key().index()] = self.members.len() as u32;
            self.members.push(member);
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self, value: LiveValue) -> Option<T> {
        self.get(value)?;
        let place = self.places[value.index()];
        let member = self.members.swap_remove(place as usize);
        if let Some(moved) = self.members.get(place as usize) {
            self.places[moved.key().index()] = place;
        }
        Some(member)
    }

    /// Replaces all members with these, no two of which have one value.
    pub(crate) fn assign(&mut self, members: &[T]) {
        self.members.clear();
        self.members.extend_from_slice(members);
        (0..).zip(members).for_each(|(place, it)| self.places[it.key().index()] = place);
    }
}
