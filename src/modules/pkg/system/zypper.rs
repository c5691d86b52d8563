//! SUSE's zypper.

use super::backend::{Action, Backend, Step, Transaction};
use super::{Candidates, Hold, Packages, Versions, Want, rpm};
use crate::base::{Error, Map, Result, Value};
use crate::host::{Host, Observer, Reply, Tool};

const NO_REPOSITORIES: i32 = 6;
const LOCKED: i32 = 7;
const NOT_FOUND: i32 = 104;
const SKIPPED_A_REPOSITORY: i32 = 106;

pub struct Zypper;

fn zypper(on: &Packages) -> Tool {
    Tool::new("zypper")
        .args(["--non-interactive", "--no-refresh"])
        .flag("--no-gpg-checks", on.options.skip_verify)
        .flag("--gpg-auto-import-keys", on.options.import_keys)
}

fn repositories(on: &Packages, option: &str) -> Vec<String> {
    on.options.from_repos.iter().map(|name| format!("{option}={name}")).collect()
}

fn changing(on: &Packages, verb: &str) -> Tool {
    zypper(on)
        .args([verb, "--auto-agree-with-licenses"])
        .args(on.options.recommends.map(|yes| if yes { "--recommends" } else { "--no-recommends" }))
        .flag("--download-only", on.options.download_only)
}

fn query(on: &Packages, words: &[&str], names: &[String]) -> Result<String> {
    let reply = on.consult(zypper(on).args(words).args(repositories(on, "--repo")).operands(names))?;
    if Zypper.has_succeeded(&reply) || [NO_REPOSITORIES, NOT_FOUND].contains(&reply.status) {
        return Ok(reply.stdout);
    }
    reply.checked()
}

/// The packages in the XML elements with this tag. Names and versions hold nothing that XML escapes.
pub(super) fn read_elements(on: &Packages, xml: &str, tag: &str) -> Versions {
    on.gather(xml.split('<').filter_map(|element| {
        let element = element.strip_prefix(tag).filter(|rest| rest.starts_with(' '))?;
        let attribute = |key: &str| element.split_once(&format!(" {key}=\""))?.1.split('"').next();
        let is_offered = attribute("kind") == Some("package") && attribute("repository") != Some("(System Packages)");
        let name = on.full_name(attribute("name").filter(|_| is_offered)?, attribute("arch")?);
        Some((name, attribute("edition")?.into()))
    }))
}

pub(super) fn read_removals(xml: &str) -> Vec<String> {
    let section = xml.split_once("<to-remove>").and_then(|(_, rest)| rest.split("</to-remove>").next());
    let names = section.unwrap_or_default().split(" name=\"").skip(1);
    names.filter_map(|rest| Some(rest.split_once('"')?.0.into())).collect()
}

fn field<'a>(record: &'a str, key: &str) -> Option<&'a str> {
    record.lines().filter_map(|line| line.split_once(':')).find(|it| it.0.trim_end() == key).map(|it| it.1.trim())
}

pub(super) fn read_information(listing: &str) -> Candidates {
    let candidate = |record| Some((field(record, "Name")?.into(), field(record, "Version")?.into()));
    listing.split("Information for package ").skip(1).filter_map(candidate).collect()
}

pub(super) fn read_locks(text: &str) -> Vec<Hold> {
    let hold = |record| {
        let name = field(record, "solvable_name").filter(|_| field(record, "type").is_none_or(|it| it == "package"))?;
        let version = field(record, "version").map(|it| it.trim_start_matches(['=', ' ']).to_owned());
        let entry = Want { name: name.into(), version: version.clone() }.to_string();
        Some(Hold { name: name.into(), entry, version })
    };
    text.split("\n\n").filter_map(hold).collect()
}

impl rpm::Manager for Zypper {}

impl Backend for Zypper {
    fn offered(&self, on: &Packages, names: &[String]) -> Result<Versions> {
        let words = ["--xmlout", "search", "--details", "--match-exact", "--type=package"];
        Ok(read_elements(on, &query(on, &words, names)?, "solvable"))
    }

