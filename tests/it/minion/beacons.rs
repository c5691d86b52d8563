//! The minion's beacons, and `beacons.watch`.

use serde_json::json;

use super::schedule::{apply, converge};
use super::{Events, Minion, publish};
use crate::support::{Master, Ports};

const TAG: &str = "salt/beacon/web1";

#[test]
fn events_reach_salt_master() {
    let master = Master::builder(Master::V3008).setting("auto_accept: true").start();
    let (events, at) = (Events::of_salt(&master), master.files.text_path("home"));
    let wait_for = |end: &str, text: &str| events.wait_for(&format!("{TAG}/{end}"), text);
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out crt -days 9 \
        -set_serial 300 -subj /CN=shop";
    master.files.program("openssl").args(request.split_whitespace()).run().success();
    master.files.write("home/log", "ERROR old\n");
    master.files.write("home/conf", "");
    master.files.write("srv/pillar/top.sls", "base: {'*': [beacons]}");
    master.files.write("srv/pillar/beacons.sls", "beacons: {memusage: [percent: 0%, run_once: true], unknown: []}");
    let settings = format!(
        "beacons:
          inotify: [files: {{{at}/conf: {{mask: [close_write]}}}}]
          log: [file: {at}/log, tags: {{errors: {{regex: ERROR}}}}]
          load: [averages: {{1m: [9000, 9001]}}, onchangeonly: true]
          disk: [beacon_module: diskusage, /: 0%, interval: 600]
          full: [beacon_module: diskusage, /: 101%]
          ps: [processes: {{no-such-program: stopped, no-such-other: running}}, interval: 600]
          status: [loadavg: [1-min], time: [all], interval: 600]
          cert_info: [files: [{at}/crt, {at}/crt: {{notify_days: 2}}], interval: 600]"
    );
    let mut minion = Minion::new(&[master.ret_port()], &settings);
    minion.start();
    let certificates = wait_for("cert_info/", "")["certificates"].take();
    let [certificate] = &certificates.as_array().unwrap()[..] else { panic!("{certificates}") };
    let fields = ["subject", "serial_number", "has_expired", "version"].map(|key| certificate[key].clone());
    assert_eq!(json!(fields), json!(["CN=\"shop\"", 300, false, 2]));
    assert!(wait_for("memusage/", "")["memusage"].is_f64() && wait_for("load/", "")["15m"].is_f64());
    assert_eq!(wait_for("disk/", "")["mount"], "/");
    assert_eq!(wait_for("ps/", ""), json!({"no-such-program": "Stopped", "id": "web1"}));
    assert!(wait_for("status/2", "")["data"]["loadavg"]["1-min"].is_number());
    minion.wait_for_log("The beacon unknown failed: there is no beacon module unknown");

    master.files.write("home/conf", "edited");
    let edited = json!({"path": format!("{at}/conf"), "change": "IN_CLOSE_WRITE", "id": "web1"});
    assert_eq!(wait_for(&format!("inotify/{at}/conf\t"), ""), edited);
    assert_eq!(minion.call(&["beacons.disable_beacon", "inotify"])["result"], true);
    master.files.write("home/conf", "unseen");
    master.files.append("home/log", "fine\nERROR one\nERROR half");
    assert_eq!(wait_for("log/errors", ""), json!({"raw": "ERROR one", "match": "yes", "error": "", "id": "web1"}));
    master.files.append("home/log", " and whole\n");
    std::fs::rename(format!("{at}/log"), format!("{at}/log.1")).unwrap();
    master.files.write("home/log", "ERROR rotated\n");
    wait_for("log/errors", "ERROR half and whole");
    wait_for("log/errors", "ERROR rotated");
    let counts = ["inotify", "log", "memusage", "load", "disk", "ps", "full"];
    assert_eq!(counts.map(|name| events.all(&format!("{TAG}/{name}/"), "").len()), [1, 3, 1, 1, 1, 1, 0]);

    // As a job, it takes the beacons of the settings, whatever the daemon has made of them.
    let watch = json!({"fun": "beacons.watch", "wait": false});
    assert!(
        publish(&master, json!([{"fun": "beacons.watch"}]))[0]["return"].to_string().contains("the beacon unknown")
    );
    master.files.write("srv/pillar/beacons.sls", "{}");
    let jobs = publish(&master, json!([{"fun": "beacons.disable"}, {"fun": "saltutil.refresh_pillar"}, watch]));
    assert_eq!(wait_for("watching\t", "")["beacons"][0], "inotify");
    master.files.write("home/conf", "seen");
    minion.wait_until("the job's event", || events.all(&format!("{TAG}/inotify/"), "").len() == 2);
    publish(&master, json!([{"fun": "saltutil.term_job", "arg": [jobs[2]["jid"]]}]));
    events.wait_for(&format!("salt/job/{}/ret", jobs[2]["jid"].as_str().unwrap()), "stopped");
}

