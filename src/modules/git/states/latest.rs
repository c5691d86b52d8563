//! `git.latest`: the first clone, and bare repositories.

use super::goal::{Done, Goal, Kind};
use super::latest_arguments::Latest;
use super::update::{Remote, Survey, Update};
use super::{Checkout, fail, is_repository, require_name, sentences, with_folder_emptied};
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State};
use crate::host::{Host, Observer};
use crate::modules::git::system::{Git, redacted};

pub enum Work {
    Clone { empties_target: bool },
    FetchBare,
    Update(Box<Survey>),
}

impl Latest {
    fn is_bare(&self) -> bool {
        self.bare || self.mirror
    }

    fn look_at_remote(&self, probe: &Probe) -> Result<Remote> {
        let target = &self.checkout.target;
        require_name("rev", &self.rev)?;
        require_name("remote", &self.remote)?;
        if !target.starts_with('/') {
            return fail(format!("target '{target}' is not an absolute path"));
        } else if probe.host().is_file(target.as_ref()) {
            return fail(format!("Target '{target}' exists and is a regular file, cannot proceed"));
        } else if self.rev != "HEAD" && self.is_bare() {
            return fail("'rev' is not compatible with the 'mirror' and 'bare' arguments");
        }
        let (git, url) = self.checkout.connect(probe)?;
        let refs = git.remote_refs(&[], &[&url]).map_err(|error| error.at("Failed to check remote refs"))?;
        let goal = if self.is_bare() { None } else { Goal::find(&refs, &self.rev, &self.remote)? };
        if self.depth.is_some() && !goal.as_ref().is_some_and(|goal| matches!(goal.kind, Kind::Branch | Kind::Tag)) {
            return fail(
                "When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository",
            );
        }
        Ok(Remote { git, url, refs, goal })
    }

    pub fn up_to_date(&self) -> String {
        format!("Repository {} is up-to-date", self.checkout.target)
    }

    fn check_clone(&self, host: &Observer) -> Result<Check<Work>> {
        let (target, name, new) = (&self.checkout.target, self.checkout.shown(), self.checkout.novelty());
        let exists = host.is_dir(target.as_ref());
        let preview = if exists && self.force_clone {
            let comment = format!(
                "Target directory {target} exists. Since force_clone=True, the contents of {target} would be deleted, \
                 and {name} would be cloned into this directory."
            );
            Outcome::pending(comment, map! { "forced clone" => true, "new" => new })
        } else if exists && !host.children(target.as_ref())?.is_empty() {
            return fail(format!(
                "Target '{target}' exists, is non-empty and is not a git repository. Set the 'force_clone' option to \
                 True to remove this directory's contents and proceed with cloning the remote repository"
            ));
        } else {
            Outcome::pending(format!("Repository {name} would be cloned to {target}"), map! { "new" => new })
        };
        Ok(Check::Change(Work::Clone { empties_target: exists && self.force_clone }, preview))
    }

    fn clone_anew(
        &self,
        host: &Host,
        remote: &Remote,
        empties_target: bool,
        done: &mut Done,
        changes: &mut Map,
    ) -> Result<()> {
        let (Checkout { target, branch, .. }, depth) = (&self.checkout, self.depth.map(|depth| depth.to_string()));
        let (mut options, kind) = match (self.mirror, self.bare) {
            (true, _) => (vec!["--mirror"], " as mirror"),
            (_, true) => (vec!["--bare"], " as bare repository"),
            _ => (Vec::new(), ""),
        };
        options.extend((self.remote != "origin").then_some(["--origin", &self.remote]).into_iter().flatten());
        options.extend(depth.iter().flat_map(|depth| ["--depth", depth, "--branch", &self.rev]));
        let clone = || self.checkout.clone_with(host, &remote.git, &remote.url, &options);
        if empties_target {
            with_folder_emptied(host, target, clone)?;
            changes.insert("forced clone".into(), true.into());
        } else {
            clone()?;
        }
        changes.insert("new".into(), self.checkout.novelty().into());
        done.note(format!("{} cloned to {target}{kind}", self.checkout.shown()));

        let (git, Some(goal)) = (remote.git.at(Some(target)), &remote.goal) else { return Ok(()) };
        if git.commit(&goal.hash)?.is_none() {
            return fail(format!("Revision '{}' does not exist in clone", self.rev));
        }
        if let Some(branch) = branch.as_ref().filter(|branch| git.names("heads").is_ok_and(|all| !all.contains(branch)))
        {
            git.perform(host, &git.command(&["checkout", "-b", branch, &goal.local_name, "--"])?)?;
            done.note(format!("Branch '{branch}' checked out, with {} as a starting point", goal.label));
        }
        if !goal.is(git.commit("HEAD")?.as_ref()) {
            git.perform(host, &git.command(&["reset", "--hard", &goal.hash, "--"])?)?;
            done.note(format!("Repository was reset to {}", goal.label));
        }
        goal.track(host, &git, done)?;
        self.update_submodules(host, &git)
    }

    pub fn update_submodules(&self, host: &Host, git: &Git) -> Result<()> {
        if self.submodules {
            let tool = git.command(&["submodule", "update", "--init", "--recursive"])?;
            git.perform(host, &tool).map_err(|error| error.at("Failed to update submodules"))?;
        }
        Ok(())
    }

