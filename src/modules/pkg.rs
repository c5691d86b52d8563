//! `pkg.*`: what is installed, on hosts with dpkg or rpm.

use crate::engine::{Cosmetic, Ctx, Entry, Function, Rest, args};
use crate::host::packages::Database;
use crate::value::pattern::glob_matches;
use crate::value::{Error, Map, Result, Value};

pub const FUNCTIONS: &[Entry] = &[Entry::of::<Version>(), Entry::of::<ListPkgs>(), Entry::of::<VersionCmp>()];

args! {
    /// Return a package's installed version, or an empty text. For several names or a glob, return a map.
    struct Version as "pkg.version" {
        /// The packages.
        names: Rest<String>,
        /// Give a list of versions for each, instead of joining them with commas.
        versions_as_list: bool = false,
        _use_context: Cosmetic = true,
    }

    /// Return the version of every installed package.
    struct ListPkgs as "pkg.list_pkgs" {
        /// Give a list of versions for each, instead of joining them with commas.
        versions_as_list: bool = false,
        _use_context: Cosmetic = true,
    }

    /// Return -1, 0 or 1 as the first version is older than, the same as, or newer than the second.
    struct VersionCmp as "pkg.version_cmp" {
        /// The first version.
        pkg1: String,
        /// The second version.
        pkg2: String,
        /// Pass over a leading `1:`.
        ignore_epoch: bool = false,
    }
}

fn database(cx: &Ctx) -> Result<Database> {
    match cx.grains.get("os_family")?.unwrap_or_default().to_string().as_str() {
        "Debian" => Ok(Database::Dpkg),
        "RedHat" | "Suse" => Ok(Database::Rpm),
        other => Err(Error::unsupported(format!("the packages of the {other} family are not supported"))),
    }
}

fn shown(versions: Vec<String>, as_list: bool) -> Value {
    if as_list { versions.into() } else { versions.join(",").into() }
}

fn installed(cx: &Ctx, as_list: bool) -> Result<Map> {
    let packages = cx.host().packages(database(cx)?, &cx.grains.get("osarch")?.unwrap_or_default().to_string())?;
    Ok(packages.into_iter().map(|(name, versions)| (name.into(), shown(versions, as_list))).collect())
}

impl Function for Version {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let (all, mut found) = (installed(cx, self.versions_as_list)?, Map::new());
        for name in &self.names.0 {
            if name.contains('*') {
                found.extend(all.clone().into_iter().filter(|(known, _)| glob_matches(name, &known.to_string())));
            } else {
                let absent = || shown(Vec::new(), self.versions_as_list);
                found.insert(name.into(), all.get(name.as_str()).cloned().unwrap_or_else(absent));
            }
        }
        let is_single = found.len() == 1 && !self.names.0.iter().any(|name| name.contains('*'));
        Ok(if is_single { found[0].clone() } else { found.into() })
    }
}

impl Function for ListPkgs {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        installed(cx, self.versions_as_list)
    }
}

impl Function for VersionCmp {
    type Output = i32;

    fn call(self, cx: &Ctx) -> Result<i32> {
        let [a, b] = [&self.pkg1, &self.pkg2].map(|version| {
            version.split_once(':').filter(|_| self.ignore_epoch).map_or(version.as_str(), |(_, rest)| rest).trim()
        });
        // The empty version of a package that is not installed is older than any.
        let order = if a.is_empty() || b.is_empty() { a.cmp(b) } else { database(cx)?.compare(a, b) };
        Ok(order as i32)
    }
}
