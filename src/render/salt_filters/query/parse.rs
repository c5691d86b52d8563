//! Reads a JMESPath expression.

use crate::base::{Error, Result, Value, json};
use crate::render::salt_filters::call::fault;

const MAX_DEPTH: usize = 100;

pub enum Node {
    Current,
    Literal(Value),
    Field(String),
    Index(i64),
    Slice([Option<i64>; 3]),
    Flatten,
    Values,
    /// The items of a list for which a condition holds.
    Where(Box<Node>),
    /// What an expression makes of each item of a list, less the nulls.
    Each(Box<Node>),
    Not(Box<Node>),
    /// `|` gives the right side the left side's result.
    Binary(&'static str, Box<Node>, Box<Node>),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
    Function(String, Vec<Node>),
    /// An argument such as `&age`, which a function applies to each item.
    Reference(Box<Node>),
}

/// How tightly each operator binds. A longer one comes before its start.
const OPERATORS: [(&str, u8); 13] = [
    ("||", 2),
    ("|", 1),
    ("&&", 3),
    ("==", 5),
    ("!=", 5),
    ("<=", 5),
    (">=", 5),
    ("<", 5),
    (">", 5),
    ("[]", FLATTEN),
    ("[?", FILTER),
    (".", DOT),
    ("[", 55),
];
const FLATTEN: u8 = 9;
const STAR: u8 = 20;
const FILTER: u8 = 21;
const DOT: u8 = 40;
const NOT: u8 = 45;

pub fn parse(text: &str) -> Result<Node> {
    let mut parser = Parser { text, rest: text.trim_start(), depth: 0 };
    let node = parser.expression(0)?;
    if parser.rest.is_empty() { Ok(node) } else { Err(parser.mistake()) }
}

struct Parser<'a> {
    text: &'a str,
    /// It never starts with a space.
    rest: &'a str,
    depth: usize,
}

fn then(left: Node, right: Node) -> Node {
    Node::Binary("|", left.into(), right.into())
}

