//! The one integration binary. Tests that need root live in submodules named `as_root`; see `docs/testing.md`.

// clippy.toml lets `#[test]` functions unwrap, but not the helpers beside them.
#![allow(clippy::unwrap_used)]

mod support;

mod accounts;
mod architectures;
mod bootstrap;
mod compile;
mod coverage;
mod debian13;
mod demo;
mod differential;
mod doctor;
mod dry_run;
mod everyday;
mod evidence;
mod extensions;
mod faults;
mod files;
mod fleet;
mod functions;
mod hosts;
mod images;
mod key;
mod key_master;
mod layers;
mod master;
mod minion;
mod output;
mod pacing;
mod packages;
mod pillar;
mod readme;
mod regressions;
mod roster;
mod roster_commands;
mod run;
mod secrets;
mod services;
mod settings;
mod sources;
mod ssh_host_keys;
mod ssh_login;
mod ssh_openssh;
mod ssh_routes;
mod ssh_support;
mod states;
mod system_settings;
mod template_functions;
mod undo;
mod upgrade;
