//! Real parts for tests to run against. `docs/testing.md` has examples.

#![allow(dead_code, unused_imports)]

mod browser;
mod command;
pub mod hosts;
mod keyring;
mod keys;
mod lab;
mod master;
pub mod one_host;
mod ports;
pub mod recorded;
mod salt;
mod sandbox;
mod sshd;
pub mod states;
mod system;
mod tests;

pub use browser::Browser;
pub use command::{Cmd, Output, Running};
pub use keyring::Keyring;
pub use keys::Key;
pub use lab::{Kind, Lab};
pub use master::{Master, MasterBuilder, SigningKey};
pub use ports::Ports;
pub use salt::Salt;
pub use sandbox::{Sandbox, roster_entry};
pub use sshd::{Sshd, SshdBuilder};
pub use system::{
    Cleanup, conda_package, eventually, project_path, pypi_package, stdout_of, tool, user_name, wait_until,
};
