//! The value of one word of a command line.

use crate::base::Value;
use crate::base::value::python;

/// Reads `word` as YAML where Salt does, and keeps it as text wherever YAML would mangle it.
pub fn load_word(word: &str) -> Value {
    typed(word).unwrap_or_else(|| word.into())
}

fn typed(word: &str) -> Option<Value> {
    let trimmed = word.trim_matches(python::is_space);
    let grouped_digits = word.contains('_') && trimmed.chars().all(|c| c == '_' || c.is_ascii_digit());
    if matches!(trimmed, "" | "---" | "...")
        || word == "|"
        || word == "!"
        || grouped_digits
        || word.contains(['\t', '\r', '\n'])
    {
        return None;
    }
    if word == "None" {
        return Some(Value::Null);
    }
    let value = super::load(word, "argument").ok()?;
    let accepted = match value {
        _ if word.contains('#') => !matches!(value, Value::Str(_) | Value::Null),
        Value::Map(_) => word.starts_with('{'),
        Value::List(_) => word.starts_with('['),
        Value::Bytes(_) => false,
        _ => true,
    };
    accepted.then_some(value)
}
