//! The arguments that the `pkg` functions and states share.

use std::time::Duration;

use crate::base::{Error, Result, Value};
use crate::engine::{Ctx, Ignored, Keywords, OneOrMany, Probe, Seconds, Unsupported, Url, args};
use crate::modules::pkg::system::{Manager, Options, PackageFile, Packages, Want};

args! {
    /// Options of the package manager
    pub struct Choices {
        /// apt: do not refresh lists that are younger than this.
        cache_valid_time: Option<Seconds> = None,
        /// Take packages from this repository only. For apt it is a release, such as `bookworm-backports`.
        fromrepo: OneOrMany<String> = None,
        /// Another name for `fromrepo`.
        repo: OneOrMany<String> = None,
        /// Accept packages that are not signed.
        skip_verify: bool = false,
        /// Whether recommended packages are installed too; the manager's own setting unless given.
        install_recommends: Option<bool> = None,
        /// The same as `install_recommends: False`.
        no_recommends: bool = false,
        /// apt, dnf: install nothing that is not there already.
        only_upgrade: bool = false,
        /// Whether the `1:` before a version is passed over. Unless given, it counts in a range and where it is written.
        ignore_epoch: Option<bool> = None,
        /// Lift a hold for as long as its package is changed. apt does that anyway, except for `sources`.
        pub update_holds: Option<bool> = None,
        /// Take a virtual name as met by any package that provides it.
        resolve_capabilities: bool = false,
        /// apt, zypper: let an upgrade add and remove packages.
        dist_upgrade: Option<bool> = None,
        /// Only download.
        downloadonly: bool = false,
        /// Another name for `downloadonly`.
        download_only: bool = false,
        /// apt: pass `--force-yes`.
        force_yes: bool = false,
        /// apt: replace changed configuration files with the package's.
        force_conf_new: bool = false,
        /// apt: allow older versions.
        allow_downgrades: bool = false,
        /// apt: a file of debconf answers to set before installing.
        pub debconf: Option<String> = None,
        /// dnf: also use these repositories.
        enablerepo: OneOrMany<String> = None,
        /// dnf: leave out these repositories.
        disablerepo: OneOrMany<String> = None,
        /// dnf: `all`, `main` or a repository, whose `exclude` setting is then passed over.
        disableexcludes: Option<String> = None,
        /// dnf: settings, each `name=value`.
        setopt: Value = None,
        /// dnf: upgrade only as far as advisories ask.
        minimal: bool = false,
        /// dnf: let an upgrade replace obsolete packages.
        obsoletes: bool = true,
        /// zypper: keep each package's vendor in a `dist_upgrade`.
        novendorchange: bool = false,
        /// zypper: trust the new keys of repositories.
        gpgautoimport: bool = false,
        /// pacman: upgrade the whole system while installing. False allows a partial upgrade.
        sysupgrade: Option<bool> = None,
        /// Environment variables for the package manager.
        env: OneOrMany<Value> = None,
        /// Stop the package manager after this long.
        timeout: Option<Seconds> = None,
        /// Check the certificate of an https source.
        verify_ssl: bool = true,
        _normalize: Ignored = true,
        _ignore_repo_failure: Ignored = false,
        _use_context: Ignored = true,
        _root: Unsupported = None,
        _branch: Unsupported = None,
        _diff_attr: Unsupported = None,
        _advisory_ids: Unsupported = None,
        _dryrun: Unsupported = false,
        /// An upgrade with dnf takes each as an option, such as `security=True`. Otherwise ignored, as in Salt.
        kwargs: Keywords,
    }
}

impl Choices {
    pub fn packages(&self, probe: &Probe) -> Result<Packages> {
        let mut packages = super::packages(probe)?;
        let given = |names: &OneOrMany<String>| {
            names.0.iter().filter(|it| !["", "False"].contains(&it.as_str())).cloned().collect::<Vec<_>>()
        };
        let mut settings: Vec<_> = match &self.setopt {
            Value::List(items) => items.iter().map(Value::to_string).collect(),
            Value::Null => Vec::new(),
            text => text.to_string().split(',').map(|it| it.trim().to_owned()).collect(),
        };
        settings.extend((!self.obsoletes).then(|| "obsoletes=False".into()));
        packages.options = Options {
            from_repos: Some(given(&self.fromrepo)).filter(|it| !it.is_empty()).unwrap_or_else(|| given(&self.repo)),
            enable_repos: given(&self.enablerepo),
            disable_repos: given(&self.disablerepo),
            disable_excludes: self.disableexcludes.clone(),
            settings,
            upgrade_flags: self.upgrade_flags(),
            environment: self.environment()?,
            timeout: self.timeout.map(|it| it.0).filter(|it| !it.is_zero()),
            cache_valid_time: self.cache_valid_time.map_or(Duration::ZERO, |it| it.0),
            recommends: if self.no_recommends { Some(false) } else { self.install_recommends },
            ignore_epoch: self.ignore_epoch,
            dist_upgrade: self.dist_upgrade,
            skip_verify: self.skip_verify,
            only_upgrade: self.only_upgrade,
            force_yes: self.force_yes,
            new_conffiles: self.force_conf_new,
            download_only: self.downloadonly || self.download_only,
            allow_downgrades: self.allow_downgrades,
            update_holds: self.update_holds == Some(true),
            capabilities: self.resolve_capabilities,
            system_upgrade: self.sysupgrade,
            minimal: self.minimal,
            keep_vendor: self.novendorchange,
            import_keys: self.gpgautoimport,
            ..Options::default()
        };
        if packages.manager == Manager::Apt && packages.options.from_repos.len() > 1 {
            return Err(Error::invocation("with apt, 'fromrepo' is one release"));
        }
        Ok(packages)
    }

