//! `_minion_event`: one event or a batch, each under a tag that the minion may use and with its true id.

use std::sync::atomic::Ordering;

use super::text;
use crate::base::{Map, Result, Value, map};
use crate::master::Master;
use crate::master::bus::{self, Event};
use crate::master::sessions::SignedIn;

pub fn fire(master: &Master, minion: &SignedIn, mut load: Map) -> Result<Value> {
    let id = &minion.id;
    let fire = |mut tag: String, mut data: Map| {
        minion.is_minion.fetch_or(tag == format!("salt/minion/{id}/start"), Ordering::Relaxed);
        if tag.starts_with("salt/job/") || tag.starts_with("salt/state_result/") {
            tag = master.masking.mask_event(id, tag, &mut data);
        }
        if bus::is_open_to(id, &tag) {
            master.bus.fire(Event::new(tag, data.with("id", id.into())));
        } else {
            master.warnings.note(format_args!("{id} may not fire an event with the tag {tag:.200}"));
        }
    };
    let Some(Value::List(events)) = load.swap_remove("events") else {
        fire(text(&load, "tag").unwrap_or_default(), load);
        return Ok(Value::Null);
    };
    for event in events {
        let Value::Map(mut event) = event else { continue };
        let tag = text(&event, "tag").unwrap_or_default();
        let data = match event.swap_remove("data") {
            Some(Value::Map(data)) => data,
            Some(other) => map! { "data" => other },
            None => event,
        };
        if let Some(prefix) = text(&load, "pretag").filter(|_| bus::is_open_to(id, &tag)) {
            fire(format!("{prefix}/{tag}"), data.clone());
        }
        fire(tag, data);
    }
    Ok(Value::Null)
}
