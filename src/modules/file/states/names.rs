//! States that give a file another name: `file.hardlink` and `file.rename`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{fail, require_absolute, require_name, user_or_owner};
use crate::base::pattern::Regex;
use crate::base::text::random_hex;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, states};
use crate::host::{Follow, Observer, Ownership};
use crate::modules::file::functions::owner::{Mode, Owner};
use crate::modules::file::functions::paths::{Name, basename, dirname};
use crate::modules::file::functions::tree;

states! {
    /// Make a hard link. It replaces another in one step.
    pub struct Hardlink as "file.hardlink", Reads {
        /// The link.
        name: Name,
        /// The file.
        target: Name,
        /// Replace a file that has no other name.
        force: bool = false,
        /// Make the directories above the link.
        makedirs: bool = false,
        /// Their owner; the running user unless given.
        user: Value = None,
        /// Their group; that user's own unless given.
        group: Value = None,
        /// Their mode.
        dir_mode: Mode = None,
        /// Ignored, as in Salt.
        kwargs: Keywords,
    }

    /// Move a file, link or directory, if it is still there.
    pub struct Rename as "file.rename", Reads {
        /// The new path. `$NAME` stands for an environment variable, if there is one.
        name: Name,
        /// The old path.
        source: Name,
        /// Replace what is at the new path.
        force: bool = false,
        /// Make the directories above the new path.
        makedirs: bool = false,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }
}

#[derive(PartialEq)]
pub enum Linking {
    Leave,
    Create,
    Retarget,
    Force,
}

impl State for Hardlink {
    /// With the owner of new directories.
    type Plan = (Linking, Ownership);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (Self { name, target, .. }, host) = (self, probe.host());
        require_name(name, "hardlink")?;
        let owner = Owner::or_usual(host, user_or_owner(&self.user, &self.kwargs), &self.group, self.dir_mode.bits);
        let [no_user, no_group] = owner.unknown();
        let faults = [
            no_user.then(|| format!("User {} does not exist", owner.user)),
            no_group.then(|| format!("Group {} does not exist", owner.group)),
            (!name.is_absolute()).then(|| format!("Specified file {name} is not an absolute path")),
            (!target.is_absolute()).then(|| format!("Specified target {target} is not an absolute path")),
        ];
        let faults: Vec<_> = faults.into_iter().flatten().collect();
        if !faults.is_empty() {
            return fail(faults.join(". ") + if faults.len() > 1 { "." } else { "" });
        }
        let Some(file) = host.info(target, false)?.filter(|_| host.exists(&**target)) else {
            return Err(Error::absent(format!("Target {target} for hard link does not exist")));
        };
        if let Some((way, folder)) = [("from", target), ("to", name)].into_iter().find(|(_, path)| host.is_dir(path)) {
            return fail(format!("Unable to hard link {way} directory {folder}"));
        }
        let (linking, comment, changes) = match host.info(name, false)? {
            None => (
                Linking::Create,
                format!("Hard link {name} to {target} is set for creation"),
                map! { "new" => &name.0 },
            ),
            Some(now) if (now.dev(), now.ino()) == (file.dev(), file.ino()) => {
                (Linking::Leave, format!("The hard link {name} is presently targetting {target}"), Map::new())
            }
            Some(now) if now.nlink() > 1 => (
                Linking::Retarget,
                format!("Link {name} target is set to be changed to {target}"),
                map! { "change" => &name.0 },
            ),
            Some(_) if self.force => {
                let comment = format!(
                    "The file or directory {name} is set for removal to make way for a new hard link targeting {target}"
                );
                (Linking::Force, comment, Map::new())
            }
            Some(_) => {
                let comment = format!(
                    "File or directory exists where the hard link {name} should be. Did you mean to use force?"
                );
                let why = format!("File exists where the hard link {name} should be");
                return Ok(Check::Unmet { why, preview: Outcome::settled(false, comment, Map::new()) });
            }
        };
        let preview =
            Outcome { result: (linking == Linking::Leave).then_some(true), ..Outcome::pending(comment, changes) };
        let folder = dirname(&name.0);
        Ok(if self.makedirs || host.is_dir(folder.as_ref()) {
            Check::Change((linking, owner.ids), preview)
        } else {
            Check::Unmet { why: format!("Directory {folder} for hard link is not present"), preview }
        })
    }

    fn apply(&self, (linking, owner): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (Self { name, target, .. }, host) = (self, cx.host());
        if linking == Linking::Leave {
            return Ok(format!("Target of hard link {name} is already pointing to {target}"));
        }
        host.make_folders(dirname(&name.0).as_ref(), Follow::Folders, owner)?;
        let spare = name.with_file_name(format!(".natron-{}", random_hex(8)?));
        let link = host.make_hard_link(&spare, target).and_then(|()| host.rename(&spare, name));
        host.remove(&spare)?;
        link.map_err(|error| error.at(format!("Unable to create new hard link {name} -> {target}")))?;
        if linking == Linking::Force {
            changes.insert("forced".into(), "File for hard link was forcibly replaced".into());
        }
        changes.insert("new".into(), (&name.0).into());
        let done = if linking == Linking::Retarget { "Set target of" } else { "Created new" };
        Ok(format!("{done} hard link {name} -> {target}"))
    }
}

