//! The arguments that make a run undoable, or hold it to a reviewed plan.

use super::{Session, Stop};
use crate::base::config::Setting;
use crate::base::job;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::compile::Chunk;
use crate::engine::run::{self, foresight};
use crate::engine::undo::{self, step};
use crate::engine::{Ctx, Outcome, args};

const MOST_NAMED: usize = 10;

args! {
    /// Arguments that guard a run
    pub struct Safety {
        /// Keep a journal, with which `state.undo` can revert the run. The default is the setting of this name.
        undoable: Option<bool> = None,
        /// Revert the run if it fails.
        undo_on_failure: bool = false,
        /// Revert it unless `state.confirm` is called within this time of its end, such as `60s`.
        confirm: Value = None,
        /// The jid of its journal, in place of the job's.
        undo_jid: Option<String> = None,
        /// `True` adds a digest to each change of a dry run. With a list of those, a run is made only if just these
        /// changes are due. `--plan-out` and `--plan` use it.
        plan: Value = None,
    }
}

fn listed(names: Vec<String>) -> String {
    let more = names.len().checked_sub(MOST_NAMED + 1).map(|more| format!(" and {} more", more + 1));
    names[..names.len().min(MOST_NAMED)].join(", ") + &more.unwrap_or_default()
}

impl Safety {
    pub fn plans(&self) -> bool {
        !matches!(self.plan, Value::Null | Value::Bool(false))
    }

    pub fn is_undoable(&self, cx: &Ctx) -> Result<bool> {
        let is_for_now = self.undo_on_failure || self.confirm.is_truthy();
        let is_asked = is_for_now || self.undoable == Some(true);
        if cx.policy.is_on_master || cx.policy.proxy_type.is_some() {
            return if is_asked { Err(Error::unsupported("only a run on a host can be undoable")) } else { Ok(false) };
        }
        if self.undoable == Some(true) && cx.policy.leaves_no_trace {
            return Err(Error::usage("an undoable run leaves a journal, which --wipe forbids")
                .hint("--confirm, and --undo-on-failure without batches, keep theirs only until they are done"));
        }
        let setting =
            Setting::from_value("undoable", &cx.opts.get("undoable").cloned().unwrap_or_default(), "the settings");
        Ok(is_asked || (self.undoable.is_none() && !cx.policy.leaves_no_trace && setting.flag()? == Some(true)))
    }
}

impl Session<'_> {
    pub(super) fn run_guarded(&self, chunks: &[Chunk]) -> Result<Map, Stop> {
        let (cx, safety, options) = (self.cx, &self.safety, self.options);
        let confirm = Setting::from_value("confirm", &safety.confirm, "the arguments");
        let confirm = if safety.confirm.is_truthy() { confirm.seconds()? } else { None };
        if let Some(reports) = self.hold_to_plan(chunks)? {
            return Ok(reports);
        }
        let own = Some(cx.request.jid.clone()).filter(|jid| !["", "req", "nocache"].contains(&jid.as_str()));
        let jid = safety.undo_jid.clone().or(own).unwrap_or_else(job::new_jid);
        let acts = !options.test && !options.mock && !cx.keeps_journal();
        if acts && !cx.policy.is_on_master {
            undo::refuse_beside_unconfirmed(cx, &jid)?;
        }
        if !acts || !options.is_undoable {
            return Ok(run::run(chunks, cx, options)?);
        }
        let lasting: Vec<_> = chunks.iter().filter(|chunk| step::would_last(chunk)).map(step::name_of).collect();
        if !lasting.is_empty() {
            log::warn!("An undo would not revert {}", listed(lasting));
        }
        let mut reports = cx.with_journal(&jid, confirm, || run::run(chunks, cx, options))?;
        if safety.undo_on_failure && cx.retcode() != 0 {
            let (retcode, undone) = (cx.retcode(), cx.call(undo::UNDO, undo::arguments(&jid, false)));
            cx.set_retcode(retcode);
            undo::append(&mut reports, undone.unwrap_or_else(|error| undo::verdict("undo", Err(error)).into()));
        } else if let Some(time) = confirm {
            let comment = format!("{jid} is reverted unless state.confirm is called within {time:?}");
            undo::append(
                &mut reports,
                undo::report("confirm", Outcome::settled(true, comment, map! { undo::AWAITED => jid })).into(),
            );
        }
        Ok(reports)
    }

    /// Returns the reports if nothing is left to do.
    fn hold_to_plan(&self, chunks: &[Chunk]) -> Result<Option<Map>, Stop> {
        let planned = match &self.safety.plan {
            Value::List(digests) => digests,
            Value::Bool(true) if !self.options.test => {
                return Err(Error::invocation("plan=True needs test=True").into());
            }
            Value::Null | Value::Bool(_) => return Ok(None),
            _ => return Err(Error::invocation("`plan` must be True, or a list of digests").into()),
        };
        let Value::Map(reports) = foresight::rehearse(chunks, self.cx)? else { return Ok(None) };
        let has_failed = |report: &Value| report.get("result") == Some(&false.into());
        let is_new = |report: &Value| report.get(foresight::DIGEST).is_some_and(|digest| !planned.contains(digest));
        let named = |is_named: &dyn Fn(&Value) -> bool| {
            let found = chunks.iter().filter(|chunk| reports.get(chunk.tag().as_str()).is_some_and(is_named));
            Some(found.map(step::name_of).collect::<Vec<_>>()).filter(|names| !names.is_empty()).map(listed)
        };
        let due: Vec<_> = reports.values().filter_map(|report| report.get(foresight::DIGEST)).collect();
        let gone = planned.iter().filter(|digest| !due.contains(digest)).count();
        if !reports.values().any(|report| has_failed(report) || is_new(report)) && (gone == 0 || due.is_empty()) {
            return Ok(due.is_empty().then_some(reports));
        }
        let lines = [
            Some("The plan no longer holds here, so nothing was changed".into()),
            named(&is_new).map(|names| format!("Not as planned: {names}")),
            named(&has_failed).map(|names| format!("Would fail: {names}")),
            (gone > 0).then(|| format!("No longer due as they were: {gone} of its {} changes", planned.len())),
        ];
        Err(lines.into_iter().flatten().collect::<Vec<_>>().into())
    }
}
