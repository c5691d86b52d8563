//! Functions that show how their arguments arrived.

use crate::engine::{Ctx, Function, Identity, Keywords, Rest, args};
use crate::value::{Map, Result, Value, map, python};

args! {
    struct Arguments {
        /// Any values.
        args: Rest<Value>,
        /// Any keywords.
        kwargs: Keywords,
    }

    /// Return the arguments, as `args` and `kwargs`. The job adds keywords that start with `__pub_`.
    pub struct Arg as "test.arg", Reads { given: Arguments }

    /// Return the arguments, without keywords that start with `__`.
    pub struct ArgClean as "test.arg_clean", Reads { given: Arguments }

    /// Return the Python type of each argument.
    pub struct ArgType as "test.arg_type", Reads { given: Arguments }

    /// Return the arguments as Python would print them.
    pub struct ArgRepr as "test.arg_repr", Reads { given: Arguments }

    /// Return the keyword arguments.
    pub struct Kwarg as "test.kwarg", Reads {
        /// Any keywords.
        kwargs: Keywords,
    }

    /// Return the argument.
    pub struct Echo as "test.echo", Reads {
        /// Any value.
        text: Value,
    }

    /// Return the argument, to try an outputter on it.
    pub struct Outputter as "test.outputter", Reads {
        /// Any value.
        data: Value,
    }
}

/// The keywords, with those that Salt adds to a job's own function.
fn with_job(keywords: Keywords, cx: &Ctx) -> Map {
    let mut all = keywords.into_map();
    if !cx.is_called_directly() {
        return all;
    }
    if let Some(published) = cx.opts.get(Identity::PUBLISHED).and_then(Value::as_map) {
        all.extend(published.iter().map(|(name, value)| (format!("__pub_{name}").into(), value.clone())));
    } else {
        all.extend(map! {
            "__pub_fun" => &cx.request.function,
            "__pub_pid" => cx.host().own_pid(),
            "__pub_jid" => &cx.request.jid,
            "__pub_tgt" => "salt-call",
        });
    }
    all
}

fn both(args: impl Into<Value>, kwargs: impl Into<Value>) -> Result<Map> {
    Ok(map! { "args" => args.into(), "kwargs" => kwargs.into() })
}

fn python_type(value: &Value) -> Value {
    format!("<class '{}'>", python::type_name(value)).into()
}

impl Function for Arg {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        both(self.given.args.0, with_job(self.given.kwargs, cx))
    }
}

impl Function for ArgClean {
    type Output = Map;

    fn call(self, _: &Ctx) -> Result<Map> {
        let mut keywords = self.given.kwargs;
        keywords.0.retain(|given| !given.name.as_ref().is_some_and(|name| name.starts_with("__")));
        both(self.given.args.0, keywords.into_map())
    }
}

impl Function for ArgType {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let mut keywords = with_job(self.given.kwargs, cx);
        keywords.values_mut().for_each(|value| *value = python_type(value));
        both(Value::from_iter(self.given.args.0.iter().map(python_type)), keywords)
    }
}

impl Function for ArgRepr {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let comma = if self.given.args.0.len() == 1 { "," } else { "" };
        let list = Value::List(self.given.args.0).repr();
        both(format!("({}{comma})", &list[1..list.len() - 1]), Value::Map(with_job(self.given.kwargs, cx)).repr())
    }
}

impl Function for Kwarg {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        Ok(with_job(self.kwargs, cx))
    }
}

impl Function for Echo {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        Ok(self.text)
    }
}

impl Function for Outputter {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        Ok(self.data)
    }
}
