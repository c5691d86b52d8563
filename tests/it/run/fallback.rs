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
"echo "*) printf '%s\r\n' "${SSH_ORIGINAL_COMMAND#* }" ;;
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
    for script in [
        "echo Please log in as admin",
        "exit 0",
        "echo This account is currently not available.; exit 1",
        r#"echo "Rejected: $SSH_ORIGINAL_COMMAND"; exit 1"#,
        r#"echo "[$(mktemp -u)] not allowed: $SSH_ORIGINAL_COMMAND""#,
        r#"echo "[$$] not allowed: ${SSH_ORIGINAL_COMMAND%% *}""#,
    ] {
        let server = running(script);
        server.sandbox(&[]).ssh(&["web1", "test.ping"]).run().exits(20).stderr_has("a forced command");
        server.sandbox(&[]).ssh(&["web1", "cmd.run", "touch x"]).run().exits(20);
    }
}

#[test]
fn a_script_that_a_switch_has_not_run_is_no_success() {
    let server = running(SWITCH);
    let script = format!("ssh_pre_flight: {}", server.files.write("before", "true").display());
    for (entry, flag, name) in
        [(&*script, "--pre-flight", "ssh_pre_flight"), ("passwd: x", "--key-deploy", "--key-deploy")]
    {
        let output = server.sandbox(&[entry]).ssh(&["web1", flag, "test.ping"]).run().exits(20);
        output.stderr_has(&format!("{name} needs the thin"));
    }
}

#[test]
fn a_command_that_did_not_arrive_whole_is_not_run() {
    let server = named("FreeBSD amd64");
    for dd in ["exit 127", "printf 'echo ran$((1+1))'"] {
        let program = server.files.write("bin/dd", format!("#!/bin/sh\n{dd}\n"));
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
        let output = server.sandbox(&[]).ssh(&["web1", "cmd.run", "echo ran$((1+1)) and more"]).run().exits(20);
        output.stdout_has("did not arrive").lacks("ran2");
    }
}

mod as_root {
    use super::*;
    use crate::support::{Kind, Lab};

    #[test]
    fn sudo_reaches_root_and_a_service_account() {
        let lab = Lab::up(Kind::NoPython, 1);
        lab.sh(1, r"rm /bin/uname; printf '#!/bin/sh\necho FreeBSD amd64\n' >/bin/uname; chmod +x /bin/uname");
        for user in ["root", "nobody"] {
            let sandbox = lab.sandbox(&["user: deploy", "sudo: true", &format!("sudo_user: {user}")]);
            assert_eq!(answer(&sandbox, &["cmd.run", "id -un"], 0), user);
        }
    }
}
