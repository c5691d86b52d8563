//! What templates can call: methods, filters, tests, globals and Salt's functions.

mod arguments;
mod container_methods;
mod filters;
mod format;
mod globals;
mod list_filters;
mod predicates;
mod salt;
mod serializers;
mod text_filters;
mod text_methods;

pub use arguments::Arguments;
pub use globals::GLOBALS;

use super::fault::{Outcome, fail};
use super::interpreter::Interpreter;
use super::object::{Kind, Object, Opaque};

pub fn has_filter_or_test(name: &str) -> bool {
    filters::exists(name) || predicates::exists(name)
}

pub fn has_method(owner: &Object, name: &str) -> bool {
    let names = match (owner, owner.thing()) {
        (Object::Str(_), _) => text_methods::NAMES,
        (Object::Bytes(_), _) => "decode hex",
        (Object::Int(_), _) => "bit_length",
        (Object::Float(_), _) => "is_integer",
        (Object::Dict(dict), _) if dict.ordered && name == "move_to_end" => name,
        (Object::Dict(_), _) => "clear copy fromkeys get items keys pop popitem setdefault update values",
        (Object::Sequence(list), _) if list.kind == Kind::List => {
            "append clear copy count extend index insert pop remove reverse sort"
        }
        (Object::Sequence(tuple), _) if tuple.kind.has_indexes() => "count index",
        (_, Some(Opaque::Loop(_))) => "changed cycle",
        (_, Some(Opaque::Cycler(..))) => "next reset",
        (_, Some(Opaque::Salt(module))) if module.is_empty() => "get",
        _ => return false,
    };
    names.split(' ').any(|known| known == name)
}

impl Interpreter<'_> {
    pub fn method(&self, owner: &Object, name: &str, arguments: Arguments) -> Outcome<Object> {
        Ok(match (owner, owner.thing(), name) {
            (Object::Str(text), _, "format") => self.format(text, &arguments)?.into(),
            (Object::Str(text), _, "format_map") => {
                let ([names], []) = arguments.bind(name, ["mapping"], [])?;
                let mut arguments = Arguments::default();
                for (key, value) in names.pairs()? {
                    arguments.add_keyword((*key.text()?).into(), value)?;
                }
                self.format(text, &arguments)?.into()
            }
            (Object::Str(text), ..) => text_methods::call(text, name, arguments)?,
            (Object::Bytes(bytes), _, "hex") => hex::encode(bytes).into(),
            (Object::Bytes(bytes), ..) => text_methods::decode(bytes, arguments)?,
            (Object::Int(number), ..) => Object::Int((128 - number.unsigned_abs().leading_zeros()).into()),
            (Object::Float(number), ..) => (number.fract() == 0.0).into(),
            (Object::Dict(dict), ..) => container_methods::of_dict(dict, name, arguments)?,
            (Object::Sequence(list), _, "sort") => {
                let ([], [key, reverse]) = arguments.bind(name, [], ["key", "reverse"])?;
                let mut pairs = Vec::new();
                for item in list.to_vec() {
                    let of_item = key.as_ref().map(|key| self.call(key, Arguments::of(vec![item.clone()])));
                    pairs.push((of_item.unwrap_or_else(|| Ok(item.clone()))?, item));
                }
                let sorted = super::object::sort_by_keys(pairs, arguments::flag(reverse, false)?)?;
                list.change(|items| *items = sorted);
                Object::None
            }
            (Object::Sequence(list), ..) => container_methods::of_list(list, name, arguments)?,
            (_, Some(Opaque::Loop(state)), "cycle") => state.cycle(&arguments.positional)?,
            (_, Some(Opaque::Loop(state)), _) => state.changed(arguments.positional)?.into(),
            (_, Some(Opaque::Cycler(items, at)), "next") => {
                items.get(at.replace((at.get() + 1) % items.len())).unwrap_or_default()
            }
            (_, Some(Opaque::Cycler(_, at)), _) => {
                at.set(0);
                Object::None
            }
            (_, Some(Opaque::Salt(_)), _) => {
                let ([function], [default]) = arguments.bind(name, ["key"], ["default"])?;
                self.salt_member("", function.string()?).or(default).unwrap_or_default()
            }
            _ => fail!("'{}' object has no method '{name}'", owner.type_name()),
        })
    }
}
