//! `git.latest` on a clone that exists. Only `force_reset` and `force_checkout` lead to a command that can lose work.

use super::goal::{Done, Goal, Kind, default_branch};
use super::latest_arguments::{Latest, Reset};
use super::{fail, sentences, short};
use crate::base::{Map, Result, map};
use crate::engine::{Check, Outcome};
use crate::host::Host;
use crate::modules::git::system::{Git, redacted};

pub struct Update<'a> {
    pub state: &'a Latest,
    pub remote: &'a Remote,
    pub goal: &'a Goal,
}

/// The clone as it was found.
pub struct Survey {
    head: Option<String>,
    branch: Option<String>,
    /// The branch to change to, and whether it exists.
    switch: Option<(String, bool)>,
    /// The commit that has to move to the goal.
    base: Option<String>,
    is_dirty: bool,
    /// Whether the goal has been fetched.
    has_goal: bool,
    /// `None` until that can be known.
    is_fast_forward: Option<bool>,
}

impl Update<'_> {
    fn survey(&self) -> Result<Survey> {
        let (git, goal, state) = (&self.remote.git, self.goal, self.state);
        let (head, branch) = (git.commit("HEAD")?, git.branch());
        let (switch, base) = match state.checkout.branch.clone().filter(|wanted| Some(wanted) != branch.as_ref()) {
            None => (None, head.clone()),
            Some(wanted) => {
                let tip = git.commit(&format!("refs/heads/{wanted}"))?;
                (Some((wanted, tip.is_some())), tip.or_else(|| Some(goal.hash.clone())))
            }
        };
        // Before the first commit, all that is staged is a local change.
        let against = head.as_ref().map_or("--cached", |_| "HEAD");
        let is_dirty = git.find(&["diff", "--quiet", against, "--"], &[])?.is_none();
        let fetched = git.commit(&goal.local_name)?;
        if let Some(local) = fetched.as_ref().filter(|_| goal.kind == Kind::Tag && !goal.is(fetched.as_ref()))
            && state.force_reset == Reset::Never
        {
            return fail(format!(
                "'{}' is a tag, but the remote SHA1 for this tag ({}) doesn't match the local SHA1 ({}). Set \
                 'force_reset' to True to force this update.",
                state.rev,
                short(&goal.hash),
                short(local)
            ));
        }
        let has_goal = goal.is(fetched.as_ref());
        let mut survey = Survey { head, branch, switch, base, is_dirty, has_goal, is_fast_forward: None };
        if is_dirty && state.force_reset != Reset::OnRemoteChanges {
            survey.is_fast_forward = Some(false);
        } else if has_goal {
            survey.is_fast_forward = Some(self.descends(&survey)?);
        }
        Ok(survey)
    }

    fn descends(&self, survey: &Survey) -> Result<bool> {
        let Some(base) = &survey.base else { return Ok(true) };
        Ok(self.remote.git.find(&["merge-base", "--is-ancestor"], &[base, &self.goal.hash])?.is_some())
    }

    /// Whether the clone has commits of its own, and the remote branch has not moved.
    fn is_only_ahead(&self, survey: &Survey) -> Result<bool> {
        let follows_branch = survey.has_goal && matches!(self.goal.kind, Kind::Head | Kind::Branch);
        let Some(head) = survey.head.as_ref().filter(|head| follows_branch && !self.goal.is(Some(head))) else {
            return Ok(false);
        };
        Ok(self.remote.git.find(&["merge-base", "--is-ancestor"], &[&self.goal.hash, head])?.is_some())
    }

    /// The comment, if `update_head` keeps the clone where it is.
    fn held_back(&self, survey: &Survey) -> Option<String> {
        let head = survey.head.as_ref().filter(|_| !self.state.update_head && survey.switch.is_none())?;
        let label = self.goal.label.replace("remote HEAD", "Remote head");
        (!self.goal.is(Some(head))).then(|| {
            format!(
                "{label} is already present and local HEAD ({}) does not match, but update_head=False. HEAD has not \
                 been updated locally.",
                short(head)
            )
        })
    }

    fn refuse_to_lose_work<T>(&self, survey: &Survey) -> Result<T> {
        let (rev, local) = (&self.state.rev, survey.branch.as_deref().unwrap_or("None"));
        let advice = match default_branch(&self.remote.refs) {
            _ if self.state.checkout.branch.is_some() => String::new(),
            _ if rev != "HEAD" && rev != local => format!(
                " The desired rev ({rev}) differs from the name of the local branch ({local}), if the desired rev is a \
                 branch name then a forced update could possibly be avoided by setting the 'branch' argument to \
                 '{rev}' instead."
            ),
            Some(usual) if rev == "HEAD" && usual != local => format!(
                " The default remote branch ({usual}) differs from the local branch ({local}). This could be caused by \
                 changing the default remote branch, or if the local branch was manually changed. Rather than forcing \
                 an update, it may be advisable to set the 'branch' argument to '{usual}' instead. To ensure that this \
                 state follows the '{usual}' branch instead of the remote HEAD, set the 'rev' argument to '{usual}'."
            ),
            _ => String::new(),
        };
        let (old, new) = (short(survey.base.as_deref().unwrap_or("None")), short(&self.goal.hash));
        let from = if survey.is_dirty && old != new { format!("from {old} ") } else { String::new() };
        let after = survey.switch.as_ref().map(|(name, _)| format!(" (after checking out local branch '{name}')"));
        let obstacle = if survey.is_dirty {
            "there are uncommitted changes. Set 'force_reset' to True (or 'remote-changes') to force this update and \
             discard these changes."
        } else {
            "this is not a fast-forward merge. Set 'force_reset' to True to force this update."
        };
        fail(format!("Repository would be updated {from}to {new}{}, but {obstacle}{advice}", after.unwrap_or_default()))
    }

    pub fn check(&self) -> Result<Check<Survey>> {
        let (survey, state) = (self.survey()?, self.state);
        let is_in_place = survey.switch.is_none() && state.other_address(self.remote)?.is_none();
        if is_in_place && state.force_reset == Reset::OnRemoteChanges && self.is_only_ahead(&survey)? {
            let advice = "but with local commits. Set 'force_reset' to True to discard them.";
            return Ok(Check::Satisfied(format!("{}, {advice}", state.up_to_date())));
        }
        if survey.is_dirty && self.goal.is(survey.head.as_ref()) && (is_in_place || state.force_reset == Reset::Always)
        {
            if state.force_reset != Reset::Always {
                let advice = "but with uncommitted changes. Set 'force_reset' to True to purge uncommitted changes.";
                return Ok(Check::Satisfied(format!("{}, {advice}", state.up_to_date())));
            }
            let comment = format!(
                "{} is up-to-date, but with uncommitted changes. Since 'force_reset' is set to True, these local \
                 changes would be reset. To only reset when there are changes in the remote repository, set \
                 'force_reset' to 'remote-changes'.",
                state.checkout.target
            );
            return Ok(Check::Change(survey, Outcome::pending(comment, map! { "forced update" => true })));
        }
        if let Some(comment) = self.held_back(&survey).filter(|_| survey.has_goal) {
            return Ok(Check::Satisfied(comment));
        }
        if survey.is_fast_forward == Some(false) && state.force_reset == Reset::Never {
            return self.refuse_to_lose_work(&survey);
        }
        let preview = self.preview(&survey)?;
        Ok(Check::Change(survey, preview))
    }

    fn preview(&self, survey: &Survey) -> Result<Outcome> {
        let (state, goal, mut steps, mut changes) = (self.state, self.goal, Done::default(), Map::new());
        let (is_there, new) = (goal.is(survey.head.as_ref()), short(&goal.hash));
        let verb =
            survey.is_fast_forward.map_or("updated", |is_so| if is_so { "fast-forwarded" } else { "hard-reset" });
        let moves = !is_there && (state.update_head || survey.switch.is_some());
        if moves {
            changes = map! { "revision" => map! { "old" => survey.head.clone(), "new" => &goal.hash } };
        }
        if let Some(stored) = state.other_address(self.remote)? {
            let old = redacted(stored.as_deref().unwrap_or("None"));
            steps.note(format!("Remote '{}' would be changed from {old} to {}", state.remote, state.checkout.shown()));
            steps.0.extend((!survey.has_goal).then(|| "Remote would be fetched".into()));
            steps.0.extend(moves.then(|| format!("Repository would be {verb} to {new}")));
            changes.extend((moves && verb == "hard-reset").then(|| ("forced update".into(), true.into())));
        } else {
            steps.0.extend((!survey.has_goal).then(|| format!("Remote '{}' would be fetched", state.remote)));
            let old = short(survey.head.as_deref().unwrap_or("None"));
            match &survey.switch {
                Some((name, false)) => {
                    steps.note(format!(
                        "New branch '{name}' would be checked out, with {} as a starting point",
                        goal.label
                    ));
                    steps.0.extend(goal.upstream.iter().map(|it| format!("Tracking branch would be set to {it}")));
                }
                Some((name, true)) => steps.note(format!("Branch '{name}' would be checked out and {verb} to {new}")),
                None if is_there => {}
                None if moves => {
                    let is_reset = state.force_reset != Reset::Never && survey.has_goal;
                    let verb = if verb == "fast-forwarded" {
                        verb
                    } else if is_reset {
                        "hard-reset"
                    } else {
                        "updated"
                    };
                    steps.note(format!("Repository would be {verb} from {old} to {new}"));
                }
                None => steps.note(format!(
                    "Local HEAD ({old}) does not match {} but update_head=False, HEAD would not be updated locally",
                    goal.label
                )),
            }
            let tracked = self.remote.git.upstream(survey.switch.as_ref().filter(|it| it.1).map_or("HEAD", |it| &it.0));
            steps
                .0
                .extend(goal.retracking(tracked.as_ref()).map(|change| format!("Tracking branch would be {change}")));
        }
        Ok(match (moves, is_there) {
            (true, _) => Outcome::pending(sentences(&steps.0), changes),
            (_, false) => Outcome::settled(true, sentences(&steps.0), changes),
            _ => Outcome::settled(true, state.up_to_date() + &steps.paragraph("Changes that would be made"), changes),
        })
    }

    /// Deletes the tags that the remote lacks, and returns those that only it has.
    fn sync_tags(&self, host: &Host, done: &mut Done, changes: &mut Map) -> Result<Vec<String>> {
        let (git, names) = (&self.remote.git, self.remote.refs.keys().filter_map(|name| name.as_str()));
        let theirs = names.filter_map(|name| name.strip_prefix("refs/tags/")).filter(|name| !name.ends_with("^{}"));
        let (theirs, ours) = (theirs.map(String::from).collect::<Vec<_>>(), git.names("tags")?);
        let stale: Vec<_> =
            ours.iter().filter(|tag| self.state.sync_tags && !theirs.contains(tag)).map(String::as_str).collect();
        if !stale.is_empty() {
            git.change(host, &["tag", "--delete", "--"], &stale)?;
            done.note(format!("The following tags were removed from the local checkout: {}", stale.join(", ")));
            changes.insert("deleted_tags".into(), stale.into());
        }
        Ok(theirs.into_iter().filter(|tag| !ours.contains(tag)).collect())
    }

    fn fetch(&self, host: &Host, survey: &Survey, done: &mut Done, changes: &mut Map) -> Result<()> {
        let (state, git, mut new_tags) = (self.state, &self.remote.git, self.sync_tags(host, done, changes)?);
        if survey.has_goal && new_tags.is_empty() {
            return Ok(());
        }
        if state.fetch(host, git)? {
            done.note(format!("{} was fetched, resulting in updated refs", state.checkout.shown()));
        }
        let tags = git.names("tags")?;
        new_tags.retain(|tag| tags.contains(tag));
        changes.extend((!new_tags.is_empty()).then(|| ("new_tags".into(), new_tags.into())));
        if git.commit(&self.goal.hash)?.is_none() {
            return fail(format!(
                "Fetch did not successfully retrieve rev '{}' from {}",
                state.rev,
                state.checkout.shown()
            ));
        }
        Ok(())
    }

    fn switch(&self, host: &Host, survey: &Survey, done: &mut Done) -> Result<()> {
        let (git, Some((name, exists))) = (&self.remote.git, &survey.switch) else { return Ok(()) };
        if survey.is_dirty && !self.state.force_checkout {
            return fail(format!(
                "Local branch '{}' has uncommitted changes. Set 'force_checkout' to True to discard them and proceed.",
                survey.branch.as_deref().unwrap_or("None")
            ));
        }
        let tool =
            git.command(&["checkout", if self.state.force_checkout { "--force" } else { "--no-overwrite-ignore" }])?;
        if *exists {
            git.perform(host, &tool.args([name, "--"]))?;
            done.note(format!("'{name}' was checked out"));
        } else {
            git.perform(host, &tool.args(["-b", name, &self.goal.local_name, "--"]))?;
            done.note(format!("New branch '{name}' was checked out, with {} as a starting point", self.goal.label));
        }
        Ok(())
    }

    /// Returns a comment only where `update_head` stops it.
    pub fn apply(&self, host: &Host, survey: Survey, done: &mut Done, changes: &mut Map) -> Result<Option<String>> {
        let (state, git, goal) = (self.state, &self.remote.git, self.goal);
        let run = |words: &[&str]| git.perform(host, &git.command(words)?).map(drop);
        state.readdress(host, self.remote, done, changes)?;
        self.fetch(host, &survey, done, changes)?;
        if let Some(comment) = self.held_back(&survey) {
            return Ok(Some(comment));
        }
        let is_fast_forward = match survey.is_fast_forward {
            Some(known) if survey.has_goal => known,
            _ => self.descends(&survey)?,
        };
        if state.force_reset == Reset::Never && (survey.is_dirty || !is_fast_forward) {
            return self.refuse_to_lose_work(&survey);
        }
        self.switch(host, &survey, done)?;
        if !is_fast_forward {
            run(&["reset", "--hard", &goal.hash, "--"])?;
            changes.insert("forced update".into(), true.into());
            done.0.extend(survey.is_dirty.then(|| "Uncommitted changes were discarded".into()));
            done.note(format!("Repository was hard-reset to {}", goal.label));
        } else if survey.is_dirty {
            run(&["reset", "--hard"])?;
            done.note("Uncommitted changes were discarded");
        }
        let (is_behind, is_detached) =
            (!goal.is(git.commit("HEAD")?.as_ref()), git.branch().as_deref() == Some("HEAD"));
        let follows_branch = matches!(goal.kind, Kind::Head | Kind::Branch);
        if is_detached && follows_branch && (is_behind || goal.kind == Kind::Branch) {
            return fail("Unable to fast-forward, HEAD is detached");
        }
        // A branch without a commit can track nothing yet.
        let is_born = git.branch().is_some();
        if is_born {
            goal.track(host, git, done)?;
        }
        if is_behind {
            // Unlike a reset, a merge stops before it overwrites a file that git does not track.
            let may_overwrite = !follows_branch && state.force_reset != Reset::Never;
            let ignored =
                if state.force_reset == Reset::Never { "--no-overwrite-ignore" } else { "--overwrite-ignore" };
            if may_overwrite {
                run(&["reset", "--hard", &goal.hash])
            } else {
                run(&["merge", "--ff-only", ignored, &goal.hash])
            }?;
            done.note(if follows_branch {
                format!("Repository was fast-forwarded to {}", goal.label)
            } else {
                format!("Repository was reset to {} (fast-forward)", state.rev)
            });
        }
        if !is_born {
            goal.track(host, git, done)?;
        }
        state.update_submodules(host, git).map(|()| None)
    }
}

/// The remote as it is now, and how to reach it.
pub struct Remote {
    /// In the target, once that is a repository.
    pub git: Git,
    pub url: String,
    pub refs: Map,
    pub goal: Option<Goal>,
}
