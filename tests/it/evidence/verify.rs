//! `natron audit verify`, on a log of version 1. That file is never regenerated: every natron must go on reading it.

use sha2::{Digest, Sha256};

use super::LOG;
use crate::support::{Output, Sandbox};

fn version_1() -> String {
    std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/evidence/version-1.jsonl")).unwrap()
}

fn verify(text: impl AsRef<[u8]>, more: &[&str]) -> Output {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("home/{LOG}"), text);
    sandbox.natron(&["audit", "verify", LOG]).args(more).run()
}

fn changed(change: impl FnOnce(&mut Vec<String>)) -> String {
    let mut lines = version_1().lines().map(String::from).collect();
    change(&mut lines);
    lines.join("\n") + "\n"
}

/// As the manual defines it.
fn hash_of(line: &str) -> String {
    hex::encode(Sha256::digest(line.rsplit_once(r#", "hash": "#).unwrap().0))
}

fn head() -> String {
    hash_of(version_1().lines().last().unwrap())
}

#[test]
fn version_1_is_read_and_continued() {
    verify(version_1(), &[])
        .success()
        .stdout_has("as the next record confirms")
        .stdout_has(&format!("head: {}\n", head()));
    let sandbox = Sandbox::new();
    let saved_by_an_editor = format!("\u{feff}{}", version_1().trim_end().replace('\n', " \r\n\r\n"));
    sandbox.write(&format!("home/{LOG}"), saved_by_an_editor);
    sandbox.natron(&["ssh", "--demo", "--audit-log", LOG, "web1", "-r", "true"]).run().success();
    let kept = head().to_uppercase();
    sandbox
        .natron(&["audit", "verify", LOG, "--head", &kept])
        .run()
        .success()
        .stdout_has("The kept hash is that of line");
}

#[test]
fn each_kind_of_tampering_is_named_with_its_line() {
    let forge = |line: &mut String| {
        let old = hash_of(line);
        *line = line.replace("web1", "web9");
        *line = line.replace(&old, &hash_of(line));
    };
    let cases = [
        (changed(|lines| lines[1] = lines[1].replace("web1", "web9")), ":2: fault: edited"),
        (changed(|lines| forge(&mut lines[1])), ":3: fault: replaced"),
        (changed(|lines| drop(lines.remove(2))), ":3: fault: removed or moved: record 3 "),
        (changed(|lines| drop(lines.drain(..2))), ":1: fault: removed or moved: records 1 to 2 "),
        (changed(|lines| lines.swap(1, 2)), ":3: fault: reordered or repeated: record 2 follows record 3"),
        (changed(|lines| lines.insert(1, lines[0].clone())), ":2: fault: reordered or repeated"),
        (changed(|lines| lines.insert(1, "hello".into())), ":2: fault: not an audit record"),
        (String::new(), "it holds no records"),
    ];
    for (text, finding) in cases {
        verify(text, &[]).exits(1).stdout_has(finding).lacks("head:");
    }
}

#[test]
fn a_removed_end_is_found_by_the_kept_head() {
    let shortened = changed(|lines| drop(lines.pop()));
    verify(&shortened, &[]).success();
    verify(&shortened, &["--head", &head()]).exits(1).stdout_has("the end was removed");
    verify(version_1(), &["--head", "abc"]).exits(64).stderr_has("64 hex digits");
}

#[test]
fn what_cannot_be_read_is_named() {
    verify(version_1().replacen(r#""v": 1"#, r#""v": 2"#, 1), &[]).exits(1).stderr_has(":1: the line is of version 2");
    verify(b"\xff\xfe{\0", &[]).exits(1).stderr_has("UTF-16");
    Sandbox::new().natron(&["audit", "verify"]).run().exits(64).stderr_has("no log was named");
}
