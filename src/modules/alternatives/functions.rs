//! `alternatives.*`: which program provides a generic name.

use super::system::Change;
use crate::base::{Result, Value};
use crate::engine::{Ctx, functions};
use crate::host::Reply;

functions! {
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
    struct Display as "alternatives.display", Reads => display {
        /// The generic name, such as `editor`.
        name: String,
    }

    /// Return a name's generic path, or False.
    struct ShowLink as "alternatives.show_link", Reads => show_link {
        /// The generic name, such as `editor`.
        name: String,
    }

    /// Return the path that is chosen for a name, or False.
    struct ShowCurrent as "alternatives.show_current", Reads => show_current {
        /// The generic name, such as `editor`.
        name: String,
    }

    /// Tell whether a path is a candidate for a name.
    struct CheckExists as "alternatives.check_exists", Reads => check_exists { choice: Choice }

    /// Tell whether a path is the one chosen for a name.
    struct CheckInstalled as "alternatives.check_installed", Reads => check_installed { choice: Choice }

    /// Register a candidate for a name.
    struct Install as "alternatives.install" => install { candidate: Candidate }

    /// Withdraw a candidate.
    struct Remove as "alternatives.remove" => remove { choice: Choice }

    /// Let priorities decide.
    struct Auto as "alternatives.auto" => auto {
        /// The generic name, such as `editor`.
        name: String,
    }

    /// Choose a candidate, whatever its priority.
    struct Set as "alternatives.set" => set { choice: Choice }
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

fn display(args: Display, cx: &Ctx) -> Result<String> {
    Ok(said(&cx.host().display_alternatives(&args.name)?).into())
}

fn show_link(args: ShowLink, cx: &Ctx) -> Result<Value> {
    Ok(cx.host().alternative_link(&args.name).map_or(false.into(), Value::Str))
}

fn show_current(args: ShowCurrent, cx: &Ctx) -> Result<Value> {
    Ok(cx.host().chosen_alternative(&args.name).map_or(false.into(), Value::Str))
}

fn check_exists(args: CheckExists, cx: &Ctx) -> Result<bool> {
    cx.host().has_alternative(&args.choice.name, &args.choice.path)
}

fn check_installed(args: CheckInstalled, cx: &Ctx) -> Result<bool> {
    Ok(cx.host().chosen_alternative(&args.choice.name) == Some(args.choice.path))
}

fn install(args: Install, cx: &Ctx) -> Result<Value> {
    perform(cx, &args.candidate.name, &args.candidate.change())
}

fn remove(args: Remove, cx: &Ctx) -> Result<Value> {
    perform(cx, &args.choice.name, &Change::Remove(&args.choice.path))
}

fn auto(args: Auto, cx: &Ctx) -> Result<Value> {
    perform(cx, &args.name, &Change::Auto)
}

fn set(args: Set, cx: &Ctx) -> Result<Value> {
    perform(cx, &args.choice.name, &Change::Set(&args.choice.path))
}
