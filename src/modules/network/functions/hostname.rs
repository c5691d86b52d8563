//! `network.mod_hostname`.

use std::path::Path;

use crate::base::{Error, Result};
use crate::engine::{Ctx, functions};
use crate::host::{Follow, Ownership, Tool};
use crate::modules::file::functions::edit::{Backup, Edit, lines};

const LONGEST: usize = 64;

functions! {
    /// Rename the host, now and for later boots, and in /etc/hosts.
    struct ModHostname as "network.mod_hostname" => mod_hostname {
        /// The new name.
        hostname: Option<String>,
    }
}

fn mod_hostname(args: ModHostname, cx: &Ctx) -> Result<bool> {
    Ok(args.hostname.map(|name| rename(cx, &name)).transpose()?.is_some())
}

fn rename(cx: &Ctx, new: &str) -> Result<()> {
    let is_label = |label: &str| {
        !label.is_empty()
            && !label.starts_with('-')
            && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    if new.len() > LONGEST || !new.split('.').all(is_label) {
        let error = Error::invocation(format!("'{new}' cannot be a host's name"));
        return Err(error.hint(format!("use up to {LONGEST} letters, digits, dashes and dots")));
    }
    let (host, file) = (cx.host(), Path::new("/etc/hostname"));
    let stored =
        host.peek(file).and_then(|text| Some(text.lines().find(|line| !line.starts_with('#'))?.trim().to_owned()));
    let old = stored.filter(|name| !name.is_empty()).unwrap_or_else(|| host.uname().nodename);
    if host.runs_systemd() && host.which("hostnamectl").is_some() {
        host.perform(Tool::new("hostnamectl").args(["set-hostname"]).operands([new]))?.checked()?;
    } else {
        host.set_nodename(new)?;
    }
    if host.peek(file).is_none_or(|text| text.trim() != new) {
        host.write_file(file, Follow::Trusted, Ownership::default(), format!("{new}\n").as_bytes())?;
    }
    change_lines(cx, "/etc/hosts", &|line| renamed_in(line, &old, new))?;
    change_lines(cx, "/etc/sysconfig/network", &|line| {
        let quote = line.strip_prefix("HOSTNAME=")?.get(..1).filter(|first| ["\"", "'"].contains(first)).unwrap_or("");
        Some(format!("HOSTNAME={quote}{new}{quote}"))
    })?;
    match host.uname().nodename {
        now if now.eq_ignore_ascii_case(new) => Ok(()),
        now => Err(Error::execution(format!("The host is still called {now}"))),
    }
}

/// A line of /etc/hosts with the new name, if it had the old. `localhost` must stay what it is.
fn renamed_in(line: &str, old: &str, new: &str) -> Option<String> {
    let mut words: Vec<_> = line.split_whitespace().collect();
    let place = words.iter().take_while(|word| !word.starts_with('#')).position(|word| *word == old)?;
    words[place] = new;
    (old != new && old.split('.').next() != Some("localhost")).then(|| words.join("\t"))
}

/// `change` gives a line's new text, without its end. A missing file stays so.
fn change_lines(cx: &Ctx, path: &str, change: &dyn Fn(&str) -> Option<String>) -> Result<()> {
    if !cx.host().is_file(path.as_ref()) {
        return Ok(());
    }
    let mut edit = Edit::open(cx.host(), path.as_ref())?;
    let changed = |line: &str| {
        let text = line.trim_end_matches(['\r', '\n']);
        change(text).map_or(line.into(), |new| new + &line[text.len()..])
    };
    edit.new = lines(&edit.old).map(changed).collect();
    edit.commit(cx, &Backup::default())
}
