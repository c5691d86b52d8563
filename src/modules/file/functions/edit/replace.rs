//! `file.replace` and searching.

use super::append::add_lines;
use super::{Backup, Edit, lines};
use crate::base::pattern::{Regex, glob_matches};
use crate::base::{Error, Result, Value};
use crate::engine::{Ctx, FromArgument, Ignored, functions};
use crate::modules::file::functions::paths::Name;

functions! {
    /// Replacement
    pub struct Replacement {
        /// A regular expression, as in Python.
        pattern: String,
        /// What takes its place; `\1` and `\g<name>` stand for groups.
        repl: String,
        /// Replace only this many matches; 0 is all.
        count: u32 = 0,
        /// Python's flags, as a number or names such as `IGNORECASE`; by default `MULTILINE`.
        flags: Flags = 8,
        _bufsize: Ignored = 1,
        /// If nothing matches, add the text at the end.
        append_if_not_found: bool = false,
        /// If nothing matches, add the text at the start.
        prepend_if_not_found: bool = false,
        /// The text to add; by default `repl`.
        not_found_content: Option<String> = None,
        /// Keep the old file under its name plus this.
        pub backup: Backup = ".bak",
    }

    /// Replace what a regular expression matches in a file, and return the diff.
    pub struct Replace as "file.replace" => replace {
        /// The file.
        path: Name,
        replacement: Replacement,
        /// Only return the diff.
        dry_run: bool = false,
        /// Only return whether the pattern matches.
        search_only: bool = false,
        /// Return the diff; else only whether there is one.
        show_changes: bool = true,
        /// Return `False` for a missing file.
        ignore_if_missing: bool = false,
        _preserve_inode: Ignored = true,
        /// Backslashes in `repl` are plain text.
        backslash_literal: bool = false,
        /// The file's encoding, such as `utf-16`, if it is not UTF-8.
        encoding: Option<String> = None,
    }

    /// Return whether a regular expression matches in a file.
    pub struct Search as "file.search", Reads => search {
        /// The file.
        path: Name,
        /// A regular expression, as in Python.
        pattern: String,
        /// Python's flags, as a number or names; by default `MULTILINE`.
        flags: Flags = 8,
        _bufsize: Ignored = 1,
        /// Return `False` for a missing file.
        ignore_if_missing: bool = false,
        /// Add the flag `MULTILINE`.
        multiline: bool = false,
    }

    /// Return whether a file exists and holds a text.
    pub struct Contains as "file.contains", Reads => contains {
        /// The file.
        path: Name,
        /// The text; white space around it does not count.
        text: String,
    }

    /// Return whether a file exists and has a line that a regular expression matches.
    pub struct ContainsRegex as "file.contains_regex", Reads => contains_regex {
        /// The file.
        path: Name,
        /// A regular expression, as in Python.
        regex: String,
        /// Characters to cut from the start of each line first.
        lchar: String = "",
    }

    /// Return whether a file exists and its whole text matches a glob.
    pub struct ContainsGlob as "file.contains_glob", Reads => contains_glob {
        /// The file.
        path: Name,
        /// The glob, such as `*cheese*`.
        glob_expr: String,
    }
}

/// The letters of Python's flags.
pub struct Flags(String);

const FLAGS: [(u32, &str, &str); 5] =
    [(2, "i", "IGNORECASE"), (8, "m", "MULTILINE"), (16, "s", "DOTALL"), (32, "u", "UNICODE"), (64, "x", "VERBOSE")];

impl FromArgument for Flags {
    const KIND: &'static str = "number or list of names";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        let mut bits = 0;
        for item in value.as_list().unwrap_or(std::slice::from_ref(&value)) {
            let name = item.to_string();
            let named = FLAGS
                .iter()
                .find(|(_, letter, word)| [letter, word].iter().any(|known| known.eq_ignore_ascii_case(&name)));
            let numbered =
                item.as_int().filter(|bits: &u32| FLAGS.iter().fold(*bits, |left, (bit, ..)| left & !bit) == 0);
            bits |=
                named.map(|(bit, ..)| *bit).or(numbered).ok_or_else(|| format!("the flag {name} is not supported"))?;
        }
        Ok(Self(FLAGS.iter().filter(|(bit, ..)| bits & bit != 0).map(|(_, letter, _)| *letter).collect()))
    }
}

impl Flags {
    fn compile(&self, pattern: &str, is_ascii: bool) -> Result<Regex> {
        let source = if self.0.is_empty() { pattern.into() } else { format!("(?{}){pattern}", self.0) };
        if is_ascii { Regex::ascii(&source) } else { Regex::new(&source) }
    }
}

