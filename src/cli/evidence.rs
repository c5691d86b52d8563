//! The flags for the audit log, read-only mode and reports.

use clap::Arg;

use super::flags::{self, option, switch, under};
use super::{audit, page};
use crate::base::Result;
use crate::base::config::Settings;
use crate::cli::output::Format;
use crate::master::audit::READ_ONLY_KEY;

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
