//! The changes to accounts, and the interface of the tools that make them.

use crate::base::{Error, Result};
use crate::host::Host;

#[derive(Clone, Copy)]
pub struct NewUser<'a> {
    pub name: &'a str,
    pub uid: Option<u32>,
    /// The primary group.
    pub gid: Option<u32>,
    /// Whether to make a primary group with the user's name; the system's rule unless given.
    pub own_group: Option<bool>,
    pub gecos: &'a str,
    pub home: Option<&'a str>,
    pub shell: Option<&'a str>,
    pub makes_home: bool,
    pub is_system: bool,
    pub may_share_uid: bool,
    pub skips_login_records: bool,
}

#[derive(Clone, Copy)]
pub enum UserChange<'a> {
    Name(&'a str),
    Uid { uid: u32, may_share: bool },
    Gid(u32),
    Gecos(&'a [u8]),
    Home { path: &'a str, moves: bool },
    Shell(&'a str),
    Groups { names: &'a [String], append: bool },
}

#[derive(Clone, Copy)]
pub enum GroupChange<'a> {
    Gid { gid: u32, may_share: bool },
    Members(&'a [String]),
    Add(&'a str),
    Remove(&'a str),
}

/// A way to change accounts. No text that it gets holds a separator of the files in /etc.
pub trait Backend {
    fn add_user(&self, host: &Host, user: &NewUser) -> Result<()>;

    fn change_user(&self, host: &Host, name: &str, change: UserChange) -> Result<()>;

    fn remove_user(&self, host: &Host, name: &str, purge: bool, force: bool) -> Result<()>;

    fn add_group(&self, host: &Host, name: &str, gid: Option<u32>, is_system: bool, may_share: bool) -> Result<()>;

    fn change_group(&self, host: &Host, name: &str, change: GroupChange) -> Result<()>;

    fn remove_group(&self, host: &Host, name: &str) -> Result<()>;
}

/// The error does not show the text, which may be a password.
pub fn check_field(what: &str, text: &str) -> Result<()> {
    if text.contains(|c: char| c == ':' || c.is_control()) {
        return Err(Error::execution(format!("the {what} cannot hold a colon, a line break or a control character")));
    }
    Ok(())
}
