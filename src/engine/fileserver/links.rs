//! Whose links may lead out of `file_roots`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::{Context, Error, Result};

/// As many as the kernel follows.
const MAX_LINKS: u32 = 40;

/// For a path that leads out of `root`. Each link on the way must be the operator's: root's, that of the user who runs
/// natron, or that of `root`'s owner. Else whoever can write in one folder could have any file of the controller's served.
pub fn refuse_foreign(root: &Path, path: &str) -> Result<()> {
    let operators = [Some(0), Some(rustix::process::geteuid().as_raw()), root.metadata().ok().map(|info| info.uid())];
    let real_root = root.canonicalize().context(|| format!("cannot read {}", root.display()))?;
    let Some(link) = find(&real_root, path.as_ref(), &|uid| operators.contains(&Some(uid)), &mut { MAX_LINKS }) else {
        return Ok(());
    };
    Err(Error::execution(format!("salt://{path} leads outside file_roots by {}, another user's link", link.display()))
        .hint("add the folder that it points into to file_roots"))
}

/// The first link that is not the operator's.
fn find(start: &Path, path: &Path, is_operator: &dyn Fn(u32) -> bool, links_left: &mut u32) -> Option<PathBuf> {
    let mut folder = start.to_owned();
    for step in path.components() {
        let next = folder.join(step);
        if let Ok(target) = next.read_link() {
            if *links_left == 0 || !next.symlink_metadata().is_ok_and(|link| is_operator(link.uid())) {
                return Some(next);
            }
            *links_left -= 1;
            if let Some(foreign) = find(&folder, &target, is_operator, links_left) {
                return Some(foreign);
            }
        }
        folder = next.canonicalize().ok()?;
    }
    None
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn every_link_on_the_way_counts() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        std::fs::create_dir_all(top.join("real")).unwrap();
        symlink("real", top.join("second")).unwrap();
        symlink(top.join("second"), top.join("first")).unwrap();
        let trusting = |count: u32| {
            let asked = std::cell::Cell::new(0);
            find(&top, "first/file".as_ref(), &|_| asked.replace(asked.get() + 1) < count, &mut { MAX_LINKS })
        };
        assert_eq!([0, 1, 2].map(trusting), [Some(top.join("first")), Some(top.join("second")), None]);
    }
}
