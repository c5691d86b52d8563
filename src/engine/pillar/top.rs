//! The pillar's top files: which SLS names this host gets from each environment.

use indexmap::{IndexMap, IndexSet};

use super::Compiler;
use crate::base::value::merge::Strategy;
use crate::base::{Error, Map, Result, Value};
use crate::render::Template;

/// Each environment's entries, by target. A later file replaces an earlier one's entry.
type Top = IndexMap<String, IndexMap<String, Vec<Value>>>;

#[derive(Default)]
pub(super) struct Matches {
    pub names: IndexSet<String>,
    /// Those under `ignore_missing`.
    pub optional: IndexSet<String>,
}

impl Compiler<'_> {
    pub(super) fn matches(&self, errors: &mut Vec<String>) -> Result<IndexMap<String, Matches>> {
        let mut matches: IndexMap<String, Matches> = IndexMap::new();
        for (saltenv, mut entries) in self.top(errors) {
            if self.pillarenv().is_some_and(|only| only != saltenv) {
                continue;
            }
            entries.sort_by_cached_key(|_, items| {
                option(items, "order").and_then(|n| n.to_string().parse().ok()).unwrap_or(0_i64)
            });
            for (expression, items) in entries {
                if self.cx.matches_top_entry(&expression, &items)? {
                    let names = || items.iter().filter_map(Value::as_str).map(str::to_owned);
                    let found = matches.entry(saltenv.clone()).or_default();
                    found.names.extend(names());
                    if option(&items, "ignore_missing").is_some_and(Value::is_truthy) {
                        found.optional.extend(names());
                    }
                }
            }
        }
        let order = self.cx.opts.get("env_order").and_then(Value::as_list).unwrap_or_default();
        matches.sort_by_cached_key(|saltenv, _| {
            order.iter().position(|name| name.as_str() == Some(saltenv)).unwrap_or(usize::MAX)
        });
        Ok(matches)
    }

    pub(super) fn top(&self, errors: &mut Vec<String>) -> Top {
        let only = self.pillarenv().or((self.strategy == Strategy::None).then(|| self.dynamic_env()));
        let mut top = Top::new();
        for saltenv in self.source.environments(self.dynamic_env()) {
            if only.is_none_or(|only| only == saltenv)
                && let Err(error) = self.add_environment(&saltenv, &mut top)
            {
                errors.push(self.failure("Primary Top file", &error));
            }
        }
        top
    }

    fn add_environment(&self, saltenv: &str, top: &mut Top) -> Result<()> {
        let path = self.text("state_top").unwrap_or("top.sls").trim_start_matches("salt://").trim_start_matches('/');
        let Some(text) = self.source.read(saltenv, self.dynamic_env(), path)? else { return Ok(()) };
        for name in self.add_file(saltenv, path, &text, top)? {
            let missing = || Error::config(format!("{path} includes '{name}', which does not exist"));
            let (included, text) = self.find(&name.to_string(), saltenv)?.ok_or_else(missing)?;
            self.add_file(saltenv, &included, &text, top)?;
        }
        Ok(())
    }

    /// Returns the names that the file includes.
    fn add_file(&self, saltenv: &str, path: &str, text: &str, top: &mut Top) -> Result<Vec<Value>> {
        let template = Template { text, origin: path, saltenv, path: Some(path), sls: Some(""), variables: Map::new() };
        let entries = |value: Value, what: &str| match value {
            Value::Map(map) => Ok(map),
            Value::Null => Ok(Map::new()),
            other => Err(Error::config(format!("{path}: {what} must be a map, not {}", other.kind()))),
        };
        let mut environments = entries(self.render(&template)?, "a top file")?;
        let includes = environments.shift_remove("include").and_then(|names| names.as_list().map(<[_]>::to_vec));
        for (name, targets) in environments {
            for (target, items) in entries(targets, &format!("the environment '{name}'"))? {
                let Value::List(items) = items else {
                    return Err(Error::config(format!("{path}: '{target}' must have a list of SLS names")));
                };
                top.entry(name.to_string()).or_default().insert(target.to_string(), items);
            }
        }
        Ok(includes.unwrap_or_default())
    }
}

fn option<'a>(items: &'a [Value], name: &str) -> Option<&'a Value> {
    items.iter().rev().find_map(|item| item.get(name))
}
