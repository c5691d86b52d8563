//! The flags for the audit log, read-only mode and reports.

use crate::master::audit::READ_ONLY_KEY;
use std::path::Path;

use clap::Arg;

use super::flags::{self, option, switch, under};
use super::{audit, page};
use crate::base::config::Settings;
use crate::base::{Error, Result};
use crate::cli::output::Format;

/// No flag, and no `--demo`, lifts these.
pub const SAFEGUARDS: [&str; 2] = [audit::KEY, READ_ONLY_KEY];

pub fn flags() -> Vec<Arg> {
    under(
        "Evidence",
        [
            option(
                audit::KEY,
                "audit-log",
                "FILE",
                "Append who ran what, and on which hosts, to this hash-chained log",
            ),
            switch(READ_ONLY_KEY, "read-only", "Allow only dry runs, and functions that change nothing"),
            page::flag(),
        ],
    )
}

/// Whether a page or JUnit is asked for.
pub fn wants_verdicts(settings: &Settings) -> Result<bool> {
    Ok(settings.path(page::KEY)?.is_some()
        || flags::read(settings, "output", flags::output_format)? == Some(Format::Junit))
}

pub fn refuse_to_overwrite_logs(settings: &Settings) -> Result<()> {
    audit::logs(settings)?.iter().try_for_each(|log| refuse_to_overwrite(log, settings))
}

fn refuse_to_overwrite(log: &Path, settings: &Settings) -> Result<()> {
    for (key, flag) in [
        (page::KEY, "--report"),
        ("output_file", "--out-file"),
        ("ssh_log_file", "ssh_log_file"),
        ("typed_log_file", "--log-file"),
    ] {
        if settings
            .path(key)?
            .and_then(|path| path.canonicalize().ok())
            .is_some_and(|path| log.canonicalize().is_ok_and(|log| log == path))
        {
            return Err(Error::usage(format!("{flag} would overwrite the audit log {}", log.display())));
        }
    }
    Ok(())
}
