//! Data folders, and Debian's named clusters.

use std::path::Path;

use crate::base::{Map, Result, map};
use crate::host::{Observer, Tool};

pub fn has_data(folder: &Path) -> bool {
    ["PG_VERSION", "postgresql.conf"].iter().all(|name| Observer.is_file(&folder.join(name)))
}

/// By `VERSION/NAME`.
pub fn list() -> Result<Map> {
    let listed = Observer.consult(Tool::new("pg_lsclusters").args(["--no-header"]))?.checked()?;
    let cluster = |line: &str| {
        let [version, name, port, status, user, datadir, log, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let about = map! {
            "port" => port.parse::<i64>().ok(), "status" => status, "user" => user, "datadir" => datadir, "log" => log,
        };
        Some((format!("{version}/{name}").into(), about.into()))
    };
    Ok(listed.lines().filter_map(cluster).collect())
}
