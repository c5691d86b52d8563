//! One job on a roster, from the choice of hosts to the last line of the audit log.

use std::sync::Arc;

use super::fleet::{self, Progress};
use super::host_run::HostRun;
use super::job::{Job, Work};
use super::job_record::JobRecorder;
use super::last_run::LastRun;
use super::pace::Pace;
use super::plan::{Frontend, JobPlan};
use super::{Interrupt, policy};
use crate::base::config::Settings;
use crate::base::job::Request;
use crate::base::target::{Kind, Target};
use crate::base::{Error, Result};
use crate::master::audit::{self, Intent, Trail};
use crate::roster::{self, Host, Roster};

pub struct Run {
    pub plan: Arc<JobPlan>,
    pub hosts: Vec<HostRun>,
    /// The job, as logs and reports name it.
    pub request: Request,
    last_run: Option<LastRun>,
    keeps_records: bool,
}

impl Run {
    /// Contacts no host. Fails if an audit log cannot be opened, or if the settings forbid the job.
    pub fn prepare(
        job: Job,
        roster: &Roster,
        settings: &Settings,
        frontend: impl FnOnce(&Job) -> Result<Frontend>,
    ) -> Result<Self> {
        let target = Target::parse(&job.target, Kind::from_name(&job.target_type)?, &roster.target_options(settings)?)?;
        let (request, logs) = (job.describe(), audit::logs(settings)?);
        let trail = Trail::open(&logs)?;
        logs.iter().try_for_each(|log| policy::refuse_to_overwrite(log, settings))?;
        if audit::is_read_only(settings)?
            && let Err(refusal) = policy::admit_read_only(&job.work, &request, settings)
        {
            let intent = Intent { request: &request, target: &job.target, is_read_only: true };
            return trail.refuse(&intent, &refusal).and(Err(refusal));
        }
        let frontend = frontend(&job)?;
        let source = roster::source(settings)?;
        let last_run = frontend.keeps_records.then(|| LastRun::new(settings.cache_dir(), &source, &request));
        let plan = JobPlan::read(job, target, trail, roster, settings, frontend)?;
        Ok(Self {
            hosts: select(&plan, roster, settings)?,
            plan: plan.into(),
            request,
            keeps_records: last_run.is_some(),
            last_run,
        })
    }

    /// `--retry-failed`. Returns what to tell the user.
    pub fn keep_failed_hosts(&mut self) -> Result<String> {
        let last_run =
            self.last_run.as_mut().ok_or_else(|| Error::usage("--demo keeps no record for --retry-failed"))?;
        last_run.narrow(&mut self.hosts, |it| &it.host.id, self.plan.target.expression())
    }

    /// `--subset`. The hosts stay in the roster's order.
    pub fn keep_subset(&mut self, size: usize) -> Result<()> {
        if size == 0 || self.hosts.iter().any(|it| it.undecided) {
            return Err(Error::usage("--subset needs at least 1, and a target that no host must be asked about")
                .hint("target by id, or by the roster's own grains"));
        }
        let mut places: Vec<_> = self.hosts.drain(..).enumerate().collect();
        places.sort_by_cached_key(|_| getrandom::u64().unwrap_or_default());
        places.truncate(size);
        places.sort_by_key(|(place, _)| *place);
        self.hosts = places.into_iter().map(|(_, host)| host).collect();
        Ok(())
    }

    /// For a job that `--retry-failed` is not to repeat.
    pub(super) fn forget_last_run(&mut self) {
        self.last_run = None;
    }

    pub fn interrupt(&self) -> &Interrupt {
        &self.plan.interrupt
    }

    /// The last step before the hosts. Whatever it returns, [`Self::end`] must follow.
    pub fn begin(&mut self, settings: &Settings) -> Result<Option<JobRecorder>> {
        self.begin_unrecorded()?;
        JobRecorder::start(&self.plan.job, &mut self.hosts, self.keeps_records, settings)
    }

    /// The same for a job that a master keeps: only the audit log hears of it.
    pub(super) fn begin_unrecorded(&mut self) -> Result<()> {
        let (plan, is_read_only) = (&self.plan, self.plan.policy.read_only);
        if matches!(plan.job.work, Work::Raw { sudo: false, .. }) && self.hosts.iter().any(|it| it.host.sudo) {
            log::warn!("-r runs as the login user, whatever the roster's sudo says; add --sudo to go through sudo");
        }
        if is_read_only {
            policy::leave_out_scripts(self.hosts.iter_mut().map(|it| &mut it.host));
        }
        let ids = |undecided| self.hosts.iter().filter(|it| it.undecided == undecided).map(|it| &*it.host.id).collect();
        let intent = Intent { request: &self.request, target: &plan.job.target, is_read_only };
        plan.trail.begin(&intent, ids(false), ids(true))
    }

    pub async fn execute(&mut self, pace: Pace, mut recorder: Option<JobRecorder>, mut report: impl FnMut(Progress)) {
        let (plan, hosts) = (&self.plan, std::mem::take(&mut self.hosts));
        let mut last_run = self.last_run.take().filter(|_| !hosts.is_empty());
        last_run
            .iter_mut()
            .for_each(|last_run| last_run.begin(hosts.iter().map(|it| (it.host.id.clone(), it.undecided))));
        let note = |progress: Progress| {
            recorder.iter_mut().for_each(|recorder| recorder.note(&progress));
            if let Progress::Finished(result) = &progress {
                last_run.iter_mut().for_each(|last_run| last_run.note(result, plan.target.expression()));
                plan.trail.finished(result);
            }
            report(progress);
        };
        fleet::run(plan.clone(), hosts, pace, note).await;
        recorder.into_iter().for_each(JobRecorder::finish);
        last_run.into_iter().for_each(LastRun::record);
    }

    /// A run that the audit log lacks part of has not succeeded.
    pub fn end(self, exit_status: u8) -> Result<()> {
        self.plan.trail.end(exit_status)
    }
}

fn select(plan: &JobPlan, roster: &Roster, settings: &Settings) -> Result<Vec<HostRun>> {
    let selection = roster.select(&plan.target, settings)?;
    if settings.is_on("ssh_update_roster")? {
        let mut direct = selection.matched.iter().filter(|host| host.direct);
        direct.try_for_each(|host| add_to_roster(host.clone(), settings))?;
    }
    let decided = selection.matched.into_iter().map(|host| HostRun::new(host, false));
    let mut hosts: Vec<_> =
        decided.chain(selection.undecided.into_iter().map(|host| HostRun::new(host, true))).collect();
    if !settings.is_on("refresh_cache")? {
        hosts.retain(|it| !it.is_ruled_out(plan));
    }
    hosts.iter_mut().for_each(|it| policy::admit_host(&plan.job.work, &mut it.host));
    Ok(hosts)
}

fn add_to_roster(mut host: Host, settings: &Settings) -> Result<()> {
    // Whoever types a password at a prompt does not expect to find it in a file.
    if settings.is_on("ssh_askpass")? {
        host.login.password = None;
    }
    roster::update(settings, &host)
}
