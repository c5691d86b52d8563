//! The master's `schedule`, whose functions are runners.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::runners::{self, Run};
use crate::base::config::Settings;
use crate::base::job::Argument;
use crate::base::schedule::{self, Entry, Timetable};
use crate::base::{Map, Result};
use crate::engine::orchestrator::{Family, MasterCall};

/// A timer does not notice that the clock was set, or that the machine slept.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub fn read(settings: &Settings) -> Result<Map> {
    let (jobs, place) = (settings.map("schedule")?, settings.get("schedule").map(|it| it.place()).unwrap_or_default());
    schedule::check(&jobs).map(|()| jobs).map_err(|error| error.at(place))
}

pub async fn keep_running(jobs: Map, run: Run) {
    let mut timetable = Timetable::new(|| getrandom::u32().unwrap_or_default());
    timetable.update(jobs, Timestamp::now(), &TimeZone::system());
    // Each run of a job holds a clone of its token.
    let mut tokens = HashMap::<String, Arc<()>>::new();
    loop {
        let now = Timestamp::now();
        for entry in timetable.take_due(now, &TimeZone::system()) {
            let token = tokens.entry(entry.name.clone()).or_default().clone();
            if entry.most_running.is_some_and(|most| Arc::strong_count(&token) - 2 >= most as usize) {
                log::info!("The scheduled job {} is left out this time: `maxrunning` is reached", entry.name);
                continue;
            }
            let run = run.clone();
            tokio::task::spawn_blocking(move || {
                let _running = token;
                match perform(&entry, &run) {
                    Ok(true) => {}
                    Ok(false) => log::error!("The scheduled job {} has failed", entry.name),
                    Err(error) => log::error!("The scheduled job {} has failed: {error}", entry.name),
                }
            });
        }
        let waits = timetable.next_times().map(|(_, time)| time.duration_since(now).unsigned_abs());
        tokio::time::sleep(waits.fold(LONGEST_SLEEP, Duration::min)).await;
    }
}

fn perform(entry: &Entry, run: &Run) -> Result<bool> {
    let named = entry.kwargs.iter().map(|(name, value)| Argument::named(&name.to_string(), value.clone()));
    let arguments = entry.args.iter().cloned().map(Argument::positional).chain(named).collect();
    let call = MasterCall { family: Family::Runner, function: entry.function.clone(), arguments };
    runners::call_from_daemon(call, &mut run.nested()?).map(|answer| answer.is_success)
}
