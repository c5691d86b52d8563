//! `rest_sample`: the web service of Salt's tutorial for proxies.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Call, setting};
use crate::base::{Error, Result, Value, json};
use crate::engine::Ctx;
use crate::host::web;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(super) fn answer(cx: &Ctx, Call { function, name, version }: &Call) -> Result<Option<Value>> {
    let get = |parts: &[&str]| {
        let base = setting(cx, "url").ok_or_else(|| Error::config("the proxy's settings have no `url`"))?.to_string();
        if let Some(part) = parts.iter().find(|part| part.trim_matches('.').is_empty()) {
            return Err(Error::invocation(format!("{part:?} is no name")));
        }
        let path: String = parts.iter().map(|part| format!("/{}", utf8_percent_encode(part, ESCAPED))).collect();
        match web::Client::new(cx.opts, true).ask(&format!("{}{path}", base.trim_end_matches('/')), &[], None)? {
            (200..300, body) => {
                json::parse(&body).map_err(|error| error.at(format_args!("the device's answer to {path}")))
            }
            (status, _) => Err(Error::execution(format!("the device answers {path} with the status {status}"))),
        }
    };
    Ok(Some(match (*function, function.split_once('_').unwrap_or_default()) {
        ("ping" | "alive", _) => get(&["ping"])?.get("ret").is_some_and(Value::is_truthy).into(),
        ("initialized", _) => true.into(),
        ("test_from_state", _) => "testvalue".into(),
        ("fix_outage", _) => get(&["fix_outage"])?,
        ("grains" | "grains_refresh", _) => get(&["info"])?,
        ("package_install", _) => get(&["package", "install", name, version.as_deref().unwrap_or("1.0")])?,
        (_, (kind @ ("package" | "service"), "list")) => get(&[kind, "list"])?,
        (
            _,
            (kind @ "package", verb @ ("remove" | "status"))
            | (kind @ "service", verb @ ("start" | "stop" | "restart" | "status")),
        ) => get(&[kind, verb, name])?,
        _ => return Ok(None),
    }))
}
