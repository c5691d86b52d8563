//! `pkgrepo.*` states.

use super::functions::{Family, Repository, RepositoryPlan, Settings, has_ppas, keys};
use super::system::Edit;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};

const CAVEAT: &str = "This may cause pkg states to behave differently than stated if this action is repeated without \
                      test=True, due to the differences in the configured repositories.";

states! {
    struct Subject {
        /// apt's source line, or the repository's id.
        name: String,
        /// Ubuntu: a PPA as `owner/name`, in place of `name`.
        ppa: Option<String> = None,
        /// Red Hat: a COPR project as `owner/name`, in place of `name`.
        copr: Option<String> = None,
    }

    /// Have a repository of apt, yum, dnf or zypper configured.
    ///
    /// Example:
    ///
    ///     deb http://deb.debian.org/debian bookworm-backports main:
    ///       pkgrepo.managed:
    ///         - file: /etc/apt/sources.list.d/backports.list
    struct Managed as "pkgrepo.managed", Reads {
        subject: Subject,
        /// Accept a `key_url` that starts with `http:`.
        allow_insecure_key: bool = true,
        settings: Settings,
    }

    /// Have a repository removed. With `keyid`, that key of apt's goes with it.
    struct Absent as "pkgrepo.absent", Reads {
        subject: Subject,
        settings: Settings,
    }
}

impl Subject {
    fn repo(&self, probe: &Probe) -> Result<String> {
        let prefixed = |prefix, name: &str| format!("{prefix}{}", name.trim_start_matches(prefix));
        Ok(match (Family::of(probe)?, &self.ppa, &self.copr) {
            (Family::Apt, Some(ppa), _) => prefixed("ppa:", ppa),
            (Family::Yum, _, Some(copr)) => prefixed("copr:", copr),
            _ => self.name.clone(),
        })
    }
}

/// The keys of `asked` whose values differ between the two descriptions.
fn differences(repo: &str, asked: &Map, old: &Map, new: &Map) -> Map {
    let pairs = asked.keys().filter(|key| !old.is_empty() && old.get(*key) != new.get(*key));
    let change = |key: &Value| map! { "new" => new.get(key).cloned(), "old" => old.get(key).cloned() };
    let changes: Map = pairs.map(|key| (key.clone(), change(key).into())).collect();
    // A restored key or a cleaned file is a change too.
    if changes.is_empty() {
        map! { "repo" => repo }
    } else {
        changes
    }
}

impl Managed {
    fn repository<'a>(&'a self, probe: &Probe, repo: &'a str) -> Result<Repository<'a>> {
        let mut repository = Repository::new(probe, repo, &self.settings)?;
        repository.title.get_or_insert(&self.subject.name);
        repository.is_enabled.get_or_insert(true);
        Ok(repository)
    }

    fn failure(&self, error: Error) -> Error {
        error.at(format!("Failed to configure repo '{}'", self.subject.name))
    }
}

impl State for Managed {
    type Plan = RepositoryPlan;

    fn check(&self, probe: &Probe) -> Result<Check<RepositoryPlan>> {
        let (name, settings) = (&self.subject.name, &self.settings);
        if settings.enabled.is_some() && settings.disabled.is_some() {
            return Err(Error::execution("Only one of enabled/disabled is allowed"));
        }
        if settings.has_other("repo") {
            return Err(Error::execution(
                "'repo' is not a supported argument for this state. The 'name' argument is probably what was intended.",
            ));
        }
        if !self.allow_insecure_key && settings.key_url.as_ref().is_some_and(|url| url.trim().starts_with("http:")) {
            return Err(Error::execution("Cannot have 'key_url' using http with 'allow_insecure_key' set to False"));
        }
        let repo = self.subject.repo(probe)?;
        let plan = self.repository(probe, &repo)?.plan(probe).map_err(|error| self.failure(error))?;
        if plan.is_empty() {
            return Ok(Check::Satisfied(format!("Package repo '{name}' already configured")));
        }
        let changes = differences(name, &plan.new, &plan.old, &plan.new);
        Ok(Check::Change(
            plan,
            Outcome::pending(format!("Package repo '{name}' would be configured. {CAVEAT}"), changes),
        ))
    }

    fn apply(&self, plan: RepositoryPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let probe = Probe::new(cx);
        let repo = self.subject.repo(&probe)?;
        let repository = self.repository(&probe, &repo)?;
        let now = repository.configure(&plan, cx, &cx.saltenv()).map_err(|error| self.failure(error))?;
        *changes = differences(&repo, &plan.new, &plan.old, &now);
        repository.refresh(cx).map_err(|error| self.failure(error))?;
        Ok(format!("Configured package repo '{}'", self.subject.name))
    }

    fn sources(&self) -> Vec<String> {
        self.settings.key_url.iter().cloned().collect()
    }
}

impl Absent {
    fn repo(&self, probe: &Probe) -> Result<String> {
        let is_foreign_ppa = self.subject.ppa.is_some() && !has_ppas(probe)?;
        if is_foreign_ppa { Ok(self.subject.name.clone()) } else { self.subject.repo(probe) }
    }
}

impl State for Absent {
    type Plan = Vec<Edit>;

    fn check(&self, probe: &Probe) -> Result<Check<Vec<Edit>>> {
        let repo = self.repo(probe)?;
        let repository = Repository::new(probe, &repo, &self.settings)?;
        if repository.family != Family::Apt && !self.settings.keyid.0.is_empty() {
            return Err(Error::execution("Repo key management is not implemented for this platform"));
        }
        let edits = repository.plan_removal(probe)?;
        if edits.is_empty() {
            return Ok(Check::Satisfied(format!("Package repo {repo} is absent")));
        }
        Ok(Check::Change(
            edits,
            Outcome::pending(format!("Package repo '{repo}' will be removed. {CAVEAT}"), Map::new()),
        ))
    }

    fn apply(&self, edits: Vec<Edit>, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let probe = Probe::new(cx);
        let repo = self.repo(&probe)?;
        let repository = Repository::new(&probe, &repo, &self.settings)?;
        repository.remove(&edits, cx)?;
        *changes = map! { "repo" => &repo };
        let mut comment = format!("Removed repo {repo}");
        for id in &self.settings.keyid.0 {
            let removed = keys::remove(cx.host(), self.settings.aptkey, id);
            if removed.map_err(|error| error.at(format!("{comment}, but failed to remove key")))? {
                changes.insert("keyid".into(), id.clone());
                comment += &format!(", and keyid {id}");
            }
        }
        if repository.family == Family::Apt {
            repository.refresh(cx).map_err(|error| error.at(format!("{comment}, but failed to refresh")))?;
        }
        Ok(comment)
    }
}
