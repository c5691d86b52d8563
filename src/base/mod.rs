//! What every layer needs: [`Value`] and its formats, [`Error`], jobs, targets, settings, secrets and the log.
//! It never knows a function, a state or a connection.

pub mod config;
pub mod daemon;
pub mod diff;
mod error;
pub mod fields;
pub mod job;
pub mod json;
mod key_path;
pub mod known_hosts;
pub mod logger;
pub mod message;
pub mod msgpack;
pub mod pattern;
pub mod pprint;
pub mod schedule;
pub mod secrets;
pub mod ssh_pattern;
pub mod target;
pub mod terminal;
#[cfg(test)]
pub mod testing;
pub mod text;
pub mod value;
pub mod yaml;

pub use error::{Cause, Context, Details, Error, ErrorKind, Result};
pub(crate) use value::map;
pub use value::{Map, Secret, Value};
