//! The functions that write the grains file.

use crate::engine::{Cosmetic, Ctx, Function, GrainChange, args};
use crate::value::{Map, Result, Value, map};

args! {
    /// Store grains in the grains file, and return them.
    pub struct Setvals as "grains.setvals" {
        /// Names and values.
        grains: Map,
        /// Remove a grain whose value is `None`.
        destructive: bool = false,
        _refresh_pillar: Cosmetic = true,
    }

    /// Store one grain in the grains file, and return it.
    pub struct Setval as "grains.setval" {
        /// The name. Unlike in `grains.set`, it is not a path.
        key: String,
        /// The value.
        val: Value,
        /// Remove the grain if the value is `None`.
        destructive: bool = false,
        _refresh_pillar: Cosmetic = true,
    }

    /// Store a grain or a part of one, and return `result`, `comment` and `changes`.
    pub struct Set as "grains.set" {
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
    pub struct Delval as "grains.delval" {
        /// A name or a path.
        key: String,
        /// Remove the key too.
        destructive: bool = false,
        /// Do so even to a list or map.
        force: bool = false,
    }

    /// Remove a grain.
    pub struct Delkey as "grains.delkey" {
        /// A name or a path.
        key: String,
        /// Do so even to a list or map.
        force: bool = false,
    }

    /// Add a value to a list grain, which is made if need be.
    pub struct Append as "grains.append" {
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
    pub struct Remove as "grains.remove" {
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
enum Plan {
    Change(GrainChange),
    Needless(String),
    Refused(String),
}

/// Returns the plan that was carried out.
fn carry_out(cx: &Ctx, make_plan: &dyn Fn() -> Result<Plan>) -> Result<Plan> {
    let mut last = Plan::Needless(String::new());
    cx.grains.store(cx.host(), &mut || {
        last = make_plan()?;
        Ok(if let Plan::Change(change) = &last { vec![change.clone()] } else { Vec::new() })
    })?;
    if let Plan::Refused(_) = last {
        cx.set_retcode(1);
    }
    Ok(last)
}

/// The grain as it was stored, or else the reason why not.
impl From<Plan> for Value {
    fn from(plan: Plan) -> Self {
        match plan {
            Plan::Change((name, value)) => map! { name => value }.into(),
            Plan::Needless(reason) | Plan::Refused(reason) => reason.into(),
        }
    }
}

/// The change to a whole grain that puts `value` at a path in it; `None` removes what is there.
fn put(cx: &Ctx, mut path: &str, delimiter: &str, mut value: Option<Value>, force: bool) -> Result<Plan> {
    while let Some((above, step)) = path.rsplit_once(delimiter) {
        value = Some(match cx.grain(above, delimiter)?.unwrap_or_else(|| Map::new().into()) {
            Value::Map(map) => put_in_map(map, step, value),
            Value::List(items) => put_in_list(items, step, value),
            other if force || other.as_str() == Some(step) => put_in_map(Map::new(), step, value),
            other => {
                return Ok(Plan::Refused(format!(
                    "The key '{above}' value is '{other}', which is different from the provided key '{step}'. \
                     Use 'force=True' to overwrite."
                )));
            }
        });
        path = above;
    }
    Ok(Plan::Change((path.into(), value)))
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

impl Function for Setvals {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let change = |(name, value): (Value, Value)| (name, (!self.destructive || !value.is_null()).then_some(value));
        cx.grains.store(cx.host(), &mut || Ok(self.grains.clone().into_iter().map(change).collect()))?;
        Ok(self.grains)
    }
}

impl Function for Setval {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let grains = map! { self.key => self.val };
        Setvals { grains, destructive: self.destructive, _refresh_pillar: Cosmetic }.call(cx)
    }
}

impl Set {
    fn plan(&self, cx: &Ctx) -> Result<Plan> {
        let is_nested = |value: &Value| matches!(value, Value::List(_) | Value::Map(_));
        let removes = self.destructive && self.val.is_null();
        let obstacle = match cx.grain(&self.key, &self.delimiter)? {
            Some(old) if old == self.val && !removes => return Ok(Plan::Needless("Grain is already set".into())),
            Some(old) if !self.force && is_nested(&old) => "but is",
            Some(old) if !self.force && !old.is_null() && is_nested(&self.val) => "and the given value is",
            _ => return put(cx, &self.key, &self.delimiter, (!removes).then(|| self.val.clone()), self.force),
        };
        let key = &self.key;
        Ok(Plan::Refused(format!("The key '{key}' exists {obstacle} a dict or a list. Use 'force=True' to overwrite.")))
    }
}

impl Function for Set {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let (comment, changes, result) = match carry_out(cx, &|| self.plan(cx))? {
            Plan::Needless(comment) => (comment, Map::new().into(), true),
            Plan::Refused(comment) => (comment, Map::new().into(), false),
            change => (String::new(), Value::from(change), true),
        };
        Ok(map! { "comment" => comment, "changes" => changes, "result" => result })
    }
}

impl Function for Delval {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let Self { key, destructive, force } = self;
        Set { key, val: Value::Null, force, destructive, delimiter: ":".into() }.call(cx)
    }
}

impl Function for Delkey {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        Delval { key: self.key, destructive: true, force: self.force }.call(cx)
    }
}

fn not_a_list(key: &str) -> Result<Plan> {
    Ok(Plan::Refused(format!("The key {key} is not a valid list")))
}

impl Function for Append {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let Self { key, val, convert, delimiter } = &self;
        let plan = || {
            let mut items = match cx.grain(key, delimiter)? {
                Some(Value::List(items)) => items,
                Some(_) if !convert => return not_a_list(key),
                other => other.into_iter().filter(|value| !value.is_null()).collect(),
            };
            if items.contains(val) {
                return Ok(Plan::Needless(format!("The val {val} was already in the list {key}")));
            }
            items.extend_from_slice(val.as_list().unwrap_or(std::slice::from_ref(val)));
            put(cx, key, delimiter, Some(items.into()), false)
        };
        carry_out(cx, &plan).map(Into::into)
    }
}

impl Function for Remove {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let Self { key, val, delimiter } = &self;
        let plan = || {
            let Value::List(mut items) = cx.grain(key, delimiter)?.unwrap_or(Value::List(Vec::new())) else {
                return not_a_list(key);
            };
            let Some(index) = items.iter().position(|item| item == val) else {
                return Ok(Plan::Needless(format!("The val {val} was not in the list {key}")));
            };
            items.remove(index);
            put(cx, key, delimiter, Some(items.into()), false)
        };
        carry_out(cx, &plan).map(Into::into)
    }
}
