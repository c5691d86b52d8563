//! Salt without Python. This library only holds the code of the `natron` program and its payload; it offers no API.
//! `ARCHITECTURE.md` describes the layers, which are declared here from the lowest up.

// Every item is checked for use by the build that has both features; each program alone leaves the other's unused.
#![cfg_attr(not(all(feature = "controller", feature = "payload")), allow(dead_code, unused_imports, unused_macros))]

mod base;

mod host;

mod pki;

mod render;

mod engine;

mod modules;

mod thin;

mod transport;

mod minion;

#[cfg(feature = "controller")]
mod master;

#[cfg(feature = "controller")]
mod ssh;

#[cfg(feature = "controller")]
mod proxy;

#[cfg(feature = "controller")]
mod roster;

#[cfg(feature = "controller")]
mod controller;

#[cfg(feature = "controller")]
mod syndic;

#[cfg(feature = "controller")]
mod cli;

#[cfg(all(feature = "controller", any(test, fuzzing)))]
pub mod fuzzing;

/// See `small_thin_main.rs`.
const IS_SMALL_THIN: bool = false;

#[cfg(feature = "controller")]
#[doc(hidden)]
pub use cli::main;
#[cfg(feature = "payload")]
#[doc(hidden)]
pub use minion::installer::main as payload_main;
