//! A digest of all that a login rests on. A kept login is lent only while its stamp is the same.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::LoginRequest;
use crate::ssh::cache::Cache;
use crate::ssh::files::with_suffix;
use crate::ssh::route::Via;
use crate::ssh::{Client, Route, keys};
use crate::thin::protocol;

const AGENT_TIMEOUT: Duration = Duration::from_secs(5);
/// Shells change these from one command to the next.
const PASSING_VARIABLES: [&str; 6] = ["_", "OLDPWD", "PWD", "SHLVL", "LINES", "COLUMNS"];

pub type LoginDigest = [u8; 32];

/// Reads each key file and asks each agent once in a run.
#[derive(Default)]
pub struct LoginDigester {
    files: Cache<PathBuf, Option<LoginDigest>>,
    agents: Cache<PathBuf, Arc<OnceCell<Option<LoginDigest>>>>,
}

impl LoginDigester {
    pub async fn stamp(&self, client: &Client, request: &LoginRequest) -> LoginDigest {
        let mut facts = Vec::new();
        // Writing to memory cannot fail.
        let _ = protocol::write_frame(&mut facts, (request.route.clone(), request.entry.clone()));
        for hop in request.route.hops() {
            let credentials = &hop.credentials;
            let keys = credentials.key_files.iter().chain(&credentials.default_key_files);
            let keys = keys.chain(&credentials.borrowed_key);
            let paths = keys.flat_map(|key| [key.clone(), with_suffix(key, "-cert.pub")]);
            let mut digests: Vec<_> =
                paths.chain(credentials.certificate_files.clone()).map(|path| self.file(path)).collect();
            if let Some(socket) = &credentials.agent {
                digests.push(*self.agents.get(socket.clone(), Arc::default).get_or_init(|| agent(socket)).await);
            }
            facts.extend(digests.into_iter().flat_map(Option::unwrap_or_default));
            let _ = protocol::write_frame(&mut facts, client.host_key_records(hop));
        }
        // A variable such as AWS_PROFILE can lead a program to another machine.
        if let Some(mut environment) = client.environment.clone().filter(|_| request.route.runs_a_program()) {
            environment.variables.retain(|(name, _)| !PASSING_VARIABLES.iter().any(|passing| name == passing));
            environment.variables.sort();
            let _ = protocol::write_frame(&mut facts, environment);
        }
        Sha256::digest(facts).into()
    }

    fn file(&self, path: PathBuf) -> Option<LoginDigest> {
        let digest = || Some(Sha256::digest(path.is_file().then(|| std::fs::read(&path))?.ok()?).into());
        self.files.get(path.clone(), digest)
    }
}

async fn agent(socket: &Path) -> Option<LoginDigest> {
    let asking = async { keys::connect_agent(socket, None, false).await.ok()?.request_identities().await.ok() };
    let held = tokio::time::timeout(AGENT_TIMEOUT, asking).await.ok()??;
    let keys: Vec<_> = held.iter().flat_map(|held| held.public_key().to_bytes().unwrap_or_default()).collect();
    Some(Sha256::digest(keys).into())
}

impl Route {
    /// This host, then each jump host before it.
    fn hops(&self) -> impl Iterator<Item = &Self> + Send {
        std::iter::successors(Some(self), |hop| if let Via::Jump(jump) = &hop.via { Some(jump) } else { None })
    }

    pub(super) fn runs_a_program(&self) -> bool {
        self.ssh_arguments.is_some() || self.proxy_command().is_some()
    }

    /// Why a login by this route cannot outlast its command.
    pub fn hindrance_to_keeping(&self) -> Option<&'static str> {
        let is_ours_alone =
            |path: &PathBuf| ["/dev/fd", "/dev/stdin", "/proc/self"].iter().any(|it| path.starts_with(it));
        if self.has_forwards {
            Some("it forwards ports or the agent, which would stay open")
        } else if self.hops().any(|hop| hop.credentials.key_files.iter().any(is_ours_alone)) {
            Some("its key comes from a pipe")
        } else {
            None
        }
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}
