//! The functions that ask what is installed and what is on offer.

use super::arguments::Choices;
use super::change::refresh_by_default;
use crate::base::pattern::glob_matches;
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Keywords, Probe, Rest, Unsupported, functions};
use crate::modules::pkg::system::{Candidates, Manager, Packages, Versions, dpkg, rpm, without_epoch};

functions! {
    pub struct Others {
        _root: Unsupported = None,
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
        _attr: Unsupported = None,
        _includes: Unsupported = None,
        _others: Others,
    }

    /// Return a package's installed version, or an empty text. For several names or a glob, return a map.
    ///
    /// Example:
    ///
    ///     natron ssh '*' pkg.version openssl --out=grouped
    pub struct Version as "pkg.version", Reads => version {
        /// The packages.
        names: Rest<String>,
        listing: Listing,
    }

    /// Return the version of every installed package.
    ///
    /// Example:
    ///
    ///     natron ssh web1 pkg.list_pkgs
    pub struct ListPkgs as "pkg.list_pkgs", Reads => list_pkgs {
        listing: Listing,
    }

    /// Return -1, 0 or 1 as the first version is older than, the same as, or newer than the second.
    pub struct VersionCmp as "pkg.version_cmp", Reads => version_cmp {
        /// The first version.
        pkg1: String,
        /// The second version.
        pkg2: String,
        /// Pass over a leading `1:`.
        ignore_epoch: bool = false,
    }

    /// Return a package's name without an architecture that goes without saying.
    pub struct NormalizeName as "pkg.normalize_name", Reads => normalize_name {
        /// The package.
        name: String,
    }

    /// Return the version that a package would get, or an empty text if it has that. For several, return a map.
    pub struct LatestVersion as "pkg.latest_version" | "pkg.available_version", Reads => latest_version {
        /// The packages.
        names: Rest<String>,
        /// Refresh the lists first. Unless given, every manager but pacman does.
        refresh: Option<bool> = None,
        /// Give the version even if it is installed.
        show_installed: bool = false,
        choices: Choices,
    }

    /// Return whether the repositories have a newer version of a package, or any if it is not installed.
    pub struct UpgradeAvailable as "pkg.upgrade_available", Reads => upgrade_available {
        /// The package.
        name: String,
        /// Refresh the lists first. Unless given, every manager but pacman does.
        refresh: Option<bool> = None,
        choices: Choices,
    }

    /// Return the version that an upgrade would give each package. apt assumes `dist_upgrade` unless told otherwise.
    ///
    /// Example:
    ///
    ///     natron ssh '*' pkg.list_upgrades
    pub struct ListUpgrades as "pkg.list_upgrades", Reads => list_upgrades {
        /// Refresh the lists first. Unless given, every manager but pacman does.
        refresh: Option<bool> = None,
        choices: Choices,
    }

    /// Return the versions that the repositories have of each package, newest first.
    pub struct ListRepoPkgs as "pkg.list_repo_pkgs", Reads => list_repo_pkgs {
        /// Names or globs; all packages unless given.
        names: Rest<String>,
        /// Refresh the lists first.
        refresh: bool = false,
        _byrepo: Unsupported = false,
        _cacheonly: Unsupported = false,
        choices: Choices,
    }

    /// Return the package that a file belongs to, or an empty text. For several files, return a map.
    pub struct Owner as "pkg.owner" | "pkg.which", Reads => owner {
        /// The files.
        paths: Rest<String>,
        _others: Others,
    }

    /// Return the `files` of packages, and `errors` for those that are not installed.
    pub struct FileList as "pkg.file_list", Reads => file_list {
        /// The packages; all unless given.
        packages: Rest<String>,
        _others: Others,
    }

    /// Return each package's files under `packages`, and `errors` for those that are not installed.
    pub struct FileDict as "pkg.file_dict", Reads => file_dict {
        /// The packages; all unless given.
        packages: Rest<String>,
        _others: Others,
    }

    /// Return the installed versions of these packages that no repository offers. An undo could not bring them back.
    pub struct NotOnOffer as "pkg.not_on_offer", Reads => not_on_offer {
        /// The packages.
        names: Rest<String>,
    }

    /// apt, dnf, zypper: return the version, description, origin and more of installed packages.
    pub struct InfoInstalled as "pkg.info_installed", Reads => info_installed {
        /// The packages; all unless given.
        names: Rest<String>,
        /// apt: fail if one is unknown.
        failhard: bool = true,
        /// Only these keys, with commas between.
        attr: Option<String> = None,
        _all_versions: Unsupported = false,
        _errors: Unsupported = None,
        _root: Unsupported = None,
    }
}

fn packages(cx: &Ctx) -> Result<Packages> {
    super::packages(&Probe::new(cx))
}

