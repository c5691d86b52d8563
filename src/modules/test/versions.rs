//! What natron is, and how it is set up.

use std::fmt::Write;

use crate::engine::{Ctx, Function, args};
use crate::grains::SALT_VERSION;
use crate::value::{Map, Result, Value, map};

args! {
    /// Return the release of Salt that natron follows.
    pub struct Version as "test.version", Reads {}

    /// Return the versions of Salt, natron and the system, as a map.
    pub struct VersionsInformation as "test.versions_information", Reads {}

    /// Return the versions of Salt, natron and the system, as text.
    pub struct VersionsReport as "test.versions_report" | "test.versions", Reads {}

    /// Return the minion settings that were given.
    pub struct GetOpts as "test.get_opts", Reads {}

    /// Return the minion settings that were given, and the grains.
    pub struct OptsPkg as "test.opts_pkg", Reads {}

    /// Return the setting `test.foo`.
    pub struct ConfTest as "test.conf_test", Reads {}
}

impl Function for Version {
    type Output = &'static str;

    fn call(self, _: &Ctx) -> Result<&'static str> {
        Ok(SALT_VERSION)
    }
}

impl Function for VersionsInformation {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let grain = |name| cx.grains.get(name).map(|grain| grain.map(|value| value.to_string()).unwrap_or_default());
        let system = map! {
            "machine" => grain("cpuarch")?,
            "release" => grain("kernelrelease")?,
            "system" => grain("kernel")?,
            "version" => [grain("osfullname")?, grain("osrelease")?, grain("oscodename")?].join(" "),
        };
        Ok(map! {
            "Salt Version" => map! { "Salt" => SALT_VERSION, "natron" => env!("CARGO_PKG_VERSION") },
            "System Versions" => system,
        })
    }
}

impl Function for VersionsReport {
    type Output = String;

    fn call(self, cx: &Ctx) -> Result<String> {
        let mut report = String::new();
        for (heading, versions) in (VersionsInformation {}).call(cx)? {
            let _ = writeln!(report, "{heading}:");
            for (name, version) in versions.as_map().into_iter().flatten() {
                let _ = writeln!(report, "{name:>14}: {version}");
            }
            report.push('\n');
        }
        Ok(report.trim_end().into())
    }
}

impl Function for GetOpts {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let mut opts = cx.opts.clone();
        opts.insert("id".into(), cx.id.into());
        Ok(opts)
    }
}

impl Function for OptsPkg {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let mut opts = GetOpts {}.call(cx)?;
        opts.insert("grains".into(), cx.grains.all()?.into());
        Ok(opts)
    }
}

impl Function for ConfTest {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        Ok(cx.opts.get("test.foo").cloned().or(cx.grains.get("test.foo")?).unwrap_or_else(|| "unconfigured".into()))
    }
}
