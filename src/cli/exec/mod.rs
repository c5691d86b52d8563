//! `natron exec`: a job for the minions of the master on this machine.

pub mod definition;
pub mod job;
mod pending;
mod roll;
mod tally;

use std::sync::Arc;

use clap::ArgMatches;

use super::flags::{self, share};
use super::page::Page;
use super::screen::{self, Screen};
use super::{EXIT_ERROR, EXIT_NO_MATCH, input, stream};
use crate::base::config::{Role, Settings};
use crate::base::job::{Request, Share};
use crate::base::{Error, Result, Value};
use crate::cli::output;
use crate::controller::LastRun;
use crate::host::process;
use crate::master::batches::{Batches, Progress, STOP_CHECK};
use crate::master::client::{Client, Submitted};
use crate::master::following::Following;
use crate::master::order::{Job, Purpose};
use crate::transport::publish::STREAMS;
pub use definition::define;
use definition::{DEADLINE, MAX_FAILURES, STREAM};
use roll::Roll;
use tally::Tally;

const SAFE_BATCH: Share = Share::Count(8);

pub fn words(matches: &ArgMatches, ids: &[&str]) -> Vec<String> {
    ids.iter().flat_map(|id| matches.get_many(id).into_iter().flatten()).cloned().collect()
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let settings = &flags::settings(matches, "salt", Role::Master)?;
    flags::refuse_unsupported(settings, "exec", &definition::UNSUPPORTED)?;
    run_job(job::read(words(matches, &["TARGET", "FUNCTION", "ARGUMENT"]), settings)?, settings)
}

