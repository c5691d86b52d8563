//! Salt's default format: an indented tree with sorted keys.

use std::io;

use super::Document;
use super::printer::{CYAN, END_COLOR, GREEN, LIGHT_YELLOW, Printer};
use crate::base::Value;
use crate::base::value::python::{self, Entry};

pub fn write(printer: &mut Printer<'_>, document: Document<'_>) -> io::Result<()> {
    write_indented(printer, document, 0)
}

pub fn write_indented(printer: &mut Printer<'_>, document: Document<'_>, indent: usize) -> io::Result<()> {
    match document {
        Document::Map(entries) => map(printer, entries, indent),
        Document::Other(other) => value(printer, other, indent, ""),
    }
}

fn value(printer: &mut Printer<'_>, shown: &Value, indent: usize, bullet: &str) -> io::Result<()> {
    match shown {
        Value::Str(shown) => text(printer, shown, indent, bullet),
        // Salt shows nothing for binary data.
        Value::Bytes(bytes) => text(printer, str::from_utf8(bytes).unwrap_or_default(), indent, bullet),
        Value::List(items) => items.iter().try_for_each(|item| {
            if !matches!(item, Value::List(_) | Value::Map(_)) {
                return value(printer, item, indent, "- ");
            }
            line(printer, indent, GREEN, "|_", "")?;
            value(printer, item, indent + 2, "")
        }),
        Value::Map(entries) => map(printer, entries.iter().collect(), indent),
        _ => line(printer, indent, LIGHT_YELLOW, format_args!("{bullet}{shown}"), ""),
    }
}

fn map(printer: &mut Printer<'_>, mut entries: Vec<Entry<'_>>, indent: usize) -> io::Result<()> {
    if indent > 0 {
        line(printer, indent, CYAN, "----------", "")?;
    }
    if !python::sort_entries(&mut entries) {
        entries.sort_by_cached_key(|(key, _)| key.to_string());
    }
    entries.into_iter().try_for_each(|(key, item)| {
        let label = printer.label(key);
        line(printer, indent, CYAN, label, ":")?;
        value(printer, item, indent + 4, "")
    })
}

fn text(printer: &mut Printer<'_>, text: &str, indent: usize, bullet: &str) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    let (green, end) = (printer.color(GREEN), printer.color(END_COLOR));
    let separator = format!("{end}\n{:indent$}{green}{:hanging$}", "", "", hanging = bullet.len());
    printer.display(format_args!("{:indent$}{green}{bullet}", ""))?;
    printer.lines(text, &separator, '?')?;
    printer.push(end)?;
    printer.push("\n")
}

pub fn line(
    printer: &mut Printer<'_>,
    indent: usize,
    color: &'static str,
    safe: impl std::fmt::Display,
    suffix: &str,
) -> io::Result<()> {
    let (color, end) = (printer.color(color), printer.color(END_COLOR));
    printer.display(format_args!("{:indent$}{color}{safe}{end}{suffix}\n", ""))
}
