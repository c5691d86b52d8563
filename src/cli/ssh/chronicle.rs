//! Puts a run over SSH into the job cache and on the event bus, as a master does with its own jobs.

use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;

use crate::audit::secrets;
use crate::bus::sockets::Firer;
use crate::bus::{self, Event};
use crate::config::Settings;
use crate::controller::{HostEvent, Progress, Visit, Work};
use crate::engine::PROGRESS;
use crate::host::Observer;
use crate::job::HostResult;
use crate::jobcache::{JobCache, Origin};
use crate::value::{Context, Error, Map, Result, Value, map, msgpack};

/// A larger result is printed, but neither kept nor fired.
const MAX_RESULT_BYTES: u64 = 16 << 20;
const ENTRIES_WAITING: usize = 64;

enum Entry {
    Event(Event),
    Return(String, Map),
}

/// Writes on a thread of its own. Its faults are warnings: the hosts' work does not hang on them.
pub struct Chronicle {
    entries: SyncSender<Entry>,
    writer: JoinHandle<()>,
    is_heard: bool,
}

impl Chronicle {
    /// `None` for a command that is no job, and if nothing would keep or hear it.
    pub fn start(
        jid: &str,
        work: &Work,
        target: (&str, &str),
        visits: &mut [Visit],
        may_keep: bool,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        let (function, arguments) = match work {
            Work::Function(request) => {
                let (positional, named): (Vec<_>, Vec<_>) =
                    secrets::hide(request).into_iter().partition(|given| given.name.is_none());
                let named: Map = named.into_iter().map(|given| (given.name.into(), given.value)).collect();
                let named = (!named.is_empty()).then(|| crate::cli::exec::job::keywords(named));
                (request.function.as_str(), positional.into_iter().map(|given| given.value).chain(named).collect())
            }
            Work::Raw { command, .. } => ("ssh._raw", Value::from(vec![secrets::hide_in_text(command)])),
            Work::Errand(_) => return Ok(None),
        };
        let firer = Firer::connect(&settings.socket_dir()?);
        let (is_heard, is_kept) = (firer.is_heard(), may_keep && JobCache::is_enabled(settings)?);
        if visits.is_empty() || !(is_heard || is_kept) {
            return Ok(None);
        }
        if is_heard && settings.flag("state_events")?.is_none() {
            for visit in visits.iter_mut() {
                visit.host.minion_opts.entry("state_events".into()).or_insert(true.into());
            }
        }
        let ids = visits.iter().filter(|visit| !visit.undecided).map(|visit| &visit.host.id);
        let job = map! {
            "fun" => function, "arg" => arguments, "tgt" => target.0, "tgt_type" => target.1,
            "minions" => ids.collect::<Value>(), "missing" => Value::List(Vec::new()),
        };
        let (entries, waiting) = mpsc::sync_channel(ENTRIES_WAITING);
        let (jid, cache_settings) = (jid.to_owned(), is_kept.then(|| settings.clone()));
        let writer = std::thread::Builder::new().spawn(move || write(&jid, job, cache_settings, firer, waiting));
        Ok(Some(Self { entries, writer: writer.context(|| "cannot start a thread")?, is_heard }))
    }

    pub fn note(&self, progress: &Progress) {
        let entry = match progress {
            Progress::Finished(result) => Entry::Return(result.id.clone(), record_of(result)),
            Progress::Event(HostEvent { id, tag, data }) if self.is_heard && tag != PROGRESS => {
                if !bus::is_open_to(id, tag) {
                    return log::warn!("{id} may not fire an event with the tag {tag:.200}");
                }
                let event = map! { "id" => id, "tag" => tag, "data" => data.clone(), "cmd" => "_minion_event", "pretag" => Value::Null };
                Entry::Event(Event::new(tag, event))
            }
            _ => return,
        };
        // The writer ends early only by a panic, which has been shown.
        let _ = self.entries.send(entry);
    }

    pub fn finish(self) {
        drop(self.entries);
        let _ = self.writer.join();
    }
}

fn record_of(result: &HostResult) -> Map {
    let value = match msgpack::encoded_len(result.to_keep()) {
        Ok(bytes) if bytes <= MAX_RESULT_BYTES => result.to_keep().clone(),
        _ => format!("This result is not kept: it is over {} MiB.", MAX_RESULT_BYTES >> 20).into(),
    };
    let status = result.retcode.filter(|status| *status != 0).unwrap_or(result.error.is_some().into());
    map! { "return" => value, "retcode" => status, "success" => result.error.is_none() }
}

fn write(jid: &str, job: Map, cache_settings: Option<Settings>, mut firer: Firer, entries: mpsc::Receiver<Entry>) {
    let host = Observer;
    let user = host.user_by_id(host.own_ids().0).map_or_else(|| host.own_ids().0.to_string(), |user| user.name);
    let user = std::env::var("SUDO_USER").map_or(user, |name| format!("sudo_{name}"));
    let job = job.with("user", user.into());
    let complain = |error: Error| log::warn!("This job is not kept whole in the job cache: {error}");
    let open = |settings: Settings| match JobCache::open(&settings)? {
        cache if cache.add_job(jid, Origin::Ssh, job.clone())? => Ok(cache),
        _ => Err(Error::usage(format!("it has a job {jid} already"))),
    };
    let mut cache = cache_settings.and_then(|settings| open(settings).map_err(complain).ok());
    firer.fire(&Event::new(bus::new_job_tag(jid), job.clone().with("jid", jid.into())));
    for entry in entries {
        match entry {
            Entry::Event(event) => firer.fire(&event),
            Entry::Return(id, record) => {
                let record = Value::Map(record);
                cache = cache.filter(|cache| cache.add_return(jid, &id, &record).map_err(complain).is_ok());
                if let (Value::Map(mut event), true) = (record, firer.is_heard()) {
                    let fact = |key: &str| job.get(key).cloned();
                    event.extend(map! { "id" => &id, "jid" => jid, "fun" => fact("fun"), "fun_args" => fact("arg"), "user" => fact("user") });
                    firer.fire(&Event::new(bus::return_tag(jid, &id), event));
                }
            }
        }
    }
}
