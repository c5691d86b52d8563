//! Settings that natron cannot obey, and the sources that they name.

use super::report::{Report, Severity};
use crate::base::Error;
use crate::base::config::{Setting, Settings};
use crate::engine::Ctx;
use crate::engine::extensions::Kind;
use crate::engine::fileserver::FileRoots;
use crate::engine::pillar::EXTERNAL;

pub fn examine(settings: &Settings, files: &FileRoots, report: &mut Report) {
    report.count("settings", settings.written().count());
    let grave = settings.refusals().stopping();
    for error in settings.refusals().warnings() {
        let severity = if grave.warnings().any(|it| it == error) { Severity::Error } else { Severity::Note };
        report.add(severity, "", 0, error.clone());
    }
    if let Some(remotes) =
        settings.get("gitfs_remotes").filter(|it| !it.is_null() && files.git.repositories().next().is_none())
    {
        report.add(Severity::Note, "", 0, remotes.fault("is not used").hint("add gitfs to `fileserver_backend`"));
    }
    for repository in files.git.repositories() {
        report.count("git remotes", 1);
        repository.fetch().unwrap_or_else(|error| report.error("", error));
    }
    files.git.without_base().for_each(|error| report.add(Severity::Note, "", 0, error));
}

/// External pillars, tops, sdb drivers and returners.
pub fn examine_sources(settings: &Settings, cx: &Ctx, report: &mut Report) {
    let entries = |setting: &Setting| -> Vec<_> {
        setting.items().iter().flat_map(|it| it.entries().unwrap_or_default()).collect()
    };
    let named = |key| settings.get(key).map(entries).unwrap_or_default().into_iter().map(|it| (it.key.clone(), it));
    let drivers = settings.written().flat_map(entries).filter(|it| it.key == "driver");
    let returners = settings.get("return").map(Setting::items).unwrap_or_default().into_iter();
    let by_value = |setting: Setting| Some((setting.text().ok()??, setting));
    let uses: [(Kind, &[&str], Vec<_>); 5] = [
        (Kind::Pillar, &EXTERNAL, named("ext_pillar").collect()),
        (Kind::Tops, &["ext_nodes"], named("master_tops").collect()),
        (Kind::Beacons, &["enabled"], named("beacons").collect()),
        (Kind::Sdb, &["env", "yaml", "vault"], drivers.filter_map(by_value).collect()),
        (Kind::Returners, &[], returners.filter_map(by_value).collect()),
    ];
    for (kind, built_in, named) in uses {
        for (name, setting) in named {
            if !built_in.contains(&&*name) && cx.index().modules(kind, &name).next().is_none() {
                let error =
                    Error::unsupported(format!("natron has no {} module '{name}'", kind.name())).at(setting.place());
                report.error("", error.hint(format!("put one in the tree's _{}, or do without it", kind.name())));
            }
        }
    }
}
