//! Running a program and judging what it did.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::{fmt, ptr};

use rustix::process::{Pid, Signal};

use super::system::eventually;

/// A program to run with an empty environment, no terminal and stdin at its end. `Sandbox` makes these.
#[must_use]
pub struct Cmd {
    command: Command,
    input: Option<Vec<u8>>,
}

impl Cmd {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command.env_clear();
        Self { command, input: None }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.start(false);
        if let (Some(mut pipe), Some(input)) = (child.stdin.take(), self.input.take()) {
            thread::spawn(move || pipe.write_all(&input));
        }
        let (stdout, stderr) = (Capture::new(child.stdout.take().unwrap()), Capture::new(child.stderr.take().unwrap()));
        Running { line: self.line(), child, stdout, stderr, keyboard: None }
    }

    /// Starts it on a pseudo-terminal of 100 columns. All that the terminal shows counts as stdout, with `\r\n`.
    #[track_caller]
    pub fn spawn_on_terminal(mut self) -> Running {
        let (ours, theirs) = open_terminal();
        self.command.env("TERM", "xterm");
        self.command.stdin(theirs.try_clone().unwrap()).stdout(theirs.try_clone().unwrap()).stderr(theirs);
        let child = self.start(true);
        let (stdout, stderr) = (Capture::new(ours.try_clone().unwrap()), Capture::new(std::io::empty()));
        Running { line: self.line(), child, stdout, stderr, keyboard: Some(ours) }
    }

    #[track_caller]
    fn start(&mut self, on_terminal: bool) -> Child {
        // A session of its own keeps the program from the terminal of whoever runs the tests.
        let detach = move || {
            rustix::process::setsid()?;
            if on_terminal {
                rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
            }
            // Shells make background jobs ignore SIGINT, and children would inherit that.
            // SAFETY: restoring a default action installs no handler.
            unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
            Ok(())
        };
        // SAFETY: the closure only makes system calls that are safe between fork and exec.
        let started = unsafe { self.command.pre_exec(detach) }.spawn();
        started.unwrap_or_else(|error| panic!("cannot start {}: {error}", self.line()))
    }

    fn line(&self) -> String {
        let words = [self.command.get_program()].into_iter().chain(self.command.get_args());
        let words: Vec<_> = words.map(OsStr::to_string_lossy).collect();
        shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_else(|_| words.join(" "))
    }
}

