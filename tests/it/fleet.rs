//! `file.*`, `status.*`, `disk.*`, `network.*` and `ps.*` where Salt's own answer is unsafe, or where it cannot run.

mod as_root {
    use std::net::UdpSocket;
    use std::time::Duration;

    use serde_json::{Value, json};

    use crate::support::{Kind, Lab, Sandbox};

    /// The same as in the host cases, so that there is one image.
    const PACKAGES: &str = "iputils-ping net-tools patch";
    const HOSTILE: &str = "-x 'a\" $(touch owned) `touch owned`;\nb";

    /// What each call returns. They are made in order, in one job.
    fn answers(sandbox: &Sandbox, calls: Value) -> Vec<Value> {
        let line = |call: &Value| {
            let arguments = format!("{:?} | load_json", call[1].to_string());
            let keywords = format!("{:?} | load_json", call.get(2).unwrap_or(&json!({})).to_string());
            format!("- {{{{ salt[{}](*({arguments}), **({keywords})) | json }}}}\n", call[0])
        };
        sandbox.write("srv/salt/calls.sls", calls.as_array().unwrap().iter().map(line).collect::<String>());
        let output = sandbox.ssh(&["web1", "--out=jsonl", "slsutil.renderer", "salt://calls.sls"]).run();
        output.json()["return"].as_array().unwrap_or_else(|| panic!("{output}")).clone()
    }

    /// Each state is its function and its arguments. Returns the reports in that order.
    fn apply(sandbox: &Sandbox, states: Value) -> Vec<Value> {
        let state = |(number, state): (usize, &Value)| {
            let arguments: Vec<_> =
                state[1].as_object().unwrap().iter().map(|(key, value)| json!({key: value})).collect();
            format!("s{number}: {}\n", json!({state[0].as_str().unwrap(): arguments}))
        };
        let states: String = states.as_array().unwrap().iter().enumerate().map(state).collect();
        sandbox.write("srv/salt/states.sls", format!("#!yaml\n{states}"));
        let output = sandbox.ssh(&["web1", "--out=jsonl", "state.apply", "states"]).run();
        let reports = output.json()["return"].as_object().unwrap_or_else(|| panic!("{output}")).clone();
        let mut reports: Vec<_> = reports.into_values().collect();
        reports.sort_by_key(|report| report["__run_num__"].as_u64());
        reports
    }

    #[track_caller]
    fn fails_with(report: &Value, text: &str) {
        assert!(report["result"] == false && report["comment"].as_str().unwrap().contains(text), "{report}");
    }

    #[test]
    fn hostile_text_stays_data() {
        let lab = Lab::start(Kind::Debian, 1, PACKAGES);
        let sandbox = lab.sandbox(&[]);
        let folder = format!("/srv/{HOSTILE}");
        let [file, link, moved, pipe, diff] = ["1", "2", "3", "4", "5"].map(|end| format!("{folder}/{HOSTILE}{end}"));
        let reports = apply(
            &sandbox,
            json!([
                ["file.mknod", {"name": pipe, "ntype": "p"}],
                ["file.decode", {"name": file, "encoded_data": "b2xkCg=="}],
                ["file.managed", {"name": diff, "contents": "--- a\n+++ b\n@@ -1 +1 @@\n-old\n+-e $(new)"}],
                ["file.patch", {"name": file, "source": diff}],
                ["file.hardlink", {"name": link, "target": file}],
                ["file.rename", {"name": moved, "source": link}],
                ["file.cached", {"name": moved}],
            ]),
        );
        assert!(reports.iter().all(|report| report["result"] == true), "{reports:#?}");
        let seen = answers(
            &sandbox,
            json!([
                ["file.grep", [moved, "-e $(new)", "-F"]],
                ["file.patch", [file, diff], {"options": "-R"}],
                ["file.find", [folder], {"grep": "^old$", "exec": "cat {}"}],
                ["file.chattr", [moved], {"operator": "add", "attributes": "d"}],
                ["file.lsattr", [moved]],
                ["file.get_selinux_context", [HOSTILE]],
                ["disk.blkid", [moved]],
                ["disk.blkid", [], {"token": HOSTILE}],
                ["disk.fstype", [HOSTILE]],
                ["ps.pkill", [HOSTILE], {"full": true}],
                ["ps.ss", [HOSTILE]],
                ["network.connect", [HOSTILE, 1]],
            ]),
        );
        assert_eq!((&seen[0]["stdout"], &seen[1]["retcode"]), (&json!("-e $(new)"), &json!(0)));
        assert_eq!(seen[2], json!([format!("cat {file}:\nold\n\n")]));
        assert!(seen[3] == true && seen[4][&moved].as_array().unwrap().contains(&json!("d")), "{seen:?}");
        assert_eq!(seen[5], format!("No selinux context information is available for {HOSTILE}"));
        assert_eq!(json!(seen[6..11]), json!([{}, {}, "", null, [HOSTILE, []]]));
        fails_with(&seen[11], "Unable to resolve host");
        for (function, complaint) in [
            ("network.ping", "is neither a host's name"),
            ("network.mod_hostname", "cannot be a host's name"),
            ("network.get_route", "address"),
            ("disk.blkid", "starts with a dash"),
            ("ps.lsof", "starts with a dash"),
        ] {
            sandbox.ssh(&["--", "web1", function, HOSTILE]).run().stdout_has(complaint);
        }
        let reports = apply(
            &sandbox,
            json!([
                ["file.retention_schedule", {"name": folder, "retain": {"most_recent": 1}, "strptime_format": format!("{HOSTILE}%m")}],
                ["file.tidied", {"name": folder}],
                ["file.pruned", {"name": folder}],
            ]),
        );
        assert_eq!(reports[0]["changes"]["retained"], json!([format!("{HOSTILE}5")]));
        assert_eq!(lab.sh(1, "ls -A /srv; find / -xdev -name owned"), "");
    }

