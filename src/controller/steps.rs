//! Runs an orchestration's steps, and reactions, on the roster's hosts. All of them share one login for each host.

use std::sync::{Arc, OnceLock};

use tokio::runtime::Handle;

use super::fleet::Progress;
use super::job::{Job, Work};
use super::logins::Logins;
use super::pace::Pace;
use super::plan::Frontend;
use super::{Interrupt, Run, exit_status, policy};
use crate::base::config::{Settings, Use};
use crate::base::job::{self, HostResult, Request};
use crate::base::{Error, ErrorKind, Result, Value};
use crate::engine::orchestrator::{Step, StepResults};
use crate::master::fleet::Fleet;
use crate::master::following::without_return;
use crate::roster::Roster;
use crate::ssh::Client;

pub struct RosterHosts {
    settings: Arc<Settings>,
    runtime: Handle,
    make_client: fn(&Settings) -> Result<Client>,
    /// These two are made at the first step, since an orchestration of minions needs neither.
    client: OnceLock<Result<Arc<Client>>>,
    roster: OnceLock<Result<Roster>>,
    logins: Arc<Logins>,
    pub interrupt: Interrupt,
}

impl RosterHosts {
    pub fn new(settings: Arc<Settings>, runtime: Handle, make_client: fn(&Settings) -> Result<Client>) -> Self {
        let (client, roster, logins, interrupt) = Default::default();
        Self { settings, runtime, make_client, client, roster, logins, interrupt }
    }

    pub fn close(&self) {
        self.runtime.block_on(self.logins.close());
    }

    fn prepare(&self, step: &Step) -> Result<Run> {
        if let Some(key) = step.options.keys().find(|key| key.as_str() != Some("metadata")) {
            return Err(Error::unsupported(format!("'{key}' is not supported over SSH")));
        }
        // As a minion reads them: `name=value` among the positional ones is a keyword.
        let load = crate::master::order::Job::of_step(step).to_load();
        let jid = job::new_jid();
        let request = crate::transport::publish::requests(&jid, &load)?.pop().unwrap_or(Request::own(&step.function));
        let work = Work::Function(request);
        policy::admit(&work, self.settings.refusals()).and(self.settings.admit(&[Use::Jobs]))?;
        let separator = if step.target_type == "compound" { " " } else { "," };
        let job = Job { jid, target: words(&step.target).join(separator), target_type: step.target_type.clone(), work };
        let frontend = |_: &Job| {
            let client = self.client.get_or_init(|| (self.make_client)(&self.settings).map(Arc::new)).clone()?;
            let (logins, interrupt) = (Some(self.logins.clone()), self.interrupt.clone());
            Ok(Frontend { keeps_records: true, logins, interrupt, ..Frontend::new(client) })
        };
        let Some(kind) = &step.roster else {
            let roster = self.roster.get_or_init(|| Roster::load(&self.settings)).as_ref().map_err(Error::clone)?;
            return Run::prepare(job, roster, &self.settings, frontend);
        };
        let mut settings = Settings::clone(&self.settings);
        settings.set("roster", kind);
        Run::prepare(job, &Roster::load(&settings)?, &settings, frontend)
    }

    /// Returns the job's id. `check` hears how many hosts there may be. Without `is_recorded`, no event reaches the bus.
    pub(super) fn follow(
        &self,
        step: &Step,
        is_recorded: bool,
        check: &dyn Fn(usize) -> Result<()>,
        report: &mut dyn FnMut(Progress),
    ) -> Result<String> {
        let _inside = self.runtime.enter();
        let mut run = self.prepare(step)?;
        // A name that the roster lacks is no host, though it resolves.
        run.hosts.retain(|it| !it.host.direct);
        check(run.hosts.len())?;
        run.forget_last_run();
        let batch = step.batch.map(|share| share.of(run.hosts.len()));
        let at_once =
            [self.settings.number("ssh_max_procs")?.filter(|_| is_recorded), batch].into_iter().flatten().min();
        let pace = Pace { at_once, max_failures: batch.and(step.stops_at_failure.then_some(1)), ..Pace::default() };
        let (jid, mut status) = (run.request.jid.clone(), 0);
        let outcome = run.begin(&self.settings).map(|recorder| {
            let note = |progress: Progress| {
                if let Progress::Finished(result) = &progress {
                    status = status.max(exit_status(result));
                }
                report(progress);
            };
            self.runtime.block_on(run.execute(pace, recorder.filter(|_| is_recorded), note));
        });
        run.end(if outcome.is_ok() { status } else { 1 }).and(outcome).map(|()| jid)
    }
}

pub(super) fn words(target: &Value) -> Vec<String> {
    target.as_list().unwrap_or(std::slice::from_ref(target)).iter().map(Value::to_string).collect()
}

/// A minion answers a function's error with its message.
pub(super) fn as_from_minion(mut result: HostResult) -> HostResult {
    if let Some(error) = result.error.as_ref().filter(|it| it.kind != ErrorKind::Failed && result.retcode.is_some()) {
        result.value = (&error.message).into();
    }
    result
}

impl Fleet for RosterHosts {
    fn run_on_all(&self, step: &Step) -> Result<StepResults> {
        let mut hosts = Vec::new();
        let jid = self.follow(step, true, &|_| Ok(()), &mut |progress| {
            if let Progress::Finished(result) = progress {
                hosts.push(as_from_minion(result));
            }
        })?;
        let listed = words(&step.target).join(",");
        for id in listed.split(',').map(str::trim).filter(|id| step.target_type == "list" && !id.is_empty()) {
            if !hosts.iter().any(|result| result.id == id) {
                let error = Error::new(ErrorKind::NoMatch, "the roster has no such host");
                hosts.push(without_return(id.into(), "The job was not sent.", error));
            }
        }
        Ok(StepResults { jid: Some(jid), hosts })
    }
}
