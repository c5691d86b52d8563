//! Runs commands, each in a session of its own, and stops them with all that they started.

mod capture;
mod environment;
mod logging;
mod peer;
mod signals;
mod spawn;
#[cfg(test)]
mod tests;
pub mod tree;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::Pid;

use self::capture::{Capture, Ending};
pub use self::logging::{discreetly, is_discreet};
pub use self::peer::Peer;
pub use self::signals::{STOP_SIGNALS, end_on_signal, is_ignored};
pub use self::tree::adopt_orphans;
use super::{Host, Observer};
use crate::base::{Context, Error, ErrorKind, Result};

pub type Environment = BTreeMap<OsString, OsString>;
/// Gets a command's output as it comes, and whether that is standard error.
pub type Show = Arc<dyn Fn(&[u8], bool) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Command {
    /// The program is looked up in the `PATH` of `env`.
    pub argv: Vec<OsString>,
    /// The whole environment.
    pub env: Environment,
    pub cwd: Option<PathBuf>,
    /// Without this, the command finds its input at end of file.
    pub stdin: Option<Vec<u8>>,
    pub stderr_to_stdout: bool,
    /// What it leaves running is init's and not the job's. Its output is dropped, since a daemon would hold the pipes.
    pub starts_daemons: bool,
    /// A stop waits for it, since a package transaction that is cut off leaves the system broken.
    pub must_finish: bool,
    pub credentials: Option<Credentials>,
    pub umask: Option<u32>,
    pub timeout: Option<Duration>,
    pub show: Option<Show>,
}

#[derive(Clone)]
pub struct Credentials {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

#[derive(Debug)]
pub struct Output {
    pub pid: i32,
    /// The exit status, or the signal's number negated. `None` if the command timed out.
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Command {
    /// A command in natron's own environment and folder.
    pub fn new<S: Into<OsString>>(argv: impl IntoIterator<Item = S>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), env: Observer.environment(), ..Self::default() }
    }

    fn program(&self) -> &OsStr {
        self.argv.first().map_or(OsStr::new(""), |name| name)
    }

    fn failure(&self) -> String {
        format!("Unable to run command '{}'", self.program().display())
    }
}

/// What [`stop_all`] has to clear away.
pub(super) struct Running {
    leaders: Vec<Pid>,
    /// Those of them that must finish.
    spared: Vec<Pid>,
    /// From then on, an orphan's age does not tell whose it is.
    have_overlapped: bool,
    pub(super) scratch_files: Vec<PathBuf>,
}

static RUNNING: Mutex<Running> =
    Mutex::new(Running { leaders: Vec::new(), spared: Vec::new(), have_overlapped: false, scratch_files: Vec::new() });
static STOPPED: AtomicBool = AtomicBool::new(false);

pub(super) fn running() -> MutexGuard<'static, Running> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An error once [`stop_all`] has been called.
pub fn refuse_if_stopped() -> Result<()> {
    if STOPPED.load(Ordering::SeqCst) { Err(Error::new(ErrorKind::Interrupted, "The job was stopped")) } else { Ok(()) }
}

/// Stops every running command but those that must finish, and all that it started: TERM, then KILL after a second.
/// No command starts afterwards. It may be called from any thread, and returns when they are gone; so does the interrupted
/// [`Host::run`], with [`ErrorKind::Interrupted`]. `false` if some would not go, such as those of another user.
pub fn stop_all() -> bool {
    let mut held = running();
    STOPPED.store(true, Ordering::SeqCst);
    let others: Vec<_> = held.leaders.iter().copied().filter(|leader| !held.spared.contains(leader)).collect();
    let all_gone = tree::stop(&others, held.spared.is_empty());
    while !held.spared.is_empty() {
        drop(held);
        std::thread::sleep(capture::STOP_CHECK);
        held = running();
    }
    held.remove_scratch();
    all_gone
}

/// For a process that is to outlast the one that started it, and its terminal.
pub fn leave_session() {
    let _ = rustix::process::setsid();
}

/// Removes the temporary files and folders that were to last until the end of the job.
pub fn remove_scratch() {
    running().remove_scratch();
}

impl Running {
    fn remove_scratch(&mut self) {
        for path in self.scratch_files.drain(..) {
            // The job's thread may add one more file to a folder.
            let remove_folder = |_| std::fs::remove_dir_all(&path);
            let _ = std::fs::remove_file(&path).or_else(remove_folder).or_else(remove_folder);
        }
    }
}

impl Observer {
    /// It can only be read by setting it.
    pub fn umask(&self) -> u32 {
        let mask = Host::FOR_QUERIES.set_umask(0o077);
        Host::FOR_QUERIES.set_umask(mask);
        mask
    }

    /// The shell that commands run in unless another is named.
    pub fn default_shell(&self) -> String {
        // A service account's login shell, which sudo passes on, would refuse every command.
        let is_usable = |shell: &String| !shell.ends_with("/nologin") && !shell.ends_with("/false");
        self.variable("SHELL").filter(is_usable).unwrap_or_else(|| "/bin/sh".to_owned())
    }

