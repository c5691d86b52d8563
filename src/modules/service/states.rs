//! `service.*`: whether a service runs, starts at boot, or is masked.

use std::time::Duration;

use super::functions::{Unmasking, is_glob, systemd};
use super::system::{Action, Service, Status};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, Keywords, Notes, Outcome, Probe, Seconds, State, Unsupported, states};
use crate::host::{Host, Observer};
use crate::modules::common::{Given, Toggle};

states! {
    struct Activity {
        /// The service. With systemd, any kind of unit.
        name: String,
        /// Whether it starts at boot; left as it is unless given.
        enable: Toggle = None,
        /// Without systemd, it runs if a process's command line matches this regular expression.
        sig: Option<String> = None,
        /// Wait this long after acting, before looking at the service again.
        init_delay: Given<Seconds> = None,
        /// With systemd, do not wait for it to start or stop.
        no_block: bool = false,
        unmasking: Unmasking,
        /// When a watched state changes, reload and do not restart.
        reload: bool = false,
        /// With `reload`, restart a service that cannot reload.
        force: bool = false,
        _full_restart: Ignored = false,
        _beacon: Unsupported = false,
        _root: Unsupported = None,
        /// Ignored, as in Salt.
        kwargs: Keywords,
    }

    struct Switch {
        /// The service. With systemd, any kind of unit.
        name: String,
        unmasking: Unmasking,
        _root: Unsupported = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    struct Mask {
        /// The unit.
        name: String,
        /// The mask that lasts until the next boot.
        runtime: bool = false,
    }

    /// Keep a service running. It is restarted when a watched state changes.
    ///
    /// Example:
    ///
    ///     nginx:
    ///       service.running:
    ///         - enable: True
    ///         - watch:
    ///           - file: /etc/nginx/nginx.conf
    struct Running as "service.running", Reads { service: Activity }

    /// Keep a service stopped.
    ///
    /// Example:
    ///
    ///     cups:
    ///       service.dead:
    ///         - enable: False
    struct Dead as "service.dead", Reads { service: Activity }

    /// Have a service start at boot, without starting it now.
    struct Enabled as "service.enabled", Reads { service: Switch }

    /// Keep a service from starting at boot, without stopping it now.
    struct Disabled as "service.disabled", Reads { service: Switch }

    /// Keep anything from starting a systemd unit.
    struct Masked as "service.masked", Reads { service: Mask }

    /// Remove a systemd unit's mask.
    struct Unmasked as "service.unmasked", Reads { service: Mask }
}

enum ServicePlan {
    /// `apply` looks again, since systemd may first have to read a changed unit.
    Converge,
    React(Action),
}

macro_rules! impl_states {
    ($($state:ty: $wanted:literal),*; refuse_to_react: $refuses:literal) => {$(
        impl State for $state {
            type Plan = ServicePlan;
            const REACTS: bool = true;
            const REFUSES_TO_REACT: bool = $refuses;

            fn check(&self, probe: &Probe) -> Result<Check<ServicePlan>> {
                self.service.check(probe.host(), $wanted)
            }

            fn check_reaction(&self, probe: &Probe) -> Result<Check<ServicePlan>> {
                self.service.check_reaction(probe.host(), $wanted)
            }

            fn apply(&self, plan: ServicePlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
                self.service.apply(plan, cx, $wanted, changes)
            }
        }
    )*};
}
impl_states!(Running: true, Dead: false; refuse_to_react: false);
impl_states!(Enabled: true, Disabled: false, Masked: true, Unmasked: false; refuse_to_react: true);

fn pending(comment: String) -> Outcome {
    Outcome::pending(comment, Map::new())
}

fn find<'a>(host: &Observer, name: &'a str) -> Result<Service<'a>> {
    if is_glob(name) {
        return Err(Error::execution(format!("'{name}' is a pattern, not a service")).hint("list them under names"));
    }
    Ok(host.service(name))
}

fn not_available(name: &str) -> String {
    format!("The named service {name} is not available")
}

fn if_created(name: &str, done: &str) -> Outcome {
    pending(format!("Service {name} not present; if created in this state run, it would have been {done}"))
}

