//! The settings of a run, read once into what is the same for every host.

use std::sync::Arc;
use std::time::Duration;

use super::access::Sources;
use super::confirm::Confirm;
use super::job::{Job, Work};
use super::logins::Logins;
use super::mine::Mine;
use super::payloads::Payloads;
use super::peers::Peers;
use super::serve::Attachments;
use super::{Caching, GrainCache, Interrupt, Stream};
use crate::base::config::Settings;
use crate::base::target::Target;
use crate::base::{Error, Map, Result};
use crate::engine::extensions::{Index, Side};
use crate::engine::{Attachment, JobPolicy, Notes, registry};
use crate::host::DEFAULT_MAX_OUTPUT;
use crate::master::audit::{self, Trail};
use crate::roster::Roster;
use crate::ssh::Client;
use crate::ssh::keeper::Keeper;

pub const PERSIST_KEY: &str = "ssh_persist";
const GRAIN_CACHE_LIFETIME: Duration = Duration::from_secs(600);

/// What the command line supplies beside the settings.
pub struct Frontend {
    pub client: Arc<Client>,
    pub stream: Option<Stream>,
    /// A page or JUnit is asked for.
    pub counts_verdicts: bool,
    pub notes: Notes,
    pub attachments: Attachments,
    /// If not, nothing is kept on this machine: no job, no grains and no login.
    pub keeps_records: bool,
    /// Set if further jobs will follow.
    pub logins: Option<Arc<Logins>>,
    pub interrupt: Interrupt,
    pub confirm: Option<Confirm>,
}

impl Frontend {
    pub fn new(client: Arc<Client>) -> Self {
        let (stream, counts_verdicts, notes, attachments, keeps_records, logins, interrupt, confirm) =
            Default::default();
        Self { client, stream, counts_verdicts, notes, attachments, keeps_records, logins, interrupt, confirm }
    }
}

pub struct JobPlan {
    pub job: Job,
    pub target: Target,
    pub client: Arc<Client>,
    pub logins: Option<Arc<Logins>>,
    /// `None` if no kept connection is to be used.
    pub keeper: Option<Keeper>,
    pub stream: Option<Stream>,
    pub attachments: Attachments,
    pub sources: Arc<Sources>,
    /// The master's settings that hosts get.
    pub opts: Map,
    /// Each host's starts from this.
    pub policy: JobPolicy,
    /// Those of the tree that are for hosts.
    pub extensions: Index,
    pub mine: Mine,
    pub peers: Peers,
    pub grain_cache: GrainCache,
    pub payloads: Payloads,
    pub caching: Caching,
    /// `--wipe` was asked for, even if `caching` says otherwise.
    pub closes_kept: bool,
    pub max_output: u64,
    pub deadline: Option<Duration>,
    pub always_pre_flight: bool,
    pub deploy_key: bool,
    pub interrupt: Interrupt,
    pub confirm: Option<Confirm>,
    pub trail: Trail,
}

impl JobPlan {
    pub fn read(
        job: Job,
        target: Target,
        trail: Trail,
        roster: &Roster,
        settings: &Settings,
        frontend: Frontend,
    ) -> Result<Self> {
        let Frontend { client, stream, counts_verdicts, notes, attachments, keeps_records, logins, interrupt, confirm } =
            frontend;
        let has = |wanted| attachments.iter().any(|(attachment, _)| *attachment == wanted);
        let (sources, read_only) = (Sources::read(settings)?, audit::is_read_only(settings)?);
        let max_output = settings.size("ssh_max_output")?.unwrap_or(DEFAULT_MAX_OUTPUT);
        let lifetime = settings.seconds("ssh_grain_cache_time")?.unwrap_or(GRAIN_CACHE_LIFETIME);
        let deploy_key = settings.is_on("ssh_key_deploy")?;
        if deploy_key && read_only {
            log::warn!("read-only mode leaves out ssh_key_deploy");
        }
        let (opts, mut extensions) = (settings.for_hosts(), Index::default());
        if let Work::Function(request) = &job.work {
            extensions = sources.files.extensions(&registry::tree_needs(request, &opts));
            extensions.files.retain(|file| file.kind.side() != Side::Master && file.kind.admits(&file.path, &opts));
        }
        Ok(Self {
            keeper: if keeps_records { keeper(settings)? } else { None },
            policy: JobPolicy {
                read_only,
                refusals: settings.refusals().stopping(),
                max_output: Some(max_output),
                has_no_pillar: sources.pillar.is_empty(),
                marks_drift: counts_verdicts || trail.is_kept(),
                streams_output: stream.is_some(),
                notes,
                has_input: has(Attachment::Input),
                has_local_script: has(Attachment::Script),
                ..JobPolicy::default()
            },
            sources: sources.into(),
            opts,
            extensions,
            mine: Mine::new(roster.shared_hosts(), roster.target_options(settings)?),
            peers: Peers::new(roster.shared_hosts(), settings),
            grain_cache: GrainCache::new(settings.cache_dir(), if keeps_records { lifetime } else { Duration::ZERO }),
            payloads: Payloads::read(settings)?,
            caching: caching(&job.work, read_only, settings)?,
            closes_kept: settings.is_on("ssh_wipe")?
                || matches!(&job.work, Work::Bootstrap(it) if it.removes() && !it.test),
            deadline: settings.seconds("ssh_deadline")?.filter(|deadline| !deadline.is_zero()),
            always_pre_flight: settings.is_on("ssh_run_pre_flight")?,
            deploy_key: deploy_key && !read_only && !matches!(&job.work, Work::Bootstrap(it) if it.test),
            interrupt,
            confirm,
            logins,
            job,
            target,
            client,
            stream,
            attachments,
            max_output,
            trail,
        })
    }
}

/// A run that must change nothing neither makes nor removes a cached thin, and a removed minion leaves none.
fn caching(work: &Work, read_only: bool, settings: &Settings) -> Result<Caching> {
    let [private, wipe, replace] = ["rand_thin_dir", "ssh_wipe", "regen_thin"].map(|key| settings.is_on(key));
    let (is_test, removes) = if let Work::Bootstrap(it) = work { (it.test, it.removes()) } else { (false, false) };
    Ok(match (private? || read_only || is_test, wipe? || removes, replace?) {
        (true, ..) => Caching::Private,
        (_, true, _) => Caching::Wipe,
        (.., true) => Caching::Replace,
        _ => Caching::Keep,
    })
}

/// `None` if the run is to use no kept connection.
fn keeper(settings: &Settings) -> Result<Option<Keeper>> {
    let keep_for = settings.seconds(PERSIST_KEY)?;
    if keep_for.is_some_and(|time| time.is_zero()) {
        return Ok(None);
    }
    for (key, flag) in [("ssh_wipe", "--wipe"), ("rand_thin_dir", "--rand-thin-dir"), ("read_only", "--read-only")] {
        if settings.was_typed(PERSIST_KEY) && settings.is_on(key)? {
            let named = if settings.was_typed(key) { flag } else { key };
            return Err(Error::usage(format!("--persist leaves a thin running on each host, which {named} forbids"))
                .hint("choose one of them"));
        }
    }
    Ok(Some(Keeper::new(keep_for)))
}
