//! Tells the bus of a runner's start and end, and keeps an orchestration in the job cache.

use super::Run;
use crate::base::job::{Request, arguments};
use crate::base::secrets::{MASK, Secrets};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::orchestrator::{Family, MasterCall};
use crate::host::Observer;
use crate::host::jobs::{self, JobRecord, Running};
use crate::master::audit::secrets;
use crate::master::bus::Event;
use crate::master::bus::sockets::EventSender;
use crate::master::jobcache::{JobCache, Origin};
use crate::pki::{self, MasterKeys, Owner};

pub struct Record {
    tag: String,
    facts: Map,
    events: EventSender,
    /// With the master's id.
    cache: Option<(JobCache, String)>,
    has_private_answer: bool,
    /// For `jobs.master`.
    running: Option<Running>,
}

/// The work does not hang on its record.
fn complain(error: Error) {
    log::warn!("This run is not kept in the job cache: {error}");
}

fn note_running(facts: &Map, run: &Run) -> Result<Running> {
    let cache_dir = run.settings.cache_dir();
    pki::make_folder(&jobs::folder(cache_dir), 0o700, Owner::OfFolder)?;
    Observer.abandoned_jobs(cache_dir).iter().for_each(|job| JobRecord::remove(cache_dir, &job.jid));
    let pid = std::process::id().cast_signed();
    JobRecord { jid: run.jid.clone(), pid, master: String::new(), load: facts.clone() }.register(cache_dir)
}

impl Record {
    pub fn begin(call: &MasterCall, is_kept: bool, run: &Run) -> Result<Self> {
        let request = Request { arguments: call.arguments.clone(), ..Request::own(&call.function) };
        let mut hidden = secrets::hide(&request);
        // Only that function's own record knows which of these are secret.
        let first_own = if call.function == "salt.cmd" { 1 } else { 2 };
        for (at, argument) in hidden.iter_mut().enumerate().filter(|_| call.passes_function_on()) {
            if argument.name.as_deref().map_or(at >= first_own, |name| !["tgt", "tgt_type", "fun"].contains(&name)) {
                argument.value = MASK.into();
            }
        }
        let (function, given) = (format!("{}.{}", call.family.name(), call.function), arguments::to_list(&hidden));
        let facts = map! { "fun" => &function, "jid" => &run.jid, "user" => &run.user, "fun_args" => given.clone() };
        let running = is_kept.then(|| note_running(&facts, run)).and_then(|noted| noted.map_err(complain).ok());
        let keep = || {
            let (cache, id) = (JobCache::open(&run.settings)?, MasterKeys::id_of(&run.settings)?);
            let job =
                map! { "fun" => &function, "arg" => given, "tgt" => &id, "tgt_type" => "list", "user" => &run.user };
            cache.add_job(&run.jid, Origin::Ssh, job.with("minions", vec![&id].into())).map(|_| (cache, id))
        };
        let mut record = Self {
            tag: format!("salt/{}/{}", if call.family == Family::Runner { "run" } else { "wheel" }, run.jid),
            facts: run.marked(facts),
            running,
            events: EventSender::connect(&run.settings.socket_dir()?),
            cache: is_kept.then(keep).and_then(|kept| kept.map_err(complain).ok()),
            has_private_answer: call.asks_for_secrets() || call.function.starts_with("key.gen"),
        };
        record.events.fire(&Event::new(format!("{}/new", record.tag), record.facts.clone()));
        Ok(record)
    }

    pub fn end(mut self, answer: &Result<Value>, run: &Run) {
        let mut value = match answer {
            Ok(_) if self.has_private_answer => MASK.into(),
            answer => answer.clone().unwrap_or_else(|error| error.to_string().into()),
        };
        // Such as the private key that a step has made.
        let secrets = Secrets::default();
        secrets.add_argument("", &value);
        secrets.masker().value(&mut value);
        let is_success = answer.is_ok() && !run.has_failed;
        let result = map! { "return" => value, "success" => is_success, "retcode" => i32::from(!is_success) };
        if let Some((cache, id)) = &self.cache {
            cache.add_return(&run.jid, id, &result.clone().into()).map(drop).unwrap_or_else(complain);
        }
        if self.running.is_some() {
            JobRecord::remove(run.settings.cache_dir(), &run.jid);
        }
        self.facts.extend(result);
        self.events.fire(&Event::new(format!("{}/ret", self.tag), self.facts));
    }
}
