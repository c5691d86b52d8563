//! The command line: flags, prompts, printing and exit statuses.
//! It never knows what a job may do or how it runs: `controller`, `master` and `engine` decide that.

mod api;
mod audit;
mod bootstrap;
mod bundle;
mod call;
mod connections;
mod cp;
mod doctor;
mod evidence;
mod exec;
mod flags;
mod history;
mod hosts;
mod init;
mod input;
mod install;
mod key;
mod login;
mod master;
mod minion;
mod notes;
mod orchestration;
mod output;
mod page;
mod plan;
mod prompt;
mod proxy;
mod recap;
#[cfg(test)]
mod reference;
mod render;
mod report;
mod retry;
mod roster;
mod run;
mod screen;
mod secret;
mod shell;
mod signals;
mod ssh;
mod stream;
mod syndic;
mod undo;
mod undoable;

use std::ffi::OsString;
use std::fmt::Write as _;
use std::path::Path;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::base::{Error, ErrorKind, Result, logger};
use crate::controller::payload;
use crate::ssh::keeper;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const EXIT_ERROR: u8 = 1;
const EXIT_NO_MATCH: u8 = 2;
const EXIT_DRIFT: u8 = 3;
const EXIT_USAGE: u8 = 64;

struct Subcommand {
    /// Started under this name, natron is this command.
    salt_name: Option<&'static str>,
    define: fn() -> Command,
    /// Returns the exit status.
    run: fn(&ArgMatches) -> Result<u8>,
}

const SUBCOMMANDS: &[Subcommand] = &[
    Subcommand { salt_name: Some("salt-ssh"), define: ssh::define, run: ssh::run },
    Subcommand { salt_name: None, define: init::define, run: init::run },
    Subcommand { salt_name: None, define: secret::define, run: secret::run },
    Subcommand { salt_name: None, define: render::define, run: render::run },
    Subcommand { salt_name: None, define: shell::define, run: shell::run },
    Subcommand { salt_name: None, define: history::define, run: history::run },
    Subcommand { salt_name: None, define: undo::define, run: undo::run },
    Subcommand { salt_name: None, define: doctor::define, run: doctor::run },
    Subcommand { salt_name: None, define: bootstrap::define, run: bootstrap::run },
    Subcommand { salt_name: None, define: connections::define, run: connections::run },
    Subcommand { salt_name: None, define: roster::define, run: roster::run },
    Subcommand { salt_name: None, define: audit::define, run: audit::run },
    Subcommand { salt_name: Some("salt-call"), define: call::define, run: call::run },
    Subcommand { salt_name: Some("salt-minion"), define: minion::define, run: minion::run },
    Subcommand { salt_name: Some("salt-proxy"), define: proxy::define, run: proxy::run },
    Subcommand { salt_name: Some("salt-key"), define: key::define, run: key::run },
    Subcommand { salt_name: Some("salt-master"), define: master::define, run: master::run },
    Subcommand { salt_name: Some("salt-syndic"), define: syndic::define, run: syndic::run },
    Subcommand { salt_name: Some("salt-api"), define: api::define, run: api::run },
    Subcommand { salt_name: Some("salt"), define: exec::define, run: exec::run },
    Subcommand { salt_name: Some("salt-run"), define: run::define, run: run::run },
    Subcommand { salt_name: Some("salt-cp"), define: cp::define, run: cp::run },
    Subcommand { salt_name: None, define: bundle::define, run: bundle::run },
    Subcommand { salt_name: None, define: install::define_links, run: install::links },
    Subcommand { salt_name: None, define: install::define_completions, run: install::completions },
    Subcommand { salt_name: None, define: install::define_man, run: install::man },
];

pub fn main() -> ExitCode {
    if let Some(status) = crate::minion::worker_main().or_else(crate::engine::runtime::watchdog_main) {
        return status;
    }
    if std::env::args_os().nth(1).is_some_and(|word| word == keeper::KEEPER_WORD) {
        return keeper::main();
    }
    ExitCode::from(dispatch(std::env::args_os().collect()).unwrap_or_else(|error| {
        screen::say(&format!("error: {error}"));
        exit_status_of(&error)
    }))
}

