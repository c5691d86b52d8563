use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;
use sha2::{Digest, Sha256};

use super::publish::{self, Publish, Signed};
use super::sign_in::{Answer, Session, SignIn};
use super::trust::Trust;
use super::{request, *};
use crate::base::testing::{any_binary_value, seeded};
use crate::base::{map, yaml};
use crate::pki::HashType;

const SHA1: Signing = Signing::Pkcs1v15Sha1;

fn new_key() -> PrivateKey {
    PrivateKey::generate(2048).unwrap()
}

static MASTER: LazyLock<PrivateKey> = LazyLock::new(new_key);
static OTHER: LazyLock<PrivateKey> = LazyLock::new(new_key);
static SIGNER: LazyLock<PrivateKey> = LazyLock::new(new_key);
static MINION: LazyLock<Credentials> =
    LazyLock::new(|| Credentials::new("web1".into(), new_key(), Wrapping::OaepSha1, SHA1).unwrap());
static SESSION: LazyLock<Session> = LazyLock::new(|| Session {
    clock: None,
    earlier_keys: Vec::new(),
    master_key: MASTER.public(),
    publish_key: Crypticle::generate(),
    request_key: Crypticle::generate(),
    publish_port: 4505,
});

fn bytes_of(value: Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    pack(value, &mut bytes).unwrap();
    bytes
}

fn wrapped(key: &Crypticle) -> Value {
    Value::Bytes(MINION.key.public().encrypt(Wrapping::OaepSha1, key.key_string().as_bytes()).unwrap())
}

fn acceptance(master: &PrivateKey, signer: Option<&PrivateKey>) -> Map {
    let (pem, digest) = (master.public().to_pem(), hex::encode(Sha256::digest(SESSION.publish_key.key_string())));
    let mut load = map! {
        "pub_key" => pem.trim_end(), "publish_port" => 4505, "aes" => wrapped(&SESSION.publish_key),
        "session" => wrapped(&SESSION.request_key), "sig" => Value::Bytes(master.sign_x931(digest.as_bytes()).unwrap()),
    };
    if let Some(signer) = signer {
        let signature = STANDARD.encode(signer.sign(SHA1, pem.trim_end().as_bytes()).unwrap());
        load.insert("pub_sig".into(), (signature + "\n").into());
    }
    load
}

/// What the minion makes of `load`, signed by `sender`.
fn answer(mut load: Map, sender: &PrivateKey, trust: &Trust) -> String {
    let attempt = SignIn::new(&MINION, Map::new()).unwrap();
    let nonce = msgpack::read(&attempt.message).unwrap().get("load").unwrap().get("nonce").unwrap().clone();
    load.entry("nonce".into()).or_insert(nonce);
    let signed = packed(load).unwrap();
    let reply = map! { "sig" => Value::Bytes(sender.sign(SHA1, &signed).unwrap()), "load" => Value::Bytes(signed) };
    match attempt.read(&packed(reply).unwrap(), &MINION, trust) {
        Ok(Answer::Accepted(session)) if session.request_key == SESSION.request_key => "accepted".into(),
        Ok(Answer::Untrusted(reason)) => format!("untrusted: {}", reason.message),
        Ok(other) => format!("{other:?}"),
        Err(error) => format!("error: {}", error.message),
    }
}

#[test]
fn only_a_trusted_master_is_accepted() {
    let pinned = || Trust { pinned: Some(MASTER.public()), ..Trust::default() };
    let signed = || Trust { signer: Some(SIGNER.public()), ..pinned() };
    let always = || Trust { always_verify: true, ..signed() };
    let finger = || Trust { finger: Some((MASTER.public().fingerprint(), HashType::Sha256)), ..Trust::default() };
    let (master, other, signer) = (&*MASTER, &*OTHER, Some(&*SIGNER));
    for (index, (trust, sender, signer, expected)) in [
        (Trust::default(), other, None, "accepted"),
        (pinned(), master, None, "accepted"),
        (pinned(), master, signer, "accepted"),
        (pinned(), other, signer, "untrusted: the master's key has changed"),
        (finger(), master, None, "accepted"),
        (finger(), other, None, "untrusted: the master's key has the fingerprint"),
        (Trust { finger: finger().finger, ..signed() }, other, signer, "untrusted: the master's key has the finger"),
        (signed(), other, signer, "accepted"),
        (signed(), other, Some(other), "untrusted: the master's key is not signed by our"),
        (Trust { pinned: None, ..signed() }, master, Some(other), "untrusted: the master's key is not signed by our"),
        (signed(), master, None, "untrusted: the master's key has no signature"),
        (signed(), master, Some(other), "accepted"),
        (always(), master, Some(other), "untrusted: the master's key is not signed by our"),
        (always(), master, signer, "accepted"),
    ]
    .into_iter()
    .enumerate()
    {
        let found = answer(acceptance(sender, signer), sender, &trust);
        assert!(found.starts_with(expected), "case {index}: {found}");
    }
}

