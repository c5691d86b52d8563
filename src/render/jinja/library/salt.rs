//! `salt[...]`. Functions take and give copies, so those that share or change their data in Salt are done here, on the
//! template's own objects. Any call that is out of the ordinary goes to the real function.

use super::arguments::{self, Arguments, flag, given};
use crate::base::job::Argument;
use crate::base::pattern::glob_matches;
use crate::base::{Value, yaml};
use crate::render::jinja::fault::{Fault, Outcome, fail};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::limits;
use crate::render::jinja::object::{Dict, Kind, Object, Opaque, Sequence};

const LOADER: &str = "salt.utils.templates.AliasedLoader object";
const LOOKUPS: [&str; 5] = ["grains.get", "pillar.get", "config.get", "config.option", "defaults.get"];
const PROBLEM: &str = "Problem running salt function in Jinja template: ";
const STAND_IN: &str = "\0default";

impl Interpreter<'_> {
    /// A module's name always passes, as in Salt.
    pub fn salt_member(&self, module: &str, name: &str) -> Option<Object> {
        let whole = if module.is_empty() { name.into() } else { format!("{module}.{name}") };
        (!whole.contains('.') || self.world.has_function(&whole)).then(|| Opaque::Salt(whole).into())
    }

    pub fn absent_function(&self, module: &str, name: &str) -> Object {
        let dot = if module.is_empty() { "" } else { "." };
        self.undefined(format!(
            "'{LOADER}' has no attribute '{module}{dot}{name}': natron has no such function, \
             and no module of the tree gives it"
        ))
    }

    pub fn salt_function(&self, name: &str, arguments: Arguments) -> Outcome<Object> {
        if let Some(result) = self.python_function(name, &arguments)? {
            return Ok(result);
        }
        let live = match name {
            "pillar.get" => self.pillar_get(arguments.clone()),
            "config.get" => self.config_get(arguments.clone()),
            "grains.filter_by" | "pillar.filter_by" => self.filter_by(name, arguments.clone()),
            "defaults.merge" | "slsutil.update" => merge(name, arguments.clone()),
            "defaults.update" => update_each(arguments.clone()),
            "defaults.deepcopy" => match (&*arguments.positional, &*arguments.keywords) {
                ([source], []) => source.deep_copy(0).map(Some),
                _ => Ok(None),
            },
            _ => Ok(None),
        };
        live?.map_or_else(|| self.call_real(name, arguments), Ok)
    }

    /// `None` unless the tree defines it. What it changes in its arguments changes in the template's own objects.
    fn python_function(&self, name: &str, arguments: &Arguments) -> Outcome<Option<Object>> {
        let Some(python) = self.world.python().filter(|python| python.may_define(name)) else { return Ok(None) };
        let objects = || arguments.positional.iter().chain(arguments.keywords.iter().map(|(_, value)| value));
        objects().try_for_each(|object| self.fill(object, None))?;
        let answer = python.call_in_place(name, plain(arguments)?).map_err(|error| Fault::led_by(PROBLEM, error))?;
        let Some([result, more]) = answer.as_list() else { return Ok(None) };
        for (object, value) in objects().zip(more.get("arguments").and_then(Value::as_list).unwrap_or_default()) {
            assign(object, value)?;
        }
        let (result, is_tuple) = (Object::from_value(result, false), more.get("is_tuple") == Some(&true.into()));
        Ok(Some(if is_tuple { Object::Sequence(Sequence::new(Kind::Tuple, result.items()?)) } else { result }))
    }

    fn call_real(&self, name: &str, mut arguments: Arguments) -> Outcome<Object> {
        // A look-up's default comes back as the same object, and may be undefined as long as it is not used.
        let mut default = None;
        let by_name = arguments.keywords.iter_mut().find(|(name, _)| &**name == "default").map(|(_, value)| value);
        if let Some(place) = arguments.positional.get_mut(1).or(by_name).filter(|_| LOOKUPS.contains(&name)) {
            let own = place.clone();
            let sent = own.to_value().unwrap_or_else(|_| STAND_IN.into());
            *place = Object::from_value(&sent, false);
            default = Some((sent.repr(), own));
        }
        let result =
            self.world.call_function(name, plain(&arguments)?).map_err(|error| Fault::led_by(PROBLEM, error))?;
        if let Some((_, own)) = default.filter(|(sent, _)| *sent == result.repr()) {
            return Ok(own);
        }
        if let Some(grain) = arguments.positional.first().and_then(Object::as_str).filter(|_| name == "grains.get") {
            return Ok(Object::from_grain(grain, &result));
        }
        let is_pillar = name.starts_with("pillar.") || name == "config.get";
        Ok(Object::from_value_like(&result, is_pillar, if is_pillar { &[] } else { &arguments.positional }))
    }

    fn setting(&self, name: &str) -> bool {
        self.world.settings().get(name).is_some_and(Value::is_truthy)
    }

    fn in_pillar(&self, path: &Object, delimiter: &str) -> Outcome<Option<Object>> {
        traverse(&Object::Dict(self.shared.pillars(self.world)?.of_functions), path, delimiter)
    }

    fn pillar_get(&self, arguments: Arguments) -> Outcome<Option<Object>> {
        let optional = ["default", "merge", "merge_nested_lists", "delimiter"];
        let Ok(([path], [default, merge, lists, delimiter])) = arguments.bind("", ["key"], optional) else {
            return Ok(None);
        };
        let found = self.in_pillar(&path, &arguments::text(delimiter, ":")?)?;
        let Some(default) = default else {
            return Ok(found.or_else(|| (!self.setting("pillar_raise_on_missing")).then(|| "".into())));
        };
        let is_container = matches!(default.type_name(), "dict" | "list");
        if !flag(merge, false)?
            || !is_container
            || found.as_ref().is_some_and(|found| found.type_name() != default.type_name())
        {
            return Ok(found.or(Some(default)));
        }
        let merged = default.deep_copy(0)?;
        match (&merged, &found) {
            (Object::Dict(merged), Some(Object::Dict(found))) => {
                update(merged, found, flag(given(lists), self.setting("pillar_merge_lists"))?, 0)?;
            }
            (_, Some(found)) => return joined(&merged, found).map(Some),
            _ => {}
        }
        Ok(Some(merged))
    }

    /// Settings and grains come before the pillar.
    fn config_get(&self, arguments: Arguments) -> Outcome<Option<Object>> {
        let Ok(([path], [_])) = arguments.bind("", ["key"], ["default"]) else { return Ok(None) };
        let Some(first) = path.as_str().and_then(|path| path.split(':').next()) else { return Ok(None) };
        if self.world.settings().contains_key(first) || self.world.one_grain(first)?.is_some() {
            return Ok(None);
        }
        Ok(self.in_pillar(&path, ":")?.filter(|found| found.as_str().is_none()))
    }

    fn filter_by(&self, name: &str, arguments: Arguments) -> Outcome<Option<Object>> {
        let source = if name == "grains.filter_by" { "grain" } else { "pillar" };
        let bound = arguments.bind(name, ["lookup_dict"], [source, "merge", "default", "base"]);
        let Ok(([Object::Dict(table)], [path, extra, default, base])) = bound else { return Ok(None) };
        let wanted = match (source, path) {
            ("pillar", None) => return Ok(None),
            ("pillar", Some(path)) => self.in_pillar(&path, ":")?,
            (_, path) => {
                let path = path.unwrap_or_else(|| "os_family".into());
                let text = path.text()?;
                let first = text.split(':').next().unwrap_or_default();
                let grain = self.world.one_grain(first)?.map(|grain| (first.into(), Object::from_value(&grain, false)));
                traverse(&Object::Dict(Dict::of(false, grain.into_iter().collect())), &path, ":")?
            }
        };
        let mut found = Object::None;
        for wanted in
            wanted.map_or(Vec::new(), |one| one.as_sequence(Kind::List).map_or(vec![one.clone()], |all| all.to_vec()))
        {
            for (pattern, value) in table.pairs() {
                if found.is_none() && glob_matches(&pattern.text()?, &wanted.text()?) {
                    found = value;
                    break;
                }
            }
        }
        if found.is_none() {
            found = table.get(default.unwrap_or_else(|| "default".into()).hashable()?).unwrap_or_default();
        }
        let base = base.unwrap_or_default();
        match (table.get(&base).filter(|_| !base.is_none()), &found) {
            (Some(base), Object::None) => found = base,
            (Some(base @ Object::Dict(_)), Object::Dict(_)) => found = updated(base.deep_copy(0)?, &found, false)?,
            (Some(Object::Dict(_)), _) => fail!("filter_by default and look-up values must both be dictionaries."),
            _ => {}
        }
        Ok(Some(match extra.unwrap_or_default() {
            extra if !extra.truth()? => found,
            extra if extra.as_dict().is_none() => fail!("filter_by merge argument must be a dictionary."),
            extra if found.is_none() => extra,
            extra => updated(found, &extra.deep_copy(0)?, false)?,
        }))
    }
}

