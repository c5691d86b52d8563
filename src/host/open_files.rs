//! The limit on this process's open files.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// macOS refuses more, whatever its hard limit says.
const MOST_ON_A_MAC: u64 = 10_240;

/// Raises it as near to `wanted` as is allowed. Returns how many of those may then be open.
pub fn raise_limit(wanted: u64) -> u64 {
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.unwrap_or(u64::MAX).min(wanted);
    let tries = [wanted, wanted.min(MOST_ON_A_MAC)].map(|count| count.min(limit.maximum.unwrap_or(count)));
    let is_granted = |count: &u64| setrlimit(Resource::Nofile, Rlimit { current: Some(*count), ..limit }).is_ok();
    tries.into_iter().filter(|count| *count > current).find(is_granted).unwrap_or(current)
}
