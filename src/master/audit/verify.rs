//! Follows a log's chain from its first line to its last.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use indexmap::IndexMap;
use rustix::fs::FlockOperation;

use super::file::{LOCK_TIMEOUT, lock, unlock};
use super::line::{self, Line, Link, MAX_BYTES, TORN};
use crate::base::{Context, Error, Result, Value};

#[derive(Debug, Default)]
pub struct Findings {
    /// Signs that the log is not as it was written, each with its line; 0 for the whole.
    pub faults: Vec<(u64, String)>,
    /// What the log itself admits to.
    pub notes: Vec<(u64, String)>,
    pub records: u64,
    pub runs: u64,
    /// The last record's hash.
    pub head: Option<String>,
    /// The line whose hash was kept.
    pub kept_at: Option<u64>,
}

/// `kept` is an earlier head, which the log must still hold.
pub fn verify(path: &Path, kept: Option<&str>) -> Result<Findings> {
    let reading = || format!("cannot read {}", path.display());
    let file = File::open(path).context(reading)?;
    // A line that is being written lies beyond this length.
    lock(&file, FlockOperation::NonBlockingLockShared, LOCK_TIMEOUT).context(reading)?;
    let info = file.metadata();
    unlock(&file);
    let info = info.context(reading)?;
    let mut reader = BufReader::new(file.take(if info.is_file() { info.len() } else { u64::MAX }));
    let mut walk = Walk { last: Some(Link::origin()), kept, ..Walk::default() };
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        if reader.by_ref().take(MAX_BYTES + 8).read_until(b'\n', &mut bytes).context(reading)? == 0 {
            break;
        }
        let fail = |why: String| Error::config(why).at(format_args!("{}:{number}", path.display()));
        if number == 1 && (bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff")) {
            return Err(fail("saved as UTF-16".into()).hint("save it as UTF-8"));
        }
        if bytes.len() as u64 == MAX_BYTES + 8 {
            return Err(fail(format!("longer than the limit of {} MiB, so not an audit record", MAX_BYTES >> 20)));
        }
        walk.step(number, &bytes).map_err(fail)?;
    }
    Ok(walk.finish())
}

#[derive(Default)]
struct Walk<'k> {
    findings: Findings,
    kept: Option<&'k str>,
    /// `None` after a line that cannot be trusted.
    last: Option<Link>,
    /// The first of some unfinished lines, and all of them joined.
    torn: Option<(u64, Vec<u8>)>,
    open_runs: IndexMap<String, OpenRun>,
}

struct OpenRun {
    line: u64,
    /// The hosts that were logged in to, and have no outcome yet.
    entered: BTreeSet<String>,
}

impl Walk<'_> {
    fn step(&mut self, number: u64, bytes: &[u8]) -> Result<(), String> {
        match line::read(bytes) {
            Line::Blank => {}
            Line::Torn => self.torn.get_or_insert((number, Vec::new())).1.extend(line::trimmed(bytes)),
            Line::Edited => self.distrust(number, "edited: the line does not match its hash"),
            Line::Foreign => self.distrust(number, "not an audit record"),
            Line::Newer(version) => return Err(format!("the line is of version {version}, and needs a newer natron")),
            Line::Record { link, prev, fields } => {
                self.account_for_torn(&fields);
                self.follow(number, link, &prev);
                self.track_run(number, &fields);
            }
        }
        Ok(())
    }

    fn distrust(&mut self, number: u64, why: &str) {
        self.findings.faults.push((number, why.into()));
        self.last = None;
    }

    fn account_for_torn(&mut self, next: &Value) {
        let text = |key| next.get(key).and_then(Value::as_str);
        match (self.torn.take(), text("event") == Some(TORN)) {
            (Some((number, torn)), true) if text("sha256") == Some(&line::digest(&torn)) => {
                let note = "cut short by a crash or a full disk, as the next record confirms";
                self.findings.notes.push((number, note.into()));
            }
            (Some((number, _)), _) => self.distrust(number, "edited: the line is not a whole record"),
            (None, true) => self.findings.faults.push((0, "removed: a line that had been cut short is gone".into())),
            (None, false) => {}
        }
    }

    fn follow(&mut self, number: u64, link: Link, prev: &str) {
        let seq = link.seq;
        let fault = self.last.as_ref().and_then(|last| match last.seq + 1 {
            next if seq < next => Some(format!("reordered or repeated: record {seq} follows record {}", last.seq)),
            next if seq == next + 1 => Some(format!("removed or moved: record {next} should come before this line")),
            next if seq > next => {
                Some(format!("removed or moved: records {next} to {} should come before this line", seq - 1))
            }
            _ if prev != last.hash => Some("replaced: this line was not written after the one before it".into()),
            _ => None,
        });
        self.findings.faults.extend(fault.map(|fault| (number, fault)));
        if self.kept == Some(&link.hash) {
            self.findings.kept_at = Some(number);
        }
        self.findings.records += 1;
        self.findings.head = Some(link.hash.clone());
        self.last = Some(link);
    }

    fn track_run(&mut self, number: u64, fields: &Value) {
        let text = |key| fields.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
        let (run, is_job) = (text("run"), text("purpose") == "job");
        match (text("event").as_str(), self.open_runs.get_mut(&run)) {
            ("intent", _) => {
                self.findings.runs += 1;
                self.open_runs.insert(run, OpenRun { line: number, entered: BTreeSet::new() });
            }
            ("login", Some(open)) if is_job => drop(open.entered.insert(text("host"))),
            ("host", Some(open)) if is_job => drop(open.entered.remove(&text("host"))),
            ("end", _) => {
                self.open_runs.swap_remove(&run);
                if let Some(lost) = fields.get("lost_lines").filter(|lost| lost.is_truthy()) {
                    self.findings.notes.push((number, format!("run {run} could not write {lost} of its lines")));
                }
            }
            _ => {}
        }
    }

    fn finish(self) -> Findings {
        let Self { mut findings, kept, torn, open_runs, .. } = self;
        let cut = "cut short: by a crash or a full disk, which the next run will record, or by an edit";
        findings.faults.extend(torn.map(|(number, _)| (number, cut.into())));
        if findings.records == 0 {
            findings.faults.push((0, "it holds no records".into()));
        } else if kept.is_some() && findings.kept_at.is_none() {
            findings
                .faults
                .push((0, "no line has the kept hash: the end was removed, or the log was rewritten".into()));
        }
        for (run, OpenRun { line, entered }) in open_runs {
            let mut note = format!("run {run} has no end: it was killed, or is still going");
            if !entered.is_empty() {
                note += &format!("; it logged in to these, with no outcome: {}", Vec::from_iter(entered).join(", "));
            }
            findings.notes.push((line, note));
        }
        findings.notes.sort();
        findings
    }
}
