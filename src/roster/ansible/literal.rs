//! Values in an INI inventory. Ansible reads each as a Python literal, and keeps as text what is not one.

use crate::base::Value;
use crate::base::yaml::{Content, Node};

const MAX_DEPTH: usize = 32;

pub fn parse(text: &str, line: usize) -> Node {
    let mut reader = Reader { rest: text, line };
    let literal = reader.literal(0);
    let is_comment = reader.rest.starts_with([' ', '\t']) && reader.rest.trim_start().starts_with('#');
    let content = literal.filter(|_| reader.rest.trim().is_empty() || is_comment);
    content.unwrap_or_else(|| Node { line, content: scalar(text.into(), text) })
}

fn scalar(value: Value, spelling: &str) -> Content {
    Content::Scalar { value, spelling: spelling.to_owned() }
}

struct Reader<'a> {
    rest: &'a str,
    line: usize,
}

impl Reader<'_> {
    fn take(&mut self, mark: char) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn literal(&mut self, depth: usize) -> Option<Node> {
        let content = if depth == MAX_DEPTH {
            return None;
        } else if self.take('[') {
            Content::List(self.items(']', |reader| reader.literal(depth + 1))?)
        } else if self.take('{') {
            Content::Map(self.items('}', |reader| {
                let key = reader.literal(depth + 1).filter(|_| reader.take(':'))?;
                Some((key, reader.literal(depth + 1)?))
            })?)
        } else if let Some(quote) = ['"', '\''].into_iter().find(|quote| self.take(*quote)) {
            let text = self.quoted(quote)?;
            scalar(text.as_str().into(), &text)
        } else {
            self.word()?
        };
        Some(Node { line: self.line, content })
    }

    fn items<T>(&mut self, end: char, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(end) {
            items.push(item(self)?);
            if !self.take(',') {
                return self.take(end).then_some(items);
            }
        }
        Some(items)
    }

    fn quoted(&mut self, quote: char) -> Option<String> {
        let (mut text, mut chars) = (String::new(), self.rest.chars());
        loop {
            match chars.next()? {
                '\\' => match chars.next()? {
                    'n' => text.push('\n'),
                    't' => text.push('\t'),
                    plain @ ('\\' | '"' | '\'') => text.push(plain),
                    other => text.extend(['\\', other]),
                },
                c if c == quote => break,
                c => text.push(c),
            }
        }
        self.rest = chars.as_str();
        Some(text)
    }

    fn word(&mut self) -> Option<Content> {
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find([',', ':', ']', '}', ' ', '\t']).unwrap_or(text.len()));
        let digits = word.trim_start_matches(['+', '-']);
        let value = match word {
            "True" | "False" => Value::Bool(word == "True"),
            "None" => Value::Null,
            _ if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') => return None,
            _ if digits.contains(['.', 'e', 'E']) => Value::Float(word.parse().ok()?),
            _ if digits.starts_with('0') && digits.bytes().any(|digit| digit != b'0') => return None,
            _ => Value::Int(word.parse().ok()?),
        };
        self.rest = rest;
        Some(scalar(value, word))
    }
}
