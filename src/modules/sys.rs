//! `sys.*`: what the functions are, and what they take.

use crate::engine::{Ctx, Entry, Function, Rest, Shape, args};
use crate::value::pattern::glob_matches;
use crate::value::{Map, Result, Value, map};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Doc>(),
    Entry::of::<ListFunctions>(),
    Entry::of::<ListModules>(),
    Entry::of::<StateDoc>(),
    Entry::of::<ListStateFunctions>(),
    Entry::of::<ListStateModules>(),
    Entry::of::<Argspec>(),
    Entry::of::<ReloadModules>(),
];

args! {
    /// Return the documentation of functions.
    struct Doc as "sys.doc", Reads {
        /// Modules, functions or wildcard patterns; by default all.
        args: Rest<String>,
    }

    /// List functions.
    struct ListFunctions as "sys.list_functions", Reads {
        /// Modules, functions or wildcard patterns; by default all.
        args: Rest<String>,
    }

    /// List modules.
    struct ListModules as "sys.list_modules", Reads {
        /// Modules or wildcard patterns; by default all.
        args: Rest<String>,
    }

    /// Return the documentation of states.
    struct StateDoc as "sys.state_doc", Reads { selection: StateSelection }

    /// List states.
    struct ListStateFunctions as "sys.list_state_functions", Reads { selection: StateSelection }

    /// List the modules that have states.
    struct ListStateModules as "sys.list_state_modules", Reads { selection: StateSelection }

    struct StateSelection {
        /// Modules, states or wildcard patterns; by default all.
        args: Rest<String>,
    }

    /// Return the arguments of functions, and their defaults.
    struct Argspec as "sys.argspec", Reads {
        /// A module, a function or a wildcard pattern; by default all.
        module: String = "",
    }

    /// Do nothing: natron's modules are built in.
    struct ReloadModules as "sys.reload_modules", Reads {}
}

fn module_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The names that any of the patterns select, sorted.
fn select(cx: &Ctx, patterns: &[String]) -> Vec<&'static str> {
    select_from(cx.registry.names().into_iter().filter(|name| cx.require_function(name).is_ok()).collect(), patterns)
}

fn select_from(mut names: Vec<&'static str>, patterns: &[String]) -> Vec<&'static str> {
    let selects = |pattern: &String, name| {
        pattern.is_empty() || pattern.trim_end_matches('.') == module_of(name) || glob_matches(pattern, name)
    };
    names.retain(|name| patterns.is_empty() || patterns.iter().any(|pattern| selects(pattern, name)));
    names
}

fn describe(cx: &Ctx, patterns: &[String], description: fn(&Entry) -> Value) -> Result<Map> {
    select(cx, patterns).into_iter().map(|name| Ok((name.into(), description(cx.registry.find(name)?)))).collect()
}

impl Function for Doc {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        describe(cx, &self.args.0, |entry| entry.signature.doc().into())
    }
}

impl Function for ListFunctions {
    type Output = Vec<&'static str>;

    fn call(self, cx: &Ctx) -> Result<Self::Output> {
        Ok(select(cx, &self.args.0))
    }
}

impl Function for ListModules {
    type Output = Vec<&'static str>;

    fn call(self, cx: &Ctx) -> Result<Self::Output> {
        let mut modules: Vec<_> = select(cx, &self.args.0).into_iter().map(module_of).collect();
        modules.dedup();
        Ok(modules)
    }
}

impl StateSelection {
    fn names(&self, cx: &Ctx) -> Vec<&'static str> {
        let usable = cx.registry.state_names().into_iter().filter(|name| cx.require_state(name).is_ok());
        select_from(usable.collect(), &self.args.0)
    }
}

impl Function for StateDoc {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let doc = |name| cx.registry.state(name).map(|entry| entry.signature.doc());
        Ok(self.selection.names(cx).into_iter().map(|name| (name.into(), doc(name).into())).collect())
    }
}

impl Function for ListStateFunctions {
    type Output = Vec<&'static str>;

    fn call(self, cx: &Ctx) -> Result<Self::Output> {
        Ok(self.selection.names(cx))
    }
}

impl Function for ListStateModules {
    type Output = Vec<&'static str>;

    fn call(self, cx: &Ctx) -> Result<Self::Output> {
        let mut modules: Vec<_> = self.selection.names(cx).into_iter().map(module_of).collect();
        modules.dedup();
        Ok(modules)
    }
}

impl Function for Argspec {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        describe(cx, &[self.module], |entry| {
            let parameters = entry.signature.flattened();
            let named = || parameters.iter().filter(|parameter| parameter.is_named());
            let or_none = |value: Value| if value.is_truthy() { value } else { Value::Null };
            let specification = map! {
                "args" => or_none(named().map(|parameter| parameter.name()).collect()),
                "defaults" => or_none(named().filter_map(|parameter| parameter.default_value()).collect()),
                "varargs" => or_none(parameters.iter().any(|p| matches!(p.shape, Shape::Rest)).into()),
                "kwargs" => or_none(parameters.iter().any(|p| matches!(p.shape, Shape::Keywords)).into()),
            };
            specification.into()
        })
    }
}

impl Function for ReloadModules {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        Ok(Value::Null)
    }
}
