//! The Python code that natron brings. `build.rs` lists the files of the folder `shim`.

pub const BOOT: &str = include_str!("shim/boot.py");
/// Each file's path and text.
pub const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/shim.rs"));
