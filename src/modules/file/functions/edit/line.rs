//! `file.line`.

use std::collections::HashSet;

use super::{Backup, Edit, lines};
use crate::base::pattern::Regex;
use crate::base::{Error, Result, Value};
use crate::engine::{Ctx, functions};
use crate::modules::file::functions::paths::Name;

functions! {
    /// Line options
    pub struct LineEdit {
        /// The line.
        content: Option<String> = None,
        /// A regular expression or text that finds the line to replace or delete; by default `content`.
        r#match: Option<String> = None,
        /// `ensure`, `insert`, `replace` or `delete`.
        mode: Option<String> = None,
        /// Insert at the file's `start` or `end`.
        location: Option<String> = None,
        /// A regular expression or text that finds the one line which is to follow.
        before: Option<String> = None,
        /// The same for the line which is to precede.
        after: Option<String> = None,
        /// Report the diff; else only whether there is one.
        pub show_changes: bool = true,
        /// Keep the old file under its name plus the time.
        backup: bool = false,
        /// A missing file is no error for the function.
        quiet: bool = false,
        /// Indent the line like its neighbour.
        indent: bool = true,
    }

    /// Insert, replace or delete one line of a file, and return the diff.
    pub struct Line as "file.line" => line {
        /// The file.
        path: Name,
        line: LineEdit,
    }
}

fn bare(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

/// The numbers of the lines that `pattern` matches, or that hold it as plain text.
fn find(lines: &[String], pattern: Option<&String>) -> Result<Vec<usize>> {
    let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) else { return Ok(Vec::new()) };
    matching(lines, &format!("(?s){pattern}"), |line| line.contains(pattern))
}

/// The same for a line's own text, where `10.0.0.1` must not find `10.0.0.12`.
fn find_as_words(lines: &[String], text: &str) -> Result<Vec<usize>> {
    let (text, is_letter) = (text.trim_end_matches('\n'), char::is_alphanumeric);
    let (guards_start, guards_end) = (text.starts_with(is_letter), text.ends_with(is_letter));
    let is_whole = |line: &str, at: usize| {
        !(guards_start && line[..at].ends_with(is_letter)
            || guards_end && line[at + text.len()..].starts_with(is_letter))
    };
    let [start, end] = [guards_start, guards_end].map(|is_guarded| if is_guarded { r"\b" } else { "" });
    let lines = if text.is_empty() { &[] } else { lines };
    matching(lines, &format!("(?s){start}{text}{end}"), |line| {
        line.match_indices(text).any(|(at, _)| is_whole(line, at))
    })
}

/// Text such as `* soft nofile` is no valid expression.
fn matching(lines: &[String], expression: &str, holds_text: impl Fn(&str) -> bool) -> Result<Vec<usize>> {
    let (regex, mut found) = (Regex::new(expression).ok(), Vec::new());
    for (number, line) in lines.iter().enumerate() {
        let occurs_in = |text| regex.as_ref().map_or(Ok(false), |regex| regex.occurs_in(text));
        if holds_text(line) || occurs_in(line)? || occurs_in(bare(line))? {
            found.push(number);
        }
    }
    Ok(found)
}

impl LineEdit {
    pub fn backup(&self) -> Backup {
        Backup(self.backup.then(|| jiff::ZonedDateTime::now().strftime(".%Y-%m-%d-%H-%M-%S").to_string()))
    }

    /// A state gives the lines that other states keep in the file, which may stand between this one and its place. Without
    /// them, the line is added at `location` even if it stands there.
    pub fn plan(&self, edit: &mut Edit, others: Option<&HashSet<String>>) -> Result<()> {
        let mode =
            self.mode.as_ref().ok_or_else(|| Error::execution("Mode was not defined. How to process the file?"))?;
        let mode = mode.to_lowercase();
        if self.content.is_none() && mode != "delete" {
            return Err(Error::execution("Content can only be empty if mode is ['delete']"));
        }
        let mut body: Vec<String> = lines(&edit.old).map(str::to_owned).collect();
        let placing = Placing { line: self, others };
        match mode.as_str() {
            "delete" => {
                let (unwanted, mut numbers) = (self.sought_in(&body)?, 0..);
                body.retain(|_| numbers.next().is_some_and(|number| unwanted.binary_search(&number).is_err()));
            }
            "replace" => {
                // Salt replaces the first that matches, and so on each run the next, unless the new line matches too.
                for number in self.sought_in(&body)? {
                    if self.text().trim_end().contains('\n') && self.starts(&body[number..]) {
                        break;
                    }
                    let ending = body[number][bare(&body[number]).len()..].to_owned();
                    body[number] = self.indented_like(&body[number]).trim_end().to_owned() + &ending;
                    if !self.sought_in(&body[number..=number])?.is_empty() {
                        break;
                    }
                }
            }
            "insert" => placing.insert(&mut body)?,
            "ensure" => placing.ensure(&mut body)?,
            _ => return Err(Error::execution(format!("Unknown mode: \"{mode}\""))),
        }
        let (mut ending, count) = (edit.line_ending(), body.len());
        let ends_open = !edit.old.is_empty() && !edit.old.ends_with('\n');
        edit.new.clear();
        for (number, line) in body.iter().enumerate() {
            if line.ends_with('\n') {
                ending = if line.ends_with("\r\n") { "\r\n" } else { "\n" };
                edit.new += line;
            } else if number + 1 == count && ends_open {
                edit.new += line;
            } else {
                let is_own_last = ends_open && edit.old.ends_with(line.as_str());
                edit.new.extend([if is_own_last { line } else { line.trim_end() }, ending]);
            }
        }
        Ok(())
    }

    fn text(&self) -> &str {
        self.content.as_deref().unwrap_or_default()
    }

