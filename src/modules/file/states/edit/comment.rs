//! `file.comment` and `file.uncomment`.

use super::{fail, require_file};
use crate::base::{Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::modules::file::functions::edit::Edit;
use crate::modules::file::functions::edit::comment::Commenting;
use crate::modules::file::functions::edit::replace::matches_multiline;
use crate::modules::file::functions::paths::Name;

states! {
    /// Comment lines of a file out.
    pub struct Comment as "file.comment", Reads {
        /// The file.
        name: Name,
        commenting: Commenting,
        /// It is no failure if the file has no such line.
        ignore_missing: bool = false,
    }

    /// Take the comment character off lines of a file.
    pub struct Uncomment as "file.uncomment", Reads {
        /// The file.
        name: Name,
        commenting: Commenting,
    }
}

fn pending(name: &Name, edit: Edit) -> Check<Edit> {
    Check::Change(edit, Outcome::pending(format!("File {name} is set to be updated"), map! { &name.0 => "updated" }))
}

impl State for Comment {
    type Plan = Edit;

    fn check(&self, probe: &Probe) -> Result<Check<Edit>> {
        require_file(&self.name, "comment", probe)?;
        let mut edit = Edit::open(probe.host(), &self.name)?;
        let (regex, mark) = (&self.commenting.regex, self.commenting.mark());
        let (flags, core) = regex.split_at(if regex.starts_with("(?") && regex.get(3..4) == Some(")") { 4 } else { 0 });
        let core = core.strip_prefix('^').unwrap_or(core);
        let core = core.strip_suffix('$').filter(|rest| !rest.ends_with('\\')).unwrap_or(core);
        let is_live = matches_multiline(&format!(r"{flags}^(?!\s*{mark})\s*(?:{core})"), &edit.old)?;
        if is_live {
            self.commenting.plan(&mut edit, true)?;
        }
        if edit.changes_text() {
            Ok(pending(&self.name, edit))
        } else if matches_multiline(&format!("{flags}{mark}(?:{core})"), &edit.old)?
            || self.commenting.finds(&edit.old, true)?
        {
            Ok(Check::Satisfied("Pattern already commented".into()))
        } else if is_live {
            fail("Expected commented lines not found")
        } else if self.ignore_missing {
            Ok(Check::Satisfied("Pattern not found and ignore_missing set to True".into()))
        } else {
            fail(format!("{core}: Pattern not found"))
        }
    }

    fn apply(&self, edit: Edit, cx: &Ctx, changes: &mut Map) -> Result<String> {
        edit.commit(cx, &self.commenting.backup)?;
        changes.insert("diff".into(), edit.diff().into());
        Ok("Commented lines successfully".into())
    }
}

impl State for Uncomment {
    type Plan = Edit;

    fn check(&self, probe: &Probe) -> Result<Check<Edit>> {
        require_file(&self.name, "uncomment", probe)?;
        let mut edit = Edit::open(probe.host(), &self.name)?;
        let regex = &self.commenting.regex;
        self.commenting.plan(&mut edit, false)?;
        if edit.changes_text() {
            Ok(pending(&self.name, edit))
        } else if self.commenting.finds(&edit.old, false)?
            || matches_multiline(&format!("^[ \t]*(?:{regex})"), &edit.old.replace("\r\n", "\n")).unwrap_or(false)
        {
            Ok(Check::Satisfied("Pattern already uncommented".into()))
        } else {
            fail(format!("{regex}: Pattern not found"))
        }
    }

    fn apply(&self, edit: Edit, cx: &Ctx, changes: &mut Map) -> Result<String> {
        edit.commit(cx, &self.commenting.backup)?;
        changes.insert("diff".into(), edit.diff().into());
        Ok("Uncommented lines successfully".into())
    }
}