fn exit_status_of(error: &Error) -> u8 {
    match error.kind {
        ErrorKind::Usage => EXIT_USAGE,
        ErrorKind::NoMatch => EXIT_NO_MATCH,
        _ => EXIT_ERROR,
    }
}

fn dispatch(mut words: Vec<OsString>) -> Result<u8> {
    let started_as = words.first().and_then(|path| Path::new(path).file_name()?.to_str());
    if let Some(linked) = SUBCOMMANDS.iter().find(|known| started_as.is_some() && known.salt_name == started_as) {
        words.splice(..1, ["natron".into(), (linked.define)().get_name().into()]);
    }
    let program = program();
    let names: Vec<String> = program.get_subcommands().map(|command| command.get_name().to_owned()).collect();
    let matches = match program.try_get_matches_from(words) {
        Ok(matches) => matches,
        Err(answer) => {
            // Help that nobody reads to its end is no fault.
            let _ = answer.print();
            return Ok(if answer.use_stderr() { EXIT_USAGE } else { 0 });
        }
    };
    // The daemons have a log of their own.
    if !matches!(matches.subcommand_name(), Some(minion::NAME | master::NAME | api::NAME | syndic::NAME | proxy::NAME))
    {
        logger::install(logger::Style { word: word_log_message, print: screen::say });
    }
    if matches.get_flag("versions_report") {
        return screen::print(versions_report().as_bytes());
    }
    let chosen =
        names.iter().zip(SUBCOMMANDS).find_map(|(name, known)| Some((known, matches.subcommand_matches(name)?)));
    let (subcommand, matches) = chosen.ok_or_else(|| Error::usage("no command was given").hint("see natron --help"))?;
    (subcommand.run)(matches)
}

/// The one definition behind parsing, help, completion and the man pages.
fn program() -> Command {
    let switch = |id: &'static str, long: &'static str| Arg::new(id).long(long).global(true).help_heading("About");
    Command::new("natron")
        .about("Salt without Python")
        .version(VERSION)
        .propagate_version(true)
        .disable_version_flag(true)
        .disable_help_flag(true)
        .arg_required_else_help(true)
        // As Python's optparse has it: a unique start of a flag will do, and the last of a repeated flag counts.
        .infer_long_args(true)
        .args_override_self(true)
        .max_term_width(110)
        .arg(switch("help", "help").short('h').action(ArgAction::Help).help("Print help"))
        .arg(switch("version", "version").action(ArgAction::Version).help("Print the version"))
        .arg(
            switch("versions_report", "versions-report")
                .short('V')
                .action(ArgAction::SetTrue)
                .help("Print the version and the programs that it carries for hosts"),
        )
        .subcommands(SUBCOMMANDS.iter().map(|subcommand| (subcommand.define)()))
}

fn versions_report() -> String {
    let mut report = format!("natron {VERSION}\n");
    for (program, payloads) in [(payload::PROGRAM, &*payload::ALL), (payload::SMALL_PROGRAM, &*payload::SMALL)] {
        for payload in payloads {
            let (arch, sha256, gzip) = (&payload.arch, &payload.sha256, payload.gzip.len());
            let size = payload.packings().next().map_or(gzip, |(_, bytes)| bytes.len());
            let _ = writeln!(report, "{program} {arch}: {size} bytes compressed ({gzip} with gzip), SHA-256 {sha256}");
        }
    }
    let _ = writeln!(report, "payload source: {}", payload::SOURCE);
    report
}

fn word_log_message(message: &std::fmt::Arguments) -> String {
    let text = crate::base::secrets::for_log(message);
    match crate::controller::host_being_served() {
        // Indented, so that what a host reported cannot pass for a line about another.
        Some(id) => format!("{id}: {}", text.replace('\n', "\n    ")),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_definition_is_consistent() {
        super::program().debug_assert();
    }
}
