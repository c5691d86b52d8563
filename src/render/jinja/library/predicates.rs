//! Tests: `value is name`.

use super::{Arguments, filters, text_methods};
use crate::render::jinja::fault::{Fault, Outcome};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::object::{Kind, Object, Opaque, binary};
use crate::render::salt_filters;

const COMPARISONS: [(&str, &str); 7] = [
    ("==", "eq equalto"),
    ("!=", "ne"),
    ("<", "lt lessthan"),
    ("<=", "le"),
    (">", "gt greaterthan"),
    (">=", "ge"),
    ("in", "in"),
];
const WITH_ARGUMENT: [&str; 2] = ["sameas", "divisibleby"];

fn comparison(name: &str) -> Option<&'static str> {
    let found = COMPARISONS.iter().find(|(sign, names)| *sign == name || names.split(' ').any(|known| known == name));
    found.map(|(sign, _)| *sign)
}

fn leaves(value: &Object, divisor: &Object, rest: i128) -> Outcome<bool> {
    binary("%", value, divisor)?.equals(&Object::Int(rest))
}

pub fn exists(name: &str) -> bool {
    plain(name).is_some()
        || comparison(name).is_some()
        || WITH_ARGUMENT.contains(&name)
        || salt_filters::find_test(name).is_some()
}

/// The tests without arguments.
fn plain(name: &str) -> Option<fn(&Object) -> Outcome<bool>> {
    Some(match name {
        "defined" => |value| Ok(!value.is_undefined()),
        "undefined" => |value| Ok(value.is_undefined()),
        "none" => |value| Ok(value.is_none()),
        "string" => |value| Ok(value.as_str().is_some()),
        "mapping" => |value| Ok(value.as_dict().is_some()),
        "list" => |value| Ok(value.as_sequence(Kind::List).is_some()),
        "number" => |value| Ok(value.as_float().is_some()),
        "boolean" => |value| Ok(matches!(value, Object::Bool(_))),
        "true" => |value| Ok(matches!(value, Object::Bool(true))),
        "false" => |value| Ok(matches!(value, Object::Bool(false))),
        "integer" => |value| Ok(matches!(value, Object::Int(_))),
        "float" => |value| Ok(matches!(value, Object::Float(_))),
        "iterable" => |value| Ok(value.usable()?.is_iterable()),
        "sequence" => |value| match value {
            Object::Sequence(sequence) => Ok(sequence.kind.has_indexes()),
            _ => Ok(value.is_iterable()),
        },
        "callable" => |value| match value.thing() {
            Some(Opaque::Namespace(_) | Opaque::Module(_) | Opaque::Cycler(..)) => Ok(false),
            thing => Ok(thing.is_some() || value.is_undefined()),
        },
        "odd" => |value| leaves(value, &Object::Int(2), 1),
        "even" => |value| leaves(value, &Object::Int(2), 0),
        "lower" => |value| text_methods::plain(&value.text()?, "islower").truth(),
        "upper" => |value| text_methods::plain(&value.text()?, "isupper").truth(),
        "escaped" => |_| Err(Fault::unsupported(&"the escaped test")),
        "filter" => |value| Ok(value.as_str().is_some_and(filters::exists)),
        "test" => |value| Ok(value.as_str().is_some_and(exists)),
        _ => return None,
    })
}

impl Interpreter<'_> {
    pub fn test(&self, name: &str, value: &Object, arguments: Arguments) -> Outcome<bool> {
        if let Some(test) = plain(name) {
            return arguments.none(name).and_then(|()| test(value));
        }
        let sign = comparison(name);
        if sign.is_some() || WITH_ARGUMENT.contains(&name) {
            let ([other], []) = arguments.bind(name, [if name == "divisibleby" { "num" } else { "other" }], [])?;
            return match sign {
                Some(sign) => value.compare(sign, &other),
                None if name == "sameas" => Ok(value.is_same(&other)),
                None => leaves(value, &other, 0),
            };
        }
        let test =
            salt_filters::find_test(name).ok_or_else(|| Fault::syntax(&format_args!("No test named '{name}'.")))?;
        let (positional, keywords) = arguments.to_values()?;
        let answer = test(&value.to_value()?, &positional, &keywords);
        Ok(answer.map_err(|error| Fault::led_by("Jinja error: ", error))?.is_truthy())
    }
}
