//! A master's `pki_dir`, shared with Salt 3006 or 3008 while they run.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use super::PublicKey;
use super::files::{make_folder, read_key_text, read_public_key, remove_key, write_key};
use crate::value::{Context, Error, Result};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    Accepted,
    Pending,
    Rejected,
    /// Offered under an id that already had another key.
    Denied,
}

impl State {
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

    /// Salt 3008 names the master's key after the master, and leaves links under the old names.
    pub fn has_3008_layout(&self) -> bool {
        self.dir.join("master.pem").is_symlink()
    }

    /// The ids, in Salt's order.
    pub fn list(&self, state: State) -> Result<Vec<String>> {
        self.files_in(&self.dir.join(state.folder()))
    }

    /// The key file's text, which need not be a key: a master stores whatever a peer sends.
    pub fn read_text(&self, state: State, id: &str) -> Result<Option<String>> {
        let path = self.path(state, id)?;
        if path.is_symlink() && self.has_3008_layout() { Ok(None) } else { read_key_text(&path) }
    }

    pub fn read(&self, state: State, id: &str) -> Result<Option<PublicKey>> {
        let path = self.path(state, id)?;
        let parse = |pem: String| PublicKey::from_pem(&pem).map_err(|error| error.at(path.display()));
        self.read_text(state, id)?.map(parse).transpose()
    }

    /// Stores the key. Unless it is a denied one, it becomes the id's only accepted, pending or rejected key: a
    /// leftover pending key would hide an accepted one from Salt 3008.
    pub fn put(&self, state: State, id: &str, key: &PublicKey) -> Result<()> {
        self.put_text(state, id, &key.to_pem())
    }

    /// Like [`Self::put`], from another state. Only a real key can be accepted.
    pub fn move_key(&self, id: &str, from: State, to: State) -> Result<()> {
        let path = self.path(from, id)?;
        let pem = self.read_text(from, id)?.ok_or_else(|| Error::config(format!("{} is gone", path.display())))?;
        if to == State::Accepted {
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
            return Ok(());
        }
        write_key(&cachedir.join(".dfn"), master_id, 0o400)
    }

    /// Removes the key of the minion's requests, which Salt would give to the id's next holder.
    pub fn discard_session(&self, cachedir: &Path, id: &str) -> Result<()> {
        check_id(id)?;
        remove_key(&cachedir.join("sessions").join(id)).map(drop)
    }

    fn path(&self, state: State, id: &str) -> Result<PathBuf> {
        check_id(id).map(|()| self.dir.join(state.folder()).join(id))
    }

    fn put_text(&self, state: State, id: &str, pem: &str) -> Result<()> {
        let path = self.path(state, id)?;
        make_folder(&self.dir, 0o700)?;
        make_folder(&self.dir.join(state.folder()), 0o755)?;
        write_key(&path, pem, if self.has_3008_layout() { 0o600 } else { 0o644 })?;
        let mut replaced = State::EXCLUSIVE.into_iter().filter(|other| *other != state && state != State::Denied);
        replaced.try_for_each(|other| self.remove(other, id).map(drop))
    }

    fn files_in(&self, folder: &Path) -> Result<Vec<String>> {
        let entries = match fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            Err(cause) if cause.kind() == NotFound => Vec::new(),
            read => read.context(|| format!("cannot list {}", folder.display()))?,
        };
        let follows_links = !self.has_3008_layout();
        let is_key = |entry: &fs::DirEntry| {
            entry.file_type().is_ok_and(|kind| kind.is_file() || (follows_links && entry.path().is_file()))
        };
        let names = entries.into_iter().filter(is_key).filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|name| check_id(name).is_ok()).collect();
        names.sort_by_cached_key(|name| (name.to_lowercase(), name.clone()));
        Ok(names)
    }
}
