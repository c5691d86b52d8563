//! `file.*` states.

mod cached;
mod clean;
mod configparser;
mod content;
mod copy;
mod decode;
mod directory;
mod edit;
mod generated;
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
mod signatures;
mod source;
mod symlink;
mod tidy;
mod toml;
mod update;

use crate::engine::args;
pub use generated::{GeneratedFile, Generation, Target, Verdict, are_among, differences, when};
pub use managed::ManagedPlan;
pub use signatures::Signatures;
pub use source::{Verifying, candidates};

use super::functions::paths::Name;
use crate::base::{Error, Result, Value};
use crate::engine::{Ignored, Keywords};

args! {
    struct Windows {
        _win_owner: Ignored = None,
        _win_perms: Ignored = None,
        _win_deny_perms: Ignored = None,
        _win_inheritance: Ignored = true,
        _win_perms_reset: Ignored = false,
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
