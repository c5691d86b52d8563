//! A connection through `ProxyCommand`.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

use super::Stream;
use crate::base::{Context, Error, Result, text};
use crate::ssh::config::shell;
use crate::ssh::portable;

const MAX_COMPLAINT_BYTES: u64 = 4096;
const COMPLAINT_WAIT: Duration = Duration::from_millis(500);

/// The process is killed when this is dropped.
pub struct Proxy {
    _process: Child,
    stderr: JoinHandle<String>,
}

impl Proxy {
    pub fn start(command: &str, environment: Option<&Environment>) -> Result<(Box<dyn Stream>, Self)> {
        let shell = environment.and_then(Environment::shell).unwrap_or_else(shell);
        let spawned = carrier(shell, environment).arg("-c").arg(format!("exec {command}")).spawn();
        let mut process = spawned.context(|| "cannot run the ProxyCommand")?;
        let pipes = (process.stdin.take(), process.stdout.take(), process.stderr.take());
        let (Some(stdin), Some(stdout), Some(mut stderr)) = pipes else {
            return Err(Error::execution("the ProxyCommand has no pipes"));
        };
        let stderr = tokio::spawn(async move {
            let mut start = Vec::new();
            let _ = (&mut stderr).take(MAX_COMPLAINT_BYTES).read_to_end(&mut start).await;
            let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
            text::lossy(start).trim().replace("\r\n", "\n")
        });
        Ok((Box::new(tokio::io::join(stdout, stdin)), Self { _process: process, stderr }))
    }

    /// What a command that has ended printed on stderr.
    pub async fn complaint(self) -> String {
        tokio::time::timeout(COMPLAINT_WAIT, self.stderr).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}

/// The environment and working folder of the command for which the keeper starts a program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub variables: Vec<(OsString, OsString)>,
    #[serde(with = "portable")]
    pub folder: PathBuf,
}

impl Environment {
    pub fn current() -> Self {
        Self {
            variables: std::env::vars_os().collect(),
            folder: std::env::current_dir().unwrap_or_else(|_| "/".into()),
        }
    }

    fn shell(&self) -> Option<OsString> {
        self.variables.iter().find(|(name, value)| name == "SHELL" && !value.is_empty()).map(|(_, value)| value.clone())
    }
}

/// A program that carries a connection. It outlives Ctrl-C, because we need it to stop the remote work.
pub fn carrier(program: impl AsRef<OsStr>, environment: Option<&Environment>) -> Command {
    let mut command = Command::new(program);
    if let Some(Environment { variables, folder }) = environment {
        command.env_clear().envs(variables.iter().cloned()).current_dir(folder);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    // SAFETY: signal() is async-signal-safe, and the closure touches no memory.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            Ok(())
        });
    }
    command
}
