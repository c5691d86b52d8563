//! Salt's `beacons` functions, `beacon` states and the beacons themselves, which turn what happens on the machine into
//! events.

mod config;
mod edits;
mod functions;
mod kinds;
mod states;
mod system;
mod watcher;

pub use config::{check, enabled};
#[cfg(feature = "controller")]
pub use kinds::BUILT_IN;
pub use watcher::{TICK, Watcher};