fn open_terminal() -> (File, OwnedFd) {
    let (mut ours, mut theirs) = (0, 0);
    let mut size = libc::winsize { ws_row: 30, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the pointers are valid or null, as openpty allows.
    let status = unsafe { libc::openpty(&mut ours, &mut theirs, ptr::null_mut(), ptr::null_mut(), &raw mut size) };
    assert_eq!(status, 0, "openpty: {}", std::io::Error::last_os_error());
    // SAFETY: openpty succeeded, so both descriptors are open and ours alone.
    let [ours, theirs] = [ours, theirs].map(|fd| unsafe { OwnedFd::from_raw_fd(fd) });
    // The copies are closed on exec, so other tests' children do not hold the terminal open.
    (ours.try_clone().unwrap().into(), theirs.try_clone().unwrap())
}

/// Collects a stream in the background.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn new(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = bytes.clone();
        let reader = thread::spawn(move || {
            let mut chunk = vec![0; 1 << 16];
            while let Ok(length @ 1..) = stream.read(&mut chunk) {
                shared.lock().unwrap().extend_from_slice(&chunk[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    fn wait_for(&self, text: &str) -> bool {
        eventually(|| self.reader.is_finished() || self.text().contains(text)) && self.text().contains(text)
    }
}

/// A started program. Dropping it kills its process group.
pub struct Running {
    line: String,
    child: Child,
    stdout: Capture,
    stderr: Capture,
    keyboard: Option<File>,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Sends a signal such as `rustix::process::Signal::INT` to the program alone.
    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Types on its terminal: `"yes\n"`, or `"\x03"` for Ctrl-C.
    pub fn type_text(&self, text: &str) {
        let mut keyboard = self.keyboard.as_ref().expect("start it with spawn_on_terminal");
        keyboard.write_all(text.as_bytes()).unwrap();
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        let size = rustix::termios::Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        rustix::termios::tcsetwinsize(self.keyboard.as_ref().unwrap(), size).unwrap();
    }

    /// Types a password once it has been asked for and the terminal has stopped echoing.
    #[track_caller]
    pub fn answer(&self, question: &str, password: &str) {
        self.wait_for_stdout(question);
        let modes = || rustix::termios::tcgetattr(self.keyboard.as_ref().unwrap()).unwrap().local_modes;
        super::wait_until("the echo is off", || !modes().contains(rustix::termios::LocalModes::ECHO));
        self.type_text(&format!("{password}\n"));
    }

    #[track_caller]
    pub fn wait_for_stdout(&self, text: &str) {
        assert!(self.stdout.wait_for(text), "{text:?} never came on stdout\n{}", self.so_far(None));
    }

    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) {
        assert!(self.stderr.wait_for(text), "{text:?} never came on stderr\n{}", self.so_far(None));
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        assert!(eventually(|| self.child.try_wait().unwrap().is_some()), "it hangs\n{}", self.so_far(None));
        let status = self.child.wait().unwrap();
        let status = status.code().or(status.signal().map(|signal| -signal));
        let closed = eventually(|| self.stdout.reader.is_finished() && self.stderr.reader.is_finished());
        assert!(closed, "it left a process behind that holds its output open\n{}", self.so_far(status));
        self.so_far(status)
    }

    fn so_far(&self, status: Option<i32>) -> Output {
        let stdout_bytes = self.stdout.bytes.lock().unwrap().clone();
        let (stdout, stderr) = (self.stdout.text(), self.stderr.text());
        Output { line: self.line.clone(), status: status.unwrap_or(STILL_RUNNING), stdout, stdout_bytes, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

const STILL_RUNNING: i32 = i32::MIN;

/// What a program did. The assertions chain, and a failed one shows the command line and all of this.
#[derive(Clone, Debug)]
pub struct Output {
    line: String,
    /// The exit status, or minus the signal that ended it.
    pub status: i32,
    pub stdout: String,
    pub stdout_bytes: Vec<u8>,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == status, "expected exit status {status}\n{self}");
        self
    }

    #[track_caller]
    pub fn stdout_is(self, text: &str) -> Self {
        assert!(self.stdout == text, "expected stdout to be {text:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout\n{self}");
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr\n{self}");
        self
    }

    /// The text is on neither stdout nor stderr.
    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "expected no {text:?}\n{self}");
        self
    }

    /// Stdout as JSON. Several objects, as `--out=json` prints without `--static`, are merged into one.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        let mut documents = self.json_documents().into_iter();
        let Some(mut merged) = documents.next() else { panic!("expected JSON on stdout\n{self}") };
        for document in documents {
            match (&mut merged, document) {
                (serde_json::Value::Object(all), serde_json::Value::Object(more)) => all.extend(more),
                _ => panic!("expected one JSON document, or only objects\n{self}"),
            }
        }
        merged
    }

    /// Each JSON document on stdout, in order; for `--out=jsonl` too.
    #[track_caller]
    pub fn json_documents(&self) -> Vec<serde_json::Value> {
        match serde_json::Deserializer::from_str(&self.stdout).into_iter().collect() {
            Ok(documents) => documents,
            Err(error) => panic!("stdout is not JSON: {error}\n{self}"),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let status = if self.status == STILL_RUNNING { "still running".into() } else { self.status.to_string() };
        writeln!(f, "$ {}\nstatus: {status}", self.line)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            let shown = &text[..text.floor_char_boundary(8000)];
            writeln!(f, "--- {name} ({} bytes)\n{shown}", text.len())?;
        }
        Ok(())
    }
}
