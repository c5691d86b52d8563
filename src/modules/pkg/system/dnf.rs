//! dnf 4, dnf 5, yum, and Photon's tdnf.

use super::backend::{Action, Backend, Step, Transaction, newest, split_release};
use super::{Candidates, Hold, Packages, Versions, Want, rpm, without_epoch};
use crate::base::{Error, Result, Value};
use crate::host::{Host, Observer, Reply, Tool};

const ARCHITECTURES: [&str; 9] = ["noarch", "x86_64", "i386", "i586", "i686", "aarch64", "armv7hl", "ppc64le", "s390x"];
const TDNF_LOCKS: &str = "/etc/tdnf/locks.d";

pub struct Dnf;

pub(super) fn program() -> &'static str {
    ["dnf5", "dnf", "tdnf", "yum"].into_iter().find(|name| Observer.which(name).is_some()).unwrap_or("dnf")
}

fn dnf(on: &Packages) -> Tool {
    let (options, program) = (&on.options, program());
    let each = |flag: &str, values: &[String]| values.iter().map(|it| format!("--{flag}={it}")).collect::<Vec<_>>();
    let repositories = if options.from_repos.is_empty() {
        [each("disablerepo", &options.disable_repos), each("enablerepo", &options.enable_repos)]
    } else {
        [vec!["--disablerepo=*".into()], each("enablerepo", &options.from_repos)]
    };
    let excludes = if program == "dnf5" { "setopt=disable_excludes" } else { "disableexcludes" };
    // Left to themselves, dnf 4 and yum wait for a lock without end.
    Tool::new(program)
        .flag("--setopt=exit_on_lock=True", matches!(program, "dnf" | "yum"))
        .args(repositories.concat())
        .args(each(excludes, options.disable_excludes.as_slice()))
        .args(each("setopt", &options.settings))
}

fn changing(on: &Packages, verb: &str) -> Tool {
    let weak = on.options.recommends.filter(|_| program().starts_with("dnf"));
    dnf(on)
        .args(weak.map(|yes| format!("--setopt=install_weak_deps={}", u8::from(yes))))
        .flag("--nogpgcheck", on.options.skip_verify)
        .args(["-y", verb])
        .flag("--downloadonly", on.options.download_only)
}

fn versionlock(on: &Packages) -> Result<Tool> {
    if program() == "tdnf" {
        return Err(
            Error::unsupported("natron does not set holds with tdnf").hint(format!("manage a file in {TDNF_LOCKS}"))
        );
    }
    Ok(dnf(on).args(["--quiet", "versionlock"]))
}

pub(super) fn group_command(on: &Packages) -> Tool {
    dnf(on).args(["--quiet", "group"])
}

pub fn autoremove(on: &Packages) -> Tool {
    changing(on, "autoremove")
}

/// The file, or `name-version.architecture`.
fn word(step: &Step) -> String {
    let (Some(version), None) = (&step.version, &step.file) else { return step.word() };
    let version = without_epoch(version);
    match step.name.rsplit_once('.').filter(|(_, architecture)| ARCHITECTURES.contains(architecture)) {
        Some((name, architecture)) => format!("{name}-{version}.{architecture}"),
        None => format!("{}-{version}", step.name),
    }
}

fn list(on: &Packages, which: &str, all_versions: bool, names: &[String]) -> Result<Versions> {
    let (program, is_tdnf) = (program(), program() == "tdnf");
    let which = if program.starts_with("dnf") { format!("--{which}") } else { which.replace("upgrades", "updates") };
    let tool = dnf(on).args(["--quiet", "list"]).flag("--showduplicates", all_versions && !is_tdnf).args([which]);
    let reply = on.consult(tool.operands(names))?;
    if reply.stderr.to_lowercase().contains("no matching packages") {
        return Ok(Versions::new());
    }
    let listing = reply.checked()?;
    Ok(if is_tdnf { read_tdnf_list(on, &listing) } else { read_list(on, &listing) })
}

