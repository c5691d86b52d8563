//! What a job takes from this machine beside its arguments: piped input, and a local script.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::time::Duration;

use clap::Arg;
use rustix::event::{PollFd, PollFlags, poll};

use super::flags::switch;
use super::screen;
use crate::base::config::Settings;
use crate::base::job::Request;
use crate::base::{Context, Error, Result};
use crate::controller::Attachments;
use crate::engine::Attachment;
use crate::master::audit::secrets::RAW;

/// The functions that run one command of the user's, and wait for it.
pub const COMMANDS: [&str; 10] = [
    "cmd.run",
    "cmd.shell",
    "cmd.run_all",
    "cmd.run_stdout",
    "cmd.run_stderr",
    "cmd.retcode",
    "cmd.script",
    "cmd.script_retcode",
    "cmd.exec_code",
    "cmd.exec_code_all",
];
const KEY: &str = "typed_stdin";
const MAX_BYTES: u64 = 64 << 20;
const QUIET_WAIT: Duration = Duration::from_secs(2);

pub fn flag() -> Arg {
    switch(KEY, "stdin", "Give standard input to the command, even if it was not piped straight in").help_heading("Job")
}

pub fn attachments(request: &Request, settings: &Settings) -> Result<Attachments> {
    let script = local_script(request).map(|path| {
        File::open(path).context(|| format!("cannot read the script {path}")).and_then(|file| read(file, path))
    });
    let input = match (takes_input(request), settings.was_typed(KEY)) {
        (false, true) => return Err(Error::usage("--stdin is for -r, cmd.run and its kin, without `stdin=`")),
        (false, false) => None,
        (true, true) => Some(read(io::stdin(), "standard input")?),
        (true, false) => piped("add --stdin to send it to the command, or </dev/null to leave it")?,
    };
    let all = [(Attachment::Script, script.transpose()?), (Attachment::Input, input)];
    Ok(all.into_iter().filter_map(|(attachment, bytes)| Some((attachment, bytes?.into()))).collect())
}

/// For a command that cannot pass them on.
pub fn refuse_attachments(request: &Request) -> Result<()> {
    if let Some(path) = local_script(request).filter(|path| path.starts_with('.')) {
        return Err(Error::usage(format!("only `natron ssh` sends a local script such as {path}"))
            .hint("give a salt:// source, or its absolute path on the host"));
    }
    const CURE: &str = "give it as stdin=TEXT, use `natron ssh`, or add </dev/null to leave it";
    match takes_input(request).then(|| piped(CURE)).transpose()?.flatten() {
        Some(_) => Err(Error::usage("the piped input would not reach the command").hint(CURE)),
        None => Ok(()),
    }
}

fn takes_input(Request { function, arguments, .. }: &Request) -> bool {
    (function == RAW || COMMANDS.contains(&function.as_str()))
        && arguments.iter().all(|it| it.name.as_deref() != Some("stdin"))
}

fn local_script(Request { function, arguments, .. }: &Request) -> Option<&str> {
    let named = |name| arguments.iter().find(|it| it.name.as_deref() == name);
    let source = named(Some("source")).or(named(None))?.value.as_str()?;
    (function.starts_with("cmd.script") && !source.starts_with('/') && !source.contains("://")).then_some(source)
}

/// Input that is meant for us. What we only inherit may be a loop's list of hosts, or a pipe that never ends.
fn piped(cure: &str) -> Result<Option<Vec<u8>>> {
    let Ok(input) = io::stdin().as_fd().try_clone_to_owned().map(File::from) else { return Ok(None) };
    let Ok(info) = input.metadata() else { return Ok(None) };
    let is_begun = info.is_file() && rustix::fs::tell(&input).is_ok_and(|position| position > 0);
    if is_begun || !(info.is_file() || info.file_type().is_fifo() || info.file_type().is_socket()) {
        return Ok(None);
    }
    let is_ready =
        |wait: Duration| poll(&mut [PollFd::new(&input, PollFlags::IN)], wait.try_into().ok().as_ref()) != Ok(0);
    let parents = format!("/proc/{}/fd/0", std::os::unix::process::parent_id());
    if !info.file_type().is_socket() && is_same(parents.as_ref(), &info) == Some(false) {
        if !is_ready(QUIET_WAIT) {
            screen::say("Waiting for the piped input to end. Add </dev/null if there is none.");
        }
        return Ok(Some(read(input, "the piped input")?).filter(|bytes| !bytes.is_empty()));
    }
    // Scripts that were written for Salt's commands count on their leaving it alone.
    let is_salts = std::env::args_os()
        .next()
        .is_some_and(|it| Path::new(&it).file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"salt")));
    if !is_salts && (is_in_pipeline(&info) || matches!(rustix::io::ioctl_fionread(&input), Ok(1..))) {
        return Err(Error::usage("standard input has data that may be meant for another program").hint(cure));
    }
    Ok(None)
}

/// Whether it is some program's standard output, so that data may come later.
fn is_in_pipeline(input: &Metadata) -> bool {
    let mut outputs = std::fs::read_dir("/proc").into_iter().flatten().flatten().map(|it| it.path().join("fd/1"));
    input.file_type().is_fifo() && outputs.any(|output| is_same(&output, input) == Some(true))
}

fn is_same(path: &Path, other: &Metadata) -> Option<bool> {
    path.metadata().ok().map(|it| (it.dev(), it.ino()) == (other.dev(), other.ino()))
}

fn read(source: impl Read, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(MAX_BYTES + 1).read_to_end(&mut bytes).context(|| format!("cannot read {name}"))? as u64 > MAX_BYTES
    {
        return Err(Error::usage(format!("{name} is over {} MiB", MAX_BYTES >> 20)).hint("send it with `natron cp`"));
    }
    Ok(bytes)
}
