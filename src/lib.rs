//! Salt without Python. This library only holds the code of the `natron` program and its payloads; it offers no
//! API. `ARCHITECTURE.md` describes the layers, which are declared here from the lowest up.

// Every item is checked for use by the build that has both features; each program alone leaves the other's unused.
#![cfg_attr(not(all(feature = "controller", feature = "payload")), allow(dead_code, unused_imports, unused_macros))]

mod value;

mod job;

mod target;

mod config;

mod host;

mod pki;

mod render;

mod fileserver;

mod wire;

mod zmq;

mod engine;

mod grains;

mod modules;

mod states;

mod pillar;

mod highstate;

mod runtime;

mod thin;

mod minion;

mod installer;

#[cfg(feature = "controller")]
mod output;

#[cfg(feature = "controller")]
mod bus;

#[cfg(feature = "controller")]
mod jobcache;

#[cfg(feature = "controller")]
mod audit;

#[cfg(feature = "controller")]
mod master;

#[cfg(feature = "controller")]
mod ssh;

#[cfg(feature = "controller")]
mod roster;

#[cfg(feature = "controller")]
mod demo;

#[cfg(feature = "controller")]
mod controller;

#[cfg(feature = "controller")]
mod bootstrap;

#[cfg(feature = "controller")]
mod cli;

#[cfg(feature = "controller")]
#[cfg(any(test, fuzzing))]
pub mod fuzzing;

#[cfg(feature = "controller")]
#[doc(hidden)]
pub use cli::main;
#[cfg(feature = "payload")]
#[doc(hidden)]
pub use installer::main as minion_main;
#[cfg(feature = "payload")]
#[doc(hidden)]
pub use thin::main as thin_main;

// The one name that a lower layer knows of a higher: `host` asks for it, and cannot make it.
use runtime::Permit;
