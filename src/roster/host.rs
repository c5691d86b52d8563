//! A host's keys, and who wins: its entry, then `roster_defaults`, then the settings.

use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;

use super::spelling::{KEYS, note_if_unknown, note_misspelled_settings};
use super::{Entry, Problems, Severity};
use crate::base::config::{Refusals, Role, Setting, Settings, Use, expand_home, rename_environment};
use crate::base::yaml::{Content, NO_BREAK_SPACE, RETYPE_SPACES};
use crate::base::{Error, Map, Result, Secret, Value};
use crate::ssh::{HostKeyPolicy, Identity, Login, Transport};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Host {
    pub id: String,
    pub login: Login,
    pub sudo: bool,
    pub sudo_user: Option<String>,
    /// Only a password given for sudo itself; Salt's way is to use the login password.
    pub sudo_password: Option<Secret>,
    pub tty: bool,
    pub thin_dir: Option<String>,
    pub set_path: Option<String>,
    pub umask: Option<u32>,
    pub disable_wipe: bool,
    pub pre_flight: Option<PathBuf>,
    pub pre_flight_args: Vec<String>,
    pub pre_hook: Option<String>,
    /// From `minion_opts`, `ssh_grains` and the roster. Each replaces the host's own grain of that name.
    pub grains: Map,
    pub mine_functions: Map,
    pub minion_opts: Map,
    /// What `minion_opts` asks for that natron cannot do.
    pub refusals: Refusals,
    /// Named on the command line, and not in the roster.
    pub direct: bool,
    /// Why natron cannot serve it. It fails with this, uncontacted, when a run selects it.
    pub refusal: Option<Error>,
}

/// What all hosts share.
pub struct Defaults<'a> {
    settings: &'a Settings,
    fields: Vec<Setting>,
    /// Holds the values that only the settings give.
    base: Host,
}

impl<'a> Defaults<'a> {
    pub fn read(settings: &'a Settings, problems: &mut Problems) -> Self {
        let fields = problems.keep(settings.get("roster_defaults").map_or(Ok(Vec::new()), Setting::entries));
        fields.iter().for_each(|field| note_if_unknown(field, problems));
        note_misspelled_settings(settings, problems);
        let login = Login {
            identity: problems.keep(home_key(settings)),
            timeout: problems.keep(connect_timeout(settings)),
            host_keys: problems.keep(host_key_policy(settings)),
            known_hosts_file: problems.keep(settings.path("known_hosts_file")),
            ..Login::default()
        };
        let base = Host {
            login,
            grains: problems.keep(settings.map("ssh_grains")),
            mine_functions: problems.keep(settings.map("mine_functions")),
            minion_opts: problems.keep(settings.map("ssh_minion_opts")),
            ..Host::default()
        };
        Self { settings, fields, base }
    }

    pub fn resolve(&self, entry: &Entry, problems: &mut Problems) -> Host {
        entry.fields.iter().for_each(|field| note_if_unknown(field, problems));
        if entry.id.is_empty() || entry.id.contains(char::is_control) {
            problems.add(Severity::Fatal, Error::config("an id must be printable text").at(&entry.place));
        }
        let mut keys = Keys { entry, defaults: self, problems };
        let mut minion_opts = keys.over(&self.base.minion_opts, "minion_opts");
        rename_environment(&mut minion_opts);
        let mut grains = minion_opts.get("grains").and_then(Value::as_map).cloned().unwrap_or_default();
        grains.extend(keys.over(&self.base.grains, "grains"));
        let needs_winrm =
            || Error::unsupported(format!("{}: {} needs winrm, which is not supported", entry.place, entry.id));
        let mut host = Host {
            id: entry.id.clone(),
            login: keys.login(),
            sudo: keys.flag("sudo"),
            sudo_user: keys.read("sudo_user", user_name),
            sudo_password: keys.secret("sudo_passwd"),
            tty: keys.flag("tty"),
            thin_dir: keys.read("thin_dir", Setting::text),
            set_path: keys.read("set_path", Setting::text),
            umask: keys.read("cmd_umask", umask),
            disable_wipe: keys.flag("disable_wipe"),
            pre_flight: keys.read("ssh_pre_flight", Setting::path),
            pre_flight_args: keys.read("ssh_pre_flight_args", shell_words),
            pre_hook: keys.read("ssh_pre_hook", Setting::text),
            grains,
            mine_functions: keys.over(&self.base.mine_functions, "mine_functions"),
            minion_opts,
            refusals: Refusals::default(),
            direct: false,
            refusal: entry.refusal.clone().or(keys.flag("winrm").then(needs_winrm)),
        };
        host.refusals = keys.refusals(&host);
        host.refusals.grave_slips().for_each(|slip| problems.add(Severity::Mistake, slip.clone()));
        host.refusals.warnings().for_each(|other| problems.add(Severity::Remark, other.clone()));
        host
    }
}

