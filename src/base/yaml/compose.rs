//! Events become an untyped tree in which aliases share their target, so limits are checked before anything is copied.

use std::collections::HashMap;
use std::rc::Rc;

use super::Fault;
use super::events::{Event, Kind, Parser};

pub const MAX_DEPTH: usize = 128;
/// How many values all the aliases of a document may stand for.
const MAX_ALIASED_VALUES: usize = 2_000_000;
/// Long text counts as one more value for each run of this many bytes.
const BYTES_PER_VALUE: usize = 64;

pub struct Raw {
    pub line: usize,
    pub tag: Option<String>,
    pub shape: Shape,
    /// Size and depth with every alias expanded.
    values: usize,
    height: usize,
}

pub enum Shape {
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Rc<Raw>>),
    /// Keys and values in turn.
    Map(Vec<Rc<Raw>>),
}

pub fn document(text: &str) -> Result<Rc<Raw>, Fault> {
    let mut composer = Composer { parser: Parser::new(text), anchors: HashMap::new(), aliased_values: 0 };
    let mut root = None;
    loop {
        let event = composer.parser.next_event()?;
        match event.kind {
            Kind::StreamEnd => break,
            Kind::DocumentStart if root.is_some() => {
                return Err(Fault::new(event.line, "a second document starts here", "remove the '---' line"));
            }
            Kind::DocumentStart | Kind::End => {}
            _ => root = composer.node(event, 0)?,
        }
    }
    Ok(root.unwrap_or_else(|| Raw::new(1, None, Shape::Scalar { text: String::new(), plain: true })))
}

impl Raw {
    fn new(line: usize, tag: Option<String>, shape: Shape) -> Rc<Self> {
        let (values, height) = match &shape {
            Shape::Scalar { text, .. } => (1 + text.len() / BYTES_PER_VALUE, 0),
            Shape::List(children) | Shape::Map(children) => children
                .iter()
                .fold((1, 1), |(values, height), child| (values + child.values, height.max(child.height + 1))),
        };
        Rc::new(Self { line, tag: tag.filter(|tag| tag != "!"), shape, values, height })
    }
}

struct Composer<'a> {
    parser: Parser<'a>,
    /// Each anchor's line, and its value once that is complete.
    anchors: HashMap<String, (usize, Option<Rc<Raw>>)>,
    aliased_values: usize,
}

impl Composer<'_> {
    /// The value that starts with `event`, or `None` if the event ends a list or map.
    fn node(&mut self, Event { line, anchor, tag, kind }: Event, depth: usize) -> Result<Option<Rc<Raw>>, Fault> {
        if let Some((first, _)) = anchor.clone().and_then(|name| self.anchors.insert(name, (line, None))) {
            let problem = format!("this anchor is already defined on line {first}");
            return Err(Fault::new(line, problem, "rename one of them, or quote a value that starts with '&'"));
        }
        let shape = match kind {
            Kind::Alias(name) => return self.alias(&name, line, depth).map(Some),
            Kind::Scalar { text, plain } => Shape::Scalar { text, plain },
            Kind::ListStart | Kind::MapStart if depth == MAX_DEPTH => return Err(too_deep(line)),
            Kind::ListStart => Shape::List(self.children(depth + 1)?),
            Kind::MapStart => Shape::Map(self.children(depth + 1)?),
            Kind::End | Kind::DocumentStart | Kind::StreamEnd => return Ok(None),
        };
        let raw = Raw::new(line, tag, shape);
        if let Some(name) = anchor {
            self.anchors.insert(name, (line, Some(Rc::clone(&raw))));
        }
        Ok(Some(raw))
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Rc<Raw>>, Fault> {
        let mut children = Vec::new();
        loop {
            let event = self.parser.next_event()?;
            let Some(child) = self.node(event, depth)? else { return Ok(children) };
            children.push(child);
        }
    }

    fn alias(&mut self, name: &str, line: usize, depth: usize) -> Result<Rc<Raw>, Fault> {
        let target = match self.anchors.get(name) {
            Some((_, Some(target))) => target,
            Some(_) => return Err(Fault::new(line, "an alias inside its own anchor", "a value cannot contain itself")),
            None => {
                let cure = "quote a value that starts with '*', or define the anchor further up";
                return Err(Fault::new(line, "an alias without an anchor", cure));
            }
        };
        self.aliased_values += target.values;
        if self.aliased_values > MAX_ALIASED_VALUES {
            let problem = format!("aliases expand past the limit of {MAX_ALIASED_VALUES} values");
            return Err(Fault::new(line, problem, "use fewer or smaller aliases"));
        }
        if depth + target.height > MAX_DEPTH {
            return Err(too_deep(line));
        }
        Ok(Rc::clone(target))
    }
}

fn too_deep(line: usize) -> Fault {
    Fault::new(line, format!("nested deeper than the limit of {MAX_DEPTH} levels"), "flatten the data")
}