/// Python's `os.path.expandvars`: a variable that is not set stays as it is.
fn with_variables(path: &Name) -> Result<Name> {
    let (variable, mut parts) = (Regex::new(r"([A-Za-z0-9_]+)|\{([^}]*)\}")?, path.0.split('$'));
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let known = variable
            .groups(part, true)?
            .and_then(|groups| Some(Observer.variable(groups[1].or(groups[2])?)? + &part[groups[0]?.len()..]));
        expanded += &known.unwrap_or_else(|| format!("${part}"));
    }
    Ok(Name(expanded))
}

impl State for Rename {
    /// The old path and the new.
    type Plan = (Name, Name);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (host, name, source) = (probe.host(), with_variables(&self.name)?, with_variables(&self.source)?);
        require_absolute(&name, "rename")?;
        let Some(old) = host.info(&source, false)? else {
            return Ok(Check::Satisfied(format!("Source file \"{source}\" has already been moved out of place")));
        };
        if let Some(new) = host.info(&name, false)? {
            if !self.force {
                return Ok(Check::Satisfied(format!("The target file \"{name}\" exists and will not be overwritten")));
            }
            tree::refuse_to_lose(host, &source, &name)?;
            tree::refuse_file_over_folder(host, &host.info(&source, true)?.unwrap_or(old.clone()), &name)?;
            if (old.dev(), old.ino(), old.nlink()) == (new.dev(), new.ino(), 1) {
                return fail(format!("Replacing {name} would remove the source {source}"));
            }
        }
        if host.link_target(&source).is_none()
            && host.real_path(Path::new(dirname(&name.0))).starts_with(host.real_path(&source))
        {
            return fail(format!("Failed to move \"{source}\" to \"{name}\", which is inside it"));
        }
        let preview = Outcome::pending(format!("File \"{source}\" is set to be moved to \"{name}\""), Map::new());
        let folder = dirname(&name.0);
        Ok(if self.makedirs || host.is_dir(folder.as_ref()) {
            Check::Change((source, name), preview)
        } else {
            Check::Unmet { why: format!("The target directory {folder} is not present"), preview }
        })
    }

    fn apply(&self, (source, name): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let host = cx.host();
        let [old, new] = [host.info(&source, false)?, host.info(&name, false)?];
        match old.zip(new) {
            // A copy may fail halfway, so what is in the way stays until it is whole.
            Some((old, new)) if old.dev() != new.dev() && !name.0.ends_with('/') => {
                tree::replace(host, &name, &|to| tree::copy(host, &source, &old, to, tree::own_unless_root(host)))?;
                host.remove(&source)?;
            }
            // Otherwise the rename itself replaces it, in one step. Between two names of one file it would do nothing.
            Some((old, new)) if old.is_dir() || new.is_dir() || old.ino() == new.ino() => drop(host.remove(&name)?),
            _ => {}
        }
        host.make_folders(dirname(&name.0).as_ref(), Follow::Folders, Ownership::default())?;
        let place = if name.0.ends_with('/') {
            name.join(basename(source.0.trim_end_matches('/')))
        } else {
            name.to_path_buf()
        };
        tree::relocate(host, &source, &place)
            .map_err(|error| error.at(format!("Failed to move \"{source}\" to \"{name}\"")))?;
        *changes = map! { &name.0 => &source.0 };
        Ok(format!("Moved \"{source}\" to \"{name}\""))
    }
}
