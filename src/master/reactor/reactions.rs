//! Renders a reaction file for one event, and reads what it asks for.

use std::path::Path;

use crate::base::job::{self, Argument, Request};
use crate::base::pattern::matching_files;
use crate::base::{Error, Map, Result, Value, map, text};
use crate::engine::orchestrator::{Family, MasterCall, Step};
use crate::engine::{Ctx, Url};
use crate::master::bus::Event;
use crate::master::runners::{Run, on_master};
use crate::pki::State;
use crate::render::Template;

pub enum Action {
    Job(Box<Step>),
    Call(MasterCall),
}

/// Each with its ID, in order. A fault in one leaves the others.
pub fn render(file: &str, event: &Event, data: Value, run: &mut Run) -> Result<Vec<(String, Result<Action>)>> {
    let variables = map! { "tag" => &event.tag, "data" => data };
    // As for a built-in function, git's remotes are taken as they are.
    on_master(run, &Request::own("test.ping"), |cx| {
        let mut all = Vec::new();
        for (origin, url, text) in sources(cx, file)? {
            let (saltenv, path) = match &url {
                Url::Salt { saltenv, path } => (&**saltenv, Some(&**path)),
                _ => ("base", None),
            };
            let template =
                Template { text: &text, origin: &origin, saltenv, path, sls: None, variables: variables.clone() };
            let Value::Map(high) = cx.render_untrusted(&template).map_err(|error| cx.secrets.masker().error(error))?
            else {
                return Err(Error::config(format!("{origin} does not render to a map of reactions")));
            };
            let source = Source { text: &text, event: event.packed() };
            for (id, body) in high {
                let malformed =
                    || Error::config(format!("{origin}: {id} must name a function, such as local.state.apply"));
                for (function, given) in body.as_map().ok_or_else(malformed)? {
                    let mut given = if given.is_null() { Some(Map::new()) } else { pairs(given) }
                        .ok_or_else(|| Error::config(format!("{origin}: each item of {id} must be `name: value`")))?;
                    let order = match given.shift_remove("order") {
                        Some(Value::Str(word)) => Some(if word == "last" { i64::MAX } else { i64::MIN }),
                        order => order.and_then(|it| it.as_int()),
                    };
                    all.push((order.unwrap_or(10_000), id.to_string(), read(&function.to_string(), given, &source)));
                }
            }
        }
        all.sort_by_key(|(order, ..)| *order);
        Ok(all.into_iter().map(|(_, id, action)| (id, action)).collect())
    })
}

/// A path may be a glob.
fn sources(cx: &Ctx, file: &str) -> Result<Vec<(String, Url, String)>> {
    let names: Vec<_> = match file.starts_with("salt://") {
        true => vec![file.to_owned()],
        false => matching_files(&std::path::absolute(Path::new(file)).unwrap_or_default())
            .iter()
            .map(|it| it.display().to_string())
            .collect(),
    };
    let missing = || Error::config(format!("there is no file {file}"));
    let load = |name: String| {
        let url = Url::parse(&name, "base")?;
        let text = text::decode(cx.files.load(&url)?.ok_or_else(missing)?.to_vec(), &name)?;
        Ok((name, url, text))
    };
    if names.is_empty() { Err(missing()) } else { names.into_iter().map(load).collect() }
}

/// A map, or a list of maps.
fn pairs(value: &Value) -> Option<Map> {
    let maps: Option<Vec<_>> =
        value.as_list().unwrap_or(std::slice::from_ref(value)).iter().map(Value::as_map).collect();
    Some(maps?.into_iter().flatten().map(|(key, value)| (key.clone(), value.clone())).collect())
}

fn named(all: Map) -> impl Iterator<Item = Argument> {
    all.into_iter().map(|(name, value)| Argument::named(&name.to_string(), value))
}

/// Takes `args`, or else `arg` and `kwarg`.
fn take_arguments(given: &mut Map, takes_list: bool) -> Result<Vec<Argument>> {
    let [args, arg, kwarg] = ["args", "arg", "kwarg"].map(|key| given.shift_remove(key).filter(|it| !it.is_null()));
    let positional = |list: Value| match list {
        Value::List(items) => items.into_iter().map(Argument::positional).collect(),
        one => vec![Argument::positional(one)],
    };
    let keywords = |key, value: &Value| {
        pairs(value).ok_or_else(|| Error::config(format!("`{key}` must give each argument's name")))
    };
    match args {
        Some(_) if arg.is_some() || kwarg.is_some() => {
            Err(Error::config("`args` cannot be used with `arg` or `kwarg`"))
        }
        Some(list) if takes_list && pairs(&list).is_none() => Ok(positional(list)),
        Some(args) => Ok(named(keywords("args", &args)?).collect()),
        None => {
            let kwarg = kwarg.map(|it| keywords("kwarg", &it)).transpose()?.unwrap_or_default();
            Ok(arg.map(positional).unwrap_or_default().into_iter().chain(named(kwarg)).collect())
        }
    }
}

