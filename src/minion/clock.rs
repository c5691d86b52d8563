//! Tells a job that a salt-master published before this minion connected. Such a master never says what its time or its
//! serial is, but each jid is a reading of its clock. So earlier jids, and the time that has surely passed since, give
//! the least that this clock can show. The minion's own time of day counts only while the kernel vouches for it.

use std::time::Duration;

use jiff::civil::DateTime;

use crate::base::{Value, map};
use crate::host::Observer;

const READINGS_KEPT: usize = 7;
/// Two clocks may drift apart by one part in this many.
const DRIFT: i64 = 2000;
/// In microseconds, as all times here. The uptime has hundredths of a second.
const GRAIN: i64 = 20_000;

/// A moment on this machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Moment {
    boot: String,
    uptime: i64,
    /// Only if it is synchronised.
    utc: Option<i64>,
}

impl Moment {
    /// `None` without /proc.
    pub fn now() -> Option<Self> {
        let host = Observer;
        let seconds: f64 = host.peek("/proc/uptime")?.split(' ').next()?.parse().ok()?;
        Some(Self {
            boot: host.peek("/proc/sys/kernel/random/boot_id")?.trim().into(),
            uptime: (seconds * 1e6) as i64,
            utc: is_synchronised().then(|| jiff::Timestamp::now().as_microsecond()),
        })
    }

    fn surely_since(&self, earlier: &Self) -> i64 {
        let passed = match (self.utc, earlier.utc) {
            _ if self.boot == earlier.boot => self.uptime.saturating_sub(earlier.uptime),
            (Some(now), Some(then)) => now.saturating_sub(then),
            _ => self.uptime,
        };
        (passed - passed / DRIFT).saturating_sub(GRAIN)
    }
}

#[cfg(target_os = "linux")]
fn is_synchronised() -> bool {
    // SAFETY: all zeros are a valid `timex`, and with no modes set the call only reads.
    let state = unsafe { libc::adjtimex(&mut std::mem::zeroed()) };
    (0..libc::TIME_ERROR).contains(&state)
}

#[cfg(not(target_os = "linux"))]
fn is_synchronised() -> bool {
    false
}

/// What one master's clock showed when its latest jobs arrived, the last one last.
#[derive(Debug, Default, PartialEq)]
pub struct Readings(Vec<(i64, Moment)>);

impl Readings {
    pub fn note(&mut self, jid: &str, arrival: Moment) {
        self.0.extend(time_of(jid).map(|time| (time, arrival)));
        self.0.drain(..self.0.len().saturating_sub(READINGS_KEPT));
    }

    /// `false` wherever there is doubt.
    pub fn predates(&self, jid: &str, connection: &Moment, now: &Moment) -> bool {
        let (Some(time), Some((latest, _))) = (time_of(jid), self.0.last()) else { return false };
        let mut estimates: Vec<_> =
            self.0.iter().map(|(shown, then)| shown.saturating_add(now.surely_since(then))).collect();
        estimates.sort_unstable();
        // A job may have been slow to arrive, or have a jid that its caller chose.
        let masters_now = estimates[(estimates.len() - 1) / 2];
        // A missed job is later than the last that was seen. An earlier one means that the clock was set back.
        *latest <= time && time < masters_now.saturating_sub(now.uptime - connection.uptime)
    }

    pub fn to_value(&self) -> Value {
        let one = |(shown, Moment { boot, uptime, utc }): &(i64, Moment)| {
            map! { "master" => *shown, "boot" => boot, "uptime" => *uptime, "utc" => *utc }
        };
        self.0.iter().map(one).collect()
    }

    pub fn from_value(stored: &Value) -> Self {
        let one = |reading: &Value| {
            let number = |key| reading.get(key)?.as_int();
            let moment =
                Moment { boot: reading.get("boot")?.to_string(), uptime: number("uptime")?, utc: number("utc") };
            Some((number("master")?, moment))
        };
        Self(stored.as_list().unwrap_or_default().iter().filter_map(one).collect())
    }
}

/// With `unique_jid`, a pid follows the time.
fn time_of(jid: &str) -> Option<i64> {
    let digits = jid.split('_').next().filter(|digits| digits.len() == 20)?;
    let time = DateTime::strptime("%Y%m%d%H%M%S%6f", digits).ok()?;
    Some(jiff::tz::Offset::UTC.to_timestamp(time).ok()?.as_microsecond())
}

pub fn random() -> u32 {
    getrandom::u32().unwrap_or(u32::MAX)
}

pub fn up_to(longest: Duration) -> Duration {
    longest.mul_f64(f64::from(random()) / f64::from(u32::MAX))
}

pub fn jittered(wait: Duration) -> Duration {
    wait / 2 + up_to(wait / 2)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    const SECOND: i64 = 1_000_000;

    fn jid(second: i64) -> String {
        jiff::Timestamp::from_second(1_800_000_000 + second).unwrap().strftime("%Y%m%d%H%M%S%6f").to_string()
    }

    fn at(boot: &str, uptime: i64, utc: Option<i64>) -> Moment {
        Moment { boot: boot.into(), uptime: uptime * SECOND, utc: utc.map(|utc| utc * SECOND) }
    }

    fn seen(jobs: &[(i64, Moment)]) -> Readings {
        let mut readings = Readings::default();
        jobs.iter().for_each(|(time, arrival)| readings.note(&jid(*time), arrival.clone()));
        Readings::from_value(&readings.to_value())
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn however_the_clocks_differ_only_a_missed_job_is_refused(
            skew in -90_000_000..90_000_000_i64, away in 10..3000_i64, missed in 0..1000_i64, later in 0..100_000_i64
        ) {
            let readings = seen(&[(skew, at("a", 100, None))]);
            let (connection, now) = (at("a", 100 + away, None), at("a", 100 + away + later, None));
            prop_assert!(!readings.predates(&jid(skew + away + later), &connection, &now));
            prop_assert!(!readings.predates(&jid(skew + away), &connection, &connection));
            prop_assert!(readings.predates(&jid(skew + (away - 4) * missed / 1000), &connection, &connection));
        }
    }

    #[test]
    fn across_a_reboot_the_time_of_day_counts_only_if_it_is_synchronised() {
        let readings = seen(&[(0, at("a", 5000, Some(70)))]);
        let is_refused = |time, now: Moment| readings.predates(&jid(time), &now, &now);
        assert!(is_refused(500, at("b", 30, Some(670))) && !is_refused(600, at("b", 30, Some(670))));
        assert!(is_refused(20, at("b", 30, None)) && !is_refused(500, at("b", 30, None)));
    }

    #[test]
    fn neither_a_clock_that_was_set_back_nor_one_odd_jid_locks_a_master_out() {
        let readings = seen(&[(0, at("a", 0, None)), (9_000_000, at("a", 1, None)), (2, at("a", 2, None))]);
        let now = at("a", 60, None);
        assert_eq!([-3600, 30, 60].map(|time| readings.predates(&jid(time), &now, &now)), [false, true, false]);
        assert!(!readings.predates("custom", &now, &now));
    }
}
