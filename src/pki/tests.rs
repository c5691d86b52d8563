use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;

use super::*;
use crate::base::testing::{any_text, seeded};

// Made by Salt 3006.28.
const PUBLIC_PEM: &str = "\
-----BEGIN PUBLIC KEY-----
MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEAv5g7aCZtWOXwJEb8K/nF
jvG20+FSAXPWoyz45byRVRQOFi+zad3FYC8nYxLkvMmYeNBH3sl/Hvya/uA8owxy
8WrHEPRfNjrHzjOy37+gNj0STkJASbF0hMiRAC0r3aSuYSxqtdNJ/jZcudE8WSlH
amEMEH4GQeoOYnaguZmNzJd2Jv0qEZZGnaxLIAAaZlfNYc2DVWsN8L7FJQFkYsxd
oixb7MqlaIAGB8pNlxgiE8yqsGFtnukbbNMpRSUP78zxLz5Qf3jcX4DvEyGSeyqh
dVmfO1r7FgdBlttOAqjVx8AMzuHANnZhp85roEb7FpAAZK8CGmO6ibvtvUfAt6ar
mwIDAQAB
-----END PUBLIC KEY-----
";
const SHA256: &str = "31:c4:c3:da:15:96:da:79:27:2b:63:72:da:2d:9d:74:2b:f0:25:4d:1e:26:dc:ce:f5:df:8a:ac:ac:0c:87:90";
const MD5: &str = "56:a7:a2:3a:47:fe:55:1c:71:96:a8:53:93:15:8d:2d";
const TOK: &str = "\
Ax2UrY5OixosYSV30wAHtBADW2M4oXFB/WwlFrYIWCH2TrLkZlaMmVjk6CNNcjIwTn6KYLXP6SPDsfta01JFA04E/2cs4DbnwyCv4u3Gc2BpRfegMPZx\
cgz9JV4yUc40sFSSt+1Qu9c+nmNl7ESyI6ltcyNGAYCexSix7eUYgPob9szAbHb/wOfQQZb9cfFuvBkd1EgnfWL1gib6ldJ4uGdOu6XFAxGkSSQH394Y\
+zOGIbxHHn4raBwLT8JIvkyf/NtB+KyHs27mfDv9vzt9IZ1bHvedNgjh02A36XZ02josatMmDXqHcmgdUDNf6Elzl3G2hpgJl2lmmPOGkqk87A==";
const KEY_STRING: &str = "L6L4uhlv7okYg+1UytAk+sgjHV4dxCGAK08UOuzxxPPD6n+NQcYMW2ZhkZZugrkM71Pv9KdglKc=";
const SEALED: &str = "qa7tAVVP1dzO/ciC411Svm7fbZb+jKzwfVfLLsS+nOrRcvhDKH4q20SQQyjijGlOQfysQZOXtzVJC2rxriO+bw==";

const WRAPPINGS: [Wrapping; 2] = [Wrapping::OaepSha1, Wrapping::OaepSha224];
const SIGNINGS: [Signing; 2] = [Signing::Pkcs1v15Sha1, Signing::Pkcs1v15Sha224];

static KEY: LazyLock<PrivateKey> = LazyLock::new(|| PrivateKey::generate(2048).unwrap());