#[test]
fn a_forged_or_replayed_sign_in_reply_is_refused() {
    let trust = Trust { pinned: Some(MASTER.public()), ..Trust::default() };
    let changed = |change: Map| acceptance(&MASTER, None).into_iter().chain(change).collect();
    for (load, sender, expected) in [
        (acceptance(&MASTER, None), &OTHER, "untrusted: the reply is not signed by the key in it"),
        (changed(map! { "nonce" => "0".repeat(32) }), &MASTER, "error: the reply answers another request"),
        (changed(map! { "aes" => wrapped(&Crypticle::generate()) }), &MASTER, "error: the publish key is not the one"),
        (map! { "ret" => true }, &MASTER, "Pending"),
        (map! { "ret" => false }, &MASTER, "Rejected"),
        (map! { "ret" => "full" }, &MASTER, "Full"),
        (map! { "ret" => false }, &OTHER, "untrusted: the master's key has changed"),
    ] {
        let found = answer(load, sender, &trust);
        assert!(found.starts_with(expected), "{found}");
    }
    let unsigned = packed(map! { "enc" => "clear", "load" => map! { "ret" => false } }).unwrap();
    let error = SignIn::new(&MINION, Map::new()).unwrap().read(&unsigned, &MINION, &trust).unwrap_err();
    assert_eq!(error.message, "the reply is not signed");
}

#[test]
fn a_pillar_must_be_signed_and_answer_this_request() {
    let (_, sent) = request::write(request::PILLAR, Map::new(), &MINION, &SESSION).unwrap();
    let read = |sender: &PrivateKey, nonce: &str, names_its_key: bool| {
        let key = Crypticle::generate();
        let outer = wrapped(&key);
        let inner = if names_its_key { outer.clone() } else { wrapped(&key) };
        let data = packed(map! { "key" => inner, "pillar" => map! { "a" => 1 }, "nonce" => nonce }).unwrap();
        let signed = map! { "sig" => Value::Bytes(sender.sign(SHA1, &data).unwrap()), "data" => Value::Bytes(data) };
        let reply = map! { "key" => outer, "pillar" => Value::Bytes(seal(&key, "", signed.into()).unwrap()) };
        sent.read(&packed(reply).unwrap(), &MINION, &SESSION).map_err(|error| error.into_details().message)
    };
    assert_eq!(read(&MASTER, &sent.nonce, true), Ok(Some(map! { "a" => 1 }.into())));
    assert!(read(&OTHER, &sent.nonce, true).unwrap_err().contains("not signed by the master"));
    assert!(read(&MASTER, "earlier", true).unwrap_err().contains("another request"));
    assert!(read(&MASTER, &sent.nonce, false).unwrap_err().contains("another key"));
}

#[test]
fn arguments_are_read_as_a_minion_reads_them() {
    let requests = |job: &str| publish::requests("1", yaml::load(job, "job").unwrap().as_map().unwrap());
    let job = r#"{fun: f, arg: [ls, n=1, {a: 1}, {__kwarg__: true, n: 2, m: x}, "a==b", "A=1\nB", '007', k=yes]}"#;
    let shown =
        |given: &crate::base::job::Argument| format!("{}{}", given.name.as_deref().unwrap_or(""), given.value.repr());
    let found: Vec<_> = requests(job).unwrap()[0].arguments.iter().map(shown).collect();
    assert_eq!(found, ["'ls'", "{'a': 1}", "'a==b'", r"'A=1\nB'", "'007'", "n2", "m'x'", "kTrue"]);
    assert_eq!(requests("{fun: [a, b], arg: [[], [1]]}").unwrap().len(), 2);
    for bad in ["{fun: [a, b], arg: [[]]}", "{fun: 1, arg: []}", "{fun: a, arg: b}", "{arg: []}"] {
        assert!(requests(bad).is_err(), "{bad}");
    }
}

