//! Keys that Salt would ignore in silence, and what they probably meant.

use super::{Problems, Severity};
use crate::base::config::{Setting, Settings, is_slip_for};
use crate::base::{Value, text};

/// Other tools' words for Salt's keys.
const SYNONYMS: [(&str, &str); 14] = [
    ("address", "host"),
    ("become", "sudo"),
    ("hostname", "host"),
    ("identity_file", "priv"),
    ("identityfile", "priv"),
    ("ip", "host"),
    ("key", "priv"),
    ("pass", "passwd"),
    ("passphrase", "priv_passwd"),
    ("password", "passwd"),
    ("private_key", "priv"),
    ("sudo_password", "sudo_passwd"),
    ("umask", "cmd_umask"),
    ("username", "user"),
];

/// The settings that bear on a roster, besides those that stand in for a host's keys.
const SETTINGS: [&str; 14] = [
    "known_hosts_file",
    "nodegroups",
    "roster",
    "roster_defaults",
    "roster_dir",
    "roster_domain",
    "roster_file",
    "rosters",
    "ssh_config_file",
    "ssh_grains",
    "ssh_known_hosts_file",
    "ssh_list_nodegroups",
    "ssh_minion_opts",
    "ssh_timeout",
];

pub fn note_if_unknown(field: &Setting, problems: &mut Problems) {
    if KEYS.iter().any(|(name, _)| *name == field.key) {
        return;
    }
    if let Value::Map(inner) = field.node.to_value() {
        let is_group = ["hosts", "children"].contains(&field.key.as_str());
        let misplaced = inner.contains_key("host").then_some("if it is a host, do not indent it");
        if let Some(cure) = is_group.then_some(ANSIBLE_HINT).or(misplaced) {
            return problems.add(Severity::Mistake, field.fault("is not a roster key").hint(cure));
        }
    }
    let typed = field.key.to_lowercase().replace('-', "_");
    let stem = typed.trim_start_matches("ansible_").trim_start_matches("ssh_");
    let names = || KEYS.iter().map(|(name, _)| *name);
    let synonym = SYNONYMS.iter().find(|(word, _)| *word == stem).map(|(_, name)| *name);
    let same_stem = || names().find(|name| name.trim_start_matches("ssh_") == stem);
    match synonym.or_else(same_stem).or_else(|| text::nearest(&typed, names())) {
        Some(near) => {
            problems.add(Severity::Mistake, field.fault("is not a roster key").hint(format!("did you mean `{near}`?")))
        }
        None => problems.add(Severity::Remark, field.fault("is not a roster key, and is ignored")),
    }
}

/// For `natron roster check`, and for other tools' words, which the table of settings does not know.
pub fn note_misspelled_settings(settings: &Settings, problems: &mut Problems) {
    let names = || KEYS.iter().filter_map(|(_, setting)| *setting).chain(SETTINGS);
    for setting in settings.written().filter(|setting| names().all(|name| name != setting.key)) {
        let typed = setting.key.to_lowercase().replace('-', "_");
        let synonym = SYNONYMS.iter().find(|(word, _)| typed.strip_prefix("ssh_") == Some(word));
        let meant = synonym.map(|(_, name)| format!("ssh_{name}"));
        if let Some(near) = names().find(|name| meant.as_deref() == Some(name) || is_slip_for(&setting.key, name)) {
            problems.add(Severity::Mistake, setting.fault("is not a setting").hint(format!("did you mean `{near}`?")));
        }
    }
}

/// Every key of an entry, with the setting that stands in for it.
pub const KEYS: [(&str, Option<&str>); 30] = [
    ("host", None),
    ("port", Some("ssh_port")),
    ("user", Some("ssh_user")),
    ("passwd", Some("ssh_passwd")),
    ("priv", Some("ssh_priv")),
    ("priv_passwd", Some("ssh_priv_passwd")),
    ("identities_only", Some("ssh_identities_only")),
    ("sudo", Some("ssh_sudo")),
    ("sudo_user", Some("ssh_sudo_user")),
    ("sudo_passwd", Some("ssh_sudo_passwd")),
    ("tty", Some("ssh_tty")),
    ("timeout", None),
    ("keepalive", Some("ssh_keepalive")),
    ("keepalive_interval", Some("ssh_keepalive_interval")),
    ("keepalive_count_max", Some("ssh_keepalive_count_max")),
    ("ssh_options", Some("ssh_options")),
    ("remote_port_forwards", Some("ssh_remote_port_forwards")),
    ("ssh_transport", Some("ssh_transport")),
    ("thin_dir", Some("thin_dir")),
    ("set_path", None),
    ("cmd_umask", None),
    ("disable_wipe", None),
    ("ssh_pre_flight", None),
    ("ssh_pre_flight_args", None),
    ("ssh_pre_hook", None),
    ("grains", None),
    ("mine_functions", None),
    ("minion_opts", None),
    ("relenv", None),
    ("winrm", None),
];

pub const ANSIBLE_HINT: &str = "an Ansible inventory needs --roster ansible";
