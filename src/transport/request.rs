//! A signed-in minion's requests, and the replies to them.

use super::sign_in::Session;
use super::{
    Credentials, NONCE_BYTES, UNDER_SESSION_KEY, VERSION, as_bytes, bytes_field, check_nonce, lacks, packed,
    read_plaintext, seal, signed_form,
};
use crate::base::text::random_hex;
use crate::base::{Error, ErrorKind, Map, Result, Value, map, msgpack};
use crate::pki::Crypticle;

pub const PILLAR: &str = "_pillar";
pub(super) const BAD_LOAD: &str = "bad load";
/// Only natron's master says this.
pub(super) const TOO_LARGE: &str = "too large";

/// What it takes to read the reply to one request.
pub struct Sent {
    pub(super) nonce: String,
    is_pillar: bool,
    /// The reply may be under the session key. A salt-master keeps that on its disk, so its pillars may not.
    takes_session_key: bool,
}

/// The message for `command`.
pub fn write(command: &str, mut load: Map, minion: &Credentials, session: &Session) -> Result<(Vec<u8>, Sent)> {
    let nonce = random_hex(NONCE_BYTES)?;
    load.extend(map! {
        "cmd" => command, "id" => &minion.id, "nonce" => &nonce,
        "ts" => jiff::Timestamp::now().as_second(), "tok" => Value::Bytes(minion.token.clone()),
    });
    let (is_pillar, is_for_natron) = (command == PILLAR, session.clock.is_some());
    load.extend((is_pillar && is_for_natron).then(|| (UNDER_SESSION_KEY.into(), true.into())));
    // The other requests only ask, and no master looks at their signature.
    if minion.signs_messages && matches!(command, "_return" | "_syndic_return" | "_minion_event") {
        let signature = minion.key.sign(minion.signing, &signed_form(&load)?)?;
        load.insert("sig".into(), Value::Bytes(signature));
    }
    let sealed = Value::Bytes(seal(&session.request_key, "", load.into())?);
    let mut envelope = map! { "enc" => "aes", "load" => sealed, "version" => VERSION, "id" => &minion.id };
    envelope.extend(minion.algorithms());
    Ok((packed(envelope)?, Sent { nonce, is_pillar, takes_session_key: !is_pillar || is_for_natron }))
}

impl Sent {
    /// `None` if the master does not know our keys, so that it is time to sign in again.
    pub fn read(&self, reply: &[u8], minion: &Credentials, session: &Session) -> Result<Option<Value>> {
        let reply = msgpack::read(reply)?;
        match reply.as_str() {
            Some(BAD_LOAD) => return Ok(None),
            Some(TOO_LARGE) => return Err(Error::new(ErrorKind::OutputTooLarge, "it is too large for the master")),
            _ => {}
        }
        if self.is_pillar && reply.get("key").is_some() {
            return self.read_pillar(&reply, minion, session).map(Some);
        }
        let sealed = as_bytes(&reply).filter(|_| self.takes_session_key && reply.as_str().is_none());
        let Some(sealed) = sealed else {
            return Err(Error::protocol("the master could not handle the request").hint("its log says why"));
        };
        // A session key may expire between the request and its reply.
        session.request_key.open(sealed).ok().map(|plaintext| read_plaintext(&plaintext, &self.nonce)).transpose()
    }

    /// Anyone can wrap a key for us, so only the signature makes this reply the master's.
    fn read_pillar(&self, reply: &Value, minion: &Credentials, session: &Session) -> Result<Value> {
        let wrapped = bytes_field(reply, "key")?;
        // One error for both, so that a forger does not learn whether the RSA step passed.
        let open = |sealed| {
            Crypticle::from_key_string(minion.key.decrypt(minion.wrapping, wrapped).ok()?).ok()?.open(sealed).ok()
        };
        let plaintext = open(bytes_field(reply, "pillar")?);
        let signed = read_plaintext(&plaintext.ok_or_else(|| Error::protocol("the pillar cannot be decrypted"))?, "")?;
        let data = bytes_field(&signed, "data")?;
        let verdict = session.master_key.verify(minion.signing, data, bytes_field(&signed, "sig")?);
        verdict.map_err(|_| Error::protocol("the pillar is not signed by the master"))?;
        let data = msgpack::read(data)?;
        check_nonce(&data, &self.nonce)?;
        if bytes_field(&data, "key")? != wrapped {
            return Err(Error::protocol("the pillar was signed for another key"));
        }
        data.get("pillar").cloned().ok_or_else(|| lacks("pillar"))
    }
}
