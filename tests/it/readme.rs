//! The README's commands for a roster, read from the page itself, on every kind of host.

mod as_root {
    use crate::support::{Kind, Lab};

    #[test]
    fn its_commands_run_on_every_kind_of_host() {
        let lines = include_str!("../../README.md").lines().map(|line| line.split(" # ").next().unwrap().trim());
        let commands: Vec<_> =
            lines.filter(|line| line.starts_with("natron ssh") || line.starts_with("natron roster")).collect();
        assert!(commands.len() >= 10, "{commands:?}");
        for kind in [Kind::Debian, Kind::NoPython, Kind::Systemd, Kind::BusyBox] {
            let lab = Lab::up(kind, 1);
            lab.sh(1, r"printf '#!/bin/sh\n' >/root/upgrade; chmod +x /root/upgrade");
            let sandbox = lab.sandbox(&["grains: {os: Debian}"]);
            let (config, examples) = (sandbox.text_path("config"), concat!(env!("CARGO_MANIFEST_DIR"), "/examples"));
            std::os::unix::fs::symlink(examples, sandbox.path("home/examples")).unwrap();
            sandbox.write("home/roster.yml", sandbox.read("config/roster"));
            sandbox.write("srv/salt/top.sls", "base: {'*': [same]}");
            sandbox.write("srv/salt/same.sls", "same: test.nop");
            for command in &commands {
                let command = (command.replacen("natron", "\"$0\"", 1).replace("/etc/salt", &config))
                    .replace("examples --demo", "examples --roster-file roster.yml")
                    .replace("--persist 10m", "--persist 1s");
                sandbox.program("sh").args(["-c", &command, env!("CARGO_BIN_EXE_natron")]).run().success();
            }
            lab.sh(1, "grep -q 'listen 8080' /tmp/natron-example/web1/site.conf");
        }
    }
}
