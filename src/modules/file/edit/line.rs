//! `file.line`.

use super::{Backup, Edit, lines};
use crate::engine::{Ctx, Function, args};
use crate::modules::file::paths::Name;
use crate::value::pattern::Regex;
use crate::value::{Error, Result, Value};

args! {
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
    pub struct Line as "file.line" {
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
    let (regex, mut found) = (Regex::new(&format!("(?s){pattern}"))?, Vec::new());
    for (number, line) in lines.iter().enumerate() {
        if line.contains(pattern) || regex.occurs_in(line)? || regex.occurs_in(bare(line))? {
            found.push(number);
        }
    }
    Ok(found)
}

impl LineEdit {
    pub fn backup(&self) -> Backup {
        Backup(self.backup.then(|| jiff::ZonedDateTime::now().strftime(".%Y-%m-%d-%H-%M-%S").to_string()))
    }

    /// With `once`, a line that already stands at `location` is not added again.
    pub fn plan(&self, edit: &mut Edit, once: bool) -> Result<()> {
        let mode =
            self.mode.as_ref().ok_or_else(|| Error::execution("Mode was not defined. How to process the file?"))?;
        let mode = mode.to_lowercase();
        if self.content.is_none() && mode != "delete" {
            return Err(Error::execution("Content can only be empty if mode is ['delete']"));
        }
        let mut body: Vec<String> = lines(&edit.old).map(str::to_owned).collect();
        let has_neighbour = self.before.is_some() || self.after.is_some();
        let sought =
            self.r#match.as_ref().filter(|text| !text.is_empty()).or(self.content.as_ref().filter(|_| !has_neighbour));
        match mode.as_str() {
            "delete" => {
                let (unwanted, mut numbers) = (find(&body, sought)?, 0..);
                body.retain(|_| numbers.next().is_some_and(|number| unwanted.binary_search(&number).is_err()));
            }
            "replace" => {
                // Salt replaces the first that matches, and so on each run the next, unless the new line matches too.
                for number in find(&body, sought)? {
                    let ending = body[number][bare(&body[number]).len()..].to_owned();
                    body[number] = self.indented_like(&body[number]).trim_end().to_owned() + &ending;
                    if !find(&body[number..=number], sought)?.is_empty() {
                        break;
                    }
                }
            }
            "insert" => self.insert(&mut body, once)?,
            "ensure" => self.ensure(&mut body)?,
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

    fn indented_like(&self, neighbour: &str) -> String {
        let margin = &neighbour[..neighbour.len() - neighbour.trim_start_matches([' ', '\t']).len()];
        if self.indent { format!("{margin}{}", self.text().trim_start()) } else { self.text().to_owned() }
    }

    /// Salt minds the indent that it added itself, and so adds the line again on every run.
    fn is_it(&self, line: Option<&String>) -> bool {
        line.is_some_and(|line| {
            line.trim_end() == self.text().trim_end() || self.indent && line.trim() == self.text().trim()
        })
    }

    fn neighbours(&self, body: &[String]) -> Result<(Option<usize>, Option<usize>)> {
        Ok((self.find_one(body, self.after.as_ref(), "after")?, self.find_one(body, self.before.as_ref(), "before")?))
    }

    fn find_one(&self, body: &[String], pattern: Option<&String>, name: &str) -> Result<Option<usize>> {
        let mut found = find(body, pattern)?;
        // The line that an earlier run has added may match too.
        if found.iter().any(|number| !self.is_it(body.get(*number))) {
            found.retain(|number| !self.is_it(body.get(*number)));
        }
        match found[..] {
            [_, _, ..] => {
                Err(Error::execution(format!("Found more than expected occurrences in \"{name}\" expression")))
            }
            _ => Ok(found.first().copied()),
        }
    }

    fn put_after(&self, body: &mut Vec<String>, after: usize) {
        if !self.is_it(body.get(after + 1)) {
            body.insert(after + 1, self.indented_like(&body[after]));
        }
    }

    fn put_before(&self, body: &mut Vec<String>, before: usize, model: usize) {
        if !self.is_it(body[..before].last()) {
            body.insert(before, self.indented_like(&body[model]));
        }
    }

    fn insert(&self, body: &mut Vec<String>, once: bool) -> Result<()> {
        match self.location.as_deref().filter(|place| !place.is_empty()) {
            Some("start") if once && self.is_it(body.first()) => {}
            Some("end") if once && self.is_it(body.last()) => {}
            Some("start") => body.insert(0, self.text().trim_end().to_owned()),
            Some("end") => {
                body.push(self.indented_like(body.last().filter(|last| !last.ends_with('\n')).map_or("", |last| last)))
            }
            Some(other) => return Err(Error::execution(format!("location must be start or end, not {other}"))),
            None if self.before.is_none() && self.after.is_none() => {
                return Err(Error::execution(
                    "On insert either \"location\" or \"before/after\" conditions are required.",
                ));
            }
            None => match self.neighbours(body)? {
                (_, Some(before)) => self.put_before(body, before, before),
                (Some(after), None) => self.put_after(body, after),
                (None, None) => return Err(Error::execution("Neither before or after was found in file")),
            },
        }
        Ok(())
    }

    fn ensure(&self, body: &mut Vec<String>) -> Result<()> {
        match self.neighbours(body)? {
            (Some(after), Some(before)) if before == after + 1 => self.put_after(body, after),
            (Some(after), Some(before))
                if body.get(after..before).is_some_and(|between| between.iter().any(|line| self.is_it(Some(line)))) => {
            }
            (Some(after), Some(before)) if before == after + 2 => body[after + 1] = self.indented_like(&body[after]),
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

impl Function for Line {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        if self.line.quiet && !cx.host().is_file(&self.path) {
            return Ok(false.into());
        }
        let mut edit = Edit::open(cx.host(), &self.path)?;
        self.line.plan(&mut edit, false)?;
        if !cx.is_dry_run() {
            edit.commit(cx, &self.line.backup())?;
        }
        Ok(edit.report(self.line.show_changes && edit.changes_text()))
    }
}
