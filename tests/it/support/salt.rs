//! Real Salt, the reference for what natron should do.

use std::path::PathBuf;
use std::process::Command;

use super::system::{project_path, stdout_of};
use super::{Cmd, Sandbox};

/// A venv with one release of Salt, installed on first use.
pub struct Salt {
    bin: PathBuf,
}

impl Salt {
    /// The release that natron follows.
    pub fn reference() -> Self {
        Self::install(None)
    }

    pub fn version(version: &str) -> Self {
        Self::install(Some(version))
    }

    fn install(version: Option<&str>) -> Self {
        Self { bin: stdout_of(Command::new(project_path("tools/lab")).arg("salt").args(version)).into() }
    }

    pub fn path(&self, program: &str) -> PathBuf {
        self.bin.join(program)
    }

    /// `salt-key`, `salt-call`, `python` and so on, inside the sandbox.
    pub fn program(&self, name: &str, sandbox: &Sandbox) -> Cmd {
        sandbox.program(self.path(name)).env("PYTHONWARNINGS", "ignore")
    }

    /// `salt-ssh -c CONFIG ARGS`.
    pub fn ssh(&self, sandbox: &Sandbox, args: &[&str]) -> Cmd {
        self.program("salt-ssh", sandbox).arg("-c").arg(sandbox.path("config")).args(args)
    }

    /// The folders that its programs need, separated by colons.
    pub fn folders(&self) -> String {
        let folders = "import sys; print(*{sys.prefix, sys.base_prefix} - {'/usr'}, sep=':')";
        stdout_of(Command::new(self.path("python")).args(["-c", folders]))
    }
}
