//! Salt's `txt` format: every line starts with its host's id.

use std::io;

use super::printer::Printer;
use super::{Document, pprint};
use crate::base::Value;

pub fn write(printer: &mut Printer<'_>, document: Document<'_>) -> io::Result<()> {
    match document {
        Document::Map(entries) => entries.into_iter().try_for_each(|(key, value)| entry(printer, key, value)),
        Document::Other(Value::Str(text)) => printer.text(text),
        Document::Other(value) => printer.push(&pprint::to_string(value.clone(), 1)),
    }
}

fn entry(printer: &mut Printer<'_>, key: &Value, value: &Value) -> io::Result<()> {
    let separator = format!("\n{}: ", printer.label(key));
    let lead = &separator[1..];
    match value {
        Value::Str(text) if text.is_empty() => Ok(()),
        Value::Str(text) => {
            printer.push(lead)?;
            printer.lines(text, &separator, '\x1b')?;
            printer.push("\n")
        }
        Value::Bytes(bytes) => byte_lines(bytes)
            .try_for_each(|line| printer.display(format_args!("{lead}{}\n", Value::Bytes(line.to_vec())))),
        _ => printer.display(format_args!("{lead}{value}\n")),
    }
}

/// Python's `bytes.splitlines`.
fn byte_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').flat_map(|line| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r')
    })
}
