//! One key and its value, read as the type that the caller needs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use log::LevelFilter;

use super::expand_home;
use crate::base::yaml::{Content, NO_BREAK_SPACE, Node, RETYPE_SPACES};
use crate::base::{Error, Map, Result, Value};

/// Keeps deadlines clear of overflow when they are added to the clock.
const MAX_SECONDS: f64 = 100.0 * 365.0 * 86_400.0;

#[derive(Clone, Debug)]
pub struct Setting {
    pub key: String,
    pub node: Node,
    /// A file name, or words such as "command line".
    pub origin: Arc<str>,
    /// The line of the key; 0 where there is none.
    pub line: usize,
    /// Where a relative path starts, if not at the working folder.
    pub project: Option<Arc<Path>>,
}

impl Setting {
    pub fn from_value(key: &str, value: &Value, origin: &str) -> Self {
        Self { key: key.to_owned(), node: node_of(value), origin: origin.into(), line: 0, project: None }
    }

    /// The whole of a file, under a name for messages.
    pub fn document(name: &str, node: Node, origin: &str) -> Self {
        Self { key: name.to_owned(), line: node.line, node, origin: origin.into(), project: None }
    }

    /// Another key and value, written at this one's place.
    pub fn beside(&self, key: &str, value: &Value) -> Self {
        let mut node = node_of(value);
        if let Content::List(items) = &mut node.content {
            items.iter_mut().for_each(|item| item.line = self.line);
        }
        Self { key: key.to_owned(), node, origin: self.origin.clone(), line: self.line, project: self.project.clone() }
    }

    /// Wherever `replace` gives a value for a text in it, that takes the text's place.
    pub fn replace_texts(&mut self, replace: &dyn Fn(&str) -> Result<Option<Value>>) -> Result<()> {
        let mut pending = vec![&mut self.node];
        while let Some(Node { line, content }) = pending.pop() {
            if let Content::Scalar { value: Value::Str(text), .. } = content {
                let replaced = replace(text).map_err(|error| error.at(format_args!("{}:{line}", self.origin)))?;
                replaced.into_iter().for_each(|value| *content = node_of(&value).content);
            } else if let Content::List(items) = content {
                pending.extend(items);
            } else if let Content::Map(pairs) = content {
                pending.extend(pairs.iter_mut().map(|(_, value)| value));
            }
        }
        Ok(())
    }

    /// `file:line`
    pub fn place(&self) -> String {
        if self.line == 0 { self.origin.to_string() } else { format!("{}:{}", self.origin, self.line) }
    }

    /// An error that starts with the file, the line and the key.
    pub fn fault(&self, complaint: impl std::fmt::Display) -> Error {
        Error::config(format!("`{}` {complaint}", self.key.escape_debug())).at(self.place())
    }

    /// The value itself is never shown: a password may have been put in the wrong place.
    pub fn expected(&self, wanted: &str) -> Error {
        match &self.node.content {
            Content::Scalar { .. } => self.fault(format_args!("must be {wanted}")),
            Content::List(_) => self.fault(format_args!("must be {wanted}, not a list")),
            Content::Map(_) => self.fault(format_args!("must be {wanted}, not a map")),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.node.content, Content::Scalar { value: Value::Null, .. })
    }

    /// The text as it was spelled, so `012345` and `no` stay what they are. Empty text is no value.
    pub fn text(&self) -> Result<Option<String>> {
        match &self.node.content {
            Content::Scalar { value: Value::Null, .. } => Ok(None),
            Content::Scalar { spelling, .. } if spelling.starts_with("sdb://") => Err(self
                .fault("is an sdb:// address that was not looked up")
                .hint("define its profile in the settings, or write the value itself")),
            Content::Scalar { spelling, .. } => Ok(Some(spelling.clone()).filter(|text| !text.is_empty())),
            _ => Err(self.expected("text").hint("put the value in quotes")),
        }
    }

    /// Reads a single value with `parse`, which gets the text without surrounding spaces.
    pub fn parsed<T>(&self, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let Content::Scalar { value, .. } = &self.node.content else { return Err(self.expected(wanted)) };
        let Some(text) = self.text()? else { return Ok(None) };
        // YAML has more ways to spell a number: 0x10, 1_000, 1:30.
        let as_number = || value.as_int::<i128>().and_then(|number| parse(&number.to_string()));
        parse(text.trim()).or_else(as_number).map(Some).ok_or_else(|| self.expected(wanted))
    }

