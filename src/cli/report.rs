//! Shows a run as it goes: each result, the progress, and at the end the failures grouped by cause.

use std::fmt::Write;

use indexmap::IndexMap;
use indicatif::ProgressBar;

use super::page::Page;
use super::screen::{self, Screen};
use crate::base::job::HostResult;
use crate::base::{Error, ErrorKind, Result};
use crate::cli::output;
use crate::controller::{self, HostEvent, Progress};
use crate::engine::PROGRESS;
use crate::engine::verdict::{self, Verdict};

const MOST_IDS_SHOWN: usize = 20;
const MOST_CHARACTERS_SHOWN: usize = 300;

pub struct Report {
    screen: Screen,
    bar: Option<&'static ProgressBar>,
    /// The results so far, if they are printed together at the end.
    held: Option<Vec<HostResult>>,
    page: Option<Page>,
    failures: Vec<(String, Error)>,
    /// How many states read-only mode could not judge.
    not_known: usize,
    finished: usize,
    status: u8,
}

impl Report {
    pub fn start(screen: Screen, hosts: usize, all_at_once: bool) -> Self {
        let held = (all_at_once || screen.options.format.needs_all_results()).then(Vec::new);
        let bar = screen::start_progress(hosts);
        Self { screen, bar, held, page: None, failures: Vec::new(), not_known: 0, finished: 0, status: 0 }
    }

    /// For a command that has `page::flag`.
    pub fn with_page(self, page: Option<Page>) -> Self {
        Self { page, ..self }
    }

    pub fn add(&mut self, progress: Progress) {
        if let Progress::Event(event) = progress {
            return self.note(&event);
        }
        if let Progress::Finished(result) = progress {
            self.finished += 1;
            self.status = self.status.max(controller::exit_status(&result));
            self.failures.extend(result.error.clone().map(|error| (result.id.clone(), error)));
            self.not_known += verdict::count(&verdict::states(&result), Verdict::NotKnown);
            self.page.iter_mut().for_each(|page| page.add(&result));
            match &mut self.held {
                Some(held) => held.push(result),
                None => self.screen.show(|out, options| output::write_result(out, &result, options)),
            }
        }
        if let Some(bar) = self.bar {
            if !self.failures.is_empty() {
                bar.set_prefix(format!(", {} failed", self.failures.len()));
            }
            bar.set_message("");
            bar.inc(1);
        }
    }

    fn note(&mut self, HostEvent { id, tag, data }: &HostEvent) {
        if tag == PROGRESS { screen::show_state(id, data) } else { log::debug!("{id} fires {tag}") }
    }

    pub fn is_empty(&self) -> bool {
        self.finished == 0
    }

    /// Prints a line among the results.
    pub fn remark(&mut self, line: &str) {
        self.screen.show(|out, _| writeln!(out, "{line}"));
    }

    /// Prints the results that were held back.
    pub fn flush(&mut self) {
        self.bar.inspect(|bar| bar.finish_and_clear());
        if let Some(held) = self.held.take() {
            self.screen.show(|out, options| output::write_results(out, &held, options));
        }
    }

    /// Returns the exit status.
    pub fn finish(mut self) -> Result<u8> {
        self.flush();
        if self.not_known > 0 {
            screen::say(&format!("States that read-only mode could not judge: {}", self.not_known));
        }
        if !self.failures.is_empty() {
            screen::say(&summary(&self.failures, self.finished));
        }
        self.screen.close().and(self.page.map_or(Ok(()), Page::finish)).map(|()| self.status)
    }
}

fn summary(failures: &[(String, Error)], hosts: usize) -> String {
    let mut causes: IndexMap<(ErrorKind, &str), Vec<(&str, &Error)>> = IndexMap::new();
    for (id, error) in failures {
        // These messages are ours and name no host, so they tell causes apart; others would split one cause.
        let detail = if matches!(error.kind, ErrorKind::Failed | ErrorKind::Interrupted | ErrorKind::Deadline) {
            error.message.as_str()
        } else {
            ""
        };
        causes.entry((error.kind, detail)).or_default().push((id, error));
    }
    causes.sort_by(|a, a_hosts, b, b_hosts| b_hosts.len().cmp(&a_hosts.len()).then(a.cmp(b)));
    let skipped = failures.iter().filter(|(_, error)| error.kind == ErrorKind::Skipped).count();
    let mut text = format!("{} of {hosts} host{} failed", failures.len() - skipped, if hosts == 1 { "" } else { "s" });
    text += &if skipped == 0 { ":".into() } else { format!(", and {skipped} skipped:") };
    for ((kind, _), mut members) in causes {
        members.sort_by_key(|(id, _)| (id.len(), *id));
        let ids: Vec<_> = members.iter().take(MOST_IDS_SHOWN).map(|(id, _)| *id).collect();
        let _ = write!(text, "\n  {} ({}): {}", kind.name().replace('_', " "), members.len(), ids.join(", "));
        if members.len() > ids.len() {
            text += ", ...";
        }
        let (id, example) = members[0];
        let whose = if members.iter().all(|(_, error)| error.message == example.message) { "" } else { id };
        let _ =
            write!(text, "\n    {whose}{}{}", if whose.is_empty() { "" } else { ": " }, first_line(&example.message));
        if let Some(hint) = &example.hint {
            let _ = write!(text, "\n    hint: {}", first_line(hint));
        }
    }
    text
}

fn first_line(text: &str) -> String {
    text.trim().lines().next().unwrap_or_default().chars().take(MOST_CHARACTERS_SHOWN).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commonest_cause_comes_first_with_one_example() {
        let failures = [
            ("db1", Error::new(ErrorKind::Failed, "cmd.run returned status 3")),
            ("web10", Error::new(ErrorKind::Unreachable, "port 10 refused")),
            ("db2", Error::new(ErrorKind::Failed, "cmd.run returned status 4")),
            ("web9", Error::new(ErrorKind::Unreachable, "port 9 refused\nmore").hint("start sshd")),
        ];
        let expected = "4 of 9 hosts failed:
  unreachable (2): web9, web10
    web9: port 9 refused
    hint: start sshd
  failed (1): db1
    cmd.run returned status 3
  failed (1): db2
    cmd.run returned status 4";
        assert_eq!(summary(&failures.map(|(id, error)| (id.to_owned(), error)), 9), expected);
    }
}
