//! `file.symlink`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Windows, fail, require_absolute, user_or_owner};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, Keywords, Outcome, Probe, State, states};
use crate::host::{Follow, Ownership};
use crate::modules::file::functions::owner::{Mode, Owner, group_name, user_name};
use crate::modules::file::functions::paths::{Name, dirname, normpath, text};
use crate::modules::file::functions::tree;

states! {
    /// Make a symbolic link. It replaces another in one step.
    ///
    /// Example:
    ///
    ///     /srv/app/current:
    ///       file.symlink:
    ///         - target: /srv/app/releases/42
    pub struct Symlink as "file.symlink", Reads {
        /// The link.
        name: Name,
        /// What it points to.
        target: String,
        /// Replace a file or directory that is in the way, or what is at `backupname`.
        force: bool = false,
        /// Move a file or directory that is in the way to this path, or to this name beside it.
        backupname: Option<String> = None,
        /// Make the directories above the link.
        makedirs: bool = false,
        /// The link's owner; the running user unless given.
        user: Value = None,
        /// Its group; that user's own unless given.
        group: Value = None,
        /// The mode of the directories that `makedirs` makes.
        mode: Mode = None,
        /// Replace a file that is in the way.
        atomic: bool = false,
        /// Fail if `backupname` is on another file system.
        disallow_copy_and_unlink: bool = false,
        /// Unless they are given, keep the owner and group of the link that is there.
        inherit_user_and_group: bool = false,
        _follow_symlinks: Ignored = true,
        _windows: Windows,
        /// Ignored, as in Salt.
        kwargs: Keywords,
    }
}

pub struct Link {
    name: Name,
    target: String,
    owner: Owner,
    force: bool,
    atomic: bool,
    makedirs: bool,
    backupname: Option<String>,
    only_renames: bool,
}

pub enum SymlinkPlan {
    Leave,
    Own,
    Make { backup: Option<PathBuf> },
}

impl Link {
    pub fn plain(name: Name, target: String, owner: Owner, force: bool) -> Self {
        Self { name, target, owner, force, atomic: false, makedirs: true, backupname: None, only_renames: false }
    }

    fn owners(&self) -> String {
        format!("{}:{}", self.owner.user, self.owner.group)
    }

    pub fn check(&self, probe: &Probe) -> Result<Check<SymlinkPlan>> {
        let (Self { name, target, owner, .. }, host) = (self, probe.host());
        if normpath(&text(&name.parent().unwrap_or(name).join(target))) == normpath(&name.0) {
            return Err(Error::execution(format!("The symlink {name} would point to itself")));
        }
        let accounts = [("User", &owner.user), ("Group", &owner.group)].into_iter().zip(owner.unknown());
        let lacks: Vec<_> =
            accounts.filter(|it| it.1).map(|((kind, name), _)| format!("{kind} {name} does not exist")).collect();
        let mut why = (!lacks.is_empty()).then(|| lacks.join(". ") + if lacks.len() > 1 { "." } else { "" });
        let make = SymlinkPlan::Make { backup: None };
        let (plan, mut preview) = match (host.info(name, false)?, host.link_target(name)) {
            (None, _) => (
                make,
                Outcome::pending(format!("Symlink {name} to {target} is set for creation"), map! { "new" => &name.0 }),
            ),
            (Some(info), Some(now)) if normpath(&text(&now)) == normpath(target) => {
                let comment = format!("The symlink {name} is present");
                if owner.with_mode(None).changes(Ownership::of(&info)).is_empty() {
                    (SymlinkPlan::Leave, Outcome::settled(true, comment, Map::new()))
                } else {
                    let now = format!("{}:{}", user_name(host, info.uid()), group_name(host, info.gid()));
                    let comment = format!(
                        "{comment}, but the ownership of the symlink would be changed from {now} to {}",
                        self.owners()
                    );
                    (SymlinkPlan::Own, Outcome::pending(comment, map! { "ownership" => now }))
                }
            }
            (_, Some(_)) => (
                make,
                Outcome::pending(
                    format!("Link {name} target is set to be changed to {target}"),
                    map! { "change" => &name.0 },
                ),
            ),
            (Some(info), None) => {
                let way = self.make_way(probe, info.is_dir());
                why = why.or(way.as_ref().err().map(ToString::to_string));
                let preview = if self.force || way.is_ok() {
                    let comment = format!(
                        "The file or directory {name} is set for removal to make way for a new symlink targeting {target}"
                    );
                    Outcome::pending(comment, Map::new())
                } else {
                    let comment = format!(
                        "File or directory exists where the symlink {name} should be. Did you mean to use force?"
                    );
                    Outcome::settled(false, comment, Map::new())
                };
                (SymlinkPlan::Make { backup: way.unwrap_or_default() }, preview)
            }
        };
        let folder = dirname(&name.0);
        if !host.is_dir(Path::new(folder)) {
            let lack = format!("Directory {folder} for symlink is not present");
            preview.comment += &if self.makedirs { format!("\n{folder} will be created") } else { format!("\n{lack}") };
            why = why.or((!self.makedirs).then_some(lack));
        }
        Ok(match why {
            Some(why) => Check::Unmet { why, preview },
            None => Check::Change(plan, preview),
        })
    }

