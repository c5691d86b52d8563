//! The master's side: reading what minions send, and writing replies and jobs.

use std::sync::LazyLock;
use std::time::Instant;

use sha2::{Digest, Sha256};

use super::request::{BAD_LOAD, TOO_LARGE};
use super::{
    CLOCK, EARLIER_KEYS, NONCE_BYTES, UNDER_SESSION_KEY, VERSION, as_bytes, bytes_field, lacks, pack, packed,
    read_plaintext, seal, signed_form,
};
use crate::base::{Error, Map, Result, Value, map, msgpack};
use crate::pki::{self, Crypticle, FastKey, FastPublicKey, PublicKey, Signing, Wrapping};

/// Anyone can send an envelope, so it may hold little besides its sealed load.
const MAX_ENVELOPE_VALUES: usize = 4096;
/// A job of one of Salt's commands, on the master's own machine.
const MAX_LOCAL_VALUES: usize = 200_000;
const MAX_CLEAR_BYTES: usize = 64 << 10;
pub const TOPIC_BYTES: usize = 40;

/// All that the port offers.
pub enum Incoming {
    Ping,
    SignIn(Box<Offer>),
    /// A sign-in with an algorithm that we lack; it holds Salt's word for that.
    Unsuited(&'static str),
    Sealed(Sealed),
    /// From one of Salt's commands on the master's own machine. Nothing in it is proven.
    Command(Map),
}

#[derive(Clone, Copy, Default)]
pub struct Algorithms {
    pub wrapping: Wrapping,
    pub signing: Signing,
}

impl Algorithms {
    fn read(message: &Value) -> Result<Self, &'static str> {
        let name = |key| message.get(key).filter(|name| !name.is_null()).map(Value::to_string);
        let wrapping = name("enc_algo").map(|name| Wrapping::from_name(&name)).transpose();
        let signing = name("sig_algo").map(|name| Signing::from_name(&name)).transpose();
        Ok(Self {
            wrapping: wrapping.map_err(|_| "bad enc algo")?.unwrap_or_default(),
            signing: signing.map_err(|_| "bad sig algo")?.unwrap_or_default(),
        })
    }
}

pub fn read(bytes: &[u8], is_local: bool) -> Result<Incoming> {
    let mut envelope = msgpack::read_at_most(bytes, if is_local { MAX_LOCAL_VALUES } else { MAX_ENVELOPE_VALUES })?;
    let load = envelope.get("load").ok_or_else(|| lacks("load"))?;
    let (mode, command) = (text(&envelope, "enc")?, load.get("cmd").and_then(Value::as_str));
    if (mode, command) == ("clear", Some("ping")) {
        return Ok(Incoming::Ping);
    }
    if envelope.get("version").and_then(Value::as_int::<u32>).is_none_or(|version| version < VERSION) {
        return Err(Error::protocol("it uses an old protocol, in which one minion can pass for another")
            .hint("upgrade the minion to 3006.12, 3007.4 or later"));
    }
    match (mode, command) {
        ("clear", Some("publish" | "runner" | "wheel" | "mk_token" | "get_token")) if is_local => {
            Ok(Incoming::Command(load.as_map().cloned().unwrap_or_default()))
        }
        ("clear", _) if bytes.len() > MAX_CLEAR_BYTES => Err(Error::protocol("a sign-in may have at most 64 KiB")),
        ("clear", Some("_auth")) => match Algorithms::read(load) {
            Ok(algorithms) => Ok(Incoming::SignIn(Offer::read(load, algorithms)?.into())),
            Err(word) => Ok(Incoming::Unsuited(word)),
        },
        ("clear", _) => Err(Error::protocol("this port takes no commands but a minion's")
            .hint("jobs are published only on the master's own machine")),
        ("aes", _) => {
            let id = text(&envelope, "id")?.to_owned();
            pki::check_id(&id)?;
            let algorithms = Algorithms::read(&envelope).map_err(Error::protocol)?;
            let load = if let Value::Map(envelope) = &mut envelope { envelope.swap_remove("load") } else { None };
            let Some(Value::Bytes(load)) = load else { return Err(lacks("load")) };
            Ok(Incoming::Sealed(Sealed { id, algorithms, load }))
        }
        _ => Err(lacks("enc")),
    }
}

fn text<'a>(message: &'a Value, name: &str) -> Result<&'a str> {
    message.get(name).and_then(Value::as_str).ok_or_else(|| lacks(name))
}

fn nonce_of(load: &Value) -> Result<String> {
    Some(text(load, "nonce")?)
        .filter(|nonce| nonce.len() == 2 * NONCE_BYTES)
        .map(Into::into)
        .ok_or_else(|| lacks("nonce"))
}