/// Reads the keys of one host. A wrong value is recorded, and reading goes on.
struct Keys<'a> {
    entry: &'a Entry,
    defaults: &'a Defaults<'a>,
    problems: &'a mut Problems,
}

impl<'a> Keys<'a> {
    fn in_roster(&self, key: &str) -> Option<&'a Setting> {
        self.entry.fields.iter().chain(&self.defaults.fields).find(|field| field.key == key)
    }

    fn read<T: Default>(&mut self, key: &str, reader: impl Fn(&Setting) -> Result<T>) -> T {
        let in_settings = || self.defaults.settings.get(KEYS.iter().find(|(name, _)| *name == key)?.1?);
        let found = self.in_roster(key).or_else(in_settings);
        found.map(|setting| self.problems.keep(reader(setting))).unwrap_or_default()
    }

    fn flag(&mut self, key: &str) -> bool {
        self.read(key, Setting::flag) == Some(true)
    }

    fn secret(&mut self, key: &str) -> Option<Secret> {
        self.read(key, Setting::text).map(Secret::new)
    }

    fn over(&mut self, base: &Map, key: &str) -> Map {
        base.clone().into_iter().chain(self.read(key, Setting::map)).collect()
    }

    fn refusals(&self, host: &Host) -> Refusals {
        let sources = [self.defaults.settings.get("ssh_minion_opts"), self.in_roster("minion_opts")];
        let entries = sources.into_iter().flatten().flat_map(|options| options.entries().unwrap_or_default());
        let in_force: IndexMap<_, _> = entries.map(|setting| (setting.key.clone(), setting)).collect();
        let mut refusals = Refusals::find(in_force.values(), Role::Minion).of_served_host();
        // Salt would become that user, where natron stays the one that it logs in or goes through sudo as.
        let runs_as = if host.sudo { host.sudo_user.as_deref() } else { host.login.user.as_deref() };
        let is_other =
            |user: &&Setting| user.text().ok().flatten().is_some_and(|name| name != runs_as.unwrap_or("root"));
        if let Some(user) = in_force.get("user").filter(is_other) {
            let error = user.fault("is not supported in minion_opts: jobs would run as another user");
            refusals.add(Use::Jobs, error.hint("use the roster's `user` or `sudo_user`"));
        }
        refusals
    }

    fn login(&mut self) -> Login {
        let base = &self.defaults.base.login;
        let (user_in_address, host) = self.address();
        let identity = self.read("priv", identity);
        let prefers_home_key = base.identity != Identity::Generated && self.in_roster("priv").is_none();
        Login {
            host,
            port: self.read("port", port),
            user: user_in_address.or(self.read("user", user_name)),
            password: self.secret("passwd"),
            identity: if prefers_home_key { base.identity.clone() } else { identity },
            passphrase: self.secret("priv_passwd"),
            identities_only: self.flag("identities_only"),
            timeout: self.read("timeout", Setting::seconds).or(base.timeout).filter(|limit| !limit.is_zero()),
            keepalive: self.read("keepalive", Setting::flag),
            keepalive_interval: self.read("keepalive_interval", Setting::seconds),
            keepalive_count_max: self.read("keepalive_count_max", Setting::number),
            options: self.read("ssh_options", Setting::list).iter().flat_map(|item| ssh_options(item)).collect(),
            remote_forwards: self.read("remote_port_forwards", forwards),
            transport: self.read("ssh_transport", transport),
            host_keys: base.host_keys,
            known_hosts_file: base.known_hosts_file.clone(),
        }
    }

    fn address(&mut self) -> (Option<String>, String) {
        let (place, written) = match self.read("host", Setting::text) {
            Some(written) => (self.in_roster("host").map(Setting::place).unwrap_or_default(), written),
            None => (self.entry.place.clone(), self.entry.id.clone()),
        };
        self.problems.keep(split_address(written.trim()).map_err(|error| error.at(place)))
    }
}

/// Takes `host` or `user@host`, as ssh does.
pub fn split_address(written: &str) -> Result<(Option<String>, String)> {
    let (user, host) = written.rsplit_once('@').map_or((None, written), |(user, host)| (Some(user), host));
    let bare = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    let is_ipv6 = bare.split('%').next().is_some_and(|address| address.parse::<Ipv6Addr>().is_ok());
    let is_allowed = |c: char| c.is_alphanumeric() || "._-+%/=^".contains(c) || (is_ipv6 && c == ':');
    if !bare.is_empty() && !bare.starts_with('-') && bare.chars().all(is_allowed) && user.is_none_or(is_user_name) {
        return Ok((user.map(str::to_owned), bare.to_owned()));
    }
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    // Keys that lack the space after their colon run together into one address, so only its first word is shown.
    let shown = host.split_whitespace().next().unwrap_or_default().split(':').next().unwrap_or_default();
    let more = if shown == host { "" } else { "..." };
    Err(Error::config(format!("'{}{more}' is not a host name or address", shown.escape_debug())).hint(
        if written.contains(NO_BREAK_SPACE) {
            RETYPE_SPACES
        } else if has_port {
            "give the port as `port: N`, on a line of its own"
        } else {
            "write `host: NAME`, with a space after the colon"
        },
    ))
}