    #[test]
    fn a_slip_loses_nothing() {
        let lab = Lab::start(Kind::Debian, 1, PACKAGES);
        let sandbox = lab.sandbox(&[]);
        lab.sh(1, "cd /srv; mkdir -p logs nest/cache tree same; touch logs/new nest/cache/keep same/a; touch -r same/a same/b");
        lab.sh(1, r"cd /srv; echo new >tree/a; echo old >tree/b; echo 1 >text; printf 'a\nb\n' >conf; echo x >part");
        let half = "--- a\n+++ a\n@@ -1 +1 @@\n-old\n+new\n--- b\n+++ b\n@@ -1 +1 @@\n-old\n+new\n";
        sandbox.write("srv/salt/half.diff", half);
        let state = "find /srv -type f | sort | xargs md5sum";
        let before = lab.sh(1, state);
        let reports = apply(
            &sandbox,
            json!([
                ["file.tidied", {"name": "/srv/logs", "age": 30}],
                ["file.tidied", {"name": "/srv/logs", "size": "1MB"}],
                ["file.tidied", {"name": "/srv/nest", "rmdirs": true, "exclude": ["keep"]}],
                ["file.retention_schedule", {"name": "/srv/same", "retain": {"most_recent": "all"}}],
                ["file.hardlink", {"name": "/srv/text", "target": "/srv/text", "force": true}],
                ["file.tidied", {"name": "/srv/logs", "size": "1 meg"}],
                ["file.retention_schedule", {"name": "/srv/same", "retain": {}}],
                ["file.rename", {"name": "/srv/nest", "source": "/srv/nest/cache", "force": true}],
                ["file.patch", {"name": "/srv/tree", "source": "salt://half.diff", "reject_file": "/root/rejects"}],
                ["file.append", {"name": "/srv/text", "source": "/srv/part", "source_hash": "a".repeat(32)}],
                ["file.cached", {"name": "salt://half.diff", "source_hash": "a".repeat(32)}],
                ["file.replace", {"name": "/srv/text", "pattern": "1", "repl": "€", "encoding": "latin-1"}],
            ]),
        );
        assert!(reports[..5].iter().all(|report| report["result"] == true), "{reports:#?}");
        let complaints =
            ["'size' must be", "Refusing", "would remove the source", "not apply cleanly", "does not match"];
        for (report, complaint) in
            reports[5..].iter().zip(complaints.into_iter().chain(["is not cached", "has no code"]))
        {
            fails_with(report, complaint);
        }
        for (words, complaint) in [
            (&["file.find", "/srv", "*.log", "delete"][..], "is no option"),
            (&["file.find", "/srv", "name=", "delete=f"], "missing value"),
            (&["ps.pkill", " ", "signal=0"], "empty pattern"),
        ] {
            assert_ne!(sandbox.ssh(&["web1"]).args(words).run().stdout_has(complaint).status, 0);
        }
        assert_eq!(lab.sh(1, state), before);

        let reports = apply(
            &sandbox,
            json!([
                ["file.managed", {"name": "/srv/conf", "contents": "b\na", "ignore_ordering": true}],
                ["file.managed", {"name": "/srv/fresh", "contents": "a", "ignore_ordering": true}],
                ["test.succeed_with_changes", {"name": "x", "onchanges": ["s0", "s1"]}],
            ]),
        );
        assert!(reports[0]["skip_req"] == true && reports[2]["changes"] != json!({}), "{reports:#?}");
    }

