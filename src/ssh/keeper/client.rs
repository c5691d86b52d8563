//! A command's side: starting the keeper, borrowing logins from it, and listing or closing them.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{OnceCell, oneshot};
use tokio::time::timeout;

use super::{Choice, KEEPER_WORD, LoginRequest};
use crate::base::{Context, Error, ErrorKind, Map, Result};
use crate::ssh::borrowed::{Borrowed, TIMEOUT, exchange};
use crate::ssh::channel::kept::Notes;
use crate::ssh::connection::Backend;
use crate::ssh::keeper_protocol::{FromKeeper, Reader, ToKeeper, Writer, socket};
use crate::ssh::socket::command::Environment;
use crate::ssh::{Client, Connection, Prompt};

/// A keeper may be leaving just as it is called.
const TRIES: usize = 5;
/// All that the keeper inherits. The programs that it starts get their command's environment.
const OWN_VARIABLES: [&str; 5] = ["HOME", "PATH", "TMPDIR", "LD_LIBRARY_PATH", "LOCALDOMAIN"];

/// One run's way to the keeper.
pub struct Keeper {
    keep_for: Option<Duration>,
    run: OnceCell<Option<(PathBuf, u64)>>,
}

impl Keeper {
    /// Without `keep_for`, no keeper is started, and no new login is kept.
    pub fn new(keep_for: Option<Duration>) -> Self {
        Self { keep_for, run: OnceCell::new() }
    }

    pub fn keeps_new_logins(&self) -> bool {
        self.keep_for.is_some()
    }

    /// `None` if the caller has to log in by itself.
    pub async fn borrow(
        &self,
        client: &Client,
        request: impl FnOnce() -> Result<LoginRequest>,
    ) -> Result<Option<Connection>> {
        let begin = async || {
            let warn = |error: &Error| log::warn!("no connection is kept: {error}");
            self.begin(client).await.inspect_err(warn).ok().flatten()
        };
        let Some((path, run)) = self.run.get_or_init(begin).await else { return Ok(None) };
        let request = Box::new(request()?);
        let notes = Arc::new(Notes { may_need_terminal: request.route.runs_a_program(), key_change: OnceLock::new() });
        let Ok((mut reader, writer)) = socket::call(path, ToKeeper::Borrow { run: *run, request }).await else {
            return Ok(None);
        };
        loop {
            match reader.receive().await {
                Ok(FromKeeper::Warning { text }) => log::warn!("{text}"),
                Ok(FromKeeper::Failed { error }) => return Err(notes.explain(error)),
                Ok(FromKeeper::Lent { lease, facts }) => {
                    let borrowed = Borrowed { facts, notes, path: path.clone(), lease, reader, writer };
                    return Ok(Some(Connection(Backend::Borrowed(Box::new(borrowed)))));
                }
                _ => return Ok(None),
            }
        }
    }

    async fn begin(&self, client: &Client) -> Result<Option<(PathBuf, u64)>> {
        let path = socket::own_path();
        if self.keep_for.is_none() && !path.exists() {
            return Ok(None);
        }
        let folder = path.parent().unwrap_or(&path);
        socket::make_private(folder)?;
        let (prompt, generated_key) = client.prompt_and_generated_key();
        let (keep_for, may_ask, environment) = (self.keep_for, prompt.is_some(), Environment::current());
        let begin = ToKeeper::Begin { keep_for, may_ask, generated_key, environment };
        for tries in 1..=TRIES {
            let answered = timeout(TIMEOUT, exchange(&path, begin.clone())).await.map_err(|_| silent(&path))?;
            if let Ok((FromKeeper::Begun { run }, reader, writer)) = answered {
                tokio::spawn(answer_questions(prompt, reader, writer));
                return Ok(Some((path, run)));
            } else if keep_for.is_none() {
                return Ok(None);
            } else if tries < TRIES {
                start_unless_running(folder, &path)
                    .context(|| format!("cannot start a keeper at {}", path.display()))?;
            }
        }
        Err(silent(&path))
    }
}

fn silent(path: &Path) -> Error {
    Error::new(ErrorKind::Io, format!("the keeper at {} does not answer", path.display()))
        .hint(format!("end the process `natron {KEEPER_WORD}`"))
}

/// The socket listens before the keeper runs, so there is nothing to wait for.
fn start_unless_running(folder: &Path, path: &Path) -> io::Result<()> {
    let _turn = socket::lock_folder(folder)?;
    if UnixStream::connect(path).is_ok() {
        return Ok(());
    }
    // What a killed keeper left.
    let _ = std::fs::remove_file(path);
    let listener = OwnedFd::from(UnixListener::bind(path)?);
    let mut keeper = Command::new(std::env::current_exe()?);
    keeper.arg0("natron").arg(KEEPER_WORD).current_dir("/").stdin(listener).stdout(Stdio::null()).stderr(Stdio::null());
    keeper.env_clear().envs(OWN_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    // SAFETY: the closure makes one system call.
    unsafe { keeper.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    keeper.spawn().map(drop)
}

/// Also keeps the run open.
async fn answer_questions(prompt: Option<Prompt>, mut reader: Reader, mut writer: Writer) -> Option<()> {
    while let Ok(FromKeeper::Ask { question }) = reader.receive().await {
        let (prompt, (answer, answered)) = (prompt.clone()?, oneshot::channel());
        // A thread of its own does not keep the program from ending.
        std::thread::Builder::new().spawn(move || answer.send(prompt(&question))).ok()?;
        let secret = answered.await.ok()?.ok().map(|secret| secret.expose().to_owned());
        writer.send(ToKeeper::Answer { secret }).await.ok()?;
    }
    None
}

/// A row for each of this user's kept logins, whichever build of natron made it.
pub async fn list(choice: Choice) -> Result<Vec<Map>> {
    ask_all(ToKeeper::List { choice }).await
}

/// Returns the rows of those that it closed.
pub async fn close(choice: Choice) -> Result<Vec<Map>> {
    ask_all(ToKeeper::Close { choice }).await
}

async fn ask_all(message: ToKeeper) -> Result<Vec<Map>> {
    let mut all = Vec::new();
    for path in socket::all_paths() {
        let answered = timeout(TIMEOUT, exchange(&path, message.clone())).await.map_err(|_| silent(&path))?;
        // A keeper that was killed, or is just leaving, has none.
        if let Ok((FromKeeper::Rows { rows }, ..)) = answered {
            all.extend(rows);
        }
    }
    Ok(all)
}