fn plain(arguments: &Arguments) -> Outcome<Vec<Argument>> {
    let (positional, keywords) = arguments.to_values()?;
    let named = keywords.into_iter().map(|(name, value)| Argument::named(&name.to_string(), value));
    Ok(positional.into_iter().map(Argument::positional).chain(named).collect())
}

/// Makes a dict or a list equal to `value`, and keeps the dicts and lists inside it. `false` for any other object.
fn assign(object: &Object, value: &Value) -> Outcome<bool> {
    match (object, object.as_sequence(Kind::List), value) {
        (Object::Dict(dict), _, Value::Map(map)) => {
            let old = Dict::of(false, dict.pairs());
            dict.clear();
            for (key, value) in map {
                let key = Object::from_value(key, false);
                let kept =
                    old.get(&key).map(|inner| assign(&inner, value).map(|fits| fits.then_some(inner))).transpose()?;
                dict.insert(key, kept.flatten().unwrap_or_else(|| Object::from_value(value, false)))?;
            }
        }
        (_, Some(list), Value::List(items)) if object.to_value()? != *value => {
            list.change(|own| *own = items.iter().map(|item| Object::from_value(item, false)).collect());
        }
        (_, list, _) => return Ok(list.is_some() && value.as_list().is_some()),
    }
    Ok(true)
}

