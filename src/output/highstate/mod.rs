//! Salt's `highstate` format: each state's report, then a summary.

mod compress;
mod style;
mod summary;
mod wrap;

use std::borrow::Cow;
use std::io;

use self::style::Detail;
pub use self::style::{Style, is_default_for};
use self::summary::Summary;
use super::printer::{CYAN, END_COLOR, GREEN, LIGHT_RED, LIGHT_YELLOW, Printer, RED};
use super::{Document, Options, nested, terminal};
use crate::engine::Outcome;
use crate::value::python::{self, Entry};
use crate::value::{Map, Value};

/// The column in which comments and changes start.
const MARGIN: usize = 14;

pub(super) fn write(printer: &mut Printer<'_>, document: Document<'_>) -> io::Result<()> {
    let Document::Map(hosts) = document else { return nested::write(printer, document) };
    let page = Page { options: printer.options, level: 1 };
    hosts.into_iter().try_for_each(|host| printer.push(&(page.host(host)? + "\n")))
}

/// One state's result.
struct Report<'v> {
    /// The module, id, name and function.
    parts: [Cow<'v, str>; 4],
    fields: Cow<'v, Map>,
    /// How many states it stands for.
    count: usize,
}

impl<'v> Report<'v> {
    fn new((tag, report): Entry<'v>) -> Option<Self> {
        let (module, rest) = tag.as_str()?.split_once("_|-")?;
        let (id, rest) = rest.split_once("_|-")?;
        let (name, function) = rest.rsplit_once("_|-")?;
        let fields = report.as_map().filter(|fields| fields.contains_key("result"))?;
        Some(Self { parts: [module, id, name, function].map(Cow::from), fields: Cow::Borrowed(fields), count: 1 })
    }

    fn field(&self, key: &str) -> &Value {
        self.fields.get(key).unwrap_or(&Value::Null)
    }

    /// `None` while changes are pending.
    fn result(&self) -> Option<bool> {
        Some(self.field("result")).filter(|result| !result.is_null()).map(Value::is_truthy)
    }

    fn number(&self) -> i64 {
        self.field("__run_num__").as_int().unwrap_or_default()
    }

    fn milliseconds(&self) -> f64 {
        self.field("duration").to_string().trim_end_matches(" ms").parse().unwrap_or_default()
    }

    fn warnings(&self) -> Option<String> {
        let warnings = self.fields.get("warnings")?;
        let each = warnings.as_list().unwrap_or(std::slice::from_ref(warnings));
        Some(each.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"))
    }

    /// Whether its changes are the results of a run of its own.
    fn holds_a_run(&self) -> bool {
        matches!(self.field("name").as_str(), Some("state.orch" | "state.orchestrate" | "state.sls"))
    }
}

#[derive(Clone, Copy)]
struct Page<'o> {
    options: &'o Options,
    level: usize,
}