    /// Returns whether any ref changed.
    pub fn fetch(&self, host: &Host, git: &Git) -> Result<bool> {
        let Self { remote, refspec_branch: branches, refspec_tag: tags, .. } = self;
        let local = if self.bare { "refs/heads".into() } else { format!("refs/remotes/{remote}") };
        let mut operands = vec![remote.clone()];
        // A mirror has its own refspec, and a bare clone has none.
        if !self.mirror && (self.fetch_tags || self.bare) {
            operands.push(format!("refs/heads/{branches}:{local}/{branches}"));
            operands.extend(self.fetch_tags.then(|| format!("+refs/tags/{tags}:refs/tags/{tags}")));
        }
        let fetched = git.fetch(host, self.force_fetch.then(|| "--force".into()).as_slice(), &operands);
        fetched.map(|changes| !changes.is_empty()).map_err(|error| {
            Error::execution(format!(
                "Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to not being able \
                 to fast-forward. Output of the fetch command follows:\n\n{error}"
            ))
        })
    }

    /// The remote's stored address, if that is not the wanted one.
    pub fn other_address(&self, remote: &Remote) -> Result<Option<Option<String>>> {
        let stored = remote.git.remote_url(&self.remote)?;
        Ok((!stored.as_ref().is_some_and(|stored| remote.git.is_same_address(stored, &remote.url))).then_some(stored))
    }

    pub fn readdress(&self, host: &Host, remote: &Remote, done: &mut Done, changes: &mut Map) -> Result<()> {
        let (Some(stored), name, new) = (self.other_address(remote)?, &self.remote, self.checkout.shown()) else {
            return Ok(());
        };
        remote.git.set_remote(host, name, &remote.url)?;
        if let Some(old) = stored {
            done.note(format!("Remote '{name}' changed from {} to {new}", redacted(&old)));
        } else {
            done.note(format!("Remote '{name}' set to {new}"));
            changes.insert("new".into(), format!("{new} => {name}").into());
        }
        Ok(())
    }

    fn check_bare(&self, remote: &Remote) -> Result<Check<Work>> {
        let (target, local) = (&self.checkout.target, remote.git.remote_refs(&[], &["."])?);
        let is_fetched =
            |name: &str| name.starts_with("refs/heads/") || (self.fetch_tags && name.starts_with("refs/tags/"));
        let is_behind =
            remote.refs.iter().any(|(name, hash)| is_fetched(&name.to_string()) && local.get(name) != Some(hash));
        let preview = if is_behind || self.other_address(remote)?.is_some() {
            Outcome::pending(format!("Bare repository at {target} would be fetched"), Map::new())
        } else {
            Outcome::settled(true, self.up_to_date(), Map::new())
        };
        Ok(Check::Change(Work::FetchBare, preview))
    }

    /// Returns a comment only where it stops short of the goal on purpose.
    fn work(
        &self,
        host: &Host,
        remote: &Remote,
        work: Work,
        done: &mut Done,
        changes: &mut Map,
    ) -> Result<Option<String>> {
        match work {
            Work::Clone { empties_target } => self.clone_anew(host, remote, empties_target, done, changes)?,
            Work::FetchBare => {
                self.readdress(host, remote, done, changes)?;
                let effect = if self.fetch(host, &remote.git)? { ", resulting in updated refs" } else { "" };
                done.note(format!("Bare repository at {} was fetched{effect}", self.checkout.target));
            }
            Work::Update(survey) => {
                let Some(goal) = &remote.goal else { return Ok(None) };
                return Update { state: self, remote, goal }.apply(host, *survey, done, changes);
            }
        }
        Ok(None)
    }
}

impl State for Latest {
    type Plan = (Remote, Work);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (mut remote, target) = (self.look_at_remote(probe)?, &self.checkout.target);
        if !is_repository(probe.host(), target, self.is_bare()) {
            return Ok(self.check_clone(probe.host())?.map(|work| (remote, work)));
        }
        remote.git = remote.git.at(Some(target));
        let check = match &remote.goal {
            Some(goal) => Update { state: self, remote: &remote, goal }.check()?.map(|it| Work::Update(it.into())),
            None if self.is_bare() => self.check_bare(&remote)?,
            None if remote.git.commit("HEAD")?.is_none() => Check::Satisfied(self.up_to_date()),
            None => return fail("Remote repository is empty, cannot update from a non-empty to an empty repository"),
        };
        Ok(check.map(|work| (remote, work)))
    }

    fn apply(&self, (remote, work): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (git, is_new) = (remote.git.at(Some(&self.checkout.target)), matches!(work, Work::Clone { .. }));
        let (old, mut done) = (if is_new { None } else { git.commit("HEAD")? }, Done::default());
        let worked = self.work(cx.host(), &remote, work, &mut done, changes);
        let is_there = is_repository(cx.host(), &self.checkout.target, self.is_bare());
        let new = if is_there { git.commit("HEAD").unwrap_or_default() } else { None };
        if new != old {
            changes.insert("revision".into(), map! { "old" => old.clone(), "new" => new.clone() }.into());
        }
        let failure = |why: &str| fail(format!("{why}{}", done.paragraph("Changes already made")));
        match worked {
            Err(error) => failure(&error.to_string()),
            Ok(Some(comment)) => Ok(comment),
            Ok(None) if remote.goal.is_some_and(|goal| !goal.is(new.as_ref())) => {
                failure("Failed to update repository")
            }
            Ok(None) if is_new || new != old => Ok(sentences(&done.0)),
            Ok(None) => Ok(self.up_to_date() + &done.paragraph("Changes made")),
        }
    }

    fn sources(&self) -> Vec<String> {
        self.checkout.sources()
    }
}
