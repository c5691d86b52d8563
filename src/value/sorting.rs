//! Stable sorting. The standard library's adds kilobytes to the thin for each comparison that it is given, so these
//! all share one.

use std::cmp::Ordering;

pub trait Sorting<T> {
    fn arrange_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering);

    fn arrange_by_key<K: Ord>(&mut self, mut key: impl FnMut(&T) -> K) {
        self.arrange_by(|a, b| key(a).cmp(&key(b)));
    }

    fn arrange(&mut self)
    where
        T: Ord,
    {
        self.arrange_by(T::cmp);
    }
}

impl<T> Sorting<T> for [T] {
    fn arrange_by(&mut self, mut compare: impl FnMut(&T, &T) -> Ordering) {
        for (a, b) in swaps(self.len(), &mut |a, b| compare(&self[a], &self[b])) {
            self.swap(a, b);
        }
    }
}

/// The exchanges that put `length` items in order.
#[inline(never)]
fn swaps(length: usize, compare: &mut dyn FnMut(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let mut sources: Vec<_> = (0..length).collect();
    sources.sort_by(|&a, &b| compare(a, b));
    let mut swaps = Vec::new();
    for start in 0..length {
        let mut place = start;
        while sources[place] != start {
            let source = std::mem::replace(&mut sources[place], place);
            swaps.push((place, source));
            place = source;
        }
        sources[place] = place;
    }
    swaps
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn agrees_with_the_standard_sort(mut ours in prop::collection::vec((0..5, 0..100), 0..60)) {
            let mut standard = ours.clone();
            standard.sort_by_key(|pair| pair.0);
            ours.arrange_by_key(|pair| pair.0);
            prop_assert_eq!(ours, standard);
        }
    }
}