fn not_on_offer(args: NotOnOffer, cx: &Ctx) -> Result<Map> {
    let (packages, mut lost) = (packages(cx)?, Map::new());
    for name in args.names.0 {
        let versions = packages.not_on_offer(&name, packages.versions(&name)?)?;
        lost.extend((!versions.is_empty()).then(|| (name.into(), versions.join(",").into())));
    }
    Ok(lost)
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

fn version(args: Version, cx: &Ctx) -> Result<Value> {
    let (all, mut found) = (args.listing.read(cx)?, Map::new());
    for name in &args.names.0 {
        if name.contains('*') {
            found.extend(all.iter().filter(|it| glob_matches(name, it.0)).map(|it| args.listing.entry(it.0, it.1)));
        } else {
            found.extend([args.listing.entry(name, all.get(name).map_or(&[], Vec::as_slice))]);
        }
    }
    let is_single = found.len() == 1 && !args.names.0.iter().any(|name| name.contains('*'));
    Ok(if is_single { single(found) } else { found.into() })
}

fn list_pkgs(args: ListPkgs, cx: &Ctx) -> Result<Map> {
    Ok(args.listing.read(cx)?.iter().map(|(name, versions)| args.listing.entry(name, versions)).collect())
}

fn version_cmp(args: VersionCmp, cx: &Ctx) -> Result<i32> {
    let [a, b] = [&args.pkg1, &args.pkg2].map(|it| if args.ignore_epoch { without_epoch(it) } else { it }.trim());
    // The empty version of a package that is not installed is older than any.
    let order = if a.is_empty() || b.is_empty() { a.cmp(b) } else { super::manager(&Probe::new(cx))?.compare(a, b) };
    Ok(order as i32)
}

fn normalize_name(args: NormalizeName, cx: &Ctx) -> Result<String> {
    Ok(packages(cx)?.plain_name(&args.name).into())
}

fn latest_version(args: LatestVersion, cx: &Ctx) -> Result<Value> {
    let (packages, names) = (args.choices.packages(&Probe::new(cx))?, args.names.0);
    refresh_by_default(if names.is_empty() { Some(false) } else { args.refresh }, cx, &packages)?;
    let found = if args.show_installed { packages.candidates(&names) } else { packages.newer(&names) }?;
    Ok(single(names.iter().map(|name| (name.into(), found.get(name).map_or("", |it| it).into())).collect()))
}

fn upgrade_available(args: UpgradeAvailable, cx: &Ctx) -> Result<bool> {
    let packages = args.choices.packages(&Probe::new(cx))?;
    refresh_by_default(args.refresh, cx, &packages)?;
    Ok(!packages.newer(&[args.name])?.is_empty())
}

fn list_upgrades(args: ListUpgrades, cx: &Ctx) -> Result<Map> {
    let packages = args.choices.packages(&Probe::new(cx))?;
    refresh_by_default(args.refresh, cx, &packages)?;
    packages.upgrades().map(as_map)
}

fn list_repo_pkgs(args: ListRepoPkgs, cx: &Ctx) -> Result<Map> {
    let packages = args.choices.packages(&Probe::new(cx))?;
    super::refresh_if(args.refresh, cx, &packages)?;
    let offered = packages.offered(&args.names.0)?;
    Ok(offered.into_iter().map(|(name, versions)| (name.into(), versions.into_iter().rev().collect())).collect())
}

fn owner(args: Owner, cx: &Ctx) -> Result<Value> {
    let packages = packages(cx)?;
    let owner = |path: &String| Ok((path.into(), packages.owner(path)?.unwrap_or_default().into()));
    args.paths.0.iter().map(owner).collect::<Result<_>>().map(single)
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

fn file_list(args: FileList, cx: &Ctx) -> Result<Map> {
    let packages = packages(cx)?;
    let (names, errors) = resolve(&packages, args.packages.0)?;
    Ok(map! { "errors" => errors, "files" => packages.files(&names)? })
}

fn file_dict(args: FileDict, cx: &Ctx) -> Result<Map> {
    let packages = packages(cx)?;
    let (names, errors) = resolve(&packages, args.packages.0)?;
    let files = |name: String| Ok(((&name).into(), packages.files(&[name])?.into()));
    Ok(map! { "errors" => errors, "packages" => names.into_iter().map(files).collect::<Result<Map>>()? })
}

fn info_installed(args: InfoInstalled, cx: &Ctx) -> Result<Map> {
    let packages = packages(cx)?;
    let mut all = match packages.manager {
        Manager::Apt => dpkg::details(&args.names.0, args.failhard)?,
        Manager::Dnf | Manager::Zypper => rpm::details(&args.names.0)?,
        Manager::Pacman | Manager::Apk => return Err(packages.lacks("pkg.info_installed")),
    };
    for details in all.values_mut() {
        if let (Value::Map(details), Some(keys)) = (details, &args.attr) {
            details.retain(|key, _| keys.split(',').any(|wanted| key.as_str() == Some(wanted.trim())));
        }
    }
    Ok(all)
}
