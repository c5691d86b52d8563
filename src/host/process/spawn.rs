//! Starts a process as the leader of a new session.

use std::ffi::OsStr;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use rustix::process::Pid;

use super::{Command, Credentials};
use crate::host::Observer;

pub(super) fn start(command: &Command, stdio: [BorrowedFd; 3]) -> io::Result<Pid> {
    let program = locate(command)?;
    hide_inherited_descriptors();
    #[cfg(target_os = "linux")]
    if command.credentials.is_none() && command.umask.is_none() {
        return quick::spawn(&program, command, stdio);
    }
    fork(&program, command, stdio)
}

fn locate(command: &Command) -> io::Result<PathBuf> {
    let name = command.argv.first().ok_or_else(|| io::Error::other("the command is empty"))?;
    if name.as_encoded_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let path = command.env.get(OsStr::new("PATH")).map_or(OsStr::new("/bin:/usr/bin"), |path| path);
    let cwd = command.cwd.as_deref().unwrap_or(Path::new("."));
    std::env::split_paths(path)
        .map(|folder| cwd.join(folder).join(name))
        .find(|file| Observer.is_executable(file))
        .ok_or_else(|| io::Error::from_raw_os_error(libc::ENOENT))
}

/// Rust opens its own descriptors close-on-exec; this does the same to those that natron was started with.
fn hide_inherited_descriptors() {
    #[cfg(target_os = "linux")]
    // SAFETY: with this flag the call closes nothing, and it takes no pointers.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) } == 0 {
        return;
    }
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    for number in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|&number| number > 2) {
        // SAFETY: it only sets a flag, and fails harmlessly on a descriptor that has been closed.
        unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

fn checked(result: libc::c_int) -> io::Result<()> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn fork(program: &Path, command: &Command, [stdin, stdout, stderr]: [BorrowedFd; 3]) -> io::Result<Pid> {
    let mut child = std::process::Command::new(program);
    child.arg0(&command.argv[0]).args(&command.argv[1..]).env_clear().envs(&command.env);
    child.stdin(stdin.try_clone_to_owned()?).stdout(stdout.try_clone_to_owned()?).stderr(stderr.try_clone_to_owned()?);
    if let Some(cwd) = &command.cwd {
        child.current_dir(cwd);
    }
    let (credentials, umask) = (command.credentials.clone(), command.umask);
    // SAFETY: the closure makes only system calls, on memory that it owns, and does not allocate.
    unsafe {
        child.pre_exec(move || {
            checked(libc::setsid())?;
            let mut none = std::mem::zeroed();
            libc::sigemptyset(&mut none);
            checked(libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut()))?;
            if let Some(umask) = umask {
                libc::umask(umask as libc::mode_t);
            }
            if let Some(Credentials { uid, gid, groups }) = &credentials {
                checked(libc::setgroups(groups.len() as _, groups.as_ptr()))?;
                checked(libc::setgid(*gid))?;
                checked(libc::setuid(*uid))?;
            }
            Ok(())
        });
    }
    Ok(Pid::from_child(&child.spawn()?))
}

/// `posix_spawn` copies no page tables, but the standard library cannot ask it for a new session.
#[cfg(target_os = "linux")]
mod quick {
    use std::ffi::{CString, c_char};
    use std::os::fd::AsRawFd;

    use super::*;

    fn c_string(parts: &[&OsStr]) -> io::Result<CString> {
        let bytes = parts.iter().map(|part| part.as_encoded_bytes()).collect::<Vec<_>>().join(&b'=');
        CString::new(bytes).map_err(|_| io::Error::other("the command or its environment holds a NUL byte"))
    }

    fn pointers(strings: &[CString]) -> Vec<*mut c_char> {
        strings.iter().map(|string| string.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect()
    }

    fn succeeded(code: libc::c_int) -> io::Result<()> {
        if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
    }

    pub(super) fn spawn(program: &Path, command: &Command, stdio: [BorrowedFd; 3]) -> io::Result<Pid> {
        const FLAGS: libc::c_short = libc::POSIX_SPAWN_SETSID as libc::c_short
            | (libc::POSIX_SPAWN_SETSIGMASK | libc::POSIX_SPAWN_SETSIGDEF) as libc::c_short;

        let program = c_string(&[program.as_os_str()])?;
        let cwd = command.cwd.as_ref().map(|cwd| c_string(&[cwd.as_os_str()])).transpose()?;
        let argv = command.argv.iter().map(|word| c_string(&[word])).collect::<io::Result<Vec<_>>>()?;
        let env = command.env.iter().map(|(name, value)| c_string(&[name, value])).collect::<io::Result<Vec<_>>>()?;
        let (argv, env) = (pointers(&argv), pointers(&env));
        let mut pid = 0;
        // SAFETY: each structure is initialised before use, stays in place and is destroyed once; a zeroed one is
        // safe to destroy. The strings and the null-terminated lists outlive the call.
        unsafe {
            let (mut actions, mut attributes, mut signals) = std::mem::zeroed();
            let result = (|| {
                succeeded(libc::posix_spawn_file_actions_init(&mut actions))?;
                succeeded(libc::posix_spawnattr_init(&mut attributes))?;
                for (target, source) in (0..).zip(stdio) {
                    succeeded(libc::posix_spawn_file_actions_adddup2(&mut actions, source.as_raw_fd(), target))?;
                }
                if let Some(cwd) = &cwd {
                    succeeded(libc::posix_spawn_file_actions_addchdir_np(&mut actions, cwd.as_ptr()))?;
                }
                libc::sigemptyset(&mut signals);
                succeeded(libc::posix_spawnattr_setsigmask(&mut attributes, &signals))?;
                libc::sigfillset(&mut signals);
                succeeded(libc::posix_spawnattr_setsigdefault(&mut attributes, &signals))?;
                succeeded(libc::posix_spawnattr_setflags(&mut attributes, FLAGS))?;
                succeeded(libc::posix_spawn(
                    &mut pid,
                    program.as_ptr(),
                    &actions,
                    &attributes,
                    argv.as_ptr(),
                    env.as_ptr(),
                ))
            })();
            libc::posix_spawn_file_actions_destroy(&mut actions);
            libc::posix_spawnattr_destroy(&mut attributes);
            result?;
        }
        Pid::from_raw(pid).ok_or_else(|| io::Error::other("no process was started"))
    }
}
