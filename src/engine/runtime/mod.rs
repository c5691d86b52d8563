//! Runs one job with every function that natron has.

mod local;
mod on_master;
pub mod returners;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::rc::Rc;

use crate::engine::{JobPolicy, registry};

pub use local::{LocalFiles, Masterless};
#[cfg(feature = "controller")]
pub use on_master::sign_on_master;
pub use on_master::{
    NoFiles, Reported, compile_pillar, fill_from_sdb, load_settings, master_tops, pillar_top, with_settings,
    with_settings_as,
};

use crate::base::config::Use;
use crate::base::job::{Request, Return};
use crate::base::{Error, ErrorKind, Result, Value, secrets};
use crate::engine::grains::HostGrains;
use crate::engine::python::PythonGrains;
use crate::engine::undo::watchdog;
use crate::engine::{Ctx, Grains, Identity, Signature, Upstream};
use crate::host::{Host, process};

/// An error's message is what `salt-call` would print on stderr.
pub fn run(request: &Request, identity: Identity, upstream: &dyn Upstream) -> Result<Return> {
    with_job(request, &identity, upstream, answer).map_err(|error| attribute(error, &request.function))?
}

#[cfg(feature = "payload")]
#[allow(dead_code, reason = "only the small thin's own build calls it")]
pub fn run_in_small_thin(request: &Request, identity: &Identity, upstream: &dyn Upstream) -> Result<Return> {
    if !super::small_thin::can_run(request, identity) {
        return super::small_thin::refusal();
    }
    let outcome = with_context(request, identity, &Reported(Default::default()), upstream, answer);
    outcome.map_err(|error| attribute(error, &request.function))?
}

fn answer(cx: &Ctx) -> Result<Result<Return>> {
    let Request { jid, function, arguments } = cx.request;
    cx.policy.refusals.admit(&[Use::Jobs])?;
    // A request without a jid is natron's own: for the grains that a target needs, or for the mine.
    let call = if jid.is_empty() { Ctx::call } else { Ctx::call_named };
    Ok(conclude(cx, call(cx, function, arguments.clone())))
}

/// Gives `work` the context of a job on this machine.
pub fn with_job<T>(
    request: &Request,
    identity: &Identity,
    upstream: &dyn Upstream,
    work: impl FnOnce(&Ctx) -> Result<T>,
) -> Result<T> {
    let custom =
        PythonGrains { request, identity, upstream, extensions: Rc::default(), host: job_host(&identity.policy) };
    let mut grains = HostGrains::new(identity);
    grains.custom = Some(&custom);
    let mut cx = Ctx::new(request, identity, &grains, upstream, custom.host);
    cx.extensions = custom.extensions.clone();
    let outcome = guarded(&cx, work);
    cx.disconnect_device();
    outcome
}

/// The same, with grains from elsewhere.
pub fn with_context<T>(
    request: &Request,
    identity: &Identity,
    grains: &dyn Grains,
    upstream: &dyn Upstream,
    work: impl FnOnce(&Ctx) -> Result<T>,
) -> Result<T> {
    // The machine of a controller that compiles for a host is not the one that the job is for.
    let host = if upstream.remote_host().is_some() { Host::new(None, true) } else { job_host(&identity.policy) };
    guarded(&Ctx::new(request, identity, grains, upstream, host), work)
}

/// A panic in `work` becomes an error.
fn guarded<T>(cx: &Ctx, work: impl FnOnce(&Ctx) -> Result<T>) -> Result<T> {
    note_arguments(cx.request, &cx.secrets);
    // A device's password may be in the configuration, and so in no pillar.
    cx.opts.get("proxy").into_iter().for_each(|settings| cx.secrets.add_argument("proxy", settings));
    catch_unwind(AssertUnwindSafe(|| work(cx))).unwrap_or_else(|panic| Err(Error::of_panic(&*panic)))
}

fn job_host(policy: &JobPolicy) -> Host {
    Host::new(policy.max_output.and_then(|bytes| bytes.try_into().ok()), policy.read_only)
}

/// `None` unless a run with `confirm` started this process.
pub fn watchdog_main() -> Option<ExitCode> {
    let mut words = std::env::args_os().skip(1);
    words.next().filter(|word| word == watchdog::FLAG)?;
    let reverted = watchdog::wait(&own_host(), &Vec::from_iter(words))
        .and_then(|due| due.map(|(request, identity)| run(&request, identity, &NoFiles)).transpose());
    process::remove_scratch();
    Some(if reverted.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// For a program's own work outside any job, such as the installer's.
pub fn own_host() -> Host {
    Host::new(None, false)
}

/// The job's result, given that of its function. Its secrets are masked here, so that nothing which prints or stores
/// it ever has them.
pub fn conclude(cx: &Ctx, outcome: Result<Value>) -> Result<Return> {
    let request = cx.request;
    let mut value = outcome.map_err(|error| attribute(cx.secrets.masker().error(error), &request.function))?;
    // A function may have taken a stopped tool for a missing one.
    process::refuse_if_stopped()?;
    let reports_failure = ["result", "success"].iter().any(|key| value.get(key).is_some_and(|flag| !flag.is_truthy()));
    let retcode = if cx.retcode() == 0 { i32::from(reports_failure) } else { cx.retcode() };
    if request.function.starts_with("state.show_") {
        cx.secrets.add_argument("", &value);
    }
    let asked_for = secrets::is_asked_for(request).then(|| value.clone());
    let is_masked = cx.secrets.masker().value(&mut value);
    Ok(match asked_for.filter(|_| is_masked) {
        Some(shown) => Return { value: shown, retcode, masked: Some(value) },
        None => Return { value, retcode, masked: None },
    })
}

/// Adds the passwords among a job's arguments, even if the function will refuse them.
pub fn note_arguments(Request { function, arguments, .. }: &Request, secrets: &secrets::Secrets) {
    signature(function).unwrap_or(&Signature::UNKNOWN).note_secrets(arguments, secrets);
}

/// Every function's name, sorted.
pub fn function_names() -> Vec<&'static str> {
    registry::function_names()
}

pub fn signature(name: &str) -> Result<&'static Signature> {
    registry::function(name).map(|entry| &entry.signature)
}

pub fn state_signature(name: &str) -> Option<&'static Signature> {
    registry::state(name).map(|entry| &entry.signature)
}

/// What `sys.doc` says of one function.
pub fn doc(name: &str) -> Option<String> {
    registry::function(name).ok().map(|entry| entry.signature.doc())
}

fn attribute(mut error: Error, function: &str) -> Error {
    match error.kind {
        ErrorKind::UnknownFunction | ErrorKind::InvalidArguments | ErrorKind::Interrupted => return error,
        // Elsewhere these two kinds speak of the controller's own files.
        ErrorKind::Io | ErrorKind::Config => error.kind = ErrorKind::Execution,
        _ => {}
    }
    error.at(format_args!("Error running '{function}'"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Effect;
    use crate::engine::remote::Placement;

    #[test]
    fn what_the_controller_runs_for_a_host_exists_and_changes_nothing() {
        for (placement, name) in Placement::listed() {
            let is_meant = |known: &&str| crate::base::pattern::glob_matches(name, known);
            let functions: Vec<_> = function_names().into_iter().filter(is_meant).collect();
            assert!(!functions.is_empty(), "{name}");
            for function in functions.into_iter().filter(|_| placement != Placement::RunsStates) {
                assert_eq!(signature(function).unwrap().effect, Effect::Reads, "{function}");
            }
        }
    }
}
