//! A beacon's configuration: the options that every beacon has, and the rest.

use std::time::Duration;

use super::kinds::{self, Beacon, Python};
use crate::base::fields::{Fields, mismatch};
use crate::base::{Error, Map, Result, Value};
use crate::engine::Ctx;
use crate::engine::extensions::Kind;

const COMMON: [&str; 5] = ["enabled", "interval", "run_once", "disable_during_state_run", "beacon_module"];
/// Salt has these too. Any other name may be one of a tree that is yet to be synced.
const MISSING: &str = "network_info proxy_example salt_monitor salt_proxy sh swapusage watchdog";

pub struct Config {
    module: String,
    pub interval: Option<Duration>,
    pub runs_once: bool,
    pub pauses_for_states: bool,
    is_list: bool,
    /// Without the common options.
    items: Vec<Value>,
}

fn items(config: &Value) -> &[Value] {
    config.as_list().unwrap_or(std::slice::from_ref(config))
}

/// The keys of all its maps.
pub fn merged(config: &Value) -> Map {
    items(config).iter().filter_map(Value::as_map).flat_map(Map::clone).collect()
}

pub fn is_enabled(config: &Value) -> bool {
    merged(config).get("enabled") != Some(&false.into())
}

pub fn with_enabled(config: &Value, is_on: bool) -> Value {
    without(config, &["enabled"]).into_iter().chain([Map::new().with("enabled", is_on.into()).into()]).collect()
}

fn without(config: &Value, keys: &[&str]) -> Vec<Value> {
    let mut items = items(config).to_vec();
    for item in &mut items {
        if let Value::Map(item) = item {
            item.retain(|key, _| !key.as_str().is_some_and(|key| keys.contains(&key)));
        }
    }
    items.retain(Value::is_truthy);
    items
}

/// The beacons that are to run. `own` wins over those of the whole `pillar`.
pub fn enabled(own: &Map, pillar: &Map) -> Map {
    let of_pillar = pillar.get("beacons").and_then(Value::as_map).cloned().unwrap_or_default();
    let mut all: Map = of_pillar.into_iter().chain(own.clone()).collect();
    let is_on = all.shift_remove("enabled") != Some(false.into());
    all.retain(|_, config| is_on && is_enabled(config));
    all
}

/// The first fault that shows without the tree or the machine.
pub fn check(beacons: &Map) -> Result<()> {
    enabled(beacons, &Map::new()).iter().try_for_each(|(name, config)| check_one(&name.to_string(), config))
}

pub fn check_one(name: &str, config: &Value) -> Result<()> {
    Config::read(name, config).and_then(|config| config.built_in()).map(drop).map_err(|error| about(name, error))
}

/// The same, and that the beacon exists and accepts its configuration.
pub fn check_fully(cx: &Ctx, name: &str, config: &Value) -> Result<()> {
    check_one(name, config)?;
    let validate = |config: Config| match config.built_in_unless_replaced(cx)? {
        Some(_) => Ok(()),
        None => config.python().validate(cx),
    };
    Config::read(name, config).and_then(validate).map_err(|error| about(name, error))
}

pub fn about(name: &str, error: Error) -> Error {
    error.at(format_args!("the beacon {name}"))
}

impl Config {
    pub fn read(name: &str, config: &Value) -> Result<Self> {
        let mut fields = Fields::new(merged(config));
        fields.flag("enabled")?;
        let interval = fields.number("interval")?.filter(|seconds| *seconds != 0.0).map(|seconds| {
            Duration::try_from_secs_f64(seconds).map_err(|_| Error::config("`interval` must be seconds from 0 up"))
        });
        Ok(Self {
            module: fields.text("beacon_module")?.unwrap_or_else(|| name.into()),
            interval: interval.transpose()?,
            runs_once: fields.flag("run_once")?.unwrap_or(false),
            pauses_for_states: fields.flag("disable_during_state_run")?.unwrap_or(false),
            is_list: config.as_list().is_some(),
            items: without(config, &COMMON),
        })
    }

    fn built_in(&self) -> Result<Option<Box<dyn Beacon>>> {
        if MISSING.split(' ').any(|name| name == self.module) {
            return Err(Error::unsupported(format!("natron has no {} beacon", self.module))
                .hint("remove it, or put one in the tree's _beacons under another name"));
        }
        let Some((_, build)) = kinds::BUILT_IN.iter().find(|(name, _)| *name == self.module) else { return Ok(None) };
        if !self.is_list {
            return Err(Error::config("its configuration must be a list").hint("start each option with `- `"));
        }
        if let Some(item) = self.items.iter().find(|item| item.as_map().is_none()) {
            return Err(mismatch(&item.to_string(), "a map", item));
        }
        let mut fields = Fields::new(merged(&self.items.clone().into()));
        let beacon = build(&mut fields)?;
        fields.finish().map(|()| Some(beacon))
    }

    fn built_in_unless_replaced(&self, cx: &Ctx) -> Result<Option<Box<dyn Beacon>>> {
        if cx.index().modules(Kind::Beacons, &self.module).next().is_some() { Ok(None) } else { self.built_in() }
    }

    fn python(&self) -> Python {
        Python { module: self.module.clone(), config: self.items.clone() }
    }

    pub fn build(&self, cx: &Ctx) -> Result<Box<dyn Beacon>> {
        Ok(self.built_in_unless_replaced(cx)?.unwrap_or_else(|| Box::new(self.python())))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_value, seeded};
    use crate::base::{map, yaml};

    #[test]
    fn a_fault_is_named() {
        for (text, complaint) in [
            ("sh: []", "the beacon sh: natron has no sh beacon"),
            ("load: {averages: {1m: [0, 1]}}", "must be a list"),
            ("load: [averages: {2m: [0, 1]}]", "2m: the averages are"),
            ("a: [beacon_module: memusage, percent: 5%, intervall: 3]", "the beacon a: `intervall` is not supported"),
            ("memusage: [percent: much]", "`percent` must be a percentage"),
            ("diskusage: [/: 5%, interval: -1]", "`interval`"),
            ("inotify: [files: {/a: {mask: [modified]}}]", "/a: `mask` has modified"),
            ("inotify: [files: {a: {}}]", "absolute"),
            ("ps: [processes: {a: dead}]", "running or stopped"),
            ("service: []", "`services` is required"),
            ("log: [file: /a, tags: {b: {regex: '('}}]", "the beacon log: b: "),
            ("network_settings: [interfaces: {lo: {qdisc: }}]", "`qdisc` is not supported"),
            ("wtmp: [users: {a: {time_range: {start: 8am}}}]", "`end` is required"),
        ] {
            let error = check(yaml::load(text, "test").unwrap().as_map().unwrap()).unwrap_err().to_string();
            assert!(error.contains(complaint), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_option_is_read_or_refused_by_name(
            name in prop::sample::select(kinds::BUILT_IN.map(|(name, _)| name).to_vec()),
            key in "files|services|averages|percent|processes|pkgs|interfaces|tags|users|defaults|interval",
            value in any_value(),
        ) {
            let config = Value::from(vec![map! { key => value }]);
            let start = format!("the beacon {name}: ");
            prop_assert!(check_one(name, &config).err().is_none_or(|error| error.message.starts_with(&start)));
            prop_assert!(!is_enabled(&with_enabled(&config, false)));
        }
    }
}
