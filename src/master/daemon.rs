//! Starts and stops the master.

use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::signal::unix::{SignalKind, signal};

use super::event_store::EventStore;
use super::ports::{self, Endpoint, Listener};
use super::reactor::{OfMaster, Reactor};
use super::{Master, client, config, control_socket, presence, runners, schedule};
use crate::base::config::{Role, Settings, Sources};
use crate::base::daemon::{Service, release_memory};
use crate::base::{Context, Error, Map, Result, logger};
use crate::engine::runtime;
use crate::host::Observer;
use crate::host::accounts::User;
use crate::master::bus::sockets;
use crate::pki::{self, Owner};

const SALTS_PUBLISHER: &str = "publish_pull.ipc";
const MOST_OPEN_FILES: u64 = 1 << 20;
const LOOK_AT_KEYS_EVERY: Duration = Duration::from_secs(1);
const EXPIRE_EVERY: Duration = Duration::from_secs(60);
/// For work that is under way, such as a return that is being stored.
const STOP_GRACE: Duration = Duration::from_secs(3);
/// Templates may nest deeply.
const STACK_BYTES: usize = 8 << 20;

/// Runs until it is told to stop. `flags` are what was typed, under their configuration keys.
pub fn run(flags: Map) -> Result<()> {
    logger::install(logger::DAEMON);
    let path = |key| flags.get(key).map(|path| PathBuf::from(path.to_string()));
    let sources =
        Sources { config_dir: path("config_dir"), saltfile: None, command: "salt-master", role: Role::Master, flags };
    let mut settings = runtime::load_settings(&sources)?;
    // A master serves what it last fetched in any case.
    if settings.get("git_allow_stale").is_none() {
        settings.set("git_allow_stale", "true");
    }
    let log_file = logger::configure(&settings, "log_file", Some("/var/log/salt/master"))?;
    start(&settings, log_file.as_deref()).inspect_err(logger::note_in_file)
}

struct Sockets {
    ports: Vec<Listener>,
    control: UnixListener,
    intake: UnixListener,
    outlet: UnixListener,
}

fn start(settings: &Settings, log_file: Option<&Path>) -> Result<()> {
    config::check(settings)?;
    Reactor::check(settings).and(schedule::read(settings))?;
    let endpoints: Vec<_> = Endpoint::all(settings)?.into_iter().map(Arc::new).collect();
    let ports = ports::listen(&endpoints)?;
    let (user, folder) = (user_to_become(settings)?, settings.socket_dir()?);
    make_folders(settings, &folder, log_file, user.as_ref())?;
    let most_connections = raise_file_limit();

    // Whatever can fail does so before the fork, where it is seen.
    let prepare = || {
        user.as_ref().map(become_user).transpose()?;
        EventStore::all(settings)?;
        let trial = Master::new(settings, most_connections)?;
        let is_open_to_all = !trial.acl.is_empty() || trial.auth.is_some();
        // Salt's commands only look whether it is there.
        sockets::bind(&folder.join(SALTS_PUBLISHER), 0o600)?;
        Ok(Sockets {
            ports,
            intake: sockets::bind(&folder.join(sockets::INTAKE), 0o600)?,
            outlet: sockets::bind(&folder.join(sockets::OUTLET), 0o600)?,
            control: sockets::bind(&folder.join(client::SOCKET), if is_open_to_all { 0o666 } else { 0o600 })?,
        })
    };
    let Some((service, listening)) = Service::start(settings, "/var/run/salt-master.pid", prepare)? else {
        return Ok(());
    };
    // SQLite's connections do not survive a fork.
    let master = Arc::new(Master::new(settings, most_connections)?);
    master.salt_commands.write_key()?;
    for Endpoint { protocol, interface, publish_port, request_port, .. } in endpoints.iter().map(|it| &**it) {
        let (version, transport) = (env!("CARGO_PKG_VERSION"), protocol.name());
        log::info!(
            "natron {version} is the master on {interface}, ports {publish_port} and {request_port}, by {transport}"
        );
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(4);
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime
        .worker_threads(threads)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .context(|| "cannot start")?;
    let outcome = runtime.block_on(serve(master.clone(), settings, listening, &service));
    for name in [sockets::INTAKE, sockets::OUTLET, client::SOCKET, SALTS_PUBLISHER] {
        let _ = std::fs::remove_file(folder.join(name));
    }
    runtime.shutdown_timeout(STOP_GRACE);
    master.safeguards.end_all();
    outcome
}

async fn serve(master: Arc<Master>, settings: &Settings, listening: Sockets, service: &Service) -> Result<()> {
    let watch = |kind| signal(kind).context(|| "cannot watch for signals");
    let (mut terminate, mut interrupt) = (watch(SignalKind::terminate())?, watch(SignalKind::interrupt())?);
    // A lost terminal, or a log rotation's signal, is no reason to stop.
    let _hangup = watch(SignalKind::hangup())?;
    let local = |listener: UnixListener| {
        listener
            .set_nonblocking(true)
            .and_then(|()| tokio::net::UnixListener::from_std(listener))
            .context(|| "cannot listen")
    };
    let mut tasks = tokio::task::JoinSet::new();
    for Listener { socket, endpoint, port } in listening.ports {
        let socket = tokio::net::TcpListener::from_std(socket).context(|| "cannot listen")?;
        tasks.spawn(ports::accept(master.clone(), socket, endpoint, port));
    }
    for store in EventStore::all(settings)? {
        tasks.spawn(store.start(master.clone()));
    }
    if settings.is_on("presence_events")? {
        let pause = settings.seconds("loop_interval")?.unwrap_or(EXPIRE_EVERY).max(LOOK_AT_KEYS_EVERY);
        tasks.spawn(presence::announce(master.clone(), pause));
    }
    tasks.spawn(react(master.clone(), Reactor::new(master.run.clone(), Box::new(OfMaster(master.clone())))?));
    tasks.spawn(control_socket::accept(master.clone(), local(listening.control)?));
    tasks.spawn(pass_events_out(master.clone(), local(listening.outlet)?));
    tasks.spawn(repeat(master.clone(), LOOK_AT_KEYS_EVERY, |master| {
        master.survey_keys().and_then(|_| master.publish_key().map(drop))
    }));
    if master.syndics.wait.is_some() {
        tasks.spawn(repeat(master.clone(), LOOK_AT_KEYS_EVERY, |master| {
            master.safeguards.end_answered(master.syndics.wait.unwrap_or_default());
            master.syndics.save()
        }));
    }
    tasks.spawn(repeat(master.clone(), EXPIRE_EVERY, |master| master.expire_jobs().map(|()| release_memory())));
    let fetching = master.clone();
    std::thread::Builder::new().spawn(move || fetching.sources.keep_fetching()).context(|| "cannot start a thread")?;
    let taking = master.clone();
    sockets::take_in(listening.intake, move |event| {
        if event.tag == runners::FILES_CHANGED {
            taking.sources.forget_listings();
        }
        if event.tag == super::bus::ASK_PRESENCE {
            taking.answer_about_presence(&event);
        }
        taking.bus.fire(event);
    });

    tasks.spawn(schedule::keep_running(schedule::read(settings)?, master.run.clone()));

    service.report_ready();
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        // A master that looks alive and serves nobody is worse than one that init restarts.
        ended = tasks.join_next() => return Err(Error::execution(format!("internal error: a task has ended: {ended:?}"))),
    }
    log::info!("The master stops");
    master.syndics.save()
}