fn read(name: &str, mut given: Map, source: &Source) -> Result<Action> {
    let (kind, function) = name.split_once('.').unwrap_or((name, ""));
    let mut arguments = take_arguments(&mut given, kind == "caller")?;
    let call = |family, function: &str, arguments| {
        Ok(Action::Call(MasterCall { family, function: function.into(), arguments }))
    };
    match kind {
        "local" | "cmd" => {
            arguments.iter().try_for_each(|argument| source.refuse_hidden_keyword(argument))?;
            read_job(function, arguments, given).map(|step| Action::Job(step.into()))
        }
        "runner" | "wheel" => {
            arguments.extend(named(given));
            if matches!(name, "wheel.key.accept" | "wheel.key.reject" | "wheel.key.delete") {
                arguments.iter_mut().for_each(|argument| source.take_id_literally(argument));
            }
            call(if kind == "runner" { Family::Runner } else { Family::Wheel }, function, arguments)
        }
        "caller" if !given.is_empty() => {
            Err(Error::config("a caller reaction takes only `args`, or `arg` and `kwarg`"))
        }
        "caller" => call(Family::Runner, "salt.cmd", [vec![Argument::positional(function)], arguments].concat()),
        _ => {
            Err(Error::config(format!("{name} is no reaction"))
                .hint("start it with local., runner., wheel. or caller."))
        }
    }
}

/// What a reaction was rendered from.
struct Source<'a> {
    text: &'a str,
    event: &'a [u8],
}

impl Source<'_> {
    fn is_in_event(&self, word: &str) -> bool {
        memchr::memmem::find(self.event, word.as_bytes()).is_some()
    }

    /// Among the positional arguments, a minion takes `name=value` and a marked map for keywords.
    fn refuse_hidden_keyword(&self, Argument { name, value, .. }: &Argument) -> Result<()> {
        let is_keyword = |word: &str| {
            let name = job::arguments_from_words(&[word.into()], &[]).pop().and_then(|it| it.name);
            name.is_some_and(|name| self.is_in_event(&format!("{name}="))) && !self.text.contains(word)
        };
        if name.is_some() || !(value.as_str().is_some_and(is_keyword) || value.get("__kwarg__").is_some()) {
            return Ok(());
        }
        Err(Error::execution("the event's data would set a keyword").hint("name the arguments, below `args`"))
    }

    /// Anyone may offer a key called `*`.
    fn take_id_literally(&self, Argument { name, value, .. }: &mut Argument) {
        if name.as_ref().is_none_or(|name| name == "match") && value.as_str().is_some_and(|id| self.is_in_event(id)) {
            *value = Value::Map(State::ALL.iter().map(|it| (it.folder().into(), vec![value.clone()].into())).collect());
        }
    }
}

fn read_job(function: &str, arguments: Vec<Argument>, mut given: Map) -> Result<Step> {
    let target =
        given.shift_remove("tgt").filter(Value::is_truthy).ok_or_else(|| Error::config("`tgt` is missing or empty"))?;
    let target_type = given.shift_remove("tgt_type").map_or("glob".into(), |it| it.to_string());
    given.retain(|key, _| !matches!(key.as_str(), Some("name" | "timeout")));
    let is_field = |key: &Value| matches!(key.as_str(), Some("ret" | "ret_config" | "ret_kwargs" | "metadata"));
    let (options, others): (Map, Map) = given.into_iter().partition(|(key, _)| is_field(key));
    // Salt passes over these, and so would make a real run of `test: True`.
    if let Some(key) = others.keys().next() {
        return Err(
            Error::config(format!("a local reaction has no `{key}`")).hint("put the function's arguments below `args`")
        );
    }
    Ok(Step { target, target_type, function: function.into(), arguments, options, ..Step::default() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::yaml;

    fn described(name: &str, given: &str) -> Result<String> {
        let given = pairs(&yaml::load(given, "test").unwrap()).unwrap();
        Ok(match read(name, given, &Source { text: "test=True runas=nobody", event: b"test= runas=root web*" })? {
            Action::Job(step) => {
                format!("{} {} {}", step.target, step.function, job::arguments::to_list(&step.arguments))
            }
            Action::Call(call) => format!("{} {}", call.function, job::arguments::to_list(&call.arguments)),
        })
    }

    #[test]
    fn both_styles_of_arguments_are_read() {
        for (name, given, expected) in [
            (
                "local.a.b",
                "[tgt: w, arg: [x, test=True], kwarg: {k: 1}]",
                "w a.b ['x', 'test=True', {'k': 1, '__kwarg__': True}]",
            ),
            ("cmd.a.b", "[tgt: w, args: [k: 1]]", "w a.b [{'k': 1, '__kwarg__': True}]"),
            ("runner.a.b", "[k: 1]", "a.b [{'k': 1, '__kwarg__': True}]"),
            ("wheel.a.b", "[args: {k: 1}]", "a.b [{'k': 1, '__kwarg__': True}]"),
            ("caller.a.b", "[args: [x]]", "salt.cmd ['a.b', 'x']"),
        ] {
            assert_eq!(described(name, given).unwrap(), expected);
        }
        assert!(described("wheel.key.delete", "[match: 'web*']").unwrap().contains("'minions': ['web*']"));
        assert!(described("wheel.key.delete", "[match: 'db*']").unwrap().contains("'match': 'db*'"));
        assert!(described("local.a.b", "[tgt: w, arg: [{__kwarg__: true}]]").is_err());
        assert!(described("caller.a.b", "[args: [x], test: true]").is_err());
        for given in ["[tgt: w, test: true]", "[tgt: '']", "[tgt: w, arg: [runas=root]]", "[tgt: w, args: [x]]"] {
            assert!(described("local.a.b", given).is_err(), "{given}");
        }
    }
}
