//! What surrounds a run: colour, progress, files, links, completion and man pages.

use crate::support::{Cmd, Sandbox, Sshd, tool};

const GREEN: &str = "\x1b[0;32m";

#[test]
fn colour_and_progress_appear_only_on_a_terminal() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let echo = || sandbox.ssh(&["web1", "cmd.run", "sleep 0.5; echo hi"]).env("TERM", "xterm");
    echo().spawn_on_terminal().wait().success().stdout_has(GREEN).stdout_has("0/1 hosts");
    echo().env("NO_COLOR", "1").spawn_on_terminal().wait().success().lacks(GREEN);
    echo().arg("--no-color").spawn_on_terminal().wait().success().lacks(GREEN);
    assert_eq!(echo().run().success().stdout_is("web1:\n    hi\n").stderr, "");
    echo().arg("--force-color").run().success().stdout_has(GREEN);
}

#[test]
fn results_go_to_the_out_file() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let ping = |file: &str| sandbox.ssh(&["web1", "test.ping", "--out=txt", "--out-file", file]);
    sandbox.write("home/out", "old\n");
    ping("out").run().success().stdout_is("");
    ping("out").arg("--out-file-append").run().success();
    assert_eq!(sandbox.read("home/out"), "web1: True\nweb1: True\n");
    ping("/dev/full").run().exits(1).stderr_has("No space left on device");
    let logins = server.logins();
    ping("no/such/folder").run().exits(1).stderr_has("no/such/folder");
    assert_eq!(server.logins(), logins);
}

#[test]
fn a_reader_that_leaves_early_stops_no_job() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.roster(server.entry("a", &[]) + &server.entry("b", &[]));
    let job = format!("echo >>{}; seq 100000", server.files.text_path("ran"));
    let script = r#"set -o pipefail; "$0" ssh -c "$1" -b 1 '*' cmd.run "$2" | head -n 1"#;
    let words = ["-c", script, env!("CARGO_BIN_EXE_natron"), &sandbox.text_path("config"), &job];
    assert_eq!(sandbox.program(tool("bash")).args(words).run().success().stdout_is("a:\n").stderr, "");
    assert_eq!(server.files.read("ran"), "\n\n");
}

#[test]
fn a_link_with_salts_name_is_that_command() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    for _ in 0..2 {
        sandbox.natron(&["links", "bin"]).run().success().stdout_has("bin/salt-ssh\n");
    }
    let words = ["-c", &sandbox.text_path("config"), "--out", "txt", "web1", "test.ping"];
    sandbox.program(sandbox.path("home/bin/salt-ssh")).args(words).run().success().stdout_is("web1: True\n");

    sandbox.write("home/taken/salt-ssh", "real");
    sandbox.natron(&["links", "taken"]).run().exits(1).stderr_has("taken/salt-ssh exists");
    assert_eq!(sandbox.read("home/taken/salt-ssh"), "real");
}

#[test]
fn bash_completes_flags_and_functions() {
    let sandbox = Sandbox::new();
    let script = sandbox.write("completion", sandbox.natron(&["completions", "bash"]).run().success().stdout);
    for (typed, offered) in [("cmd.run_a", "cmd.run_all\n"), ("--retry", "--retry-failed\n")] {
        let complete =
            r#". "$0"; COMP_WORDS=(natron ssh web "$1"); COMP_CWORD=3; _natron natron "$1" web; echo $COMPREPLY"#;
        Cmd::new(tool("bash")).args(["-c", complete]).arg(&script).arg(typed).run().success().stdout_is(offered);
    }
}

#[test]
fn man_pages_cover_every_command() {
    let sandbox = Sandbox::new();
    sandbox.natron(&["man"]).run().success().stdout_has(".TH natron 1");
    sandbox.natron(&["man", "pages"]).run().success();
    assert!(sandbox.read("home/pages/natron-ssh.1").contains(r"\-\-retry\-failed"));
}

#[test]
fn listing_a_roster_that_does_not_exist_fails() {
    let sandbox = Sandbox::new();
    sandbox.ssh(&["-H"]).run().exits(1).stdout_is("").stderr_has("there is no such roster file");
}

#[test]
fn a_function_may_come_in_one_word_with_its_arguments() {
    let server = Sshd::start();
    server.sandbox(&[]).ssh(&["web1", "cmd.run pwd  cwd=/usr", "--out=txt"]).run().success().stdout_is("web1: /usr\n");
}