fn switched(enabled: bool) -> &'static str {
    if enabled { "enabled" } else { "disabled" }
}

fn cannot_react(function: &str) -> Result<Check<ServicePlan>> {
    Err(Error::execution(format!("Unable to trigger watch for service.{function}")))
}

/// Enables or disables. `runs` is known if the state has just started or stopped the service.
fn switch(host: &Host, service: Service, enabled: bool, runs: Option<bool>, changes: &mut Map) -> Result<String> {
    let (name, done) = (service.name, switched(enabled));
    let now = runs.map_or("in the desired state", |runs| if runs { "running" } else { "dead" });
    if service.is_enabled(host)? == enabled {
        return Ok(format!("Service {name} is already {done}, and is {now}"));
    }
    match service.set_enabled(host, enabled) {
        Ok(has_changed) => {
            changes.extend(has_changed.then(|| (name.into(), true.into())));
            Ok(format!("Service {name} has been {done}, and is {now}"))
        }
        Err(error) => {
            let now = match runs {
                None => "but the service was already running",
                Some(true) => "but the service is running",
                Some(false) => "and the service is dead",
            };
            let not = if enabled { "" } else { "not " };
            Err(Error::execution(format!(
                "Failed when setting service {name} to {not}start at boot, {now}. \
                 Additional information follows:\n\n{error}"
            )))
        }
    }
}

/// Whether a service is as it should be. One that keeps crashing is neither running nor dead.
fn is_as_wanted(status: Status, runs: bool) -> bool {
    if runs { status.is_running } else { !status.is_running && !status.is_starting }
}

impl Activity {
    fn status(&self, host: &Observer, service: Service) -> Result<Status> {
        service.status(host, self.sig.as_deref())
    }

    fn already(&self, runs: bool) -> String {
        format!("The service {} is already {}", self.name, if runs { "running" } else { "dead" })
    }

    /// What `enable` says, if that is not so yet.
    fn switch_to(&self, host: &Observer, service: Service) -> Result<Option<bool>> {
        let Some(enabled) = self.enable.0 else { return Ok(None) };
        Ok((service.is_enabled(host)? != enabled).then_some(enabled))
    }

    /// Whether there is a mask to remove, and the line about that for the comment.
    fn unmask_note(&self, host: &Observer, service: Service, runs: bool, will: &str) -> (bool, String) {
        let Unmasking { unmask, unmask_runtime } = self.unmasking;
        let Some(systemd) = service.manager.systemd().filter(|_| runs && unmask) else { return (false, String::new()) };
        let is_masked = systemd.is_masked(host, &self.name, unmask_runtime);
        let (verb, kind) = (if is_masked { will } else { "was already" }, if unmask_runtime { "runtime " } else { "" });
        (is_masked, format!("\nService {} {verb} {kind}unmasked", self.name))
    }

    fn check(&self, host: &Observer, runs: bool) -> Result<Check<ServicePlan>> {
        let (name, service) = (&self.name, find(host, &self.name)?);
        if self.kwargs.0.iter().any(|given| given.name.as_deref() == Some("enabled")) {
            return Err(Error::execution(format!(
                "Service {name} uses non-existent option \"enabled\".  Perhaps \"enable\" option was intended?"
            )));
        }
        if service.is_offline() {
            return Ok(Check::Satisfied("Running in OFFLINE mode. Nothing to do".into()));
        }
        let status = self.status(host, service)?;
        let (is_masked, note) = self.unmask_note(host, service, runs, "would be");
        let preview = if !status.exists {
            if_created(name, if runs { "started" } else { "stopped" })
        } else if !is_as_wanted(status, runs) {
            pending(format!("Service {name} is set to {}{note}", if runs { "start" } else { "be killed" }))
        } else if let Some(enabled) = self.switch_to(host, service)? {
            let preview = pending(format!("Service {name} set to be {}", switched(enabled)));
            Outcome { extra: map! { Outcome::STILL_REACTS => runs }, ..preview }
        } else if status.is_stale || is_masked {
            Outcome::settled(true, self.already(runs) + &note, Map::new())
        } else {
            return Ok(Check::Satisfied(self.already(runs) + &note));
        };
        Ok(Check::Change(ServicePlan::Converge, preview))
    }

