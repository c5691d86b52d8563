//! What other states have to do with one state's result.

use std::collections::HashSet;

use super::{Run, is_failure, is_set, listen, result_of, saltenv, sources};
use crate::base::{Map, Value};
use crate::engine::compile::{Chunk, Requisite};
use crate::engine::{Ctx, Notes, Outcome, Url, notes};

const MOST_NAMED: usize = 10;

fn named(chunk: &Chunk) -> String {
    format!("'{}' ({})", chunk.id, chunk.function())
}

fn cause(keyword: &str, chunk: &Chunk, report: &Map) -> String {
    let what =
        result_of(report).map_or("would change", |has_succeeded| if has_succeeded { "changed" } else { "failed" });
    format!("{keyword}: {} {what}", named(chunk))
}

fn has_changed(report: &Map) -> bool {
    is_set(report, "changes") && !is_failure(report)
}

impl Run<'_, '_, '_> {
    /// Names the states that set this one off.
    pub(super) fn note_triggers(&mut self, index: usize, report: &mut Map) {
        use Requisite::*;
        let is_idle = report.contains_key("__state_ran__") || (is_set(report, "result") && !has_changed(report));
        if is_idle || !self.cx.takes_notes(Notes::All) {
            return;
        }
        let others = self.telling(index, |kind| ![Require, RequireAny, Prerequired].contains(&kind));
        let causes = others.into_iter().filter_map(|(kind, target)| {
            let theirs = self.report_for(kind, target)?;
            let sets_off = match kind {
                Onfail | OnfailAny | OnfailAll => is_failure(theirs),
                Prereq => result_of(theirs).is_none(),
                _ => has_changed(theirs),
            };
            sets_off.then(|| cause(kind.keyword(), &self.chunks[target], theirs))
        });
        notes::add(report, causes.take(MOST_NAMED).collect());
    }

    pub(super) fn note_sources(&self, index: usize, report: &mut Map) {
        let chunk = &self.chunks[index];
        if is_failure(report) && self.cx.takes_notes(Notes::OfFailures) && !is_set(&chunk.low, "no_log") {
            let in_full = |url| match url {
                Url::Salt { saltenv, path } => Some(format!("salt://{path}?saltenv={saltenv}")),
                _ => None,
            };
            let all: Value = sources(chunk, &saltenv(chunk, self.cx)).into_iter().filter_map(in_full).collect();
            report.extend(all.is_truthy().then(|| (notes::SOURCES.into(), all)));
        }
    }

    /// In a dry run, a state is not failed for what a package that is yet to be installed may bring.
    pub(super) fn excuse_lack(&self, index: usize, report: &mut Map) {
        if report.shift_remove(Outcome::LACKS).is_none() || !self.options.test || !is_failure(report) {
            return;
        }
        let is_pending_package = |at: &usize| {
            let (Chunk { state, fun, .. }, theirs) = (&self.chunks[*at], self.reports[*at].as_ref());
            let installs = state == "pkg" && ["installed", "latest", "group_installed"].contains(&fun.as_str());
            installs && theirs.is_some_and(|it| result_of(it).is_none())
        };
        let required = self.all_requisites(index).into_iter().filter(is_pending_package).max();
        let Some(package) = required.or_else(|| (0..index).rfind(is_pending_package)) else { return };
        let (verb, package) = (if required.is_some() { "depends" } else { "may depend" }, named(&self.chunks[package]));
        let why = report.get("comment").map(Value::to_string).unwrap_or_default();
        let note = self.cx.takes_notes(Notes::All).then(|| format!("not checked, as it {verb} on {package}: {why}"));
        notes::add(report, note.into_iter().collect());
        let comment = format!("This state {verb} on {package}, which has yet to run. For now: {why}");
        report.insert("comment".into(), comment.into());
        report.insert("result".into(), Value::Null);
    }

    /// Its own, theirs, and so on.
    fn all_requisites(&self, index: usize) -> HashSet<usize> {
        let (mut open, mut seen) = (vec![index], HashSet::new());
        while let Some(current) = open.pop() {
            let targets = self.chunks[current].requisites.iter().flat_map(|(_, targets)| targets.iter());
            open.extend(targets.filter(|target| seen.insert(**target)));
        }
        seen
    }
}

/// For the tag of each reaction at the end of the run, the states that set it off.
pub fn of_listeners(chunks: &[Chunk], reports: &[Option<Map>], cx: &Ctx) -> Vec<(String, Vec<String>)> {
    let mut all = Vec::new();
    for (sources, listeners) in if cx.takes_notes(Notes::All) { listen::pairs(chunks) } else { Default::default() } {
        let changed = sources.iter().filter_map(|&at| Some((at, reports[at].as_ref().filter(|it| has_changed(it))?)));
        let causes: Vec<_> = changed.take(MOST_NAMED).map(|(at, it)| cause("listen", &chunks[at], it)).collect();
        all.extend(listeners.iter().map(|&at| (listen::reaction(&chunks[at]).tag(), causes.clone())));
    }
    all
}
