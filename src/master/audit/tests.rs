use std::fs;
use std::path::Path;

use proptest::prelude::*;

use super::file::LogFile;
use super::secrets::{self, RAW};
use super::verify;
use crate::base::job::{Request, arguments_from_words};
use crate::base::testing::{any_text, any_value, seeded};
use crate::base::{Map, map};

fn append(path: &Path, fields: Map) {
    LogFile::open(path).unwrap().append(fields, false).unwrap();
}

fn faults(path: &Path) -> Vec<(u64, String)> {
    verify(path, None).unwrap().faults
}

fn log_of(count: usize) -> (tempfile::NamedTempFile, Vec<u8>) {
    let log = tempfile::NamedTempFile::new().unwrap();
    (0..count).for_each(|number| append(log.path(), map! { "event" => "x", "n" => number }));
    let bytes = fs::read(&log).unwrap();
    (log, bytes)
}

#[test]
fn a_write_that_stops_at_any_byte_is_survived_and_kept() {
    let (log, whole) = log_of(2);
    for length in 1..whole.len() {
        fs::write(&log, &whole[..length]).unwrap();
        let is_torn = !whole[..length].trim_ascii().ends_with(b"\"}");
        assert_eq!(faults(log.path()).is_empty(), !is_torn, "{length}");
        append(log.path(), map! { "event" => "next" });
        let findings = verify(log.path(), None).unwrap();
        assert_eq!((findings.faults, findings.notes.len()), (Vec::new(), usize::from(is_torn)), "{length}");
        assert!(fs::read(&log).unwrap().starts_with(&whole[..length]));
    }
}

#[test]
fn a_repair_may_itself_be_cut_short_but_not_edited() {
    let (log, whole) = log_of(2);
    fs::write(&log, [&whole[..whole.len() - 9], b"\n{\"v\": 1, \"se\0\0\0"].concat()).unwrap();
    append(log.path(), map! { "event" => "next" });
    assert_eq!(faults(log.path()), []);
    let repaired = fs::read_to_string(&log).unwrap();
    fs::write(&log, repaired.replace("\"n\": 1", "\"n\": 7")).unwrap();
    assert_eq!(faults(log.path()), [(2, "edited: the line is not a whole record".into())]);
}

#[test]
fn no_byte_can_be_changed_or_dropped_unnoticed() {
    let (log, whole) = log_of(3);
    for at in 0..whole.len() - 1 {
        let (mut changed, mut dropped) = (whole.clone(), whole.clone());
        changed[at] ^= 1;
        dropped.remove(at);
        for bytes in [changed, dropped] {
            fs::write(&log, bytes).unwrap();
            assert!(!verify(log.path(), None).is_ok_and(|findings| findings.faults.is_empty()), "byte {at}");
        }
    }
}

#[test]
fn threads_with_files_of_their_own_keep_one_chain() {
    let (log, _) = log_of(0);
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| (0..40).for_each(|size| append(log.path(), map! { "pad" => "x".repeat(size * 200) })));
        }
    });
    let findings = verify(log.path(), None).unwrap();
    assert_eq!((findings.faults, findings.records), (Vec::new(), 320));
}

fn shown(words: &[&str]) -> String {
    let owned: Vec<String> = words[1..].iter().map(|word| (*word).into()).collect();
    let arguments = arguments_from_words(&owned, &[]);
    secrets::describe(&Request { jid: String::new(), function: words[0].into(), arguments })
        .replace(secrets::HIDDEN, "#")
}

