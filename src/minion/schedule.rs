//! Starts the jobs of the schedule when they are due.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::jobs;
use super::state::Minion;
use crate::base::schedule::{Entry, ReturnJob};
use crate::base::{Map, Value, job, map};
use crate::host::Observer;

/// A timer does not notice that the clock was set, or that the machine slept.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// It goes on without a master: the returns wait in the outbox.
pub async fn keep_running(minion: Rc<Minion>) {
    let (tables, mut started) = (&minion.tables, HashMap::new());
    loop {
        tables.update(minion.masters.link_now(""));
        let now = Timestamp::now();
        let due = tables.timetable.borrow_mut().take_due(now, &TimeZone::system());
        due.iter().for_each(|entry| start(&minion, entry, &mut started));
        let next = tables.timetable.borrow().next_times().map(|(_, time)| time).min();
        let wait = next.map(|next| next.duration_since(now).unsigned_abs().min(LONGEST_SLEEP));
        tokio::select! {
            () = tokio::time::sleep(wait.unwrap_or_default()), if wait.is_some() => {}
            () = tables.changed.notified() => {}
            () = minion.masters.changed() => {}
        }
    }
}

/// `started` has the name of each job that this daemon started, by its jid. Such a one may have no record yet.
fn start(minion: &Rc<Minion>, entry: &Entry, started: &mut HashMap<String, String>) {
    let (name, Some(link)) = (&entry.name, minion.tables.link.borrow().clone()) else { return };
    started.retain(|jid, _| minion.children.borrow().contains(jid));
    let mut inherited = Observer.running_jobs(&minion.config.cache_dir);
    inherited.retain(|job| job.load.get("schedule") == Some(&name.into()) && !started.contains_key(&job.jid));
    let running = inherited.len() + started.values().filter(|other| *other == name).count();
    if entry.most_running.is_some_and(|most| running >= most as usize) {
        return log::info!("The scheduled job {name} is left out this time: `maxrunning` is reached");
    }
    let mut jid = job::new_jid();
    while !minion.children.borrow_mut().insert(jid.clone()) {
        jid = job::new_jid();
    }
    log::info!("Job {jid} runs {}, for the scheduled job {name}", entry.function);
    started.insert(jid.clone(), name.clone());
    tokio::task::spawn_local(jobs::run_own(minion.clone(), link, jid, load(entry)));
}

/// The job as a master would publish it. With either word for a jid, the master takes its return unasked.
fn load(entry: &Entry) -> Map {
    let keywords = (!entry.kwargs.is_empty()).then(|| entry.kwargs.clone().with("__kwarg__", true.into()).into());
    let mut load = map! {
        "jid" => if entry.return_job == ReturnJob::NoCache { "nocache" } else { "req" },
        "fun" => &entry.function,
        "arg" => entry.args.iter().cloned().chain(keywords).collect::<Value>(),
        "schedule" => &entry.name,
    };
    if entry.return_job == ReturnJob::No {
        load.insert("return_job".into(), false.into());
    }
    if let Some(mut metadata) = entry.metadata.clone() {
        let now = jiff::ZonedDateTime::now();
        metadata.extend(map! {
            "_TOS" => now.strftime("%z").to_string(),
            "_TS" => now.strftime("%a %b %e %H:%M:%S %Y").to_string(),
            "_TT" => now.timestamp().strftime("%Y %B %d %a %H %m").to_string(),
        });
        load.insert("metadata".into(), metadata.into());
    }
    load
}
