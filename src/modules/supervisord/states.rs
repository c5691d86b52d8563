//! `supervisord.*` states.

use super::system::{Control, Process, plain};
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::modules::common::not_yet_known;

states! {
    /// Have a program run.
    struct Running as "supervisord.running", Reads {
        /// The program, or a `group:`.
        name: String,
        /// Restart it on every run. Unless this is false, a watched change does so too.
        restart: Option<bool> = None,
        /// First have Supervisor take up all changes of its configuration.
        update: bool = false,
        control: Control,
    }

    /// Have a program stopped.
    struct Dead as "supervisord.dead", Reads {
        /// The program, or a `group:`.
        name: String,
        control: Control,
    }
}

fn members(control: &Control, name: &str) -> Result<Vec<Process>> {
    let is_meant = |it: &Process| it.name == name || (name.ends_with(':') && it.name.starts_with(name));
    Ok(control.processes(None)?.into_iter().filter(is_meant).collect())
}

fn is_up(process: &Process) -> bool {
    matches!(&*process.state, "RUNNING" | "STARTING")
}

impl Running {
    fn plan(&self, restarts: bool) -> Result<Check<bool>> {
        let name = plain(&self.name);
        let all = match members(&self.control, name) {
            Ok(all) => all,
            Err(error) => return Ok(not_yet_known(&error)),
        };
        let (is_group, down) =
            (name.ends_with(':'), Vec::from_iter(all.iter().filter(|it| !is_up(it)).map(|it| &*it.name)));
        let (subject, verb) = if is_group {
            (format!("All services in group '{name}'"), "are")
        } else {
            (format!("Service {name}"), "is")
        };
        let comment = match down.len() {
            _ if all.is_empty() && is_group => format!("Group '{name}' will be added and started"),
            _ if all.is_empty() => format!("{subject} will be added and started"),
            0 if restarts => format!("{subject} will be restarted"),
            0 => {
                return Ok(Check::Change(
                    false,
                    Outcome::settled(true, format!("{subject} {verb} already running"), Map::new()),
                ));
            }
            count if count == all.len() => format!("{subject} will be started"),
            _ => format!("The following services will be started: {}", down.join(" ")),
        };
        Ok(Check::Change(restarts, Outcome::pending(comment, Map::new())))
    }
}

impl State for Running {
    /// Whether it is restarted.
    type Plan = bool;
    const REACTS: bool = true;

    fn check(&self, _: &Probe) -> Result<Check<bool>> {
        self.plan(self.restart == Some(true))
    }

    fn check_reaction(&self, _: &Probe) -> Result<Check<bool>> {
        self.plan(self.restart != Some(false))
    }

    fn apply(&self, restarts: bool, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (name, order) = (plain(&self.name), |words: &[&str]| self.control.order(cx.host(), words));
        let (group, before, mut done) =
            (name.split(':').next().unwrap_or(name), members(&self.control, name)?, Vec::new());
        let kind = if before.is_empty() {
            ""
        } else if name.ends_with(':') {
            " group"
        } else {
            " service"
        };
        let is_updated =
            self.update && order(&["update"])?.lines().any(|line| line.starts_with(&format!("{group}: updated")));
        if is_updated {
            done.push(format!("Updating{kind}: {name}"));
        } else if before.is_empty() && !self.update {
            order(&["reread"]).and_then(|_| order(&["add", group]))?;
            done.push(format!("Adding service: {name}"));
        }
        let are_up = !before.is_empty() && before.iter().all(is_up);
        let comment = match (restarts && !is_updated && before.iter().any(is_up), are_up) {
            (true, _) => order(&["restart", name]).map(|_| format!("Restarting{kind}: {name}"))?,
            (_, false) => order(&["start", name]).map(|_| format!("Starting{kind}: {name}"))?,
            _ => format!("Not starting {}{kind}: {name}", if is_updated { "updated" } else { "already running" }),
        };
        done.extend(Some(comment.clone()).filter(|it| !it.starts_with("Not")));
        changes.extend((!done.is_empty()).then(|| (name.into(), done.join(" ").into())));
        match members(&self.control, name)?.iter().find(|it| !is_up(it)).filter(|_| !done.is_empty()) {
            Some(Process { name, state, reason }) => Err(Error::execution(format!("{name} is {state}: {reason}"))),
            None => Ok(comment),
        }
    }
}

impl State for Dead {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        let name = plain(&self.name);
        Ok(match members(&self.control, name) {
            Err(error) => not_yet_known(&error),
            Ok(all) if all.is_empty() => Check::Satisfied(format!("Service {name} doesn't exist")),
            // One that is backing off would be started again.
            Ok(all) if !all.iter().any(|it| is_up(it) || it.state == "BACKOFF") => {
                Check::Satisfied(format!("Service {name} is not running"))
            }
            Ok(_) => Check::Change((), Outcome::pending(format!("Service {name} is set to be stopped"), Map::new())),
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let name = plain(&self.name);
        let comment = self.control.order(cx.host(), &["stop", name]).map(|_| format!("Stopping service: {name}"))?;
        *changes = map! { name => &comment };
        Ok(comment)
    }
}
