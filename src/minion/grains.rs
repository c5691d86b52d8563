//! The grains that targets are matched against. A short-lived process gathers them, so that the daemon stays small.

use std::cell::{Cell, Ref, RefCell};
use std::process::Stdio;
use std::rc::Rc;

use tokio::sync::Mutex;

use super::daemon::{self, Minion};
use super::requests;
use super::worker::{self, Order};
use crate::engine::Refresh;
use crate::thin::read_frame;
use crate::value::{Context, Map, Result};

#[derive(Default)]
pub struct Grains {
    values: RefCell<Map>,
    is_complete: Cell<bool>,
    /// Keeps an older gathering from ending after a newer one.
    turn: Mutex<()>,
}

impl Grains {
    pub fn values(&self) -> Ref<'_, Map> {
        self.values.borrow()
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete.get()
    }

    pub fn only(&self, names: &[String]) -> Map {
        let values = self.values();
        names.iter().filter_map(|name| Some((name.into(), values.get(name.as_str())?.clone()))).collect()
    }
}

/// A broken grains file must not lock its owner out, so the minion then starts with the configured grains alone.
pub async fn gather_first(minion: &Minion) {
    if let Err(error) = gather(minion).await {
        log::error!("Targets that depend on grains will not match: {error}");
        let mut known = minion.identity.borrow().grains.clone();
        known.insert("id".into(), minion.credentials.id.as_str().into());
        minion.grains.values.replace(known);
    }
}

/// As in Salt, the configuration's `grains` are read again too.
pub async fn refresh(minion: &Minion) -> Result<()> {
    let configured = daemon::load_settings(minion.config_dir.clone(), Map::new())?.map("grains")?;
    minion.identity.borrow_mut().grains = configured;
    gather(minion).await
}

/// `grains_refresh_every`. As in Salt, the masters hear only of grains that have changed.
pub async fn keep_fresh(minion: Rc<Minion>) {
    let Some(interval) = minion.config.grains_refresh else { return };
    loop {
        tokio::time::sleep(interval).await;
        let before = minion.grains.values().clone();
        let refreshed = async {
            refresh(&minion).await?;
            let has_changed = *minion.grains.values() != before;
            requests::refresh(&minion, Refresh { grains: false, pillar: has_changed, clean_cache: false }).await
        };
        refreshed.await.unwrap_or_else(|error| log::warn!("The grains could not be refreshed: {error}"));
    }
}

async fn gather(minion: &Minion) -> Result<()> {
    let _turn = minion.grains.turn.lock().await;
    let order = Order::Grains { identity: minion.identity.borrow().clone() };
    let output = worker::start(order, Stdio::piped()).await?.wait_with_output().await;
    let answer = output.and_then(|output| read_frame::<Result<Map>>(&mut output.stdout.as_slice()));
    minion.grains.values.replace(answer.context(|| "the process that gathers grains failed")??);
    minion.grains.is_complete.set(true);
    Ok(())
}
