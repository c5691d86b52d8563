//! `docker_container.running`

use super::with_engine;
use crate::base::{Error, Map, Result, Value, map, text};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::Host;
use crate::modules::docker::system::Engine;
use crate::modules::docker::system::compare::{differences, endpoint_differences, endpoints};
use crate::modules::docker::system::containers::Container;
use crate::modules::docker::system::specification::Specification;

states! {
    /// Keep a container running with these options. One that differs is replaced.
    struct Running as "docker_container.running", Reads {
        /// The container's name.
        name: String,
        /// Its image, which is pulled if it is missing.
        image: String,
        /// Replace it even if it is as it should be.
        force: bool = false,
        /// When something that it watches changes: `force`, or a signal such as `SIGHUP`.
        watch_action: String = "force",
        /// If false, one that has stopped stays so.
        start: bool = true,
        /// The seconds that one which is replaced has to stop.
        shutdown_timeout: Option<u32> = None,
        specification: Specification,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// Only the engine can say what the options come to, so a second container is made to compare with.
    Compare,
    CompareAndSignal,
    Replace,
}

/// Removes a container that was not put to use.
struct Spare<'e>(Option<Container<'e>>, &'e Host);

impl Drop for Spare<'_> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(|container| container.remove(self.1, true, true)) {
            log::warn!("A container that was made for a comparison is left behind: {error}");
        }
    }
}

struct Differences {
    settings: Map,
    networks: Map,
    wanted_endpoints: Map,
}

fn sentences(all: &[String]) -> String {
    all.join(". ") + if all.len() > 1 { "." } else { "" }
}

impl State for Running {
    type Plan = Action;
    const REACTS: bool = true;

    fn check(&self, probe: &Probe) -> Result<Check<Action>> {
        self.plan(probe, if self.force { Action::Replace } else { Action::Compare })
    }

    fn check_reaction(&self, probe: &Probe) -> Result<Check<Action>> {
        let check =
            self.plan(probe, if self.watch_action == "force" { Action::Replace } else { Action::CompareAndSignal });
        Ok(match check? {
            Check::Change(Action::CompareAndSignal, _) => {
                let comment = format!("Signal {} would be sent to container", self.watch_action);
                Check::Change(Action::CompareAndSignal, Outcome::pending(comment, Map::new()))
            }
            other => other,
        })
    }

    fn dry_run(&self, plan: &Action, cx: &Ctx) -> Option<Outcome> {
        (*plan == Action::Compare).then(|| self.foresee(cx).unwrap_or_else(|error| Outcome::of(Err(error), Map::new())))
    }

    fn apply(&self, action: Action, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (engine, host, name, mut comments) = (Engine::find(&Probe::new(cx))?, cx.host(), &self.name, Vec::new());
        changes.extend(engine.pull_if_missing(cx, &self.image)?.map(|pulled| ("image".into(), pulled.into())));
        let old = engine.container(name)?;
        // The old one is touched only once the engine has accepted the new.
        let mut spare = self.make_spare(&engine, host)?;
        let Some(new) = &spare.0 else { return Ok(String::new()) };
        let found = old.as_ref().filter(|_| action != Action::Replace).map(|old| self.compare(old, new)).transpose()?;
        changes.extend(found.as_ref().and_then(Differences::report));
        let current = match (&old, found) {
            (Some(old), Some(found)) if found.settings.is_empty() => {
                comments.push(self.signal(old, host, action, changes)?);
                comments.extend(reconnect(&engine, host, old, &found)?);
                engine.existing(&old.id)?
            }
            _ => {
                new.join(host, self.specification.endpoints()?.as_ref())?;
                let mut ids = Map::new();
                if let Some(old) = &old {
                    old.stop(host, self.shutdown_timeout)?;
                    changes.insert("state".into(), map! { "old" => old.state(), "new" => "stopped" }.into());
                    old.remove(host, false, false)?;
                    ids.insert("removed".into(), vec![&old.id].into());
                }
                new.act(host, "rename", map! { "name" => name })?;
                changes.insert("container_id".into(), ids.with("added", (&new.id).into()).into());
                comments.push(format!("{} container '{name}'", if old.is_some() { "Replaced" } else { "Created" }));
                spare.0 = None;
                engine.existing(name)?
            }
        };
        if self.start || old.is_none() {
            let action = if current.state() == "paused" { "unpause" } else { "start" };
            let started = (current.state() != "running").then(|| current.act(host, action, Map::new())).transpose();
            started.map_err(|error| error.at(format_args!("Failed to start container '{name}'")))?;
        }
        let (before, after) = (old.as_ref().map(Container::state), current.state_now()?);
        changes.shift_remove("state");
        if before != after {
            changes.insert("state".into(), map! { "old" => before, "new" => after }.into());
            comments.extend(before.map(|it| format!("State changed from '{it}' to '{}'", after.unwrap_or("absent"))));
        }
        if let Some(image) = old.map(|old| old.field("Image")).filter(|image| *image != current.field("Image")) {
            changes.insert("image".into(), map! { "old" => image, "new" => current.field("Image") }.into());
            comments.push("Container has a new image".into());
        }
        if self.start && after != Some("running") {
            comments.push("Container is not running".into());
            return Err(Error::execution(sentences(&comments)));
        }
        Ok(sentences(&comments))
    }
}

