//! `file.comment` and `file.uncomment`.

use std::path::Path;

use super::{Backup, Edit, lines};
use crate::engine::{Ctx, Function, args};
use crate::modules::file::paths::Name;
use crate::value::pattern::Regex;
use crate::value::{Error, Result, Value, diff};

args! {
    /// Comment options
    pub struct Commenting {
        /// A regular expression that matches the lines from their start, less the comment character.
        pub regex: String,
        /// The comment character.
        pub char: String = "#",
        /// Keep the old file under its name plus this.
        pub backup: Backup = ".bak",
    }

    /// Comment lines out, and return their diff.
    pub struct Comment as "file.comment" {
        /// The file.
        path: Name,
        commenting: Commenting,
    }

    /// Comment lines out or in, and return their diff.
    pub struct CommentLine as "file.comment_line" {
        /// The file.
        path: Name,
        /// A regular expression that matches the lines from their start, less the comment character.
        regex: String,
        /// The comment character.
        char: String = "#",
        /// If false, take it off.
        cmnt: bool = true,
        /// Keep the old file under its name plus this.
        backup: Backup = ".bak",
    }

    /// Take the comment character off lines, and return their diff.
    pub struct Uncomment as "file.uncomment" {
        /// The file.
        path: Name,
        commenting: Commenting,
    }
}

fn unindented(line: &str) -> &str {
    line.trim_start_matches([' ', '\t'])
}

impl Commenting {
    /// The comment character in a regular expression.
    pub fn mark(&self) -> String {
        self.char.chars().map(|c| if c.is_ascii_punctuation() { format!("\\{c}") } else { c.into() }).collect()
    }

    /// Returns the lines that change, as they were and as they become.
    pub fn plan(&self, edit: &mut Edit, comment: bool) -> Result<[String; 2]> {
        let core = self.regex.trim_start_matches('^');
        let pattern = if comment { self.regex.clone() } else { format!(r"{}\s*({core})", self.mark()) };
        let (regex, [mut before, mut after]) = (Regex::new(&pattern)?, <[String; 2]>::default());
        // A `$` is to match before CRLF too.
        let matches = |text: &str| {
            Ok::<_, Error>(regex.matches_start(text)? || regex.matches_start(text.trim_end_matches(['\r', '\n']))?)
        };
        edit.new.clear();
        for line in lines(&edit.old) {
            let mut changed = line.to_owned();
            if comment {
                let (body, is_anchored) = (unindented(line), core.len() < self.regex.len());
                if !body.starts_with(&self.char) && (matches(line)? || (!is_anchored && matches(body)?)) {
                    changed.insert_str(0, &self.char);
                }
            }
            while !comment && !self.char.is_empty() && matches(unindented(&changed))? {
                let (body, rest) =
                    (unindented(&changed), unindented(&changed).trim_start_matches(|c| self.char.contains(c)));
                if rest.len() == body.len() {
                    break;
                }
                changed.replace_range(changed.len() - body.len()..changed.len() - rest.len(), "");
            }
            if changed == line {
                edit.new += line;
                continue;
            }
            before += line;
            after += &changed;
            edit.new += &changed;
        }
        Ok([before, after])
    }

    fn run(&self, cx: &Ctx, path: &Path, comment: bool) -> Result<Value> {
        let mut edit = Edit::open(cx.host(), path)?;
        let [before, after] = self.plan(&mut edit, comment)?;
        edit.commit(cx, &self.backup)?;
        Ok(if before.is_empty() { false.into() } else { diff::of_bytes(before.as_bytes(), after.as_bytes()).into() })
    }
}

impl Function for Comment {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.commenting.run(cx, &self.path, true)
    }
}

impl Function for Uncomment {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        self.commenting.run(cx, &self.path, false)
    }
}

impl Function for CommentLine {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        Commenting { regex: self.regex, char: self.char, backup: self.backup }.run(cx, &self.path, self.cmnt)
    }
}
