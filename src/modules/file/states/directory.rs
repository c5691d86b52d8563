//! `file.directory`.

use std::fmt::Write;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::clean::{self, Kept};
use super::layout::Patterns;
use super::{Windows, fail, require_absolute, user_or_owner};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Check, Ctx, Keywords, OneOrMany, Outcome, Probe, State, states};
use crate::host::{Follow, Ownership};
use crate::modules::file::functions::owner::{Mode, Owner};
use crate::modules::file::functions::paths::{Name, text};
use crate::modules::file::functions::tree::walk;

const RECURSE: [&str; 6] = ["user", "group", "mode", "ignore_files", "ignore_dirs", "silent"];

states! {
    /// Make a directory, and give it, and perhaps what it holds, an owner and mode.
    ///
    /// Example:
    ///
    ///     /srv/app:
    ///       file.directory:
    ///         - user: deploy
    ///         - mode: '0750'
    ///         - makedirs: True
    pub struct Directory as "file.directory", Reads {
        /// The directory.
        name: Name,
        /// The owner's name or id.
        user: Value = None,
        /// The group's name or id.
        group: Value = None,
        /// The mode of directories.
        dir_mode: Mode = None,
        /// Another name for `dir_mode`.
        mode: Mode = None,
        /// The mode of the files in it; `dir_mode` unless given.
        file_mode: Mode = None,
        /// What to set on all that it holds: user, group, mode. Add ignore_files, ignore_dirs or silent to taste.
        recurse: Value = None,
        /// How many levels `recurse` reaches.
        max_depth: Option<u32> = None,
        /// Leave the directory's own owner and mode alone.
        children_only: bool = false,
        /// Make the directories above it, with the same owner and mode.
        makedirs: bool = false,
        /// Remove all in it that no state under `require` manages.
        clean: bool = false,
        /// The states whose files `clean` spares.
        require: OneOrMany<Value> = None,
        /// Globs, or regular expressions after `E@`, of the paths that `clean` spares.
        exclude_pat: Patterns = None,
        /// Set the owner and mode of what links point to, not of the links.
        follow_symlinks: bool = false,
        /// Remove a file or link that is in the way.
        force: bool = false,
        /// Rename a file or link that is in the way to this.
        backupname: Option<Name> = None,
        /// If false, a link to a directory is in the way.
        allow_symlink: bool = true,
        _windows: Windows,
        /// Ignored, as in Salt.
        kwargs: Keywords,
    }
}

/// One directory and what is asked of it.
pub struct Folder {
    name: Name,
    owner: Owner,
    makedirs: bool,
    follow: Follow,
    children_only: bool,
}

#[derive(Default)]
pub struct DirectoryPlan {
    /// What is in the way goes first, to this path or for good.
    clears: Option<Option<PathBuf>>,
    is_new: bool,
    /// Each path that needs another owner or mode, and the report of that.
    fixes: Vec<(PathBuf, Ownership, Map)>,
    strays: Vec<PathBuf>,
    /// By path, as a dry run reports them. A real run repeats them.
    findings: Map,
    /// What a real run reports besides.
    notes: Map,
    is_silent: bool,
}

impl Folder {
    pub fn plain(name: Name, owner: Owner) -> Self {
        Self { name, owner, makedirs: true, follow: Follow::Folders, children_only: false }
    }

    pub fn check(&self, probe: &Probe) -> Result<Check<DirectoryPlan>> {
        if probe.host().exists(&*self.name) && !probe.host().is_dir(&self.name) {
            return fail(format!("Specified location {} exists and is a file", self.name));
        }
        self.conclude(probe, DirectoryPlan::default(), Vec::new())
    }

    fn compare(
        &self,
        probe: &Probe,
        path: &Path,
        info: Metadata,
        owner: &Owner,
        plan: &mut DirectoryPlan,
    ) -> Result<()> {
        let is_followed = info.is_symlink() && self.follow.reaches_target();
        let info = if is_followed { probe.host().info(path, true)? } else { Some(info) };
        let Some(info) = info else { return Ok(()) };
        let owner = owner.with_mode(owner.ids.mode.filter(|_| !info.is_symlink()));
        let changes = owner.changes(Ownership::of(&info));
        if !changes.is_empty() {
            plan.findings.insert(text(path).into(), changes.clone().into());
            // A new owner would clear the set-id bits.
            let mode = owner.ids.mode.or(Ownership::of(&info).mode);
            plan.fixes.push((path.to_owned(), Ownership { mode, ..owner.ids }, changes));
        }
        Ok(())
    }

