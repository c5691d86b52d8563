//! `git.detached`.

use super::{Checkout, fail, is_repository, require_name, sentences, with_folder_emptied};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::{Host, Observer};
use crate::modules::git::system::{Git, redacted};

const IN_PLACE: &str = "Already checked out at correct revision";

states! {
    /// Have a repository cloned, and a revision checked out without a local branch.
    pub struct Detached as "git.detached" {
        checkout: Checkout,
        /// A branch, a tag or a commit.
        rev: String,
        /// The remote's name.
        remote: String = "origin",
        /// Empty a `target` that is no repository.
        force_clone: bool = false,
        /// Discard the local changes that are in the way of another revision.
        force_checkout: bool = false,
        /// If false, take the revision from what has been fetched before.
        fetch_remote: bool = true,
        /// Discard changes to tracked files.
        hard_reset: bool = false,
        /// Check out submodules too.
        submodules: bool = false,
    }
}

pub struct Plan {
    git: Git,
    url: String,
    start: Start,
    fetches: bool,
    /// `hard_reset` has something to discard.
    resets: bool,
}

#[derive(PartialEq)]
enum Start {
    Clone,
    ForcedClone,
    /// From this address, if the remote has one.
    SetRemote(Option<String>),
    Nothing,
}

/// `None` if nothing has been checked out, as after a clone whose revision was not found.
fn head(host: &Observer, git: &Git) -> Result<Option<String>> {
    let index = git.ask(&["rev-parse", "--absolute-git-dir"], &[])? + "/index";
    if host.exists(index) { git.commit("HEAD") } else { Ok(None) }
}

