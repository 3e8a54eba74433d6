//! Many short lists in one allocation.

use std::ops::Index;

/// A list for each key from zero up.
#[derive(Debug)]
pub(crate) struct Lists<T> {
    /// Where each list starts, and last where they all end.
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { starts: Vec::new(), items: Vec::new() }
    }
}

impl<T: Copy> Lists<T> {
    /// A counting sort: each list has the items of its key, in the order given.
    pub(crate) fn group(keys: usize, pairs: &[(u32, T)]) -> Self {
        let mut starts = vec![0; keys + 2];
        pairs.iter().for_each(|&(key, _)| starts[key as usize + 2] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        // Filling a list moves its start to its end, which is where the next one starts.
        let mut items = pairs.first().map_or(Vec::new(), |&(_, item)| vec![item; pairs.len()]);
        for &(key, item) in pairs {
            let next = &mut starts[key as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        }
        starts.pop();
        Self { starts, items }
    }

    /// All the lists, end to end.
    pub(crate) fn into_items(self) -> Vec<T> {
        self.items
    }
}

impl<T> Index<usize> for Lists<T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: usize) -> &[T] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}
