//! The untyped tree becomes [`Node`]s: tags, merge keys and duplicate keys, by Salt's rules.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::compose::{Raw, Shape};
use super::scalar::{self, Type};
use super::{Content, Fault, Node};
use crate::base::Value;
use crate::base::value::python;

const STANDARD_TAG: &str = "tag:yaml.org,2002:";

pub fn node(raw: &Raw) -> Result<Node, Fault> {
    build(raw, node)
}

pub fn with_text_keys(raw: &Raw) -> Result<Node, Fault> {
    build(raw, |key| match &key.shape {
        Shape::Scalar { text, .. } => Ok(text_node(key.line, text)),
        _ => node(key),
    })
}

type Builder = fn(&Raw) -> Result<Node, Fault>;

fn build(raw: &Raw, build_key: Builder) -> Result<Node, Fault> {
    let content = match (&raw.shape, tag(raw)?) {
        (Shape::Scalar { text, plain }, tag) => {
            Content::Scalar { value: scalar_value(text, *plain, tag, raw.line)?, spelling: text.clone() }
        }
        (Shape::List(items), None | Some("seq")) => {
            Content::List(items.iter().map(|item| node(item)).collect::<Result<_, _>>()?)
        }
        (Shape::Map(children), None | Some("map" | "omap")) => Content::Map(map(children, build_key)?),
        (_, Some(tag)) => return Err(unfit_tag(raw.line, tag)),
    };
    Ok(Node { line: raw.line, content })
}

/// The name after `!!`.
fn tag(raw: &Raw) -> Result<Option<&str>, Fault> {
    raw.tag.as_deref().map(|tag| tag.strip_prefix(STANDARD_TAG).ok_or_else(|| unknown_tag(raw.line))).transpose()
}

fn scalar_value(text: &str, plain: bool, tag: Option<&str>, line: usize) -> Result<Value, Fault> {
    let kind = match tag {
        Some(tag) => Type::from_tag(tag).ok_or_else(|| unfit_tag(line, tag))?,
        None if plain => Type::of_plain(text),
        None => Type::Str,
    };
    scalar::value(kind, text).ok_or_else(|| match tag {
        Some(tag) => unfit_tag(line, tag),
        None => Fault::new(line, "this value has a special meaning in YAML", "put it in quotes"),
    })
}

fn unfit_tag(line: usize, tag: &str) -> Fault {
    if matches!(tag, "set" | "pairs") {
        Fault::new(line, format!("the tag !!{tag} is not supported"), "use a list or a map")
    } else if Type::from_tag(tag).is_some() || matches!(tag, "seq" | "map" | "omap") {
        Fault::new(line, format!("the value does not fit its tag !!{tag}"), "correct the value or remove the tag")
    } else {
        unknown_tag(line)
    }
}

/// The tag goes unnamed, since it may be an unquoted password.
fn unknown_tag(line: usize) -> Fault {
    Fault::new(line, "an unknown tag", "quote a value that starts with '!'")
}

fn text_node(line: usize, text: &str) -> Node {
    Node { line, content: Content::Scalar { value: text.into(), spelling: text.to_owned() } }
}

fn map(children: &[Rc<Raw>], build_key: Builder) -> Result<Vec<(Node, Node)>, Fault> {
    let pairs = flatten(children)?;
    let mut lines = HashMap::with_capacity(pairs.len());
    let mut nodes = Vec::with_capacity(pairs.len());
    for (key, value) in pairs {
        let key = if plain_text(key) == Some("=") { text_node(key.line, "=") } else { build_key(key)? };
        let Content::Scalar { value: name, spelling } = &key.content else {
            return Err(Fault::new(
                key.line,
                "a list or map cannot be a key",
                "quote text that starts with '{' or '['",
            ));
        };
        if let Some(other) = lines.insert(python::key_identity(name), key.line) {
            let problem = format!("found conflicting ID '{}', also on line {other}", spelling.escape_debug());
            let cure = "a key may appear once in a map, and in only one of the maps merged into it with '<<'";
            return Err(Fault::new(key.line, problem, cure));
        }
        nodes.push((key, node(value)?));
    }
    Ok(nodes)
}

/// A map's pairs with `<<` resolved: merged pairs come first, less those that the map spells out itself.
fn flatten(children: &[Rc<Raw>]) -> Result<Vec<(&Raw, &Raw)>, Fault> {
    let (mut merged, mut own) = (Vec::new(), Vec::new());
    for [key, value] in children.as_chunks().0 {
        if plain_text(key) != Some("<<") && !matches!(tag(key), Ok(Some("merge"))) {
            own.push((&**key, &**value));
            continue;
        }
        let sources = if let Shape::List(items) = &value.shape { items } else { std::slice::from_ref(value) };
        for source in sources.iter().rev() {
            let Shape::Map(children) = &source.shape else {
                return Err(Fault::new(key.line, "'<<' merges only a map or a list of maps", "write '<<: *anchor'"));
            };
            merged.extend(flatten(children)?);
        }
    }
    if merged.is_empty() {
        return Ok(own);
    }
    let taken: HashSet<_> = own.iter().map(|(key, _)| text(key)).collect();
    merged.retain(|(key, _)| !taken.contains(&text(key)));
    merged.extend(own);
    Ok(merged)
}

fn text(raw: &Raw) -> Option<&str> {
    if let Shape::Scalar { text, .. } = &raw.shape { Some(text) } else { None }
}

fn plain_text(raw: &Raw) -> Option<&str> {
    if let Shape::Scalar { text, plain: true } = &raw.shape { Some(text) } else { None }
}
