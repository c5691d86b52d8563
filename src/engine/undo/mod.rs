//! Undoable runs: where their journals are, and a run that keeps one. `modules/undo` reverts them.

pub mod step;
pub mod watchdog;

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::files::cache::lasting_cache_folder;
use super::{Ctx, Outcome};
use crate::base::config::Setting;
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::host::journal::{Limits, Recorder, Store};

pub const UNDO: &str = "state.undo";
pub const CONFIRM: &str = "state.confirm";
pub const LIST: &str = "state.undo_list";
/// How the tags of an undo's reports start.
pub const TAG: &str = "undo_|-";
/// The key, among the changes of the report `confirm`, of the jid that awaits its confirmation.
pub const AWAITED: &str = "awaits_confirmation";

const USUAL_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const USUAL_BYTES: u64 = 1 << 30;

/// Unless `cachedir` is set, runs over SSH, a minion's and local ones all have the same.
pub fn store(cx: &Ctx) -> Result<Store> {
    let is_set = cx.opts.get("cachedir").is_some_and(|folder| folder.as_str() != Some("/var/cache/salt/minion"));
    let cache = if is_set { lasting_cache_folder(cx.opts) } else { lasting_cache_folder(&Map::new()) }?;
    Ok(Store { folder: cache.join("undo"), id: cx.id.into() })
}

pub fn limits(cx: &Ctx) -> Result<Limits> {
    let setting = |key| Setting::from_value(key, &cx.opts.get(key).cloned().unwrap_or_default(), "the settings");
    Ok(Limits {
        age: setting("undo_max_age").seconds()?.unwrap_or(USUAL_AGE),
        bytes: setting("undo_max_size").size()?.unwrap_or(USUAL_BYTES),
    })
}

/// For an undo that nobody has typed. A `test` in the grains or the pillar must not make a dry run of it.
pub fn arguments(jid: &str, is_unconfirmed: bool) -> Vec<Argument> {
    vec![Argument::positional(jid), Argument::named("test", false), Argument::named("unconfirmed", is_unconfirmed)]
}

/// Its undo would take back this run's work too, or bring that of the other back.
pub fn refuse_beside_unconfirmed(cx: &Ctx, own_jid: &str) -> Result<()> {
    let unconfirmed = store(cx).map(|store| store.unconfirmed()).unwrap_or_default();
    let Some(jid) = unconfirmed.iter().find(|jid| *jid != own_jid) else { return Ok(()) };
    Err(Error::execution(format!("the run {jid} awaits its confirmation here, so nothing was changed"))
        .hint("wait until it is reverted, or call state.confirm or state.undo"))
}

pub fn tag(function: &str) -> String {
    format!("{TAG}{function}_|-{function}_|-{function}")
}

/// One of its own, for what concerns the whole run.
pub fn report(function: &str, Outcome { result, comment, changes, .. }: Outcome) -> Map {
    let report = map! {
        "name" => function, "changes" => changes, "result" => result, "comment" => comment, "__run_num__" => 0,
        "__id__" => function,
    };
    map! { tag(function) => report }
}

pub fn verdict(function: &str, outcome: Result<String>) -> Map {
    report(function, Outcome::of(outcome, Map::new()))
}

/// Numbers the later reports on from the others.
pub fn append(reports: &mut Map, later: Value) {
    let number = |report: &Value| report.get("__run_num__").and_then(Value::as_int::<i64>);
    let next = reports.values().filter_map(number).max().map_or(0, |last| last + 1);
    for (tag, report) in later.as_map().into_iter().flatten() {
        let moved = number(report).unwrap_or_default() + next;
        reports
            .insert(tag.clone(), report.as_map().cloned().unwrap_or_default().with("__run_num__", moved.into()).into());
    }
}

/// Makes a failure of a host's success, which was undone because others failed.
#[cfg(feature = "controller")]
pub fn note_rollback(result: &mut crate::base::job::HostResult, undone: Result<Value>) {
    use crate::base::ErrorKind;
    let why = Error::new(ErrorKind::Failed, "the roll was stopped, so this host's run is not kept");
    if let Value::Map(reports) = &mut result.value {
        append(reports, verdict("roll", Err(why.clone())).into());
        append(reports, undone.unwrap_or_else(|error| verdict("undo", Err(error.at("Not reverted"))).into()));
    }
    (result.retcode, result.error, result.masked) = (Some(2), Some(why), None);
}

impl Ctx<'_> {
    pub fn keeps_journal(&self) -> bool {
        self.recorder.borrow().is_some()
    }

    /// With `confirm`, the run is reverted unless it is confirmed that soon after its end.
    pub fn with_journal<T>(&self, jid: &str, confirm: Option<Duration>, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let (host, store, limits) = (self.host(), store(self)?, limits(self)?);
        let journal = store.begin(host, (jid, &self.request.function), self.policy.leaves_no_trace)?;
        match confirm {
            Some(time) => watchdog::start(self, &journal, time).inspect_err(|_| journal.release())?,
            None => journal.release(),
        }
        let own = [store.folder.parent().map(Path::to_owned), lasting_cache_folder(self.opts).ok()];
        let own: Vec<PathBuf> = own.into_iter().flatten().collect();
        self.recorder.replace(Some(Recorder::new(journal, limits.bytes, &own)));
        let outcome = run();
        let finished = self.recorder.take().map_or(Ok(()), Recorder::finish);
        let expired = if self.policy.leaves_no_trace { Ok(()) } else { store.expire(host, &limits) };
        // The journal holds all that an undo needs. Without its end, that only asks for `force` sooner.
        finished.and(expired).unwrap_or_else(|error| log::warn!("{error}"));
        outcome
    }
}