/// The id and the token in a subscriber's proof, which is sealed with one of `publish_keys`.
pub fn read_proof(bytes: &[u8], publish_keys: &[Crypticle]) -> Result<(String, Vec<u8>)> {
    let envelope = msgpack::read_at_most(bytes, MAX_ENVELOPE_VALUES)?;
    let sealed = bytes_field(&envelope, "load")?;
    let plaintext = publish_keys.iter().find_map(|key| key.open(sealed).ok());
    let load = read_plaintext(&plaintext.ok_or_else(|| Error::protocol("it has not signed in"))?, "")?;
    Ok((text(&load, "id")?.into(), bytes_field(&load, "tok")?.into()))
}

pub fn bare(value: impl Into<Value>) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Only a value of 4 GiB cannot be written.
    let _ = pack(value.into(), &mut bytes);
    bytes
}

/// The one answer to every request that is refused, whatever the reason.
pub fn bad_load() -> Vec<u8> {
    bare(BAD_LOAD)
}

pub fn too_large() -> Vec<u8> {
    bare(TOO_LARGE)
}

/// For a request that was in order, but could not be carried out.
pub fn failure() -> Vec<u8> {
    bare("Some exception handling minion payload")
}

pub fn pong() -> Vec<u8> {
    bare(map! { "cmd" => "ping" })
}

pub fn unsuited(word: &str) -> Vec<u8> {
    bare(map! { "enc" => "clear", "load" => map! { "ret" => word } })
}

/// `_auth`. Nothing in it is proven.
pub struct Offer {
    pub id: String,
    pub pem: String,
    pub grains: Map,
    pub algorithms: Algorithms,
    nonce: String,
    token: Option<Vec<u8>>,
}

/// What an accepted minion is given.
pub struct Welcome<'a> {
    pub publish_key: &'a PublishKey,
    /// The publish keys that were replaced while it was signed in. A job under one of them may still be on its way.
    pub earlier_keys: &'a [Crypticle],
    pub session_key: &'a Crypticle,
    pub publish_port: u16,
    /// Of the master's public key, by its signing key.
    pub key_signature: Option<&'a str>,
}

impl Offer {
    fn read(load: &Value, algorithms: Algorithms) -> Result<Self> {
        Ok(Self {
            id: text(load, "id")?.into(),
            pem: text(load, "pub")?.into(),
            grains: load.get("autosign_grains").and_then(Value::as_map).cloned().unwrap_or_default(),
            algorithms,
            nonce: nonce_of(load)?,
            token: load.get("token").and_then(as_bytes).map(Into::into),
        })
    }

    /// `verdict` is `true` for a pending key, `false` for a refused one, or `full`.
    pub fn turn_away(&self, verdict: Value, master: &FastKey) -> Result<Vec<u8>> {
        self.signed(map! { "ret" => verdict }, master)
    }

    pub fn welcome(&self, minion: &PublicKey, welcome: &Welcome, master: &FastKey) -> Result<Vec<u8>> {
        let minion = FastPublicKey::new(minion)?;
        let wrap = |plain: &[u8]| minion.encrypt(self.algorithms.wrapping, plain).map(Value::Bytes);
        let mut load = map! {
            "enc" => "pub", "pub_key" => master.public_pem.trim_end(), "publish_port" => welcome.publish_port,
            "aes" => wrap(welcome.publish_key.key.key_string().as_bytes())?,
            "session" => wrap(welcome.session_key.key_string().as_bytes())?,
            "sig" => Value::Bytes(welcome.publish_key.signature.clone()),
        };
        load.insert(CLOCK.into(), welcome.publish_key.read_at.into());
        if !welcome.earlier_keys.is_empty() {
            let wrapped = welcome.earlier_keys.iter().map(|key| wrap(key.key_string().as_bytes()));
            load.insert(EARLIER_KEYS.into(), wrapped.collect::<Result<Vec<_>>>()?.into());
        }
        load.extend(welcome.key_signature.map(|signature| ("pub_sig".into(), signature.into())));
        if let Some(token) = &self.token {
            // A token that does not decrypt, or that is no key string, gets noise in its place: the reply must not
            // serve to decrypt anything else.
            let token = master.decrypt(self.algorithms.wrapping, token).and_then(Crypticle::from_key_string);
            load.insert("token".into(), wrap(token.unwrap_or_else(|_| Crypticle::generate()).key_string().as_bytes())?);
        }
        self.signed(load, master)
    }

    fn signed(&self, load: Map, master: &FastKey) -> Result<Vec<u8>> {
        let load = packed(load.with("nonce", self.nonce.as_str().into()))?;
        let signature = master.sign(self.algorithms.signing, &load)?;
        packed(map! { "enc" => "clear", "load" => Value::Bytes(load), "sig" => Value::Bytes(signature) })
    }
}

/// A request, whose `id` is only a claim until it has been opened with that minion's key.
pub struct Sealed {
    pub id: String,
    algorithms: Algorithms,
    load: Vec<u8>,
}

