//! Runs that are staged on a host, for someone to approve.

use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::files::stored::StoredMap;
use crate::engine::{Ctx, Keywords, functions};

/// The key of a request that lists what has to be masked when a later job shows it.
const SECRETS: &str = "secrets";

functions! {
    /// Make a dry run of `state.apply`, and keep it for `state.run_request`.
    struct Request as "state.request" => request {
        /// SLS names or globs; unless given, what the top file gives this host.
        mods: Value = None,
        /// The request's name.
        name: String = "default",
        /// Further arguments of `state.apply`.
        kwargs: Keywords,
    }

    /// Return the staged requests by name, each with its dry run.
    struct CheckRequest as "state.check_request", Reads => check_request {
        /// Return only this one.
        name: Option<String> = None,
    }

    /// Drop the staged requests. Returns false if there is none of the given name.
    struct ClearRequest as "state.clear_request" => clear_request {
        /// Drop only this one.
        name: Option<String> = None,
    }

    /// Apply a staged request, and drop it. Returns nothing if there is none.
    struct RunRequest as "state.run_request" => run_request {
        /// The request's name.
        name: String = "default",
        /// Arguments of `state.apply`, over those of the request.
        kwargs: Keywords,
    }
}

fn store(cx: &Ctx) -> Result<StoredMap> {
    StoredMap::in_cache(cx.opts, "req_state.p")
}

fn staged(cx: &Ctx) -> Result<Map> {
    let mut all = store(cx)?.read(cx.host())?;
    for request in all.values_mut() {
        if let Value::Map(request) = request {
            request.shift_remove(SECRETS).iter().for_each(|secrets| cx.secrets.add_all(secrets));
        }
    }
    Ok(all)
}

fn apply(cx: &Ctx, mods: &Value, options: &Map) -> Result<Value> {
    // The controller compiles only what the user has named, never what a host has on its disk.
    if cx.upstream.controller().is_some() {
        return Err(Error::unsupported("natron does not support state.request and state.run_request over SSH")
            .hint("use state.apply, first with test=True"));
    }
    let named = options.iter().map(|(name, value)| Argument::named(&name.to_string(), value.clone()));
    cx.call("state.apply", [Argument::positional(mods.clone())].into_iter().chain(named).collect())
}

fn request(args: Request, cx: &Ctx) -> Result<Value> {
    let mut options = args.kwargs.into_map();
    options.insert("test".into(), true.into());
    let results = apply(cx, &args.mods, &options)?;
    let mut request = map! { "test_run" => results.clone(), "mods" => args.mods, "kwargs" => options };
    let secrets = cx.secrets.within(&request.clone().into());
    request.extend((!secrets.is_empty()).then(|| (SECRETS.into(), secrets.to_value())));
    store(cx)?.edit(cx.host(), |all| all.insert(args.name.into(), request.into()))?;
    Ok(results)
}

fn check_request(args: CheckRequest, cx: &Ctx) -> Result<Value> {
    let mut all = staged(cx)?;
    let Some(name) = args.name.filter(|name| !name.is_empty()) else { return Ok(all.into()) };
    all.shift_remove(name.as_str()).ok_or_else(|| Error::execution(format!("No request '{name}' is staged")))
}

fn clear_request(args: ClearRequest, cx: &Ctx) -> Result<bool> {
    match args.name.filter(|name| !name.is_empty()) {
        Some(name) => store(cx)?.edit(cx.host(), |all| all.is_empty() || all.shift_remove(name.as_str()).is_some()),
        None => store(cx)?.remove(cx.host()).map(|()| true),
    }
}

fn run_request(args: RunRequest, cx: &Ctx) -> Result<Value> {
    let Some(request) = staged(cx)?.shift_remove(args.name.as_str()) else { return Ok(Map::new().into()) };
    let mut options = request.get("kwargs").and_then(Value::as_map).cloned().unwrap_or_default();
    options.retain(|name, _| !name.to_string().eq_ignore_ascii_case("test"));
    options.extend(args.kwargs.into_map());
    let test = options.iter().find(|(name, _)| name.to_string().eq_ignore_ascii_case("test"));
    let is_dry_run = super::is_dry_run(cx, &test.map(|(_, test)| test.clone()).unwrap_or_default())?;
    let results = apply(cx, request.get("mods").unwrap_or(&Value::Null), &options)?;
    // A list holds the reasons why no state ran.
    if !is_dry_run && results.as_map().is_some() {
        store(cx)?.edit(cx.host(), |all| all.shift_remove(args.name.as_str()))?;
    }
    Ok(results)
}