async fn repeat(master: Arc<Master>, pause: Duration, chore: fn(&Master) -> Result<()>) {
    loop {
        let working = master.clone();
        if let Err(error) = master.pools.jobs.run(move || chore(&working)).await {
            master.warnings.note(format_args!("{error}"));
        }
        tokio::time::sleep(pause).await;
    }
}

fn react(master: Arc<Master>, mut reactor: Reactor) -> impl Future<Output = ()> {
    // It listens before any minion can connect.
    let mut events = master.bus.listen(String::new());
    async move {
        loop {
            let Some(event) = events.next().await else {
                log::error!("The reactor has fallen behind, and missed events");
                events = master.bus.listen(String::new());
                continue;
            };
            reactor.take(&event).into_iter().for_each(|answer| master.bus.fire(answer));
            tokio::task::consume_budget().await;
        }
    }
}

async fn pass_events_out(master: Arc<Master>, listener: tokio::net::UnixListener) {
    loop {
        let Ok((mut stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let mut events = master.bus.listen(String::new());
        tokio::spawn(async move {
            let (mut hang_up, mut stream) = stream.split();
            let passing = async {
                while let Some(event) = events.next().await
                    && stream.write_all(&sockets::frame(&event, false)).await.is_ok()
                {}
            };
            tokio::select! {
                () = passing => {}
                _ = hang_up.read_u8() => {}
            }
        });
    }
}

/// Returns how many of them connections may have.
pub(super) fn raise_file_limit() -> usize {
    let files = crate::host::open_files::raise_limit(MOST_OPEN_FILES) as usize;
    files - (files / 4).min(2048)
}

/// `None` if there is nothing to change.
pub(super) fn user_to_become(settings: &Settings) -> Result<Option<User>> {
    let (Some(setting), Some(name)) = (settings.get("user"), settings.text("user")?) else { return Ok(None) };
    let user = Observer
        .user(name.trim())
        .ok_or_else(|| setting.fault(format_args!("is {name}, but there is no such user")))?;
    match rustix::process::geteuid().as_raw() {
        own if own == user.uid => Ok(None),
        0 => Ok(Some(user)),
        _ => Err(setting.fault(format_args!("is {name}")).hint("start the master as root, or as that user")),
    }
}

/// What is made here goes to the master's user. Keys and caches that exist keep their owner.
fn make_folders(settings: &Settings, sockets: &Path, log_file: Option<&Path>, user: Option<&User>) -> Result<()> {
    for (folder, mode) in [(settings.pki_dir(), 0o700), (settings.cache_dir(), 0o755), (sockets, 0o755)] {
        pki::make_folder(folder.parent().unwrap_or(folder), 0o755, Owner::Caller)?;
        pki::make_folder(folder, mode, user.map_or(Owner::Caller, |user| Owner::User(user.uid, user.gid)))?;
    }
    for (user, path) in
        user.into_iter().flat_map(|user| log_file.into_iter().chain([sockets]).map(move |path| (user, path)))
    {
        if path.symlink_metadata().is_ok_and(|info| info.is_file() || info.is_dir()) {
            std::os::unix::fs::lchown(path, Some(user.uid), None)
                .context(|| format!("cannot give {} to {}", path.display(), user.name))?;
        }
    }
    Ok(())
}

pub(super) fn become_user(user: &User) -> Result<()> {
    let groups = Observer.groups_of(user);
    // SAFETY: `groups` outlives the call that reads it, and no other thread can be reading the environment yet.
    let failed = unsafe {
        std::env::set_var("HOME", &user.home);
        std::env::set_var("USER", &user.name);
        libc::setgroups(groups.len() as _, groups.as_ptr()) != 0
            || libc::setgid(user.gid) != 0
            || libc::setuid(user.uid) != 0
    };
    if failed {
        Err(std::io::Error::last_os_error()).context(|| format!("cannot become the user {}", user.name))
    } else {
        Ok(())
    }
}
