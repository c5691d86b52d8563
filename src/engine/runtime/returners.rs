//! Gives a job's result or a master's events to returners: natron's own, or the tree's `_returners`.

use super::with_job;
use crate::base::job::{Argument, Request};
use crate::base::{Error, Map, Result, Value};
use crate::engine::extensions::Kind;
use crate::engine::{Ctx, Identity, Upstream};

/// From a list, or text with commas.
pub fn names<'a>(given: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let texts =
        given.into_iter().flat_map(|it| it.as_list().unwrap_or(std::slice::from_ref(it))).filter_map(Value::as_str);
    let names = texts.flat_map(|text| text.split(',')).map(str::trim).filter(|name| !name.is_empty());
    names.collect::<indexmap::IndexSet<_>>().into_iter().map(Into::into).collect()
}

/// The names of a Python returner's functions.
const FOR_RESULTS: &str = "returner";
pub const FOR_EVENTS: &str = "event_return";

/// One that natron has. The tree's own of that name comes first.
pub struct Returner {
    pub names: &'static [&'static str],
    pub store: fn(&Ctx, &Delivery) -> Result<()>,
}

inventory::collect!(Returner);

pub struct Delivery<'a> {
    /// The name by which it was asked for.
    pub returner: &'a str,
    pub records: Records<'a>,
}

#[derive(Clone, Copy)]
pub enum Records<'a> {
    Result(&'a Map),
    /// Each has `tag` and `data`.
    Events(&'a [Value]),
}

/// Their names, sorted.
pub fn built_in() -> Vec<&'static str> {
    let mut names: Vec<_> = inventory::iter::<Returner>.into_iter().flat_map(|it| it.names).copied().collect();
    names.sort_unstable();
    names
}

/// `None` if it is the tree's.
pub fn find(cx: &Ctx, name: &str, purpose: &str) -> Result<Option<&'static Returner>> {
    let function = format!("{name}.{purpose}");
    if cx.definition(Kind::Returners, &function)?.is_some() {
        return Ok(None);
    }
    let missing = || {
        Error::unsupported(format!("the returner '{name}' is not available")).hint(format!(
            "natron has {}, and those in the tree's _returners, which a minion gets by saltutil.sync_returners",
            built_in().join(", ")
        ))
    };
    let found = inventory::iter::<Returner>.into_iter().find(|it| it.names.contains(&name));
    found.map(Some).ok_or_else(|| cx.why_absent(Kind::Returners, &function).unwrap_or_else(missing))
}

fn store(cx: &Ctx, returner: &str, records: Records) -> Result<()> {
    let (purpose, whole): (_, &dyn Fn() -> Value) = match records {
        Records::Result(result) => (FOR_RESULTS, &move || result.clone().into()),
        Records::Events(events) => (FOR_EVENTS, &move || events.to_vec().into()),
    };
    let stored = find(cx, returner, purpose).and_then(|found| match found {
        Some(own) => (own.store)(cx, &Delivery { returner, records }),
        None => cx
            .call_extension(Kind::Returners, &format!("{returner}.{purpose}"), vec![Argument::positional(whole())])
            .map(drop),
    });
    stored.map_err(|error| cx.secrets.masker().error(error).at(format_args!("The returner '{returner}' failed")))
}

pub fn store_events(cx: &Ctx, returner: &str, events: &[Value]) -> Result<()> {
    store(cx, returner, Records::Events(events))
}

fn with_returner<T>(
    name: &str,
    identity: &Identity,
    upstream: &dyn Upstream,
    work: impl FnOnce(&Ctx) -> Result<T>,
) -> Result<T> {
    with_job(&Request::own(&format!("{name}.{FOR_RESULTS}")), identity, upstream, work)
}

/// Before the job, so that it does not run when its result could not be stored.
pub fn require(names: &[String], identity: &Identity, upstream: &dyn Upstream) -> Result<()> {
    names
        .iter()
        .try_for_each(|name| with_returner(name, identity, upstream, |cx| find(cx, name, FOR_RESULTS).map(drop)))
}

/// Each is tried, whatever becomes of the others.
pub fn send(names: &[String], result: &Map, identity: &Identity, upstream: &dyn Upstream) -> Result<()> {
    let send = |name: &String| with_returner(name, identity, upstream, |cx| store(cx, name, Records::Result(result)));
    names.iter().map(send).fold(Ok(()), Result::and)
}