impl Detached {
    fn may_be_hash(&self) -> bool {
        self.rev.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    fn as_hash(&self, git: &Git) -> Result<Option<String>> {
        let hash = self.rev.to_lowercase();
        Ok(if self.may_be_hash() { git.commit(&hash)?.filter(|commit| commit.starts_with(&hash)) } else { None })
    }

    /// The revision's commit, by what has been fetched.
    fn fetched(&self, git: &Git) -> Result<Option<String>> {
        let Self { remote, rev, .. } = self;
        let named = git.commit(&format!("refs/remotes/{remote}/{rev}"))?.or(git.commit(&format!("refs/tags/{rev}"))?);
        Ok(self.as_hash(git)?.or(named))
    }

    /// The same by the remote's word.
    fn offered(&self, git: &Git, url: &str) -> Result<Option<String>> {
        let refs = git.remote_refs(&[], &[url]).map_err(|error| error.at("Failed to check remote refs"))?;
        let rev = &self.rev;
        let names = [format!("refs/heads/{rev}"), format!("refs/tags/{rev}^{{}}"), format!("refs/tags/{rev}")];
        let head = refs.get("HEAD").filter(|_| rev == "HEAD");
        Ok(names.iter().find_map(|name| refs.get(name.as_str())).or(head).map(Value::to_string))
    }

    fn unknown_revision(&self) -> Error {
        Error::execution(format!("Revision '{}' does not exist", self.rev))
    }

    fn check_folder(&self, host: &Observer) -> Result<(Start, String)> {
        let (target, shown) = (&self.checkout.target, self.checkout.shown());
        if !host.exists(target) || host.children(target.as_ref())?.is_empty() {
            return Ok((Start::Clone, format!("Repository {shown} would be cloned to {target}")));
        }
        if !self.force_clone {
            return fail(format!(
                "Target '{target}' exists, is non-empty and is not a git repository. Set the 'force_clone' option to \
                 True to remove this directory's contents and proceed with cloning the remote repository"
            ));
        }
        let comment = format!(
            "Target directory {target} exists. Since force_clone=True, the contents of {target} would be deleted, and \
             {shown} would be cloned into this directory."
        );
        Ok((Start::ForcedClone, comment))
    }

    fn check_repository(&self, host: &Observer, git: Git, url: String) -> Result<Check<Plan>> {
        let (target, remote, head) = (&self.checkout.target, &self.remote, head(host, &git)?);
        let resets = self.hard_reset && head.is_some() && git.find(&["diff", "--quiet", "HEAD", "--"], &[])?.is_none();
        let (stored, known) = (git.remote_url(remote)?, self.as_hash(&git)?);
        let mut plan = Plan { git, url, start: Start::Nothing, fetches: self.fetch_remote && known.is_none(), resets };
        let pending = |plan, comment| Ok(Check::Change(plan, Outcome::pending(comment, Map::new())));
        if !stored.as_ref().is_some_and(|stored| plan.git.is_same_address(stored, &plan.url)) {
            plan.start = Start::SetRemote(stored);
            return pending(plan, format!("Remote {remote} would be set to {}", self.checkout.shown()));
        }
        let fetched = self.fetched(&plan.git)?;
        if plan.fetches {
            let offered = self.offered(&plan.git, &plan.url)?;
            if offered.is_none() && !self.may_be_hash() {
                return Err(self.unknown_revision());
            }
            if offered.is_none() || offered != fetched {
                return pending(plan, format!("Repository remote {remote} would be fetched"));
            }
            plan.fetches = false;
        }
        let wanted = fetched.ok_or_else(|| self.unknown_revision())?;
        let preview = if resets {
            Outcome::pending(format!("Hard reset to HEAD would be performed on {target}"), Map::new())
        } else if head.as_ref() == Some(&wanted) {
            Outcome::settled(true, IN_PLACE, Map::new())
        } else {
            let comment = format!("Commit ID {wanted} would be checked out at {target}");
            Outcome::pending(comment, map! { "HEAD" => map! { "old" => head, "new" => wanted } })
        };
        Ok(Check::Change(plan, preview))
    }

    fn fetch(&self, host: &Host, git: &Git) -> Result<Map> {
        let remote = &self.remote;
        let operands =
            [remote.clone(), format!("+refs/heads/*:refs/remotes/{remote}/*"), "+refs/tags/*:refs/tags/*".into()];
        git.fetch(host, &[], &operands).map_err(|error| error.at("Fetch failed"))
    }

    fn work(&self, plan: &Plan, host: &Host, steps: &mut Vec<String>, changes: &mut Map) -> Result<()> {
        let (target, remote, shown) = (&self.checkout.target, &self.remote, self.checkout.shown());
        let git = plan.git.at(Some(target));
        match &plan.start {
            Start::Clone | Start::ForcedClone => {
                self.checkout.clone_with(host, &plan.git, &plan.url, &["--no-checkout", "--origin", remote])?;
                steps.push(format!("{shown} cloned to {target}"));
            }
            Start::SetRemote(old) => {
                git.set_remote(host, remote, &plan.url)?;
                let old = old.as_deref().map(redacted);
                steps.push(format!("Remote {remote} updated from '{}' to '{shown}'", Value::from(old.clone())));
                changes.insert(format!("remotes/{remote}").into(), map! { "old" => old, "new" => shown }.into());
            }
            Start::Nothing => {}
        }
        if plan.fetches && !self.fetch(host, &git)?.is_empty() {
            steps.push(format!("Remote {remote} was fetched, resulting in updated refs"));
        }
        let (old, wanted) = (head(host, &git)?, self.fetched(&git)?.ok_or_else(|| self.unknown_revision())?);
        if plan.resets {
            git.change(host, &["reset", "--hard", "HEAD"], &[])?;
            steps.push("Repository was reset to HEAD before checking out revision".into());
            changes.insert("forced update".into(), true.into());
        }
        let moves = old.as_ref() != Some(&wanted);
        if moves {
            let care = if self.force_checkout { "--force" } else { "--no-overwrite-ignore" };
            git.perform(host, &git.command(&["checkout", "--detach", care, &wanted, "--"])?)?;
            steps.push(format!("Commit ID {wanted} was checked out at {target}"));
            changes.insert("HEAD".into(), map! { "old" => old, "new" => wanted }.into());
        }
        if self.submodules {
            let tool = git.command(&["submodule", "update", "--init", "--recursive"])?;
            git.perform(host, &tool).map_err(|error| error.at("Failed to update submodules"))?;
            steps.push("Submodules were updated".into());
        }
        steps.extend((!moves).then(|| IN_PLACE.into()));
        Ok(())
    }
}

impl State for Detached {
    type Plan = Plan;

    fn check(&self, probe: &Probe) -> Result<Check<Plan>> {
        let (target, host) = (&self.checkout.target, probe.host());
        require_name("rev", &self.rev)?;
        require_name("remote", &self.remote)?;
        if self.checkout.branch.is_some() {
            return Err(Error::invocation("git.detached takes no 'branch'").hint("name it in rev, or use git.latest"));
        } else if !target.starts_with('/') {
            return fail(format!("Target '{target}' is not an absolute path"));
        } else if host.is_file(target.as_ref()) {
            return fail(format!("Target '{target}' exists and is a regular file, cannot proceed"));
        }
        let (git, url) = self.checkout.connect(probe)?;
        if is_repository(host, target, false) {
            return self.check_repository(host, git.at(Some(target)), url);
        }
        let (start, comment) = self.check_folder(host)?;
        let plan = Plan { git, url, start, fetches: self.fetch_remote, resets: false };
        Ok(Check::Change(plan, Outcome::pending(comment, Map::new())))
    }

    fn apply(&self, plan: Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, mut steps) = (cx.host(), Vec::new());
        if plan.start == Start::ForcedClone {
            // A failure puts the old content back, and so changes nothing.
            let mut done = map! { "forced clone" => true };
            with_folder_emptied(host, &self.checkout.target, || self.work(&plan, host, &mut steps, &mut done))?;
            *changes = done;
        } else {
            self.work(&plan, host, &mut steps, changes)?;
        }
        Ok(sentences(&steps))
    }

    fn sources(&self) -> Vec<String> {
        self.checkout.sources()
    }
}
