//! The functions that ask what is installed and what is on offer.

use super::arguments::Choices;
use super::change::refresh_by_default;
use crate::engine::{Ctx, Function, Keywords, Lacking, Probe, Rest, args};
use crate::host::packages::{Candidates, Manager, Packages, Versions, dpkg, rpm, without_epoch};
use crate::value::pattern::glob_matches;
use crate::value::{Map, Result, Value, map};

args! {
    pub struct Others {
        _root: Lacking = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    pub struct Listing {
        /// Give a list of versions for each, instead of joining them with commas.
        versions_as_list: bool = false,
        /// apt: instead, the removed packages whose configuration files are left.
        removed: bool = false,
        /// apt: instead, the installed packages that are marked to be purged.
        purge_desired: bool = false,
        _attr: Lacking = None,
        _includes: Lacking = None,
        _others: Others,
    }

    /// Return a package's installed version, or an empty text. For several names or a glob, return a map.
    pub struct Version as "pkg.version", Reads {
        /// The packages.
        names: Rest<String>,
        listing: Listing,
    }

    /// Return the version of every installed package.
    pub struct ListPkgs as "pkg.list_pkgs", Reads {
        listing: Listing,
    }

    /// Return -1, 0 or 1 as the first version is older than, the same as, or newer than the second.
    pub struct VersionCmp as "pkg.version_cmp", Reads {
        /// The first version.
        pkg1: String,
        /// The second version.
        pkg2: String,
        /// Pass over a leading `1:`.
        ignore_epoch: bool = false,
    }

    /// Return a package's name without an architecture that goes without saying.
    pub struct NormalizeName as "pkg.normalize_name", Reads {
        /// The package.
        name: String,
    }

    /// Return the version that a package would get, or an empty text if it has that. For several, return a map.
    pub struct LatestVersion as "pkg.latest_version" | "pkg.available_version", Reads {
        /// The packages.
        names: Rest<String>,
        /// Refresh the lists first. Unless given, every manager but pacman does.
        refresh: Option<bool> = None,
        /// Give the version even if it is installed.
        show_installed: bool = false,
        choices: Choices,
    }

    /// Return whether the repositories have a newer version of a package, or any if it is not installed.
    pub struct UpgradeAvailable as "pkg.upgrade_available", Reads {
        /// The package.
        name: String,
        /// Refresh the lists first. Unless given, every manager but pacman does.
        refresh: Option<bool> = None,
        choices: Choices,
    }

    /// Return the version that an upgrade would give each package. apt assumes `dist_upgrade` unless told otherwise.
    pub struct ListUpgrades as "pkg.list_upgrades", Reads {
        /// Refresh the lists first. Unless given, every manager but pacman does.
        refresh: Option<bool> = None,
        choices: Choices,
    }

    /// Return the versions that the repositories have of each package, newest first.
    pub struct ListRepoPkgs as "pkg.list_repo_pkgs", Reads {
        /// Names or globs; all packages unless given.
        names: Rest<String>,
        /// Refresh the lists first.
        refresh: bool = false,
        _byrepo: Lacking = false,
        _cacheonly: Lacking = false,
        choices: Choices,
    }

    /// Return the package that a file belongs to, or an empty text. For several files, return a map.
    pub struct Owner as "pkg.owner", Reads {
        /// The files.
        paths: Rest<String>,
        _others: Others,
    }

    /// Return the `files` of packages, and `errors` for those that are not installed.
    pub struct FileList as "pkg.file_list", Reads {
        /// The packages; all unless given.
        packages: Rest<String>,
        _others: Others,
    }

    /// Return each package's files under `packages`, and `errors` for those that are not installed.
    pub struct FileDict as "pkg.file_dict", Reads {
        /// The packages; all unless given.
        packages: Rest<String>,
        _others: Others,
    }

    /// apt, dnf, zypper: return the version, description, origin and more of installed packages.
    pub struct InfoInstalled as "pkg.info_installed", Reads {
        /// The packages; all unless given.
        names: Rest<String>,
        /// apt: fail if one is unknown.
        failhard: bool = true,
        /// Only these keys, with commas between.
        attr: Option<String> = None,
        _all_versions: Lacking = false,
        _errors: Lacking = None,
        _root: Lacking = None,
    }
}

fn packages(cx: &Ctx) -> Result<Packages> {
    super::packages(&Probe::new(cx))
}

fn as_map(candidates: Candidates) -> Map {
    candidates.into_iter().map(|(name, version)| (name.into(), version.into())).collect()
}

/// One answer stands alone.
fn single(answers: Map) -> Value {
    match answers.len() {
        0 => "".into(),
        1 => answers[0].clone(),
        _ => answers.into(),
    }
}

impl Listing {
    fn read(&self, cx: &Ctx) -> Result<Versions> {
        let inventory = packages(cx)?.inventory()?;
        let mut all = if self.removed { &inventory.removed } else { &inventory.installed }.clone();
        if self.purge_desired && !self.removed {
            all.retain(|name, _| inventory.selections.get(name).is_some_and(|it| it == "purge"));
        }
        Ok(all)
    }

    fn entry(&self, name: &str, versions: &[String]) -> (Value, Value) {
        (name.into(), if self.versions_as_list { versions.iter().collect() } else { versions.join(",").into() })
    }
}

impl Function for Version {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let (all, mut found) = (self.listing.read(cx)?, Map::new());
        for name in &self.names.0 {
            if name.contains('*') {
                found.extend(all.iter().filter(|it| glob_matches(name, it.0)).map(|it| self.listing.entry(it.0, it.1)));
            } else {
                found.extend([self.listing.entry(name, all.get(name).map_or(&[], Vec::as_slice))]);
            }
        }
        let is_single = found.len() == 1 && !self.names.0.iter().any(|name| name.contains('*'));
        Ok(if is_single { single(found) } else { found.into() })
    }
}

