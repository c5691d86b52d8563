//! A whole schedule, and when each of its jobs is next due.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::entry::{self, Entry, Timing};
use crate::base::fields::Fields;
use crate::base::{Error, Map, Result, Value};

/// A `when` or `once` that is later than this, as after a suspend, is left out.
const LATEST: SignedDuration = SignedDuration::from_mins(5);
/// A clock that goes back further was wrong, so its times are planned anew. Less must not make a job run twice.
const CORRECTION: SignedDuration = SignedDuration::from_hours(3);
/// Keys of a schedule that are about all its jobs.
const OPTIONS: [&str; 4] = ["enabled", "splay", "skip_function", "skip_during_range"];

/// Names with `__` are a salt-minion's housekeeping, which it saves with the rest.
pub fn is_job(name: &str) -> bool {
    !name.starts_with("__") && !OPTIONS.contains(&name)
}

/// The first fault of a schedule.
pub fn check(schedule: &Map) -> Result<()> {
    read(schedule).into_iter().try_for_each(|entry| entry.map(drop))
}

/// A fault in the options stops every job, since they may be there to hold jobs back.
fn read(schedule: &Map) -> Vec<Result<Entry>> {
    let options = || {
        let given = OPTIONS.iter().filter_map(|key| schedule.get_key_value(*key)).filter(|(_, value)| !value.is_null());
        let mut fields = Fields::new(given.map(|(key, value)| (key.clone(), value.clone())).collect());
        let options = (fields.flag("enabled")?.unwrap_or(true), entry::splay(fields.take("splay"))?);
        fields.finish().map(|()| options)
    };
    let (is_enabled, splay) = match options() {
        Ok(options) => options,
        Err(error) => return vec![Err(error)],
    };
    let read = |(name, value): (String, &Value)| {
        let mut entry = Entry::read(&name, value)?;
        (entry.is_enabled, entry.splay) = (entry.is_enabled && is_enabled, entry.splay.or(splay));
        Ok(entry)
    };
    schedule.iter().map(|(name, value)| (name.to_string(), value)).filter(|(name, _)| is_job(name)).map(read).collect()
}

struct Planned {
    entry: Entry,
    next: Option<Timestamp>,
    /// For `run_on_start`.
    is_new: bool,
    is_asked_for: bool,
}

pub struct Timetable {
    schedule: Map,
    jobs: Vec<Planned>,
    /// For the splay.
    random: fn() -> u32,
    /// Shows when the clock has been set back.
    last_look: Timestamp,
}

fn plan(entry: &Entry, now: Timestamp, zone: &TimeZone, random: fn() -> u32) -> Option<Timestamp> {
    let delay = |(least, most): (u32, u32)| i64::from(least) + i64::from(random()) % (i64::from(most - least) + 1);
    entry.next_after(now, zone)?.checked_add(SignedDuration::from_secs(entry.splay.map_or(0, delay))).ok()
}

impl Timetable {
    pub fn new(random: fn() -> u32) -> Self {
        Self { schedule: Map::new(), jobs: Vec::new(), random, last_look: Timestamp::MIN }
    }

    /// Follows a new schedule, and returns its faults. A job that is the same but for `enabled` keeps its time.
    pub fn update(&mut self, schedule: Map, now: Timestamp, zone: &TimeZone) -> Vec<Error> {
        if schedule == self.schedule {
            return Vec::new();
        }
        let (mut before, mut faults) = (std::mem::take(&mut self.jobs), Vec::new());
        for entry in read(&schedule).into_iter().filter_map(|entry| entry.map_err(|error| faults.push(error)).ok()) {
            let known = before.iter().position(|job| job.entry.name == entry.name).map(|index| {
                let mut job = before.swap_remove(index);
                job.entry.is_enabled = entry.is_enabled;
                job
            });
            self.jobs.push(known.filter(|job| job.entry == entry).unwrap_or_else(|| Planned {
                next: plan(&entry, now, zone, self.random),
                is_new: entry.runs_on_start,
                is_asked_for: false,
                entry,
            }));
        }
        self.schedule = schedule;
        faults
    }

    /// Has the next [`Self::take_due`] give this job, whatever its times. `false` if there is none.
    pub fn ask_for(&mut self, name: &str) -> bool {
        self.jobs.iter_mut().find(|job| job.entry.name == name).map(|job| job.is_asked_for = true).is_some()
    }

    /// The jobs to start now. However many of a job's times have passed, it is there once.
    pub fn take_due(&mut self, now: Timestamp, zone: &TimeZone) -> Vec<Entry> {
        let set_back = std::mem::replace(&mut self.last_look, now).duration_since(now);
        let mut due = Vec::new();
        for Planned { entry, next, is_new, is_asked_for } in &mut self.jobs {
            if set_back > CORRECTION {
                *next = plan(entry, now, zone, self.random);
            } else if set_back.is_positive() && matches!(entry.timing, Timing::Every(_)) {
                *next = next.and_then(|next| next.checked_sub(set_back).ok());
            }
            let mut is_time = std::mem::take(is_new);
            if let Some(time) = next.filter(|next| *next <= now) {
                is_time |= !matches!(entry.timing, Timing::At(_)) || now.duration_since(time) <= LATEST;
                *next = plan(entry, now, zone, self.random);
            }
            if std::mem::take(is_asked_for) || (is_time && entry.is_enabled && entry.allows(now, zone)) {
                due.push(entry.clone());
            }
        }
        due
    }

    /// Each job that has a time ahead of it, even a disabled one.
    pub fn next_times(&self) -> impl Iterator<Item = (&Entry, Timestamp)> {
        self.jobs.iter().filter_map(|job| Some((&job.entry, job.next?)))
    }
}
