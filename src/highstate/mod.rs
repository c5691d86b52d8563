//! From SLS files to a run: high data, then ordered chunks, then their results.

mod chunk;
mod run;

pub use chunk::{Chunk, Requisite};
