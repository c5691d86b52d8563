//! Gets the thin running on a host, uploading it if need be.

use std::time::Duration;

use super::Caching;
use super::payloads::Payloads;
use super::shell::{Script, ScriptEvent};
use super::stub::Stub;
use super::sudo::{self, START_TIMEOUT};
use crate::base::{Cause, Error, ErrorKind, Result, text};
use crate::roster::Host;
use crate::ssh::Connection;
use crate::thin::protocol::{READY, SMALL};

/// Sending only queues an upload, so the wait for its end must allow for a slow line.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);
const NEEDS_SHELL: &str =
    "the account must be able to run /bin/sh: look for an expired password, a restricted shell or a forced command";
const NEEDS_ROOM: &str =
    "the host needs a few free megabytes where programs may run; thin_dir in the roster chooses the folder";

pub fn stub_for<'a>(host: &'a Host, login_user: &'a str, caching: Caching) -> Stub<'a> {
    let user = if host.sudo { host.sudo_user.as_deref().unwrap_or("root") } else { login_user };
    let caching = if host.disable_wipe && caching == Caching::Wipe { Caching::Keep } else { caching };
    let thin_dir = host.thin_dir.as_deref().filter(|_| caching != Caching::Private);
    Stub { user, thin_dir, caching, ..Stub::default() }
}

/// Returns the channel once the thin is ready on it. No job has been sent by then, so trying again is safe.
pub async fn start_thin(
    connection: &Connection,
    host: &Host,
    mut stub: Stub<'_>,
    payloads: &Payloads,
) -> Result<Script> {
    if stub.thin_dir.is_some_and(|thin_dir| thin_dir.contains(char::is_control)) {
        return Err(Error::config("thin_dir holds a control character"));
    }
    let first = match attempt(connection, host, &stub, payloads).await? {
        Ok(script) => return Ok(script),
        Err(failure) => failure,
    };
    log::debug!("{}: {}; uploading afresh", host.id, first.message);
    stub.retrying = true;
    let hung_up = |error: &Error| matches!(error.kind, ErrorKind::ConnectionLost | ErrorKind::LoginRefused);
    match attempt(connection, host, &stub, payloads).await {
        // Many switches take one command for each login.
        Err(error) if first.cause == Some(Cause::NoPosixShell) && hung_up(&error) => Err(first),
        second => second?,
    }
}

/// The inner error is a failure of the scripts, which a fresh upload may cure.
async fn attempt(connection: &Connection, host: &Host, stub: &Stub<'_>, payloads: &Payloads) -> Result<Result<Script>> {
    let nonce = text::random_hex(8)?;
    let (mut script, mut event) = sudo::start(connection, host, host.sudo, &nonce, &stub.finder()).await?;
    let has_shell = !matches!(event, ScriptEvent::Exit(_));
    if let Some(system) = said(&event, "absent") {
        let thin = payloads.for_system(system).await?;
        let thin = if stub.may_be_small { thin.smallest() } else { thin };
        script.stderr.clear();
        script.send_line(&stub.installer(thin)).await?;
        event = script.listen(START_TIMEOUT).await?;
        if let Some(form) = said(&event, "send") {
            let upload = thin.upload(form)?;
            log::debug!("{}: uploading the thin, {} bytes", host.id, upload.len());
            script.send_line(&upload.len().to_string()).await?;
            script.channel.send(upload).await?;
            event = script.listen(UPLOAD_TIMEOUT).await?;
        }
    }
    let started = match event {
        ScriptEvent::Mark { word, rest } if word == READY => {
            (script.arch, script.is_small) = (rest.trim_end_matches(SMALL).into(), rest.ends_with(SMALL));
            Ok(script)
        }
        ScriptEvent::Mark { word, .. } => {
            Err(format!("the thin could not be started: the host said {word:?} out of turn"))
        }
        ScriptEvent::Exit(status) if script.noise().is_empty() => {
            Err(format!("the thin could not be started: the host's shell exited with status {status}"))
        }
        ScriptEvent::Exit(_) => Err(script.with_noise("the thin could not be started".into())),
    };
    Ok(started.map_err(|message| match Error::new(ErrorKind::Deploy, message) {
        error if has_shell => error.hint(NEEDS_ROOM),
        // Under sudo it had run, and a command without sudo would be another user's.
        error if host.sudo => error.hint(NEEDS_SHELL),
        error => error.hint(NEEDS_SHELL).because(Cause::NoPosixShell),
    }))
}

fn said<'a>(event: &'a ScriptEvent, expected: &str) -> Option<&'a str> {
    match event {
        ScriptEvent::Mark { word, rest } if word == expected => Some(rest),
        _ => None,
    }
}
