//! `file.*` states.

mod cached;
mod clean;
mod content;
mod copy;
mod decode;
mod directory;
mod edit;
mod ignoring;
mod layout;
mod managed;
mod names;
mod node;
mod patch;
mod presence;
mod recurse;
mod retention;
mod serialize;
mod source;
mod symlink;
mod tidy;
mod toml;
mod update;

pub use source::{Verifying, candidates};

use crate::engine::{Keywords, Lacking, StateEntry, args};
use crate::modules::file::paths::Name;
use crate::value::{Error, Result, Value};

pub const STATES: &[StateEntry] = &[
    StateEntry::of::<managed::Managed>(),
    StateEntry::of::<managed::Accumulated>(),
    StateEntry::of::<directory::Directory>(),
    StateEntry::of::<symlink::Symlink>(),
    StateEntry::of::<recurse::Recurse>(),
    StateEntry::of::<serialize::Serialize>(),
    StateEntry::of::<copy::Copy>(),
    StateEntry::of::<copy::Touch>(),
    StateEntry::of::<presence::Absent>(),
    StateEntry::of::<presence::Exists>(),
    StateEntry::of::<presence::Missing>(),
    StateEntry::of::<names::Hardlink>(),
    StateEntry::of::<names::Rename>(),
    StateEntry::of::<node::Mknod>(),
    StateEntry::of::<patch::Patch>(),
    StateEntry::of::<decode::Decode>(),
    StateEntry::of::<tidy::Tidied>(),
    StateEntry::of::<tidy::Pruned>(),
    StateEntry::of::<retention::Retention>(),
    StateEntry::of::<cached::Cached>(),
    StateEntry::of::<cached::NotCached>(),
    StateEntry::of::<edit::append::Append>(),
    StateEntry::of::<edit::append::Prepend>(),
    StateEntry::of::<edit::comment::Comment>(),
    StateEntry::of::<edit::comment::Uncomment>(),
    StateEntry::of::<edit::keyvalue::KeyValue>(),
    StateEntry::of::<edit::replace::Replace>(),
    StateEntry::of::<edit::replace::BlockReplace>(),
    StateEntry::of::<edit::replace::Line>(),
];

args! {
    struct Windows {
        _win_owner: Lacking = None,
        _win_perms: Lacking = None,
        _win_deny_perms: Lacking = None,
        _win_inheritance: Lacking = true,
        _win_perms_reset: Lacking = false,
    }
}

/// Salt takes `owner` for `user`.
fn user_or_owner<'a>(user: &'a Value, others: &'a Keywords) -> &'a Value {
    let owner = others.0.iter().find(|given| given.name.as_deref() == Some("owner"));
    owner.filter(|_| user.is_null()).map_or(user, |given| &given.value)
}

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
