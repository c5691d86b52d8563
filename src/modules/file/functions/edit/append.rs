//! `file.append` and `file.prepend`.

use super::{Backup, Edit, end_last_line};
use crate::base::Result;
use crate::engine::{Ctx, OneOrMany, Rest, functions};
use crate::modules::file::functions::paths::Name;

functions! {
    /// Lines to add
    pub struct Addition {
        /// The file.
        path: Name,
        /// The lines.
        lines: Rest<String>,
        /// The lines, for those that would be taken for keywords.
        args: Option<OneOrMany<String>> = None,
    }

    /// Add lines at the end of a file.
    pub struct Append as "file.append" => append { addition: Addition }

    /// Add lines at the start of a file.
    pub struct Prepend as "file.prepend" => prepend { addition: Addition }
}

pub fn add_lines(edit: &mut Edit, lines: &[impl AsRef<str>], at_end: bool) {
    let ending = edit.line_ending();
    let text: String = lines.iter().flat_map(|line| [line.as_ref(), ending]).collect();
    if !at_end {
        edit.new.insert_str(0, &text);
    } else if !text.is_empty() {
        end_last_line(&mut edit.new, ending);
        edit.new += &text;
    }
}

impl Addition {
    fn run(self, cx: &Ctx, at_end: bool) -> Result<String> {
        let lines = self.args.map_or(self.lines.0, |given| given.0);
        let is_new = !at_end && !cx.host().exists(&*self.path);
        let mut edit = if is_new { Edit::create(&self.path) } else { Edit::open(cx.host(), &self.path)? };
        add_lines(&mut edit, &lines, at_end);
        if at_end { edit.append(cx) } else { edit.commit(cx, &Backup::default()) }?;
        Ok(format!("{} {} lines to \"{}\"", if at_end { "Wrote" } else { "Prepended" }, lines.len(), self.path))
    }
}

fn append(args: Append, cx: &Ctx) -> Result<String> {
    args.addition.run(cx, true)
}

fn prepend(args: Prepend, cx: &Ctx) -> Result<String> {
    args.addition.run(cx, false)
}
