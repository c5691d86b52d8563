//! Salt's symmetric envelope: `IV | AES-192-CBC | HMAC-SHA256 of both`.

use std::fmt;

use aes::Aes192;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::base::{Error, Result};

const AES_KEY_BYTES: usize = 24;
const MAC_BYTES: usize = 32;
const BLOCK_BYTES: usize = 16;

#[derive(Clone, PartialEq, Eq)]
pub struct Crypticle {
    aes_key: [u8; AES_KEY_BYTES],
    mac_key: [u8; MAC_BYTES],
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system gives random numbers");
    bytes
}

impl Crypticle {
    pub fn generate() -> Self {
        Self { aes_key: random(), mac_key: random() }
    }

    pub fn from_key_string(text: impl AsRef<[u8]>) -> Result<Self> {
        let read = || {
            let bytes = STANDARD.decode(text.as_ref().trim_ascii()).ok()?;
            let (aes_key, mac_key) = bytes.split_first_chunk()?;
            Some(Self { aes_key: *aes_key, mac_key: mac_key.try_into().ok()? })
        };
        read().ok_or_else(|| Error::protocol("not an AES key string"))
    }

    /// Both keys in base64. This text, not the bytes, is what gets wrapped and hashed.
    pub fn key_string(&self) -> String {
        STANDARD.encode([&self.aes_key[..], &self.mac_key].concat())
    }

    pub fn seal(&self, plaintext: &[u8]) -> Vec<u8> {
        let iv: [u8; BLOCK_BYTES] = random();
        let end = BLOCK_BYTES + (plaintext.len() / BLOCK_BYTES + 1) * BLOCK_BYTES;
        let mut sealed = Vec::with_capacity(end + MAC_BYTES);
        sealed.extend(iv);
        sealed.extend(plaintext);
        sealed.resize(end, 0);
        cbc::Encryptor::<Aes192>::new(&self.aes_key.into(), &iv.into())
            .encrypt_padded::<Pkcs7>(&mut sealed[BLOCK_BYTES..], plaintext.len())
            .expect("there is room for the padding");
        sealed.extend(self.mac_of(&sealed).finalize().into_bytes());
        sealed
    }

    /// Nothing is decrypted before the HMAC has been checked, in constant time.
    pub fn open(&self, sealed: &[u8]) -> Result<Vec<u8>> {
        let open = || {
            let (signed, mac) = sealed.split_last_chunk::<MAC_BYTES>()?;
            self.mac_of(signed).verify_slice(mac).ok()?;
            let (iv, ciphertext) = signed.split_first_chunk::<BLOCK_BYTES>()?;
            let mut plaintext = ciphertext.to_vec();
            let cipher = cbc::Decryptor::<Aes192>::new(&self.aes_key.into(), iv.into());
            let length = cipher.decrypt_padded::<Pkcs7>(&mut plaintext).ok()?.len();
            plaintext.truncate(length);
            Some(plaintext)
        };
        open().ok_or_else(|| Error::protocol("the message was sealed with another key, or changed on the way"))
    }

    fn mac_of(&self, bytes: &[u8]) -> Hmac<Sha256> {
        Hmac::new_from_slice(&self.mac_key).expect("HMAC takes a key of any length").chain_update(bytes)
    }
}

impl fmt::Debug for Crypticle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Crypticle(..)")
    }
}
