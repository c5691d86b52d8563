//! Salt's `highstate` format: each state's report, then a summary.

mod compress;
mod summary;
mod wrap;

use std::borrow::Cow;
use std::io;

use self::summary::Summary;
use super::printer::{CYAN, END_COLOR, GREEN, LIGHT_RED, LIGHT_YELLOW, Printer, RED};
use super::state_style::Detail;
pub use super::state_style::{Style, is_default_for};
use super::{Document, Options, nested};
use crate::base::value::python::{self, Entry};
use crate::base::{Map, Value, terminal};
use crate::engine::Outcome;

/// The column in which comments and changes start.
const MARGIN: usize = 14;

pub(super) fn write(printer: &mut Printer<'_>, document: Document<'_>) -> io::Result<()> {
    let Document::Map(hosts) = document else { return nested::write(printer, document) };
    let page = Page { options: printer.options, level: 1 };
    hosts.into_iter().try_for_each(|host| page.host(printer, host))
}

fn write_lines(printer: &mut Printer<'_>, lines: impl IntoIterator<Item = String>) -> io::Result<()> {
    lines.into_iter().try_for_each(|line| printer.push(&(line + "\n")))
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

    fn has_changed(&self) -> bool {
        let has_changed = |reports: &Value| {
            let mut reports = reports.as_map().into_iter().flatten().filter_map(Report::new);
            reports.any(|report| report.has_changed())
        };
        let plain = || self.holds_a_run() || self.field("changes").is_truthy();
        self.hosts().map_or_else(plain, |hosts| hosts.values().any(has_changed))
    }

    /// The results of the hosts of an orchestration's step.
    fn hosts(&self) -> Option<&Map> {
        let changes = self.field("changes");
        changes.get("ret").filter(|_| changes.get("out") == Some(&"highstate".into()))?.as_map()
    }

    fn color(&self) -> &'static str {
        match self.result() {
            Some(true) if self.has_changed() => CYAN,
            Some(true) => GREEN,
            Some(false) => RED,
            None => LIGHT_YELLOW,
        }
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

    /// Results are printed as they are read: a state's changes may run to many megabytes.
    fn host(self, printer: &mut Printer<'_>, (id, value): Entry<'_>) -> io::Result<()> {
        let label = self.safe_line(id);
        let heading = |color| self.paint(color, format_args!("{}:", label.replace('\x1b', "?")));
        match value {
            Value::Str(_) | Value::Int(_) | Value::Bool(_) => {
                let text = value.to_string().replace("\r\n", "\n");
                let lines = text.split_terminator(python::is_line_break);
                let lines = lines.map(|line| self.paint(GREEN, format_args!("    {}", self.safe(line))));
                write_lines(printer, std::iter::once(heading(CYAN)).chain(lines))
            }
            Value::List(errors) => {
                let error = |error: &Value| {
                    let text = self.safe(error.to_string().replace('\x1b', "?"));
                    self.paint(LIGHT_RED, format_args!("----------\n    {text}"))
                };
                let title = format!("    {}", self.paint(LIGHT_RED, "Data failed to compile:"));
                write_lines(printer, [heading(LIGHT_RED), title].into_iter().chain(errors.iter().map(error)))
            }
            _ => match value.as_map().and_then(|reports| reports.iter().map(Report::new).collect::<Option<Vec<_>>>()) {
                Some(mut reports) => {
                    if self.options.states.compress_ids {
                        reports = compress::by_id(reports);
                    }
                    reports.sort_by_key(Report::number);
                    let last_amiss = reports.iter().rfind(|report| report.result() != Some(true));
                    write_lines(printer, [heading(last_amiss.map_or(GREEN, Report::color))])?;
                    self.run(printer, &label, &reports)
                }
                // Salt would show an empty summary in place of a host's failure.
                None => {
                    nested::write(printer, Document::Map(vec![(id, value)]))?;
                    printer.trim_end();
                    printer.push("\n")
                }
            },
        }
    }

    fn run(self, printer: &mut Printer<'_>, label: &str, reports: &[Report<'_>]) -> io::Result<()> {
        let (style, mut summary) = (&self.options.states, Summary::default());
        for report in reports {
            let (result, color) = (report.result(), report.color());
            summary.add(report, report.has_changed());
            let is_clean = result == Some(true) && !report.has_changed();
            if is_clean && !style.verbose {
                continue;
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
                write_lines(printer, [self.terse(report, name, color)])?;
            } else {
                summary.warnings += usize::from(report.fields.contains_key("warnings"));
                self.full(printer, report, name, color)?;
            }
        }
        write_lines(printer, summary.lines(self, label))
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

    fn full(self, printer: &mut Printer<'_>, report: &Report, name: &str, color: &'static str) -> io::Result<()> {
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
        let rows =
            rows.iter().map(|(key, text)| format!("    {}", self.paint(color, format_args!("{key:>8}: {text}"))));
        write_lines(printer, std::iter::once(self.paint(color, "----------")).chain(rows))?;
        printer.display(format_args!("{}     Changes:   ", self.color(color)))?;
        self.changes(printer, report)?;
        printer.display(format_args!("{}\n", self.color(END_COLOR)))?;
        let warnings = report.warnings().map(|warnings| wrap::fill(&self.safe(warnings), MARGIN));
        let line =
            |text: String| format!("   {}", self.paint(LIGHT_RED, format_args!(" Warnings: {}", text.trim_start())));
        write_lines(printer, warnings.map(line))
    }

    fn changes(self, printer: &mut Printer<'_>, report: &Report) -> io::Result<()> {
        let indented = |hosts: &Map, level, width| -> io::Result<String> {
            let (inner, mut text) = (Self { level, ..self }, Vec::new());
            Printer::run(&mut text, self.options, |printer| hosts.iter().try_for_each(|it| inner.host(printer, it)))?;
            text.pop();
            Ok(format!("\n{}", crate::base::text::lossy(text)).replace('\n', &format!("\n{:width$}", "")))
        };
        if let Some(hosts) = report.hosts() {
            return printer.display(format_args!("{}", indented(hosts, 1, MARGIN)?));
        }
        match report.field("changes") {
            changes @ Value::Map(hosts) if report.holds_a_run() => {
                let hosts = changes.traverse("return:data", ":").and_then(Value::as_map).unwrap_or(hosts);
                let width = MARGIN * self.level;
                printer.display(format_args!("{:width$}{}", "", indented(hosts, self.level + 1, width)?))
            }
            nothing if !nothing.is_truthy() => Ok(()),
            Value::Map(changes) => {
                printer.push("\n")?;
                nested::write_indented(printer, Document::Map(changes.iter().collect()), MARGIN)?;
                printer.trim_end();
                Ok(())
            }
            other => printer.display(format_args!("Invalid Changes data: {}", self.safe_line(other))),
        }
    }
}