#[test]
fn changes_last_only_if_they_are_saved() {
    let ports = Ports::reserve(1);
    let mut minion = Minion::new(&[ports.first()], "");
    minion.call_command(&["beacons.watch"]).run().exits(1).stderr_has("there are no beacons to run");
    assert!(apply(&minion, "beacon.absent name=a").2.contains("no natron minion is running"));
    minion.start();
    minion.wait_for(0, "connecting", "");
    converge(&minion, "beacon.present name=memusage percent=90");
    converge(&minion, "beacon.present name=memusage percent=90 save=True");
    converge(&minion, "beacon.disabled name=memusage");
    converge(&minion, "beacon.enabled name=memusage");
    converge(&minion, "beacon.absent name=memusage");
    assert_eq!(apply(&minion, "beacon.present name=nothing a=1").0, false);
    assert_eq!(minion.call(&["beacons.add", "load", "[{average: 1}]"])["result"], false);
    minion.stop();
    minion.start();
    minion.wait_for(0, "connecting", "");
    assert_eq!(minion.call(&["beacons.list", "return_yaml=False"]), json!({"memusage": [{"percent": 90}]}));

    for words in
        [&["beacons.reset"][..], &["beacons.add", "status", "[]"], &["beacons.modify", "status", "[{interval: 9}]"]]
    {
        assert_eq!(minion.call(words)["result"], true, "{words:?}");
    }
    assert_eq!(minion.call(&["beacons.save"])["result"], true);
    assert_eq!(minion.files.read("config/minion.d/beacons.conf"), "beacons:\n  status:\n  - interval: 9\n");
    assert_eq!(minion.call(&["beacons.list_available", "return_yaml=False"])[0], "btmp");
}

mod as_root {
    use std::path::Path;

    use super::*;
    use crate::support::{Kind, Lab, wait_until};

    const NATRON: &str = env!("CARGO_BIN_EXE_natron");

    fn host(kind: Kind, settings: &str) -> Lab {
        let lab = Lab::start_with(kind, 1, "", Path::new(NATRON).parent().unwrap().to_str().unwrap());
        lab.sh(
            1,
            &format!("mkdir -p /etc/salt; cat >/etc/salt/minion <<'END'\nid: web1\nmaster: 127.0.0.1\n{settings}\nEND"),
        );
        lab
    }

