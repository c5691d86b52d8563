//! From SLS files to a run: high data, then ordered chunks, then their results.

mod chunk;

pub use chunk::{Chunk, Requisite};
