//! What PostgreSQL stores for a password. natron makes it, so that the password itself is in no log of the server.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use crate::base::{Result, Value, text};
use crate::engine::FromArgument;

const SCRAM: &str = "SCRAM-SHA-256$";
const ROUNDS: u32 = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Encryption {
    Md5,
    Scram,
    /// As the server's `password_encryption` says.
    ByServer,
}

impl FromArgument for Encryption {
    const KIND: &'static str = "any";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        match value.to_string().as_str() {
            "True" | "md5" => Ok(Self::Md5),
            "scram-sha-256" => Ok(Self::Scram),
            "False" => Ok(Self::ByServer),
            _ => Err("must be md5, scram-sha-256, True or False".into()),
        }
    }
}

fn md5(role: &str, password: &str) -> String {
    format!("md5{:x}", md5::compute(format!("{password}{role}")))
}

fn scram(password: &str, salt: &[u8], rounds: u32) -> Option<String> {
    let salted = pbkdf2::pbkdf2_hmac_array::<Sha256, 32>(password.as_bytes(), salt, rounds);
    let key = |name| Some(Hmac::<Sha256>::new_from_slice(&salted).ok()?.chain_update(name).finalize().into_bytes());
    let [stored, server] = [Sha256::digest(key("Client Key")?), key("Server Key")?].map(|key| STANDARD.encode(key));
    Some(format!("{SCRAM}{rounds}:{}${stored}:{server}", STANDARD.encode(salt)))
}

fn is_stored_form(password: &str) -> bool {
    let is_md5 = |digits: &str| digits.len() == 32 && digits.chars().all(|c| c.is_ascii_hexdigit());
    password.starts_with(SCRAM) || password.strip_prefix("md5").is_some_and(is_md5)
}

/// Without a `wanted` encryption, either will do.
pub fn matches(role: &str, password: &str, stored: &str, wanted: Option<Encryption>) -> bool {
    let as_scram = || {
        let (rounds, salt) = stored.strip_prefix(SCRAM)?.split('$').next()?.split_once(':')?;
        scram(password, &STANDARD.decode(salt).ok()?, rounds.parse().ok()?)
    };
    password == stored
        || (wanted != Some(Encryption::Scram) && stored == md5(role, password))
        || (wanted != Some(Encryption::Md5) && as_scram().as_deref() == Some(stored))
}

/// `None` if the server is to encrypt it. Only the server can normalise other text than ASCII for SCRAM.
pub fn stored_form(role: &str, password: &str, wanted: Option<Encryption>) -> Result<Option<String>> {
    Ok(match wanted.unwrap_or(Encryption::Md5) {
        _ if is_stored_form(password) => Some(password.into()),
        Encryption::Md5 => Some(md5(role, password)),
        Encryption::Scram if password.is_ascii() => scram(password, text::random_hex(8)?.as_bytes(), ROUNDS),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_password_matches_itself_and_no_other() {
        for encryption in [Encryption::Md5, Encryption::Scram] {
            let stored = stored_form("ann", "md5 is no hash", Some(encryption)).unwrap().unwrap();
            assert!(matches("ann", "md5 is no hash", &stored, None) && !matches("ann", "other", &stored, None));
            assert_eq!(matches("ann", "md5 is no hash", &stored, Some(Encryption::Md5)), encryption == Encryption::Md5);
        }
    }
}
