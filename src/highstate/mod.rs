//! From SLS files to a run: high data, then ordered chunks, then their results.

pub mod account;
mod chunk;
mod extend;
mod functions;
mod high;
mod inverse;
mod low;
mod needs;
mod order;
mod python_modules;
mod remote;
mod run;
mod top;
mod tree;
mod verify;

pub use account::Account;
pub use chunk::{Chunk, Requisite, Targets};
use extend::NewModules;
pub use functions::FUNCTIONS;
use high::High;
use order::Ordered;
pub use python_modules::annotate;

use crate::value::{Map, Value};

/// Salt reports all that is wrong with a tree at once, as a list of messages.
type Compiled<T> = Result<T, Vec<String>>;

fn compile(mut high: High, opts: &Map) -> Compiled<Ordered> {
    let mut errors = Vec::new();
    high.apply_extends(NewModules::Allowed, &mut errors);
    verify::verify(&high, &mut errors);
    if errors.is_empty() {
        high.invert_requisites(&disabled_requisites(opts), &mut errors);
        high.apply_excludes();
    }
    if errors.is_empty() { lower(high, opts) } else { Err(errors) }
}

/// The last step of [`compile`].
fn lower(high: High, opts: &Map) -> Compiled<Ordered> {
    let mut errors = Vec::new();
    let chunks = low::chunks(high, &mut errors);
    if errors.is_empty() { order::order(chunks, &disabled_requisites(opts)) } else { Err(errors) }
}

fn disabled_requisites(opts: &Map) -> Vec<String> {
    text_list(opts.get("disabled_requisites"))
}

/// A list, or one value that stands for a list of itself.
fn text_list(value: Option<&Value>) -> Vec<String> {
    let value = value.filter(|value| value.is_truthy());
    value
        .iter()
        .flat_map(|value| value.as_list().unwrap_or(std::slice::from_ref(value)))
        .map(Value::to_string)
        .collect()
}
