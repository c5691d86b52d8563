//! Values as the text that Salt's `safe_dump` gives them.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::emitter::{Emitter, Event, Sink};
use super::scalar::Type;
use crate::value::python::{self, Entry};
use crate::value::{Context, Result, Value};

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub flow: Flow,
    /// From 2 to 9; anything else means 2.
    pub indent: usize,
    pub sort_keys: bool,
    /// Escape every character outside ASCII.
    pub ascii: bool,
}

/// Which lists and maps go in brackets: PyYAML's `default_flow_style` of `False`, `True` and `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Never,
    Always,
    Innermost,
}

pub fn to_string(value: &Value, style: &Style) -> Result<String> {
    let mut text = String::new();
    let mut collect = |piece: &str| {
        text.push_str(piece);
        Ok(())
    };
    write(&mut collect, value, style).context(|| "cannot write YAML")?;
    Ok(text)
}

pub fn write(sink: Sink<'_>, value: &Value, style: &Style) -> io::Result<()> {
    document(sink, style, |dumper| dumper.value(value))
}

/// Like [`write`], for a map given as its entries.
pub fn write_map(sink: Sink<'_>, entries: Vec<Entry<'_>>, style: &Style) -> io::Result<()> {
    document(sink, style, |dumper| dumper.map(entries))
}

fn document(sink: Sink<'_>, style: &Style, body: impl FnOnce(&mut Dumper<'_>) -> io::Result<()>) -> io::Result<()> {
    let mut dumper = Dumper { emitter: Emitter::new(sink, style.indent, style.ascii), style: *style };
    dumper.emitter.emit(Event::StreamStart)?;
    dumper.emitter.emit(Event::DocumentStart)?;
    body(&mut dumper)?;
    dumper.emitter.emit(Event::DocumentEnd)?;
    dumper.emitter.emit(Event::StreamEnd)
}

struct Dumper<'a> {
    emitter: Emitter<'a>,
    style: Style,
}

impl Dumper<'_> {
    fn value(&mut self, value: &Value) -> io::Result<()> {
        match value {
            Value::Null => self.plain("null"),
            Value::Bool(flag) => self.plain(&flag.to_string()),
            Value::Int(number) => self.plain(&number.to_string()),
            Value::Float(number) => self.plain(&float(*number)),
            Value::Str(text) => self.emitter.emit(Event::Scalar { text, plain: Type::of_plain(text) == Type::Str }),
            Value::Bytes(bytes) => {
                let lines: String = bytes.chunks(57).map(|line| STANDARD.encode(line) + "\n").collect();
                self.emitter.emit(Event::Binary(&lines))
            }
            Value::List(items) => {
                self.emitter.emit(Event::ListStart { flow: self.is_flow(items.iter()) })?;
                items.iter().try_for_each(|item| self.value(item))?;
                self.emitter.emit(Event::ListEnd)
            }
            Value::Map(map) => self.map(map.iter().collect()),
        }
    }

    fn plain(&mut self, text: &str) -> io::Result<()> {
        self.emitter.emit(Event::Scalar { text, plain: true })
    }

    fn map(&mut self, mut entries: Vec<Entry<'_>>) -> io::Result<()> {
        if self.style.sort_keys {
            python::sort_entries(&mut entries);
        }
        let mut children = entries.iter().flat_map(|&(key, value)| [key, value]);
        self.emitter.emit(Event::MapStart { flow: self.is_flow(children.clone()) })?;
        children.try_for_each(|child| self.value(child))?;
        self.emitter.emit(Event::MapEnd)
    }

    fn is_flow<'v>(&self, mut children: impl Iterator<Item = &'v Value>) -> bool {
        match self.style.flow {
            Flow::Never => false,
            Flow::Always => true,
            Flow::Innermost => !children.any(|child| matches!(child, Value::List(_) | Value::Map(_) | Value::Bytes(_))),
        }
    }
}

/// YAML 1.1 takes only text with a point for a float.
fn float(number: f64) -> String {
    let text = python::float(number);
    match text.as_str() {
        "nan" | "inf" => format!(".{text}"),
        "-inf" => "-.inf".to_owned(),
        _ if text.contains('.') => text,
        _ => text.replace('e', ".0e"),
    }
}
