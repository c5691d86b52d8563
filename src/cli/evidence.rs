//! What a run over SSH owes an auditor: the log around it, and read-only mode.

use std::path::Path;
use std::sync::Arc;

use clap::Arg;

use super::flags::{self, option, switch, under};
use super::page::{self, Page};
use super::{audit, exit_status_of, read_only};
use crate::audit::secrets::RAW;
use crate::audit::{Intent, Trail};
use crate::config::Settings;
use crate::controller::{Plan, Visit, Work};
use crate::engine::Identity;
use crate::job::{Argument, Request};
use crate::output::Format;
use crate::value::{Error, Result};

/// No flag, and no `--demo`, lifts these.
pub const SAFEGUARDS: [&str; 2] = [audit::KEY, read_only::KEY];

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
            switch(read_only::KEY, "read-only", "Allow only dry runs, and functions that change nothing"),
            page::flag(),
        ],
    )
}

/// Whether a page or JUnit is asked for.
pub fn wants_verdicts(settings: &Settings) -> Result<bool> {
    Ok(settings.path(page::KEY)?.is_some()
        || flags::read(settings, "output", flags::output_format)? == Some(Format::Junit))
}

pub struct Evidence {
    pub trail: Arc<Trail>,
    request: Request,
    target: String,
    is_read_only: bool,
    is_judged: bool,
}

impl Evidence {
    /// Fails if a log cannot be opened, or if read-only mode refuses the work.
    pub fn open(work: &Work, jid: &str, target: &str, settings: &Settings) -> Result<Self> {
        let (function, arguments) = match work {
            Work::Function(request) => (request.function.clone(), request.arguments.clone()),
            Work::Raw { command, .. } => (RAW.into(), vec![Argument::positional(command)]),
            Work::Errand(errand) => errand.describe(),
        };
        let (is_read_only, logs) = (read_only::is_on(settings)?, audit::logs(settings)?);
        let evidence = Self {
            trail: Trail::open(&logs)?.into(),
            request: Request { jid: jid.into(), function, arguments },
            target: target.into(),
            is_read_only,
            is_judged: !logs.is_empty() || wants_verdicts(settings)?,
        };
        logs.iter().try_for_each(|log| refuse_to_overwrite(log, settings))?;
        if is_read_only && let Err(refusal) = read_only::admit(work, &evidence.request, settings) {
            return evidence.trail.refuse(&evidence.intent(), &refusal).and(Err(refusal));
        }
        Ok(evidence)
    }

    pub fn adapt(&self, mut plan: Plan) -> Plan {
        plan.trail = self.trail.clone();
        plan.opts.extend(self.is_judged.then(|| (Identity::JUDGED.into(), true.into())));
        if self.is_read_only {
            read_only::restrict(&mut plan);
        }
        plan
    }

    pub fn page(&self, settings: &Settings) -> Result<Option<Page>> {
        Page::open(settings, &self.request, &self.target, self.is_read_only)
    }

    /// The last step before the hosts.
    pub fn begin(&self, visits: &mut [Visit]) -> Result<()> {
        if self.is_read_only {
            read_only::leave_out_scripts(visits);
        }
        let ids = |undecided| visits.iter().filter(|it| it.undecided == undecided).map(|it| &*it.host.id).collect();
        self.trail.begin(&self.intent(), ids(false), ids(true))
    }

    /// Takes and returns the exit status. A run that the log lacks part of has not succeeded.
    pub fn end(self, outcome: Result<u8>) -> Result<u8> {
        let logged = self.trail.end(outcome.as_ref().map_or_else(exit_status_of, |status| *status));
        match (outcome, logged) {
            (Err(error), Err(unlogged)) => Err(unlogged.reworded(|why| format!("{}; and {why}", error.message))),
            (outcome, logged) => logged.and(outcome),
        }
    }

    fn intent(&self) -> Intent<'_> {
        Intent { request: &self.request, target: &self.target, is_read_only: self.is_read_only }
    }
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
