//! The execution functions, one file or folder for each of Salt's modules. `runtime` lists their tables.

pub mod cmd;
pub mod file;
pub mod grains;
pub mod mine;
pub mod pillar;
pub mod saltutil;
pub mod sys;
pub mod test;
