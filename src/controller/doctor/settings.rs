//! Settings that natron cannot obey, and the sources that they name.

use std::path::PathBuf;

use super::report::{Report, Severity};
use super::templates::{self, File};
use crate::base::config::{Setting, Settings, Use, matching_paths};
use crate::base::{Error, Result, text};
use crate::engine::Ctx;
use crate::engine::extensions::Kind;
use crate::engine::fileserver::FileRoots;
use crate::engine::pillar::EXTERNAL;
use crate::host::Observer;

pub fn examine(settings: &Settings, files: &FileRoots, report: &mut Report) {
    report.count("settings", settings.written().count());
    let grave = settings.refusals().stopping();
    // A masterless machine runs no daemon.
    let is_masterless = settings.get("file_client").is_some_and(|it| it.node.to_value() == "local".into());
    let of_daemon = settings.refusals().only_for(Use::Minion);
    for error in settings.refusals().warnings().filter(|it| !is_masterless || !of_daemon.contains(it)) {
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
    let drivers = settings.written().filter(|it| it.key != "grains").flat_map(entries).filter(|it| it.key == "driver");
    let returners = settings.get("return").map(Setting::items).unwrap_or_default().into_iter();
    let by_value = |setting: Setting| Some((setting.text().ok()??, setting));
    let beacons = Vec::from_iter(crate::modules::beacons::BUILT_IN.iter().map(|(name, _)| *name).chain(["enabled"]));
    let own_returners = crate::engine::runtime::returners::built_in();
    let uses: [(Kind, &[&str], Vec<_>); 5] = [
        (Kind::Pillar, &EXTERNAL, named("ext_pillar").collect()),
        (Kind::Tops, &["ext_nodes"], named("master_tops").collect()),
        (Kind::Beacons, &beacons, named("beacons").collect()),
        (Kind::Sdb, &["env", "yaml", "vault"], drivers.filter_map(by_value).collect()),
        (Kind::Returners, &own_returners, returners.filter_map(by_value).collect()),
    ];
    for (kind, built_in, named) in uses {
        for (name, setting) in named.into_iter().filter(|(name, _)| cx.index().modules(kind, name).next().is_none()) {
            if built_in.contains(&&*name) {
                examine_built_in(&name, &setting, cx, report)
                    .unwrap_or_else(|error| report.error("", error.at(setting.place())));
            } else {
                let error =
                    Error::unsupported(format!("natron has no {} module '{name}'", kind.name())).at(setting.place());
                report.error("", error.hint(format!("put one in the tree's _{}, or do without it", kind.name())));
            }
        }
    }
}

/// What it needs of this machine. Vault is not contacted.
fn examine_built_in(name: &str, setting: &Setting, cx: &Ctx, report: &mut Report) -> Result<()> {
    match name {
        "vault" => cx.vault().map(drop),
        "ext_nodes" => {
            let command = setting.text()?.unwrap_or_default();
            let program = command.split(' ').next().unwrap_or_default();
            Observer.which(program).map(drop).ok_or_else(|| Error::config(format!("there is no program {program}")))
        }
        "stack" => {
            let lists = setting.items().into_iter().filter_map(|it| it.path().ok()?);
            let depths = |list: PathBuf| ["*", "*/*", "*/*/*"].map(|glob| list.with_file_name(glob));
            let is_its_own =
                |file: &PathBuf| file.extension().is_some_and(|it| ["cfg", "yml", "yaml"].iter().any(|end| it == *end));
            for file in lists.flat_map(depths).flat_map(|glob| matching_paths(&glob)).filter(is_its_own) {
                let (shown, text) = (templates::relative(&file), text::read_file(&file)?.replace("__salt__", "salt"));
                templates::examine_jinja(
                    cx,
                    &File { shown, saltenv: "base".into(), path: String::new(), text },
                    report,
                );
            }
            Ok(())
        }
        _ => Ok(()),
    }
}
