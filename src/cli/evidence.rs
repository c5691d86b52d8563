//! The flags for dry runs, the audit log, read-only mode and reports.

use clap::Arg;

use super::flags::{self, option, switch, under};
use super::{audit, page};
use crate::base::config::Settings;
use crate::base::job::{self, Argument};
use crate::base::{Error, Result};
use crate::cli::output::{Format, highstate};
use crate::master::audit::READ_ONLY_KEY;

/// No flag, and no `--demo`, lifts these.
pub const SAFEGUARDS: [&str; 2] = [audit::KEY, READ_ONLY_KEY];

pub const DRY_RUN: &str = "dry_run";
pub const FAIL_ON_DRIFT: &str = "fail_on_drift";

pub fn dry_run_flag() -> Arg {
    switch(DRY_RUN, "dry-run", "Show what states would change, and change nothing: test=True").help_heading("Job")
}

pub fn drift_flag() -> Arg {
    switch(FAIL_ON_DRIFT, "fail-on-drift", "Exit with 3 if any state changed, or would").help_heading("Job")
}

/// A function's arguments, from the words and these two flags.
pub fn arguments(function: &str, words: &[String], settings: &Settings) -> Result<Vec<Argument>> {
    let mut arguments = job::arguments_from_words(words, &flags::no_parse(settings)?);
    let runs_states = highstate::is_default_for(function) || ["state.orchestrate", "state.orch"].contains(&function);
    if let Some(key) = [DRY_RUN, FAIL_ON_DRIFT].iter().find(|key| settings.was_typed(key) && !runs_states) {
        return Err(Error::usage(format!(
            "--{} is for functions that run states, not {function}",
            key.replace('_', "-")
        ))
        .hint("if it is part of a command, put that in quotes"));
    }
    if settings.was_typed(DRY_RUN) && function != "state.test" {
        match arguments.iter().find(|it| it.name.as_deref() == Some("test")) {
            None => arguments.push(Argument::named("test", true)),
            Some(given) if given.value == true.into() => {}
            Some(given) => return Err(Error::usage(format!("--dry-run cannot go with test={}", given.value))),
        }
    }
    Ok(arguments)
}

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

/// Whether a page, JUnit or a status for drift is asked for.
pub fn wants_verdicts(settings: &Settings) -> Result<bool> {
    Ok(settings.was_typed(FAIL_ON_DRIFT)
        || settings.path(page::KEY)?.is_some()
        || flags::read(settings, "output", flags::output_format)? == Some(Format::Junit))
}