    pub fn flag(&self) -> Result<Option<bool>> {
        self.parsed("true or false", |text| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "y" | "1" => Some(true),
            "false" | "no" | "off" | "n" | "0" => Some(false),
            _ => None,
        })
    }

    pub fn number<T: TryFrom<i128>>(&self) -> Result<Option<T>> {
        let number = self.parsed("a whole number", |text| text.parse::<i128>().ok())?;
        number.map(|number| T::try_from(number).map_err(|_| self.fault(format_args!("cannot be {number}")))).transpose()
    }

    pub fn seconds(&self) -> Result<Option<Duration>> {
        self.parsed("a number of seconds, or a time such as 30s, 10m or 2h", |text| {
            let (number, unit) = number_and_unit(text)?;
            let factor = match unit.as_str() {
                "ms" => 0.001,
                "" | "s" | "sec" => 1.0,
                "m" | "min" => 60.0,
                "h" => 3600.0,
                "d" => 86_400.0,
                _ => return None,
            };
            Duration::try_from_secs_f64(number * factor).ok().filter(|time| time.as_secs_f64() <= MAX_SECONDS)
        })
    }

    /// Units are powers of 1024.
    pub fn size(&self) -> Result<Option<u64>> {
        self.parsed("a number of bytes, or a size such as 512K, 64M or 1G", |text| {
            let (number, unit) = number_and_unit(text)?;
            let power = match unit.as_str() {
                "" | "b" => 0,
                "k" | "kb" | "kib" => 1,
                "m" | "mb" | "mib" => 2,
                "g" | "gb" | "gib" => 3,
                "t" | "tb" | "tib" => 4,
                _ => return None,
            };
            Some(number * 1024_f64.powi(power)).filter(|bytes| *bytes < u64::MAX as f64).map(|bytes| bytes as u64)
        })
    }

    pub fn log_level(&self) -> Result<Option<LevelFilter>> {
        self.parsed("quiet, error, warning, info or debug", |name| match name.to_lowercase().as_str() {
            "quiet" | "critical" => Some(LevelFilter::Off),
            "error" => Some(LevelFilter::Error),
            "warning" | "warn" => Some(LevelFilter::Warn),
            "info" | "profile" => Some(LevelFilter::Info),
            "debug" | "trace" | "garbage" | "all" => Some(LevelFilter::Debug),
            _ => None,
        })
    }

    pub fn path(&self) -> Result<Option<PathBuf>> {
        Ok(self.text()?.as_deref().map(|text| self.locate(text)))
    }

    /// A path that this setting holds.
    pub fn locate(&self, text: &str) -> PathBuf {
        self.project.as_deref().filter(|_| !text.is_empty()).unwrap_or(Path::new("")).join(expand_home(text))
    }

    /// A single value counts as a list of one.
    pub fn list(&self) -> Result<Vec<String>> {
        if let Content::Map(_) = self.node.content {
            return Err(self.expected("a list"));
        }
        let text = |item: &Setting| match item.node.content {
            Content::Scalar { .. } => item.text(),
            _ => Err(item.fault("must hold only text").hint("put the item in quotes")),
        };
        self.items().iter().filter_map(|item| text(item).transpose()).collect()
    }

    pub fn map(&self) -> Result<Map> {
        match self.node.to_value() {
            Value::Null => Ok(Map::new()),
            Value::Map(map) => Ok(map),
            _ => Err(self.expected("a map of keys and values")),
        }
    }

    /// The items of a list, or else this setting alone.
    pub fn items(&self) -> Vec<Setting> {
        let Content::List(items) = &self.node.content else { return vec![self.clone()] };
        items.iter().map(|item| self.child(self.key.clone(), item.line, item.clone())).collect()
    }

    /// The keys of a map, each as it was spelled.
    pub fn entries(&self) -> Result<Vec<Setting>> {
        self.clone().into_entries()
    }

    pub fn into_entries(mut self) -> Result<Vec<Setting>> {
        let pairs = if let Content::Map(pairs) = &mut self.node.content { std::mem::take(pairs) } else { Vec::new() };
        let entry = |(key, node): (Node, Node)| match key.content {
            Content::Scalar { spelling, .. } if spelling.starts_with(NO_BREAK_SPACE) => Err(self
                .child(spelling.trim().into(), key.line, node)
                .fault("is not indented with spaces")
                .hint(RETYPE_SPACES)),
            Content::Scalar { spelling, .. } => Ok(self.child(spelling, key.line, node)),
            _ => Err(self.child(self.key.clone(), key.line, key).fault("has a key that is not text")),
        };
        match &self.node.content {
            Content::Map(_) => pairs.into_iter().map(entry).collect(),
            Content::Scalar { value: Value::Null, .. } => Ok(Vec::new()),
            Content::Scalar { spelling, .. } if spelling.contains(NO_BREAK_SPACE) => {
                Err(self.expected("a map of keys and values").hint(RETYPE_SPACES))
            }
            Content::Scalar { .. } => {
                Err(self.expected("a map of keys and values").hint("write `key: value`, with a space after the colon"))
            }
            Content::List(_) => Err(self.expected("a map of keys and values")),
        }
    }

    fn child(&self, key: String, line: usize, node: Node) -> Self {
        Self { key, node, origin: self.origin.clone(), line, project: self.project.clone() }
    }
}

fn number_and_unit(text: &str) -> Option<(f64, String)> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((number.parse().ok()?, unit.trim().to_ascii_lowercase()))
}

fn node_of(value: &Value) -> Node {
    let content = match value {
        Value::List(items) => Content::List(items.iter().map(node_of).collect()),
        Value::Map(map) => Content::Map(map.iter().map(|(key, value)| (node_of(key), node_of(value))).collect()),
        scalar => Content::Scalar { value: scalar.clone(), spelling: scalar.to_string() },
    };
    Node { line: 0, content }
}
