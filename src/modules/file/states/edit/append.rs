//! `file.append` and `file.prepend`.

use super::presence::Lines;
use super::sources::Sources;
use super::{fail, require_absolute};
use crate::base::{Map, Result, Value, diff, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::{Follow, Ownership};
use crate::modules::file::functions::edit::Edit;
use crate::modules::file::functions::edit::append::add_lines;
use crate::modules::file::functions::edit::replace::matches_multiline;
use crate::modules::file::functions::paths::Name;

states! {
    /// Text to add
    pub struct Addition {
        /// The file; it is made if it is missing.
        name: Name,
        /// A text, or a list of texts. Each is added unless the file has it.
        text: Value = None,
        /// Make the folders above the file.
        makedirs: bool = false,
        sources: Sources,
        /// Report the diff.
        show_changes: bool = true,
    }

    /// Add text at the end of a file, unless it has it.
    ///
    /// Example:
    ///
    ///     /etc/profile:
    ///       file.append:
    ///         - text: export EDITOR=vi
    pub struct Append as "file.append", Reads {
        addition: Addition,
        /// White space does not count in the comparison. If it does, a text may be a regular expression for whole lines.
        ignore_whitespace: bool = true,
    }

    /// Add text at the start of a file, unless it has it.
    pub struct Prepend as "file.prepend", Reads {
        addition: Addition,
        /// The text counts as present only at the very start.
        header: bool = false,
    }
}

pub struct AppendPlan {
    edit: Edit,
    changes: Map,
    comment: String,
}

impl Addition {
    fn texts(&self, probe: &Probe) -> Result<Vec<String>> {
        match &self.text {
            _ if !self.sources.addresses().is_empty() => self.sources.texts(probe),
            Value::Null => fail("No text found to append. Nothing appended"),
            Value::List(items) => Ok(items.iter().map(Value::to_string).collect()),
            one => Ok(vec![one.to_string()]),
        }
    }

    /// `is_present` gets the file's text, its lines, and one of the texts to add.
    fn check(
        &self,
        probe: &Probe,
        at_end: bool,
        is_present: &dyn Fn(&str, &Lines, &str) -> Result<bool>,
    ) -> Result<Check<AppendPlan>> {
        let (name, host) = (&self.name, probe.host());
        require_absolute(name, if at_end { "append" } else { "prepend" })?;
        let exists = host.info(name, true)?.is_some();
        let creation = Outcome::pending(format!("File {name} is set to be created"), map! { "new" => &name.0 });
        if !exists && !self.makedirs && !name.parent().is_some_and(|folder| host.is_dir(folder)) {
            return Ok(Check::Unmet { why: format!("{name}: file not found"), preview: creation });
        }
        let mut edit = if exists { Edit::open(host, name)? } else { Edit::create(name) };
        let (texts, mut lines) = (self.texts(probe)?, Vec::new());
        let old = edit.old.replace("\r\n", "\n");
        let index = Lines::of(&old);
        for text in &texts {
            if !is_present(&old, &index, &text.replace("\r\n", "\n"))? {
                lines.extend(text.lines());
            }
        }
        let correct = format!("File {name} is in correct state");
        if exists && lines.is_empty() {
            return Ok(Check::Satisfied(correct));
        }
        add_lines(&mut edit, &lines, at_end);
        let (changes, comment) = match lines.len() {
            0 => (creation.changes.clone(), correct),
            count => {
                let verb = if at_end { "Appended" } else { "Prepended" };
                (map! { "diff" => self.diff(&edit, at_end) }, format!("{verb} {count} lines"))
            }
        };
        let preview = if exists {
            Outcome::pending(format!("File {name} is set to be updated"), changes.clone())
        } else {
            creation
        };
        Ok(Check::Change(AppendPlan { edit, changes, comment }, preview))
    }

    fn diff(&self, edit: &Edit, at_end: bool) -> String {
        if !self.show_changes {
            return "<show_changes=False>".into();
        }
        if !at_end {
            return edit.diff();
        }
        // Salt joins the lines of this diff with newlines, though its headings have their own.
        let [old, new] =
            [&edit.old, &edit.new].map(|text| text.lines().flat_map(|line| [line, "\n"]).collect::<String>());
        let usual = diff::of_bytes(old.as_bytes(), new.as_bytes());
        let spaced = usual.lines().enumerate().map(|(number, line)| {
            if number < 2 || line.starts_with("@@") { format!("{line}\n") } else { line.to_owned() }
        });
        spaced.collect::<Vec<_>>().join("\n")
    }

    fn apply(&self, plan: AppendPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        if let Some(folder) = self.name.parent().filter(|folder| self.makedirs && !cx.host().is_dir(folder)) {
            cx.host().make_folders(folder, Follow::Trusted, Ownership::default())?;
        }
        plan.edit.append(cx)?;
        *changes = plan.changes;
        Ok(plan.comment)
    }
}

impl State for Append {
    type Plan = AppendPlan;

    fn check(&self, probe: &Probe) -> Result<Check<AppendPlan>> {
        self.addition.check(probe, true, &|file, lines, text| {
            if self.ignore_whitespace {
                return Ok(lines.have(text));
            }
            // Text need not match itself as a pattern, nor even be one.
            let text = text.strip_suffix('\n').unwrap_or(text);
            Ok(lines.have_exactly(text)
                || matches_multiline(&format!("^[ \t]*(?:{text})[ \t]*$"), file).unwrap_or(false))
        })
    }

    fn apply(&self, plan: AppendPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.addition.apply(plan, cx, changes)
    }

    fn sources(&self) -> Vec<String> {
        self.addition.sources.addresses()
    }
}

impl State for Prepend {
    type Plan = AppendPlan;

    fn check(&self, probe: &Probe) -> Result<Check<AppendPlan>> {
        if !self.header {
            return self.addition.check(probe, false, &|_, lines, text| Ok(lines.have(text)));
        }
        let texts = self.addition.texts(probe)?;
        let header: Vec<_> = texts.iter().flat_map(|text| text.lines()).collect();
        self.addition.check(probe, false, &|file, _, _| Ok(file.lines().take(header.len()).eq(header.iter().copied())))
    }

    fn apply(&self, plan: AppendPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.addition.apply(plan, cx, changes)
    }

    fn sources(&self) -> Vec<String> {
        self.addition.sources.addresses()
    }
}
