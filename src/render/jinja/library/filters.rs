//! Finds a filter by its name. Those on numbers, and those that only pick a value, are here too.

use super::arguments::{self, Arguments, Filter, bare_number, flag, to_float};
use super::salt::traverse;
use super::{list_filters, serializers, text_filters};
use crate::render::jinja::fault::{Fault, Outcome, fail};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::object::{Kind, Object, unary};
use crate::render::{World, salt_filters};

/// Salt's filters that change the dict they are given.
const IN_PLACE: [&str; 4] =
    ["set_dict_key_value", "update_dict_key_value", "append_dict_key_value", "extend_dict_key_value"];
const GIVE_A_TUPLE: [&str; 2] = ["regex_search", "regex_match"];
const GIVE_TUPLES: [&str; 6] =
    ["zip", "zip_longest", "product", "permutations", "combinations", "combinations_with_replacement"];

fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "default" | "d" => default,
        "int" => int,
        "float" => float,
        "round" => round,
        "abs" => |_, name, value, arguments| {
            arguments.none(name)?;
            unary(if value.as_float().is_some_and(f64::is_sign_negative) { "-" } else { "+" }, value)
        },
        "attr" => |interpreter, name, value, arguments| {
            let ([key], []) = arguments.bind(name, ["name"], [])?;
            interpreter.own_attribute(value.defined()?, &key)?.map_or_else(|| interpreter.absent(value, &key), Ok)
        },
        "method_call" => method_call,
        "traverse" => |_, name, value, arguments| {
            let ([path], [default, delimiter]) = arguments.bind(name, ["key"], ["default", "delimiter"])?;
            let found = traverse(value.usable()?, &path, &arguments::text(delimiter, ":")?)?;
            Ok(found.or(default).unwrap_or_default())
        },
        "sequence" => |_, name, value, arguments| {
            let is_one = matches!(value.type_name(), "list" | "tuple" | "dict");
            arguments.none(name).map(|()| if is_one { value.clone() } else { Object::list(vec![value.clone()]) })
        },
        "is_list" => |interpreter, _, value, arguments| interpreter.test("list", value, arguments).map(Into::into),
        "skip" => |_, _, _, _| Ok("".into()),
        _ => return text_filters::find(name).or_else(|| list_filters::find(name)).or_else(|| serializers::find(name)),
    })
}

pub fn exists(name: &str) -> bool {
    find(name).is_some() || salt_filters::find(name).is_some()
}

impl Interpreter<'_> {
    pub fn filter(&self, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
        self.refuse_placeholders(name, value)?;
        match find(name) {
            Some(filter) => filter(self, name, value, arguments),
            None => of_salt(self.world, name, value, &arguments),
        }
    }
}

fn of_salt(world: &dyn World, name: &str, value: &Object, arguments: &Arguments) -> Outcome<Object> {
    let filter = salt_filters::find(name).ok_or_else(|| Fault::syntax(&format_args!("No filter named '{name}'.")))?;
    let (positional, keywords) = arguments.to_values()?;
    let result = if salt_filters::reads_machine(name) {
        world.machine_filter(name, value.to_value()?, positional, keywords)
    } else {
        filter(&value.to_value()?, &positional, &keywords)
    };
    let result = result.map_err(|error| Fault::led_by("Jinja error: ", error))?;
    let result = Object::from_value_like(&result, false, std::slice::from_ref(value));
    Ok(match result.as_sequence(Kind::List) {
        Some(groups) if GIVE_A_TUPLE.contains(&name) => Object::tuple(groups.to_vec()),
        Some(rows) if GIVE_TUPLES.contains(&name) => {
            Object::list(rows.iter().map(|row| row.items().map(Object::tuple)).collect::<Outcome<_>>()?)
        }
        _ if IN_PLACE.contains(&name) => write_back(value, result)?,
        _ => result,
    })
}

