//! Jinja's filters on lists and dicts.

use super::arguments::{self, Arguments, Filter, flag, given};
use super::text_methods;
use crate::render::jinja::fault::{Fault, Outcome, fail};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::limits;
use crate::render::jinja::object::{Kind, Object, Sequence, binary, sort_by_keys};
use crate::render::jinja::text::Text;

pub fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "length" | "count" => {
            |_, name, value, arguments| arguments.none(name).and_then(|()| Ok(value.length()?.into()))
        }
        "list" => |_, name, value, arguments| arguments.none(name).and_then(|()| value.items()).map(Object::list),
        "first" | "last" | "random" => pick,
        "min" | "max" => extreme,
        "reverse" => reverse,
        "join" => join,
        "sort" => sort,
        "dictsort" => dictsort,
        "items" => items,
        "map" => map,
        "select" | "reject" | "selectattr" | "rejectattr" => select,
        "groupby" => groupby,
        "sum" => sum,
        "batch" | "slice" => divide,
        _ => return None,
    })
}

/// A part of an item, named by a path such as `address.0`. With no path, the item.
fn part(interpreter: &Interpreter, item: &Object, path: Option<&Object>, default: Option<&Object>) -> Outcome<Object> {
    let steps = match path {
        None | Some(Object::None) => Vec::new(),
        Some(Object::Str(path)) => {
            path.split('.').map(|step| step.parse::<usize>().map_or_else(|_| step.into(), Object::from)).collect()
        }
        Some(key) => vec![key.clone()],
    };
    steps.iter().try_fold(item.clone(), |item, step| {
        let found = interpreter.item(&item, step)?;
        Ok(default.filter(|default| found.is_undefined() && !default.is_none()).cloned().unwrap_or(found))
    })
}

fn folded(key: Object, case_sensitive: bool) -> Object {
    key.as_str().filter(|_| !case_sensitive).map(|text| text.to_lowercase().into()).unwrap_or(key)
}

/// A number or boolean, so that `sort('name')` is an error and not a reversal.
fn is_reversed(argument: Option<Object>) -> Outcome<bool> {
    Ok(argument.map_or(Ok(0), |argument| argument.integer())? != 0)
}

fn pick(interpreter: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    arguments.none(name)?;
    let items = match value {
        Object::Sequence(items) => items.clone(),
        _ => Sequence::new(Kind::Tuple, value.items()?),
    };
    let found = match (name, items.len()) {
        (_, 0) => return Ok(interpreter.undefined(format!("No {name} item, sequence was empty."))),
        ("first", _) if items.kind == Kind::Generator => Some(items.change(|items| items.remove(0))),
        ("first", _) => items.get(0),
        ("last", length) => items.get(length - 1),
        (_, length) => {
            let random = getrandom::u64().map_err(|cause| Fault::general(&cause))?;
            items.get((random % length as u64) as usize)
        }
    };
    Ok(found.unwrap_or_default())
}

/// Salt replaces Jinja's `min` and `max` with Python's, which mind letter case and take no attribute.
fn extreme(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    arguments.none(name)?;
    let (sign, mut items) = (if name == "min" { "<" } else { ">" }, value.items()?.into_iter());
    let Some(first) = items.next() else { fail!("{name}() arg is an empty sequence") };
    items.try_fold(first, |best, item| Ok(if item.compare(sign, &best)? { item } else { best }))
}

fn reverse(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    arguments.none(name)?;
    if let Some(text) = value.as_str() {
        return Ok(String::from_iter(text.chars().rev()).into());
    }
    let items = value.items()?.into_iter().rev().collect();
    Ok(if value.as_sequence(Kind::Generator).is_some() { Object::list(items) } else { Object::generator(items) })
}

fn join(interpreter: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([], [separator, path]) = arguments.bind(name, [], ["d", "attribute"])?;
    let text = |item: &Object| limits::room().and_then(|()| part(interpreter, item, path.as_ref(), None)?.text());
    let parts: Vec<Text> = value.items()?.iter().map(text).collect::<Outcome<_>>()?;
    text_methods::join(&mut parts.iter().map(|part| &**part), &arguments::text(separator, "")?).map(Into::into)
}

fn sort(interpreter: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([], [reverse, case_sensitive, paths]) =
        arguments.bind(name, [], ["reverse", "case_sensitive", "attribute"])?;
    let (case_sensitive, paths) = (flag(case_sensitive, false)?, paths.unwrap_or_default());
    let paths =
        paths.as_str().map_or_else(|| vec![paths.clone()], |paths| paths.split(',').map(Object::from).collect());
    let mut pairs = Vec::new();
    for item in value.items()? {
        limits::room()?;
        let key = paths.iter().map(|path| Ok(folded(part(interpreter, &item, Some(path), None)?, case_sensitive)));
        pairs.push((Object::tuple(key.collect::<Outcome<_>>()?), item));
    }
    sort_by_keys(pairs, is_reversed(reverse)?).map(Object::list)
}

fn entries(value: &Object) -> Outcome<Vec<(Object, Object)>> {
    let Some(dict) = value.defined()?.as_dict() else {
        fail!("'{}' object has no attribute 'items'", value.type_name())
    };
    Ok(dict.pairs())
}

