//! Runs one job with every function that natron has.

mod local;
mod permit;
#[cfg(test)]
mod reference;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use local::{LocalFiles, Masterless};
pub use permit::{Permit, own_host};

use crate::config::Use;
use crate::engine::{Ctx, GrainChange, Grains, Identity, PillarRequest, Registry, Signature, Upstream};
use crate::grains::HostGrains;
use crate::highstate;
use crate::host::{Host, process};
use crate::job::{Request, Return};
use crate::value::{Error, ErrorKind, Map, Result, Value};
use crate::{modules, pillar, secrets, states};

static REGISTRY: Registry = Registry {
    functions: &[
        highstate::FUNCTIONS[0],
        highstate::FUNCTIONS[1],
        highstate::FUNCTIONS[2],
        highstate::FUNCTIONS[3],
        highstate::FUNCTIONS[4],
        highstate::FUNCTIONS[5],
        modules::acl::FUNCTIONS,
        modules::alternatives::FUNCTIONS,
        modules::archive::FUNCTIONS,
        modules::cmd::FUNCTIONS,
        modules::config::FUNCTIONS,
        modules::cp::FUNCTIONS,
        modules::cron::FUNCTIONS,
        modules::debconf::FUNCTIONS,
        modules::defaults::FUNCTIONS,
        modules::disk::FUNCTIONS,
        modules::dns::FUNCTIONS,
        modules::environ::FUNCTIONS,
        modules::event::FUNCTIONS,
        modules::file::FUNCTIONS,
        modules::git::FUNCTIONS,
        modules::grains::FUNCTIONS,
        modules::group::FUNCTIONS,
        modules::hashutil::FUNCTIONS,
        modules::hosts::FUNCTIONS,
        modules::ini::FUNCTIONS,
        modules::iptables::FUNCTIONS,
        modules::jinja::FUNCTIONS,
        modules::kmod::FUNCTIONS,
        modules::locale::FUNCTIONS,
        modules::log::FUNCTIONS,
        modules::matching::FUNCTIONS,
        modules::mine::FUNCTIONS,
        modules::mount::FUNCTIONS,
        modules::network::FUNCTIONS,
        modules::network::hostname::FUNCTIONS,
        modules::network::links::FUNCTIONS,
        modules::network::reach::FUNCTIONS,
        modules::nftables::FUNCTIONS,
        modules::pillar::FUNCTIONS,
        modules::pip::FUNCTIONS,
        modules::pkg::FUNCTIONS,
        modules::pkgrepo::FUNCTIONS,
        modules::ps::FUNCTIONS,
        modules::ps::machine::FUNCTIONS,
        modules::random::FUNCTIONS,
        modules::saltutil::FUNCTIONS,
        modules::service::FUNCTIONS,
        modules::shadow::FUNCTIONS,
        modules::slsutil::FUNCTIONS,
        modules::ssh::FUNCTIONS,
        modules::status::FUNCTIONS,
        modules::sys::FUNCTIONS,
        modules::sysctl::FUNCTIONS,
        modules::system::FUNCTIONS,
        modules::test::FUNCTIONS,
        modules::timezone::FUNCTIONS,
        modules::user::FUNCTIONS,
        modules::virtualenv::FUNCTIONS,
    ],
    states: &[
        states::acl::STATES,
        states::alternatives::STATES,
        states::archive::STATES,
        states::cmd::STATES,
        states::cron::STATES,
        states::debconf::STATES,
        states::environ::STATES,
        states::event::STATES,
        states::file::STATES,
        states::git::STATES,
        states::grains::STATES,
        states::group::STATES,
        states::host::STATES,
        states::ini::STATES,
        states::iptables::STATES,
        states::kmod::STATES,
        states::locale::STATES,
        states::module::STATES,
        states::mount::STATES,
        states::nftables::STATES,
        states::pip::STATES,
        states::pkg::STATES,
        states::pkgrepo::STATES,
        states::saltutil::STATES,
        states::service::STATES,
        states::ssh_auth::STATES,
        states::ssh_known_hosts::STATES,
        states::sysctl::STATES,
        states::test::STATES,
        states::timezone::STATES,
        states::user::STATES,
        states::virtualenv::STATES,
    ],
};

