//! The types that a declared parameter can have.

use std::path::PathBuf;
use std::time::Duration;

use super::bind::invalid;
use super::signature::TEXT;
use super::{Bound, Field, Shape};
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value};

/// A type that one argument converts to.
pub trait FromArgument: Sized {
    /// The kind of value, in a user's words.
    const KIND: &'static str;

    /// The error completes a sentence that starts with the parameter's name: see [`mismatch`].
    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String>;
}

/// It names the kind found and not the value, which may be a secret.
pub fn mismatch(expected: &str, found: &Value) -> String {
    format!("must be {expected}, not {}", found.kind())
}

fn refuse(name: &str, reason: &str) -> Error {
    invalid(format!("'{name}' {reason}"))
}

impl<T: FromArgument> Field for T {
    const SHAPE: Shape = Shape::One(T::KIND);

    // One copy for each type, not for each use, keeps the thin small.
    #[inline(never)]
    fn take(bound: &mut Bound) -> Result<Self> {
        let (parameter, given) = bound.next()?;
        T::from_argument(given.value, given.spelling).map_err(|reason| refuse(parameter.name(), &reason))
    }
}

/// Python's `*args`. Parameters declared after it can only be given by name.
pub struct Rest<T>(pub Vec<T>);

impl<T: FromArgument> Field for Rest<T> {
    const SHAPE: Shape = Shape::Rest;

    fn take(bound: &mut Bound) -> Result<Self> {
        let items = bound.rest().into_iter().map(|given| T::from_argument(given.value, given.spelling));
        items.collect::<Result<_, _>>().map(Self).map_err(|reason| invalid(format!("each argument {reason}")))
    }
}

/// Python's `**kwargs`. The arguments keep their spelling, so that they can be passed on.
pub struct Keywords(pub Vec<Argument>);

impl Keywords {
    pub fn to_map(&self) -> Map {
        self.0.iter().map(|given| (given.name.clone().into(), given.value.clone())).collect()
    }

    pub fn into_map(self) -> Map {
        self.0.into_iter().map(|given| (given.name.into(), given.value)).collect()
    }
}

impl Field for Keywords {
    const SHAPE: Shape = Shape::Keywords;

    fn take(bound: &mut Bound) -> Result<Self> {
        Ok(Self(bound.keywords()))
    }
}

/// A parameter that Salt has and natron lacks: anything but its default is refused. Name the field `_name`.
#[derive(Clone)]
pub struct Unsupported;

impl Field for Unsupported {
    const SHAPE: Shape = Shape::Unsupported;

    fn take(bound: &mut Bound) -> Result<Self> {
        let (parameter, given) = bound.next()?;
        if !parameter.is_changed_by(&given.value) {
            return Ok(Self);
        }
        Err(Error::unsupported(format!("natron does not support the argument '{}'", parameter.name())))
    }
}

/// A parameter that changes no result, such as a log level. Any value is accepted. Name the field `_name`.
#[derive(Clone)]
pub struct Ignored;

impl Field for Ignored {
    const SHAPE: Shape = Shape::Ignored;

    fn take(bound: &mut Bound) -> Result<Self> {
        bound.next().map(|_| Self)
    }
}

impl FromArgument for Value {
    const KIND: &'static str = "any";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        Ok(value)
    }
}

impl FromArgument for String {
    const KIND: &'static str = TEXT;

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        match (value, spelling) {
            (Value::Str(text), _) | (_, Some(text)) => Ok(text),
            (scalar @ (Value::Bool(_) | Value::Int(_) | Value::Float(_)), None) => Ok(scalar.to_string()),
            (other, None) => Err(mismatch(TEXT, &other)),
        }
    }
}

impl FromArgument for PathBuf {
    const KIND: &'static str = "path";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        String::from_argument(value, spelling).map(Self::from)
    }
}

impl FromArgument for bool {
    const KIND: &'static str = "boolean";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        match &value {
            Value::Null | Value::Bool(_) | Value::Int(_) => Ok(value.is_truthy()),
            Value::Str(text) => match text.to_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Ok(true),
                "false" | "no" | "off" | "0" | "" => Ok(false),
                _ => Err("must be True or False".into()),
            },
            other => Err(mismatch("True or False", other)),
        }
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl FromArgument for $integer {
            const KIND: &'static str = "integer";

            fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
                let number = value.as_int().or_else(|| value.as_str()?.trim().parse().ok());
                number.ok_or_else(|| format!("must be a whole number from {} to {}", Self::MIN, Self::MAX))
            }
        }
    )*};
}
integers!(i32, i64, u32, u64);

/// A span of time that is not negative.
#[derive(Clone, Copy)]
pub struct Seconds(pub Duration);

impl FromArgument for Seconds {
    const KIND: &'static str = "seconds";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        let seconds = match value {
            Value::Int(number) => Some(number as f64),
            Value::Float(number) => Some(number),
            Value::Str(text) => text.trim().parse().ok(),
            _ => None,
        };
        let span = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        span.map(Self).ok_or_else(|| "must be a number of seconds".into())
    }
}

impl FromArgument for Map {
    const KIND: &'static str = "map";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        if let Value::Map(map) = value { Ok(map) } else { Err(mismatch("a map", &value)) }
    }
}

impl<T: FromArgument> FromArgument for Option<T> {
    const KIND: &'static str = T::KIND;

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        if value.is_null() { Ok(None) } else { T::from_argument(value, spelling).map(Some) }
    }
}

/// A list, or one value that stands for a list of itself. `None` is the empty list.
pub struct OneOrMany<T>(pub Vec<T>);

impl<T: FromArgument> FromArgument for OneOrMany<T> {
    const KIND: &'static str = "list";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        Ok(Self(match value {
            Value::Null => Vec::new(),
            Value::List(items) => {
                items.into_iter().map(|item| T::from_argument(item, None)).collect::<Result<_, _>>()?
            }
            one => vec![T::from_argument(one, spelling)?],
        }))
    }
}

/// A list, or text with commas between its items.
pub struct Words(pub Vec<String>);

impl FromArgument for Words {
    const KIND: &'static str = "list";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let OneOrMany::<String>(items) = OneOrMany::from_argument(value, spelling)?;
        let words = items.iter().flat_map(|item| item.split(',')).map(str::trim).filter(|word| !word.is_empty());
        Ok(Self(words.map(Into::into).collect()))
    }
}
