//! systemd, through `systemctl`.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Action, Boot, LOG_LINES, Listing, Manager, Status, SysV, script, scripts};
use crate::base::{Error, Result};
use crate::host::{Aspect, Follow, Host, Observer, Reply, Tool};

const UNIT_FOLDERS: [&str; 3] = ["/etc/systemd/system", "/lib/systemd/system", "/usr/lib/systemd/system"];
/// The kinds of unit that Salt lists.
const KINDS: [&str; 9] = ["service", "socket", "device", "mount", "automount", "swap", "target", "path", "timer"];

pub struct Systemd {
    pub is_booted: bool,
}

fn unit(name: &str) -> String {
    let has_kind =
        name.rsplit_once('.').is_some_and(|(_, kind)| KINDS.contains(&kind) || ["slice", "scope"].contains(&kind));
    if has_kind { name.into() } else { format!("{name}.service") }
}

/// A unit as Salt lists it: a service without its ending.
fn listed_name(unit: &str) -> Option<String> {
    let (stem, kind) = unit.rsplit_once('.')?;
    KINDS.contains(&kind).then(|| if kind == "service" { stem } else { unit }.to_owned())
}

fn systemctl(words: &[&str], name: &str) -> Tool {
    Tool::new("systemctl").args(["--no-ask-password"]).args(words).args(["--"]).operands([unit(name)])
}

fn mask_link(name: &str, runtime: bool) -> String {
    format!("{}/systemd/system/{}", if runtime { "/run" } else { "/etc" }, unit(name))
}

fn succeeded(reply: Reply) -> Result<()> {
    if reply.succeeded() { Ok(()) } else { Err(Error::execution(reply.complaint())) }
}

fn property<'a>(shown: &'a str, name: &str) -> &'a str {
    shown.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
}

fn has_unit_file(host: &Observer, name: &str) -> bool {
    unit_file(host, name).is_some()
}

/// That of an instance may be its template's.
fn unit_file(host: &Observer, name: &str) -> Option<String> {
    let own = Some(unit(name)).filter(|own| !own.contains('/'))?;
    let template =
        own.split_once('@').zip(own.rsplit_once('.')).map(|((stem, _), (_, kind))| format!("{stem}@.{kind}"));
    let mut paths = [own].into_iter().chain(template).flat_map(|file| UNIT_FOLDERS.map(|it| format!("{it}/{file}")));
    paths.find(|path| host.exists(path))
}

/// systemd calls a unit `indirect` whether or not the units that stand in for it are enabled.
fn are_others_enabled(host: &Observer, name: &str) -> Result<bool> {
    let text = unit_file(host, name).and_then(|path| host.peek(path)).unwrap_or_default();
    let others: Vec<_> =
        text.lines().filter_map(|line| line.trim().strip_prefix("Also=")).flat_map(str::split_whitespace).collect();
    for other in &others {
        if !host.consult(systemctl(&["is-enabled"], other))?.succeeded() {
            return Ok(false);
        }
    }
    Ok(!others.is_empty())
}

fn is_only_a_script(host: &Observer, name: &str) -> bool {
    script(host, name).is_some() && !has_unit_file(host, name)
}

fn parse_status(shown: &str, is_on_disk: impl FnOnce() -> bool) -> Status {
    let (is_loaded, activity) =
        (!matches!(property(shown, "LoadState"), "" | "not-found"), property(shown, "ActiveState"));
    let is_new = !is_loaded && is_on_disk();
    Status {
        // A service goes on running when its unit file is removed.
        exists: is_loaded || is_new || !matches!(activity, "" | "inactive"),
        is_running: matches!(activity, "active" | "reloading" | "refreshing"),
        is_starting: activity == "activating",
        is_stale: is_new || property(shown, "NeedDaemonReload") == "yes",
    }
}

impl Systemd {
    pub fn reload(&self, host: &Host) -> Result<()> {
        succeeded(host.perform_again_on_undo(Tool::new("systemctl").args(["--no-ask-password", "daemon-reload"]))?)
            .map_err(|error| error.at("Problem performing systemctl daemon-reload"))
    }

    /// systemd refuses to start a unit that has failed several times in a row.
    pub fn forget_failures(&self, host: &Host, name: &str) {
        let _ = host.perform(systemctl(&["reset-failed"], name));
    }

    pub fn is_masked(&self, host: &Observer, name: &str, runtime: bool) -> bool {
        let link = mask_link(name, runtime);
        !name.contains('/') && host.link_target(link.as_ref()).is_some_and(|target| target == Path::new("/dev/null"))
    }

    pub fn set_masked(&self, host: &Host, name: &str, runtime: bool, masked: bool) -> Result<()> {
        if self.is_masked(host, name, runtime) == masked {
            return Ok(());
        }
        let verb = if masked { "mask" } else { "unmask" };
        let failure = format!("Failed to {verb} service '{name}'");
        // systemctl would act on an escaped name instead.
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || ":-_.\\@".contains(c)) {
            return Err(Error::execution(format!("{failure}: no unit can have that name")));
        }
        host.note_file(mask_link(name, runtime).as_ref(), Follow::Folders, Aspect::Whole)?;
        if self.is_booted {
            host.run_after_undo(&["systemctl".into(), "--no-ask-password".into(), "daemon-reload".into()])?;
        }
        let reply =
            host.without_notes(|| host.perform(systemctl(&[verb, "--runtime"][..=usize::from(runtime)], name)))?;
        if reply.succeeded() && self.is_masked(host, name, runtime) == masked {
            return Ok(());
        }
        Err(Error::execution(format!("{failure}. Additional info follows:\n\n{}", reply.complaint())))
    }

    /// All of a unit's properties, one `Name=value` a line.
    pub fn show(&self, host: &Observer, name: &str) -> Result<String> {
        host.consult(systemctl(&["show"], name))?.checked()
    }

    /// The units of one of systemctl's tables that have `word` in a column.
    fn select(host: &Observer, table: &str, column: usize, word: &str) -> Result<BTreeSet<String>> {
        let tool = Tool::new("systemctl").args(["--full", "--no-legend", "--no-pager", table]);
        let row = |line: &str| {
            let words: Vec<_> = line.split_whitespace().collect();
            listed_name(words.first()?).filter(|_| words.get(column) == Some(&word))
        };
        Ok(host.consult(tool)?.checked()?.lines().filter_map(row).collect())
    }
}

