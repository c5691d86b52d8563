//! What `rev` means at the remote.

use super::{fail, sentences, short};
use crate::base::{Map, Result};
use crate::host::Host;
use crate::modules::git::system::Git;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Head,
    Branch,
    Tag,
    Commit,
}

pub struct Goal {
    pub kind: Kind,
    /// It is abbreviated if `rev` is.
    pub hash: String,
    /// For a branch: `origin/main`.
    pub upstream: Option<String>,
    /// What comments call it.
    pub label: String,
    /// Its full name in a clone, which no file or other ref can be mistaken for.
    pub local_name: String,
}

impl Goal {
    /// `None` if the remote has no HEAD, and nothing else is asked for.
    pub fn find(refs: &Map, rev: &str, remote: &str) -> Result<Option<Self>> {
        let hash_of = |name: String| refs.get(name.as_str()).map(ToString::to_string);
        let tag = || hash_of(format!("refs/tags/{rev}^{{}}")).or_else(|| hash_of(format!("refs/tags/{rev}")));
        let (kind, hash, name, local_name) = if rev == "HEAD" {
            let Some(hash) = hash_of(rev.into()) else { return Ok(None) };
            (Kind::Head, hash.clone(), "remote HEAD".into(), hash)
        } else if let Some(hash) = hash_of(format!("refs/heads/{rev}")) {
            (Kind::Branch, hash, format!("{remote}/{rev}"), format!("refs/remotes/{remote}/{rev}"))
        } else if let Some(hash) = tag() {
            (Kind::Tag, hash, rev.into(), format!("refs/tags/{rev}"))
        } else if rev.len() <= 64 && rev.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            (Kind::Commit, rev.to_lowercase(), String::new(), rev.to_lowercase())
        } else {
            return fail(format!("No revision matching '{rev}' exists in the remote repository"));
        };
        let label = if kind == Kind::Commit { short(&hash).into() } else { format!("{name} ({})", short(&hash)) };
        Ok(Some(Self { kind, hash, upstream: (kind == Kind::Branch).then_some(name), label, local_name }))
    }

    pub fn is(&self, commit: Option<&String>) -> bool {
        commit.is_some_and(|commit| commit.starts_with(&self.hash))
    }

    /// How a branch's tracking has to change, in the words of a comment.
    pub fn retracking(&self, now: Option<&String>) -> Option<String> {
        match (now, &self.upstream) {
            (None, Some(wanted)) => Some(format!("set to {wanted}")),
            (Some(now), Some(wanted)) if now != wanted => Some(format!("updated to {wanted}")),
            (Some(_), None) if self.kind != Kind::Head => Some("unset".into()),
            _ => None,
        }
    }

    /// Has the branch that is checked out track the goal, or nothing.
    pub fn track(&self, host: &Host, git: &Git, done: &mut Done) -> Result<()> {
        let Some(change) = self.retracking(git.upstream("HEAD").as_ref()) else { return Ok(()) };
        let option = self.upstream.as_ref().map(|_| format!("--set-upstream-to={}", self.local_name));
        git.change(host, &["branch", option.as_deref().unwrap_or("--unset-upstream")], &[])?;
        done.note(format!("Tracking branch was {change}"));
        Ok(())
    }
}

/// The first branch that is where the remote's HEAD is.
pub fn default_branch(refs: &Map) -> Option<&str> {
    let head = refs.get("HEAD")?;
    refs.iter().filter(|(_, hash)| *hash == head).find_map(|(name, _)| name.as_str()?.strip_prefix("refs/heads/"))
}

/// The steps so far, for the comment.
#[derive(Default)]
pub struct Done(pub Vec<String>);

impl Done {
    pub fn note(&mut self, step: impl Into<String>) {
        self.0.push(step.into());
    }

    /// A paragraph to end a comment with, if there were any.
    pub fn paragraph(&self, heading: &str) -> String {
        if self.0.is_empty() { String::new() } else { format!("\n\n{heading}: {}", sentences(&self.0)) }
    }
}
