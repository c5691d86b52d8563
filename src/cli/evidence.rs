//! The flags for dry runs, the audit log, read-only mode and reports.

use clap::Arg;

use super::flags::{self, option, switch, under};
use super::{audit, page};
use crate::base::config::{Setting, Settings};
use crate::base::job::{self, Argument};
use crate::base::{Error, Result};
use crate::cli::output::{Format, highstate};
use crate::engine::undo;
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

/// For work that cannot obey these flags, whether they are typed or in a file.
pub fn refuse(keys: &[&str], work: &str, settings: &Settings) -> Result<()> {
    let is_on = |setting: &&Setting| setting.node.to_value().is_truthy() && !matches!(setting.flag(), Ok(Some(false)));
    let Some(setting) = keys.iter().filter_map(|key| settings.get(key)).find(is_on) else { return Ok(()) };
    let flag = setting.key.trim_start_matches("ssh_").replace('_', "-");
    Err(Error::usage(format!("--{flag} cannot be used with {work}")).at(setting.place()))
}

/// Whether it applies states that it compiles.
pub fn applies_states(function: &str) -> bool {
    highstate::is_default_for(function) && ![undo::UNDO, undo::CONFIRM].contains(&function)
}

/// A function's arguments, from the words and these two flags.
pub fn arguments(function: &str, words: &[String], settings: &Settings) -> Result<Vec<Argument>> {
    let mut arguments = job::arguments_from_words(words, &flags::no_parse(settings)?);
    let runs_states = highstate::is_default_for(function) || ["state.orchestrate", "state.orch"].contains(&function);
    // Salt's minions take no notice of `test` for these.
    if !runs_states || function.starts_with("state.template") || function == undo::CONFIRM {
        refuse(&[DRY_RUN], function, settings).map_err(|error| {
            error.hint("it is for state.apply and its kin; if it is part of a command, put that in quotes")
        })?;
    }
    if !runs_states && settings.was_typed(FAIL_ON_DRIFT) {
        refuse(&[FAIL_ON_DRIFT], function, settings)?;
    }
    if settings.is_on(DRY_RUN)? && function != "state.test" {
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

/// Whether anything is asked for that judges states, and that Salt's scripts do not know.
pub fn wants_verdicts(settings: &Settings) -> Result<bool> {
    let format = flags::read(settings, "output", flags::output_format)?;
    let is_counted = matches!(format, Some(Format::Junit | Format::Grouped | Format::Markdown))
        || settings.path(page::KEY)?.is_some();
    Ok(is_counted || settings.is_on(FAIL_ON_DRIFT)? || settings.is_on(DRY_RUN)?)
}
