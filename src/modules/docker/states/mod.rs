//! `docker_container.*`, `docker_image.*`, `docker_network.*` and `docker_volume.*`

mod container;
mod image;
mod network;
mod running;
mod volume;

use super::system::Engine;
use crate::base::{ErrorKind, Result};
use crate::engine::{Check, Probe};
use crate::modules::common::not_yet_known;

/// An earlier state may yet install and start the engine.
fn with_engine<Plan>(probe: &Probe, check: impl FnOnce(Engine) -> Result<Check<Plan>>) -> Result<Check<Plan>> {
    match Engine::find(probe) {
        Err(error) if error.kind != ErrorKind::Unsupported => Ok(not_yet_known(&error)),
        engine => check(engine?),
    }
}
