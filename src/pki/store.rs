//! A master's `pki_dir`, shared with Salt 3006 or 3008 while they run.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::PublicKey;
use super::files::{Owner, make_folder, read_key_text, read_public_key, remove_key, write_key};
use crate::base::{Context, Error, Result};

/// The longest file name.
const MAX_ID_BYTES: usize = 255;

/// A minion's id becomes a file name on the master, so it must be one harmless path component.
pub fn check_id(id: &str) -> Result<()> {
    let fault = match id {
        "" => "is empty",
        _ if id.len() > MAX_ID_BYTES => "is longer than 255 bytes",
        _ if id.starts_with('.') => "starts with a dot",
        _ if id.contains(['/', '\\']) => "contains a slash or backslash",
        _ if id.contains(char::is_control) => "contains a control character",
        _ => return Ok(()),
    };
    let shown: String = id.chars().take(80).collect();
    Err(Error::config(format!("the id {shown:?} is not a safe file name: it {fault}")))
}

/// Salt stores keys under ids that [`check_id`] refuses, and it must be possible to see and remove those.
pub(super) fn one_component(id: &str) -> Result<&str> {
    if id.is_empty() || id.starts_with('.') || id.contains(['/', '\0']) { check_id(id).map(|()| id) } else { Ok(id) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    Accepted,
    Pending,
    Rejected,
    /// Offered under an id that already had another key.
    Denied,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Accepted, Self::Pending, Self::Rejected, Self::Denied];
    /// An id has one of these, and perhaps a denied key besides. Salt 3008 looks in this order.
    const EXCLUSIVE: [Self; 3] = [Self::Rejected, Self::Pending, Self::Accepted];

    pub fn folder(self) -> &'static str {
        match self {
            Self::Accepted => "minions",
            Self::Pending => "minions_pre",
            Self::Rejected => "minions_rejected",
            Self::Denied => "minions_denied",
        }
    }
}

#[derive(Clone, Debug)]
pub struct KeyStore {
    dir: PathBuf,
}

