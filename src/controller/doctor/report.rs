//! What the doctor has found.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::base::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// It will not work.
    Error,
    /// It works, but perhaps not as meant, or only where the hosts have something.
    Note,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// Empty if the message starts with its own place.
    pub file: String,
    /// 0 for the whole file.
    pub line: usize,
    pub severity: Severity,
    pub message: String,
    pub hint: Option<String>,
}

#[derive(Default)]
pub struct Report {
    pub findings: BTreeSet<Finding>,
    /// How many were read of each kind of thing.
    pub counts: IndexMap<&'static str, usize>,
}

impl Report {
    pub fn add(&mut self, severity: Severity, file: &str, line: usize, error: Error) {
        let (hint, message) = (error.hint.clone(), error.into_details().message);
        self.findings.insert(Finding { file: file.into(), line, severity, message, hint });
    }

    pub fn error(&mut self, file: &str, error: Error) {
        self.error_at(file, 0, error);
    }

    pub fn error_at(&mut self, file: &str, line: usize, error: Error) {
        self.add(Severity::Error, file, line, error);
    }

    pub fn count(&mut self, things: &'static str, more: usize) {
        *self.counts.entry(things).or_default() += more;
    }

    pub fn is_safe(&self) -> bool {
        self.findings.iter().all(|finding| finding.severity == Severity::Note)
    }
}
