//! The thin's `main`. Only `controller::stub` starts it, with one of:
//!
//! ```text
//! ./upload-NONCE install SHA256 NAME
//! ./thin-HASH serve NONCE CRC32 HOME [--wipe FOLDER]... [--prune FOLDER EXISTED] [--timeout SECONDS] [--stay]
//! ```

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use super::bridge::Channel;
use super::link::Link;
use super::protocol::{FromThin, Setup, ToThin};
use super::{cache, copy, resident, transfer};
use crate::base::job::{Request, Return};
use crate::base::{Context, Error, Result};
use crate::engine::Identity;
use crate::host::process;

/// `run` answers each request.
pub fn main(run: impl FnMut(&Request, Identity, &Link) -> Result<Return>) -> ExitCode {
    let words: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let outcome = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [upload, "install", sha256, name] => cache::install(Path::new(upload), sha256, name),
        [program, "serve", nonce, crc32, home, ref options @ ..] => {
            let intact = cache::check(Path::new(program), crc32);
            let (time_limit, stays) = obey(options);
            intact.and_then(|()| {
                if !stays {
                    return serve(nonce, home, time_limit, run);
                }
                let (nonce, time_limit) =
                    resident::fork_for_each_command(nonce).context(|| "cannot start a process")?;
                serve(&nonce, home, Some(time_limit), run)
            })
        }
        _ => Err(Error::usage("this program is started by natron, not by hand")),
    };
    outcome.map_or_else(
        |error| {
            let _ = writeln!(std::io::stderr(), "{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Wiping comes before the job, so that it has happened however the job ends. Returns how long to wait for the
/// controller's first word, and whether to stay for later commands.
fn obey(options: &[&str]) -> (Option<Duration>, bool) {
    let (mut words, mut time_limit, mut stays) = (options.iter().copied(), None, false);
    while let Some(option) = words.next() {
        let mut value = || words.next().unwrap_or_default();
        match option {
            "--wipe" => cache::wipe(Path::new(value())),
            "--prune" => cache::prune(Path::new(value()), value()),
            "--timeout" => time_limit = value().parse().ok().map(Duration::from_secs),
            _ => stays |= option == "--stay",
        }
    }
    (time_limit, stays)
}

fn serve(
    nonce: &str,
    home: &str,
    time_limit: Option<Duration>,
    mut run: impl FnMut(&Request, Identity, &Link) -> Result<Return>,
) -> Result<()> {
    // Under sudo_user, the folder where the login began may be closed to us.
    std::env::set_current_dir(home).or_else(|_| std::env::set_current_dir("/")).context(|| "cannot enter /")?;
    let (opening, first) = Link::open(nonce, time_limit).context(|| "cannot open the channel")?;
    let ToThin::Setup { setup } = first else { return Ok(()) };
    prepare_process(&setup);
    let link = opening.watch(setup.silence_limit.map(Duration::from_secs)).context(|| "cannot start a thread")?;
    link.forward_log(setup.log_level.parse().unwrap_or(log::LevelFilter::Warn));
    while let ToThin::Run { request, last } = link.receive()? {
        // A user's job has a jid.
        let outcome = match (&*request.function, &*request.jid) {
            (transfer::FUNCTION, "") => copy::serve(&request, &link),
            _ => run(&request, setup.identity.clone(), &link),
        };
        // A stopped job has no result, and exiting now would cut the stopping short.
        link.await_any_stop();
        process::remove_scratch();
        link.send(FromThin::Done { outcome })?;
        if last {
            break;
        }
    }
    Ok(())
}

fn prepare_process(setup: &Setup) {
    process::adopt_orphans();
    if let Some(mask) = setup.umask {
        rustix::process::umask(rustix::fs::Mode::from_bits_truncate(mask));
    }
    // SAFETY: the process has one thread so far.
    unsafe {
        // The stub's `cd` set these.
        std::env::remove_var("OLDPWD");
        std::env::set_var("PWD", std::env::current_dir().unwrap_or_default());
        // A minion has none of these. With the first two, bash reads .bashrc before each command.
        for name in ["SSH_CLIENT", "SSH2_CLIENT", "SSH_CONNECTION", "SSH_TTY"] {
            std::env::remove_var(name);
        }
        if let Some(path) = &setup.path {
            std::env::set_var("PATH", expand_variables(path).replace('\0', ""));
        }
        // With a terminal, a lost connection also sends SIGHUP; we must outlive it to stop the job's processes.
        // A handler, unlike SIG_IGN, is not inherited by them.
        libc::signal(libc::SIGHUP, outlive_hangup as *const () as libc::sighandler_t);
    }
}

extern "C" fn outlive_hangup(_signal: libc::c_int) {}

/// Expands `$NAME` and `${NAME}` as a shell would.
fn expand_variables(text: &str) -> String {
    let mut pieces = text.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.strip_prefix('{').and_then(|braced| braced.split_once('}')).unwrap_or_else(|| {
            piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()))
        });
        expanded += &if name.is_empty() { "$".into() } else { std::env::var(name).unwrap_or_default() };
        expanded += rest;
    }
    expanded
}
