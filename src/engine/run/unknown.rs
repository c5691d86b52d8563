//! In read-only mode, a state that one with an unknown result might set off is not known either.

use super::arguments::reacts;
use super::{Run, call, is_failure, is_set, listen, result_of};
use crate::base::Map;
use crate::engine::compile::{Chunk, Requisite};
use crate::engine::{Ctx, Outcome};

impl Run<'_, '_, '_> {
    pub(super) fn mark_unknown(&mut self, index: usize, mut report: Map) -> Map {
        if !self.cx.is_read_only() || is_failure(&report) {
            return report;
        }
        let (reacts, is_pending) = (reacts(&self.chunks[index], self.cx), result_of(&report).is_none());
        let may_set_off = |kind| match kind {
            Requisite::Require | Requisite::RequireAny | Requisite::Prerequired => false,
            // These took the unknown result for no change, so work that is pending has another cause.
            Requisite::Watch | Requisite::WatchAny => reacts && !is_pending,
            Requisite::Onchanges | Requisite::OnchangesAny => !is_pending,
            _ => true,
        };
        let mut others = self.telling(index, may_set_off).into_iter();
        let cause = others
            .find(|&(kind, target)| self.report_for(kind, target).is_some_and(|it| is_set(it, Outcome::NOT_KNOWN)));
        if let Some((_, target)) = cause {
            let why = format!("it depends on the result of '{}', which is not known", self.chunks[target].id);
            let Outcome { result, comment, extra, .. } = Outcome::not_known(&why);
            report.extend(extra.with("result", result.into()).with("comment", comment.into()));
            report.shift_remove("__state_ran__");
        }
        report
    }
}

/// Under their tags, the reports of the reactions that might follow at the end of the run.
pub fn listeners(chunks: &[Chunk], reports: &[Option<Map>], cx: &Ctx) -> Vec<(String, Map)> {
    if !cx.is_read_only() {
        return Vec::new();
    }
    let (unsure, _) = listen::gather(chunks, reports, Outcome::NOT_KNOWN, &|_| false);
    let why = "it listens to a state whose result is not known";
    unsure.iter().map(|chunk| (chunk.tag(), call::not_known(chunk, why))).collect()
}
