//! The `pkg.*` functions for repositories, and what the `pkgrepo` states share with them.

mod apt;
pub mod keys;
mod rpm;

use super::system::Edit;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Ignored, Keywords, OneOrMany, Probe, Unsupported, Words, functions};
use crate::host::Tool;

functions! {
    /// Repository options
    pub struct Settings {
        /// Whether the repository is in use.
        pub enabled: Option<bool> = None,
        /// The opposite of `enabled`.
        pub disabled: Option<bool> = None,
        /// Remarks to keep beside it.
        comments: Value = None,
        /// apt: update the package lists after a change (the default). zypper: the repository's `autorefresh`.
        refresh: Option<bool> = None,
        /// apt: an older name for `refresh`.
        refresh_db: Option<bool> = None,
        /// apt: the `.list` or `.sources` file for it.
        file: Option<String> = None,
        /// apt: leave nothing else in `file`.
        clean_file: bool = false,
        /// apt: components, in place of those in the line.
        comps: Option<Words> = None,
        /// apt: architectures, in place of those in the line.
        architectures: Option<Words> = None,
        /// apt: the suite, in place of that in the line.
        dist: Option<String> = None,
        /// apt: the address, in place of that in the line.
        uri: Option<String> = None,
        /// apt, in a `.sources` file: all of the stanza's types.
        types: Option<Words> = None,
        /// apt, in a `.sources` file: all of the stanza's addresses.
        uris: Option<Words> = None,
        /// apt, in a `.sources` file: all of the stanza's suites.
        suites: Option<Words> = None,
        /// apt: the keyring that signs it, in place of `signed-by` in the line.
        signedby: Option<String> = None,
        /// apt: accept it without a signature.
        trusted: Option<bool> = None,
        /// apt: its key, as a `salt://`, http(s) or local source.
        pub key_url: Option<String> = None,
        /// apt: its key, as armoured text.
        key_text: Option<String> = None,
        /// apt: the ids of keys to fetch from `keyserver`.
        pub keyid: OneOrMany<Value> = None,
        /// apt: the server for `keyid`.
        keyserver: Option<String> = None,
        /// apt: give the key to `apt-key`, where that exists. Otherwise it is written to the `signed-by` keyring.
        pub aptkey: bool = true,
        /// yum, zypper: its `name` setting.
        pub humanname: Option<String> = None,
        /// zypper: refresh it after a change, and accept its key.
        gpgautoimport: bool = false,
        place: Place,
        _consolidate: Unsupported = false,
        _ppa_auth: Unsupported = None,
        _keyid_ppa: Unsupported = false,
        /// yum, zypper: any other setting, such as `baseurl`, `gpgcheck` or `priority`. An empty one is removed.
        kwargs: Keywords,
    }

    struct Place {
        /// yum: the folders of `.repo` files, if not those that its configuration names.
        basedir: Option<Words> = None,
        _strict_config: Ignored = true,
        _root: Unsupported = None,
    }

    /// Return all repositories: apt's by address, the others by id.
    struct ListRepos as "pkg.list_repos", Reads => list_repos { place: Place }

    /// Return a repository's settings, or an empty map.
    struct GetRepo as "pkg.get_repo", Reads => get_repo {
        /// apt's source line, `ppa:owner/name`, a repository's id, or `copr:owner/name`.
        repo: String,
        settings: Settings,
    }

    /// Add or change a repository.
    struct ModRepo as "pkg.mod_repo" => mod_repo {
        /// apt's source line, `ppa:owner/name`, a repository's id, or `copr:owner/name`.
        repo: String,
        /// The environment of `key_url`.
        saltenv: String = "base",
        /// yum, zypper: the same as `humanname`.
        name: Option<String> = None,
        settings: Settings,
    }

    /// Remove a repository, and its file if nothing else is in that.
    struct DelRepo as "pkg.del_repo" => del_repo {
        /// apt's source line, `ppa:owner/name`, a repository's id, or `copr:owner/name`.
        repo: String,
        settings: Settings,
    }
}

impl Settings {
    pub fn has_other(&self, name: &str) -> bool {
        self.kwargs.0.iter().any(|given| given.name.as_deref() == Some(name))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Apt,
    Yum,
    Zypper,
}

/// One repository, and what is asked of it.
pub struct Repository<'a> {
    pub family: Family,
    pub repo: &'a str,
    pub settings: &'a Settings,
    pub title: Option<&'a str>,
    pub is_enabled: Option<bool>,
}

#[derive(Default)]
pub struct RepositoryPlan {
    /// As `pkg.get_repo` gives it now.
    pub old: Map,
    /// What is asked for, under the same keys.
    pub new: Map,
    edits: Vec<Edit>,
    /// The distribution's own tool for adding a PPA or a COPR project.
    helper: Option<Tool>,
    needs_key: bool,
}

impl RepositoryPlan {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.helper.is_none() && !self.needs_key
    }
}

impl Family {
    pub fn of(probe: &Probe) -> Result<Self> {
        match probe.grain("os_family", ":")?.unwrap_or_default().to_string().as_str() {
            "Debian" => Ok(Self::Apt),
            "RedHat" => Ok(Self::Yum),
            "Suse" => Ok(Self::Zypper),
            other => Err(Error::unsupported(format!("natron does not manage the {other} family's repositories"))),
        }
    }
}

pub fn has_ppas(probe: &Probe) -> Result<bool> {
    Ok(["Ubuntu", "Mint", "neon"].contains(&probe.grain("os", ":")?.unwrap_or_default().to_string().as_str()))
}

