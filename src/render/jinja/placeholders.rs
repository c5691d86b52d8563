//! Keeps untrusted values out of a document's syntax. Each `{{ }}` prints a word that stands for its value, and the
//! values take their places only once the document has been parsed.

use std::cell::{Cell, RefCell};

use crate::base::{Result, Value, text};

pub struct Placeholders {
    /// The template that they are for.
    pub origin: String,
    /// Set while text is captured for the template's own use.
    pub is_paused: Cell<bool>,
    /// No value can guess it.
    prefix: String,
    /// Each one's text, and its data if it stands where a whole value does.
    printed: RefCell<Vec<(String, Option<Value>)>>,
}

/// Whether what follows this text starts a value of its own, outside quotes and block scalars.
pub fn starts_value(before: &str) -> bool {
    let before = before.trim_end();
    before.ends_with([':', ',', '[', '-']) && !before.ends_with("|-") && !before.ends_with(">-")
}

impl Placeholders {
    pub fn new(origin: &str) -> Result<Self> {
        let prefix = format!("value{}x", text::random_hex(8)?);
        Ok(Self { origin: origin.into(), is_paused: Cell::new(false), prefix, printed: RefCell::default() })
    }

    pub fn add(&self, text: String, data: Option<Value>) -> String {
        let mut printed = self.printed.borrow_mut();
        printed.push((text, data));
        format!("{}{}x", self.prefix, printed.len() - 1)
    }

    pub fn is_in(&self, text: &str) -> bool {
        text.contains(&self.prefix)
    }

    pub fn fill(&self, value: Value) -> Value {
        self.fill_below(value, usize::MAX)
    }

    /// A value can hold only placeholders that are older than its own.
    fn fill_below(&self, value: Value, limit: usize) -> Value {
        match value {
            Value::List(items) => items.into_iter().map(|item| self.fill_below(item, limit)).collect(),
            Value::Map(map) => Value::Map(
                map.into_iter().map(|(key, it)| (self.fill_below(key, limit), self.fill_below(it, limit))).collect(),
            ),
            Value::Str(text) => match text.strip_prefix(&self.prefix).and_then(|rest| self.find(rest, limit)) {
                Some((number, _, Some(data), "")) => self.fill_below(data, number),
                _ => self.fill_text(&text, limit).into(),
            },
            other => other,
        }
    }

    /// The number, text and data of the placeholder whose prefix comes before `rest`, and what follows it.
    fn find<'t>(&self, rest: &'t str, limit: usize) -> Option<(usize, String, Option<Value>, &'t str)> {
        let (number, after) = rest.split_once('x')?;
        let number = number.parse().ok().filter(|number| *number < limit)?;
        self.printed.borrow().get(number).cloned().map(|(text, data): (String, _)| (number, text, data, after))
    }

    fn fill_text(&self, text: &str, limit: usize) -> String {
        let mut parts = text.split(&self.prefix);
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |all, part| match self.find(part, limit) {
            Some((number, text, _, after)) => all + &self.fill_text(&text, number) + after,
            None => all + part,
        })
    }
}