fn read_row(on: &Packages, row: &[&str]) -> Option<(String, String)> {
    let [package, version, _repository] = row else { return None };
    let (name, architecture) = package.rsplit_once('.').filter(|(_, architecture)| *architecture != "src")?;
    Some((on.full_name(name, architecture), rpm::without_zero_epoch(version).into()))
}

/// tdnf prints no heading, and folds no line.
pub(super) fn read_tdnf_list(on: &Packages, listing: &str) -> Versions {
    on.gather(listing.lines().filter_map(|line| read_row(on, &line.split_whitespace().collect::<Vec<_>>())))
}

/// The packages under each heading that starts with "Removing", and those that another one replaces.
pub(super) fn read_removals(plan: &str) -> Vec<String> {
    let (mut is_removal, mut package, mut names) = (false, "", Vec::new());
    for line in plan.lines() {
        let indent = line.len() - line.trim_start().len();
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["replacing", old, ..] => {
                let is_itself = old == package || old.rsplit_once('.').is_some_and(|it| it.0 == package);
                let old = ARCHITECTURES.iter().find_map(|it| old.strip_suffix(it)?.strip_suffix('.')).unwrap_or(old);
                names.extend((!is_itself).then(|| old.into()));
            }
            [] => is_removal = false,
            _ if line.ends_with(':') => is_removal = line.starts_with("Removing"),
            [name, ..] if indent < 2 => {
                package = name;
                names.extend(is_removal.then(|| name.into()));
            }
            _ => {}
        }
    }
    names
}

/// After a heading come a name, a version and a repository for each, in lines that may be folded.
pub(super) fn read_list(on: &Packages, listing: &str) -> Versions {
    let is_heading = |line: &&str| line.starts_with("Available ") || line.starts_with("Updated Packages");
    let lines = listing.lines().skip_while(|line| !is_heading(line)).filter(|line| !is_heading(line));
    let words: Vec<_> =
        lines.take_while(|line| !line.starts_with("Obsoleting ")).flat_map(str::split_whitespace).collect();
    on.gather(words.chunks_exact(3).filter_map(|row| read_row(on, row)))
}

/// dnf 4 writes `name-0:1-1.*` and yum `0:name-1-1.*`. A line that starts with `!` bars a version instead.
pub(super) fn read_locks(text: &str) -> Vec<Hold> {
    let hold = |entry: &str| {
        let plain = entry.split_once(':').filter(|(epoch, _)| epoch.parse::<u32>().is_ok()).map_or(entry, |it| it.1);
        let split = split_release(plain).filter(|(_, version)| version.starts_with(|c: char| c.is_ascii_digit()));
        Hold { name: split.map_or_else(|| plain.into(), |it| it.0), entry: entry.into(), version: None }
    };
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '!'])).map(hold).collect()
}

pub(super) fn read_toml_locks(text: &str) -> Vec<Hold> {
    let hold = |table: &str| {
        let value = |key| Some(setting(table, key)?.trim_matches(['"', '\'']));
        let name = value("name").filter(|_| value("comparator") != Some("!="))?;
        Some(Hold { name: name.into(), entry: name.into(), version: None })
    };
    text.split("[[packages]]").skip(1).filter_map(hold).collect()
}

fn setting<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().filter_map(|line| line.split_once('=')).find(|it| it.0.trim() == key).map(|it| it.1.trim())
}

impl rpm::Manager for Dnf {}

impl Backend for Dnf {
    fn offered(&self, on: &Packages, names: &[String]) -> Result<Versions> {
        list(on, "available", true, names)
    }

    fn candidates(&self, on: &Packages, names: &[String]) -> Result<Candidates> {
        list(on, "available", false, names).map(newest)
    }

    fn upgrades(&self, on: &Packages) -> Result<Candidates> {
        list(on, "upgrades", false, &[]).map(newest)
    }

