//! The hosts of a roster, as if they were minions.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::runtime::{Handle, Runtime};

use super::below::{Below, News, Reporter};
use crate::base::config::{Settings, Use};
use crate::base::job::HostResult;
use crate::base::secrets::MASKED_RETURN;
use crate::base::{Context, Map, Result, Value, map};
use crate::controller::{Frontend, Interrupt, RelayedJob};
use crate::pki::{KeyStore, State};
use crate::roster::Roster;
use crate::ssh::Client;
use crate::transport::publish;

/// The status of a host that was not reached, as in salt-ssh.
const UNREACHED: i32 = 255;

pub struct RosterHosts {
    settings: Settings,
    client: Arc<Client>,
    runtime: Handle,
    running: Jobs,
}

#[derive(Clone, Default)]
struct Jobs(Arc<Mutex<HashMap<String, Running>>>);

struct Running {
    function: Option<Value>,
    waiting: BTreeSet<String>,
    interrupt: Interrupt,
}

impl Jobs {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Running>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns those of `ids` that have no result.
    fn end(&self, jid: &str, mut ids: Vec<String>) -> Vec<String> {
        let mut all = self.lock();
        ids.retain(|id| all.get_mut(jid).is_some_and(|running| running.waiting.remove(id)));
        all.retain(|_, running| !running.waiting.is_empty());
        ids
    }
}

impl RosterHosts {
    pub fn start(settings: &Settings, client: Client) -> Result<Self> {
        settings.admit(&[Use::Ssh])?;
        Roster::load(settings)?;
        // It lasts as long as the process, and cannot be dropped inside another runtime.
        let runtime = Box::leak(Box::new(Runtime::new().context(|| "cannot start threads")?)).handle().clone();
        Ok(Self { settings: settings.clone(), client: client.into(), runtime, running: Jobs::default() })
    }

    /// For the functions by which a master watches and stops a job. Only the syndic knows of it, so no host is asked.
    fn answer_about_job(&self, job: &Map, ids: &[String]) -> Option<Vec<(Value, i32)>> {
        let [request] = &publish::requests("", job).ok()?[..] else { return None };
        let (jid, all) = (request.arguments.first()?.value.to_string(), self.running.lock());
        let running = all.get(&jid);
        let answer = |value: Value, status| {
            let of = |id| {
                if running.is_some_and(|it| it.waiting.contains(id)) {
                    (value.clone(), status)
                } else {
                    (Map::new().into(), 0)
                }
            };
            Some(ids.iter().map(of).collect())
        };
        match (&*request.function, running) {
            ("saltutil.find_job", _) => {
                answer(map! { "jid" => &jid, "fun" => running.and_then(|it| it.function.clone()) }.into(), 0)
            }
            ("saltutil.term_job" | "saltutil.kill_job", Some(running)) => {
                if running.waiting.iter().any(|id| !ids.contains(id)) {
                    return answer(
                        format!("Over SSH, job {jid} can be stopped only on all of its hosts at once").into(),
                        1,
                    );
                }
                running.interrupt.raise();
                answer(format!("Job {jid} is being stopped").into(), 0)
            }
            _ => None,
        }
    }
}

impl Below for RosterHosts {
    /// Those with a key on this machine have been made minions.
    fn hosts(&self) -> Result<Vec<String>> {
        let keys = KeyStore::open(self.settings.pki_dir());
        let roster = Roster::load(&self.settings)?;
        Ok(roster.hosts().iter().map(|host| host.id.clone()).filter(|id| !keys.has(State::Accepted, id)).collect())
    }

    fn publish(&self, jid: &str, load: &Map, allowed: HashSet<String>, reporter: &Reporter) -> Result<()> {
        let _inside = self.runtime.enter();
        // An earlier batch may still run under this jid.
        let interrupt = self.running.lock().get(jid).map(|running| running.interrupt.clone()).unwrap_or_default();
        let frontend = Frontend { interrupt: interrupt.clone(), ..Frontend::new(self.client.clone()) };
        let roster = Roster::load(&self.settings)?.only(&allowed);
        let job = RelayedJob::prepare((jid, load), &roster, self.settings.clone(), frontend)?;
        let (ids, reporter) = (job.hosts(), reporter.clone());
        let tell = move |news| drop(reporter.blocking_send(news));
        tell(News::reached(jid, ids.clone(), true));
        if let Some(answers) = self.answer_about_job(load, &ids) {
            ids.iter()
                .zip(answers)
                .for_each(|(id, (value, status))| tell(News::returned((jid, load), id, value, status)));
            return Ok(());
        }
        let running = Running { function: load.get("fun").cloned(), waiting: BTreeSet::new(), interrupt };
        self.running.lock().entry(jid.into()).or_insert(running).waiting.extend(ids.clone());
        let (jid, load, runtime, all) = (jid.to_owned(), load.clone(), self.runtime.clone(), self.running.clone());
        let work = move || {
            let outcome = job.execute(&runtime, |result| {
                let id = result.id.clone();
                tokio::task::block_in_place(|| tell(returned((&jid, &load), result)));
                all.lock().get_mut(&jid).map(|running| running.waiting.remove(&id));
            });
            let left = all.end(&jid, ids);
            match outcome {
                Ok(()) if left.is_empty() => {}
                Ok(()) => tell(News::unmatched(&jid, left)),
                Err(error) => {
                    log::error!("Job {jid}: {error}");
                    left.iter()
                        .for_each(|id| tell(News::returned((&jid, &load), id, format!("ERROR: {error}").into(), 1)));
                }
            }
        };
        std::thread::Builder::new().spawn(work).map(drop).context(|| "cannot start a thread")
    }

    fn stores_returns(&self) -> bool {
        false
    }

    fn stored(&self, _: &str, _: &HashSet<String>, _: &mut dyn FnMut(String, Map) -> bool) -> Result<()> {
        Ok(())
    }
}

fn returned(job: (&str, &Map), HostResult { id, value, retcode, error, masked, .. }: HostResult) -> News {
    let status = retcode.map_or(UNREACHED, |status| if status == 0 { error.is_some().into() } else { status });
    let value = error.filter(|_| retcode.is_none()).map_or(value, |error| error.to_string().into());
    News::returned(job, &id, value, status).with(MASKED_RETURN, masked)
}
