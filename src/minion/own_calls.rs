//! Functions that the daemon itself needs.

use std::process::Stdio;

use super::link::Link;
use super::state::Minion;
use super::worker::{self, Order};
use crate::base::{Context, Result, Value};
use crate::thin::read_frame;

/// Runs a function that no master hears of, and returns its value.
pub async fn call(minion: &Minion, link: &Link, function: &str) -> Result<Value> {
    let mut identity = minion.identity.borrow().clone();
    identity.opts.entry("file_client".into()).or_insert_with(|| "remote".into());
    let order = Order::Call { identity, master: link.place.name.clone(), function: function.into() };
    let output = worker::start(order, Stdio::piped()).await?.wait_with_output().await;
    output
        .and_then(|output| read_frame(&mut output.stdout.as_slice()))
        .context(|| format!("the process of {function} failed"))?
}
