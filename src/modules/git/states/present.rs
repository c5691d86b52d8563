//! `git.cloned` and `git.present`: repositories that only have to exist.

use super::{Checkout, fail, is_repository, sentences, with_folder_emptied};
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::modules::file::functions::tree::with_paths_cleared;
use crate::modules::git::functions::{Caller, Initial};
use crate::modules::git::system::{Git, redacted};

states! {
    /// Have a repository cloned, and perhaps on a branch. It is never fetched.
    pub struct Cloned as "git.cloned" { checkout: Checkout }

    /// Have a repository, empty if need be.
    pub struct Present as "git.present", Reads {
        /// Its folder.
        name: String,
        /// Empty a folder that is no repository.
        force: bool = false,
        /// Without a working tree.
        bare: bool = true,
        initial: Initial,
        caller: Caller,
    }
}

pub enum Work {
    /// From this address.
    Clone(String),
    /// From the first branch to the second.
    Switch(String, String),
}

impl Cloned {
    fn on_branch(&self) -> String {
        self.checkout.branch.as_ref().map(|branch| format!(" with branch '{branch}'")).unwrap_or_default()
    }

    fn changes(&self, work: &Work) -> Map {
        match work {
            Work::Clone(_) => map! { "new" => self.checkout.novelty() },
            Work::Switch(old, new) => map! { "branch" => map! { "old" => old, "new" => new } },
        }
    }
}

impl State for Cloned {
    type Plan = (Git, Work);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (Checkout { target, branch, .. }, host) = (&self.checkout, probe.host());
        if !target.starts_with('/') {
            return fail("'target' path must be absolute");
        }
        let (git, url) = self.checkout.connect(probe)?;
        let (git, work, comment) = if is_repository(host, target, false) {
            let git = git.at(Some(target));
            // It fails in git's own words if the repository is damaged, or is another user's.
            git.ask(&["rev-parse", "--git-dir"], &[])?;
            let plain = |address: &str| {
                redacted(address.trim_end_matches('/').trim_end_matches(".git")).rsplit('@').next().map(str::to_owned)
            };
            if let Some(stored) =
                git.remote_url("origin")?.filter(|it| !git.is_same_address(it, &url) && plain(it) != plain(&url))
            {
                return Err(Error::execution(format!("{target} is a clone of {}", redacted(&stored)))
                    .hint("git.latest changes a clone's address"));
            }
            let now = git.branch().unwrap_or_default();
            let Some(wanted) = branch.clone().filter(|wanted| *wanted != now) else {
                let on = branch.as_ref().map(|branch| format!(" and is checked out to branch '{branch}'"));
                return Ok(Check::Satisfied(format!(
                    "Repository already exists at {target}{}",
                    on.unwrap_or_default()
                )));
            };
            (git, Work::Switch(now, wanted.clone()), format!("Branch would be changed to '{wanted}'"))
        } else if host.exists(target) && !host.children(target.as_ref())?.is_empty() {
            return fail(format!("Target '{target}' exists, is non-empty and is not a git repository"));
        } else {
            (
                git,
                Work::Clone(url),
                format!("{} would be cloned to {target}{}", self.checkout.shown(), self.on_branch()),
            )
        };
        let preview = Outcome::pending(comment, self.changes(&work));
        Ok(Check::Change((git, work), preview))
    }

    fn apply(&self, (git, work): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Checkout { target, branch, .. } = &self.checkout;
        let comment = match &work {
            Work::Clone(url) => {
                let options: Vec<_> = branch.iter().flat_map(|branch| ["--branch", branch]).collect();
                self.checkout.clone_with(cx.host(), &git, url, &options)?;
                format!("{} cloned to {target}{}", self.checkout.shown(), self.on_branch())
            }
            Work::Switch(_, new) => {
                let words = match git.commit(new)? {
                    Some(_) => vec![new.clone()],
                    None => vec!["-b".into(), new.clone(), format!("origin/{new}")],
                };
                let switched = git.perform(cx.host(), &git.command(&["checkout"])?.args(words).args(["--"]));
                switched.map_err(|error| error.at(format!("Failed to change branch to '{new}'")))?;
                format!("Branch changed to '{new}'")
            }
        };
        *changes = self.changes(&work);
        Ok(comment)
    }

    fn sources(&self) -> Vec<String> {
        self.checkout.sources()
    }
}

impl Present {
    fn kind(&self) -> &str {
        if self.bare { "bare repository" } else { "repository" }
    }
}

impl State for Present {
    /// Whether to empty the folder first.
    type Plan = bool;

    fn check(&self, probe: &Probe) -> Result<Check<bool>> {
        let (name, kind, host) = (&self.name, self.kind(), probe.host());
        let exists = host.is_dir(name.as_ref());
        if !name.starts_with('/') {
            fail(format!("Path '{name}' is not absolute"))
        } else if is_repository(host, name, self.bare) {
            Ok(Check::Satisfied(String::new()))
        } else if exists && self.force {
            let comment = format!(
                "Target directory {name} exists. Since force=True, the contents of {name} would be deleted, and a \
                 {kind} would be initialized in its place."
            );
            Ok(Check::Change(true, Outcome::pending(comment, map! { "new" => name, "forced init" => true })))
        } else if exists && !host.children(name.as_ref())?.is_empty() {
            fail(format!(
                "Target '{name}' exists, is non-empty, and is not a git repository. Set the 'force' option to True to \
                 remove this directory's contents and proceed with initializing a repository"
            ))
        } else {
            Ok(Check::Change(false, Outcome::pending(format!("New {kind} would be created"), map! { "new" => name })))
        }
    }

    fn apply(&self, empties: bool, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, git) = (cx.host(), self.caller.git(cx.host(), None)?);
        let create = || self.initial.create(host, &git, &self.name, self.bare, &[]).map(drop);
        let path = std::path::Path::new(&self.name).components().as_path();
        match (empties, path.parent().filter(|_| host.link_target(path).is_some())) {
            (false, _) => create(),
            (true, Some(parent)) => with_paths_cleared(host, &[path.into()], parent, create),
            (true, None) => with_folder_emptied(host, &self.name, create),
        }?;
        changes.extend(empties.then(|| ("forced init".into(), true.into())));
        changes.insert("new".into(), (&self.name).into());
        let mut steps = vec![format!("Initialized {} in {}", self.kind(), self.name)];
        steps.extend(self.initial.template.iter().map(|folder| format!("Template directory set to {folder}")));
        steps.extend(self.initial.separate_git_dir.iter().map(|folder| format!("Gitdir set to {folder}")));
        Ok(sentences(&steps))
    }
}
