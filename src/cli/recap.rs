//! The last words of a run: how many hosts came to what, and the failures grouped by cause.

use std::collections::BTreeMap;
use std::fmt::Write;

use indexmap::IndexMap;

use crate::base::job::HostResult;
use crate::base::{Error, ErrorKind};
use crate::controller::HostStatus;
use crate::engine::verdict::{self, Judged, Verdict};

const MOST_IDS_SHOWN: usize = 20;
const MOST_STATES_SHOWN: usize = 3;
const MOST_CHARACTERS_SHOWN: usize = 300;

#[derive(Default)]
pub struct Recap {
    is_dry_run: bool,
    /// The line that says how to try the failed hosts again.
    pub retry: Option<String>,
    counts: BTreeMap<HostStatus, usize>,
    failures: Vec<Failure>,
    /// How many states read-only mode could not judge.
    not_known: usize,
}

struct Failure {
    id: String,
    error: Error,
    /// Each state that failed by itself, with its cause.
    states: Vec<(String, String)>,
    hints: Vec<String>,
}

impl Recap {
    pub fn new(is_dry_run: bool) -> Self {
        Self { is_dry_run, ..Self::default() }
    }

    pub fn add(&mut self, result: &HostResult, states: &[Judged]) {
        *self.counts.entry(HostStatus::of(result, states, self.is_dry_run)).or_default() += 1;
        self.not_known += verdict::count(states, Verdict::NotKnown);
        if let Some(mut error) = result.error.clone() {
            if let Some(reason) = first_reason(result).filter(|_| error.kind == ErrorKind::Failed) {
                error.message = reason.into();
            }
            let failed = states.iter().filter(|state| error.kind == ErrorKind::Failed && state.is_first_failure());
            let (states, hints) = (failed.map(describe).collect(), verdict::hints(result));
            self.failures.push(Failure { id: result.id.clone(), states, hints, error });
        }
    }

    pub fn hosts(&self) -> usize {
        self.counts.values().sum()
    }

    pub fn failed(&self) -> usize {
        self.failures.len()
    }

    pub fn has_drift(&self) -> bool {
        self.counts.keys().any(|status| status.is_drift())
    }

    /// A failure is always told, with the counts.
    pub fn lines(&self, wants_counts: bool) -> Vec<String> {
        let has_failed = !self.failures.is_empty();
        let counts = self.counts.iter().map(|(status, count)| format!("{count} {}", status.name()));
        let lines = [
            (self.not_known > 0).then(|| format!("States that read-only mode could not judge: {}", self.not_known)),
            has_failed.then(|| summary(&self.failures, self.hosts())),
            (self.hosts() > 0 && (wants_counts || has_failed))
                .then(|| format!("Hosts: {}", Vec::from_iter(counts).join(", "))),
            self.retry.clone().filter(|_| has_failed),
        ];
        lines.into_iter().flatten().collect()
    }
}

/// A state function that stops before its states returns a list of reasons, and of headings for them.
fn first_reason(result: &HostResult) -> Option<&str> {
    result.to_keep().as_list()?.iter().map_while(|it| it.as_str()).find(|text| !text.ends_with(':'))
}

fn describe(state: &Judged) -> (String, String) {
    let stderr = state.changes().and_then(|changes| changes.get("stderr")?.as_str()?.trim().lines().next_back());
    let cause = first_line(&state.text("comment")) + &stderr.map(|said| format!(": {said}")).unwrap_or_default();
    (first_line(&format!("{} ({})", state.id, state.function)), first_line(&cause))
}

fn summary(failures: &[Failure], hosts: usize) -> String {
    let mut causes: IndexMap<_, Vec<&Failure>> = IndexMap::new();
    for failure in failures {
        let Failure { error, states, .. } = failure;
        // These messages name no host, so they tell causes apart; others would split one cause.
        let is_telling = matches!(error.kind, ErrorKind::Failed | ErrorKind::Interrupted | ErrorKind::Deadline);
        let names: Vec<_> = states.iter().map(|(name, _)| name).collect();
        causes.entry((error.kind, if is_telling { &*error.message } else { "" }, names)).or_default().push(failure);
    }
    causes.sort_by(|a, a_hosts, b, b_hosts| b_hosts.len().cmp(&a_hosts.len()).then(a.cmp(b)));
    let skipped = failures.iter().filter(|it| it.error.kind == ErrorKind::Skipped).count();
    let mut text = format!("{} of {hosts} host{} failed", failures.len() - skipped, if hosts == 1 { "" } else { "s" });
    text += &if skipped == 0 { ":".into() } else { format!(", and {skipped} skipped:") };
    for ((kind, ..), mut members) in causes {
        members.sort_by_key(|it| (it.id.len(), &it.id));
        let ids: Vec<_> = members.iter().take(MOST_IDS_SHOWN).map(|it| &*it.id).collect();
        let more = if members.len() > ids.len() { ", ..." } else { "" };
        let _ = write!(text, "\n  {} ({}): {}{more}", kind.name().replace('_', " "), members.len(), ids.join(", "));
        let example = members[0];
        let is_alike =
            members.iter().all(|it| it.error.message == example.error.message && it.states == example.states);
        let whose = if is_alike { String::new() } else { format!("{}: ", example.id) };
        example.causes().iter().for_each(|line| text.extend(["\n    ", &whose, line]));
        example.hints.iter().for_each(|hint| text.extend(["\n    ", &first_line(hint)]));
        text.extend(example.error.hint.as_ref().map(|hint| format!("\n    hint: {}", first_line(hint))));
    }
    text
}

impl Failure {
    fn causes(&self) -> Vec<String> {
        let shown = self.states.iter().take(MOST_STATES_SHOWN).map(|(name, cause)| format!("{name}: {cause}"));
        let last = match self.states.len() {
            0 => Some(first_line(&self.error.message)),
            1..=MOST_STATES_SHOWN => None,
            all => Some(format!("and {} more", all - MOST_STATES_SHOWN)),
        };
        shown.chain(last).collect()
    }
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
        assert_eq!(
            summary(
                &failures.map(|(id, error)| Failure { id: id.into(), error, states: Vec::new(), hints: Vec::new() }),
                9
            ),
            expected
        );
    }
}