#[test]
fn arguments_are_hidden_by_their_declared_names() {
    let cases: &[(&[&str], &str)] = &[
        (&["shadow.set_password", "bob", "s3"], "shadow.set_password bob #"),
        (&["shadow.set_password", "bob", "s3s3="], "shadow.set_password bob #"),
        (&["shadow.set_pasword", "bob", "s3"], "shadow.set_pasword # #"),
        (&["git.clone", "/a", "https://me:s3@h/r", "https_pass=s3"], "git.clone /a https://#@h/r https_pass=#"),
        (
            &["state.apply", "web", "test=True", "pillar={a: {b: s3}}"],
            r##"state.apply web test=True pillar={"a": {"b": "#"}}"##,
        ),
        (&["cmd.run", "env", "/", "s3", "env={A: s3}"], r##"cmd.run env / # env={"A": "#"}"##),
        (&["cmd.run", "TOKEN=s3 rm -r /srv"], "cmd.run 'TOKEN=# rm -r /srv'"),
        (&["cmd.run", "[a, --token, s3, b]"], r##"cmd.run ["a", "--token", "#", "b"]"##),
        (&["file.write", "/a", "s3", "s3"], "file.write /a # #"),
        (&["grains.setval", "db:password", "s3"], "grains.setval db:password #"),
        (&["grains.setval", "role", "web"], "grains.setval role web"),
        (&["file.set_mode", "/a", "0644"], "file.set_mode /a 0644"),
        (&["pillar.get", "key=db:password"], "pillar.get key=db:password"),
        (
            &["state.single", "user.present", "bob", "password=123", "hash_password=True"],
            "state.single user.present bob password=# hash_password=True",
        ),
        (
            &["state.single", "file.replace", "/a", "repl=s3", "show_changes=False"],
            "state.single file.replace /a repl=# show_changes=False",
        ),
        (
            &["state.high", "{a: {file.managed: [contents: s3]}}"],
            r##"state.high {"a": {"file.managed": [{"contents": "#"}]}}"##,
        ),
        (&[RAW, "uptime"], "-r uptime"),
    ];
    for (words, expected) in cases {
        assert_eq!(shown(words), *expected);
    }
}

#[test]
fn text_loses_the_secrets_that_it_labels() {
    let cases = [
        "PGPASSWORD=# psql; export AWS_SECRET_ACCESS_KEY=#; ls",
        "login --password # --api-key=# -token # --user bob",
        "curl -H 'Authorization: # #' -u # 'https://#@h/?a=1&access_token=#&b=2'",
        "mysql -u root -p# db && sshpass -p # ssh -p 22 h",
        "echo #| chpasswd",
        r#"post {"password": # }"#,
        "create user bob identified by #",
        "-----BEGIN OPENSSH PRIVATE KEY-----#-----END OPENSSH PRIVATE KEY-----",
        "ssh-keygen -f /etc/passwd; mkdir -p a; awk '{print $1$2}' bypass=1",
    ];
    for case in cases {
        let typed = case.replace("Authorization: # #", "Authorization: Bearer #").replace('#', "s3");
        assert_eq!(secrets::hide_in_text(&typed).replace(secrets::HIDDEN, "#"), case);
    }
    for typed in
        ["a --password='s3 s3' b", r#"a pw="s3 \" s3" b"#, "a password 's3' b", "a $6$s3s3s3s3$s3s3s3s3s3s3s3s3 b"]
    {
        let hidden = secrets::hide_in_text(typed);
        assert!(!hidden.contains("s3") && hidden.starts_with("a ") && hidden.ends_with(" b"), "{hidden}");
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_value_makes_one_line_of_ascii_that_verifies(value in any_value(), text in any_text()) {
        let (log, _) = log_of(1);
        append(log.path(), map! { "value" => value, "text" => secrets::hide_in_text(&text) });
        append(log.path(), Map::new());
        let written = fs::read_to_string(&log).unwrap();
        prop_assert!(written.is_ascii() && written.lines().count() == 3);
        prop_assert_eq!(faults(log.path()), []);
    }

    #[test]
    fn any_line_that_is_put_in_is_found(noise: Vec<u8>, before in 0..3_usize) {
        prop_assume!(!noise.trim_ascii().is_empty());
        let (log, whole) = log_of(2);
        let mut lines: Vec<_> = whole.split(|byte| *byte == b'\n').collect();
        lines.insert(before, &noise);
        fs::write(&log, lines.join(&b'\n')).unwrap();
        prop_assert!(!verify(log.path(), None).is_ok_and(|findings| findings.faults.is_empty()));
    }
}
