//! The functions that every template has.

use std::cell::Cell;

use super::arguments::{self, Arguments};
use super::container_methods::update;
use crate::base::Error;
use crate::render::jinja::fault::{Fault, Outcome, fail};
use crate::render::jinja::interpreter::Interpreter;
use crate::render::jinja::limits::MAX_RANGE;
use crate::render::jinja::object::{Dict, Kind, Object, Opaque, Sequence};

pub const GLOBALS: [&str; 10] =
    ["range", "dict", "odict", "namespace", "cycler", "joiner", "raise", "ifelse", "show_full_context", "lipsum"];

impl Interpreter<'_> {
    pub fn global(&self, name: &str, arguments: Arguments) -> Outcome<Object> {
        match name {
            "range" => range(arguments),
            "dict" | "odict" | "namespace" => {
                let dict = Dict::new(name == "odict");
                update(&dict, name, arguments)?;
                Ok(if name == "namespace" { Opaque::Namespace(dict).into() } else { Object::Dict(dict) })
            }
            "cycler" if arguments.positional.is_empty() => fail!("at least one item has to be provided"),
            "cycler" => Ok(Opaque::Cycler(Sequence::new(Kind::Tuple, arguments.positional), Cell::new(0)).into()),
            "joiner" => {
                let ([], [separator]) = arguments.bind(name, [], ["sep"])?;
                Ok(Opaque::Joiner(arguments::text(separator, ", ")?, Cell::new(false)).into())
            }
            "raise" => {
                let ([message], []) = arguments.bind(name, ["msg"], [])?;
                let error = Error::config(format!("Jinja error: {}", &*message.text()?));
                Err(error.hint("the template itself raises this TemplateError").into())
            }
            "ifelse" => self.salt_function("match.ifelse", arguments),
            _ => Err(Fault::unsupported(&format_args!("{name}()"))),
        }
    }
}

fn range(arguments: Arguments) -> Outcome<Object> {
    let ([first], [second, step]) = arguments.bind("range", ["start"], ["stop", "step"])?;
    let (start, stop) = match second {
        Some(stop) => (first.integer()?, stop.integer()?),
        None => (0, first.integer()?),
    };
    let step = step.map_or(Ok(1), |step| step.integer())?;
    if step == 0 {
        fail!("range() arg 3 must not be zero");
    }
    let length = if (start < stop) == (step > 0) { start.abs_diff(stop).div_ceil(step.unsigned_abs()) } else { 0 };
    if length > MAX_RANGE as u128 {
        fail!("Range too big. The sandbox blocks ranges larger than MAX_RANGE ({MAX_RANGE}).");
    }
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step)).take(length as usize);
    Ok(Object::Sequence(Sequence::new(Kind::Range, numbers.map(Object::Int).collect())))
}
