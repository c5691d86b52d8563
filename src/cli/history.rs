//! `natron history`: the runs over SSH, and what one of them changed.

use clap::{Arg, ArgMatches, Command};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime, civil};

use super::flags::{self, checked, option};
use super::notes::{self, Digest};
use super::page::{self, Page};
use super::screen::{self, Screen};
use crate::base::config::{Role, Setting, Settings};
use crate::base::job::{HostResult, Request};
use crate::base::pattern::glob_matches;
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::cli::output::{self, Format};
use crate::controller::history::{self, Summary};
use crate::engine::verdict;
use crate::master::jobcache::JobCache;

const USUAL_COUNT: usize = 20;
const EXAMPLES: &str = "Examples:
  natron history --host web1 --since yesterday
  natron history last
  natron history 20261225120000123456 --report run.html";

pub fn define() -> Command {
    Command::new("history")
        .about("List the runs over SSH, or show what one changed")
        .after_help(EXAMPLES)
        .arg(Arg::new("JID").help("Show this run; `last` is the latest of those that would be listed"))
        .arg(option("history_host", "host", "GLOB", "Only the runs on these hosts, and only their part"))
        .arg(checked(
            option("since", "since", "WHEN", "today, yesterday, a date and time, or an age such as 2h"),
            since,
        ))
        .arg(
            checked(option("limit", "limit", "N", "List the latest N; 20 without --since"), Setting::number::<usize>)
                .short('n'),
        )
        .arg(page::flag().requires("JID"))
        .args(flags::output())
        .args(flags::configuration())
}

fn since(setting: &Setting) -> Result<Option<Timestamp>> {
    let now = ZonedDateTime::now();
    let age = setting.seconds().ok().flatten().and_then(|age| now.timestamp().checked_sub(age).ok());
    setting.parsed("today, yesterday, a time such as '2026-12-25 08:00', or an age such as 2h", |text| {
        let local = match &*text.to_lowercase() {
            "today" => now.date().into(),
            "yesterday" => now.date().yesterday().ok()?.into(),
            _ if age.is_some() => return age,
            _ => text.parse::<civil::DateTime>().ok()?,
        };
        local.to_zoned_datetime(now.time_zone().clone()).ok().map(|time| time.timestamp())
    })
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let mut settings = flags::settings(matches, "salt-ssh", Role::Master)?;
    let (since, hosts) = (flags::read(&settings, "since", since)?, settings.text("history_host")?);
    let mut runs = history::read(&settings)?;
    for (_, ids) in runs.iter_mut().flat_map(|run| &mut run.hosts) {
        ids.retain(|id| hosts.as_ref().is_none_or(|glob| glob_matches(glob, id)));
    }
    runs.iter_mut().for_each(|run| run.hosts.retain(|(_, ids)| !ids.is_empty()));
    runs.retain(|run| !run.hosts.is_empty() && since.is_none_or(|since| run.started >= since));
    if let Some(jid) = matches.get_one::<String>("JID") {
        let unknown =
            || Error::new(ErrorKind::NoMatch, format!("there is no run {jid}")).hint("`natron history` lists them");
        if !settings.was_typed("output") {
            settings.set("output", "grouped");
        }
        return show(runs.iter().rfind(|run| jid == "last" || run.jid == *jid).ok_or_else(unknown)?, &settings);
    }
    let limit = settings.number("limit")?.unwrap_or(if since.is_some() { usize::MAX } else { USUAL_COUNT });
    let (runs, mut screen) = (&runs[runs.len().saturating_sub(limit)..], Screen::open(&settings)?);
    if settings.was_typed("output") && screen.options.format != Format::Table {
        screen.show(|out, options| output::write_value(out, &runs.iter().map(as_map).collect(), options));
    } else if runs.is_empty() {
        screen::say("No such run is on record.");
    } else {
        let heading = ["WHEN", "WHO", "TARGET", "JOB", "REVISION", "HOSTS", "JID"].map(String::from).into();
        screen.show(|out, _| output::table::write(out, [heading].into_iter().chain(runs.iter().map(row))));
    }
    screen.close().map(|()| 0)
}

fn row(run: &Summary) -> Vec<String> {
    let Summary { jid, started, user, target, job, revision, hosts } = run.clone();
    let counts: Vec<_> = hosts.iter().map(|(status, ids)| format!("{} {status}", ids.len())).collect();
    let when = started.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string();
    vec![when, user, target, job, revision.unwrap_or("-".into()), counts.join(", "), jid]
}

fn as_map(run: &Summary) -> Map {
    let Summary { jid, started, user, target, job, revision, hosts } = run.clone();
    let hosts: Map = hosts.into_iter().map(|(status, ids)| (status.into(), ids.into())).collect();
    map! {
        "jid" => jid, "started" => started.to_string(), "user" => user, "target" => target, "job" => job,
        "revision" => revision, "hosts" => hosts,
    }
}

fn show(run: &Summary, settings: &Settings) -> Result<u8> {
    let returns = JobCache::open(settings)?.returns(&run.jid)?;
    let hosts = run.hosts.iter().flat_map(|(status, ids)| ids.iter().map(move |id| (status, id)));
    let mut results: Vec<_> = hosts.filter_map(|(status, id)| Some(result(id, status, returns.get(&**id)?))).collect();
    screen::say(&row(run).join("  "));
    if results.is_empty() {
        run.hosts.iter().for_each(|(status, ids)| screen::say(&format!("  {status}: {}", ids.join(", "))));
        return Err(Error::config("its results have expired").hint("`keep_jobs_seconds` says how long they are kept"));
    }
    let request = Request { jid: run.jid.clone(), function: run.job.clone(), arguments: Vec::new() };
    let mut page = Page::open(settings, &request, &run.target, false)?.map(|page| page.of_earlier_run(run.started));
    let mut screen = Screen::open(settings)?;
    let function = run.job.split(' ').next().unwrap_or_default();
    screen.suit(function, settings)?;
    let mut digest = Digest::new(&screen.options);
    for result in &mut results {
        page.iter_mut().for_each(|page| page.add(result));
        digest.add(&result.id, &verdict::states(result));
        notes::remove(function, result);
    }
    screen.show(|out, options| output::write_results(out, &results, options));
    digest.text().iter().for_each(|text| screen::say(text));
    screen.close().and(page.map_or(Ok(()), Page::finish)).map(|()| 0)
}

fn result(id: &str, status: &str, record: &Value) -> HostResult {
    let kind = ErrorKind::from_name(status).unwrap_or(ErrorKind::Failed);
    HostResult {
        id: id.into(),
        value: record.get("return").cloned().unwrap_or_default(),
        retcode: record.get("retcode").and_then(Value::as_int).filter(|_| kind == ErrorKind::Failed),
        error: (!record.get("success").is_some_and(Value::is_truthy)).then(|| Error::new(kind, status)),
        seconds: 0.0,
        masked: None,
    }
}
