//! `ssh_transport: openssh`: each command is one run of the system's ssh.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::oneshot;

use super::channel::diagnosis::read_log;

pub use super::channel::diagnosis::failure;
use super::socket::command::{Environment, carrier};
use super::throttle::Throttle;
use super::{Channel, Route};
use crate::base::{Context, Result};

/// Takes the secrets from its environment, so that they reach neither argv nor the disk. A jump host's ssh asks it too,
/// so it gives the password only when the question names the roster's host.
const ASKPASS: &str = r#"#!/bin/sh
case $1 in
"Enter passphrase for "*) answer=$NATRON_PASSPHRASE ;;
"$NATRON_LOGIN's password: " | "($NATRON_LOGIN) "*[Pp]assword*) answer=$NATRON_PASSWORD ;;
*) exit 1 ;;
esac
printf '%s\n' "$answer"
"#;

pub struct OpenSsh {
    route: Route,
    arguments: Vec<String>,
    has_terminal: bool,
    throttle: Arc<Throttle>,
    /// Holds the askpass script, and a log of each run.
    folder: TempDir,
    runs: AtomicUsize,
    environment: Option<Environment>,
}

fn write_askpass(folder: &Path) -> std::io::Result<()> {
    let path = folder.join("askpass");
    std::fs::write(&path, ASKPASS)?;
    std::fs::set_permissions(path, Permissions::from_mode(0o700))
}

impl OpenSsh {
    pub fn new(
        route: &Route,
        arguments: &[String],
        has_terminal: bool,
        throttle: Arc<Throttle>,
        environment: Option<Environment>,
    ) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("natron-ssh").permissions(Permissions::from_mode(0o700)).tempdir();
        let folder = folder.and_then(|folder| write_askpass(folder.path()).map(|()| folder));
        let folder = folder.context(|| "cannot make a temporary folder for ssh")?;
        Ok(Self {
            route: route.clone(),
            arguments: arguments.to_vec(),
            has_terminal,
            throttle,
            folder,
            runs: 0.into(),
            environment,
        })
    }

    /// A failure to connect or log in shows in `Channel::recv`.
    pub async fn exec(&self, command: &str, pty: bool) -> Result<Channel> {
        let (under_way, ended) = oneshot::channel();
        self.throttle.enter(self.route.timeout).await?.hold_until(ended);
        let log = self.log_path(self.runs.fetch_add(1, Ordering::Relaxed));
        let mut ssh = carrier("ssh", self.environment.as_ref());
        self.supply_answers(&mut ssh);
        ssh.arg(if pty { "-tt" } else { "-T" }).arg("-E").arg(&log).args(&self.arguments).arg(command);
        let process = ssh.spawn().context(|| "cannot run ssh");
        let process =
            process.map_err(|error| error.hint("install OpenSSH's client, or leave `ssh_transport` unset"))?;
        Ok(Channel::program(process, log, under_way))
    }

    /// Gives ssh this process's terminal, and returns its exit status.
    pub async fn hand_over(&self, command: Option<&str>) -> Result<i32> {
        let (log, mut ssh) = (self.log_path(self.runs.fetch_add(1, Ordering::Relaxed)), Command::new("ssh"));
        self.supply_answers(&mut ssh);
        ssh.kill_on_drop(true).arg("-tt").arg("-E").arg(&log).args(&self.arguments).args(command);
        let status = ssh.status().await.context(|| "cannot run ssh")?.code().unwrap_or(255);
        failure(&read_log(&log)).filter(|_| status == 255).map_or(Ok(status), Err)
    }

    fn supply_answers(&self, ssh: &mut Command) {
        let Route { user, credentials, host_keys, .. } = &self.route;
        let has_secret = credentials.password.is_some() || credentials.passphrase.is_some();
        if self.has_terminal && !has_secret {
            return;
        }
        ssh.args(["-o", if has_secret { "BatchMode=no" } else { "BatchMode=yes" }]);
        ssh.env("SSH_ASKPASS", self.folder.path().join("askpass")).env("SSH_ASKPASS_REQUIRE", "force");
        ssh.env("NATRON_LOGIN", format!("{user}@{}", host_keys.host));
        for (name, secret) in
            [("NATRON_PASSWORD", &credentials.password), ("NATRON_PASSPHRASE", &credentials.passphrase)]
        {
            ssh.env(name, secret.as_ref().map_or("", |secret| secret.expose()));
        }
    }

    pub fn check_verified(&self) -> Result<()> {
        let mut logs = (0..self.runs.load(Ordering::Relaxed)).map(|run| read_log(&self.log_path(run)));
        logs.find_map(|log| super::channel::diagnosis::changed_key(&log)).map_or(Ok(()), Err)
    }

    fn log_path(&self, run: usize) -> PathBuf {
        self.folder.path().join(format!("log{run}"))
    }
}