    fn conclude(&self, probe: &Probe, mut plan: DirectoryPlan, strays: Vec<PathBuf>) -> Result<Check<DirectoryPlan>> {
        let (host, name) = (probe.host(), &self.name);
        plan.is_new = plan.clears.is_some() || !host.is_dir(name);
        if plan.is_new {
            plan.findings.insert((&name.0).into(), map! { "directory" => "new" }.into());
        } else if let Some(info) = host.info(name, false)?.filter(|_| !self.children_only) {
            let inner = std::mem::take(&mut plan.fixes);
            self.compare(probe, name, info, &self.owner, &mut plan)?;
            plan.fixes.extend(inner);
        }
        plan.findings
            .extend(strays.iter().map(|path| (text(path).into(), map! { "removed" => "Removed due to clean" }.into())));
        plan.strays = strays;
        let mut comment = String::from("The following files will be changed:\n");
        for (path, changes) in &plan.findings {
            for (key, value) in changes.as_map().into_iter().flatten() {
                let _ = writeln!(comment, "{path}: {key} - {value}");
            }
        }
        let is_right = format!("The directory {name} is in the correct state");
        let preview = match plan.findings.is_empty() {
            true => Outcome::settled(true, &is_right, Map::new()),
            false => Outcome::pending(comment, plan.findings.clone()),
        };
        let has_folder = self.makedirs || name.parent().is_none_or(|folder| host.is_dir(folder));
        Ok(match self.owner.lack() {
            Some(why) => Check::Unmet { why, preview },
            None if plan.findings.is_empty() => Check::Satisfied(is_right),
            None if !has_folder => Check::Unmet { why: format!("No directory to create {name} in"), preview },
            None => Check::Change(plan, preview),
        })
    }

    pub fn apply(&self, plan: DirectoryPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, name) = (cx.host(), &self.name);
        match &plan.clears {
            Some(Some(backup)) if !host.remove(backup).and_then(|_| host.rename(name, backup))? => {
                return fail(format!(
                    "Unable to rename {name} to {}, which is on another file system",
                    backup.display()
                ));
            }
            Some(None) => drop(host.remove(name)?),
            _ => {}
        }
        changes.extend(plan.notes);
        if plan.is_new {
            host.make_folders(name, self.follow, self.owner.ids)?;
            changes.extend(plan.findings);
            return Ok(String::new());
        }
        if plan.is_silent {
            changes.insert("recursion".into(), "Changes silenced".into());
        }
        for (path, ids, report) in plan.fixes {
            // Something that is in use may well be gone by now.
            if let Err(error) = host.set_ownership(&path, self.follow, ids) {
                host.info(&path, false)?.map_or(Ok(()), |_| Err(error))?;
            }
            if !plan.is_silent {
                changes.insert(text(&path).into(), report.clone().into());
            }
            if !(plan.is_silent && path == **name) {
                changes.extend(report);
            }
        }
        clean::remove(cx, &plan.strays, changes)?;
        changes.extend(plan.findings.into_iter().filter(|_| !plan.is_silent));
        Ok(match () {
            () if !plan.strays.is_empty() => format!("Files cleaned from directory {name}"),
            () if self.children_only => format!("Directory {name}/* updated"),
            () => format!("Directory {name} updated"),
        })
    }
}

impl Directory {
    fn folder(&self, probe: &Probe) -> Folder {
        let name = Some(self.name.0.trim_end_matches('/')).filter(|name| !name.is_empty()).unwrap_or(&self.name.0);
        let user = user_or_owner(&self.user, &self.kwargs);
        Folder {
            name: Name(name.into()),
            owner: Owner::new(probe.host(), user, &self.group, self.dir_mode.bits.or(self.mode.bits)),
            makedirs: self.makedirs,
            follow: Follow::from_argument(Some(self.follow_symlinks)),
            children_only: self.children_only,
        }
    }

    fn recurse_words(&self) -> Result<Vec<&str>> {
        let words = match self.recurse.as_list() {
            None if self.recurse.is_truthy() => return fail("\"recurse\" must be formed as a list of strings"),
            words => words.unwrap_or_default().iter().map(|word| word.as_str().filter(|word| RECURSE.contains(word))),
        };
        match words.collect::<Option<Vec<_>>>() {
            None => fail(format!("Types for \"recurse\" limited to \"{}\".", RECURSE.join("\", \""))),
            Some(words) if words.contains(&"ignore_files") && words.contains(&"ignore_dirs") => {
                fail("Must not specify \"recurse\" options \"ignore_files\" and \"ignore_dirs\" at the same time.")
            }
            Some(words) => Ok(words),
        }
    }