impl Function for ListPkgs {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        Ok(self.listing.read(cx)?.iter().map(|(name, versions)| self.listing.entry(name, versions)).collect())
    }
}

impl Function for VersionCmp {
    type Output = i32;

    fn call(self, cx: &Ctx) -> Result<i32> {
        let [a, b] = [&self.pkg1, &self.pkg2].map(|it| if self.ignore_epoch { without_epoch(it) } else { it }.trim());
        // The empty version of a package that is not installed is older than any.
        let order =
            if a.is_empty() || b.is_empty() { a.cmp(b) } else { super::manager(&Probe::new(cx))?.compare(a, b) };
        Ok(order as i32)
    }
}

impl Function for NormalizeName {
    type Output = String;

    fn call(self, cx: &Ctx) -> Result<String> {
        Ok(packages(cx)?.plain_name(&self.name).into())
    }
}

impl Function for LatestVersion {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let (packages, names) = (self.choices.packages(&Probe::new(cx))?, self.names.0);
        refresh_by_default(if names.is_empty() { Some(false) } else { self.refresh }, cx, &packages)?;
        let found = if self.show_installed { packages.candidates(&names) } else { packages.newer(&names) }?;
        Ok(single(names.iter().map(|name| (name.into(), found.get(name).map_or("", |it| it).into())).collect()))
    }
}

impl Function for UpgradeAvailable {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        let packages = self.choices.packages(&Probe::new(cx))?;
        refresh_by_default(self.refresh, cx, &packages)?;
        Ok(!packages.newer(&[self.name])?.is_empty())
    }
}

impl Function for ListUpgrades {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let packages = self.choices.packages(&Probe::new(cx))?;
        refresh_by_default(self.refresh, cx, &packages)?;
        packages.upgrades().map(as_map)
    }
}

impl Function for ListRepoPkgs {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let packages = self.choices.packages(&Probe::new(cx))?;
        super::refresh_if(self.refresh, cx, &packages)?;
        let offered = packages.offered(&self.names.0)?;
        Ok(offered.into_iter().map(|(name, versions)| (name.into(), versions.into_iter().rev().collect())).collect())
    }
}

impl Function for Owner {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let packages = packages(cx)?;
        let owner = |path: &String| Ok((path.into(), packages.owner(path)?.unwrap_or_default().into()));
        self.paths.0.iter().map(owner).collect::<Result<_>>().map(single)
    }
}

/// The installed packages that these names or globs mean, and a complaint about each that means none.
fn resolve(packages: &Packages, names: Vec<String>) -> Result<(Vec<String>, Vec<String>)> {
    let (inventory, mut found, mut errors) = (packages.inventory()?, Vec::new(), Vec::new());
    for name in if names.is_empty() { vec!["*".into()] } else { names } {
        let before = found.len();
        found.extend(inventory.installed.keys().filter(|it| glob_matches(packages.plain_name(&name), it)).cloned());
        errors.extend((found.len() == before).then(|| format!("package {name} is not installed")));
    }
    Ok((found, errors))
}

impl Function for FileList {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let packages = packages(cx)?;
        let (names, errors) = resolve(&packages, self.packages.0)?;
        Ok(map! { "errors" => errors, "files" => packages.files(&names)? })
    }
}

impl Function for FileDict {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let packages = packages(cx)?;
        let (names, errors) = resolve(&packages, self.packages.0)?;
        let files = |name: String| Ok(((&name).into(), packages.files(&[name])?.into()));
        Ok(map! { "errors" => errors, "packages" => names.into_iter().map(files).collect::<Result<Map>>()? })
    }
}

impl Function for InfoInstalled {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let packages = packages(cx)?;
        let mut all = match packages.manager {
            Manager::Apt => dpkg::details(&self.names.0, self.failhard)?,
            Manager::Dnf | Manager::Zypper => rpm::details(&self.names.0)?,
            Manager::Pacman | Manager::Apk => return Err(packages.lacks("pkg.info_installed")),
        };
        for details in all.values_mut() {
            if let (Value::Map(details), Some(keys)) = (details, &self.attr) {
                details.retain(|key, _| keys.split(',').any(|wanted| key.as_str() == Some(wanted.trim())));
            }
        }
        Ok(all)
    }
}
