//! rpm's database, which dnf, yum and zypper share.

use std::path::Path;

use super::backend::Database;
use super::{Inventory, Packages, Versions};
use crate::base::{Map, Result, Value};
use crate::host::{Observer, Tool};

const DATABASE: &[&str] = &[
    "/var/lib/rpm/rpmdb.sqlite",
    "/var/lib/rpm/rpmdb.sqlite-wal",
    "/var/lib/rpm/Packages",
    "/var/lib/rpm/Packages.db",
    "/usr/lib/sysimage/rpm/rpmdb.sqlite",
    "/usr/lib/sysimage/rpm/rpmdb.sqlite-wal",
    "/usr/lib/sysimage/rpm/Packages",
    "/usr/lib/sysimage/rpm/Packages.db",
];
const IDENTITY: &str = r"%{NAME}|%{EPOCH}:%{VERSION}-%{RELEASE}|%{ARCH}\n";

fn query(format: &str) -> Tool {
    Tool::new("rpm").args(["--query", "--nodigest", "--nosignature", "--queryformat", format])
}

pub(super) fn without_zero_epoch(version: &str) -> &str {
    version.trim_start_matches("(none):").trim_start_matches("0:")
}

pub(super) fn read_listing(on: &Packages, listing: &str) -> Versions {
    on.gather(listing.lines().filter_map(|line| {
        let [name, version, architecture] = line.split('|').collect::<Vec<_>>()[..] else { return None };
        (name != "gpg-pubkey").then(|| (on.full_name(name, architecture), without_zero_epoch(version).into()))
    }))
}

/// A package manager that works through rpm.
pub(super) trait Manager {}

impl<M: Manager> Database for M {
    fn database(&self) -> &'static [&'static str] {
        DATABASE
    }

    fn inventory(&self, on: &Packages) -> Result<Inventory> {
        let listing = Observer.consult(query(IDENTITY).args(["--all"]))?.checked()?;
        Ok(Inventory { installed: read_listing(on, &listing), ..Inventory::default() })
    }

    fn providers(&self, on: &Packages, name: &str) -> Result<Vec<String>> {
        let reply = Observer.consult(query(IDENTITY).args(["--whatprovides"]).operands([name]))?;
        Ok(read_listing(on, if reply.succeeded() { &reply.stdout } else { "" }).into_keys().collect())
    }

    fn file_suffix(&self) -> &'static str {
        ".rpm"
    }

    fn identify(&self, on: &Packages, file: &Path) -> Result<(String, String)> {
        // Without --nomanifest, rpm reads a text file as a list of further packages.
        let listing =
            Observer.consult(query(IDENTITY).args(["--nomanifest", "--package"]).operands([file]))?.checked()?;
        let found = read_listing(on, &listing).pop_first().map(|(name, versions)| (name, versions.concat()));
        found.ok_or_else(|| crate::base::Error::execution("the file is not an rpm package"))
    }

    fn owner(&self, _: &Packages, path: &str) -> Result<Option<String>> {
        let reply = Observer.consult(query(r"%{NAME}\n").args(["--file", "--"]).operands([path]))?;
        Ok(reply.stdout.lines().next().filter(|_| reply.succeeded()).map(str::to_owned))
    }

    fn files(&self, _: &Packages, names: &[String]) -> Result<Vec<String>> {
        let listing = Observer.consult(query(r"[%{FILENAMES}\n]").operands(names))?.checked()?;
        Ok(listing.lines().map(str::to_owned).collect())
    }
}

pub(super) fn date(seconds: &str) -> Value {
    seconds.parse().ok().and_then(|it| jiff::Timestamp::from_second(it).ok()).map(|it| it.to_string()).into()
}

/// What `pkg.info_installed` says of these packages, or of all. Of several versions it takes the last installed.
pub fn details(names: &[String]) -> Result<Map> {
    const FIELDS: [(&str, &str); 20] = [
        ("name", "%{NAME}"),
        ("relocations", "%|PREFIXES?{[%{PREFIXES} ]}:{(not relocatable)}|"),
        ("version", "%{VERSION}"),
        ("vendor", "%{VENDOR}"),
        ("release", "%{RELEASE}"),
        ("epoch", "%|EPOCH?{%{EPOCH}}|"),
        ("build_date_time_t", "%{BUILDTIME}"),
        ("build_date", "%{BUILDTIME}"),
        ("install_date_time_t", "%{INSTALLTIME}"),
        ("install_date", "%{INSTALLTIME}"),
        ("build_host", "%{BUILDHOST}"),
        ("group", "%{GROUP}"),
        ("source", "%{SOURCERPM}"),
        ("size", "%{LONGSIZE}"),
        ("arch", "%{ARCH}"),
        ("license", "%|LICENSE?{%{LICENSE}}|"),
        ("signature", "%|DSAHEADER?{%{DSAHEADER:pgpsig}}:{%{RSAHEADER:pgpsig}}|"),
        ("packager", "%|PACKAGER?{%{PACKAGER}}|"),
        ("url", "%|URL?{%{URL}}|"),
        ("summary", "%{SUMMARY}"),
    ];
    let format = format!("\x1e{}\x1f%{{DESCRIPTION}}\x1d", FIELDS.map(|(_, tag)| tag).join("\x1f"));
    let listing = Observer.consult(query(&format).flag("--all", names.is_empty()).operands(names))?.stdout;
    let mut all = Map::new();
    for record in listing.split('\x1e').filter_map(|record| Some(record.split_once('\x1d')?.0)) {
        let keys = FIELDS.iter().map(|(key, _)| *key).chain(["description"]);
        let typed = |(key, text): (&str, &str)| match key {
            "build_date" | "install_date" => (key.into(), date(text)),
            "build_date_time_t" | "install_date_time_t" => (key.into(), text.parse::<i64>().ok().into()),
            _ => (key.into(), text.trim().into()),
        };
        let mut details: Map = keys.zip(record.split('\x1f')).filter(|it| !it.1.is_empty()).map(typed).collect();
        if let Some(name) = details.shift_remove("name").filter(|name| name.as_str() != Some("gpg-pubkey")) {
            all.insert(name, details.into());
        }
    }
    Ok(all)
}
