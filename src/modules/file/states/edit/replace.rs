//! `file.replace`, `file.blockreplace` and `file.line`.

use std::collections::HashSet;

use super::sources::Sources;
use super::{fail, require_absolute, require_file};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::{Follow, Ownership};
use crate::modules::file::functions::edit::block::Block;
use crate::modules::file::functions::edit::line::LineEdit;
use crate::modules::file::functions::edit::replace::Replacement;
use crate::modules::file::functions::edit::{Backup, Edit};
use crate::modules::file::functions::paths::Name;

const UNCHANGED: &str = "No changes needed to be made";
const PENDING: &str = "Changes would be made";

states! {
    /// Replace what a regular expression matches in a file.
    ///
    /// Example:
    ///
    ///     /etc/ssh/sshd_config:
    ///       file.replace:
    ///         - pattern: '^#?PasswordAuthentication .*'
    ///         - repl: PasswordAuthentication no
    ///         - append_if_not_found: True
    pub struct Replace as "file.replace", Reads {
        /// The file.
        name: Name,
        replacement: Replacement,
        /// Report the diff.
        show_changes: bool = true,
        /// A missing file is no failure.
        ignore_if_missing: bool = false,
        /// Backslashes in `repl` are plain text.
        backslash_literal: bool = false,
        /// The file's encoding, such as `utf-16`, if it is not UTF-8.
        encoding: Option<String> = None,
    }

    /// Keep the text between two markers in a file.
    ///
    /// Example:
    ///
    ///     /etc/hosts:
    ///       file.blockreplace:
    ///         - content: 192.0.2.5 db
    ///         - append_if_not_found: True
    pub struct BlockReplace as "file.blockreplace", Reads {
        /// The file.
        name: Name,
        block: Block,
        sources: Sources,
        /// End the text with a newline; by default, if it has none.
        append_newline: Option<bool> = None,
    }

    /// Insert, replace or delete one line of a file.
    pub struct Line as "file.line", Reads {
        /// The file.
        name: Name,
        line: LineEdit,
        /// Make the file if it is missing.
        create: bool = false,
        /// The file's owner.
        user: Option<String> = None,
        /// The file's group.
        group: Option<String> = None,
        /// The file's mode, in octal.
        file_mode: Option<String> = None,
    }
}

/// The edit, and the changes to report.
type ReplacePlan = (Edit, Map);

fn planned(edit: Edit, show_changes: bool, pending: &str) -> Check<ReplacePlan> {
    if !edit.changes_text() {
        return Check::Satisfied(UNCHANGED.into());
    }
    let changes = map! { "diff" => edit.report(show_changes) };
    Check::Change((edit, changes.clone()), Outcome::pending(pending, changes))
}

fn carry_out((edit, planned): ReplacePlan, backup: &Backup, cx: &Ctx, changes: &mut Map) -> Result<String> {
    edit.commit(cx, backup)?;
    *changes = planned;
    Ok("Changes were made".into())
}

impl State for Replace {
    type Plan = ReplacePlan;

    fn check(&self, probe: &Probe) -> Result<Check<ReplacePlan>> {
        if self.ignore_if_missing && self.name.is_absolute() && probe.host().info(&self.name, true)?.is_none() {
            return Ok(Check::Satisfied(UNCHANGED.into()));
        }
        require_file(&self.name, "replace", probe)?;
        let edit = Edit::open_as(probe.host(), &self.name, self.encoding.as_deref())?;
        let edit = self.replacement.plan(edit, self.backslash_literal)?;
        // A dry run should find a character that the encoding lacks.
        edit.new_bytes()?;
        Ok(planned(edit, self.show_changes, "Changes would have been made"))
    }

    fn apply(&self, plan: ReplacePlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        carry_out(plan, &self.replacement.backup, cx, changes)
    }
}

impl State for BlockReplace {
    type Plan = ReplacePlan;

