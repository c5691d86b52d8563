//! Alpine's apk. Its database is a text file, and is read directly.

use std::io::Read;
use std::path::Path;

use super::backend::{Action, Backend, Database, Step, Transaction, newest, split_release};
use super::{Candidates, Inventory, Packages, Versions};
use crate::base::{Context, Error, Map, Result, Value};
use crate::host::{Host, Observer, Reply, Tool};

const DATABASE: &[&str] = &["/lib/apk/db/installed", "/usr/lib/apk/db/installed"];

pub struct Apk;

fn apk(on: &Packages, verb: &str) -> Tool {
    let repositories = on.options.from_repos.iter().map(|address| format!("--repository={address}"));
    Tool::new("apk").args([verb, "--no-progress"]).flag("--allow-untrusted", on.options.skip_verify).args(repositories)
}

fn database() -> Result<String> {
    let missing = || Error::execution(format!("cannot list the packages: cannot read {}", DATABASE[0]));
    DATABASE.iter().find_map(|path| Observer.peek(path)).ok_or_else(missing)
}

fn field<'a>(record: &'a str, key: &str) -> Option<&'a str> {
    record.lines().find_map(|line| line.strip_prefix(key))
}

pub(super) fn read_database(text: &str) -> Inventory {
    let mut inventory = Inventory::default();
    for record in text.split("\n\n") {
        let (Some(name), Some(version)) = (field(record, "P:"), field(record, "V:")) else { continue };
        // The flags of a package whose files or scripts failed.
        let is_broken = field(record, "f:").is_some_and(|flags| flags.contains(['f', 's']));
        let list = if is_broken { &mut inventory.broken } else { &mut inventory.installed };
        list.insert(name.into(), vec![version.into()]);
        let provided = field(record, "p:").unwrap_or_default().split_whitespace().filter_map(|it| it.split('=').next());
        inventory.provisions.extend(provided.map(|it| (it.into(), name.into())));
    }
    inventory
}

/// Each file with its package.
pub(super) fn read_files(text: &str) -> impl Iterator<Item = (&str, String)> {
    let (mut name, mut folder) = ("", "");
    text.lines().filter_map(move |line| {
        name = line.strip_prefix("P:").unwrap_or(name);
        folder = line.strip_prefix("F:").unwrap_or(folder);
        Some((name, Path::new("/").join(folder).join(line.strip_prefix("R:")?).display().to_string()))
    })
}

/// Lines such as `musl-1.2.4-r1   < 1.2.4-r2`.
pub(super) fn read_upgrades(listing: &str) -> Candidates {
    let upgrade = |line: &str| {
        let (installed, newer) = line.split_once('<')?;
        Some((split_release(installed.trim())?.0, newer.split_whitespace().next()?.into()))
    };
    listing.lines().filter_map(upgrade).collect()
}

/// The versions that `apk policy` shows in a repository without a tag, or with the tag that `world` gives the package.
pub(super) fn read_policy(listing: &str, world: &str) -> Vec<(String, String)> {
    let (mut name, mut version, mut offered) = ("", "", Vec::new());
    let is_pinned = |name: &str, tag: &str| {
        world.split_whitespace().any(|it| it.split(['<', '>', '=', '~']).next() == Some(&format!("{name}@{tag}")))
    };
    for line in listing.lines() {
        if let Some(source) = line.strip_prefix("    ") {
            let tag = source.strip_prefix('@').and_then(|rest| rest.split(' ').next());
            if !source.ends_with("db/installed") && tag.is_none_or(|tag| is_pinned(name, tag)) {
                offered.push((name.into(), version.into()));
            }
        } else if let Some(package) = line.strip_suffix(" policy:") {
            name = package;
        } else {
            version = line.trim().trim_end_matches(':');
        }
    }
    offered
}

/// Lines such as `(1/2) Purging vim (9.0-r0)`.
pub(super) fn read_removals(plan: &str) -> Vec<String> {
    plan.lines().filter_map(|line| Some(line.split_once(") Purging ")?.1.split([' ', '@']).next()?.into())).collect()
}

/// Lines such as `v3.19.1-5 [https://example.org/alpine/v3.19/main]`.
pub(super) fn read_update(listing: &str) -> Map {
    let repository = |line: &str| Some((line.strip_suffix(']')?.rsplit_once('[')?.1.into(), true.into()));
    listing.lines().filter_map(repository).collect()
}

