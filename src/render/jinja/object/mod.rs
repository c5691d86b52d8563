//! A template's values. Lists and dicts are shared and can change, as in Python.

mod compare;
mod convert;
mod dict;
pub mod format;
pub mod frames;
mod operators;
mod print;
pub mod scope;
mod sequence;

use std::cell::Cell;
use std::rc::Rc;

use super::text::Text;

pub use compare::sort_by_keys;
pub use dict::{Dict, Pending};
pub use operators::{binary, unary};
pub use print::Style;
pub use sequence::{Kind, Sequence};

use super::fault::{Fault, Outcome, fail};
use super::limits;
use frames::{BlockRef, Closure, Loop, Module};

#[derive(Clone, Default)]
pub enum Object {
    /// Says what is missing. Almost any use of it is a fault.
    Undefined(Text),
    /// Undefined too, but false, empty and printed as nothing: `x if false`, or anything under `allow_undefined`.
    Blank(Text),
    #[default]
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Text),
    Bytes(Rc<[u8]>),
    Sequence(Rc<Sequence>),
    Dict(Rc<Dict>),
    Opaque(Rc<Opaque>),
}

/// What is not data.
pub enum Opaque {
    Macro(Closure),
    Method(Object, Text),
    Global(&'static str),
    /// `salt`, `salt.cmd` or `salt.cmd.run`, by the name after `salt.`.
    Salt(String),
    Namespace(Rc<Dict>),
    Module(Module),
    Loop(Loop),
    Block(BlockRef),
    Cycler(Rc<Sequence>, Cell<usize>),
    Joiner(Text, Cell<bool>),
}

impl From<String> for Object {
    fn from(text: String) -> Self {
        Self::Str(text.into())
    }
}

impl From<&str> for Object {
    fn from(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl From<bool> for Object {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<usize> for Object {
    fn from(number: usize) -> Self {
        Self::Int(number as i128)
    }
}

impl From<Opaque> for Object {
    fn from(thing: Opaque) -> Self {
        Self::Opaque(Rc::new(thing))
    }
}

impl Object {
    pub fn list(items: Vec<Self>) -> Self {
        Self::Sequence(Sequence::new(Kind::List, items))
    }

    pub fn tuple(items: Vec<Self>) -> Self {
        Self::Sequence(Sequence::new(Kind::Tuple, items))
    }

    pub fn generator(items: Vec<Self>) -> Self {
        Self::Sequence(Sequence::new(Kind::Generator, items))
    }

    pub fn is_undefined(&self) -> bool {
        matches!(self, Self::Undefined(_) | Self::Blank(_))
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    /// Refuses both kinds of undefined.
    pub fn defined(&self) -> Outcome<&Self> {
        match self {
            Self::Undefined(what) | Self::Blank(what) => Err(Fault::undefined(what)),
            _ => Ok(self),
        }
    }

    /// Lets a blank pass.
    pub fn usable(&self) -> Outcome<&Self> {
        if let Self::Undefined(what) = self { Err(Fault::undefined(what)) } else { Ok(self) }
    }

    pub fn thing(&self) -> Option<&Opaque> {
        if let Self::Opaque(thing) = self { Some(thing) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    pub fn as_dict(&self) -> Option<&Rc<Dict>> {
        if let Self::Dict(dict) = self { Some(dict) } else { None }
    }

    pub fn as_sequence(&self, kind: Kind) -> Option<&Rc<Sequence>> {
        match self {
            Self::Sequence(sequence) if sequence.kind == kind => Some(sequence),
            _ => None,
        }
    }

    /// To Python a boolean is an integer.
    pub fn as_int(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number),
            Self::Bool(flag) => Some(flag.into()),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(number) = *self { Some(number) } else { self.as_int().map(|number| number as f64) }
    }

    pub fn integer(&self) -> Outcome<i128> {
        let Some(number) = self.defined()?.as_int() else {
            fail!("'{}' object cannot be interpreted as an integer", self.type_name())
        };
        Ok(number)
    }

    /// A width or a number of repeats: less than 0 counts as 0.
    pub fn count(&self) -> Outcome<usize> {
        Ok(self.integer()?.clamp(0, i32::MAX.into()) as usize)
    }

    pub fn string(&self) -> Outcome<&str> {
        let Some(text) = self.defined()?.as_str() else { fail!("must be str, not {}", self.type_name()) };
        Ok(text)
    }

    pub fn truth(&self) -> Outcome<bool> {
        Ok(match self.usable()? {
            Self::Undefined(_) | Self::Blank(_) | Self::None => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::Sequence(sequence) => sequence.kind == Kind::Generator || sequence.len() > 0,
            Self::Dict(dict) => dict.len() > 0,
            Self::Opaque(_) => true,
        })
    }

    pub fn length(&self) -> Outcome<usize> {
        Ok(match self.usable()? {
            Self::Blank(_) => 0,
            Self::Str(text) => text.chars().count(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Sequence(sequence) => sequence.len(),
            Self::Dict(dict) => dict.len(),
            _ => fail!("object of type '{}' has no len()", self.type_name()),
        })
    }

    pub fn is_iterable(&self) -> bool {
        matches!(self, Self::Blank(_) | Self::Str(_) | Self::Bytes(_) | Self::Sequence(_) | Self::Dict(_))
    }

    /// What a loop would see. This uses a generator up.
    pub fn items(&self) -> Outcome<Vec<Self>> {
        Ok(match self.usable()? {
            Self::Blank(_) => Vec::new(),
            Self::Str(text) => {
                limits::items_fit(text.len())?;
                text.chars().map(|c| c.to_string().into()).collect()
            }
            Self::Bytes(bytes) => {
                limits::items_fit(bytes.len())?;
                bytes.iter().map(|&byte| Self::Int(byte.into())).collect()
            }
            Self::Sequence(sequence) if sequence.kind == Kind::Generator => sequence.change(std::mem::take),
            Self::Sequence(sequence) => sequence.to_vec(),
            Self::Dict(dict) => dict.pairs().into_iter().map(|(key, _)| key).collect(),
            _ => fail!("'{}' object is not iterable", self.type_name()),
        })
    }

    /// Python's `is`.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Str(a), Self::Str(b)) => **a == **b,
            (Self::Sequence(a), Self::Sequence(b)) => Rc::ptr_eq(a, b),
            (Self::Dict(a), Self::Dict(b)) => Rc::ptr_eq(a, b),
            (Self::Opaque(a), Self::Opaque(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Undefined(_) => "StrictUndefined",
            Self::Blank(_) => "Undefined",
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Bytes(_) => "bytes",
            Self::Sequence(sequence) => sequence.kind.name(),
            Self::Dict(_) => "dict",
            Self::Opaque(thing) => match **thing {
                Opaque::Macro(_) => "Macro",
                Opaque::Method(..) => "builtin_function_or_method",
                Opaque::Global(_) | Opaque::Salt(_) => "function",
                Opaque::Namespace(_) => "Namespace",
                Opaque::Module(_) => "TemplateModule",
                Opaque::Loop(_) => "LoopContext",
                Opaque::Block(_) => "BlockReference",
                Opaque::Cycler(..) => "Cycler",
                Opaque::Joiner(..) => "Joiner",
            },
        }
    }
}
