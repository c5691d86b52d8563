//! Whether a state runs, given what came of its requisites.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::{is_failure, is_set, result_of};
use crate::highstate::{Chunk, Requisite};
use crate::value::{Map, Value};

pub enum Verdict {
    Run,
    /// Run, and react if that changes nothing. It lists the watched states that changed.
    React(Vec<String>),
    /// Run without reacting: what it watches has changed, but asked that nothing follow from it.
    RunUnmoved,
    Skip {
        result: bool,
        comment: String,
    },
}

/// What came of the requisites of one kind.
#[derive(Clone, Copy, Default)]
struct Tally {
    failed: bool,
    /// One did not fail, and was not skipped.
    met: bool,
    /// One did not fail, and reported changes.
    changed: bool,
    /// The same, but with `skip_req`.
    changed_quietly: bool,
    succeeded: bool,
    pending: bool,
    /// One failed, or in a dry run may yet fail.
    unsuccessful: bool,
}

impl Tally {
    fn add(&mut self, report: &Map) {
        let result = result_of(report);
        let has_failed = result == Some(false);
        self.failed |= has_failed;
        self.met |= !has_failed && report.get("__state_ran__").is_none_or(Value::is_truthy);
        let has_changed = !has_failed && is_set(report, "changes");
        self.changed |= has_changed && !is_set(report, "skip_req");
        self.changed_quietly |= has_changed && is_set(report, "skip_req");
        self.succeeded |= result == Some(true);
        self.pending |= result.is_none();
        self.unsuccessful |= result != Some(true);
    }
}

/// Each requisite comes with its chunk and report; that of a `Prereq` is a dry run's.
pub fn judge<'r>(requisites: impl Iterator<Item = (Requisite, &'r Chunk, &'r Map)>) -> Verdict {
    use Requisite::*;

    let (mut tallies, mut failed, mut triggers) = (BTreeMap::<_, Tally>::new(), IndexSet::new(), Vec::new());
    for (kind, chunk, report) in requisites {
        tallies.entry(kind).or_default().add(report);
        if is_failure(report) {
            failed.insert(format!("{}.{}", chunk.sls().unwrap_or("None"), chunk.id));
        } else if kind == Watch && is_set(report, "changes") && !is_set(report, "skip_req") {
            triggers.push(format!("{}: {}", chunk.state, chunk.id));
        }
    }
    let of = |kind| tallies.get(&kind).copied().unwrap_or_default();
    let skip = |result, comment: &str| Verdict::Skip { result, comment: comment.into() };

    if [Require, Prerequired, Watch, Prereq].into_iter().any(|kind| of(kind).failed)
        || [RequireAny, WatchAny].into_iter().any(|kind| of(kind).failed && !of(kind).met)
    {
        return skip(false, &format!("One or more requisite failed: {}", Vec::from_iter(failed).join(", ")));
    }
    // In Salt, one `skip_req` also silences the real changes of other requisites.
    let is_quiet = |kinds: &[Requisite]| {
        kinds.iter().any(|kind| of(*kind).changed_quietly) && !kinds.iter().any(|kind| of(*kind).changed)
    };
    if is_quiet(&[Onchanges, OnchangesAny]) || is_quiet(&[Prereq]) {
        return skip(true, "State was not run because requisites were skipped by another state");
    }
    // In Salt, a `prereq` with mixed answers decides alone.
    if of(Prereq).succeeded {
        return if of(Prereq).pending { Verdict::Run } else { skip(true, "No changes detected") };
    }
    let nothing_failed = of(OnfailAll).succeeded
        || [Onfail, OnfailAny].into_iter().any(|kind| of(kind).succeeded && !of(kind).unsuccessful);
    let has_changes = of(Onchanges).changed || of(OnchangesAny).changed;
    let lacks_changes = !has_changes && [Onchanges, OnchangesAny].iter().any(|kind| tallies.contains_key(kind));
    let reacts = of(Watch).changed || of(WatchAny).changed;
    if nothing_failed && !(has_changes && reacts) {
        skip(true, "State was not run because onfail req did not change")
    } else if lacks_changes {
        skip(true, "State was not run because none of the onchanges reqs changed")
    } else if reacts {
        Verdict::React(triggers)
    } else if is_quiet(&[Watch, WatchAny]) {
        Verdict::RunUnmoved
    } else {
        Verdict::Run
    }
}
