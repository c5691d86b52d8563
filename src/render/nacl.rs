//! The nacl renderer: replaces each `NACL[...]` in a value with its plain text. The formats are libsodium's.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use blake2::Blake2b;
use blake2::digest::Digest;
use blake2::digest::consts::{U10, U24};
use curve25519_dalek::MontgomeryPoint;
use poly1305::Poly1305;
use poly1305::universal_hash::KeyInit;
use salsa20::cipher::{KeyIvInit, StreamCipher};
use salsa20::{XSalsa20, hsalsa};

use crate::base::secrets::Secrets;
use crate::base::{Error, Map, Result, Value, text};

type Key = [u8; 32];
type Nonce = [u8; 24];

/// Salt's `nacl.config`: `box_type`, and `sk` or `sk_file`, and `pk` or `pk_file`.
pub struct Keys {
    config: Map,
    pki_dir: PathBuf,
}

fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text.split_whitespace().collect::<String>()).ok()
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map(|()| bytes)
        .map_err(|cause| Error::execution(format!("there is no randomness: {cause}")))
}

/// The cipher, with the authenticator whose key is the start of its stream.
fn start(key: &Key, nonce: &Nonce) -> (XSalsa20, Poly1305) {
    let (mut cipher, mut mac_key) = (XSalsa20::new(key.into(), nonce.into()), Key::default());
    cipher.apply_keystream(&mut mac_key);
    (cipher, Poly1305::new(&mac_key.into()))
}

fn close_box(key: &Key, nonce: &Nonce, plain: &[u8]) -> Vec<u8> {
    let ((mut cipher, mac), mut body) = (start(key, nonce), plain.to_vec());
    cipher.apply_keystream(&mut body);
    [&mac.compute_unpadded(&body)[..], &body].concat()
}

fn open_box(key: &Key, nonce: &Nonce, boxed: &[u8]) -> Option<Vec<u8>> {
    let ((mut cipher, mac), (tag, body)) = (start(key, nonce), boxed.split_first_chunk::<16>()?);
    let mut plain = body.to_vec();
    cipher.apply_keystream(&mut plain);
    bool::from(subtle::ConstantTimeEq::ct_eq(&mac.compute_unpadded(body)[..], tag)).then_some(plain)
}

/// The key and nonce of a sealed box. `theirs` is whichever of the two public keys is not that of `secret`.
fn sealing(secret: Key, theirs: Key, sender: &Key, recipient: &Key) -> (Key, Nonce) {
    let shared = MontgomeryPoint(theirs).mul_clamped(secret).0;
    let nonce = Blake2b::<U24>::new().chain_update(sender).chain_update(recipient).finalize();
    (hsalsa::<U10>(&shared.into(), &Default::default()).into(), nonce.into())
}

fn public_of(secret: Key) -> Key {
    MontgomeryPoint::mul_base_clamped(secret).0
}

impl Keys {
    /// `given` overrides the setting.
    pub fn new(settings: &Map, given: Map) -> Self {
        let mut config = settings.get("nacl.config").and_then(Value::as_map).cloned().unwrap_or_default();
        config.extend(given.into_iter().filter(|(_, value)| !value.is_null()));
        let pki_dir = settings.get("pki_dir").and_then(Value::as_str).unwrap_or("/etc/salt/pki/master").into();
        Self { config, pki_dir }
    }

    /// A secret key and its public one.
    pub fn generate() -> Result<[String; 2]> {
        random().map(|secret| [secret, public_of(secret)].map(|key| STANDARD.encode(key)))
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.config.get(key).and_then(Value::as_str).filter(|text| !text.is_empty())
    }

    /// `name` is `sk` or `pk`.
    fn key(&self, name: &str) -> Result<Key> {
        let usual = self.pki_dir.join(if name == "sk" { "master/nacl" } else { "master/nacl.pub" });
        let file = self.text(&format!("{name}_file")).map_or(usual, Into::into);
        let cure = format!("set `{name}_file` in `nacl.config`");
        let text = self
            .text(name)
            .map_or_else(|| text::read_file(&file).map_err(|error| error.hint(cure)), |key| Ok(key.into()))?;
        decode(&text)
            .and_then(|key| key.try_into().ok())
            .ok_or_else(|| Error::config("a nacl key must be 32 bytes, in base64"))
    }

