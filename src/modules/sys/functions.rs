//! `sys.*`: what the functions are, and what they take.

use crate::base::pattern::glob_matches;
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, FunctionEntry, Rest, Shape, functions, registry};

functions! {
    /// Return the documentation of functions.
    struct Doc as "sys.doc", Reads => doc {
        /// Modules, functions or wildcard patterns; by default all.
        args: Rest<String>,
    }

    /// List functions.
    struct ListFunctions as "sys.list_functions", Reads => list_functions {
        /// Modules, functions or wildcard patterns; by default all.
        args: Rest<String>,
    }

    /// List modules.
    struct ListModules as "sys.list_modules", Reads => list_modules {
        /// Modules or wildcard patterns; by default all.
        args: Rest<String>,
    }

    /// Return the documentation of states.
    struct StateDoc as "sys.state_doc", Reads => state_doc { selection: StateSelection }

    /// List states.
    struct ListStateFunctions as "sys.list_state_functions", Reads => list_state_functions { selection: StateSelection }

    /// List the modules that have states.
    struct ListStateModules as "sys.list_state_modules", Reads => list_state_modules { selection: StateSelection }

    struct StateSelection {
        /// Modules, states or wildcard patterns; by default all.
        args: Rest<String>,
    }

    /// Return the arguments of functions, and their defaults.
    struct Argspec as "sys.argspec", Reads => argspec {
        /// A module, a function or a wildcard pattern; by default all.
        module: String = "",
    }

    /// Do nothing: natron's modules are built in.
    struct ReloadModules as "sys.reload_modules", Reads => reload_modules {}
}

fn module_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The names that any of the patterns select, sorted.
fn select(cx: &Ctx, patterns: &[String]) -> Vec<&'static str> {
    select_from(
        registry::function_names().into_iter().filter(|name| cx.require_function(name).is_ok()).collect(),
        patterns,
    )
}

fn select_from(mut names: Vec<&'static str>, patterns: &[String]) -> Vec<&'static str> {
    let selects = |pattern: &String, name| {
        pattern.is_empty() || pattern.trim_end_matches('.') == module_of(name) || glob_matches(pattern, name)
    };
    names.retain(|name| patterns.is_empty() || patterns.iter().any(|pattern| selects(pattern, name)));
    names
}

fn describe(cx: &Ctx, patterns: &[String], description: fn(&FunctionEntry) -> Value) -> Result<Map> {
    select(cx, patterns).into_iter().map(|name| Ok((name.into(), description(registry::function(name)?)))).collect()
}

fn doc(args: Doc, cx: &Ctx) -> Result<Map> {
    describe(cx, &args.args.0, |entry| entry.signature.doc().into())
}

fn list_functions(args: ListFunctions, cx: &Ctx) -> Result<Vec<&'static str>> {
    Ok(select(cx, &args.args.0))
}

fn list_modules(args: ListModules, cx: &Ctx) -> Result<Vec<&'static str>> {
    let mut modules: Vec<_> = select(cx, &args.args.0).into_iter().map(module_of).collect();
    modules.dedup();
    Ok(modules)
}

impl StateSelection {
    fn names(&self, cx: &Ctx) -> Vec<&'static str> {
        let usable = registry::state_names().into_iter().filter(|name| cx.require_state(name).is_ok());
        select_from(usable.collect(), &self.args.0)
    }
}

fn state_doc(args: StateDoc, cx: &Ctx) -> Result<Map> {
    let doc = |name| registry::state(name).map(|entry| entry.signature.doc());
    Ok(args.selection.names(cx).into_iter().map(|name| (name.into(), doc(name).into())).collect())
}

fn list_state_functions(args: ListStateFunctions, cx: &Ctx) -> Result<Vec<&'static str>> {
    Ok(args.selection.names(cx))
}

fn list_state_modules(args: ListStateModules, cx: &Ctx) -> Result<Vec<&'static str>> {
    let mut modules: Vec<_> = args.selection.names(cx).into_iter().map(module_of).collect();
    modules.dedup();
    Ok(modules)
}

fn argspec(args: Argspec, cx: &Ctx) -> Result<Map> {
    describe(cx, &[args.module], |entry| {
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

fn reload_modules(_: ReloadModules, _: &Ctx) -> Result<Value> {
    Ok(Value::Null)
}
