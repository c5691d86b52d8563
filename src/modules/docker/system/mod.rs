//! What the engine has, and the requests that change it.

mod build_context;
pub mod compare;
pub mod containers;
mod engine;
pub mod images;
pub mod networks;
pub mod registries;
mod settings;
pub mod specification;
mod values;

pub use engine::{Engine, escaped, local_time, query, with_human_sizes};
pub use values::{filters, text_map, texts};