impl<'a> Repository<'a> {
    pub fn new(probe: &Probe, repo: &'a str, settings: &'a Settings) -> Result<Self> {
        let is_enabled = settings.disabled.map(|disabled| !disabled).or(settings.enabled);
        Ok(Self { family: Family::of(probe)?, repo, settings, title: settings.humanname.as_deref(), is_enabled })
    }

    pub fn get(&self, probe: &Probe) -> Result<Map> {
        if self.family == Family::Apt { apt::get(self, probe) } else { rpm::get(self, probe) }
    }

    pub fn plan(&self, probe: &Probe) -> Result<RepositoryPlan> {
        if self.family == Family::Apt { apt::plan(self, probe) } else { rpm::plan(self, probe) }
    }

    /// Returns the repository as it then is.
    pub fn configure(&self, plan: &RepositoryPlan, cx: &Ctx, saltenv: &str) -> Result<Map> {
        let (probe, host) = (Probe::new(cx), cx.host());
        cx.run_data.borrow_mut().package_lists_are_stale = true;
        if plan.needs_key {
            keys::install(self.settings, apt::keyring(self, &probe)?, cx, saltenv)?;
        }
        if let Some(helper) = &plan.helper {
            host.perform(helper.clone())?.checked()?;
            host.commit_edits(&self.plan(&probe)?.edits)?;
        }
        host.commit_edits(&plan.edits)?;
        let after = self.plan(&probe)?;
        if !after.edits.is_empty() || after.helper.is_some() {
            return Err(Error::execution("it is still not as requested"));
        }
        Ok(after.old)
    }

    /// Reads the repository's lists, where Salt does so after a change.
    pub fn refresh(&self, cx: &Ctx) -> Result<()> {
        let Settings { refresh, refresh_db, gpgautoimport, .. } = *self.settings;
        match self.family {
            Family::Apt if refresh_db.or(refresh) != Some(false) => cx.call("pkg.refresh_db", Vec::new()).map(drop),
            Family::Zypper if gpgautoimport && self.is_enabled != Some(false) => {
                let tool = rpm::zypper().args(["--gpg-auto-import-keys", "refresh"]).operands([self.repo]);
                cx.host().perform(tool)?.checked().map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Nothing if there is no such repository.
    pub fn plan_removal(&self, probe: &Probe) -> Result<Vec<Edit>> {
        if self.family == Family::Apt { apt::plan_removal(self, probe) } else { rpm::plan_removal(self, probe) }
    }

    pub fn remove(&self, edits: &[Edit], cx: &Ctx) -> Result<()> {
        cx.run_data.borrow_mut().package_lists_are_stale = true;
        if self.family == Family::Zypper {
            // It also clears away what it has cached.
            cx.host().perform(rpm::zypper().args(["removerepo"]).operands([self.repo]))?.checked()?;
        } else {
            cx.host().commit_edits(edits)?;
        }
        if self.plan_removal(&Probe::new(cx))?.is_empty() {
            return Ok(());
        }
        Err(Error::execution(format!("Failed to remove repo {}", self.repo)))
    }
}

fn mod_repo(args: ModRepo, cx: &Ctx) -> Result<Map> {
    let probe = Probe::new(cx);
    let mut repository = Repository::new(&probe, &args.repo, &args.settings)?;
    repository.title = args.name.as_deref().or(repository.title);
    let mut plan = repository.plan(&probe)?;
    plan.needs_key = repository.family == Family::Apt && keys::is_given(&args.settings);
    let now = repository.configure(&plan, cx, &args.saltenv)?;
    repository.refresh(cx)?;
    match repository.family {
        Family::Apt => Ok(map! { &args.repo => now }),
        Family::Yum => rpm::whole_file(&repository, &probe, &plan.new),
        Family::Zypper => Ok(now),
    }
}

fn del_repo(args: DelRepo, cx: &Ctx) -> Result<Value> {
    let (probe, repo) = (Probe::new(cx), &args.repo);
    let repository = Repository::new(&probe, repo, &args.settings)?;
    let (family, edits) = (repository.family, repository.plan_removal(&probe)?);
    if edits.is_empty() {
        return Err(Error::execution(match family {
            Family::Apt => format!("Repo {repo} doesn't exist in the sources.list(s)"),
            _ => format!("Repository '{repo}' not found."),
        }));
    }
    let title = repository.get(&probe)?.swap_remove("name").unwrap_or(repo.into());
    repository.remove(&edits, cx)?;
    if family == Family::Zypper {
        return Ok(map! { repo => true, "message" => format!("Repository '{title}' has been removed.") }.into());
    }
    repository.refresh(cx)?;
    let told = |Edit { path, content }: &Edit| match (family, content, path.display()) {
        (Family::Apt, None, path) => format!("File {path} containing repo '{repo}' has been removed."),
        (Family::Apt, _, path) => format!("Repo '{repo}' has been removed from {path}.\n"),
        (_, None, path) => format!("File {path} containing repo {repo} has been removed"),
        (_, _, path) => format!("Repo {repo} has been removed from {path}"),
    };
    Ok(edits.iter().map(told).collect::<String>().into())
}

fn list_repos(args: ListRepos, cx: &Ctx) -> Result<Map> {
    Ok(match Family::of(&Probe::new(cx))? {
        Family::Apt => apt::list(cx.host())?,
        family => rpm::list(family, &args.place, cx.host())?,
    })
}

fn get_repo(args: GetRepo, cx: &Ctx) -> Result<Map> {
    Repository::new(&Probe::new(cx), &args.repo, &args.settings)?.get(&Probe::new(cx))
}
