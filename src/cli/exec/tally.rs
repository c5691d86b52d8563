//! Shows a job's results as `salt` does, and counts them.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, PoisonError};

use crate::base::config::Settings;
use crate::base::job::{HostResult, Request};
use crate::base::terminal::printable;
use crate::base::{ErrorKind, Result, Value};
use crate::cli::EXIT_ERROR;
use crate::cli::output::Format;
use crate::cli::page::Page;
use crate::cli::report::Report;
use crate::cli::retry;
use crate::cli::screen::{self, Screen};
use crate::controller::{LastRun, Progress};
use crate::master::client::{Submitted, has_returned};

const RULE: &str = "-------------------------------------------";
/// For the message on Ctrl-C.
static LAST_JID: Mutex<Option<String>> = Mutex::new(None);

pub struct Tally {
    report: Report,
    last_run: LastRun,
    /// Those that have no result yet.
    open: HashSet<String>,
    /// Salt prints its remarks among the results; a format that programs read is kept free of them.
    is_for_people: bool,
    is_verbose: bool,
    shows_jid: bool,
    shows_silent: bool,
    shows_summary: bool,
    /// For `sys.doc`, which all minions answer alike.
    docs: Option<BTreeMap<String, String>>,
    returned: usize,
    silent: Vec<String>,
    failed: Vec<String>,
    skipped: usize,
    worst_status: u8,
}

/// A job is not called back when its command is stopped.
pub fn say_that_it_goes_on() -> bool {
    if let Some(jid) = &*LAST_JID.lock().unwrap_or_else(PoisonError::into_inner) {
        screen::say(&format!("\nThe job goes on. `natron run jobs.lookup_jid {jid}` shows its returns,"));
        screen::say(&format!("and `natron exec '*' saltutil.term_job {jid}` stops it."));
    }
    true
}

impl Tally {
    pub fn start(
        mut screen: Screen,
        request: &Request,
        ids: Vec<String>,
        page: Option<Page>,
        mut last_run: LastRun,
        settings: &Settings,
    ) -> Result<Self> {
        let is_for_people = matches!(screen.options.format, Format::Nested | Format::Highstate | Format::Grouped);
        let shows_only_progress = settings.was_typed("progress");
        if shows_only_progress {
            screen.options.format = Format::Quiet;
        }
        let is_verbose = settings.is_on("verbose")?;
        let docs = (request.function == "sys.doc" && screen.options.format == Format::Nested).then(BTreeMap::new);
        let mut report = Report::start(screen, ids.len(), request, settings)?.with_page(page);
        report.recap.retry = Some(retry::line(request, false, settings));
        last_run.begin(ids.iter().map(|id| (id.clone(), false)));
        Ok(Self {
            docs,
            report,
            last_run,
            open: ids.into_iter().collect(),
            is_for_people,
            is_verbose,
            shows_jid: settings.is_on("show_jid")?,
            shows_silent: is_verbose || settings.flag("show_timeout")? != Some(false),
            shows_summary: shows_only_progress || settings.is_on("cli_summary")?,
            returned: 0,
            silent: Vec::new(),
            failed: Vec::new(),
            skipped: 0,
            worst_status: 0,
        })
    }

    pub fn say(&mut self, text: &str) {
        if self.is_for_people { self.report.remark(&printable(text)) } else { screen::say(text) }
    }

    pub fn announce(&mut self, submitted: &Submitted) {
        LAST_JID.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&submitted.jid);
        let jid = submitted.jid.as_deref().unwrap_or_default();
        if self.is_verbose {
            let line = format!("Executing job with jid {jid}");
            self.say(&format!("{line}\n{}\n", "-".repeat(line.len())));
        } else if self.shows_jid {
            self.say(&format!("jid: {jid}"));
        }
    }

    pub fn add(&mut self, result: HostResult) {
        self.open.remove(&result.id);
        self.last_run.note(&result, "");
        if let Some(error) = &result.error {
            let status = result.retcode.and_then(|status| u8::try_from(status).ok()).unwrap_or(EXIT_ERROR);
            self.worst_status = self.worst_status.max(status);
            match error.kind {
                ErrorKind::Skipped => self.skipped += 1,
                _ if has_returned(&result) => self.failed.push(result.id.clone()),
                _ => self.silent.push(result.id.clone()),
            }
        }
        self.returned += usize::from(has_returned(&result));
        match (&mut self.docs, &result.value) {
            (Some(docs), Value::Map(own)) => {
                docs.extend(
                    own.iter()
                        .filter(|(_, doc)| doc.is_truthy())
                        .map(|(name, doc)| (name.to_string(), doc.to_string())),
                );
            }
            _ if has_returned(&result) || self.shows_silent => self.report.add(Progress::Finished(result)),
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.returned + self.silent.len() + self.skipped == 0
    }

    /// Those without a result have turned out to be below no syndic.
    pub fn expect_no_more(&mut self) {
        self.open.clear();
    }

    /// Returns the highest of the minions' statuses, where one that did not return has 1, and the report's own.
    pub fn finish(mut self) -> Result<(u8, u8)> {
        for (name, doc) in self.docs.take().unwrap_or_default() {
            self.say(&format!("{name}:\n{doc}\n"));
        }
        self.report.flush();
        if self.shows_summary {
            self.say(&self.summary());
        }
        // If the master was lost, they stay on record as unknown.
        if self.open.is_empty() {
            self.last_run.record();
        }
        self.report.finish().map(|own| (self.worst_status, own))
    }

    fn summary(&self) -> String {
        let mut lines = vec![
            format!("\n\n{RULE}\nSummary\n{RULE}"),
            format!("# of minions targeted: {}", self.returned + self.silent.len() + self.skipped),
            format!("# of minions returned: {}", self.returned),
            format!("# of minions that did not return: {}", self.silent.len() + self.skipped),
            format!("# of minions with errors: {}", self.failed.len()),
        ];
        for (label, ids) in [("not responding", &self.silent), ("with failures", &self.failed)] {
            lines.extend((self.is_verbose && !ids.is_empty()).then(|| format!("Minions {label}: {}", ids.join(" "))));
        }
        lines.join("\n") + "\n" + RULE
    }
}
