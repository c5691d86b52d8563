//! `at.*`

use super::system::{self, Filter, Job, jobs};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Rest, functions};

functions! {
    /// Queue a command.
    struct At as "at.at" => at {
        /// When, such as `now + 1 hour`.
        timespec: String,
        /// The command's words.
        command: Rest<String>,
        /// A tag to find it by.
        tag: Option<String> = None,
        /// Who runs it.
        runas: Option<String> = None,
    }

    /// Describe the queued jobs.
    struct Queue as "at.atq", Reads => queue {
        /// Only those with this tag or number.
        tag: Option<String> = None,
    }

    /// Describe some of them.
    struct JobCheck as "at.jobcheck", Reads => job_check { filter: Filter }

    /// Return a job's script.
    struct Script as "at.atc", Reads => script {
        /// Its number.
        jobid: u32,
    }

    /// Remove jobs.
    struct Remove as "at.atrm" => remove {
        /// Their numbers, or `all` and perhaps a tag.
        jobs: Rest<String>,
    }
}

fn listed<'j>(jobs: impl IntoIterator<Item = &'j Job>) -> Map {
    map! { "jobs" => jobs.into_iter().map(Job::describe).collect::<Value>() }
}

fn at(args: At, cx: &Ctx) -> Result<Map> {
    Ok(listed(&system::add(
        cx.host(),
        &args.timespec,
        &args.command.0.join(" "),
        args.tag.as_deref(),
        args.runas.as_deref(),
    )?))
}

fn queue(args: Queue, _: &Ctx) -> Result<Map> {
    Ok(listed(
        jobs()?.iter().filter(|job| args.tag.as_ref().is_none_or(|it| *it == job.tag || *it == job.number.to_string())),
    ))
}

fn job_check(args: JobCheck, _: &Ctx) -> Result<Map> {
    Ok(listed(jobs()?.iter().filter(|job| args.filter.admits(job))))
}

fn script(args: Script, _: &Ctx) -> Result<String> {
    Ok(system::script(args.jobid)?.trim_end().into())
}

fn remove(Remove { jobs: Rest(words) }: Remove, cx: &Ctx) -> Result<Map> {
    let (mut doomed, is_all) = (jobs()?, words.first().is_some_and(|word| word == "all"));
    let tag = words.get(1).filter(|_| is_all);
    doomed.retain(
        |job| if is_all { tag.is_none_or(|tag| *tag == job.tag) } else { words.contains(&job.number.to_string()) },
    );
    Ok(map! { "jobs" => map! { "removed" => system::remove(cx.host(), &doomed)?, "tag" => tag } })
}