fn is_user_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('-') && !name.contains(char::is_control)
}

fn user_name(setting: &Setting) -> Result<Option<String>> {
    setting.parsed("a user name", |name| is_user_name(name).then(|| name.to_owned()))
}

fn port(setting: &Setting) -> Result<Option<u16>> {
    setting.parsed("a number from 1 to 65535", |text| text.parse().ok().filter(|port| *port != 0))
}

fn identity(setting: &Setting) -> Result<Identity> {
    Ok(match setting.text()?.as_deref() {
        None => Identity::Generated,
        Some("agent-forwarding") => Identity::Agent,
        Some(path) => Identity::File(setting.locate(path)),
    })
}

fn transport(setting: &Setting) -> Result<Transport> {
    let named = setting.parsed("native or openssh", |name| match name.to_lowercase().as_str() {
        "native" => Some(Transport::Native),
        "openssh" => Some(Transport::OpenSsh),
        _ => None,
    });
    named.map(Option::unwrap_or_default)
}

fn umask(setting: &Setting) -> Result<Option<u32>> {
    // Without the fallback to YAML's decimal reading, which would accept 0089.
    let parse = |text: &str| match text.strip_prefix("0o").or(text.starts_with('0').then_some(text)) {
        Some(octal) => u32::from_str_radix(octal, 8).ok(),
        None => text.parse().ok(),
    };
    let checked = |text: String| {
        parse(text.trim()).filter(|mask| *mask <= 0o777).ok_or_else(|| setting.expected("a umask such as 0077"))
    };
    setting.text()?.map(checked).transpose()
}

fn forwards(setting: &Setting) -> Result<Vec<String>> {
    let items = setting.list()?;
    Ok(items
        .iter()
        .flat_map(|item| item.split(','))
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(str::to_owned)
        .collect())
}

fn shell_words(setting: &Setting) -> Result<Vec<String>> {
    if let Content::List(_) = setting.node.content {
        return setting.items().iter().map(|item| Ok(item.text()?.unwrap_or_default())).collect();
    }
    shlex::split(&setting.text()?.unwrap_or_default()).ok_or_else(|| setting.fault("has a quote that is not closed"))
}

/// Salt splits each item as a shell would, so people add inner quotes, or pack `A=1 -o B=2` into one item.
fn ssh_options(item: &str) -> Vec<String> {
    let item = item.trim();
    let names_one_file = ["identity", "certificatefile"].iter().any(|name| item.to_lowercase().starts_with(name));
    match shlex::split(item) {
        Some(words) if words.len() == 1 && names_one_file => vec![item.to_owned()],
        Some(words) if words.len() == 1 && !item.contains(['"', '\'', ' ']) => vec![item.to_owned()],
        Some(words)
            if words.len() % 2 == 1
                && words.iter().skip(1).step_by(2).all(|word| word == "-o")
                && !is_bare_command(item) =>
        {
            words.into_iter().step_by(2).collect()
        }
        _ => vec![item.to_owned()],
    }
}

/// In `ProxyCommand=ssh -o A=1`, the `-o` belongs to the command.
fn is_bare_command(item: &str) -> bool {
    item.split_once('=').is_some_and(|(name, value)| {
        !name.starts_with(['"', '\'']) && name.to_lowercase().ends_with("command") && !value.starts_with(['"', '\''])
    })
}

fn home_key(settings: &Settings) -> Result<Identity> {
    let key = expand_home("~/.ssh/id_rsa");
    let is_wanted = settings.is_on("ssh_use_home_key")? && !settings.was_typed("ssh_priv");
    Ok(if is_wanted && key.is_file() { Identity::File(key) } else { Identity::Generated })
}

/// Salt adds `timeout` to `ssh_timeout`. A limit typed on the command line is taken as it is.
fn connect_timeout(settings: &Settings) -> Result<Option<Duration>> {
    Ok(match (settings.seconds("ssh_timeout")?, settings.seconds("timeout")?) {
        (None, None) => None,
        (typed, _) if settings.was_typed("ssh_timeout") => typed,
        (ssh, general) => Some(ssh.unwrap_or(Duration::from_secs(60)) + general.unwrap_or(Duration::from_secs(5))),
    })
}

fn host_key_policy(settings: &Settings) -> Result<Option<HostKeyPolicy>> {
    let mut chosen = Vec::new();
    for (key, policy) in [
        ("no_host_keys", HostKeyPolicy::Off),
        ("ignore_host_keys", HostKeyPolicy::Ignore),
        ("accept_new_host_keys", HostKeyPolicy::AcceptNew),
    ] {
        if settings.is_on(key)? {
            chosen.push((settings.was_typed(key), policy));
        }
    }
    Ok(chosen.iter().find(|(typed, _)| *typed).or(chosen.first()).map(|(_, policy)| *policy))
}
