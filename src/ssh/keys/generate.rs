//! Makes the default key.

use std::fs::{DirBuilder, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use russh::keys::PrivateKey;
use russh::keys::ssh_key::LineEnding;
use russh::keys::ssh_key::private::RsaKeypair;
use russh::keys::ssh_key::rand_core::UnwrapErr;

use crate::base::{Context, Result};
use crate::ssh::files::with_suffix;

/// As `ssh-keygen -t rsa` makes for salt-ssh.
const BITS: usize = 3072;

/// Writes `path` and `path.pub`, unless the key exists. Of several runs at once, one wins and all use its key.
pub fn generate(path: &Path, comment: &str) -> Result<()> {
    if path.exists() {
        return Ok(());
    }
    write_new_key(path, comment).context(|| format!("cannot make the key {}", path.display()))
}

fn write_new_key(path: &Path, comment: &str) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    crate::pki::keep_out_of_git(path);
    let staged = |content: &str, mode| -> std::io::Result<_> {
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        file.write_all(content.as_bytes())?;
        file.as_file().sync_all()?;
        Ok(file)
    };
    let texts = RsaKeypair::random(&mut UnwrapErr(getrandom::SysRng), BITS)
        .and_then(|pair| PrivateKey::new(pair.into(), comment))
        .and_then(|key| Ok((key.to_openssh(LineEnding::LF)?, key.public_key().to_openssh()? + "\n")));
    let (private, public) = texts.map_err(std::io::Error::other)?;
    let public = staged(&public, 0o644)?;
    match staged(&private, 0o600)?.persist_noclobber(path) {
        Ok(_) => Ok(public.persist(with_suffix(path, ".pub")).map(drop)?),
        Err(lost) if lost.error.kind() == std::io::ErrorKind::AlreadyExists => Ok(()),
        Err(failed) => Err(failed.error),
    }
}