    /// Whether there are updates: `None` if not, and `false` if it could not find out.
    fn refresh(&self, on: &Packages, host: &Host) -> Result<Value> {
        on.perform(host, dnf(on).args(["--quiet", "-y", "clean", "expire-cache"]))?;
        let reply = on.perform(host, dnf(on).args(["-y", "check-update"]))?;
        let skipped = reply.stderr.lines().filter_map(|line| line.strip_prefix("Ignoring repositories: "));
        let failure = (![0, 100].contains(&reply.status)).then(|| format!("the lists: {}", reply.complaint()));
        on.memo.unreached.replace(skipped.map(str::to_owned).chain(failure).collect());
        Ok(match reply.status {
            0 => Value::Null,
            status => (status == 100).into(),
        })
    }

    fn install(&self, on: &Packages, action: Action, steps: &[Step]) -> Tool {
        // Kernels are kept side by side.
        let are_kernels = steps.iter().all(|step| ["kernel", "kernel-devel"].contains(&&*step.name));
        let tool = match action {
            Action::Reinstall => changing(on, "reinstall"),
            Action::Downgrade if !are_kernels => changing(on, "downgrade"),
            _ if on.options.only_upgrade => changing(on, "upgrade"),
            _ if program() == "yum" => changing(on, "install"),
            _ => changing(on, "install").args(["--best", "--allowerasing"]),
        };
        tool.operands(steps.iter().map(word))
    }

    fn remove(&self, on: &Packages, steps: &[Step], _: bool) -> Tool {
        dnf(on).args(["-y", "remove"]).operands(steps.iter().map(word))
    }

    fn upgrade(&self, on: &Packages, names: &[String]) -> Tool {
        let verb = if on.options.minimal { "upgrade-minimal" } else { "upgrade" };
        changing(on, verb).args(&on.options.upgrade_flags).operands(names)
    }

    fn removals(&self, on: &Packages, transaction: Transaction, names: &[String]) -> Result<Vec<String>> {
        let words: &[&str] = match transaction {
            Transaction::Remove | Transaction::Purge => &["remove"],
            Transaction::Upgrade => &["upgrade"],
            Transaction::Install if program() == "yum" => &["install"],
            Transaction::Install => &["install", "--best", "--allowerasing"],
        };
        Ok(read_removals(&on.consult(dnf(on).args(["--assumeno"]).args(words).operands(names))?.stdout))
    }

    /// From the files, since asking dnf takes a second.
    fn holds(&self, _: &Packages) -> Result<Vec<Hold>> {
        let read = |path: &str| Observer.peek(path).unwrap_or_default();
        let folder = match program() {
            "dnf5" => return Ok(read_toml_locks(&read("/etc/dnf/versionlock.toml"))),
            "tdnf" => {
                let files = Observer.list(TDNF_LOCKS).into_iter().filter(|name| name.ends_with(".conf"));
                return Ok(files.flat_map(|name| read_locks(&read(&format!("{TDNF_LOCKS}/{name}")))).collect());
            }
            "dnf" => "/etc/dnf/plugins",
            _ => "/etc/yum/pluginconf.d",
        };
        let settings = read(&format!("{folder}/versionlock.conf"));
        let list = setting(&settings, "locklist").filter(|_| setting(&settings, "enabled") != Some("0"));
        Ok(list.map(|path| read_locks(&read(path))).unwrap_or_default())
    }

    fn hold(&self, on: &Packages, want: &Want) -> Result<Tool> {
        Ok(versionlock(on)?.args(["add"]).operands([&want.name]))
    }

    fn unhold(&self, on: &Packages, hold: &Hold) -> Result<Tool> {
        Ok(versionlock(on)?.args(["delete"]).operands([&hold.entry]))
    }

    fn is_locked_out(&self, reply: &Reply) -> bool {
        const WORDS: [&str; 3] = ["already locked by", "holding the yum lock", "Failed to obtain rpm transaction lock"];
        WORDS.iter().any(|words| reply.stderr.contains(words) || reply.stdout.contains(words))
    }
}
