//! `--read-only`: what the controller refuses or leaves out before any login. The engine guards the rest.

use crate::audit::secrets::RAW;
pub use crate::audit::{READ_ONLY_KEY as KEY, is_read_only as is_on};
use crate::config::Settings;
use crate::controller::{Caching, Plan, Visit, Work};
use crate::engine::{Effect, Identity};
use crate::job::Request;
use crate::runtime;
use crate::value::{Error, Result, Value};

/// `request` describes `work`.
pub fn admit(work: &Work, request: &Request, settings: &Settings) -> Result<()> {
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
        Work::Errand(_) if asks_for_dry_run => Ok(()),
        Work::Errand(_) => refuse(&format!("{function} without --test"), "add --test"),
        Work::Function(_) => match runtime::signature(function)?.effect {
            Effect::Reads => Ok(()),
            Effect::RunsStates if asks_for_dry_run || (tests.is_empty() && settings.flag("test")? == Some(true)) => {
                Ok(())
            }
            Effect::RunsStates => refuse(&format!("{function} without test=True"), "add test=True"),
            Effect::Changes => {
                refuse(function, "it is not declared to change nothing; docs/functions.md marks those that are")
            }
        },
    }
}

pub fn restrict(plan: &mut Plan) {
    plan.opts.insert(Identity::READ_ONLY.into(), true.into());
    // A cached thin is neither made nor removed.
    plan.caching = Caching::Private;
    if std::mem::take(&mut plan.deploy_key) {
        log::warn!("read-only mode leaves out ssh_key_deploy");
    }
}

pub fn leave_out_scripts(visits: &mut [Visit]) {
    let had_any = |visit: &mut Visit| visit.host.pre_flight.take().is_some() | visit.host.pre_hook.take().is_some();
    match visits.iter_mut().map(had_any).filter(|had| *had).count() {
        0 => {}
        count => log::warn!("read-only mode leaves out ssh_pre_flight and ssh_pre_hook, on {count} of the hosts"),
    }
}
