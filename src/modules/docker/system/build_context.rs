//! The archive of a folder that an image is built from.

use std::io::Write;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::base::pattern::glob_matches;
use crate::base::{Context, Error, Result};
use crate::host::Observer;

/// The lines of `.dockerignore`: whether each leaves out or lets in, and its parts.
struct Ignored<'t>(Vec<(bool, Vec<&'t str>)>);

impl<'t> Ignored<'t> {
    fn parse(text: &'t str) -> Self {
        let rule = |line: &'t str| {
            let parts = line.trim_start_matches('!').trim().split('/').filter(|part| !matches!(*part, "" | "."));
            (!line.starts_with('!'), parts.collect::<Vec<_>>())
        };
        let lines = text.lines().filter(|line| !line.starts_with('#')).map(str::trim);
        Self(lines.map(rule).filter(|(_, parts)| !parts.is_empty()).collect())
    }

    /// The last line that matches decides.
    fn has(&self, path: &str) -> bool {
        let parts: Vec<_> = path.split('/').collect();
        self.0.iter().rfind(|(_, pattern)| covers(pattern, &parts)).is_some_and(|(leaves_out, _)| *leaves_out)
    }
}

/// Whether the pattern matches the path, or a folder above it.
fn covers(pattern: &[&str], path: &[&str]) -> bool {
    match (pattern, path) {
        ([], _) => true,
        (_, []) => false,
        (["**", rest @ ..], _) => (0..path.len()).any(|skipped| covers(rest, &path[skipped..])),
        // `**.key` matches at any depth.
        ([first, rest @ ..], [part, more @ ..]) => {
            (glob_matches(&first.replace("[^", "[!"), part) && covers(rest, more))
                || (first.starts_with("**") && covers(pattern, more))
        }
    }
}

/// Returns the name under which the archive has the Dockerfile.
pub fn pack(folder: &Path, dockerfile: &str, sink: &mut dyn Write) -> Result<String> {
    if !Observer.is_dir(folder) {
        return Err(Error::execution(format!("{} is not a folder", folder.display())));
    }
    let rules = Observer.read_text(&folder.join(".dockerignore"))?.unwrap_or_default();
    let (ignored, mut archive) = (Ignored::parse(&rules), tar::Builder::new(sink));
    let has_exceptions = ignored.0.iter().any(|(leaves_out, _)| !leaves_out);
    archive.follow_symlinks(false);
    let mut waiting = vec![PathBuf::from(folder)];
    while let Some(current) = waiting.pop() {
        for (path, info) in Observer.children(&current)? {
            let (path, name) = (current.join(&path), path.strip_prefix(folder).unwrap_or(&path).to_owned());
            let is_ignored = ignored.has(&name.to_string_lossy());
            if !is_ignored && !info.file_type().is_socket() {
                archive.append_path_with_name(&path, &name).context(|| format!("cannot read {}", path.display()))?;
            }
            if info.is_dir() && (!is_ignored || has_exceptions) {
                waiting.push(path);
            }
        }
    }
    let is_packed = !dockerfile.starts_with('/') && !dockerfile.contains("..") && !ignored.has(dockerfile);
    let name = if is_packed { dockerfile } else { ".natron.Dockerfile" };
    if !is_packed {
        let path = Observer.real_path(&folder.join(dockerfile));
        archive.append_path_with_name(&path, name).context(|| format!("cannot read {}", path.display()))?;
    }
    archive.finish().context(|| format!("cannot pack {}", folder.display()))?;
    Ok(name.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    #[test]
    fn the_last_matching_line_decides() {
        let ignored = Ignored::parse("# a\n/.git/\n*.md\n!README.md\n**/*.key\ndocs/*/tmp\n**.pem\n");
        let left_out = [".git", ".git/config", "a.md", "a.key", "x/y/a.key", "docs/a/tmp/b", "x/a.pem"];
        assert!(left_out.iter().all(|path| ignored.has(path)));
        assert!(!["README.md", "x/a.md", "x/.git", "docs/tmp", "# a"].iter().any(|path| ignored.has(path)));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn what_is_below_an_ignored_folder_is_ignored(rules in "[ab*?/\n]{0,12}", path in "[ab](/[ab]){0,3}") {
            let ignored = Ignored::parse(&rules);
            prop_assert!(!ignored.has(&path) || ignored.has(&(path + "/c")));
        }
    }
}
