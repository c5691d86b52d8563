//! `service.*` on a proxy minion.

use super::system;
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, functions, states};

functions! {
    /// `service.get_all` on a proxy minion.
    struct GetAll as "device_service.get_all" | "device_service.list", Reads => get_all {}

    /// `service.status` on a proxy minion.
    struct Status as "device_service.status", Reads => status {
        /// The service.
        name: String,
    }

    /// `service.start` on a proxy minion.
    struct Start as "device_service.start" => start { like: Status }

    /// `service.stop` on a proxy minion.
    struct Stop as "device_service.stop" => stop { like: Status }

    /// `service.restart` on a proxy minion.
    struct Restart as "device_service.restart" => restart { like: Status }
}

fn named(name: &str) -> Vec<Argument> {
    vec![Argument::positional(name)]
}

fn get_all(_: GetAll, cx: &Ctx) -> Result<Value> {
    system::call(cx, "service_list", Vec::new())
}

fn status(Status { name }: Status, cx: &Ctx) -> Result<bool> {
    Ok(system::call(cx, "service_status", named(&name))?.get("comment") == Some(&"running".into()))
}

fn start(Start { like }: Start, cx: &Ctx) -> Result<Value> {
    system::change(cx, "service_start", named(&like.name))
}

fn stop(Stop { like }: Stop, cx: &Ctx) -> Result<Value> {
    system::change(cx, "service_stop", named(&like.name))
}

fn restart(Restart { like }: Restart, cx: &Ctx) -> Result<Value> {
    system::change(cx, "service_restart", named(&like.name))
}

states! {
    /// `service.running` on a proxy minion.
    struct Running as "device_service.running", Reads {
        /// The service.
        name: String,
    }

    /// `service.dead` on a proxy minion.
    struct Dead as "device_service.dead", Reads { like: Running }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Start,
    Stop,
    Restart,
}

impl Step {
    fn verb(self) -> &'static str {
        ["start", "stop", "restart"][self as usize]
    }
}

impl Running {
    /// The step for a service that is stopped, and the one for a service that runs.
    fn plan(&self, probe: &Probe, steps: [Option<Step>; 2]) -> Result<Check<Step>> {
        let (name, is_running) = (&self.name, probe.call_reading("service.status", named(&self.name))?.is_truthy());
        Ok(match steps[usize::from(is_running)] {
            Some(step) => {
                Check::Change(step, Outcome::pending(format!("Service {name} is set to {}", step.verb()), Map::new()))
            }
            None => Check::Satisfied(format!(
                "The service {name} is already {}",
                if is_running { "running" } else { "dead" }
            )),
        })
    }
}

impl State for Running {
    type Plan = Step;
    const REACTS: bool = true;

    fn check(&self, probe: &Probe) -> Result<Check<Step>> {
        self.plan(probe, [Some(Step::Start), None])
    }

    fn check_reaction(&self, probe: &Probe) -> Result<Check<Step>> {
        self.plan(probe, [Some(Step::Start), Some(Step::Restart)])
    }

    fn apply(&self, step: Step, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (name, verb) = (&self.name, step.verb());
        let answer = cx.call(&format!("service.{verb}"), named(name))?;
        if system::is_refusal(&answer) || cx.call("service.status", named(name))?.is_truthy() == (step == Step::Stop) {
            return Err(Error::execution(format!("Service {name} failed to {verb}; the device said: {answer}")));
        }
        *changes = map! { name => true };
        Ok(format!("Service {name} was told to {verb}"))
    }
}

impl State for Dead {
    type Plan = Step;
    const REACTS: bool = true;

    fn check(&self, probe: &Probe) -> Result<Check<Step>> {
        self.like.plan(probe, [None, Some(Step::Stop)])
    }

    fn apply(&self, step: Step, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.like.apply(step, cx, changes)
    }
}
