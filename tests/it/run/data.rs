//! Whatever a command prints is only data.

use serde_json::json;

use super::record;
use crate::support::Sshd;

// 25721, 37304
#[test]
fn text_that_looks_like_a_prompt_is_returned_whole() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let lines =
        "Password:\nEnter passphrase for key\ngo (yes/no)\nPermission denied\n_edbc7885e4f9aac9b83b35999b68d015";
    let command = format!("echo '{lines}'; echo '{lines}' >&2; seq 5000");
    let expected = format!("{lines}\n{}", (1..=5000).map(|n| format!("{n}\n")).collect::<String>());

    let thin = sandbox.ssh(&["web1", "cmd.run_all", &command, "--out=json"]).run().success().json();
    assert_eq!((&thin["web1"]["stdout"], &thin["web1"]["stderr"]), (&json!(expected.trim_end()), &json!(lines)));
    let raw = sandbox.ssh(&["web1", "-r", &command, "--out=json"]).run().success().json();
    assert_eq!((&raw["web1"]["stdout"], &raw["web1"]["stderr"]), (&json!(expected), &json!(lines)));
}

// 48473
#[test]
fn bytes_that_are_not_utf8_are_replaced() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let raw = sandbox.ssh(&["web1", "-r", r#"printf "a\377b""#, "--out=json"]).run().success();
    assert_eq!(raw.json()["web1"], json!({"stdout": "a\u{fffd}b", "stderr": "", "retcode": 0, "parsed": null}));
    let thin = sandbox.ssh(&["web1", "cmd.run", r#"printf "a\377\0b"; exit 3"#, "--out=jsonl"]).run().exits(20);
    let thin = record(&thin, "web1");
    assert_eq!((&thin["return"], &thin["retcode"]), (&json!("a\u{fffd}\0b"), &json!(3)));
}

// Pull request 22565. Its speed is a figure of tools/bench.
#[test]
fn large_output_arrives_whole() {
    let server = Sshd::start();
    let output = server.sandbox(&[]).ssh(&["web1", "cmd.run", "seq 1500000", "--out=json"]).run().success();
    let text = output.json()["web1"].as_str().unwrap().to_owned();
    assert!(text.lines().map(|line| line.parse::<u32>().unwrap()).eq(1..=1_500_000));
}

#[test]
fn output_past_the_limit_fails_only_that_host() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let loud = server.files.write("loud/speak", "#!/bin/sh\nexec yes\n");
    crate::support::Cmd::new("/bin/chmod").arg("+x").arg(&loud).run().success();
    let path = format!("set_path: {}:$PATH", server.files.text_path("loud"));
    sandbox.roster(server.entry("loud", &[&path]) + &server.entry("calm", &[]));

    let output = sandbox.ssh(&["*", "cmd.run", "speak 2>&- || echo ok", "--max-output=1M", "--out=jsonl"]).run();
    let output = output.exits(20).stderr_has("--max-output");
    assert_eq!(record(&output, "loud")["error"], "output_too_large");
    assert_eq!(record(&output, "calm")["return"], "ok");
    let raw = sandbox.ssh(&["calm", "-r", "yes", "--max-output=1M", "--out=jsonl"]).run().exits(20);
    assert_eq!(record(&raw, "calm")["error"], "output_too_large");
}

// 28099
#[test]
fn json_keeps_both_shapes_and_stdout_holds_nothing_else() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.roster(server.entry("a", &[]) + &server.entry("b", &[]));
    let streamed = sandbox.ssh(&["*", "test.ping", "--out=json", "-v", "-l", "debug"]).run().success();
    assert_eq!(streamed.stderr_has("Executing job with jid").json_documents().len(), 2);
    let together = sandbox.ssh(&["*", "test.ping", "--out=json", "--static"]).run().success();
    assert_eq!(together.json_documents(), [json!({"a": true, "b": true})]);
}

#[test]
fn a_host_cannot_drive_the_terminal() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    for work in ["cmd.run", "-r"] {
        let command = sandbox.ssh(&["web1", work, r#"printf "\033]0;title\007" >&2; exit 1"#]);
        command.spawn_on_terminal().wait().exits(20).stdout_has("title").lacks("\x1b]").lacks("\x07");
    }
}

#[test]
fn a_script_is_fetched_over_the_same_login() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.write("srv/salt/big.sh", format!("#!/bin/sh\n{}echo \"got $1\"\n", "# filler\n".repeat(400_000)));
    let output = sandbox.ssh(&["web1", "cmd.script", "salt://big.sh", "args=it", "--out=json"]).run().success();
    assert_eq!(output.json()["web1"]["stdout"], "got it");
    // 57960
    assert_eq!(server.logins(), 1);
    let missing = sandbox.ssh(&["web1", "cmd.script", "salt://none.sh"]).run().exits(20);
    missing.stderr_has("[ERROR   ] web1: The script salt://none.sh was not found");
    sandbox.write("srv/secret", "#!/bin/sh\necho leaked\n");
    sandbox.ssh(&["web1", "cmd.script", "salt://../secret"]).run().exits(20).lacks("leaked");
}