    fn check(&self, probe: &Probe) -> Result<Check<ReplacePlan>> {
        require_file(&self.name, "blockreplace", probe)?;
        let given = Some(self.block.content.clone()).filter(|content| !content.is_empty());
        let lines: Vec<_> = given.into_iter().chain(probe.accumulated(&self.name.0)).collect();
        let content = lines.join("\n") + &self.sources.texts(probe)?.concat();
        let mut edit = Edit::open(probe.host(), &self.name)?;
        if let Err(error) = self.block.plan(&mut edit, &content, self.append_newline) {
            return fail(format!("Encountered error managing block: {error}. See the log for details."));
        }
        Ok(planned(edit, self.block.show_changes, PENDING))
    }

    fn apply(&self, plan: ReplacePlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        carry_out(plan, &self.block.backup, cx, changes)
    }

    fn sources(&self) -> Vec<String> {
        self.sources.addresses()
    }
}

impl Line {
    fn lines_of_all_states(&self, probe: &Probe) -> HashSet<String> {
        let run_data = probe.run_data();
        let of_this_file =
            run_data.states("file", "line").filter(|low| low.get("name").and_then(Value::as_str) == Some(&self.name.0));
        let texts = of_this_file.filter_map(|low| low.get("content")).map(Value::to_string);
        texts.flat_map(|text| Vec::from_iter(text.lines().map(|line| line.trim().to_owned()))).collect()
    }

    fn ownership(&self, probe: &Probe) -> Result<Ownership> {
        let absent = |kind: &str, name: &str| Error::execution(format!("{kind} {name} is not available"));
        let host = probe.host();
        let uid = |name: &String| {
            host.user(name).map(|user| user.uid).or(name.parse().ok()).ok_or_else(|| absent("User", name))
        };
        let gid = |name: &String| {
            host.group(name).map(|group| group.gid).or(name.parse().ok()).ok_or_else(|| absent("Group", name))
        };
        let mode = |digits: &String| {
            let mode = u32::from_str_radix(digits, 8).ok().filter(|mode| *mode <= 0o7777);
            mode.ok_or_else(|| Error::execution(format!("file_mode {digits} is not an octal mode")))
        };
        Ok(Ownership {
            uid: self.user.as_ref().map(uid).transpose()?,
            gid: self.group.as_ref().map(gid).transpose()?,
            mode: self.file_mode.as_ref().map(mode).transpose()?,
        })
    }
}

impl State for Line {
    /// Also the ownership to give, and whether the file is new.
    type Plan = (ReplacePlan, Ownership, bool);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        require_absolute(&self.name, "line")?;
        if !self.create {
            require_file(&self.name, "line", probe)?;
        }
        let info = probe.host().info(&self.name, true)?;
        let mut edit = if info.is_some() { Edit::open(probe.host(), &self.name)? } else { Edit::create(&self.name) };
        self.line.plan(&mut edit, Some(&self.lines_of_all_states(probe)))?;
        let (whole, now) = (self.ownership(probe)?, info.as_ref().map(Ownership::of).unwrap_or_default());
        let wanted = whole.unlike(now);
        let changes = if edit.changes_text() {
            map! { "diff" => edit.report(self.line.show_changes) }
        } else if info.is_none() {
            map! { "new" => &self.name.0 }
        } else {
            let parts = [
                ("user", wanted.uid, &self.user),
                ("group", wanted.gid, &self.group),
                ("mode", wanted.mode, &self.file_mode),
            ];
            parts
                .into_iter()
                .filter(|(_, differs, _)| differs.is_some())
                .map(|(key, _, value)| (key.into(), value.clone().into()))
                .collect()
        };
        if changes.is_empty() {
            return Ok(Check::Satisfied(UNCHANGED.into()));
        }
        // A new owner would clear the set-id bits.
        let wanted = if wanted == Ownership::default() { wanted } else { Ownership { mode: whole.mode, ..wanted } };
        Ok(Check::Change(((edit, changes.clone()), wanted, info.is_none()), Outcome::pending(PENDING, changes)))
    }

    fn apply(&self, (plan, wanted, is_new): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        if is_new {
            Edit::create(&self.name).write(cx, wanted)?;
        } else if wanted != Ownership::default() {
            cx.host().set_ownership(&self.name, Follow::Trusted, wanted)?;
        }
        carry_out(plan, &if is_new { Backup::default() } else { self.line.backup() }, cx, changes)
    }
}
