//! `read_only` and `audit_log`, for the jobs that minions get.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::lock;
use super::order::Order;
use crate::base::config::Settings;
use crate::base::job::{Argument, HostResult, Request};
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::engine::{Effect, runtime};
use crate::master::audit::{self, Intent, Purpose, Trail};
use crate::transport::publish::{READ_ONLY, READ_ONLY_EXECUTOR, UNDO_EXECUTOR, status_of};

/// Each holds its logs open. Past this, the oldest job is ended without the returns that it lacks.
const MOST_OPEN_JOBS: usize = 128;
/// Of the functions that only read, these do so on any minion: they render nothing, and call nothing that a job names.
const HARMLESS_ANYWHERE: &str = "config. disk. grains. group. network. pillar. ps. service. status. sys. user. \
    saltutil.find_job saltutil.is_running saltutil.running test.arg test.echo test.false test.ping test.true test.version";

pub struct Safeguards {
    is_read_only: bool,
    logs: Vec<PathBuf>,
    /// More minions than were expected may return, so a job is not over with the last of those.
    has_syndics: bool,
    /// The batches of one of Salt's commands share a jid.
    open_jobs: Mutex<Vec<OpenJob>>,
}

struct OpenJob {
    jid: String,
    trail: Trail,
    started: Instant,
    waiting: BTreeSet<String>,
    returned: BTreeSet<String>,
    has_failure: bool,
}

/// A job as its caller gave it.
pub struct Submission<'a> {
    pub who: Map,
    pub calls: &'a [Request],
    pub target: String,
    pub is_read_only: bool,
}

pub fn logs(settings: &Settings) -> Result<Vec<PathBuf>> {
    Ok(audit::logs(settings)?.into_iter().map(|log| std::path::absolute(&log).unwrap_or(log)).collect())
}

impl Safeguards {
    pub fn read(settings: &Settings) -> Result<Self> {
        let logs = logs(settings)?;
        Trail::open(&logs)?;
        let has_syndics = settings.is_on("order_masters")?;
        Ok(Self { is_read_only: audit::is_read_only(settings)?, logs, has_syndics, open_jobs: Mutex::default() })
    }

    /// Whether the order's job is read-only. Fails if the order names a log that would lack the job.
    pub fn grant(&self, order: &Order) -> Result<bool> {
        if let Some(log) = order.audit_logs.iter().find(|log| !self.logs.contains(&log.into())) {
            return Err(Error::config(format!("the running master does not write the audit log {log}"))
                .hint("give `audit_log` its whole path in the master's configuration, and restart the master"));
        }
        Ok(self.is_read_only || order.read_only)
    }

    /// Records a job that is not published, and returns why.
    pub fn refuse(&self, submission: &Submission, why: Error) -> Error {
        let logged = self.trail(submission).and_then(|trail| submission.as_intent("", |it| trail.refuse(it, &why)));
        logged.unwrap_or_else(|error| log::error!("A refused job is not in the audit log: {error}"));
        why
    }

    /// The job must not be published after an error.
    pub fn begin(&self, submission: &Submission, jid: &str, minions: &[String]) -> Result<()> {
        if self.logs.is_empty() {
            return Ok(());
        }
        let trail = self.trail(submission)?;
        submission.as_intent(jid, |it| trail.begin(it, minions.iter().map(String::as_str).collect(), Vec::new()))?;
        let mut open_jobs = lock(&self.open_jobs);
        open_jobs.push(OpenJob {
            jid: jid.into(),
            trail,
            started: Instant::now(),
            waiting: minions.iter().cloned().collect(),
            returned: BTreeSet::new(),
            has_failure: false,
        });
        let oldest = (open_jobs.len() > MOST_OPEN_JOBS).then(|| open_jobs.remove(0));
        drop(open_jobs);
        oldest.into_iter().for_each(OpenJob::end);
        Ok(())
    }

    /// `result` has the fields `return` and `retcode`.
    pub fn note_return(&self, jid: &str, id: &str, address: Option<String>, result: &Value) {
        let mut open_jobs = lock(&self.open_jobs);
        let batches = open_jobs.iter_mut().filter(|job| job.jid == jid);
        let Some(job) = batches.max_by_key(|job| job.waiting.contains(id)) else { return };
        let retcode = status_of(result);
        let error = (retcode != 0).then(|| Error::new(ErrorKind::Failed, ""));
        let value = result.get("return").cloned().unwrap_or_default();
        job.trail.note(id, Purpose::Job, map! { "address" => address });
        let seconds = job.started.elapsed().as_secs_f64();
        job.trail.finished(&HostResult { id: id.into(), value, retcode: Some(retcode), error, seconds, masked: None });
        job.has_failure |= retcode != 0;
        job.waiting.remove(id);
        job.returned.insert(id.into());
        if job.waiting.is_empty() && !self.has_syndics {
            drop(open_jobs);
            self.end_those(|job| job.jid == jid && job.waiting.is_empty());
        }
    }

