//! The `main` of the static `natron-minion`. It does without clap, to stay small.

use std::io::Write;
use std::process::ExitCode;

use super::VERSION;
use crate::base::{Error, ErrorKind, Map, Result};

const EXIT_USAGE: u8 = 64;
const USAGE: &str = "usage: natron-minion [-c DIR] [-l LEVEL] [-d] [--pid-file FILE] [--log-file FILE] \
    [--log-file-level LEVEL] [--version]";
/// Each flag that takes a value, with its configuration key.
const OPTIONS: [(&str, &str); 7] = [
    ("-c", "config_dir"),
    ("--config-dir", "config_dir"),
    ("-l", "log_level"),
    ("--log-level", "log_level"),
    ("--pid-file", "typed_pid_file"),
    ("--log-file", "typed_log_file"),
    ("--log-file-level", "log_level_logfile"),
];

pub fn main() -> ExitCode {
    if let Some(status) = super::worker_main().or_else(crate::engine::runtime::watchdog_main) {
        return status;
    }
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let has = |flags: &[&str]| words.iter().any(|word| flags.contains(&word.as_str()));
    if has(&["--version", "-h", "--help"]) {
        let text = if has(&["--version"]) { format!("natron-minion {VERSION}") } else { USAGE.into() };
        return writeln!(std::io::stdout(), "{text}").map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let Err(error) = flags(&words).and_then(super::run) else { return ExitCode::SUCCESS };
    let _ = writeln!(std::io::stderr(), "error: {error}");
    if error.kind == ErrorKind::Usage { EXIT_USAGE.into() } else { ExitCode::FAILURE }
}

fn flags(words: &[String]) -> Result<Map> {
    let (mut flags, mut words) = (Map::new(), words.iter().map(String::as_str));
    while let Some(word) = words.next() {
        if matches!(word, "-d" | "--daemon") {
            flags.insert("typed_daemon".into(), true.into());
            continue;
        }
        let (name, joined) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let known = OPTIONS.iter().find(|(flag, _)| *flag == name);
        let (_, key) = known.ok_or_else(|| Error::usage(format!("unexpected argument {word:?}")).hint(USAGE))?;
        let value = joined.or_else(|| words.next()).ok_or_else(|| Error::usage(format!("{name} needs a value")))?;
        flags.insert((*key).into(), value.into());
    }
    Ok(flags)
}
