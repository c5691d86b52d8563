//! Gets the thin running on a host, uploading it if need be.

use std::time::Duration;

use super::Caching;
use super::payload::Payloads;
use super::shell::{Heard, Script};
use super::stub::Stub;
use super::sudo::{self, START_PATIENCE};
use crate::roster::Host;
use crate::ssh::Connection;
use crate::thin::protocol::READY;
use crate::value::{Error, ErrorKind, Result, text};

/// Sending only queues an upload, so the wait for its end must allow for a slow line.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(600);
const NEEDS_SHELL: &str =
    "the account must be able to run /bin/sh: look for an expired password, a restricted shell or a forced command";
const NEEDS_ROOM: &str =
    "the host needs a few free megabytes where programs may run; thin_dir in the roster chooses the folder";

pub fn stub_for<'a>(program: &'static str, host: &'a Host, login_user: &'a str, caching: Caching) -> Stub<'a> {
    let user = if host.sudo { host.sudo_user.as_deref().unwrap_or("root") } else { login_user };
    let caching = if host.disable_wipe && caching == Caching::Wipe { Caching::Keep } else { caching };
    Stub {
        program,
        user,
        thin_dir: host.thin_dir.as_deref().filter(|_| caching != Caching::Private),
        caching,
        retrying: false,
        stays: false,
        patience: None,
    }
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
    loop {
        match attempt(connection, host, &stub, payloads).await? {
            Ok(script) => return Ok(script),
            Err(failure) if stub.retrying => return Err(failure),
            Err(failure) => log::debug!("{}: {}; uploading afresh", host.id, failure.message),
        }
        stub.retrying = true;
    }
}

/// The inner error is a failure of the scripts, which a fresh upload may cure.
async fn attempt(connection: &Connection, host: &Host, stub: &Stub<'_>, payloads: &Payloads) -> Result<Result<Script>> {
    let nonce = text::random_hex(8)?;
    let (mut script, mut heard) = sudo::start(connection, host, host.sudo, &nonce, &stub.finder()).await?;
    let cure = if matches!(heard, Heard::Exit(_)) { NEEDS_SHELL } else { NEEDS_ROOM };
    if let Some(system) = said(&heard, "absent") {
        let thin = payloads.for_system(stub.program, system).await?;
        script.stderr.clear();
        // On this machine, unpacking would take longer than the bytes that it saves. A debug build is too large for that.
        let packed = !connection.is_local() || cfg!(debug_assertions);
        script.send_line(&stub.installer(thin, packed)).await?;
        heard = script.listen(START_PATIENCE).await?;
        if let Some(form) = said(&heard, "send") {
            let upload = thin.upload(form)?;
            log::debug!("{}: uploading the thin, {} bytes", host.id, upload.len());
            script.send_line(&upload.len().to_string()).await?;
            script.channel.send(upload).await?;
            heard = script.listen(UPLOAD_PATIENCE).await?;
        }
    }
    let started = match heard {
        Heard::Mark { word, rest } if word == READY => {
            script.arch = rest;
            Ok(script)
        }
        Heard::Mark { word, .. } => Err(format!("the thin could not be started: the host said {word:?} out of turn")),
        Heard::Exit(status) if script.noise().is_empty() => {
            Err(format!("the thin could not be started: the host's shell exited with status {status}"))
        }
        Heard::Exit(_) => Err(script.with_noise("the thin could not be started".into())),
    };
    Ok(started.map_err(|cause| Error::new(ErrorKind::Deploy, cause).hint(cure)))
}

fn said<'a>(heard: &'a Heard, expected: &str) -> Option<&'a str> {
    match heard {
        Heard::Mark { word, rest } if word == expected => Some(rest),
        _ => None,
    }
}
