//! From SLS files to a run: high data, then ordered chunks, then their results.

mod chunk;
mod extend;
mod fault;
pub mod high;
pub mod inverse;
pub mod low;
pub mod order;
pub mod top;
pub mod tree;
pub mod verify;

use crate::base::{Map, Value};
use crate::engine::Ctx;
pub use chunk::{Chunk, Requisite, Targets};
use extend::NewModules;
use high::High;
use order::Ordered;

/// Salt reports all that is wrong with a tree at once, as a list of messages.
pub type Compiled<T> = Result<T, Vec<String>>;

pub fn compile(mut high: High, cx: &Ctx) -> Compiled<Ordered> {
    let mut errors = Vec::new();
    high.apply_extends(NewModules::Allowed, &mut errors);
    let mut faults = verify::verify(&high, &mut errors);
    if errors.is_empty() {
        high.invert_requisites(&disabled_requisites(cx.opts), &mut errors);
        high.apply_excludes();
    }
    faults.append(&mut high.faults);
    if errors.is_empty() { lower(high, cx) } else { Err(tree::Tree::new(cx).with_places(errors, &faults)) }
}

/// The last step of [`compile`].
pub fn lower(high: High, cx: &Ctx) -> Compiled<Ordered> {
    let mut errors = Vec::new();
    let chunks = low::chunks(high, cx, &mut errors);
    if !errors.is_empty() {
        return Err(errors);
    }
    let mut faults = Vec::new();
    let ordered = order::order(chunks, &disabled_requisites(cx.opts), &mut faults);
    ordered.map_err(|errors| tree::Tree::new(cx).with_places(errors, &faults))
}

fn disabled_requisites(opts: &Map) -> Vec<String> {
    text_list(opts.get("disabled_requisites"))
}

/// A list, or one value that stands for a list of itself.
pub fn text_list(value: Option<&Value>) -> Vec<String> {
    let value = value.filter(|value| value.is_truthy());
    value
        .iter()
        .flat_map(|value| value.as_list().unwrap_or(std::slice::from_ref(value)))
        .map(Value::to_string)
        .collect()
}
