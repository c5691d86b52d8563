//! `file.*`, and the parts that the file states share with them.

pub mod alter;
pub mod backups;
pub mod changes;
pub mod checksum;
pub mod edit;
pub mod encoding;
mod find;
mod inspect;
mod managing;
pub mod nodes;
pub mod owner;
pub mod paths;
mod storage;
pub mod tools;
pub mod tree;
