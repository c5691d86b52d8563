//! `_auth`: a minion offers its public key, and gets the master's keys if that is accepted.

use std::time::Instant;

use sha2::{Digest, Sha256};

use super::trust::Trust;
use super::{
    CLOCK, Credentials, EARLIER_KEYS, NONCE_BYTES, VERSION, as_bytes, bytes_field, check_nonce, lacks, packed,
};
use crate::base::text::random_hex;
use crate::base::{Error, Map, Result, Value, map, msgpack};
use crate::pki::{Crypticle, PublicKey};

pub struct SignIn {
    pub message: Vec<u8>,
    nonce: String,
}

/// What a master gives a minion that it accepts.
#[derive(Debug)]
pub struct Session {
    pub master_key: PublicKey,
    pub publish_key: Crypticle,
    pub request_key: Crypticle,
    pub publish_port: u16,
    /// What the master's clock showed, in microseconds, and when that arrived.
    pub clock: Option<(u64, Instant)>,
    pub earlier_keys: Vec<Crypticle>,
}

#[derive(Debug)]
pub enum Answer {
    Accepted(Box<Session>),
    Pending,
    Rejected,
    /// The master has reached its `max_minions`.
    Full,
    /// The answer does not come from a master that we trust.
    Untrusted(Error),
}

impl SignIn {
    pub fn new(minion: &Credentials, autosign_grains: Map) -> Result<Self> {
        let nonce = random_hex(NONCE_BYTES)?;
        let pem = minion.key.public().to_pem();
        let mut load = map! { "cmd" => "_auth", "id" => &minion.id, "nonce" => &nonce, "pub" => pem.trim_end() };
        load.extend(minion.algorithms());
        if !autosign_grains.is_empty() {
            load.insert("autosign_grains".into(), autosign_grains.into());
        }
        Ok(Self { message: packed(map! { "enc" => "clear", "load" => load, "version" => VERSION })?, nonce })
    }

    /// An error is a reply that makes no sense; anyone could have sent it.
    pub fn read(&self, reply: &[u8], minion: &Credentials, trust: &Trust) -> Result<Answer> {
        let reply = msgpack::read(reply)?;
        let Some(signed) = reply.get("load").and_then(as_bytes) else { return Err(unsigned(&reply)) };
        let (load, signature) = (msgpack::read(signed)?, bytes_field(&reply, "sig")?);
        check_nonce(&load, &self.nonce)?;
        let is_signed_by = |key: &PublicKey| key.verify(minion.signing, signed, signature).is_ok();

        let Some(verdict) = load.get("ret") else {
            let master_key = match trust.judge(bytes_field(&load, "pub_key")?, load.get("pub_sig").and_then(as_bytes)) {
                Ok(key) if is_signed_by(&key) => key,
                Ok(_) => return Ok(Answer::Untrusted(Error::protocol("the reply is not signed by the key in it"))),
                Err(reason) => return Ok(Answer::Untrusted(reason)),
            };
            return Ok(Answer::Accepted(Box::new(session(&load, master_key, minion)?)));
        };
        // These answers name no key. Where another key could be the right one, they only ever lead to a new attempt.
        if trust.only_key().is_some_and(|key| !is_signed_by(key)) {
            return Ok(Answer::Untrusted(trust.changed_key()));
        }
        match verdict {
            Value::Bool(true) => Ok(Answer::Pending),
            Value::Bool(false) => Ok(Answer::Rejected),
            other if other.as_str() == Some("full") => Ok(Answer::Full),
            _ => Err(lacks("ret")),
        }
    }
}

fn unsigned(reply: &Value) -> Error {
    let lacking = |setting| Error::protocol(format!("the master does not support our `{setting}`"));
    match reply.get("load").and_then(|load| load.get("ret")).unwrap_or(reply).as_str() {
        Some("bad enc algo") => lacking("encryption_algorithm"),
        Some("bad sig algo") => lacking("signing_algorithm"),
        Some(_) => Error::protocol("the master could not handle the sign-in").hint("its log says why"),
        None => Error::protocol("the reply is not signed").hint("natron needs a master of 3006.12, 3007.4 or later"),
    }
}

fn session(load: &Value, master_key: PublicKey, minion: &Credentials) -> Result<Session> {
    let unwrap = |name| minion.key.decrypt(minion.wrapping, bytes_field(load, name)?);
    if load.get("session").is_none() {
        return Err(lacks("session").hint("natron needs a master of 3006.12, 3007.4 or later"));
    }
    let publish_key = unwrap("aes")?;
    if master_key.recover_x931(bytes_field(load, "sig")?)? != hex::encode(Sha256::digest(&publish_key)).as_bytes() {
        return Err(Error::protocol("the publish key is not the one that the master signed"));
    }
    // Salt passes the port on as its configuration has it, which may be text.
    let port = load.get("publish_port").and_then(|port| port.to_string().parse().ok());
    let earlier =
        |key| Crypticle::from_key_string(minion.key.decrypt(minion.wrapping, as_bytes(key).unwrap_or_default())?);
    Ok(Session {
        clock: load.get(CLOCK).and_then(Value::as_int).map(|shown| (shown, Instant::now())),
        earlier_keys: load
            .get(EARLIER_KEYS)
            .and_then(Value::as_list)
            .into_iter()
            .flatten()
            .map(earlier)
            .collect::<Result<_>>()?,
        master_key,
        publish_key: Crypticle::from_key_string(publish_key)?,
        request_key: Crypticle::from_key_string(unwrap("session")?)?,
        publish_port: port.ok_or_else(|| lacks("publish_port"))?,
    })
}
