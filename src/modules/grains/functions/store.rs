//! The functions that write the grains file.

use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, GrainChange, Ignored, functions};

functions! {
    /// Store grains in the grains file, and return them.
    pub struct Setvals as "grains.setvals" => setvals {
        /// Names and values.
        grains: Map,
        /// Remove a grain whose value is `None`.
        destructive: bool = false,
        _refresh_pillar: Ignored = true,
    }

    /// Store one grain in the grains file, and return it.
    ///
    /// Example:
    ///
    ///     natron ssh 'web*' grains.setval role web
    pub struct Setval as "grains.setval" => setval {
        /// The name. Unlike in `grains.set`, it is not a path.
        key: String,
        /// The value.
        val: Value,
        /// Remove the grain if the value is `None`.
        destructive: bool = false,
        _refresh_pillar: Ignored = true,
    }

    /// Store a grain or a part of one, and return `result`, `comment` and `changes`.
    pub struct Set as "grains.set" => set {
        /// A name or a path.
        key: String,
        /// The value.
        val: Value = "",
        /// Allow a list or map to replace another value, or to be replaced.
        force: bool = false,
        /// Remove the key if the value is `None`.
        destructive: bool = false,
        /// What separates the steps of the path.
        delimiter: String = ":",
    }

    /// Set a grain to `None`.
    pub struct Delval as "grains.delval" => delval {
        /// A name or a path.
        key: String,
        /// Remove the key too.
        destructive: bool = false,
        /// Do so even to a list or map.
        force: bool = false,
    }

    /// Remove a grain.
    pub struct Delkey as "grains.delkey" => delkey {
        /// A name or a path.
        key: String,
        /// Do so even to a list or map.
        force: bool = false,
    }

    /// Add a value to a list grain, which is made if need be.
    pub struct Append as "grains.append" => append {
        /// A name or a path.
        key: String,
        /// The value, or a list of values.
        val: Value,
        /// Turn a grain that is no list into one.
        convert: bool = false,
        /// What separates the steps of the path.
        delimiter: String = ":",
    }

    /// Take a value out of a list grain.
    pub struct Remove as "grains.remove" => remove {
        /// A name or a path.
        key: String,
        /// The value.
        val: Value,
        /// What separates the steps of the path.
        delimiter: String = ":",
    }
}

/// What a function makes of the grains that it finds.
#[derive(Clone)]
enum GrainsPlan {
    Change(GrainChange),
    Needless(String),
    Refused(String),
}

/// Returns the plan that was carried out.
fn carry_out(cx: &Ctx, make_plan: &dyn Fn() -> Result<GrainsPlan>) -> Result<GrainsPlan> {
    let mut last = GrainsPlan::Needless(String::new());
    cx.grains.store(cx.host(), &mut || {
        last = make_plan()?;
        Ok(if let GrainsPlan::Change(change) = &last { vec![change.clone()] } else { Vec::new() })
    })?;
    if let GrainsPlan::Refused(_) = last {
        cx.set_retcode(1);
    }
    Ok(last)
}

/// The grain as it was stored, or else the reason why not.
impl From<GrainsPlan> for Value {
    fn from(plan: GrainsPlan) -> Self {
        match plan {
            GrainsPlan::Change((name, value)) => map! { name => value }.into(),
            GrainsPlan::Needless(reason) | GrainsPlan::Refused(reason) => reason.into(),
        }
    }
}

/// The change to a whole grain that puts `value` at a path in it; `None` removes what is there.
fn put(cx: &Ctx, mut path: &str, delimiter: &str, mut value: Option<Value>, force: bool) -> Result<GrainsPlan> {
    while let Some((above, step)) = path.rsplit_once(delimiter) {
        value = Some(match cx.grain(above, delimiter)?.unwrap_or_else(|| Map::new().into()) {
            Value::Map(map) => put_in_map(map, step, value),
            Value::List(items) => put_in_list(items, step, value),
            other if force || other.as_str() == Some(step) => put_in_map(Map::new(), step, value),
            other => {
                return Ok(GrainsPlan::Refused(format!(
                    "The key '{above}' value is '{other}', which is different from the provided key '{step}'. \
                     Use 'force=True' to overwrite."
                )));
            }
        });
        path = above;
    }
    Ok(GrainsPlan::Change((path.into(), value)))
}

fn put_in_map(mut map: Map, step: &str, value: Option<Value>) -> Value {
    // A path finds the key 80 as well as '80'.
    let key = map.keys().find(|key| key.to_string() == step).cloned().unwrap_or_else(|| step.into());
    match value {
        Some(value) => map.insert(key, value),
        None => map.shift_remove(&key),
    };
    map.into()
}

