//! What init systems expect of a daemon: going into the background, a pid file, and word that it has started.

use std::fs::{self, File};
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{Path, PathBuf};

use crate::base::config::Settings;
use crate::base::{Context, Result};

pub const NOTIFY_SOCKET: &str = "NOTIFY_SOCKET";

/// Removes the pid file when it is dropped.
pub struct Service {
    pid_file: Option<(PathBuf, File)>,
}

impl Service {
    /// `None` in the process that was left in the foreground. There must be no other thread yet.
    ///
    /// `prepare` runs before the fork, and may give up the rights that the pid file needs.
    pub fn start<T>(
        settings: &Settings,
        usual_pid_file: &str,
        prepare: impl FnOnce() -> Result<T>,
    ) -> Result<Option<(Self, T)>> {
        let detaches = settings.is_on("typed_daemon")?;
        let named = settings.path("typed_pid_file")?.or(settings.rooted_path("pidfile")?);
        // The file is made before the fork, while a failure can still be shown.
        let pid_file = match named {
            Some(path) => Some(create(&path)?),
            None if detaches => create(&settings.rooted(Path::new(usual_pid_file))?).ok(),
            None => None,
        };
        let prepared = prepare()?;
        let child = if detaches { fork()? } else { None };
        let pid = child.unwrap_or_else(std::process::id);
        // Both write the same, so the file is there whichever is seen first.
        if let Some((path, file)) = &pid_file {
            let written = std::os::unix::fs::FileExt::write_all_at(file, format!("{pid}\n").as_bytes(), 0);
            written.context(|| format!("cannot write {}", path.display())).unwrap_or_else(|e| log::error!("{e}"));
        }
        Ok(child.is_none().then(|| (Self { pid_file }, prepared)))
    }

    /// Salt's systemd unit is of `Type=notify`.
    pub fn report_ready(&self) {
        let Some(name) = std::env::var_os(NOTIFY_SOCKET) else { return };
        let address = match name.as_encoded_bytes().strip_prefix(b"@") {
            #[cfg(target_os = "linux")]
            Some(name) => <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name),
            _ => SocketAddr::from_pathname(&name),
        };
        let sent = address.and_then(|address| UnixDatagram::unbound()?.send_to_addr(b"READY=1", &address));
        if let Err(error) = sent.context(|| "cannot tell systemd that the daemon has started") {
            log::warn!("{error}");
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let is_ours = |path| fs::read_to_string(path).is_ok_and(|pid| pid.trim().parse() == Ok(std::process::id()));
        if let Some((path, file)) = self.pid_file.as_ref().filter(|(path, _)| is_ours(path)) {
            // A daemon that is no longer root can only empty it.
            let _ = fs::remove_file(path).or_else(|_| file.set_len(0));
        }
    }
}

fn create(path: &Path) -> Result<(PathBuf, File)> {
    let create = || {
        let path = std::path::absolute(path)?;
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::create(&path).map(|file| (path, file))
    };
    create().context(|| format!("cannot write {}", path.display()))
}

/// The child's id, in the parent. The child has left the terminal.
fn fork() -> Result<Option<u32>> {
    let doing = || "cannot go into the background";
    let null = File::options().read(true).write(true).open("/dev/null").context(doing)?;
    // The parent waits for this to close: once it has exited, its session may be hung up.
    let (mut waiting, detached) = std::io::pipe().context(doing)?;
    // SAFETY: the process has one thread.
    match unsafe { libc::fork() } {
        -1 => Err(std::io::Error::last_os_error()).context(doing),
        0 => {
            rustix::process::setsid().context(doing)?;
            let redirects = [rustix::stdio::dup2_stdin, rustix::stdio::dup2_stdout, rustix::stdio::dup2_stderr];
            redirects.iter().try_for_each(|redirect| redirect(&null)).context(doing).map(|()| None)
        }
        child => {
            drop(detached);
            std::io::copy(&mut waiting, &mut std::io::sink()).context(doing)?;
            Ok(Some(child.cast_unsigned()))
        }
    }
}

/// glibc keeps freed memory, so that one large return would make the daemon large for good.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointers, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