/// Makes `old` equal to `new` while its lists and dicts stay the same objects.
fn write_back(old: &Object, new: Object) -> Outcome<Object> {
    match (old, &new) {
        (Object::Dict(dict), Object::Dict(update)) => {
            for (key, value) in update.pairs() {
                let value = write_back(&dict.get(&key).unwrap_or_default(), value)?;
                dict.insert(key, value)?;
            }
        }
        (Object::Sequence(list), Object::Sequence(update)) if list.kind == Kind::List => {
            if !old.equals(&new)? {
                list.change(|items| *items = update.to_vec());
            }
        }
        _ => return Ok(new),
    }
    Ok(old.clone())
}

fn default(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([], [default, boolean]) = arguments.bind(name, [], ["default_value", "boolean"])?;
    let is_absent = value.is_undefined() || (flag(boolean, false)? && !value.truth()?);
    Ok(if is_absent { default.unwrap_or_else(|| "".into()) } else { value.clone() })
}

fn method_call(interpreter: &Interpreter, name: &str, value: &Object, mut arguments: Arguments) -> Outcome<Object> {
    if arguments.positional.is_empty() {
        fail!("{name}() missing 1 required positional argument: 'f_name'");
    }
    let method = interpreter.own_attribute(value.defined()?, &arguments.positional.remove(0))?;
    method.map_or(Ok(Object::None), |method| interpreter.call(&method, arguments))
}

fn parse_int(text: &str, base: u32) -> Option<i128> {
    let text = bare_number(text)?;
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let prefixed = [("0b", 2), ("0o", 8), ("0x", 16)].into_iter().filter(|&(_, of)| base == 0 || base == of);
    let (digits, base) = (prefixed.into_iter().find_map(|(prefix, base)| Some((digits.strip_prefix(prefix)?, base))))
        .unwrap_or((digits, if base == 0 { 10 } else { base }));
    let is_valid = (2..=36).contains(&base) && !digits.starts_with(['+', '-']);
    is_valid.then(|| i128::from_str_radix(&[sign, digits].concat(), base).ok())?
}

fn int(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([], [default, base]) = arguments.bind(name, [], ["default", "base"])?;
    let base = base.map_or(Some(10), |base| u32::try_from(base.as_int()?).ok());
    if let Some(number) = value.as_int().or_else(|| parse_int(value.as_str()?, base?)) {
        return Ok(Object::Int(number));
    }
    match to_float(value)?.filter(|number| number.is_finite()) {
        Some(number) if number.abs() >= i128::MAX as f64 => fail!("the number is larger than the limit of 128 bits"),
        Some(number) => Ok(Object::Int(number as i128)),
        None => Ok(default.unwrap_or(Object::Int(0))),
    }
}

fn float(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([], [default]) = arguments.bind(name, [], ["default"])?;
    Ok(to_float(value)?.map(Object::Float).or(default).unwrap_or(Object::Float(0.0)))
}

fn round(_: &Interpreter, name: &str, value: &Object, arguments: Arguments) -> Outcome<Object> {
    let ([], [places, method]) = arguments.bind(name, [], ["precision", "method"])?;
    let method = arguments::text(method, "common")?;
    if !["common", "ceil", "floor"].contains(&&*method) {
        return Err(Fault::syntax(&"method must be common, ceil or floor"));
    }
    let places = places.map_or(Ok(0), |places| places.integer())?.clamp(-300, 300) as i32;
    let Some(number) = value.defined()?.as_float() else {
        fail!("type {} doesn't define __round__ method", value.type_name())
    };
    let scale = 10f64.powi(places);
    let coarse = || (number / 10f64.powi(-places)).round_ties_even() * 10f64.powi(-places);
    Ok(match (&*method, value.as_int()) {
        ("ceil", _) => Object::Float((number * scale).ceil() / scale + 0.0),
        ("floor", _) => Object::Float((number * scale).floor() / scale + 0.0),
        (_, Some(whole)) => Object::Int(if places < 0 { coarse() as i128 } else { whole }),
        (_, None) if places < 0 => Object::Float(coarse()),
        (_, None) => Object::Float(format!("{number:.*}", places as usize).parse().unwrap_or(number)),
    })
}
