//! One line of an OpenSSH known_hosts file, for the client that reads them and the module that edits them.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use sha1::{Digest, Sha1};

use super::{Result, ssh_pattern, text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker {
    Plain,
    Authority,
    Revoked,
}

pub struct Line<'a> {
    pub marker: Marker,
    /// Patterns with commas between them, or one hashed name.
    pub names: &'a str,
    pub key_type: &'a str,
    /// In base64.
    pub key: &'a str,
}

impl<'a> Line<'a> {
    /// Like ssh, passes over what it cannot read.
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.trim_start_matches('\u{feff}').split_ascii_whitespace();
        let (marker, names) = match words.next()? {
            "@cert-authority" => (Marker::Authority, words.next()?),
            "@revoked" => (Marker::Revoked, words.next()?),
            other if other.starts_with(['@', '#']) => return None,
            names => (Marker::Plain, names),
        };
        Some(Self { marker, names, key_type: words.next()?, key: words.next()? })
    }
}

/// A line's names, ready to be tried against many hosts.
pub enum Names {
    Patterns(String),
    Hashed(Box<Hmac<Sha1>>, Vec<u8>),
}

impl Names {
    pub fn parse(names: &str) -> Option<Self> {
        let Some(hashed) = names.strip_prefix('|') else { return Some(Self::Patterns(names.to_ascii_lowercase())) };
        let (salt, hash) = hashed.strip_prefix("1|")?.split_once('|')?;
        Some(Self::Hashed(Box::new(Hmac::new_from_slice(&decode(salt)?).ok()?), decode(hash)?))
    }

    /// `name` is in lower case, and has the form `[host]:port` unless the port is 22.
    pub fn include(&self, name: &str) -> bool {
        match self {
            Self::Patterns(list) => ssh_pattern::list_matches(list.split(','), name),
            Self::Hashed(salted, hash) => (**salted).clone().chain_update(name).verify_slice(hash).is_ok(),
        }
    }
}

/// Whether these are names without a hash or a pattern among them.
pub fn are_spelled_out(names: &str) -> bool {
    !names.starts_with('|') && names.split(',').all(ssh_pattern::is_literal)
}

pub fn hash_name(name: &str) -> Result<String> {
    let salt = Sha1::digest(text::random_hex(20)?);
    let hash = Hmac::<Sha1>::new_from_slice(&salt).map(|salted| salted.chain_update(name).finalize().into_bytes());
    Ok(format!("|1|{}|{}", STANDARD.encode(salt), STANDARD.encode(hash.unwrap_or_default())))
}

/// A key's bytes, if the text is base64.
pub fn decode(key: &str) -> Option<Vec<u8>> {
    let base64 = GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    base64.decode(key).ok().filter(|bytes| !bytes.is_empty())
}
