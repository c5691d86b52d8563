//! `saltutil.*`: a minion's running jobs, and what it remembers between jobs.

use std::path::Path;

use crate::engine::{Cosmetic, Ctx, Entry, Function, Refresh, args};
use crate::host::jobs::JobRecord;
use crate::value::pattern::glob_matches;
use crate::value::{Map, Result, Value, map};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Running>(),
    Entry::of::<IsRunning>(),
    Entry::of::<FindJob>(),
    Entry::of::<SignalJob>(),
    Entry::of::<TermJob>(),
    Entry::of::<KillJob>(),
    Entry::of::<TermAllJobs>(),
    Entry::of::<KillAllJobs>(),
    Entry::of::<RefreshGrains>(),
    Entry::of::<RefreshPillar>(),
];

args! {
    /// List the minion's other running jobs.
    struct Running as "saltutil.running", Reads {}

    /// List the running jobs of a function.
    struct IsRunning as "saltutil.is_running", Reads {
        /// The function's name, which may have wildcards.
        fun: String,
    }

    /// Describe a running job; the answer is empty if it is not running.
    struct FindJob as "saltutil.find_job", Reads {
        /// The job's id.
        jid: String,
    }

    /// Send a signal to a job and to every process that it started.
    struct SignalJob as "saltutil.signal_job" {
        /// The job's id.
        jid: String,
        /// The signal's number.
        sig: i32,
    }

    /// Stop a job and every process that it started: TERM, then KILL after a second.
    struct TermJob as "saltutil.term_job" {
        /// The job's id.
        jid: String,
    }

    /// Kill a job and every process that it started.
    struct KillJob as "saltutil.kill_job" {
        /// The job's id.
        jid: String,
    }

    /// Stop every other running job, as `saltutil.term_job` does.
    struct TermAllJobs as "saltutil.term_all_jobs" {}

    /// Kill every other running job.
    struct KillAllJobs as "saltutil.kill_all_jobs" {}

    /// Gather again the grains that a minion matches targets against.
    struct RefreshGrains as "saltutil.refresh_grains", Reads {
        /// Also send them to the masters, and get the pillar that follows from them.
        refresh_pillar: bool = true,
        /// Make the masters compile the pillar even if they have it cached.
        clean_pillar_cache: bool = false,
    }

    /// Get again the pillar that a minion matches targets against, and wait for it.
    struct RefreshPillar as "saltutil.refresh_pillar", Reads {
        _wait: Cosmetic = false,
        _timeout: Cosmetic = 30,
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
    map! { "pid" => job.pid }.into_iter().chain(job.load).collect()
}

fn signal(cx: &Ctx, job: &JobRecord, number: i32) -> Result<String> {
    if job.pid == JobRecord::WAITING {
        if ![libc::SIGHUP, libc::SIGINT, libc::SIGKILL, libc::SIGTERM].contains(&number) {
            return Ok(format!("Job {} has not started, so it got no signal", job.jid));
        }
        cx.host()
            .cancel_job(Path::new(cx.opts.get("cachedir").and_then(Value::as_str).unwrap_or_default()), &job.jid)?;
        return Ok(format!("Job {} was waiting for its turn, and will not run", job.jid));
    }
    cx.host().signal_job(job.pid, number)?;
    Ok(format!("Signal {number} sent to job {} at pid {}", job.jid, job.pid))
}

fn signal_one(cx: &Ctx, jid: &str, number: i32) -> Result<String> {
    other_jobs(cx).find(|job| job.jid == jid).map_or(Ok(String::new()), |job| signal(cx, &job, number))
}

impl Function for Running {
    type Output = Vec<Map>;

    fn call(self, cx: &Ctx) -> Result<Vec<Map>> {
        Ok(other_jobs(cx).map(describe).collect())
    }
}

impl Function for IsRunning {
    type Output = Vec<Map>;

    fn call(self, cx: &Ctx) -> Result<Vec<Map>> {
        let is_wanted = |job: &JobRecord| {
            let functions = job.load.get("fun").map(|fun| fun.as_list().unwrap_or(std::slice::from_ref(fun)));
            functions.into_iter().flatten().filter_map(Value::as_str).any(|name| glob_matches(&self.fun, name))
        };
        Ok(other_jobs(cx).filter(is_wanted).map(describe).collect())
    }
}

impl Function for FindJob {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        Ok(other_jobs(cx).find(|job| job.jid == self.jid).map(describe).unwrap_or_default())
    }
}

impl Function for SignalJob {
    type Output = String;

    fn call(self, cx: &Ctx) -> Result<String> {
        signal_one(cx, &self.jid, self.sig)
    }
}

impl Function for TermJob {
    type Output = String;

    fn call(self, cx: &Ctx) -> Result<String> {
        signal_one(cx, &self.jid, libc::SIGTERM)
    }
}

impl Function for KillJob {
    type Output = String;

    fn call(self, cx: &Ctx) -> Result<String> {
        signal_one(cx, &self.jid, libc::SIGKILL)
    }
}

impl Function for TermAllJobs {
    type Output = Vec<String>;

    fn call(self, cx: &Ctx) -> Result<Vec<String>> {
        other_jobs(cx).map(|job| signal(cx, &job, libc::SIGTERM)).collect()
    }
}

impl Function for KillAllJobs {
    type Output = Vec<String>;

    fn call(self, cx: &Ctx) -> Result<Vec<String>> {
        other_jobs(cx).map(|job| signal(cx, &job, libc::SIGKILL)).collect()
    }
}

impl Function for RefreshGrains {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        let what = Refresh { grains: true, pillar: self.refresh_pillar, clean_cache: self.clean_pillar_cache };
        cx.upstream.refresh(what).map(|()| true)
    }
}

impl Function for RefreshPillar {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        // As in Salt, the pillar is compiled from fresh grains.
        cx.upstream.refresh(Refresh { grains: true, pillar: true, clean_cache: self.clean_cache }).map(|()| true)
    }
}
