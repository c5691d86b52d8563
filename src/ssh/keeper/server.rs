//! The keeper's process: it takes calls until it holds no login and serves no command.

use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::lease;
use super::login_digest::LoginDigester;
use super::pool::close_all;
use super::state::{Run, State, WARNINGS};
use crate::base::{Error, Secret};
use crate::host::open_files;
use crate::ssh::cache::lock;
use crate::ssh::keeper_protocol::{FromKeeper, Reader, ToKeeper, Writer, socket};
use crate::ssh::{Client, ClientSettings, Prompt};

/// The first argument that makes natron the keeper. Its standard input is the listening socket.
pub const KEEPER_WORD: &str = "keep-connections";

const SWEEP: Duration = Duration::from_millis(500);
const MOST_FILES: u64 = 1 << 16;
/// The most that a kept login needs: the system's ssh, with three pipes and a handle on the process.
const FILES_PER_LOGIN: u64 = 4;

pub fn main() -> ExitCode {
    close_inherited_files();
    let state =
        State { most_logins: (open_files::raise_limit(MOST_FILES) / 2 / FILES_PER_LOGIN) as usize, ..State::default() };
    if log::set_logger(&WARNINGS).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
    let served = tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
        let served = runtime.block_on(serve(state.into()));
        runtime.shutdown_background();
        served
    });
    if served.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The command may have been given a pipe or a lock, whose owner waits for it to be closed.
fn close_inherited_files() {
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let numbers: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for number in numbers.into_iter().filter(|number| *number > 2) {
        // SAFETY: nothing in this process has opened a file yet, and only one that is open is taken.
        unsafe {
            if libc::fcntl(number, libc::F_GETFD) != -1 {
                drop(OwnedFd::from_raw_fd(number));
            }
        }
    }
}

async fn serve(state: Arc<State>) -> io::Result<()> {
    let listener = std::os::unix::net::UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(fs::File::open("/dev/null")?)?;
    let path = listener.local_addr()?.as_pathname().ok_or(io::ErrorKind::InvalidInput)?.to_owned();
    let own_inode = inode(&path);
    listener.set_nonblocking(true)?;
    let listener = UnixListener::from_std(listener)?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut tasks = JoinSet::new();
    let mut sweeps = tokio::time::interval_at(tokio::time::Instant::now() + SWEEP, SWEEP);
    sweeps.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            _ = terminate.recv() => break,
            Some(_) = tasks.join_next() => {}
            call = listener.accept() => match call {
                Ok((stream, _)) => drop(tasks.spawn(answer(state.clone(), stream))),
                // Out of files, until some host is done.
                Err(_) => tokio::time::sleep(SWEEP / 10).await,
            },
            _ = sweeps.tick() => {
                // Once its socket is gone, as after a logout, nobody could reach or close its logins.
                if tasks.is_empty() && (state.pool.count() == 0 || inode(&path) != own_inode) {
                    break;
                }
                let closing = state.pool.remove_expired();
                tasks.spawn(async move {
                    close_all(closing).await;
                    Some(())
                });
            }
        }
    }
    {
        let _turn = socket::lock_folder(path.parent().unwrap_or(&path));
        if inode(&path) == own_inode {
            let _ = fs::remove_file(&path);
        }
    }
    // A command that called just now finds its socket closed, and starts another keeper.
    drop(listener);
    tasks.shutdown().await;
    state.pool.close(&super::Choice { ids: "*".into(), address: None }).await;
    Ok(())
}

fn inode(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().map(|info| info.ino())
}

async fn answer(state: Arc<State>, stream: UnixStream) -> Option<()> {
    let (mut reader, mut writer) = socket::split(stream).ok()?;
    match reader.receive().await.ok()? {
        ToKeeper::List { choice } => writer.send(FromKeeper::Rows { rows: state.pool.list(&choice) }).await.ok(),
        ToKeeper::Close { choice } => {
            writer.send(FromKeeper::Rows { rows: state.pool.close(&choice).await }).await.ok()
        }
        ToKeeper::Begin { keep_for, may_ask, generated_key, environment } => {
            let (prompt, questions) = relayed_prompt();
            let prompt = may_ask.then_some(prompt);
            let settings = ClientSettings { config_file: Some("/dev/null".into()), generated_key, prompt };
            let mut client = Client::new(settings).ok()?;
            client.environment = Some(environment);
            let number = state.new_number();
            lock(&state.runs).insert(number, Arc::new(Run { client, digester: LoginDigester::default(), keep_for }));
            attend_run(number, questions, reader, writer).await;
            lock(&state.runs).remove(&number).map(drop)
        }
        ToKeeper::Borrow { run, request } => {
            let run = lock(&state.runs).get(&run)?.clone();
            lease::attend(&state, run, *request, reader, writer).await
        }
        call @ (ToKeeper::Exec { lease, .. } | ToKeeper::Resume { lease } | ToKeeper::Unpark { lease }) => {
            lock(&state.leases).get(&lease)?.send((call, reader, writer)).ok()
        }
        _ => None,
    }
}

type Questions = mpsc::UnboundedReceiver<(String, oneshot::Sender<String>)>;

/// The keeper has no terminal, so the command asks for it.
fn relayed_prompt() -> (Prompt, Questions) {
    let (asker, questions) = mpsc::unbounded_channel();
    let prompt = move |question: &str| {
        let (answer, answered) = oneshot::channel();
        let _ = asker.send((question.to_owned(), answer));
        answered.blocking_recv().map(Secret::new).map_err(|_| Error::execution("the question was not answered"))
    };
    (Arc::new(prompt), questions)
}

/// Returns when the command has ended.
async fn attend_run(run: u64, mut questions: Questions, mut reader: Reader, mut writer: Writer) -> Option<()> {
    writer.send(FromKeeper::Begun { run }).await.ok()?;
    loop {
        let (question, answer) = tokio::select! {
            Some(asked) = questions.recv() => asked,
            _ = reader.receive::<ToKeeper>() => return None,
        };
        writer.send(FromKeeper::Ask { question }).await.ok()?;
        if let ToKeeper::Answer { secret: Some(secret) } = reader.receive().await.ok()? {
            let _ = answer.send(secret);
        }
    }
}
