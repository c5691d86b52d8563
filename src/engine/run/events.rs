//! Tells the upstream how a run goes: Salt's events, the progress that a terminal shows, and its account.

use super::call::shown_name;
use super::{is_failure, is_set, result_of};
use crate::base::{Map, Value, map, msgpack};
use crate::engine::compile::Chunk;
use crate::engine::{Ctx, PROGRESS, RUN};
use crate::host::process::refuse_if_stopped;

/// No event of the account may itself pass the limit on a job's output.
const MOST_PLANNED_AT_ONCE: usize = 50;
const MAX_REPORT_BYTES: u64 = 32 << 10;
const TOO_LARGE: &str = "too large to keep for a run that is cut short";

/// Sends what an [`Account`](crate::engine::progress::Account) reads. A run inside a state is only a part of that state.
pub struct Reporter<'s, 'a> {
    cx: Option<&'s Ctx<'a>>,
    /// The number of the first chunk that was planned last, and of the next.
    first: usize,
    next: usize,
    /// How many secrets the account needs no telling of.
    known_secrets: usize,
}

impl<'s, 'a> Reporter<'s, 'a> {
    pub fn new(cx: &'s Ctx<'a>) -> Self {
        Self {
            cx: Some(cx).filter(|cx| cx.is_called_directly()),
            first: 0,
            next: 0,
            known_secrets: cx.secrets.after(0).len(),
        }
    }

    pub fn plan(&mut self, chunks: &[Chunk]) {
        (self.first, self.next) = (self.next, self.next + chunks.len());
        let Some(cx) = self.cx else { return };
        let state = |chunk: &Chunk| {
            masked(cx, chunk, map! { "name" => shown_name(chunk), "__sls__" => chunk.sls(), "__id__" => &chunk.id })
        };
        for some in chunks.chunks(MOST_PLANNED_AT_ONCE) {
            cx.upstream.event(RUN, map! { "planned" => some.iter().map(state).collect::<Value>() }.into());
        }
    }

    /// The first state that has not finished is taken to have started, so this is only for others.
    pub fn started(&self, index: usize) {
        self.cx.inspect(|cx| cx.upstream.event(RUN, map! { "started" => self.first + index }.into()));
    }

    pub fn finished(&mut self, index: usize, chunk: &Chunk, report: &Map) {
        // A state that the stop has ended was in flight.
        let Some(cx) = self.cx.filter(|_| !is_failure(report) || refuse_if_stopped().is_ok()) else { return };
        let kept = |(key, value): (&Value, &Value)| match msgpack::encoded_len(value) {
            Ok(..=MAX_REPORT_BYTES) => (key.clone(), value.clone()),
            _ if value.as_map().is_some() => (key.clone(), map! { "left out" => TOO_LARGE }.into()),
            _ => (key.clone(), TOO_LARGE.into()),
        };
        let state = masked(cx, chunk, report.iter().map(kept).collect());
        // Earlier reports may show these.
        let secrets = cx.secrets.after(self.known_secrets);
        self.known_secrets += secrets.len();
        let secrets = Some(Value::from(secrets)).filter(Value::is_truthy);
        cx.upstream
            .event(RUN, map! { "finished" => self.first + index, "state" => state, "secrets" => secrets }.into());
    }
}

/// The report under its tag, by which the masker knows a state with `no_log`.
fn masked(cx: &Ctx, chunk: &Chunk, report: Map) -> Value {
    let mut tagged = map! { chunk.tag() => report }.into();
    cx.secrets.masker().value(&mut tagged);
    tagged
}

/// For `-l debug` and `--stream`, which both mask it.
fn tell(cx: &Ctx, line: impl Fn() -> String) {
    log::debug!("State {}", line());
    cx.stream().iter().for_each(|show| show((line() + "\n").as_bytes(), false));
}

pub fn starting(cx: &Ctx, chunk: &Chunk, done: usize, total: usize) {
    tell(cx, || format!("[{}/{total}] {} ({})", done + 1, chunk.id, chunk.function()));
    if cx.policy.reports_progress {
        let state = format!("{} {}", chunk.function(), cx.secrets.masker().text(chunk.id.clone()));
        cx.upstream.event(PROGRESS, map! { "state" => state, "done" => done, "total" => total }.into());
    }
}

pub fn finished(cx: &Ctx, chunk: &Chunk, report: &Map, total: usize) {
    let word = match result_of(report) {
        None => "would change",
        Some(false) => "failed",
        Some(true) if is_set(report, "changes") => "changed",
        Some(true) => "unchanged",
    };
    tell(cx, || format!("{word}: {} ({})", chunk.id, chunk.function()));
    let (jid, id) = (&cx.request.jid, cx.id);
    if !is_set(&chunk.low, "fire_event") && !is_set(cx.opts, "state_events") {
        return;
    }
    let (masker, tagged) = (cx.secrets.masker(), masked(cx, chunk, report.clone()));
    let mut report = tagged.as_map().and_then(Map::first).map(|(_, report)| report.clone()).unwrap_or_default();
    crate::engine::notes::remove(&mut report);
    let field = |key| report.get(key).unwrap_or(&Value::Null);
    let (tag, mut data) = match chunk.low.get("fire_event").filter(|wanted| wanted.is_truthy()) {
        Some(Value::Str(label)) => (format!("salt/state_result/{jid}/{id}/{}", masker.text(label.clone())), Map::new()),
        Some(_) => (format!("salt/state_result/{jid}/{id}/{}", field("name")), Map::new()),
        None => (format!("salt/job/{jid}/prog/{id}/{}", field("__run_num__")), map! { "len" => total }),
    };
    data.insert("ret".into(), report);
    cx.upstream.event(&tag, data.into());
}
