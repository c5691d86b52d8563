//! `natron shell`, on a real terminal.

mod as_root {
    use crate::support::{Kind, Lab};

    #[test]
    fn a_login_follows_a_resize_and_passes_ctrl_c_on() {
        let lab = Lab::up(Kind::Debian, 2);
        let (sandbox, password) = (lab.sandbox(&[]), format!("passwd: {}", lab.password()));
        let logins: [(&[&str], _); 3] = [
            (&["user: deploy"], "deploy"),
            (&["user: deploy", "sudo: true"], "root"),
            (&["user: ops", "-priv", &password, "sudo: true"], "root"),
        ];
        for (keys, user) in logins {
            sandbox.roster(lab.entry("web1", 1, keys) + &lab.entry("web2", 2, &[]));
            let shell = sandbox.natron(&["shell", "web1"]).spawn_on_terminal();
            shell.wait_for_stdout(&format!("{user}@{}", lab.hostname(1)));
            shell.type_text("echo $TERM $(stty size)\r");
            shell.wait_for_stdout("xterm 30 100");
            shell.resize(40, 120);
            shell.type_text(
                "until stty size | grep '0 120'; do sleep 0.1; done; sh -c 'echo a$((1+1)); exec sleep 600'\r",
            );
            shell.wait_for_stdout("40 120\r\na2");
            shell.type_text("\x03");
            shell.wait_for_stdout("^C");
            shell.type_text("exit $(($? - 123))\r");
            shell.wait().exits(7).lacks(&lab.password());
        }
        let shell = sandbox.natron(&["shell", "web2"]).spawn_on_terminal();
        shell.wait_for_stdout("root@");
        shell.type_text("\r~.");
        shell.wait().exits(255);
        sandbox.natron(&["shell", "web*"]).spawn_on_terminal().wait().exits(64).stdout_has("means 2 hosts");
        sandbox.natron(&["shell", "web1"]).run().exits(64).stderr_has("needs a terminal");
    }
}
