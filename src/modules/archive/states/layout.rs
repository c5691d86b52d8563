//! How a destination compares with an archive's members.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::{Error, Result};
use crate::host::archive::{Kind, Member};
use crate::host::{Observer, Ownership};
use crate::modules::file::functions::tree::walk;

pub struct Layout<'a> {
    pub folder: &'a Path,
    pub members: &'a [Member],
}

impl Layout<'_> {
    /// Whether any member is missing, and the names of those that are there as something else: folders first.
    pub fn compare(&self, host: &Observer) -> Result<(bool, Vec<&str>)> {
        let (mut is_incomplete, mut wrong) = (false, BTreeSet::new());
        let links: BTreeSet<_> =
            self.members.iter().filter(|it| matches!(it.kind, Kind::Link(_))).map(|it| &it.path).collect();
        // Of two members with one name, the later counts.
        let mut seen = BTreeSet::new();
        for member in self.members.iter().rev().filter(|it| it.path.file_name().is_some() && seen.insert(&it.path)) {
            let Some(info) = host.info(&self.folder.join(&member.path), false)? else {
                is_incomplete = true;
                continue;
            };
            let (rank, is_right) = match &member.kind {
                Kind::Folder => (0, info.is_dir()),
                Kind::Link(_) => (2, info.is_symlink()),
                Kind::HardLink(target) if links.contains(target) => (2, info.is_symlink()),
                _ => (1, !info.is_dir() && !info.is_symlink()),
            };
            wrong.extend((!is_right).then_some((rank, member.listed.as_str())));
        }
        Ok((is_incomplete, wrong.into_iter().map(|(_, name)| name).collect()))
    }

    /// The names that the archive puts directly into the destination: folders, with a slash, and then the others.
    pub fn tops(&self) -> Vec<(String, PathBuf)> {
        let top = |member: &Member| {
            let first = member.path.iter().next()?;
            let is_folder = member.kind == Kind::Folder || member.path != first;
            Some((!is_folder, format!("{}{}", first.display(), if is_folder { "/" } else { "" }), PathBuf::from(first)))
        };
        self.members
            .iter()
            .filter_map(top)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|(_, name, path)| (name, path))
            .collect()
    }

    pub fn path_of(&self, listed: &str) -> PathBuf {
        self.members.iter().find(|member| member.listed == listed).map(|member| member.path.clone()).unwrap_or_default()
    }

    /// Fails if a link would take `path` out of the destination.
    pub fn refuse_escape(&self, host: &Observer, path: &Path) -> Result<()> {
        if host.real_path(path).starts_with(host.real_path(self.folder)) {
            return Ok(());
        }
        Err(Error::execution(format!("A link takes {} out of {}", path.display(), self.folder.display())))
    }

    /// What has other owners than `wanted`, each with the ownership to give it. No link is followed below a root.
    pub fn strays(
        &self,
        host: &Observer,
        within: Option<&Path>,
        wanted: Ownership,
    ) -> Result<Vec<(PathBuf, Ownership)>> {
        let is_all_of_folder = self.members.iter().any(|member| member.path.file_name().is_none());
        let roots = match within {
            Some(path) if host.is_dir(path) => self.refuse_escape(host, path).map(|()| vec![host.real_path(path)])?,
            Some(path) => self.refuse_escape(host, path.parent().unwrap_or(path)).map(|()| vec![path.into()])?,
            None if is_all_of_folder => vec![host.real_path(self.folder)],
            None => self.tops().into_iter().map(|(_, top)| self.folder.join(top)).collect(),
        };
        let own: BTreeSet<_> = self.members.iter().map(|member| member.path.as_path()).collect();
        let is_own = |path: &Path| {
            [self.folder, &host.real_path(self.folder)]
                .iter()
                .any(|top| path.strip_prefix(top).is_ok_and(|it| own.contains(it)))
        };
        let mut strays = Vec::new();
        for root in roots {
            let info = host.info(&root, false)?.ok_or_else(|| {
                let root = root.display();
                Error::execution(format!("While trying to enforce user/group ownership, {root} was missing"))
            })?;
            let below = if info.is_dir() { walk(host, &root, None)? } else { Vec::new() };
            // From the inside out, so that the new owner cannot rearrange what is still to be given away.
            for (path, info) in below.into_iter().rev().chain([(root, info)]) {
                if wanted.unlike(Ownership::of(&info)) != Ownership::default() {
                    // Another's program must not come to run as the new owner.
                    let keeps_mode = info.is_dir() || info.mode() & 0o6000 == 0 || is_own(&path);
                    let mode = if keeps_mode {
                        wanted.or(Ownership::of(&info))
                    } else {
                        wanted.for_copy_of(Ownership::of(&info))
                    }
                    .mode;
                    strays.push((path, Ownership { mode, ..wanted }));
                }
            }
        }
        Ok(strays)
    }
}