    /// Lab hosts cannot change their network, so this one is a namespace that is joined to nothing.
    #[test]
    fn routes_and_neighbours_come_from_the_kernel() {
        const NETWORK: &str = "
            ip link add near address 02:00:00:00:00:01 type veth peer name far
            ip link set near addrgenmode none up; ip link set far addrgenmode none up
            ip address add 10.1.0.2/24 broadcast + dev near; ip address add 10.1.0.3/24 dev near label near:1
            ip address add fd00::2/64 dev near nodad
            ip route add default via 10.1.0.1; ip route add 10.2.0.0/16 via 10.1.0.9; ip route add blackhole 10.3.0.0/16
            ip -6 route add default via fd00::1
            ip neighbour add 10.1.0.1 lladdr 02:00:00:00:00:09 dev near
            ip neighbour add fd00::1 lladdr 02:00:00:00:00:09 dev near
            for call in interfaces 'routes inet' default_route 'get_route 10.2.3.4' arp ip_neighs6; do
                \"$0\" call --local --out=json -c \"$1\" network.$call
            done";
        let sandbox = Sandbox::new();
        sandbox.write("config/minion", "id: web1");
        let shell = sandbox.program("unshare").args(["--net", "sh", "-ec", NETWORK, env!("CARGO_BIN_EXE_natron")]);
        let seen = shell.arg(sandbox.path("config")).run().success().json_documents();
        let seen: Vec<_> = seen.iter().map(|answer| &answer["local"]).collect();
        let near = json!({
            "up": true, "parent": "far", "hwaddr": "02:00:00:00:00:01",
            "inet": [{"address": "10.1.0.2", "netmask": "255.255.255.0", "broadcast": "10.1.0.255", "label": "near"}],
            "secondary": [
                {"type": "inet", "address": "10.1.0.3", "netmask": "255.255.255.0", "broadcast": null, "label": "near:1"},
            ],
            "inet6": [{"address": "fd00::2", "prefixlen": "64", "scope": "global"}],
        });
        assert_eq!((&seen[0]["near"], &seen[0]["lo"]["up"]), (&near, &json!(false)));
        let table = |routes: &Value| {
            let row = |route: &Value| {
                ["destination", "netmask", "gateway", "flags", "interface"]
                    .map(|key| route[key].as_str().unwrap())
                    .join(" ")
            };
            routes.as_array().unwrap().iter().map(row).collect::<Vec<_>>()
        };
        let default = "0.0.0.0 0.0.0.0 10.1.0.1 UG near";
        assert_eq!(
            table(seen[1]),
            [default, "10.1.0.0 255.255.255.0 0.0.0.0 U near", "10.2.0.0 255.255.0.0 10.1.0.9 UG near"]
        );
        assert_eq!(table(seen[2]), [default, "::/0  fd00::1 UG near"]);
        assert_eq!(
            *seen[3],
            json!({"destination": "10.2.3.4", "gateway": "10.1.0.9", "interface": "near", "source": "10.1.0.2"})
        );
        assert_eq!(json!(seen[4..]), json!([{"02:00:00:00:00:09": "10.1.0.1"}, {"02:00:00:00:00:09": "fd00::1"}]));
    }

    #[test]
    fn a_busybox_host_can_be_looked_at() {
        let lab = Lab::up(Kind::BusyBox, 1);
        let sandbox = lab.sandbox(&[]);
        let (waking, silent) = (UdpSocket::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let echo = UdpSocket::bind("127.0.0.1:0").unwrap();
        let [wake_port, silent_port, echo_port] = [&waking, &silent, &echo].map(|it| it.local_addr().unwrap().port());
        std::thread::spawn(move || echo.recv_from(&mut [0; 16]).and_then(|(_, peer)| echo.send_to(b"here", peer)));
        let seen = answers(
            &sandbox,
            json!([
                ["status.all_status", []],
                ["disk.usage", []],
                ["network.interfaces", []],
                ["network.active_tcp", []],
                ["ps.pgrep", ["dropbear"], {"full": true}],
                ["network.connect", ["127.0.0.1", echo_port], {"proto": "udp", "timeout": 60}],
                ["network.connect", ["127.0.0.1", silent_port], {"proto": "udp", "timeout": 0}],
                ["network.wol", ["01-02-03-04-05-06", "127.0.0.1", wake_port]],
                ["network.mod_hostname", ["renamed"]],
            ]),
        );
        assert!(seen[0]["loadavg"]["1-min"].is_f64() && seen[0]["uptime"]["users"] == 0, "{}", seen[0]);
        assert!(seen[1]["/"]["capacity"].as_str().unwrap().ends_with('%'));
        assert_eq!(seen[2]["lo"]["inet"][0]["address"], "127.0.0.1");
        assert!(seen[3].as_object().unwrap().values().any(|connection| connection["local_port"] == lab.port(1)));
        assert!(seen[4][0].is_u64() && seen[5]["result"] == true && seen[6]["result"] == false, "{:?}", &seen[4..]);
        let mut datagram = [0; 102];
        waking.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        waking.recv(&mut datagram).unwrap();
        assert_eq!(datagram[..], [vec![0xff; 6], [1, 2, 3, 4, 5, 6].repeat(16)].concat());
        assert_eq!(
            lab.sh(1, "hostname; cat /etc/hostname /etc/hosts"),
            "renamed\nrenamed\n127.0.0.1\tlocalhost\trenamed"
        );
    }
}
