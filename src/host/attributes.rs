//! Extended attributes, which hold a file's ACL, SELinux label and capabilities; and `chattr`'s flags.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::XattrFlags;
use rustix::io::Errno;

use super::{Aspect, Follow, Host, Observer};
use crate::base::{Context, Error, Result};

/// The kernel's limit, for the list of names and for each value.
const MAX_BYTES: usize = 64 << 10;
const ACL: &str = "system.posix_acl_access";

pub(super) type Extended = Vec<(Vec<u8>, Vec<u8>)>;

pub(super) fn extended(file: &impl AsFd) -> io::Result<Extended> {
    let mut buffer = vec![0; MAX_BYTES];
    let names = match rustix::fs::flistxattr(file, &mut buffer[..]) {
        Err(Errno::NOTSUP | Errno::NOSYS) => return Ok(Vec::new()),
        length => buffer[..length?].to_vec(),
    };
    // IMA and EVM sign the old content.
    let is_kept = |name: &&[u8]| !matches!(*name, b"" | b"security.ima" | b"security.evm");
    let mut all = Vec::new();
    for name in names.split(|byte| *byte == 0).filter(is_kept) {
        let length = rustix::fs::fgetxattr(file, name, &mut buffer[..])?;
        all.push((name.to_vec(), buffer[..length].to_vec()));
    }
    // The ACL goes last, as it may take away the right to set the others.
    all.sort_by_key(|(name, _)| name == ACL.as_bytes());
    Ok(all)
}

/// Those that a copy should have. Its label is the policy's affair, and only root may set the others of `security`.
pub(super) fn portable(file: &impl AsFd) -> io::Result<Extended> {
    let is_root = rustix::process::geteuid().is_root();
    let mut all = extended(file)?;
    all.retain(|(name, _)| name != b"security.selinux" && (is_root || !name.starts_with(b"security.")));
    Ok(all)
}

pub(super) fn set_extended(file: &impl AsFd, all: &Extended) -> io::Result<()> {
    for (name, value) in all {
        let mut now = vec![0; value.len() + 1];
        if rustix::fs::fgetxattr(file, &name[..], &mut now[..]).is_ok_and(|length| now[..length] == *value) {
            continue;
        }
        match rustix::fs::fsetxattr(file, &name[..], value, XattrFlags::empty()) {
            Ok(()) | Err(Errno::NOTSUP) => {}
            Err(cause) => {
                let cause = crate::base::text::os_error(&cause.into());
                return Err(io::Error::other(format!("cannot keep its attribute {}: {cause}", name.escape_ascii())));
            }
        }
    }
    Ok(())
}

/// Also removes those that are not among `all`. A label cannot be removed.
pub(super) fn replace_extended(file: &impl AsFd, all: &Extended) -> io::Result<()> {
    for (name, _) in extended(file)? {
        if name != b"security.selinux" && all.iter().all(|(wanted, _)| *wanted != name) {
            rustix::fs::fremovexattr(file, &name[..])?;
        }
    }
    set_extended(file, all)
}

/// A folder's default ACL must not open up a file that is only being replaced.
pub(super) fn drop_inherited_acl(file: &impl AsFd) {
    let _ = rustix::fs::fremovexattr(file, ACL);
}

/// In `lsattr`'s order.
#[rustfmt::skip]
const FLAGS: [(char, u32); 15] = [
    ('s', 1), ('u', 2), ('S', 8), ('D', 0x1_0000), ('i', 0x10), ('a', 0x20), ('d', 0x40), ('A', 0x80), ('c', 4),
    ('j', 0x4000), ('t', 0x8000), ('T', 0x2_0000), ('e', EXTENTS), ('C', 0x80_0000), ('P', 0x2000_0000),
];
/// The file system's own affair, which is never cleared.
const EXTENTS: u32 = 0x8_0000;

/// Those that a user can set; none on a file system without flags.
pub(super) fn own_flags(file: &impl AsFd) -> String {
    let bits = exchange_flags(file, None).unwrap_or_default() & !EXTENTS;
    FLAGS.iter().filter(|(_, bit)| bits & bit != 0).map(|(letter, _)| letter).collect()
}

impl Observer {
    pub fn file_flags(&self, path: &Path) -> Result<String> {
        let bits = if path.is_dir() {
            std::fs::File::open(path).and_then(|folder| exchange_flags(&folder, None))
        } else {
            exchange_flags(&self.open_regular(path)?, None)
        };
        let bits = bits.context(|| format!("cannot read the attributes of {}", path.display()))?;
        Ok(FLAGS.iter().filter(|(_, bit)| bits & bit != 0).map(|(letter, _)| letter).collect())
    }
}

impl Host {
    pub fn set_file_flags(&self, path: &Path, follow: Follow, letters: &str) -> Result<()> {
        self.note_file(path, follow, Aspect::Attributes)?;
        let bit = |letter| FLAGS.iter().find(|flag| flag.0 == letter).map(|flag| flag.1);
        let wanted = letters.chars().try_fold(0, |bits, letter| Some(bits | bit(letter)?));
        let wanted = wanted.ok_or_else(|| Error::execution(format!("'{letters}' are not all letters of chattr")))?;
        let set = || {
            let file = super::place::Place::find(path, follow)?.open(rustix::fs::OFlags::RDONLY)?;
            let others = exchange_flags(&file, None)? & (EXTENTS | !FLAGS.iter().map(|flag| flag.1).sum::<u32>());
            exchange_flags(&file, Some(others | wanted)).map(drop)
        };
        set().context(|| format!("Failed to change attributes to {letters}"))
    }
}

/// Sets the flags if `new` has some, and returns them.
#[cfg(target_os = "linux")]
fn exchange_flags(file: &impl AsFd, new: Option<u32>) -> io::Result<u32> {
    if let Some(bits) = new {
        rustix::fs::ioctl_setflags(file, rustix::fs::IFlags::from_bits_retain(bits))?;
    }
    Ok(rustix::fs::ioctl_getflags(file)?.bits())
}

#[cfg(not(target_os = "linux"))]
fn exchange_flags(_file: &impl AsFd, _new: Option<u32>) -> io::Result<u32> {
    Err(Errno::NOTSUP.into())
}
