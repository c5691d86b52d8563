//! Runs `gpg` on one user's keys.

use std::path::PathBuf;

use super::keys::{self, Key};
use crate::base::{Error, Result};
use crate::engine::{Probe, args};
use crate::host::files::{Scratch, ScratchFolder};
use crate::host::{Follow, Host, Observer, Ownership, Reply, Tool};
use crate::modules::common::Given;

args! {
    /// Whose keys
    pub struct Place {
        /// Their user. `salt` means the folder `gpgkeys` beside the settings.
        pub user: Given<String> = None,
        /// Their folder.
        pub gnupghome: Given<PathBuf> = None,
        /// A file of public keys, in place of the folder's own.
        pub keyring: Given<String> = None,
    }
}

#[derive(Clone)]
pub struct Keyring {
    user: Option<String>,
    home: PathBuf,
    file: Option<PathBuf>,
}

/// One run's result.
pub struct Said(pub Reply);

impl Said {
    /// The words after each status line of this kind.
    pub fn status<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = Vec<&'a str>> {
        self.statuses().filter(move |words| words[0] == kind).map(|words| words[1..].into())
    }

    pub fn statuses(&self) -> impl Iterator<Item = Vec<&str>> {
        self.0.stderr.lines().filter_map(|line| Some(line.strip_prefix("[GNUPG:] ")?.split(' ').collect()))
    }

    pub fn complaint(&self) -> String {
        self.0.stderr.lines().filter(|line| !line.starts_with("[GNUPG:] ")).collect::<Vec<_>>().join("\n")
    }

    pub fn checked(self) -> Result<Vec<u8>> {
        if self.0.succeeded() {
            Ok(self.0.bytes)
        } else {
            Err(Error::execution(format!("GPG reported failure: {}", self.complaint())))
        }
    }
}

impl Place {
    pub fn open(&self, probe: &Probe) -> Result<Keyring> {
        let (host, user) = (probe.host(), self.user.0.clone().filter(|user| user != "salt"));
        let account = user.as_ref().map_or_else(|| host.user_by_id(host.own_ids().0), |name| host.user(name));
        let account = account
            .ok_or_else(|| Error::execution(format!("User {} does not exist", user.as_deref().unwrap_or_default())))?;
        let home = match (&self.gnupghome.0, self.user.0.as_deref()) {
            (Some(home), _) => home.clone(),
            (_, Some("salt")) => {
                PathBuf::from(probe.opts().get("config_dir").map_or("/etc/salt".into(), ToString::to_string))
                    .join("gpgkeys")
            }
            (_, user) => {
                host.variable("GNUPGHOME").filter(|_| user.is_none()).map_or(account.home.join(".gnupg"), Into::into)
            }
        };
        Ok(Keyring { user, file: self.keyring.0.as_ref().map(|file| home.join(file)), home })
    }
}

impl Keyring {
    /// An empty one, that lasts as long as the folder.
    pub fn scratch(folder: &ScratchFolder) -> Self {
        Self { user: None, home: folder.path().into(), file: None }
    }

    /// For work on a file that its user could not read.
    pub fn as_ourselves(&self) -> Self {
        Self { user: None, ..self.clone() }
    }

    pub fn file(&self) -> Option<&PathBuf> {
        self.file.as_ref()
    }

    pub fn gpg(&self) -> Result<Tool> {
        let tool = Tool::new("gpg").args(["--batch", "--no-tty", "--status-fd", "2", "--with-colons"]).binary();
        let tool = tool.option("--homedir", Some(&self.home)).flag("--no-default-keyring", self.file.is_some());
        let tool = tool.option("--keyring", self.file.as_ref());
        self.user.as_ref().map_or(Ok(tool.clone()), |user| tool.run_by(user))
    }

