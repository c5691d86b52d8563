//! `file.*` states.

mod edit;
mod presence;

use crate::engine::StateEntry;
use crate::modules::file::paths::Name;
use crate::value::{Error, Result};

pub const STATES: &[StateEntry] = &[
    StateEntry::of::<presence::Absent>(),
    StateEntry::of::<presence::Exists>(),
    StateEntry::of::<presence::Missing>(),
    StateEntry::of::<edit::append::Append>(),
    StateEntry::of::<edit::append::Prepend>(),
    StateEntry::of::<edit::comment::Comment>(),
    StateEntry::of::<edit::comment::Uncomment>(),
    StateEntry::of::<edit::keyvalue::KeyValue>(),
    StateEntry::of::<edit::replace::Replace>(),
    StateEntry::of::<edit::replace::BlockReplace>(),
    StateEntry::of::<edit::replace::Line>(),
];

/// Fails the state with this comment.
fn fail<T>(comment: impl Into<String>) -> Result<T> {
    Err(Error::execution(comment))
}

fn require_name(name: &Name, state: &str) -> Result<()> {
    if name.0.is_empty() { fail(format!("Must provide name to file.{state}")) } else { Ok(()) }
}

fn require_absolute(name: &Name, state: &str) -> Result<()> {
    require_name(name, state)?;
    if name.is_absolute() { Ok(()) } else { fail(format!("Specified file {name} is not an absolute path")) }
}
