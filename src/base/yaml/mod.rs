//! YAML as Salt reads and writes it.

mod compose;
mod construct;
pub mod dump;
mod events;
mod page;
mod quote;
mod scalar;
mod word;

pub use word::load_word;

use super::{Cause, Error, Result, Value};

pub const NO_BREAK_SPACE: char = '\u{a0}';
pub const RETYPE_SPACES: &str = "there is a no-break space (U+00A0) here; replace it with an ordinary one";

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

/// Loads one document. Errors start with `origin:line:`, and never quote a value, which may be a password.
pub fn parse(text: &str, origin: &str) -> Result<Node> {
    compose::document(text).and_then(|root| construct::node(&root)).map_err(|fault| fault.into_error(text, origin))
}

/// Like [`parse`], but the keys of the outermost map are text as spelled, so `007`, `7`, `1` and `yes` are four ids.
pub fn parse_with_text_keys(text: &str, origin: &str) -> Result<Node> {
    compose::document(text)
        .and_then(|root| construct::with_text_keys(&root))
        .map_err(|fault| fault.into_error(text, origin))
}

/// Like [`parse`], for callers that need no lines or spellings.
pub fn load(text: &str, origin: &str) -> Result<Value> {
    Ok(parse(text, origin)?.to_value())
}

/// Reads another program's file, where `0644` is octal. Also returns its unquoted dates, which are loaded as text.
pub fn load_standard(text: &str, origin: &str) -> Result<(Value, Vec<String>)> {
    fn retype(node: &mut Node, dates: &mut Vec<String>) {
        match &mut node.content {
            Content::Scalar { value: Value::Int(number), spelling } if spelling.starts_with('0') => {
                *number = i128::from_str_radix(&spelling.replace('_', ""), 8).unwrap_or(*number);
            }
            Content::Scalar { spelling, .. } if scalar::Type::of_plain(spelling) == scalar::Type::Timestamp => {
                dates.push(spelling.clone());
            }
            Content::Scalar { .. } => {}
            Content::List(items) => items.iter_mut().for_each(|item| retype(item, dates)),
            Content::Map(pairs) => pairs.iter_mut().flat_map(|(k, v)| [k, v]).for_each(|node| retype(node, dates)),
        }
    }
    let (mut root, mut dates) = (parse(text, origin)?, Vec::new());
    retype(&mut root, &mut dates);
    dates.retain(|date| !text.contains(&format!("'{date}'")) && !text.contains(&format!("\"{date}\"")));
    Ok((root.to_value(), dates))
}

/// What is wrong with a document, before its origin is known.
struct Fault {
    line: usize,
    problem: String,
    cure: &'static str,
}

impl Fault {
    fn new(line: usize, problem: impl Into<String>, cure: &'static str) -> Self {
        Self { line, problem: problem.into(), cure }
    }

    /// Text pasted from a page brings faults that the parser blames on something else.
    fn into_error(mut self, text: &str, origin: &str) -> Error {
        if text.lines().take(self.line).skip(self.line.saturating_sub(2)).any(|line| line.contains(NO_BREAK_SPACE)) {
            self.cure = RETYPE_SPACES;
        } else if text.lines().nth(self.line.saturating_sub(1)).is_some_and(|line| line.starts_with("```")) {
            self.cure = "remove Markdown's ``` lines";
        }
        Error::config(format!("{origin}:{}: {}", self.line, self.problem))
            .hint(self.cure)
            .because(Cause::YamlLine(self.line))
    }
}