    /// Only looks. Where gpg would make its folder or the file, an empty one stands in.
    pub fn consult(&self, with: impl FnOnce(Tool) -> Tool) -> Result<Said> {
        let (folder, has_file) =
            (ScratchFolder::new(false)?, self.file.as_ref().is_some_and(|file| Observer.exists(file)));
        let keyring = match Observer.is_dir(&self.home) && (has_file || self.file.is_none()) {
            true => self.clone(),
            false => Self { file: self.file.clone().filter(|_| has_file), ..Self::scratch(&folder) },
        };
        Observer.consult(with(keyring.gpg()?)).map(Said)
    }

    pub fn perform(&self, host: &Host, passphrase: Option<&str>, with: impl FnOnce(Tool) -> Tool) -> Result<Said> {
        let owner = self.user.as_ref().and_then(|name| host.user(name));
        let (uid, gid) = owner.map(|user| (user.uid, user.gid)).unzip();
        host.make_folders(&self.home, Follow::Trusted, Ownership { uid, gid, mode: Some(0o700) })?;
        let file = passphrase.map(|text| Scratch::private(text.as_bytes(), uid)).transpose()?;
        let tool = self
            .gpg()?
            .args(["--pinentry-mode", "loopback"])
            .option("--passphrase-file", file.as_ref().map(|file| &file.path));
        host.perform(with(tool)).map(Said)
    }

    pub fn keys(&self, are_secret: bool) -> Result<Vec<Key>> {
        let action = if are_secret { "--list-secret-keys" } else { "--list-keys" };
        Ok(keys::parse(&self.consult(|gpg| gpg.args(["--fingerprint", "--fingerprint", action]))?.checked()?))
    }

    pub fn key(&self, name: &str, is_secret: bool) -> Result<Option<Key>> {
        Ok(self.keys(is_secret)?.into_iter().find(|key| key.is_called(name)))
    }

    /// With `chosen`, only those of the keys in `data`.
    pub fn import(&self, host: &Host, data: &[u8], chosen: &[String]) -> Result<Option<Said>> {
        let mut data = data.to_vec();
        if !chosen.is_empty() {
            let folder = ScratchFolder::new(false)?;
            let all = Self::scratch(&folder);
            let imported = all.consult(|gpg| gpg.args(["--no-autostart", "--import"]).stdin(data))?;
            if imported.status("IMPORT_OK").next().is_none() {
                return Ok(Some(imported));
            }
            data = all.consult(|gpg| gpg.args(["--export", "--"]).operands(chosen))?.checked()?;
        }
        (!data.is_empty()).then(|| self.perform(host, None, |gpg| gpg.args(["--import"]).stdin(data))).transpose()
    }

    pub fn receive(&self, host: &Host, server: Option<&str>, names: &[String]) -> Result<Said> {
        let server = server.unwrap_or("keys.openpgp.org");
        self.perform(host, None, |gpg| gpg.args(["--keyserver", server, "--recv-keys", "--"]).operands(names))
    }

    pub fn set_trust(&self, host: &Host, key: &Key, level: &keys::Trust) -> Result<()> {
        let line = format!("{}:{}:\n", key.fingerprint, level.number);
        self.perform(host, None, |gpg| gpg.args(["--import-ownertrust"]).stdin(line))?.checked().map(drop)
    }

    pub fn delete(&self, host: &Host, key: &Key, is_secret: bool) -> Result<()> {
        let action = if is_secret { "--delete-secret-keys" } else { "--delete-keys" };
        self.perform(host, None, |gpg| gpg.args(["--yes", action, &key.fingerprint]))?.checked().map(drop)
    }
}

/// The keys in a file's content. Nothing is imported.
pub fn scan(data: &[u8]) -> Result<Vec<Key>> {
    let (folder, words) = (
        ScratchFolder::new(false)?,
        ["--no-autostart", "--fingerprint", "--fingerprint", "--import-options", "show-only", "--import"],
    );
    Ok(keys::parse(&Keyring::scratch(&folder).consult(|gpg| gpg.args(words).stdin(data))?.0.bytes))
}