pub struct Opened {
    pub command: String,
    pub nonce: String,
    /// By the minion's clock.
    pub time: i64,
    /// Salt's `tok`.
    pub token: Vec<u8>,
    algorithms: Algorithms,
    takes_session_key: bool,
    plaintext: Vec<u8>,
}

impl Sealed {
    pub fn open(self, session_key: &Crypticle) -> Result<(Opened, Value)> {
        let plaintext = session_key.open(&self.load)?;
        let load = read_plaintext(&plaintext, "")?;
        if load.get("id").is_some_and(|id| id.as_str() != Some(&self.id)) {
            return Err(Error::protocol("it names another minion"));
        }
        let opened = Opened {
            command: text(&load, "cmd")?.chars().take(80).collect(),
            nonce: nonce_of(&load)?,
            time: load.get("ts").and_then(Value::as_int).ok_or_else(|| lacks("ts"))?,
            token: bytes_field(&load, "tok")?.into(),
            algorithms: self.algorithms,
            takes_session_key: load.get(UNDER_SESSION_KEY).is_some(),
            plaintext,
        };
        Ok((opened, load))
    }
}

impl Opened {
    /// Decoded anew: a request that waits for its turn is kept in its small form.
    pub fn load(&self) -> Result<Value> {
        read_plaintext(&self.plaintext, "")
    }

    /// Takes the minion's signature out of `load`. `None` if it has none.
    pub fn verify_signature(&self, load: &mut Map, minion: &PublicKey) -> Option<bool> {
        let signature = load.shift_remove("sig")?;
        let signature = as_bytes(&signature).unwrap_or_default();
        let covers =
            |form: Result<Vec<u8>>| form.and_then(|form| minion.verify(self.algorithms.signing, &form, signature));
        // A salt-minion signs bytes as bytes, even those that are text.
        let as_sent = || {
            let covered = load.iter().filter(|(key, _)| !matches!(key.as_str(), Some("nonce" | "tok")));
            packed(covered.map(|(key, value)| (key.clone(), value.clone())).collect())
        };
        Some(covers(signed_form(load)).or_else(|_| covers(as_sent())).is_ok())
    }

    pub fn reply(&self, value: Value, session_key: &Crypticle) -> Result<Vec<u8>> {
        Ok(bare(Value::Bytes(seal(session_key, &self.nonce, value)?)))
    }

    pub fn reply_with_pillar(
        &self,
        pillar: Map,
        (minion, session_key): (&PublicKey, &Crypticle),
        master: &FastKey,
    ) -> Result<Vec<u8>> {
        if self.takes_session_key {
            return self.reply(pillar.into(), session_key);
        }
        let key = Crypticle::generate();
        let wrapped =
            Value::Bytes(FastPublicKey::new(minion)?.encrypt(self.algorithms.wrapping, key.key_string().as_bytes())?);
        let data = packed(map! { "key" => wrapped.clone(), "pillar" => pillar, "nonce" => &self.nonce })?;
        let signature = master.sign(self.algorithms.signing, &data)?;
        let signed = map! { "data" => Value::Bytes(data), "sig" => Value::Bytes(signature) };
        packed(map! { "key" => wrapped, "pillar" => Value::Bytes(seal(&key, "", signed.into())?) })
    }
}

/// The key that all minions share.
pub struct PublishKey {
    key: Crypticle,
    signature: Vec<u8>,
    serial: u64,
    /// When it was made or copied, by [`clock`].
    read_at: u64,
}

impl PublishKey {
    pub fn generate(master: &FastKey) -> Result<Self> {
        let key = Crypticle::generate();
        let signature = master.sign_x931(hex::encode(Sha256::digest(key.key_string())).as_bytes())?;
        Ok(Self { key, signature, serial: 0, read_at: clock() })
    }

    /// For a sign-in that goes on without holding up publishes.
    pub fn copy_for_welcome(&self) -> Self {
        Self { key: self.key.clone(), signature: self.signature.clone(), serial: 0, read_at: clock() }
    }

    pub fn into_key(self) -> Crypticle {
        self.key
    }

    pub fn publish(&mut self, load: Map, signing: Signing, master: &FastKey) -> Result<Vec<u8>> {
        self.serial += 1;
        let sealed = seal(&self.key, "", load.with("serial", self.serial.into()).with(CLOCK, clock().into()).into())?;
        let signature = Value::Bytes(master.sign(signing, &sealed)?);
        packed(
            map! { "enc" => "aes", "load" => Value::Bytes(sealed), "sig" => signature, "sig_algo" => signing.name() },
        )
    }
}

/// In microseconds. It starts at the time of day, but never jumps with it.
fn clock() -> u64 {
    static START: LazyLock<(u64, Instant)> =
        LazyLock::new(|| (jiff::Timestamp::now().as_microsecond().unsigned_abs(), Instant::now()));
    START.0 + START.1.elapsed().as_micros() as u64
}
