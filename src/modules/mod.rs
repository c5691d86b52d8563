//! One folder for each of Salt's modules, with its `functions`, its `states`, and the `system` code that drives the
//! platform. Declaring a function or state registers it. A module never knows whether it runs over SSH, on a minion
//! or locally, and a state never knows whether this is a dry run.

pub mod acl;
pub mod alternatives;
pub mod archive;
pub mod cmd;
pub mod config;
pub mod cp;
pub mod cron;
pub mod debconf;
pub mod defaults;
pub mod disk;
pub mod dns;
pub mod environ;
pub mod event;
pub mod file;
pub mod git;
pub mod grains;
pub mod group;
pub mod hashutil;
pub mod hosts;
pub mod ini;
pub mod iptables;
pub mod jinja;
pub mod kmod;
pub mod locale;
pub mod log;
pub mod matching;
pub mod mine;
pub mod module;
pub mod mount;
pub mod network;
pub mod nftables;
pub mod pillar;
pub mod pip;
pub mod pkg;
pub mod pkgrepo;
pub mod ps;
pub mod random;
pub mod saltutil;
pub mod service;
pub mod shadow;
pub mod slsutil;
pub mod ssh;
pub mod state;
pub mod status;
pub mod sys;
pub mod sysctl;
pub mod system;
pub mod test;
pub mod timezone;
pub mod user;
pub mod virtualenv;

mod common;
mod firewall;
#[cfg(test)]
mod reference;
