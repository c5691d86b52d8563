//! The limit on failed logins from one origin.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Origin;
use crate::master::lock;

const WINDOW: Duration = Duration::from_secs(5 * 60);
const MOST_ORIGINS: usize = 10_000;

pub struct Failures {
    limit: usize,
    by_origin: Mutex<HashMap<Origin, Tally>>,
    attempt_ended: Condvar,
}

#[derive(Default)]
struct Tally {
    failed: Vec<Instant>,
    under_way: usize,
}

/// Counts as failed unless it is told otherwise.
pub struct Attempt<'f> {
    failures: &'f Failures,
    origin: Origin,
    has_failed: bool,
}

impl Failures {
    pub fn new(limit: usize) -> Self {
        Self { limit, by_origin: Mutex::default(), attempt_ended: Condvar::new() }
    }

    /// Waits while the attempts under way could use up the limit, so that guessing in parallel gains nothing.
    pub fn begin(&self, origin: Origin) -> Option<Attempt<'_>> {
        // One host commonly has a whole /64.
        let origin = match origin {
            Origin::Address(IpAddr::V6(long)) => {
                Origin::Address(Ipv6Addr::from_bits(long.to_bits() >> 64 << 64).into())
            }
            other => other,
        };
        let mut all = lock(&self.by_origin);
        loop {
            all.retain(|_, tally| {
                tally.failed.retain(|time| time.elapsed() < WINDOW);
                tally.under_way > 0 || !tally.failed.is_empty()
            });
            if all.len() >= MOST_ORIGINS && !all.contains_key(&origin) {
                return None;
            }
            let tally = all.entry(origin).or_default();
            if tally.failed.len() >= self.limit {
                return None;
            }
            if tally.failed.len() + tally.under_way < self.limit {
                tally.under_way += 1;
                return Some(Attempt { failures: self, origin, has_failed: true });
            }
            all = self.attempt_ended.wait(all).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Attempt<'_> {
    /// Earlier failures stay, or one good account would buy guesses at the others.
    pub fn succeed(mut self) {
        self.has_failed = false;
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        if let Some(tally) = lock(&self.failures.by_origin).get_mut(&self.origin) {
            tally.under_way -= 1;
            tally.failed.extend(self.has_failed.then(Instant::now));
        }
        self.failures.attempt_ended.notify_all();
    }
}
