//! `alternatives.*`: which program provides a generic name.

use crate::engine::{Ctx, Entry, args};
use crate::host::Reply;
use crate::host::alternatives::Change;
use crate::value::{Result, Value};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Display>(),
    Entry::of::<ShowLink>(),
    Entry::of::<ShowCurrent>(),
    Entry::of::<CheckExists>(),
    Entry::of::<CheckInstalled>(),
    Entry::of::<Install>(),
    Entry::of::<Remove>(),
    Entry::of::<Auto>(),
    Entry::of::<Set>(),
];

args! {
    pub struct Choice {
        /// The generic name, such as `editor`.
        pub name: String,
        /// The program's path.
        pub path: String,
    }

    pub struct Candidate {
        /// The generic name, such as `editor`.
        pub name: String,
        /// The generic path, such as `/usr/bin/editor`.
        pub link: String,
        /// The program's path.
        pub path: String,
        /// In automatic mode, the highest wins.
        pub priority: i64,
    }

    /// Return the system's description of a name and its candidates.
    struct Display as "alternatives.display", Reads {
        /// The generic name, such as `editor`.
        name: String,
    }

    /// Return a name's generic path, or False.
    struct ShowLink as "alternatives.show_link", Reads {
        /// The generic name, such as `editor`.
        name: String,
    }

    /// Return the path that is chosen for a name, or False.
    struct ShowCurrent as "alternatives.show_current", Reads {
        /// The generic name, such as `editor`.
        name: String,
    }

    /// Tell whether a path is a candidate for a name.
    struct CheckExists as "alternatives.check_exists", Reads { choice: Choice }

    /// Tell whether a path is the one chosen for a name.
    struct CheckInstalled as "alternatives.check_installed", Reads { choice: Choice }

    /// Register a candidate for a name.
    struct Install as "alternatives.install" { candidate: Candidate }

    /// Withdraw a candidate.
    struct Remove as "alternatives.remove" { choice: Choice }

    /// Let priorities decide.
    struct Auto as "alternatives.auto" {
        /// The generic name, such as `editor`.
        name: String,
    }

    /// Choose a candidate, whatever its priority.
    struct Set as "alternatives.set" { choice: Choice }
}

impl Candidate {
    pub fn change(&self) -> Change<'_> {
        Change::Install { link: &self.link, path: &self.path, priority: self.priority }
    }
}

fn said(reply: &Reply) -> &str {
    if reply.succeeded() { reply.stdout.trim_end() } else { reply.complaint() }
}

fn perform(cx: &Ctx, name: &str, change: &Change) -> Result<Value> {
    let reply = cx.host().perform(change.tool(name))?;
    cx.set_retcode(reply.status);
    Ok(said(&reply).into())
}

functions! {
    Display(it, cx) => said(&cx.host().display_alternatives(&it.name)?),
    ShowLink(it, cx) => cx.host().alternative_link(&it.name).map_or(false.into(), Value::Str),
    ShowCurrent(it, cx) => cx.host().chosen_alternative(&it.name).map_or(false.into(), Value::Str),
    CheckExists(it, cx) => cx.host().has_alternative(&it.choice.name, &it.choice.path)?,
    CheckInstalled(it, cx) => cx.host().chosen_alternative(&it.choice.name) == Some(it.choice.path),
    Install(it, cx) => perform(cx, &it.candidate.name, &it.candidate.change())?,
    Remove(it, cx) => perform(cx, &it.choice.name, &Change::Remove(&it.choice.path))?,
    Auto(it, cx) => perform(cx, &it.name, &Change::Auto)?,
    Set(it, cx) => perform(cx, &it.choice.name, &Change::Set(&it.choice.path))?,
}
