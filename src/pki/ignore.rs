//! Keeps private keys out of a git work tree's commits.

use std::io::Write;
use std::path::Path;

use crate::base::Context;

/// If the key, or the folder of keys, lies in a work tree, a `.gitignore` beside or in it comes to cover it. Returns
/// whether that is new. The key is of use either way, so a failure is only a warning.
pub fn keep_out_of_git(key: &Path) -> bool {
    let is_folder = key.is_dir();
    let folder = if is_folder { Some(key) } else { key.parent() }.filter(|folder| *folder != Path::new(""));
    let Ok(folder) = folder.unwrap_or(Path::new(".")).canonicalize() else { return false };
    // A folder of keys that is a work tree itself is kept there on purpose.
    if !folder.ancestors().skip(is_folder.into()).any(|above| above.join(".git").exists()) {
        return false;
    }
    let escape = |c: char| (!c.is_alphanumeric() && !"._-".contains(c)).then_some('\\').into_iter().chain([c]);
    let name: String = key.file_name().unwrap_or_default().to_string_lossy().chars().flat_map(escape).collect();
    let (rule, file) = (if is_folder { "*".into() } else { format!("/{name}") }, folder.join(".gitignore"));
    let rules = std::fs::read_to_string(&file).unwrap_or_default();
    if rules.lines().any(|line| line == rule || line == "*") {
        return false;
    }
    let lead = if rules.is_empty() || rules.ends_with('\n') { "" } else { "\n" };
    let opened = std::fs::File::options().append(true).create(true).open(&file);
    let written = opened.and_then(|mut file| file.write_all(format!("{lead}{rule}\n").as_bytes()));
    let doing = || format!("git may take the private key in {}: cannot write {}", key.display(), file.display());
    written.context(doing).inspect_err(|error| log::warn!("{error}")).is_ok()
}
