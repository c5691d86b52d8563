//! Which of the wanted mount options are not in force. The kernel hides some, and respells others.

use crate::base::{Map, Value};
use crate::engine::{OneOrMany, args};
use crate::host::Observer;
use crate::modules::mount::functions::Options;
use crate::modules::mount::system::mounts::{Mounted, page_size};

const HIDDEN: &str = "_netdev auto backup-volfile-servers bg bind defaults delay_connect fg group intr loop noauto \
    nobootwait nofail nointr nonempty nouser owner rbind reconnect remount soft transform_symlinks user users";
const HIDDEN_KEYS: &str = "actimeo comment credentials direct-io-mode password port retry secretfile";
/// The server may lower these, and the kernel rounds them.
const NEGOTIATED_KEYS: [&str; 2] = ["rsize", "wsize"];
/// Each flag that any file system has, and the word for its absence.
const FLAGS: [(&str, &str); 7] = [
    ("ro", "rw"),
    ("noexec", "exec"),
    ("nosuid", "suid"),
    ("nodev", "dev"),
    ("noatime", "atime"),
    ("nodiratime", "diratime"),
    ("sync", "async"),
];

args! {
    pub struct Comparison {
        /// Options that the kernel does not list, and that never cause a remount.
        extra_mount_invisible_options: OneOrMany<String> = None,
        /// The same for options with any value.
        extra_mount_invisible_keys: OneOrMany<String> = None,
        /// Such keys for each type of file system.
        extra_mount_ignore_fs_keys: Option<Map> = None,
        /// For options that the kernel respells, how it lists them.
        extra_mount_translate_options: Option<Map> = None,
        /// Like `extra_mount_invisible_options`.
        hidden_opts: Options = None,
    }
}

pub fn is_flag(option: &str) -> bool {
    FLAGS.iter().any(|(flag, opposite)| option == *flag || option == *opposite)
}

impl Comparison {
    fn is_hidden(&self, option: &str, fstype: &str) -> bool {
        let key = option.split('=').next().unwrap_or_default();
        let own_keys = self.extra_mount_ignore_fs_keys.as_ref().and_then(|all| all.get(fstype)?.as_list());
        HIDDEN.split(' ').any(|it| it == option)
            || HIDDEN_KEYS.split(' ').any(|it| it == key)
            || key.to_lowercase().starts_with("x-")
            || (fstype, key) == ("ramfs", "size")
            || self.extra_mount_invisible_options.0.iter().chain(&self.hidden_opts.0).any(|it| it == option)
            || self.extra_mount_invisible_keys.0.iter().any(|it| it == key)
            || own_keys.is_some_and(|keys| keys.contains(&key.into()))
    }

    /// As the kernel would list it.
    fn respelled(&self, host: &Observer, option: &str, fstype: &str) -> String {
        let given = self.extra_mount_translate_options.as_ref().and_then(|all| all.get(option)).map(Value::to_string);
        let option = given.as_deref().unwrap_or(option);
        let respelled = match option.split_once('=') {
            None if matches!(option, "tcp" | "udp") => Some(format!("proto={option}")),
            Some(("size", size)) => kibibytes(host, size).map(|size| format!("size={size}k")),
            Some(("mode", mode)) if fstype == "tmpfs" => {
                u32::from_str_radix(mode, 8).ok().map(|it| format!("mode={it:03o}"))
            }
            Some(("nfsvers", version)) => Some(format!("vers={version}")),
            Some(("user", name)) if fstype == "cifs" => Some(format!("username={name}")),
            Some(("uid", name)) => host.user(name).map(|user| format!("uid={}", user.uid)),
            Some(("gid", name)) => host.group(name).map(|group| format!("gid={}", group.gid)),
            _ => None,
        };
        respelled.unwrap_or(option.into())
    }

    /// Sorted, and in the kernel's spelling.
    pub fn lacking(&self, host: &Observer, wanted: &[String], mounted: &Mounted) -> Vec<String> {
        let fstype = mounted.fstype.as_str();
        let is_in_force = |option: &str| match FLAGS.iter().find(|(_, opposite)| *opposite == option) {
            Some((flag, _)) => !mounted.has(flag),
            None if option == "strictatime" => !mounted.has("relatime") && !mounted.has("noatime"),
            None if is_negotiated_down(option, mounted) => true,
            None if option == "vers=4" => mounted.all_options().any(|it| it.starts_with(option)),
            // tmpfs leaves its defaults out.
            None if fstype == "tmpfs" && matches!(option, "mode=1777" | "uid=0" | "gid=0") => {
                !mounted.all_options().any(|it| it.split('=').next() == option.split('=').next())
            }
            None if fstype == "tmpfs"
                && option.starts_with("size=")
                && !mounted.all_options().any(|it| it.starts_with("size=")) =>
            {
                option == self.respelled(host, "size=50%", fstype)
            }
            None => mounted.has(option),
        };
        let visible = wanted.iter().filter(|option| !self.is_hidden(option, fstype));
        let mut lacking: Vec<_> = visible.map(|option| self.respelled(host, option, fstype)).collect();
        lacking.retain(|option| !self.is_hidden(option, fstype) && !is_in_force(option));
        lacking.sort();
        lacking
    }
}

fn is_negotiated_down(option: &str, mounted: &Mounted) -> bool {
    let size = |option: &str, key: &str| option.strip_prefix(key)?.strip_prefix('=')?.parse::<u64>().ok();
    let sizes = |key| Some((mounted.all_options().find_map(|it| size(it, key))?, size(option, key)?));
    NEGOTIATED_KEYS.into_iter().filter_map(sizes).any(|(granted, asked)| granted < asked)
}

/// The sizes that are larger than those in force, and that the server has not yet been asked for.
pub fn raised(old: &[String], new: &[String], mounted: &Mounted) -> Vec<String> {
    let is_raised = |option: &&String| !old.is_empty() && !old.contains(option) && is_negotiated_down(option, mounted);
    new.iter().filter(is_raised).cloned().collect()
}

/// The flags that the old options set, that the new ones do not, and that are still in force.
pub fn dropped(old: &[String], new: &[String], mounted: &Mounted) -> Vec<String> {
    let is_dropped = |flag: &&String| FLAGS.iter().any(|it| it.0 == **flag) && !new.contains(flag) && mounted.has(flag);
    old.iter().filter(is_dropped).cloned().collect()
}

/// A size such as `2G` or `10%`, in whole pages.
fn kibibytes(host: &Observer, size: &str) -> Option<u64> {
    let (digits, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit()).unwrap_or(size.len()));
    let number: u64 = digits.parse().ok()?;
    let bytes = match unit.to_lowercase().as_str() {
        "%" => {
            let memory = host.peek("/proc/meminfo")?.split_whitespace().nth(1)?.parse::<u64>().ok()?;
            memory.checked_mul(number)?.checked_mul(1024)? / 100
        }
        unit => number.checked_mul(1 << (10 * ["", "k", "m", "g", "t"].iter().position(|it| *it == unit)?))?,
    };
    Some(bytes.checked_next_multiple_of(page_size())? / 1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_the_server_lowered_is_asked_for_once() {
        let share = Mounted { super_options: vec!["rsize=65536".into()], ..Mounted::default() };
        let [small, large] = ["rsize=8192", "rsize=1048576"].map(|option| vec![option.to_owned()]);
        assert!(is_negotiated_down(&large[0], &share) && !is_negotiated_down(&small[0], &share));
        assert_eq!((raised(&small, &large, &share), raised(&large, &large, &share)), (large.clone(), vec![]));
    }
}