impl<'a> Parser<'a> {
    fn mistake(&self) -> Error {
        let column = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        fault(format!("the query '{}' has a mistake at character {column}", self.text))
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn take(&mut self, sign: &str) -> bool {
        self.rest.starts_with(sign) && self.advance(sign.len()) == sign
    }

    fn expect(&mut self, sign: &str) -> Result<()> {
        if self.take(sign) { Ok(()) } else { Err(self.mistake()) }
    }

    fn take_while(&mut self, wanted: fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()))
    }

    /// What stands between two of the mark that comes next, with its escapes as written.
    fn quoted(&mut self, mark: char) -> Result<&'a str> {
        let mut is_escaped = false;
        let length = self.rest[1..].find(|c| {
            let is_end = !is_escaped && c == mark;
            is_escaped = !is_escaped && c == '\\';
            is_end
        });
        let length = length.ok_or_else(|| self.mistake())?;
        Ok(&self.advance(length + 2)[1..=length])
    }

    fn operator(&self) -> Option<(&'static str, u8)> {
        OPERATORS.into_iter().find(|(sign, _)| self.rest.starts_with(sign))
    }

    fn deeper(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            Err(fault(format!("the query is nested more than {MAX_DEPTH} deep")))
        } else {
            Ok(())
        }
    }

    fn expression(&mut self, looser: u8) -> Result<Node> {
        let depth = self.depth;
        self.deeper()?;
        let mut left = self.start()?;
        while let Some((sign, power)) = self.operator().filter(|(_, power)| *power > looser) {
            self.deeper()?;
            left = match sign {
                _ if sign.starts_with('[') => then(left, self.brackets()?),
                "." => {
                    self.expect(sign)?;
                    then(left, if self.take("*") { self.projection(Node::Values, DOT)? } else { self.after_dot(DOT)? })
                }
                _ => {
                    self.expect(sign)?;
                    Node::Binary(sign, left.into(), self.expression(power)?.into())
                }
            };
        }
        self.depth = depth;
        Ok(left)
    }

    fn start(&mut self) -> Result<Node> {
        Ok(match self.rest.chars().next().unwrap_or_default() {
            '\'' => Node::Literal(self.quoted('\'')?.replace("\\'", "'").into()),
            '`' => {
                let text = self.quoted('`')?.replace("\\`", "`");
                Node::Literal(json::parse(&text).or_else(|_| json::parse(&format!("\"{}\"", text.trim_start())))?)
            }
            '[' if self.starts_list() => self.list()?,
            '[' => self.brackets()?,
            '{' => self.map()?,
            _ if self.take("@") => Node::Current,
            _ if self.take("*") => self.projection(Node::Values, STAR)?,
            _ if self.take("!") => Node::Not(self.expression(NOT)?.into()),
            _ if self.take("&") => Node::Reference(self.expression(0)?.into()),
            _ if self.take("(") => self.expression(0).and_then(|inner| self.expect(")").map(|()| inner))?,
            _ => {
                let name = self.name()?;
                if self.take("(") { Node::Function(name, self.separated(")")?) } else { Node::Field(name) }
            }
        })
    }

    fn name(&mut self) -> Result<String> {
        match self.rest.chars().next() {
            Some('"') => Ok(json::parse(&format!("\"{}\"", self.quoted('"')?))?.to_string()),
            Some('a'..='z' | 'A'..='Z' | '_') => Ok(self.take_while(|c| c.is_ascii_alphanumeric() || c == '_').into()),
            _ => Err(self.mistake()),
        }
    }

    /// Whether the `[` that comes next makes a list, and does not pick from one.
    fn starts_list(&self) -> bool {
        let inside = self.rest[1..].trim_start();
        let is_star = inside.strip_prefix('*').is_some_and(|after| after.trim_start().starts_with(']'));
        !is_star && !inside.starts_with(|c: char| c.is_ascii_digit() || "-:?]".contains(c))
    }

    fn separated(&mut self, end: &str) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        while !self.take(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(self.expression(0)?);
        }
        Ok(items)
    }

    fn list(&mut self) -> Result<Node> {
        self.expect("[")?;
        self.separated("]").map(Node::List)
    }

    fn map(&mut self) -> Result<Node> {
        let mut entries = Vec::new();
        while self.take(if entries.is_empty() { "{" } else { "," }) {
            let key = self.name()?;
            self.expect(":")?;
            entries.push((key, self.expression(0)?));
        }
        self.expect("}").map(|()| Node::Map(entries))
    }

    fn brackets(&mut self) -> Result<Node> {
        if self.take("[]") {
            return self.projection(Node::Flatten, FLATTEN);
        }
        if self.take("[?") {
            let condition = self.expression(0)?;
            self.expect("]")?;
            return self.projection(Node::Where(condition.into()), FILTER);
        }
        self.expect("[")?;
        if self.take("*") {
            self.expect("]")?;
            return self.projection(Node::Current, STAR);
        }
        let mut numbers = Vec::new();
        while numbers.is_empty() || (numbers.len() < 3 && self.take(":")) {
            let digits = self.take_while(|c| c.is_ascii_digit() || c == '-');
            numbers.push((!digits.is_empty()).then(|| digits.parse()).transpose().map_err(|_| self.mistake())?);
        }
        self.expect("]")?;
        match numbers[..] {
            [index] => index.map(Node::Index).ok_or_else(|| self.mistake()),
            _ => self.projection(Node::Slice([0, 1, 2].map(|at| numbers.get(at).copied().flatten())), STAR),
        }
    }

    /// `source` gives a list, and what follows applies to each of its items.
    fn projection(&mut self, source: Node, looser: u8) -> Result<Node> {
        let each = match self.operator() {
            Some(("[" | "[?", _)) => self.expression(looser)?,
            Some((".", _)) => self.expect(".").and_then(|()| self.after_dot(looser))?,
            _ => Node::Current,
        };
        Ok(then(source, Node::Each(each.into())))
    }

    fn after_dot(&mut self, looser: u8) -> Result<Node> {
        match self.rest.chars().next() {
            Some('[') => self.list(),
            Some('{') => self.map(),
            Some('a'..='z' | 'A'..='Z' | '_' | '"' | '*') => self.expression(looser),
            _ => Err(self.mistake()),
        }
    }
}
