//! `service.*`: services, under systemd, OpenRC or SysV init.

use super::system::{Action, Listing, Service, Systemd};
use crate::base::pattern::glob_matches;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, Ignored, Keywords, Unsupported, functions};
use crate::host::{Host, Observer};
use crate::modules::common::succeeded;

functions! {
    pub struct Unmasking {
        /// With systemd, first remove a lasting mask.
        pub unmask: bool = false,
        /// With systemd, first remove a mask that lasts until the next boot.
        pub unmask_runtime: bool = false,
    }

    struct Named {
        /// The service. With systemd, any kind of unit.
        name: String,
    }

    struct Order {
        service: Named,
        /// With systemd, do not wait until it is done.
        no_block: bool = false,
    }

    struct Masking {
        service: Named,
        /// The mask that lasts until the next boot.
        runtime: bool = false,
        _root: Unsupported = None,
    }

    /// Tell whether a service is installed.
    struct Available as "service.available", Reads => available { service: Named }

    /// Tell whether a service is not installed.
    struct Missing as "service.missing", Reads => missing { service: Named }

    /// Tell whether a service is running.
    ///
    /// Example:
    ///
    ///     natron ssh 'web*' service.status nginx
    struct Status as "service.status", Reads => status {
        /// The service, or a glob. For a glob, the answer is a map by name.
        name: String,
        /// Without systemd, look for a process whose command line matches this regular expression.
        sig: Option<String> = None,
    }

    /// Start a service.
    ///
    /// Example:
    ///
    ///     natron ssh 'web*' service.start nginx
    struct Start as "service.start" => start { order: Order, unmasking: Unmasking }

    /// Stop a service.
    ///
    /// Example:
    ///
    ///     natron ssh 'web*' service.stop nginx
    struct Stop as "service.stop" => stop { order: Order }

    /// Restart a service.
    ///
    /// Example:
    ///
    ///     natron ssh 'web*' service.restart nginx --batch-size 1
    struct Restart as "service.restart" => restart { order: Order, unmasking: Unmasking }

    /// Have a service read its configuration again.
    ///
    /// Example:
    ///
    ///     natron ssh 'web*' service.reload nginx
    struct Reload as "service.reload" => reload { order: Order, unmasking: Unmasking }

    /// Reload a service, or restart one that cannot reload.
    struct ForceReload as "service.force_reload" => force_reload {
        service: Named,
        /// With systemd, do not wait until it is done.
        no_block: bool = true,
        unmasking: Unmasking,
    }

    /// Have a service start at boot.
    struct Enable as "service.enable" => enable {
        service: Named,
        _no_block: Ignored = false,
        unmasking: Unmasking,
        _root: Unsupported = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Keep a service from starting at boot.
    struct Disable as "service.disable" => disable {
        service: Named,
        _no_block: Ignored = false,
        _root: Unsupported = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Tell whether a service starts at boot.
    struct Enabled as "service.enabled", Reads => enabled {
        service: Named,
        _root: Unsupported = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Tell whether a service does not start at boot.
    struct Disabled as "service.disabled", Reads => disabled { service: Named, _root: Unsupported = None }

    /// Keep anything from starting a systemd unit.
    struct Mask as "service.mask" => mask { mask: Masking }

    /// Remove a systemd unit's mask.
    struct Unmask as "service.unmask" => unmask { mask: Masking }

    /// Tell whether a systemd unit is masked.
    struct Masked as "service.masked", Reads => masked { mask: Masking }

    /// List the installed services.
    struct GetAll as "service.get_all", Reads => get_all { _root: Unsupported = None }

    /// List the services that start at boot.
    struct GetEnabled as "service.get_enabled", Reads => get_enabled { _root: Unsupported = None }

    /// List the services that do not start at boot.
    struct GetDisabled as "service.get_disabled", Reads => get_disabled { _root: Unsupported = None }

    /// List the systemd units that can be neither enabled nor disabled.
    struct GetStatic as "service.get_static", Reads => get_static { _root: Unsupported = None }

    /// List the running services.
    struct GetRunning as "service.get_running", Reads => get_running {}

    /// Return a systemd unit's properties.
    struct Show as "service.show", Reads => show { service: Named, _root: Unsupported = None }

    /// Have systemd read all unit files again.
    struct SystemctlReload as "service.systemctl_reload" => systemctl_reload {}

    /// Tell whether systemd is installed and not running.
    struct Offline as "service.offline", Reads => offline {}
}

fn available(args: Available, cx: &Ctx) -> Result<bool> {
    is_available(cx.host(), &args.service.name)
}

fn missing(args: Missing, cx: &Ctx) -> Result<bool> {
    is_available(cx.host(), &args.service.name).map(|is| !is)
}

fn start(args: Start, cx: &Ctx) -> Result<bool> {
    args.order.give(cx, Action::Start, Some(&args.unmasking))
}

fn stop(args: Stop, cx: &Ctx) -> Result<bool> {
    args.order.give(cx, Action::Stop, None)
}

fn restart(args: Restart, cx: &Ctx) -> Result<bool> {
    args.order.give(cx, Action::Restart, Some(&args.unmasking))
}

fn reload(args: Reload, cx: &Ctx) -> Result<bool> {
    args.order.give(cx, Action::Reload, Some(&args.unmasking))
}

fn force_reload(args: ForceReload, cx: &Ctx) -> Result<bool> {
    Order { service: args.service, no_block: args.no_block }.give(cx, Action::ForceReload, Some(&args.unmasking))
}

fn enable(args: Enable, cx: &Ctx) -> Result<bool> {
    args.service.prepared(cx, Some(&args.unmasking))?.set_enabled(cx.host(), true).map(|_| true)
}

fn disable(args: Disable, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, args.service.prepared(cx, None)?.set_enabled(cx.host(), false).map(drop)))
}

fn enabled(args: Enabled, cx: &Ctx) -> Result<bool> {
    cx.host().service(&args.service.name).is_enabled(cx.host())
}

fn disabled(args: Disabled, cx: &Ctx) -> Result<bool> {
    cx.host().service(&args.service.name).is_enabled(cx.host()).map(|is| !is)
}

fn mask(args: Mask, cx: &Ctx) -> Result<bool> {
    args.mask.set(cx.host(), true)
}

fn unmask(args: Unmask, cx: &Ctx) -> Result<bool> {
    args.mask.set(cx.host(), false)
}

fn masked(args: Masked, cx: &Ctx) -> Result<bool> {
    Ok(systemd(cx.host())?.is_masked(cx.host(), &args.mask.service.name, args.mask.runtime))
}

fn get_all(_: GetAll, cx: &Ctx) -> Result<Vec<String>> {
    list(cx.host(), Listing::All)
}

fn get_enabled(_: GetEnabled, cx: &Ctx) -> Result<Vec<String>> {
    list(cx.host(), Listing::Enabled)
}

fn get_disabled(_: GetDisabled, cx: &Ctx) -> Result<Vec<String>> {
    list(cx.host(), Listing::Disabled)
}

fn get_static(_: GetStatic, cx: &Ctx) -> Result<Vec<String>> {
    list(cx.host(), Listing::Static)
}

fn get_running(_: GetRunning, cx: &Ctx) -> Result<Vec<String>> {
    list(cx.host(), Listing::Running)
}

fn show(args: Show, cx: &Ctx) -> Result<Map> {
    Ok(properties(&systemd(cx.host())?.show(cx.host(), &args.service.name)?))
}

fn systemctl_reload(_: SystemctlReload, cx: &Ctx) -> Result<bool> {
    systemd(cx.host())?.reload(cx.host()).map(|()| true)
}

fn offline(_: Offline, cx: &Ctx) -> Result<bool> {
    Ok(systemd(cx.host()).is_ok_and(|systemd| !systemd.is_booted))
}

/// Masks are links on disk, so they work while systemd is not running too.
pub fn systemd(host: &Observer) -> Result<&'static Systemd> {
    let installed = || host.which("systemctl").map(|_| &Systemd { is_booted: false });
    host.service_manager().systemd().or_else(installed).ok_or_else(|| Error::execution("this host has no systemd"))
}

