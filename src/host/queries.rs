//! The programs that may be started without a [`Host`]: only those that are listed here as changing nothing.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use super::process::{Command, Output};
use super::{Host, Observer, Reply, Tool};
use crate::base::{Error, Result, text};

/// No argument makes these change anything.
const READERS: &str = "blkid dig getenforce getent grep id lsblk lsof lspci netstat ping ps selinuxenabled stat \
    systemd-detect-virt virt-what w who";

fn only_looks(program: &str, words: &[&str]) -> bool {
    match (program, words) {
        (_, ["--version" | "-V"]) => true,
        ("date", [format]) => format.starts_with('+'),
        ("dpkg", ["--print-architecture"]) | ("rpm", ["--eval", "%{_host_cpu}"]) => true,
        ("ss", ["-neap"]) | ("sysctl", ["-a"]) | ("lvm", ["vgs" | "lvs", ..]) | ("patch", ["--dry-run", ..]) => true,
        // A pip may have any name.
        (_, ["index", "versions", ..] | ["-m", "pip", "index", "versions", ..]) => true,
        _ => READERS.split(' ').any(|reader| reader == program),
    }
}

pub fn not_a_query(program: &str) -> Error {
    Error::execution(format!("{program} was to be run as a query, but with these arguments it may change the host"))
        .hint("this is a fault in natron; please report it")
}

fn admit(argv: &[OsString]) -> Result<()> {
    let words: Vec<_> = argv.iter().map(|word| word.to_string_lossy()).collect();
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    let (program, words) = words.split_first().unwrap_or((&"", &[]));
    if only_looks(program, words) { Ok(()) } else { Err(not_a_query(program)) }
}

impl Observer {
    /// Runs a tool that only looks, and refuses any other. An error means that it gave no exit status.
    pub fn query(&self, tool: Tool) -> Result<Reply> {
        admit(tool.words())?;
        self.consult(tool)
    }

    /// What such a tool prints; `None` if the tool is missing, fails, or takes longer than `time_limit`.
    pub fn ask(&self, argv: &[&str], time_limit: Duration) -> Option<String> {
        let mut command = Command { timeout: Some(time_limit), ..Command::new(argv) };
        admit(&command.argv).inspect_err(|error| log::error!("{error}")).ok()?;
        command.argv[0] = self.which(argv.first()?)?.into();
        command.env.insert("LC_ALL".into(), "C".into());
        let output = Host::FOR_QUERIES.run(&command).ok().filter(|output| output.status == Some(0))?;
        Some(text::lossy(output.stdout))
    }

    /// Has gpg decrypt a message, with its status lines on standard error. `None` if there is no gpg.
    pub fn ask_gpg(&self, keys: &Path, message: &str, time_limit: Duration) -> Option<Result<Output>> {
        let mut command = Command::new([self.which("gpg")?.as_path(), Path::new("--homedir"), keys]);
        command.argv.extend(["--status-fd", "2", "--batch", "--no-tty", "--decrypt"].map(Into::into));
        Some(Host::FOR_QUERIES.run(&Command { stdin: Some(message.into()), timeout: Some(time_limit), ..command }))
    }
}
