//! The `xml` filter: keys become elements, and a map's single values its attributes.

use super::call::{entries, expected, fault};
use super::{Table, table};
use crate::base::{Result, Value};

pub const FILTERS: Table = table! {
    "xml"() => |call| match Vec::from_iter(entries(call.value)?)[..] {
        [(tag, content)] if content.as_list().is_none() => {
            Ok(format!("<?xml version=\"1.0\" ?>\n{}", elements(tag, content, "")?).into())
        }
        _ => Err(fault("an XML document has one outermost element").hint("give a map with one key")),
    },
};

fn elements(tag: &Value, content: &Value, indent: &str) -> Result<String> {
    let (tag, mut attributes, mut children) = (name(tag)?, String::new(), String::new());
    match content {
        Value::List(items) => return items.iter().map(|item| elements(&tag.into(), item, indent)).collect(),
        Value::Null | Value::Bytes(_) => return Err(expected("text, a number, a list or a map", content)),
        Value::Map(map) => {
            for (key, value) in map {
                match value {
                    Value::List(_) | Value::Map(_) => children += &elements(key, value, &format!("{indent} "))?,
                    _ => attributes += &format!(" {}=\"{}\"", name(key)?, escaped(value)),
                }
            }
        }
        Value::Str(text) if text.is_empty() => {}
        _ => return Ok(format!("{indent}<{tag}>{}</{tag}>\n", escaped(content))),
    }
    let rest = if children.is_empty() { "/".into() } else { format!(">\n{children}{indent}</{tag}") };
    Ok(format!("{indent}<{tag}{attributes}{rest}>\n"))
}

fn name(key: &Value) -> Result<&str> {
    let is_name = |name: &&str| {
        name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c))
    };
    key.as_str().filter(is_name).ok_or_else(|| fault(format!("{} is not a name in XML", key.repr())))
}

fn escaped(value: &Value) -> String {
    value.to_string().replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;").replace('>', "&gt;")
}
