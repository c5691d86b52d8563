//! Whether a state runs, given what came of its requisites.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;

use super::owed::Reaction;
use super::{is_failure, is_set, result_of};
use crate::base::{Map, Value};
use crate::engine::Outcome;
use crate::engine::compile::{Chunk, Requisite, Targets};

/// Of the states that failed, or that set a reaction off. To name all would take room for each pair of states.
const MOST_NAMED: usize = 50;

#[derive(Debug, PartialEq)]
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
#[derive(Clone, Copy, Default, PartialEq)]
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
    /// Read-only mode could not judge one.
    not_known: bool,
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
        self.not_known |= is_set(report, Outcome::NOT_KNOWN);
    }
}

fn is_trigger(kind: Requisite, report: &Map) -> bool {
    kind == Requisite::Watch && is_set(report, "changes") && !is_set(report, "skip_req")
}

/// Lists of targets that have all finished, by address, so that each is read once however many chunks share it.
#[derive(Default)]
pub struct Digests(HashMap<(Requisite, *const usize), Targets>);

impl Digests {
    pub fn has(&self, kind: Requisite, targets: &Targets) -> bool {
        self.0.contains_key(&(kind, targets.as_ptr()))
    }

    /// The targets less those that can make no difference to [`judge`].
    pub fn telling<'t>(&'t mut self, kind: Requisite, targets: &'t Targets, reports: &[Option<Map>]) -> &'t [usize] {
        if targets.len() == 1 || !self.has(kind, targets) && targets.iter().any(|&target| reports[target].is_none()) {
            return targets;
        }
        self.0.entry((kind, targets.as_ptr())).or_insert_with(|| {
            let (mut tally, mut failures, mut triggers) = (Tally::default(), 0, 0);
            let mut tells = |report: &Map| {
                let before = tally;
                tally.add(report);
                let named = if is_failure(report) { &mut failures } else { &mut triggers };
                let is_named = (is_failure(report) || is_trigger(kind, report)) && *named <= MOST_NAMED;
                *named += usize::from(is_named);
                tally != before || is_named
            };
            targets.iter().copied().filter(|&target| reports[target].as_ref().is_some_and(&mut tells)).collect()
        })
    }
}

/// Each requisite comes with its chunk and report; that of a `Prereq` is a dry run's.
pub fn judge<'r>(
    requisites: impl Iterator<Item = (Requisite, &'r Chunk, &'r Map)>,
    is_owed: impl Fn(Reaction) -> bool,
) -> Verdict {
    use Requisite::*;

    let (mut tallies, mut failed, mut triggers) = (BTreeMap::<_, Tally>::new(), IndexSet::new(), Vec::new());
    for (kind, chunk, report) in requisites {
        tallies.entry(kind).or_default().add(report);
        if is_failure(report) {
            failed.insert(format!("{}.{}", chunk.sls().unwrap_or("None"), chunk.id));
        } else if is_trigger(kind, report) {
            triggers.push(format!("{}: {}", chunk.state, chunk.id));
        }
    }
    for (kind, tally) in &mut tallies {
        tally.changed |= !tally.failed && Reaction::of(*kind).is_some_and(&is_owed);
    }
    let of = |kind| tallies.get(&kind).copied().unwrap_or_default();
    let skip = |result, comment: &str| Verdict::Skip { result, comment: comment.into() };

    if [Require, Prerequired, Watch, Prereq].into_iter().any(|kind| of(kind).failed)
        || [RequireAny, WatchAny].into_iter().any(|kind| of(kind).failed && !of(kind).met)
    {
        let more = (failed.len() > MOST_NAMED).then(|| "...".into());
        let named: Vec<_> = failed.into_iter().take(MOST_NAMED).chain(more).collect();
        return skip(false, &format!("{}: {}", Outcome::REQUISITE_FAILED, named.join(", ")));
    }
    // In Salt, one `skip_req` also silences the real changes of other requisites.
    let is_quiet = |kinds: &[Requisite]| {
        kinds.iter().any(|kind| of(*kind).changed_quietly) && !kinds.iter().any(|kind| of(*kind).changed)
    };
    if is_quiet(&[Onchanges, OnchangesAny]) || is_quiet(&[Prereq]) {
        return skip(true, "State was not run because requisites were skipped by another state");
    }
    if of(Prereq).succeeded && !of(Prereq).pending {
        return skip(true, "No changes detected");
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::map;
    use crate::base::testing::seeded;
    use crate::engine::compile::order::WRITTEN;

    fn report((result, changes, skip_req, ran): (Option<bool>, bool, bool, bool)) -> Option<Map> {
        Some(map! { "result" => result, "changes" => changes, "skip_req" => skip_req, "__state_ran__" => ran })
    }

    #[test]
    fn of_many_like_reports_one_is_judged() {
        let (reports, targets) = (vec![report((Some(true), true, false, true)); 2000], (0..2000).collect());
        assert_eq!(Digests::default().telling(Requisite::Require, &targets, &reports), [0]);
    }

    #[test]
    fn of_many_failures_only_the_first_are_named() {
        let (reports, targets) = (vec![report((Some(false), false, false, true)); 2000], (0..2000).collect());
        assert_eq!(Digests::default().telling(Requisite::Require, &targets, &reports).len(), MOST_NAMED + 1);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_digest_gives_the_same_verdict(
            kind in prop::sample::select(&WRITTEN[..]),
            reports in prop::collection::vec(any::<(Option<bool>, bool, bool, bool)>().prop_map(report), 2..12),
        ) {
            let chunks: Vec<_> = (0..reports.len()).map(|id| Chunk { id: id.to_string(), ..Chunk::default() }).collect();
            let verdict = |targets: &[usize]| judge(targets.iter().map(|&at| (kind, &chunks[at], reports[at].as_ref().unwrap())), |_| false);
            let targets: Targets = (0..reports.len()).collect();
            prop_assert_eq!(verdict(Digests::default().telling(kind, &targets, &reports)), verdict(&targets));
        }
    }
}
