//! Puts a run over SSH into the job cache and on the event bus, as a master does with its own jobs.

use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;

use super::{Job, history};
use crate::base::config::Settings;
use crate::base::job::{HostResult, arguments};
use crate::base::{Context, Error, Map, Result, Value, map, msgpack};
use crate::controller::host_run::HostRun;
use crate::controller::{Progress, Work};
use crate::master::audit::secrets;
use crate::master::bus::sockets::EventSender;
use crate::master::bus::{self, Event};
use crate::master::jobcache::{JobCache, Origin};
use crate::master::runners::calling_user;

/// A larger result is printed, but neither kept nor fired.
const MAX_RESULT_BYTES: u64 = 16 << 20;
const ENTRIES_WAITING: usize = 64;

enum Entry {
    Event(Event),
    Return(String, Map),
}

/// Writes on a thread of its own. Its faults are warnings: the hosts' work does not hang on them.
pub struct JobRecorder {
    entries: SyncSender<Entry>,
    writer: JoinHandle<()>,
    is_heard: bool,
    history: Option<history::Entry>,
}

impl JobRecorder {
    /// `None` for a command that is no job, and if nothing would keep or hear it.
    pub fn start(job: &Job, host_runs: &mut [HostRun], may_keep: bool, settings: &Settings) -> Result<Option<Self>> {
        let (request, Job { jid, target, target_type, work }) = (job.describe(), job);
        let (function, arguments) = match work {
            Work::Function(request) => (request.function.as_str(), arguments::to_list(&secrets::hide(request))),
            Work::Raw { command, .. } => ("ssh._raw", Value::from(vec![secrets::hide_in_text(command)])),
            Work::Copy(_) => (request.function.as_str(), arguments::to_list(&request.arguments)),
            Work::Bootstrap(_) | Work::Shell(_) => return Ok(None),
        };
        let event_sender = EventSender::connect(&settings.socket_dir()?);
        let (is_heard, is_kept) = (event_sender.is_heard(), may_keep && JobCache::is_enabled(settings)?);
        if host_runs.is_empty() || !(is_heard || is_kept) {
            return Ok(None);
        }
        if is_heard && settings.flag("state_events")?.is_none() {
            for host_run in host_runs.iter_mut() {
                host_run.host.minion_opts.entry("state_events".into()).or_insert(true.into());
            }
        }
        let ids = host_runs.iter().filter(|host_run| !host_run.undecided).map(|host_run| &host_run.host.id);
        let job = map! {
            "fun" => function, "arg" => arguments, "tgt" => target, "tgt_type" => target_type,
            "minions" => ids.collect::<Value>(), "missing" => Value::List(Vec::new()),
        };
        let (entries, waiting) = mpsc::sync_channel(ENTRIES_WAITING);
        let (jid, cache_settings) = (jid.to_owned(), is_kept.then(|| settings.clone()));
        let writer = std::thread::Builder::new().spawn(move || write(&jid, job, cache_settings, event_sender, waiting));
        let history = is_kept.then(|| history::Entry::begin(&request, target, settings));
        Ok(Some(Self { entries, writer: writer.context(|| "cannot start a thread")?, is_heard, history }))
    }

    pub fn note(&mut self, progress: &Progress) {
        if let (Some(history), Progress::Finished(result)) = (&mut self.history, progress) {
            history.note(result);
        }
        let entry = match progress {
            Progress::Finished(result) => Entry::Return(result.id.clone(), record_of(result)),
            Progress::Event(event) if self.is_heard => match event.to_event() {
                Some(event) => Entry::Event(event),
                None => return,
            },
            _ => return,
        };
        // The writer ends early only by a panic, which has been shown.
        let _ = self.entries.send(entry);
    }

    pub fn finish(self) {
        drop(self.entries);
        let _ = self.writer.join();
        // The job cache has made the folder, or has said why not.
        if let Some(Err(error)) = self.history.map(history::Entry::record) {
            log::info!("This run is not in the history: {error}");
        }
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

fn write(
    jid: &str,
    job: Map,
    cache_settings: Option<Settings>,
    mut event_sender: EventSender,
    entries: mpsc::Receiver<Entry>,
) {
    let job = job.with("user", calling_user().into());
    let complain = |error: Error| log::warn!("This job is not kept whole in the job cache: {error}");
    let open = |settings: Settings| match JobCache::open(&settings)? {
        cache if cache.add_job(jid, Origin::Ssh, job.clone())? => Ok(cache),
        _ => Err(Error::usage(format!("it has a job {jid} already"))),
    };
    let mut cache = cache_settings.and_then(|settings| open(settings).map_err(complain).ok());
    event_sender.fire(&Event::new(bus::new_job_tag(jid), job.clone().with("jid", jid.into())));
    for entry in entries {
        match entry {
            Entry::Event(event) => event_sender.fire(&event),
            Entry::Return(id, record) => {
                let record = Value::Map(record);
                cache = cache.filter(|cache| cache.add_return(jid, &id, &record).map_err(complain).is_ok());
                if let (Value::Map(mut event), true) = (record, event_sender.is_heard()) {
                    let fact = |key: &str| job.get(key).cloned();
                    event.extend(map! { "id" => &id, "jid" => jid, "fun" => fact("fun"), "fun_args" => fact("arg"), "user" => fact("user") });
                    event_sender.fire(&Event::new(bus::return_tag(jid, &id), event));
                }
            }
        }
    }
}
