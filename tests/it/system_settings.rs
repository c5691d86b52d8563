//! The system's settings where Salt's own answer is unsafe or wrong, so that no recording can be the measure.

mod as_root {
    use serde_json::{Value, json};

    use crate::support::one_host::OneHost;
    use crate::support::{Kind, Lab, Sandbox};

    /// These try to make the file /pwned, to add a line, and to become an option.
    const ONE_LINE: &str = "a 'b\" $(touch /pwned) `touch /pwned`; -x";
    const TWO_LINES: &str = "a\n* * * * * pwned";
    const DASH: &str = "--help";

    #[test]
    fn a_slip_destroys_nothing() {
        let host = OneHost::new(Lab::start(Kind::Isolated, 1, "acl iptables locales nftables"));
        host.sh(r"mkdir /srv/d /srv/env; touch /srv/d/new; echo '10.0.0.1 kept' >>/etc/hosts
            printf '[a]\nx = 1\n[b] ; second\nx = 2\n' >/srv/c.ini
            for port in 1 2; do iptables -A FORWARD -p tcp --dport $port -j DROP; done");
        let sls = "none: {file.tidied: [name: /srv/d, matches: '']}
/srv/c.ini: {ini.options_present: [sections: {a: {x: 9}}]}
first: {iptables.delete: [chain: FORWARD, proto: tcp, dport: 1, jump: DROP, position: 2]}
bad-typo: {iptables.delete: [chain: FORWARD, proto: tcp, dprot: 2, jump: DROP]}
bad-limit: {file.tidied: [name: /srv/d, age: 30, age_size_only: size]}
bad-address: {host.present: [name: kept, ip: null, clean: true]}
bad-names: {host.only: [name: 10.0.0.1, hostnames: null]}
bad-venv: {virtualenv.managed: [name: /srv/env]}";
        for _ in 0..2 {
            for (id, report) in host.apply(sls, false).as_object().unwrap() {
                assert_eq!(report["result"], !id.starts_with("bad"), "{report}");
            }
        }
        host.sh("test -f /srv/d/new; grep -q kept /etc/hosts; grep -q 'x = 2' /srv/c.ini");
        assert_eq!(host.sh("iptables -S FORWARD | grep -o 'dport .'"), "dport 2");
    }

    #[test]
    fn saved_nftables_rules_are_those_that_load_at_boot() {
        let host = OneHost::new(Lab::start(Kind::Isolated, 1, "acl iptables locales nftables"));
        host.sh("echo '# mine' >>/etc/nftables.conf; nft -f /etc/nftables.conf");
        for port in [1, 2] {
            let rule = format!("table: filter, family: inet, chain: forward, proto: tcp, dport: {port}, jump: drop");
            host.converge(&format!("rule: {{nftables.append: [{rule}, save: true]}}"));
        }
        let in_force = host.sh("nft list ruleset");
        assert_eq!(host.sh("nft flush ruleset; nft -f /etc/nftables.conf; nft list ruleset"), in_force);
        assert_eq!(host.sh("grep -c -e '^# mine' -e ^include /etc/nftables.conf"), "2");
    }

    #[test]
    fn an_entry_is_known_by_all_that_tells_it_apart() {
        let host = OneHost::new(Lab::up(Kind::Debian, 1));
        host.sh(r"printf 'nas:/share /mnt/one nfs defaults 0 0\n/srv /mnt/bound none bind 0 0\n' >/etc/fstab");
        host.converge(
            "/mnt/two: {mount.mounted: [device: 'nas:/share', fstype: nfs, mount: false, mkmnt: true]}
/mnt/three: {mount.mounted: [device: /srv, fstype: none, opts: bind, mount: false, mkmnt: true]}
a: {cron.present: [name: backup, identifier: a]}
b: {cron.present: [name: backup all, identifier: b]}",
        );
        assert_eq!(host.sh("findmnt -sno target | xargs"), "/mnt/one /mnt/bound /mnt/two /mnt/three");
        host.converge("backup: cron.absent");
        assert_eq!(host.sh("crontab -l | grep backup"), "* * * * * backup all");
    }

    struct Stage {
        lab: Lab,
        sandbox: Sandbox,
    }

    impl Stage {
        fn new(setup: &str) -> Self {
            let lab = Lab::start(Kind::Isolated, 1, "acl iptables locales nftables");
            lab.sh(1, setup);
            Self { sandbox: lab.sandbox(&[]), lab }
        }

        /// The reports of states, each given as its function and its arguments.
        fn apply(&self, states: &[(&str, Value)], words: &[&str]) -> Vec<Value> {
            let state = |(index, (function, arguments)): (usize, &(&str, Value))| {
                let arguments: Vec<_> =
                    arguments.as_object().unwrap().iter().map(|(key, it)| json!({key: it})).collect();
                format!("s{index}: {}\n", json!({*function: arguments}))
            };
            let sls: String = states.iter().enumerate().map(state).collect();
            self.sandbox.write("srv/salt/case.sls", format!("#!yaml\n{sls}"));
            let answer = self.sandbox.ssh(&["--out=json", "web1", "state.apply", "case"]).args(words).run().json();
            let mut reports: Vec<_> =
                answer["web1"].as_object().unwrap_or_else(|| panic!("{answer}")).values().cloned().collect();
            reports.sort_by_key(|report| report["__run_num__"].as_u64());
            assert_eq!(reports.len(), states.len());
            reports
        }

        /// Each state foresees a change, succeeds, and then has nothing to do.
        fn converge(&self, states: &[(&str, Value)]) {
            self.apply(states, &["test=True"]).iter().for_each(|it| assert!(it["result"].is_null(), "dry run: {it}"));
            self.apply(states, &[]).iter().for_each(|it| assert_eq!(it["result"], true, "run: {it}"));
            for (report, (function, _)) in self.apply(states, &[]).iter().zip(states) {
                assert!(report["result"] == true && report["changes"] == json!({}), "{function} again: {report}");
            }
        }

        fn refuse(&self, states: &[(&str, Value)]) {
            let reports = self.apply(states, &[]);
            let accepted: Vec<_> = reports.iter().zip(states).filter(|(it, _)| it["result"] != false).collect();
            assert!(accepted.is_empty(), "{accepted:?}");
            for report in reports {
                let comment = report["comment"].as_str().unwrap();
                assert!(
                    !["internal error", "Missing param", "invalid key", "not available"]
                        .iter()
                        .any(|it| comment.contains(it)),
                    "{report}"
                );
            }
        }
    }

    fn call(function: &str, arguments: Value) -> (&'static str, Value) {
        ("module.run", json!({function: arguments}))
    }

    #[test]
    fn hostile_text_stays_data() {
        let stage = Stage::new(
            r#"mkdir /srv/d; nft 'add table ip t; add chain ip t c'
            for name in lsmod modprobe rmmod swapon swapoff shutdown init; do
                rm -f /usr/sbin/$name; printf '#!/bin/sh\necho "$@" | grep . >>/run/calls; true\n' >/usr/sbin/$name
                chmod +x /usr/sbin/$name
            done; touch /run/calls"#,
        );
        let snapshot = "cat /etc/hosts /etc/fstab /etc/sysctl.conf /etc/timezone /etc/locale.gen /run/calls
            ls /etc /srv /var/spool/cron/*
            nft list ruleset; getfacl -p /srv/d; cat /proc/mounts";
        let before = stage.lab.sh(1, snapshot);
        let mut refused = Vec::new();
        for text in [ONE_LINE, TWO_LINES, DASH] {
            refused.extend([
                ("cron.present", json!({"name": "x", "user": text})),
                ("cron.present", json!({"name": "x", "special": text})),
                ("cron.file", json!({"name": "/etc/hostname", "user": text})),
                ("host.present", json!({"name": "x", "ip": text})),
                ("host.only", json!({"name": text, "hostnames": "x"})),
                ("timezone.system", json!({"name": text})),
                ("locale.system", json!({"name": text})),
                ("locale.present", json!({"name": text})),
                ("sysctl.present", json!({"name": text, "value": 1})),
                ("kmod.present", json!({"name": text, "persist": true})),
                ("kmod.absent", json!({"name": text, "persist": true})),
                ("mount.mounted", json!({"name": "/srv/d", "device": "tmpfs", "fstype": text})),
                ("mount.mounted", json!({"name": "/srv/d", "device": "tmpfs", "fstype": "tmpfs", "opts": text})),
                ("acl.present", json!({"name": "/srv/d", "acl_type": "user", "acl_name": text, "perms": "r"})),
                (
                    "acl.list_present",
                    json!({"name": "/srv/d", "acl_type": "user", "acl_names": ["ops"], "perms": text}),
                ),
                ("acl.absent", json!({"name": "/srv/d", "acl_type": text})),
                ("iptables.append", json!({"chain": "FORWARD", "source": text, "jump": "DROP"})),
                ("iptables.insert", json!({"chain": text, "position": 1, "jump": "DROP"})),
                ("iptables.delete", json!({"chain": "FORWARD", "position": text})),
                ("iptables.chain_present", json!({"name": text})),
                ("iptables.set_policy", json!({"chain": "FORWARD", "policy": text})),
                ("iptables.flush", json!({"chain": text})),
                ("nftables.table_present", json!({"name": text})),
                ("nftables.table_absent", json!({"name": text})),
                ("nftables.chain_present", json!({"name": text, "table": "t"})),
                ("nftables.chain_absent", json!({"name": text, "table": "t"})),
                ("nftables.append", json!({"table": "t", "chain": "c", "source": text, "jump": "drop"})),
                ("nftables.set_policy", json!({"table": "t", "chain": "c", "policy": text})),
                ("nftables.flush", json!({"table": "t", "chain": text})),
                call("timezone.set_zone", json!([text])),
                call("locale.set_locale", json!([text])),
                call("locale.gen_locale", json!([text])),
                call("sysctl.assign", json!([text, "1"])),
                call("kmod.load", json!([text])),
                call("kmod.remove", json!([text])),
                call("hosts.add_host", json!([text, "x"])),
                call("acl.modfacl", json!(["user", text, "r", "/srv/d"])),
                call("acl.wipefacls", json!([text])),
                call("iptables.new_chain", json!(["filter", text])),
                call("nftables.set_policy", json!([text, "c", "drop"])),
            ]);
        }
        refused.extend([
            ("cron.present", json!({"name": TWO_LINES})),
            ("cron.present", json!({"name": "x", "identifier": TWO_LINES})),
            ("cron.present", json!({"name": "x", "minute": "* * * * * pwned"})),
            ("cron.env_present", json!({"name": "X", "value": TWO_LINES})),
            ("cron.env_present", json!({"name": ONE_LINE})),
            ("host.present", json!({"name": ONE_LINE, "ip": "10.0.0.1"})),
            ("host.present", json!({"name": "x", "ip": "10.0.0.1", "comment": TWO_LINES})),
            ("host.only", json!({"name": "10.0.0.1", "hostnames": TWO_LINES})),
            ("timezone.system", json!({"name": "../../../etc/localtime"})),
            ("sysctl.present", json!({"name": "net.ipv4.ip_default_ttl", "value": TWO_LINES})),
            ("ini.options_present", json!({"name": "/srv/i", "sections": {"s": {"k": TWO_LINES}}})),
            ("ini.options_present", json!({"name": "/srv/i", "sections": {"s": {TWO_LINES: 1}}})),
            ("ini.sections_present", json!({"name": "/srv/i", "sections": [TWO_LINES]})),
            ("environ.setenv", json!({"name": "A=B", "value": "x"})),
            ("mount.mounted", json!({"name": "/srv/d", "device": DASH, "fstype": "tmpfs"})),
            ("mount.swap", json!({"name": DASH})),
            ("iptables.append", json!({"chain": "FORWARD", "source": "10.0.0.1 -p tcp", "jump": "DROP"})),
            ("nftables.insert", json!({"table": "t", "chain": "c", "jump": "drop; add table ip pwned"})),
            call("nftables.append", json!(["t", "c", "drop\nadd table ip pwned"])),
            call("mount.mount", json!(["/srv/d", DASH])),
            call("system.reboot", json!([DASH])),
            call("system.init", json!([DASH])),
            call("system.set_computer_desc", json!([TWO_LINES])),
        ]);
        stage.refuse(&refused);
        assert_eq!(stage.lab.sh(1, snapshot), before);

        let folder = format!("/srv/{}\\\n#", ONE_LINE.replace('/', ""));
        stage.converge(&[
            ("cron.present", json!({"name": format!("echo {ONE_LINE}"), "comment": TWO_LINES, "commented": true})),
            ("cron.env_present", json!({"name": "X", "value": "a $(touch /pwned) -x"})),
            ("host.present", json!({"name": DASH, "ip": "10.0.0.1", "comment": ONE_LINE})),
            ("ini.options_present", json!({"name": "/srv/i", "sections": {ONE_LINE: {DASH: ONE_LINE}}})),
            ("mount.mounted", json!({"name": folder, "device": ONE_LINE, "fstype": "tmpfs", "mkmnt": true})),
            ("iptables.append", json!({"chain": "FORWARD", "comment": ONE_LINE, "jump": "LOG", "log-prefix": DASH})),
        ]);
        stage.converge(&[(
            "acl.present",
            json!({"name": folder, "acl_type": "d:user", "acl_name": "ops", "perms": "r", "recurse": true}),
        )]);
        let seen = stage.apply(
            &[
                call("system.set_computer_desc", json!([ONE_LINE])),
                call("system.get_computer_desc", json!([])),
                call("iptables.get_rules", json!([])),
                ("environ.setenv", json!({"name": "X", "value": TWO_LINES})),
                ("cmd.run", json!({"name": "printenv X"})),
            ],
            &[],
        );
        assert_eq!(seen[1]["changes"]["system.get_computer_desc"], ONE_LINE);
        // As in Salt, the backslash that iptables-save puts before a single quote stays.
        let comment = &seen[2]["changes"]["iptables.get_rules"]["filter"]["FORWARD"]["rules"][0]["comment"][0];
        assert_eq!(*comment, ONE_LINE.replace('\'', "\\'"));
        assert_eq!(seen[4]["changes"]["stdout"], TWO_LINES);
        assert_eq!(stage.lab.sh(1, "findmnt --fstab --noheadings --output FSTYPE"), "tmpfs");
        stage.converge(&[
            ("cron.absent", json!({"name": format!("echo {ONE_LINE}")})),
            ("cron.env_absent", json!({"name": "X"})),
            ("host.absent", json!({"name": DASH, "ip": "10.0.0.1"})),
            ("ini.options_absent", json!({"name": "/srv/i", "sections": {ONE_LINE: [DASH]}})),
            ("ini.sections_absent", json!({"name": "/srv/i", "sections": [ONE_LINE]})),
            ("acl.list_absent", json!({"name": folder, "acl_type": "d:user", "acl_names": ["ops", ONE_LINE]})),
            ("iptables.delete", json!({"chain": "FORWARD", "comment": ONE_LINE, "jump": "LOG", "log-prefix": DASH})),
        ]);
        stage.converge(&[("mount.unmounted", json!({"name": folder, "device": ONE_LINE, "persist": true}))]);
        stage.lab.sh(
            1,
            ". /etc/machine-info; test ! -e /pwned; ! { crontab -l; cat /etc/fstab /etc/hosts /srv/i; } | grep pwned",
        );
    }

    #[test]
    fn what_salt_gets_wrong_converges_and_loses_nothing() {
        let stage = Stage::new(
            r"printf '\357\273\277[a]\r\n; caf\351\r\nx = 1\r\nx = 2\r\ny = 1' >/srv/odd.ini; chmod 640 /srv/odd.ini
            printf '# caf\351\n# Lines below here are managed by Salt, do not edit\n1\t2\t3\t4\t5\tmine\n' | crontab -
            echo @yearly true >/srv/tab
            mkdir /mnt/sized /mnt/freed /mnt/source; mount -t tmpfs -o size=1m tmpfs /mnt/sized
            mount -t tmpfs -o noexec tmpfs /mnt/freed
            printf 'tmpfs /mnt/freed tmpfs noexec 0 0' >/etc/fstab
            echo 'net.ipv4.ip_default_ttl = 1' >/etc/sysctl.conf; echo 77 >/proc/sys/net/ipv4/ip_default_ttl
            iptables -N USED; iptables -A USED -j DROP; iptables -A FORWARD -j USED
            nft 'add table ip t; add chain ip t c { type filter hook forward priority 0; }; add chain ip t old
                add rule ip t old drop; add rule ip t c tcp dport 1 accept; add rule ip t c tcp dport 2 drop'",
        );
        stage.converge(&[
            ("ini.options_present", json!({"name": "/srv/odd.ini", "sections": {"a": {"y": 2}}})),
            ("ini.sections_present", json!({"name": "/srv/odd.ini", "sections": ["b"]})),
            ("cron.env_present", json!({"name": "MAILTO"})),
            ("cron.present", json!({"name": "echo 'a  b'", "special": "@yearly", "identifier": null})),
            ("cron.file", json!({"name": "/srv/tab", "user": "ops", "replace": false})),
            ("timezone.system", json!({"name": "Asia/Tokyo"})),
            ("sysctl.present", json!({"name": "net.ipv4.ip_default_ttl", "value": 77})),
            ("mount.mounted", json!({"name": "/mnt/sized", "device": "tmpfs", "fstype": "tmpfs", "opts": "size=2M,mode=1777,noauto"})),
            ("mount.mounted", json!({"name": "/mnt/freed", "device": "tmpfs", "fstype": "tmpfs"})),
            ("mount.mounted", json!({"name": "/mnt/bound", "device": "/mnt/source", "fstype": "none", "opts": "bind", "mkmnt": true})),
            ("iptables.append", json!({"chain": "USED", "if": "notebook0", "jump": "ACCEPT", "save": true})),
            ("nftables.append", json!({"table": "t", "chain": "c", "if": "eth0", "counter": true, "proto": "tcp", "dports": "80,443", "jump": "accept"})),
            ("nftables.append", json!({"table": "t", "chain": "c", "proto": "udp", "jump": "reject", "reject-with": "icmp type port-unreachable"})),
            ("nftables.append", json!({"table": "t", "chain": "c", "jump": "accept"})),
            ("nftables.delete", json!({"table": "t", "chain": "c", "proto": "tcp", "dport": 2, "jump": "drop"})),
            ("nftables.chain_absent", json!({"name": "old", "table": "t"})),
            ("nftables.set_policy", json!({"table": "t", "chain": "c", "policy": "drop"})),
        ]);
        stage.refuse(&[
            ("iptables.chain_absent", json!({"name": "USED"})),
            ("mount.mounted", json!({"name": "/mnt/sized", "device": "/dev/missing", "fstype": "ext4"})),
            ("mount.unmounted", json!({"name": "/mnt/sized", "device": "/dev/other"})),
        ]);
        let trigger = ("test.succeed_with_changes", json!({}));
        let watcher = json!({"name": "/mnt/freed", "device": "tmpfs", "fstype": "tmpfs", "watch": ["s0"]});
        assert_eq!(stage.apply(&[trigger, ("mount.mounted", watcher)], &[])[1]["comment"], "/mnt/freed remounted");
        stage.lab.sh(
            1,
            r"set -x; printf '\357\273\277[a]\r\n; caf\351\r\nx = 1\r\nx = 2\r\ny = 2\r\n\r\n[b]\r\n' | cmp - /srv/odd.ini
            test $(stat -c %a /srv/odd.ini) = 640
            crontab -l | grep -q '^1 2 3 4 5 mine$'; crontab -l | grep -qaF $(printf 'caf\351')
            test $(readlink /etc/localtime) = /usr/share/zoneinfo/Asia/Tokyo; grep -q '= 77$' /etc/sysctl.conf
            grep -q '/mnt/sized .*size=2048k' /proc/mounts; test $(grep -c '/mnt/freed .*noexec' /proc/mounts) = 0
            test $(findmnt --fstab --noheadings | wc -l) = 3
            iptables -C USED -j DROP; grep -qF 'USED -i notebook0' /etc/iptables/rules.v4",
        );
        let listed = stage.lab.sh(1, "nft --stateless list table ip t | grep -v '^.\\?}' | tr -d '\\t'");
        let expected = "table ip t {\nchain c {\ntype filter hook forward priority filter; policy drop;\ntcp dport 1 accept\n\
            iifname \"eth0\" counter tcp dport { 80, 443 } accept\nmeta l4proto udp reject\naccept";
        assert_eq!(listed, expected);
    }
}
