//! The running network.

use super::edit::Family;
use crate::base::job::Argument;
use crate::base::{Error, Result};
use crate::engine::Ctx;
use crate::host::{Host, Observer, Tool};
use crate::modules::options::Options;

/// Whether `ifup` and `ifdown` apply. A bond or a team brings up its own members.
pub fn is_switched(kind: &str) -> bool {
    !matches!(kind, "slave" | "teamport" | "source")
}

pub fn is_up(host: &Observer, name: &str) -> Result<bool> {
    if name.contains(':') {
        return Ok(!host.consult(Tool::new("ip").args(["-o", "addr", "show", "label", name]))?.checked()?.is_empty());
    }
    let flags = host.peek(format!("/sys/class/net/{name}/flags")).unwrap_or_default();
    Ok(u32::from_str_radix(flags.trim().trim_start_matches("0x"), 16).is_ok_and(|flags| flags & 1 == 1))
}

pub fn switch(host: &Host, program: &str, name: &str) -> Result<String> {
    let reply = host.perform(Tool::new(program).operands([name]))?;
    let warnings = reply.stderr.clone();
    Ok((reply.checked()? + &warnings).trim_end().into())
}

/// `ifup` does nothing for an interface that it takes to be up, so that one is taken down first.
pub fn bring_up(host: &Host, name: &str, restarts: bool) -> Result<()> {
    if restarts && let Err(error) = switch(host, "ifdown", name) {
        log::warn!("{error}");
    }
    let said = switch(host, "ifup", name)?;
    match (is_up(host, name)?, restarts) {
        (true, _) => Ok(()),
        (false, false) => bring_up(host, name, true),
        (false, true) => Err(Error::execution(format!("Interface {name} is still down after ifup. {said}"))),
    }
}

pub fn take_down(host: &Host, name: &str) -> Result<()> {
    let said = switch(host, "ifdown", name)?;
    if is_up(host, name)? {
        return Err(Error::execution(format!("Interface {name} is still up after ifdown. {said}")));
    }
    Ok(())
}

pub fn missing_slaves<'a>(host: &Observer, bond: &str, wanted: &'a str) -> Vec<&'a str> {
    let present = host.peek(format!("/sys/class/net/{bond}/bonding/slaves")).unwrap_or_default();
    let is_missing = |slave: &&str| *slave != "none" && !present.split_whitespace().any(|it| it == *slave);
    wanted.split_whitespace().filter(is_missing).collect()
}

pub fn enslave(host: &Host, bond: &str, slave: &str) -> Result<()> {
    let set = || Tool::new("ip").args(["link", "set", "dev", slave]);
    host.perform(set().args(["down"]))?.checked()?;
    host.perform(set().args(["master", bond]))?.checked().map(drop)
}

/// What follows a change to routes or to the global settings.
pub struct Activation {
    hostname: Option<String>,
    waits_for_reboot: bool,
}

impl Activation {
    pub fn take(options: &mut Options) -> Result<Self> {
        let hostname = match options.is_set("apply_hostname")? {
            true => Some(options.clone().required("hostname", "apply_hostname")?),
            false => None,
        };
        Ok(Self { hostname, waits_for_reboot: options.is_set("require_reboot")? })
    }

    pub fn run(&self, cx: &Ctx, family: Family) -> Result<()> {
        self.hostname.iter().try_for_each(|name| insist(cx, "network.mod_hostname", name))?;
        if self.waits_for_reboot { Ok(()) } else { insist(cx, "service.restart", family.service()) }
    }
}

/// Calls a function that answers a failure with `False`.
pub fn insist(cx: &Ctx, function: &str, argument: &str) -> Result<()> {
    if cx.call(function, vec![Argument::positional(argument)])?.is_truthy() {
        return Ok(());
    }
    Err(Error::execution(format!("{function} {argument} failed, so the new settings are not in force")))
}
