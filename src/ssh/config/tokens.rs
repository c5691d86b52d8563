//! `%h`, `~` and `${NAME}` in values.

use std::ffi::OsString;
use std::path::PathBuf;

use sha1::{Digest, Sha1};

use crate::base::{Error, Result};
use crate::host::Observer;

pub struct LocalUser {
    pub name: String,
    pub uid: u32,
    pub home: PathBuf,
    pub machine: String,
}

impl LocalUser {
    pub fn current() -> Self {
        let host = Observer;
        let (uid, _) = host.own_ids();
        let (name, home) = host.user_by_id(uid).map_or((uid.to_string(), "/".into()), |user| (user.name, user.home));
        let home = std::env::var_os("HOME").filter(|home| !home.is_empty()).map_or(home, PathBuf::from);
        Self { name, uid, home, machine: rustix::system::uname().nodename().to_string_lossy().into_owned() }
    }

    pub fn expand_tilde(&self, path: &str) -> PathBuf {
        let Some(after) = path.strip_prefix('~') else { return path.into() };
        let (user, rest) = after.split_once('/').unwrap_or((after, ""));
        let home = if user.is_empty() { Some(self.home.clone()) } else { Observer.user(user).map(|u| u.home) };
        home.map_or_else(|| path.into(), |home| home.join(rest.trim_start_matches('/')))
    }
}

/// The shell that runs `ProxyCommand` and `Match exec`.
pub fn shell() -> OsString {
    std::env::var_os("SHELL").filter(|shell| !shell.is_empty()).unwrap_or_else(|| "/bin/sh".into())
}

pub struct Tokens<'a> {
    pub local: &'a LocalUser,
    /// The name that was asked for.
    pub alias: &'a str,
    pub host: &'a str,
    pub port: u16,
    pub user: &'a str,
    pub key_alias: Option<&'a str>,
    pub jump: &'a str,
}

impl Tokens<'_> {
    pub fn text(&self, text: &str) -> Result<String> {
        expand(text, |token| self.value(token))
    }

    pub fn path(&self, path: &str) -> Result<PathBuf> {
        Ok(self.local.expand_tilde(&expand_variables(&self.text(path)?)?))
    }

    /// A name from a roster must not become shell code.
    pub fn command(&self, command: &str) -> Result<String> {
        expand(command, |token| {
            let value = self.value(token)?;
            let is_code = |c: char| c.is_whitespace() || c.is_control() || "'\"`$;&|<>(){}".contains(c);
            if "hknr".contains(token) && (value.contains(is_code) || value.starts_with('-') || value.ends_with('\\')) {
                return Err(Error::config(format!(
                    "'{}' cannot stand for %{token} in a command",
                    value.escape_debug()
                )));
            }
            Ok(value)
        })
    }

    fn value(&self, token: char) -> Result<String> {
        let Self { local, host, port, user, jump, .. } = self;
        Ok(match token {
            'C' => hex::encode(Sha1::digest(format!("{}{host}{port}{user}{jump}", local.machine))),
            'd' => local.home.to_string_lossy().into_owned(),
            'h' => host.to_string(),
            'i' => local.uid.to_string(),
            'j' => jump.to_string(),
            'k' => self.key_alias.unwrap_or(self.alias).to_owned(),
            'L' => local.machine.split('.').next().unwrap_or_default().to_owned(),
            'l' => local.machine.clone(),
            'n' => self.alias.to_owned(),
            'p' => port.to_string(),
            'r' => user.to_string(),
            'u' => local.name.clone(),
            _ => return Err(unknown(token)),
        })
    }
}

pub fn unknown(token: char) -> Error {
    Error::config(format!("%{} means nothing here", token.escape_debug())).hint("write %% for a percent sign")
}

pub fn expand(text: &str, value: impl Fn(char) -> Result<String>) -> Result<String> {
    let mut expanded = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (c == '%').then(|| chars.next().unwrap_or(' ')) {
            None | Some('%') => expanded.push(c),
            Some(token) => expanded.push_str(&value(token)?),
        }
    }
    Ok(expanded)
}

pub fn expand_variables(text: &str) -> Result<String> {
    let mut parts = text.split("${");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.try_fold(start, |expanded, part| {
        let (name, rest) = part.split_once('}').ok_or_else(|| Error::config("a `${` is not closed"))?;
        let unset = |_| Error::config(format!("the variable {} is not set", name.escape_debug()));
        Ok(expanded + &std::env::var(name).map_err(unset)? + rest)
    })
}
