//! Debian's apt.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::backend::{Action, Backend, Database, Step, Transaction};
use super::{Candidates, Hold, Inventory, Manager, Packages, Versions, Want, dpkg};
use crate::base::{Context, Error, Map, Result, Value};
use crate::host::files::ScratchFolder;
use crate::host::{Host, Observer, Reply, Tool};

const LISTS: &str = "/var/lib/apt/lists";

pub struct Apt;

pub(super) fn apt(on: &Packages, program: &str) -> Tool {
    // Otherwise an unknown name with a dot in it is a regular expression, and all that it matches is installed.
    let mut tool = Tool::new(program).args(["-q", "-o", "APT::Cmd::Pattern-Only=true"]);
    if let Some(folder) = &on.lists {
        for (key, name) in [("Dir::State::lists", "lists"), ("Dir::Cache", "cache")] {
            tool = tool.option("-o", Some(format!("{key}={}", folder.join(name).display())));
        }
    }
    if on.is_read_only {
        // Even a query stores these. A private copy of the lists has a cache of its own.
        let caches = ["Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache="].into_iter().filter(|_| on.lists.is_none());
        tool = tool.args(caches.chain(["Dir::Log::Planner="]).flat_map(|setting| ["-o", setting]));
    }
    // needrestart, too, asks nothing when debconf does not.
    tool.env("DEBIAN_FRONTEND", "noninteractive")
        .env("APT_LISTBUGS_FRONTEND", "none")
        .env("APT_LISTCHANGES_FRONTEND", "none")
        .env("UCF_FORCE_CONFFOLD", "1")
}

fn from_release(on: &Packages, tool: Tool) -> Tool {
    tool.option("-o", on.options.from_repos.first().map(|release| format!("APT::Default-Release={release}")))
}

/// apt-get, with an answer to every question.
fn apt_get(on: &Packages) -> Tool {
    let options = &on.options;
    let conffiles: &[&str] = if options.new_conffiles { &["confnew"] } else { &["confold", "confdef"] };
    let force = |tool: Tool, what: &&str| tool.option("-o", Some(format!("DPkg::Options::=--force-{what}")));
    conffiles
        .iter()
        .fold(apt(on, "apt-get").args(["-y"]), force)
        .flag("--force-yes", options.force_yes)
        .flag("--allow-unauthenticated", options.skip_verify)
        .flag("--allow-downgrades", options.allow_downgrades)
        .flag("--download-only", options.download_only)
        .args(options.recommends.map(|yes| if yes { "--install-recommends" } else { "--no-install-recommends" }))
}

impl Database for Apt {
    fn database(&self) -> &'static [&'static str] {
        &[dpkg::STATUS, dpkg::JOURNAL]
    }

    fn inventory(&self, on: &Packages) -> Result<Inventory> {
        dpkg::inventory(on)
    }

    fn owner(&self, _: &Packages, path: &str) -> Result<Option<String>> {
        dpkg::owner(path)
    }

    fn files(&self, on: &Packages, names: &[String]) -> Result<Vec<String>> {
        let mut files = dpkg::files(on, names)?;
        files.sort();
        files.dedup();
        Ok(files)
    }

    fn file_suffix(&self) -> &'static str {
        ".deb"
    }

    fn identify(&self, on: &Packages, file: &Path) -> Result<(String, String)> {
        let control = Observer.consult(Tool::new("dpkg-deb").args(["--field"]).operands([file]))?.checked()?;
        let [name, architecture, version] = dpkg::fields(&control, ["Package", "Architecture", "Version"]);
        Ok((on.full_name(name, architecture), version.into()))
    }
}

impl Backend for Apt {
    fn offered(&self, on: &Packages, names: &[String]) -> Result<Versions> {
        let verb = if names.is_empty() { "dump" } else { "show" };
        let reply = on.consult(apt(on, "apt-cache").args([verb]).operands(names))?;
        if reply.stderr.contains("No packages found") {
            return Ok(Versions::new());
        }
        let listing = reply.checked()?;
        Ok(if names.is_empty() { read_dump(on, &listing) } else { read_records(on, &listing) })
    }

    fn candidates(&self, on: &Packages, names: &[String]) -> Result<Candidates> {
        let tool = from_release(on, apt(on, "apt-cache")).args(["policy"]).operands(names);
        Ok(read_policy(&on.consult(tool)?.checked()?))
    }

    fn upgrades(&self, on: &Packages) -> Result<Candidates> {
        let verb = if on.options.dist_upgrade == Some(false) { "upgrade" } else { "dist-upgrade" };
        let reply = on.consult(from_release(on, apt(on, "apt-get")).args(["--just-print", verb]))?;
        if !reply.succeeded() {
            return Err(Error::execution(format!("Failed to get upgrades: {}", reply.complaint())));
        }
        Ok(simulated(&reply.stdout, "Conf").map(|(name, version)| (name.into(), version.into())).collect())
    }

