//! Whether this host is one that a target or a top file means.

use super::Ctx;
use crate::base::target::{ANY_GRAIN, Kind, KnownGrains, Options, Target};
use crate::base::{ErrorKind, Map, Result, Value};

impl Ctx<'_> {
    /// Gathers only the grains that the expression reads, and the pillar only if the answer hangs on it.
    pub fn matches(&self, id: &str, expression: &str, kind: Kind, delimiter: &str) -> Result<bool> {
        let nodegroups = self.opts.get("nodegroups").and_then(Value::as_map).cloned().unwrap_or_default();
        let options =
            Options { delimiter: delimiter.into(), nodegroups, allows_glued_parentheses: true, ..Options::default() };
        let target = Target::parse(expression, kind, &options)?;
        let mut values = Map::new();
        for name in target.grain_names() {
            if name == ANY_GRAIN {
                values = self.grains.all()?;
            } else if let Some(grain) = self.grains.get(&name)? {
                values.insert(name.into(), grain);
            }
        }
        let grains = KnownGrains { values: &values, complete: true };
        if let Some(matched) = target.matches(id, &grains)? {
            return Ok(matched);
        }
        let pillar = self.pillar()?;
        let Some(values) = pillar.as_map() else { return Ok(false) };
        Ok(target.matches_with_pillar(id, &grains, &KnownGrains { values, complete: true })? == Some(true))
    }

    /// One entry of a top file: its key, and its items, among which `match: TYPE` may be.
    pub fn matches_top_entry(&self, expression: &str, items: &[Value]) -> Result<bool> {
        let named = items.iter().rev().find_map(|item| item.get("match"));
        let kind = named.map_or(Ok(Kind::Compound), |name| Kind::from_name(&name.to_string()))?;
        self.matches(self.id, expression, kind, ":").or_else(|error| match error.kind {
            // Salt passes over such an entry, so a tree that works there may have one.
            ErrorKind::Usage | ErrorKind::NoMatch => {
                log::error!("the top file's entry '{expression}' matches nothing: {error}");
                Ok(false)
            }
            _ => Err(error),
        })
    }
}
