//! Tells the upstream how a run goes: Salt's events, and the progress that a terminal shows.

use super::is_set;
use crate::engine::{Ctx, PROGRESS};
use crate::highstate::Chunk;
use crate::value::{Map, Value, map};

pub fn starting(cx: &Ctx, chunk: &Chunk, done: usize, total: usize) {
    if is_set(cx.opts, PROGRESS) {
        let state = format!("{} {}", chunk.function(), cx.secrets.masker().text(chunk.id.clone()));
        cx.upstream.event(PROGRESS, map! { "state" => state, "done" => done, "total" => total }.into());
    }
}

pub fn finished(cx: &Ctx, chunk: &Chunk, report: &Map, total: usize) {
    let (jid, id) = (&cx.request.jid, cx.id);
    if !is_set(&chunk.low, "fire_event") && !is_set(cx.opts, "state_events") {
        return;
    }
    // Under its tag, by which the masker knows a state with `no_log`.
    let (masker, mut tagged) = (cx.secrets.masker(), Value::from(map! { chunk.tag() => report.clone() }));
    masker.value(&mut tagged);
    let report = tagged.as_map().and_then(Map::first).map(|(_, report)| report.clone()).unwrap_or_default();
    let field = |key| report.get(key).unwrap_or(&Value::Null);
    let (tag, mut data) = match chunk.low.get("fire_event").filter(|wanted| wanted.is_truthy()) {
        Some(Value::Str(label)) => (format!("salt/state_result/{jid}/{id}/{}", masker.text(label.clone())), Map::new()),
        Some(_) => (format!("salt/state_result/{jid}/{id}/{}", field("name")), Map::new()),
        None => (format!("salt/job/{jid}/prog/{id}/{}", field("__run_num__")), map! { "len" => total }),
    };
    data.insert("ret".into(), report);
    cx.upstream.event(&tag, data.into());
}
