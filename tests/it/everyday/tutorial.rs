//! The tutorial, read from the page itself. In a `text` block, `…` stands for what is left out.

mod as_root {
    use crate::support::{Cleanup, Kind, Lab, Sandbox};

    const PASSWORD: &str = "open-sesame-42";

    #[test]
    fn every_step_prints_what_the_page_shows() {
        let (lab, sandbox) = (Lab::up(Kind::Systemd, 3), Sandbox::new());
        let _agent = Cleanup::new(&["gpgconf", "--homedir", &sandbox.text_path("home/shop/gpgkeys"), "--kill", "all"]);
        // The hosts share this machine's network, so nginx must never take a port.
        for host in 1..=3 {
            lab.sh(host, r"printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d");
        }
        let page = include_str!("../../../docs/tutorial.md").replace("listen: 80", "listen: unix:/run/site.sock");
        let roster = lab.entry("web1", 1, &[]) + &lab.entry("web2", 2, &[]);
        let roster = roster + &lab.entry("web3", 3, &["user: deploy", "sudo: true"]);

        let (mut printed, mut checked) = (String::new(), 0);
        for (kind, block) in page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
            if kind == "text" {
                block.split('…').map(str::trim).fold(&*printed, |rest, part| {
                    rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is not in:\n{printed}")).1
                });
                checked += 1;
                continue;
            }
            let script = format!("exec 2>&1; natron() {{ \"$0\" \"$@\"; }}; [ ! -d shop ] || cd shop\n{block}");
            let shell = sandbox.program("sh").args(["-ec", &script, env!("CARGO_BIN_EXE_natron")]);
            let shell = if block.contains("secret encrypt") { shell.stdin(PASSWORD) } else { shell };
            let status = block.split_once("# exits ").map_or(0, |(_, status)| status.trim().parse().unwrap());
            printed = shell.env_remove("SALT_CONFIG_DIR").run().exits(status).lacks(PASSWORD).stdout;
            if block.contains(">roster") {
                sandbox.write("home/shop/roster", &roster);
                sandbox.append("home/shop/natron.yaml", "root_dir: var\ngpg_keydir: gpgkeys\n");
            }
        }
        assert_eq!(checked, 7);
        assert_eq!(lab.sh(3, "cat /etc/nginx/site.passwd"), format!("admin:{{PLAIN}}{PASSWORD}"));
        lab.sh(2, "systemctl is-active nginx; grep auth_basic /etc/nginx/sites-enabled/default");
    }
}