    fn check_reaction(&self, host: &Observer, runs: bool) -> Result<Check<ServicePlan>> {
        let service = find(host, &self.name)?;
        if service.is_offline() || self.kwargs.0.iter().any(|given| given.name.as_deref() == Some("enabled")) {
            return self.check(host, runs);
        }
        let action = match (runs, is_as_wanted(self.status(host, service)?, runs)) {
            (false, true) => return Ok(Check::Satisfied("Service is already stopped".into())),
            (false, false) => Action::Stop,
            (true, false) => Action::Start,
            (true, true) if self.reload && self.force => Action::ForceReload,
            (true, true) if self.reload => Action::Reload,
            (true, true) => Action::Restart,
        };
        Ok(Check::Change(ServicePlan::React(action), pending(format!("Service is set to be {}", wording(action).1))))
    }

    fn apply(&self, plan: ServicePlan, cx: &Ctx, runs: bool, changes: &mut Map) -> Result<String> {
        let service = cx.host().service(&self.name);
        let before = service.fresh_status(cx.host(), self.sig.as_deref())?;
        let applied = match plan {
            ServicePlan::React(action) => self.react(cx, service, action, changes),
            ServicePlan::Converge if before.exists => self.converge(cx, service, before, runs, changes),
            ServicePlan::Converge if runs => Err(Error::execution(not_available(&self.name))),
            ServicePlan::Converge => Ok(not_available(&self.name)),
        };
        if applied.is_err() && before.exists {
            cx.note(Notes::OfFailures, || service.manager.account(cx.host(), &self.name));
        }
        applied
    }

    fn delay(&self) -> Option<Duration> {
        self.init_delay.0.map(|delay| delay.0).filter(|delay| !delay.is_zero())
    }

    fn act(&self, cx: &Ctx, service: Service, action: Action) -> Result<bool> {
        let (host, no_block) = (*cx.host(), self.no_block);
        if action != Action::Stop {
            self.unmasking.apply(&host, service)?;
        }
        let succeeded = cx.while_waiting(move || service.control(&host, action, no_block))?;
        self.delay().filter(|_| succeeded).map_or(Ok(()), |delay| cx.sleep(delay))?;
        Ok(succeeded)
    }

    /// A daemon may need a moment after its script has ended, or die within one of a bad configuration.
    fn settles(&self, cx: &Ctx, service: Service, runs: bool) -> Result<bool> {
        let is_so = || self.status(cx.host(), service).map(|status| is_as_wanted(status, runs));
        if !runs && is_so()? { Ok(true) } else { cx.sleep(Duration::from_millis(200)).and_then(|()| is_so()) }
    }

    fn converge(&self, cx: &Ctx, service: Service, before: Status, runs: bool, changes: &mut Map) -> Result<String> {
        let (host, name) = (cx.host(), &self.name);
        let (is_masked, note) = self.unmask_note(host, service, runs, "was");
        if is_as_wanted(before, runs) {
            if is_masked || self.enable.0 == Some(true) {
                self.unmasking.apply(host, service)?;
            }
            return match self.switch_to(host, service)? {
                Some(enabled) => switch(host, service, enabled, None, changes),
                None => Ok(self.already(runs) + &note),
            };
        }
        let action = if runs { Action::Start } else { Action::Stop };
        let is_done = self.act(cx, service, action)? && self.settles(cx, service, runs)?;
        changes.extend(is_done.then(|| (name.into(), runs.into())));
        let mut comment = match (self.enable.0, is_done, runs) {
            (Some(enabled), ..) => switch(host, service, enabled, Some(is_done == runs), changes)?,
            (None, true, true) => format!("Started service {name}"),
            (None, true, false) => format!("Service {name} was killed"),
            (None, false, true) => format!("Service {name} failed to start"),
            (None, false, false) => format!("Service {name} failed to die"),
        };
        if let Some(delay) = self.delay().filter(|_| runs) {
            comment += &format!("\nDelayed return for {} seconds", delay.as_secs_f64());
        }
        comment += &note;
        if is_done { Ok(comment) } else { Err(Error::execution(comment)) }
    }

