//! `environ.*`: natron's own environment variables.

use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Identity, Ignored, OneOrMany, functions};
use crate::host::Observer;

functions! {
    /// Return an environment variable.
    struct Get as "environ.get", Reads => get {
        /// Its name.
        key: String,
        /// What to return if it is not set.
        default: Value = "",
    }

    /// Tell whether an environment variable is set.
    struct HasValue as "environ.has_value", Reads => has_value {
        /// Its name.
        key: String,
        /// The value that it must have.
        value: Option<String> = None,
    }

    /// Return a map of the named environment variables.
    struct Item as "environ.item", Reads => item {
        /// Their names.
        keys: OneOrMany<String>,
        /// What stands for one that is not set.
        default: Value = "",
    }

    /// Return all environment variables.
    struct Items as "environ.items", Reads => items {}

    /// Set an environment variable for the rest of the job, and return its value.
    struct Setval as "environ.setval" => setval {
        /// Its name.
        key: String,
        /// Text, or False to clear it.
        val: Value,
        /// False unsets it, rather than leaving it empty.
        false_unsets: bool = false,
        _permanent: Ignored = false,
    }

    /// Set environment variables for the rest of the job, and return their values.
    struct Setenv as "environ.setenv" => setenv {
        /// For each name, text or False to clear it.
        environ: Map,
        manner: SetOptions,
    }

    pub struct SetOptions {
        /// False unsets a variable, rather than leaving it empty.
        false_unsets: bool = false,
        /// Clear all other variables.
        clear_all: bool = false,
        /// Refused on a minion, whose later jobs would not see the change. Elsewhere no job outlives the run.
        update_minion: bool = false,
        _permanent: Ignored = false,
    }
}

pub fn variables() -> Map {
    let text = |part: std::ffi::OsString| Value::from(&*part.to_string_lossy());
    Observer.environment().into_iter().map(|(name, value)| (text(name), text(value))).collect()
}

fn get(args: Get, _: &Ctx) -> Result<Value> {
    Ok(variables().swap_remove(args.key.as_str()).unwrap_or(args.default))
}

fn has_value(args: HasValue, _: &Ctx) -> Result<bool> {
    let found = variables().swap_remove(args.key.as_str());
    Ok(found.is_some_and(|found| args.value.is_none_or(|wanted| found == wanted.into())))
}

fn item(args: Item, _: &Ctx) -> Result<Map> {
    let all = variables();
    Ok(args.keys.0.iter().map(|key| (key.into(), all.get(key.as_str()).unwrap_or(&args.default).clone())).collect())
}

fn items(_: Items, _: &Ctx) -> Result<Map> {
    Ok(variables())
}

impl SetOptions {
    /// Each variable's new value, or None to unset it.
    pub fn plan(&self, identity: &Identity, wanted: Map) -> Result<Map> {
        if self.update_minion && identity.published.is_some() {
            return Err(Error::unsupported("natron does not support the argument 'update_minion' on a minion")
                .hint("set the variable in the minion's service instead"));
        }
        let others = variables().into_keys().filter(|name| self.clear_all && !wanted.contains_key(name));
        let others: Vec<_> = others.map(|name| (name, Value::Bool(false))).collect();
        let checked = |(name, value): (Value, Value)| match value {
            _ if name.as_str().is_none_or(|name| name.is_empty() || name.contains(['=', '\0'])) => {
                Err(Error::execution(format!("{} is not the name of an environment variable", name.repr())))
            }
            Value::Bool(false) => Ok((name, (!self.false_unsets).then_some("").into())),
            Value::Str(ref text) if !text.contains('\0') => Ok((name, value)),
            _ => Err(Error::execution(format!("The value of {name} must be text or False")).hint("put it in quotes")),
        };
        others.into_iter().chain(wanted).map(checked).collect()
    }
}

pub fn set(cx: &Ctx, plan: Map) -> Result<Map> {
    plan.iter().try_for_each(|(name, value)| cx.host().set_variable(&name.to_string(), value.as_str()))?;
    Ok(plan)
}

fn setval(args: Setval, cx: &Ctx) -> Result<Option<Value>> {
    let false_unsets = args.false_unsets;
    let manner = SetOptions { false_unsets, clear_all: false, update_minion: false, _permanent: Ignored };
    Ok(set(cx, manner.plan(cx.identity, map! { args.key => args.val })?)?.pop().map(|(_, value)| value))
}

fn setenv(args: Setenv, cx: &Ctx) -> Result<Map> {
    set(cx, args.manner.plan(cx.identity, args.environ)?)
}
