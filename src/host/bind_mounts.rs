//! Files that are mounted one by one, as containers get their configuration.

use std::collections::HashSet;
use std::ffi::OsStr;

use crate::host::lines::escape;

/// Whether any process sees a file of this name through a mount. Such a mount keeps showing the old file when a new one
/// takes its name. A false alarm only has a file written in place.
pub(super) fn may_be_mounted(name: &OsStr) -> bool {
    let (ending, mut namespaces) = (format!("/{}", escape(&name.to_string_lossy())), HashSet::new());
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
    let mut processes =
        processes.filter(|path| path.file_name().is_some_and(|id| id.as_encoded_bytes()[0].is_ascii_digit()));
    processes.any(|process| {
        let is_new = process.join("ns/mnt").read_link().map_or(true, |namespace| namespaces.insert(namespace));
        let table = is_new.then(|| std::fs::read(process.join("mountinfo")).ok()).flatten().unwrap_or_default();
        let is_it = |mount: &str| mount.split(' ').nth(3).is_some_and(|source| source.ends_with(&ending));
        String::from_utf8_lossy(&table).lines().any(is_it)
    })
}