    fn sought_in(&self, body: &[String]) -> Result<Vec<usize>> {
        match self.r#match.as_ref().filter(|text| !text.is_empty()) {
            Some(pattern) => find(body, Some(pattern)),
            None => find_as_words(body, self.text()),
        }
    }

    fn indented_like(&self, neighbour: &str) -> String {
        let margin = &neighbour[..neighbour.len() - neighbour.trim_start_matches([' ', '\t']).len()];
        if self.indent { format!("{margin}{}", self.text().trim_start()) } else { self.text().to_owned() }
    }

    /// Salt minds the indent that it added itself, and so adds the line again on every run.
    fn is_same(&self, line: &str, own: &str) -> bool {
        line.trim_end() == own.trim_end() || self.indent && line.trim() == own.trim()
    }

    fn own_lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.text().trim_end().split('\n')
    }

    fn is_own(&self, line: &str) -> bool {
        self.own_lines().any(|own| self.is_same(line, own))
    }

    fn starts(&self, body: &[String]) -> bool {
        self.own_lines().enumerate().all(|(at, own)| body.get(at).is_some_and(|line| self.is_same(line, own)))
    }

    fn ends(&self, body: &[String]) -> bool {
        body.len().checked_sub(self.own_lines().count()).is_some_and(|start| self.starts(&body[start..]))
    }

    fn neighbours(&self, body: &[String]) -> Result<(Option<usize>, Option<usize>)> {
        Ok((self.find_one(body, self.after.as_ref(), "after")?, self.find_one(body, self.before.as_ref(), "before")?))
    }

    fn find_one(&self, body: &[String], pattern: Option<&String>, name: &str) -> Result<Option<usize>> {
        let mut found = find(body, pattern)?;
        // The line that an earlier run has added may match too.
        if found.iter().any(|number| !self.is_own(&body[*number])) {
            found.retain(|number| !self.is_own(&body[*number]));
        }
        match found[..] {
            [_, _, ..] => {
                Err(Error::execution(format!("Found more than expected occurrences in \"{name}\" expression")))
            }
            _ => Ok(found.first().copied()),
        }
    }
}

/// The modes that add the line.
struct Placing<'a> {
    line: &'a LineEdit,
    others: Option<&'a HashSet<String>>,
}

impl Placing<'_> {
    fn is_other(&self, line: &str) -> bool {
        self.others.is_some_and(|others| others.contains(line.trim()))
    }

    fn is_at_start_of(&self, body: &[String]) -> bool {
        let others = body.iter().take_while(|line| self.is_other(line)).count();
        (0..=others).any(|skipped| self.line.starts(&body[skipped..]))
    }

    fn is_at_end_of(&self, body: &[String]) -> bool {
        let others = body.iter().rev().take_while(|line| self.is_other(line)).count();
        (0..=others).any(|skipped| self.line.ends(&body[..body.len() - skipped]))
    }

    fn put_after(&self, body: &mut Vec<String>, after: usize) {
        if !self.is_at_start_of(&body[after + 1..]) {
            body.insert(after + 1, self.line.indented_like(&body[after]));
        }
    }

    fn put_before(&self, body: &mut Vec<String>, before: usize, model: usize) {
        if !self.is_at_end_of(&body[..before]) {
            body.insert(before, self.line.indented_like(&body[model]));
        }
    }

    fn insert(&self, body: &mut Vec<String>) -> Result<()> {
        let (line, once) = (self.line, self.others.is_some());
        match line.location.as_deref().filter(|place| !place.is_empty()) {
            Some("start") if once && self.is_at_start_of(body) => {}
            Some("end") if once && self.is_at_end_of(body) => {}
            Some("start") => body.insert(0, line.text().trim_end().to_owned()),
            Some("end") => {
                body.push(line.indented_like(body.last().filter(|last| !last.ends_with('\n')).map_or("", |last| last)))
            }
            Some(other) => return Err(Error::execution(format!("location must be start or end, not {other}"))),
            None if line.before.is_none() && line.after.is_none() => {
                return Err(Error::execution(
                    "On insert either \"location\" or \"before/after\" conditions are required.",
                ));
            }
            None => match line.neighbours(body)? {
                (_, Some(before)) => self.put_before(body, before, before),
                (Some(after), None) => self.put_after(body, after),
                (None, None) => return Err(Error::execution("Neither before or after was found in file")),
            },
        }
        Ok(())
    }

    fn ensure(&self, body: &mut Vec<String>) -> Result<()> {
        let line = self.line;
        match line.neighbours(body)? {
            (Some(after), Some(before)) if before == after + 1 => self.put_after(body, after),
            (Some(after), Some(before)) if (after..before).any(|at| line.starts(&body[at..before])) => {}
            (Some(after), Some(before)) if before == after + 2 => body[after + 1] = line.indented_like(&body[after]),
            (Some(_), Some(_)) => {
                return Err(Error::execution("Found more than one line between boundaries \"before\" and \"after\"."));
            }
            (None, Some(before)) => self.put_before(body, before, before.saturating_sub(1)),
            (Some(after), None) => self.put_after(body, after),
            (None, None) => {
                let why =
                    "Wrong conditions? Unable to ensure line without knowing where to put it before and/or after.";
                return Err(Error::execution(why));
            }
        }
        Ok(())
    }
}

fn line(args: Line, cx: &Ctx) -> Result<Value> {
    if args.line.quiet && !cx.host().is_file(&args.path) {
        return Ok(false.into());
    }
    let mut edit = Edit::open(cx.host(), &args.path)?;
    args.line.plan(&mut edit, None)?;
    if !cx.is_dry_run() {
        edit.commit(cx, &args.line.backup())?;
    }
    Ok(edit.report(args.line.show_changes && edit.changes_text()))
}
