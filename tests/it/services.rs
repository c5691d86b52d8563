//! Services where Salt is no guide: OpenRC, SysV init and hostile names. `hosts/services.case` has systemd.

mod as_root {
    use serde_json::json;

    use crate::support::one_host::OneHost;
    use crate::support::{Kind, Lab};

    /// Its daemon keeps every descriptor that it was given.
    const SYSV_SCRIPT: &str = r#"cat >/etc/init.d/napper <<'SCRIPT'
#!/bin/sh
### BEGIN INIT INFO
# Provides: napper
# Required-Start:
# Required-Stop:
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
case $1 in
  start) sleep 9999 & echo $! >/run/napper.pid; until $0 status; do :; done ;;
  stop) kill "$(cat /run/napper.pid)" && rm /run/napper.pid ;;
  restart) $0 stop && $0 start ;;
  status) test -f /run/napper.pid && grep -q sleep "/proc/$(cat /run/napper.pid)/cmdline" ;;
  *) exit 2 ;;
esac
SCRIPT
chmod +x /etc/init.d/napper"#;

    const OPENRC_SCRIPT: &str = r"cat >/etc/init.d/napper <<'SCRIPT'
#!/sbin/openrc-run
command=/bin/sleep command_args=9999 command_background=yes pidfile=/run/napper.pid
# OpenRC notices a crash by this record. Its own start-stop-daemon writes it, but Debian uses dpkg's.
start_post() {
  mkdir -p /run/openrc/daemons/napper
  printf 'exec=/bin/sleep\npidfile=/run/napper.pid\n' >/run/openrc/daemons/napper/001
}
SCRIPT
chmod +x /etc/init.d/napper
rm /etc/runlevels/*/*; mkdir -p /run/openrc; touch /run/openrc/softlevel; openrc default";

    #[test]
    fn instances_and_indirect_units_are_switched_where_systemd_is_not_running() {
        let host = OneHost::new(Lab::up(Kind::Debian, 1));
        host.sh(r"cd /etc/systemd/system; unit() { printf '[Service]\nExecStart=/bin/true\n[Install]\n%s\n' $2 >$1; }
            unit tp@.service WantedBy=multi-user.target; unit side.service WantedBy=multi-user.target
            unit front.service Also=side.service; systemctl enable tp@b");
        host.converge("tp@b: service.disabled\nfront: service.enabled");
        host.sh("! systemctl is-enabled tp@b && systemctl is-enabled side");
    }

    fn a_daemon_lives_and_dies(host: &OneHost, link: &str) {
        let daemon = || host.sh("pgrep -xf '(/bin/)?sleep 9999' || true");
        let is_linked = || host.lab.try_sh(1, &format!("test -L {link}")).status == 0;
        let running = "napper: {service.running: [enable: true]}";
        // The last state runs while the job still could be the daemon's parent.
        let parent = "parent: {cmd.run: [name: 'test $(ps -o ppid= $(cat /run/napper.pid)) = 1', onchanges: [napper]]}";
        assert_eq!(host.converge(&format!("{running}\n{parent}"))["napper"]["changes"], json!({"napper": true}));
        let first = daemon();
        assert!(!first.is_empty() && is_linked());
        assert_eq!(host.sh(&format!("readlink /proc/{first}/cwd /proc/{first}/fd/1")), "/\n/dev/null");
        assert_eq!(host.call(&["service.status", "nap*"]), json!({"napper": true}));
        assert!(host.call(&["service.get_enabled"]).as_array().unwrap().contains(&json!("napper")));

        assert!(host.call(&["service.get_running"]).as_array().unwrap().contains(&json!("napper")));

        let watched = host.apply("a: test.succeed_with_changes\nnapper: {service.running: [watch: [a]]}", false);
        assert_eq!(watched["napper"]["comment"], "Service restarted");
        assert!(![first.as_str(), ""].contains(&daemon().as_str()));

        host.sh("kill -9 $(cat /run/napper.pid); while pgrep -xf '(/bin/)?sleep 9999'; do sleep 0.05; done");
        host.converge(running);
        assert_eq!(host.call(&["service.status", "other", "sig=sleep 9+$"]), true);

        host.converge("napper: {service.dead: [enable: false]}");
        assert!(daemon().is_empty() && !is_linked());
        host.converge("napper: service.enabled");
        assert!(daemon().is_empty() && is_linked());
    }

    #[test]
    fn sysv_init_runs_a_daemon() {
        let host = OneHost::new(Lab::up(Kind::NoPython, 1));
        host.sh(SYSV_SCRIPT);
        a_daemon_lives_and_dies(&host, "/etc/rc2.d/S??napper");
        let only_a_unit = host.apply("systemd-journald: service.running", false);
        assert_eq!(only_a_unit["systemd-journald"]["comment"], "Running in OFFLINE mode. Nothing to do");
    }

    #[test]
    fn openrc_runs_a_daemon() {
        let host = OneHost::new(Lab::start(Kind::NoPython, 1, "openrc"));
        host.sh(OPENRC_SCRIPT);
        a_daemon_lives_and_dies(&host, "/etc/runlevels/default/napper");
    }

    #[test]
    fn hostile_text_stays_data() {
        const NAMES: [&str; 5] =
            ["--version", "cron ssh", "x'; touch /marker; '\"$(touch /marker)", "x\ncron", "../../bait"];
        const FUNCTIONS: [&str; 15] = [
            "start",
            "stop",
            "restart",
            "reload",
            "force_reload",
            "status",
            "enable",
            "disable",
            "enabled",
            "disabled",
            "mask",
            "unmask",
            "masked",
            "available",
            "show",
        ];
        let mut states = serde_json::Map::new();
        for (index, name) in NAMES.iter().enumerate() {
            for state in ["running", "dead", "enabled", "disabled", "masked", "unmasked"] {
                states.insert(format!("{state}{index}"), json!({format!("service.{state}"): [{"name": name}]}));
            }
            for function in FUNCTIONS {
                let call = json!({"module.run": [{format!("service.{function}"): [{"name": name}]}]});
                states.insert(format!("call-{function}{index}"), call);
            }
        }
        for kind in [Kind::Systemd, Kind::NoPython] {
            let host = OneHost::new(Lab::up(kind, 1));
            host.sh("printf '#!/bin/sh\\ntouch /marker\\n' >/bait; chmod +x /bait; test -d /run/systemd/system || rm /bin/systemctl");
            let picture = || host.sh("ls /; find /etc/systemd /etc/rc?.d | sort; pgrep -x cron || true");
            let (before, reports) = (picture(), host.apply(&json!(states).to_string(), false));
            assert_eq!(picture(), before);
            for index in 0..NAMES.len() {
                for id in ["running", "enabled", "call-start"].map(|id| format!("{id}{index}")) {
                    let report = &reports[&id];
                    assert!(
                        report["result"] == false || report["changes"]["service.start"] == false,
                        "{kind:?}: {report}"
                    );
                }
            }
        }
    }
}
