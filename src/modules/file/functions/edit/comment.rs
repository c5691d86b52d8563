//! `file.comment` and `file.uncomment`.

use std::path::Path;

use super::{Backup, Edit, lines};
use crate::base::pattern::Regex;
use crate::base::{Result, Value, diff};
use crate::engine::{Ctx, functions};
use crate::modules::file::functions::paths::Name;

functions! {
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
    pub struct Comment as "file.comment" => comment {
        /// The file.
        path: Name,
        commenting: Commenting,
    }

    /// Comment lines out or in, and return their diff.
    pub struct CommentLine as "file.comment_line" => comment_line {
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
    pub struct Uncomment as "file.uncomment" => uncomment {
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

    /// A `$` is to match before CRLF too.
    fn matches(regex: &Regex, text: &str) -> Result<bool> {
        Ok(regex.matches_start(text)? || regex.matches_start(text.trim_end_matches(['\r', '\n']))?)
    }

    fn is_commented_out(&self, regex: &Regex, line: &str) -> Result<bool> {
        let Some(rest) = unindented(line).strip_prefix(&self.char).filter(|_| !self.char.is_empty()) else {
            return Ok(false);
        };
        Ok(Self::matches(regex, rest)? || Self::matches(regex, unindented(rest))?)
    }

    /// Whether a line that is meant stands there as a comment, or if not `commented`, as none.
    pub fn finds(&self, text: &str, commented: bool) -> Result<bool> {
        let regex = Regex::new(&self.regex)?;
        lines(text).try_fold(false, |is_found, line| {
            Ok(is_found
                || if commented {
                    self.is_commented_out(&regex, line)?
                } else {
                    Self::matches(&regex, unindented(line))?
                })
        })
    }

    /// Returns the lines that change, as they were and as they become.
    pub fn plan(&self, edit: &mut Edit, comment: bool) -> Result<[String; 2]> {
        let (regex, [mut before, mut after]) = (Regex::new(&self.regex)?, <[String; 2]>::default());
        edit.new.clear();
        for line in lines(&edit.old) {
            let mut changed = line.to_owned();
            if comment {
                let (body, is_anchored) = (unindented(line), self.regex.starts_with('^'));
                if !body.starts_with(&self.char)
                    && (Self::matches(&regex, line)? || (!is_anchored && Self::matches(&regex, body)?))
                {
                    changed.insert_str(0, &self.char);
                }
            }
            while !comment && self.is_commented_out(&regex, &changed)? {
                let (body, is_own_blank) = (unindented(&changed), |c: char| c.is_whitespace() && self.char.contains(c));
                let rest = body.trim_start_matches(&self.char).trim_start_matches(is_own_blank);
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

fn comment(args: Comment, cx: &Ctx) -> Result<Value> {
    args.commenting.run(cx, &args.path, true)
}

fn uncomment(args: Uncomment, cx: &Ctx) -> Result<Value> {
    args.commenting.run(cx, &args.path, false)
}

fn comment_line(args: CommentLine, cx: &Ctx) -> Result<Value> {
    Commenting { regex: args.regex, char: args.char, backup: args.backup }.run(cx, &args.path, args.cmnt)
}
