//! A job: what was asked, and what came of it.

pub mod arguments;
mod share;

pub use arguments::from_words as arguments_from_words;
pub use share::Share;

use serde::{Deserialize, Serialize};

use crate::base::{Error, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub jid: String,
    pub function: String,
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    /// `None` for a positional argument.
    pub name: Option<String>,
    pub value: Value,
    /// What the user typed for the value, if it came from a command line. Text parameters receive this, so
    /// `cmd.run true` runs `true`.
    pub spelling: Option<String>,
}

impl Request {
    /// A call that natron makes for itself, and so has no jid.
    pub fn own(function: &str) -> Self {
        Self { jid: String::new(), function: function.into(), arguments: Vec::new() }
    }
}

impl Argument {
    pub fn positional(value: impl Into<Value>) -> Self {
        Self { name: None, value: value.into(), spelling: None }
    }

    pub fn named(name: &str, value: impl Into<Value>) -> Self {
        Self { name: Some(name.into()), ..Self::positional(value) }
    }
}

/// A function's answer. A `retcode` other than 0 means that the work failed, though there is a value to show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Return {
    pub value: Value,
    pub retcode: i32,
    /// If `value` shows a secret that the user asked for: the same without it, for stores and reports.
    pub masked: Option<Value>,
}

/// One host's result, as the outputters receive it.
#[derive(Clone, Debug, PartialEq)]
pub struct HostResult {
    pub id: String,
    /// What Salt shows under the host's id, for failures too.
    pub value: Value,
    /// The function's or command's own status; `None` if it never gave one.
    pub retcode: Option<i32>,
    /// `None` only for a success.
    pub error: Option<Error>,
    pub seconds: f64,
    /// See [`Return::masked`].
    pub masked: Option<Value>,
}

impl HostResult {
    /// The value as a store or a report may have it.
    pub fn to_keep(&self) -> &Value {
        self.masked.as_ref().unwrap_or(&self.value)
    }
}

/// A job id: the time in UTC, to the microsecond.
pub fn new_jid() -> String {
    jiff::Timestamp::now().strftime("%Y%m%d%H%M%S%6f").to_string()
}
