//! Hosts that cannot run the thin. Scripts behind a real sshd stand in for them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::{Sandbox, Sshd};

/// It exits with 0 whatever it is sent.
const SWITCH: &str = r#"case $SSH_ORIGINAL_COMMAND in
"show version") printf 'Switch OS 15.2\r\nuptime is 3 weeks\r\n' ;;
*) printf '\r\nLine has invalid autocommand "%s"' "$SSH_ORIGINAL_COMMAND" ;;
esac"#;
const WINDOWS: &str = r#"case $SSH_ORIGINAL_COMMAND in
ver) printf 'Microsoft Windows\r\n' ;;
*) printf "'%s' is not recognized as an internal or external command\r\n" "${SSH_ORIGINAL_COMMAND%% *}" >&2; exit 1 ;;
esac"#;

fn named(system: &str) -> Sshd {
    let server = Sshd::builder().env("PATH", "{dir}/bin:/usr/bin:/bin").start();
    let uname = server.files.write("bin/uname", format!("#!/bin/sh\necho {system}\n"));
    fs::set_permissions(uname, fs::Permissions::from_mode(0o755)).unwrap();
    server
}

fn running(script: &str) -> Sshd {
    let server = Sshd::builder().setting("ForceCommand sh {dir}/shell").start();
    server.files.write("shell", script);
    server
}

#[track_caller]
fn answer(sandbox: &Sandbox, words: &[&str], status: i32) -> Value {
    sandbox.ssh(&["web1", "--out=json"]).args(words).run().exits(status).json()["web1"].clone()
}

#[test]
fn another_unix_answers_as_a_host_with_the_thin_does() {
    let (linux, bsd) = (Sshd::start(), named("FreeBSD amd64"));
    for (words, status) in [
        (&["test.ping"][..], 0),
        (&["cmd.run", "echo one; echo two >&2\necho 'three  '; [ . -ef $HOME ] && echo home"], 0),
        (&["cmd.run", "cmd=[ -d / ]"], 0),
        (&["cmd.run", "cat; echo broken; exit 3"], 20),
    ] {
        assert_eq!(answer(&bsd.sandbox(&[]), words, status), answer(&linux.sandbox(&[]), words, status), "{words:?}");
    }
    assert!(!bsd.thin_dir().exists());
}

#[test]
fn what_needs_the_thin_is_refused_by_name() {
    let server = named("Linux s390x");
    let mark = server.files.write("unused", "").with_file_name("mark");
    let touch = format!("touch {}", mark.display());
    for (entry, words, reason) in [
        (None, &["grains.items"][..], "only test.ping and cmd.run work"),
        (None, &["cmd.run", &touch, "runas=nobody"], "the argument runas needs the thin"),
        (None, &["cmd.run", &touch, "/tmp"], "a further argument needs the thin"),
        (Some("minion_opts: {cmd_blacklist_glob: [touch*]}"), &["cmd.run", &touch], "cmd_blacklist_glob needs"),
        (Some("minion_opts: {disable_modules: [cmd]}"), &["cmd.run", &touch], "disable_modules needs"),
        (Some("cmd_umask: '077'"), &["cmd.run", &touch], "cmd_umask needs"),
    ] {
        let output = server.sandbox(entry.as_slice()).ssh(&["web1"]).args(words).run().exits(20);
        output.stderr_has("no payload for Linux s390x").stderr_has(reason);
    }
    server.sandbox(&[]).ssh(&["web1", "cmd.run", &touch]).stdin("input").run().exits(20).stderr_has("piped input");
    assert!(!mark.exists());
}

#[test]
fn a_command_line_that_is_no_posix_shell_gets_the_command_as_it_is() {
    for (script, command, printed) in
        [(SWITCH, "show version", "Switch OS 15.2\nuptime is 3 weeks"), (WINDOWS, "ver", "Microsoft Windows")]
    {
        let server = running(script);
        let sandbox = server.sandbox(&[]);
        assert_eq!(answer(&sandbox, &["test.ping"], 0), true);
        assert_eq!(answer(&sandbox, &["cmd.run", command], 0), printed);
        assert!(answer(&sandbox, &["cmd.run", "shwo version"], 20).as_str().unwrap().contains("shwo"));
        sandbox.ssh(&["web1", "pkg.list_pkgs"]).run().exits(20).stderr_has("only test.ping and cmd.run work");
    }
}

#[test]
fn a_login_that_runs_no_command_is_no_success() {
    for script in ["echo Please log in as admin", "exit 0", "echo This account is currently not available.; exit 1"] {
        let server = running(script);
        for words in [&["test.ping"][..], &["cmd.run", "true"]] {
            server.sandbox(&[]).ssh(&["web1"]).args(words).run().exits(20).stderr_has("a forced command");
        }
    }
}
