//! SSH keys, made by the real ssh-keygen.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::system::{stdout_of, tool};

#[derive(Clone, Debug)]
pub struct Key {
    /// The private key; the public one is beside it, ending in `.pub`.
    pub path: PathBuf,
}

impl Key {
    /// An ed25519 key with no passphrase, unless `options` for ssh-keygen (`-t rsa`, `-N secret`, `-m PEM`) differ.
    pub fn generate(path: PathBuf, options: &[&str]) -> Self {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut keygen = Command::new(tool("ssh-keygen"));
        stdout_of(keygen.args(["-q", "-t", "ed25519", "-N", "", "-C", "test"]).args(options).arg("-f").arg(&path));
        Self { path }
    }

    pub fn public_path(&self) -> PathBuf {
        self.path.with_added_extension("pub")
    }

    /// `TYPE BASE64`, as in authorized_keys and known_hosts.
    pub fn public(&self) -> String {
        let line = fs::read_to_string(self.public_path()).unwrap();
        line.split_whitespace().take(2).collect::<Vec<_>>().join(" ")
    }
}