    /// Where what is in the way goes; `None` if the link may replace it.
    fn make_way(&self, probe: &Probe, is_folder: bool) -> Result<Option<PathBuf>> {
        let Self { name, target, .. } = self;
        let Some(backup) = &self.backupname else {
            return match (is_folder, self.force || self.atomic) {
                (false, true) => Ok(None),
                (true, true) if self.force => {
                    let target = name.parent().unwrap_or(name).join(target);
                    tree::refuse_to_lose(probe.host(), Path::new(&normpath(&text(&target))), name).map(|()| None)
                }
                (true, true) => fail(format!(
                    "Unable to create new symlink {name} -> {target}: [Errno 21] Is a directory: '{name}'"
                )),
                (_, false) => fail(format!(
                    "{} exists where the symlink {name} should be",
                    if is_folder { "Directory" } else { "File" }
                )),
            };
        };
        let path = name.with_file_name(backup);
        if (!backup.starts_with('/') && backup.contains('/')) || matches!(&**backup, "" | "." | "..") {
            return fail(format!("Backupname must be an absolute path or a file name: {backup}"));
        }
        if probe.host().info(&path, false)?.is_some() && !self.force {
            return fail(format!(
                "Symlink & backup dest exists and Force not set. {name} -> {target} - backup: {}",
                path.display()
            ));
        }
        tree::refuse_to_lose(probe.host(), name, &path).map(|()| Some(path))
    }

    pub fn apply(&self, plan: SymlinkPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (Self { name, target, owner, .. }, host) = (self, cx.host());
        let backup = match plan {
            SymlinkPlan::Leave => return Ok(format!("Symlink {name} is present and owned by {}", self.owners())),
            SymlinkPlan::Own => {
                host.set_ownership(name, Follow::Folders, owner.with_mode(None).ids)?;
                changes.insert("ownership".into(), self.owners().into());
                return Ok(format!("Set ownership of symlink {name} to {}", self.owners()));
            }
            SymlinkPlan::Make { backup } => backup,
        };
        host.make_folders(Path::new(dirname(&name.0)), Follow::Folders, owner.ids)?;
        if let Some(backup) = backup {
            host.remove(&backup)?;
            if !self.only_renames {
                tree::relocate(host, name, &backup)?;
            } else if !host.rename(name, &backup)? {
                return fail(format!(
                    "Unable to rename {name} to backup {}, which is on another file system",
                    backup.display()
                ));
            }
        }
        let link = |at: &Path| host.make_link(at, Path::new(target), owner.with_mode(None).ids);
        if host.info(name, false)?.is_some_and(|old| old.is_dir()) {
            tree::replace(host, name.components().as_path(), &link)?;
        } else {
            link(name)?;
        }
        changes.insert("new".into(), (&name.0).into());
        Ok(format!("Created new symlink {name} -> {target}"))
    }
}

impl State for Symlink {
    type Plan = (Link, SymlinkPlan);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let host = probe.host();
        require_absolute(&self.name, "symlink")?;
        let (mut user, mut group) = (user_or_owner(&self.user, &self.kwargs).clone(), self.group.clone());
        if let Some(link) =
            host.info(&self.name, false)?.filter(|info| info.is_symlink() && self.inherit_user_and_group)
        {
            user = if user.is_null() { user_name(host, link.uid()) } else { user };
            group = if group.is_null() { group_name(host, link.gid()) } else { group };
        }
        let link = Link {
            atomic: self.atomic,
            makedirs: self.makedirs,
            backupname: self.backupname.clone(),
            only_renames: self.disallow_copy_and_unlink,
            ..Link::plain(
                self.name.clone(),
                self.target.clone(),
                Owner::or_usual(host, &user, &group, self.mode.bits),
                self.force,
            )
        };
        Ok(link.check(probe)?.map(|plan| (link, plan)))
    }

    fn apply(&self, (link, plan): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        link.apply(plan, cx, changes)
    }
}
