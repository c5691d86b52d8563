//! One declaration of a function's arguments gives their checking and their documentation.

use super::{Bound, Ctx};
use crate::value::{Result, Value};

/// Declares a function's arguments or, without `as "name"`, a group of them that several functions share.
///
/// Field order is positional order. A field's type says how it is filled: see [`Field`]. A default is `None` or a
/// literal, and is converted like an argument. Further names after `|` are aliases. A group with a doc comment is
/// listed once in the reference, under that heading. An [`Effect`] after the names lets it run in read-only mode.
macro_rules! args {
    ($(
        $(#[doc = $doc:literal])*
        $(#[derive($derived:ident)])?
        $visibility:vis struct $type:ident $(as $($name:literal)|+ $(, $effect:ident)?)? {
            $($(#[doc = $field_doc:literal])* $field_visibility:vis $field:ident: $field_type:ty $(= $default:expr)?),* $(,)?
        }
    )*) => {$(
        $(#[doc = $doc])*
        $(#[derive($derived)])?
        $visibility struct $type {
            $($(#[doc = $field_doc])* $field_visibility $field: $field_type,)*
        }

        impl $crate::engine::Declared for $type {
            const SIGNATURE: $crate::engine::Signature = $crate::engine::Signature {
                names: &[$($($name),+)?],
                effect: [$($($crate::engine::Effect::$effect,)?)? $crate::engine::Effect::Changes][0],
                doc: concat!($($doc, "\n"),*),
                parameters: &[$($crate::engine::Parameter {
                    field: stringify!($field),
                    doc: concat!($($field_doc),*),
                    default: stringify!($($default)?),
                    shape: <$field_type as $crate::engine::Field>::SHAPE,
                }),*],
            };
        }

        impl $crate::engine::Field for $type {
            const SHAPE: $crate::engine::Shape =
                $crate::engine::Shape::Group(&<Self as $crate::engine::Declared>::SIGNATURE);

            fn take(_bound: &mut $crate::engine::Bound) -> $crate::value::Result<Self> {
                Ok(Self { $($field: $crate::engine::Field::take(_bound)?,)* })
            }
        }
    )*};
}
pub(crate) use args;

/// An execution function: its declared arguments, and what it does with them.
pub trait Function: Declared {
    type Output: Into<Value>;

    fn call(self, cx: &Ctx) -> Result<Self::Output>;
}

/// Implemented by [`args!`].
pub trait Declared: Field {
    const SIGNATURE: Signature;
}

/// What a field of [`args!`] can be: any [`FromArgument`](super::FromArgument), [`Rest`](super::Rest),
/// [`Keywords`](super::Keywords), [`Lacking`](super::Lacking), [`Cosmetic`](super::Cosmetic), or a group.
pub trait Field: Sized {
    const SHAPE: Shape;

    fn take(bound: &mut Bound) -> Result<Self>;
}

pub struct Signature {
    /// The function's name, then its aliases.
    pub names: &'static [&'static str],
    pub effect: Effect,
    pub doc: &'static str,
    pub parameters: &'static [Parameter],
}

/// What a function may do to the host. Of a state, it describes the check.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Anything. It is what is assumed unless another is declared.
    Changes,
    /// It changes nothing, and starts no program that its caller chose. What would, it passes to [`Ctx::withhold`].
    Reads,
    /// It runs states, which changes nothing in a dry run.
    RunsStates,
}

pub struct Parameter {
    pub field: &'static str,
    pub doc: &'static str,
    /// As written in the declaration; empty if there is none.
    pub default: &'static str,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub enum Shape {
    /// One value, with its kind in a user's words.
    One(&'static str),
    Rest,
    Keywords,
    Lacking,
    Cosmetic,
    Group(&'static Signature),
}

impl Signature {
    /// The parameters in positional order, with groups opened.
    pub fn flattened(&self) -> Vec<&'static Parameter> {
        fn open(parameters: &'static [Parameter], into: &mut Vec<&'static Parameter>) {
            for parameter in parameters {
                match parameter.shape {
                    Shape::Group(group) => open(group.parameters, into),
                    _ => into.push(parameter),
                }
            }
        }
        let mut all = Vec::new();
        open(self.parameters, &mut all);
        all
    }

    /// The description, without the space that follows each `///`.
    pub fn description(&self) -> String {
        self.doc.lines().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
    }
}

impl Parameter {
    pub fn name(&self) -> &'static str {
        let name = self.field.strip_prefix("r#").unwrap_or(self.field);
        match self.shape {
            // These fields are never read, and the underscore tells the compiler so.
            Shape::Lacking | Shape::Cosmetic | Shape::Keywords => name.strip_prefix('_').unwrap_or(name),
            _ => name,
        }
    }

    /// Whether it takes one argument, which can be given by name.
    pub fn is_named(&self) -> bool {
        !matches!(self.shape, Shape::Rest | Shape::Keywords)
    }

    pub fn is_required(&self) -> bool {
        self.is_named() && self.default.is_empty()
    }

    /// Whether `given` asks for something other than the default.
    pub fn is_changed_by(&self, given: &Value) -> bool {
        let default = self.default_value().unwrap_or_default();
        *given != default && (given.is_truthy() || default.is_truthy())
    }

    pub fn default_value(&self) -> Option<Value> {
        Some(match self.default {
            "" => return None,
            "None" => Value::Null,
            "true" => true.into(),
            "false" => false.into(),
            literal => match literal.parse() {
                Ok(number) => Value::Int(number),
                Err(_) => literal.trim_matches('"').into(),
            },
        })
    }
}
