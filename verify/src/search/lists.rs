//! A list for each of some small numbers, all in one allocation.

use std::ops::Index;

pub(super) struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Lists<T> {
    /// Groups `pairs` by their keys, which are below `keys`. Each list keeps their order.
    pub(super) fn new(keys: usize, pairs: &[(u32, T)]) -> Self {
        let mut starts = vec![0; keys + 1];
        pairs.iter().for_each(|&(key, _)| starts[key as usize] += 1);
        (0..keys).for_each(|key| starts[key + 1] += starts[key]);
        let mut items: Vec<T> = pairs.iter().map(|pair| pair.1).collect();
        for &(key, item) in pairs.iter().rev() {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = item;
        }
        Self { starts, items }
    }
}

impl<T> Index<usize> for Lists<T> {
    type Output = [T];
    #[inline]
    fn index(&self, key: usize) -> &[T] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}
