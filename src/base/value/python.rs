//! How Python prints and orders values.

use std::cmp::Ordering;
use std::fmt::{self, Display, Formatter, Write};

use crate::base::Value;

/// A borrowed key and value. Printers take a list of these, so that a map can be shown without being built.
pub type Entry<'a> = (&'a Value, &'a Value);

/// Python's `str(value)`.
impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Str(text) => f.pad(text),
            _ => Repr(self).fmt(f),
        }
    }
}

impl Value {
    /// Python's `repr(value)`.
    pub fn repr(&self) -> String {
        Repr(self).to_string()
    }
}

/// Displays as Python's `repr(value)`.
pub struct Repr<'a>(pub &'a Value);

impl Display for Repr<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Null => f.write_str("None"),
            Value::Bool(flag) => f.write_str(if *flag { "True" } else { "False" }),
            Value::Int(number) => write!(f, "{number}"),
            Value::Float(number) => f.write_str(&float(*number)),
            Value::Str(text) => write_quoted(f, text, is_printable),
            Value::Bytes(bytes) => {
                f.write_char('b')?;
                write_quoted(f, &bytes.iter().map(|&byte| char::from(byte)).collect::<String>(), |c| {
                    matches!(c, ' '..='~')
                })
            }
            Value::List(items) => {
                f.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{}", if index == 0 { "" } else { ", " }, Repr(item))?;
                }
                f.write_char(']')
            }
            Value::Map(map) => write_map(f, map),
        }
    }
}

pub fn write_map<'a>(f: &mut Formatter<'_>, entries: impl IntoIterator<Item = Entry<'a>>) -> fmt::Result {
    f.write_char('{')?;
    for (index, (key, value)) in entries.into_iter().enumerate() {
        write!(f, "{}{}: {}", if index == 0 { "" } else { ", " }, Repr(key), Repr(value))?;
    }
    f.write_char('}')
}

fn write_quoted(f: &mut Formatter<'_>, text: &str, shown: impl Fn(char) -> bool) -> fmt::Result {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    f.write_char(quote)?;
    let mut done = 0;
    for (at, c) in text.char_indices().filter(|&(_, c)| c == quote || c == '\\' || !shown(c)) {
        f.write_str(&text[done..at])?;
        if shown(c) { write!(f, "\\{c}") } else { write_escape(f, c) }?;
        done = at + c.len_utf8();
    }
    f.write_str(&text[done..])?;
    f.write_char(quote)
}

/// The character as a Python literal spells it: `\n`, `\x1b`, `\u202e`.
pub fn write_escape(out: &mut impl Write, c: char) -> fmt::Result {
    match u32::from(c) {
        0x09 => out.write_str("\\t"),
        0x0a => out.write_str("\\n"),
        0x0d => out.write_str("\\r"),
        code @ ..=0xff => write!(out, "\\x{code:02x}"),
        code @ ..=0xffff => write!(out, "\\u{code:04x}"),
        code => write!(out, "\\U{code:08x}"),
    }
}

fn is_printable(c: char) -> bool {
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    // Rust escapes the same Unicode categories as Python, but also a combining mark that starts the text.
    let mut pair = [b' '; 5];
    let length = 1 + c.encode_utf8(&mut pair[1..]).len();
    str::from_utf8(&pair[..length]).is_ok_and(|pair| pair.escape_debug().nth(1) == Some(c))
}

/// Python's `repr(number)`: the shortest digits that read back the same.
pub fn float(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    let shortest = format!("{number:e}");
    let digits = shortest.bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit).count();
    // Between two candidates that are equally near, Python takes the even one, as a fixed precision does.
    let even = format!("{number:.*e}", digits - 1);
    let text = if even.parse() == Ok(number) { even } else { shortest };
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    if !(-4..16).contains(&exponent) {
        return format!("{mantissa}e{exponent:+03}");
    }
    format!("{number:.*}", (digits as i32 - 1 - exponent).max(1) as usize)
}

/// `type(value).__name__`
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "NoneType",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int",
        Value::Float(_) => "float",
        Value::Str(_) => "str",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Map(_) => "dict",
    }
}

/// Python's `str.isspace`.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

/// What `str.splitlines` splits at. CRLF counts as one break.
pub fn is_line_break(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// To Python, `1`, `1.0` and `true` are one key.
pub fn key_identity(key: &Value) -> Value {
    match *key {
        Value::Bool(flag) => Value::Int(flag.into()),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e38 => Value::Int(number as i128),
        _ => key.clone(),
    }
}

/// Sorts by key, unless Python could not compare the keys with each other; says whether it did.
pub fn sort_entries(entries: &mut [Entry<'_>]) -> bool {
    let comparable = entries.windows(2).all(|pair| {
        let (a, b) = (SortKey::of(pair[0].0), SortKey::of(pair[1].0));
        a != SortKey::Unordered && std::mem::discriminant(&a) == std::mem::discriminant(&b)
    });
    if comparable {
        entries.sort_by(|a, b| order(a.0, b.0));
    }
    comparable
}

/// Python's order of keys. Those that it cannot compare go by kind, as in its `pprint`.
pub fn order(a: &Value, b: &Value) -> Ordering {
    SortKey::of(a).partial_cmp(&SortKey::of(b)).unwrap_or(Ordering::Equal)
}

#[derive(PartialEq, PartialOrd)]
enum SortKey<'a> {
    Unordered,
    /// The integer tells apart large numbers that round to one float.
    Number(f64, i128),
    Bytes(&'a [u8]),
    Text(&'a str),
}

impl<'a> SortKey<'a> {
    fn of(key: &'a Value) -> Self {
        match key {
            Value::Bool(flag) => Self::Number(f64::from(*flag), i128::from(*flag)),
            Value::Int(number) => Self::Number(*number as f64, *number),
            Value::Float(number) if !number.is_nan() => Self::Number(*number, *number as i128),
            Value::Bytes(bytes) => Self::Bytes(bytes),
            Value::Str(text) => Self::Text(text),
            _ => Self::Unordered,
        }
    }
}
