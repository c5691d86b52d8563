//! Warnings that strangers can cause, and that must not fill the disk.

use std::fmt::Arguments;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::lock;

const PERIOD: Duration = Duration::from_secs(60);
const MOST_IN_PERIOD: usize = 100;

/// When the period began, and how many there were in it.
#[derive(Default)]
pub struct Warnings(Mutex<Option<(Instant, usize)>>);

impl Warnings {
    pub fn note(&self, complaint: Arguments) {
        let mut period = lock(&self.0);
        period.take_if(|(start, _)| start.elapsed() > PERIOD);
        let (_, count) = period.get_or_insert((Instant::now(), 0));
        *count += 1;
        match *count {
            ..MOST_IN_PERIOD => log::warn!("{complaint}"),
            MOST_IN_PERIOD => log::warn!("Further refusals in this minute are logged only at the level debug"),
            _ => log::debug!("{complaint}"),
        }
    }
}
