//! `-r`, and the steps that run before a job.

use serde_json::json;

use super::record;
use crate::support::Sshd;

#[test]
fn input_is_at_its_end_and_words_are_joined() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let output = sandbox.ssh(&["web1", "-r", "cat;", "echo", r#"'{"local": 5}'"#, "--out=json"]).run();
    let expected = json!({"stdout": "{\"local\": 5}\n", "stderr": "", "retcode": 0, "parsed": {"local": 5}});
    assert_eq!(output.success().json()["web1"], expected);
    assert!(!server.thin_dir().exists());
}

#[test]
fn input_is_at_its_end_on_a_terminal_too() {
    let server = Sshd::start();
    let output = server.sandbox(&["tty: true"]).ssh(&["web1", "-r", "cat; read a; echo done", "--out=json"]).run();
    assert_eq!(output.success().json()["web1"]["stdout"], "done\r\n");
}

/// The demo's server, like Tailscale's, is one process for all logins.
#[test]
fn stopping_a_command_spares_other_logins_to_the_same_server_process() {
    let sandbox = crate::support::Sandbox::new();
    let first = sandbox.text_path("first");
    let command = format!("if mkdir {first}; then sleep 1; exec yes; fi; sleep 4; echo spared");
    let output = sandbox.ssh(&["--demo", "*", "-r", &command, "--max-output=1M", "--out=jsonl"]).run().exits(20);
    assert_eq!(output.json_documents().iter().filter(|record| record["ok"] == true).count(), 2, "{output}");
}

#[test]
fn the_pre_flight_script_runs_until_the_thin_is_there_and_the_hook_always() {
    let server = Sshd::start();
    let trace = server.files.text_path("trace");
    let script = server.files.write("prepare.sh", format!("cat\necho \"script $1|$2\" >>{trace}\n"));
    let sandbox = server.sandbox(&[
        &format!("ssh_pre_flight: {}", script.display()),
        r#"ssh_pre_flight_args: "'a b' $(c)""#,
        &format!("ssh_pre_hook: echo hook >>{trace}"),
    ]);
    for flags in [&[][..], &[], &["--pre-flight"]] {
        sandbox.ssh(&["web1", "test.ping"]).args(flags).run().success();
    }
    assert_eq!(server.files.read("trace"), "hook\nscript a b|$(c)\nhook\nhook\nscript a b|$(c)\n");
}

#[test]
fn a_failed_pre_flight_script_keeps_the_job_from_running() {
    let server = Sshd::start();
    let script = server.files.write("prepare.sh", "echo no disk >&2; exit 4\n");
    let sandbox = server.sandbox(&[&format!("ssh_pre_flight: {}", script.display())]);
    let touch = format!("touch {}", server.files.text_path("ran"));
    let output = sandbox.ssh(&["web1", "cmd.run", &touch, "--out=jsonl"]).run().exits(20).stdout_has("no disk");
    assert_eq!(record(&output, "web1")["error"], "pre_flight");
    assert!(!server.files.path("ran").exists());
}

mod as_root {
    use crate::support::{Kind, Lab, wait_until};

    /// Its server goes by another name than Dropbear's, so the command is known by its environment.
    #[test]
    fn a_command_is_stopped_on_busybox() {
        let lab = Lab::up(Kind::BusyBox, 1);
        let sandbox = lab.sandbox(&[]);
        let is_running = || lab.try_sh(1, "pidof sleep").status == 0;
        let running = sandbox.ssh(&["web1", "-r", "/bin/sleep 600; true"]).spawn();
        wait_until("the command has started", is_running);
        running.signal(rustix::process::Signal::INT);
        running.wait().exits(130).stderr_has("the work on the host was stopped");
        assert!(!is_running());
    }

    // 21117
    #[test]
    fn a_password_login_leaves_no_prompt_in_the_output() {
        let lab = Lab::up(Kind::NoPython, 1);
        let password = lab.password();
        let sandbox = lab.sandbox(&["user: ops", "-priv"]);
        let command = format!("id -un; echo {password}");
        let piped =
            sandbox.ssh(&["web1", "-r", &command, "--askpass", "--out=json"]).stdin(format!("{password}\n")).run();
        assert_eq!(piped.success().json()["web1"]["stdout"], format!("ops\n{password}\n"));

        let asked = sandbox.ssh(&["web1", "-r", "id -un", "--askpass", "-l", "debug"]).spawn_on_terminal();
        asked.answer("Password for salt-ssh: ", &password);
        asked.wait().success().stdout_has("ops").lacks(&password);
        sandbox.ssh(&["web1", "-r", "id", "--askpass"]).run().exits(64).stderr_has("needs a terminal");
    }

    #[test]
    fn key_deploy_adds_the_key_once_and_only_on_a_verified_host() {
        let lab = Lab::up(Kind::NoPython, 1);
        let sandbox = lab.sandbox(&["user: ops", "-priv"]);
        let deploy = ["web1", "--key-deploy", "--passwd", &lab.password(), "-r", "hostname"];
        sandbox.write("home/.ssh/known_hosts", "");
        sandbox.ssh(&deploy).run().exits(20).stderr_has("host key unknown");
        assert!(!lab.log(1).contains("password for ops"), "{}", lab.log(1));

        sandbox.trust(&lab.known_hosts());
        lab.sh(1, "su ops -c 'mkdir -p ~/.ssh; printf \"# no newline\" >~/.ssh/authorized_keys'");
        for _ in 0..2 {
            sandbox.ssh(&deploy).run().success().stdout_has(&lab.hostname(1));
        }
        assert_eq!(lab.sh(1, "cut -d' ' -f1 ~ops/.ssh/authorized_keys"), "#\nssh-rsa");
        sandbox.ssh(&["web1", "test.ping"]).run().success();
    }
}