/// Salt's `traverse_dict_and_list`, as [`Value::traverse`] has it.
pub fn traverse(data: &Object, path: &Object, delimiter: &str) -> Outcome<Option<Object>> {
    let steps = match path.usable()? {
        Object::Str(_) if delimiter.is_empty() => fail!("empty separator"),
        Object::Str(path) => path.split(delimiter).map(Object::from).collect(),
        Object::Sequence(steps) => steps.to_vec(),
        _ => vec![path.clone()],
    };
    Ok(steps.iter().try_fold(data.clone(), |data, step| match &data {
        Object::Dict(dict) => dict.get(step).or_else(|| {
            let typed = Object::from_value(&yaml::load_word(step.as_str()?), false);
            dict.get(&typed).filter(|_| !typed.is_same(step))
        }),
        Object::Sequence(list) => {
            let index = step.as_int().or_else(|| step.as_str()?.trim().parse().ok()).map(Object::Int);
            let key = index.as_ref().unwrap_or(step);
            list.iter().find_map(|item| item.as_dict()?.get(key)).or_else(|| data.item(key))
        }
        _ => None,
    }))
}

/// A copy of the first list, followed by what it lacks of the second.
fn joined(first: &Object, second: &Object) -> Outcome<Object> {
    let mut items = first.deep_copy(0)?.items()?;
    for item in second.items()? {
        items.extend(item.compare("not in", first)?.then_some(item));
    }
    limits::items_fit(items.len())?;
    Ok(Object::list(items))
}

/// Salt's `dictupdate.update`.
fn update(base: &Dict, new: &Dict, merge_lists: bool, depth: usize) -> Outcome<()> {
    let depth = limits::deeper(depth)?;
    limits::step()?;
    for (key, value) in new.pairs() {
        let is_list = |value: &Object| value.as_sequence(Kind::List).is_some();
        match (base.get(&key), &value) {
            (Some(Object::Dict(inner)), Object::Dict(new)) => update(&inner, new, merge_lists, depth)?,
            (Some(old), _) if merge_lists && is_list(&old) && is_list(&value) => {
                base.insert(key, joined(&old, &value)?)?
            }
            _ => base.insert(key, value)?,
        }
    }
    Ok(())
}

fn updated(base: Object, new: &Object, merge_lists: bool) -> Outcome<Object> {
    match (base.defined()?, new.defined()?) {
        (Object::Dict(base), Object::Dict(new)) => update(base, new, merge_lists, 0)?,
        _ => fail!("Cannot update using non-dict types in dictupdate.update()"),
    }
    Ok(base)
}

fn or_empty(value: Object, convert_none: bool) -> Object {
    if convert_none && value.is_none() { Object::Dict(Dict::new(false)) } else { value }
}

fn merge(name: &str, arguments: Arguments) -> Outcome<Option<Object>> {
    if name == "slsutil.update" {
        let bound = arguments.bind(name, ["dest", "upd"], ["recursive_update", "merge_lists"]);
        let Ok(([base, new], [recursive, lists])) = bound else { return Ok(None) };
        if let (Some(dict), Some(new), false) = (base.as_dict(), new.as_dict(), flag(recursive, true)?) {
            new.pairs().into_iter().try_for_each(|(key, value)| dict.insert(key, value))?;
            return Ok(Some(base));
        }
        return updated(base, &new, flag(lists, false)?).map(Some);
    }
    let bound = arguments.bind(name, ["dest", "src"], ["merge_lists", "in_place", "convert_none"]);
    let Ok(([base, new], [lists, in_place, convert])) = bound else { return Ok(None) };
    let convert = flag(convert, true)?;
    let base = if flag(in_place, true)? { base } else { or_empty(base, convert).deep_copy(0)? };
    updated(base, &or_empty(new, convert), flag(lists, false)?).map(Some)
}

/// `defaults.update`: each value of a dict goes over a copy of the defaults.
fn update_each(arguments: Arguments) -> Outcome<Option<Object>> {
    let bound = arguments.bind("", ["dest", "defaults"], ["merge_lists", "in_place", "convert_none"]);
    let Ok(([nodes, defaults], [lists, in_place, convert])) = bound else { return Ok(None) };
    let (lists, convert) = (flag(lists, true)?, flag(convert, true)?);
    let nodes = if flag(in_place, true)? { nodes } else { or_empty(nodes, convert).deep_copy(0)? };
    let Some(dict) = nodes.as_dict() else { return Ok(None) };
    for (key, node) in dict.pairs() {
        dict.insert(key, updated(or_empty(defaults.deep_copy(0)?, convert), &or_empty(node, convert), lists)?)?;
    }
    Ok(Some(nodes))
}