fn salts_key() -> PublicKey {
    PublicKey::from_pem(PUBLIC_PEM).unwrap()
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn reads_what_salt_wrote() {
    assert_eq!(salts_key().to_pem(), PUBLIC_PEM);
    assert_eq!(salts_key().fingerprint(), SHA256);
    assert_eq!(HashType::from_name("MD5").unwrap().fingerprint(PUBLIC_PEM), MD5);
    assert_eq!(salts_key().recover_x931(&STANDARD.decode(TOK).unwrap()).unwrap(), b"salt");
    let crypticle = Crypticle::from_key_string(KEY_STRING).unwrap();
    assert_eq!(crypticle.key_string(), KEY_STRING);
    assert_eq!(crypticle.open(&STANDARD.decode(SEALED).unwrap()).unwrap(), b"pickle::\xc3");
}

/// Undoes our files, and writes Salt's own for the same messages. It loads and writes the key as well.
const SALTS_TURN: &str = r#"
import pathlib, sys
import salt.crypt as crypt
from cryptography.hazmat.primitives import serialization as s
load = lambda kind, path: kind.from_file(path) if sys.argv[1] == "3008.4" else kind(path)
private, public = load(crypt.PrivateKey, "key.pem"), load(crypt.PublicKey, "key.pub")
box = crypt.Crypticle({}, pathlib.Path("aes").read_text())
for message in pathlib.Path().glob("message-*"):
    plain, folder = (message / "plain").read_bytes(), message
    assert box.decrypt((folder / "sealed").read_bytes()) == plain
    (folder / "salt-sealed").write_bytes(box.encrypt(plain))
    for name in "OAEP-SHA1", "OAEP-SHA224":
        assert private.decrypt((folder / name).read_bytes(), name) == plain
        (folder / f"salt-{name}").write_bytes(public.encrypt(plain, name))
    for name in "PKCS1v15-SHA1", "PKCS1v15-SHA224":
        (folder / f"salt-{name}").write_bytes(private.sign(plain, name))
    (folder / "salt-x931").write_bytes(private.encrypt(plain))
for name, form in ("pkcs1", s.PrivateFormat.TraditionalOpenSSL), ("pkcs8", s.PrivateFormat.PKCS8):
    pathlib.Path(name).write_bytes(private.key.private_bytes(s.Encoding.PEM, form, s.NoEncryption()))
    pathlib.Path(f"locked-{name}").write_bytes(private.key.private_bytes(s.Encoding.PEM, form, s.BestAvailableEncryption(b"x")))
"#;

#[test]
fn real_salt_and_natron_read_each_others_bytes() {
    for version in ["3008.4", "3006.28"] {
        let dir = tempfile::tempdir().unwrap();
        let (key, crypticle) = (load_or_generate(dir.path(), "key").unwrap(), Crypticle::generate());
        fs::write(dir.path().join("aes"), crypticle.key_string()).unwrap();
        // Enough messages that X9.31 takes both s and n - s.
        let messages = (1..190)
            .step_by(5)
            .map(|length| (dir.path().join(format!("message-{length}")), vec![length; length.into()]));
        for (folder, plain) in messages.clone() {
            fs::create_dir(&folder).unwrap();
            let write = |name: &str, bytes: Vec<u8>| fs::write(folder.join(name), bytes).unwrap();
            write("sealed", crypticle.seal(&plain));
            WRAPPINGS
                .into_iter()
                .for_each(|wrapping| write(wrapping.name(), key.public().encrypt(wrapping, &plain).unwrap()));
            write("plain", plain);
        }

        let bin =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tools/lab")).args(["salt", version]).output().unwrap();
        let python = format!("{}/python", String::from_utf8_lossy(&bin.stdout).trim());
        let ran = Command::new(python).args(["-c", SALTS_TURN, version]).current_dir(&dir).output().unwrap();
        assert!(ran.status.success(), "{version}: {}", String::from_utf8_lossy(&ran.stderr));

        for (folder, plain) in messages {
            let salts = |name: &str| fs::read(folder.join(format!("salt-{name}"))).unwrap();
            assert_eq!(crypticle.open(&salts("sealed")).unwrap(), plain);
            for wrapping in WRAPPINGS {
                assert_eq!(key.decrypt(wrapping, &salts(wrapping.name())).unwrap(), plain);
            }
            for signing in SIGNINGS {
                assert_eq!(key.sign(signing, &plain).unwrap(), salts(signing.name()));
                key.public().verify(signing, &plain, &salts(signing.name())).unwrap();
            }
            assert_eq!(key.sign_x931(&plain).unwrap(), salts("x931"));
            assert_eq!(key.public().recover_x931(&salts("x931")).unwrap(), plain);
        }
        assert!(fs::read_to_string(dir.path().join("pkcs1")).unwrap() == key.to_pem());
        assert_eq!(read_private_key(&dir.path().join("pkcs8")).unwrap().unwrap().public(), key.public());
        for locked in ["locked-pkcs1", "locked-pkcs8"] {
            assert!(read_private_key(&dir.path().join(locked)).unwrap_err().message.ends_with("has a passphrase"));
        }
    }
}

#[test]
fn keys_work_as_people_save_them() {
    let indented: String = PUBLIC_PEM.lines().map(|line| format!("  {line} \n\n")).collect();
    for pem in [format!("\u{feff}{PUBLIC_PEM}"), PUBLIC_PEM.replace('\n', "\r\n"), PUBLIC_PEM.trim().into(), indented] {
        assert_eq!(PublicKey::from_pem(&pem).unwrap(), salts_key());
        assert_eq!(HashType::Sha256.fingerprint(&pem), SHA256);
    }
    assert!(PublicKey::from_pem(&KEY.to_pem()).is_err() && PrivateKey::from_pem(PUBLIC_PEM).is_err());
}

#[test]
fn secrets_stay_out_of_debug_output() {
    assert_eq!(format!("{:?}", Crypticle::generate()), "Crypticle(..)");
    assert_eq!(format!("{:?}", *KEY), format!("PrivateKey({})", KEY.public().fingerprint()));
}

#[test]
fn x931_fills_its_block_and_no_more() {
    for length in [0, 252, 253, 254] {
        let message = vec![0xbb; length];
        assert_eq!(KEY.public().recover_x931(&KEY.sign_x931(&message).unwrap()).unwrap(), message);
    }
    assert!(KEY.sign_x931(&[0; 255]).is_err());
}

#[test]
fn starts_at_the_same_time_agree_on_one_key() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("pki/minion");
    let load = || load_or_generate(&dir, "minion").unwrap().public();
    let keys = std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(load)).map(|thread| thread.join().unwrap()));
    assert!(keys.iter().all(|key| *key == keys[0]));
    assert_eq!([mode(&dir), mode(&dir.join("minion.pem")), mode(&dir.join("minion.pub"))], [0o700, 0o400, 0o644]);

    fs::remove_file(dir.join("minion.pub")).unwrap();
    assert_eq!(load(), keys[0]);
    assert_eq!(read_public_key(&dir.join("minion.pub")).unwrap().unwrap(), keys[0]);
    write_key(&dir.join("minion.pem"), "damaged", 0o400).unwrap();
    assert!(load_or_generate(&dir, "minion").unwrap_err().message.contains("minion.pem: not an RSA private key"));
    assert_eq!(fs::read_to_string(dir.join("minion.pem")).unwrap(), "damaged");
}