impl Running {
    fn plan(&self, probe: &Probe, action: Action) -> Result<Check<Action>> {
        self.specification.request(&self.image)?;
        let networks = self.specification.endpoints()?.unwrap_or_default();
        with_engine(probe, |engine| {
            let (old, image) = (engine.container(&self.name)?, engine.image_id(&self.image)?);
            let variables = old.as_ref().map(|old| old.field("Config:Env")).unwrap_or_default();
            for (name, value) in
                variables.as_list().unwrap_or_default().iter().filter_map(|it| it.as_str()?.split_once('='))
            {
                probe.secrets().add_argument(name, &value.into());
            }
            let old_image = old.as_ref().map(|old| old.field("Image").to_string());
            let is_same_image = old.is_some() && old_image.as_deref().map(digits) == image.as_deref().map(digits);
            let changes = match action {
                Action::Replace => map! { "forced_update" => true },
                _ => map! { "image" => map! { "old" => old_image, "new" => image.map_or(false.into(), Value::from) } },
            };
            let verb = if old.is_some() { "replaced" } else { "created" };
            let preview = Outcome::pending(format!("Container '{}' would be {verb}", self.name), changes);
            let mut missing = Vec::new();
            for name in networks.keys().map(Value::to_string) {
                missing.extend(engine.network(&name)?.is_none().then_some(name));
            }
            Ok(match missing.is_empty() {
                true => Check::Change(if is_same_image { action } else { Action::Replace }, preview),
                false => Check::Unmet {
                    why: format!("The following networks are not present: {}", missing.join(", ")),
                    preview,
                },
            })
        })
    }

    fn make_spare<'e>(&self, engine: &'e Engine, host: &'e Host) -> Result<Spare<'e>> {
        let name = format!("{}-natron-{}", self.name, text::random_hex(4)?);
        Ok(Spare(Some(engine.create(host, Some(&name), self.specification.request(&self.image)?)?), host))
    }

    fn compare(&self, old: &Container, new: &Container) -> Result<Differences> {
        // The engine makes these up unless they are given.
        let request = self.specification.request(&self.image)?;
        let ignored: Vec<_> =
            ["Hostname", "MacAddress"].into_iter().filter(|key| !request.contains_key(*key)).collect();
        let wanted_endpoints = self.specification.endpoints()?.unwrap_or_else(|| endpoints(&new.about));
        // The engine's own aliases count on neither side.
        let as_wanted = map! { "Config" => old.field("Config"), "NetworkSettings" => map! { "Networks" => wanted_endpoints.clone() } };
        Ok(Differences {
            settings: differences(&old.about, &new.about, &ignored),
            networks: endpoint_differences(&endpoints(&old.about), &endpoints(&as_wanted.into())),
            wanted_endpoints,
        })
    }

    fn is_in_order(&self) -> String {
        format!("Container '{}' is already configured as specified", self.name)
    }

    fn signal(&self, container: &Container, host: &Host, action: Action, changes: &mut Map) -> Result<String> {
        if action != Action::CompareAndSignal || container.state() != "running" {
            return Ok(self.is_in_order());
        }
        container.act(host, "kill", map! { "signal" => &self.watch_action })?;
        changes.insert("signal".into(), (&self.watch_action).into());
        Ok(format!("Sent signal {} to container", self.watch_action))
    }

    fn foresee(&self, cx: &Ctx) -> Result<Outcome> {
        let engine = Engine::find(&Probe::new(cx))?;
        let (old, spare) = (engine.existing(&self.name)?, self.make_spare(&engine, cx.host())?);
        let found = self.compare(&old, spare.0.as_ref().unwrap_or(&old))?;
        let replaced = format!("Container '{}' would be replaced", self.name);
        let mut comments = vec![if found.settings.is_empty() { self.is_in_order() } else { replaced }];
        comments.extend((!found.networks.is_empty()).then(|| "Network configuration would be updated".into()));
        comments.extend((self.start && old.state() != "running").then(|| "Container would be started".into()));
        let is_settled = found.settings.is_empty() && comments.len() == 1;
        let preview = Outcome::pending(sentences(&comments), found.report().into_iter().collect());
        Ok(Outcome { result: is_settled.then_some(true), ..preview })
    }
}

/// Podman leaves the kind of hash out in some places.
fn digits(id: &str) -> &str {
    id.trim_start_matches("sha256:")
}

impl Differences {
    fn report(&self) -> Option<(Value, Value)> {
        let mut all = self.settings.clone();
        all.extend((!self.networks.is_empty()).then(|| ("Networks".into(), self.networks.clone().into())));
        (!all.is_empty()).then(|| ("container".into(), all.into()))
    }
}

fn reconnect(engine: &Engine, host: &Host, container: &Container, found: &Differences) -> Result<Vec<String>> {
    let (present, mut comments) = (endpoints(&container.about), Vec::new());
    for network in found.networks.keys() {
        let (name, was_on, wanted) =
            (network.to_string(), present.contains_key(network), found.wanted_endpoints.get(network));
        if was_on {
            engine.disconnect(host, &container.id, &name)?;
        }
        wanted.map(|endpoint| engine.connect(host, &container.id, &name, endpoint)).transpose()?;
        comments.push(match (was_on, wanted) {
            (true, Some(_)) => format!("Reconnected to network '{name}' with updated configuration"),
            (true, None) => format!("Disconnected from network '{name}'"),
            (false, _) => format!("Connected to network '{name}'"),
        });
    }
    Ok(comments)
}