    fn refresh(&self, on: &Packages, host: &Host) -> Result<Value> {
        if lists_are_fresh(on) {
            return Ok(Map::new().into());
        }
        read_update(on, &on.perform(host, apt(on, "apt-get").args(["update"]))?)
    }

    fn install(&self, on: &Packages, action: Action, steps: &[Step]) -> Tool {
        let are_named = steps.iter().all(|step| step.file.is_none());
        (if are_named { from_release(on, apt_get(on)) } else { apt_get(on) })
            .flag("--only-upgrade", on.options.only_upgrade)
            // A package from a file often adds its own repository, and must not be put back when that updates it.
            .flag("--allow-downgrades", action == Action::Downgrade && are_named)
            .flag("--reinstall", action == Action::Reinstall)
            .args(["install"])
            .operands(steps.iter().map(Step::word))
    }

    fn remove(&self, on: &Packages, steps: &[Step], purge: bool) -> Tool {
        let verb = if purge { "purge" } else { "remove" };
        apt(on, "apt-get").args(["-y", verb]).operands(steps.iter().map(|step| &step.name))
    }

    fn upgrade(&self, on: &Packages, names: &[String]) -> Tool {
        if names.is_empty() {
            return apt_get(on).args([if on.options.dist_upgrade == Some(true) { "dist-upgrade" } else { "upgrade" }]);
        }
        from_release(on, apt_get(on)).args(["--only-upgrade", "install"]).operands(names)
    }

    fn removals(&self, on: &Packages, transaction: Transaction, names: &[String]) -> Result<Vec<String>> {
        let verb = match transaction {
            Transaction::Remove | Transaction::Purge => "remove",
            Transaction::Upgrade if names.is_empty() && on.options.dist_upgrade == Some(true) => "dist-upgrade",
            Transaction::Install | Transaction::Upgrade => "install",
        };
        let plan = on.consult(from_release(on, apt(on, "apt-get")).args(["--just-print", verb]).operands(names))?;
        Ok(simulated(&plan.stdout, "Remv").map(|(name, _)| name.into()).collect())
    }

    fn holds(&self, on: &Packages) -> Result<Vec<Hold>> {
        let hold = |(name, _): (&String, _)| Hold { name: name.clone(), entry: name.clone(), version: None };
        Ok(on.inventory()?.selections.iter().filter(|(_, selection)| *selection == "hold").map(hold).collect())
    }

    fn hold(&self, on: &Packages, want: &Want) -> Result<Tool> {
        // dpkg passes over a package that it has never seen.
        let is_known = on.inventory()?.selections.contains_key(on.plain_name(&want.name));
        Ok(if is_known {
            dpkg::select(&want.name, "hold")
        } else {
            apt(on, "apt-mark").args(["hold"]).operands([&want.name])
        })
    }

    fn unhold(&self, _: &Packages, hold: &Hold) -> Result<Tool> {
        Ok(dpkg::select(&hold.name, "install"))
    }

    fn is_locked_out(&self, reply: &Reply) -> bool {
        // A package's own script may print the same words.
        !reply.stderr.contains("dpkg returned an error code (1)")
            && ["Could not get lock", "locked by another process"].iter().any(|words| reply.stderr.contains(words))
    }
}

impl Packages {
    /// What was installed only for packages that have gone.
    pub fn unneeded(&self) -> Result<Vec<String>> {
        if self.manager != Manager::Apt {
            return Err(self.lacks("list_only"));
        }
        let plan = self.consult(apt(self, "apt-get").args(["--just-print", "autoremove"]))?.checked()?;
        let mut names: Vec<_> = simulated(&plan, "Remv").map(|(name, _)| name.to_owned()).collect();
        names.sort();
        Ok(names)
    }

    /// Makes `upgrades` list what `upgrade` does, and returns what only `dist_upgrade` would upgrade.
    pub fn keep_back(&mut self) -> Result<Vec<String>> {
        if self.manager != Manager::Apt || self.options.dist_upgrade == Some(true) {
            return Ok(Vec::new());
        }
        self.options.dist_upgrade = Some(true);
        let all = self.upgrades()?;
        self.options.dist_upgrade = Some(false);
        let (plain, inventory) = (if all.is_empty() { Candidates::new() } else { self.upgrades()? }, self.inventory()?);
        Ok(all.into_keys().filter(|name| !plain.contains_key(name) && inventory.installed.contains_key(name)).collect())
    }

