//! Refuses a request that changes something if it has been seen before. Only the minion's own clock counts.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

const WINDOW_SECONDS: i64 = 600;
const MOST_REMEMBERED: usize = 2048;

#[derive(Debug, PartialEq)]
pub enum Freshness {
    New,
    Seen,
    /// From before what is remembered: a replay, or a clock that was set back.
    TooOld,
}

/// Of one session key.
#[derive(Default)]
pub struct Recent {
    /// Each a time, and a hash of the nonce.
    requests: BTreeSet<(i64, u64)>,
    forgotten_until: Option<i64>,
}

impl Recent {
    pub fn note(&mut self, time: i64, nonce: &str) -> Freshness {
        if self.forgotten_until.is_some_and(|until| time <= until) {
            return Freshness::TooOld;
        }
        let mut hash = DefaultHasher::new();
        nonce.hash(&mut hash);
        if !self.requests.insert((time, hash.finish())) {
            return Freshness::Seen;
        }
        while let Some(&(oldest, _)) = self.requests.first()
            && (self.requests.len() > MOST_REMEMBERED || oldest < time.saturating_sub(WINDOW_SECONDS))
        {
            self.requests.pop_first();
            self.forgotten_until = Some(oldest);
        }
        Freshness::New
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::testing::seeded(200))]

        #[test]
        fn nothing_is_new_twice(requests in prop::collection::vec((0..6_i64, 0..4_u8), 0..40)) {
            let (mut recent, mut taken) = (Recent::default(), BTreeSet::new());
            for (step, nonce) in requests {
                if recent.note(step * 400, &nonce.to_string()) == Freshness::New {
                    prop_assert!(taken.insert((step, nonce)));
                }
            }
        }
    }

    #[test]
    fn memory_is_bounded() {
        let mut recent = Recent::default();
        assert!((0..5000).all(|number| recent.note(number / 100, &number.to_string()) == Freshness::New));
        assert_eq!((recent.requests.len(), recent.note(0, "0")), (MOST_REMEMBERED, Freshness::TooOld));
    }
}
