//! Functions that show how their arguments arrived.

use crate::base::value::python;
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Keywords, Rest, functions};

functions! {
    struct Arguments {
        /// Any values.
        args: Rest<Value>,
        /// Any keywords.
        kwargs: Keywords,
    }

    /// Return the arguments, as `args` and `kwargs`. The job adds keywords that start with `__pub_`.
    pub struct Arg as "test.arg", Reads => arg { given: Arguments }

    /// Return the arguments, without keywords that start with `__`.
    pub struct ArgClean as "test.arg_clean", Reads => arg_clean { given: Arguments }

    /// Return the Python type of each argument.
    pub struct ArgType as "test.arg_type", Reads => arg_type { given: Arguments }

    /// Return the arguments as Python would print them.
    pub struct ArgRepr as "test.arg_repr", Reads => arg_repr { given: Arguments }

    /// Return the keyword arguments.
    pub struct Kwarg as "test.kwarg", Reads => kwarg {
        /// Any keywords.
        kwargs: Keywords,
    }

    /// Return the argument.
    pub struct Echo as "test.echo", Reads => echo {
        /// Any value.
        text: Value,
    }

    /// Return the argument, to try an outputter on it.
    pub struct Outputter as "test.outputter", Reads => outputter {
        /// Any value.
        data: Value,
    }
}

/// The keywords, with those that Salt adds to a job's own function.
fn with_job(keywords: Keywords, cx: &Ctx) -> Map {
    let mut all = keywords.into_map();
    all.extend(cx.is_called_directly().then(|| cx.published_keywords()).into_iter().flatten());
    all
}

fn both(args: impl Into<Value>, kwargs: impl Into<Value>) -> Result<Map> {
    Ok(map! { "args" => args.into(), "kwargs" => kwargs.into() })
}

fn python_type(value: &Value) -> Value {
    format!("<class '{}'>", python::type_name(value)).into()
}

fn arg(args: Arg, cx: &Ctx) -> Result<Map> {
    both(args.given.args.0, with_job(args.given.kwargs, cx))
}

fn arg_clean(args: ArgClean, _: &Ctx) -> Result<Map> {
    let mut keywords = args.given.kwargs;
    keywords.0.retain(|given| !given.name.as_ref().is_some_and(|name| name.starts_with("__")));
    both(args.given.args.0, keywords.into_map())
}

fn arg_type(args: ArgType, cx: &Ctx) -> Result<Map> {
    let mut keywords = with_job(args.given.kwargs, cx);
    keywords.values_mut().for_each(|value| *value = python_type(value));
    both(Value::from_iter(args.given.args.0.iter().map(python_type)), keywords)
}

fn arg_repr(args: ArgRepr, cx: &Ctx) -> Result<Map> {
    let comma = if args.given.args.0.len() == 1 { "," } else { "" };
    let list = Value::List(args.given.args.0).repr();
    both(format!("({}{comma})", &list[1..list.len() - 1]), Value::Map(with_job(args.given.kwargs, cx)).repr())
}

fn kwarg(args: Kwarg, cx: &Ctx) -> Result<Map> {
    Ok(with_job(args.kwargs, cx))
}

fn echo(args: Echo, _: &Ctx) -> Result<Value> {
    Ok(args.text)
}

fn outputter(args: Outputter, _: &Ctx) -> Result<Value> {
    Ok(args.data)
}
