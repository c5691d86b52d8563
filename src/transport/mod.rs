//! Salt's messages between minion and master, version 3, and the [`sockets`] that carry them.
//! It never knows what a job does.

#[cfg(all(feature = "controller", any(test, fuzzing)))]
pub mod fuzzing;
pub mod publish;
pub mod request;
#[cfg(feature = "controller")]
pub mod serve;
pub mod sign_in;
pub mod sockets;
#[cfg(test)]
mod tests;
pub mod trust;

use crate::base::{Error, Map, Result, Value, msgpack};
use crate::pki::{Crypticle, PrivateKey, Signing, Wrapping};

const VERSION: u32 = 3;
/// Every sealed plaintext starts with this.
const PREFIX: &[u8] = b"pickle::";
const NONCE_BYTES: usize = 16;
/// Fields that only natron's master adds: its clock, to a welcome and to each job; and replaced keys, to a welcome.
const CLOCK: &str = "natron_clock";
const EARLIER_KEYS: &str = "natron_earlier_keys";
/// With this field, natron's minion takes its pillar under the session key, which spares each end an RSA operation.
const UNDER_SESSION_KEY: &str = "natron_under_session_key";

/// What a minion proves itself with.
pub struct Credentials {
    pub id: String,
    key: PrivateKey,
    wrapping: Wrapping,
    signing: Signing,
    /// Salt's `tok`, which never changes.
    token: Vec<u8>,
    /// `minion_sign_messages`
    pub signs_messages: bool,
}

impl Credentials {
    pub fn new(id: String, key: PrivateKey, wrapping: Wrapping, signing: Signing) -> Result<Self> {
        Ok(Self { token: key.sign_x931(b"salt")?, id, key, wrapping, signing, signs_messages: false })
    }

    fn algorithms(&self) -> Map {
        crate::base::map! { "enc_algo" => self.wrapping.name(), "sig_algo" => self.signing.name() }
    }
}

/// MessagePack that Salt can read: integers beyond 64 bits become text, as Salt makes them.
fn pack(mut value: Value, into: &mut Vec<u8>) -> Result<()> {
    narrow(&mut value);
    msgpack::write(into, &value).map_err(|cause| Error::protocol(format!("a message cannot be written: {cause}")))
}

fn packed(map: Map) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pack(map.into(), &mut bytes).map(|()| bytes)
}

/// What a signature of a request covers: its load as a salt-master packs it again, where bytes that are text have
/// become text.
fn signed_form(load: &Map) -> Result<Vec<u8>> {
    fn as_received(value: &Value) -> Value {
        match value {
            Value::Bytes(bytes) => str::from_utf8(bytes).map_or_else(|_| value.clone(), Into::into),
            Value::List(items) => items.iter().map(as_received).collect(),
            Value::Map(map) => {
                Value::Map(map.iter().map(|(key, item)| (as_received(key), as_received(item))).collect())
            }
            other => other.clone(),
        }
    }
    let covered = load.iter().filter(|(key, _)| !matches!(key.as_str(), Some("nonce" | "tok" | "sig")));
    packed(covered.map(|(key, value)| (key.clone(), as_received(value))).collect())
}

fn narrow(value: &mut Value) {
    match value {
        Value::Int(number) if !(i64::MIN.into()..=u64::MAX.into()).contains(number) => {
            *value = number.to_string().into();
        }
        Value::List(items) => items.iter_mut().for_each(narrow),
        Value::Map(map) => {
            let narrowed = |(mut key, mut item)| {
                narrow(&mut key);
                narrow(&mut item);
                (key, item)
            };
            *map = std::mem::take(map).into_iter().map(narrowed).collect();
        }
        _ => {}
    }
}

/// Salt packs bytes as text, so either may hold them.
pub fn as_bytes(value: &Value) -> Option<&[u8]> {
    match value {
        Value::Bytes(bytes) => Some(bytes),
        Value::Str(text) => Some(text.as_bytes()),
        _ => None,
    }
}

fn bytes_field<'a>(message: &'a Value, name: &str) -> Result<&'a [u8]> {
    message.get(name).and_then(as_bytes).ok_or_else(|| lacks(name))
}

fn lacks(name: &str) -> Error {
    Error::protocol(format!("the message has no valid `{name}`"))
}

/// Only replies have a nonce here; other messages pass an empty one.
fn seal(key: &Crypticle, nonce: &str, value: Value) -> Result<Vec<u8>> {
    let mut plaintext = [PREFIX, nonce.as_bytes()].concat();
    pack(value, &mut plaintext)?;
    Ok(key.seal(&plaintext))
}

/// Reads what [`Crypticle::open`] gave.
fn read_plaintext(plaintext: &[u8], nonce: &str) -> Result<Value> {
    let body = plaintext.strip_prefix(PREFIX).ok_or_else(|| Error::protocol("the message is not in Salt's form"))?;
    msgpack::read(body.strip_prefix(nonce.as_bytes()).ok_or_else(wrong_nonce)?)
}

fn wrong_nonce() -> Error {
    Error::protocol("the reply answers another request, so it may be a replay")
}

fn check_nonce(message: &Value, nonce: &str) -> Result<()> {
    if message.get("nonce").and_then(Value::as_str) == Some(nonce) { Ok(()) } else { Err(wrong_nonce()) }
}
