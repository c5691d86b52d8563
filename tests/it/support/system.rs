//! What the tests need from this machine.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

/// Ends a test that would otherwise hang. It is no measure of speed, so it is far above any honest wait.
const HANG_GUARD: Duration = Duration::from_secs(180);

/// Polls until `done`; false if the hang guard ran out first.
pub fn eventually(mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > HANG_GUARD {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}

#[track_caller]
pub fn wait_until(what: &str, done: impl FnMut() -> bool) {
    assert!(eventually(done), "gave up waiting until {what}");
}

/// The full path of an installed program.
#[track_caller]
pub fn tool(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into(), "/sbin".into()]);
    let found = folders.map(|folder| folder.join(name)).find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("this test needs `{name}`; `sudo tools/test` installs it"))
}

/// The programs of a conda-forge package, such as `vault=2.0.1`. A test that uses one has `from_conda` in its name.
pub fn conda_package(package: &str) -> PathBuf {
    stdout_of(Command::new(project_path("tools/lab")).args(["conda", package])).into()
}

/// The `site-packages` that holds a package from PyPI, without what it depends on.
pub fn pypi_package(package: &str) -> PathBuf {
    let python = stdout_of(Command::new(project_path("tools/lab")).args(["pypi", package])) + "/python";
    stdout_of(Command::new(python).args(["-c", "import site; print(site.getsitepackages()[0])"])).into()
}

/// A file of the checkout.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn user_name() -> String {
    stdout_of(Command::new("id").arg("-un"))
}

/// Runs a set-up step that must succeed. It has no hang guard, as a first run may download for minutes.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let done = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(done.status.success(), "{command:?}: {}\n{}", done.status, String::from_utf8_lossy(&done.stderr));
    String::from_utf8_lossy(&done.stdout).trim_end().to_owned()
}

/// Runs a command when dropped, and also when the test process is killed, so that no server outlives the tests.
pub struct Cleanup(Child);

impl Cleanup {
    pub fn new(words: &[&str]) -> Self {
        use std::os::unix::process::CommandExt;
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"read -r _; "$@""#, "cleanup"]).args(words);
        // Its own process group spares it the terminal's Ctrl-C.
        shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self(shell.spawn().unwrap())
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        // `wait` first closes the pipe that the shell is reading.
        let _ = self.0.wait();
    }
}
