//! Whose links may lead out of `file_roots`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// As many as the kernel follows.
const MAX_LINKS: u32 = 40;

/// The first link on the way to `path` that the operator did not make: root, the user who runs natron, or the one who
/// owns `root`. With it, whoever can write in one folder could have any file of the controller's served.
pub fn foreign_link(root: &Path, path: &str) -> Option<PathBuf> {
    let operators = [Some(0), Some(rustix::process::geteuid().as_raw()), root.metadata().ok().map(|info| info.uid())];
    find(&root.canonicalize().ok()?, path.as_ref(), &|uid| operators.contains(&Some(uid)), &mut { MAX_LINKS })
}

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
