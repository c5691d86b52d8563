//! Extended attributes, which hold a file's ACL, SELinux label and capabilities.

use std::io;
use std::os::fd::AsFd;

use rustix::fs::XattrFlags;
use rustix::io::Errno;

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

pub(super) fn set_extended(file: &impl AsFd, all: &Extended) -> io::Result<()> {
    for (name, value) in all {
        let mut now = vec![0; value.len() + 1];
        if rustix::fs::fgetxattr(file, &name[..], &mut now[..]).is_ok_and(|length| now[..length] == *value) {
            continue;
        }
        match rustix::fs::fsetxattr(file, &name[..], value, XattrFlags::empty()) {
            Ok(()) | Err(Errno::NOTSUP) => {}
            Err(cause) => {
                let cause = crate::value::text::os_error(&cause.into());
                return Err(io::Error::other(format!("cannot keep its attribute {}: {cause}", name.escape_ascii())));
            }
        }
    }
    Ok(())
}

/// A folder's default ACL must not open up a file that is only being replaced.
pub(super) fn drop_inherited_acl(file: &impl AsFd) {
    let _ = rustix::fs::fremovexattr(file, ACL);
}
