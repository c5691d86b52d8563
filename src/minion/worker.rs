//! A job's process: this same program, started again. It needs the daemon only for what a master has, so it outlives
//! a stop or restart.

use std::cell::RefCell;
use std::io::{self, BufWriter};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use log::{Log, Metadata, Record};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::job_calls::{Call, PROTOCOL};
use super::{beacons, files, outbox, returns};
use crate::base::config;
use crate::base::job::{Request, Return};
use crate::base::{Context, Error, Map, Result, Value, daemon, secrets};
use crate::engine::progress::RunProgress;
use crate::engine::runtime::{NoFiles, returners};
use crate::engine::{Ctx, Identity, RUN, Refresh, Upstream, grains, runtime};
use crate::host::jobs::JobRecord;
use crate::host::{Observer, process};
use crate::thin::protocol::{self, FromThin, ToThin};
use crate::thin::{Channel, Notifier, read_frame};
use crate::transport::publish;

const FLAG: &str = "--job-process";
/// Unlike the daemon's name, so that stopping the daemon by name spares its jobs.
const NAME: &std::ffi::CStr = c"natron-job";
/// How long a job waits for a daemon that is being restarted.
const TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(100);
const BLACKOUT: &str = "Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains to resume \
    operations. Only saltutil.refresh_pillar allowed in blackout mode.";

/// Whoever takes this ends the process: the job, or a signal.
static ENDING: Mutex<()> = Mutex::new(());

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub jid: String,
    pub identity: Identity,
    pub master: String,
    pub load: Map,
    /// The functions that a blackout forbids.
    pub blocked: Vec<String>,
    pub is_ordered: bool,
    pub log_level: String,
}

/// The one frame on the process's standard input. Nothing of a job is in its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    Job {
        job: Job,
    },
    /// Answered with one frame on standard output.
    Grains {
        identity: Identity,
    },
    /// So is this. It has no return.
    Call {
        identity: Identity,
        master: String,
        function: String,
    },
    Beacons {
        identity: Identity,
        master: String,
    },
}

/// Starts the process, from the daemon.
pub async fn start(order: Order, stdout: Stdio) -> Result<Child> {
    let is_endless = matches!(order, Order::Beacons { .. });
    let (doing, mut frame) = (|| "cannot start a job's process", Vec::new());
    protocol::write_frame(&mut frame, order).context(doing)?;
    // This is the daemon's own build even after an upgrade has replaced its file.
    let own = Some(PathBuf::from("/proc/self/exe")).filter(|own| own.exists());
    let mut command = Command::new(own.or(std::env::args_os().next().map(Into::into)).unwrap_or_default());
    command.kill_on_drop(is_endless);
    command.arg0(&*NAME.to_string_lossy()).arg(FLAG).env_remove(daemon::NOTIFY_SOCKET).process_group(0);
    let mut child = command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::null()).spawn().context(doing)?;
    if let Some(mut input) = child.stdin.take() {
        input.write_all(&frame).await.context(doing)?;
    }
    Ok(child)
}