pub fn is_glob(name: &str) -> bool {
    name.contains(['*', '?']) || name.split_once('[').is_some_and(|(_, rest)| rest.contains(']'))
}

fn is_available(host: &Observer, name: &str) -> Result<bool> {
    Ok(host.service_manager().status(host, name)?.exists)
}

fn list(host: &Observer, which: Listing) -> Result<Vec<String>> {
    host.service_manager().list(host, which)
}

impl Unmasking {
    pub fn apply(&self, host: &Host, service: Service) -> Result<()> {
        let Some(systemd) = service.manager.systemd() else { return Ok(()) };
        for (is_wanted, runtime) in [(self.unmask, false), (self.unmask_runtime, true)] {
            if is_wanted {
                systemd.set_masked(host, service.name, runtime, false)?;
            }
        }
        Ok(())
    }
}

impl Named {
    fn prepared(&self, cx: &Ctx, unmasking: Option<&Unmasking>) -> Result<Service<'_>> {
        let service = cx.host().service(&self.name);
        service.refresh(cx.host())?;
        unmasking.map_or(Ok(()), |unmasking| unmasking.apply(cx.host(), service))?;
        Ok(service)
    }
}

impl Order {
    fn give(&self, cx: &Ctx, action: Action, unmasking: Option<&Unmasking>) -> Result<bool> {
        let is_done = self.service.prepared(cx, unmasking)?.control(cx.host(), action, self.no_block)?;
        let failure = || Error::execution(format!("Failed to {} {}", action.verb(), self.service.name));
        Ok(succeeded(cx, is_done.then_some(()).ok_or_else(failure)))
    }
}

impl Masking {
    fn set(&self, host: &Host, masked: bool) -> Result<bool> {
        systemd(host)?.set_masked(host, &self.service.name, self.runtime, masked).map(|()| true)
    }
}

fn status(args: Status, cx: &Ctx) -> Result<Value> {
    let host = cx.host();
    let is_running = |name: &str| {
        let status = Service { manager: host.service_manager(), name }.status(host, args.sig.as_deref())?;
        Ok(Value::from(status.is_running))
    };
    if !is_glob(&args.name) {
        return is_running(&args.name);
    }
    let names = list(host, Listing::All)?.into_iter().filter(|name| glob_matches(&args.name, name));
    names.map(|name| Ok(((&name).into(), is_running(&name)?))).collect::<Result<Map>>().map(Value::Map)
}

fn properties(shown: &str) -> Map {
    let property = |(name, text): (&str, &str)| {
        let value = if text.starts_with('{') {
            let text = text.replace(['{', '}'], "");
            let parts = text.split(" ; ").filter_map(|part| part.split_once('='));
            Value::Map(parts.map(|(key, value)| (key.trim().into(), value.trim().into())).collect())
        } else if matches!(name, "Before" | "After" | "Wants") {
            text.split_whitespace().collect()
        } else {
            text.into()
        };
        (name.into(), value)
    };
    shown.lines().filter_map(|line| line.split_once('=')).map(property).collect()
}
