//! `dummy`: a device that is only a file in the proxy's cache.

use std::path::Path;

use super::{Call, setting};
use crate::base::{Error, Map, Result, Value, json, map};
use crate::engine::Ctx;

const FORMAT: i32 = 1;

#[derive(PartialEq)]
struct Device {
    services: Map,
    packages: Map,
}

pub(super) fn answer(cx: &Ctx, call: &Call) -> Result<Option<Value>> {
    if let Some(key) = ["raise_minion_error", "raise_commandexec_error"]
        .iter()
        .find(|key| setting(cx, key).is_some_and(Value::is_truthy))
    {
        return Err(Error::execution(format!("the dummy proxy fails, as `{key}` asks")));
    }
    let file = Path::new(cx.opts.get("cachedir").and_then(Value::as_str).unwrap_or_default()).join("dummy-device.json");
    let read = |text: &str| Device::read(text).map_err(|error| error.at(file.display()));
    let text = cx.host().read_text(&file)?.unwrap_or_default();
    let mut device = read(&text)?;
    let mut answer = device.answer(call)?;
    if device != read(&text)? {
        // Again, under the file's lock.
        cx.host().edit(&file, &mut |text| {
            let mut device = read(text)?;
            answer = device.answer(call)?;
            let stored = map! { "version" => FORMAT, "services" => device.services, "packages" => device.packages };
            Ok(json::to_string(&stored.into(), &json::Style::default()))
        })?;
    }
    Ok(answer)
}

impl Device {
    fn read(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Ok(Self {
                services: map! { "apache" => "running", "ntp" => "running", "samba" => "stopped" },
                packages: map! { "coreutils" => "1.0", "apache" => "2.4", "tinc" => "1.4", "redbull" => "999.99" },
            });
        }
        let stored = json::parse(text)?;
        let table = |key| {
            stored.get(key).and_then(Value::as_map).filter(|_| stored.get("version") == Some(&FORMAT.into())).cloned()
        };
        let both = table("services").zip(table("packages")).map(|(services, packages)| Self { services, packages });
        both.ok_or_else(|| Error::config(format!("not a dummy device of version {FORMAT}")))
    }

    fn answer(&mut self, Call { function, name, version }: &Call) -> Result<Option<Value>> {
        let (Self { services, packages }, lacks) = (self, || Error::execution(format!("the device has no {name}")));
        Ok(Some(match *function {
            "ping" | "initialized" | "service_restart" => true.into(),
            "test_from_state" => "testvalue".into(),
            "grains" | "grains_refresh" => {
                map! { "dummy_grain_1" => "one", "dummy_grain_2" => "two", "dummy_grain_3" => "three" }.into()
            }
            "service_list" => services.keys().cloned().collect(),
            "service_status" => map! { "comment" => services.get(&**name).ok_or_else(lacks)?.clone() }.into(),
            "service_start" | "service_stop" => {
                let status = if *function == "service_start" { "running" } else { "stopped" };
                services.insert(name.into(), status.into());
                status.into()
            }
            "package_list" | "uptodate" => packages.clone().into(),
            "package_status" => packages.get(&**name).map(|version| map! { name => version.clone() }).into(),
            "package_install" => {
                let version = version.as_deref().unwrap_or("1.0");
                packages.insert(name.into(), version.into());
                map! { name => version }.into()
            }
            "package_remove" => packages.shift_remove(&**name).map(|_| packages.clone()).ok_or_else(lacks)?.into(),
            "upgrade" => {
                for version in packages.values_mut() {
                    *version = Value::Float(version.to_string().parse().unwrap_or(0.0) + 1.0).to_string().into();
                }
                packages.clone().into()
            }
            _ => return Ok(None),
        }))
    }
}
