//! Results as text, in Salt's formats and our own.

mod grouped;
pub mod highstate;
pub mod host_ranges;
mod junit;
mod key;
mod markdown;
mod nested;
mod options;
pub mod page;
mod pprint;
mod printer;
mod state_style;
pub mod table;
#[cfg(test)]
mod tests;
mod txt;

use std::fmt;
use std::io::{self, BufWriter, Write};

use crate::base::job::HostResult;
use crate::base::value::python::{self, Entry};
use crate::base::yaml::dump;
use crate::base::{Value, json, text};
pub use options::{Format, Indent, Options};
use printer::Printer;

/// What Salt's `display_output` prints for the value. `jsonl` gives one line of JSON, and `grouped`, `table`,
/// `junit` and `markdown` are `nested`.
pub fn write_value(out: &mut dyn Write, value: &Value, options: &Options) -> io::Result<()> {
    let document = match value {
        Value::Map(map) => Document::Map(map.iter().collect()),
        _ => Document::Other(value),
    };
    write_document(out, document, options)
}

/// One host, as it finishes.
pub fn write_result(out: &mut dyn Write, result: &HostResult, options: &Options) -> io::Result<()> {
    write_results(out, std::slice::from_ref(result), options)
}

/// All hosts as one document.
pub fn write_results(out: &mut dyn Write, results: &[HostResult], options: &Options) -> io::Result<()> {
    match options.format {
        Format::Jsonl => results.iter().try_for_each(|result| write_record(out, result, options)),
        Format::Grouped => Printer::run(out, options, |printer| grouped::write(printer, results)),
        Format::Table => table::write_results(out, results),
        Format::Junit => junit::write(out, results),
        Format::Markdown => markdown::write(out, results),
        Format::Bare => results.iter().try_for_each(|result| write_value(out, &result.value, options)),
        _ => {
            let ids: Vec<Value> = results.iter().map(|result| Value::from(&result.id)).collect();
            write_document(
                out,
                Document::Map(ids.iter().zip(results.iter().map(|result| &result.value)).collect()),
                options,
            )
        }
    }
}

/// What is printed in one go. The map is borrowed entry by entry, so that no result is copied into it.
enum Document<'a> {
    Map(Vec<Entry<'a>>),
    Other(&'a Value),
}

fn write_document(out: &mut dyn Write, document: Document<'_>, options: &Options) -> io::Result<()> {
    let write = match options.format {
        Format::Quiet => return Ok(()),
        Format::Json | Format::Jsonl => return write_json(out, document, options),
        Format::Bare if matches!(document, Document::Other(Value::Str(_))) => write_raw,
        Format::Nested | Format::Grouped | Format::Table | Format::Junit | Format::Markdown | Format::Bare => {
            nested::write
        }
        Format::Highstate => highstate::write,
        Format::Key => key::write,
        Format::Yaml => write_yaml,
        Format::Txt => txt::write,
        Format::Raw => write_raw,
        Format::Pprint => pprint::write,
    };
    Printer::run(out, options, |printer| write(printer, document))
}

fn write_record(out: &mut dyn Write, result: &HostResult, options: &Options) -> io::Result<()> {
    let error = result.error.as_ref();
    let keys = ["id", "ok", "return", "retcode", "error", "message", "seconds"].map(Value::from);
    let values = [
        &Value::from(&result.id),
        &error.is_none().into(),
        &result.value,
        &result.retcode.into(),
        &error.map(|error| error.kind.name()).into(),
        &error.map(|error| &error.message).into(),
        &((result.seconds * 1000.0).round() / 1000.0).into(),
    ];
    write_json(out, Document::Map(keys.iter().zip(values).collect()), options)
}

fn write_json(out: &mut dyn Write, document: Document<'_>, options: &Options) -> io::Result<()> {
    let jsonl = options.format == Format::Jsonl;
    let indent = if jsonl { Indent::Off } else { options.indent.unwrap_or(Indent::Spaces(4)) };
    let style = json::Style {
        indent: match indent {
            Indent::Off => None,
            Indent::Spaces(spaces) => Some(spaces),
            Indent::Pretty => Some(4),
        },
        sort_keys: indent == Indent::Pretty,
        finite_only: jsonl,
        // Some readers of lines also split at U+0085 and U+2028.
        escape: (jsonl || options.terminal).then_some(crate::base::terminal::is_unsafe),
    };
    let mut out = BufWriter::new(out);
    match document {
        Document::Map(entries) => json::write_map(&mut out, entries, &style)?,
        Document::Other(value) => json::write(&mut out, value, &style)?,
    }
    out.write_all(b"\n")?;
    out.flush()
}

fn write_yaml(printer: &mut Printer<'_>, document: Document<'_>) -> io::Result<()> {
    let options = printer.options;
    let escape = options.terminal.then_some(crate::base::terminal::is_unsafe as fn(char) -> bool);
    let flow = if options.indent == Some(Indent::Off) { dump::Flow::Always } else { dump::Flow::Never };
    let style = dump::Style { flow, indent: options.spaces().unwrap_or(2), sort_keys: true, escape };
    let mut sink = |piece: &str| printer.push(piece);
    match document {
        Document::Map(entries) => dump::write_map(&mut sink, entries, &style),
        Document::Other(value) => dump::write(&mut sink, value, &style),
    }
}

fn write_raw(printer: &mut Printer<'_>, document: Document<'_>) -> io::Result<()> {
    match document {
        Document::Map(entries) => printer.display(fmt::from_fn(|f| python::write_map(f, entries.iter().copied()))),
        Document::Other(Value::Str(text)) => printer.text(text),
        Document::Other(value) => printer.display(value),
    }
}

/// Any value as a person would read it.
pub fn plain(value: &Value) -> String {
    if let Value::Str(text) = value {
        return text.clone();
    }
    let mut bytes = Vec::new();
    // Writing to memory cannot fail.
    let _ = write_value(&mut bytes, value, &Options::default());
    let text = text::lossy(bytes);
    text.strip_prefix("----------\n").unwrap_or(&text).trim_end().into()
}
