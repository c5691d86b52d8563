//! JSON, written as Python's `json.dumps` writes it.

mod read;

use std::io::{self, Write};

pub use read::{parse, parse_start};

use super::value::python::{self, Entry};
use super::{Value, text};

/// The default is Salt's: one line, keys in their order, and non-ASCII text as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// Spaces for each level; `None` puts everything on one line.
    pub indent: Option<usize>,
    pub sort_keys: bool,
    /// Write `null` for NaN and the infinities, whose Python spellings are not JSON.
    pub finite_only: bool,
    /// Which characters from DEL upwards to write as `\uXXXX`.
    pub escape: Option<fn(char) -> bool>,
}

pub fn to_string(value: &Value, style: &Style) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes, value, style).expect("writing to memory cannot fail");
    text::lossy(bytes)
}

/// Writes no newline at the end.
pub fn write(out: &mut dyn Write, value: &Value, style: &Style) -> io::Result<()> {
    Writer { out, style, scratch: Vec::new() }.value(value, 0)
}

/// Like [`write`], for a map given as its entries.
pub fn write_map(out: &mut dyn Write, entries: Vec<Entry<'_>>, style: &Style) -> io::Result<()> {
    Writer { out, style, scratch: Vec::new() }.map(entries, 0)
}

/// What each byte of a string becomes, with the length in the last place. Copying all eight needs no branch.
static SPELLINGS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut index = 0;
    while index < table.len() {
        let (byte, hex) = (index as u8, b"0123456789abcdef");
        table[index] = match byte {
            b'"' | b'\\' => [b'\\', byte, 0, 0, 0, 0, 0, 2],
            0x08..=0x0a | 0x0c | 0x0d => [b'\\', b"btn-fr"[index - 0x08], 0, 0, 0, 0, 0, 2],
            ..0x20 => [b'\\', b'u', b'0', b'0', hex[index >> 4], hex[index & 15], 0, 6],
            _ => [byte, 0, 0, 0, 0, 0, 0, 1],
        };
        index += 1;
    }
    table
};

struct Writer<'a> {
    out: &'a mut dyn Write,
    style: &'a Style,
    scratch: Vec<u8>,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> io::Result<()> {
        match value {
            Value::Null => self.out.write_all(b"null"),
            Value::Bool(flag) => write!(self.out, "{flag}"),
            Value::Int(number) => write!(self.out, "{number}"),
            Value::Float(number) if self.style.finite_only && !number.is_finite() => self.out.write_all(b"null"),
            Value::Float(number) => {
                self.out.write_all(python::float(*number).replace("inf", "Infinity").replace("nan", "NaN").as_bytes())
            }
            Value::Str(text) => self.string(text),
            Value::Bytes(_) => self.string(&value.repr()),
            Value::List(items) => self.container(*b"[]", items, depth, |writer, item| writer.value(item, depth + 1)),
            Value::Map(map) => self.map(map.iter().collect(), depth),
        }
    }

    fn map(&mut self, mut entries: Vec<Entry<'_>>, depth: usize) -> io::Result<()> {
        if self.style.sort_keys && !python::sort_entries(&mut entries) {
            entries.sort_by_cached_key(|(key, _)| key.to_string());
        }
        self.container(*b"{}", &entries, depth, |writer, (key, value)| {
            match key {
                Value::Str(_) | Value::Bytes(_) => writer.value(key, depth)?,
                _ => writer.string(&to_string(key, &Style::default()))?,
            }
            writer.out.write_all(b": ")?;
            writer.value(value, depth + 1)
        })
    }

    fn container<T>(
        &mut self,
        [open, close]: [u8; 2],
        items: &[T],
        depth: usize,
        write_item: impl Fn(&mut Self, &T) -> io::Result<()>,
    ) -> io::Result<()> {
        self.out.write_all(&[open])?;
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.out.write_all(if self.style.indent.is_some() { b"," } else { b", " })?;
            }
            self.new_line(depth + 1)?;
            write_item(self, item)?;
        }
        if !items.is_empty() {
            self.new_line(depth)?;
        }
        self.out.write_all(&[close])
    }

    fn new_line(&mut self, depth: usize) -> io::Result<()> {
        let Some(indent) = self.style.indent else { return Ok(()) };
        self.scratch.clear();
        self.scratch.push(b'\n');
        self.scratch.resize(1 + indent * depth, b' ');
        self.out.write_all(&self.scratch)
    }

    fn string(&mut self, text: &str) -> io::Result<()> {
        self.out.write_all(b"\"")?;
        let mut done = 0;
        if let Some(escape) = self.style.escape
            && (!text.is_ascii() || text.contains('\x7f'))
        {
            for (at, found) in text.match_indices(|c| c > '~' && escape(c)) {
                self.characters(&text[done..at])?;
                found.encode_utf16().try_for_each(|unit| write!(self.out, "\\u{unit:04x}"))?;
                done = at + found.len();
            }
        }
        self.characters(&text[done..])?;
        self.out.write_all(b"\"")
    }

    fn characters(&mut self, text: &str) -> io::Result<()> {
        for chunk in text.as_bytes().chunks(64 << 10) {
            if self.scratch.len() < chunk.len() * 8 {
                self.scratch.resize(chunk.len() * 8, 0);
            }
            let (scratch, mut length) = (self.scratch.as_mut_slice(), 0);
            for &byte in chunk {
                let spelling = &SPELLINGS[usize::from(byte)];
                scratch[length..length + 8].copy_from_slice(spelling);
                length += usize::from(spelling[7]);
            }
            self.out.write_all(&scratch[..length])?;
        }
        Ok(())
    }
}
