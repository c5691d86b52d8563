//! What a new container is to be, and running one to its end.

use std::time::Instant;

use super::images::elapsed;
use super::{Engine, networks, settings};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ignored, Keywords, Unsupported, args};
use crate::host::Host;

args! {
    pub struct Translation {
        _skip_translate: Unsupported = None,
        _ignore_collisions: Ignored = false,
        _validate_ip_addrs: Ignored = true,
        _client_timeout: Ignored = None,
    }

    /// A container's options
    pub struct Specification {
        _translation: Translation,
        /// The networks that it is on, and no others. Each may have `aliases`, `links`, `ipv4_address`, `ipv6_address` and
        /// `link_local_ips`.
        networks: Value = None,
        /// Salt's options, such as `command`, `environment`, `binds`, `port_bindings` and `restart_policy`.
        options: Keywords,
    }

    pub struct Run {
        /// Do not wait for its end.
        pub bg: bool = false,
        /// Remove a stopped container of that name first.
        replace: bool = false,
        /// With `replace`: a running one too.
        force: bool = false,
        pub specification: Specification,
    }
}

impl Specification {
    pub fn request(&self, image: &str) -> Result<Map> {
        settings::request(image, &self.options.to_map())
    }

    /// `None` leaves the networks to the engine.
    pub fn endpoints(&self) -> Result<Option<Map>> {
        (!self.networks.is_null()).then(|| networks::endpoints(&self.networks)).transpose()
    }
}

impl Run {
    pub fn perform(
        &self,
        engine: &Engine,
        host: &Host,
        image: &str,
        name: Option<&str>,
        report: &mut Map,
    ) -> Result<()> {
        let (mut request, endpoints) = (self.specification.request(image)?, self.specification.endpoints()?);
        if let Some(old) = name.map(|name| engine.container(name)).transpose()?.flatten() {
            if !self.replace || (old.state() != "stopped" && !self.force) {
                return Err(Error::execution(format!("Container '{}' exists and is {}", old.name(), old.state()))
                    .hint("replace=True removes it, and force=True too if it runs"));
            }
            old.remove(host, self.force, false)?;
            report.insert("Replaces".into(), vec![old.id].into());
        }
        // The engine would take the exit status and the output away with it.
        let is_removed = match request.get_mut("HostConfig") {
            Some(Value::Map(config)) if !self.bg => config.shift_remove("AutoRemove").is_some_and(|it| it.is_truthy()),
            _ => false,
        };
        let (started, container) = (Instant::now(), engine.create(host, name, request)?);
        report.extend(container.report(Map::new()));
        let mut run = || {
            container.join(host, endpoints.as_ref())?;
            container.act(host, "start", Map::new())?;
            if !self.bg {
                let ended = container.act(host, "wait", Map::new())?;
                report.insert("ExitCode".into(), ended.get("StatusCode").cloned().unwrap_or((-1).into()));
                let logs = container.logs(map! { "stdout" => true, "stderr" => true });
                report
                    .insert("Logs".into(), logs.inspect_err(|error| log::warn!("{error}")).unwrap_or_default().into());
            }
            report.extend(elapsed(started));
            Ok(())
        };
        let ran = run();
        if is_removed { ran.and(container.remove(host, true, true)) } else { ran }
    }
}