#[test]
fn an_id_has_one_state_and_perhaps_a_denied_key() {
    let dir = tempfile::tempdir().unwrap();
    let store = KeyStore::open(dir.path());
    let states = || State::ALL.into_iter().filter(|state| store.has(*state, "web1")).collect::<Vec<_>>();
    for state in [State::Rejected, State::Pending, State::Accepted] {
        store.put(state, "web1", &salts_key()).unwrap();
        assert_eq!(states(), [state]);
    }
    store.put(State::Denied, "web1", &KEY.public()).unwrap();
    assert_eq!(states(), [State::Accepted, State::Denied]);
    store.move_key("web1", State::Denied, State::Accepted).unwrap();
    assert_eq!((states(), store.read(State::Accepted, "web1").unwrap()), (vec![State::Accepted], Some(KEY.public())));
    assert_eq!([(); 2].map(|()| store.remove(State::Accepted, "web1").unwrap()), [true, false]);
}

#[test]
fn each_layout_has_its_own_modes_and_view_of_links() {
    let dir = tempfile::tempdir().unwrap();
    let (store, path) = (KeyStore::open(dir.path()), |name: &str| dir.path().join(name));
    write_key(&path("master.pub"), PUBLIC_PEM, 0o644).unwrap();
    store.put(State::Accepted, "web1", &salts_key()).unwrap();
    symlink("web1", path("minions/linked")).unwrap();
    assert_eq!(mode(&path("minions/web1")), 0o644);
    assert_eq!(store.list(State::Accepted).unwrap(), ["linked", "web1"]);

    fs::rename(path("master.pub"), path("salt.example.pub")).unwrap();
    symlink(path("salt.example.pub"), path("master.pub")).unwrap();
    store.put(State::Accepted, "web1", &salts_key()).unwrap();
    assert_eq!(mode(&path("minions/web1")), 0o600);
    assert_eq!(store.list(State::Accepted).unwrap(), ["web1"]);
    assert_eq!((store.master_public().unwrap(), store.master_key_name()), (salts_key(), "salt.example".into()));
}