#[test]
fn a_jid_is_one_file_name() {
    for jid in ["", "../x", "a/b", ".hidden", "a\0", &"9".repeat(300)] {
        assert!(Publish::new(map! { "jid" => jid, "serial" => 1 }.into()).is_err(), "{jid}");
    }
}

#[test]
fn integers_that_salt_cannot_read_become_text() {
    let wide = i128::from(u64::MAX) + 1;
    let read = msgpack::read(&bytes_of(map! { wide => vec![Value::from(-wide), u64::MAX.into()] }.into())).unwrap();
    assert_eq!(read.repr(), "{'18446744073709551616': ['-18446744073709551616', 18446744073709551615]}");
}

fn frame(load: Value, sender: &PrivateKey) -> Vec<u8> {
    let sealed = seal(&SESSION.publish_key, "", load).unwrap();
    packed(map! { "sig" => Value::Bytes(sender.sign(SHA1, &sealed).unwrap()), "load" => Value::Bytes(sealed) }).unwrap()
}

fn narrowed(mut value: Value) -> Value {
    narrow(&mut value);
    value
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_request_and_its_reply_survive_the_envelope(value in any_binary_value()) {
        let (message, sent) = request::write("_return", map! { "return" => value.clone() }, &MINION, &SESSION).unwrap();
        let plaintext = SESSION.request_key.open(bytes_field(&msgpack::read(&message).unwrap(), "load").unwrap());
        let load = read_plaintext(&plaintext.unwrap(), "").unwrap();
        prop_assert_eq!(load.get("return"), Some(&narrowed(value.clone())));
        prop_assert_eq!(MINION.key.public().recover_x931(bytes_field(&load, "tok").unwrap()).unwrap(), b"salt");

        let read = |key, nonce| sent.read(&bytes_of(Value::Bytes(seal(key, nonce, value.clone()).unwrap())), &MINION, &SESSION);
        prop_assert_eq!(read(&SESSION.request_key, &sent.nonce), Ok(Some(narrowed(value.clone()))));
        prop_assert_eq!(read(&SESSION.request_key, "another"), Err(wrong_nonce()));
        prop_assert_eq!(read(&SESSION.publish_key, &sent.nonce), Ok(None));
    }

    #[test]
    fn a_publish_arrives_unchanged_or_not_at_all(value in any_binary_value(), place: prop::sample::Index, flip in 1..=255_u8) {
        let load = Value::from(map! { "jid" => "1", "serial" => 7, "arg" => value.clone() });
        let open = |frame: &[u8]| Signed::verify(frame, &SESSION.master_key)?.open(&SESSION.publish_key);
        let mut genuine = frame(load.clone(), &MASTER);
        let job = open(&genuine).unwrap().unwrap();
        prop_assert_eq!((job.serial, job.load.get("arg")), (7, Some(&narrowed(value))));
        prop_assert!(open(&frame(load, &OTHER)).is_err());
        let index = place.index(genuine.len());
        genuine[index] ^= flip;
        // Only a marker can change without harm, as from `str` to `bin`.
        prop_assert!(open(&genuine).ok().flatten().is_none_or(|same| same.load == job.load));
    }

    #[test]
    fn no_message_without_a_signature_is_believed(
        fields in prop::collection::vec(("load|sig|key|pillar|sig_algo|ret", any_binary_value()), 0..4),
        noise in prop::collection::vec(any::<u8>(), 0..80),
    ) {
        let message = packed(fields.into_iter().map(|(name, value)| (name.into(), value)).collect()).unwrap();
        for message in [message, noise] {
            prop_assert!(Signed::verify(&message, &SESSION.master_key).is_err());
            prop_assert!(SignIn::new(&MINION, Map::new()).unwrap().read(&message, &MINION, &Trust::default()).is_err());
            for command in [request::PILLAR, "_return"] {
                let (_, sent) = request::write(command, Map::new(), &MINION, &SESSION).unwrap();
                prop_assert!(!matches!(sent.read(&message, &MINION, &SESSION), Ok(Some(_))));
            }
        }
    }
}