/// A package is several gzip streams that together are one tar archive.
pub(super) fn read_package(file: impl Read) -> std::io::Result<(String, String)> {
    for entry in tar::Archive::new(flate2::read::MultiGzDecoder::new(file)).entries()? {
        let (entry, mut text) = (entry?, String::new());
        if *entry.path_bytes() == *b".PKGINFO" {
            entry.take(1 << 20).read_to_string(&mut text)?;
            if let (Some(name), Some(version)) = (field(&text, "pkgname = "), field(&text, "pkgver = ")) {
                return Ok((name.into(), version.into()));
            }
        }
    }
    Err(std::io::Error::other("it has no .PKGINFO"))
}

impl Database for Apk {
    fn database(&self) -> &'static [&'static str] {
        DATABASE
    }

    fn inventory(&self, _: &Packages) -> Result<Inventory> {
        database().map(|text| read_database(&text))
    }

    fn owner(&self, _: &Packages, path: &str) -> Result<Option<String>> {
        Ok(read_files(&database()?).find(|(_, file)| file == path).map(|(name, _)| name.into()))
    }

    fn files(&self, _: &Packages, names: &[String]) -> Result<Vec<String>> {
        Ok(read_files(&database()?).filter(|it| names.iter().any(|name| name == it.0)).map(|it| it.1).collect())
    }

    fn file_suffix(&self) -> &'static str {
        ".apk"
    }

    fn identify(&self, _: &Packages, file: &Path) -> Result<(String, String)> {
        std::fs::File::open(file).and_then(read_package).context(|| "the file is not a package for apk 2")
    }
}

impl Backend for Apk {
    fn offered(&self, on: &Packages, names: &[String]) -> Result<Versions> {
        let tool = apk(on, "search").args(["--all"]).flag("--exact", !names.is_empty()).operands(names);
        Ok(on.gather(on.consult(tool)?.checked()?.lines().filter(|it| !it.contains(' ')).filter_map(split_release)))
    }

    /// `search` also lists the tagged repositories, which `add` passes over.
    fn candidates(&self, on: &Packages, names: &[String]) -> Result<Candidates> {
        let listing = on.consult(apk(on, "policy").operands(names))?.stdout;
        Ok(newest(on.gather(read_policy(&listing, &Observer.peek("/etc/apk/world").unwrap_or_default()))))
    }

    fn upgrades(&self, on: &Packages) -> Result<Candidates> {
        Ok(read_upgrades(&on.consult(apk(on, "version").args(["--limit", "<"]))?.checked()?))
    }

    fn refresh(&self, on: &Packages, host: &Host) -> Result<Value> {
        Ok(read_update(&on.perform(host, apk(on, "update"))?.checked()?).into())
    }

    fn install(&self, on: &Packages, action: Action, steps: &[Step]) -> Tool {
        if action == Action::Reinstall {
            return apk(on, "fix").args(["--reinstall"]).operands(steps.iter().map(|step| &step.name));
        }
        // `add` alone leaves an installed package as it is.
        let is_there = |step: &Step| step.version.is_none() && on.versions(&step.name).is_ok_and(|it| !it.is_empty());
        apk(on, "add").flag("--upgrade", steps.iter().any(is_there)).operands(steps.iter().map(Step::word))
    }

    fn remove(&self, on: &Packages, steps: &[Step], purge: bool) -> Tool {
        apk(on, "del").flag("--purge", purge).operands(steps.iter().map(|step| &step.name))
    }

    fn upgrade(&self, on: &Packages, names: &[String]) -> Tool {
        apk(on, "upgrade").operands(names)
    }

    fn removals(&self, on: &Packages, transaction: Transaction, names: &[String]) -> Result<Vec<String>> {
        let verb = match transaction {
            Transaction::Install => "add",
            Transaction::Remove | Transaction::Purge => "del",
            Transaction::Upgrade => "upgrade",
        };
        Ok(read_removals(&on.consult(apk(on, verb).args(["--simulate"]).operands(names))?.stdout))
    }

    fn is_locked_out(&self, reply: &Reply) -> bool {
        reply.stderr.contains("Unable to lock database")
            && !reply.stderr.contains("Permission denied")
            && !reply.stderr.contains("Read-only")
    }
}
