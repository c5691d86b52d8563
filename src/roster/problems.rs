//! What is wrong with a roster, gathered so that all of it can be shown at once.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::Draft;
use crate::base::config::{Setting, Settings};
use crate::base::{Error, Result, text};

const MAX_WARNINGS_IN_A_RUN: usize = 5;
const PASSWORD_KEYS: [&str; 3] = ["passwd", "priv_passwd", "sudo_passwd"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Stops a run.
    Fatal,
    /// Fails `roster check`; a run goes on, as under Salt.
    Mistake,
    /// Only `roster check` mentions it.
    Remark,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub severity: Severity,
    pub error: Error,
}

/// A mistake in a default is met once for every host, and kept once.
#[derive(Debug, Default)]
pub struct Problems {
    found: Vec<Problem>,
    seen: HashSet<String>,
}

impl Problems {
    pub fn add(&mut self, severity: Severity, error: Error) {
        if self.seen.insert(error.message.clone()) {
            self.found.push(Problem { severity, error });
        }
    }

    /// Records a failure as fatal, and gives a stand-in so that reading can go on.
    pub fn keep<T: Default>(&mut self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| {
            self.add(Severity::Fatal, error);
            T::default()
        })
    }

    pub fn first_fatal(self) -> Option<Error> {
        self.found.into_iter().find(|problem| problem.severity == Severity::Fatal).map(|problem| problem.error)
    }

    pub fn stop_or_warn(self) -> Result<()> {
        let found = self.into_sorted();
        let errors =
            |severity| found.iter().filter(move |problem| problem.severity == severity).map(|problem| &problem.error);
        if let Some(first) = errors(Severity::Fatal).next() {
            return Err(match errors(Severity::Fatal).count() - 1 {
                0 => first.clone(),
                more => first.clone().reworded(|why| format!("{why} (and {more} more; see `natron roster check`)")),
            });
        }
        for error in errors(Severity::Mistake).take(MAX_WARNINGS_IN_A_RUN) {
            log::warn!("{}{}", error.message, error.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default());
        }
        if errors(Severity::Mistake).count() > MAX_WARNINGS_IN_A_RUN {
            log::warn!("the roster has more mistakes; see `natron roster check`");
        }
        Ok(())
    }

    /// By file, then by line.
    pub fn into_sorted(mut self) -> Vec<Problem> {
        self.found.sort_by_cached_key(|problem| {
            let mut parts = problem.error.message.split(':');
            (parts.next().map(str::to_owned), parts.next().and_then(|line| line.parse::<usize>().ok()))
        });
        self.found
    }
}

/// Looks for key files and scripts that are missing, and for passwords that others can read.
pub fn inspect_files(draft: &mut Draft, settings: &Settings) {
    if let Some(path) = &draft.absent_file {
        draft.problems.add(Severity::Fatal, no_roster(path));
    }
    let has_no_hosts = draft.entries.is_empty() && draft.scan.is_none();
    if has_no_hosts && draft.problems.found.iter().all(|problem| problem.severity == Severity::Remark) {
        draft.problems.add(Severity::Mistake, Error::config("the roster has no hosts"));
    }
    let defaults = settings.get("roster_defaults").and_then(|defaults| defaults.entries().ok()).unwrap_or_default();
    let configured =
        ["ssh_priv", "ssh_passwd", "ssh_priv_passwd", "ssh_sudo_passwd"].iter().filter_map(|key| settings.get(key));
    let mut files_with_passwords = HashSet::new();
    for field in draft.entries.values().flat_map(|entry| &entry.fields).chain(&defaults).chain(configured) {
        let Ok(Some(path)) = field.path() else { continue };
        match field.key.trim_start_matches("ssh_") {
            "priv" if path.ends_with("agent-forwarding") => {}
            "priv" | "pre_flight" => inspect_named_file(field, &path, &mut draft.problems),
            key if PASSWORD_KEYS.contains(&key)
                && files_with_passwords.insert(&field.origin)
                && others_can_read(Path::new(&*field.origin)) =>
            {
                let error = field.fault("is in a file that other users can read");
                draft.problems.add(Severity::Remark, error.hint(format!("chmod 600 {}", field.origin)));
            }
            _ => {}
        }
    }
}

fn inspect_named_file(field: &Setting, path: &Path, problems: &mut Problems) {
    let complain = |fault: &str| field.fault(format_args!("names {}: {fault}", path.display()));
    let is_key = field.key.ends_with("priv");
    // Opening a pipe would wait, so only regular files are opened.
    match path
        .metadata()
        .and_then(|found| if found.is_file() { std::fs::File::open(path).map(|_| true) } else { Ok(false) })
    {
        Err(cause) => problems.add(Severity::Mistake, complain(&text::os_error(&cause))),
        Ok(false) => problems.add(Severity::Mistake, complain("not a file")),
        Ok(true) if is_key && path.extension().is_none_or(|ending| ending != "pub") && others_can_read(path) => {
            problems.add(
                Severity::Remark,
                complain("other users can read it").hint(format!("chmod 600 {}", path.display())),
            );
        }
        Ok(true) => {}
    }
}

pub fn others_can_read(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.permissions().mode() & 0o044 != 0)
}

pub fn no_roster(path: &Path) -> Error {
    Error::config(format!("{}: there is no such roster file", path.display()))
        .hint("create it, or name one with --roster-file or -c DIR")
}