#[test]
fn an_id_is_one_harmless_file_name() {
    let dir = tempfile::tempdir().unwrap();
    for id in ["", ".", "..", ".hidden", "../master.pub", "/etc/x", "a\\b", "a\0", "a\nb", &"x".repeat(256)] {
        assert!(KeyStore::open(dir.path()).put(State::Accepted, id, &salts_key()).is_err(), "{id:?}");
    }
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
    ["web-1.example.com", "10.0.0.1", "fe80::1", "café", "a b"].into_iter().for_each(|id| check_id(id).unwrap());
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn an_envelope_opens_only_whole_and_with_its_key(plain: Vec<u8>, at: prop::sample::Index, bit in 0..8_u8) {
        let crypticle = Crypticle::from_key_string(KEY_STRING).unwrap();
        let mut sealed = crypticle.seal(&plain);
        prop_assert_ne!(&sealed, &crypticle.seal(&plain));
        prop_assert_eq!(crypticle.open(&sealed).unwrap(), plain);
        prop_assert!(Crypticle::generate().open(&sealed).is_err());
        let at = at.index(sealed.len());
        prop_assert!(crypticle.open(&sealed[..at]).is_err());
        sealed[at] ^= 1_u8 << bit;
        prop_assert!(crypticle.open(&sealed).is_err());
    }

    #[test]
    fn noise_is_refused_and_always_in_the_same_words(
        noise in prop_oneof![prop::collection::vec(any::<u8>(), 256), prop::collection::vec(any::<u8>(), 0..600)],
        text in any_text(),
    ) {
        let refusal = KEY.decrypt(Wrapping::OaepSha1, &noise).unwrap_err();
        prop_assert_eq!(refusal.into_details().message, "the message was not encrypted for this key");
        prop_assert!(salts_key().verify(Signing::Pkcs1v15Sha1, b"salt", &noise).is_err());
        prop_assert_ne!(salts_key().recover_x931(&noise), Ok(b"salt".to_vec()));
        prop_assert!(Crypticle::from_key_string(&noise).is_err() && Crypticle::from_key_string(&text).is_err());
        prop_assert!(PublicKey::from_pem(&text).is_err() && PrivateKey::from_pem(&text).is_err());
        prop_assert_eq!(HashType::Sha256.fingerprint(&text).len(), SHA256.len());
    }

    #[test]
    fn a_damaged_key_is_never_taken_for_the_whole_one(at: prop::sample::Index, flip in 1..=255_u8) {
        let damage = |pem: &str| {
            let lines: Vec<_> = pem.lines().collect();
            let mut der = STANDARD.decode(lines[1..lines.len() - 1].concat()).unwrap();
            *at.get_mut(&mut der) ^= flip;
            [lines[0], &STANDARD.encode(der), lines[lines.len() - 1]].join("\n")
        };
        prop_assert_ne!(PublicKey::from_pem(&damage(PUBLIC_PEM)), Ok(salts_key()));
        // A private key holds values that follow from the others, and may be repaired.
        if let Ok(signature) = PrivateKey::from_pem(&damage(&KEY.to_pem())).and_then(|key| key.sign_x931(b"salt")) {
            prop_assert_eq!(KEY.public().recover_x931(&signature).unwrap(), b"salt");
        }
    }
}