    fn compare_content(&self, probe: &Probe, folder: &Folder, words: &[&str], plan: &mut DirectoryPlan) -> Result<()> {
        let Ownership { uid, gid, mode } = folder.owner.ids;
        let asked = |word: &str, part: Option<u32>| part.filter(|_| words.contains(&word));
        let ids = Ownership { uid: asked("user", uid), gid: asked("group", gid), mode: asked("mode", mode) };
        let of_folders = Owner { ids, ..folder.owner.clone() };
        let of_files = of_folders.with_mode(asked("mode", self.file_mode.bits.or(mode)));
        for (path, info) in walk(probe.host(), &folder.name, self.max_depth)? {
            let is_folder = info.is_dir() || (info.is_symlink() && probe.host().is_dir(&path));
            if !words.contains(if is_folder { &"ignore_dirs" } else { &"ignore_files" }) {
                folder.compare(probe, &path, info, if is_folder { &of_folders } else { &of_files }, plan)?;
            }
        }
        Ok(())
    }

    /// Plans for a file or link where the directory should be.
    fn check_obstacle(&self, probe: &Probe, folder: &Folder, kind: &str) -> Result<Check<DirectoryPlan>> {
        let (name, mut plan) = (&folder.name, DirectoryPlan::default());
        let mut changes = Map::new();
        let mut comment = None;
        if let Some(backup) = &self.backupname {
            require_absolute(backup, "directory")?;
            if probe.host().info(backup, false)?.is_some() {
                if !self.force || name.starts_with(&**backup) {
                    return fail(format!("File exists where the backup target {backup} should go"));
                }
                changes = map! { "forced" => format!("Existing file at backup path {backup} would be removed") };
            }
            changes.insert("backup".into(), format!("{name} would be renamed to {backup}").into());
            comment = Some(format!("{name} would be backed up and replaced with a new directory"));
        } else if self.force {
            changes = map! { "forced" => format!("{kind} would be forcibly replaced") };
            plan.notes = map! { "forced" => format!("{kind} was forcibly replaced") };
        } else {
            return fail(format!("Specified location {name} exists and is a {}", kind.to_lowercase()));
        }
        plan.clears = Some(self.backupname.as_ref().map(|backup| backup.to_path_buf()));
        let mut check = folder.conclude(probe, plan, Vec::new())?;
        if let Check::Change(_, preview) | Check::Unmet { preview, .. } = &mut check {
            changes.append(&mut preview.changes);
            *preview = Outcome::pending(comment.unwrap_or_else(|| preview.comment.clone()), changes);
        }
        Ok(check)
    }
}

impl State for Directory {
    type Plan = (Folder, DirectoryPlan);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (host, folder, words) = (probe.host(), self.folder(probe), self.recurse_words()?);
        let name = &folder.name;
        require_absolute(name, "directory")?;
        if self.max_depth.is_some() && self.clean {
            return fail("Cannot specify both max_depth and clean");
        }
        let check = if host.exists(&**name) && !host.is_dir(name) {
            self.check_obstacle(probe, &folder, "File")?
        } else if host.link_target(name).is_some() && (self.force || !self.allow_symlink) {
            self.check_obstacle(probe, &folder, "Symlink")?
        } else {
            let mut plan = DirectoryPlan { is_silent: words.contains(&"silent"), ..DirectoryPlan::default() };
            if !words.is_empty() {
                self.compare_content(probe, &folder, &words, &mut plan)?;
            }
            let kept = self.clean.then(|| Kept::required(probe, name, &self.require.0)).transpose()?;
            let strays = kept.map(|kept| kept.strays(probe, name, &self.exclude_pat)).transpose()?;
            folder.conclude(probe, plan, strays.unwrap_or_default())?
        };
        Ok(check.map(|plan| (folder, plan)))
    }

    fn apply(&self, (folder, plan): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (is_new, words) = (plan.is_new, self.recurse_words()?);
        let comment = folder.apply(plan, cx, changes)?;
        let ids = [("group", folder.owner.ids.gid), ("user", folder.owner.ids.uid)];
        match ids.iter().find(|(word, id)| !is_new && id.is_none() && words.contains(word)) {
            Some((word, _)) => {
                fail(format!("{word} not specified, but configured as a target for recursive ownership management"))
            }
            None => Ok(comment),
        }
    }
}
