//! What the controller refuses or leaves out before any login. The engine guards the rest.

use std::path::Path;

use super::job::Work;
use crate::base::config::{Refusals, Settings, Use};
use crate::base::job::Request;
use crate::base::{Error, Result, Value};
use crate::engine::{Effect, runtime};
use crate::master::audit::secrets::RAW;
use crate::roster::Host;

/// Fails if a setting that natron cannot obey would matter to the work.
pub fn admit(work: &Work, refusals: &Refusals) -> Result<()> {
    match work {
        Work::Function(Request { function, arguments, .. }) => {
            refusals.admit_call(function, arguments).and_then(|()| refusals.admit(&[Use::Ssh, Use::Jobs]))
        }
        _ => refusals.admit(&[Use::Ssh]),
    }
}

/// Gives a host that must not be contacted its `refusal`.
pub fn admit_host(work: &Work, host: &mut Host) {
    host.refusal = host.refusal.take().or(admit(work, &host.refusals).err());
    if let Work::Bootstrap(bootstrap) = work {
        bootstrap.admit(host);
    }
}

/// `request` describes `work`.
pub fn admit_read_only(work: &Work, request: &Request, settings: &Settings) -> Result<()> {
    let function = request.function.as_str();
    let is_test = |name: &str| name.eq_ignore_ascii_case("test");
    let tests = request.arguments.iter().filter(|argument| argument.name.as_deref().is_some_and(is_test));
    let tests: Vec<_> = tests.map(|argument| &argument.value).collect();
    let asks_for_dry_run = tests.contains(&&Value::Bool(true));
    let refuse = |what: &str, cure: &str| Err(Error::withheld(what).hint(cure));
    for (key, flag) in [("ssh_key_deploy", "--key-deploy"), ("ssh_run_pre_flight", "--pre-flight")] {
        if settings.was_typed(key) {
            return refuse(flag, "it changes hosts; leave it out");
        }
    }
    match work {
        Work::Raw { .. } => refuse(RAW, "a command cannot be known to change nothing"),
        Work::Shell(_) => refuse("a shell", "what is typed cannot be known to change nothing"),
        Work::Copy(copy) if copy.changes_hosts() => refuse("a copy to hosts", "files can only be fetched"),
        Work::Copy(_) => Ok(()),
        Work::Bootstrap(_) if asks_for_dry_run => Ok(()),
        Work::Bootstrap(_) => refuse(&format!("{function} without --test"), "add --test"),
        Work::Function(_) => match runtime::signature(function)?.effect {
            Effect::Reads => Ok(()),
            Effect::RunsStates if asks_for_dry_run || (tests.is_empty() && settings.is_on("test")?) => Ok(()),
            Effect::RunsStates => refuse(&format!("{function} without test=True"), "add test=True"),
            Effect::Changes => {
                refuse(function, "it is not declared to change nothing; docs/functions.md marks those that are")
            }
        },
    }
}

pub fn leave_out_scripts<'a>(hosts: impl Iterator<Item = &'a mut Host>) {
    let had_any = |host: &mut Host| host.pre_flight.take().is_some() | host.pre_hook.take().is_some();
    match hosts.map(had_any).filter(|had| *had).count() {
        0 => {}
        count => log::warn!("read-only mode leaves out ssh_pre_flight and ssh_pre_hook, on {count} of the hosts"),
    }
}

pub fn refuse_to_overwrite(log: &Path, settings: &Settings) -> Result<()> {
    for (key, flag) in [
        ("report_file", "--report"),
        ("output_file", "--out-file"),
        ("ssh_log_file", "ssh_log_file"),
        ("typed_log_file", "--log-file"),
    ] {
        if settings
            .path(key)?
            .and_then(|path| path.canonicalize().ok())
            .is_some_and(|path| log.canonicalize().is_ok_and(|log| log == path))
        {
            return Err(Error::usage(format!("{flag} would overwrite the audit log {}", log.display())));
        }
    }
    Ok(())
}
