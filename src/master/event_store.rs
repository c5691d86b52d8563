//! `event_return`: gives the bus's events to returners.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::Master;
use super::bus::{Event, Subscription};
use super::runners::{Run, on_master};
use crate::base::config::Settings;
use crate::base::job::Request;
use crate::base::pattern::glob_matches;
use crate::base::secrets::MASKED_RETURN;
use crate::base::{Error, Result, Value, map};
use crate::engine::runtime::returners;
use crate::pki::MasterKeys;

const MOST_AT_ONCE: usize = 1000;
const MOST_BYTES_AT_ONCE: usize = 4 << 20;
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// One returner. Each has its own backlog.
pub struct EventStore {
    returner: String,
    run: Run,
    whitelist: Vec<String>,
    blacklist: Vec<String>,
}

impl EventStore {
    /// Fails if a returner does not exist.
    pub fn all(settings: &Settings) -> Result<Vec<Self>> {
        let (names, mut own) = (settings.list("event_return")?, settings.clone());
        own.set("id", &MasterKeys::id_of(settings)?);
        let run = Run::new(own.into());
        let store = |returner: String| {
            let check = |cx: &crate::engine::Ctx| returners::find(cx, &returner, returners::FOR_EVENTS).map(drop);
            on_master(&mut run.clone(), &Request::own("test.ping"), check).map_err(|error| error.at("event_return"))?;
            let (whitelist, blacklist) =
                (settings.list("event_return_whitelist")?, settings.list("event_return_blacklist")?);
            Ok(Self { returner, run: run.clone(), whitelist, blacklist })
        };
        names.into_iter().filter(|name| !name.is_empty()).map(store).collect()
    }

    /// Listens at once.
    pub fn start(self, master: Arc<Master>) -> impl Future<Output = ()> {
        let (store, mut events) = (Arc::new(self), master.bus.listen(String::new()));
        async move {
            loop {
                let Some(batch) = store.next_batch(&mut events).await else {
                    log::error!("The returner {} has fallen behind, and missed events", store.returner);
                    events = master.bus.listen(String::new());
                    continue;
                };
                while let Err(error) = store.clone().send(batch.clone()).await {
                    master.warnings.note(format_args!("{error}; the events are held, and sent again"));
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    async fn next_batch(&self, events: &mut Subscription<Event>) -> Option<Vec<Arc<Event>>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < MOST_AT_ONCE && bytes < MOST_BYTES_AT_ONCE {
            let event = if batch.is_empty() {
                events.next().await?
            } else {
                let Some(Some(event)) = events.next().now_or_never() else { break };
                event
            };
            let is_in = |globs: &[String]| globs.iter().any(|glob| glob_matches(glob, &event.tag));
            if (self.whitelist.is_empty() || is_in(&self.whitelist)) && !is_in(&self.blacklist) {
                bytes += event.packed().len();
                batch.push(event);
            }
        }
        Some(batch)
    }

    async fn send(self: Arc<Self>, batch: Vec<Arc<Event>>) -> Result<()> {
        let work = move || {
            let events: Vec<_> = batch.iter().map(|event| as_stored(event)).collect();
            on_master(&mut self.run.clone(), &Request::own("test.ping"), |cx| {
                returners::store_events(cx, &self.returner, &events)
            })
        };
        tokio::task::spawn_blocking(work)
            .await
            .unwrap_or_else(|crash| Err(Error::execution(format!("internal error: {crash}"))))
    }
}

/// A secret that a user asked for is on the bus, but in no store.
fn as_stored(event: &Event) -> Value {
    let mut data = event.data().unwrap_or_default();
    if let Value::Map(fields) = &mut data {
        let masked = fields.shift_remove(MASKED_RETURN);
        fields.extend(masked.map(|masked| ("return".into(), masked)));
        crate::engine::notes::remove_from_return(fields.get("fun").cloned().as_ref(), fields);
    }
    map! { "tag" => &event.tag, "data" => data }.into()
}
