//! `ssh_transport: openssh`.

use crate::ssh_routes::add_alias;
use crate::ssh_support::{Verdicts, log_in, options};
use crate::support::{Ports, Sshd};

const OPENSSH: &str = "ssh_transport: openssh";

#[test]
fn the_thin_runs_through_the_ssh_program_and_its_bastion() {
    let (server, bastion) = (Sshd::start(), Sshd::start());
    let sandbox = server.sandbox(&[OPENSSH, &options(&["ProxyJump=jump", "CheckHostIP=yes", "RequestTTY=force"])]);
    add_alias(&sandbox, "jump", &bastion);
    let output = sandbox.ssh(&["--out=json", "web1", "cmd.run", "printf 'a\\n~.\\n'"]).run().success();
    assert_eq!(output.json()["web1"], "a\n~.");
    assert_eq!((server.logins(), bastion.logins()), (1, 1));
}

#[test]
fn a_commands_255_is_told_from_sshs_own() {
    let server = Sshd::start();
    let run = |command| server.sandbox(&[OPENSSH]).ssh(&["--out=jsonl", "-r", "web1", command]).run();
    let output = run("echo 'Permission denied (publickey).' >&2; exit 255").failed_as("failed");
    assert_eq!(output.json()["retcode"], 255);
    run("kill -KILL $PPID").failed_as("connection_lost");
}

#[test]
fn failures_keep_their_kinds_and_nothing_is_asked() {
    let (server, closed) = (Sshd::builder().setting("PasswordAuthentication yes").start(), Ports::reserve(1));
    log_in(&server.sandbox(&[OPENSSH, &format!("port: {}", closed.first())]), &[]).failed_as("unreachable");

    let locked = server.files.key("a locked key", &["-a1", "-N", "se cret"]);
    server.authorize(&locked);
    let key = format!("priv: {}", locked.path.display());
    log_in(&server.sandbox(&[OPENSSH, &key]), &[]).failed_as("login_refused");
    let sandbox = server.sandbox(&[OPENSSH, &key, "priv_passwd: se cret"]);
    log_in(&sandbox, &[]).got_in();

    let name = format!("[127.0.0.1]:{}", server.port());
    for (known, kind) in [
        (format!("{name} {}\n", locked.public()), "host_key_changed"),
        (format!("@revoked {}", server.known_hosts()), "host_key_revoked"),
        (String::new(), "host_key_unknown"),
    ] {
        sandbox.write("home/.ssh/known_hosts", known);
        log_in(&sandbox, &[]).failed_as(kind);
    }
    log_in(&sandbox, &["--accept-new-host-keys"]).got_in();
    log_in(&sandbox, &[]).got_in();
}