/// `None` unless the daemon started this process.
pub fn main_if_asked() -> Option<ExitCode> {
    std::env::args_os().nth(1).filter(|word| word == FLAG)?;
    #[cfg(target_os = "linux")]
    // SAFETY: the name ends with a NUL.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, NAME.as_ptr());
    }
    process::adopt_orphans();
    let outcome = read_frame(&mut io::stdin().lock()).context(|| "cannot read the job").and_then(|order| match order {
        Order::Job { job } => run(job),
        Order::Call { identity, master, function } => {
            let value = work_unasked(&identity, &master, &function, |cx| cx.call(&function, Vec::new()));
            protocol::write_frame(&mut BufWriter::new(io::stdout()), value).context(|| "cannot answer")
        }
        Order::Beacons { identity, master } => work_unasked(&identity, &master, "beacons", beacons::run),
        Order::Grains { identity } => {
            let grains = runtime::with_job(&Request::own("grains.items"), &identity, &NoFiles, |cx| cx.grains.all());
            protocol::write_frame(&mut BufWriter::new(io::stdout()), grains).context(|| "cannot answer")
        }
    });
    Some(outcome.inspect_err(|error| log::error!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn run(job: Job) -> Result<()> {
    let path = |key| PathBuf::from(job.identity.opts.get(key).and_then(Value::as_str).unwrap_or_default());
    let (cache_dir, grains_file) = (path("cachedir"), grains::file_of(&job.identity));
    let progress = RunProgress::default();
    let stopping = (cache_dir.clone(), job.clone(), progress.clone());
    let watcher = process::end_on_signal(move || stop(&stopping.0, &stopping.1, &stopping.2))?;
    let jid = &job.jid;
    if log::set_boxed_logger(Box::new(Forwarder { cache_dir: cache_dir.clone(), jid: jid.clone() })).is_ok() {
        log::set_max_level(job.log_level.parse().unwrap_or(log::LevelFilter::Warn));
    }
    let pid = std::process::id().cast_signed();
    let record =
        JobRecord { jid: jid.clone(), pid, master: job.master.clone(), load: returns::without_secrets(&job.load) };
    let _running = record.register(&cache_dir).inspect_err(|error| log::warn!("{error}"));
    let returners = returners::names([job.load.get("ret"), job.identity.opts.get("return")].into_iter().flatten());

    let daemon = |time_limit| Daemon::new(&cache_dir, &job.master, time_limit, progress.clone());
    let grains_before = Observer.peek(&grains_file);
    let outcomes = publish::requests(jid, &job.load)?.into_iter().map(|request| {
        // These fetch the returners, or are how a master watches a job.
        let needed = if request.function.starts_with("saltutil.") { &[][..] } else { &returners };
        let result = permit(&job, &request)
            .and_then(|()| returners::require(needed, &job.identity, &daemon(TIMEOUT)))
            .and_then(|()| perform(&request, job.identity.clone(), &daemon(TIMEOUT)));
        returns::of_function(&request.function, result)
    });
    let load = returns::build(&job.load, outcomes.collect(), job.is_ordered);
    if !returners.is_empty() {
        let result = returns::for_returners(&job.identity.id, &job.load, load.clone());
        returners::send(&returners, &result, &job.identity, &daemon(TIMEOUT))
            .unwrap_or_else(|error| log::error!("{error}"));
    }
    if process::refuse_if_stopped().is_err() {
        // It ends the process, with the signal's status.
        let _ = watcher.join();
    }
    // Before the return, so that the next command can target the new grains. A daemon that starts later reads them.
    if Observer.peek(&grains_file) != grains_before {
        let refreshed = daemon(Duration::ZERO).refresh(Refresh { grains: true, pillar: true, clean_cache: false });
        refreshed.unwrap_or_else(|error| log::warn!("The grains could not be refreshed: {error}"));
    }
    std::mem::forget(ENDING.lock());
    hand_in(&cache_dir, &job, load)
}

/// For what no master has published. `name` stands for its jid in the log.
fn work_unasked<T>(identity: &Identity, master: &str, name: &str, work: impl FnOnce(&Ctx) -> Result<T>) -> Result<T> {
    let cache_dir = PathBuf::from(identity.opts.get("cachedir").and_then(Value::as_str).unwrap_or_default());
    if log::set_boxed_logger(Box::new(Forwarder { cache_dir: cache_dir.clone(), jid: name.into() })).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
    let daemon = Daemon::new(&cache_dir, master, TIMEOUT, RunProgress::default());
    runtime::with_job(&Request::own(name), identity, &daemon, |cx| {
        cx.policy.refusals.admit(&[config::Use::Jobs])?;
        work(cx).map_err(|error| cx.secrets.masker().error(error))
    })
}

fn perform(request: &Request, mut identity: Identity, daemon: &Daemon) -> Result<Return> {
    if request.function.starts_with("state.") {
        config::adopt_from_master(&mut identity.opts, daemon.table(FromThin::Settings)?);
    }
    runtime::run(request, identity, daemon)
}

fn permit(job: &Job, request: &Request) -> Result<()> {
    if job.blocked.contains(&request.function) {
        return Err(Error::invocation(BLACKOUT));
    }
    let executors = job.load.get("module_executors").filter(|named| named.is_truthy());
    let mut executors = executors.into_iter().flat_map(|named| named.as_list().unwrap_or(std::slice::from_ref(named)));
    match executors.find(|name| {
        !matches!(name.as_str(), Some("direct_call" | publish::READ_ONLY_EXECUTOR | publish::UNDO_EXECUTOR))
    }) {
        Some(name) => Err(Error::invocation(format!("Executor '{name}' is not available"))),
        None => Ok(()),
    }
}

fn hand_in(cache_dir: &Path, job: &Job, mut load: Map) -> Result<()> {
    let jid = &job.jid;
    // A secret that was asked for travels in memory. Without a daemon, only the masked return waits on the disk.
    if let Some(masked) = load.get(secrets::MASKED_RETURN).cloned() {
        let unsaved = outbox::encode(&job.master, load.clone()).ok().filter(|encoded| outbox::decode(encoded).is_ok());
        if unsaved.is_some()
            && crate::minion::job_calls::call(cache_dir, Call::Finished { jid: jid.into(), unsaved }).is_ok()
        {
            JobRecord::remove(cache_dir, jid);
            return Ok(());
        }
        load.insert("return".into(), masked);
    }
    let mut encoded = outbox::encode(&job.master, load)?;
    // The daemon reads it under limits of size and depth.
    if let Err(error) = outbox::decode(&encoded) {
        let failure = returns::of_error(&error.at("The job ran, but its result cannot be sent"));
        encoded = outbox::encode(&job.master, returns::for_whole_job(&job.load, &failure, job.is_ordered))?;
    }
    let stored = outbox::store(cache_dir, jid, &encoded).inspect_err(|error| log::warn!("{error}"));
    let tell = |unsaved| crate::minion::job_calls::call(cache_dir, Call::Finished { jid: jid.into(), unsaved });
    if stored.is_err() {
        persist(TIMEOUT, || tell(Some(encoded.clone()))).context(|| "the return is lost")?;
    }
    JobRecord::remove(cache_dir, jid);
    if stored.is_ok() && tell(None).is_err() {
        outbox::make_durable(&files::outbox(cache_dir).join(jid));
    }
    Ok(())
}

/// A state run returns what it has done. For any other job, the daemon says that it was ended.
fn stop(cache_dir: &Path, job: &Job, progress: &RunProgress) -> bool {
    std::mem::forget(ENDING.lock());
    let all_gone = process::stop_all() & process::tree::stop_descendants();
    let function = job.load.get("fun").and_then(Value::as_str);
    if let Some((function, value)) = function.zip(progress.results("the job was told to end", true)) {
        let outcome = returns::of_function(function, Ok(Return { value, retcode: 1, masked: None }));
        if hand_in(cache_dir, job, returns::build(&job.load, vec![outcome], job.is_ordered)).is_ok() {
            // After any other status, the daemon would send a return of its own.
            std::process::exit(0);
        }
    }
    all_gone
}

fn persist<T>(time_limit: Duration, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < time_limit => std::thread::sleep(PAUSE),
            outcome => return outcome,
        }
    }
}

