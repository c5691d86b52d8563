//! `saltutil.*`: a minion's running jobs, and what it remembers between jobs.

use std::path::Path;

use crate::base::pattern::glob_matches;
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Ignored, Refresh, functions};
use crate::host::jobs::JobRecord;

functions! {
    /// List the minion's other running jobs.
    struct Running as "saltutil.running", Reads => running {}

    /// List the running jobs of a function.
    struct IsRunning as "saltutil.is_running", Reads => is_running {
        /// The function's name, which may have wildcards.
        fun: String,
    }

    /// Describe a running job; the answer is empty if it is not running.
    struct FindJob as "saltutil.find_job", Reads => find_job {
        /// The job's id.
        jid: String,
    }

    /// Send a signal to a job and to every process that it started.
    struct SignalJob as "saltutil.signal_job" => signal_job {
        /// The job's id.
        jid: String,
        /// The signal's number.
        sig: i32,
    }

    /// Stop a job and every process that it started: TERM, then KILL after a second.
    struct TermJob as "saltutil.term_job" => term_job {
        /// The job's id.
        jid: String,
    }

    /// Kill a job and every process that it started.
    struct KillJob as "saltutil.kill_job" => kill_job {
        /// The job's id.
        jid: String,
    }

    /// Stop every other running job, as `saltutil.term_job` does.
    struct TermAllJobs as "saltutil.term_all_jobs" => term_all_jobs {}

    /// Kill every other running job.
    struct KillAllJobs as "saltutil.kill_all_jobs" => kill_all_jobs {}

    /// Gather again the grains that a minion matches targets against.
    struct RefreshGrains as "saltutil.refresh_grains", Reads => refresh_grains {
        /// Also send them to the masters, and get the pillar that follows from them.
        refresh_pillar: bool = true,
        /// Make the masters compile the pillar even if they have it cached.
        clean_pillar_cache: bool = false,
    }

    /// Get again the pillar that a minion matches targets against, and wait for it.
    struct RefreshPillar as "saltutil.refresh_pillar", Reads => refresh_pillar {
        _wait: Ignored = false,
        _timeout: Ignored = 30,
        /// Make the masters compile the pillar even if they have it cached.
        clean_cache: bool = true,
    }
}

/// Without a minion's `cachedir`, as over SSH, there are none.
fn other_jobs(cx: &Ctx) -> impl Iterator<Item = JobRecord> {
    let cache_dir = cx.opts.get("cachedir").and_then(Value::as_str).map(Path::new);
    let own = cx.host().own_pid().cast_signed();
    let jobs = cache_dir.map(|folder| cx.host().running_jobs(folder)).unwrap_or_default();
    jobs.into_iter().filter(move |job| job.pid != own)
}

fn describe(job: JobRecord) -> Map {
    // A job that the minion started itself has only a word for a jid in its load.
    map! { "pid" => job.pid }.into_iter().chain(job.load.with("jid", job.jid.into())).collect()
}

fn signal(cx: &Ctx, job: &JobRecord, number: i32) -> Result<String> {
    if job.is_waiting() {
        if ![libc::SIGHUP, libc::SIGINT, libc::SIGKILL, libc::SIGTERM].contains(&number) {
            return Ok(format!("Job {} has not started, so it got no signal", job.jid));
        }
        let cache_dir = cx.opts.get("cachedir").and_then(Value::as_str).unwrap_or_default();
        cx.host().withdraw_job(Path::new(cache_dir), &job.jid)?;
        return Ok(format!("Job {} was waiting for its turn, and will not run", job.jid));
    }
    cx.host().signal_job(job.pid, number)?;
    Ok(format!("Signal {number} sent to job {} at pid {}", job.jid, job.pid))
}

fn signal_one(cx: &Ctx, jid: &str, number: i32) -> Result<String> {
    other_jobs(cx).find(|job| job.jid == jid).map_or(Ok(String::new()), |job| signal(cx, &job, number))
}

fn running(_: Running, cx: &Ctx) -> Result<Vec<Map>> {
    Ok(other_jobs(cx).map(describe).collect())
}

fn is_running(args: IsRunning, cx: &Ctx) -> Result<Vec<Map>> {
    let is_wanted = |job: &JobRecord| {
        let functions = job.load.get("fun").map(|fun| fun.as_list().unwrap_or(std::slice::from_ref(fun)));
        functions.into_iter().flatten().filter_map(Value::as_str).any(|name| glob_matches(&args.fun, name))
    };
    Ok(other_jobs(cx).filter(is_wanted).map(describe).collect())
}

fn find_job(args: FindJob, cx: &Ctx) -> Result<Map> {
    Ok(other_jobs(cx).find(|job| job.jid == args.jid).map(describe).unwrap_or_default())
}

fn signal_job(args: SignalJob, cx: &Ctx) -> Result<String> {
    signal_one(cx, &args.jid, args.sig)
}

fn term_job(args: TermJob, cx: &Ctx) -> Result<String> {
    signal_one(cx, &args.jid, libc::SIGTERM)
}

fn kill_job(args: KillJob, cx: &Ctx) -> Result<String> {
    signal_one(cx, &args.jid, libc::SIGKILL)
}

fn term_all_jobs(_: TermAllJobs, cx: &Ctx) -> Result<Vec<String>> {
    other_jobs(cx).map(|job| signal(cx, &job, libc::SIGTERM)).collect()
}

fn kill_all_jobs(_: KillAllJobs, cx: &Ctx) -> Result<Vec<String>> {
    other_jobs(cx).map(|job| signal(cx, &job, libc::SIGKILL)).collect()
}

fn refresh_grains(args: RefreshGrains, cx: &Ctx) -> Result<bool> {
    let what = Refresh { grains: true, pillar: args.refresh_pillar, clean_cache: args.clean_pillar_cache };
    cx.upstream.refresh(what).map(|()| true)
}

fn refresh_pillar(args: RefreshPillar, cx: &Ctx) -> Result<bool> {
    // As in Salt, the pillar is compiled from fresh grains.
    cx.upstream.refresh(Refresh { grains: true, pillar: true, clean_cache: args.clean_cache }).map(|()| true)
}
