//! `sys.*`: what the functions are, and what they take.

use std::collections::BTreeSet;

use crate::base::pattern::glob_matches;
use crate::base::{Map, Result, Value, map};
use crate::engine::extensions::Kind;
use crate::engine::{Ctx, Rest, Shape, Signature, functions, registry};

functions! {
    /// Return the documentation of functions.
    ///
    /// Example:
    ///
    ///     natron ssh web1 sys.doc cmd.run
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

    /// Load the tree's extensions anew, for the rest of this job.
    struct ReloadModules as "sys.reload_modules", Reads => reload_modules {}
}

fn module_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The names of natron's and the tree's functions or states that any of the patterns select, sorted.
fn select(cx: &Ctx, kind: Kind, patterns: &[String]) -> Result<Vec<String>> {
    let built_in = if kind == Kind::States { registry::state_names() } else { registry::function_names() };
    let mut names: BTreeSet<String> = built_in.into_iter().map(Into::into).collect();
    // Python need not start for a module that the tree has no part in.
    for module in patterns.iter().map(|pattern| module_of(pattern)).chain(patterns.is_empty().then_some("")) {
        names.extend(cx.extension_names(kind, if module.contains(['*', '?', '[']) { "" } else { module })?);
    }
    let selects = |pattern: &String, name| {
        pattern.is_empty() || pattern.trim_end_matches('.') == module_of(name) || glob_matches(pattern, name)
    };
    let is_usable =
        |name: &str| if kind == Kind::States { cx.require_state(name) } else { cx.require_function(name) }.is_ok();
    let is_selected = |name| patterns.is_empty() || patterns.iter().any(|pattern| selects(pattern, name));
    Ok(names.iter().filter(|name| is_usable(name) && is_selected(name)).cloned().collect())
}

fn modules(names: Vec<String>) -> Vec<String> {
    let mut modules: Vec<_> = names.iter().map(|name| module_of(name).into()).collect();
    modules.dedup();
    modules
}

fn describe(cx: &Ctx, patterns: &[String], description: fn(&Signature) -> Value) -> Result<Map> {
    select(cx, Kind::Modules, patterns)?
        .iter()
        .map(|name| Ok((name.into(), description(cx.function_signature(name)?))))
        .collect()
}

fn doc(args: Doc, cx: &Ctx) -> Result<Map> {
    describe(cx, &args.args.0, |signature| signature.doc().into())
}

fn list_functions(args: ListFunctions, cx: &Ctx) -> Result<Vec<String>> {
    select(cx, Kind::Modules, &args.args.0)
}

fn list_modules(args: ListModules, cx: &Ctx) -> Result<Vec<String>> {
    select(cx, Kind::Modules, &args.args.0).map(modules)
}

fn state_doc(args: StateDoc, cx: &Ctx) -> Result<Map> {
    let doc = |name: &String| {
        let own = cx.definition(Kind::States, name)?.map(|definition| definition.signature);
        Ok((name.into(), own.or(registry::state(name).map(|entry| &entry.signature)).map(Signature::doc).into()))
    };
    select(cx, Kind::States, &args.selection.args.0)?.iter().map(doc).collect()
}

fn list_state_functions(args: ListStateFunctions, cx: &Ctx) -> Result<Vec<String>> {
    select(cx, Kind::States, &args.selection.args.0)
}

fn list_state_modules(args: ListStateModules, cx: &Ctx) -> Result<Vec<String>> {
    select(cx, Kind::States, &args.selection.args.0).map(modules)
}

fn argspec(args: Argspec, cx: &Ctx) -> Result<Map> {
    describe(cx, &[args.module], |signature| {
        let parameters = signature.flattened();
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

fn reload_modules(_: ReloadModules, cx: &Ctx) -> Result<Value> {
    cx.extensions.reload();
    Ok(Value::Null)
}