impl Replacement {
    pub fn plan(&self, mut edit: Edit, backslash_literal: bool) -> Result<Edit> {
        if self.append_if_not_found && self.prepend_if_not_found {
            return Err(Error::execution("Only one of append and prepend_if_not_found is permitted"));
        }
        let repl = if backslash_literal { self.repl.replace('\\', r"\\") } else { self.repl.clone() };
        let replaced;
        let regex = self.flags.compile(&self.pattern, edit.is_matched_as_bytes())?;
        // Otherwise `.*` would take the CR, and `$` miss the line's end.
        let minds_cr = [&self.pattern, &repl].iter().any(|text| text.contains('\r') || text.contains(r"\r"));
        if !minds_cr
            && edit.line_ending() == "\r\n"
            && edit.old.matches('\n').count() == edit.old.matches("\r\n").count()
        {
            (edit.new, replaced) = regex.substitute(&edit.old.replace("\r\n", "\n"), &repl, self.count as usize)?;
            edit.new = edit.new.replace('\n', "\r\n");
        } else {
            (edit.new, replaced) = regex.substitute(&edit.old, &repl, self.count as usize)?;
        }
        let written = self.not_found_content.as_ref().unwrap_or(&self.repl);
        if replaced > 0
            || !(self.append_if_not_found || self.prepend_if_not_found)
            || self.has_lines(&edit.old, written)
        {
            return Ok(edit);
        }
        // Salt adds `repl` with its escapes unread, and reads them when the next run replaces it.
        let addition =
            self.not_found_content.clone().map_or_else(|| regex.without_match(&repl), |text| Ok(Some(text)))?;
        let addition = addition.ok_or_else(|| {
            Error::execution("Nothing matches, and `repl` cannot be added, since it refers to a group")
                .hint("give the text to add as not_found_content")
        })?;
        if !self.has_lines(&edit.old, &addition) {
            add_lines(&mut edit, &addition.split('\n').collect::<Vec<_>>(), self.append_if_not_found);
        }
        Ok(edit)
    }

    /// Whether `wanted` stands in `text` as whole lines.
    fn has_lines(&self, text: &str, wanted: &str) -> bool {
        let plain = |text: &str| {
            let text = format!("\n{text}\n").replace("\r\n", "\n");
            if self.flags.0.contains('i') { text.to_lowercase() } else { text }
        };
        plain(text).contains(&plain(wanted))
    }
}

/// As Salt's `file.search` does by default.
pub fn matches_multiline(pattern: &str, text: &str) -> Result<bool> {
    Flags("m".into()).compile(pattern, true)?.occurs_in(text)
}

fn replace(args: Replace, cx: &Ctx) -> Result<Value> {
    let (host, replacement) = (cx.host(), &args.replacement);
    if args.ignore_if_missing && !host.exists(&*args.path) {
        return Ok(false.into());
    }
    let edit = Edit::open_as(host, &args.path, args.encoding.as_deref())?;
    if args.search_only {
        let regex = replacement.flags.compile(&replacement.pattern, edit.is_matched_as_bytes())?;
        return regex.occurs_in(&edit.old).map(Value::from);
    }
    let edit = replacement.plan(edit, args.backslash_literal)?;
    if !args.dry_run {
        edit.commit(cx, &replacement.backup)?;
    }
    Ok(edit.report(args.show_changes))
}

fn search(mut args: Search, cx: &Ctx) -> Result<bool> {
    if args.ignore_if_missing && !cx.host().exists(&*args.path) {
        return Ok(false);
    }
    if args.multiline && !args.flags.0.contains('m') {
        args.flags.0.push('m');
    }
    args.flags.compile(&args.pattern, true)?.occurs_in(&Edit::open(cx.host(), &args.path)?.old)
}

fn contains(args: Contains, cx: &Ctx) -> Result<bool> {
    Ok(cx.host().is_file(&args.path) && Edit::open(cx.host(), &args.path)?.old.contains(args.text.trim()))
}

fn contains_regex(args: ContainsRegex, cx: &Ctx) -> Result<bool> {
    if !cx.host().is_file(&args.path) {
        return Ok(false);
    }
    let regex = Regex::new(&args.regex)?;
    for line in lines(&Edit::open(cx.host(), &args.path)?.old) {
        if regex.occurs_in(line.trim_start_matches(|c| args.lchar.contains(c)))? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn contains_glob(args: ContainsGlob, cx: &Ctx) -> Result<bool> {
    Ok(cx.host().is_file(&args.path) && glob_matches(&args.glob_expr, &Edit::open(cx.host(), &args.path)?.old))
}