    /// A syndic has said whom it has passed the job on to, and whom not.
    pub fn expect(&self, jid: &str, ids: &[String], withdrawn: &[String]) {
        let mut open_jobs = lock(&self.open_jobs);
        let is_new = |id: &&String| {
            !open_jobs.iter().any(|job| job.jid == jid && (job.returned.contains(*id) || job.waiting.contains(*id)))
        };
        let new: Vec<_> = ids.iter().filter(is_new).cloned().collect();
        if let Some(job) = open_jobs.iter_mut().rfind(|job| job.jid == jid) {
            job.waiting.extend(new);
            withdrawn.iter().for_each(|id| drop(job.waiting.take(id)));
        }
    }

    /// No more returns are expected.
    pub fn end(&self, jid: &str) {
        self.end_those(|job| job.jid == jid);
    }

    /// Ends the jobs that lack no return, and to which no syndic has added in its time.
    pub fn end_answered(&self, syndic_wait: Duration) {
        self.end_those(|job| job.waiting.is_empty() && job.started.elapsed() > syndic_wait);
    }

    pub fn end_all(&self) {
        self.end_those(|_| true);
    }

    fn end_those(&self, is_over: impl Fn(&OpenJob) -> bool) {
        let over: Vec<_> = lock(&self.open_jobs).extract_if(.., |job| is_over(job)).collect();
        over.into_iter().for_each(OpenJob::end);
    }

    fn trail(&self, submission: &Submission) -> Result<Trail> {
        Ok(Trail::open(&self.logs)?.on_behalf_of(submission.who.clone()))
    }
}

impl OpenJob {
    fn end(self) {
        self.waiting.iter().for_each(|id| self.trail.left(id, Purpose::Job, "no_return", Map::new));
        let status = u8::from(self.has_failure || !self.waiting.is_empty());
        self.trail.end(status).unwrap_or_else(|error| log::error!("{error}"));
    }
}

impl Submission<'_> {
    fn as_intent(&self, jid: &str, write: impl FnOnce(&Intent) -> Result<()>) -> Result<()> {
        let function = self.calls.iter().map(|call| &*call.function).collect::<Vec<_>>().join(",");
        let shown = |call: &Request| {
            let mut arguments = audit::secrets::hide(call);
            // The others hold whole files.
            arguments.retain(|it| !call.function.starts_with("cp.recv") || it.name.as_deref() == Some("dest"));
            arguments
        };
        let as_word = |it: Argument| it.name.map_or(it.value.clone(), |name| map! { name => it.value }.into());
        let arguments = match self.calls {
            [only] => shown(only),
            several => {
                let list = |call: &Request| shown(call).into_iter().map(as_word).collect::<Value>();
                several.iter().map(|call| Argument::named(&call.function, list(call))).collect()
            }
        };
        let request = Request { jid: jid.into(), function, arguments };
        write(&Intent { request: &request, target: &self.target, is_read_only: self.is_read_only })
    }
}

/// Keeps a run that asks for a journal or a plan from minions that would make it without.
pub fn require_undo(job: &mut Map, calls: &[Request]) {
    let asks = |given: &Argument| {
        matches!(given.name.as_deref(), Some("undoable" | "undo_on_failure" | "confirm" | "plan"))
            && given.value.is_truthy()
    };
    if calls.iter().any(|call| call.function.starts_with("state.") && call.arguments.iter().any(asks)) {
        let given = job.get("module_executors").and_then(Value::as_list).unwrap_or_default().iter();
        let all =
            given.filter(|name| name.as_str() != Some(UNDO_EXECUTOR)).cloned().chain([UNDO_EXECUTOR.into()]).collect();
        job.insert("module_executors".into(), all);
    }
}

/// Makes `job` one that changes nothing, or fails.
pub fn restrict(job: &mut Map, calls: &[Request], has_syndics: bool) -> Result<()> {
    for Request { function, arguments, .. } in calls {
        let tests = || arguments.iter().filter(|given| given.name.as_deref() == Some("test"));
        match runtime::signature(function).map(|signature| signature.effect) {
            Ok(Effect::Reads) => {}
            Ok(Effect::RunsStates) if tests().any(|given| given.value == Value::Bool(true)) => {}
            Ok(Effect::RunsStates) => {
                return Err(Error::withheld(&format!("{function} without test=True")).hint("add test=True"));
            }
            _ => {
                return Err(Error::withheld(function)
                    .hint("it is not declared to change nothing; docs/functions.md marks those that are"));
            }
        }
    }
    if let Some(field) = ["ret", "module_executors"].iter().find(|key| job.get(**key).is_some_and(Value::is_truthy)) {
        return Err(Error::withheld(&format!("a job with `{field}`")));
    }
    let is_harmless = |call: &Request| {
        let covers = |name: &str| call.function == name || (name.ends_with('.') && call.function.starts_with(name));
        HARMLESS_ANYWHERE.split_whitespace().any(covers)
    };
    job.insert(READ_ONLY.into(), true.into());
    // A salt-minion would run a template's commands. It has no such executor, so it fails the job instead.
    if let Some(call) = calls.iter().find(|call| !is_harmless(call)) {
        if has_syndics {
            return Err(Error::withheld(&format!("{} through syndics", call.function))
                .hint("Salt's would drop the restriction"));
        }
        job.insert("module_executors".into(), vec![READ_ONLY_EXECUTOR].into());
    }
    Ok(())
}
