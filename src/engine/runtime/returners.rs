//! Gives a job's result to the tree's `_returners`.

use super::with_job;
use crate::base::job::{Argument, Request};
use crate::base::{Error, Map, Result, Value};
use crate::engine::extensions::Kind;
use crate::engine::{Identity, Upstream};

/// From a list, or text with commas.
pub fn names<'a>(given: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let texts =
        given.into_iter().flat_map(|it| it.as_list().unwrap_or(std::slice::from_ref(it))).filter_map(Value::as_str);
    let names = texts.flat_map(|text| text.split(',')).map(str::trim).filter(|name| !name.is_empty());
    names.collect::<indexmap::IndexSet<_>>().into_iter().map(Into::into).collect()
}

/// Before the job, so that it does not run when its result could not be stored.
pub fn require(names: &[String], identity: &Identity, upstream: &dyn Upstream) -> Result<()> {
    names.iter().try_for_each(|name| {
        let function = format!("{name}.returner");
        with_job(&Request::own(&function), identity, upstream, |cx| {
            match cx.definition(Kind::Returners, &function)? {
                Some(_) => Ok(()),
                None => Err(cx.why_absent(Kind::Returners, &function).unwrap_or_else(|| {
                    Error::unsupported(format!("the returner '{name}' is not available")).hint(
                        "natron has only those in the tree's _returners; a minion gets them by saltutil.sync_returners",
                    )
                })),
            }
        })
    })
}

/// Each is tried, whatever becomes of the others.
pub fn send(names: &[String], result: &Map, identity: &Identity, upstream: &dyn Upstream) -> Result<()> {
    let send = |name: &String| {
        let (function, result) = (format!("{name}.returner"), vec![Argument::positional(result.clone())]);
        let sent = with_job(&Request::own(&function), identity, upstream, |cx| {
            cx.call_extension(Kind::Returners, &function, result).map_err(|error| cx.secrets.masker().error(error))
        });
        sent.map(drop).map_err(|error| error.at(format_args!("The returner '{name}' failed")))
    };
    names.iter().map(send).fold(Ok(()), Result::and)
}