    pub fn autoremove(&self, host: &Host, purge: bool, changes: &mut Map) -> Result<()> {
        let tool = match self.manager {
            Manager::Apt => apt(self, "apt-get").flag("--purge", purge).args(["-y", "autoremove"]),
            Manager::Dnf => super::dnf::autoremove(self),
            _ => return Err(self.lacks("pkg.autoremove")),
        };
        self.transact(host, tool, "removing package(s)", changes)
    }
}

pub fn lists_are_fresh(on: &Packages) -> bool {
    let age = fs::metadata(LISTS).and_then(|folder| folder.modified()).ok().and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age < on.options.cache_valid_time)
}

/// The times are kept, so that apt downloads only what has changed.
pub fn copy_lists() -> Result<ScratchFolder> {
    // Hooks would record an update that the system has not had.
    const NO_HOOKS: &str =
        "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n";
    let folder = ScratchFolder::new(true)?;
    let copy = || {
        for name in ["", "lists", "lists/partial", "cache"] {
            fs::create_dir_all(folder.path().join(name))?;
            // apt downloads as a user of its own.
            fs::set_permissions(folder.path().join(name), Permissions::from_mode(0o755))?;
        }
        for name in Observer.list(LISTS).iter().filter(|name| name.contains('_')) {
            let (from, to) = (Path::new(LISTS).join(name), folder.path().join("lists").join(name));
            // A link leads to a local repository, and apt makes it again.
            if let Some(info) = from.symlink_metadata().ok().filter(fs::Metadata::is_file) {
                fs::copy(&from, &to)?;
                File::open(&to)?.set_modified(info.modified()?)?;
            }
        }
        fs::write(folder.path().join("apt.conf"), NO_HOOKS)
    };
    copy().context(|| format!("cannot copy {LISTS}"))?;
    Ok(folder)
}

pub fn refresh_copy(on: &Packages) -> Result<()> {
    let tool = apt(on, "apt-get").option("-c", on.lists.as_ref().map(|folder| folder.join("apt.conf")));
    read_update(on, &on.consult(tool.args(["update"]))?).map(drop)
}

/// Each index with whether it was fetched, or `None` if it was current.
fn read_update(on: &Packages, reply: &Reply) -> Result<Value> {
    if !reply.succeeded() {
        return Err(Error::execution(reply.complaint()));
    }
    let (mut indexes, mut failed) = (Map::new(), Vec::new());
    for (mark, index) in reply.stdout.lines().filter_map(|line| line.split_once(' ')) {
        let index = index.split_whitespace().collect::<Vec<_>>().join(" ");
        let without_size = index.split_once(" [").filter(|_| index.ends_with("B]")).map_or(&*index, |it| it.0);
        match mark.split(':').next() {
            Some("Get") => indexes.insert(without_size.into(), true.into()),
            Some("Hit") => indexes.insert((&index).into(), Value::Null),
            Some("Ign" | "Err") => indexes.insert((&index).into(), false.into()),
            _ => None,
        };
        failed.extend(mark.starts_with("Err").then_some(index));
    }
    on.memo.unreached.replace(failed.clone());
    if on.options.strict_refresh && !failed.is_empty() {
        return Err(Error::execution(format!("Error getting repos: {}", failed.join(", "))));
    }
    Ok(indexes.into())
}

pub(super) fn read_policy(listing: &str) -> Candidates {
    let (mut candidates, mut name) = (Candidates::new(), "");
    for line in listing.lines() {
        match line.trim_start().strip_prefix("Candidate: ") {
            Some("(none)") => {}
            Some(version) => drop(candidates.insert(name.into(), version.into())),
            None if !line.starts_with(' ') => name = line.trim_end_matches(':'),
            None => {}
        }
    }
    candidates
}

pub(super) fn read_records(on: &Packages, listing: &str) -> Versions {
    let records = listing.split("\n\n").map(|record| dpkg::fields(record, ["Package", "Architecture", "Version"]));
    on.gather(
        records.filter(|it| !it[2].is_empty()).map(|[name, kind, version]| (on.full_name(name, kind), version.into())),
    )
}

pub(super) fn read_dump(on: &Packages, listing: &str) -> Versions {
    let mut name = "";
    on.gather(listing.lines().filter_map(|line| {
        name = line.strip_prefix("Package: ").unwrap_or(name);
        Some((name.into(), line.strip_prefix(" Version: ")?.into()))
    }))
}

/// The name and version in each line of a simulation, such as `Conf vim (2:9.0 Debian:12 [amd64])`.
pub(super) fn simulated<'a>(plan: &'a str, verb: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    plan.lines().filter_map(move |line| {
        let mut words = line.strip_prefix(verb)?.strip_prefix(' ')?.split(' ');
        Some((words.next()?, words.next()?.trim_start_matches('(')))
    })
}
