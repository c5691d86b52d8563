//! The `vault` external pillar.

use super::Compiler;
use crate::base::value::merge::Strategy;
use crate::base::{Error, Map, Result, Value, map};

impl Compiler<'_> {
    /// A secret that does not exist adds nothing. Any other failure is an error, though Salt only logs it.
    pub(super) fn vault(&self, setting: &Value, pillar: &Map) -> Result<Map> {
        let option = |key| setting.get(key).filter(|value| !value.is_null());
        let written = option("conf").or(option("path")).unwrap_or(setting).as_str().unwrap_or_default();
        let pattern = written.split(' ').find_map(|word| word.strip_prefix("path=")).unwrap_or(written);
        if pattern.is_empty() {
            return Err(Error::config("it has no path").hint("write `- vault: secret/salt`"));
        }
        let strategy =
            option("merge_strategy").map_or(Ok(self.strategy), |name| Strategy::from_name(&name.to_string()))?;
        let merges_lists = option("merge_lists").map_or(self.is_on("pillar_merge_lists"), Value::is_truthy);
        let (vault, mut found) = (self.cx.vault()?, Map::new());
        for path in self.vault_paths(pattern, pillar)? {
            strategy.merge(&mut found, vault.read(&path)?.unwrap_or_default(), merges_lists);
        }
        found.values().for_each(|value| self.cx.secrets.add_all(value));
        Ok(option("nesting_key").into_iter().fold(found, |found, key| map! { key.clone() => found }))
    }

    /// Fills in `{minion}` and `{pillar[a][b]}`. A list gives a path for each item, and a missing key gives none.
    fn vault_paths(&self, pattern: &str, pillar: &Map) -> Result<Vec<String>> {
        let field = pattern.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
        let Some((before, (name, after))) = field else { return Ok(vec![pattern.into()]) };
        let keys: Vec<_> = name.split(['[', ']']).filter(|key| !key.is_empty()).collect();
        let value = match keys[..] {
            ["minion"] => Some(self.cx.id.into()),
            // A host may send any overrides, and would so choose whose secrets it gets.
            ["pillar", first, ..] if self.query.overrides.contains_key(first) => {
                return Err(Error::execution(format!("`pillar=` cannot set '{first}', which chooses a path in Vault")));
            }
            ["pillar", ref below @ ..] => Value::from(pillar.clone()).traverse(&below.join(":"), ":").cloned(),
            _ => return Err(Error::config(format!("a path has {{{name}}}")).hint("use {minion} or {pillar[KEY]}")),
        };
        let fillings: Vec<_> = match value {
            Some(Value::List(items)) => items,
            Some(Value::Map(map)) => map.keys().cloned().collect(),
            one => one.into_iter().collect(),
        };
        let ends = self.vault_paths(after, pillar)?;
        Ok(fillings.iter().flat_map(|filling| ends.iter().map(move |end| format!("{before}{filling}{end}"))).collect())
    }
}
