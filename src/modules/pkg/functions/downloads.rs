//! `pkg.list_downloaded`.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Probe, Unsupported, functions};

functions! {
    /// apt, dnf, zypper: describe the package files in the manager's cache, by name and version.
    struct ListDownloaded as "pkg.list_downloaded", Reads => list_downloaded {
        _root: Unsupported = None,
    }
}

fn describe(versions: &BTreeMap<String, (PathBuf, Metadata)>) -> Value {
    let file = |(version, (path, info)): (&String, &(PathBuf, Metadata))| {
        let time = jiff::Timestamp::from_second(info.ctime()).ok();
        let details = map! {
            "path" => path.display().to_string(), "size" => info.len(), "creation_date_time_t" => info.ctime(),
            "creation_date_time" => time.map(|time| time.strftime("%Y-%m-%dT%H:%M:%S").to_string()),
        };
        (version.into(), details.into())
    };
    versions.iter().map(file).collect::<Map>().into()
}

fn list_downloaded(_: ListDownloaded, cx: &Ctx) -> Result<Map> {
    let all = super::packages(&Probe::new(cx))?.downloads(&[])?;
    Ok(all.iter().map(|(name, versions)| (name.into(), describe(versions))).collect())
}
