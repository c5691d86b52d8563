//! `git.*` states.

mod config;
mod detached;
mod goal;
mod latest;
mod latest_arguments;
mod present;
mod update;

use std::path::Path;

use super::functions::{Access, Caller, Login};
use super::system::{Git, redacted};
use crate::base::{Error, Result};
use crate::engine::{Probe, args};
use crate::host::{Host, Observer};
use crate::modules::file::functions::tree;

args! {
    struct Checkout {
        /// The repository's address.
        name: String,
        /// The folder for it.
        target: String,
        /// The local branch to be on.
        branch: Option<String> = None,
        caller: Caller,
        access: Access,
        login: Login,
    }
}

impl Checkout {
    /// Git outside any repository, and the address for its arguments.
    fn connect(&self, probe: &Probe) -> Result<(Git, String)> {
        self.branch.iter().try_for_each(|branch| require_name("branch", branch))?;
        let mut git = self.access.grant(probe, self.caller.git(probe.host(), None)?)?;
        let url = self.login.give(&mut git, &self.name)?;
        Ok((git, url))
    }

    fn shown(&self) -> String {
        redacted(&self.name)
    }

    /// What `changes` says of a clone.
    fn novelty(&self) -> String {
        format!("{} => {}", self.shown(), self.target)
    }

    fn clone_with(&self, host: &Host, git: &Git, url: &str, options: &[&str]) -> Result<()> {
        let tool = git.command(&["clone"])?.args(options).args(["--"]).operands([url, &self.target]);
        git.perform(host, &tool).map(drop).map_err(|error| error.at("Clone failed"))
    }

    fn sources(&self) -> Vec<String> {
        self.access.identity.0.iter().map(ToString::to_string).collect()
    }
}

fn fail<T>(comment: impl Into<String>) -> Result<T> {
    Err(Error::execution(comment))
}

/// A name that git would take for an option, or for more than a name, is refused.
fn require_name(argument: &str, name: &str) -> Result<()> {
    if name.is_empty()
        || name.starts_with('-')
        || name.contains(|c: char| c.is_whitespace() || c.is_control() || c == ':')
    {
        return fail(format!("'{name}' is not a valid value for the '{argument}' argument"));
    }
    Ok(())
}

/// Whether the folder is itself a repository, and does not merely lie in one.
fn is_repository(host: &Observer, folder: &str, is_bare: bool) -> bool {
    let has = |name| host.exists(Path::new(folder).join(name));
    if is_bare { has("HEAD") && has("refs") } else { has(".git") }
}

/// Removes what a folder holds, for `force_clone` and `force`.
/// What the folder held is removed only if `work` succeeds.
fn with_folder_emptied(host: &Host, folder: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let folder = host.real_path(Path::new(folder));
    let Some(parent) = folder.parent() else { return fail("Refusing to empty the root directory") };
    let paths: Vec<_> = host.children(&folder)?.into_iter().map(|(path, _)| path).collect();
    tree::with_paths_cleared(host, &paths, parent, work)
}

fn sentences(parts: &[String]) -> String {
    parts.join(". ") + if parts.len() > 1 { "." } else { "" }
}

fn short(hash: &str) -> &str {
    hash.get(..7).unwrap_or(hash)
}
