//! `cp.*` gives what real Salt gives, over SSH and locally.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{run, sandbox};
use crate::support::{Output, Sandbox, Sshd};

/// Each call, with `@` for the sandbox, and the answer of `salt-call` 3008.4.
const CALLS: &str = include_str!("cp.jsonl");

fn prepare(sandbox: &Sandbox) -> String {
    for (path, text) in [("a/init.sls", ""), ("a/b.sls", ""), ("a/d/one", "1\r\n"), ("a/d/e/two", "2"), ("ab", "x")] {
        sandbox.write(&format!("srv/salt/{path}"), text);
    }
    sandbox.write("srv/salt/a/page.j2", "{{ who }} in {{ saltenv }}\n");
    sandbox.write("srv/dev/ab", "dev");
    fs::set_permissions(sandbox.path("srv/salt/ab"), Permissions::from_mode(0o750)).unwrap();
    symlink("one", sandbox.path("srv/salt/a/d/link")).unwrap();
    let root = sandbox.text_path("");
    format!("file_roots: {{base: [{root}srv/salt], dev: [{root}srv/dev]}}\ncachedir: {root}cache\nid: web1\n")
}

fn check(sandbox: &Sandbox, id: &str, call: impl Fn(&[&str]) -> Output) {
    for line in CALLS.replace('@', sandbox.text_path("").trim_end_matches('/')).lines() {
        let (words, expected): (Vec<String>, serde_json::Value) = serde_json::from_str(line).unwrap();
        let output = call(&words.iter().map(String::as_str).collect::<Vec<_>>());
        let has_fetched_nothing =
            line.contains("salt://none") && !words[0].contains("hash") && !words[0].contains("stat");
        assert_eq!((&output.json()[id], output.status != 0), (&expected, has_fetched_nothing), "{line}");
    }
    assert_eq!(
        json!(["out/ab", "out/page", "out/d/e/two"].map(|path| sandbox.read(path))),
        json!(["x", "me in base\n", "2"])
    );
}

#[test]
fn over_ssh() {
    let server = Sshd::start();
    let sandbox = sandbox(&server, &[]);
    sandbox.write("config/master.d/roots.conf", prepare(&sandbox).lines().next().unwrap());
    check(&sandbox, "web1", |words| run(&sandbox, words));
}

#[test]
fn locally() {
    let sandbox = Sandbox::new();
    sandbox.write("config/minion", prepare(&sandbox));
    let call = |words: &[&str]| {
        sandbox.natron(&["call", "--local", "--out=json", "-c"]).arg(sandbox.path("config")).args(words)
    };
    check(&sandbox, "local", |words| call(words).run());
}
