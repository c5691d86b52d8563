//! Arch's pacman.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use super::backend::{Action, Backend, Database, Step, Transaction, pairs};
use super::{Candidates, Inventory, Packages, Versions};
use crate::base::pattern::glob_matches;
use crate::base::{Context, Error, Map, Result, Value};
use crate::host::files::ScratchFolder;
use crate::host::{Host, Observer, Reply, Tool};

const INSTALLED: &str = "/var/lib/pacman/local";

pub struct Pacman;

fn pacman(operation: &str) -> Tool {
    Tool::new("pacman").args([operation, "--noconfirm"])
}

fn changing(operation: &str) -> Tool {
    pacman(operation).args(["--noprogressbar"])
}

/// What the repositories have of these names or globs, or of all, in the order in which pacman prefers them.
fn listed(on: &Packages, names: &[String]) -> Result<Vec<(String, String)>> {
    let reply = on.consult(pacman("-Sl").operands(&on.options.from_repos))?;
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|pattern| glob_matches(pattern, name));
    let rows = |line| pairs(str::split_once(line, ' ')?.1).next();
    Ok(reply.checked()?.lines().filter_map(rows).filter(|(name, _)| is_wanted(name)).collect())
}

fn pending_upgrades(on: &Packages, tool: Tool) -> Result<Candidates> {
    let listing = on.consult(tool.args(["--print-format", "%n %v"]))?.checked()?;
    Ok(pairs(&listing).filter(|(name, _)| name != "::").collect())
}

/// What a refresh would put on offer for the installed packages. The system's lists stay as they are.
fn upgrades_after_a_refresh(on: &Packages) -> Result<Candidates> {
    let folder = ScratchFolder::new(true)?;
    // pacman 7 downloads as a user of its own.
    let opened = fs::set_permissions(folder.path(), Permissions::from_mode(0o755));
    opened.and_then(|()| symlink(INSTALLED, folder.path().join("local"))).context(|| "cannot copy pacman's lists")?;
    let private = |operation| pacman(operation).option("--dbpath", Some(folder.path())).args(["--logfile=/dev/null"]);
    on.consult(private("-Sy"))?.checked()?;
    pending_upgrades(on, private("-Sup"))
}

/// Arch's packages work only with others of the same day, so to install from lists that are newer than the rest of the
/// system can break it.
pub fn allows_refresh(on: &Packages, floating: &[String]) -> Result<bool> {
    if on.options.system_upgrade.is_some() {
        return Ok(true);
    }
    let upgrades = upgrades_after_a_refresh(on)?;
    if upgrades.keys().all(|name| floating.contains(name)) {
        return Ok(true);
    }
    let known = on.candidates(floating)?;
    let is_known = |name: &String| upgrades.get(name).is_none_or(|newest| known.get(name) == Some(newest));
    if floating.iter().all(is_known) && !Observer.list("/var/lib/pacman/sync").is_empty() {
        return Ok(false);
    }
    Err(Error::execution(
        "This needs newer lists than the rest of the system has, and Arch supports no partial upgrade",
    )
    .hint("set sysupgrade: True, or run pkg.uptodate with refresh first"))
}

impl Database for Pacman {
    fn database(&self) -> &'static [&'static str] {
        &[INSTALLED]
    }

    fn inventory(&self, on: &Packages) -> Result<Inventory> {
        let reply = on.consult(pacman("-Q"))?;
        // Its status is 1 when there are no packages, too.
        let listing = if reply.stderr.contains("error:") { reply.checked()? } else { reply.stdout };
        Ok(Inventory { installed: on.gather(pairs(&listing)), ..Inventory::default() })
    }

    fn providers(&self, on: &Packages, name: &str) -> Result<Vec<String>> {
        Ok(on.consult(pacman("-Qq").operands([name]))?.stdout.lines().map(str::to_owned).collect())
    }

    fn owner(&self, on: &Packages, path: &str) -> Result<Option<String>> {
        let listing = on.consult(pacman("-Qqo").args(["--"]).operands([path]))?.stdout;
        Ok(listing.lines().next().map(str::to_owned))
    }

    fn files(&self, on: &Packages, names: &[String]) -> Result<Vec<String>> {
        Ok(on.consult(pacman("-Qql").operands(names))?.checked()?.lines().map(str::to_owned).collect())
    }

    /// pacman finds out how it is compressed.
    fn file_suffix(&self) -> &'static str {
        ".pkg.tar"
    }

    fn identify(&self, on: &Packages, file: &Path) -> Result<(String, String)> {
        let listing = on.consult(pacman("-Qp").operands([file]))?.checked()?;
        pairs(&listing).next().ok_or_else(|| Error::execution("the file is not a package for pacman"))
    }
}

impl Backend for Pacman {
    fn offered(&self, on: &Packages, names: &[String]) -> Result<Versions> {
        Ok(on.gather(listed(on, names)?))
    }

    fn candidates(&self, on: &Packages, names: &[String]) -> Result<Candidates> {
        Ok(listed(on, names)?.into_iter().rev().fold(Candidates::new(), |mut first, (name, version)| {
            first.insert(name, version);
            first
        }))
    }

    fn upgrades(&self, on: &Packages) -> Result<Candidates> {
        pending_upgrades(on, pacman("-Sup"))
    }

    /// Each repository with whether it was fetched.
    fn refresh(&self, on: &Packages, host: &Host) -> Result<Value> {
        let reply = on.perform(host, pacman("-Sy"))?;
        if !reply.succeeded() {
            return Err(Error::execution(format!("Error refreshing package database: {}", reply.complaint())));
        }
        let outcome = |(first, second): (String, String)| match (first.as_str(), second.as_str()) {
            (name, "is") => Some((name.into(), false.into())),
            (name, "downloading...") | ("downloading", name) => Some((name.split('.').next().into(), true.into())),
            _ => None,
        };
        Ok(pairs(&reply.stdout).filter_map(outcome).collect::<Map>().into())
    }

    fn install(&self, on: &Packages, action: Action, steps: &[Step]) -> Tool {
        let are_named = steps.iter().all(|step| step.file.is_none());
        let repository = on.options.from_repos.first().filter(|_| are_named).map(|name| format!("{name}/"));
        changing(if are_named { "-S" } else { "-U" })
            .flag("--sysupgrade", are_named && on.options.system_upgrade == Some(true))
            .flag("--needed", action != Action::Reinstall)
            .flag("--downloadonly", on.options.download_only)
            .operands(steps.iter().map(|step| repository.clone().unwrap_or_default() + &step.word()))
    }

    fn remove(&self, _: &Packages, steps: &[Step], purge: bool) -> Tool {
        changing(if purge { "-Rsc" } else { "-R" }).operands(steps.iter().map(|step| &step.name))
    }

    fn upgrade(&self, on: &Packages, names: &[String]) -> Tool {
        let tool = if names.is_empty() { changing("-Su") } else { changing("-S").args(["--needed"]) };
        tool.flag("--downloadonly", on.options.download_only).operands(names)
    }

    /// Otherwise pacman fails rather than remove a package that was not named.
    fn removals(&self, on: &Packages, transaction: Transaction, names: &[String]) -> Result<Vec<String>> {
        if transaction != Transaction::Purge {
            return Ok(Vec::new());
        }
        let plan = on.consult(pacman("-Rscp").args(["--print-format", "%n"]).operands(names))?.stdout;
        Ok(plan.lines().map(str::to_owned).collect())
    }

    fn is_locked_out(&self, reply: &Reply) -> bool {
        reply.stderr.contains("unable to lock database") && Path::new("/var/lib/pacman/db.lck").exists()
    }
}
