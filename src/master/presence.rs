//! Which minions are connected, and the events that say so.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::Master;
use super::bus::{ASK_PRESENCE, Event};
use crate::base::{Map, Value, map};

impl Master {
    /// Each id with its address. As in Salt, a minion counts if anything is connected from there.
    fn present(&self) -> Map {
        let address = |id: &String| self.sessions.address_of(id).filter(|address| self.limits.has(*address));
        let ids = self.survey_keys().unwrap_or_default();
        ids.iter().filter_map(|id| Some((id.into(), address(id)?.to_string().into()))).collect()
    }

    /// For `manage.present`.
    pub fn answer_about_presence(&self, event: &Event) {
        if let Some(request) = event.data().ok().and_then(|data| data.get("request").cloned()) {
            self.bus.fire(Event::new(
                format!("{ASK_PRESENCE}-results"),
                map! { "answers" => request, "present" => self.present() },
            ));
        }
    }
}

pub async fn announce(master: Arc<Master>, pause: Duration) {
    let mut before = BTreeSet::new();
    loop {
        tokio::time::sleep(pause).await;
        let looking = master.clone();
        let Ok(present) = master.pools.jobs.run(move || Ok(looking.present())).await else { continue };
        let now: BTreeSet<_> = present.keys().map(Value::to_string).collect();
        if now != before {
            let [new, lost] = [now.difference(&before), before.difference(&now)].map(Value::from_iter);
            master.bus.fire(Event::new("salt/presence/change", map! { "new" => new, "lost" => lost }));
        }
        master.bus.fire(Event::new("salt/presence/present", map! { "present" => Value::from_iter(&now) }));
        before = now;
    }
}
