//! Whole folders.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::paths::Name;
use crate::base::text::random_hex;
use crate::base::{Error, Result};
use crate::host::{Follow, Host, Observer, Ownership};
pub use crate::modules::common::walk;

/// Copies a file, link or folder with its modes, times, hard links and files' extended attributes.
/// What `owner` leaves open is taken from the original.
pub fn copy(host: &Host, from: &Path, info: &Metadata, to: &Path, owner: Ownership) -> Result<()> {
    let mut all = vec![(from.to_owned(), info.clone())];
    if info.is_dir() {
        all.extend(walk(host, from, None)?);
    }
    let place =
        |path: &Path| to.components().chain(path.strip_prefix(from).unwrap_or(path).components()).collect::<PathBuf>();
    let mut copies = HashMap::new();
    for (path, info) in &all {
        let copy = place(path);
        if info.is_dir() {
            // It is closed to others until it is full.
            host.make_folders(&copy, Follow::Folders, Ownership { mode: Some(0o700), ..Ownership::default() })?;
        } else if let Some(target) = host.link_target(path).filter(|_| info.is_symlink()) {
            host.make_link(&copy, &target, owner.or(Ownership::of(info)))?;
        } else if let Some(first) = copies.get(&(info.dev(), info.ino())).filter(|_| !host.exists(&copy)) {
            host.make_hard_link(&copy, PathBuf::as_path(first))?;
        } else {
            let mut draft = host.draft_copy(path, &copy, Follow::Folders, owner)?;
            draft.take_attributes_of(&host.open_regular(path)?)?;
            draft.commit()?;
            copies.extend((info.nlink() > 1).then_some(((info.dev(), info.ino()), copy)));
        }
    }
    for (path, info) in all.iter().rev() {
        let times = [Some((info.atime(), info.atime_nsec())), Some((info.mtime(), info.mtime_nsec()))];
        host.set_times(&place(path), Follow::Folders, times)?;
        if info.is_dir() {
            host.set_ownership(&place(path), Follow::Folders, owner.or(Ownership::of(info)))?;
        }
    }
    Ok(())
}

/// Has `build` make the new file, link or folder under a spare name, and only then puts it in place of `path`.
/// Returns whether there was an old one. After a failure the old one is as it was.
pub fn replace(host: &Host, path: &Path, build: &dyn Fn(&Path) -> Result<()>) -> Result<bool> {
    let spare = |ending: &str| Ok::<_, Error>(path.with_file_name(format!(".natron-{}{ending}", random_hex(8)?)));
    let (new, old, existed) = (spare(".new")?, spare(".old")?, host.info(path, false)?.is_some());
    let rename = |from: &Path, to: &Path| {
        let is_mounted = || Error::execution(format!("cannot replace {}: it is a mount point", path.display()));
        host.rename(from, to)?.then_some(()).ok_or_else(is_mounted)
    };
    let swap = || {
        if existed {
            rename(path, &old)?;
        }
        rename(&new, path).inspect_err(|_| drop(rename(&old, path)))
    };
    let outcome = build(&new).and_then(|()| swap());
    host.remove(if outcome.is_ok() { &old } else { &new })?;
    outcome.map(|()| existed)
}

/// Runs `work` with `paths` moved into a spare folder in `home`, and removes them once it has succeeded. After a failure,
/// what it left at those paths goes, and they come back. One on another file system than `home` is removed at once.
pub fn with_paths_cleared(
    host: &Host,
    paths: &[PathBuf],
    home: &Path,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (spare, mut cleared) = (home.join(format!(".natron-{}.old", random_hex(8)?)), Vec::new());
    let clear = |(number, path): (usize, &PathBuf)| {
        let (kept, private) = (spare.join(number.to_string()), Ownership { mode: Some(0o700), ..Ownership::default() });
        let exists = host.info(path, false)?.is_some();
        let is_kept =
            exists && host.make_folders(&spare, Follow::Folders, private).is_ok() && host.rename(path, &kept)?;
        if exists && !is_kept {
            host.remove(path)?;
        }
        cleared.push((path.clone(), is_kept.then_some(kept)));
        Ok(())
    };
    let outcome = paths.iter().enumerate().try_for_each(clear).and_then(|()| work());
    for (path, kept) in cleared.iter().rev().filter(|_| outcome.is_err()) {
        let restore = || host.remove(path).and_then(|_| kept.as_ref().map_or(Ok(true), |kept| host.rename(kept, path)));
        restore().map_err(|error| error.hint(format!("what was there before is in {}", spare.display())))?;
    }
    host.remove(&spare).and(outcome)
}

/// Renames, or between file systems copies and removes.
pub fn relocate(host: &Host, from: &Path, to: &Path) -> Result<()> {
    if let (false, Some(info)) = (host.rename(from, to)?, host.info(from, false)?) {
        copy(host, from, &info, to, own_unless_root(host))?;
        host.remove(from)?;
    }
    Ok(())
}

/// Only root can give copies their originals' owners.
pub fn own_unless_root(host: &Observer) -> Ownership {
    let (uid, gid) = host.own_ids();
    Ownership { uid: (uid != 0).then_some(uid), gid: (uid != 0).then_some(gid), mode: None }
}

/// `DIR/` reads as "into DIR", so a file must not take the place of all that it holds.
pub fn refuse_file_over_folder(host: &Observer, source: &Metadata, name: &Name) -> Result<()> {
    if !source.is_dir() && name.0.ends_with('/') && host.is_dir(name) {
        return Err(Error::execution(format!("Refusing to replace the directory {name} with a file"))
            .hint("end the name with the file's own, or drop the slash to replace the directory"));
    }
    Ok(())
}

/// Fails if removing `doomed` would take `source` with it.
pub fn refuse_to_lose(host: &Observer, source: &Path, doomed: &Path) -> Result<()> {
    let is_link = host.link_target(doomed.components().as_path()).is_some();
    if source.starts_with(doomed) || (!is_link && host.real_path(source).starts_with(host.real_path(doomed))) {
        let (source, doomed) = (source.display(), doomed.display());
        return Err(Error::execution(format!("Replacing {doomed} would remove the source {source}")));
    }
    Ok(())
}
