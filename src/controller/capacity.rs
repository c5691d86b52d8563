//! How many hosts this machine can serve at once.

use std::sync::LazyLock;

use crate::host::open_files;

/// Logins wait on the network far longer than they compute, so a core carries many.
const HOSTS_PER_CORE: usize = 100;
/// Their files stay below 10,240, which is the most that macOS grants whatever its hard limit says.
const MOST_HOSTS: usize = 1000;
/// The most that one host needs: the system's ssh, with three pipes for each of two channels. A host that waits for
/// the mine has one channel, and leaves the other to a login for the mine.
const FILES_PER_HOST: u64 = 8;
/// For files that are open only for a moment.
const FILES_SPARE: u64 = 30;

/// At least one. The first call raises the limit on open files as far as is useful.
pub fn hosts_at_once() -> usize {
    static HOSTS: LazyLock<usize> = LazyLock::new(measure);
    *HOSTS
}

/// Each is one open file, of those that the hosts in flight seldom need.
pub fn logins_to_hold() -> usize {
    hosts_at_once() * FILES_PER_HOST as usize / 2
}

fn measure() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let hosts = (cores * HOSTS_PER_CORE).min(MOST_HOSTS);
    // Whoever started us may have left us many.
    let reserved = FILES_SPARE + std::fs::read_dir("/dev/fd").map_or(0, |open| open.count() as u64);
    let wanted = hosts as u64 * FILES_PER_HOST + reserved;
    let files = open_files::raise_limit(wanted);
    let allowed = (files.saturating_sub(reserved) / FILES_PER_HOST).max(1) as usize;
    if allowed < hosts {
        log::info!("at most {allowed} hosts at once, since only {files} files may be open; see `ulimit -Hn`");
    }
    allowed
}
