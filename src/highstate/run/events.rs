//! Tells the upstream how a run goes: Salt's events, and the progress that a terminal shows.

use super::is_set;
use crate::engine::{Ctx, PROGRESS};
use crate::highstate::Chunk;
use crate::value::{Map, Value, map};

pub fn starting(cx: &Ctx, chunk: &Chunk, done: usize, total: usize) {
    if is_set(cx.opts, PROGRESS) {
        let state = format!("{} {}", chunk.function(), chunk.id);
        cx.upstream.event(PROGRESS, map! { "state" => state, "done" => done, "total" => total }.into());
    }
}

pub fn finished(cx: &Ctx, chunk: &Chunk, report: &Map, total: usize) {
    let (jid, id) = (&cx.request.jid, cx.id);
    let field = |key| report.get(key).unwrap_or(&Value::Null);
    let (tag, mut data) = match chunk.low.get("fire_event").filter(|wanted| wanted.is_truthy()) {
        Some(Value::Str(label)) => (format!("salt/state_result/{jid}/{id}/{label}"), Map::new()),
        Some(_) => (format!("salt/state_result/{jid}/{id}/{}", field("name")), Map::new()),
        None if is_set(cx.opts, "state_events") => {
            (format!("salt/job/{jid}/prog/{id}/{}", field("__run_num__")), map! { "len" => total })
        }
        None => return,
    };
    data.insert("ret".into(), report.clone().into());
    cx.upstream.event(&tag, data.into());
}
