//! The beacons `service`, `ps` and `pkg`.

use std::time::{Duration, Instant};

use super::{Built, for_all, polled};
use crate::base::fields::{Fields, required};
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};

struct Service {
    name: String,
    only_changes: bool,
    tells_first: bool,
    delay: Duration,
    /// Left behind by a service that did not stop cleanly.
    leftover: Option<String>,
    was_running: Option<bool>,
    /// When it changed, until that is told.
    changed: Option<Instant>,
}

impl Service {
    fn read(name: String, options: &Value) -> Result<Self> {
        let mut fields = Fields::of(options)?;
        let service = Self {
            name,
            only_changes: fields.flag("onchangeonly")?.unwrap_or(false),
            tells_first: fields.flag("emitatstartup")?.unwrap_or(true),
            delay: Duration::from_secs(fields.count("delay")?.unwrap_or(0).into()),
            leftover: fields.text("uncleanshutdown")?,
            was_running: None,
            changed: None,
        };
        fields.finish().map(|()| service)
    }

    fn is_news(&mut self, is_running: bool) -> bool {
        if self.was_running.replace(is_running).map_or(self.tells_first, |was_running| was_running != is_running) {
            self.changed = Some(Instant::now());
        }
        self.changed.take_if(|since| since.elapsed() >= self.delay).is_some() || !self.only_changes
    }
}

pub fn service(fields: &mut Fields) -> Built {
    let mut services = fields.each("services", Service::read)?;
    polled(move |cx, events| {
        for_all(&mut services, |service| {
            let name = service.name.clone();
            let is_running = cx.call("service.status", vec![Argument::positional(&name)])?.as_bool();
            let is_running =
                is_running.ok_or_else(|| Error::config(format!("{name} is not the name of one service")))?;
            if service.is_news(is_running) {
                let leftover = service.leftover.as_ref().filter(|_| !is_running);
                let mut state = map! { "running" => is_running };
                state.extend(leftover.map(|file| ("uncleanshutdown".into(), cx.host().exists(file).into())));
                events.push(map! { &name => state, "service_name" => &name, "tag" => &name });
            }
            Ok(())
        })
    })
}

pub fn ps(fields: &mut Fields) -> Built {
    let wanted = fields.each("processes", |name, state| match state.as_str() {
        Some("running") => Ok((name, true)),
        Some("stopped") => Ok((name, false)),
        _ => Err(Error::config("it must be running or stopped")),
    })?;
    polled(move |cx, events| {
        let names: Vec<_> = cx.host().tasks()?.iter().map(|task| task.name()).collect();
        let found = wanted.iter().filter(|(name, is_running)| names.contains(name) == *is_running);
        events.extend(found.map(|(name, is_running)| map! { name => if *is_running { "Running" } else { "Stopped" } }));
        Ok(())
    })
}

pub fn pkg(fields: &mut Fields) -> Built {
    let names = fields.list("pkgs")?.ok_or_else(|| required("pkgs"))?;
    let (refreshes, mut before) = (fields.flag("refresh")?.unwrap_or(false), Map::new());
    polled(move |cx, events| {
        let mut is_stale = refreshes;
        for_all(&names, |name| {
            let named = Argument::positional(name.to_string());
            let installed = cx.call("pkg.version", vec![named.clone()])?;
            let (status, version) = if installed.is_truthy() {
                let refresh = Argument::named("refresh", std::mem::take(&mut is_stale));
                let latest = cx.call("pkg.latest_version", vec![named, refresh])?;
                if latest.is_truthy() { ("upgrade", latest) } else { ("installed", installed) }
            } else {
                ("not-installed", Value::Null)
            };
            if before.insert(name.clone(), status.into()).is_some_and(|old| old.as_str() != Some(status)) {
                events.push(map! { "pkg" => name.clone(), "version" => version, "status" => status });
            }
            Ok(())
        })
    })
}
