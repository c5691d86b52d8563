//! From pieces to files. Each file appears whole or not at all.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{MAX_DEPTH, Piece};
use crate::base::pattern::glob_matches;
use crate::base::{Context, Error, Result};
use crate::engine::runtime::own_host;
use crate::host::{Draft, Follow, Ownership};

/// No set-id bits, and no writing by others.
const KEPT_BITS: u32 = 0o755;
const MOST_LEFT_OUT_NAMED: usize = 100;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub to: String,
    pub files: u64,
    pub bytes: u64,
    pub left_out: Vec<String>,
}

pub struct Writer {
    root: PathBuf,
    /// The only file is `root` itself.
    renames: bool,
    /// Set if the pieces come from a host: globs for the names that it may put in `root`.
    asked_for: Option<Vec<String>>,
    open: Option<(Draft, PathBuf)>,
    summary: Summary,
}

impl Writer {
    /// For the user's own files.
    pub fn on_host(root: PathBuf, may_rename: bool) -> Self {
        Self::new(may_rename && !root.is_dir(), root, None)
    }

    /// For a host's files. No link is made, so no later name can lead out of `root`.
    pub fn for_host(root: PathBuf, asked_for: Vec<String>) -> Self {
        Self::new(false, root, Some(asked_for))
    }

    fn new(renames: bool, root: PathBuf, asked_for: Option<Vec<String>>) -> Self {
        let summary = Summary { to: root.display().to_string(), ..Summary::default() };
        Self { root, renames, asked_for, open: None, summary }
    }

    /// Returns the summary after the last piece.
    pub fn take(&mut self, piece: Piece) -> Result<Option<Summary>> {
        let (host, is_own) = (own_host(), self.asked_for.is_none());
        let with_mode = |mode: Option<u32>| Ownership { mode, ..Ownership::default() };
        match (piece, self.open.take()) {
            (Piece::Total { .. }, None) if self.renames => {}
            (Piece::Total { mode, .. }, None) => {
                host.make_folders(self.root.parent().unwrap_or(&self.root), Follow::Trusted, with_mode(None))?;
                // On the host, closed folders above them may be all that hides these files.
                let mode = if is_own { mode.map(folder_mode) } else { Some(0o700) };
                host.make_folders(&self.root, Follow::Trusted, with_mode(mode))?;
            }
            (Piece::Folder { path, mode, is_named }, None) => {
                let path = self.place(&path)?;
                if path.is_symlink() && !(is_own && is_named) {
                    return Err(Error::execution(format!(
                        "{} is a link, where the source has a folder",
                        path.display()
                    ))
                    .hint("remove the link, or copy that folder to where it leads"));
                }
                host.make_folders(&path, Follow::Trusted, with_mode(Some(folder_mode(mode))))?;
            }
            (Piece::File { path, mode, is_named }, None) => {
                let path = self.place(&path)?;
                let follow = if is_own && is_named { Follow::Trusted } else { Follow::Folders };
                let keeps_mode = is_own && host.info(&path, follow.reaches_target())?.is_some_and(|old| old.is_file());
                let mut draft = host.draft(&path, follow, with_mode((!keeps_mode).then_some(mode & KEPT_BITS)))?;
                draft.syncs_if_new = false;
                self.open = Some((draft, path));
            }
            (Piece::Data { bytes }, Some((mut draft, path))) => {
                draft.write_all(&bytes).context(|| format!("cannot write {}", path.display()))?;
                self.summary.bytes += bytes.len() as u64;
                self.open = Some((draft, path));
            }
            (Piece::EndOfFile, Some((draft, _))) => {
                if is_own {
                    draft.commit_as_edit()?
                } else {
                    draft.commit()?
                }
                self.summary.files += 1;
            }
            (Piece::Other { path, target: Some(target) }, None) if is_own => {
                host.make_link(&self.place(&path)?, OsStr::from_bytes(&target).as_ref(), Ownership::default())?;
            }
            (Piece::Other { path, .. }, None) => match self.summary.left_out.len() {
                ..MOST_LEFT_OUT_NAMED => {
                    self.summary.left_out.push(String::from_utf8_lossy(&path).chars().take(300).collect())
                }
                MOST_LEFT_OUT_NAMED => self.summary.left_out.push("and more".into()),
                _ => {}
            },
            (Piece::End, None) => return Ok(Some(std::mem::take(&mut self.summary))),
            _ => return Err(Error::protocol("a piece of a file came out of turn")),
        }
        Ok(None)
    }

    fn place(&self, path: &[u8]) -> Result<PathBuf> {
        let path = Path::new(OsStr::from_bytes(path));
        let first = path.components().next().map(|it| it.as_os_str().to_string_lossy());
        let is_asked_for = |name: &str| {
            self.asked_for
                .as_ref()
                .is_none_or(|globs| globs.iter().any(|glob| glob == name || glob_matches(glob, name)))
        };
        if !path.components().all(|part| matches!(part, Component::Normal(_)))
            || path.components().count() > MAX_DEPTH
            || !first.is_some_and(|name| is_asked_for(&name))
        {
            return Err(Error::protocol(format!("the file {path:.200?} was not asked for")));
        }
        Ok(if self.renames { self.root.clone() } else { self.root.join(path) })
    }
}

fn folder_mode(of_source: u32) -> u32 {
    of_source & KEPT_BITS | 0o700
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    fn piece(outside: &Path) -> impl Strategy<Value = Vec<Piece>> + use<> {
        let outside = outside.display().to_string();
        let part = prop::sample::select(vec![
            "logs".into(),
            "a".into(),
            "..".into(),
            ".".into(),
            String::new(),
            outside.clone(),
        ]);
        (prop::collection::vec(part, 0..4), 0..3).prop_map(move |(parts, kind)| {
            let (path, mode) = (parts.join("/").into_bytes(), 0o6777);
            match kind {
                0 => vec![Piece::Folder { path, mode, is_named: true }],
                1 => vec![Piece::Other { path, target: Some(outside.clone().into()) }],
                _ => vec![Piece::File { path, mode, is_named: true }, Piece::Data { bytes: vec![1] }, Piece::EndOfFile],
            }
        })
    }

    #[test]
    fn a_hosts_names_never_lead_out_of_its_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("web1");
        proptest!(seeded(128), |(entries in prop::collection::vec(piece(scratch.path()), 1..8))| {
            let mut writer = Writer::for_host(root.clone(), vec!["lo*".into()]);
            let start = [Piece::Total { bytes: 0, mode: None }, Piece::Folder { path: "logs".into(), mode: 0, is_named: true }];
            start.into_iter().chain(entries.concat()).for_each(|piece| drop(writer.take(piece)));
            let names = |folder: &Path| Vec::from_iter(folder.read_dir().unwrap().map(|it| it.unwrap().file_name()));
            prop_assert_eq!((names(scratch.path()), names(&root)), (vec!["web1".into()], vec!["logs".into()]));
            std::fs::remove_dir_all(&root).unwrap();
        });
    }
}
