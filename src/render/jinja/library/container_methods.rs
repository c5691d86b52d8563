//! The methods of lists, tuples and dicts.

use std::rc::Rc;

use super::arguments::{Arguments, flag};
use crate::render::jinja::fault::{Outcome, fail};
use crate::render::jinja::limits;
use crate::render::jinja::object::{Dict, Kind, Object, Sequence};

fn matches(list: &Sequence, wanted: &Object) -> impl Iterator<Item = Outcome<usize>> {
    list.iter().enumerate().filter_map(|(at, item)| item.equals(wanted).map(|is| is.then_some(at)).transpose())
}

pub fn of_list(list: &Sequence, name: &str, arguments: Arguments) -> Outcome<Object> {
    let length = list.len() as i128;
    let place =
        |index: Object| index.integer().map(|at| (if at < 0 { at + length } else { at }).clamp(0, length) as usize);
    match name {
        "append" | "extend" => {
            let ([item], []) = arguments.bind(name, ["object"], [])?;
            let more = if name == "append" { vec![item] } else { item.items()? };
            limits::items_fit(list.len() + more.len())?;
            list.change(|items| items.extend(more));
        }
        "insert" => {
            let ([index, item], []) = arguments.bind(name, ["index", "object"], [])?;
            let at = place(index)?;
            limits::items_fit(list.len() + 1)?;
            list.change(|items| items.insert(at, item));
        }
        "pop" => {
            let ([], [index]) = arguments.bind(name, [], ["index"])?;
            let index = Object::Int(index.map_or(Ok(-1), |index| index.integer())?);
            return match index.position(list.len()) {
                Some(at) => Ok(list.change(|items| items.remove(at))),
                None if length == 0 => fail!("pop from empty list"),
                None => fail!("pop index out of range"),
            };
        }
        "remove" => {
            let ([item], []) = arguments.bind(name, ["value"], [])?;
            let Some(at) = matches(list, &item).next().transpose()? else { fail!("list.remove(x): x not in list") };
            list.change(|items| items.remove(at));
        }
        "count" => {
            let ([item], []) = arguments.bind(name, ["value"], [])?;
            return matches(list, &item).try_fold(0, |count: usize, at| at.map(|_| count + 1)).map(Into::into);
        }
        "index" => {
            let ([item], [start, stop]) = arguments.bind(name, ["value"], ["start", "stop"])?;
            let range = start.map_or(Ok(0), place)?..stop.map_or(Ok(list.len()), place)?;
            let found = matches(list, &item).find(|at| at.as_ref().map_or(true, |at| range.contains(at)));
            let Some(at) = found.transpose()? else { fail!("{} is not in list", item.repr()?) };
            return Ok(at.into());
        }
        "copy" => return arguments.none(name).map(|()| Object::list(list.to_vec())),
        "reverse" => arguments.none(name).map(|()| list.change(|items| items.reverse()))?,
        _ => arguments.none(name).map(|()| list.change(Vec::clear))?,
    }
    Ok(Object::None)
}

impl Object {
    /// What `dict(self)` would hold.
    pub fn pairs(&self) -> Outcome<Vec<(Self, Self)>> {
        if let Self::Dict(dict) = self {
            return Ok(dict.pairs());
        }
        let pair = |(index, item): (usize, Self)| match <[Self; 2]>::try_from(item.items()?) {
            Ok([key, value]) => Ok((key, value)),
            Err(parts) => {
                fail!("dictionary update sequence element #{index} has length {}; 2 is required", parts.len())
            }
        };
        self.items()?.into_iter().enumerate().map(pair).collect()
    }
}

pub fn update(dict: &Dict, name: &str, arguments: Arguments) -> Outcome<()> {
    let keywords = arguments.keyword_pairs();
    let ([], [other]) = Arguments::of(arguments.positional).bind(name, [], ["other"])?;
    let pairs = other.map_or(Ok(Vec::new()), |other| other.pairs())?;
    pairs.into_iter().chain(keywords).try_for_each(|(key, value)| dict.insert(key, value))
}

pub fn of_dict(dict: &Rc<Dict>, name: &str, arguments: Arguments) -> Outcome<Object> {
    match name {
        "get" | "setdefault" | "pop" => {
            let ([key], [default]) = arguments.bind(name, ["key"], ["default"])?;
            let found = if name == "pop" { dict.remove(&key)? } else { dict.get(key.hashable()?) };
            if found.is_none() && name == "setdefault" {
                dict.insert(key.clone(), default.clone().unwrap_or_default())?;
            }
            match found.or(default) {
                None if name == "pop" => fail!("{}", key.repr()?),
                value => Ok(value.unwrap_or_default()),
            }
        }
        "keys" | "values" | "items" => {
            arguments.none(name)?;
            let (kind, part): (_, fn(_) -> Object) = match name {
                "keys" => (Kind::Keys, |(key, _)| key),
                "values" => (Kind::Values, |(_, value)| value),
                _ => (Kind::Items, |(key, value)| Object::tuple(vec![key, value])),
            };
            Ok(Object::Sequence(Sequence::new(kind, dict.pairs().into_iter().map(part).collect())))
        }
        "update" => update(dict, name, arguments).map(|()| Object::None),
        "copy" => arguments.none(name).map(|()| Object::Dict(Dict::of(dict.ordered, dict.pairs()))),
        "popitem" => {
            let ([], [last]) = arguments.bind(name, [], ["last"])?;
            let Some((key, value)) = dict.pop(flag(last, true)?) else { fail!("'popitem(): dictionary is empty'") };
            Ok(Object::tuple(vec![key, value]))
        }
        "fromkeys" => {
            let (([keys], [value]), new) = (arguments.bind(name, ["iterable"], ["value"])?, Dict::new(dict.ordered));
            keys.items()?.into_iter().try_for_each(|key| new.insert(key, value.clone().unwrap_or_default()))?;
            Ok(Object::Dict(new))
        }
        "move_to_end" => {
            let ([key], [last]) = arguments.bind(name, ["key"], ["last"])?;
            let last = flag(last, true)?;
            let Some(value) = dict.remove(&key)? else { fail!("{}", key.repr()?) };
            let mut pairs = dict.pairs();
            pairs.insert(if last { pairs.len() } else { 0 }, (key, value));
            dict.clear();
            pairs.into_iter().for_each(|(key, value)| dict.put(key, value));
            Ok(Object::None)
        }
        _ => arguments.none(name).map(|()| dict.clear()).map(|()| Object::None),
    }
}
