//! Makes the gpg messages that pillars and rosters hold.

mod blocks;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

pub use blocks::{Opened, SECRET_BEGIN, SECRET_END};

use crate::base::config::Settings;
use crate::base::{Error, Result, text};
use crate::engine::runtime;
use crate::host::process::Command;
use crate::pki::{self, Owner};
use crate::render::gpg;

const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Keyring {
    folder: PathBuf,
    /// Whom to encrypt for, if the user has said.
    recipients: Vec<String>,
}

impl Keyring {
    pub fn new(settings: &Settings, recipients: Vec<String>) -> Self {
        Self { folder: gpg::key_folder(&settings.to_opts()), recipients }
    }

    fn gpg(&self, words: &[&str], input: &[u8]) -> Result<String> {
        let mut command = Command::new(["gpg".into(), "--homedir".into(), self.folder.clone()]);
        command.argv.extend(["--batch", "--no-tty"].iter().chain(words).map(Into::into));
        let command = Command { stdin: Some(input.into()), timeout: Some(TIMEOUT), ..command };
        let output = runtime::own_host().run(&command).map_err(|error| error.hint("install GnuPG"))?;
        if output.status != Some(0) {
            return Err(Error::execution(text::lossy(output.stderr).trim()));
        }
        Ok(text::lossy(output.stdout))
    }

    fn key_ids(&self) -> Result<Vec<String>> {
        let listing = self.gpg(&["--with-colons", "--list-keys"], b"")?;
        Ok(listing.lines().filter_map(|line| Some(line.strip_prefix("pub:")?.split(':').nth(3)?.into())).collect())
    }

    /// Makes a key if the folder has none.
    fn recipients(&self) -> Result<Vec<String>> {
        if !self.recipients.is_empty() {
            return Ok(self.recipients.clone());
        }
        pki::make_folder(&self.folder, 0o700, Owner::OfFolder)?;
        if self.key_ids()?.is_empty() {
            pki::keep_out_of_git(&self.folder);
            self.gpg(
                &["--passphrase", "", "--quick-generate-key", "natron", "future-default", "default", "never"],
                b"",
            )?;
            log::warn!("Made a new key in {}. Back it up: no secret can be read without it", self.folder.display());
        }
        match self.key_ids()? {
            one if one.len() == 1 => Ok(one),
            all => Err(Error::usage(format!("{} has several keys: {}", self.folder.display(), all.join(", ")))
                .hint("choose with --recipient")),
        }
    }

    /// Has new secrets go to the keys that can read these messages, unless the user has named others.
    pub fn keep_readers_of<'m>(&mut self, messages: impl Iterator<Item = &'m str>) -> Result<()> {
        if !self.recipients.is_empty() {
            return Ok(());
        }
        let readers = |message: &str| {
            let report = self.gpg(&["--status-fd", "1", "--list-only", "--decrypt"], message.as_bytes())?;
            Ok(report
                .lines()
                .filter_map(|line| line.strip_prefix("[GNUPG:] ENC_TO ")?.split(' ').next())
                .map(String::from)
                .collect())
        };
        let mut sets = messages.map(readers).collect::<Result<BTreeSet<BTreeSet<String>>>>()?;
        self.recipients.extend(sets.pop_first().into_iter().flatten());
        if !sets.is_empty() {
            return Err(Error::usage("the file's secrets are for different keys")
                .hint("name those for what you change with --recipient"));
        }
        Ok(())
    }

    pub fn encrypt(&self, plain: &[u8]) -> Result<String> {
        let recipients = self.recipients()?;
        let mut words = vec!["--armor", "--encrypt", "--trust-model", "always", "--no-auto-key-locate"];
        words.extend(recipients.iter().flat_map(|name| ["--recipient", name]));
        self.gpg(&words, plain)
            .map_err(|error| error.hint("import the public key that it lacks, or choose with --recipient"))
    }

    pub fn decrypt(&self, message: &str) -> Result<Vec<u8>> {
        gpg::decrypt_message(message, &self.folder)
    }
}