    /// How long the calling thread has computed.
    pub fn processor_time(&self) -> Duration {
        // SAFETY: all zeros are a valid time, and the call only fills it in.
        let time = unsafe {
            let mut time: libc::timespec = std::mem::zeroed();
            libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
            time
        };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    /// Waits, unless the job is stopped meanwhile.
    pub fn sleep(&self, span: Duration) -> Result<()> {
        let start = Instant::now();
        while let Some(left) = span.checked_sub(start.elapsed()) {
            refuse_if_stopped()?;
            std::thread::sleep(left.min(capture::STOP_CHECK));
        }
        Ok(())
    }
}

impl Host {
    /// Runs a command until it has exited and its output is closed, so a background child that keeps the output
    /// open is waited for too.
    pub fn run(&self, command: &Command) -> Result<Output> {
        let run = || self.start(command)?.finish();
        if command.starts_daemons { tree::without_adoption(run) } else { run() }
    }

    /// The first half of [`Self::run`].
    pub fn start<'c>(&self, command: &'c Command) -> Result<Started<'c>> {
        self.note_program(command.program().as_ref())?;
        let (capture, [stdin, stdout, stderr]) = Capture::open(command).context(|| command.failure())?;
        let leader = {
            let mut running = running();
            refuse_if_stopped()?;
            tree::reap_orphans(&running.leaders);
            let leader = spawn::start(command, [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()]);
            let leader = leader.context(|| command.failure())?;
            running.have_overlapped |= !running.leaders.is_empty();
            running.leaders.push(leader);
            running.spared.extend(command.must_finish.then_some(leader));
            leader
        };
        let deadline = command.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Ok(Started { host: *self, command, capture, leader, deadline })
    }

    /// Starts a command that outlives the job, with no input or output, and returns its process id.
    pub fn start_detached(&self, command: &Command) -> Result<i32> {
        self.note_program(command.program().as_ref())?;
        let null = null_device().context(|| command.failure())?;
        let _running = running();
        refuse_if_stopped()?;
        spawn::start(command, [null.as_fd(); 3]).map(Pid::as_raw_pid).context(|| command.failure())
    }

    /// Signals a minion's job process, and all that it started.
    pub fn signal_job(&self, pid: i32, number: i32) -> Result<()> {
        self.note_lasting("a signal")?;
        let signal = rustix::process::Signal::from_named_raw(number);
        let (Some(pid), Some(signal)) = (Pid::from_raw(pid.max(0)), signal) else {
            return Err(Error::invocation(format!("{number} is not the number of a signal")));
        };
        tree::signal_job(pid, signal).context(|| format!("cannot signal process {}", pid.as_raw_pid()))
    }

    /// Of this process alone. Returns the one before.
    pub fn set_umask(&self, mask: u32) -> u32 {
        // A mode has 16 bits on a Mac.
        rustix::process::umask(rustix::fs::Mode::from_bits_truncate(mask as _)).bits() as _
    }

    fn too_large(&self) -> Error {
        let limit = self.max_output.unwrap_or(usize::MAX);
        Error::new(ErrorKind::OutputTooLarge, format!("The command wrote more than {limit} bytes and was stopped"))
            .hint("send its output to a file, or raise max_output")
    }
}

#[must_use]
pub struct Started<'c> {
    host: Host,
    command: &'c Command,
    capture: Capture<'c>,
    leader: Pid,
    deadline: Option<Instant>,
}

impl Started<'_> {
    pub fn finish(self) -> Result<Output> {
        let Self { host, command, capture, leader, deadline } = self;
        let show = &mut |bytes: &[u8], is_stderr| command.show.iter().for_each(|show| show(bytes, is_stderr));
        let (ending, [stdout, stderr]) = capture.finish(leader, deadline, host.max_output.unwrap_or(usize::MAX), show);
        if !matches!(ending, Ok(Ending::Exited(_) | Ending::Stopped)) {
            let running = running();
            if !tree::stop(&[leader], !running.have_overlapped) {
                log::warn!("Some of the command's processes could not be stopped, and are still running");
            }
            let _ = rustix::process::waitpid(Some(leader), rustix::process::WaitOptions::NOHANG);
        }
        // While `stop_all` is at work it holds this lock, so the job cannot end with part of a tree alive.
        {
            let Running { leaders, spared, .. } = &mut *running();
            [leaders, spared].into_iter().for_each(|list| list.retain(|other| *other != leader));
        }
        refuse_if_stopped()?;

        let status = match ending.context(|| command.failure())? {
            Ending::Exited(status) => Some(status),
            Ending::TimedOut | Ending::Stopped => None,
            Ending::TooLarge => return Err(host.too_large()),
        };
        logging::ended(command, status);
        Ok(Output { pid: leader.as_raw_pid(), status, stdout, stderr })
    }
}

fn null_device() -> std::io::Result<OwnedFd> {
    std::fs::File::options().read(true).write(true).open("/dev/null").map(Into::into)
}
