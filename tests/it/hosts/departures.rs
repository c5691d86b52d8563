//! The states for networks, firewalls, SELinux, RabbitMQ and disks, where Salt loses data, fails or never settles.

mod as_root {
    use serde_json::{Value, json};

    use crate::support::one_host::OneHost;
    use crate::support::recorded::CaseFile;
    use crate::support::{Kind, Lab};

    /// A host that is set up as one of the cases has it.
    fn host_of(case: &str) -> OneHost {
        let sections = CaseFile::named("tests/it/hosts", case).sections;
        let section = |name: &str| sections.iter().find(|(title, _)| *title == name).map(|(_, text)| text.as_str());
        let packages = section("host").unwrap_or_default().trim().trim_start_matches("isolated ");
        let host = OneHost::new(Lab::start(Kind::Isolated, 1, packages));
        host.sh(&format!("(\n{}\n) >/dev/null 2>&1", section("setup").unwrap()));
        host
    }

    /// The one state must fail, change nothing, and say why.
    #[track_caller]
    fn refuses(host: &OneHost, sls: &str, why: &str) {
        let reports = host.apply(sls, false);
        let report: &Value = reports.as_object().unwrap().values().next().unwrap();
        assert_eq!((&report["result"], &report["changes"]), (&json!(false), &json!({})), "{report}");
        assert!(report["comment"].as_str().unwrap().contains(why), "{report}");
    }

