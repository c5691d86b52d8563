//! Key files. A reader or a crash sees the old file or the new, and the daemon that owns the folder can read it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, Mode, OFlags};

use super::keys::MAX_PEM_BYTES;
use super::{PrivateKey, PublicKey};
use crate::base::{Context, Error, Result, text};

/// Who gets a new file or folder.
#[derive(Clone, Copy)]
pub enum Owner {
    /// When root writes, the owner of the folder: a daemon that runs as that user must be able to read it.
    OfFolder,
    Caller,
    User(u32, u32),
}

impl Owner {
    fn receive(self, file: &File, folder: &Path) -> io::Result<()> {
        match self {
            Self::OfFolder if rustix::process::geteuid().is_root() => match fs::metadata(folder)? {
                folder if folder.uid() == 0 => Ok(()),
                folder => fchown(file, Some(folder.uid()), Some(folder.gid())),
            },
            Self::User(uid, gid) => fchown(file, Some(uid), Some(gid)),
            Self::OfFolder | Self::Caller => Ok(()),
        }
    }
}

/// The files `NAME.pem` and `NAME.pub`.
pub struct KeyPair {
    pub private: PathBuf,
    pub public: PathBuf,
}

impl KeyPair {
    pub fn at(dir: &Path, name: &str) -> Self {
        Self { private: dir.join(format!("{name}.pem")), public: dir.join(format!("{name}.pub")) }
    }

    /// The private key. It, its folder and its public key are made if they are missing.
    pub fn load_or_generate(&self, bits: usize, owner: Owner) -> Result<PrivateKey> {
        let dir = folder_of(&self.private);
        make_folder(dir, 0o700, owner)?;
        let lock = File::open(dir).context(|| format!("cannot open {}", dir.display()))?;
        // Two first starts must agree on one key. Some network file systems have no locks.
        let _ = rustix::fs::flock(&lock, FlockOperation::LockExclusive);
        super::keep_out_of_git(&self.private);
        let key = match read_private_key(&self.private)? {
            Some(key) => key,
            None => {
                let key = PrivateKey::generate(bits)?;
                write_for(owner, &self.private, &key.to_pem(), 0o400)?;
                key
            }
        };
        if read_public_key(&self.public).ok().flatten() != Some(key.public()) {
            write_for(owner, &self.public, &key.public().to_pem(), 0o644)?;
        }
        Ok(key)
    }
}

/// A daemon's own key, of the usual size. It is the caller's, whoever owns the folders above it.
pub fn load_or_generate(dir: &Path, name: &str) -> Result<PrivateKey> {
    load_or_generate_sized(dir, name, *PrivateKey::SIZES.start())
}

pub fn load_or_generate_sized(dir: &Path, name: &str, bits: usize) -> Result<PrivateKey> {
    KeyPair::at(dir, name).load_or_generate(bits, Owner::Caller)
}

/// `None` if there is no such file.
pub fn read_private_key(path: &Path) -> Result<Option<PrivateKey>> {
    read_key_text(path)?.map(|pem| PrivateKey::from_pem(&pem).map_err(|error| error.at(path.display()))).transpose()
}

/// `None` if there is no such file.
pub fn read_public_key(path: &Path) -> Result<Option<PublicKey>> {
    read_key_text(path)?.map(|pem| PublicKey::from_pem(&pem).map_err(|error| error.at(path.display()))).transpose()
}

pub(super) fn read_key_text(path: &Path) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_PEM_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.context(|| format!("cannot read {}", path.display()))?,
    };
    if bytes.len() > MAX_PEM_BYTES {
        return Err(Error::config(format!(
            "{}: over {} KiB, too large for a key",
            path.display(),
            MAX_PEM_BYTES >> 10
        )));
    }
    Ok(Some(text::lossy(bytes).replace("\r\n", "\n")))
}

/// Replaces the file in one step. When root writes it, it goes to the owner of its folder.
pub fn write_key(path: &Path, text: &str, mode: u32) -> Result<()> {
    write_for(Owner::OfFolder, path, text, mode)
}

fn write_for(owner: Owner, path: &Path, text: &str, mode: u32) -> Result<()> {
    let folder = folder_of(path);
    let write = || -> io::Result<()> {
        // Salt takes no name with a leading dot for a minion's.
        let mut new = tempfile::Builder::new().prefix(".natron-").tempfile_in(folder)?;
        new.write_all(text.as_bytes())?;
        owner.receive(new.as_file(), folder)?;
        new.as_file().set_permissions(Permissions::from_mode(mode))?;
        new.as_file().sync_all()?;
        new.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().context(|| format!("cannot write {}", path.display()))
}

/// Whether there was such a file.
pub(super) fn remove_key(path: &Path) -> Result<bool> {
    match fs::remove_file(path).and_then(|()| File::open(folder_of(path))?.sync_all()) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true).context(|| format!("cannot remove {}", path.display())),
    }
}

/// Makes the folder, and those above it.
pub fn make_folder(path: &Path, mode: u32, owner: Owner) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let parent = folder_of(path);
    if parent != path {
        make_folder(parent, 0o755, owner)?;
    }
    let make = || -> io::Result<()> {
        match DirBuilder::new().mode(mode).create(path) {
            Err(_) if path.is_dir() => return Ok(()),
            made => made?,
        }
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        owner.receive(&rustix::fs::open(path, flags, Mode::empty())?.into(), parent)?;
        File::open(parent)?.sync_all()
    };
    make().context(|| format!("cannot make the folder {}", path.display()))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