impl Page<'_> {
    fn color(self, code: &'static str) -> &'static str {
        if self.options.color { code } else { "" }
    }

    fn paint(self, color: &'static str, safe: impl std::fmt::Display) -> String {
        format!("{}{safe}{}", self.color(color), self.color(END_COLOR))
    }

    /// A host's text.
    fn safe(self, text: impl ToString) -> String {
        let text = text.to_string();
        if self.options.terminal { terminal::printable(&text).into_owned() } else { text }
    }

    /// A host's text whose lines are not indented, and so could pass for ours.
    fn safe_line(self, text: impl ToString) -> String {
        let text = text.to_string();
        if self.options.terminal { terminal::printable_line(&text).into_owned() } else { text }
    }

    fn nested(self, document: Document<'_>, indent: usize) -> io::Result<String> {
        let mut text = Vec::new();
        Printer::run(&mut text, self.options, |printer| nested::write_indented(printer, document, indent))?;
        text.pop();
        Ok(crate::value::text::lossy(text))
    }

    fn host(self, (id, value): Entry<'_>) -> io::Result<String> {
        let label = self.safe_line(id);
        let (color, lines) = match value {
            Value::Str(_) | Value::Int(_) | Value::Bool(_) => {
                let text = value.to_string().replace("\r\n", "\n");
                let lines = text.split_terminator(python::is_line_break);
                (CYAN, lines.map(|line| self.paint(GREEN, format_args!("    {}", self.safe(line)))).collect())
            }
            Value::List(errors) => {
                let error = |error: &Value| {
                    let text = self.safe(error.to_string().replace('\x1b', "?"));
                    self.paint(LIGHT_RED, format_args!("----------\n    {text}"))
                };
                let heading = format!("    {}", self.paint(LIGHT_RED, "Data failed to compile:"));
                (LIGHT_RED, std::iter::once(heading).chain(errors.iter().map(error)).collect())
            }
            _ => match value.as_map().and_then(|reports| reports.iter().map(Report::new).collect()) {
                Some(reports) => self.run(&label, reports)?,
                // Salt would show an empty summary in place of a host's failure.
                None => return self.nested(Document::Map(vec![(id, value)]), 0),
            },
        };
        let heading = self.paint(color, format_args!("{}:", label.replace('\x1b', "?")));
        Ok([vec![heading], lines].concat().join("\n"))
    }

    /// The colour of the host's name, and the lines under it.
    fn run(self, label: &str, mut reports: Vec<Report<'_>>) -> io::Result<(&'static str, Vec<String>)> {
        let style = &self.options.states;
        if style.compress_ids {
            reports = compress::by_id(reports);
        }
        reports.sort_by_key(Report::number);
        let (mut host_color, mut lines, mut summary) = (GREEN, Vec::new(), Summary::default());
        for report in &reports {
            let (result, has_changed) = (report.result(), report.holds_a_run() || report.field("changes").is_truthy());
            summary.add(report, has_changed);
            let is_clean = result == Some(true) && !has_changed;
            if is_clean && !style.verbose {
                continue;
            }
            let color = match result {
                Some(true) if has_changed => CYAN,
                Some(true) => GREEN,
                Some(false) => RED,
                None => LIGHT_YELLOW,
            };
            if result != Some(true) {
                host_color = color;
            }
            let name = &report.parts[if style.names_by_id { 1 } else { 2 }];
            let is_terse = match style.detail {
                Detail::Full => false,
                Detail::Terse => true,
                Detail::Mixed => result != Some(false),
                Detail::Changes => is_clean,
                Detail::Filter if style.terse.has(result) => true,
                Detail::Filter if style.excluded.has(result) => continue,
                Detail::Filter => false,
            };
            if is_terse {
                lines.push(self.terse(report, name, color));
            } else {
                summary.warnings += usize::from(report.fields.contains_key("warnings"));
                self.full(report, name, color, &mut lines)?;
            }
        }
        lines.extend(summary.lines(self, label));
        Ok((host_color, lines))
    }

    /// When the state started, and how long it took.
    fn times(self, report: &Report) -> Option<[String; 2]> {
        let is_shown = self.options.states.profile && report.fields.contains_key("start_time");
        is_shown.then(|| ["start_time", "duration"].map(|key| self.safe_line(report.field(key))))
    }

    fn terse(self, report: &Report, name: &str, color: &'static str) -> String {
        let [module, name, function] = [&report.parts[0], name, &report.parts[3]].map(|part| self.safe_line(part));
        let result = match report.result() {
            Some(true) if report.field("changes").is_truthy() => "Changed",
            Some(true) => "Clean",
            Some(false) => "Failed",
            None if report.fields.contains_key(Outcome::NOT_KNOWN) => "Unknown",
            None => "Differs",
        };
        let warnings =
            report.warnings().map(|text| self.paint(LIGHT_RED, format_args!("Warnings:\n{}", self.safe(text))));
        if self.options.states.tabular {
            let times = self.times(report).map(|[start, took]| format!("{start} [{took:>7} ms] ")).unwrap_or_default();
            let line = self.paint(color, format_args!("{times}{module:>10}.{function:<10} {result:7}   Name: {name}"));
            return warnings.map(|text| text + "\n").unwrap_or_default() + &line;
        }
        let times = self.times(report).map(|[start, took]| format!(" - Started: {start} - Duration: {took} ms"));
        let line =
            format!(" Name: {name} - Function: {module}.{function} - Result: {result}{}", times.unwrap_or_default());
        format!("{} {}", warnings.unwrap_or_default(), self.paint(color, line))
    }

    fn full(self, report: &Report, name: &str, color: &'static str, lines: &mut Vec<String>) -> io::Result<()> {
        let [module, id, _, function] = &report.parts;
        let indented = |text: &str| self.safe(text).replace('\n', &format!("\n{:MARGIN$}", ""));
        // A command of several lines is its state's name, and Salt leaves those lines unindented.
        let named = |text: &str| if self.options.terminal { indented(text) } else { text.into() };
        let mut rows = vec![("ID", named(id)), ("Function", self.safe_line(format_args!("{module}.{function}")))];
        rows.extend((name != id).then(|| ("Name", named(name))));
        rows.push(("Result", Value::from(report.result()).to_string()));
        rows.push(("Comment", indented(report.field("comment").to_string().trim_matches(python::is_space))));
        if let Some([start, took]) = self.times(report) {
            rows.extend([("Started", start), ("Duration", took + " ms")]);
        }
        lines.push(self.paint(color, "----------"));
        lines.extend(
            rows.iter().map(|(key, text)| format!("    {}", self.paint(color, format_args!("{key:>8}: {text}")))),
        );
        lines.push(self.paint(color, format_args!("     Changes:   {}", self.changes(report)?)));
        if let Some(warnings) = report.warnings() {
            let text = wrap::fill(&self.safe(warnings), MARGIN);
            lines.push(format!("   {}", self.paint(LIGHT_RED, format_args!(" Warnings: {}", text.trim_start()))));
        }
        Ok(())
    }

    fn changes(self, report: &Report) -> io::Result<String> {
        Ok(match report.field("changes") {
            Value::Map(hosts) if report.holds_a_run() => {
                let inner = Self { level: self.level + 1, ..self };
                let hosts = hosts.iter().map(|host| inner.host(host)).collect::<io::Result<Vec<_>>>()?;
                let margin = " ".repeat(MARGIN * self.level);
                margin.clone() + &format!("\n{}", hosts.join("\n")).replace('\n', &format!("\n{margin}"))
            }
            nothing if !nothing.is_truthy() => String::new(),
            Value::Map(changes) => format!("\n{}", self.nested(Document::Map(changes.iter().collect()), MARGIN)?),
            other => format!("Invalid Changes data: {}", self.safe_line(other)),
        })
    }
}
