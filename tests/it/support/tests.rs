//! The harness keeps its promises, shown with the system's own ssh.

use rustix::process::Signal;

use super::*;

fn ssh(sandbox: &Sandbox, port: u16, key: &std::path::Path, script: &str) -> Output {
    let client = sandbox.program("sh").args(["-c", r#"exec ssh -o BatchMode=yes "$@""#, "ssh", "-i"]).arg(key);
    client.args(["-p", &port.to_string(), "127.0.0.1", script]).run()
}

#[test]
fn servers_keep_sessions_in_scratch_and_stop_on_drop() {
    for server in [Sshd::start(), Sshd::builder().host_key_types(&["ecdsa"]).start_dropbear()] {
        let (sandbox, port, key) = (server.sandbox(&[]), server.port(), server.key.path.clone());
        ssh(&sandbox, port, &key, "echo $HOME").success().stdout_is(&(server.files.text_path("home") + "\n"));
        assert_eq!(server.logins(), 1, "{}", server.log());
        let process = format!("/proc/{}", server.pid());
        drop(server);
        assert!(!std::fs::exists(process).unwrap());
    }
}

#[test]
fn programs_can_be_signalled_and_typed_to() {
    let sandbox = Sandbox::new();
    let sleeper = sandbox.program("sh").args(["-c", "echo ready; exec sleep 1000"]).spawn();
    sleeper.wait_for_stdout("ready");
    sleeper.signal(Signal::INT);
    sleeper.wait().exits(-2);

    let ask = ["-c", "echo name?; read -r name </dev/tty; echo hi $name"];
    let asker = sandbox.program("sh").args(ask).spawn_on_terminal();
    asker.wait_for_stdout("name?");
    asker.type_text("you\n");
    asker.wait().success().stdout_has("hi you\r\n");
    sandbox.program("sh").args(ask).run().stderr_has("/dev/tty");
}

mod as_root {
    use super::*;

    #[test]
    fn a_lab_has_extra_shells_and_takes_new_sshd_settings() {
        let lab = Lab::with_shells(1);
        lab.sh(1, "usermod -s /usr/bin/fish root; test -x /usr/bin/tcsh");
        lab.restart_sshd(1, &["SetEnv COLOUR=blue"]);
        ssh(&lab.sandbox(&[]), lab.port(1), &lab.key(), "echo $COLOUR (echo fish)").stdout_is("blue fish\n");
    }
}
