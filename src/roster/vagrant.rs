//! The `vagrant` roster: the machines of the Vagrantfile at or above the working folder.

use std::process::{Command, Stdio};

use super::{Draft, Entry};
use crate::base::config::Settings;
use crate::base::{Context, Error, Result, Value};

const ORIGIN: &str = "vagrant ssh-config";

pub fn read(settings: &Settings, draft: &mut Draft) -> Result<()> {
    let in_defaults = settings.map("roster_defaults")?.contains_key("sudo");
    let adds_sudo = !in_defaults && settings.get("ssh_sudo").is_none();
    let add = |config: &str, draft: &mut Draft| parse(config, adds_sudo).into_iter().for_each(|it| draft.add(it));
    if let Ok(config) = vagrant(&["ssh-config"]) {
        add(&config, draft);
        return Ok(());
    }
    // Vagrant gives up at the first machine that is down.
    for name in machine_names(&vagrant(&["status", "--machine-readable"])?) {
        match vagrant(&["ssh-config", "--", name]) {
            Ok(config) => add(&config, draft),
            Err(error) => {
                let refusal = Some(error.hint(format!("start it with: vagrant up {name}")));
                draft.add(Entry { refusal, ..Entry::of_values(name, [], ORIGIN) });
            }
        }
    }
    Ok(())
}

fn vagrant(words: &[&str]) -> Result<String> {
    let ran = Command::new("vagrant").args(words).env("VAGRANT_CHECKPOINT_DISABLE", "1").stdin(Stdio::null()).output();
    let ran = ran.context(|| "cannot run vagrant")?;
    let [stdout, stderr] = [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if ran.status.success() {
        return Ok(stdout.into());
    }
    let why = stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    Err(Error::config(format!("vagrant {} failed: {why}", words[0])))
}

/// Its lines are `TIME,MACHINE,TYPE,DATA`.
fn machine_names(status: &str) -> impl Iterator<Item = &str> {
    status.lines().filter_map(|line| match line.split(',').collect::<Vec<_>>()[..] {
        [_, name, "state", ..] => Some(name),
        _ => None,
    })
}

/// Plugins may print other lines, which are not indented.
pub(super) fn parse(config: &str, adds_sudo: bool) -> Vec<Entry> {
    let (mut lines, mut entries) = (config.lines().peekable(), Vec::new());
    while let Some(line) = lines.next() {
        let Some(name) = line.strip_prefix("Host ") else { continue };
        let (mut values, mut options) = (Vec::<(&str, Value)>::new(), Vec::<Value>::new());
        while let Some(line) = lines.next_if(|line| line.starts_with(' ')) {
            match line.trim().split_once(' ') {
                Some(("HostName", address)) => values.push(("host", address.into())),
                Some(("Port", port)) => values.push(("port", port.into())),
                Some(("User", user)) => {
                    values.push(("user", user.into()));
                    values.extend((adds_sudo && user != "root").then(|| ("sudo", true.into())));
                }
                Some(("IdentityFile", file)) if values.iter().all(|(key, _)| *key != "priv") => {
                    values.push(("priv", file.trim_matches('"').into()));
                }
                Some((keyword, value)) => options.push(format!("{keyword}={value}").into()),
                None => {}
            }
        }
        values.push(("ssh_options", options.into_iter().collect()));
        entries.push(Entry::of_values(name.trim(), values, ORIGIN));
    }
    entries
}