    fn is_secret_box(&self) -> bool {
        self.text("box_type") == Some("secretbox")
    }

    pub fn encrypt(&self, plain: &[u8]) -> Result<String> {
        let (start, (key, nonce)) = if self.is_secret_box() {
            random().and_then(|nonce: Nonce| Ok((nonce.to_vec(), (self.key("sk")?, nonce))))?
        } else {
            let (secret, recipient) = (random()?, self.key("pk")?);
            (public_of(secret).to_vec(), sealing(secret, recipient, &public_of(secret), &recipient))
        };
        Ok(STANDARD.encode([start, close_box(&key, &nonce, plain)].concat()))
    }

    pub fn decrypt(&self, message: &str, secrets: &Secrets) -> Result<Value> {
        let (secret, message) = (self.key("sk")?, decode(message).unwrap_or_default());
        let plain = if self.is_secret_box() {
            message.split_first_chunk().and_then(|(nonce, boxed)| open_box(&secret, nonce, boxed))
        } else {
            message.split_first_chunk().and_then(|(sender, boxed)| {
                let (key, nonce) = sealing(secret, *sender, sender, &public_of(secret));
                open_box(&key, &nonce, boxed)
            })
        };
        let cure = "it is damaged, or was made with another key or `box_type` than `nacl.config` has";
        let plain = plain.ok_or_else(|| Error::execution("cannot decrypt the NACL message").hint(cure))?;
        secrets.add(&plain);
        Ok(String::from_utf8(plain).map_or_else(|binary| Value::Bytes(binary.into_bytes()), Value::Str))
    }

    /// An error names the keys above the message.
    pub fn decrypt_within(&self, value: &mut Value, secrets: &Secrets) -> Result<()> {
        match value {
            Value::List(items) => items.iter_mut().try_for_each(|item| self.decrypt_within(item, secrets)),
            Value::Map(map) => {
                map.iter_mut().try_for_each(|(key, it)| self.decrypt_within(it, secrets).map_err(|error| error.at(key)))
            }
            Value::Str(text) => match text.trim().strip_prefix("NACL[").and_then(|rest| rest.strip_suffix(']')) {
                Some(message) => self.decrypt(message, secrets).map(|plain| *value = plain),
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::map;
    use crate::base::testing::seeded;

    fn keys(box_type: &str) -> Keys {
        Keys::new(
            &Map::new(),
            map! {
                "sk" => "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=",
                "pk" => "j0DFrbaPJWJK5bIU6nZ6bslNgp09e14a0bpvPiE4KF8=",
                "box_type" => box_type,
            },
        )
    }

    #[test]
    fn reads_what_libsodium_wrote() {
        for (box_type, message) in [
            ("sealedbox", "Hv1ORCjIKAD26n0GyNeL5kkyaotFvYDsT76TH+xfHyom2vswk4adk2gKRZ2Z74uNeD8Ei9oY/g=="),
            ("secretbox", "SzzmtiD4qltS8rlprHb1UsXjg6PBkzjNYj4f2ioq+vsiqRlB7rnioDUCN5fRoKo="),
        ] {
            assert_eq!(keys(box_type).decrypt(message, &Secrets::default()).unwrap(), "hunter2".into());
        }
    }

    proptest! {
        #![proptest_config(seeded(32))]

        #[test]
        fn a_message_comes_back_unless_a_bit_is_changed(plain: String, at: usize, box_type in "sealedbox|secretbox") {
            let (keys, secrets) = (keys(&box_type), Secrets::default());
            let message = keys.encrypt(plain.as_bytes()).unwrap();
            prop_assert_eq!(keys.decrypt(&message, &secrets).unwrap(), plain.into());
            let mut damaged = decode(&message).unwrap();
            let at = at % damaged.len();
            damaged[at] ^= 1;
            prop_assert!(keys.decrypt(&STANDARD.encode(damaged), &secrets).is_err());
        }
    }
}
