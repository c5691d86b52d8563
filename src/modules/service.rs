//! `service.*`: services, under systemd, OpenRC or SysV init.

use super::{one_liners, succeeded};
use crate::engine::{Cosmetic, Ctx, Entry, Function, Keywords, Lacking, args};
use crate::host::services::{Action, Listing, Service, Systemd};
use crate::host::{Host, Observer};
use crate::value::pattern::glob_matches;
use crate::value::{Error, Map, Result, Value};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Available>(),
    Entry::of::<Missing>(),
    Entry::of::<Status>(),
    Entry::of::<Start>(),
    Entry::of::<Stop>(),
    Entry::of::<Restart>(),
    Entry::of::<Reload>(),
    Entry::of::<ForceReload>(),
    Entry::of::<Enable>(),
    Entry::of::<Disable>(),
    Entry::of::<Enabled>(),
    Entry::of::<Disabled>(),
    Entry::of::<Mask>(),
    Entry::of::<Unmask>(),
    Entry::of::<Masked>(),
    Entry::of::<GetAll>(),
    Entry::of::<GetEnabled>(),
    Entry::of::<GetDisabled>(),
    Entry::of::<GetStatic>(),
    Entry::of::<GetRunning>(),
    Entry::of::<Show>(),
    Entry::of::<SystemctlReload>(),
    Entry::of::<Offline>(),
];

args! {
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
        _root: Lacking = None,
    }

    /// Tell whether a service is installed.
    struct Available as "service.available", Reads { service: Named }

    /// Tell whether a service is not installed.
    struct Missing as "service.missing", Reads { service: Named }

    /// Tell whether a service is running.
    struct Status as "service.status", Reads {
        /// The service, or a glob. For a glob, the answer is a map by name.
        name: String,
        /// Without systemd, look for a process whose command line matches this regular expression.
        sig: Option<String> = None,
    }

    /// Start a service.
    struct Start as "service.start" { order: Order, unmasking: Unmasking }

    /// Stop a service.
    struct Stop as "service.stop" { order: Order }

    /// Restart a service.
    struct Restart as "service.restart" { order: Order, unmasking: Unmasking }

    /// Have a service read its configuration again.
    struct Reload as "service.reload" { order: Order, unmasking: Unmasking }

    /// Reload a service, or restart one that cannot reload.
    struct ForceReload as "service.force_reload" {
        service: Named,
        /// With systemd, do not wait until it is done.
        no_block: bool = true,
        unmasking: Unmasking,
    }

    /// Have a service start at boot.
    struct Enable as "service.enable" {
        service: Named,
        _no_block: Cosmetic = false,
        unmasking: Unmasking,
        _root: Lacking = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Keep a service from starting at boot.
    struct Disable as "service.disable" {
        service: Named,
        _no_block: Cosmetic = false,
        _root: Lacking = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Tell whether a service starts at boot.
    struct Enabled as "service.enabled", Reads {
        service: Named,
        _root: Lacking = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Tell whether a service does not start at boot.
    struct Disabled as "service.disabled", Reads { service: Named, _root: Lacking = None }

    /// Keep anything from starting a systemd unit.
    struct Mask as "service.mask" { mask: Masking }

    /// Remove a systemd unit's mask.
    struct Unmask as "service.unmask" { mask: Masking }

    /// Tell whether a systemd unit is masked.
    struct Masked as "service.masked", Reads { mask: Masking }

    /// List the installed services.
    struct GetAll as "service.get_all", Reads { _root: Lacking = None }

    /// List the services that start at boot.
    struct GetEnabled as "service.get_enabled", Reads { _root: Lacking = None }

    /// List the services that do not start at boot.
    struct GetDisabled as "service.get_disabled", Reads { _root: Lacking = None }

    /// List the systemd units that can be neither enabled nor disabled.
    struct GetStatic as "service.get_static", Reads { _root: Lacking = None }

    /// List the running services.
    struct GetRunning as "service.get_running", Reads {}

    /// Return a systemd unit's properties.
    struct Show as "service.show", Reads { service: Named, _root: Lacking = None }

    /// Have systemd read all unit files again.
    struct SystemctlReload as "service.systemctl_reload" {}

    /// Tell whether systemd is installed and not running.
    struct Offline as "service.offline", Reads {}
}

one_liners! {
    Available: bool = |it, cx| is_available(cx.host(), &it.service.name);
    Missing: bool = |it, cx| is_available(cx.host(), &it.service.name).map(|is| !is);
    Start: bool = |it, cx| it.order.give(cx, Action::Start, Some(&it.unmasking));
    Stop: bool = |it, cx| it.order.give(cx, Action::Stop, None);
    Restart: bool = |it, cx| it.order.give(cx, Action::Restart, Some(&it.unmasking));
    Reload: bool = |it, cx| it.order.give(cx, Action::Reload, Some(&it.unmasking));
    ForceReload: bool = |it, cx| {
        Order { service: it.service, no_block: it.no_block }.give(cx, Action::ForceReload, Some(&it.unmasking))
    };
    Enable: bool = |it, cx| it.service.prepared(cx, Some(&it.unmasking))?.set_enabled(cx.host(), true).map(|_| true);
    Disable: bool = |it, cx| {
        Ok(succeeded(cx, it.service.prepared(cx, None)?.set_enabled(cx.host(), false).map(drop)))
    };
    Enabled: bool = |it, cx| cx.host().service(&it.service.name).is_enabled(cx.host());
    Disabled: bool = |it, cx| cx.host().service(&it.service.name).is_enabled(cx.host()).map(|is| !is);
    Mask: bool = |it, cx| it.mask.set(cx.host(), true);
    Unmask: bool = |it, cx| it.mask.set(cx.host(), false);
    Masked: bool = |it, cx| Ok(systemd(cx.host())?.is_masked(cx.host(), &it.mask.service.name, it.mask.runtime));
    GetAll: Vec<String> = |_, cx| list(cx.host(), Listing::All);
    GetEnabled: Vec<String> = |_, cx| list(cx.host(), Listing::Enabled);
    GetDisabled: Vec<String> = |_, cx| list(cx.host(), Listing::Disabled);
    GetStatic: Vec<String> = |_, cx| list(cx.host(), Listing::Static);
    GetRunning: Vec<String> = |_, cx| list(cx.host(), Listing::Running);
    Show: Map = |it, cx| Ok(properties(&systemd(cx.host())?.show(cx.host(), &it.service.name)?));
    SystemctlReload: bool = |_, cx| systemd(cx.host())?.reload(cx.host()).map(|()| true);
    Offline: bool = |_, cx| Ok(systemd(cx.host()).is_ok_and(|systemd| !systemd.is_booted));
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

impl Function for Status {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let host = cx.host();
        let is_running = |name: &str| {
            let status = Service { manager: host.service_manager(), name }.status(host, self.sig.as_deref())?;
            Ok(Value::from(status.is_running))
        };
        if !is_glob(&self.name) {
            return is_running(&self.name);
        }
        let names = list(host, Listing::All)?.into_iter().filter(|name| glob_matches(&self.name, name));
        names.map(|name| Ok(((&name).into(), is_running(&name)?))).collect::<Result<Map>>().map(Value::Map)
    }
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
