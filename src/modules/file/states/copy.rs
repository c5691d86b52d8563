//! `file.copy` and `file.touch`.

use std::fs::Metadata;
use std::path::Path;

use super::{require_absolute, user_or_owner};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, states};
use crate::host::{Follow, Ownership};
use crate::modules::file::functions::owner::{Mode, Owner, folder_mode};
use crate::modules::file::functions::paths::{Name, basename, dirname, join};
use crate::modules::file::functions::{alter, checksum, tree};

states! {
    /// Copy a file or directory that is on the host, unless the copy exists.
    pub struct Copy as "file.copy", Reads {
        /// The copy.
        name: Name,
        /// The original.
        source: Name,
        /// Replace what is there, on every run.
        force: bool = false,
        /// Make the directories above the copy.
        makedirs: bool = false,
        /// Give the copy the original's owner, group and mode.
        preserve: bool = false,
        /// The copy's owner; the running user unless given.
        user: Value = None,
        /// Its group; that user's own unless given.
        group: Value = None,
        /// Its mode; the original's unless given.
        mode: Mode = None,
        /// The mode of the directories that `makedirs` makes.
        dir_mode: Mode = None,
        /// If `name` is a directory, put the copy into it.
        subdir: bool = false,
        /// Ignored, as in Salt.
        kwargs: Keywords,
    }

    /// Make an empty file, or set the times of one that exists, on every run.
    pub struct Touch as "file.touch", Reads {
        touch: alter::Touch,
        /// Make the directories above it.
        makedirs: bool = false,
    }
}

pub struct CopyPlan {
    name: Name,
    original: Metadata,
    owner: Owner,
}

impl State for Copy {
    type Plan = CopyPlan;

    fn check(&self, probe: &Probe) -> Result<Check<CopyPlan>> {
        let (host, source) = (probe.host(), &self.source);
        require_absolute(&self.name, "copy")?;
        let Some(original) = host.info(source, true)? else {
            return Err(Error::absent(format!("Source file \"{source}\" is not present")));
        };
        let like = Ownership::of(&original);
        let owner = match self.preserve {
            true => Owner { ids: like, ..Owner::default() },
            false => {
                let owner = Owner::or_usual(host, user_or_owner(&self.user, &self.kwargs), &self.group, self.mode.bits);
                owner.with_mode(if original.is_dir() { owner.ids.or(like) } else { owner.ids.for_copy_of(like) }.mode)
            }
        };
        let is_inside = self.subdir && host.is_dir(&self.name);
        let name = if is_inside {
            Name(join(&self.name.0, basename(source.0.trim_end_matches('/'))))
        } else {
            self.name.clone()
        };
        if host.info(&name, false)?.is_some() {
            if !self.force {
                return Ok(Check::Satisfied(format!("The target file \"{name}\" exists and will not be overwritten")));
            }
            tree::refuse_to_lose(host, source, &name)?;
            tree::refuse_file_over_folder(host, &original, &name)?;
        }
        let preview = Outcome::pending(format!("File \"{source}\" is set to be copied to \"{name}\""), Map::new());
        let folder = dirname(name.0.trim_end_matches('/'));
        let lacks_folder = !self.makedirs && !host.is_dir(Path::new(folder));
        Ok(match owner.lack().or(lacks_folder.then(|| format!("The target directory {folder} is not present"))) {
            Some(why) => Check::Unmet { why, preview },
            None => Check::Change(CopyPlan { name, original, owner }, preview),
        })
    }

    fn apply(&self, CopyPlan { name, original, owner }: CopyPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, source, ids) = (cx.host(), &self.source, owner.ids);
        let sum = |path: &Path| checksum::of_file(host, path, "sha256").ok();
        let is_same = sum(&name).is_some_and(|old| Some(old) == sum(source));
        let mode = self.dir_mode.bits.or(ids.mode.map(folder_mode));
        host.make_folders(name.parent().unwrap_or(&name), Follow::Folders, Ownership { mode, ..ids })?;
        let copy = |to: &Path| {
            if !original.is_dir() {
                return host.copy_file(source, to, Follow::Folders, ids);
            }
            let owner = if self.preserve { tree::own_unless_root(host) } else { Ownership { mode: None, ..ids } };
            tree::copy(host, source, &original, to, owner)?;
            host.set_ownership(to, Follow::Folders, ids)
        };
        if !original.is_dir() && host.is_file(&name) {
            copy(&name)?;
        } else {
            tree::replace(host, name.components().as_path(), &copy)?;
        }
        *changes = map! { &name.0 => &source.0 };
        if !self.preserve {
            let (uid, gid) = host.own_ids();
            changes.extend(owner.changes(Ownership { uid: Some(uid), gid: Some(gid), ..Ownership::of(&original) }));
        }
        let note = if is_same { " - files are identical but force flag is set" } else { "" };
        Ok(format!("Copied \"{source}\" to \"{}\"{note}", self.name))
    }
}

impl State for Touch {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let (alter::Touch { name, atime, mtime }, host) = (&self.touch, probe.host());
        require_absolute(name, "touch")?;
        let preview = if !host.exists(&**name) {
            Outcome::pending(format!("File {name} is set to be created"), map! { "new" => &name.0 })
        } else if atime.or(*mtime).is_some() {
            Outcome::pending(format!("Times set to be updated on file {name}"), map! { "touched" => &name.0 })
        } else {
            Outcome::settled(true, format!("File {name} exists and has the correct times"), map! { "new" => &name.0 })
        };
        if !self.makedirs && !host.is_dir(Path::new(dirname(&name.0))) {
            return Ok(Check::Unmet { why: format!("Directory not present to touch file {name}"), preview });
        }
        Ok(Check::Change((), preview))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, name) = (cx.host(), &self.touch.name);
        host.make_folders(Path::new(dirname(&name.0)), Follow::Folders, Ownership::default())?;
        let before = host.info(name, true)?;
        self.touch.perform(host)?;
        changes.insert(if before.is_some() { "touched" } else { "new" }.into(), (&name.0).into());
        Ok(match before {
            Some(info) => format!("Updated times on {} {name}", if info.is_dir() { "directory" } else { "file" }),
            None => format!("Created empty file {name}"),
        })
    }
}
