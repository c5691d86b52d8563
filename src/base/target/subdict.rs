//! Matches `path:to:key:pattern` against nested data, with the outcomes of Salt's `subdict_match`.

use std::collections::HashMap;

use super::Kind;
use crate::base::pattern::{Regex, glob_matches};
use crate::base::{Error, Map, Result, Value};

const MAX_LEVELS: usize = 32;

#[derive(Debug)]
pub struct Query {
    expression: String,
    delimiter: String,
    /// Any tail of the expression may turn out to be the pattern, so each valid one is compiled, under its text.
    regexes: Option<HashMap<String, Regex>>,
    /// Whether wildcards stand for themselves.
    is_exact: bool,
}

impl Query {
    pub fn new(expression: &str, delimiter: &str, kind: Kind) -> Result<Self> {
        let (is_regex, is_exact) = (matches!(kind, Kind::GrainPcre | Kind::PillarPcre), kind == Kind::PillarExact);
        if delimiter.is_empty() {
            return Err(Error::usage("the delimiter is empty"));
        }
        let Some((_, longest)) = expression.split_once(delimiter) else {
            return Err(Error::usage(format!("the target '{expression}' has no '{delimiter}'"))
                .hint(format!("write it like os{delimiter}Debian")));
        };
        let tails = |separator| {
            expression.match_indices(separator).map(move |(at, found): (usize, &str)| &expression[at + found.len()..])
        };
        if tails(delimiter).count().max(tails(":").count()) > MAX_LEVELS {
            return Err(Error::usage(format!("the target has more than {MAX_LEVELS} levels")));
        }
        let compile = |tail: &str| Some((tail.to_owned(), Regex::new(&tail.to_lowercase()).ok()?));
        let regexes: Option<HashMap<_, _>> =
            is_regex.then(|| tails(delimiter).chain(tails(":")).filter_map(compile).collect());
        if regexes.as_ref().is_some_and(HashMap::is_empty) {
            Regex::new(&longest.to_lowercase())?;
        }
        Ok(Self { expression: expression.to_owned(), delimiter: delimiter.to_owned(), regexes, is_exact })
    }

    pub fn top_key(&self) -> &str {
        self.expression.split(&self.delimiter).next().unwrap_or_default()
    }

    pub fn matches(&self, data: &Map) -> Result<bool> {
        self.search(data, &self.expression, &self.delimiter)
    }

    /// Tries every division into a path and a pattern.
    fn search(&self, data: &Map, expression: &str, delimiter: &str) -> Result<bool> {
        any(expression.match_indices(delimiter), |(at, _)| {
            let (path, pattern) = (&expression[..at], &expression[at + delimiter.len()..]);
            if path == "*" {
                return Ok(!data.is_empty() && self.in_map(data, expression)?);
            }
            match descend(data, path, delimiter) {
                None => Ok(false),
                Some(Value::Map(map)) => Ok(!map.is_empty() && self.in_map(map, pattern)?),
                Some(Value::List(items)) => any(items, |item| {
                    Ok(any(item.as_map(), |map| self.in_map(map, pattern))? || self.fits(item, pattern)?)
                }),
                Some(scalar) => self.fits(scalar, pattern),
            }
        })
    }

    /// Below the first map, Salt always divides at colons.
    fn in_map(&self, map: &Map, pattern: &str) -> Result<bool> {
        let under_any_key = pattern.strip_prefix("*:");
        let pattern = under_any_key.unwrap_or(pattern);
        let in_value = |value: &Value| match value {
            Value::Map(inner) => self.in_map(inner, pattern),
            Value::List(items) => any(items, |item| self.fits(item, pattern)),
            scalar => self.fits(scalar, pattern),
        };
        Ok(pattern == "*"
            || map.contains_key(pattern)
            || any(map.keys(), |key| self.fits(key, pattern))?
            || self.search(map, pattern, ":")?
            || (under_any_key.is_some() && any(map.values(), in_value)?))
    }

    fn fits(&self, value: &Value, pattern: &str) -> Result<bool> {
        let text = value.to_string().to_lowercase();
        match &self.regexes {
            Some(regexes) => any(regexes.get(pattern), |regex| regex.matches_start(&text)),
            None if self.is_exact => Ok(pattern.to_lowercase() == text),
            None => Ok(glob_matches(&pattern.to_lowercase(), &text)),
        }
    }
}

fn any<T>(items: impl IntoIterator<Item = T>, test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    items.into_iter().map(test).find(|outcome| *outcome != Ok(false)).unwrap_or(Ok(false))
}

fn descend<'a>(data: &'a Map, path: &str, delimiter: &str) -> Option<&'a Value> {
    match path.split_once(delimiter) {
        Some((top, rest)) => lookup(data, top)?.traverse(rest, delimiter),
        None => lookup(data, path),
    }
}

/// YAML makes numbers and booleans of some keys.
fn lookup<'a>(data: &'a Map, key: &str) -> Option<&'a Value> {
    let typed = || key.parse().map(Value::Int).or_else(|_| key.to_lowercase().parse().map(Value::Bool)).ok();
    data.get(key).or_else(|| data.get(&typed()?))
}