enum Progress {
    Unsent(Box<FromThin>),
    Answering(UnixStream),
}

struct Daemon<'a> {
    cache_dir: &'a Path,
    master: &'a str,
    time_limit: Duration,
    call: RefCell<Option<Progress>>,
    progress: RunProgress,
}

impl<'a> Daemon<'a> {
    fn new(cache_dir: &'a Path, master: &'a str, time_limit: Duration, progress: RunProgress) -> Self {
        Self { cache_dir, master, time_limit, call: RefCell::default(), progress }
    }
}

impl Channel for Daemon<'_> {
    fn send(&self, request: FromThin) -> Result<()> {
        self.call.replace(Some(Progress::Unsent(request.into())));
        Ok(())
    }

    fn notify(&self, request: FromThin) -> Result<()> {
        if let FromThin::Event { tag, data } = &request
            && tag == RUN
        {
            self.progress.note(data);
            return Ok(());
        }
        let call = Call::Ask { protocol: PROTOCOL, master: self.master.into(), request };
        // The daemon hangs up when it is done, so events keep their order.
        let waited = crate::minion::job_calls::call(self.cache_dir, call)
            .and_then(|mut stream| io::copy(&mut stream, &mut io::sink()));
        waited.map(drop).context(|| "the minion does not answer")
    }

    fn notifier(&self) -> Option<Notifier> {
        let (cache_dir, master) = (self.cache_dir.to_owned(), self.master.to_owned());
        Some(Box::new(move |request| {
            drop(Daemon::new(&cache_dir, &master, TIMEOUT, RunProgress::default()).notify(request))
        }))
    }

    /// Until the answer begins, a request can be put again to the next daemon.
    fn receive(&self) -> Result<ToThin> {
        let read = |mut stream| read_frame(&mut stream).map(|message| (message, stream));
        let received = match self.call.take() {
            Some(Progress::Unsent(request)) => {
                let call = Call::Ask { protocol: PROTOCOL, master: self.master.into(), request: *request };
                persist(self.time_limit, || crate::minion::job_calls::call(self.cache_dir, call.clone()).and_then(read))
            }
            Some(Progress::Answering(stream)) => read(stream),
            None => Err(io::ErrorKind::NotConnected.into()),
        };
        let (message, stream) = received.context(|| "the minion does not answer")?;
        self.call.replace(Some(Progress::Answering(stream)));
        Ok(message)
    }
}

/// Sends the log to the daemon, if there is one.
struct Forwarder {
    cache_dir: PathBuf,
    jid: String,
}

impl Log for Forwarder {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        let (level, message) =
            (record.level().to_string(), format!("Job {}: {}", self.jid, secrets::for_log(record.args())));
        let request = FromThin::Log { level, message };
        let _ = crate::minion::job_calls::call(
            &self.cache_dir,
            Call::Ask { protocol: PROTOCOL, master: String::new(), request },
        );
    }

    fn flush(&self) {}
}
