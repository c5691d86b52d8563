//! Values as the text that Salt's `safe_dump` gives them. libyaml's Rust port quotes differently from the C
//! library under Salt, so the layout is done here.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::page::{Page, Sink};
use super::quote;
use crate::base::value::python::{self, Entry};
use crate::base::{Context, Result, Value};

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub flow: Flow,
    /// From 2 to 9; anything else means 2.
    pub indent: usize,
    pub sort_keys: bool,
    /// Which characters outside ASCII to escape, beside those that always are.
    pub escape: Option<fn(char) -> bool>,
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
    document(sink, style, |dumper| dumper.value(value, Place::default()))
}

/// Like [`write`], for a map given as its entries.
pub fn write_map(sink: Sink<'_>, entries: Vec<Entry<'_>>, style: &Style) -> io::Result<()> {
    document(sink, style, |dumper| dumper.map(entries, Place::default()))
}

fn document(sink: Sink<'_>, style: &Style, body: impl FnOnce(&mut Dumper<'_>) -> io::Result<()>) -> io::Result<()> {
    let indent = if (2..=9).contains(&style.indent) { style.indent } else { 2 };
    let mut dumper = Dumper { page: Page::new(sink), style: Style { indent, ..*style } };
    body(&mut dumper)?;
    dumper.page.move_to(0)?;
    dumper.page.flush()
}

/// A longer key, or one of several lines, is introduced by `?`.
const SHORT_KEY_BYTES: usize = 128;

#[derive(Clone, Copy, Default)]
struct Place {
    /// That of the list or map around the value.
    indent: Option<usize>,
    in_brackets: bool,
    is_short_key: bool,
}

struct Dumper<'a> {
    page: Page<'a>,
    style: Style,
}

impl Dumper<'_> {
    fn value(&mut self, value: &Value, place: Place) -> io::Result<()> {
        match value {
            Value::Null => self.page.token("null"),
            Value::Bool(flag) => self.page.token(&flag.to_string()),
            Value::Int(number) => self.page.token(&number.to_string()),
            Value::Float(number) => self.page.token(&float(*number)),
            Value::Str(text) => {
                let (indent, escape) = ((!place.is_short_key).then(|| self.deeper(place)), self.style.escape);
                quote::write(&mut self.page, text, quote::Place { indent, in_brackets: place.in_brackets, escape })
            }
            Value::Bytes(bytes) => self.binary(bytes, place),
            Value::List(items) => self.list(items, place),
            Value::Map(map) => self.map(map.iter().collect(), place),
        }
    }

    fn deeper(&self, place: Place) -> usize {
        place.indent.unwrap_or_default() + self.style.indent
    }

    fn binary(&mut self, bytes: &[u8], place: Place) -> io::Result<()> {
        let mut lines = bytes.chunks(57).map(|line| STANDARD.encode(line));
        if place.in_brackets || bytes.is_empty() {
            self.page.token("!!binary \"")?;
            lines.try_for_each(|line| self.page.put_all(&(line + "\\n")))?;
            return self.page.put('"');
        }
        self.page.token("!!binary |")?;
        lines.try_for_each(|line| {
            self.page.move_to(self.deeper(place))?;
            self.page.put_all(&line)
        })
    }

    fn list(&mut self, items: &[Value], place: Place) -> io::Result<()> {
        if place.in_brackets || items.is_empty() || self.is_flow(items.iter()) {
            return self.bracketed(["[", "]"], items, place, Self::value);
        }
        // After `key:`, the dashes line up with the key.
        let indent = place.indent.map_or(0, |outer| if self.page.in_margin { self.deeper(place) } else { outer });
        items.iter().try_for_each(|item| {
            self.page.mark(indent, '-')?;
            self.value(item, Place { indent: Some(indent), ..place })
        })
    }

    fn map(&mut self, mut entries: Vec<Entry<'_>>, place: Place) -> io::Result<()> {
        if self.style.sort_keys {
            python::sort_entries(&mut entries);
        }
        if place.in_brackets || entries.is_empty() || self.is_flow(entries.iter().flat_map(|&(k, v)| [k, v])) {
            return self.bracketed(["{", "}"], &entries, place, Self::entry);
        }
        let indent = place.indent.map_or(0, |_| self.deeper(place));
        entries.iter().try_for_each(|entry| {
            self.page.move_to(indent)?;
            self.entry(entry, Place { indent: Some(indent), ..place })
        })
    }

    fn entry(&mut self, (key, value): &Entry<'_>, place: Place) -> io::Result<()> {
        let indent = place.indent.unwrap_or_default();
        if is_short_key(key) {
            self.value(key, Place { is_short_key: true, ..place })?;
            self.page.put(':')?;
        } else if place.in_brackets {
            self.page.token("?")?;
            self.value(key, place)?;
            self.fold_if_long(indent)?;
            self.page.token(":")?;
        } else {
            self.page.mark(indent, '?')?;
            self.value(key, place)?;
            self.page.mark(indent, ':')?;
        }
        self.value(value, place)
    }

    fn bracketed<T>(
        &mut self,
        [open, close]: [&str; 2],
        items: &[T],
        place: Place,
        write_item: fn(&mut Self, &T, Place) -> io::Result<()>,
    ) -> io::Result<()> {
        let indent = self.deeper(place);
        self.page.open_bracket(open)?;
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.page.put(',')?;
            }
            self.fold_if_long(indent)?;
            write_item(self, item, Place { indent: Some(indent), in_brackets: true, is_short_key: false })?;
        }
        self.page.put_all(close)
    }

    fn fold_if_long(&mut self, indent: usize) -> io::Result<()> {
        if self.page.is_past_width() { self.page.move_to(indent) } else { Ok(()) }
    }

    fn is_flow<'v>(&self, mut children: impl Iterator<Item = &'v Value>) -> bool {
        match self.style.flow {
            Flow::Never => false,
            Flow::Always => true,
            Flow::Innermost => !children.any(|child| matches!(child, Value::List(_) | Value::Map(_) | Value::Bytes(_))),
        }
    }
}

fn is_short_key(key: &Value) -> bool {
    match key {
        Value::Str(text) => text.len() <= SHORT_KEY_BYTES && !text.contains(quote::is_break),
        Value::Bytes(_) | Value::List(_) | Value::Map(_) => !key.is_truthy(),
        _ => true,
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