fn put_in_list(mut items: Vec<Value>, step: &str, value: Option<Value>) -> Value {
    let named = items.iter().position(|item| item.as_str() == Some(step) || item.get(step).is_some());
    let counted = step.parse().ok().filter(|index| *index < items.len());
    match (named, counted, value) {
        (Some(index), _, value) => {
            items[index] = put_in_map(items[index].as_map().cloned().unwrap_or_default(), step, value);
            if !items[index].is_truthy() {
                items.remove(index);
            }
        }
        (None, Some(index), Some(value)) => items[index] = value,
        (None, Some(index), None) => drop(items.remove(index)),
        (None, None, value) => items.extend(value.map(|value| map! { step => value }.into())),
    }
    items.into()
}

fn setvals(args: Setvals, cx: &Ctx) -> Result<Map> {
    let change = |(name, value): (Value, Value)| (name, (!args.destructive || !value.is_null()).then_some(value));
    cx.grains.store(cx.host(), &mut || Ok(args.grains.clone().into_iter().map(change).collect()))?;
    Ok(args.grains)
}

fn setval(args: Setval, cx: &Ctx) -> Result<Map> {
    let grains = map! { args.key => args.val };
    setvals(Setvals { grains, destructive: args.destructive, _refresh_pillar: Ignored }, cx)
}

impl Set {
    fn plan(&self, cx: &Ctx) -> Result<GrainsPlan> {
        let is_nested = |value: &Value| matches!(value, Value::List(_) | Value::Map(_));
        let removes = self.destructive && self.val.is_null();
        let obstacle = match cx.grain(&self.key, &self.delimiter)? {
            Some(old) if old == self.val && !removes => return Ok(GrainsPlan::Needless("Grain is already set".into())),
            Some(old) if !self.force && is_nested(&old) => "but is",
            Some(old) if !self.force && !old.is_null() && is_nested(&self.val) => "and the given value is",
            _ => return put(cx, &self.key, &self.delimiter, (!removes).then(|| self.val.clone()), self.force),
        };
        let key = &self.key;
        Ok(GrainsPlan::Refused(format!(
            "The key '{key}' exists {obstacle} a dict or a list. Use 'force=True' to overwrite."
        )))
    }
}

fn set(args: Set, cx: &Ctx) -> Result<Map> {
    let (comment, changes, result) = match carry_out(cx, &|| args.plan(cx))? {
        GrainsPlan::Needless(comment) => (comment, Map::new().into(), true),
        GrainsPlan::Refused(comment) => (comment, Map::new().into(), false),
        change => (String::new(), Value::from(change), true),
    };
    Ok(map! { "comment" => comment, "changes" => changes, "result" => result })
}

fn delval(Delval { key, destructive, force }: Delval, cx: &Ctx) -> Result<Map> {
    set(Set { key, val: Value::Null, force, destructive, delimiter: ":".into() }, cx)
}

fn delkey(args: Delkey, cx: &Ctx) -> Result<Map> {
    delval(Delval { key: args.key, destructive: true, force: args.force }, cx)
}

fn not_a_list(key: &str) -> Result<GrainsPlan> {
    Ok(GrainsPlan::Refused(format!("The key {key} is not a valid list")))
}

fn append(args: Append, cx: &Ctx) -> Result<Value> {
    let Append { key, val, convert, delimiter } = &args;
    let plan = || {
        let mut items = match cx.grain(key, delimiter)? {
            Some(Value::List(items)) => items,
            Some(_) if !convert => return not_a_list(key),
            other => other.into_iter().filter(|value| !value.is_null()).collect(),
        };
        if items.contains(val) {
            return Ok(GrainsPlan::Needless(format!("The val {val} was already in the list {key}")));
        }
        items.extend_from_slice(val.as_list().unwrap_or(std::slice::from_ref(val)));
        put(cx, key, delimiter, Some(items.into()), false)
    };
    carry_out(cx, &plan).map(Into::into)
}

fn remove(args: Remove, cx: &Ctx) -> Result<Value> {
    let Remove { key, val, delimiter } = &args;
    let plan = || {
        let Value::List(mut items) = cx.grain(key, delimiter)?.unwrap_or(Value::List(Vec::new())) else {
            return not_a_list(key);
        };
        let Some(index) = items.iter().position(|item| item == val) else {
            return Ok(GrainsPlan::Needless(format!("The val {val} was not in the list {key}")));
        };
        items.remove(index);
        put(cx, key, delimiter, Some(items.into()), false)
    };
    carry_out(cx, &plan).map(Into::into)
}