    #[test]
    fn network_states_keep_the_users_lines() {
        let host = host_of("ip-debian");
        host.sh("cd /etc/network; sed -i '1i # mine\\nsource interfaces.d/*' interfaces; sed -i /v2/d interfaces; cp interfaces /srv/before
            echo 'iface v2 inet manual' >interfaces.d/v2
            printf 'auto v0\\niface v0 inet manual\\n\\tsite blue\\n# end\\n' >interfaces.d/v0
            printf 'nameserver 127.0.0.1\\n' >/etc/resolv.conf; echo VERBOSE=yes >/etc/default/networking");
        host.converge(
            "v0: {network.managed: [proto: static, ipaddr: 10.0.0.1/24, search: a.example]}
v0.7: {network.routes: [require_reboot: true, routes: [ipaddr: 10.9.0.0/16]]}
v2: {network.managed: [proto: static, ipaddr: 10.2.0.1/24, ipaddrs: [10.2.1.1/24]]}
v1: {network.routes: [routes: [ipaddr: 10.8.0.0/16]]}
all: {network.system: [enabled: true, hostname: box.a.example, search: [b.example], require_reboot: true]}",
        );
        assert_eq!(
            host.sh("cd /etc; cmp network/interfaces /srv/before && cat network/interfaces.d/v0 resolv.conf hostname default/networking"),
            "auto v0\niface v0 inet static\n    address 10.0.0.1/24\n    dns-search a.example\n    site blue\n# end\n\
             domain a.example\nnameserver 127.0.0.1\nsearch b.example\nbox\nVERBOSE=yes\nCONFIGURE_INTERFACES=yes"
        );
        host.sh("ip -4 addr show up dev v0 | grep -q 10.0.0.1/24 && ip route show dev v1 | grep -q 10.8.0.0/16");
        assert_eq!(host.sh("ip -4 addr show up dev v2 | grep -c 'inet 10.2'"), "2");
        refuses(&host, "v0: {network.managed: [proto: dhcp, mut: 9000]}", "'mut'");
        refuses(&host, "v0: {network.managed: [proto: static, ipaddr: 10.0.0.256]}", "10.0.0.256");
        refuses(&host, "v0: {network.routes: [routes: [ipaddr: 'a; b']]}", "one plain word");
        let lacking = host.apply("v9: {network.managed: [proto: static, ipaddr: 10.9.0.1/24]}", false).to_string();
        assert!(lacking.contains(r#""result":false"#) && lacking.contains("ifup failed"), "{lacking}");
        for _ in 0..2 {
            let sls = "v0: {network.managed: [proto: static, ipaddr: 10.0.0.2/24, post_up_cmds: ['false']]}";
            refuses(&host, sls, "The old files are back");
        }
        host.sh("grep -q 10.0.0.1/24 /etc/network/interfaces.d/v0 && ip -4 addr show up dev v0 | grep -q 10.0.0.1/24");
    }

    #[test]
    fn firewall_states_settle_and_keep_a_set_that_is_in_use() {
        let host = host_of("firewalld-ipset");
        host.converge(
            "a: {ipset.present: [set_name: old, entry: [10.5.0.0/30, 10.5.1.1-10.5.1.2]]}
b: {ipset.absent: [set_name: full, entry: 10.0.0.0/30]}
shop:
  firewalld.present:
    - ports: [80/tcp, 81/tcp]
    - prune_ports: true
    - rich_rules: [rule source address=10.6.0.1 family=ipv4 accept]
    - prune_rich_rules: true",
        );
        host.sh("firewall-cmd -q --zone=shop --query-port=81/tcp && ipset create all list:set && ipset add all old");
        refuses(&host, "old: ipset.set_absent", "in use");
        refuses(&host, "old: {ipset.set_present: [set_type: 'hash:ip', family: ipv6]}", "remove it first");
        host.sh(
            r#"printf '#!/bin/sh\n[ $1 != --reload ] && exec /usr/bin/firewall-cmd "$@"' >/usr/local/bin/firewall-cmd
            chmod +x /usr/local/bin/firewall-cmd"#,
        );
        let closing = "shop: {firewalld.present: [ports: [80/tcp], prune_ports: true]}";
        assert!(host.apply(closing, false).to_string().contains(r#""result":false"#));
        host.sh("rm /usr/local/bin/firewall-cmd");
        host.converge(closing);
        host.sh("! firewall-cmd -q --zone=shop --query-port=81/tcp");
        refuses(&host, "shop: {firewalld.present: [block_icmp: [nothing]]}", "INVALID_ICMPTYPE");
        assert_eq!(host.sh("ipset save old | grep -c ^add"), "6");
    }

    #[test]
    fn a_policy_module_is_installed_once() {
        let host = host_of("selinux");
        host.sh("echo '(type mine_t)' >/srv/mine.cil");
        host.converge("mine: {selinux.module: [install: true, source: /srv/mine.cil]}\nnothing: selinux.module_remove");
        host.sh("semodule -l | grep -qx mine; echo '(type more_t)' >/srv/more.cil");
        assert!(host.apply("/srv/more.cil: selinux.module_install", false).to_string().contains(r#""result":true"#));
        host.sh("semodule -l | grep -qx more");
    }

    #[test]
    fn rabbitmq_gets_text_as_it_is() {
        let host = host_of("rabbitmq");
        host.sh("rabbitmqctl add_user app old && rabbitmqctl set_user_tags app a");
        host.converge(r#"app: {rabbitmq_user.present: [password: new, tags: [], perms: [/: ['^$HOME\\', '-', '"']]]}"#);
        assert_eq!(
            host.sh("rabbitmqctl -q authenticate_user app new >/dev/null && rabbitmqctl -s list_user_permissions app"),
            "/\t^$HOME\\\\\t-\t\""
        );
        refuses(&host, "far: {rabbitmq_upstream.present: [uri: nonsense]}", "refused");
    }

    #[test]
    fn storage_states_destroy_nothing_unasked() {
        let host = host_of("storage");
        refuses(&host, "/srv/used: blockdev.formatted", "already holds ext2");
        host.converge(
            "/srv/used: {blockdev.formatted: [force: true]}
/srv/a: {blockdev.tuned: [read-ahead: 512]}
data: {lvm.vg_present: [devices: [/srv/b, /srv/c]]}
odd: {lvm.lv_present: [vgname: data, size: 10M]}",
        );
        assert_eq!(host.sh("blkid -p -o value -s TYPE /srv/used; cut -d: -f2 /srv/lvm/pv.c"), "ext4\ndata");
    }
}
