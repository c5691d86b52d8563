//! Python's salt-minion: finding it, stopping it, and putting it back.

use std::path::{Path, PathBuf};

use super::processes;
use super::service::{Manager, Service};
use crate::base::config::Settings;
use crate::base::{Error, ErrorKind, Result, msgpack};
use crate::host::Observer;
use crate::minion;

const NAME: &str = "salt-minion";

#[derive(Clone, Debug, PartialEq)]
pub struct Predecessor {
    /// It starts at boot.
    pub enabled: bool,
    /// It runs as a service.
    pub active: bool,
    /// Starts it, if it runs but not as a service.
    pub command: Vec<String>,
}

/// A salt-minion that runs, or would after a boot, and its configuration folder if it names one.
pub fn find(manager: Manager) -> Result<Option<(Predecessor, Option<PathBuf>)>> {
    let (service, running) = (Service { manager, name: NAME }, running());
    let mut folders: Vec<_> = running.iter().map(|(pid, words)| config_dir(*pid, words)).collect();
    folders.dedup();
    if folders.len() > 1 {
        return Err(Error::new(ErrorKind::Conflict, "several salt-minions run here, each with its own configuration")
            .hint("stop all but one"));
    }
    let (enabled, active) = (service.is_enabled(), !running.is_empty() && service.is_running());
    let folder = folders.pop().flatten();
    let mut command = Vec::new();
    if let Some((pid, words)) = running.first().filter(|_| !active) {
        let start = &words[..program_length(words).unwrap_or_default()];
        let absolute = |word: &String| match word.contains('/') {
            true => seen_from(*pid, word).display().to_string(),
            false => word.clone(),
        };
        command.extend(start.iter().map(absolute).chain(["-d".into()]));
        command.extend(folder.iter().map(|folder| format!("--config-dir={}", folder.display())));
    }
    Ok((enabled || !running.is_empty()).then_some((Predecessor { enabled, active, command }, folder)))
}

/// The id that a minion with these settings has, unless it would have to guess one.
pub fn configured_id(settings: &Settings) -> Result<Option<String>> {
    let is_known = settings.text("id")?.is_some() || minion::id_file(settings)?.is_some_and(|file| file.exists());
    is_known.then(|| minion::identity(settings).map(|identity| identity.id)).transpose()
}

/// Stopping salt-minion would cut its jobs short.
pub fn require_idle(cache_dir: &Path) -> Result<()> {
    let (host, folder, running) = (Observer, cache_dir.join("proc"), running());
    for jid in host.list(&folder.to_string_lossy()) {
        let job = host.read(&folder.join(&jid)).ok().flatten().and_then(|bytes| msgpack::read(&bytes).ok());
        let pid = job.and_then(|job| job.get("pid")?.as_int::<u32>());
        if running.iter().any(|(other, _)| Some(*other) == pid) {
            return Err(Error::new(ErrorKind::Conflict, format!("salt-minion is running job {jid}"))
                .hint("adopt the host when that has ended"));
        }
    }
    Ok(())
}

impl Predecessor {
    pub fn stop(&self, manager: Manager) -> Result<()> {
        let service = Service { manager, name: NAME };
        if self.enabled {
            service.disable()?;
        }
        // Even a service that is not active may be about to restart.
        service.stop()?;
        processes::end(&running().into_iter().map(|(pid, _)| pid).collect::<Vec<_>>())
    }

    pub fn put_back(&self, manager: Manager) -> Result<()> {
        let service = Service { manager, name: NAME };
        if self.enabled {
            service.enable()?;
        }
        if self.active && !service.is_running() {
            service.start()?;
        } else if !self.command.is_empty() && running().is_empty() {
            processes::run(&self.command.iter().map(String::as_str).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

fn running() -> Vec<(u32, Vec<String>)> {
    processes::all().filter(|(_, words)| program_length(words).is_some()).collect()
}

/// How many of the words name salt-minion: its script, perhaps after Python, or a package's `run minion`.
fn program_length(words: &[String]) -> Option<usize> {
    fn file_name(word: &str) -> &str {
        word.rsplit('/').next().unwrap_or_default()
    }
    let first = words.first()?;
    if file_name(first).contains("python") {
        let script = 1 + words[1..].iter().position(|word| !word.starts_with('-'))?;
        (file_name(&words[script]) == NAME).then_some(script + 1)
    } else if first.ends_with("salt/run/run") {
        (words.get(1)? == "minion").then_some(2)
    } else {
        (file_name(first) == NAME).then_some(1)
    }
}

fn config_dir(pid: u32, words: &[String]) -> Option<PathBuf> {
    let named = words.iter().enumerate().find_map(|(at, word)| match word.as_str() {
        "-c" | "-dc" | "--config-dir" => words.get(at + 1).map(String::as_str),
        _ => word.strip_prefix("--config-dir=").or_else(|| word.strip_prefix("-c")),
    });
    named.map(|folder| seen_from(pid, folder))
}

fn seen_from(pid: u32, path: &str) -> PathBuf {
    std::fs::read_link(format!("/proc/{pid}/cwd")).unwrap_or_else(|_| "/".into()).join(path).components().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(String::from).collect()
    }

    #[test]
    fn salt_minion_is_told_from_programs_that_only_name_it() {
        for (line, length) in [
            ("/opt/saltstack/salt/bin/python3.10 /usr/bin/salt-minion MultiMinionProcessManager", Some(2)),
            ("/usr/libexec/platform-python -s /usr/bin/salt-minion -d", Some(3)),
            ("/opt/saltstack/salt/run/run minion", Some(2)),
            ("salt-minion", Some(1)),
            ("/opt/saltstack/salt/run/run master", None),
            ("python3 report.py salt-minion", None),
            ("python3", None),
            ("journalctl -fu salt-minion", None),
            ("vi /etc/init.d/salt-minion", None),
        ] {
            assert_eq!(program_length(&words(line)), length, "{line}");
        }
    }

    #[test]
    fn its_folder_is_found_in_every_spelling() {
        for flags in ["-c /srv/a", "-c/srv/a", "-dc /srv/a/", "--config-dir /srv/a", "-d --config-dir=/srv/a"] {
            assert_eq!(config_dir(0, &words(&format!("salt-minion {flags}"))), Some("/srv/a".into()), "{flags}");
        }
        assert_eq!(config_dir(0, &words("salt-minion -d -l debug")), None);
    }
}
