//! SELinux contexts. A new file takes its folder's, which is not always what the policy has for its path.

use std::path::Path;

use super::{Host, Observer, Tool};

/// Few enough for any limit on a command's length.
const PATHS_AT_ONCE: usize = 250;

/// Gives these the policy's contexts. `restorecon` does nothing where SELinux is off.
pub(super) fn restore_contexts(paths: &[&Path]) {
    if Observer.which("restorecon").is_none() {
        return;
    }
    for some in paths.chunks(PATHS_AT_ONCE) {
        let reply = Host::FOR_QUERIES.perform(Tool::new("restorecon").args(["--"]).operands(some));
        // Some file systems have no contexts, and only root may set most.
        if let Err(error) = reply.and_then(|reply| reply.checked()) {
            log::warn!("{error}");
        }
    }
}
