//! The functions that install, remove and upgrade.

use super::arguments::{Choices, named, names_of, read_list, shown_source};
use super::{refresh, refresh_if};
use crate::base::job::Argument;
use crate::base::pattern::glob_matches;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, Ignored, OneOrMany, Probe, functions};
use crate::modules::pkg::system::{Manager, PackageFile, Packages, Requirement, Want};

functions! {
    /// Download the lists of what the repositories have.
    pub struct RefreshDb as "pkg.refresh_db" => refresh_db {
        choices: Choices,
        /// apt: fail if any repository cannot be reached.
        failhard: bool = false,
        /// zypper: also fetch what it takes for current.
        force: Option<bool> = None,
        /// zypper: only these repositories.
        repos: OneOrMany<String> = None,
        _check_update: Ignored = true,
    }

    /// Install packages, or bring them to a version. Return `old` and `new` for each that changed.
    ///
    /// Example:
    ///
    ///     natron ssh 'web*' pkg.install nginx refresh=True
    pub struct Install as "pkg.install" => install {
        /// The package, or several with commas between.
        name: Option<String> = None,
        /// Refresh the lists first.
        refresh: bool = false,
        choices: Choices,
        /// A version, a glob, or conditions such as `>=1.2,<2`.
        version: Option<String> = None,
        /// In place of `name`: a list of names, each alone or as `NAME: VERSION`.
        pkgs: Value = None,
        /// In place of `name`: a list of `NAME: SOURCE`, each a `salt://`, http(s) or local package file.
        sources: Value = None,
        /// Install again what is there already.
        reinstall: bool = false,
        /// The environment of `salt://` sources.
        saltenv: Option<String> = None,
    }

    pub struct Removal {
        /// The package or a glob, or several with commas between.
        name: Option<String> = None,
        /// In place of `name`: a list of names, each alone or as `NAME: VERSION`.
        pkgs: Value = None,
        choices: Choices,
    }

    /// Remove packages. Return `old` and `new` for each that changed.
    ///
    /// Example:
    ///
    ///     natron ssh 'web*' pkg.remove apache2
    pub struct Remove as "pkg.remove" => remove {
        removal: Removal,
    }

    /// Remove packages with their configuration files.
    pub struct Purge as "pkg.purge" => purge {
        removal: Removal,
    }

    /// Upgrade every package, or those named. Return `old` and `new` for each that changed.
    ///
    /// Example:
    ///
    ///     natron ssh '*' pkg.upgrade --batch-size 1,10% --stream
    pub struct Upgrade as "pkg.upgrade" => upgrade {
        /// Only this package, or several with commas between. True or False in this place is `refresh`.
        name: Value = None,
        /// Refresh the lists first. Unless given, every manager but pacman does.
        refresh: Option<bool> = None,
        choices: Choices,
        /// Only the packages in this list.
        pkgs: Value = None,
    }

    /// apt, dnf: remove what was installed only for packages that have gone.
    pub struct Autoremove as "pkg.autoremove" => autoremove {
        /// apt: return their names, and remove nothing.
        list_only: bool = false,
        /// apt: remove their configuration files too.
        purge: bool = false,
    }
}

/// A function has no place for the changes that came before a failure, except its message.
pub(super) fn reporting(change: impl FnOnce(&mut Map) -> Result<()>) -> Result<Map> {
    let mut changes = Map::new();
    match change(&mut changes) {
        Ok(()) => Ok(changes),
        Err(error) if changes.is_empty() => Err(error),
        Err(error) => Err(error.reworded(|why| format!("{why}\nchanges:\n    {}", Value::from(changes)))),
    }
}

fn refresh_db(args: RefreshDb, cx: &Ctx) -> Result<Value> {
    let mut packages = args.choices.packages(&Probe::new(cx))?;
    let options = &mut packages.options;
    (options.strict_refresh, options.lazy_refresh) = (args.failhard, args.force == Some(false));
    options.enable_repos.extend(args.repos.0);
    refresh(cx, &packages)
}

impl Choices {
    pub fn fetch_all(
        &self,
        cx: &Ctx,
        packages: &Packages,
        sources: &[Want],
        saltenv: &str,
    ) -> Result<Vec<PackageFile>> {
        let fetch = |Want { name, version }: &Want| {
            let source = version.as_deref().unwrap_or_default();
            let failure = format!("Unable to cache source {} for package {name}", shown_source(source));
            self.fetch(cx, packages, source, saltenv)
                .map_err(|error| error.at(&failure))?
                .ok_or(Error::execution(failure))
        };
        sources.iter().map(fetch).collect()
    }

