//! Between a template's objects and the [`Value`] that functions take.

use super::{Dict, Kind, Object, Opaque, Sequence};
use crate::base::value::python;
use crate::base::{Map, Value};
use crate::render::jinja::fault::{Fault, Outcome, fail};
use crate::render::jinja::limits;

/// What one conversion has made so far. A list that holds another twice is small, but its copy is not.
#[derive(Default)]
struct Tally {
    items: usize,
    bytes: usize,
    sort_plain_dicts: bool,
}

impl Object {
    pub fn from_value(value: &Value, ordered: bool) -> Self {
        Self::from_value_like(value, ordered, &[])
    }

    /// Salt keeps this one grain as a tuple, and templates compare it with tuples.
    pub fn from_grain(name: &str, value: &Value) -> Self {
        match value {
            Value::List(parts) if name == "osrelease_info" => {
                Self::tuple(parts.iter().map(|part| Self::from_value(part, false)).collect())
            }
            _ => Self::from_value(value, false),
        }
    }

    /// A dict is ordered if the first of the `models` that has a dict in its place is.
    pub fn from_value_like(value: &Value, ordered: bool, models: &[Self]) -> Self {
        match value {
            Value::Null => Self::None,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::Float(*number),
            Value::Str(text) => text.as_str().into(),
            Value::Bytes(bytes) => Self::Bytes(bytes.as_slice().into()),
            Value::List(items) => Self::list(items.iter().map(|item| Self::from_value(item, ordered)).collect()),
            Value::Map(map) => {
                let ordered = models.iter().find_map(Self::as_dict).map_or(ordered, |model| model.ordered);
                let dict = Dict::new(ordered);
                for (key, value) in map {
                    let key = match key {
                        Value::List(parts) => Self::tuple(parts.iter().map(|part| part.to_string().into()).collect()),
                        Value::Map(_) => key.repr().into(),
                        _ => Self::from_value(key, false),
                    };
                    let models: Vec<_> = models.iter().filter_map(|model| model.as_dict()?.get(&key)).collect();
                    dict.put(key, Self::from_value_like(value, ordered, &models));
                }
                Self::Dict(dict)
            }
        }
    }

    pub fn to_value(&self) -> Outcome<Value> {
        self.convert(&mut Tally::default(), 0)
    }

    /// With the order of keys that Salt's YAML has.
    pub fn to_sorted_value(&self) -> Outcome<Value> {
        self.convert(&mut Tally { sort_plain_dicts: true, ..Tally::default() }, 0)
    }

    fn convert(&self, tally: &mut Tally, depth: usize) -> Outcome<Value> {
        tally.items += 1;
        tally.bytes += self.as_str().map_or(0, str::len);
        limits::items_fit(tally.items)?;
        limits::text_fits(tally.bytes)?;
        Ok(match self {
            Self::Undefined(what) => return Err(Fault::undefined(what)),
            Self::Blank(_) | Self::None => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(number) => Value::Int(*number),
            Self::Float(number) => Value::Float(*number),
            Self::Str(text) => Value::from(&**text),
            Self::Bytes(bytes) => {
                tally.bytes += bytes.len();
                Value::Bytes(bytes.to_vec())
            }
            Self::Sequence(sequence) => {
                let depth = limits::deeper(depth)?;
                Value::List(sequence.iter().map(|item| item.convert(tally, depth)).collect::<Outcome<_>>()?)
            }
            Self::Dict(dict) => {
                let (depth, mut map) = (limits::deeper(depth)?, Map::new());
                for (key, value) in dict.pairs() {
                    map.insert(key.convert(tally, depth)?, value.convert(tally, depth)?);
                }
                if tally.sort_plain_dicts && !dict.ordered && python::sort_entries(&mut Vec::from_iter(&map)) {
                    map.sort_by(|a, _, b, _| python::order(a, b));
                }
                Value::Map(map)
            }
            Self::Opaque(thing) => match &**thing {
                Opaque::Module(module) => Self::from(module.text()).convert(tally, depth)?,
                Opaque::Method(_, name) => {
                    let name = &**name;
                    let fault = Fault::general(&format_args!("the method '{name}' is not data"));
                    return Err(fault.hint(format!("call it as .{name}(), or read a key of that name as ['{name}']")));
                }
                _ => fail!("a {} is not data", self.type_name()),
            },
        })
    }

    /// Python's `copy.deepcopy`.
    pub fn deep_copy(&self, depth: usize) -> Outcome<Self> {
        limits::room()?;
        Ok(match self {
            Self::Sequence(list) if matches!(list.kind, Kind::List | Kind::Tuple) => {
                let depth = limits::deeper(depth)?;
                let items = list.iter().map(|item| item.deep_copy(depth)).collect::<Outcome<_>>()?;
                Self::Sequence(Sequence::new(list.kind, items))
            }
            Self::Dict(dict) => {
                let (depth, copy) = (limits::deeper(depth)?, Dict::new(dict.ordered));
                for (key, value) in dict.pairs() {
                    copy.put(key, value.deep_copy(depth)?);
                }
                Self::Dict(copy)
            }
            _ => self.clone(),
        })
    }
}
