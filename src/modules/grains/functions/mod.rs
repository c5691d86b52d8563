//! `grains.*`: read and store facts about the host.

mod store;

use crate::base::pattern::glob_matches;
use crate::base::value::{merge, python};
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, Ignored, Rest, functions};

functions! {
    /// Return a grain, or a part of one.
    ///
    /// Example:
    ///
    ///     natron ssh '*' grains.get ip4_interfaces:eth0
    struct Get as "grains.get" | "grains.fetch", Reads => get {
        /// A name, or a path such as `ip4_interfaces:eth0:0`.
        key: String,
        /// What to return if there is no such grain.
        default: Value = "",
        /// What separates the steps of the path.
        delimiter: String = ":",
        _ordered: Ignored = true,
    }

    /// Return a map of the named grains.
    ///
    /// Example:
    ///
    ///     natron ssh '*' grains.item os osrelease --out=table
    struct Item as "grains.item", Reads => item {
        /// Names or paths.
        args: Rest<String>,
        /// What stands for a grain that does not exist.
        default: Value = "",
        /// What separates the steps of a path.
        delimiter: String = ":",
        /// Mask the host's names and serial number.
        sanitize: bool = false,
    }

    /// Return all grains.
    ///
    /// Example:
    ///
    ///     natron ssh web1 grains.items
    struct Items as "grains.items", Reads => items {
        /// Mask the host's names and serial number.
        sanitize: bool = false,
    }

    /// List the names of all grains.
    struct Ls as "grains.ls", Reads => ls {}

    /// Tell whether a grain exists.
    struct HasValue as "grains.has_value", Reads => has_value {
        /// A name or a path.
        key: String,
    }

    /// Tell whether a grain and a value read the same as text.
    struct Equals as "grains.equals", Reads => equals {
        /// A name or a path.
        key: String,
        /// The value to compare with.
        value: Value,
    }

    /// Pick the entry of a map whose key matches a grain.
    struct FilterBy as "grains.filter_by", Reads => filter_by {
        /// The choices. Its keys may hold wildcards.
        lookup_dict: Map,
        /// The grain's name or path. Of a list, the first item that matches counts.
        grain: String = "os_family",
        /// A map to merge into the result.
        merge: Value = None,
        /// The key to use if none matches.
        default: Value = "default",
        /// The key of an entry that the result is merged into.
        base: Value = None,
    }
}

fn get(args: Get, cx: &Ctx) -> Result<Value> {
    Ok(cx.grain(&args.key, &args.delimiter)?.unwrap_or(args.default))
}

fn item(args: Item, cx: &Ctx) -> Result<Map> {
    let mut grains = Map::new();
    for key in args.args.0 {
        let grain = cx.grain(&key, &args.delimiter)?;
        grains.insert(key.into(), grain.unwrap_or_else(|| args.default.clone()));
    }
    Ok(if args.sanitize { sanitized(grains) } else { grains })
}

fn items(args: Items, cx: &Ctx) -> Result<Map> {
    let grains = cx.grains.all()?;
    Ok(if args.sanitize { sanitized(grains) } else { grains })
}

fn sanitized(mut grains: Map) -> Map {
    for (name, value) in &mut grains {
        *value = match name.as_str().unwrap_or_default() {
            "host" | "localhost" | "nodename" => "MINION".into(),
            "fqdn" | "id" => "MINION.DOMAINNAME".into(),
            "domain" => "DOMAINNAME".into(),
            "serialnumber" => {
                let serial = value.to_string();
                let shown = serial.chars().count() * 3 / 4;
                serial.chars().enumerate().map(|(at, c)| if at < shown { c } else { 'X' }).collect::<String>().into()
            }
            _ => continue,
        };
    }
    grains
}

fn ls(_: Ls, cx: &Ctx) -> Result<Vec<Value>> {
    let mut names: Vec<_> = cx.grains.all()?.into_keys().collect();
    names.sort_by(python::order);
    Ok(names)
}

fn has_value(args: HasValue, cx: &Ctx) -> Result<bool> {
    Ok(cx.grain(&args.key, ":")?.is_some())
}

fn equals(args: Equals, cx: &Ctx) -> Result<bool> {
    Ok(cx.grain(&args.key, ":")?.map(|grain| grain.to_string()).unwrap_or_default() == args.value.to_string())
}

fn filter_by(args: FilterBy, cx: &Ctx) -> Result<Value> {
    choose(cx.grain(&args.grain, ":")?, &args.lookup_dict, args.merge, &args.default, &args.base)
}

/// The entry of `choices` for `value`, between the entry `base` and `merge`.
pub fn choose(value: Option<Value>, choices: &Map, merge: Value, default: &Value, base: &Value) -> Result<Value> {
    let candidates = match value {
        Some(Value::List(items)) => items,
        other => other.into_iter().collect(),
    };
    let matching = candidates.iter().find_map(|candidate| {
        let (_, choice) = choices.iter().find(|(key, _)| glob_matches(&key.to_string(), &candidate.to_string()))?;
        (!choice.is_null()).then_some(choice)
    });
    let chosen = matching.or(choices.get(default)).cloned().unwrap_or_default();
    let chosen = match (choices.get(base).filter(|_| base.is_truthy()).cloned(), chosen) {
        (Some(base), Value::Null) => base,
        (Some(Value::Map(base)), Value::Map(chosen)) => merged(base, chosen),
        (Some(Value::Map(_)), _) => {
            return Err(Error::execution("filter_by default and look-up values must both be dictionaries."));
        }
        (_, chosen) => chosen,
    };
    match (chosen, merge) {
        (chosen, merge) if !merge.is_truthy() => Ok(chosen),
        (Value::Null, merge @ Value::Map(_)) => Ok(merge),
        (Value::Map(chosen), Value::Map(merge)) => Ok(merged(chosen, merge)),
        (other, Value::Map(_)) => Err(Error::execution(format!("filter_by cannot merge into {}", other.kind()))),
        _ => Err(Error::execution("filter_by merge argument must be a dictionary.")),
    }
}

fn merged(mut base: Map, update: Map) -> Value {
    merge::recursive(&mut base, update);
    base.into()
}