    pub fn preseed(&self, cx: &Ctx, packages: &Packages) -> Result<()> {
        let Some(answers) = self.debconf.as_ref().filter(|_| packages.manager == Manager::Apt) else { return Ok(()) };
        if cx.call("debconf.set_file", vec![Argument::positional(answers)])?.is_truthy() {
            return Ok(());
        }
        Err(Error::execution(format!("Unable to set the debconf answers in {}", shown_source(answers))))
    }
}

fn install(args: Install, cx: &Ctx) -> Result<Map> {
    let packages = args.choices.packages(&Probe::new(cx))?;
    let (wants, sources) = match (args.pkgs.is_truthy(), args.sources.is_truthy()) {
        (true, true) => return Err(Error::invocation("Only one of \"pkgs\" and \"sources\" is permitted.")),
        (_, true) => (Vec::new(), read_list("sources", &args.sources)?),
        _ => (named(args.name.as_deref(), args.version.as_deref(), &args.pkgs)?, Vec::new()),
    };
    if wants.is_empty() && sources.is_empty() {
        return none_named(&args.pkgs);
    }
    let files = args.choices.fetch_all(cx, &packages, &sources, &args.saltenv.unwrap_or_else(|| cx.saltenv()))?;
    args.choices.preseed(cx, &packages)?;
    refresh_if(args.refresh && packages.allows_refresh(&[])?, cx, &packages)?;
    reporting(|changes| packages.install(cx.host(), (&wants, &files), args.reinstall, changes))
}

/// An empty list is a list; no argument at all is a mistake, such as `vim=2:9.0` taken for a keyword.
fn none_named(pkgs: &Value) -> Result<Map> {
    let mistake =
        || Error::invocation("no package is named").hint("give NAME, with version=VERSION if need be, or pkgs");
    pkgs.as_list().map(|_| Map::new()).ok_or_else(mistake)
}

/// What has to go for `want` to be absent, in the database's own names and versions.
pub fn removable(packages: &Packages, want: &Want, purge: bool) -> Result<Vec<Want>> {
    let inventory = packages.inventory()?;
    let lists = [Some(&inventory.installed), Some(&inventory.broken), purge.then_some(&inventory.removed)];
    let is_meant = |name: &str| {
        [&*want.name, packages.plain_name(&want.name)].contains(&name)
            || (want.name.contains('*') && glob_matches(&want.name, name))
    };
    let requirement = want.version.as_deref().map(|text| Requirement::new(text, packages.options.ignore_epoch));
    let mut targets = Vec::new();
    for (name, versions) in lists.into_iter().flatten().flatten().filter(|(name, _)| is_meant(name)) {
        let Some(requirement) = &requirement else {
            targets.push(Want::any(name));
            continue;
        };
        let matching = versions.iter().filter(|version| requirement.is_met_by(version, packages.manager));
        targets.extend(matching.map(|version| Want { name: name.clone(), version: Some(version.clone()) }));
    }
    Ok(targets)
}

impl Removal {
    fn run(self, cx: &Ctx, purge: bool) -> Result<Map> {
        let packages = self.choices.packages(&Probe::new(cx))?;
        let wants = named(self.name.as_deref(), None, &self.pkgs)?;
        if wants.is_empty() {
            return none_named(&self.pkgs);
        }
        let targets = wants.iter().map(|want| removable(&packages, want, purge)).collect::<Result<Vec<_>>>()?.concat();
        if targets.is_empty() {
            return Ok(Map::new());
        }
        reporting(|changes| packages.remove(cx.host(), &targets, purge, changes))
    }
}

fn remove(args: Remove, cx: &Ctx) -> Result<Map> {
    args.removal.run(cx, false)
}

fn purge(args: Purge, cx: &Ctx) -> Result<Map> {
    args.removal.run(cx, true)
}

/// pacman does not refresh unasked, since installing after a refresh without an upgrade can break Arch.
pub(super) fn refresh_by_default(asked: Option<bool>, cx: &Ctx, packages: &Packages) -> Result<()> {
    refresh_if(asked.unwrap_or(packages.manager != Manager::Pacman), cx, packages)
}

fn upgrade(args: Upgrade, cx: &Ctx) -> Result<Map> {
    let packages = args.choices.packages(&Probe::new(cx))?;
    let name = Some(&args.name).filter(|it| !it.is_null() && it.as_bool().is_none()).map(Value::to_string);
    let names = names_of(&named(name.as_deref(), None, &args.pkgs)?);
    refresh_by_default(args.refresh.or(args.name.as_bool()), cx, &packages)?;
    reporting(|changes| packages.upgrade(cx.host(), &names, changes))
}

fn autoremove(args: Autoremove, cx: &Ctx) -> Result<Value> {
    let packages = super::packages(&Probe::new(cx))?;
    if args.list_only {
        return Ok(packages.unneeded()?.into());
    }
    Ok(reporting(|changes| packages.autoremove(cx.host(), args.purge, changes))?.into())
}
