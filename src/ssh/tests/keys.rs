use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use russh::keys::signature::Verifier;
use russh::keys::ssh_key::Signature;
use russh::keys::{HashAlg, PublicKey};

use super::{Scratch, seeded};
use crate::base::Secret;
use crate::ssh::Prompt;
use crate::ssh::keys::{KeyFile, generate};

/// Loads the file `key`, and checks that it signs for `original.pub`.
#[track_caller]
fn check_signs(scratch: &Scratch, passphrase: Option<&str>, how: &str) {
    let file = KeyFile::load(&scratch.path("key")).unwrap_or_else(|error| panic!("{how}: {error}")).unwrap();
    assert_eq!(file.open(Some(&Secret::new("wrong"))).is_none(), passphrase.is_some(), "{how}");
    let key = file.open(passphrase.map(Secret::new).as_ref()).unwrap_or_else(|| panic!("{how}: does not open"));
    let public = PublicKey::read_openssh_file(scratch.path("original.pub")).unwrap();
    let signed = key.sign(Some(HashAlg::Sha512), b"data".to_vec()).unwrap();
    let signature = Signature::try_from(&signed[8..]).unwrap();
    assert!(public.key_data().verify(b"data", &signature).is_ok(), "{how}");
}

#[test]
fn reads_every_usual_format() {
    for kind in ["ed25519", "ecdsa -b 256", "ecdsa -b 521", "rsa -b 2048", "rsa -b 1024"] {
        let scratch = Scratch::new();
        scratch.run(&format!("ssh-keygen -q -N '' -f original -t {kind}"));
        scratch.write("passphrase", "secret");
        let putty = "puttygen original -o key --new-passphrase passphrase --ppk-param";
        let mut ways = vec![
            "ssh-keygen -p -f key -N ''".to_owned(),
            "ssh-keygen -p -f key -a 1 -N secret".to_owned(),
            "ssh-keygen -p -f key -a 1 -Z aes256-gcm@openssh.com -N secret".to_owned(),
            "puttygen original -o key".to_owned(),
            format!("{putty} version=2"),
            format!("{putty} version=3,memory=64,passes=1"),
        ];
        for format in ["PEM", "PKCS8"] {
            ways.extend(
                ["''", "secret"].map(|passphrase| format!("ssh-keygen -p -f key -a 1 -m {format} -N {passphrase}")),
            );
        }
        for how in ways {
            scratch.run("cp original key");
            scratch.run(&how);
            check_signs(
                &scratch,
                Some("secret").filter(|_| how.contains("secret") || how.contains("passphrase")),
                &how,
            );
        }
        if kind != "ed25519" {
            scratch.run("ssh-keygen -p -f original -m PEM -N ''");
            for cipher in ["aes192", "aes256", "des3"] {
                scratch.run(&format!("openssl pkey -in original -out key -traditional -{cipher} -passout pass:secret"));
                check_signs(&scratch, Some("secret"), cipher);
            }
        }
    }
}

#[test]
fn takes_a_key_as_people_paste_it() {
    let scratch = Scratch::new();
    scratch.run("ssh-keygen -q -N '' -f original -t ed25519");
    let text = std::fs::read_to_string(scratch.path("original")).unwrap();
    for pasted in [text.trim().to_owned(), format!("\u{feff}\n  {}", text.replace('\n', " \r\n  "))] {
        scratch.write("key", &pasted);
        check_signs(&scratch, None, &pasted);
    }
    let error = KeyFile::load(&scratch.write("key", &text[..100])).err().unwrap();
    assert!(error.message.contains("key: not an Ed25519, ECDSA or RSA private key"), "{error}");
}

#[test]
fn asks_until_the_passphrase_is_right_and_never_again() {
    let scratch = Scratch::new();
    scratch.run("ssh-keygen -q -N secret -a 1 -f key -t ed25519");
    let file = KeyFile::load(&scratch.path("key")).unwrap().unwrap();
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    let prompt: Prompt = Arc::new(move |_| Ok(Secret::new(["typo", "secret"][count.fetch_add(1, Ordering::Relaxed)])));
    file.ask(&prompt);
    file.ask(&prompt);
    assert!(file.open(None).is_some());
    assert_eq!(asked.load(Ordering::Relaxed), 2);
}

#[test]
fn runs_that_make_the_key_at_once_end_with_one_pair() {
    let scratch = Scratch::new();
    let path = scratch.path("pki/ssh/key");
    std::thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(|| generate(&path, "me").unwrap()))));
    assert_eq!(scratch.run("ssh-keygen -y -f pki/ssh/key"), scratch.run("cat pki/ssh/key.pub"));
    assert_eq!(
        (path.metadata().unwrap().mode() & 0o777, scratch.run("ls -A pki/ssh")),
        (0o600, "key\nkey.pub\n".into())
    );
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_damaged_key_never_opens(
        label in "(RSA|EC|OPENSSH|ENCRYPTED) ",
        header in "(|DEK-Info: (AES-128-CBC|AES-256-CBC|DES-EDE3-CBC|X),([0-9A-F]{0,6}|[0-9A-F]{16}|[0-9A-F]{32})\n)",
        body in "([A-Za-z0-9]{32}){0,4}",
    ) {
        let scratch = Scratch::new();
        let text = format!("-----BEGIN {label}PRIVATE KEY-----\n{header}{body}\n-----END {label}PRIVATE KEY-----\n");
        let file = KeyFile::load(&scratch.write("key", &text)).ok().flatten();
        prop_assert!(file.and_then(|file| file.open(Some(&Secret::new("x")))).is_none());
    }
}
