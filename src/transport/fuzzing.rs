//! The fuzz target for Salt's envelopes. A fuzzer cannot sign or seal, so its input is also put inside the envelopes.

use std::sync::LazyLock;

use super::publish::{self, Publish, Signed};
use super::serve::{self, Incoming};
use super::sign_in::{Answer, Session, SignIn};
use super::trust::Trust;
use super::{Credentials, PREFIX, VERSION, packed, read_plaintext, request};
use crate::base::{Map, Value, map, msgpack};
use crate::pki::{Crypticle, PrivateKey, Signing, Wrapping};

/// One RSA key serves both ends, since making one is slow. Nothing is ever signed with it.
static PEERS: LazyLock<(Credentials, Session)> = LazyLock::new(|| {
    let key = PrivateKey::generate(2048).expect("a key is made");
    let aes = |digit: &str| Crypticle::from_key_string(digit.repeat(74) + "A=").expect("it is a key");
    let session = Session {
        master_key: key.public(),
        publish_key: aes("p"),
        request_key: aes("r"),
        publish_port: 1,
        clock: None,
        earlier_keys: Vec::new(),
    };
    let minion = Credentials::new("web1".into(), key, Wrapping::OaepSha1, Signing::Pkcs1v15Sha1);
    (minion.expect("the token is signed"), session)
});

/// The input is MessagePack: a whole message, or what an envelope holds.
pub fn envelopes(input: &[u8]) {
    let (minion, session) = &*PEERS;
    assert!(Signed::verify(input, &session.master_key).is_err(), "a forged job was believed");
    assert!(session.request_key.open(input).is_err());
    replies(input, minion, session);
    requests(input, session);
    let Ok(value) = read_plaintext(&[PREFIX, input].concat(), "") else { return };
    sign_in(input, &value, minion, session);
    job(value);
}

fn replies(input: &[u8], minion: &Credentials, session: &Session) {
    for command in [request::PILLAR, "_return"] {
        let (_, sent) = request::write(command, Map::new(), minion, session).expect("a request is written");
        assert!(!matches!(sent.read(input, minion, session), Ok(Some(_))), "a forged reply was believed");
        if command != request::PILLAR {
            let sealed = session.request_key.seal(&[PREFIX, sent.nonce.as_bytes(), input].concat());
            let mut reply = Vec::new();
            msgpack::write(&mut reply, &Value::Bytes(sealed)).expect("a reply is written");
            assert_eq!(sent.read(&reply, minion, session), msgpack::read(input).map(Some));
        }
    }
}

/// What a master reads: from a stranger, and from a minion that holds a session key.
fn requests(input: &[u8], session: &Session) {
    if let Ok(Incoming::Sealed(sealed)) = serve::read(input, true) {
        assert!(sealed.open(&session.request_key).is_err(), "a forged request was believed");
    }
    let load = Value::Bytes(session.request_key.seal(&[PREFIX, input].concat()));
    let envelope = packed(map! { "enc" => "aes", "version" => VERSION, "id" => "web1", "load" => load });
    let Ok(Incoming::Sealed(sealed)) = serve::read(&envelope.expect("a request is written"), false) else {
        panic!("a sound envelope was refused")
    };
    if let Ok((_, load)) = sealed.open(&session.request_key) {
        assert!(load.get("id").is_none_or(|id| id.as_str() == Some("web1")), "it spoke for another minion");
    }
}

/// Anyone on the way sees the nonce, and can answer with it.
fn sign_in(input: &[u8], value: &Value, minion: &Credentials, session: &Session) {
    let attempt = SignIn::new(minion, Map::new()).expect("a sign-in is written");
    let sent = msgpack::read(&attempt.message).expect("it can be read");
    let nonce = sent.get("load").and_then(|load| load.get("nonce")).expect("it has a nonce");
    let load = packed(value.as_map().cloned().unwrap_or_default().with("nonce", nonce.clone()));
    let signature = value.get("sig").cloned().unwrap_or_default();
    let forged = load.and_then(|load| packed(map! { "load" => Value::Bytes(load), "sig" => signature }));
    let trust = Trust { pinned: Some(session.master_key.clone()), ..Trust::default() };
    for reply in [input, &forged.expect("a reply is written")] {
        let answer = attempt.read(reply, minion, &trust);
        assert!(matches!(answer, Err(_) | Ok(Answer::Untrusted(_))), "a forged answer was believed: {answer:?}");
    }
}

fn job(load: Value) {
    let Ok(Publish { jid, load, .. }) = Publish::new(load) else { return };
    assert!(!jid.is_empty() && !jid.starts_with('.') && !jid.contains(['/', '\0']), "{jid:?} is no file name");
    for request in publish::requests(&jid, &load).unwrap_or_default() {
        let names: Vec<_> = request.arguments.iter().map(|given| &given.name).skip_while(|it| it.is_none()).collect();
        let distinct: indexmap::IndexSet<_> = names.iter().copied().flatten().collect();
        assert_eq!(distinct.len(), names.len(), "keywords must come last, and once each");
    }
}