    fn react(&self, cx: &Ctx, service: Service, action: Action, changes: &mut Map) -> Result<String> {
        let (host, (verb, done)) = (cx.host(), wording(action));
        if action == Action::Start {
            // A script without a working `status` may have a daemon after all.
            service.control(host, Action::Stop, false)?;
        }
        let mut succeeded = self.act(cx, service, action)?;
        // A unit that runs once and ends is never seen running, so a start proves nothing here.
        if succeeded && !self.no_block && action != Action::Start {
            succeeded = self.settles(cx, service, action != Action::Stop)?;
        }
        changes.insert((&self.name).into(), succeeded.into());
        if succeeded {
            Ok(format!("Service {done}"))
        } else {
            Err(Error::execution(format!("Failed to {verb} the service")))
        }
    }
}

fn wording(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::Start => ("start", "started"),
        Action::Stop => ("stop", "stopped"),
        Action::Restart => ("restart", "restarted"),
        Action::Reload => ("reload", "reloaded"),
        Action::ForceReload => ("forcefully reload", "forcefully reloaded"),
    }
}

impl Switch {
    fn check(&self, host: &Observer, enabled: bool) -> Result<Check<ServicePlan>> {
        let (name, done, service) = (&self.name, switched(enabled), find(host, &self.name)?);
        let status = service.status(host, None)?;
        let comment = match (status.exists, enabled) {
            (false, true) => return Ok(Check::Unmet { why: not_available(name), preview: if_created(name, done) }),
            (false, false) => return Ok(Check::Satisfied(not_available(name))),
            _ if service.is_enabled(host)? != enabled => {
                return Ok(Check::Change(ServicePlan::Converge, pending(format!("Service {name} set to be {done}"))));
            }
            _ => format!("Service {name} is already {done}, and is in the desired state"),
        };
        Ok(if status.is_stale {
            Check::Change(ServicePlan::Converge, Outcome::settled(true, comment, Map::new()))
        } else {
            Check::Satisfied(comment)
        })
    }

    fn check_reaction(&self, _: &Observer, enabled: bool) -> Result<Check<ServicePlan>> {
        cannot_react(switched(enabled))
    }

    fn apply(&self, _: ServicePlan, cx: &Ctx, enabled: bool, changes: &mut Map) -> Result<String> {
        let (host, service) = (cx.host(), cx.host().service(&self.name));
        service.refresh(host)?;
        if enabled {
            self.unmasking.apply(host, service)?;
        }
        switch(host, service, enabled, None, changes)
    }
}

impl Mask {
    fn done(&self, masked: bool) -> String {
        format!("{}{}", if self.runtime { "runtime " } else { "" }, if masked { "masked" } else { "unmasked" })
    }

    fn changes(&self, masked: bool) -> Map {
        map! { self.done(true) => Value::Map(map! { "old" => !masked, "new" => masked }) }
    }

    fn check(&self, host: &Observer, masked: bool) -> Result<Check<ServicePlan>> {
        let (name, done) = (&self.name, self.done(masked));
        let systemd = systemd(host).map_err(|_| Error::execution("Service masking not available on this minion"))?;
        Ok(if systemd.is_masked(host, name, self.runtime) == masked {
            Check::Satisfied(format!("Service {name} {} already {done}", if masked { "is" } else { "was" }))
        } else {
            let preview = Outcome::pending(format!("Service {name} would be {done}"), self.changes(masked));
            Check::Change(ServicePlan::Converge, preview)
        })
    }

    fn check_reaction(&self, _: &Observer, masked: bool) -> Result<Check<ServicePlan>> {
        cannot_react(if masked { "masked" } else { "unmasked" })
    }

    fn apply(&self, _: ServicePlan, cx: &Ctx, masked: bool, changes: &mut Map) -> Result<String> {
        systemd(cx.host())?.set_masked(cx.host(), &self.name, self.runtime, masked)?;
        *changes = self.changes(masked);
        Ok(format!("Service {} was {}", self.name, self.done(masked)))
    }
}
