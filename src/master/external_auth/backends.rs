//! The ways to check a password.

use std::path::PathBuf;

use sha2::{Digest, Sha256, Sha512};
use subtle::ConstantTimeEq;

use super::Origin;
use super::pam::Pam;
use crate::base::config::{Setting, Settings};
use crate::base::{Result, text};
use crate::host::Observer;

pub enum Backend {
    Pam(Pam),
    File(PasswordFile),
    SharedSecret(String),
    /// Takes any password, but only from this machine.
    Auto,
}

impl Backend {
    /// `options` are the section's keys that start with `^`.
    pub fn read(section: &Setting, options: &[Setting], settings: &Settings) -> Result<Self> {
        match (section.key.as_str(), options.first()) {
            ("file", _) => PasswordFile::read(section, options).map(Self::File),
            ("pam" | "sharedsecret" | "auto", Some(option)) => Err(option.fault("is not supported here")),
            ("pam", _) => Pam::load(settings).map(Self::Pam).map_err(|error| error.at(section.place())),
            ("auto", _) => {
                log::warn!("{}", section.fault("checks no password, so anyone on this machine can log in"));
                Ok(Self::Auto)
            }
            ("sharedsecret", _) => {
                let secret = settings.text("sharedsecret")?;
                secret.map(Self::SharedSecret).ok_or_else(|| section.fault("needs the setting `sharedsecret`"))
            }
            _ => Err(section
                .fault("is not supported in `external_auth`")
                .hint("there are pam, file, sharedsecret and auto")),
        }
    }

    pub fn verify(&self, name: &str, password: &str, peer: Origin) -> Result<bool> {
        match self {
            Self::Pam(pam) => pam.verify(name, password, peer),
            Self::File(file) => Ok(file.verify(&text::read_file(&file.path)?, name, password)),
            Self::SharedSecret(secret) => Ok(are_same(secret, password)),
            Self::Auto => Ok(!matches!(peer, Origin::Address(address) if !address.to_canonical().is_loopback())),
        }
    }

    /// `None` if the name is not, or no longer, that of a user.
    pub fn groups(&self, name: &str) -> Option<Vec<String>> {
        match self {
            // A directory may take `ALICE` for `alice`, whose rules would then not be found.
            Self::Pam(_) => {
                let user = Observer.user(name).filter(|user| user.name == name)?;
                Some(Observer.named_groups_of(&user).into_iter().map(|group| group.name).collect())
            }
            Self::File(file) => file.stored(&text::read_file(&file.path).ok()?, name).map(|_| Vec::new()),
            Self::SharedSecret(_) | Self::Auto => Some(Vec::new()),
        }
    }
}

/// Digests are compared, so that the time tells neither the length nor a common start.
fn are_same(a: &str, b: &str) -> bool {
    Sha256::digest(a)[..].ct_eq(&Sha256::digest(b)[..]).into()
}

pub struct PasswordFile {
    path: PathBuf,
    hash: fn(&str) -> String,
    separator: String,
    name_field: usize,
    password_field: usize,
}

impl PasswordFile {
    fn read(section: &Setting, options: &[Setting]) -> Result<Self> {
        let mut file =
            Self { path: PathBuf::new(), hash: str::to_owned, separator: ":".into(), name_field: 0, password_field: 1 };
        for option in options {
            let index = || {
                let index = option.number::<usize>()?.and_then(|field| field.checked_sub(1));
                index.ok_or_else(|| option.expected("a number from 1"))
            };
            match (option.key.as_str(), option.text()?.as_deref()) {
                ("^filename", _) => file.path = option.path()?.unwrap_or_default(),
                ("^filetype", Some("text")) | ("^hashtype", Some("plaintext")) => {}
                ("^hashtype", Some("sha256")) => file.hash = |password| hex::encode(Sha256::digest(password)),
                ("^hashtype", Some("sha512")) => file.hash = |password| hex::encode(Sha512::digest(password)),
                ("^field_separator", Some(separator)) => file.separator = separator.into(),
                ("^username_field", _) => file.name_field = index()?,
                ("^password_field", _) => file.password_field = index()?,
                _ => {
                    let cure = "the file must be text, with passwords in plaintext, sha256 or sha512";
                    return Err(option.fault("is not supported with this value").hint(cure));
                }
            }
        }
        if file.path.as_os_str().is_empty() || file.name_field == file.password_field {
            return Err(section.fault("needs `^filename`, and two different fields"));
        }
        text::read_file(&file.path).map(|_| file)
    }

    /// The first line for the name counts.
    fn stored<'t>(&self, content: &'t str, name: &str) -> Option<&'t str> {
        let field = |line: &'t str, index| line.trim().split(self.separator.as_str()).nth(index);
        let mut lines = content.lines().filter(|line| !line.trim_start().starts_with('#'));
        field(lines.find(|line| field(line, self.name_field) == Some(name))?, self.password_field)
    }

    fn verify(&self, content: &str, name: &str, password: &str) -> bool {
        let stored = self.stored(content, name).unwrap_or_default();
        are_same(stored, &(self.hash)(password)) && !stored.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auto_lets_in_only_this_machine() {
        let verify = |address: &str| Backend::Auto.verify("a", "b", Origin::Address(address.parse().unwrap())).unwrap();
        assert_eq!(["127.0.0.1", "::ffff:127.0.0.1", "::1", "192.0.2.1"].map(verify), [true, true, true, false]);
    }
}
