//! What reaches a terminal, a pipe and a reader of jsonl.

use serde_json::json;

use crate::support::{Ports, Sshd};

#[test]
fn a_hosts_text_never_drives_the_terminal() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let command = r"printf 'a\033]0;title\007\033[2J\302\233b' | tee /dev/stderr; exit 3";
    for format in ["nested", "json", "yaml", "txt", "raw", "pprint", "jsonl", "grouped"] {
        let shown = sandbox.ssh(&["web1", "cmd.run", command, "--out", format]).spawn_on_terminal().wait();
        shown.exits(20).stdout_has("title").lacks("\x1b]").lacks("\x07").lacks("\x1b[2J").lacks("\u{9b}");
    }
    // The summary of failures quotes the host too.
    let shown = sandbox.ssh(&["web1", "cmd.run", "id", "cwd=/no/\x1b]0;title\x07"]).spawn_on_terminal().wait();
    shown.exits(20).stdout_has("title").lacks("\x1b]").lacks("\x07");
    sandbox.ssh(&["web1", "cmd.run", r"printf '\033[1m'", "--out=txt"]).run().success().stdout_is("web1: \x1b[1m\n");
}

#[test]
fn colour_needs_a_terminal_and_no_objection() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let (ping, coloured) = (|| sandbox.ssh(&["web1", "test.ping"]), "\x1b[0;36mweb1\x1b[0;0m:");
    ping().spawn_on_terminal().wait().success().stdout_has(coloured);
    ping().env("NO_COLOR", "1").spawn_on_terminal().wait().success().lacks(coloured);
    ping().arg("--no-color").spawn_on_terminal().wait().success().lacks(coloured);
    ping().run().success().lacks("\x1b");
    ping().arg("--force-color").run().success().stdout_has(coloured);
}

#[test]
fn jsonl_and_grouped_tell_failures_from_answers() {
    let (server, closed) = (Sshd::start(), Ports::reserve(1));
    let sandbox = server.sandbox(&[]);
    let down = server.entry("db1", &[&format!("port: {}", closed.first())]);
    sandbox.roster([server.entry("web1", &[]), server.entry("web2", &[]), down].concat());

    let mut records = sandbox.ssh(&["*", "test.echo", "hi", "--out=jsonl"]).run().exits(20).json_documents();
    records.sort_by_key(|record| record["id"].to_string());
    let fields: Vec<_> = records.iter().map(|r| json!([r["id"], r["ok"], r["retcode"], r["error"]])).collect();
    let expected = json!([["db1", false, null, "unreachable"], ["web1", true, 0, null], ["web2", true, 0, null]]);
    assert_eq!(json!(fields), expected);

    let grouped = sandbox.ssh(&["*", "test.echo", "hi", "--out=grouped"]).run().exits(20);
    grouped.stdout_has("web[1-2] (2 hosts):\n    hi\ndb1 (unreachable):\n    ssh: connect to host");
}