    #[test]
    fn services_packages_logins_and_the_journal_are_watched() {
        let master = Master::builder(Master::V3008).setting("auto_accept: true").start();
        let events = Events::of_salt(&master);
        let wait_for = |end: &str, text: &str| events.wait_for(&format!("{TAG}/{end}"), text);
        let beacons = "beacons:
          inotify: [files: {/srv: {mask: [create]}}, disable_during_state_run: true]
          journald: [services: {shop: {SYSLOG_IDENTIFIER: shop, PRIORITY: 3}}]
          pkg: [pkgs: [toy]]
          wtmp: [users: {ann: }]
          btmp: []
          service: [services: {cron: {onchangeonly: true, uncleanshutdown: /etc/passwd}}]";
        let lab = host(Kind::Systemd, &format!("master_port: {}\n{beacons}", master.ret_port()));
        lab.sh(1, &format!("systemctl start cron; {NATRON} minion -d"));
        wait_for("service/cron", r#""running": true"#);

        let script = format!(
            r#"{NATRON} call --local state.single cmd.run 'touch /srv/by-state; sleep 1' >/dev/null; touch /srv/by-hand
            systemctl stop cron; echo calm | systemd-cat -t shop; echo broken | systemd-cat -t shop -p err
            mkdir -p /tmp/toy/DEBIAN
            printf 'Package: toy\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: a\n' >/tmp/toy/DEBIAN/control
            dpkg-deb -b /tmp/toy && dpkg -i /tmp/toy.deb
            record() {{ echo "[$1] [00042] [ts/9] [$2] [pts/9] [far] [0.0.0.0] [2030-01-01T00:00:00,000000+00:00]" | utmpdump -r; }}
            {{ record 7 'bob '; record 7 'ann '; record 8 '    '; }} >>/var/log/wtmp; record 6 'eve ' >>/var/log/btmp"#
        );
        lab.sh(1, &script);
        assert_eq!(wait_for("inotify/", "")["path"], "/srv/by-hand");
        assert_eq!(wait_for("journald/shop", "")["MESSAGE"], "broken");
        assert_eq!(wait_for("pkg/", ""), json!({"pkg": "toy", "version": "1", "status": "installed", "id": "web1"}));
        assert_eq!(wait_for("service/cron", "false")["cron"], json!({"running": false, "uncleanshutdown": true}));
        let login = wait_for("wtmp/", "");
        let fields = ["user", "action", "hostname", "PID", "time"].map(|key| login[key].clone());
        assert_eq!(json!(fields), json!(["ann", "login", "far", 42, 1_893_456_000]));
        assert_eq!(wait_for("wtmp/", "logout")["user"], "ann");
        assert_eq!(wait_for("btmp/", "")["user"], "eve");
    }

    #[test]
    fn a_network_is_watched_and_so_is_a_host_over_ssh() {
        let beacons =
            "beacons: {network_settings: [interfaces: {'^lo': {mtu: , txqlen: {onvalue: 7}}}], status: [time: all]}";
        let lab = host(Kind::Isolated, &format!("acceptance_wait_time: 0.3\nrecon_default: 100\n{beacons}"));
        lab.sh(1, "printf 'interface: 127.0.0.1\nauto_accept: true' >/etc/salt/master");
        lab.sh(
            1,
            &format!("{NATRON} master -d; {NATRON} minion -d; setsid {NATRON} run state.event >/srv/events 2>&1 &"),
        );
        let wait_for = |text: &str| wait_until(text, || lab.sh(1, "cat /srv/events").contains(text));
        wait_for("salt/beacon/web1/status/");
        lab.sh(1, "ip link set lo mtu 9000 txqueuelen 8");
        wait_for(r#""interface": "lo", "change": {"mtu": 9000}"#);

        let watch = |beacons: &str| {
            let sandbox = lab.sandbox(&[&format!("minion_opts: {{beacons: {beacons}}}")]);
            (sandbox.ssh(&["web1", "beacons.watch"]).spawn(), sandbox)
        };
        let (refused, _files) = watch("{mark: []}");
        refused.wait().stdout_has("the beacon mark: there is no beacon module mark");
        let (watching, _files) = watch("{inotify: [files: {/srv: {}}]}");
        let is_watched = || lab.try_sh(1, "cat /proc/[0-9]*/fdinfo/*").stdout.contains("inotify wd:");
        wait_until("the watch is set", is_watched);
        watching.signal(rustix::process::Signal::INT);
        watching.wait().exits(130);
        assert!(!is_watched());
    }
}
