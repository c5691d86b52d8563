//! The `sshconfig` and `sshknownhosts` rosters.

use std::path::{Path, PathBuf};

use super::host::split_address;
use super::{Draft, Entry, Severity};
use crate::base::config::{Settings, expand_home};
use crate::base::{Error, Result, Value};
use crate::ssh;

pub fn read_config(settings: &Settings, draft: &mut Draft) -> Result<()> {
    let path = config_file(settings)?;
    let aliases = ssh::host_aliases(&path)?;
    // The file's User and Port apply by themselves, unless a setting would hide them. In Salt they beat the settings.
    let has_rival = ["roster_defaults", "ssh_user", "ssh_port"].iter().any(|key| settings.get(key).is_some());
    let logins = if has_rival { ssh::users_and_ports(&path, &aliases)? } else { vec![(None, None); aliases.len()] };
    if aliases.is_empty() {
        draft
            .problems
            .add(Severity::Mistake, Error::config("no `Host` line has a name without wildcards").at(path.display()));
    }
    for (alias, (user, port)) in aliases.into_iter().zip(logins) {
        add(&alias, &alias, [("user", user.into()), ("port", port.into())], &path, draft);
    }
    Ok(())
}

pub fn read_known_hosts(settings: &Settings, draft: &mut Draft) -> Result<()> {
    let path = settings.path("ssh_known_hosts_file")?.unwrap_or_else(|| expand_home("~/.ssh/known_hosts"));
    let hosts = ssh::plain_hosts(&path)?;
    if hosts.is_empty() {
        let error = Error::config("no host is named").at(path.display());
        draft.problems.add(Severity::Mistake, error.hint("hashed names (HashKnownHosts) cannot be listed"));
    }
    for (host, port) in hosts {
        let id = port.map_or_else(|| host.clone(), |port| format!("{host}:{port}"));
        add(&id, &host, [("port", port.into())], &path, draft);
    }
    Ok(())
}

pub fn is_alias(name: &str, settings: &Settings) -> bool {
    config_file(settings)
        .and_then(|path| ssh::host_aliases(&path))
        .is_ok_and(|all| all.iter().any(|alias| alias == name))
}

fn config_file(settings: &Settings) -> Result<PathBuf> {
    Ok(settings.path("ssh_config_file")?.unwrap_or_else(|| expand_home("~/.ssh/config")))
}

/// These files serve other programs too, so a name that is of no use here is not an error.
fn add<const N: usize>(id: &str, host: &str, more: [(&str, Value); N], path: &Path, draft: &mut Draft) {
    let place = path.display().to_string();
    if let Err(error) = split_address(host) {
        return draft.problems.add(Severity::Mistake, error.at(place).hint("it is skipped"));
    }
    let values = [("host", host.into())].into_iter().chain(more).filter(|(_, value)| !value.is_null());
    draft.add(Entry::of_values(id, values, &place));
}
