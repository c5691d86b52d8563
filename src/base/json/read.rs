//! JSON as Python reads it. serde_json refuses `NaN` and lone surrogates, and rounds long integers.

use crate::base::{Error, Map, Result, Value};

const MAX_DEPTH: usize = 128;

/// One document. Keys keep their order, and of a repeated key the last value counts.
pub fn parse(text: &str) -> Result<Value> {
    let mut reader = Reader::new(text);
    let whole = reader.value(0).and_then(|value| match reader.skip_space() {
        "" => Ok(value),
        _ => Err("more text after the value"),
    });
    whole.map_err(|problem| {
        let before = &text[..text.len() - reader.rest.len()];
        let line = 1 + before.matches('\n').count();
        let column = 1 + before.chars().rev().take_while(|&c| c != '\n').count();
        Error::config(format!("invalid JSON at line {line}, column {column}: {problem}"))
    })
}

/// The document that the text starts with, whatever follows it.
pub fn parse_start(text: &str) -> Option<Value> {
    Reader::new(text).value(0).ok()
}

type Read<T> = Result<T, &'static str>;

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        Self { rest: text.trim_start_matches('\u{feff}') }
    }

    fn skip_space(&mut self) -> &'a str {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        self.rest
    }

    fn take(&mut self, expected: &str) -> bool {
        self.skip_space().strip_prefix(expected).inspect(|rest| self.rest = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Read<Value> {
        match self.skip_space().as_bytes() {
            [b'"', ..] => self.string().map(Value::Str),
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => Ok(self.number()),
            [b'[' | b'{', ..] if depth == MAX_DEPTH => Err("nested deeper than the limit of 128 levels"),
            [b'[', ..] => self.list(depth + 1).map(Value::List),
            [b'{', ..] => self.map(depth + 1).map(Value::Map),
            _ => {
                let words = [
                    ("null", Value::Null),
                    ("true", true.into()),
                    ("false", false.into()),
                    ("NaN", f64::NAN.into()),
                    ("Infinity", f64::INFINITY.into()),
                    ("-Infinity", f64::NEG_INFINITY.into()),
                ];
                words.into_iter().find(|(word, _)| self.take(word)).map(|(_, value)| value).ok_or("expected a value")
            }
        }
    }

    fn list(&mut self, depth: usize) -> Read<Vec<Value>> {
        let mut items = Vec::new();
        self.take("[");
        while !self.take("]") {
            if !items.is_empty() && !self.take(",") {
                return Err("expected ',' or ']'");
            }
            items.push(self.value(depth)?);
        }
        Ok(items)
    }

    fn map(&mut self, depth: usize) -> Read<Map> {
        let mut map = Map::new();
        self.take("{");
        while !self.take("}") {
            if !map.is_empty() && !self.take(",") {
                return Err("expected ',' or '}'");
            }
            let key = self.string()?;
            if !self.take(":") {
                return Err("expected ':'");
            }
            map.insert(key.into(), self.value(depth)?);
        }
        Ok(map)
    }

    fn number(&mut self) -> Value {
        let bytes = self.rest.as_bytes();
        let after_digits = |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let sign = usize::from(bytes[0] == b'-');
        let whole = if bytes[sign] == b'0' { sign + 1 } else { after_digits(sign) };
        let fraction = if let [b'.', b'0'..=b'9', ..] = bytes[whole..] { after_digits(whole + 1) } else { whole };
        let end = match bytes[fraction..] {
            [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => after_digits(fraction + 2),
            _ => fraction,
        };
        let number;
        (number, self.rest) = self.rest.split_at(end);
        let value =
            if end == whole { number.parse().map(Value::Int).ok() } else { number.parse().map(Value::Float).ok() };
        // As text, an integer beyond 128 bits at least keeps every digit.
        value.unwrap_or_else(|| number.into())
    }

    fn string(&mut self) -> Read<String> {
        if !self.take("\"") {
            return Err("expected a key in double quotes");
        }
        let mut text = String::new();
        loop {
            let special = self.rest.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20));
            let ordinary;
            (ordinary, self.rest) = self.rest.split_at(special.ok_or("the quote is not closed")?);
            text += ordinary;
            match self.rest.as_bytes()[0] {
                b'"' => break,
                b'\\' => text.push(self.escape().ok_or("an unknown escape")?),
                _ => return Err("a control character in quotes"),
            }
        }
        self.rest = &self.rest[1..];
        Ok(text)
    }

    fn escape(&mut self) -> Option<char> {
        let Some(unit) = code_unit(self.rest) else {
            let known = br#""\/bfnrt"#.iter().position(|letter| self.rest.as_bytes().get(1) == Some(letter))?;
            self.rest = &self.rest[2..];
            return Some(b"\"\\/\x08\x0c\n\r\t"[known].into());
        };
        let decoded = char::decode_utf16([unit].into_iter().chain(code_unit(&self.rest[6..]))).next()?;
        let decoded = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
        self.rest = &self.rest[6 * decoded.len_utf16()..];
        Some(decoded)
    }
}

/// The number in a leading `\uXXXX`.
fn code_unit(text: &str) -> Option<u16> {
    let digits = text.strip_prefix("\\u")?.get(..4).filter(|digits| !digits.starts_with('+'))?;
    u16::from_str_radix(digits, 16).ok()
}
