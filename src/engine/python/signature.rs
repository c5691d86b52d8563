//! A Python function's parameters, in the form that a declaration gives a built-in one.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use crate::base::Value;
use crate::engine::{Effect, Parameter, Shape, Signature};

/// A function that the tree defines.
pub struct Definition {
    pub signature: &'static Signature,
    /// Whether its module has a `mod_watch`.
    pub reacts: bool,
    /// The words that its module quotes, among which are the keywords that it reads.
    pub quoted: Vec<String>,
}

/// Signatures last as long as the process, so each is made once.
static MADE: Mutex<BTreeMap<String, &'static Signature>> = Mutex::new(BTreeMap::new());

fn lasting(text: &Value) -> &'static str {
    text.to_string().leak()
}

fn parameter(described: &Value) -> Option<Parameter> {
    let [name, kind, default] = described.as_list()? else { return None };
    let shape = match kind.as_str()? {
        "VAR_POSITIONAL" => Shape::Rest,
        "VAR_KEYWORD" => Shape::Keywords,
        _ => Shape::One("any"),
    };
    Some(Parameter { field: lasting(name), doc: "", default: lasting(default), shape })
}

impl Definition {
    /// `None` if the shim's description says that there is no such function.
    pub(super) fn of(name: &str, description: &Value) -> Option<Self> {
        let (parameters, doc) = (description.get("parameters")?, description.get("doc")?);
        let make = || -> &'static Signature {
            let parameters = parameters.as_list().unwrap_or_default().iter().filter_map(parameter).collect();
            let names = vec![lasting(&name.into())].leak();
            Box::leak(Box::new(Signature {
                names,
                effect: Effect::Changes,
                doc: lasting(doc),
                parameters: Vec::leak(parameters),
            }))
        };
        let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
        Some(Self {
            signature: made.entry(format!("{name}{parameters}{doc}")).or_insert_with(make),
            reacts: description.get("reacts")?.is_truthy(),
            quoted: description.get("quoted")?.as_list()?.iter().map(Value::to_string).collect(),
        })
    }
}
