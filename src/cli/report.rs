//! Shows a run as it goes: each result, the progress, and at the end the recap.

use indicatif::ProgressBar;

use super::EXIT_DRIFT;
use super::evidence::FAIL_ON_DRIFT;
use super::notes::{self, Digest};
use super::page::Page;
use super::recap::Recap;
use super::screen::{self, Screen};
use crate::base::Result;
use crate::base::config::Settings;
use crate::base::job::{HostResult, Request};
use crate::cli::output::{self, Format, highstate};
use crate::controller::{self, HostEvent, Progress};
use crate::engine::{PROGRESS, verdict};

pub struct Report {
    pub recap: Recap,
    notes: Digest,
    function: String,
    screen: Screen,
    bar: Option<&'static ProgressBar>,
    /// The results so far, if they are printed together at the end.
    held: Option<Vec<HostResult>>,
    page: Option<Page>,
    /// Whether hosts are counted though none has failed.
    wants_counts: bool,
    fails_on_drift: bool,
    status: u8,
}

impl Report {
    pub fn start(screen: Screen, hosts: usize, request: &Request, settings: &Settings) -> Result<Self> {
        let (format, runs_states) = (screen.options.format, highstate::is_default_for(&request.function));
        // A script that reads both streams as one gets nothing beside a result for programs.
        let is_for_people = runs_states && matches!(format, Format::Highstate | Format::Grouped);
        Ok(Self {
            recap: Recap::new(verdict::is_dry_run(request)),
            notes: Digest::new(&screen.options),
            function: request.function.clone(),
            held: (settings.is_on("static")? || format.needs_all_results()).then(Vec::new),
            fails_on_drift: settings.is_on(FAIL_ON_DRIFT)?,
            wants_counts: is_for_people || (screen::can_show_progress() && hosts > 1 && format != Format::Quiet),
            // A copy has a bar of its own.
            bar: (!request.function.starts_with("natron.")).then(|| screen::start_progress(hosts)).flatten(),
            screen,
            page: None,
            status: 0,
        })
    }

    /// For a command that has `page::flag`.
    pub fn with_page(self, page: Option<Page>) -> Self {
        Self { page, ..self }
    }

    pub fn add(&mut self, progress: Progress) {
        if let Progress::Event(event) = progress {
            return self.note(&event);
        }
        if let Progress::Finished(mut result) = progress {
            self.status = self.status.max(controller::exit_status(&result));
            let states = verdict::states(&result);
            self.recap.add(&result, &states);
            self.notes.add(&result.id, &states);
            self.page.iter_mut().for_each(|page| page.add(&result));
            notes::remove(&self.function, &mut result);
            match &mut self.held {
                Some(held) => held.push(result),
                None => self.screen.show(|out, options| output::write_result(out, &result, options)),
            }
        }
        if let Some(bar) = self.bar {
            if self.recap.failed() > 0 {
                bar.set_prefix(format!(", {} failed", self.recap.failed()));
            }
            bar.set_message("");
            bar.inc(1);
        }
    }

    fn note(&mut self, HostEvent { id, tag, data }: &HostEvent) {
        if tag == PROGRESS { screen::show_state(id, data) } else { log::debug!("{id} fires {tag}") }
    }

    pub fn is_empty(&self) -> bool {
        self.recap.hosts() == 0
    }

    /// Prints a line among the results.
    pub fn remark(&mut self, line: &str) {
        self.screen.show(|out, _| writeln!(out, "{line}"));
    }

    /// Prints the results that were held back.
    pub fn flush(&mut self) {
        screen::end_progress();
        if let Some(held) = self.held.take() {
            self.screen.show(|out, options| output::write_results(out, &held, options));
        }
    }

    /// Returns the exit status.
    pub fn finish(mut self) -> Result<u8> {
        self.flush();
        let fails_by_drift = self.status == 0 && self.fails_on_drift && self.recap.has_drift();
        self.notes.text().iter().for_each(|text| screen::say(text));
        self.recap.lines(self.wants_counts || fails_by_drift).iter().for_each(|line| screen::say(line));
        let status = if fails_by_drift { EXIT_DRIFT } else { self.status };
        self.screen.close().and(self.page.map_or(Ok(()), Page::finish)).map(|()| status)
    }
}
