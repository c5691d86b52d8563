//! `defaults.*`: a formula's default values, and merging others over them.

use crate::engine::{Ctx, Entry, Function, args};
use crate::value::merge::recursive_with;
use crate::value::{Error, Map, Result, Value, json, yaml};

pub const FUNCTIONS: &[Entry] =
    &[Entry::of::<Get>(), Entry::of::<Merge>(), Entry::of::<Update>(), Entry::of::<Deepcopy>()];

args! {
    /// Return a value from a formula's `defaults.yaml` or `defaults.json`.
    struct Get as "defaults.get", Reads {
        /// The formula's folder and then a path, such as `nginx:server:port`.
        key: String,
        /// What to return if there is no such value.
        default: Value = "",
    }

    /// Merge one map into another, at every depth.
    struct Merge as "defaults.merge", Reads {
        /// The map to merge into.
        dest: Option<Map>,
        /// The map whose values win.
        src: Option<Map>,
        /// Add to lists instead of replacing them.
        merge_lists: bool = false,
        /// In a template, change `dest` itself.
        in_place: bool = true,
        /// Take `None` for an empty map.
        convert_none: bool = true,
    }

    /// Merge each value of a map over the same defaults.
    struct Update as "defaults.update", Reads {
        /// A map of maps.
        dest: Option<Map>,
        /// The defaults.
        defaults: Option<Map>,
        /// Add to lists instead of replacing them.
        merge_lists: bool = true,
        /// In a template, change `dest` itself.
        in_place: bool = true,
        /// Take `None` for an empty map.
        convert_none: bool = true,
    }

    /// Return a copy that shares nothing with the original.
    struct Deepcopy as "defaults.deepcopy", Reads {
        /// The original.
        source: Value,
    }
}

impl Function for Get {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let (formula, path) = self.key.split_once(':').unwrap_or((&self.key, ""));
        let mut defaults = Value::Null;
        for format in ["yaml", "json"] {
            let file = format!("{formula}/defaults.{format}");
            let Some(content) = cx.files.read("base", &file)? else { continue };
            let (text, origin) = (String::from_utf8_lossy(&content), format!("salt://{file}"));
            let text = text.trim_start_matches('\u{feff}');
            let loaded = if format == "yaml" {
                yaml::load(text, &origin)?
            } else {
                json::parse(text).map_err(|error| error.at(origin))?
            };
            defaults = if loaded.is_truthy() { loaded } else { Map::new().into() };
            break;
        }
        Ok(if path.is_empty() { defaults } else { defaults.traverse(path, ":").cloned().unwrap_or(self.default) })
    }
}

fn or_empty(map: Option<Map>, name: &str, may_be_none: bool) -> Result<Map> {
    map.or(may_be_none.then(Map::new)).ok_or_else(|| Error::invocation(format!("'{name}' must be a map, not None")))
}

impl Function for Merge {
    type Output = Map;

    fn call(self, _: &Ctx) -> Result<Map> {
        let mut merged = or_empty(self.dest, "dest", self.convert_none && !self.in_place)?;
        recursive_with(&mut merged, or_empty(self.src, "src", self.convert_none)?, self.merge_lists);
        Ok(merged)
    }
}

impl Function for Update {
    type Output = Map;

    fn call(self, _: &Ctx) -> Result<Map> {
        let defaults = or_empty(self.defaults, "defaults", self.convert_none)?;
        let mut nodes = or_empty(self.dest, "dest", self.convert_none && !self.in_place)?;
        for (name, node) in &mut nodes {
            let mut merged = defaults.clone();
            match std::mem::take(node) {
                Value::Map(own) => recursive_with(&mut merged, own, self.merge_lists),
                Value::Null if self.convert_none => {}
                other => return Err(Error::invocation(format!("'{name}' must be a map, not {}", other.kind()))),
            }
            *node = merged.into();
        }
        Ok(nodes)
    }
}

impl Function for Deepcopy {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        Ok(self.source)
    }
}
