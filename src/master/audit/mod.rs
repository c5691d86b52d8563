//! The audit log: who ran what on which hosts, in lines that each hold the hash of the one before.

mod file;
mod line;
mod run;
pub mod secrets;
mod settings;
#[cfg(test)]
mod tests;
mod verify;

pub use run::{Intent, Purpose, Trail, note_requester};
pub use settings::{LOG_KEY, READ_ONLY_KEY, is_read_only, logs, refuse_if_read_only};
pub use verify::verify;
