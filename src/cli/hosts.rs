//! Which hosts a command means and how to log in to them: the flags, and what follows from them.

use std::sync::Arc;

use clap::{Arg, ArgAction};

use super::flags::{checked, option, switch, under};
use super::prompt;
use crate::base::config::{Setting, Settings};
use crate::base::target::{Kind, Target};
use crate::base::{Error, ErrorKind, Result};
use crate::roster::Roster;
use crate::ssh::{Client, ClientSettings};

const TARGET_KINDS: [(&str, char, &str); 9] = [
    ("pcre", 'E', "The target is a regular expression"),
    ("list", 'L', "The target is a list of ids, separated by commas"),
    ("nodegroup", 'N', "The target is a nodegroup"),
    ("grain", 'G', "The target is GRAIN:GLOB"),
    ("grain-pcre", 'P', "The target is GRAIN:REGEX"),
    ("pillar", 'I', "The target is PILLAR_KEY:GLOB"),
    ("pillar-pcre", 'J', "The target is PILLAR_KEY:REGEX"),
    ("ipcidr", 'S', "The target is an address or a subnet"),
    ("compound", 'C', "The target is a compound expression, such as 'web* and G@os:Debian'"),
];

pub fn target_flags() -> Vec<Arg> {
    let kinds = TARGET_KINDS.map(|(name, short, help)| switch(name, name, help).short(short).group("target_kind"));
    let others = [
        option("delimiter", "delimiter", "TEXT", "Separates the parts of a grain target, in place of ':'"),
        switch("range", "range", "").short('R').hide(true),
    ];
    under("Target", kinds.into_iter().chain(others))
}

pub fn roster_flags() -> Vec<Arg> {
    under(
        "Roster",
        [
            option(
                "roster",
                "roster",
                "TYPE",
                "flat (the default), dir, sshconfig, sshknownhosts, ansible, vagrant, terraform, scan or cache",
            ),
            option("roster_file", "roster-file", "FILE", "The roster, in place of the one in the configuration folder"),
            option(
                "ssh_scan_ports",
                "scan-ports",
                "PORTS",
                "What the scan roster tries; commas between; 22 by default",
            ),
            checked(
                option("ssh_scan_timeout", "scan-timeout", "TIME", "How long it waits for each; 1 second by default"),
                Setting::seconds,
            ),
        ],
    )
}

pub fn login_flags() -> Vec<Arg> {
    let number = |flag| checked(flag, Setting::number::<u16>);
    let seconds = |flag| checked(flag, Setting::seconds);
    under(
        "Login (what a host's roster entry says comes first)",
        [
            option("ssh_user", "user", "USER", "Log in as this user"),
            number(option("ssh_port", "port", "PORT", "Connect to this port")),
            option("ssh_priv", "priv", "FILE", "The private key"),
            option("ssh_priv_passwd", "priv-passwd", "TEXT", "Its passphrase; other users can see it in ps"),
            option("ssh_passwd", "passwd", "TEXT", "The password; other users can see it in ps"),
            switch("ssh_askpass", "askpass", "Ask for the password"),
            switch("ssh_identities_only", "identities-only", "Offer no key from the agent but the named one"),
            switch("accept_new_host_keys", "accept-new-host-keys", "Record unknown host keys; refuse changed ones"),
            switch(
                "ignore_host_keys",
                "ignore-host-keys",
                "Record unknown host keys; allow key login past changed ones",
            )
            .short('i'),
            switch("no_host_keys", "no-host-keys", "Neither check nor record host keys"),
            switch("ssh_sudo", "sudo", "Work through sudo; -r does so only if this flag is typed"),
            option("ssh_sudo_user", "sudo-user", "USER", "The user that sudo changes to"),
            switch("ssh_ask_sudo_pass", "ask-sudo-pass", "Ask for a password for sudo"),
            option("ssh_sudo_passwd_file", "sudo-passwd-file", "FILE", "Read the password for sudo from this file"),
            switch("ssh_tty", "tty", "Give -r a terminal"),
            option("ssh_options", "ssh-option", "OPTION", "An OpenSSH option, as after -o; may be repeated")
                .action(ArgAction::Append),
            option("ssh_transport", "ssh-transport", "NAME", "native (the default), or openssh for the system's ssh"),
            option(
                "ssh_remote_port_forwards",
                "remote-port-forwards",
                "LIST",
                "Forwards as after -R, with commas between",
            ),
            seconds(option("ssh_timeout", "connect-timeout", "TIME", "The limit for connecting and logging in")),
            switch("ssh_keepalive", "disable-keepalive", "Send no keepalives").action(ArgAction::SetFalse),
            seconds(option("ssh_keepalive_interval", "keepalive-interval", "TIME", "The time between keepalives")),
            number(option("ssh_keepalive_count_max", "keepalive-count-max", "N", "Give up after N unanswered ones")),
        ],
    )
}

/// Salt's `tgt_type`.
pub fn target_type(settings: &Settings) -> Result<String> {
    if settings.was_typed("range") {
        return Err(Error::unsupported("range targets (-R) are not supported").hint("use -L, -E or -C"));
    }
    Ok(TARGET_KINDS
        .iter()
        .find(|(name, ..)| settings.was_typed(name))
        .map_or("glob".into(), |(name, ..)| name.replace('-', "_")))
}

pub fn target(expression: &str, roster: &Roster, settings: &Settings) -> Result<Target> {
    Target::parse(expression, Kind::from_name(&target_type(settings)?)?, &roster.target_options(settings)?)
}

pub fn no_match(target: &Target, roster: &Roster) -> Error {
    let error = Error::new(ErrorKind::NoMatch, format!("No matching targets found in roster: {}", target.expression()));
    match target.plain_name().and_then(|name| roster.nearest_id(name)) {
        Some(near) => error.hint(format!("did you mean {near}?")),
        None if target.expression().split(',').any(|word| roster.scans(word)) => {
            error.hint("no port is open there; see --scan-ports and --scan-timeout")
        }
        None if roster.hosts().is_empty() => error.hint("the roster has no hosts"),
        None => error.hint("`natron ssh -H` lists the roster's hosts"),
    }
}

pub fn client(settings: &Settings) -> Result<Client> {
    client_that(prompt::has_terminal() && !settings.is_on("demo")?, settings)
}

/// It never prompts.
pub fn daemons_client(settings: &Settings) -> Result<Client> {
    client_that(false, settings)
}

fn client_that(may_ask: bool, settings: &Settings) -> Result<Client> {
    Client::new(ClientSettings {
        config_file: settings.path("ssh_config_file")?,
        generated_key: settings.pki_dir().join("ssh/salt-ssh.rsa"),
        prompt: may_ask.then(|| Arc::new(prompt::ask_secret) as _),
    })
}
