//! The grains that targets are matched against. A short-lived process gathers them, so that the daemon stays small.

use std::process::Stdio;

use super::state::{Minion, load_settings};
use super::worker::{self, Order};
use crate::base::{Context, Map, Result, map};
use crate::thin::read_frame;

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
    let configured = load_settings(minion.config_dir.clone(), minion.role, map! { "id" => &minion.credentials.id })?
        .map("grains")?;
    minion.identity.borrow_mut().grains = configured;
    gather(minion).await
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
