//! The mounted file systems, and how full they are.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::StatVfs;

use super::Observer;
use crate::base::{Context, Result};

/// They hold no data, and looking into the first would mount what it stands for.
const PSEUDO: &str = "autofs proc subfs debugfs devpts fusectl fuse.portal mqueue rpc_pipefs sysfs devfs kernfs";
const REMOTE: &str = "acfs afs coda auristorfs fhgfs gpfs ibrix ocfs2 vxfs";

#[derive(Debug, PartialEq)]
pub struct Volume {
    pub device: String,
    pub path: String,
    pub kind: String,
    pub options: String,
    /// The folder of the file system that is seen at `path`.
    root: String,
}

/// The kernel writes white space and backslashes as `\ooo`.
fn unescape(field: &str) -> String {
    let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\043", "#"), ("\\134", "\\")];
    escapes.iter().fold(field.into(), |text: String, (escape, plain)| text.replace(escape, plain))
}

impl Volume {
    /// From a line of /proc/self/mountinfo.
    fn parse(line: &str) -> Option<Self> {
        let (mount, system) = line.split_once(" - ")?;
        let [mount, system] = [mount, system].map(|part| part.split(' ').map(unescape).collect::<Vec<_>>());
        let ([_, _, _, root, path, options, ..], [kind, device, further, ..]) = (&mount[..], &system[..]) else {
            return None;
        };
        // Both lists start with `rw` or `ro`.
        let options = format!("{options}{}", further.get(2..).unwrap_or_default());
        Some(Self { device: device.clone(), path: path.clone(), kind: kind.clone(), options, root: root.clone() })
    }

    pub fn is_remote(&self) -> bool {
        self.device.contains(':') || self.device.starts_with("//") || REMOTE.split(' ').any(|kind| kind == self.kind)
    }

    pub fn is_pseudo(&self) -> bool {
        PSEUDO.split(' ').any(|kind| kind == self.kind)
    }

    /// Of two mounts that show one file system, whether `df` prefers this, the later.
    fn outranks(&self, earlier: &Self) -> bool {
        (self.device.contains('/') && !earlier.device.contains('/'))
            || (self.path.len() < earlier.path.len() && self.root.len() <= earlier.root.len())
            || (self.device != earlier.device && self.path == earlier.path)
    }
}

impl Observer {
    /// In the order of mounting.
    pub fn volumes(&self) -> Result<Vec<Volume>> {
        Ok(self.kernel_file("/proc/self/mountinfo")?.lines().filter_map(Volume::parse).collect())
    }

    /// With one mount for each file system.
    pub fn distinct_volumes(&self, volumes: Vec<Volume>) -> Vec<Volume> {
        let mut kept: Vec<(u64, Volume)> = Vec::new();
        for volume in volumes {
            let Ok(id) = Path::new(&volume.path).metadata().map(|info| info.dev()) else { continue };
            let is_other_export =
                |seen: &Volume| seen.is_remote() && volume.is_remote() && seen.device != volume.device;
            match kept.iter_mut().find(|(known, seen)| *known == id && !is_other_export(seen)) {
                Some((_, seen)) if volume.outranks(seen) => *seen = volume,
                Some(_) => {}
                None => kept.push((id, volume)),
            }
        }
        kept.into_iter().map(|(_, volume)| volume).collect()
    }

    pub fn space(&self, path: &Path) -> Result<StatVfs> {
        rustix::fs::statvfs(path).context(|| format!("Could not statvfs '{}'", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn any_mount_point_is_read_back(path in any_text()) {
            let escape = |c: char| if " \t\n\\".contains(c) { format!("\\{:03o}", c as u8) } else { c.into() };
            let written: String = path.chars().map(escape).collect();
            let line = format!("36 35 98:0 / /{written} ro,noatime master:1 - ext3 /dev/a rw,errors=continue");
            let volume = Volume::parse(&line).unwrap();
            prop_assert_eq!((volume.path, &*volume.options), (format!("/{path}"), "ro,noatime,errors=continue"));
        }
    }
}
