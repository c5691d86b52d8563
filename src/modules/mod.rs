//! One folder for each of Salt's modules, with its `functions`, its `states`, and the `system` code that drives the
//! platform. Declaring a function or state registers it. A module never knows whether it runs over SSH, on a minion
//! or locally, and a state never knows whether this is a dry run.

mod acl;
mod aliases;
mod alternatives;
mod archive;
mod cmd;
mod config;
mod cp;
mod cron;
mod debconf;
mod defaults;
mod disk;
mod dns;
mod environ;
mod event;
mod file;
mod git;
mod grains;
mod group;
mod hashutil;
mod hosts;
mod ini;
mod iptables;
mod jinja;
mod kmod;
mod locale;
mod log;
mod matching;
mod mine;
mod module;
mod mount;
mod nacl;
mod network;
mod nftables;
mod pillar;
mod pip;
mod pkg;
mod pkgrepo;
mod ps;
mod random;
mod saltutil;
mod sdb;
pub mod service;
mod shadow;
mod slsutil;
pub mod ssh;
mod state;
mod status;
mod sys;
mod sysctl;
mod system;
mod test;
mod timezone;
mod user;
mod vault;
mod virtualenv;

mod common;
mod firewall;
pub mod needs;
#[cfg(test)]
mod reference;
