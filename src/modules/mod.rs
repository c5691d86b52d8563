//! The execution functions, one file or folder for each of Salt's modules. `runtime` lists their tables.

pub mod alternatives;
pub mod cmd;
pub mod config;
pub mod cp;
pub mod defaults;
pub mod dns;
pub mod environ;
pub mod file;
pub mod grains;
pub mod group;
pub mod hashutil;
pub mod jinja;
pub mod log;
pub mod matching;
pub mod mine;
pub mod network;
pub mod pillar;
pub mod pkg;
pub mod random;
pub mod saltutil;
pub mod service;
pub mod slsutil;
pub mod status;
pub mod sys;
pub mod test;
pub mod user;