impl KeyStore {
    /// Touches nothing: folders are made when a key is put into them.
    pub fn open(pki_dir: impl Into<PathBuf>) -> Self {
        Self { dir: pki_dir.into() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Salt 3008 names the master's key after the master, and leaves a link as `master.pub`. On a host that is itself
    /// called `master`, only the file's mode differs from 3006's.
    pub fn has_3008_layout(&self) -> bool {
        !fs::symlink_metadata(self.dir.join("master.pub"))
            .is_ok_and(|file| file.is_file() && file.mode() & 0o777 != 0o400)
    }

    pub(super) fn master_key_name(&self) -> String {
        let target = fs::read_link(self.dir.join("master.pub")).ok();
        target.and_then(|file| Some(file.file_stem()?.to_str()?.to_owned())).unwrap_or_else(|| "master".into())
    }

    /// The ids, in Salt's order.
    pub fn list(&self, state: State) -> Result<Vec<String>> {
        files_in(&self.dir.join(state.folder()), !self.has_3008_layout())
    }

    /// The names of the master's own key files.
    pub fn list_own(&self) -> Result<Vec<String>> {
        Ok(files_in(&self.dir, true)?
            .into_iter()
            .filter(|name| name.ends_with(".pub") || name.ends_with(".pem"))
            .collect())
    }

    pub fn read_own(&self, name: &str) -> Result<Option<String>> {
        read_key_text(&self.dir.join(one_component(name)?))
    }

    pub fn has(&self, state: State, id: &str) -> bool {
        self.path(state, id).is_ok_and(|path| path.is_file())
    }

    /// The key file's text, which need not be a key: a master stores whatever a peer sends.
    pub fn read_text(&self, state: State, id: &str) -> Result<Option<String>> {
        let path = self.path(state, id)?;
        if path.is_symlink() && self.has_3008_layout() { Ok(None) } else { read_key_text(&path) }
    }

    #[cfg(test)]
    pub fn read(&self, state: State, id: &str) -> Result<Option<PublicKey>> {
        let path = self.path(state, id)?;
        let parse = |pem: String| PublicKey::from_pem(&pem).map_err(|error| error.at(path.display()));
        self.read_text(state, id)?.map(parse).transpose()
    }

    /// Stores the key. Unless it is a denied one, it becomes the id's only accepted, pending or rejected key: a
    /// leftover pending key would hide an accepted one from Salt 3008.
    pub fn put(&self, state: State, id: &str, key: &PublicKey) -> Result<()> {
        check_id(id)?;
        self.put_text(state, id, &key.to_pem())
    }

    /// Stores a key again as it was found, beside any others of the id.
    pub fn put_back(&self, state: State, id: &str, key: &PublicKey) -> Result<()> {
        self.write(state, id, &key.to_pem())
    }

    /// Like [`Self::put`], from another state. Only a real key with a safe id can be accepted.
    pub fn move_key(&self, id: &str, from: State, to: State) -> Result<()> {
        let path = self.path(from, id)?;
        let pem = self.read_text(from, id)?.ok_or_else(|| Error::config(format!("{} is gone", path.display())))?;
        if to == State::Accepted {
            check_id(id)?;
            PublicKey::from_pem(&pem).map_err(|error| error.at(path.display()))?;
        }
        self.put_text(to, id, &pem)?;
        if from != to {
            self.remove(from, id)?;
        }
        Ok(())
    }

    /// Whether there was such a key.
    pub fn remove(&self, state: State, id: &str) -> Result<bool> {
        remove_key(&self.path(state, id)?)
    }

    pub fn master_public(&self) -> Result<PublicKey> {
        let path = self.dir.join("master.pub");
        read_public_key(&path)?.ok_or_else(|| {
            Error::config(format!("the master has no key: {} does not exist", path.display()))
                .hint("start the master once, or name its configuration folder with -c")
        })
    }

    /// `name` is the setting `master_sign_key_name`.
    pub fn signing_public(&self, name: &str) -> Result<Option<PublicKey>> {
        read_public_key(&self.dir.join(format!("{name}.pub")))
    }

    /// Asks a running master for a new AES key, which it makes within its `loop_interval`. Salt 3008 obeys only if
    /// `master_id` is its own, `_master` suffix included.
    pub fn request_rotation(&self, cachedir: &Path, master_id: &str) -> Result<()> {
        // A master makes this folder when it starts, and a new AES key too.
        if fs::metadata(cachedir).is_err_and(|cause| cause.kind() == NotFound) {
            if self.dir.join("master.pub").exists() {
                log::warn!("no new AES key was requested: the master's cachedir {} does not exist", cachedir.display());
            }
            return Ok(());
        }
        write_key(&cachedir.join(".dfn"), master_id, 0o400)
    }

    /// Removes the key of the minion's requests, which Salt would give to the id's next holder.
    pub fn discard_session(&self, cachedir: &Path, id: &str) -> Result<()> {
        remove_key(&cachedir.join("sessions").join(one_component(id)?)).map(drop)
    }

    fn path(&self, state: State, id: &str) -> Result<PathBuf> {
        Ok(self.dir.join(state.folder()).join(one_component(id)?))
    }

    fn write(&self, state: State, id: &str, pem: &str) -> Result<()> {
        let path = self.path(state, id)?;
        make_folder(&self.dir, 0o700, Owner::OfFolder)?;
        make_folder(&self.dir.join(state.folder()), 0o755, Owner::OfFolder)?;
        write_key(&path, pem, if self.has_3008_layout() { 0o600 } else { 0o644 })
    }

    fn put_text(&self, state: State, id: &str, pem: &str) -> Result<()> {
        self.write(state, id, pem)?;
        let mut replaced = State::EXCLUSIVE.into_iter().filter(|other| *other != state && state != State::Denied);
        replaced.try_for_each(|other| self.remove(other, id).map(drop))
    }
}

fn files_in(folder: &Path, follows_links: bool) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Err(cause) if cause.kind() == NotFound => Vec::new(),
        read => read.context(|| format!("cannot list {}", folder.display()))?,
    };
    let is_key = |entry: &fs::DirEntry| {
        entry.file_type().is_ok_and(|kind| kind.is_file() || (follows_links && entry.path().is_file()))
    };
    let names = entries.into_iter().filter(is_key).filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| one_component(name).is_ok()).collect();
    names.sort_by_cached_key(|name| (name.to_lowercase(), name.clone()));
    Ok(names)
}
