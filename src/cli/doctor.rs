//! `natron doctor`: says what in a Salt configuration will not work, and lints a tree.

use std::fmt::Write as _;

use clap::{ArgAction, ArgMatches, Command};

use super::flags::{self, option, switch};
use super::screen::{self, Screen};
use super::{EXIT_ERROR, call, hosts, output, ssh};
use crate::base::config::{Role, Settings};
use crate::base::job::{self, Request};
use crate::base::terminal::printable;
use crate::base::{Map, Result, Value, map};
use crate::controller::Work;
use crate::controller::doctor::{self, Finding, Report, Severity};
use crate::roster::{self, Problem, Roster};

const EXAMPLES: &str = "Examples:
  natron doctor -c /etc/salt
  natron doctor --lint --file-root salt --pillar-root pillar
  natron doctor --hosts 'web*'";

pub fn define() -> Command {
    Command::new("doctor")
        .about("Say what in a Salt configuration will not work under natron; exit 0 if switching is safe")
        .after_help(EXAMPLES)
        .arg(switch("local", "local", "Read a masterless minion's configuration, even if there is a master's"))
        .arg(option("file_root", "file-root", "DIR", "The state tree; may be repeated").action(ArgAction::Append))
        .arg(option("pillar_root", "pillar-root", "DIR", "The pillar tree; may be repeated").action(ArgAction::Append))
        .arg(switch("lint", "lint", "Leave out the roster, and decrypt nothing, as for CI"))
        .arg(
            option("hosts", "hosts", "GLOB", "Then compile the highstate with these hosts, as sys.coverage does")
                .conflicts_with_all(["local", "lint", "file_root", "pillar_root"]),
        )
        .args(hosts::roster_flags())
        .args(flags::output())
        .args(flags::configuration())
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let (settings, mut report) = (read_settings(matches)?, Report::default());
    let is_whole = !settings.is_on("lint")?;
    if is_whole && settings.role() == Role::Master {
        examine_roster(&settings, &mut report)?;
    }
    doctor::examine(&settings, call::file_roots(&settings)?, &call::pillar_source(&settings)?, is_whole, &mut report)?;
    if settings.was_typed("output") {
        let mut screen = Screen::open(&settings)?;
        screen.show(|out, options| output::write_value(out, &as_data(&report).into(), options));
        screen.close()?;
    } else {
        screen::print(printable(&as_text(&report)).as_bytes())?;
    }
    let coverage = || Work::Function(Request { jid: job::new_jid(), ..Request::own("sys.coverage") });
    let of_hosts =
        matches.get_one::<String>("hosts").map(|target| ssh::run_work(target, coverage(), settings)).transpose()?;
    Ok(if report.is_safe() && of_hosts.is_none_or(|status| status == 0) { 0 } else { EXIT_ERROR })
}

/// The master's, unless the folder has only a minion's.
fn read_settings(matches: &ArgMatches) -> Result<Settings> {
    if !matches.get_flag("local") {
        let settings = flags::settings(matches, "salt-ssh", Role::Master)?;
        let has = |name| settings.config_dir().join(name).exists();
        if settings.written().next().is_some() || has("roster") || !(has("minion") || has("minion.d")) {
            return Ok(settings);
        }
    }
    flags::settings(matches, "salt-call", Role::Minion)
}

fn examine_roster(settings: &Settings, report: &mut Report) -> Result<()> {
    let is_named = ["roster", "roster_file"].iter().any(|key| settings.get(key).is_some());
    if is_named || roster::file_path(settings)?.exists() {
        let client = hosts::client(settings)?;
        let (roster, problems) = Roster::check(settings, |login| client.route(login).map(drop));
        report.count("hosts", roster.hosts().len());
        for Problem { severity, error } in problems {
            let stops_a_host = roster.hosts().iter().any(|host| host.refusal.as_ref() == Some(&error));
            let is_remark = severity == roster::Severity::Remark && !stops_a_host;
            report.add(if is_remark { Severity::Note } else { Severity::Error }, "", 0, error);
        }
        roster
            .hosts()
            .iter()
            .flat_map(|host| host.refusals.warnings())
            .for_each(|error| report.error("", error.clone()));
    }
    Ok(())
}

fn label(severity: Severity) -> &'static str {
    if severity == Severity::Error { "error" } else { "note" }
}

fn as_text(report: &Report) -> String {
    let mut text = String::new();
    for Finding { file, line, severity, message, hint } in &report.findings {
        let place = match (file.as_str(), line) {
            ("", _) => String::new(),
            (_, 0) => format!("{file}: "),
            _ => format!("{file}:{line}: "),
        };
        let _ = writeln!(text, "{}: {place}{}", label(*severity), message.replace('\n', "\n  "));
        hint.iter().for_each(|hint| _ = writeln!(text, "  hint: {hint}"));
    }
    let counts: Vec<_> = report.counts.iter().map(|(things, count)| format!("{things} {count}")).collect();
    let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    let verdict = match errors {
        0 => "Nothing stands in the way of switching.".into(),
        1 => "1 error stands in the way of switching; the rest will work.".into(),
        _ => format!("{errors} errors stand in the way of switching; the rest will work."),
    };
    format!("{text}Read: {}.\n{verdict}\n", counts.join(", "))
}

fn as_data(report: &Report) -> Map {
    let finding = |Finding { file, line, severity, message, hint }: &Finding| {
        let (file, line) = (Some(file).filter(|it| !it.is_empty()), Some(*line).filter(|it| *it > 0));
        map! {
            "severity" => label(*severity), "file" => file, "line" => line, "message" => message, "hint" => hint.clone(),
        }
    };
    let counts: Map = report.counts.iter().map(|(things, count)| ((*things).into(), (*count).into())).collect();
    map! {
        "safe" => report.is_safe(), "findings" => report.findings.iter().map(finding).collect::<Value>(), "read" => counts,
    }
}