fn dictsort(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([], [case_sensitive, by, reverse]) = arguments.bind(name, [], ["case_sensitive", "by", "reverse"])?;
    let by_key = match &*arguments::text(by, "key")? {
        "key" => true,
        "value" => false,
        _ => return Err(Fault::syntax(&"You can only sort by either \"key\" or \"value\"")),
    };
    let case_sensitive = flag(case_sensitive, false)?;
    let pairs = entries(value)?.into_iter().map(|(key, value)| {
        (folded(if by_key { key.clone() } else { value.clone() }, case_sensitive), Object::tuple(vec![key, value]))
    });
    sort_by_keys(pairs.collect(), is_reversed(reverse)?).map(Object::list)
}

fn items(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    arguments.none(name)?;
    let pairs = if value.is_undefined() { Vec::new() } else { entries(value)? };
    Ok(Object::generator(pairs.into_iter().map(|(key, value)| Object::tuple(vec![key, value])).collect()))
}

/// `map` and `select` take anything false for an empty list.
fn items_if_true(value: &Object) -> Outcome<Vec<Object>> {
    if value.truth()? { value.items() } else { Ok(Vec::new()) }
}

fn take_first(arguments: &mut Arguments) -> Option<Object> {
    (!arguments.positional.is_empty()).then(|| arguments.positional.remove(0))
}

fn map(interpreter: &Interpreter, name: &str, value: &Object, mut arguments: Arguments) -> Outcome<Object> {
    let items = items_if_true(value)?;
    let mapped: Outcome<_> = if let Some(filter) = take_first(&mut arguments) {
        let apply = |item| limits::room().and_then(|()| interpreter.filter(filter.string()?, item, arguments.clone()));
        items.iter().map(apply).collect()
    } else {
        let ([path], [default]) = arguments.bind(name, ["attribute"], ["default"])?;
        items.iter().map(|item| part(interpreter, item, Some(&path), default.as_ref())).collect()
    };
    mapped.map(Object::generator)
}

fn select(interpreter: &Interpreter, name: &str, value: &Object, mut arguments: Arguments) -> Outcome<Object> {
    let path = if name.ends_with("attr") { take_first(&mut arguments) } else { Some(Object::None) };
    let path = path.ok_or_else(|| Fault::syntax(&"Missing parameter for attribute name"))?;
    let (test, mut kept) = (take_first(&mut arguments), Vec::new());
    for item in items_if_true(value)? {
        let subject = part(interpreter, &item, Some(&path), None)?;
        let passes = match &test {
            Some(test) => interpreter.test(test.string()?, &subject, arguments.clone())?,
            None => subject.truth()?,
        };
        kept.extend((passes == name.starts_with("select")).then_some(item));
    }
    Ok(Object::generator(kept))
}

fn groupby(interpreter: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([path], [default, case_sensitive]) = arguments.bind(name, ["attribute"], ["default", "case_sensitive"])?;
    let case_sensitive = flag(case_sensitive, false)?;
    let grouper = |item: &Object| part(interpreter, item, Some(&path), default.as_ref());
    let pairs = value.items()?.into_iter().map(|item| Ok((folded(grouper(&item)?, case_sensitive), item)));
    let mut groups: Vec<(Object, Vec<Object>)> = Vec::new();
    for item in sort_by_keys(pairs.collect::<Outcome<_>>()?, false)? {
        let key = grouper(&item)?;
        match groups.last_mut() {
            Some((last, members))
                if folded(last.clone(), case_sensitive).equals(&folded(key.clone(), case_sensitive))? =>
            {
                members.push(item);
            }
            _ => groups.push((key, vec![item])),
        }
    }
    let group = |(key, members)| Object::Sequence(Sequence::new(Kind::Group, vec![key, Object::list(members)]));
    Ok(Object::list(groups.into_iter().map(group).collect()))
}

fn sum(interpreter: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([], [path, start]) = arguments.bind(name, [], ["attribute", "start"])?;
    let add = |total, item: &Object| binary("+", &total, &part(interpreter, item, path.as_ref(), None)?);
    value.items()?.iter().try_fold(start.unwrap_or(Object::Int(0)), add)
}

/// `batch` is told how long the parts are, and `slice` how many there are.
fn divide(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([number], [fill]) =
        arguments.bind(name, [if name == "batch" { "linecount" } else { "slices" }], ["fill_with"])?;
    let (number, fill, items) = (number.count()?, given(fill), value.items()?);
    limits::items_fit(number)?;
    if number == 0 {
        fail!("{name}() needs a number above 0");
    }
    let (count, full, longer) = match name {
        "batch" => (items.len().div_ceil(number), number, usize::MAX),
        _ => (number, items.len() / number + 1, items.len() % number),
    };
    let mut items = items.into_iter();
    let parts = (0..count).map(|index| {
        let mut part: Vec<_> = items.by_ref().take(full - usize::from(index >= longer)).collect();
        fill.iter().for_each(|fill| part.resize(full, fill.clone()));
        Object::list(part)
    });
    Ok(Object::generator(parts.collect()))
}
