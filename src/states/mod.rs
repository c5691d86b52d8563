//! The state functions, one file or folder for each of Salt's modules. `runtime` lists their tables.

pub mod file;
