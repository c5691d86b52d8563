//! sudo, with and without a password and a terminal.

mod as_root {
    use crate::run::record;
    use crate::support::{Cmd, Kind, Lab, wait_until};

    #[track_caller]
    fn assert_runs_as(command: Cmd, user: &str) {
        let output = command.args(["web1", "cmd.run", "id -un", "--out=jsonl", "-l", "debug"]).run().success();
        assert_eq!(record(&output, "web1")["return"], user);
    }

    #[track_caller]
    fn assert_refused(command: Cmd, why: &str) {
        let output = command.args(["web1", "test.ping", "--out=jsonl"]).run().exits(20).stderr_has(why);
        assert_eq!(record(&output, "web1")["error"], "sudo");
    }

    // 21719, 48622, 60403, 31074
    fn check_every_way(lab: &Lab) {
        lab.sh(1, "mkdir -p ~ops/.ssh && cp ~deploy/.ssh/authorized_keys ~ops/.ssh && chown -R ops ~ops/.ssh");
        let password = lab.password();
        assert_runs_as(lab.sandbox(&["user: deploy", "sudo: true"]).ssh(&[]), "root");
        assert_runs_as(lab.sandbox(&["user: deploy", "sudo: true", "sudo_user: ops"]).ssh(&[]), "ops");
        let login = format!("passwd: {password}");
        assert_runs_as(lab.sandbox(&["user: ops", "-priv", &login, "sudo: true"]).ssh(&["-t"]), "root");
        assert_runs_as(lab.sandbox(&["user: ops", &login, "sudo: true", "tty: true"]).ssh(&[]), "root");
        assert_runs_as(lab.sandbox(&["user: ops", "sudo: true", &format!("sudo_passwd: {password}")]).ssh(&[]), "root");

        let sandbox = lab.sandbox(&["user: ops", "sudo: true"]);
        assert_runs_as(sandbox.ssh(&[]).env("NATRON_SUDO_PASSWD", &password), "root");
        let file = sandbox.write("sudo", format!("{password}\r\n"));
        assert_runs_as(sandbox.ssh(&["--sudo-passwd-file"]).arg(file), "root");
        let asked = sandbox.ssh(&["web1", "cmd.run", "id -un", "--ask-sudo-pass"]).spawn_on_terminal();
        asked.answer("Password for sudo: ", &password);
        asked.wait().success().stdout_has("root").lacks(&password);

        assert_refused(sandbox.ssh(&[]), "a password is required");
        assert_refused(sandbox.ssh(&[]).env("NATRON_SUDO_PASSWD", "wrong"), "sudo refused the password");
        let raw = sandbox.ssh(&["web1", "--sudo", "-r", "id -un; cat; exit 3", "--out=json"]);
        let raw = raw.env("NATRON_SUDO_PASSWD", &password).run().exits(20).json();
        assert_eq!((raw["web1"]["stdout"].as_str(), raw["web1"]["retcode"].as_i64()), (Some("root\n"), Some(3)));
    }

    #[test]
    fn plain() {
        let lab = Lab::up(Kind::NoPython, 1);
        check_every_way(&lab);
        let sandbox = lab.sandbox(&["user: deploy", "sudo: true"]);
        sandbox.ssh(&["web1", "-r", "id -un"]).run().success().stdout_has("deploy").stderr_has("add --sudo");
        assert_refused(lab.sandbox(&["user: deploy", "sudo: true", "sudo_user: nemo"]).ssh(&[]), "unknown user nemo");
        lab.sh(1, "rm /usr/bin/sudo");
        assert_refused(sandbox.ssh(&[]), "install sudo");
    }

    #[test]
    fn under_an_auditors_settings() {
        let lab = Lab::up(Kind::NoPython, 1);
        lab.sh(
            1,
            "echo 'Defaults use_pty,log_input,log_output,log_subcmds,lecture=always,pwfeedback' >/etc/sudoers.d/z",
        );
        let login = format!("passwd: {}", lab.password());
        assert_runs_as(lab.sandbox(&["user: ops", "-priv", &login, "sudo: true"]).ssh(&[]), "root");
    }

    #[test]
    fn under_requiretty() {
        let lab = Lab::up(Kind::NoPython, 1);
        lab.sh(1, "echo 'Defaults requiretty' >/etc/sudoers.d/tty");
        check_every_way(&lab);
        let every_byte = r#"i=1; while [ $i -lt 128 ]; do printf "\\$(printf %o $i)"; i=$((i + 1)); done; seq 200000"#;
        let direct = lab.sandbox(&[]).ssh(&["web1", "cmd.run", every_byte, "--out=json"]).run().success();
        let sandbox = lab.sandbox(&["user: deploy", "sudo: true"]);
        sandbox.ssh(&["web1", "cmd.run", every_byte, "--out=json"]).run().success().stdout_is(&direct.stdout);

        // The second channel, with a terminal, must not overtake the end of the first.
        lab.restart_sshd(1, &["MaxSessions 1"]);
        (0..15).for_each(|_| assert_runs_as(sandbox.ssh(&[]), "root"));
    }

    #[test]
    fn a_process_that_the_login_user_cannot_stop_is_not_called_stopped() {
        let lab = Lab::up(Kind::NoPython, 1);
        let sandbox = lab.sandbox(&["user: deploy"]);
        for (work, seconds) in [("cmd.run", 601), ("-r", 602)] {
            let command = format!("sudo setsid -f sleep {seconds}; true");
            let running = sandbox.ssh(&["web1", work, &command]).spawn();
            wait_until("the command has started", || {
                lab.try_sh(1, &format!("pgrep -xf 'sleep {seconds}'")).status == 0
            });
            running.signal(rustix::process::Signal::INT);
            running.wait().exits(130).stderr_has("the work may still be running");
        }
    }

    #[test]
    fn roots_processes_stop_with_the_run() {
        let lab = Lab::up(Kind::NoPython, 1);
        let sandbox = lab.sandbox(&["user: deploy", "sudo: true"]);
        let is_running = || lab.try_sh(1, "pgrep -x sleep").status == 0;
        for defaults in ["!requiretty", "requiretty"] {
            lab.sh(1, &format!("echo 'Defaults {defaults}' >/etc/sudoers.d/tty"));
            for work in ["cmd.run", "-r"] {
                for signal in [rustix::process::Signal::INT, rustix::process::Signal::KILL] {
                    let running = sandbox.ssh(&["web1", "--sudo", work, "sleep 600; true"]).spawn();
                    wait_until("the command has started", is_running);
                    running.signal(signal);
                    wait_until(&format!("{work} has stopped on {signal:?} under {defaults}"), || !is_running());
                }
            }
        }
    }
}
