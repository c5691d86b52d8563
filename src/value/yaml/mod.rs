//! YAML as Salt reads and writes it.

use super::{Result, Value};

/// A loaded value that remembers its line and spelling. Aliases and merge keys are already resolved.
#[derive(Clone, Debug)]
pub struct Node {
    /// Counted from 1.
    pub line: usize,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// `spelling` is the text before typing: `007` for the integer 7, `yes` for true.
    Scalar {
        value: Value,
        spelling: String,
    },
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar { value, .. } => value.clone(),
            Content::List(items) => items.iter().map(Node::to_value).collect(),
            Content::Map(pairs) => Value::Map(pairs.iter().map(|(k, v)| (k.to_value(), v.to_value())).collect()),
        }
    }
}

/// Loads one document. Errors start with `origin:line:`.
pub fn parse(_text: &str, _origin: &str) -> Result<Node> {
    Err(super::Error::unsupported("YAML"))
}

/// Like [`parse`], but the keys of the outermost map are text as spelled, so `007`, `7`, `1` and `yes` are four ids.
pub fn parse_with_text_keys(_text: &str, _origin: &str) -> Result<Node> {
    Err(super::Error::unsupported("YAML"))
}
