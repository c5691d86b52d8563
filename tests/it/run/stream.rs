//! `--stream`.

use std::io::Read;
use std::process::{Command, Stdio};

use crate::support::{Sshd, wait_until};

#[test]
fn lines_come_while_the_command_runs_and_stay_text() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let go = server.files.text_path("go");
    let command = format!(
        r"echo first; echo fault >&2; until rm {go} 2>/dev/null; do sleep 0.1; done; printf 'a\033[2J\rdb1: b\r\nlast'"
    );
    for job in [&["cmd.run_all"][..], &["-r"], &["cmd.run_all", "--persist=1m"]] {
        let running = sandbox.ssh(&["web1", "--stream", "--out=quiet"]).args(job).arg(&command).spawn();
        running.wait_for_stdout("web1: first\n");
        running.wait_for_stderr("web1: fault\n");
        server.files.write("go", "");
        running.wait().success().stdout_is("web1: first\nweb1: a\\x1b[2J\nweb1: db1: b\nweb1: last\n");
    }

    let stream = |words: &[&str]| sandbox.ssh(&["web1", "--stream"]).args(words).run();
    stream(&["cmd.run", "echo one"]).success().stdout_is("web1: one\nweb1:\n    one\n");
    let for_programs = stream(&["cmd.exec_code", "sh", "echo one", "--out=json"]).success().stderr_has("web1: one\n");
    assert_eq!(for_programs.json()["web1"], "one");
    for hiding in ["hide_output=True", "output_loglevel=quiet"] {
        stream(&["cmd.run", "echo secret", hiding, "--out=quiet"]).success().lacks("secret");
    }
    let template = "echo {{ salt['cmd.run']('echo secret') | length }}";
    stream(&["cmd.run", template, "template=jinja", "--out=quiet"]).success().stdout_is("web1: 6\n");
    stream(&["cmd.run", "yes", "--max-output=1M", "--out=quiet"]).exits(20).stderr_has("output too large");
    stream(&["test.ping"]).exits(64).stderr_has("--stream cannot follow test.ping");
}

/// Nobody reads until the commands have ended.
#[test]
fn a_slow_reader_loses_no_line() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.append("config/roster", server.entry("web2", &[]));
    let ended = server.files.path("ended");
    for (round, job) in [(1, "cmd.run"), (2, "-r")] {
        let mut natron = Command::new(env!("CARGO_BIN_EXE_natron"));
        natron.env_clear().env("HOME", sandbox.path("home")).env("XDG_RUNTIME_DIR", sandbox.path("run"));
        natron.args(["ssh", "-c"]).arg(sandbox.path("config")).args(["*", "--stream", "--out=quiet", job]);
        natron.arg(format!("seq 100000; echo >>{}", ended.display())).stdin(Stdio::null()).stdout(Stdio::piped());
        let (mut natron, mut text) = (natron.spawn().unwrap(), String::new());
        wait_until("both commands have ended", || ended.metadata().is_ok_and(|file| file.len() == round * 2));
        natron.stdout.take().unwrap().read_to_string(&mut text).unwrap();
        assert!(natron.wait().unwrap().success());
        for prefix in ["web1: ", "web2: "] {
            let numbers = text.lines().filter_map(|line| line.strip_prefix(prefix)?.parse::<u32>().ok());
            assert!(numbers.eq(1..=100_000), "{job} {prefix}");
        }
    }
}
