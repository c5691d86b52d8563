//! The proxy types. Each answers the functions of one of Salt's `_proxy` modules, by their names.

mod dummy;
mod rest_sample;
pub mod terminal;

use crate::base::job::Argument;
use crate::base::{Error, ErrorKind, Result, Value};
use crate::engine::Ctx;
use crate::engine::extensions::Kind;

/// A call of a built-in type. `name` and `version` are the only arguments that any of its functions has.
struct Call<'a> {
    function: &'a str,
    name: String,
    version: Option<String>,
}

pub fn proxy_type<'c>(cx: &'c Ctx) -> Result<&'c str> {
    cx.policy
        .proxy_type
        .as_deref()
        .ok_or_else(|| Error::execution("this is no proxy minion").hint("see `natron proxy`"))
}

pub fn call(cx: &Ctx, function: &str, arguments: Vec<Argument>) -> Result<Value> {
    let lacking = format!("'{}.{function}' is not available.", proxy_type(cx)?);
    call_if_offered(cx, function, arguments)?.ok_or_else(|| Error::new(ErrorKind::UnknownFunction, lacking))
}

/// The tree's `_proxy` comes before a built-in type of its name.
pub fn call_if_offered(cx: &Ctx, function: &str, arguments: Vec<Argument>) -> Result<Option<Value>> {
    let own = proxy_type(cx)?;
    if cx.index().modules(Kind::Proxy, own).next().is_some() {
        let name = format!("{own}.{function}");
        return match cx.call_if_defined(Kind::Proxy, &name, &arguments)? {
            Some((answer, _)) => Ok(Some(answer)),
            None => cx.why_absent(Kind::Proxy, &name).map_or(Ok(None), Err),
        };
    }
    let given = |key: &str| arguments.iter().find(|it| it.name.as_deref() == Some(key)).map(|it| &it.value);
    let name = given("name").or(arguments.first().map(|it| &it.value)).map(Value::to_string).unwrap_or_default();
    let call = Call { function, name, version: given("version").filter(|it| it.is_truthy()).map(Value::to_string) };
    Ok(match (own, function) {
        ("dummy", _) => dummy::answer(cx, &call)?,
        ("rest_sample", _) => rest_sample::answer(cx, &call)?,
        ("ssh_sample", _) => terminal::answer_as_sample(cx, &call)?,
        ("ssh", "ping") => Some(terminal::send(cx, vec![String::new()]).map(|_| true)?.into()),
        ("ssh", "cli") => terminal::send(cx, vec![call.name])?.pop().map(Into::into),
        ("deltaproxy", "ping") => Some(true.into()),
        ("ssh" | "deltaproxy", _) => None,
        _ => {
            return Err(Error::config(format!("there is no proxy type {own}")).hint(format!(
                "put {own}.py into the tree's _proxy; natron has dummy, rest_sample, ssh_sample, ssh and deltaproxy"
            )));
        }
    })
}

fn setting<'c>(cx: &'c Ctx, key: &str) -> Option<&'c Value> {
    cx.opts.get("proxy")?.get(key)
}

/// [`call`] for a change. The job fails if the device says that it has refused.
pub fn change(cx: &Ctx, function: &str, arguments: Vec<Argument>) -> Result<Value> {
    let answer = call(cx, function, arguments)?;
    Ok(if is_refusal(&answer) { cx.failing(answer) } else { answer })
}

pub fn is_refusal(answer: &Value) -> bool {
    answer.get("ret").unwrap_or(answer) == &Value::Bool(false)
}
