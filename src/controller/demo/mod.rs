//! Loopback SSH hosts inside this process, for `--demo` and, through `fleet`, for scale runs.
//!
//! All hosts share one port, host key and thin folder, so a host costs nothing until it is contacted.

mod command;
#[cfg(test)]
mod fleet;
mod keys;
mod server;
#[cfg(test)]
mod tests;

use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::task::JoinHandle;

use self::command::Commands;
use crate::base::{Context, Result, map};
use crate::roster::Host;
use crate::ssh::{HostKeyPolicy, Identity, Login};

const KEY_FILE: &str = "key";
const KNOWN_HOSTS_FILE: &str = "known_hosts";
const SSH_CONFIG_FILE: &str = "ssh_config";
const THIN_FOLDER: &str = "thin";

/// Dropping it stops the hosts and their commands, and removes their files.
pub struct Demo {
    count: usize,
    address: SocketAddr,
    commands: Arc<Commands>,
    server: JoinHandle<()>,
    folder: TempDir,
}

pub async fn start(count: usize) -> Result<Demo> {
    let private = std::fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("natron-demo-").permissions(private).tempdir();
    let folder = folder.context(|| "cannot make a temporary folder for the demo hosts")?;
    let (listener, address) =
        server::listen(Ipv4Addr::LOCALHOST).context(|| "cannot listen on 127.0.0.1 for the demo hosts")?;
    let (host_key, user_key) = (keys::generate()?, keys::generate()?);
    keys::write_private(&folder.path().join(KEY_FILE), &user_key)?;
    keys::write_known_hosts(&folder.path().join(KNOWN_HOSTS_FILE), address, host_key.public_key())?;
    keys::write(&folder.path().join(SSH_CONFIG_FILE), "IdentityAgent none\nGlobalKnownHostsFile /dev/null\n")?;

    let commands = Arc::new(Commands::new());
    let server = tokio::spawn(server::serve(listener, host_key, user_key.public_key().clone(), commands.clone()));
    Ok(Demo { count, address, commands, server, folder })
}

impl Demo {
    /// web1, web2, db1, web3, web4, db2 and so on.
    pub fn roster(&self) -> Vec<Host> {
        (0..self.count).map(|index| self.host(index)).collect()
    }

    /// To be read in place of the user's and the system's ssh configuration.
    pub fn ssh_config_file(&self) -> PathBuf {
        self.folder.path().join(SSH_CONFIG_FILE)
    }

    pub fn notice(&self) -> String {
        format!(
            "The demo hosts are loopback SSH hosts inside this process, with one-use keys; \
             commands really run on this machine, as {}.",
            self.commands.user
        )
    }

    fn host(&self, index: usize) -> Host {
        let (trio, place) = (index / 3, index % 3);
        let (role, number) = if place < 2 { ("web", trio * 2 + place + 1) } else { ("db", trio + 1) };
        let login = Login {
            host: self.address.ip().to_string(),
            port: Some(self.address.port()),
            user: Some(self.commands.user.clone()),
            identity: Identity::File(self.folder.path().join(KEY_FILE)),
            identities_only: true,
            host_keys: Some(HostKeyPolicy::Strict),
            known_hosts_file: Some(self.folder.path().join(KNOWN_HOSTS_FILE)),
            ..Login::default()
        };
        let id = format!("{role}{number}");
        Host {
            login,
            thin_dir: Some(self.folder.path().join(THIN_FOLDER).to_string_lossy().into_owned()),
            grains: map! { "role" => role, "zone" => if number % 2 == 1 { "east" } else { "west" }, "demo" => true },
            // Stored grains go beside this file, and must not reach this machine's /etc/salt.
            minion_opts: map! { "conf_file" => self.folder.path().join(&id).join("minion").display().to_string() },
            id,
            ..Host::default()
        }
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        self.server.abort();
        self.commands.stop_all();
    }
}
