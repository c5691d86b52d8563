//! Whole folders.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::host::{Follow, Host, Observer, Ownership};
use crate::value::text::random_hex;
use crate::value::{Error, Result, Sorting};

/// All that is below `top`, down to `levels`, with each folder before its content. No link is followed.
pub fn walk(host: &Observer, top: &Path, levels: Option<u32>) -> Result<Vec<(PathBuf, Metadata)>> {
    let (mut all, mut pending) = (Vec::new(), vec![(top.to_owned(), 0)]);
    while let Some((folder, depth)) = pending.pop() {
        if levels.is_none_or(|levels| depth < levels) && host.is_dir(&folder) {
            let mut children = host.children(&folder)?;
            children.arrange_by_key(|(_, info)| info.is_dir());
            let folders = children.iter().rev().filter(|(_, info)| info.is_dir());
            pending.extend(folders.map(|(path, _)| (path.clone(), depth + 1)));
            all.extend(children);
        }
    }
    Ok(all)
}

/// Copies a file, link or folder with its modes and times. What `owner` leaves open is taken from the original.
pub fn copy(host: &Host, from: &Path, info: &Metadata, to: &Path, owner: Ownership) -> Result<()> {
    let mut all = vec![(from.to_owned(), info.clone())];
    if info.is_dir() {
        all.extend(walk(host, from, None)?);
    }
    let place =
        |path: &Path| to.components().chain(path.strip_prefix(from).unwrap_or(path).components()).collect::<PathBuf>();
    for (path, info) in &all {
        let (copy, wanted) = (place(path), owner.or(Ownership::of(info)));
        if info.is_dir() {
            // It is closed to others until it is full.
            host.make_folders(&copy, Follow::Folders, Ownership { mode: Some(0o700), ..Ownership::default() })?;
        } else if let Some(target) = host.link_target(path).filter(|_| info.is_symlink()) {
            host.make_link(&copy, &target, wanted)?;
        } else {
            host.copy_file(path, &copy, Follow::Folders, wanted)?;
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

/// Fails if removing `doomed` would take `source` with it.
pub fn refuse_to_lose(host: &Observer, source: &Path, doomed: &Path) -> Result<()> {
    let is_link = host.link_target(doomed.components().as_path()).is_some();
    if source.starts_with(doomed) || (!is_link && host.real_path(source).starts_with(host.real_path(doomed))) {
        let (source, doomed) = (source.display(), doomed.display());
        return Err(Error::execution(format!("Replacing {doomed} would remove the source {source}")));
    }
    Ok(())
}
