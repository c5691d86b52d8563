//! What natron is, and how it is set up.

use std::fmt::Write;

use crate::base::{Map, Result, Value, map};
use crate::engine::grains::SALT_VERSION;
use crate::engine::{Ctx, functions};

functions! {
    /// Return the release of Salt that natron follows.
    pub struct Version as "test.version", Reads => version {}

    /// Return the versions of Salt, natron and the system, as a map.
    pub struct VersionsInformation as "test.versions_information", Reads => versions_information {}

    /// Return the versions of Salt, natron and the system, as text.
    pub struct VersionsReport as "test.versions_report" | "test.versions", Reads => versions_report {}

    /// Return the minion settings that were given.
    pub struct GetOpts as "test.get_opts", Reads => get_opts {}

    /// Return the minion settings that were given, and the grains.
    pub struct OptsPkg as "test.opts_pkg", Reads => opts_pkg {}

    /// Return the setting `test.foo`.
    pub struct ConfTest as "test.conf_test", Reads => conf_test {}
}

fn version(_: Version, _: &Ctx) -> Result<&'static str> {
    Ok(SALT_VERSION)
}

fn versions_information(_: VersionsInformation, cx: &Ctx) -> Result<Map> {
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

fn versions_report(_: VersionsReport, cx: &Ctx) -> Result<String> {
    let mut report = String::new();
    for (heading, versions) in versions_information(VersionsInformation {}, cx)? {
        let _ = writeln!(report, "{heading}:");
        for (name, version) in versions.as_map().into_iter().flatten() {
            let _ = writeln!(report, "{name:>14}: {version}");
        }
        report.push('\n');
    }
    Ok(report.trim_end().into())
}

fn get_opts(_: GetOpts, cx: &Ctx) -> Result<Map> {
    let mut opts = cx.opts.clone();
    opts.insert("id".into(), cx.id.into());
    Ok(opts)
}

fn opts_pkg(_: OptsPkg, cx: &Ctx) -> Result<Map> {
    let mut opts = get_opts(GetOpts {}, cx)?;
    opts.insert("grains".into(), cx.grains.all()?.into());
    Ok(opts)
}

fn conf_test(_: ConfTest, cx: &Ctx) -> Result<Value> {
    Ok(cx.opts.get("test.foo").cloned().or(cx.grains.get("test.foo")?).unwrap_or_else(|| "unconfigured".into()))
}
