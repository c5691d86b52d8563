//! Runs a job that a master has published on the roster's hosts.

use tokio::runtime::Handle;

use super::fleet::Progress;
use super::job::{Job, Work};
use super::pace::Pace;
use super::plan::Frontend;
use super::steps::{as_from_minion, words};
use super::{Run, exit_status, policy};
use crate::base::config::{Settings, Use};
use crate::base::job::HostResult;
use crate::base::{Error, Map, Result, Value};
use crate::engine::Notes;
use crate::roster::Roster;
use crate::transport::publish;

pub struct RelayedJob {
    run: Run,
    at_once: Option<usize>,
    /// What each host answers, if the job asks for what SSH cannot do.
    refusal: Option<Error>,
}

impl RelayedJob {
    /// `load` has Salt's fields. No host is contacted yet.
    pub fn prepare(
        (jid, load): (&str, &Map),
        roster: &Roster,
        mut settings: Settings,
        frontend: Frontend,
    ) -> Result<Self> {
        let text = |key| load.get(key).and_then(Value::as_str);
        text("delimiter").into_iter().for_each(|delimiter| settings.set("delimiter", delimiter));
        let is_read_only = load.contains_key(publish::READ_ONLY);
        if is_read_only {
            settings.set("read_only", "true");
        }
        let request = publish::requests(jid, load)?.pop().ok_or_else(|| Error::usage("the job names no function"))?;
        let work = Work::Function(request);
        let has = |key: &str| load.get(key).is_some_and(Value::is_truthy);
        let is_only_for_undo = load.get("module_executors") == Some(&vec![publish::UNDO_EXECUTOR].into());
        let lacking = match () {
            () if text("fun").is_none() => Some("a job of several functions"),
            () if has("ret") => Some("a returner"),
            () if has("module_executors") && !is_read_only && !is_only_for_undo => Some("an executor"),
            // The upper master's rules for the user, which name minions that only a master can know.
            () if has("auth_list") => Some("a job of a user of salt-master's `publisher_acl` or `external_auth`"),
            () => None,
        };
        let refusal = lacking.map(|what| Error::unsupported(format!("{what} is not supported over SSH")));
        let refusal = refusal.or(policy::admit(&work, settings.refusals()).and(settings.admit(&[Use::Jobs])).err());
        let target_type = text("tgt_type").unwrap_or("glob");
        let target =
            words(load.get("tgt").unwrap_or(&Value::Null)).join(if target_type == "compound" { " " } else { "," });
        let job = Job { jid: jid.into(), target, target_type: target_type.into(), work };
        let (counts_verdicts, notes) = (has(publish::MARKS_DRIFT), Notes::named(text(publish::NOTES)));
        let frontend = Frontend { keeps_records: true, counts_verdicts, notes, ..frontend };
        let mut run = Run::prepare(job, roster, &settings, |_| Ok(frontend))?;
        run.forget_last_run();
        Ok(Self { run, at_once: settings.number("ssh_max_procs")?, refusal })
    }

    /// Some may turn out not to match once they are asked for their grains.
    pub fn hosts(&self) -> Vec<String> {
        self.run.hosts.iter().map(|it| it.host.id.clone()).collect()
    }

    /// After an error, the hosts without a result have not been contacted.
    pub fn execute(self, runtime: &Handle, mut report: impl FnMut(HostResult)) -> Result<()> {
        let (Self { mut run, at_once, refusal }, mut status) = (self, 0);
        refusal.map_or(Ok(()), Err)?;
        let outcome = run.begin_unrecorded().map(|()| {
            runtime.block_on(run.execute(Pace { at_once, ..Pace::default() }, None, |progress| {
                if let Progress::Finished(result) = progress {
                    status = status.max(exit_status(&result));
                    report(as_from_minion(result));
                }
            }));
        });
        run.end(if outcome.is_ok() { status } else { 1 }).and(outcome)
    }
}
