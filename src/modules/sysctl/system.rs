//! Kernel parameters: their values in /proc/sys, and the files that set them at boot.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use crate::base::{Context, Error, Result, Value};
use crate::host::journal::Subject;
use crate::host::lines::{joined, one_line, one_word};
use crate::host::{Host, Observer, TextFile};

pub fn default_file(host: &Observer) -> &'static str {
    // Debian 13 has no sysctl.conf, and its systemd would not read one. An image of it may be set up before it boots.
    let has_only_folder = !host.exists("/etc/sysctl.conf") && host.exists("/etc/sysctl.d");
    if host.runs_systemd() || has_only_folder { "/etc/sysctl.d/99-salt.conf" } else { "/etc/sysctl.conf" }
}

/// In a name that dots divide, a slash stands for a dot: `net.ipv4.conf.eth0/100.forwarding`.
fn path(name: &str) -> Result<PathBuf> {
    one_word("A sysctl's name", name)?;
    let parts: Vec<_> = match name.chars().find(|c| matches!(c, '.' | '/')) {
        Some('/') => name.split('/').map(String::from).collect(),
        _ => name.split('.').map(|part| part.replace('/', ".")).collect(),
    };
    if name.starts_with(['-', ';']) || name.contains('=') || parts.iter().any(|part| part.trim_matches('.').is_empty())
    {
        return Err(Error::execution(format!("'{name}' is not the name of a sysctl")));
    }
    Ok(format!("/proc/sys/{}", parts.join("/")).into())
}

/// `None` if the kernel has no such parameter, or does not show it.
pub fn get(host: &Observer, name: &str) -> Result<Option<String>> {
    Ok(host.peek(path(name)?).map(|value| value.trim_end().into()))
}

pub fn assign(host: &Host, name: &str, value: &str) -> Result<()> {
    host.refuse_if_read_only()?;
    let path = path(name)?;
    one_line("A sysctl's value", value)?;
    if !host.is_file(&path) {
        return Err(Error::execution(format!("sysctl {name} does not exist")));
    }
    let write =
        || File::options().write(true).open(path).and_then(|mut it| it.write_all(format!("{value}\n").as_bytes()));
    host.noting(Subject::new(KIND, name), state, || write().context(|| "the kernel refused it"))
}

pub const KIND: &str = "sysctl";

pub fn state(host: &Observer, name: &str) -> Result<Value> {
    get(host, name).map(Into::into)
}

pub fn restore(host: &Host, name: &str, state: &Value) -> Result<()> {
    assign(host, name, state.as_str().unwrap_or_default())
}

/// The kernel puts tabs between a value's parts.
pub fn are_same(a: &str, b: &str) -> bool {
    a.split_whitespace().eq(b.split_whitespace())
}

/// The name and value on a line of a file.
pub fn setting(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=').filter(|_| !line.trim_start().starts_with(['#', ';']))?;
    Some((name.trim(), value.trim()))
}

/// How a wanted value compares with the host.
pub struct Parameter {
    name: String,
    value: String,
    file: TextFile,
    pub live: Option<String>,
    /// The value on the last line that sets it.
    pub stored: Option<String>,
}

impl Parameter {
    pub fn examine(host: &Observer, name: &str, value: &str, file: Option<&str>) -> Result<Self> {
        one_line("A sysctl's value", value)?;
        let (live, file) = (get(host, name)?, TextFile::open(host, file.unwrap_or(default_file(host)))?);
        let stored = file.text.lines().filter_map(setting).rfind(|it| it.0 == name).map(|it| it.1.into());
        Ok(Self { name: name.into(), value: value.into(), file, live, stored })
    }

    pub fn is_live(&self) -> bool {
        self.live.as_ref().is_some_and(|live| are_same(live, &self.value))
    }

    pub fn is_stored(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| are_same(stored, &self.value))
    }

    /// The file comes first, as in Salt: a parameter may appear only once its module is loaded.
    pub fn persist(&self, host: &Host) -> Result<()> {
        if !self.is_stored() {
            let old = if self.file.exists { &self.file.text } else { "#\n# Kernel sysctl configuration\n#\n" };
            let new = format!("{} = {}", self.name, self.value);
            let lines =
                old.lines().map(|line| if setting(line).is_some_and(|it| it.0 == self.name) { &new } else { line });
            self.file.save_making_folders(host, &joined(lines.chain(self.stored.is_none().then_some(&*new))))?;
        }
        assign(host, &self.name, &self.value)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Component;

    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    #[test]
    fn a_name_may_use_dots_or_slashes() {
        for name in ["net.conf.eth0/1.on", "net/conf/eth0.1/on"] {
            assert_eq!(path(name), Ok("/proc/sys/net/conf/eth0.1/on".into()));
        }
    }

    #[test]
    fn a_read_only_host_assigns_nothing() {
        let refusal = assign(&Host::new(None, true), "natron.no_such_parameter", "1").unwrap_err();
        assert_eq!(refusal.kind, crate::base::ErrorKind::ReadOnly);
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn no_name_leads_out_of_proc_sys(name in "[a./]{0,8}") {
            let leads_out = |path: PathBuf| path.components().any(|part| part == Component::ParentDir);
            prop_assert!(!path(&name).is_ok_and(leads_out));
        }
    }
}
