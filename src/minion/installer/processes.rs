//! Finds and ends daemons, with or without a service manager.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::base::{Error, Result, text};
use crate::host::Observer;
use crate::host::process::Command;

/// How long a daemon has between TERM and KILL.
const GRACE: Duration = Duration::from_secs(15);
const TOOL_TIMEOUT: Duration = Duration::from_secs(120);

/// A process's command line; empty once it has ended. A title that the process gave itself is split at spaces.
pub fn words_of(pid: u32) -> Vec<String> {
    let line = Observer.peek(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let words: Vec<_> = line.split('\0').filter(|word| !word.is_empty()).map(String::from).collect();
    if let [title] = &words[..] { title.split_whitespace().map(String::from).collect() } else { words }
}

/// The processes of this machine, less those of its containers, with their command lines.
pub fn all() -> impl Iterator<Item = (u32, Vec<String>)> {
    let identity = |path: &Path| path.metadata().map(|folder| (folder.dev(), folder.ino())).ok();
    let root = identity(Path::new("/"));
    let pids = Observer.list("/proc").into_iter().filter_map(|name| name.parse::<u32>().ok());
    pids.filter(move |pid| identity(Path::new(&format!("/proc/{pid}/root"))).is_none_or(|its| Some(its) == root))
        .map(|pid| (pid, words_of(pid)))
}

/// Returns when they are gone.
pub fn end(pids: &[u32]) -> Result<()> {
    let alive = || pids.iter().filter(|pid| !words_of(**pid).is_empty());
    for signal in [Signal::TERM, Signal::KILL] {
        for pid in alive().filter_map(|pid| Pid::from_raw(pid.cast_signed())) {
            // It may just have ended.
            let _ = kill_process(pid, signal);
        }
        let start = Instant::now();
        while alive().next().is_some() && start.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    alive().next().map_or(Ok(()), |pid| Err(Error::execution(format!("process {pid} does not stop"))))
}

/// Runs a program as it would run at boot: what it starts must not inherit the login's variables or folder.
pub fn run(argv: &[&str]) -> Result<String> {
    let env = [("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"), ("HOME", "/root")];
    let output = crate::engine::runtime::own_host().run(&Command {
        env: env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        cwd: Some("/".into()),
        stderr_to_stdout: true,
        timeout: Some(TOOL_TIMEOUT),
        ..Command::new(argv)
    })?;
    let said = text::lossy(output.stdout);
    match output.status {
        Some(0) => Ok(said),
        Some(status) => {
            Err(Error::execution(format!("`{}` exited with status {status}: {}", argv.join(" "), said.trim())))
        }
        None => Err(Error::execution(format!("`{}` did not end in {TOOL_TIMEOUT:?}", argv.join(" ")))),
    }
}