    /// `info` minds the priorities of repositories, which `search` does not.
    fn candidates(&self, on: &Packages, names: &[String]) -> Result<Candidates> {
        Ok(read_information(&query(on, &["info", "--type=package"], names)?))
    }

    fn upgrades(&self, on: &Packages) -> Result<Candidates> {
        Ok(super::backend::newest(read_elements(on, &query(on, &["--xmlout", "list-updates"], &[])?, "update")))
    }

    /// Each repository with whether it was fetched.
    fn refresh(&self, on: &Packages, host: &Host) -> Result<Value> {
        let tool =
            Tool::new("zypper").args(["--non-interactive"]).flag("--gpg-auto-import-keys", on.options.import_keys);
        let tool = tool.flag("--no-gpg-checks", on.options.skip_verify).args(["refresh"]);
        let reply =
            on.perform(host, tool.flag("--force", !on.options.lazy_refresh).operands(&on.options.enable_repos))?;
        if ![0, NO_REPOSITORIES].contains(&reply.status) {
            return Err(Error::execution(format!("Zypper command failure: {}", reply.complaint())));
        }
        let outcome = |line: &str| {
            let is_built = line.starts_with("Building") && line.contains("done");
            let name = line.split('\'').nth(1).filter(|_| is_built || line.contains("is up to date"))?;
            Some((name.into(), is_built.into()))
        };
        Ok(reply.stdout.lines().filter_map(outcome).collect::<Map>().into())
    }

    fn install(&self, on: &Packages, action: Action, steps: &[Step]) -> Tool {
        let is_confined = !on.options.from_repos.is_empty();
        changing(on, "install")
            .args([if on.options.capabilities { "--capability" } else { "--name" }])
            .flag("--oldpackage", action == Action::Downgrade)
            .flag("--force", action == Action::Reinstall || (is_confined && !on.options.capabilities))
            .flag("--force-resolution", is_confined)
            .args(repositories(on, "--from"))
            .operands(steps.iter().map(Step::word))
    }

    fn remove(&self, on: &Packages, steps: &[Step], _: bool) -> Tool {
        zypper(on).args(["remove"]).operands(steps.iter().map(Step::word))
    }

    fn upgrade(&self, on: &Packages, names: &[String]) -> Tool {
        if on.options.dist_upgrade == Some(true) && names.is_empty() {
            let tool = changing(on, "dist-upgrade").args(repositories(on, "--from"));
            return tool.flag("--no-allow-vendor-change", on.options.keep_vendor);
        }
        changing(on, "update").args(repositories(on, "--repo")).operands(names)
    }

    fn removals(&self, on: &Packages, transaction: Transaction, names: &[String]) -> Result<Vec<String>> {
        let tool = match transaction {
            Transaction::Install => self.install(on, Action::Install, &[]),
            Transaction::Remove | Transaction::Purge => self.remove(on, &[], false),
            Transaction::Upgrade if names.is_empty() => self.upgrade(on, &[]),
            Transaction::Upgrade => changing(on, "update"),
        };
        Ok(read_removals(&on.consult(tool.first("--xmlout").args(["--dry-run"]).operands(names))?.stdout))
    }

    fn holds(&self, _: &Packages) -> Result<Vec<Hold>> {
        Ok(read_locks(&Observer.peek("/etc/zypp/locks").unwrap_or_default()))
    }

    fn hold(&self, on: &Packages, want: &Want) -> Result<Tool> {
        let want = Want { name: on.plain_name(&want.name).into(), version: want.version.clone() };
        Ok(zypper(on).args(["addlock"]).operands([want.to_string()]))
    }

    fn unhold(&self, on: &Packages, hold: &Hold) -> Result<Tool> {
        Ok(zypper(on).args(["removelock"]).operands([&hold.entry]))
    }

    fn is_locked_out(&self, reply: &Reply) -> bool {
        reply.status == LOCKED
    }

    /// 100 to 103 say that patches, a reboot or a restart are due.
    fn has_succeeded(&self, reply: &Reply) -> bool {
        matches!(reply.status, 0 | 100..=103 | SKIPPED_A_REPOSITORY)
    }
}
