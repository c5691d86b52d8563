//! `defaults.*`: a formula's default values, and merging others over them.

use crate::base::value::merge::recursive_with;
use crate::base::{Error, Map, Result, Value, json, yaml};
use crate::engine::{Ctx, functions};

functions! {
    /// Return a value from a formula's `defaults.yaml` or `defaults.json`.
    struct Get as "defaults.get", Reads => get {
        /// The formula's folder and then a path, such as `nginx:server:port`.
        key: String,
        /// What to return if there is no such value.
        default: Value = "",
    }

    /// Merge one map into another, at every depth.
    struct Merge as "defaults.merge", Reads => merge {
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
    struct Update as "defaults.update", Reads => update {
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
    struct Deepcopy as "defaults.deepcopy", Reads => deepcopy {
        /// The original.
        source: Value,
    }
}

fn get(args: Get, cx: &Ctx) -> Result<Value> {
    let (formula, path) = args.key.split_once(':').unwrap_or((&args.key, ""));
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
    Ok(if path.is_empty() { defaults } else { defaults.traverse(path, ":").cloned().unwrap_or(args.default) })
}

fn or_empty(map: Option<Map>, name: &str, may_be_none: bool) -> Result<Map> {
    map.or(may_be_none.then(Map::new)).ok_or_else(|| Error::invocation(format!("'{name}' must be a map, not None")))
}

fn merge(args: Merge, _: &Ctx) -> Result<Map> {
    let mut merged = or_empty(args.dest, "dest", args.convert_none && !args.in_place)?;
    recursive_with(&mut merged, or_empty(args.src, "src", args.convert_none)?, args.merge_lists);
    Ok(merged)
}

fn update(args: Update, _: &Ctx) -> Result<Map> {
    let defaults = or_empty(args.defaults, "defaults", args.convert_none)?;
    let mut nodes = or_empty(args.dest, "dest", args.convert_none && !args.in_place)?;
    for (name, node) in &mut nodes {
        let mut merged = defaults.clone();
        match std::mem::take(node) {
            Value::Map(own) => recursive_with(&mut merged, own, args.merge_lists),
            Value::Null if args.convert_none => {}
            other => return Err(Error::invocation(format!("'{name}' must be a map, not {}", other.kind()))),
        }
        *node = merged.into();
    }
    Ok(nodes)
}

fn deepcopy(args: Deepcopy, _: &Ctx) -> Result<Value> {
    Ok(args.source)
}
