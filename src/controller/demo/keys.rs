//! The demo's one-use keys, and the files that a client reads them from.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use russh::keys::ssh_key::LineEnding;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::keys::{PrivateKey, PublicKey};

use crate::base::{Context, Error, Result};

pub fn generate() -> Result<PrivateKey> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(no_key)?;
    Ok(Ed25519Keypair::from_seed(&seed).into())
}

pub fn write_private(path: &Path, key: &PrivateKey) -> Result<()> {
    write(path, &key.to_openssh(LineEnding::LF).map_err(no_key)?)
}

pub fn write_known_hosts(path: &Path, address: SocketAddr, key: &PublicKey) -> Result<()> {
    write(path, &format!("[{}]:{} {}\n", address.ip(), address.port(), key.to_openssh().map_err(no_key)?))
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    let file = File::options().write(true).create_new(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes())).context(|| format!("cannot write {}", path.display()))
}

fn no_key(cause: impl Display) -> Error {
    Error::execution(format!("cannot make a key for the demo hosts: {cause}"))
}
