//! `natron roster`: looks at a roster without contacting a host.

use std::fmt::Write as _;
use std::io::{self, Write};

use clap::{Arg, ArgMatches, Command};

use super::screen::{self, Screen};
use super::{EXIT_ERROR, flags, hosts};
use crate::base::config::{Role, Settings};
use crate::base::terminal::{printable, printable_line};
use crate::base::{Error, Map, Result, Value, map};
use crate::cli::output;
use crate::roster::{Host, Problem, Roster, Severity};
use crate::ssh::{Client, HostKeyPolicy, Identity, Route, Transport};

const HIDDEN: &str = "********";

pub fn define() -> Command {
    let check = Command::new("check")
        .about("Report a roster's mistakes, with file and line")
        .args(hosts::roster_flags())
        .args(flags::configuration());
    let list = Command::new("list")
        .about("Show which hosts a target means, and how each would be reached")
        .arg(
            Arg::new("TARGET")
                .default_value("*")
                .help("The hosts: a glob over roster ids, unless a flag says otherwise"),
        )
        .args(hosts::target_flags())
        .args(hosts::roster_flags())
        .args(hosts::login_flags())
        .args(flags::output())
        .args(flags::configuration());
    Command::new("roster")
        .about("Check a roster or list its hosts, without contacting any")
        .arg_required_else_help(true)
        .subcommands([check, list])
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let (name, matches) = matches.subcommand().ok_or_else(|| Error::usage("say `check` or `list`"))?;
    let settings = flags::settings(matches, "salt-ssh", Role::Master)?;
    match name {
        "check" => check(&settings),
        _ => list(matches.get_one::<String>("TARGET").map_or("*", String::as_str), &settings),
    }
}

fn check(settings: &Settings) -> Result<u8> {
    let client = hosts::client(settings)?;
    let (roster, problems) = Roster::check(settings, |login| client.route(login).map(drop));
    let mut report = String::new();
    for Problem { severity, error } in &problems {
        let _ = writeln!(report, "{}: {}", label(*severity), error.to_string().replace("\nhint:", "\n  hint:"));
    }
    let tally = [Severity::Fatal, Severity::Mistake, Severity::Remark]
        .map(|severity| count(problems.iter().filter(|problem| problem.severity == severity).count(), label(severity)));
    let _ = writeln!(report, "{}: {}", count(roster.hosts().len(), "host"), tally.join(", "));
    screen::print(printable(&report).as_bytes())?;
    Ok(if problems.iter().all(|problem| problem.severity == Severity::Remark) { 0 } else { EXIT_ERROR })
}

fn label(severity: Severity) -> &'static str {
    match severity {
        Severity::Fatal => "error",
        Severity::Mistake => "mistake",
        Severity::Remark => "note",
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn list(expression: &str, settings: &Settings) -> Result<u8> {
    let roster = Roster::load(settings)?;
    let target = hosts::target(expression, &roster, settings)?;
    let selection = roster.select(&target, settings)?;
    let client = hosts::client(settings)?;
    let decided = selection.matched.iter().map(|host| (host, false));
    let listing: Map = (decided.chain(selection.undecided.iter().map(|host| (host, true))))
        .map(|(host, undecided)| (Value::from(&host.id), describe(host, undecided, &client).into()))
        .collect();
    if listing.is_empty() {
        return Err(hosts::no_match(&target, &roster));
    }
    let has_error = listing.values().any(|facts| facts.get("error").is_some());
    let mut screen = Screen::open(settings)?;
    screen.show(|out, options| match settings.get("output") {
        Some(_) => output::write_value(out, &listing.into(), options),
        None => write_table(out, &listing),
    });
    screen.close().map(|()| if has_error { EXIT_ERROR } else { 0 })
}

/// Leaves out what is not set.
fn describe(host: &Host, undecided: bool, client: &Client) -> Map {
    let login = &host.login;
    let route = match host.refusal.clone().map_or_else(|| client.route(login), Err) {
        Ok(route) => route,
        Err(error) => return map! { "error" => error.to_string().replace("\nhint:", ";") },
    };
    let relaxed_check = match route.host_key_policy() {
        HostKeyPolicy::Strict => None,
        HostKeyPolicy::AcceptNew => Some("accept-new"),
        HostKeyPolicy::Ignore => Some("ignore"),
        HostKeyPolicy::Off => Some("off"),
    };
    // The generated key is named long before it is made.
    let keys =
        route.identity_files().iter().filter(|path| path.exists() || matches!(login.identity, Identity::File(_)));
    let mut facts = map! {
        "host" => &route.host,
        "port" => route.port,
        "user" => &route.user,
        "undecided" => undecided,
        "direct" => host.direct,
        "proxy_command" => proxy_command(&route),
        "jumps" => route.jumps(),
        "keys" => keys.map(|path| path.display().to_string()).collect::<Value>(),
        "passwd" => login.password.as_ref().map(|_| HIDDEN),
        "priv_passwd" => login.passphrase.as_ref().map(|_| HIDDEN),
        "sudo" => host.sudo.then(|| host.sudo_user.as_deref().unwrap_or("root")),
        "sudo_passwd" => host.sudo_password.as_ref().map(|_| HIDDEN),
        "host_key_check" => relaxed_check,
        "transport" => (login.transport == Transport::OpenSsh).then_some("openssh"),
    };
    facts.retain(|_, fact| fact.is_truthy());
    facts
}

/// Programs other than ssh often take a password among their arguments, so only their name is shown.
fn proxy_command(route: &Route) -> Option<String> {
    let command = route.proxy_command()?;
    Some(match command.split_whitespace().next().filter(|word| !word.contains('=')) {
        Some(program) if program.rsplit('/').next() == Some("ssh") => command.to_owned(),
        Some(program) => format!("{program} {HIDDEN}"),
        None => HIDDEN.to_owned(),
    })
}

fn write_table(out: &mut dyn Write, listing: &Map) -> io::Result<()> {
    let rows: Vec<_> = listing.iter().map(|(id, facts)| [id.to_string(), address(facts), extra_keys(facts)]).collect();
    let [id_width, address_width] =
        [0, 1].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(60));
    rows.iter().try_for_each(|[id, address, extra_keys]| {
        writeln!(
            out,
            "{}",
            printable_line(format!("{id:id_width$}  {address:address_width$}  {extra_keys}").trim_end())
        )
    })
}

fn address(facts: &Value) -> String {
    match ["user", "host", "port"].map(|key| facts.get(key).map(Value::to_string)) {
        [Some(user), Some(host), Some(port)] if host.contains(':') => format!("{user}@[{host}]:{port}"),
        [Some(user), Some(host), Some(port)] => format!("{user}@{host}:{port}"),
        _ => "-".to_owned(),
    }
}

fn extra_keys(facts: &Value) -> String {
    let remark = |(key, fact): (&Value, &Value)| match fact {
        _ if matches!(key.as_str(), Some("user" | "host" | "port")) => None,
        Value::Bool(_) => Some(key.to_string()),
        Value::List(items) => {
            Some(format!("{key}: {}", items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")))
        }
        _ => Some(format!("{key}: {fact}")),
    };
    facts.as_map().into_iter().flatten().filter_map(remark).collect::<Vec<_>>().join("; ")
}
