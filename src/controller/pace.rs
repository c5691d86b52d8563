//! When the next host may start.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

#[derive(Clone, Debug, Default)]
pub struct Pace {
    /// The user's cap on hosts in flight.
    pub at_once: Option<usize>,
    /// The sizes of the first groups. Each must end without a failure before any further host starts.
    pub canaries: Vec<usize>,
    /// No further host is started once this many have failed.
    pub max_failures: Option<usize>,
    /// How long a host's place stays empty, and the pause after each group of canaries.
    pub wait: Duration,
    /// If no further host is started, those that have succeeded are undone.
    pub rolls_back: bool,
}

pub struct Gate {
    pace: Pace,
    at_once: usize,
    running: usize,
    /// How many of the present group of canaries have started.
    started: usize,
    failures: usize,
    has_lost_canary: bool,
    /// Until when each emptied place is taken.
    resting: VecDeque<Instant>,
}

impl Gate {
    pub fn new(pace: Pace, capacity: usize) -> Self {
        let at_once = pace.at_once.unwrap_or(usize::MAX).min(capacity).max(1);
        Self { pace, at_once, running: 0, started: 0, failures: 0, has_lost_canary: false, resting: VecDeque::new() }
    }

    /// Set once no further host is to start.
    pub fn why_closed(&self) -> Option<&'static str> {
        let has_enough = self.pace.max_failures.is_some_and(|most| self.failures >= most.max(1));
        self.has_lost_canary.then_some("a canary failed").or(has_enough.then_some("--max-failures was reached"))
    }

    /// Whether time alone may free a place.
    pub fn is_pausing(&self) -> bool {
        !self.resting.is_empty()
    }

    /// Takes a place, if one is free.
    pub fn admit(&mut self) -> bool {
        self.resting.retain(|until| *until > Instant::now());
        let is_free = self.running + self.resting.len() < self.at_once
            && self.pace.canaries.first().is_none_or(|size| self.started < *size);
        self.running += usize::from(is_free);
        self.started += usize::from(is_free);
        is_free
    }

    /// `None` for a host that turned out not to match, which is no canary.
    pub fn note_end(&mut self, has_failed: Option<bool>) {
        self.running -= 1;
        let Some(has_failed) = has_failed else {
            self.started = self.started.saturating_sub(1);
            return;
        };
        self.failures += usize::from(has_failed);
        let mut places = 1;
        if let Some(&size) = self.pace.canaries.first() {
            self.has_lost_canary |= has_failed;
            if self.started == size && self.running == 0 {
                self.pace.canaries.remove(0);
                (self.started, places) = (0, self.at_once);
            }
        }
        if !self.pace.wait.is_zero() {
            self.resting.extend(std::iter::repeat_n(Instant::now() + self.pace.wait, places));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admit_all(gate: &mut Gate) -> usize {
        (0..100).take_while(|_| gate.admit()).count()
    }

    #[test]
    fn each_group_of_canaries_ends_before_the_next() {
        let mut gate = Gate::new(Pace { at_once: Some(5), canaries: vec![1, 2], ..Pace::default() }, 100);
        assert_eq!(admit_all(&mut gate), 1);
        for (end, then_start) in
            [(None, 1), (Some(false), 2), (Some(false), 0), (None, 1), (Some(false), 5), (Some(true), 1)]
        {
            gate.note_end(end);
            assert_eq!((admit_all(&mut gate), gate.why_closed()), (then_start, None));
        }
    }

    #[test]
    fn a_place_rests() {
        let mut gate = Gate::new(Pace { at_once: Some(2), wait: Duration::from_secs(600), ..Pace::default() }, 100);
        assert_eq!(admit_all(&mut gate), 2);
        gate.note_end(Some(false));
        assert!(admit_all(&mut gate) == 0 && gate.is_pausing());
    }
}
