//! `natron audit`: checks an audit log. Also which logs the settings name.

use std::fmt::Write as _;
use std::path::Path;

use clap::{Arg, ArgMatches, Command, ValueHint};

use super::flags::{self, option};
use super::{EXIT_ERROR, screen};
use crate::base::config::Role;
use crate::base::terminal::printable_line;
use crate::base::{Error, Result};
use crate::master::audit;
pub use crate::master::audit::{LOG_KEY as KEY, logs};

const MOST_SHOWN: usize = 50;

pub fn define() -> Command {
    let hash = |text: &str| match text.trim().to_ascii_lowercase() {
        hash if hash.len() == 64 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()) => Ok(hash),
        _ => Err("it must be 64 hex digits, as an earlier check printed them"),
    };
    let verify = Command::new("verify")
        .about("Find edited, removed or reordered lines, and print the head hash")
        .arg(Arg::new("LOG").value_hint(ValueHint::FilePath).help("The log; by default, that of `audit_log`"))
        .arg(
            option("kept_head", "head", "HASH", "A head hash that was kept; the log must still hold it")
                .value_parser(hash),
        )
        .args(flags::configuration());
    Command::new("audit").about("Check an audit log").subcommand_required(true).subcommand(verify)
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let matches = matches.subcommand().map_or(matches, |(_, verify)| verify);
    let path = match matches.get_one::<String>("LOG") {
        Some(path) => path.into(),
        None => logs(&flags::settings(matches, "salt-ssh", Role::Master)?)?.into_iter().next().ok_or_else(|| {
            Error::usage("no log was named, and the configuration has no `audit_log`")
                .hint("for example: natron audit verify /var/log/natron.jsonl")
        })?,
    };
    let findings = audit::verify(&path, matches.get_one::<String>("kept_head").map(String::as_str))?;
    let mut text = listed(&path, "fault", &findings.faults) + &listed(&path, "note", &findings.notes);
    let Some(head) = findings.head.filter(|_| findings.faults.is_empty()) else {
        return screen::print((text + "The log is not intact.\n").as_bytes()).map(|_| EXIT_ERROR);
    };
    let _ = write!(text, "The log is intact. Records: {}. Runs: {}.", findings.records, findings.runs);
    if let Some(line) = findings.kept_at {
        let _ = write!(text, " The kept hash is that of line {line}.");
    }
    screen::print(format!("{text}\nhead: {head}\n").as_bytes())
}

fn listed(path: &Path, label: &str, findings: &[(u64, String)]) -> String {
    let mut text = String::new();
    for (line, what) in findings.iter().take(MOST_SHOWN) {
        let line = if *line == 0 { String::new() } else { format!(":{line}") };
        let _ = writeln!(text, "{}{line}: {label}: {}", path.display(), printable_line(what));
    }
    if findings.len() > MOST_SHOWN {
        let _ = writeln!(text, "... and {} more {label}s", findings.len() - MOST_SHOWN);
    }
    text
}