    fn upgrade_flags(&self) -> Vec<String> {
        let flag = |name: &str, value: &Value| match value {
            _ if name.is_empty() || name.starts_with("__") => None,
            Value::Str(text) => Some(format!("--{name}={text}")),
            Value::Bool(true) => Some(format!("--{name}")),
            _ => None,
        };
        self.kwargs.0.iter().filter_map(|given| flag(given.name.as_deref()?, &given.value)).collect()
    }

    fn environment(&self) -> Result<Vec<(String, String)>> {
        let maps: Option<Vec<_>> = self.env.0.iter().map(Value::as_map).collect();
        let maps = maps.ok_or_else(|| Error::invocation("'env' must be a map, or a list of maps"))?;
        Ok(maps.into_iter().flatten().map(|(name, value)| (name.to_string(), value.to_string())).collect())
    }

    /// A copy of the package at `source`; `None` if there is no such file.
    pub fn fetch(&self, cx: &Ctx, packages: &Packages, source: &str, saltenv: &str) -> Result<Option<PackageFile>> {
        let url = Url::parse(source, saltenv)?;
        cx.files.verifying(self.verify_ssl, || packages.stage(|file| cx.files.copy_to(&url, file)))
    }
}

/// A source without the password that it may hold.
pub fn shown_source(source: &str) -> String {
    if source.starts_with("http") { crate::host::web::redact(source) } else { source.into() }
}

/// Reads a list of names, each alone or as the one key of a map. For `sources`, the value is where the file is.
pub fn read_list(parameter: &str, list: &Value) -> Result<Vec<Want>> {
    let is_sources = parameter == "sources";
    let text =
        |value: &Value| (!matches!(value, Value::List(_) | Value::Map(_) | Value::Null)).then(|| value.to_string());
    let want = |item: &Value| match item {
        Value::Map(map) if map.len() == 1 => {
            let (name, version) = map.first()?;
            let version = if version.is_null() { None } else { Some(text(version)?).filter(|it| !it.is_empty()) };
            Some(Want { name: text(name)?, version })
        }
        name => text(name).map(Want::any),
    };
    let wants = list.as_list().and_then(|items| items.iter().map(want).collect::<Option<Vec<_>>>());
    let wants =
        wants.filter(|wants| !is_sources || wants.iter().all(|want| want.version.is_some())).ok_or_else(|| {
            let form = if is_sources { "[NAME: SOURCE, ...]" } else { "[NAME, NAME: VERSION, ...]" };
            Error::execution(format!("Invalidly formatted '{parameter}' parameter.")).hint(format!("write {form}"))
        })?;
    let is_repeated = |(index, want): &(usize, &Want)| wants[..*index].iter().any(|other| other.name == want.name);
    if let Some((_, want)) = wants.iter().enumerate().find(is_repeated) {
        return Err(Error::execution(format!("'{parameter}' names {} twice", want.name)).hint("name each package once"));
    }
    Ok(wants)
}

/// `pkgs` if there are any, or else the one name.
pub fn wanted(name: &str, version: Option<&str>, pkgs: &Value) -> Result<Vec<Want>> {
    if pkgs.is_truthy() {
        return read_list("pkgs", pkgs);
    }
    Ok(vec![Want { name: name.into(), version: version.filter(|it| !it.is_empty()).map(str::to_owned) }])
}

/// The same for a function, whose `name` may be several with commas between.
pub fn named(name: Option<&str>, version: Option<&str>, pkgs: &Value) -> Result<Vec<Want>> {
    match name.filter(|name| !name.is_empty() && !pkgs.is_truthy()) {
        Some(names) => {
            Ok(names.split(',').map(|name| wanted(name, version, pkgs)).collect::<Result<Vec<_>>>()?.concat())
        }
        None if pkgs.is_truthy() => read_list("pkgs", pkgs),
        None => Ok(Vec::new()),
    }
}

pub fn names_of(wants: &[Want]) -> Vec<String> {
    wants.iter().map(|want| want.name.clone()).collect()
}