pub fn run_job(mut job: Job, settings: &Settings) -> Result<u8> {
    settings.admit(&[crate::base::config::Use::Publish])?;
    let (mut client, mut screen) = (super::login::client(settings)?, Screen::open(settings)?);
    // Several functions are told apart by all that they are given.
    let whole = Request {
        function: Vec::from_iter(job.calls.iter().map(|it| &*it.0)).join(","),
        arguments: job.calls.iter().flat_map(|it| it.1.clone()).collect(),
        jid: String::new(),
    };
    let cache_dir = if client.is_guest() {
        std::env::home_dir().unwrap_or_default().join(".cache")
    } else {
        settings.cache_dir().into()
    };
    let mut last_run = LastRun::new(&cache_dir, "minions", &whole);
    if settings.was_typed("retry_failed") {
        let Submitted { mut minions, missing, .. } = client.submit(job.clone(), Purpose::Preview)?;
        minions.extend(missing);
        screen::say(&last_run.narrow(&mut minions, |id| id, "")?);
        if minions.is_empty() {
            return Ok(0);
        }
        job = job.narrowed(&minions);
    }
    if settings.is_on("preview_target")? {
        let ids = client.submit(job, Purpose::Preview)?.minions;
        screen.show(|out, options| output::write_value(out, &ids.iter().collect(), options));
        return screen.close().map(|()| if ids.is_empty() { EXIT_NO_MATCH } else { 0 });
    }
    let (function, arguments) = if let [only] = &job.calls[..] { only.clone() } else { Default::default() };
    if function.is_empty() && settings.was_typed(super::evidence::FAIL_ON_DRIFT) {
        return Err(Error::usage("--fail-on-drift takes one function"));
    }
    let request = Request { jid: String::new(), function, arguments };
    screen.suit(&request.function, settings)?;
    input::refuse_attachments(&request)?;
    client.deadline = settings.seconds(DEADLINE)?.filter(|deadline| !deadline.is_zero());
    if let Some(printer) = stream::Printer::read(STREAM, &request.function, settings)? {
        job.options.insert(STREAMS.into(), true.into());
        client.on_output = Some(Arc::new(move |id, is_stderr, text| {
            printer.print(
                id,
                is_stderr,
                text.lines().flat_map(|line| line.split_terminator('\r').chain(line.is_empty().then_some(""))),
            );
        }));
    }
    let page = Page::open(settings, &request, &job.target.to_string(), false)?;
    process::end_on_signal(tally::say_that_it_goes_on)?;
    pending::tell(&job, settings);

    let start_tally = |ids: Vec<String>| Tally::start(screen, &request, ids, page, last_run, settings);

    if let Some(size) = settings.number("subset")? {
        if size == 0 {
            return Err(Error::usage("--subset needs at least 1").hint("leave it out to run on every minion"));
        }
        let (mut up, _) = client.roll_call(&job)?;
        if up.is_empty() {
            return no_match();
        }
        up.sort_by_cached_key(|_| getrandom::u64().unwrap_or_default());
        up.truncate(size);
        job = job.narrowed(&up);
    }
    let (status, reports_status) = match (batch_size(&client, &job, settings)?, settings.is_on("async")?) {
        (Some(_), true) => {
            return Err(Error::unsupported("--async cannot be used with batches").hint("this command paces them"));
        }
        (None, _) if settings.was_typed(MAX_FAILURES) => {
            return Err(Error::usage("--max-failures needs --batch-size").hint("without it, all minions start at once"));
        }
        (None, true) => return start(&client, job),
        (Some(size), false) => {
            let (up, down) = client.roll_call(&job)?;
            if up.is_empty() && down.is_empty() {
                return no_match();
            }
            let mut roll = Roll::begin(&mut job, &request, settings)?;
            let batches = Batches {
                size: size.of(up.len()),
                wait: settings.seconds("batch_wait")?.unwrap_or_default(),
                max_failures: match flags::read(settings, MAX_FAILURES, share)? {
                    _ if settings.is_on("failhard")? => Some(1),
                    most => most.map(|most| most.of(up.len())).or(roll.as_ref().map(|_| 1)),
                },
            };
            let mut tally = start_tally(up.iter().chain(down.iter().map(|it| &it.id)).cloned().collect())?;
            for mut silent in down {
                tally.say(&format!("Minion {} did not respond. No job will be sent.", silent.id));
                silent.error.iter_mut().for_each(|error| error.hint = Some("the job was not sent to it".into()));
                tally.add(silent);
            }
            let outcome = batches.run(&client, &job, up, &mut |progress| match progress {
                Progress::Starting(ids) => {
                    tally.say(&format!("\nExecuting run on {}\n", ids.iter().collect::<Value>()))
                }
                Progress::Started(submitted) => tally.announce(submitted),
                Progress::Finished(result) => match &mut roll {
                    Some(roll) => roll.hold(result).into_iter().for_each(|result| tally.add(result)),
                    None => tally.add(result),
                },
            });
            roll.into_iter().flat_map(|roll| roll.end(&client, batches.max_failures)).for_each(|it| tally.add(it));
            tally.finish().and_then(|status| outcome.map(|()| status))?
        }
        (None, false) => {
            let submitted = client.submit(job, Purpose::Follow)?;
            if submitted.jid.is_none() {
                return no_match();
            }
            let mut tally = start_tally([&submitted.minions[..], &submitted.missing].concat())?;
            tally.announce(&submitted);
            let mut following = Following::new(&client);
            let mut outcome = following.add(submitted);
            while outcome.is_ok() && !following.is_idle() {
                outcome =
                    following.receive(STOP_CHECK).into_iter().try_for_each(|it| it.map(|result| tally.add(result)));
            }
            // Only the syndics could tell.
            if outcome.is_ok() && tally.is_empty() {
                return nobody_returned("The syndics know of none either.");
            }
            if outcome.is_ok() {
                tally.expect_no_more();
            }
            tally.finish().and_then(|(status, own)| outcome.map(|()| (status.min(EXIT_ERROR), own)))?
        }
    };
    if status != 0 {
        screen::say("ERROR: Minions returned with non-zero exit code");
        return Ok(status);
    }
    Ok(reports_status)
}

/// Scripts look for these words.
pub fn no_match() -> Result<u8> {
    nobody_returned("No command was sent, no jid was assigned.")
}

fn nobody_returned(detail: &str) -> Result<u8> {
    screen::print(format!("No minions matched the target. {detail}\n").as_bytes())?;
    screen::say("ERROR: No return received");
    Ok(EXIT_NO_MATCH)
}

fn start(client: &Client, job: Job) -> Result<u8> {
    let submitted = client.submit(job, Purpose::Start)?;
    let Some(jid) = &submitted.jid else { return no_match() };
    screen::print(format!("Executed command with job ID: {jid}\n").as_bytes())?;
    submitted.missing.iter().for_each(|id| screen::say(&format!("error: no key is accepted for {id}")));
    Ok(if submitted.missing.is_empty() { 0 } else { EXIT_ERROR })
}

fn batch_size(client: &Client, job: &Job, settings: &Settings) -> Result<Option<Share>> {
    if let Some(size) = flags::read(settings, "batch", share)? {
        return Ok(Some(size));
    }
    let Some(limit) = settings.number::<usize>("batch_safe_limit")?.filter(|limit| *limit > 1) else { return Ok(None) };
    if client.submit(job.clone(), Purpose::Preview)?.minions.len() < limit {
        return Ok(None);
    }
    screen::say("The target reaches `batch_safe_limit`, so the job runs in batches.");
    Ok(Some(flags::read(settings, "batch_safe_size", share)?.unwrap_or(SAFE_BATCH)))
}
