//! `docker_container.run`, `stopped` and `absent`.

use super::with_engine;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Check, Ctx, Keywords, OneOrMany, Outcome, Probe, State, states};
use crate::modules::docker::system::Engine;
use crate::modules::docker::system::specification::Run;

states! {
    /// Run a container once, each time that the state runs.
    struct RunOnce as "docker_container.run", Reads {
        /// The container's name.
        name: String,
        /// Its image, which is pulled if it is missing.
        image: String,
        /// If false, succeed whatever its exit status.
        failhard: Option<bool> = None,
        run: Run,
    }

    /// Have containers stopped.
    struct Stopped as "docker_container.stopped", Reads {
        /// The container.
        name: String,
        /// Several, in place of `name`.
        containers: OneOrMany<String> = None,
        /// The seconds before they are killed.
        shutdown_timeout: Option<u32> = None,
        /// Stop paused ones too.
        unpause: bool = false,
        /// If false, one that does not exist is no failure.
        error_on_absent: bool = true,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Have no such container.
    struct Absent as "docker_container.absent", Reads {
        /// The container.
        name: String,
        /// Remove it even if it runs.
        force: bool = false,
    }
}

impl State for RunOnce {
    type Plan = Engine;
    const REACTS: bool = true;

    fn check(&self, probe: &Probe) -> Result<Check<Engine>> {
        self.run.specification.request(&self.image)?;
        let comment = format!("Container would be run{}", if self.run.bg { " in the background" } else { "" });
        with_engine(probe, |engine| Ok(Check::Change(engine, Outcome::pending(comment, Map::new()))))
    }

    fn apply(&self, engine: Engine, cx: &Ctx, changes: &mut Map) -> Result<String> {
        engine.pull_if_missing(cx, &self.image)?;
        let ran = self.run.perform(&engine, cx.host(), &self.image, Some(&self.name), changes);
        ran.map_err(|error| error.at("Encountered error running container"))?;
        let Some(status) = changes.get("ExitCode") else { return Ok("Container was run in the background".into()) };
        let comment = format!("Container ran and exited with a return code of {status}");
        if status.is_truthy() && self.failhard != Some(false) { Err(Error::execution(comment)) } else { Ok(comment) }
    }
}

impl State for Stopped {
    type Plan = (Engine, Vec<String>);
    const REACTS: bool = true;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let names = if self.containers.0.is_empty() { std::slice::from_ref(&self.name) } else { &self.containers.0 };
        with_engine(probe, |engine| {
            let state = |name: &String| Ok(engine.container(name)?.map_or("absent", |container| container.state()));
            let states = names.iter().map(state).collect::<Result<Vec<_>>>()?;
            let those =
                |wanted| names.iter().zip(&states).filter(move |(_, it)| **it == wanted).map(|(name, _)| name.clone());
            let forbidden = [("absent", self.error_on_absent), ("paused", !self.unpause)].into_iter().filter(|it| it.1);
            let errors = forbidden.filter(|(state, _)| states.contains(state)).map(|(state, _)| {
                format!("The following container(s) are {state}: {}", those(state).collect::<Vec<_>>().join(", "))
            });
            let (errors, to_stop): (Vec<_>, Vec<_>) =
                (errors.collect(), those("running").chain(those("paused")).collect());
            if !errors.is_empty() {
                return Err(Error::execution(errors.join(". ")));
            }
            if to_stop.is_empty() {
                let subject = if let [name] = names {
                    format!("Container '{name}' is")
                } else {
                    "All specified containers are".into()
                };
                let absent = if states.contains(&"absent") { "absent or " } else { "" };
                return Ok(Check::Satisfied(format!("{subject} {absent}not running")));
            }
            let comment = format!("The following container(s) will be stopped: {}", to_stop.join(", "));
            Ok(Check::Change((engine, to_stop), Outcome::pending(comment, Map::new())))
        })
    }

    fn apply(&self, (engine, names): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        for name in &names {
            let container = engine.existing(name)?;
            container.stop(cx.host(), self.shutdown_timeout)?;
            if container.state_now()?.is_some_and(|state| state != "stopped") {
                return Err(Error::execution(format!("Failed to stop container '{name}'")));
            }
            changes.insert(name.into(), container.transition("stopped")?.with("result", true.into()).into());
        }
        Ok(format!("The following container(s) were stopped: {}", names.join(", ")))
    }
}

impl State for Absent {
    type Plan = Engine;

    fn check(&self, probe: &Probe) -> Result<Check<Engine>> {
        let name = &self.name;
        with_engine(probe, |engine| match engine.container(name)?.map(|container| container.state()) {
            None => Ok(Check::Satisfied(format!("Container '{name}' does not exist"))),
            Some(state) if state != "stopped" && !self.force => {
                Err(Error::execution("Container is running, set force to True to forcibly remove it"))
            }
            Some(_) => {
                Ok(Check::Change(engine, Outcome::pending(format!("Container '{name}' will be removed"), Map::new())))
            }
        })
    }

    fn apply(&self, engine: Engine, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (container, name) = (engine.existing(&self.name)?, &self.name);
        let removed = container.remove(cx.host(), self.force, false);
        removed.map_err(|error| error.at(format_args!("Failed to remove container '{name}'")))?;
        changes.insert("removed".into(), Value::from(vec![&container.id]));
        Ok(format!(
            "{} removed container '{name}'",
            if container.state() == "stopped" { "Successfully" } else { "Forcibly" }
        ))
    }
}
