//! What a minion does unasked: it keeps its mine and its grains up to date, and its beacons running.

use std::convert::Infallible;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use super::link::Link;
use super::state::Minion;
use super::worker::{self, Order};
use super::{grains, own_calls, requests};
use crate::base::{Context, Value};
use crate::engine::Refresh;
use crate::host::minion_socket::Table;
use crate::modules::beacons;

const DEFAULT_MINUTES: f64 = 60.0;
/// How soon it is noticed that the pillar has gained `mine_functions`.
const CHECK_EVERY: Duration = Duration::from_secs(60);

/// Runs `mine.update` now and every `mine_interval`.
pub async fn keep_mine_updated(minion: &Minion, link: &Link) -> Infallible {
    loop {
        let identity = minion.identity.borrow().clone();
        let setting = |key: &str| identity.opts.get(key);
        let has_functions = setting("mine_functions").is_some_and(Value::is_truthy)
            || link.pillar.borrow().contains_key("mine_functions");
        if !has_functions || setting("mine_enabled") == Some(&Value::Bool(false)) {
            tokio::time::sleep(CHECK_EVERY).await;
            continue;
        }
        let minutes = setting("mine_interval").and_then(|minutes| minutes.to_string().parse().ok());
        let interval = Duration::try_from_secs_f64(minutes.unwrap_or(DEFAULT_MINUTES) * 60.0).unwrap_or(CHECK_EVERY);
        if let Err(error) = own_calls::call(minion, link, "mine.update").await {
            log::warn!("The mine was not updated: {error}");
        }
        tokio::time::sleep(interval.max(Duration::from_secs(1))).await;
    }
}

/// Starts their process once the minion or the pillar has any, and again if it fails.
pub async fn keep_beacons_running(minion: &Minion, link: &Link) -> Infallible {
    const PAUSE: Duration = Duration::from_secs(5);
    let own = minion.tables.get(Table::Beacons);
    loop {
        while beacons::enabled(&own.borrow().own, &link.pillar.borrow()).is_empty() {
            minion.tables.changed.notified().await;
        }
        let order = Order::Beacons { identity: minion.identity.borrow().clone(), master: link.place.name.clone() };
        let running =
            async { worker::start(order, Stdio::null()).await?.wait().await.context(|| "cannot wait for it") };
        let ending = match running.await {
            Ok(status) if status.success() => {
                tokio::time::sleep(beacons::TICK / 10).await;
                continue;
            }
            ending => ending.map_or_else(|error| error.to_string(), |status| status.to_string()),
        };
        log::warn!("The beacons' process has ended, and will be started again: {ending}");
        tokio::time::sleep(PAUSE).await;
    }
}

/// `grains_refresh_every`. As in Salt, the masters hear only of grains that have changed.
pub async fn keep_grains_fresh(minion: Rc<Minion>) {
    let Some(interval) = minion.config.grains_refresh else { return };
    loop {
        tokio::time::sleep(interval).await;
        let before = minion.grains.values().clone();
        let refreshed = async {
            grains::refresh(&minion).await?;
            let has_changed = *minion.grains.values() != before;
            requests::refresh(&minion, Refresh { grains: false, pillar: has_changed, clean_cache: false }).await
        };
        refreshed.await.unwrap_or_else(|error| log::warn!("The grains could not be refreshed: {error}"));
    }
}