/// An error's message is what `salt-call` would print on stderr.
pub fn run(request: &Request, identity: Identity, upstream: &dyn Upstream) -> Result<Return> {
    let grains = HostGrains::new(&identity);
    // A request without a jid is natron's own: for the grains that a target needs, or for the mine.
    let run = |cx: &Ctx| {
        cx.refusals.admit(&[Use::Jobs])?;
        let call = if request.jid.is_empty() { Ctx::call } else { Ctx::call_named };
        Ok(conclude(cx, call(cx, &request.function, request.arguments.clone())))
    };
    with_context(request, &identity, &grains, upstream, run).map_err(|error| attribute(error, &request.function))?
}

/// A panic in `work` becomes an error.
pub fn with_context<T>(
    request: &Request,
    identity: &Identity,
    grains: &dyn Grains,
    upstream: &dyn Upstream,
    work: impl FnOnce(&Ctx) -> Result<T>,
) -> Result<T> {
    // The machine of a controller that compiles for a host is not the one that the job is for.
    let host = if upstream.remote_host().is_some() { permit::read_only_host() } else { permit::job_host(identity) };
    let cx = Ctx::new(request, identity, grains, upstream, REGISTRY, host);
    note_arguments(request, &cx.secrets);
    catch_unwind(AssertUnwindSafe(|| work(&cx))).unwrap_or_else(|panic| Err(Error::of_panic(&*panic)))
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
    secrets.add_arguments(arguments);
    let parameters = signature(function).map(Signature::flattened).unwrap_or_default();
    let by_position = arguments.iter().filter(|given| given.name.is_none());
    for (parameter, given) in parameters.iter().take_while(|parameter| parameter.is_named()).zip(by_position) {
        secrets.add_parameter(parameter.name(), given);
    }
}

/// One host's pillar, with what went wrong under `_errors`. Its templates' functions run on this machine, with
/// `upstream` for `salt://` files, so this may block.
pub fn compile_pillar(source: &pillar::Source, id: &str, mut query: PillarRequest, upstream: &dyn Upstream) -> Map {
    let mut grains = std::mem::take(&mut query.grains);
    // A host may report any grains, but not another's id.
    grains.insert("id".into(), id.into());
    let mut identity = Identity { id: id.into(), grains: Map::new(), opts: source.opts.clone() };
    identity.opts.insert("id".into(), id.into());
    let request = Request { jid: String::new(), function: "pillar.items".into(), arguments: Vec::new() };
    pillar::compile(
        source,
        &query,
        &Ctx::new(&request, &identity, &Reported(grains), upstream, REGISTRY, permit::job_host(&identity)),
    )
}

/// The grains of another machine.
struct Reported(Map);

impl Grains for Reported {
    fn get(&self, name: &str) -> Result<Option<Value>> {
        Ok(self.0.get(name).cloned())
    }

    fn all(&self) -> Result<Map> {
        Ok(self.0.clone())
    }

    fn store(&self, _: &Host, _: &mut dyn FnMut() -> Result<Vec<GrainChange>>) -> Result<()> {
        Err(Error::unsupported("a pillar file cannot set grains"))
    }
}

/// Every function's name, sorted.
pub fn function_names() -> Vec<&'static str> {
    REGISTRY.names()
}

pub fn signature(name: &str) -> Result<&'static Signature> {
    REGISTRY.find(name).map(|entry| &entry.signature)
}

pub fn state_signature(name: &str) -> Option<&'static Signature> {
    REGISTRY.state(name).map(|entry| &entry.signature)
}

/// What `sys.doc` says of one function.
pub fn doc(name: &str) -> Option<String> {
    REGISTRY.find(name).ok().map(|entry| entry.signature.doc())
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
            let is_meant = |known: &&str| crate::value::pattern::glob_matches(name, known);
            let functions: Vec<_> = function_names().into_iter().filter(is_meant).collect();
            assert!(!functions.is_empty(), "{name}");
            for function in functions.into_iter().filter(|_| placement != Placement::RunsStates) {
                assert_eq!(signature(function).unwrap().effect, Effect::Reads, "{function}");
            }
        }
    }
}