impl Manager for Systemd {
    fn status(&self, host: &Observer, name: &str) -> Result<Status> {
        // A template has no state of its own.
        if !self.is_booted || name.contains('/') || name.is_empty() || unit(name).contains("@.") {
            return Ok(Status { exists: has_unit_file(host, name), ..Status::default() });
        }
        let shown = host.consult(systemctl(&["show", "--property=LoadState,ActiveState,NeedDaemonReload"], name))?;
        let shown = shown.checked().map_err(|error| error.at(format!("Failed to get information on unit '{name}'")))?;
        Ok(parse_status(&shown, || has_unit_file(host, name) || script(host, name).is_some()))
    }

    fn boot(&self, host: &Observer, name: &str) -> Result<Boot> {
        if is_only_a_script(host, name) {
            return SysV.boot(host, name);
        }
        // `show` has this too, but as it was at the last reload.
        let mut reply = host.consult(systemctl(&["is-enabled"], name))?;
        if reply.stdout.trim() == "alias" && self.is_booted {
            let shown = host.consult(systemctl(&["show", "--property=Id"], name))?.checked()?;
            reply = host.consult(systemctl(&["is-enabled"], property(&shown, "Id")))?;
        }
        Ok(match (reply.succeeded(), reply.stdout.trim()) {
            (false, _) | (true, "enabled-runtime") => Boot::Disabled,
            (true, "indirect") if !are_others_enabled(host, name)? => Boot::Disabled,
            (true, "enabled" | "indirect") => Boot::Enabled,
            (true, _) => Boot::Fixed,
        })
    }

    fn list(&self, host: &Observer, which: Listing) -> Result<Vec<String>> {
        let files = |state| Self::select(host, "list-unit-files", 1, state);
        let mut names = match which {
            Listing::All => {
                UNIT_FOLDERS.iter().flat_map(|it| host.list(it)).filter_map(|it| listed_name(&it)).collect()
            }
            Listing::Enabled => files("enabled")?,
            Listing::Disabled => files("disabled")?,
            Listing::Static => files("static")?,
            Listing::Running => Self::select(host, "list-units", 3, "running")?,
        };
        if which != Listing::Running {
            let scripts = if which == Listing::All { scripts(host) } else { SysV.list(host, which)? };
            names.extend(scripts.into_iter().filter(|name| !has_unit_file(host, name)));
        }
        Ok(names.into_iter().collect())
    }

    fn control(&self, host: &Host, name: &str, action: Action, no_block: bool) -> Result<bool> {
        // In a chroot, systemctl would ignore the request and report success.
        if !self.is_booted {
            return Err(Error::execution(format!("cannot {} {name}: systemd is not running", action.verb())));
        }
        let reply = host.perform(systemctl(&[action.verb(), "--no-block"][..=usize::from(no_block)], name))?;
        if action == Action::Stop { Ok(reply.succeeded()) } else { succeeded(reply).map(|()| true) }
    }

    fn set_enabled(&self, host: &Host, name: &str, enabled: bool) -> Result<()> {
        // systemctl would take it for the path of a unit file to link.
        if name.contains('/') {
            return Err(Error::execution(format!("'{name}' is not the name of a unit")));
        }
        match (is_only_a_script(host, name), enabled) {
            (true, true) => SysV.set_enabled(host, name, true),
            (true, false) => SysV.unlink(host, name),
            (false, _) => succeeded(host.perform(systemctl(&[if enabled { "enable" } else { "disable" }], name))?),
        }
    }

    fn account(&self, host: &Observer, name: &str) -> Option<String> {
        let shown = systemctl(&["show", "--property=ActiveState,SubState,Result,ExecMainStatus"], name);
        let shown = self.is_booted.then(|| host.consult(shown).ok()?.checked().ok())??;
        // The last lines may still be on their way to the journal.
        let _ = host.consult(Tool::new("journalctl").args(["--sync"]));
        let log =
            Tool::new("journalctl").args(["--no-pager", "--quiet", "--boot", "--output=cat", "--lines", LOG_LINES]);
        let log =
            host.consult(log.args([format!("--unit={}", unit(name))])).map(|reply| reply.stdout).unwrap_or_default();
        Some(format!("{}: {}\n{}", unit(name), Vec::from_iter(shown.lines()).join(" "), log).trim_end().into())
    }

    fn systemd(&self) -> Option<&Systemd> {
        Some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_without_a_kind_is_a_service() {
        let names = ["nginx", "php8.2-fpm", "rpc-mount", "apt-daily.timer", "getty@tty1"].map(unit);
        assert_eq!(
            names,
            ["nginx.service", "php8.2-fpm.service", "rpc-mount.service", "apt-daily.timer", "getty@tty1.service"]
        );
    }

    #[test]
    fn a_unit_that_only_the_disk_knows_is_stale() {
        let unknown = "LoadState=not-found\nActiveState=inactive\nNeedDaemonReload=no\n";
        assert_eq!(parse_status(unknown, || false), Status::default());
        assert_eq!(parse_status(unknown, || true), Status { exists: true, is_stale: true, ..Status::default() });
    }
}
