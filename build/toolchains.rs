//! Finds Rust's standard libraries and the C compilers on the machine that builds.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::targets::{Installed, Target};

/// The prefix of a second Rust installation, for targets that the first one lacks.
const OTHER_RUST: &str = "NATRON_PAYLOAD_RUST";

pub struct Toolchain {
    cargo: PathBuf,
    rustc: PathBuf,
}

impl Toolchain {
    fn has(&self, triple: &str) -> bool {
        let asked = Command::new(&self.rustc).args(["--print", "target-libdir", "--target", triple]).output();
        asked.is_ok_and(|answer| Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_dir())
    }
}

pub struct Toolchains(Vec<Toolchain>);

impl Toolchains {
    pub fn find() -> Result<Self, env::VarError> {
        let own = Toolchain { cargo: env::var("CARGO")?.into(), rustc: env::var("RUSTC")?.into() };
        let other = watched(OTHER_RUST).map(|prefix| Path::new(&prefix).join("bin"));
        let other = other.map(|bin| Toolchain { cargo: bin.join("cargo"), rustc: bin.join("rustc") });
        Ok(Self([own].into_iter().chain(other).collect()))
    }

    /// A cargo that has the target's standard library, and knows its compiler and linker.
    pub fn cargo_for(&self, target: &Target) -> Command {
        let toolchain = self.0.iter().find(|toolchain| toolchain.has(&target.triple)).unwrap_or(&self.0[0]);
        let mut cargo = Command::new(&toolchain.cargo);
        cargo.env("RUSTC", &toolchain.rustc);
        let name = target.triple.replace('-', "_");
        let linker = format!("CARGO_TARGET_{}_LINKER", name.to_uppercase());
        if let Some(compiler) = &target.compiler {
            cargo.env(format!("CC_{name}"), compiler);
            if target.is_foreign && watched(&linker).is_none() {
                cargo.env(linker, compiler);
            }
        }
        cargo
    }
}

impl Installed for Toolchains {
    fn has_rust_std(&self, triple: &str) -> bool {
        self.0.iter().any(|toolchain| toolchain.has(triple))
    }

    fn has_program(&self, name: &str) -> bool {
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(name).is_file())
    }

    fn named_compiler(&self, triple: &str) -> Option<String> {
        watched(&format!("CC_{triple}")).or_else(|| watched(&format!("CC_{}", triple.replace('-', "_"))))
    }
}

/// A variable whose change makes cargo run the build script again.
pub fn watched(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}
