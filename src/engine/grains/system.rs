//! The job's identity, the kernel, this process and the init system.

use sha2::{Digest, Sha256};

use super::{Found, Group, HostGrains, SALT_VERSION};
use crate::base::{Value, map};

pub(super) const GROUPS: &[Group] = &[
    Group { names: "id server_id master append_domain saltversion saltversioninfo pythonversion", gather: identity },
    Group { names: "pythonexecutable saltpath", gather: python },
    Group { names: "kernel kernelrelease kernelversion cpuarch nodename localhost", gather: kernel },
    Group { names: "kernelparams", gather: kernel_parameters },
    Group { names: "pid uid gid cwd path systempath shell", gather: process },
    Group { names: "username groupname", gather: account },
    Group { names: "locale_info", gather: locale },
    Group { names: "machine_id", gather: machine_id },
    Group { names: "init ps transactional", gather: init },
    Group { names: "systemd", gather: systemd },
    Group { names: "selinux", gather: selinux },
];

fn identity(facts: &HostGrains, found: &mut Found) {
    let (id, opts) = (&facts.identity.id, &facts.identity.opts);
    found.set("id", id);
    let low_bytes = Sha256::digest(id).last_chunk().copied().unwrap_or_default();
    found.set("server_id", u32::from_be_bytes(low_bytes) & 0x7fff_ffff);
    found.set("master", opts.get("master").cloned().unwrap_or_else(|| "salt".into()));
    found.set_if_any("append_domain", opts.get("append_domain").cloned());
    found.set("saltversion", SALT_VERSION);
    found.set("saltversioninfo", super::os::release_parts(SALT_VERSION));
    // Formulas choose between Python 2 and 3 packages by it.
    found.set("pythonversion", Value::List(vec![3.into(), 11.into(), 2.into(), "final".into(), 0.into()]));
}

fn kernel(facts: &HostGrains, found: &mut Found) {
    let uname = facts.host.uname();
    found.set("kernel", uname.kernel);
    found.set("kernelrelease", uname.release);
    found.set("kernelversion", uname.version);
    found.set("cpuarch", uname.machine);
    found.set("nodename", uname.nodename.clone());
    found.set("localhost", uname.nodename);
}

fn kernel_parameters(facts: &HostGrains, found: &mut Found) {
    found.set_if_any("kernelparams", facts.read("/proc/cmdline").as_deref().map(parse_kernel_parameters));
}

/// Pairs of a name and its value, which is `None` for a bare word.
pub(super) fn parse_kernel_parameters(line: &str) -> Value {
    let mut is_quoted = false;
    let words = line.split(|c: char| {
        is_quoted ^= c == '"';
        c.is_whitespace() && !is_quoted
    });
    let pair = |word: String| match word.split_once('=') {
        Some((name, value)) => Value::from_iter([name, value]),
        None => Value::List(vec![word.into(), Value::Null]),
    };
    words.filter(|word| !word.is_empty()).map(|word| pair(word.replace('"', ""))).collect()
}

fn process(facts: &HostGrains, found: &mut Found) {
    let (uid, gid) = facts.host.own_ids();
    found.set("pid", facts.host.own_pid());
    found.set("uid", uid);
    found.set("gid", gid);
    found.set_if_any("cwd", facts.host.working_folder());
    let path = facts.host.variable("PATH").unwrap_or_default();
    found.set("path", path.trim());
    found.set("systempath", Value::from_iter(path.trim().split(':')));
    found.set("shell", facts.host.default_shell());
}

fn account(facts: &HostGrains, found: &mut Found) {
    let Some(user) = facts.host.user_by_id(facts.host.own_ids().0) else { return };
    found.set("groupname", facts.host.group_by_id(user.gid).map(|group| group.name).unwrap_or_default());
    found.set("username", user.name);
}

fn locale(facts: &HostGrains, found: &mut Found) {
    let name = ["LC_ALL", "LC_CTYPE", "LANG"].iter().find_map(|variable| facts.host.variable(variable));
    let name = name.unwrap_or_default();
    let (language, encoding) = parse_locale(&name);
    let info = map! {
        "defaultlanguage" => language,
        "defaultencoding" => encoding,
        "detectedencoding" => encoding.to_lowercase(),
        "timezone" => facts.host.time_zone(),
    };
    found.set("locale_info", info);
}

/// Python reports the C locale as American English in UTF-8.
pub(super) fn parse_locale(name: &str) -> (&str, &str) {
    let name = name.split('@').next().unwrap_or_default();
    match name.split_once('.').unwrap_or((name, "ISO8859-1")) {
        ("" | "C" | "POSIX", _) => ("en_US", "UTF-8"),
        (language, "utf8" | "utf-8" | "UTF8") => (language, "UTF-8"),
        other => other,
    }
}

fn machine_id(facts: &HostGrains, found: &mut Found) {
    found.set_if_any("machine_id", facts.read("/etc/machine-id").or_else(|| facts.read("/var/lib/dbus/machine-id")));
}

fn init(facts: &HostGrains, found: &mut Found) {
    let is_systemd = facts.host.runs_systemd();
    found.set("init", if is_systemd { "systemd" } else { other_init(facts).unwrap_or("unknown") });
    found.set("ps", "ps -efHww");
    found.set("transactional", facts.host.which("transactional-update").is_some());
}

fn other_init(facts: &HostGrains) -> Option<&'static str> {
    let line = facts.read("/proc/1/cmdline")?;
    let words: Vec<_> = line.split(['\0', ' ']).filter(|word| !word.is_empty()).collect();
    if let Some(program) = facts.host.which(words.first()?).filter(|path| path.to_string_lossy().ends_with("bin/init"))
    {
        let code = facts.host.read(&program).ok()??.to_ascii_lowercase();
        let is_named = |name: &&str| memchr::memmem::find(&code, name.as_bytes()).is_some();
        return ["upstart", "sysvinit", "systemd"].into_iter().find(is_named);
    }
    let is_started = |name: &&str| words.iter().any(|word| word.rsplit('/').next() == Some(name));
    let is_runit = words == ["runit"] || words.contains(&"/sbin/my_init");
    ["supervisord", "dumb-init", "tini"].into_iter().find(is_started).or(is_runit.then_some("runit"))
}

fn systemd(facts: &HostGrains, found: &mut Found) {
    if ["systemctl", "localectl"].iter().all(|tool| facts.host.which(tool).is_some()) {
        let answer = facts.ask(&["systemctl", "--version"]).unwrap_or_default();
        let version = answer.strip_prefix("systemd ").and_then(|rest| rest.split_whitespace().next());
        let features = version.and(answer.lines().nth(1)).unwrap_or_default();
        found.set("systemd", map! { "version" => version.unwrap_or("UNDEFINED"), "features" => features });
    }
}

fn selinux(facts: &HostGrains, found: &mut Found) {
    if facts.host.which("selinuxenabled").is_some() {
        let mut state = Found::default();
        state.set("enabled", facts.ask(&["selinuxenabled"]).is_some());
        state.set_if_any("enforced", facts.ask(&["getenforce"]));
        found.set("selinux", state.0);
    }
}

/// The one that would run the tree's extensions.
fn python(grains: &HostGrains, found: &mut Found) {
    let python = crate::engine::extensions::find_python(&grains.identity.opts, "");
    // Trees patch Salt's files below it. Nothing is there, so that such a state changes no other program.
    found.set("saltpath", "/usr/lib/natron/salt");
    found.set_if_any("pythonexecutable", python.ok().map(|path| path.display().to_string()));
}
