//! Private keys as OpenSSH, OpenSSL and PuTTY write them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, KeyInit, KeyIvInit};
use russh::keys::{Algorithm, PrivateKey, PublicKey, decode_secret_key};

use crate::base::{Error, Result};
use crate::ssh::USE_OPENSSH;

pub enum Decoded {
    Open(Box<PrivateKey>),
    Encrypted(Option<PublicKey>),
    /// A public key, or the handle of one that lives in a security token.
    PublicOnly(PublicKey),
}

pub fn public_key(text: &str) -> Option<PublicKey> {
    PublicKey::from_openssh(text.trim()).ok()
}

pub fn decode(text: &str) -> Result<Decoded> {
    let text = tidy(text);
    if let Some(public) = public_key(&text) {
        return Ok(Decoded::PublicOnly(public));
    }
    let is_putty_encrypted = header(&text, "Encryption").is_some_and(|cipher| cipher != "none");
    if is_putty_encrypted || header(&text, "DEK-Info").is_some() || text.contains("BEGIN ENCRYPTED PRIVATE KEY") {
        return Ok(Decoded::Encrypted(putty_public_key(&text)));
    }
    let key = match text.contains("BEGIN OPENSSH PRIVATE KEY") {
        true => pem_body(&text).and_then(|(_, body)| PrivateKey::from_bytes(&body).ok()),
        false => decode_secret_key(&text, None).ok(),
    };
    match key.as_ref().map(PrivateKey::algorithm).zip(key) {
        Some((Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256, key)) => {
            Ok(Decoded::PublicOnly(key.public_key().clone()))
        }
        Some((Algorithm::Dsa, _)) => Err(Error::unsupported("DSA keys are not supported").hint(USE_OPENSSH)),
        Some((_, key)) if key.is_encrypted() => Ok(Decoded::Encrypted(Some(key.public_key().clone()))),
        Some((_, key)) => Ok(Decoded::Open(Box::new(key))),
        None => Err(Error::config("not an Ed25519, ECDSA or RSA private key in OpenSSH, PEM or PuTTY format")),
    }
}

pub fn decrypt(text: &str, passphrase: &str) -> Option<PrivateKey> {
    let text = tidy(text);
    let Some((cipher, iv)) = header(&text, "DEK-Info").and_then(|info| info.split_once(',')) else {
        return decode_secret_key(&text, Some(passphrase)).ok();
    };
    // OpenSSL's traditional encryption, of which russh reads only RSA under AES-128.
    let (iv, (label, mut body)) = (hex::decode(iv).ok()?, pem_body(&text)?);
    let digest = |earlier: &[u8]| Some(md5::compute([earlier, passphrase.as_bytes(), iv.get(..8)?].concat()).0);
    let first = digest(&[])?;
    let key = [first, digest(&first)?].concat();
    let plain = match cipher {
        "AES-128-CBC" => decrypt_cbc::<aes::Aes128>(&key[..16], &iv, &mut body),
        "AES-192-CBC" => decrypt_cbc::<aes::Aes192>(&key[..24], &iv, &mut body),
        "AES-256-CBC" => decrypt_cbc::<aes::Aes256>(&key, &iv, &mut body),
        "DES-EDE3-CBC" => decrypt_cbc::<des::TdesEde3>(&key[..24], &iv, &mut body),
        _ => None,
    };
    let plain = format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", STANDARD.encode(plain?));
    decode_secret_key(&plain, None).ok()
}

fn decrypt_cbc<'a, C: BlockCipherDecrypt + KeyInit>(key: &[u8], iv: &[u8], body: &'a mut [u8]) -> Option<&'a [u8]> {
    cbc::Decryptor::<C>::new_from_slices(key, iv).ok()?.decrypt_padded::<Pkcs7>(body).ok()
}

/// Keys get pasted with indents and blank lines. The spaces in PuTTY's comment are signed, so they stay.
fn tidy(text: &str) -> String {
    let lines = text.lines().map(|line| if line.starts_with("Comment: ") { line } else { line.trim() });
    lines.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

fn header<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

fn pem_body(text: &str) -> Option<(&str, Vec<u8>)> {
    let mut lines = text.lines().skip_while(|line| !line.ends_with("PRIVATE KEY-----"));
    let label = lines.next()?.strip_prefix("-----BEGIN ")?.trim_end_matches('-');
    let body: String = lines.take_while(|line| !line.starts_with('-')).filter(|line| !line.contains(':')).collect();
    Some((label, STANDARD.decode(body).ok()?))
}

fn putty_public_key(text: &str) -> Option<PublicKey> {
    let lines = text.lines().skip_while(|line| !line.starts_with("Public-Lines:")).skip(1);
    let encoded: String = lines.take_while(|line| !line.contains(':')).collect();
    PublicKey::from_bytes(&STANDARD.decode(encoded).ok()?).ok()
}
